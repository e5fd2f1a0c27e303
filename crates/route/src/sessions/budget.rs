//! The rules by which a link's sessions are shared out. Pure: counts in, one step out.
//!
//! The server does not say how many sessions it allows, so the rules lean on sessions in hand, not
//! on a limit: whatever may run long gets a session only if another is left for short commands.

use std::time::Duration;

/// A shell is used up in one round trip and takes two, and its own start, to replace.
const WAITING_SHELLS: usize = 3;
/// The most sessions that a link opens, and that it starts at one time.
const MOST: usize = 64;
const BURST: usize = 8;
/// Tries, about 15 s of them, before a number of sessions that once worked is no longer expected.
const PATIENT_RETRIES: u32 = 30;

/// What a session is wanted for, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    /// A bare session for a terminal or SFTP, which is kept as long as the link.
    Bare,
    /// A shell for a command that ends soon.
    Short,
    /// A shell that will carry another link's traffic. It is refused where it would have to queue,
    /// since that link has a queue of its own.
    Carrier,
    /// A shell for a command that may run long.
    Long,
}

/// The sessions of a link, by state.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Census {
    pub opening: usize,
    pub bare: usize,
    pub starting: usize,
    pub waiting: usize,
    pub short: usize,
    pub long: usize,
    /// Lent as [`Use::Bare`] or [`Use::Carrier`].
    pub kept: usize,
    pub closing: usize,
}

impl Census {
    fn lent(&self) -> usize {
        self.short + self.long + self.kept
    }

    fn total(&self) -> usize {
        self.opening + self.bare + self.starting + self.waiting + self.lent() + self.closing
    }
}

/// How many callers wait for each [`Use`], and whether to keep shells waiting.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Demand {
    pub callers: [usize; 4],
    pub warm: bool,
}

impl Demand {
    fn of(&self, purpose: Use) -> usize {
        self.callers[purpose as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Lend(Use),
    /// Tell everyone who waits for this that there are too few sessions.
    Refuse(Use),
    Open,
    StartShell,
    /// Close a waiting shell, to make room for a bare session.
    CloseShell,
}

/// What has been learned of the server's limit.
///
/// A refusal does not prove the limit: sshd frees a session some time after its channel closes,
/// and a master's sessions are shared with others. So while callers wait, it is tried again.
#[derive(Debug)]
pub(super) struct Budget {
    ceiling: usize,
    /// The most sessions that have worked at one time.
    proven: usize,
    /// Tries at one more session since anything last changed.
    retries: u32,
}

impl Budget {
    pub fn new() -> Self {
        Self { ceiling: MOST, proven: 0, retries: 0 }
    }

    pub fn next(&self, now: &Census, demand: &Demand) -> Option<Step> {
        let wanted = |purpose| demand.of(purpose) > 0;
        let has_room = now.total() < self.ceiling;
        // A short command's session does not count: it may have ended and been replaced already.
        let leaves_a_shell = now.waiting > 1;
        // Once the server has refused a session, one that is only being opened proves nothing.
        let needs_proof = wanted(Use::Bare) && now.kept > 0 && self.ceiling < MOST;
        let in_hand = now.bare + now.starting + now.waiting;

        if wanted(Use::Bare) && now.bare > 0 && (!needs_proof || in_hand > 1) {
            return Some(Step::Lend(Use::Bare));
        }
        if wanted(Use::Short) && now.waiting > 0 {
            return Some(Step::Lend(Use::Short));
        }
        if wanted(Use::Carrier) && leaves_a_shell {
            return Some(Step::Lend(Use::Carrier));
        }
        // With a single shell to go round, long commands must still have their turn.
        let is_only_one = now.long == 0 && now.waiting > 0;
        if wanted(Use::Long) && (is_only_one || (leaves_a_shell && !wanted(Use::Bare))) {
            return Some(Step::Lend(Use::Long));
        }

        let shells = [Use::Short, Use::Carrier, Use::Long].map(|purpose| demand.of(purpose));
        let spare = if demand.warm { WAITING_SHELLS } else { needs_proof.into() };
        let shells = shells.iter().sum::<usize>() + spare;
        let lacking = shells.saturating_sub(now.starting + now.waiting);
        if lacking > 0 && now.bare > 0 {
            return Some(Step::StartShell);
        }
        if has_room {
            let needed = now.opening + now.bare < lacking + demand.of(Use::Bare);
            return (needed && now.opening + now.starting < BURST).then_some(Step::Open);
        }
        if now.opening + now.starting + now.closing > 0 {
            return None;
        }
        if wanted(Use::Bare) && leaves_a_shell {
            return Some(Step::CloseShell);
        }
        [Use::Bare, Use::Short, Use::Carrier, Use::Long]
            .into_iter()
            .find(|&purpose| wanted(purpose) && self.is_hopeless(now, purpose))
            .map(Step::Refuse)
    }

    fn is_hopeless(&self, now: &Census, purpose: Use) -> bool {
        let needed = now.kept + if purpose == Use::Bare { 2 } else { 1 };
        match purpose {
            Use::Carrier => self.retries >= 2,
            _ if now.short + now.long > 0 => false,
            _ if self.proven < needed => self.retries >= 3,
            _ => self.retries >= PATIENT_RETRIES,
        }
    }

    /// How long to wait before [`Self::retry`], if callers wait for lack of room.
    pub fn retry_after(&self, now: &Census, demand: &Demand) -> Option<Duration> {
        let is_stuck = demand.callers != [0; 4] && now.opening + now.starting == 0;
        // Each refusal is a line in the server's log, so a true limit is tried ever more rarely.
        let doublings = self.retries.min(if self.ceiling < self.proven { 6 } else { 12 });
        (is_stuck && now.total() >= self.ceiling).then(|| Duration::from_millis(10 << doublings))
    }

    pub fn retry(&mut self, now: &Census) {
        self.ceiling = MOST.min(now.total() + 1);
        self.retries += 1;
        if self.retries > PATIENT_RETRIES {
            self.proven = self.proven.min(now.total());
        }
    }

    /// Someone asks who should not inherit the long wait of those before.
    pub fn hurry(&mut self) {
        self.retries = 0;
    }

    pub fn refused(&mut self, now: &Census) {
        self.ceiling = now.total();
    }

    pub fn started(&mut self, now: &Census) {
        if now.waiting + now.lent() > self.proven {
            self.proven = now.waiting + now.lent();
            self.retries = 0;
        }
    }

    pub fn closed(&mut self) {
        if self.ceiling < self.proven {
            (self.ceiling, self.retries) = (self.proven, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A server with a fixed limit that answers at once.
    struct Model {
        limit: usize,
        budget: Budget,
        now: Census,
        demand: Demand,
        refused: Vec<Use>,
    }

    impl Model {
        fn with_terminal(limit: usize) -> Self {
            let (budget, now, demand) = (Budget::new(), Census::default(), Demand::default());
            let mut model = Self { limit, budget, now, demand, refused: Vec::new() };
            model.ask(Use::Bare, 1);
            model.demand.warm = true;
            model
        }

        fn ask(&mut self, purpose: Use, callers: usize) {
            self.demand.callers[purpose as usize] += callers;
            self.budget.hurry();
            for _ in 0..40 {
                while let Some(step) = self.budget.next(&self.now, &self.demand) {
                    self.take(step);
                }
                if self.budget.retry_after(&self.now, &self.demand).is_some() {
                    self.budget.retry(&self.now);
                }
            }
        }

        fn take(&mut self, step: Step) {
            let now = &mut self.now;
            match step {
                Step::Open if now.total() < self.limit => now.bare += 1,
                Step::Open => self.budget.refused(now),
                Step::StartShell => {
                    (now.bare, now.waiting) = (now.bare - 1, now.waiting + 1);
                    self.budget.started(now);
                }
                Step::CloseShell => now.waiting -= 1,
                Step::Refuse(purpose) => {
                    self.demand.callers[purpose as usize] = 0;
                    self.refused.push(purpose);
                }
                Step::Lend(purpose) => {
                    self.demand.callers[purpose as usize] -= 1;
                    *(if purpose == Use::Bare { &mut now.bare } else { &mut now.waiting }) -= 1;
                    match purpose {
                        Use::Short => now.short += 1,
                        Use::Long => now.long += 1,
                        Use::Bare | Use::Carrier => now.kept += 1,
                    }
                }
            }
        }
    }

    #[test]
    fn a_crowd_of_long_commands_leaves_a_session_for_short_ones() {
        for limit in 4..=100 {
            let mut model = Model::with_terminal(limit);
            model.ask(Use::Bare, 1);
            model.ask(Use::Long, 200);
            model.ask(Use::Short, 1);
            assert_eq!((model.now.short, model.now.long), (1, limit.min(MOST) - 3));
            assert_eq!(model.refused, []);
        }
    }

    #[test]
    fn the_last_shell_stays_even_while_a_short_command_seems_to_run() {
        let now = Census { waiting: 1, short: 1, long: 3, kept: 2, ..Census::default() };
        let mut demand = Demand::default();
        demand.callers[Use::Long as usize] = 1;
        assert_ne!(Budget::new().next(&now, &demand), Some(Step::Lend(Use::Long)));
    }

    #[test]
    fn files_do_not_get_the_only_session_on_the_hope_of_another() {
        let mut budget = Budget::new();
        budget.refused(&Census { kept: 1, short: 1, ..Census::default() });
        budget.retry(&Census { kept: 1, short: 1, ..Census::default() });
        let mut demand = Demand::default();
        demand.callers[Use::Bare as usize] = 1;
        for opening in [0, 1] {
            let now = Census { kept: 1, bare: 1, opening, ..Census::default() };
            assert_eq!(budget.next(&now, &demand), Some(Step::StartShell));
        }
    }

    #[test]
    fn a_single_shell_serves_long_commands_too() {
        let mut model = Model::with_terminal(3);
        model.ask(Use::Bare, 1);
        model.ask(Use::Long, 2);
        assert_eq!((model.now.kept, model.now.long, model.refused), (2, 1, vec![]));
    }

    #[test]
    fn too_few_sessions_is_a_refusal_in_whichever_order_they_are_asked_for() {
        for (limit, first, second) in [
            (1, Use::Bare, Use::Short),
            (2, Use::Bare, Use::Short),
            (2, Use::Short, Use::Bare),
            (2, Use::Long, Use::Bare),
        ] {
            let mut model = Model::with_terminal(limit);
            model.ask(first, 1);
            (model.now.short, model.now.long) = (0, 0);
            model.ask(second, 1);
            assert_ne!(model.refused, [], "{limit} {first:?} {second:?}");
            assert_eq!(model.demand.callers, [0; 4]);
        }
    }

    #[test]
    fn carriers_take_all_but_the_last_shell_and_never_queue() {
        let mut model = Model::with_terminal(10);
        model.ask(Use::Carrier, 20);
        assert_eq!((model.now.kept, model.now.waiting), (9, 1));
        assert_eq!(model.refused, [Use::Carrier]);
    }
}
