//! The terminal and its history, on the local machine.

use std::fs;

use hopline_harness::{Hopline, Pty, memory};

use super::{Row, Scope, Target, Unit};
use crate::Options;
use crate::measure::{
    Figure, Figures, HOPLINE, daemon_peak, hopline, printing, sample, sample_fully, time, timed,
};

pub const ROWS: &[Row] = &[
    prompt_row("prompt-bash", |options| prompt(options, "bash")),
    prompt_row("prompt-zsh", |options| prompt(options, "zsh")),
    prompt_row("prompt-fish", |options| prompt(options, "fish")),
    Row::new("echo", "from a key to its echo, against a bare PTY", Scope::Local(echo))
        .target(Target::Adds(1.0)),
    Row::new("output", "`cat` of 44 MB while attached, against tmux", Scope::Local(output))
        .target(Target::Times(1.0)),
    Row::new("history-page", "a page of a 500 MB output", Scope::Local(page))
        .target(Target::Under(20.0)),
    Row::new("history-search", "searching a million commands", Scope::Local(search))
        .target(Target::Under(100.0)),
    memory_row("memory-rest", "the daemon with one terminal at a prompt", at_rest, 30.0),
    memory_row("memory-yes", "the daemon's peak during 20 MB of `yes`", during_yes, 100.0),
];

const fn prompt_row(name: &'static str, measure: fn(&Options) -> Figures) -> Row {
    let about = "from Enter on `true` to the next prompt, against the bare shell";
    Row::new(name, about, Scope::Local(measure)).target(Target::Adds(1.0))
}

const fn memory_row(
    name: &'static str,
    about: &'static str,
    measure: fn(&Options) -> Figures,
    limit: f64,
) -> Row {
    let row = Row::new(name, about, Scope::Local(measure)).target(Target::Under(limit));
    Row { unit: Unit::Megabytes, ..row }
}

const PROMPT: &str = "ready>";

/// The ways to sit at one shell with the same dotfiles.
struct Desk {
    hopline: Hopline,
    shell: String,
}

impl Desk {
    fn new(shell: &str) -> Self {
        let shell = format!("/usr/bin/{shell}");
        let fish = format!("set fish_greeting; function fish_prompt; echo -n '{PROMPT} '; end");
        let hopline = hopline()
            .env("SHELL", &shell)
            .dotfile(".bashrc", &format!("PS1='{PROMPT} '"))
            .dotfile(".bash_profile", ". ~/.bashrc")
            .dotfile(".zshrc", &format!("PS1='{PROMPT} '"))
            .dotfile(".config/fish/config.fish", &fish)
            // Otherwise fish starts to index the manual pages in the background.
            .dotfile(".cache/fish/generated_completions/.keep", "");
        Self { hopline, shell }
    }

    fn attached(&self) -> Pty {
        at_prompt(self.hopline.attach())
    }

    fn bare(&self) -> Pty {
        at_prompt(Pty::spawn(self.hopline.program(&self.shell)))
    }

    fn tmux(&self) -> Pty {
        let mut tmux = self.hopline.program("tmux");
        tmux.args(["-S", "tmux.socket", "new-session", &self.shell]);
        at_prompt(Pty::spawn(tmux))
    }
}

fn at_prompt(mut terminal: Pty) -> Pty {
    terminal.expect(PROMPT);
    terminal
}

fn prompt(options: &Options, shell: &str) -> Figures {
    let prompts = |name, mut terminal: Pty| {
        sample(name, 300, |_| {
            terminal.send("true").expect("true");
            time(|| {
                terminal.send("\r").expect("\n");
                terminal.expect(PROMPT);
            })
            .0
        })
    };
    let desk = Desk::new(shell);
    let ours = prompts(HOPLINE, desk.attached());
    assert_eq!(desk.hopline.json(&["history"])[0]["command"], "true");
    Figures::new(ours, options.peers(|| vec![prompts("bare", desk.bare())]))
}

fn echo(options: &Options) -> Figures {
    let echoes = |name, mut terminal: Pty| {
        terminal.enter("echo $((6 * 7)); cat").expect("42");
        sample(name, 1000, |_| time(|| terminal.send("x").expect("x")).0)
    };
    let desk = Desk::new("bash");
    Figures {
        hopline: echoes(HOPLINE, desk.attached()),
        peers: options.peers(|| vec![echoes("bare", desk.bare())]),
        others: options.peers(|| vec![echoes("tmux", desk.tmux())]),
    }
}

fn output(options: &Options) -> Figures {
    let desk = Desk::new("bash");
    let hopline = &desk.hopline;
    let (rounds, bytes) = (5 * options.scale(), 44_000_000 * options.scale());
    let make = format!(
        "mkfifo done; for n in $(seq {rounds}); do find /usr/lib/python3.* -name '*.py' | xargs cat; done |
         head -c {bytes} >text; echo >>text; echo 'the last line' >>text"
    );
    hopline.sh(&make).ok();
    let floods = |name, mut terminal: Pty| {
        terminal.discard_output();
        sample_fully(name, 9, |_| {
            time(|| {
                terminal.enter("cat text; : >done");
                fs::read(hopline.cwd().join("done")).expect("the FIFO");
            })
            .0
        })
    };
    let ours = floods(HOPLINE, desk.attached()).with_peak(daemon_peak(hopline));
    let lines = hopline.sh("wc -l <text").ok();
    let last = hopline.call(&["history", "show", "1", "--offset", &lines]).ok();
    assert_eq!(last, "the last line");
    Figures {
        hopline: ours,
        peers: options.peers(|| vec![floods("tmux", desk.tmux())]),
        others: options.peers(|| vec![floods("bare", desk.bare())]),
    }
}

/// Runs a line whose output is too large to hold, with nobody attached.
fn flood(hopline: &Hopline, line: &str) {
    let mut command = hopline.program("sh");
    command.args(["-c", r#""$@" >/dev/null"#, "sh"]);
    command.arg(hopline.command(&[]).get_program()).args(["run", line]);
    timed(command, b"");
}

fn page(_: &Options) -> Figures {
    const LINES: usize = 5_000_000;
    let hopline = hopline();
    flood(&hopline, &format!("seq -f %099.0f {LINES}"));
    // The figure is the slowest of the pages, as the target is for any page.
    let pages = [1, LINES / 7, LINES / 2, LINES - 99].map(|first| {
        let expected: Vec<_> = (first..first + 100).map(|line| format!("{line:099}")).collect();
        let show = ["history", "show", "1", "--offset", &first.to_string(), "--limit", "100"];
        sample(HOPLINE, 9, |_| printing(hopline.command(&show), &expected.join("\n")))
    });
    Figures::new(slowest(pages).with_peak(daemon_peak(&hopline)), Vec::new())
}

fn search(_: &Options) -> Figures {
    let hopline = hopline();
    hopline.call(&["history"]).ok();
    hopline.call(&["server", "stop"]).ok();
    // Recorded one by one, with two commits each, a million commands would take many minutes.
    let fill = "WITH RECURSIVE n(i) AS (VALUES (0) UNION ALL SELECT i + 1 FROM n LIMIT 1000000)
        INSERT INTO entries (terminal, command, workspace, uri, route, cwd, started_at, exit_code)
        SELECT 'main', CAST(printf('kubectl logs -n team-%d pod/web-%07d', i % 97, i) AS BLOB),
               1, 'file:///srv', '[]', CAST('/srv' AS BLOB), i, 0 FROM n";
    let execute = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
    let mut python = hopline.program("python3");
    python.args(["-c", execute]).arg(hopline.home().join("data/history/history.db")).arg(fill);
    timed(python, b"");

    // This makes the digests that recording would have made on the way.
    timed(hopline.command(&["history", "--search", "first"]), b"");
    let searches =
        [("web-0000007", 1), ("web-050000", 10), ("never typed", 0)].map(|(text, hits)| {
            sample(HOPLINE, 9, |_| {
                let search = hopline.command(&["history", "--search", text, "--json"]);
                let (elapsed, output) = timed(search, b"");
                assert_eq!(output.json().as_array().map(Vec::len), Some(hits), "{output:?}");
                elapsed
            })
        });
    Figures::new(slowest(searches).with_peak(daemon_peak(&hopline)), Vec::new())
}

fn slowest(figures: impl IntoIterator<Item = Figure>) -> Figure {
    figures.into_iter().max_by(|a, b| a.median.total_cmp(&b.median)).expect("a figure")
}

fn at_rest(_: &Options) -> Figures {
    let hopline = hopline().walk(&["true"]);
    let daemon = hopline.daemon().expect("a running daemon");
    Figures::new(sample(HOPLINE, 1, |_| memory(daemon, "VmRSS")), Vec::new())
}

fn during_yes(options: &Options) -> Figures {
    let hopline = hopline();
    flood(&hopline, &format!("yes | head -c {}M", 20 * options.scale()));
    Figures::new(sample(HOPLINE, 1, |_| daemon_peak(&hopline)), Vec::new())
}
