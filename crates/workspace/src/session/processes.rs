//! The processes on a terminal, reached through the link of the host and user that they run as.

use std::fs;

use bstr::ByteSlice;
use hopline_route::{Ending, Link, stripped};
use serde::{Deserialize, Serialize};

use super::driver::Driver;
use super::{PATIENCE, Terminal};
use crate::{Error, printable};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Signal {
    Int,
    Term,
    Kill,
    Hup,
    Quit,
    Tstp,
    Cont,
    Usr1,
    Usr2,
}

const INSTEAD: &str = "`hopline term write` can type Ctrl+C";

impl Terminal {
    /// Signals the foreground process group, on whichever host the terminal is.
    pub async fn signal(&self, signal: Signal) -> Result<(), Error> {
        let (link, pid) = self.mailbox.call(|driver| driver.innermost_shell()).await??;
        let signal = format!("{signal:?}").to_uppercase();
        let settings = format!("pid={pid} signal={signal}\n").into_bytes();
        let script = [settings, stripped(include_str!("sh/signal.sh"))].concat();
        let cause = match tokio::time::timeout(PATIENCE, link.output(&script)).await {
            Ok(Ok(output)) if output.ending == Ending::Status(0) => return Ok(()),
            Ok(Ok(output)) => printable(output.stderr.trim()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the host does not answer".to_owned(),
        };
        Err(Error::new(Error::IO, format!("cannot send {signal}: {cause}; {INSTEAD}")))
    }
}

impl Driver {
    fn innermost_shell(&self) -> Result<(Link, u32), Error> {
        self.admit_typing()?;
        let level = self.levels.iter().rfind(|level| level.entered);
        level.and_then(|level| Some((level.live_link()?.clone(), level.pid?))).ok_or_else(|| {
            let message = format!("the terminal is in a place that is not followed; {INSTEAD}");
            Error::new(Error::PENDING, message)
        })
    }
}

/// The command line of the job that a local shell has in the foreground. Needs Linux's `/proc`.
pub(super) fn local_job(shell: u32) -> Option<Vec<u8>> {
    let stat = fs::read(format!("/proc/{shell}/stat")).ok()?;
    let group =
        stat.rsplit_once_str(") ")?.1.fields().nth(5)?.to_str().ok()?.parse::<u32>().ok()?;
    // A pipeline may outlive its first command.
    let words = || fs::read(format!("/proc/{group}/cmdline")).unwrap_or_default();
    (group != shell).then(|| words().replace("\0", " ").trim_end().to_vec())
}
