//! `ssh`, followed. OpenSSH's client is the specification, so most tests type the same line at a
//! plain shell and at Hopline's, and expect the same of both.

mod authentication;
mod command_lines;
mod config;
mod delegation;
mod feel;
mod loss;
mod sessions;
mod storm;
mod trust;

use hopline_harness::*;

const IN_PROCESS: &str = "in-process";
const DELEGATED: &str = "delegated";

/// Prompts, each with what to answer.
type Dialogue<'a> = &'a [(&'a str, &'a str)];

/// A plain shell and Hopline's terminal, in the same folder. `$SEAT` is `plain` or `ours`, for
/// files that a login changes.
struct SideBySide {
    seats: [Pty; 2],
    hopline: Hopline,
}

impl SideBySide {
    fn new() -> Self {
        let hopline = Hopline::new().env("SEAT", "ours");
        let mut plain = hopline.program("bash");
        plain.args(["--norc", "-i"]).env("SEAT", "plain").env("HISTFILE", "");
        let mut both = Self { seats: [Pty::spawn(plain), hopline.attach()], hopline };
        both.each("true");
        both
    }

    /// Runs a line in both, and returns what each printed.
    #[track_caller]
    fn each(&mut self, line: &str) -> [String; 2] {
        self.seats.each_mut().map(|seat| ask(seat, line))
    }

    /// Runs a line in both, and returns what both printed.
    #[track_caller]
    fn same(&mut self, line: &str) -> String {
        let [plain, ours] = self.each(line);
        assert_eq!(ours, plain, "{line}");
        ours
    }

    /// Logs in as `who`, which is `user@host`, and stays. Returns what each showed on the way.
    #[track_caller]
    fn enter(&mut self, args: &str, dialogue: Dialogue, who: &str, kind: &str) -> [String; 2] {
        let before = self.hopline.status()["active"]["id"].clone();
        let shown = self.seats.each_mut().map(|seat| {
            converse(seat, &format!("ssh {args}"), dialogue) + &seat.expect(&format!("{who}:~$ "))
        });
        let status = self.hopline.await_status(|status| status["active"]["id"] != before);
        let last = status["active"]["kinds"].as_array().and_then(|kinds| kinds.last());
        assert_eq!(last, Some(&kind.into()), "{args}");
        assert_eq!(self.hopline.exec("echo $(id -un)@$(uname -n)"), who, "{args}");
        shown
    }

    #[track_caller]
    fn leave(&mut self) {
        let before = self.hopline.status()["active"]["id"].clone();
        for seat in &mut self.seats {
            seat.enter("exit").expect("onnection to ");
            seat.expect("$ ");
        }
        self.hopline
            .await_status(|now| now["active"]["id"] != before && now["foreground"].is_null());
    }

    /// Logs in in-process, and out again.
    #[track_caller]
    fn visit(&mut self, args: &str, dialogue: Dialogue, who: &str) -> [String; 2] {
        let shown = self.enter(args, dialogue, who, IN_PROCESS);
        self.leave();
        shown
    }

    /// Asserts that both fail with status 255 and show `message`, and that the agent has not moved.
    #[track_caller]
    fn fails(&mut self, args: &str, dialogue: Dialogue, message: &str) -> [String; 2] {
        let before = self.hopline.status()["active"].clone();
        let shown = self.seats.each_mut().map(|seat| {
            let line = format!("ssh {args}; echo \"status\" $?.");
            let shown = converse(seat, &line, dialogue) + &seat.expect("status 255.");
            assert!(shown.contains(message), "ssh {args} did not say {message:?}:\n{shown}");
            shown
        });
        let after = self.hopline.await_status(|status| status["foreground"].is_null());
        assert_eq!(after["active"], before);
        shown
    }
}

/// Types a line and answers its prompts. Returns what was shown after the line itself.
#[track_caller]
fn converse(seat: &mut Pty, line: &str, dialogue: Dialogue) -> String {
    seat.enter(&format!("echo be''gin; {line}")).expect("begin\n");
    let mut shown = String::new();
    for (prompt, answer) in dialogue {
        shown += &(seat.expect(prompt) + prompt);
        seat.enter(answer);
    }
    shown
}

/// What a line prints in the terminal's foreground shell.
#[track_caller]
fn ask(seat: &mut Pty, line: &str) -> String {
    converse(seat, &format!("{line}; echo e''nd."), &[]);
    let printed = seat.expect("end.\n");
    seat.expect("$ ");
    printed.trim().to_owned()
}

/// A host's Ed25519 key, as known_hosts has it.
fn host_key(host: Host) -> String {
    host.root("cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub")
}

/// Waits until the Active Workspace is unavailable, and returns why.
#[track_caller]
fn await_loss(hopline: &Hopline, terminal: &str) -> String {
    eventually(|| {
        let status = hopline.json(&["-t", terminal, "status"]);
        let is_settled =
            status["active"]["state"] == "unavailable" && status["foreground"].is_null();
        let reason = status["active"]["reason"].as_str().filter(|_| is_settled);
        reason.map(str::to_owned).ok_or_else(|| format!("{status:#}"))
    })
}
