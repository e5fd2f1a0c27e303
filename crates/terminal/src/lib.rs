//! Shell hooks, their markers, the screen model and command history.
