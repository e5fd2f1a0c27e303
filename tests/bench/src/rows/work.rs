//! The work of each tool, as every interface and peer asks for it, and what must come of it.

use std::process::Command;

use hopline_harness::{Hopline, quote};
use serde_json::{Value, json};

use crate::measure::{Figure, Figures, daemon_peak, program, sample, timed};
use crate::mounts::Peer;
use crate::place::Place;

pub struct Work {
    name: &'static str,
    /// The input that it needs. Work that has none is not for a mount.
    input: Option<&'static str>,
    /// How many samples sshfs can be given before its caches would answer.
    cold_samples: usize,
    /// Prepares the sample of that number.
    step: fn(&Place, usize) -> Step,
}

pub struct Step {
    /// The arguments of `hopline`, and a program that does the same.
    cli: Vec<String>,
    plain: Vec<String>,
    stdin: String,
    pub tool: &'static str,
    pub arguments: Value,
    outcome: Outcome,
}

enum Outcome {
    Prints(String),
    /// These lines, in any order and however they are spaced.
    Lists(String),
    Mentions(String),
    Leaves {
        file: String,
        content: String,
    },
}

const SAMPLES: usize = 15;
/// The command line's limit on results, which is above a model's.
const LIMIT: usize = 1000;
/// Each small file holds `OLD` once, and so it does after this change.
const OLD: &str = "changes:";
const NEW: &str = "changes:+";

pub const EXEC: Work = Work { name: "exec", input: None, cold_samples: 0, step: exec };
pub const READ: Work = on_small_files("read", read);
pub const WRITE: Work = on_small_files("write", write);
pub const EDIT: Work = on_small_files("edit", edit);
pub const STAT: Work = on_small_files("stat", stat);
pub const LS: Work = Work { name: "ls", input: Some("small"), cold_samples: 1, step: ls };
pub const FIND: Work = Work { name: "find", input: Some("tree"), cold_samples: 1, step: find };
pub const GREP: Work = Work { name: "grep", input: Some("thousand"), cold_samples: 1, step: grep };

/// Each sample has a file of its own, so that no cache answers.
const fn on_small_files(name: &'static str, step: fn(&Place, usize) -> Step) -> Work {
    Work { name, input: Some("small"), cold_samples: SAMPLES, step }
}

impl Work {
    /// Samples one contender, which gives its time and what it printed.
    pub fn sample(
        &self,
        place: &Place,
        name: &'static str,
        take: impl FnMut(&Step) -> (f64, String),
    ) -> Figure {
        self.sample_at_most(SAMPLES, place, name, take)
    }

    fn sample_at_most(
        &self,
        most: usize,
        place: &Place,
        name: &'static str,
        mut take: impl FnMut(&Step) -> (f64, String),
    ) -> Figure {
        self.input.inspect(|input| place.remote_input(input));
        sample(name, most, |index| {
            let step = (self.step)(place, index);
            let (elapsed, printed) = take(&step);
            step.outcome.check(place, name, printed.trim_end());
            elapsed
        })
    }

    pub fn on_command_line(&self, place: &Place, name: &'static str, hopline: &Hopline) -> Figure {
        self.sample(place, name, |step| step.run(hopline.command(&[]), &step.cli))
    }

    /// Sets `ours` against sshfs, with a ControlMaster for scale; or else against the ControlMaster.
    pub fn against_peers(&self, place: &Place, hopline: &Hopline, ours: Figure) -> Figures {
        let ours = ours.with_peak(daemon_peak(hopline));
        let mut peers = place.shared_peers(self.name, || {
            let mounted = self.input.map(|_| self.on_sshfs(place));
            mounted.into_iter().chain([self.on_master(place)]).collect()
        });
        let others = peers.split_off(peers.len().min(1));
        Figures { hopline: ours, peers, others }
    }

    fn on_sshfs(&self, place: &Place) -> Figure {
        let mount = Peer::Sshfs.mount(place);
        let figure = self.sample_at_most(self.cold_samples, place, "sshfs", |step| {
            let mut command = program(&step.plain[0], &[]);
            command.current_dir(mount.inputs());
            step.run(command, &step.plain[1..])
        });
        figure.with_peak(mount.peak())
    }

    fn on_master(&self, place: &Place) -> Figure {
        let master = place.master();
        self.sample(place, "ControlMaster", |step| {
            let words: Vec<_> = step.plain.iter().map(|word| quote(word)).collect();
            step.run(master.ssh(&words.join(" ")), &[])
        })
    }
}

impl Step {
    fn new(cli: &[&str], plain: &[&str], call: (&'static str, Value), outcome: Outcome) -> Self {
        let [cli, plain] =
            [cli, plain].map(|words| words.iter().map(ToString::to_string).collect());
        Self { cli, plain, stdin: String::new(), tool: call.0, arguments: call.1, outcome }
    }

    fn run(&self, mut command: Command, arguments: &[String]) -> (f64, String) {
        command.args(arguments);
        let (elapsed, output) = timed(command, self.stdin.as_bytes());
        (elapsed, output.out())
    }
}

impl Outcome {
    fn check(&self, place: &Place, name: &str, printed: &str) {
        let items = |text: &str| {
            let mut lines: Vec<String> =
                text.lines().map(|line| line.split_whitespace().collect()).collect();
            lines.sort();
            lines
        };
        match self {
            Self::Prints(text) => assert_eq!(printed, text, "from {name}"),
            Self::Lists(text) => assert_eq!(items(printed), items(text), "from {name}"),
            Self::Mentions(word) => {
                assert!(printed.split_whitespace().any(|it| it == word), "{name}: {printed}");
            }
            Self::Leaves { file, content } => {
                assert_eq!(&place.remote(&format!("cat {file}")), content, "after {name}");
            }
        }
    }
}

fn exec(_: &Place, _: usize) -> Step {
    let call = ("bash", json!({"command": "echo ran"}));
    Step::new(&["exec", "echo ran"], &["echo", "ran"], call, Outcome::Prints("ran".into()))
}

/// The name and content of a small file.
fn small(place: &Place, index: usize) -> (String, String) {
    let file = format!("small/{index}");
    let content = place.remote(&format!("cat {file}"));
    (file, content)
}

fn read(place: &Place, index: usize) -> Step {
    let (file, content) = small(place, index);
    let call = ("read", json!({"path": file}));
    Step::new(&["read", &file], &["cat", &file], call, Outcome::Prints(content))
}

fn write(place: &Place, index: usize) -> Step {
    let (file, content) = small(place, index);
    let content = content.replacen(OLD, NEW, 1);
    let call = ("write", json!({"path": file, "content": content}));
    let outcome = Outcome::Leaves { file: file.clone(), content: content.clone() };
    Step { stdin: content, ..Step::new(&["write", &file], &["tee", &file], call, outcome) }
}

fn edit(place: &Place, index: usize) -> Step {
    let (file, content) = small(place, index);
    Step::new(
        &["edit", &file, "--old", OLD, "--new", NEW],
        &["sed", "-i", &format!("s/{OLD}/{NEW}/"), &file],
        ("edit", json!({"path": file, "edits": [{"oldText": OLD, "newText": NEW}]})),
        Outcome::Leaves { file: file.clone(), content: content.replacen(OLD, NEW, 1) },
    )
}

/// No model has this tool.
fn stat(place: &Place, index: usize) -> Step {
    let file = format!("small/{index}");
    let size = Outcome::Mentions(place.remote(&format!("stat -c %s {file}")));
    Step::new(&["stat", &file], &["stat", &file], Default::default(), size)
}

fn ls(place: &Place, _: usize) -> Step {
    let call = ("ls", json!({"path": "small", "limit": LIMIT}));
    Step::new(&["ls", "small"], &["ls", "small"], call, Outcome::Lists(place.remote("ls small")))
}

fn find(place: &Place, _: usize) -> Step {
    const GLOB: &str = "_z*";
    Step::new(
        &["find", GLOB, "tree"],
        &["find", "tree", "-type", "f", "-name", GLOB],
        ("find", json!({"pattern": GLOB, "path": "tree"})),
        Outcome::Lists(place.remote(&format!("find tree -type f -name '{GLOB}'"))),
    )
}

fn grep(place: &Place, _: usize) -> Step {
    const PATTERN: &str = "g:filetype_[a-f]";
    Step::new(
        &["grep", PATTERN, "thousand"],
        &["rg", "-n", PATTERN, "thousand"],
        ("grep", json!({"pattern": PATTERN, "path": "thousand", "limit": LIMIT})),
        Outcome::Lists(place.remote(&format!("rg -n '{PATTERN}' thousand"))),
    )
}
