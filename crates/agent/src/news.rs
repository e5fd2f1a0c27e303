//! Reports that wait to be told, in bounded memory. Whoever reads them learns if any were dropped.

use std::collections::VecDeque;
use std::mem;

use crate::bound::{self, MAX_BYTES, MAX_LINES};

/// At most `KEPT` reports, oldest first.
#[derive(Default)]
pub(crate) struct News<const KEPT: usize> {
    reports: VecDeque<String>,
    dropped: usize,
}

/// Cuts a report to half of a result, so that it fits beside a short one.
pub(crate) fn shortened(report: String) -> String {
    let start = bound::head(&report, MAX_LINES / 2);
    match start.floor_char_boundary(MAX_BYTES / 2) {
        end if end == report.len() => report,
        end => format!("{}\n[The report is cut.]", start[..end].trim_end()),
    }
}

impl<const KEPT: usize> News<KEPT> {
    pub fn push(&mut self, report: String) {
        if self.reports.len() == KEPT {
            self.reports.pop_front();
            self.dropped += 1;
        }
        self.reports.push_back(report);
    }

    /// The oldest, if it is `wanted`.
    pub fn pop_if(&mut self, wanted: impl FnOnce(&str) -> bool) -> Option<String> {
        self.reports.front().filter(|report| wanted(report))?;
        let report = self.reports.pop_front()?;
        Some(match mem::take(&mut self.dropped) {
            0 => report,
            dropped => format!(
                "{dropped} earlier reports were dropped; see `terminal_list`, `monitor_events` \
                 and `job_list`.\n{report}"
            ),
        })
    }

    pub fn len(&self) -> usize {
        self.reports.len()
    }
}
