//! Getting somewhere, and running a command there.

use super::{Row, Scope, Target};
use crate::measure::{
    Figure, Figures, HOPLINE, daemon_peak, hopline, printing, program, sample, sample_fully, timed,
};
use crate::place::Place;

/// Connect 1, key exchange 2, authenticate 1, open a channel 1, start the shell 1.
const LOGIN_TRIPS: u32 = 6;

pub const ROWS: &[Row] = &[
    Row {
        trips: LOGIN_TRIPS,
        ..Row::new(
            "hop",
            "enter the last hop, against `ssh HOST true` to that host",
            Scope::Route(hop),
        )
        .target(Target::Times(1.0))
    },
    Row {
        trips: 1 + LOGIN_TRIPS,
        ..Row::new("sudo", "`sudo -i`, until the agent can use it", Scope::Route(sudo))
            .target(Target::Under(700.0))
    },
    Row::new("exec", "`hopline exec true`, back to back", Scope::Route(exec))
        .target(Target::Under(50.0)),
];

fn hop(place: &Place) -> Figures {
    let (last, before) = place.walk.split_last().expect("a hop");
    let ours = entering(before, last, &format!("{}@{}", place.host.login, place.host.name));
    let ssh = |name, host| vec![sample(name, 9, |_| printing(program("ssh", &[host, "true"]), ""))];
    let first =
        || if before.is_empty() { Vec::new() } else { ssh("ssh to the first host", "bastion") };
    let peers = place.peers(|| ssh("ssh", place.host.name));
    Figures { hopline: ours, peers, others: place.peers(first) }
}

fn sudo(place: &Place) -> Figures {
    Figures::new(entering(place.walk, "sudo -i", &format!("root@{}", place.host.name)), Vec::new())
}

/// Times `line`, which returns once its workspace is committed.
fn entering(before: &[&str], line: &str, login: &str) -> Figure {
    let hopline = hopline().walk(&["true"]).walk(before);
    let figure = sample_fully(HOPLINE, 9, |_| {
        let (elapsed, _) = timed(hopline.command(&["run", line]), b"");
        assert_eq!(hopline.exec("echo $(id -un)@$(hostname)"), login);
        hopline.run("exit");
        elapsed
    });
    figure.with_peak(daemon_peak(&hopline))
}

fn exec(place: &Place) -> Figures {
    let hopline = place.hopline();
    assert_eq!(hopline.exec("hostname"), place.host.name);
    let ours = sample(HOPLINE, 50, |_| printing(hopline.command(&["exec", "true"]), ""));
    let peers = place.peers(|| {
        let master = place.master();
        vec![
            sample("ControlMaster", 20, |_| printing(master.ssh("true"), "")),
            sample("ssh", 3, |_| printing(program("ssh", &[place.host.name, "true"]), "")),
        ]
    });
    Figures::new(ours.with_peak(daemon_peak(&hopline)), peers)
}
