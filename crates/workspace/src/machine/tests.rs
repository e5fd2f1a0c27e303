use std::collections::BTreeMap;

use hopline_route::LinkKind;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A machine, and what it has been told, kept independently of it.
struct World {
    machine: Machine,
    last_id: u64,
    /// The shells that really exist.
    stack: Vec<LevelId>,
    levels: u64,
    told: Vec<Event>,
}

impl World {
    fn new() -> Self {
        let machine = Machine::new(WorkspaceId(1), b"/home/me".to_vec());
        Self { machine, last_id: 1, stack: vec![LevelId::LOCAL], levels: 1, told: Vec::new() }
    }

    fn tell(&mut self, event: Event) -> Vec<Effect> {
        self.told.push(event.clone());
        if let Event::Left { level, .. } = event
            && self.stack[1..].contains(&level)
        {
            self.stack.retain(|other| *other < level);
        }
        self.machine.handle(event, || {
            self.last_id += 1;
            WorkspaceId(self.last_id)
        })
    }

    fn enter(&mut self) -> LevelId {
        let level = LevelId(self.levels);
        self.levels += 1;
        self.stack.push(level);
        let stop = Stop::new("ops", &format!("host{}", level.0), LinkKind::InProcess);
        self.tell(Event::Entered { level, stop });
        level
    }

    fn commit(&mut self) -> LevelId {
        let level = self.enter();
        self.tell(Event::Moved { level, cwd: b"/srv".to_vec() });
        self.tell(Event::Prompted { level });
        assert_eq!(self.tell(Event::Proven { level }), [Effect::Committed]);
        level
    }

    fn refusal(&self, expect: Option<WorkspaceId>) -> Error {
        self.machine.admit(expect).unwrap_err()
    }

    fn was_told(&self, wanted: impl Fn(&Event) -> bool) -> bool {
        self.told.iter().any(wanted)
    }
}

#[derive(Clone, Debug)]
enum Step {
    Enter,
    /// The level is counted back from the newest, so it may be one that has left.
    Tell(u8, u64),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let tell = (0..12u8, prop_oneof![3 => Just(0), 1 => 0..4u64]);
    vec(prop_oneof![1 => Just(Step::Enter), 5 => tell.prop_map(|(k, l)| Step::Tell(k, l))], 0..80)
}

fn event(kind: u8, level: LevelId, serial: usize) -> Event {
    match kind {
        0..=2 => Event::Prompted { level },
        3..=5 => Event::Proven { level },
        6 => Event::Moved { level, cwd: format!("/{serial}").into() },
        7 => Event::Failed { level, reason: "lost".into() },
        8 => Event::Left { level, unasked: None },
        9 => Event::Left { level, unasked: Some("logged out".into()) },
        10 => Event::Reconnecting,
        _ => Event::Resumed,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_operation_runs_where_its_caller_was_told_or_is_refused(steps in steps()) {
        let mut world = World::new();
        let mut shown = BTreeMap::new();
        let mut awaiting_a_person = false;
        for (serial, step) in steps.into_iter().enumerate() {
            let before = world.machine.active().clone();
            shown.entry(before.id).or_insert((before.level, before.place.route.clone()));
            match step {
                Step::Enter => _ = world.enter(),
                Step::Tell(kind, back) => {
                    let level = LevelId(world.levels.saturating_sub(back + 1));
                    let event = event(kind, level, serial);
                    match event {
                        Event::Left { unasked: Some(_), .. } => {
                            awaiting_a_person |= world.stack[1..].contains(&level)
                                && before.level.is_some_and(|active| active >= level);
                        }
                        Event::Resumed => awaiting_a_person = false,
                        _ => {}
                    }
                    world.tell(event);
                }
            }

            let active = world.machine.active();
            prop_assert!(active.id >= before.id);
            for (id, (level, route)) in &shown {
                if let Ok(admitted) = world.machine.admit(Some(*id)) {
                    prop_assert_eq!(Some(admitted), *level);
                    prop_assert_eq!(&active.place.route, route);
                }
            }
            let Ok(level) = world.machine.admit(None) else { continue };
            prop_assert!(!awaiting_a_person);
            prop_assert!(world.stack.contains(&level));
            prop_assert_eq!(Some(&active.place), world.machine.place(level));
            if level != LevelId::LOCAL {
                let prompted = world.was_told(|e| matches!(e, Event::Prompted { level: l } if *l == level));
                let proven = world.was_told(|e| matches!(e, Event::Proven { level: l } if *l == level));
                let failed = world.was_told(|e| matches!(e, Event::Failed { level: l, .. } if *l == level));
                prop_assert!(prompted && proven && !failed);
            }
            // It moves down only when the shell that it was in has gone.
            prop_assert!(before.level.is_none_or(|was| level >= was || !world.stack.contains(&was)));
        }
    }
}

#[test]
fn a_level_is_pending_until_it_is_both_prompted_and_proven() {
    let mut world = World::new();
    let level = world.enter();
    world.tell(Event::Proven { level });
    assert_eq!(world.machine.admit(None), Ok(LevelId::LOCAL));
    assert_eq!(world.machine.pending().unwrap().1, "its shell has not reached a prompt");
    world.tell(Event::Prompted { level });
    assert_eq!(world.machine.admit(None), Ok(level));
    assert_eq!(world.machine.pending(), None);
}

#[test]
fn leaving_a_pending_level_keeps_the_id() {
    let mut world = World::new();
    let bastion = world.commit();
    let level = world.enter();
    let reason = "no SFTP".to_owned();
    let effects = world.tell(Event::Failed { level, reason: reason.clone() });
    assert_eq!(effects, [Effect::Pending { reason }]);
    world.tell(Event::Left { level, unasked: Some("lost".into()) });
    assert_eq!(world.machine.admit(Some(WorkspaceId(2))), Ok(bastion));
}

#[test]
fn cd_keeps_the_id_and_a_stale_id_names_both_places() {
    let mut world = World::new();
    let level = world.commit();
    world.tell(Event::Moved { level, cwd: b"/a b".to_vec() });
    assert_eq!(world.machine.admit(Some(WorkspaceId(2))), Ok(level));
    assert_eq!(
        world.refusal(Some(WorkspaceId(1))).message,
        "the workspace has changed from file:///home/me (id 1) to ssh://ops@host1/a%20b (id 2); \
         nothing was done"
    );
}

#[test]
fn a_dead_sidecar_is_not_mended_by_typing_in_its_shell() {
    let mut world = World::new();
    let login = world.commit();
    let root = world.commit();
    world.tell(Event::Failed { level: root, reason: "lost".into() });
    world.tell(Event::Resumed);
    assert_eq!(world.refusal(None).code, Error::UNAVAILABLE);
    world.tell(Event::Left { level: root, unasked: None });
    assert_eq!(world.machine.admit(None), Ok(login));
}

#[test]
fn the_hosts_on_the_way_back_are_not_committed() {
    let mut world = World::new();
    let bastion = world.commit();
    world.commit();
    world.tell(Event::Left { level: bastion, unasked: Some("lost".into()) });
    let level = world.enter();
    world.tell(Event::Prompted { level });
    world.tell(Event::Proven { level });
    assert_eq!(world.refusal(None).code, Error::UNAVAILABLE);
    assert_eq!(world.tell(Event::Resumed), [Effect::Committed]);
}
