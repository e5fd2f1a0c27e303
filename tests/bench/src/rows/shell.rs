//! Shells, terminals and background jobs on the remote host.

use std::path::Path;
use std::thread;
use std::time::Duration;

use hopline_harness::{Pty, Undo};

use super::{Row, Scope};
use crate::measure::{
    DATE, Figure, Figures, HOPLINE, daemon_peak, now, printing, program, sample, since, time, timed,
};
use crate::mounts::{Load, Peer, inputs_under};
use crate::place::Place;

pub const ROWS: &[Row] = &[
    Row::new("run", "`hopline run` of a line, against typing it into `ssh`", Scope::Files(run)),
    Row::new("job-start", "`hopline job start`, against `nohup`", Scope::Files(job_start)),
    Row {
        trips: 0,
        ..Row::new("job-wait", "from a job's end to that of `job wait`", Scope::Files(job_wait))
    },
    Row::new("term", "`term write` and `term wait`, against a remote tmux", Scope::Files(term)),
    Row::new(
        "typing-read",
        "a key's echo during a large read of the mount",
        Scope::Files(typing_read),
    ),
    Row::new("typing-write", "a key's echo during a large write to it", Scope::Files(typing_write)),
];

const SAMPLES: usize = 15;

/// Plain `ssh` on a terminal.
fn ssh(place: &Place) -> Pty {
    let mut terminal = Pty::spawn(program("ssh", &[place.host.name]));
    terminal.expect("$ ");
    terminal
}

fn run(place: &Place) -> Figures {
    const LINE: &str = "echo $((6 * 7))th";
    let hopline = place.hopline();
    let ours = sample(HOPLINE, SAMPLES, |_| printing(hopline.command(&["run", LINE]), "42th"));
    let peers = place.peers(|| {
        let mut terminal = ssh(place);
        let mut typing = || {
            terminal.enter(LINE).expect("42th");
            terminal.expect("$ ");
        };
        vec![sample("ssh", SAMPLES, |_| time(&mut typing).0)]
    });
    Figures::new(ours.with_peak(daemon_peak(&hopline)), peers)
}

pub fn preserve_jobs(place: &Place) -> Undo {
    place.host.preserve(&format!("/var/tmp/hopline-jobs-{}", place.remote("id -u")))
}

fn job_start(place: &Place) -> Figures {
    let _jobs = preserve_jobs(place);
    let hopline = place.hopline();
    let ours = sample(HOPLINE, SAMPLES, |_| {
        let (elapsed, id) = timed(hopline.command(&["job", "start", "exit 7"]), b"");
        hopline.call(&["job", "wait", &id.out()]).exits(7);
        elapsed
    });
    let peers = place.peers(|| {
        let master = place.master();
        let nohup = |_| printing(master.ssh("nohup true >/dev/null 2>&1 &"), "");
        vec![sample("ControlMaster", SAMPLES, nohup)]
    });
    Figures::new(ours.with_peak(daemon_peak(&hopline)), peers)
}

fn job_wait(place: &Place) -> Figures {
    let _jobs = preserve_jobs(place);
    let hopline = place.hopline();
    // The jobs differ in length, so that their ends do not keep step with any polling.
    let ends = ["0.5", "0.8", "1.1", "1.4", "1.7"].map(|seconds| {
        let id = hopline.call(&["job", "start", &format!("sleep {seconds}; {DATE}")]).ok();
        hopline.call(&["job", "wait", &id]).exits(0);
        let told = now();
        since(&hopline.call(&["job", "logs", &id]).ok(), told)
    });
    Figures::new(Figure::of(HOPLINE, ends.into()).with_peak(daemon_peak(&hopline)), Vec::new())
}

fn term(place: &Place) -> Figures {
    const PROGRAM: &str = r#"while read -r line; do echo "got-$line."; done"#;
    let hopline = place.hopline();
    let id = hopline.call(&["term", "start", "--in", "main", "--", PROGRAM]).ok();
    let ours = sample(HOPLINE, SAMPLES, |index| {
        let (line, answer) = (format!("{index}\\n"), format!("got-{index}."));
        timed(hopline.command(&["term", "write", &id, &line]), b"").0
            + printing(hopline.command(&["term", "wait", &id, "--regex", &answer]), &answer)
    });
    let peers = place.peers(|| {
        let (master, tmux) = (place.master(), "tmux -S tmux.socket");
        timed(master.ssh(&format!("{tmux} new-session -d '{PROGRAM}'")), b"");
        let figure = sample("tmux", SAMPLES, |index| {
            let answer = format!("got-{index}.");
            let wait = format!("until {tmux} capture-pane -p | grep -F {answer}; do :; done");
            printing(master.ssh(&format!("{tmux} send-keys {index} Enter; {wait}")), &answer)
        });
        place.remote(&format!("{tmux} kill-server"));
        vec![figure]
    });
    Figures::new(ours.with_peak(daemon_peak(&hopline)), peers)
}

fn typing_read(place: &Place) -> Figures {
    place.remote_input("bulk");
    typing_during(place, "cat bulk >/dev/null")
}

fn typing_write(place: &Place) -> Figures {
    typing_during(place, &format!("cp {} copy", place.local_input("bulk")))
}

/// The peer has a connection for each, where Hopline's terminal and mount share one.
fn typing_during(place: &Place, script: &str) -> Figures {
    let echoes = |terminal, folder: &Path| {
        let echoes = echoes_during(terminal, folder, script);
        place.remote("rm -f copy");
        echoes
    };
    let hopline = place.hopline();
    let ours = echoes(hopline.attach(), &inputs_under(&hopline.mount()));
    let slowest = ours.iter().copied().fold(0.0, f64::max);
    Figures {
        hopline: Figure::of(HOPLINE, ours).with_peak(daemon_peak(&hopline)),
        peers: place.peers(|| {
            let mount = Peer::TunedSshfs(Load::Bulk).mount(place);
            vec![Figure::of("ssh beside sshfs", echoes(ssh(place), &mount.inputs()))]
        }),
        others: vec![Figure::of("Hopline's slowest", vec![slowest])],
    }
}

/// The time of each key's echo, for as long as `script` runs in `folder`.
fn echoes_during(mut terminal: Pty, folder: &Path, script: &str) -> Vec<f64> {
    const BETWEEN_KEYS: Duration = Duration::from_millis(20);
    // A line of a terminal holds only so many keys.
    terminal.enter("stty -icanon; echo $((6 * 7))th; cat >/dev/null").expect("42th");
    let mut command = program("sh", &["-c", script]);
    command.current_dir(folder);
    let transfer = thread::spawn(|| timed(command, b""));
    let mut echoes = Vec::new();
    while echoes.is_empty() || !transfer.is_finished() {
        thread::sleep(BETWEEN_KEYS);
        echoes.push(time(|| terminal.send("x").expect("x")).0);
    }
    transfer.join().expect("a whole transfer");
    echoes
}
