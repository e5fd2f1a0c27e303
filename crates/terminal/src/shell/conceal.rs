//! Blots a shell's secret out of its output, where `set` lists it with the other variables.
//!
//! Nothing is held back, since a key's echo may well look like the start of a secret. So a secret
//! that is split between reads can show its first few digits, too few to help in guessing the rest.

use bstr::ByteSlice;

/// This many digits at the end of a read are taken for the secret. Once in 2^40 reads they are not.
const TELLING: usize = 10;

#[derive(Debug, Default)]
pub(super) struct Concealer {
    /// How many digits of the secret the output so far ends with.
    begun: usize,
}

impl Concealer {
    pub fn conceal(&mut self, secret: &[u8], text: &mut [u8]) {
        let earlier = &secret[..self.begun];
        let opening = [earlier, &text[..text.len().min(secret.len() - 1)]].concat();
        let closing = [earlier, &text[text.len().saturating_sub(secret.len())..]].concat();
        let continued = opening.find(secret).map_or(0, |at| at + secret.len() - earlier.len());
        self.begun = (0..secret.len()).rfind(|&n| closing.ends_with(&secret[..n])).unwrap_or(0);

        text[..continued].fill(b'*');
        let mut from = continued;
        while let Some(at) = text[from..].find(secret) {
            from += at;
            text[from..][..secret.len()].fill(b'*');
        }
        if self.begun >= TELLING {
            let start = text.len().saturating_sub(self.begun);
            text[start..].fill(b'*');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "abababcdef0123456789cdef";

    fn in_reads(text: &str, size: usize) -> String {
        let (mut concealer, mut text) = (Concealer::default(), text.as_bytes().to_vec());
        text.chunks_mut(size).for_each(|read| concealer.conceal(SECRET.as_bytes(), read));
        text.to_str_lossy().into()
    }

    #[test]
    fn most_of_a_secret_is_hidden_however_it_is_split() {
        let text = format!("x=ab{SECRET}{SECRET};");
        for size in 1..=text.len() {
            let shown = in_reads(&text, size);
            assert!(shown.starts_with("x=ab") && shown.ends_with(';'), "{shown}");
            for secret in [&shown[4..28], &shown[28..52]] {
                assert!(secret.trim_end_matches('*').len() < TELLING, "{shown}");
            }
        }
    }

    #[test]
    fn what_only_starts_like_it_is_unchanged() {
        let text = format!("{0} {0}{1}", &SECRET[..TELLING - 1], &SECRET[TELLING..]);
        (1..=text.len()).for_each(|size| assert_eq!(in_reads(&text, size), text));
    }
}
