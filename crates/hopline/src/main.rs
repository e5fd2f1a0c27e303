//! The `hopline` binary: the command line, and the daemon that it starts.
//!
//! [`ops`] defines each operation once, as serde types with the daemon's side beside them. [`cli`]
//! only turns arguments into those and their replies into text.

mod cli;
mod client;
mod daemon;
mod home;
mod mcp;
mod ops;
mod wire;

fn main() {
    // Not by returning: a thread may be waiting for input that will never come.
    std::process::exit(cli::main().into());
}
