//! Live terminals: interactive and long-running programs, which a person can watch and take over.

use std::sync::Arc;
use std::time::Duration;

use hopline_route::quote;
use hopline_terminal::keys;
use hopline_workspace::risk::{self, Risk};
use hopline_workspace::{Error, Launch, Terminal, Until, Wanted, printable};
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Nature, Tool, seconds};
use crate::bound::{MAX_LINES, Tail};
use crate::call::{self, Action, Call, Reply};
use crate::live::watch::{self, Mode};
use crate::live::{Live, LiveTerminal};
use crate::scrub;

/// After input, the screen is shown once output has paused this long, or at the limit.
const SETTLED: Duration = Duration::from_millis(300);
const SETTLE_LIMIT: Duration = Duration::from_secs(3);
const DEFAULT_WAIT: f64 = 30.0;
const DEFAULT_INTERVAL: f64 = 60.0;
const MAX_LABEL_CHARS: usize = 80;

pub(super) fn label(text: &str) -> String {
    printable(scrub(text)).chars().take(MAX_LABEL_CHARS).collect()
}

pub(super) fn new_id(kind: &str) -> String {
    format!("{kind}-{:06x}", rand::random::<u32>() >> 8)
}

pub(super) fn quoted(word: &str) -> String {
    String::from_utf8_lossy(&quote(word.as_bytes())).into_owned()
}

/// Clears an action on a terminal, by the policy of the place where that stands.
pub(super) async fn clear(call: &Call, live: &Live, action: Action) -> Result<String, Error> {
    let before = live.standing().await?;
    let text = call.clear_in(&before.place, before.privileged, action).await?;
    live.standing().await.map(|_| text)
}

/// Start an interactive or long-running program (a REPL, a dev server, tail -f) in a terminal of
/// your own in the workspace, which the user can watch. Or attach to a terminal or a tmux session.
/// Give one of command, attach, tmux and agent. You are told when it ends.
#[derive(Deserialize, JsonSchema)]
pub struct Start {
    /// A sh script
    command: Option<String>,
    /// The id of one of the user's terminals
    attach: Option<String>,
    /// The name of a tmux session in the workspace
    tmux: Option<String>,
    /// A coding agent to hand `task` to: pi, claude, codex, or one that the user has configured
    agent: Option<String>,
    task: Option<String>,
    /// Give the agent a new git worktree and branch
    worktree: Option<bool>,
    /// interactive (default): you drive it. hands-free: you are sent its new output. dispatch: returns
    /// at once
    mode: Option<Mode>,
    /// For hands-free, the most seconds between updates (default 60)
    interval: Option<f64>,
    /// Why, in a few words, for a user who is asked to approve it
    purpose: Option<String>,
}

impl Tool for Start {
    const NAME: &str = "terminal_start";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let (session, mode) = (&call.session, self.mode.unwrap_or_default());
        let interval = seconds(self.interval.unwrap_or(DEFAULT_INTERVAL).max(1.0))?;
        session.agents.live.check_room(session)?;
        let (id, label, terminal, owned) = match &self.attach {
            Some(id) if self.command.is_none() && self.tmux.is_none() && self.agent.is_none() => {
                (id.clone(), "the user's".to_owned(), attach(call, id, self.purpose).await?, false)
            }
            _ => {
                let id = new_id("live");
                let script = self.script(call, &id)?;
                let action = Action::script(script.clone(), self.purpose.clone());
                let (workspace, cleared) = call.clear(action).await?;
                let name = self.name().filter(|_| cleared == script);
                let wanted = Wanted {
                    command: vec![cleared.clone().into_bytes().into()],
                    ..Wanted::default()
                };
                let terminal =
                    call.terminals().add(&id, Launch::bare(), Some(workspace), wanted).await?;
                (id, label(&name.unwrap_or(cleared)), terminal, true)
            }
        };
        let hopline_workspace::Standing { place, stay, .. } = terminal.standing().await?;
        let (unread, watched) = (terminal.feed(owned).await?.into(), terminal.feed(owned).await?);
        let held = LiveTerminal { terminal, stay, unread, tail: Tail::default().into(), owned };
        let live = session.agents.live.add(session, id, label, place.uri, Some(held));
        let mut reply = match mode {
            Mode::Interactive => settled_screen(&live).await?,
            Mode::HandsFree | Mode::Dispatch => {
                Reply::text(format!("Started terminal {}. Do not poll it.", live.id))
            }
        };
        // An end that the screen has just shown is not news.
        if reply.details["exited"] != true {
            live.watch(watch::run(
                live.clone(),
                watched,
                (mode == Mode::HandsFree).then_some(interval),
            ));
        }
        reply.details["terminal"] = live.id.clone().into();
        Ok(reply)
    }
}

impl Start {
    /// What to call it, if its script is ours and not the model's.
    fn name(&self) -> Option<String> {
        let task = self.agent.as_ref().zip(self.task.as_ref());
        let spawned = task.map(|(agent, task)| format!("{agent}: {task}"));
        spawned.or_else(|| self.tmux.as_ref().map(|session| format!("tmux {session}")))
    }

    fn script(&self, call: &Call, id: &str) -> Result<String, Error> {
        match (&self.command, &self.tmux, &self.agent, &self.task, &self.attach) {
            (Some(command), None, None, _, None) => Ok(command.clone()),
            (None, Some(name), None, _, None) => {
                Ok(format!("TMUX= exec tmux attach -t {}", quoted(&format!("={name}"))))
            }
            (None, None, Some(agent), Some(task), None) => {
                let words = call.session.agents.config()?.agent(agent)?;
                let words: Vec<_> = words.iter().map(|word| quoted(word)).collect();
                let worktree = format!(
                    "tree=$(git rev-parse --show-toplevel)-{id} && git worktree add -b {id} \"$tree\" && cd \"$tree\" && "
                );
                let worktree = if self.worktree == Some(true) { &worktree } else { "" };
                // A task must not be taken for an option, a file to attach, or a command such as
                // `logout`. `--` would not do: Pi reads files after it, and Claude Code commands.
                let is_plain = task.contains(' ') && !task.starts_with(['-', '@']);
                let task = if is_plain { task.clone() } else { format!(" {task}") };
                Ok(format!("{worktree}exec {} {}", words.join(" "), quoted(&task)))
            }
            _ => Err(Error::new(
                Error::INVALID,
                "give one of command, attach, tmux, and agent with task",
            )),
        }
    }
}

async fn attach(call: &Call, id: &str, purpose: Option<String>) -> Result<Terminal, Error> {
    let terminal = call.terminals().get(id).await?;
    let standing = terminal.standing().await?;
    let action =
        Action { purpose, ..Action::new(Risk::Change, format!("attach to terminal {id}"), "") };
    let action = action.waiting_because("it would see that terminal, and could type there");
    call.clear_in(&standing.place, standing.privileged, action).await?;
    if terminal.standing().await?.stay != standing.stay {
        return Err(Error::new(
            Error::CHANGED,
            format!("terminal {id} moved while the user was asked"),
        ));
    }
    terminal.hand_back();
    Ok(terminal)
}

async fn settled_screen(live: &Live) -> Result<Reply, Error> {
    let until = Until { pattern: None, exit: false, quiet: Some(SETTLED) };
    live.terminal()?.terminal.wait(until, SETTLE_LIMIT).await?;
    show(live, false).await
}

async fn show(live: &Live, new_output: bool) -> Result<Reply, Error> {
    let held = live.terminal()?;
    let mut tail = held.tail.lock().await;
    tail.push(&held.unread.lock().await.take().await?);
    let unread = tail.take(MAX_LINES);
    let snapshot = held.terminal.snapshot().await?;
    let mut reply = Reply::text(if new_output { unread } else { scrub(&snapshot.unwrapped) });
    let state = match snapshot.activity.exit_code {
        Some(status) => format!("has exited with code {status}"),
        None if snapshot.activity.taken_over => "has been taken over by the user".to_owned(),
        None => "is running".to_owned(),
    };
    reply.note(format!("[Terminal {} {state}.]", live.id));
    reply.details = json!({"terminal": live.id, "exited": snapshot.activity.exited});
    reply.place = Some(call::place(&live.standing().await?.place));
    Ok(reply)
}

fn find(call: &Call, id: &str) -> Result<Arc<Live>, Error> {
    call.session.agents.live.get(&call.session, id)
}

/// Type into one of your terminals, and see its screen. Paste, text and keys are sent in that order.
#[derive(Deserialize, JsonSchema)]
pub struct Send {
    id: String,
    /// Typed as it is. End it with a newline to press Enter
    text: Option<String>,
    /// Such as Enter, ctrl+c, Up, Tab, Escape
    keys: Option<Vec<String>>,
    /// Several lines, as a bracketed paste
    paste: Option<String>,
    /// Why, in a few words, for a user who is asked to approve it
    purpose: Option<String>,
}

impl Tool for Send {
    const NAME: &str = "terminal_send";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let live = find(call, &self.id)?;
        let terminal = &live.terminal()?.terminal;
        let encode = move |modes| {
            let mut input = self
                .paste
                .iter()
                .try_fold(Vec::new(), |_, text| keys::paste(text.as_bytes(), modes))?;
            input.extend(self.text.as_deref().unwrap_or_default().replace('\n', "\r").bytes());
            for name in self.keys.iter().flatten() {
                input.extend(keys::named(name, modes)?);
            }
            Ok(input)
        };
        let encode = move |modes| {
            encode(modes).map_err(|error: keys::KeyError| Error::new(Error::INVALID, error))
        };
        let mut action = typing(&live, &encode(Default::default())?)?;
        // What a host says can steer the model, and a host is trusted only with what lies beyond it.
        if !live.standing().await?.place.route.starts_with(&call.seen()?.route) {
            action = action.waiting_because("it types into a terminal outside this workspace");
        }
        clear(call, &live, Action { purpose: self.purpose, ..action }).await?;
        if terminal.snapshot().await?.activity.taken_over {
            let message = format!(
                "the user has taken over terminal {}; you may read it, and type once they hand it back",
                live.id
            );
            return Err(Error::new("taken_over", message));
        }
        terminal.send(encode).await?;
        settled_screen(&live).await
    }
}

/// The program may well be a shell, so the keys are judged as a script too.
fn typing(live: &Live, keys: &[u8]) -> Result<Action, Error> {
    let typed = String::from_utf8_lossy(keys).replace('\r', "\n");
    let text = format!("type into {} ({}): {typed}", live.id, live.label);
    let mut action = Action::new(Risk::Change, text, "it types into a program");
    let verdict = risk::assess(typed.as_bytes());
    if verdict.risk == Risk::Destructive {
        action.verdict = verdict;
    }
    if live.terminal()?.owned {
        return Ok(action);
    }
    // The user's shell follows a login, and a later line would run beyond the reach of this policy.
    if typed.strip_suffix('\n').unwrap_or(&typed).contains(['\n', '\x0f']) {
        return Err(Error::new(Error::INVALID, "send the user's terminal one line at a time"));
    }
    Ok(match hopline_workspace::changing_workspace(typed.as_bytes()) {
        Some(_) => action.waiting_because("it logs in or out with the user's credentials"),
        None => action,
    })
}

/// Read one of your terminals, after waiting for any of regex, exit and quiet that you give. Secrets
/// are redacted.
#[derive(Deserialize, JsonSchema)]
pub struct Read {
    id: String,
    /// Return the output since your last look, not the screen
    new_output: Option<bool>,
    /// Wait until the output since your last input matches this
    regex: Option<String>,
    /// Wait until the program has exited or the terminal has been closed
    exit: Option<bool>,
    /// Wait until nothing has been printed for this many seconds
    quiet: Option<f64>,
    /// The most seconds to wait (default 30)
    timeout: Option<f64>,
}

impl Tool for Read {
    const NAME: &str = "terminal_read";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let live = find(call, &self.id)?;
        let pattern =
            self.regex.map(|pattern| RegexBuilder::new(&pattern).multi_line(true).build());
        let until = Until {
            pattern: pattern.transpose().map_err(|error| Error::new(Error::INVALID, error))?,
            exit: self.exit.unwrap_or_default(),
            quiet: self.quiet.map(seconds).transpose()?,
        };
        let timeout = seconds(self.timeout.unwrap_or(DEFAULT_WAIT))?;
        clear(call, &live, Action::reading(format!("read {} ({})", live.id, live.label))).await?;
        let waits = until.pattern.is_some() || until.exit || until.quiet.is_some();
        let timed_out = waits && live.terminal()?.terminal.wait(until, timeout).await?.timed_out;
        let mut reply = show(&live, self.new_output.unwrap_or_default()).await?;
        if timed_out {
            reply.note("[The wait timed out.]");
        }
        Ok(reply)
    }
}

/// List your terminals and monitors, and the user's terminals that you could attach to.
#[derive(Deserialize, JsonSchema)]
pub struct List {}

impl Tool for List {
    const NAME: &str = "terminal_list";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let ours = call.session.agents.live.of(&call.session);
        let mut text = String::new();
        for live in &ours {
            let state = match live.terminal.as_ref().map(|held| held.terminal.exit_status()) {
                Some(Some(status)) => format!("exited with code {status}"),
                Some(None) => "running".to_owned(),
                None if live.is_watched() => "watching".to_owned(),
                None => "over".to_owned(),
            };
            text += &format!("{} ({}) in {}: {state}\n", live.id, live.label, live.uri);
        }
        for terminal in call.terminals().all().await {
            if let Ok(summary) = terminal.summary().await
                && ours.iter().all(|live| live.id != summary.id)
            {
                text += &format!("{} in {}: the user's\n", summary.id, summary.uri);
            }
        }
        let terminals: Vec<_> =
            ours.iter().filter(|live| live.terminal.is_some()).map(|live| &live.id).collect();
        Ok(Reply { details: json!({"terminals": terminals}), ..Reply::text(text) })
    }
}

/// End one of your terminals or monitors. A terminal that you attached to is only let go.
#[derive(Deserialize, JsonSchema)]
pub struct Close {
    id: String,
}

impl Tool for Close {
    const NAME: &str = "terminal_close";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let live = find(call, &self.id)?;
        let text = format!("close {} ({})", live.id, live.label);
        call.describe(&Action::reading(text.clone()));
        let owned = live.terminal.as_ref().filter(|held| held.owned);
        if let Some(held) = owned.filter(|held| !held.terminal.has_exited()) {
            let action = Action::new(Risk::Change, text, "it ends a program");
            let taken_over = held.terminal.snapshot().await?.activity.taken_over;
            clear(
                call,
                &live,
                if taken_over {
                    action.waiting_because("the user has taken it over")
                } else {
                    action
                },
            )
            .await?;
        }
        call.session.agents.live.remove(&live);
        if owned.is_some() {
            // The user may have stopped it already.
            _ = call.terminals().stop(&live.id).await;
        }
        Ok(Reply::text(format!("Closed {}.", live.id)))
    }
}
