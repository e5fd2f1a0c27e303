//! OpenSSH's patterns: `*`, `?`, and lists in which `!` excludes.

use bstr::ByteSlice;

/// Backtracks only to the last `*`, so a hostile pattern cannot take exponential time.
pub(super) fn glob(pattern: &[u8], text: &[u8]) -> bool {
    let (mut p, mut t, mut star) = (0, 0, None);
    while let Some(&byte) = text.get(t) {
        match (pattern.get(p), star) {
            (Some(b'*'), _) => (p, star) = (p + 1, Some((p + 1, t))),
            (Some(&wanted), _) if wanted == b'?' || wanted == byte => (p, t) = (p + 1, t + 1),
            (_, Some((after, from))) => (p, t, star) = (after, from + 1, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    pattern[p..].iter().all(|&byte| byte == b'*')
}

/// Whether a host's name matches some pattern of the list and none of its exclusions, in any case.
pub(super) fn host_matches(list: &[u8], host: &str) -> bool {
    let (list, host) = (list.to_ascii_lowercase(), host.to_ascii_lowercase());
    let mut matches = false;
    for pattern in list.split_str(",") {
        match pattern.strip_prefix(b"!") {
            Some(excluded) if glob(excluded, host.as_bytes()) => return false,
            Some(_) => {}
            None => matches |= glob(pattern, host.as_bytes()),
        }
    }
    matches
}
