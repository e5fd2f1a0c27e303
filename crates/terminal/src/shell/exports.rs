//! The environment as BusyBox's `export -p` lists it, which is the only way that ash can list it.

use bstr::ByteSlice;

use super::Variables;

/// Each entry is `export NAME`, then, if it is set, `=` and a run of quoted strings.
pub(super) fn parse(mut listing: &[u8]) -> Variables {
    let mut variables = Variables::new();
    while let Some(entry) = listing.strip_prefix(b"export ") {
        let (name, mut rest) = entry.split_at(entry.find_byteset("=\n").unwrap_or(entry.len()));
        if let Some(quoted) = rest.strip_prefix(b"=") {
            let mut value = Vec::new();
            rest = quoted;
            while let [quote @ (b'\'' | b'"'), inside @ ..] = rest {
                let Some((part, after)) = inside.split_once_str(&[*quote]) else { break };
                value.extend(part);
                rest = after;
            }
            if !matches!(name, b"PWD" | b"OLDPWD" | b"_") && !name.starts_with(b"__hopline_") {
                variables.push((name.to_vec(), value));
            }
        }
        listing = rest.strip_prefix(b"\n").unwrap_or_default();
    }
    variables
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_keep_their_quotes_and_newlines() {
        let listing =
            "export A='it'\"'\"'s\nexport B='\"'\"\nexport PWD='/'\nexport UNSET\nexport Z=''\n";
        let expected = [("A", "it's\nexport B='"), ("Z", "")];
        let expected = expected.map(|(name, value)| (name.into(), value.into()));
        assert_eq!(super::parse(listing.as_bytes()), expected);
    }
}
