//! Shell text: quoting, and scripts as they travel. Whatever the bytes, they stay text.

/// Quotes bytes as one word of a POSIX shell.
pub fn quote(word: &[u8]) -> Vec<u8> {
    let mut quoted = Vec::with_capacity(word.len() + 2);
    quoted.push(b'\'');
    for &byte in word {
        match byte {
            b'\'' => quoted.extend_from_slice(br"'\''"),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'\'');
    quoted
}

/// Each word quoted, with spaces between.
pub fn words(words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(&b' ')
}

/// Words as a person would type them: quoted only where they need it, in fish as in a POSIX shell.
pub fn typed(words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./@:,+".contains(byte);
    // At the start of a word, zsh expands `=` and fish `%`.
    let is_bare = |word: &[u8]| {
        word.first().is_some_and(is_plain)
            && word.iter().all(|byte| is_plain(byte) || b"=%".contains(byte))
    };
    let spell = |word: &[u8]| match is_bare(word) {
        true => word.to_vec(),
        // fish reads a backslash inside quotes in its own way.
        false => word.split(|byte| *byte == b'\\').map(quote).collect::<Vec<_>>().join(&br"\\"[..]),
    };
    words.into_iter().map(|word| spell(word.as_ref())).collect::<Vec<_>>().join(&b' ')
}

/// One single-quoted word of printable ASCII, from which `printf %b` makes `text`.
///
/// It has no `!` and no doubled backslash, so fish and tcsh read it as a POSIX shell does.
pub fn escaped(text: &[u8]) -> Vec<u8> {
    let mut word = vec![b'\''];
    for &byte in text {
        match byte {
            b'\n' => word.extend(br"\n"),
            b' '..=b'~' if !br"'\!".contains(&byte) => word.push(byte),
            _ => word.extend(format!("\\0{byte:03o}").bytes()),
        }
    }
    word.push(b'\'');
    word
}

/// An embedded script without its comment lines and indentation, which need not travel.
pub fn stripped(source: &str) -> Vec<u8> {
    let lines = source.lines().map(str::trim_start);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    code.flat_map(|line| line.bytes().chain([b'\n'])).collect()
}

/// An embedded script, given its arguments by `set`, so that no process shows them.
pub fn call(source: &str, arguments: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    [b"set -- ", &words(arguments)[..], b"\n", &stripped(source)].concat()
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    use super::*;

    fn printed(format: &str, word: &[u8]) -> Vec<u8> {
        let script = [b"printf ", format.as_bytes(), b" ", word].concat();
        Command::new("sh").arg("-c").arg(OsStr::from_bytes(&script)).output().unwrap().stdout
    }

    #[test]
    fn every_byte_comes_back_from_a_shell_as_it_was() {
        let text: Vec<u8> = (1..=255).chain(*br"\c \\n \0101 '7 $(id)").collect();
        assert_eq!(printed("%s", &quote(&text)), text);
        assert_eq!(printed("%b", &escaped(&text)), text);
        assert_eq!(printed("%s", &typed([&text])), text);
    }

    #[test]
    fn typed_words_are_bare_if_plain_and_keep_backslashes_out_of_quotes() {
        assert_eq!(typed(["ssh", "a@b", "", "=c d", r"e\f"]), br"ssh a@b '' '=c d' 'e'\\'f'");
    }
}
