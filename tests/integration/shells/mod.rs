//! bash, zsh, BusyBox ash, fish 3 and fish 4 are followed alike, and behave as they do without us.

mod each;
mod hooks;
mod login;
mod recording;
mod run;
