//! Runs a tool's script, reads its answer and tells how it ended.
//!
//! A script prints fields, each ended by a NUL, and then perhaps raw bytes. It runs in the C locale
//! with the system's utilities first on its path, whatever the person's shell exports.

use std::io;
use std::time::Duration;

use bstr::ByteSlice;
use hopline_route::{Ending, Exit, LinkError, Reader, Writer, call, quote, stripped};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio_util::task::AbortOnDropHandle;

use super::error::system_error;
use super::turn::{self, Turn};
use super::{FileError, Target, printable};

/// Room for the longest field, a `.gitignore` file.
const FIELD_LIMIT: u64 = 4 << 20;
const COMPLAINT_LIMIT: u64 = 16 << 10;
const WARNING_LIMIT: usize = 20;
const PAIR_PATIENCE: Duration = Duration::from_secs(10);
pub(super) const CHUNK: usize = 256 << 10;
/// The most content that is held in memory, so that no slow caller can stall a short script.
pub(super) const SMALL: usize = 1 << 20;

// The statuses of prelude.sh.
const IS_A_FOLDER: u8 = 80;
const NOT_A_FILE: u8 = 81;
const CHANGED: u8 = 82;
const INCOMPLETE: u8 = 83;
const CONFLICT: u8 = 84;
const DAMAGED: u8 = 85;

#[derive(Clone)]
pub(super) struct Script<'a> {
    target: &'a Target,
    /// Whatever order they are given in, variables and arguments are set before any code runs.
    text: hopline_route::Script,
    long: bool,
}

impl<'a> Script<'a> {
    /// A script with the prelude, whose `$path` is the target.
    pub fn new(target: &'a Target) -> Self {
        let context = &target.context;
        // Scripts enter folders that others may have filled, so no relative entry may stay.
        let entries = context.env.get("PATH").unwrap_or_default().split_str(":");
        let user_path = bstr::join(":", entries.filter(|entry| entry.starts_with(b"/")));
        let user_path = if user_path.is_empty() { b"/usr/bin".to_vec() } else { user_path };
        Self { target, text: Default::default(), long: false }
            .set("PATH", [b"/usr/bin:/bin:", user_path.as_slice()].concat())
            .set("user_path", user_path)
            .set("path", &target.path)
            .set("umask", format!("{:03o}", context.umask))
            .code("umask $umask")
            .code(include_str!("prelude.sh"))
    }

    pub fn set(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.text.settings.extend([name.as_bytes(), b"=", &quote(value.as_ref()), b"\n"].concat());
        self
    }

    /// Sets a variable that is empty for no.
    pub fn flag(self, name: &str, on: bool) -> Self {
        self.set(name, if on { "yes" } else { "" })
    }

    pub fn arguments(mut self, arguments: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        self.text.settings.extend(call("", arguments));
        self
    }

    pub fn code(mut self, source: &str) -> Self {
        self.text.code.text.extend(stripped(source));
        self
    }

    /// For a script that may run long, or stall: it queues with the jobs, and so leaves a session
    /// for short ones. Paired scripts do not, since they run one pair at a time and cannot queue.
    pub fn long(self) -> Self {
        Self { long: !self.target.paired, ..self }
    }

    /// Starts a script that takes no input. It is stopped if the result is dropped.
    pub async fn start(self) -> Result<Running, FileError> {
        let (input, mut running) = self.start_with_input().await?;
        running.lifeline = Some(input);
        Ok(running)
    }

    /// A search may run long, but has a time limit and no reader to stall it. So one at a time
    /// need not queue with the jobs; any others do.
    pub async fn start_search(self) -> Result<Running, FileError> {
        let searches = self.target.with_path("searches");
        tokio::select! {
            biased;
            turn = turn::take(&searches) => Ok(Running { _turn: Some(turn), ..self.start().await? }),
            running = self.clone().long().start() => running,
        }
    }

    pub async fn start_with_input(self) -> Result<(Writer, Running), FileError> {
        let link = &self.target.context.link;
        let command = async {
            match self.long {
                true => link.long_command(self.text).await,
                false => link.command(self.text).await,
            }
        };
        let patience = if self.target.paired { PAIR_PATIENCE } else { Duration::MAX };
        let process = tokio::time::timeout(patience, command).await;
        let process = process.map_err(|_| FileError::NoSecondSession)??;
        let running = Running {
            target: self.target.clone(),
            output: BufReader::with_capacity(CHUNK, process.stdout),
            complaints: AbortOnDropHandle::new(tokio::spawn(complaints(process.stderr))),
            exit: process.exit,
            lifeline: None,
            verdict: None,
            _turn: None,
        };
        Ok((process.stdin, running))
    }
}

/// The first lines of standard error. The rest is drained, since it shares a window with the output.
async fn complaints(mut errors: Reader) -> Vec<String> {
    let mut text = Vec::new();
    let _ = (&mut errors).take(COMPLAINT_LIMIT).read_to_end(&mut text).await;
    if tokio::io::copy(&mut errors, &mut tokio::io::sink()).await.is_ok_and(|more| more > 0) {
        text.truncate(text.rfind_byte(b'\n').unwrap_or(text.len()));
    }
    text.split_str("\n").filter(|line| !line.is_empty()).map(printable).collect()
}

pub(super) struct Running {
    pub target: Target,
    pub output: BufReader<Reader>,
    complaints: AbortOnDropHandle<Vec<String>>,
    exit: Exit,
    /// Standard input, whose end tells the script that its caller is gone.
    lifeline: Option<Writer>,
    verdict: Option<(Ending, Vec<String>)>,
    _turn: Option<Turn>,
}

impl Running {
    /// The next field, or nothing at the end of the output.
    pub async fn next_field(&mut self) -> Result<Option<Vec<u8>>, FileError> {
        let mut field = Vec::new();
        let read = (&mut self.output).take(FIELD_LIMIT).read_until(0, &mut field).await;
        let length = read.map_err(|error| self.broken(error))?;
        match field.pop() {
            Some(0) => Ok(Some(field)),
            _ if length as u64 == FIELD_LIMIT => Err(self.malformed("a field is too long")),
            _ => Ok(None),
        }
    }

    /// The next field. If there is none, the error is the script's.
    pub async fn field(&mut self) -> Result<Vec<u8>, FileError> {
        if let Some(field) = self.next_field().await? {
            return Ok(field);
        }
        self.finish().await?;
        Err(self.malformed("it ends early"))
    }

    /// Waits for the script, whose output must have been read, and expects success.
    pub async fn finish(&mut self) -> Result<(), FileError> {
        self.finish_if(|_, _| false).await.map(drop)
    }

    /// As [`finish`](Self::finish), for a script that goes on past files that it cannot read, and
    /// that may exit with 1 for finding nothing. Its complaints are added to `warnings`.
    pub async fn finish_partial(&mut self, warnings: &mut Vec<String>) -> Result<(), FileError> {
        let unreadable = |line: &String| {
            // ripgrep adds the error's number.
            system_error(line.rsplit_once(" (os error").map_or(line, |(line, _)| line)).is_some()
        };
        let partial = |status, complaints: &[String]| {
            (status == 1 && complaints.is_empty())
                || (status <= 2 && complaints.iter().any(unreadable))
        };
        warnings.extend(self.finish_if(partial).await?);
        warnings.truncate(WARNING_LIMIT);
        Ok(())
    }

    /// Waits for the script, and returns its complaints if it succeeded or its failure is `harmless`.
    pub async fn finish_if(
        &mut self,
        harmless: impl Fn(u8, &[String]) -> bool,
    ) -> Result<Vec<String>, FileError> {
        let (ending, complaints) = match self.verdict.take() {
            Some(verdict) => verdict,
            None => {
                if self.output.fill_buf().await.is_ok_and(|more| !more.is_empty()) {
                    return Err(self.malformed("it goes on past its end"));
                }
                let ending = self.exit.wait().await;
                (ending, (&mut self.complaints).await.unwrap_or_default())
            }
        };
        self.verdict = Some((ending.clone(), complaints.clone()));
        // A status can overtake output, which a lost link then cuts short.
        if let Some(loss) = self.target.context.link.loss() {
            return Err(LinkError::Lost(loss).into());
        }
        match ending {
            Ending::Status(status) if status == 0 || harmless(status, &complaints) => {
                Ok(complaints)
            }
            ending => Err(failure(self.target.name(), &ending, complaints)),
        }
    }

    pub fn malformed(&self, reason: impl ToString) -> FileError {
        FileError::Malformed { path: self.target.name(), reason: printable(reason.to_string()) }
    }

    pub fn broken(&self, error: io::Error) -> FileError {
        self.target.context.link.loss().map_or(LinkError::Io(error), LinkError::Lost).into()
    }
}

fn failure(path: String, ending: &Ending, mut complaints: Vec<String>) -> FileError {
    let known = complaints.iter().rev().find_map(|line| {
        // In a tree, only tar knows which file it was.
        let entry = line.strip_prefix("tar: ").and_then(|line| line.rsplit_once(": "));
        Some((system_error(line)?, entry.map(|(entry, _)| printable(entry))))
    });
    let last = complaints.pop();
    match (ending, known) {
        (Ending::Status(IS_A_FOLDER), _) => FileError::IsAFolder(path),
        (Ending::Status(NOT_A_FILE), _) => FileError::NotAFile(path),
        (Ending::Status(CHANGED), _) => FileError::Changed(path),
        (Ending::Status(INCOMPLETE), _) => FileError::Incomplete(path),
        (Ending::Status(CONFLICT), _) => FileError::Conflict(last.unwrap_or(path)),
        (Ending::Status(DAMAGED), _) => {
            FileError::Damaged { path, backup: last.unwrap_or_default() }
        }
        // The shell's statuses for a utility that it cannot run are about that, not about the file.
        (Ending::Status(..126), Some(((code, reason), entry))) => {
            let entry = entry.filter(|_| code == "permission_denied");
            let path = entry.map(|entry| format!("{path}: {entry}")).unwrap_or(path);
            FileError::System { path, code, reason }
        }
        _ => {
            // The very last line may only say that there were errors.
            let lines: Vec<_> = complaints.pop().into_iter().chain(last).collect();
            let ended = printable(format!("the command ended with {ending}"));
            FileError::Failed {
                path,
                detail: if lines.is_empty() { ended } else { lines.join("; ") },
            }
        }
    }
}
