//! Shell hooks, their markers, the screen model and command history.

mod escape;
pub mod history;
pub mod keys;
pub mod marker;
pub mod screen;
pub mod shell;
