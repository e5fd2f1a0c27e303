//! What the daemon remembers of background jobs, so that one out of reach is `unknown` rather than
//! absent. The host is the authority; this is only what it last said.
//!
//! Invariants:
//! - A job is filed under the route on which it was seen, so no host can speak for another's jobs.
//! - A job reads as running only while the link on which it was seen is up.
//! - An exit status, once seen, stays.
//! - A link, which holds its connection and those before it, is kept only for a running job.

use std::collections::{BTreeMap, HashSet};

use hopline_route::Link;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::background::Listing;
use super::{JobId, State, Status};

/// A host can list any number of jobs. Beyond this the oldest that are over are forgotten first.
const MAX_JOBS_PER_ROUTE: usize = 2000;
const KEEP: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    #[serde(flatten)]
    pub status: Status,
    pub route: Vec<String>,
    /// The start of the script. It is written nowhere, so only the daemon that started it knows it.
    pub command: Option<String>,
}

impl Job {
    /// The route, for people.
    pub fn place(&self) -> String {
        if self.route.is_empty() { "local".to_owned() } else { self.route.join(" > ") }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    route: Vec<String>,
    status: Status,
    /// When the status last changed, by our clock.
    noted_at: Timestamp,
    #[serde(skip)]
    command: Option<String>,
    #[serde(skip)]
    link: Option<Link>,
}

impl Entry {
    pub fn job(&self) -> Job {
        let mut status = self.status.clone();
        if !status.state.is_over() && self.link.as_ref().is_none_or(|link| link.loss().is_some()) {
            status.state = State::Unknown;
        }
        Job { status, route: self.route.clone(), command: self.command.clone() }
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    routes: BTreeMap<Vec<String>, BTreeMap<JobId, Entry>>,
    /// Whether something worth saving has changed.
    pub dirty: bool,
}

impl Ledger {
    pub fn restore(entries: Vec<Entry>, now: Timestamp) -> Self {
        let mut ledger = Self::default();
        for entry in entries.into_iter().filter(|entry| now.duration_since(entry.noted_at) < KEEP) {
            ledger.routes.entry(entry.route.clone()).or_default().insert(entry.status.id, entry);
        }
        ledger
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.routes.values().flat_map(BTreeMap::values)
    }

    pub fn get(&self, route: &[String], id: JobId) -> Option<Job> {
        Some(self.routes.get(route)?.get(&id)?.job())
    }

    /// The jobs last seen on `route`.
    pub fn on(&self, route: &[String]) -> impl Iterator<Item = Job> {
        self.routes.get(route).into_iter().flat_map(BTreeMap::values).map(Entry::job)
    }

    /// The jobs of `route`, and those of other routes that are not known to be over. Oldest first.
    pub fn view(&self, route: &[String]) -> Vec<Job> {
        let mut jobs: BTreeMap<_, _> = self.on(route).map(|job| (job.status.id, job)).collect();
        for entry in self.entries().filter(|entry| !entry.status.state.is_over()) {
            jobs.entry(entry.status.id).or_insert_with(|| entry.job());
        }
        let mut jobs: Vec<_> = jobs.into_values().collect();
        jobs.sort_by_key(|job| (job.status.started_at, job.status.pid));
        jobs
    }

    /// Takes in what `link` said of a job. Returns the job if that is how its end became known.
    pub fn note(
        &mut self,
        route: &[String],
        link: &Link,
        status: Status,
        now: Timestamp,
    ) -> Option<Job> {
        let link = (!status.state.is_over()).then(|| link.clone());
        let jobs = self.routes.entry(route.to_vec()).or_default();
        let Some(entry) = jobs.get_mut(&status.id) else {
            let route = route.to_vec();
            jobs.insert(status.id, Entry { route, status, noted_at: now, command: None, link });
            if jobs.len() > MAX_JOBS_PER_ROUTE {
                let age = |entry: &&Entry| (!entry.status.state.is_over(), entry.status.started_at);
                let oldest = jobs.values().min_by_key(age)?.status.id;
                jobs.remove(&oldest);
            }
            self.dirty = true;
            return None;
        };
        // Answers can overtake each other.
        if entry.status.exit_code.is_some() {
            return None;
        }
        entry.link = link;
        if entry.status == status {
            return None;
        }
        let ends = status.state.is_over() && !entry.status.state.is_over();
        (entry.status, entry.noted_at, self.dirty) = (status, now, true);
        ends.then(|| entry.job())
    }

    /// Takes in a listing that should have covered `expected`. Returns the jobs that have ended.
    pub fn reconcile(
        &mut self,
        route: &[String],
        link: &Link,
        expected: &[JobId],
        listing: Listing,
        now: Timestamp,
    ) -> Vec<Job> {
        let listed: HashSet<_> = listing.jobs.iter().map(|status| status.id).collect();
        let mut statuses = listing.jobs;
        for &id in expected.iter().filter(|id| !listed.contains(id)) {
            let Some(Job { status, .. }) = self.get(route, id) else { continue };
            match status.state {
                // Two ports of one address are one route by name, and may be two machines.
                _ if status.hostname != listing.hostname => {}
                State::Exited | State::Killed => self.forget(route, id),
                // Its folder went with it, as /tmp does at a reboot.
                _ => statuses.push(Status { state: State::Lost, ..status }),
            }
        }
        statuses.into_iter().filter_map(|status| self.note(route, link, status, now)).collect()
    }

    /// A job reads as unknown with a lost link, and so it does with none.
    pub fn release_lost_links(&mut self) {
        for entry in self.routes.values_mut().flat_map(BTreeMap::values_mut) {
            entry.link.take_if(|link| link.loss().is_some());
        }
    }

    pub fn set_command(&mut self, route: &[String], id: JobId, command: String) {
        if let Some(entry) = self.routes.get_mut(route).and_then(|jobs| jobs.get_mut(&id)) {
            entry.command = Some(command);
        }
    }

    pub fn forget(&mut self, route: &[String], id: JobId) {
        self.dirty |= self.routes.get_mut(route).and_then(|jobs| jobs.remove(&id)).is_some();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;
    const RUNNING: &str = "1 log.0";
    const EXITED: &str = "0 end.9.7.";

    fn status(facts: &str) -> Status {
        Status::parse(&format!(r#"job 0000beef app 9 {facts} / 1 2 b 3 {{"cwd":"/"}}"#)).unwrap()
    }

    fn route(stop: &str) -> Vec<String> {
        vec![stop.to_owned()]
    }

    fn note(ledger: &mut Ledger, stop: &str, facts: &str) -> Option<Job> {
        ledger.note(&route(stop), &Link::local(), status(facts), NOW)
    }

    fn states(ledger: &Ledger, stop: &str) -> Vec<State> {
        ledger.view(&route(stop)).iter().map(|job| job.status.state).collect()
    }

    #[test]
    fn an_end_is_announced_once_and_stays() {
        let mut ledger = Ledger::default();
        let ends = [RUNNING, EXITED, RUNNING, EXITED].map(|facts| note(&mut ledger, "a", facts));
        assert_eq!(ends.map(|end| end.is_some()), [false, true, false, false]);
        assert_eq!(states(&ledger, "a"), [State::Exited]);
        assert_eq!(states(&ledger, "b"), []);
    }

    #[test]
    fn only_a_running_job_holds_a_link() {
        let mut ledger = Ledger::default();
        let steps = [("a", RUNNING), ("a", EXITED), ("a", RUNNING), ("b", EXITED)];
        let held = steps.map(|(stop, facts)| {
            note(&mut ledger, stop, facts);
            ledger.release_lost_links();
            ledger.entries().filter(|entry| entry.link.is_some()).count()
        });
        assert_eq!(held, [1, 0, 0, 0]);
    }

    #[test]
    fn one_host_cannot_end_the_job_of_another() {
        let mut ledger = Ledger::default();
        note(&mut ledger, "a", RUNNING);
        assert_eq!(note(&mut ledger, "b", EXITED), None);
        assert_eq!(states(&ledger, "a"), [State::Running]);
    }

    #[test]
    fn a_vanished_job_is_lost_only_if_its_own_host_says_so() {
        let mut ledger = Ledger::default();
        note(&mut ledger, "a", RUNNING);
        for (hostname, state) in [("other", State::Running), ("app", State::Lost)] {
            let listing = Listing { hostname: hostname.into(), jobs: vec![] };
            ledger.reconcile(&route("a"), &Link::local(), &[status(RUNNING).id], listing, NOW);
            assert_eq!(states(&ledger, "a"), [state]);
        }
    }

    #[test]
    fn a_job_saved_in_format_1_comes_back_unknown() {
        let saved = r#"[{"route": ["a"], "noted_at": "1970-01-01T00:00:00Z", "status": {
            "id": "0000beef", "state": "running", "name": null, "cwd": "/", "hostname": "app",
            "pid": 4, "exit_code": null, "signal": null,
            "started_at": "1970-01-01T00:00:00Z", "ended_at": null}}]"#;
        let restore = |now| Ledger::restore(serde_json::from_str(saved).unwrap(), now);
        assert_eq!(states(&restore(NOW), "a"), [State::Unknown]);
        assert_eq!(states(&restore(NOW + KEEP), "a"), []);
    }
}
