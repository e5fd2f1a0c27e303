//! One call of a tool: pinned to a workspace, cleared by policy or by a person, and audited.

use std::sync::Arc;

use hopline_workspace::risk::{self, Risk, Verdict};
use hopline_workspace::{ActiveStatus, Error, Expect, Terminals, Workspace, printable};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::approval::{Decision, Step};
use crate::audit::{self, Record};
use crate::bound::{MAX_BYTES, MAX_LINES};
use crate::{Session, scrub, tools};

/// How much of an action goes in the audit log.
const MAX_AUDITED: usize = 16 << 10;

/// How a step came to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Clearance {
    Unasked,
    Approved,
    Edited,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub mime_type: String,
    pub base64: String,
}

/// A tool's result. A refusal is one too, since it is for the model to read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub image: Option<Image>,
    /// For an interface to draw from. Each tool has its own.
    pub details: Value,
    /// An error's code, or `exit N`.
    pub failure: Option<String>,
    /// The host, user and directory that the call was pinned to.
    pub place: Option<String>,
    /// None if it did not come to run.
    pub clearance: Option<Clearance>,
}

impl Reply {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Some is kept for the words around `text`, the place and a last note.
    fn has_room_for(&self, text: &str) -> bool {
        self.text.len() + text.len() + 1024 <= MAX_BYTES
            && self.text.lines().count() + text.lines().count() + 8 <= MAX_LINES
    }

    /// Adds a paragraph.
    pub(crate) fn note(&mut self, note: impl AsRef<str>) {
        if !self.text.is_empty() {
            self.text += if self.text.ends_with('\n') { "\n" } else { "\n\n" };
        }
        self.text += note.as_ref();
    }
}

/// What a tool is about to do.
pub(crate) struct Action {
    /// A script, or a line such as `write /etc/hosts`.
    pub text: String,
    /// More for a person to see, such as a file's new content. It is not audited.
    pub detail: String,
    pub verdict: Verdict,
    pub editable: bool,
    /// It waits under every policy.
    pub always_waits: bool,
    pub purpose: Option<String>,
}

impl Action {
    pub fn new(risk: Risk, text: String, reason: &str) -> Self {
        let (detail, verdict) = (String::new(), Verdict::new(risk, reason));
        Self { text, detail, verdict, editable: false, always_waits: false, purpose: None }
    }

    pub fn reading(text: String) -> Self {
        Self::new(Risk::ReadOnly, text, "it only reads")
    }

    pub fn script(script: String, purpose: Option<String>) -> Self {
        let verdict = risk::assess(script.as_bytes());
        Self { verdict, editable: true, purpose, ..Self::reading(script) }
    }

    /// Makes it wait under every policy.
    pub fn waiting_because(self, reason: &str) -> Self {
        Self { always_waits: true, verdict: Verdict::new(self.verdict.risk, reason), ..self }
    }
}

pub(crate) struct Call {
    pub session: Arc<Session>,
    /// Output as it comes, for a person to watch. It is not scrubbed.
    pub progress: mpsc::Sender<Vec<u8>>,
    tag: String,
    seen: Option<ActiveStatus>,
    /// The person made this call, so it waits for nobody.
    ordered: bool,
    outcome: Mutex<Outcome>,
}

struct Outcome {
    record: Record,
    clearance: Option<Clearance>,
    /// The script that a person ran in place of the model's.
    edited: Option<String>,
}

impl Session {
    pub async fn call(
        self: Arc<Self>,
        tool: &str,
        arguments: Value,
        tag: String,
        progress: mpsc::Sender<Vec<u8>>,
    ) -> Reply {
        let seen = self.memory.lock().seen.clone();
        self.begin(tool, tag, progress, seen).finish(tool, arguments).await
    }

    /// A call by the person, in the workspace that they saw. The model's calls stay pinned as they were.
    pub async fn order(
        self: Arc<Self>,
        tool: &str,
        arguments: Value,
        expect: Expect,
    ) -> Result<Reply, Error> {
        let mut seen = self.status().await?.active;
        (seen.id, seen.cwd) = (expect.id.unwrap_or(seen.id), expect.cwd.unwrap_or(seen.cwd));
        let mut call = self.begin(tool, String::new(), mpsc::channel(1).0, Some(seen));
        call.ordered = true;
        Ok(call.finish(tool, arguments).await)
    }

    /// Audits a read of a local file that the interface has done itself, having offered the model
    /// that file.
    pub fn audit_local_read(self: Arc<Self>, url: &str, failed: bool) {
        let call = self.begin("read", String::new(), mpsc::channel(1).0, None);
        call.describe(&Action::reading(format!("read {url}")));
        let record = &mut call.outcome.lock().record;
        (record.uri, record.user) = ("file:///".into(), hopline_workspace::local_user());
        record.approved_by = Some("policy".into());
        record.result = Some(if failed { Error::IO } else { "ok" }.into());
    }

    fn begin(
        self: Arc<Self>,
        tool: &str,
        tag: String,
        progress: mpsc::Sender<Vec<u8>>,
        seen: Option<ActiveStatus>,
    ) -> Call {
        let record = Record {
            version: audit::VERSION,
            id: format!("{:016x}", rand::random::<u64>()),
            at: jiff::Timestamp::now(),
            agent: self.profile.name.clone(),
            terminal: self.terminal.clone(),
            uri: seen.as_ref().map(|seen| seen.uri.clone()).unwrap_or_default(),
            user: seen.as_ref().map(|seen| seen.user.clone()).unwrap_or_default(),
            route: seen.as_ref().map(|seen| seen.route.clone()).unwrap_or_default(),
            tool: printable(tool),
            action: String::new(),
            purpose: None,
            risk: None,
            approved_by: None,
            result: None,
        };
        let outcome = Mutex::new(Outcome { record, clearance: None, edited: None });
        Call { session: self, progress, tag, seen, ordered: false, outcome }
    }
}

pub(crate) fn place(ActiveStatus { uri, user, host, route, .. }: &ActiveStatus) -> String {
    if route.is_empty() { format!("{uri}, as {user} on {host}") } else { uri.clone() }
}

impl Call {
    async fn finish(self, tool: &str, arguments: Value) -> Reply {
        let mut reply = tools::run(&self, tool, arguments).await.unwrap_or_else(|error| Reply {
            failure: Some(error.code),
            ..Reply::text(scrub(&error.message))
        });
        let mut outcome = self.outcome.lock();
        outcome.record.result = Some(reply.failure.clone().unwrap_or_else(|| "ok".into()));
        if let Some(script) = &outcome.edited {
            reply.note(format!("[The user edited the command. What ran was: {}]", scrub(script)));
        }
        self.add_news(&mut reply);
        reply.place = reply.place.or_else(|| self.seen.as_ref().map(place));
        Reply { clearance: outcome.clearance, ..reply }
    }

    /// What does not fit within the bounds of a result waits for the next.
    fn add_news(&self, reply: &mut Reply) {
        let untold = &mut self.session.memory.lock().untold;
        while let Some(news) = untold.pop_if(|news| reply.has_room_for(news)) {
            reply.note(format!("[Meanwhile: {news}]"));
        }
        if untold.len() > 0 {
            reply.note(format!("[{} more reports wait; call `status`.]", untold.len()));
        }
    }

    pub fn terminals(&self) -> &Terminals {
        &self.session.agents.terminals
    }

    /// What the model last saw, which may be stale. No policy may be taken from it unchecked.
    pub fn seen(&self) -> Result<&ActiveStatus, Error> {
        self.seen.as_ref().ok_or_else(|| {
            Error::new(Error::CHANGED, "no workspace has been acknowledged yet; call `status`")
        })
    }

    pub fn expect(&self) -> Result<Expect, Error> {
        self.seen().map(|seen| Expect { id: Some(seen.id), cwd: Some(seen.cwd.clone()) })
    }

    /// The workspace that the model last saw, if that is still the Active one.
    pub async fn workspace(&self) -> Result<Workspace, Error> {
        let terminal = self.terminals().get(&self.session.terminal).await?;
        terminal.workspace(self.expect()?).await.map_err(|error| self.with_remedy(error))
    }

    /// As [`workspace`](Self::workspace), for what needs no link: it may be unavailable.
    pub async fn active(&self) -> Result<&ActiveStatus, Error> {
        let (seen, ActiveStatus { id, uri, .. }) =
            (self.seen()?, self.session.status().await?.active);
        if id == seen.id {
            return Ok(seen);
        }
        let message = format!("the workspace has changed to {uri} (id {id}); nothing was done");
        Err(self.with_remedy(Error::new(Error::CHANGED, message)))
    }

    fn with_remedy(&self, mut error: Error) -> Error {
        if error.code == Error::CHANGED && !self.session.profile.wakes {
            error.message += ". To work in the new one, call `acknowledge` with its id";
        }
        error
    }

    /// Lets an action through, asking a person if need be. Returns the workspace to act in, and the
    /// action's text as it is to run.
    pub async fn clear(&self, action: Action) -> Result<(Workspace, String), Error> {
        self.describe(&action);
        let privileged = self.workspace().await?.privileged;
        let text = self.clear_in(self.seen()?, privileged, action).await?;
        // An approval holds only for the workspace that it named.
        Ok((self.workspace().await?, text))
    }

    /// As [`clear`](Self::clear), for an action on something that stays where it was made, or that
    /// needs no link.
    pub async fn clear_in(
        &self,
        place: &ActiveStatus,
        privileged: bool,
        mut action: Action,
    ) -> Result<String, Error> {
        let agents = &self.session.agents;
        self.describe(&action);
        let policy = agents.config()?.policy(&place.route, privileged);
        let mut waits = action.always_waits || policy.holds(action.verdict.risk);
        let (mut clearance, mut by) = (Clearance::Unasked, "policy".to_owned());
        if self.ordered {
            (waits, clearance, by) = (false, Clearance::Approved, hopline_workspace::local_user());
        }
        {
            let record = &mut self.outcome.lock().record;
            (record.uri, record.user) = (place.uri.clone(), place.user.clone());
            record.route.clone_from(&place.route);
        }
        while waits {
            let decided = agents.approvals.ask(self.session.id, self.step(place, &action)).await;
            let (decision, decider) = decided.ok_or_else(|| nobody_to_ask(&action))?;
            by = decider;
            match decision {
                Decision::Run { .. } if clearance == Clearance::Edited => waits = false,
                Decision::Run { .. } => (clearance, waits) = (Clearance::Approved, false),
                Decision::Edit { script } => {
                    action = Action::script(script, action.purpose);
                    self.describe(&action);
                    (clearance, waits) =
                        (Clearance::Edited, action.verdict.risk == Risk::Destructive);
                }
                Decision::Reject { note } => {
                    let note = note.map(|note| format!(": {note}")).unwrap_or_default();
                    return Err(Error::new(
                        "rejected",
                        format!("the user rejected this step{note}"),
                    ));
                }
            }
        }
        let mut outcome = self.outcome.lock();
        outcome.record.approved_by = Some(by);
        if action.verdict.risk > Risk::ReadOnly {
            agents.audit.write(&outcome.record)?;
        }
        outcome.clearance = Some(clearance);
        outcome.edited = (clearance == Clearance::Edited).then(|| action.text.clone());
        Ok(action.text)
    }

    /// Names the action in the audit log. Clearing one does so too.
    pub fn describe(&self, action: &Action) {
        let audited = |text: &str| {
            let text = scrub(text);
            text[..text.floor_char_boundary(MAX_AUDITED)].to_owned()
        };
        let record = &mut self.outcome.lock().record;
        (record.action, record.risk) = (audited(&action.text), Some(action.verdict.risk));
        record.purpose = action.purpose.as_deref().map(audited);
    }

    fn step(&self, place: &ActiveStatus, action: &Action) -> Step {
        let lines = action.text.split('\n').chain(action.detail.split_terminator('\n'));
        Step {
            id: 0,
            tag: self.tag.clone(),
            agent: self.session.profile.name.clone(),
            tool: self.outcome.lock().record.tool.clone(),
            purpose: action.purpose.as_ref().map(printable),
            lines: lines.map(printable).collect(),
            script: action.editable.then(|| action.text.clone()),
            risk: action.verdict.risk,
            reason: action.verdict.reason.clone(),
            workspace: place.id,
            uri: place.uri.clone(),
            user: place.user.clone(),
            host: place.host.clone(),
            route: place.route.clone(),
        }
    }
}

/// Also when the caller has gone, and the call with it.
impl Drop for Call {
    fn drop(&mut self) {
        let record = &mut self.outcome.lock().record;
        record.result.get_or_insert_with(|| "cancelled".into());
        if let Err(error) = self.session.agents.audit.write(record) {
            tracing::warn!(%error, "a step's end is not recorded");
        }
    }
}

fn nobody_to_ask(action: &Action) -> Error {
    let message = format!(
        "this step needs the user's approval ({}), and there is nobody to ask; the user can run \
         `hopline approve` in another window, or set this route's policy",
        action.verdict.reason
    );
    Error::new("approval_required", message)
}
