//! The real binary against the test fleet, one file a behaviour. Run these with `scripts/test`.

#![allow(clippy::unwrap_used, reason = "in a test, a helper that panics has failed the test")]

mod agent;
mod attach;
mod background_jobs;
mod crash;
mod daemon;
mod doctor;
mod exec;
mod files;
mod fleet;
mod history;
mod hop;
mod jobs;
mod limits;
mod mount;
mod shells;
mod story;
mod switch;
mod term;
mod upgrade;
