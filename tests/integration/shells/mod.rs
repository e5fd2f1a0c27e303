//! bash, zsh, BusyBox ash, fish 3 and fish 4 are followed alike, and behave as they do without us.

mod ahead;
mod each;
mod hooks;
mod login;
mod recording;
mod run;
