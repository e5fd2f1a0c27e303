//! What a process holds.

use std::fs;

/// What a leak makes grow.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// Resident, and not backed by a file.
    pub megabytes: f64,
    pub descriptors: usize,
}

impl Usage {
    #[track_caller]
    pub fn of(pid: u32) -> Self {
        let open = fs::read_dir(format!("/proc/{pid}/fd")).expect("a live process");
        Self { megabytes: memory(pid, "RssAnon"), descriptors: open.count() }
    }
}

/// A field of a process's `/proc/PID/status`, in megabytes.
#[track_caller]
pub fn memory(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).expect("a live process");
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    let kibibytes = line.and_then(|line| line.split_whitespace().next()?.parse::<f64>().ok());
    kibibytes.expect("a size") * 1024.0 / 1e6
}
