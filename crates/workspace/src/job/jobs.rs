//! The daemon's side of background jobs: it starts them, remembers them and notices their ends.
//!
//! A background job holds no channel, and neither does waiting for one. While a workspace has
//! running jobs, one task asks its host about all of them at once, less often as time passes.
//!
//! Invariant: the mount's caches are dropped before anyone is told that a job has ended.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, broadcast};
use tokio::time::{Instant, sleep};

use super::ledger::{Entry, Ledger};
use super::{Details, Job, JobError, JobId, LogPiece, State, Status, background};
use crate::json_file::{self, Found};
use crate::{Error, Workspace, WorkspaceId};

const FORMAT: u32 = 1;
const MAX_NAME_LEN: usize = 100;
/// How much of a script is shown in a list.
const COMMAND_LEN: usize = 200;

const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
/// The longest pause between questions while somebody waits for the answer.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const IDLE_PAUSE: Duration = Duration::from_secs(5);

/// How long to wait before asking a host again, when nothing has happened since `since`.
fn pause(since: Instant, longest: Duration) -> Duration {
    (since.elapsed() / 4).clamp(SHORTEST_PAUSE, longest)
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    version: u32,
    jobs: Vec<Entry>,
}

#[derive(Clone)]
pub struct Jobs(Arc<Shared>);

struct Shared {
    path: PathBuf,
    memory: Mutex<Memory>,
    ends: broadcast::Sender<Job>,
}

struct Memory {
    ledger: Ledger,
    /// For each workspace that is watched, what makes its watcher look again soon.
    watchers: HashMap<WorkspaceId, Arc<Notify>>,
}

impl Jobs {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let saved = match json_file::find(path, FORMAT)? {
            Found::Whole(saved) => saved,
            Found::Missing => Saved::default(),
            // The hosts hold the truth, so a power cut must not stop the daemon.
            Found::Damaged(error) => {
                tracing::warn!(%error, "forgetting jobs");
                Saved::default()
            }
        };
        let memory = Memory {
            ledger: Ledger::restore(saved.jobs, Timestamp::now()),
            watchers: HashMap::new(),
        };
        let ends = broadcast::Sender::new(4096);
        Ok(Self(Arc::new(Shared { path: path.to_owned(), memory: Mutex::new(memory), ends })))
    }

    pub async fn start(
        &self,
        workspace: &Workspace,
        script: &[u8],
        name: Option<String>,
    ) -> Result<Job, JobError> {
        if name.as_ref().is_some_and(|name| name.chars().count() > MAX_NAME_LEN) {
            return Err(JobError::NameTooLong(MAX_NAME_LEN));
        }
        let cwd = String::from_utf8_lossy(&workspace.context.cwd).into_owned();
        let status = background::start(&workspace.context, script, &Details { name, cwd }).await?;
        let (id, route) = (status.id, workspace.place.labels());
        let command = String::from_utf8_lossy(script).chars().take(COMMAND_LEN).collect();
        // Noted as running first, so that subscribers hear even of a job that is already over.
        let running = Status {
            state: State::Running,
            exit_code: None,
            signal: None,
            ended_at: None,
            ..status
        };
        let job = self.update(|ledger| {
            ledger.note(&route, &workspace.context.link, running, Timestamp::now());
            ledger.set_command(&route, id, command);
            ledger.get(&route, id)
        });
        self.watch(workspace);
        job.ok_or(JobError::NotFound(id))
    }

    /// This user's jobs on this host, and those elsewhere that are not known to be over.
    pub async fn list(&self, workspace: &Workspace) -> Result<Vec<Job>, JobError> {
        self.refresh(workspace, &[]).await?;
        self.resume(workspace);
        Ok(self.remembered(&workspace.place.labels()))
    }

    /// As [`list`](Self::list), for a route that is out of reach.
    pub fn remembered(&self, route: &[String]) -> Vec<Job> {
        self.0.memory.lock().ledger.view(route)
    }

    async fn get(&self, workspace: &Workspace, id: JobId) -> Result<Job, JobError> {
        self.refresh(workspace, &[id]).await?;
        match self.0.memory.lock().ledger.get(&workspace.place.labels(), id) {
            Some(job) if job.status.state != State::Unknown => return Ok(job),
            _ => {}
        }
        Err(self.locate(workspace, JobError::NotFound(id)))
    }

    /// Returns the job once it is over, or still running after `limit`.
    pub async fn wait(
        &self,
        workspace: &Workspace,
        id: JobId,
        limit: Option<Duration>,
    ) -> Result<Job, JobError> {
        let mut ends = self.0.ends.subscribe();
        let mut expiry = pin!(sleep(limit.unwrap_or(Duration::MAX)));
        let mut job = self.get(workspace, id).await?;
        self.resume(workspace);
        while !job.status.state.is_over() {
            tokio::select! {
                biased;
                _ = ends.recv() => {}
                loss = workspace.context.link.lost() => return Err(JobError::OutOfReach(id, loss)),
                () = &mut expiry => return self.get(workspace, id).await,
            }
            job = self.0.memory.lock().ledger.get(&job.route, id).ok_or(JobError::NotFound(id))?;
        }
        Ok(job)
    }

    /// Ends the job and returns it once its status is known.
    pub async fn kill(&self, workspace: &Workspace, id: JobId) -> Result<Job, JobError> {
        match background::kill(&workspace.context.link, id).await {
            // It may be remembered as lost, or be elsewhere.
            Ok(()) | Err(JobError::NotFound(_)) => self.wait(workspace, id, None).await,
            Err(error) => Err(error),
        }
    }

    /// Deletes a job that is over, with its log.
    pub async fn remove(&self, workspace: &Workspace, id: JobId) -> Result<Job, JobError> {
        let job = self.get(workspace, id).await?;
        match background::remove(&workspace.context.link, id).await {
            Ok(()) | Err(JobError::NotFound(_)) => {
                self.update(|ledger| ledger.forget(&job.route, id))
            }
            Err(error) => return Err(error),
        }
        Ok(job)
    }

    /// Up to `limit` bytes of the log from `offset`. With `follow`, waits until there are some or
    /// the job is over.
    pub async fn read_log(
        &self,
        workspace: &Workspace,
        id: JobId,
        offset: u64,
        limit: u32,
        follow: bool,
    ) -> Result<LogPiece, JobError> {
        let since = Instant::now();
        loop {
            let piece = background::read_log(&workspace.context.link, id, offset, limit).await;
            let piece = piece.map_err(|error| self.locate(workspace, error))?;
            if piece.status.state.is_over() {
                workspace.changed().await;
            }
            if !follow || !piece.bytes.is_empty() || piece.status.state.is_over() {
                return Ok(piece);
            }
            sleep(pause(since, LONGEST_PAUSE)).await;
        }
    }

    /// The jobs on any route that are not known to be over, and every end from then on.
    pub fn subscribe(&self) -> (Vec<Job>, broadcast::Receiver<Job>) {
        let (memory, ends) = (self.0.memory.lock(), self.0.ends.subscribe());
        let jobs = memory.ledger.entries().map(Entry::job);
        (jobs.filter(|job| !job.status.state.is_over()).collect(), ends)
    }

    /// Goes back to watching the jobs last seen running on this workspace's route, if any.
    pub(crate) fn resume(&self, workspace: &Workspace) {
        let route = workspace.place.labels();
        if self.0.memory.lock().ledger.on(&route).any(|job| !job.status.state.is_over()) {
            self.watch(workspace);
        }
    }

    fn watch(&self, workspace: &Workspace) {
        let mut memory = self.0.memory.lock();
        let nudge = memory.watchers.entry(workspace.id).or_insert_with(|| {
            let nudge = Arc::new(Notify::new());
            tokio::spawn(self.clone().keep_watch(workspace.clone(), nudge.clone()));
            nudge
        });
        nudge.notify_one();
    }

    async fn keep_watch(self, workspace: Workspace, nudge: Arc<Notify>) {
        let route = workspace.place.labels();
        // The first look covers every job, which is also when old ones expire.
        let (mut running, mut since) = (Vec::new(), Instant::now());
        loop {
            let answered = self.refresh(&workspace, &running).await;
            let answered =
                answered.inspect_err(|error| tracing::debug!(%error, "cannot list jobs")).is_ok();
            {
                let mut memory = self.0.memory.lock();
                let jobs =
                    memory.ledger.on(&route).filter(|job| job.status.state == State::Running);
                running = jobs.map(|job| job.status.id).collect();
                if (answered && running.is_empty()) || workspace.context.link.loss().is_some() {
                    memory.watchers.remove(&workspace.id);
                    memory.ledger.release_lost_links();
                    return;
                }
            }
            let longest = if self.0.ends.receiver_count() > 0 { LONGEST_PAUSE } else { IDLE_PAUSE };
            tokio::select! {
                () = sleep(pause(since, longest)) => {}
                () = nudge.notified() => {
                    since = Instant::now();
                    sleep(SHORTEST_PAUSE).await;
                }
            }
        }
    }

    /// Asks the host about `ids`, or with none given, about every job.
    async fn refresh(&self, workspace: &Workspace, ids: &[JobId]) -> Result<(), JobError> {
        let (route, link) = (workspace.place.labels(), &workspace.context.link);
        // Taken beforehand: a job that starts meanwhile is not missing.
        let known =
            self.0.memory.lock().ledger.on(&route).map(|job| job.status).collect::<Vec<_>>();
        let expected: Vec<_> = known
            .iter()
            .map(|job| job.id)
            .filter(|id| ids.is_empty() || ids.contains(id))
            .collect();
        let listing = background::list(link, ids).await?;
        if listing.jobs.iter().any(|job| job.state.is_over() && !known.contains(job)) {
            workspace.changed().await;
        }
        for job in self
            .update(|ledger| ledger.reconcile(&route, link, &expected, listing, Timestamp::now()))
        {
            _ = self.0.ends.send(job);
        }
        Ok(())
    }

    /// Says where a job that was not found here has been seen.
    fn locate(&self, workspace: &Workspace, error: JobError) -> JobError {
        let JobError::NotFound(id) = error else { return error };
        let here = workspace.place.labels();
        match self
            .0
            .memory
            .lock()
            .ledger
            .entries()
            .map(Entry::job)
            .find(|job| job.status.id == id && job.route != here)
        {
            Some(job) => JobError::Elsewhere(id, job.place()),
            None => error,
        }
    }

    fn update<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        let ledger = &mut self.0.memory.lock().ledger;
        let result = change(ledger);
        if std::mem::take(&mut ledger.dirty) {
            let saved = Saved { version: FORMAT, jobs: ledger.entries().cloned().collect() };
            if let Err(error) = json_file::write_unsynced(&self.0.path, &saved) {
                tracing::warn!(%error, "cannot save the list of jobs");
            }
        }
        result
    }
}
