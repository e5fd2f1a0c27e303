//! Whether the daemon's memory and descriptors are flat, given their values after each round.

use hopline_harness::Usage;

use crate::report::Check;

/// An allocator's holdings wander, by about this much, around what is in use.
const SLACK_MB: f64 = 6.0;

/// Compares the last third of the rounds with the first. The least of the last is what counts,
/// since a leak never comes down again.
pub fn judge(rounds: &[Usage]) -> impl Iterator<Item = (Check, String)> {
    let third = rounds.len() / 3;
    let (first, last) = (&rounds[..third], &rounds[rounds.len() - third..]);
    let grown = |check, unit, slack, value: fn(&Usage) -> f64| {
        let early = first.iter().map(value).reduce(f64::max)?;
        let late = last.iter().map(value).reduce(f64::min)?;
        (late > early + slack).then(|| (check, format!("from {early:.0} to {late:.0} {unit}")))
    };
    let memory = grown(Check::Memory, "MB", SLACK_MB, |usage| usage.megabytes);
    memory
        .into_iter()
        .chain(grown(Check::Descriptors, "open", 0.0, |usage| usage.descriptors as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failed(usage: impl Fn(usize) -> (usize, usize)) -> Vec<Check> {
        let rounds = (0..10)
            .map(usage)
            .map(|(megabytes, descriptors)| Usage { megabytes: megabytes as f64, descriptors });
        judge(&rounds.collect::<Vec<_>>()).map(|(check, _)| check).collect()
    }

    #[test]
    fn steady_growth_fails_and_a_spike_does_not() {
        assert_eq!(failed(|round| if round == 9 { (200, 90) } else { (100, 50) }), []);
        assert_eq!(failed(|round| (100 + 2 * round, 50)), [Check::Memory]);
        assert_eq!(failed(|round| (100, 50 + round / 5)), [Check::Descriptors]);
    }
}
