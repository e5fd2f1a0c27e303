//! Hops: from the arguments of `ssh` to a link.
//!
//! The config, known_hosts, keys and agent are those of the user and host where `ssh` was typed,
//! the *origin*. Every path and command in that config is used there, and no private key leaves it.

mod agent;
mod algorithms;
mod auth;
mod command_line;
mod config;
mod connect;
mod delegation;
mod destination;
mod dropbear;
mod error;
mod identities;
mod known_hosts;
mod pattern;
mod person;
mod plan;
mod proxy;
mod survey;
mod switch;
mod tokens;
mod trust;

pub use command_line::is_login;
pub use connect::{Connected, Hop, Login};
pub use delegation::Delegation;
pub use error::HopError;
pub use person::Person;
pub use plan::{Plan, plan};
pub use switch::Credentials;
pub use trust::HostPin;
