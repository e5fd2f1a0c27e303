//! Keyboard input: spotting the detach key and repeated answers in it, and making it from names.

mod detach;
mod encode;
mod replies;

pub use detach::{DetachDetector, Scanned, ends_with_control};
pub use encode::{InputModes, KeyError, hex, named, paste, unescape};
pub use replies::{ReplyCounts, Sifted, is_reply};

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
