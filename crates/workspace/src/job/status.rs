//! What is known of a background job, and how that is read from a host's description of it.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Exit;

/// How long after its main process a job counts as running if its log is still open. Normally the
/// log closes at once; it stays open while something that the job left behind holds it.
const DRAIN_SECS: i64 = 3;

/// Names a background job. It is random, so it means the same on every route and to every daemon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct JobId(u32);

#[derive(Debug, thiserror::Error)]
#[error("a job's id is eight hexadecimal digits, as `hopline job list` shows")]
pub struct InvalidJobId;

impl JobId {
    pub(super) fn random() -> Self {
        Self(rand::random())
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl FromStr for JobId {
    type Err = InvalidJobId;

    fn from_str(text: &str) -> Result<Self, InvalidJobId> {
        let is_id = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        u32::from_str_radix(text, 16).ok().filter(|_| is_id).map(Self).ok_or(InvalidJobId)
    }
}

impl From<JobId> for String {
    fn from(id: JobId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for JobId {
    type Error = InvalidJobId;

    fn try_from(text: String) -> Result<Self, InvalidJobId> {
        text.parse()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    /// The main process exited by itself.
    Exited,
    /// The main process died of a signal, or ended after `kill`.
    Killed,
    /// The job is out of reach, and had not ended when it was last seen.
    Unknown,
    /// The job is gone and left no status: the host rebooted, or killed it with its supervisor.
    Lost,
}

impl State {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Exited | Self::Killed | Self::Lost)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What is kept with a job on its host, for people to tell it by. The script is not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Details {
    pub name: Option<String>,
    pub cwd: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub id: JobId,
    pub state: State,
    #[serde(flatten)]
    pub details: Details,
    /// What the job's host calls itself.
    pub hostname: String,
    /// The main process, which leads the job's session.
    pub pid: Option<u32>,
    pub exit_code: Option<u8>,
    pub signal: Option<String>,
    /// Times are by the host's clock.
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

impl Status {
    /// Reads a line that `describe` in `sh/folder.sh` printed.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let (listing, record) = line.strip_prefix("job ")?.split_once(" / ")?;
        let words: Vec<&str> = listing.split(' ').collect();
        let [id, hostname, now, alive, files @ ..] = &words[..] else { return None };
        let [_format, _, _, started_at, details] = record.splitn(5, ' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let file = |prefix: &str| files.iter().find_map(|name| name.strip_prefix(prefix));
        let mut status = Self {
            id: id.parse().ok()?,
            state: if *alive == "1" { State::Running } else { State::Lost },
            details: serde_json::from_str(details).ok()?,
            hostname: (*hostname).to_owned(),
            pid: file("main.").and_then(|rest| rest.split('.').next()?.parse().ok()),
            exit_code: None,
            signal: None,
            started_at: timestamp(started_at)?,
            ended_at: None,
        };

        let Some(end) = file("end.") else { return Some(status) };
        let [ended_at, code, signal] = end.split('.').collect::<Vec<_>>()[..] else { return None };
        let (ended_at, exit) = (timestamp(ended_at)?, Exit::parse(code, signal)?);
        let draining = status.state == State::Running
            && file("drained").is_none()
            && timestamp(now)?.duration_since(ended_at).as_secs().abs() < DRAIN_SECS;
        if !draining {
            let killed = exit.signal.is_some() || file("killed").is_some();
            status.state = if killed { State::Killed } else { State::Exited };
            (status.exit_code, status.signal) = (Some(exit.exit_code), exit.signal);
            status.ended_at = Some(ended_at);
        }
        Some(status)
    }
}

fn timestamp(seconds: &str) -> Option<Timestamp> {
    Timestamp::from_second(seconds.parse().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(now: u32, alive: u8, files: &str) -> Option<(State, Option<u8>)> {
        let record = r#"1 40 b-7 100 {"name":"a / b","cwd":"/"}"#;
        let line = format!("job 0000beef app {now} {alive} job main.42.b-9 {files} / {record}");
        Status::parse(&line).map(|status| (status.state, status.exit_code))
    }

    #[test]
    fn the_state_follows_from_the_files() {
        assert_eq!(state(200, 1, "log.0"), Some((State::Running, None)));
        assert_eq!(state(200, 1, "killed"), Some((State::Running, None)));
        assert_eq!(state(200, 0, "lost.200"), Some((State::Lost, None)));
        assert_eq!(state(200, 0, "drained end.150.137."), Some((State::Exited, Some(137))));
        assert_eq!(state(200, 0, "end.150.137.KILL"), Some((State::Killed, Some(137))));
        assert_eq!(state(200, 0, "end.150.0. killed"), Some((State::Killed, Some(0))));
    }

    #[test]
    fn a_job_ends_when_its_log_is_whole_or_soon_after() {
        assert_eq!(state(150, 1, "end.150.7."), Some((State::Running, None)));
        assert_eq!(state(150, 1, "drained end.150.7."), Some((State::Exited, Some(7))));
        assert_eq!(state(153, 1, "end.150.7."), Some((State::Exited, Some(7))));
    }

    #[test]
    fn nonsense_from_a_host_is_refused() {
        for files in ["end.150.256.", "end.150.1.\x1b[2J", "end.99999999999999999.1.", "end."] {
            assert_eq!(state(200, 0, files), None, "{files:?}");
        }
        assert!("../../et".parse::<JobId>().is_err());
        assert!("+1234567".parse::<JobId>().is_err());
    }
}
