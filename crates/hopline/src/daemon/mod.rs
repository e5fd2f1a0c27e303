//! The daemon: one for each data folder, on a socket that only its user can reach.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod connection;
mod process;

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::os::unix::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hopline_agent::Agents;
use hopline_workspace::{Error, Terminals};
use rustix::process::{Pid, Signal};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use self::connection::{Call, Incoming};
use crate::home::Home;

/// What a starting daemon prints once it can be reached. Anything else says why it cannot.
pub const READY: &str = "ready";

/// How long a daemon may take to close its terminals, and so how long its successor waits.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(30);

pub struct Daemon {
    pub home: Home,
    pub terminals: Arc<Terminals>,
    pub agents: Arc<Agents>,
    /// Cancelled by `hopline server stop`.
    pub stop: CancellationToken,
}

/// Runs the daemon in this process, which a client has just started.
pub fn main(home: Home) -> Result<(), Error> {
    process::detach()?;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    allocator::tune();
    let workers = std::thread::available_parallelism().map_or(2, |cores| cores.get().min(4));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let served = runtime.block_on(serve(home));
    runtime.shutdown_background();
    served.inspect_err(|error| _ = process::report(&error.message))
}

async fn serve(home: Home) -> Result<(), Error> {
    // Handled rather than ignored, which the terminals' shells would inherit.
    let [mut terminate, mut interrupt, mut rebind, _hangup, _quit] = [
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
        signal(SignalKind::user_defined1())?,
        signal(SignalKind::hangup())?,
        signal(SignalKind::quit())?,
    ];
    let Some(_lock) = take_over(&home)? else { return Ok(process::report(READY)?) };
    process::log_to(&home.log());
    let terminals = Arc::new(Terminals::open(&home.data, &home.mounts())?);
    let agents = Agents::new(terminals.clone(), &home.data, home.config.clone());
    let mut listener = listen(&home)?;
    let daemon = Arc::new(Daemon { home, terminals, agents, stop: CancellationToken::new() });
    process::report(READY)?;
    tracing::info!(version = crate::ops::server::VERSION, "started");

    let asked = loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => _ = tokio::spawn(connection::serve(daemon.clone(), socket)),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a client");
                    // Out of descriptors, most likely; at once it would only fail again.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
            _ = rebind.recv() => match listen(&daemon.home) {
                Ok(fresh) => listener = fresh,
                Err(error) => tracing::warn!(%error, "cannot make the socket again"),
            },
            () = daemon.stop.cancelled() => break true,
            _ = terminate.recv() => break false,
            _ = interrupt.recv() => break false,
        }
    };
    drop(listener);
    _ = fs::remove_file(daemon.home.signpost());
    _ = fs::remove_file(daemon.home.socket());
    _ = tokio::time::timeout(SHUTDOWN_LIMIT, daemon.terminals.shut_down(asked)).await;
    tracing::info!("stopped");
    Ok(())
}

/// Takes the data folder's lock. `None` if a daemon has it, and can be reached.
///
/// A daemon that has the lock and no socket is either ending, or has lost the socket to a logout or
/// a cleaner of /tmp. It is asked for a new one, rather than made to give up its terminals.
fn take_over(home: &Home) -> Result<Option<File>, Error> {
    let mut lock = home.lock_file("daemon.lock")?;
    let mut holder = String::new();
    lock.read_to_string(&mut holder)?;
    // A home folder can be shared between machines, and a pid means something on only one.
    let here = format!(" on {}\n", rustix::system::uname().nodename().to_string_lossy());
    let pid = holder.split_once(&here).and_then(|(pid, _)| pid.parse().ok());
    let mut unasked = pid.and_then(Pid::from_raw);
    let deadline = Instant::now() + SHUTDOWN_LIMIT;
    loop {
        match lock.try_lock() {
            Ok(()) => break,
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) => {}
        }
        if fs::canonicalize(home.signpost())
            .and_then(std::os::unix::net::UnixStream::connect)
            .is_ok()
        {
            return Ok(None);
        }
        if Instant::now() > deadline {
            let (data, holder) = (home.data.display(), holder.lines().next().unwrap_or("?"));
            let message =
                format!("{data} is held by process {holder}, which does not answer; end it");
            return Err(Error::new(Error::IO, message));
        }
        if let Some(pid) = unasked.take() {
            _ = rustix::process::kill_process(pid, Signal::USR1);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    lock.write_all_at(format!("{}{here}", std::process::id()).as_bytes(), 0)?;
    Ok(Some(lock))
}

fn listen(home: &Home) -> Result<UnixListener, Error> {
    home.prepare()?;
    let (socket, signpost) = (home.socket(), home.signpost());
    if SocketAddr::from_pathname(&socket).is_err() {
        let cause = "too long a path for a socket; set HOPLINE_HOME to a shorter one";
        return Err(Error::at(&socket, cause));
    }
    let bind = || -> io::Result<UnixListener> {
        _ = fs::remove_file(&socket);
        _ = fs::remove_file(&signpost);
        let listener = UnixListener::bind(&socket)?;
        fs::set_permissions(&socket, Permissions::from_mode(0o600))?;
        symlink(&socket, &signpost)?;
        Ok(listener)
    };
    bind().map_err(|error| Error::at(&socket, error))
}
