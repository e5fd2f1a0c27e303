//! Walking a lost route again.
//!
//! Each step is the line that was typed, run where it was typed, and held to the host key that it
//! met then. The state machine stays stranded throughout, so no host on the way becomes Active.

use bstr::ByteSlice;
use hopline_route::typed;
use tokio::sync::mpsc;

use super::Terminal;
use super::driver::Driver;
use super::run::Purpose;
use crate::machine::{Event, LevelId};
use crate::store::{Step, Trail};
use crate::{Error, printable};

struct Walk {
    trail: Trail,
    /// The depth of the terminal's foreground shell.
    top: usize,
    /// The depth to which the route is still good.
    intact: usize,
}

impl Terminal {
    /// Makes the Active Workspace available again. What the terminal prints goes to `sink`.
    pub async fn reconnect(&self, sink: mpsc::Sender<Vec<u8>>) -> Result<(), Error> {
        self.walk(self.mailbox.call(Driver::begin_walk).await??, &sink).await
    }

    async fn walk(&self, walk: Option<Walk>, sink: &mpsc::Sender<Vec<u8>>) -> Result<(), Error> {
        let Some(Walk { trail, top, intact }) = walk else { return Ok(()) };
        for depth in (intact + 1..=top).rev() {
            let left = self.retrace(depth, b"exit".to_vec(), sink).await;
            // A shell whose link is lost may end by itself meanwhile, which is as good.
            if self.mailbox.call(|driver| driver.top()).await? >= depth {
                left?;
            }
        }
        for (depth, step) in trail.steps.iter().enumerate().skip(intact) {
            // The line may name a file by a relative path.
            self.return_to(depth, &step.from, sink).await?;
            let status = self.retrace(depth, typed(&step.command), sink).await?;
            let stop = step.stop.clone();
            if !self.mailbox.call(move |driver| driver.has_reached(depth + 1, &stop)).await? {
                let message = format!(
                    "cannot reach {} again (status {status}); mend that and run `hopline \
                     reconnect`, or `hopline reset` to start again locally",
                    step.stop
                );
                return Err(Error::new(Error::UNAVAILABLE, message));
            }
        }
        let returned = self.return_to(trail.steps.len(), &trail.cwd, sink).await?;
        let depth = trail.steps.len();
        let uri = self.mailbox.call(move |driver| driver.end_walk(depth)).await??;
        if !returned {
            let message = format!("reconnected, but in {uri}: {} is gone", printable(&trail.cwd));
            return Err(Error::new(Error::NOT_FOUND, message));
        }
        Ok(())
    }

    /// A stop on the way may be Pending: only its link is needed.
    async fn retrace(
        &self,
        depth: usize,
        line: Vec<u8>,
        sink: &mpsc::Sender<Vec<u8>>,
    ) -> Result<u8, Error> {
        match self.submit(line, Purpose::Retrace { depth }, sink).await {
            Err(error) if error.code == Error::PENDING => Ok(0),
            status => status,
        }
    }

    /// Tells whether the directory could be entered.
    async fn return_to(
        &self,
        depth: usize,
        cwd: &[u8],
        sink: &mpsc::Sender<Vec<u8>>,
    ) -> Result<bool, Error> {
        let now = self.mailbox.call(move |driver| {
            Some(driver.machine.place(driver.levels.get(depth)?.id)?.cwd.clone())
        });
        let there = now.await?.as_deref() == Some(cwd);
        Ok(there || self.retrace(depth, typed([&b"cd"[..], cwd]), sink).await? == 0)
    }
}

impl Driver {
    /// Stores the way to the Active Workspace.
    pub fn save_trail(&mut self) {
        let active = self.machine.active();
        let depth = active.level.and_then(|level| self.depth(level));
        let Some(depth) = depth.filter(|_| !self.machine.is_stranded()) else { return };
        for (other, level) in self.levels.iter_mut().enumerate() {
            level.on_trail = other <= depth;
        }
        let steps = self.levels[..=depth].iter().filter_map(|level| level.step.clone()).collect();
        let trail = Trail { id: active.id, steps, cwd: active.place.cwd.clone().into() };
        self.services.store.set_trail(&self.name, (depth > 0).then_some(trail));
    }

    /// A person's command brings the agent to them, unless it asks for the lost route.
    pub fn person_commands(&mut self, depth: usize, command: &[u8]) {
        let asks =
            self.machine.is_stranded() && command.fields().eq([&b"hopline"[..], b"reconnect"]);
        self.asks_to_reconnect = asks.then_some(self.levels[depth].id);
        if !asks {
            self.tell(Event::Resumed);
        }
    }

    /// The shell of `prompted` is at its prompt.
    pub fn reconnect_if_asked(&mut self, prompted: LevelId) {
        if self.asks_to_reconnect.take() != Some(prompted) {
            return;
        }
        let walk = self.begin_walk();
        // The command's text is its host's word, and a host may not have a hop made from another.
        if matches!(&walk, Ok(Some(walk)) if Some(walk.intact) != self.depth(prompted)) {
            return self.say("to reconnect from here, detach with Ctrl+] and run that again");
        }
        self.say("reconnecting");
        let terminal = self.terminal();
        tokio::spawn(async move {
            // The person sees the terminal itself.
            let (unread, _) = mpsc::channel(1);
            if let Err(error) = async { terminal.walk(walk?, &unread).await }.await {
                terminal.mailbox.post(move |driver| driver.say(&error.to_string()));
            }
        });
    }

    pub fn is_retracing(&self) -> bool {
        self.run.as_ref().is_some_and(|run| matches!(run.purpose, Purpose::Retrace { .. }))
    }

    /// The step that the foreground shell is being asked to take again.
    pub fn retraced_step(&self) -> Option<Step> {
        let Purpose::Retrace { depth } = self.run.as_ref()?.purpose else { return None };
        self.services.store.trail(&self.name)?.steps.into_iter().nth(depth)
    }

    /// Refuses if someone has moved the terminal, or carried on without the lost route.
    pub fn admit_retrace(&self, depth: usize) -> Result<(), Error> {
        if self.machine.is_stranded() && self.top() == depth {
            return Ok(());
        }
        let message = "the terminal moved while its route was being walked; see `hopline status`";
        Err(Error::new(Error::CHANGED, message))
    }

    fn begin_walk(&mut self) -> Result<Option<Walk>, Error> {
        self.check_alive()?;
        if self.asks_to_reconnect.is_some() {
            return Err(Error::new(Error::BUSY, "the terminal is about to reconnect by itself"));
        }
        self.tell(Event::Reconnecting);
        let trail = self.services.store.trail(&self.name).filter(|_| self.machine.is_stranded());
        if trail.as_ref().is_some_and(Trail::is_lost) {
            return Err(self.machine.active().refusal());
        }
        let good = self.levels.iter().take_while(|level| {
            level.on_trail && level.live_link().is_some() && !level.shell.is_unhooked()
        });
        let mut intact = good.count().saturating_sub(1);
        Ok(trail.map(|trail| {
            // An earlier attempt may have got to the end, and found it Pending.
            if intact == trail.steps.len() && !self.machine.is_eligible(self.levels[intact].id) {
                intact -= 1;
            }
            Walk { trail, top: self.top(), intact }
        }))
    }

    fn has_reached(&self, depth: usize, stop: &crate::Stop) -> bool {
        self.levels.get(depth).is_some_and(|level| {
            level.on_trail && level.live_link().is_some() && level.name() == stop.to_string()
        })
    }

    fn end_walk(&mut self, depth: usize) -> Result<String, Error> {
        self.admit_retrace(depth)?;
        if let Some((place, reason)) = self.machine.pending() {
            let message = format!("{} was reached, but is pending: {reason}", place.uri());
            return Err(Error::new(Error::UNAVAILABLE, message));
        }
        self.tell(Event::Resumed);
        Ok(self.machine.active().place.uri())
    }
}
