//! Starting a live terminal, or attaching to one of the person's.

use hopline_route::quote;
use hopline_workspace::risk::Risk;
use hopline_workspace::{Error, Launch, Terminal, Wanted};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::oneshot;

use crate::bound::Tail;
use crate::call::{Action, Call, Reply};
use crate::live::watch::{self, Mode};
use crate::live::{Kind, LiveTerminal, clear_at, label, new_id};
use crate::tools::{Nature, Tool, seconds};

const DEFAULT_INTERVAL: f64 = 60.0;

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
        let live =
            session.agents.live.add(session, id, label, place.uri, Kind::Terminal(held.into()));
        // The watching is set up first, since this call may be cancelled while it waits.
        let (end_is_shown, end_was_shown) = oneshot::channel();
        let watching =
            watch::run(live.clone(), watched, (mode == Mode::HandsFree).then_some(interval));
        live.watch(async {
            if end_was_shown.await != Ok(true) {
                watching.await;
            }
        });
        let mut reply = match mode {
            Mode::Interactive => live.settled_screen().await?,
            Mode::HandsFree | Mode::Dispatch => {
                Reply::text(format!("Started terminal {}. Do not poll it.", live.id))
            }
        };
        _ = end_is_shown.send(reply.details["exited"] == true);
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
    clear_at(call, &standing, action).await?;
    if terminal.standing().await?.stay != standing.stay {
        return Err(Error::new(
            Error::CHANGED,
            format!("terminal {id} moved while the user was asked"),
        ));
    }
    terminal.hand_back();
    Ok(terminal)
}

fn quoted(word: &str) -> String {
    String::from_utf8_lossy(&quote(word.as_bytes())).into_owned()
}
