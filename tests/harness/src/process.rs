//! Programs run with pipes: what they printed, and how they ended.

use std::fmt;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use serde_json::Value;

use crate::{PATIENCE, eventually};

/// The result of a finished program or script.
pub struct Output {
    /// What was run, for failure messages.
    pub(crate) what: String,
    /// The exit status, or 128 plus the signal.
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    /// Standard output as text, without its final newlines.
    pub fn out(&self) -> String {
        text(&self.stdout)
    }

    /// Standard error as text, without its final newlines.
    pub fn err(&self) -> String {
        text(&self.stderr)
    }

    /// Asserts success and returns [`Self::out`].
    #[track_caller]
    pub fn ok(&self) -> String {
        self.exits(0).out()
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        assert!(self.status == status, "expected status {status} from {self:?}");
        self
    }

    /// Asserts that Hopline itself failed, with `cause` in its message.
    #[track_caller]
    pub fn refused(&self, cause: &str) {
        assert!(self.exits(125).err().contains(cause), "expected {cause:?} from {self:?}");
    }

    /// Standard output as JSON, whatever the status.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("no JSON ({error}) from {self:?}"),
        }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { what, status, stdout, stderr } = self;
        write!(f, "{what}\nstatus: {status}\nstdout: {}\nstderr: {}", tail(stdout), tail(stderr))
    }
}

/// A program that is still running. Dropping it kills it.
pub struct Running {
    what: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    /// Starts `command` with `input` as all of its standard input.
    #[track_caller]
    pub fn start(command: &mut Command, input: &[u8]) -> Self {
        let arguments: Vec<_> = command.get_args().collect();
        let what = format!("{:?} {arguments:?}", command.get_program());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{what}: {error}"));

        let mut stdin = child.stdin.take().expect("a pipe");
        if !input.is_empty() {
            let input = input.to_vec();
            // A program may end without reading its input.
            thread::spawn(move || stdin.write_all(&input).ok());
        }
        let stdout = Capture::of(child.stdout.take().expect("a pipe"));
        let stderr = Capture::of(child.stderr.take().expect("a pipe"));
        Self { what, child, stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits until standard output holds `text`.
    #[track_caller]
    pub fn expect(&self, text: &str) {
        eventually(|| {
            let bytes = self.stdout.so_far();
            let found = String::from_utf8_lossy(&bytes).contains(text);
            found.then_some(()).ok_or_else(|| {
                let stderr = tail(&self.stderr.so_far());
                format!("{text:?} from {}\nstdout: {}\nstderr: {stderr}", self.what, tail(&bytes))
            })
        });
    }

    /// Sends SIGINT, as Ctrl+C would.
    pub fn interrupt(&self) {
        kill_process(Pid::from_child(&self.child), Signal::INT).expect("a child to signal");
    }

    /// Waits for the end.
    #[track_caller]
    pub fn finish(self) -> Output {
        self.finish_within(PATIENCE)
    }

    /// Waits for the end of something known to be slow.
    #[track_caller]
    pub fn finish_within(self, limit: Duration) -> Output {
        match self.try_finish_within(limit) {
            Ok(output) => output,
            Err(state) => panic!("{state}"),
        }
    }

    /// Like [`Self::finish_within`], but kills a program that does not end, and describes it.
    #[track_caller]
    pub fn try_finish_within(mut self, limit: Duration) -> Result<Output, String> {
        let Some(status) = wait_within(&mut self.child, limit) else {
            let (stdout, stderr) = (tail(&self.stdout.so_far()), tail(&self.stderr.so_far()));
            return Err(format!("{} did not end\nstdout: {stdout}\nstderr: {stderr}", self.what));
        };
        let what = self.what.clone();
        Ok(Output { status, stdout: self.stdout.all(&what), stderr: self.stderr.all(&what), what })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        end(&mut self.child);
    }
}

/// Everything read from a pipe so far.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    /// Disconnects at the end of the pipe.
    reading: Receiver<()>,
}

impl Capture {
    fn of(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let (open, reading) = mpsc::channel();
        thread::spawn(move || {
            let _open = open;
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                sink.lock().extend_from_slice(&buffer[..count]);
            }
        });
        Self { bytes, reading }
    }

    fn so_far(&self) -> MutexGuard<'_, Vec<u8>> {
        self.bytes.lock()
    }

    #[track_caller]
    fn all(&self, what: &str) -> Vec<u8> {
        let timeout = Err(RecvTimeoutError::Timeout);
        let closed = self.reading.recv_timeout(PATIENCE) != timeout;
        assert!(closed, "{what} ended, but something that it started holds its output open");
        std::mem::take(&mut self.so_far())
    }
}

/// The child's status as a shell would give it, or `None` if it outlasts `limit`.
pub(crate) fn wait_within(child: &mut Child, limit: Duration) -> Option<i32> {
    let number = |status: ExitStatus| status.code().or(status.signal().map(|signal| 128 + signal));
    if let Some(status) = child.try_wait().ok()? {
        return number(status);
    }
    let (pid, (ended, has_ended)) = (Pid::from_child(child), mpsc::channel());
    let wait = move || waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
    thread::spawn(move || ended.send(rustix::io::retry_on_intr(wait).is_ok()));
    has_ended.recv_timeout(limit).ok()?.then(|| number(child.wait().ok()?))?
}

/// Kills and reaps a child that may have ended already.
pub(crate) fn end(child: &mut Child) {
    child.kill().ok();
    wait_within(child, PATIENCE);
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches(['\r', '\n']).to_owned()
}

/// The end of some output, short enough for a failure message.
pub(crate) fn tail(bytes: &[u8]) -> String {
    text(&bytes[bytes.len().saturating_sub(4000)..])
}
