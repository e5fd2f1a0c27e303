//! Follow sudo and su through a one-shot SSH server on the host's loopback.
