//! Output that has not been applied to the model yet.
//!
//! Most of a flood scrolls away before anybody looks. So text waits here, and the part that could
//! leave no trace is never applied. Only what asks no question and sets no mode may wait.

use memchr::{memchr_iter, memchr2, memrchr_iter};

use crate::escape::{ESC, sequence_len};

const SHIFT_OUT: u8 = 0x0e;
const SHIFT_IN: u8 = 0x0f;
const CAPACITY: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Backlog(Vec<u8>);

impl Backlog {
    /// Takes `output`, which ends between sequences, if it is only text and styles.
    pub fn offer(&mut self, output: &[u8]) -> bool {
        let is_plain = memchr2(SHIFT_OUT, SHIFT_IN, output).is_none()
            && sequences(output).all(|sequence| {
                let is_number = |byte: &u8| matches!(byte, b'0'..=b';');
                matches!(sequence, [ESC, b'[', styles @ .., b'm'] if styles.iter().all(is_number))
            });
        if is_plain {
            self.0.extend_from_slice(output);
        }
        is_plain
    }

    pub fn is_full(&self) -> bool {
        self.0.len() > CAPACITY
    }

    /// Takes it all, less the text that is followed by `lines` whole lines. Its styles stay.
    pub fn take(&mut self, lines: usize) -> Vec<u8> {
        let output = std::mem::take(&mut self.0);
        let mut line_ends = memrchr_iter(b'\n', &output).skip(lines);
        let Some(end) = line_ends.find(|&end| output[..end].ends_with(b"\r")) else {
            return output;
        };
        let (gone, kept) = output.split_at(end - 1);
        sequences(gone).chain([kept]).collect::<Vec<_>>().concat()
    }
}

fn sequences(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    let starts = memchr_iter(ESC, output).map(|start| &output[start..]);
    starts.map(|rest| &rest[..sequence_len(rest).unwrap_or(rest.len())])
}
