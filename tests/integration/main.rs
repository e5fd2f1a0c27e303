//! The real binary against the test fleet, one file a behaviour. Run these with `scripts/test`.

mod background_jobs;
mod daemon;
mod exec;
mod fleet;
mod jobs;
mod story;
mod switch;
mod mount;
