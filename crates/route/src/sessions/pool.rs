//! The task that holds a link's sessions and lends them by the rules of the budget.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{BoxFuture, OptionFuture};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, MissedTickBehavior, sleep, sleep_until};

use super::budget::{Budget, Census, Demand, Step};
use super::{Failure, Session, Shell, Transport, Use, Watchdog, shell};
use crate::fate::Fate;
use crate::{Code, LinkError};

/// sshd frees a session only after it has handled all the packets that came with the close, so an
/// open that follows at once is refused.
const CLOSING_TIME: Duration = Duration::from_millis(2);

type Id = u64;

struct Caller<T> {
    reply: oneshot::Sender<Result<T, LinkError>>,
    /// What it is about to run.
    code: Code,
}

enum Event {
    Bare(Caller<Session>),
    Shell(Use, Caller<Shell>),
    Warm,
    /// Open this many bare sessions now.
    Prepare(usize),
    Opened(Id, Result<Session, Failure>),
    Started(Id, Result<Shell, Failure>),
    /// A session that was lent bare turned out not to be had.
    Refused,
    Closed(Id),
    Freed(Id),
}

enum Slot {
    Opening,
    Bare(Session),
    Starting,
    Waiting(Shell),
    Lent(Use),
    Closing,
}

pub(crate) struct Pool {
    events: mpsc::UnboundedSender<Event>,
    crowded: watch::Receiver<bool>,
    uid: Arc<OnceLock<Vec<u8>>>,
    fate: Arc<Fate>,
}

impl Pool {
    /// Opens and runs nothing until asked.
    pub fn new(transport: Transport, fate: Arc<Fate>, watchdog: Watchdog) -> Self {
        let (events, inbox) = mpsc::unbounded_channel();
        let (crowding, crowded) = watch::channel(false);
        let uid = Arc::new(OnceLock::new());
        let keeper = Keeper {
            crowding,
            uid: uid.clone(),
            transport,
            watchdog,
            budget: Budget::new(),
            slots: BTreeMap::new(),
            next_id: 0,
            bare_callers: VecDeque::new(),
            shell_callers: Default::default(),
            latest: Arc::default(),
            warm: false,
            resting: false,
            pending: FuturesUnordered::new(),
        };
        tokio::spawn(fate.token().run_until_cancelled_owned(keeper.run(inbox)));
        Self { events, crowded, uid, fate }
    }

    pub fn prepare(&self, sessions: usize) {
        _ = self.events.send(Event::Prepare(sessions));
    }

    pub fn warm(&self) {
        _ = self.events.send(Event::Warm);
    }

    pub(super) fn refused(&self) {
        _ = self.events.send(Event::Refused);
    }

    /// Returns once some caller has to wait for lack of room.
    pub async fn crowded(&self) {
        if self.crowded.clone().wait_for(|crowded| *crowded).await.is_err() {
            std::future::pending().await
        }
    }

    pub async fn bare(&self) -> Result<Session, LinkError> {
        self.ask(Code::default(), Event::Bare).await
    }

    /// A shell that knows `code`, if one is waiting.
    pub async fn shell(&self, purpose: Use, code: Code) -> Result<Shell, LinkError> {
        self.warm();
        self.ask(code, |caller| Event::Shell(purpose, caller)).await
    }

    /// What `id -u` printed in the first shell. Asking for a shell shows that one can be had.
    ///
    /// Others start only then: their greetings would fill a new connection's TCP window, and hold up
    /// the person's first prompt.
    pub async fn uid(&self) -> Result<Vec<u8>, LinkError> {
        let first = self.ask(Code::default(), |caller| Event::Shell(Use::Short, caller)).await?;
        shell::dismiss(first.process).await;
        self.warm();
        Ok(self.uid.get().cloned().unwrap_or_default())
    }

    async fn ask<T>(
        &self,
        code: Code,
        event: impl FnOnce(Caller<T>) -> Event,
    ) -> Result<T, LinkError> {
        let (reply, answer) = oneshot::channel();
        _ = self.events.send(event(Caller { reply, code }));
        let answer = async {
            match answer.await {
                Ok(answer) => answer,
                Err(_) => Err(self.fate.lost().await.into()),
            }
        };
        self.fate.guard(answer).await
    }
}

struct Keeper {
    crowding: watch::Sender<bool>,
    uid: Arc<OnceLock<Vec<u8>>>,
    transport: Transport,
    watchdog: Watchdog,
    budget: Budget,
    slots: BTreeMap<Id, Slot>,
    next_id: Id,
    bare_callers: VecDeque<Caller<Session>>,
    /// By [`Use`].
    shell_callers: [VecDeque<Caller<Shell>>; 4],
    /// What new shells are taught.
    latest: Arc<Code>,
    warm: bool,
    /// A shell failed, so none is started unasked before the next heartbeat.
    resting: bool,
    pending: FuturesUnordered<BoxFuture<'static, Event>>,
}

impl Keeper {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Event>) {
        let mut heartbeat = tokio::time::interval(Watchdog::HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut stuck_since = None;
        loop {
            let demand = loop {
                let demand = self.demand();
                match self.budget.next(&self.census(), &demand) {
                    Some(step) => self.take(step),
                    None => break demand,
                }
            };
            let delay = self.budget.retry_after(&self.census(), &demand);
            self.crowding.send_replace(delay.is_some());
            stuck_since = delay.and(stuck_since.or_else(|| Some(Instant::now())));
            let retry = stuck_since.zip(delay).map(|(since, delay)| sleep_until(since + delay));
            tokio::select! {
                Some(event) = inbox.recv() => self.handle(event),
                Some(event) = self.pending.next() => self.handle(event),
                Some(()) = OptionFuture::from(retry) => {
                    stuck_since = None;
                    self.budget.retry(&self.census());
                }
                _ = heartbeat.tick() => self.beat().await,
            }
        }
    }

    async fn beat(&mut self) {
        self.resting = false;
        for slot in self.slots.values_mut() {
            // A delegated hop's bare session is a waiting shell too, on the parent.
            if let Slot::Waiting(Shell { process: shell, .. })
            | Slot::Bare(Session::Client(_, shell)) = slot
            {
                Watchdog::feed(shell).await;
            }
        }
    }

    fn census(&self) -> Census {
        let mut now = Census::default();
        for slot in self.slots.values() {
            *match slot {
                Slot::Opening => &mut now.opening,
                Slot::Bare(_) => &mut now.bare,
                Slot::Starting => &mut now.starting,
                Slot::Waiting(_) => &mut now.waiting,
                Slot::Lent(Use::Short) => &mut now.short,
                Slot::Lent(Use::Long) => &mut now.long,
                Slot::Lent(Use::Bare | Use::Carrier) => &mut now.kept,
                Slot::Closing => &mut now.closing,
            } += 1;
        }
        now
    }

    fn demand(&mut self) -> Demand {
        let mut callers = self.shell_callers.each_mut().map(still_waiting);
        callers[Use::Bare as usize] = still_waiting(&mut self.bare_callers);
        Demand { callers, warm: self.warm && !self.resting }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Open => self.open(),
            Step::StartShell => {
                if let Some((id, session)) = self.take_bare(Slot::Starting) {
                    let started =
                        shell::start(session, self.watchdog, self.uid.clone(), self.latest.clone());
                    self.pending.push(started.map(move |shell| Event::Started(id, shell)).boxed());
                }
            }
            Step::CloseShell => drop(self.take_shell(&Code::default(), Slot::Closing)),
            Step::Lend(Use::Bare) => {
                let session = self.take_bare(Slot::Lent(Use::Bare));
                if let Some(((_, session), caller)) = session.zip(self.bare_callers.pop_front()) {
                    _ = caller.reply.send(Ok(session));
                }
            }
            Step::Lend(purpose) => {
                if let Some(caller) = self.shell_callers[purpose as usize].pop_front()
                    && let Some(shell) = self.take_shell(&caller.code, Slot::Lent(purpose))
                {
                    _ = caller.reply.send(Ok(shell));
                }
            }
            Step::Refuse(purpose) => {
                let error = || LinkError::TooFewSessions;
                match purpose {
                    Use::Bare => fail(&mut self.bare_callers, error),
                    _ => fail(&mut self.shell_callers[purpose as usize], error),
                }
            }
        }
    }

    fn open(&mut self) {
        let (id, transport) = (self.next_id, self.transport.clone());
        self.next_id += 1;
        self.slots.insert(id, Slot::Opening);
        self.pending.push(async move { Event::Opened(id, transport.open().await) }.boxed());
    }

    fn take_bare(&mut self, next: Slot) -> Option<(Id, Session)> {
        let (id, slot) = self.slots.iter_mut().find(|(_, slot)| matches!(slot, Slot::Bare(_)))?;
        let Slot::Bare(session) = std::mem::replace(slot, next) else { return None };
        Some((*id, session))
    }

    /// The oldest that knows `code`, or else the oldest.
    fn take_shell(&mut self, code: &Code, next: Slot) -> Option<Shell> {
        let waiting = self.slots.values_mut().filter(|slot| matches!(slot, Slot::Waiting(_)));
        let slot = waiting
            .min_by_key(|slot| !matches!(slot, Slot::Waiting(shell) if *shell.known == *code))?;
        let Slot::Waiting(shell) = std::mem::replace(slot, next) else { return None };
        Some(shell)
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Bare(caller) => {
                self.budget.hurry();
                self.bare_callers.push_back(caller);
            }
            Event::Shell(purpose, caller) => {
                if self.shell_callers[purpose as usize].is_empty() {
                    self.budget.hurry();
                }
                if !caller.code.is_empty() {
                    self.latest = Arc::new(caller.code.clone());
                }
                self.shell_callers[purpose as usize].push_back(caller);
            }
            Event::Warm => self.warm = true,
            Event::Prepare(sessions) => (0..sessions).for_each(|_| self.open()),
            Event::Opened(id, Ok(session)) => {
                let closed = session.closed().cancelled_owned();
                self.pending.push(closed.map(move |()| Event::Closed(id)).boxed());
                self.slots.insert(id, Slot::Bare(session));
            }
            Event::Started(id, Ok(shell)) if !shell.process.exit.closed().is_cancelled() => {
                self.slots.insert(id, Slot::Waiting(shell));
                self.budget.started(&self.census());
            }
            Event::Started(id, Ok(_)) => self.failed(id, Failure::from_output(b"")),
            Event::Opened(id, Err(failure)) | Event::Started(id, Err(failure)) => {
                self.failed(id, failure);
            }
            Event::Refused => {
                let now = self.census();
                self.budget.refused(&Census { closing: 0, ..now });
            }
            Event::Closed(id) => self.closed(id),
            Event::Freed(id) => {
                self.slots.remove(&id);
            }
        }
    }

    fn closed(&mut self, id: Id) {
        let Some(slot) = self.slots.get_mut(&id) else { return };
        match slot {
            // Its start will say what became of it.
            Slot::Starting => return,
            Slot::Bare(_) | Slot::Waiting(_) => {
                self.resting = true;
                let transport = self.transport.clone();
                tokio::spawn(async move { transport.settle().await });
            }
            _ => self.budget.closed(),
        }
        *slot = Slot::Closing;
        self.pending.push(sleep(CLOSING_TIME).map(move |()| Event::Freed(id)).boxed());
    }

    fn failed(&mut self, id: Id, failure: Failure) {
        let was_opening = matches!(self.slots.remove(&id), Some(Slot::Opening));
        let Failure::Other(why) = failure else { return self.budget.refused(&self.census()) };
        self.resting = true;
        let error = || LinkError::NoShell(why.clone());
        if was_opening {
            fail(&mut self.bare_callers, error);
        }
        // One shell that fails among others that work is no reason to fail a queue.
        let now = self.census();
        if now.starting + now.waiting + now.short + now.long == 0 {
            self.shell_callers.iter_mut().for_each(|callers| fail(callers, error));
        } else if let Some(caller) = self.shell_callers.iter_mut().find_map(VecDeque::pop_front) {
            _ = caller.reply.send(Err(error()));
        }
    }
}

fn still_waiting<T>(callers: &mut VecDeque<Caller<T>>) -> usize {
    callers.retain(|caller| !caller.reply.is_closed());
    callers.len()
}

fn fail<T>(callers: &mut VecDeque<Caller<T>>, error: impl Fn() -> LinkError) {
    callers.drain(..).for_each(|caller| _ = caller.reply.send(Err(error())));
}
