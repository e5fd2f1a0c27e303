//! The one optional config file. `docs/config.md` describes it.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use globset::Glob;
use hopline_workspace::Error;
use hopline_workspace::risk::Risk;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

/// These take a task as their only argument.
const KNOWN_AGENTS: [&str; 3] = ["pi", "claude", "codex"];

/// Which of an agent's steps wait for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Policy {
    /// All of them.
    Ask,
    /// All that are not read-only.
    ReadOnly,
    /// The destructive ones.
    Guarded,
}

impl Policy {
    pub fn holds(self, risk: Risk) -> bool {
        match self {
            Self::Ask => true,
            Self::ReadOnly => risk > Risk::ReadOnly,
            Self::Guarded => risk > Risk::Change,
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "route")]
    routes: Vec<RouteRule>,
    /// The command of each coding agent, to which its task is added.
    agents: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct RouteRule {
    #[serde(rename = "match")]
    pattern: RoutePattern,
    #[serde(deserialize_with = "in_any_case")]
    policy: Policy,
}

fn in_any_case<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Policy, D::Error> {
    Policy::deserialize(String::deserialize(deserializer)?.to_lowercase().into_deserializer())
}

/// Stops between `>`. A host can name the next stop as it likes, so a wildcard stays within its
/// stop, and only `**` stands for any number of them.
#[derive(Debug)]
struct RoutePattern(Vec<Option<globset::GlobMatcher>>);

impl<'de> Deserialize<'de> for RoutePattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?.to_lowercase();
        // A route that is pasted from `hopline status` has each stop's kind after it.
        let kinds = ["(hop)", "(delegated hop)", "(switch)"];
        let text = kinds.iter().fold(text, |text, kind| text.replace(kind, ""));
        let stop = |stop: &str| match stop.trim() {
            "**" => Ok(None),
            stop if stop.split_once('@').is_some_and(|(_, host)| !host.contains(' ')) => {
                let glob = Glob::new(&stop.replace('[', r"\[").replace(']', r"\]"));
                Ok(Some(glob.map_err(|error| error.to_string())?.compile_matcher()))
            }
            stop => Err(format!("`{stop}` is not a stop; write `user@host`, `*@host` or `**`")),
        };
        let stops = text.split('>').filter(|_| text.trim() != "local").map(stop);
        stops.collect::<Result<_, String>>().map(Self).map_err(serde::de::Error::custom)
    }
}

fn matches(pattern: &[Option<globset::GlobMatcher>], route: &[String]) -> bool {
    match (pattern.split_first(), route.split_first()) {
        (None, _) => route.is_empty(),
        (Some((None, rest)), _) => {
            (0..=route.len()).any(|skipped| matches(rest, &route[skipped..]))
        }
        (Some((Some(glob), rest)), Some((stop, after))) => {
            glob.is_match(stop.to_lowercase()) && matches(rest, after)
        }
        (Some(_), None) => false,
    }
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            text => text.map_err(|error| error.to_string()),
        };
        let config = text.and_then(|text| Self::parse(&text));
        config.map_err(|problem| Error::new("bad_config", format!("{}: {problem}", path.display())))
    }

    fn parse(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })
    }

    pub fn agent(&self, name: &str) -> Result<Vec<String>, Error> {
        match self.agents.get(name).filter(|command| !command.is_empty()) {
            Some(command) => Ok(command.clone()),
            None if KNOWN_AGENTS.contains(&name) => Ok(vec![name.to_owned()]),
            None => {
                let known = self.agents.keys().map(String::as_str).chain(KNOWN_AGENTS);
                let known = known.collect::<Vec<_>>().join(", ");
                Err(Error::new(
                    Error::NOT_FOUND,
                    format!("there is no agent {name:?}; use one of {known}"),
                ))
            }
        }
    }

    /// The first rule that matches the whole route decides. `privileged` is a remote root or a
    /// switched user.
    pub fn policy(&self, route: &[String], privileged: bool) -> Policy {
        match self.rule(route) {
            Some(index) => self.routes[index].policy,
            None if privileged => Policy::ReadOnly,
            None => Policy::Guarded,
        }
    }

    fn rule(&self, route: &[String]) -> Option<usize> {
        self.routes.iter().position(|rule| matches(&rule.pattern.0, route))
    }

    /// The policy of a route, and where it comes from.
    pub fn explain(&self, route: &[String], privileged: bool) -> String {
        let (name, waiting) = match self.policy(route, privileged) {
            Policy::Ask => ("ask", "all of an agent's steps"),
            Policy::ReadOnly => ("read-only", "an agent's changes"),
            Policy::Guarded => ("guarded", "an agent's destructive steps"),
        };
        let source = match self.rule(route) {
            Some(index) => format!("by rule {}", index + 1),
            None if self.routes.is_empty() => "by default".to_owned(),
            None => "since no rule matches the whole route".to_owned(),
        };
        format!("{name}, {source}: {waiting} wait for you")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: &str = "[[route]]\nmatch = 'ops@bastion > *@Stage-*'\npolicy = 'guarded'\n\
        [[route]]\nmatch = '** > *@db > **'\npolicy = 'ask'\n\
        [[route]]\nmatch = 'local'\npolicy = 'read-only'\n";

    fn policy(text: &str, route: &[&str]) -> Policy {
        let route: Vec<_> = route.iter().map(ToString::to_string).collect();
        Config::parse(text).unwrap().policy(&route, true)
    }

    #[test]
    fn a_rule_is_held_to_the_whole_route() {
        assert_eq!(policy(RULES, &["ops@bastion", "root@stage-1"]), Policy::Guarded);
        assert_eq!(policy(RULES, &["ops@other", "root@stage-1"]), Policy::ReadOnly);
        assert_eq!(policy(RULES, &["ops@bastion", "root@stage-1", "root@prod"]), Policy::ReadOnly);
        assert_eq!(policy(RULES, &["dba@db"]), Policy::Ask);
        assert_eq!(policy(RULES, &["ops@bastion", "dba@db", "root@db"]), Policy::Ask);
        assert_eq!(Config::parse(RULES).unwrap().policy(&[], false), Policy::ReadOnly);
    }

    #[test]
    fn a_file_saved_on_windows_means_the_same() {
        let saved = format!("\u{feff}{}", RULES.replace('\n', "\r\n"));
        assert_eq!(policy(&saved, &["dba@db"]), Policy::Ask);
    }

    #[test]
    fn a_route_may_be_pasted_from_the_status_and_a_policy_written_in_any_case() {
        let rule = "[[route]]\nmatch = 'dba@db (delegated hop) > root@db (switch)'\npolicy = 'Ask'";
        assert_eq!(policy(rule, &["dba@db", "root@db"]), Policy::Ask);
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        for (text, start) in [
            ("[[route]]\nmatch = '**'\npolicy = 'never'", "line 3: unknown variant `never`"),
            ("\n[[route]]\nmatch = 'db'\npolicy = 'ask'", "line 3: `db` is not a stop"),
            ("[[route]]\nmatch = 'a@b -> c@d'\npolicy = 'ask'", "line 2: `a@b -` is not a stop"),
            ("# mine\npolcy = 'ask'", "line 2: unknown field `polcy`"),
        ] {
            let problem = Config::parse(text).unwrap_err();
            assert!(problem.starts_with(start), "{problem}");
        }
    }
}
