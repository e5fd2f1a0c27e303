//! The real binary against the test fleet, one file a behaviour. Run these with `scripts/test`.

mod daemon;
mod fleet;
mod switch;
