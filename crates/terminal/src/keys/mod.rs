//! Keyboard input: spotting the detach key in it, and making it from names and escapes.

mod detach;
mod encode;

pub use detach::{DetachDetector, Scanned};
pub use encode::{InputModes, KeyError, hex, named, paste, unescape};

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
