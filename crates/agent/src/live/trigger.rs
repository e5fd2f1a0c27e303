//! Which lines wake an agent. Pure: time is passed in.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use hopline_workspace::Error;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    /// Text that the line holds
    literal: Option<String>,
    /// A regular expression. With above or below, its first group is a number
    regex: Option<String>,
    above: Option<f64>,
    below: Option<f64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fired {
    /// It is logged, and nobody is woken: it is a repeat, or too soon after the last.
    Held,
    Wake,
    /// And the monitor is over.
    Last,
}

pub struct Triggers {
    patterns: Vec<(Regex, Trigger)>,
    cooldown: Duration,
    wakes_left: usize,
    last_wake: Option<Instant>,
    reported: HashSet<String>,
}

impl Triggers {
    /// With no triggers, every line fires.
    pub fn new(
        triggers: Vec<Trigger>,
        cooldown: Duration,
        max_wakes: usize,
    ) -> Result<Self, Error> {
        let compile = |trigger: Trigger| {
            let pattern = match (&trigger.literal, &trigger.regex) {
                (Some(text), None) => regex::escape(text),
                (None, Some(pattern)) => pattern.clone(),
                _ => return Err("a trigger has either literal or regex".to_owned()),
            };
            let pattern = Regex::new(&pattern).map_err(|error| error.to_string())?;
            if trigger.above.or(trigger.below).is_some() && pattern.captures_len() < 2 {
                return Err("above and below need a regex whose first group is the number".into());
            }
            Ok((pattern, trigger))
        };
        let patterns = triggers.into_iter().map(compile).collect::<Result<_, _>>();
        let patterns = patterns.map_err(|problem| Error::new(Error::INVALID, problem))?;
        Ok(Self {
            patterns,
            cooldown,
            wakes_left: max_wakes.max(1),
            last_wake: None,
            reported: HashSet::new(),
        })
    }

    pub fn matches(&self, line: &str) -> bool {
        self.patterns.is_empty()
            || self.patterns.iter().any(|(pattern, trigger)| {
                pattern.captures_iter(line).any(|found| {
                    let number =
                        found.get(1).and_then(|number| number.as_str().parse::<f64>().ok());
                    trigger.above.is_none_or(|above| number.is_some_and(|number| number > above))
                        && trigger
                            .below
                            .is_none_or(|below| number.is_some_and(|number| number < below))
                })
            })
    }

    /// How long a line has to end, before it is taken for a prompt or a progress bar. The start of
    /// a number could pass a threshold that the whole does not, so that is given longer.
    pub fn patience(&self) -> Duration {
        let is_numeric = |(_, trigger): &(_, Trigger)| trigger.above.or(trigger.below).is_some();
        Duration::from_millis(if self.patterns.iter().any(is_numeric) { 250 } else { 25 })
    }

    /// What becomes of an event that has matched.
    pub fn fire(&mut self, event: &str, now: Instant) -> Fired {
        let too_soon = self.last_wake.is_some_and(|last| now < last + self.cooldown);
        if too_soon || !self.reported.insert(event.to_owned()) {
            return Fired::Held;
        }
        (self.last_wake, self.wakes_left) = (Some(now), self.wakes_left.saturating_sub(1));
        if self.wakes_left == 0 { Fired::Last } else { Fired::Wake }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn triggers(json: serde_json::Value) -> Result<Triggers, Error> {
        Triggers::new(serde_json::from_value(json).unwrap(), Duration::from_secs(5), 3)
    }

    #[test]
    fn a_number_fires_only_past_its_threshold() {
        let triggers =
            triggers(serde_json::json!([{"regex": r"(\d+)%", "above": 90}, {"literal": "a.b"}]))
                .unwrap();
        let lines = ["90%", "12% 91%", "a.b", "axb"];
        assert_eq!(lines.map(|line| triggers.matches(line)), [false, true, true, false]);
    }

    #[test]
    fn repeats_and_bursts_are_held_and_wakes_are_capped() {
        let (mut triggers, start) = (triggers(serde_json::json!([])).unwrap(), Instant::now());
        let events = [("a", 0), ("b", 4), ("a", 6), ("b", 6), ("c", 11)];
        let fired = events.map(|(event, at)| triggers.fire(event, start + Duration::from_secs(at)));
        assert_eq!(fired, [Fired::Wake, Fired::Held, Fired::Held, Fired::Wake, Fired::Last]);
    }

    #[test]
    fn a_threshold_needs_a_group() {
        assert!(triggers(serde_json::json!([{"regex": r"\d+", "below": 1}])).is_err());
    }
}
