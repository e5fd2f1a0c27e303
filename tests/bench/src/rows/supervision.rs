//! A model's tools for jobs, terminals and history. Their peers are the command line's rows.

use hopline_harness::{Hopline, Mcp};
use serde_json::{Value, json};

use super::shell::preserve_jobs;
use super::{Row, Scope};
use crate::measure::{Figure, Figures, HOPLINE, daemon_peak, sample, time};
use crate::pi::Pi;
use crate::place::Place;

const SAMPLES: usize = 15;

pub const ROWS: &[Row] = &[
    row("mcp-run", |at| mcp(at, run)),
    row("mcp-job-start", |at| mcp(at, job_start)),
    row("mcp-term", |at| mcp(at, term)),
    Row { trips: 0, ..row("mcp-history", |at| mcp(at, history)) },
    row("pi-job-start", |at| pi(at, job_start)),
    row("pi-term", |at| pi(at, term)),
    Row { trips: 0, ..row("pi-history", |at| pi(at, history)) },
];

const fn row(name: &'static str, measure: fn(&Place) -> Figures) -> Row {
    Row::new(name, "that work as a model's tool call", Scope::Files(measure))
}

/// Calls a tool, and gives the time and the result.
type Caller<'a> = &'a mut dyn FnMut(&str, Value) -> (f64, String);
type Work = fn(&Place, &Hopline, Caller) -> Figure;

fn mcp(place: &Place, work: Work) -> Figures {
    let hopline = place.hopline();
    let mut mcp = Mcp::start(&hopline);
    mcp.ok("status", json!({}));
    let ours = work(place, &hopline, &mut |tool, arguments| time(|| mcp.ok(tool, arguments)));
    Figures::new(ours.with_peak(daemon_peak(&hopline)), Vec::new())
}

fn pi(place: &Place, work: Work) -> Figures {
    let hopline = place.hopline();
    let pi = Pi::start(&hopline);
    let ours = work(place, &hopline, &mut |tool, arguments| {
        let called = pi.call(tool, &arguments);
        (called.tool, called.text)
    });
    Figures::new(ours.with_peak(daemon_peak(&hopline)), Vec::new())
}

fn showing((elapsed, text): (f64, String), expected: &str) -> f64 {
    assert!(text.contains(expected), "{text}");
    elapsed
}

fn run(_: &Place, _: &Hopline, call: Caller) -> Figure {
    sample(HOPLINE, SAMPLES, |_| showing(call("run", json!({"line": "echo $((6 * 7))th"})), "42th"))
}

fn job_start(place: &Place, hopline: &Hopline, call: Caller) -> Figure {
    let _jobs = preserve_jobs(place);
    let start = |_| showing(call("job_start", json!({"command": "sleep 60"})), "Started job");
    let figure = sample(HOPLINE, SAMPLES, start);
    for job in hopline.json(&["job", "list"]).as_array().expect("a list") {
        hopline.call(&["job", "kill", job["id"].as_str().expect("an id")]).ok();
    }
    figure
}

fn term(_: &Place, _: &Hopline, call: Caller) -> Figure {
    let program = r#"while read -r line; do echo "got-$line."; done"#;
    let (_, started) = call("terminal_start", json!({"command": program}));
    let id = started.split_whitespace().find(|word| word.starts_with("live-"));
    sample(HOPLINE, SAMPLES, |index| {
        let line = json!({"id": id, "text": format!("{index}\n")});
        showing(call("terminal_send", line), &format!("got-{index}."))
    })
}

fn history(_: &Place, _: &Hopline, call: Caller) -> Figure {
    sample(HOPLINE, SAMPLES, |_| showing(call("history", json!({"search": "ssh"})), "ssh bastion"))
}
