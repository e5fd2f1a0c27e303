//! The daemon as a process: cutting loose from its starter, and its log.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::RawFd;
use std::path::Path;
use std::sync::Mutex;

use hopline_agent::log_file;
use rustix::process::{Resource, getrlimit, setrlimit};
use tracing::level_filters::LevelFilter;

/// The log is this file and the one before it.
const LOG_SIZE: usize = 1 << 20;

/// Each terminal, link, job and client holds a few descriptors.
const DESCRIPTORS: u64 = 8192;

/// Must come before anything is opened.
pub fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    // Whoever waits for the end of a pipe that the client inherited would wait for us.
    let names = fs::read_dir("/dev/fd")?.flatten().map(|entry| entry.file_name());
    let inherited: Vec<RawFd> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    let is_open = |fd: &RawFd| fs::symlink_metadata(format!("/dev/fd/{fd}")).is_ok();
    for fd in inherited.into_iter().filter(|fd| *fd > 2).filter(is_open) {
        // SAFETY: it is open, and nothing in this process owns it: none has been opened yet.
        unsafe { rustix::io::close(fd) };
    }
    let mut limit = getrlimit(Resource::Nofile);
    limit.current =
        limit.current.map(|now| now.max(DESCRIPTORS).min(limit.maximum.unwrap_or(u64::MAX)));
    Ok(setrlimit(Resource::Nofile, limit)?)
}

/// Gives the starting client its one line, and lets go of it.
pub fn report(line: &str) -> io::Result<()> {
    // The client may have been interrupted; the next one finds us.
    _ = writeln!(io::stdout(), "{line}");
    Ok(rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?)
}

/// `HOPLINE_LOG` sets the level.
pub fn log_to(path: &Path) {
    let file = log_file::open(path, LOG_SIZE, 1);
    let level = std::env::var("HOPLINE_LOG").ok().and_then(|level| level.parse().ok());
    let level = level.unwrap_or(LevelFilter::INFO);
    tracing_subscriber::fmt().with_writer(Mutex::new(file)).with_max_level(level).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic)));
}
