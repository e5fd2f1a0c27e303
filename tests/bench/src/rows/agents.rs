//! A model's tools, on a session that is already open: through MCP, and in the real Pi.

use hopline_harness::Mcp;
use serde_json::json;

use super::work::{EDIT, EXEC, FIND, GREP, LS, READ, WRITE, Work};
use super::{Row, Scope, Target};
use crate::measure::{DATE, Figure, Figures, HOPLINE, daemon_peak, sample, since, time};
use crate::pi::Pi;
use crate::place::Place;

pub const ROWS: &[Row] = &[
    mcp_row("mcp-exec", |at| mcp(at, &EXEC)).target(Target::Under(50.0)),
    mcp_row("mcp-read", |at| mcp(at, &READ)).target(Target::Times(2.0)),
    mcp_row("mcp-write", |at| mcp(at, &WRITE)).target(Target::Times(2.0)),
    mcp_row("mcp-edit", |at| mcp(at, &EDIT)),
    mcp_row("mcp-ls", |at| mcp(at, &LS)),
    mcp_row("mcp-find", |at| mcp(at, &FIND)),
    mcp_row("mcp-grep", |at| mcp(at, &GREP)).target(Target::Times(100.0)),
    pi_row("pi-exec", |at| pi(at, &EXEC)),
    pi_row("pi-read", |at| pi(at, &READ)),
    pi_row("pi-write", |at| pi(at, &WRITE)),
    pi_row("pi-edit", |at| pi(at, &EDIT)),
    pi_row("pi-ls", |at| pi(at, &LS)),
    pi_row("pi-find", |at| pi(at, &FIND)),
    pi_row("pi-grep", |at| pi(at, &GREP)),
    Row {
        trips: 0,
        ..Row::new("pi-wake", "from a monitored line to the model's request", Scope::Files(wake))
            .target_also_with_no_delay(Target::Under(50.0))
    },
];

const fn mcp_row(name: &'static str, measure: fn(&Place) -> Figures) -> Row {
    Row::new(name, "that tool through `hopline mcp`, against the same peers", Scope::Files(measure))
}

const fn pi_row(name: &'static str, measure: fn(&Place) -> Figures) -> Row {
    Row::new(name, "that tool in Pi, against the command line", Scope::Files(measure))
        .target_also_with_no_delay(Target::Adds(5.0))
}

fn mcp(place: &Place, work: &Work) -> Figures {
    let hopline = place.hopline();
    let mut mcp = Mcp::start(&hopline);
    mcp.ok("status", json!({}));
    let ours = work.sample(place, HOPLINE, |step| {
        let (elapsed, text) = time(|| mcp.ok(step.tool, step.arguments.clone()));
        let (_place, result) = text.split_once('\n').expect("a line that names the place");
        (elapsed, result.to_owned())
    });
    work.against_peers(place, &hopline, ours)
}

fn pi(place: &Place, work: &Work) -> Figures {
    let hopline = place.hopline();
    let (pi, mut turns) = (Pi::start(&hopline), Vec::new());
    let ours = work.sample(place, HOPLINE, |step| {
        let called = pi.call(step.tool, &step.arguments);
        turns.push(called.turn);
        (called.tool, called.text)
    });
    Figures {
        hopline: ours.with_peak(daemon_peak(&hopline)),
        peers: vec![work.on_command_line(place, "CLI", &hopline)],
        others: vec![Figure::of("Pi's whole turn", turns)],
    }
}

fn wake(place: &Place) -> Figures {
    /// No more wake-ups than this in a row start a turn.
    const WAKES: usize = 5;
    place.remote("rm -f lines; mkfifo lines");
    let hopline = place.hopline();
    let pi = Pi::start(&hopline);
    let started = pi.call("terminal_start", &json!({"command": "cat <>lines"})).text;
    let terminal = started.split_whitespace().find(|word| word.starts_with("live-"));
    let triggers = json!([{"regex": r"^\d+$"}]);
    pi.call("monitor_start", &json!({"terminal": terminal, "triggers": triggers, "cooldown": 0}));
    let ours = sample(HOPLINE, WAKES, |_| {
        let (news, at) = pi.woken_by(|| drop(place.remote(&format!("{DATE} >lines"))));
        since(news.rsplit_once("\n> ").expect("the line that matched").1, at)
    });
    Figures::new(ours.with_peak(daemon_peak(&hopline)), Vec::new())
}
