//! Keeps symlinks inside the mount. No I/O.
//!
//! The local kernel follows links, so `/etc/passwd` or a long enough `../..` would lead to a local
//! file. A target is passed on unchanged only if it is relative, and every `..` in it comes first
//! and stays below the root. After a name, which may itself be a link, nothing is known about depth.

use bstr::ByteSlice;

use crate::path::RemotePath;

#[derive(Debug, PartialEq)]
pub enum Target<'a> {
    Safe,
    /// `rest`, from the remote root.
    Absolute {
        rest: &'a [u8],
    },
    /// `rest`, from wherever the host says that `through` leads.
    Winding {
        through: Vec<u8>,
        rest: &'a [u8],
    },
}

/// Classifies the target of a link in `folder`. No `rest` has a `..` in it.
pub fn classify<'a>(folder: &RemotePath, target: &'a [u8]) -> Target<'a> {
    let (mut end, mut split, mut ups, mut has_name, mut winds) = (0, 0, 0, false, false);
    for component in target.split_str("/") {
        end += component.len() + 1;
        match component {
            b"" | b"." => {}
            b".." => (split, ups, winds) = (end.min(target.len()), ups + 1, has_name),
            _ => has_name = true,
        }
    }
    let (head, rest) = target.split_at(split);
    match (winds, target.starts_with(b"/")) {
        (true, true) => Target::Winding { through: head.to_vec(), rest },
        (true, false) => Target::Winding { through: [folder, &b"/"[..], head].concat(), rest },
        (false, false) if ups <= folder.components().count() => Target::Safe,
        (false, _) => Target::Absolute { rest },
    }
}

/// The local path of `rest` in the remote `folder`.
pub fn localize(mount_point: &[u8], folder: &RemotePath, rest: &[u8]) -> Vec<u8> {
    let slash: &[u8] = if folder.is_root() { b"" } else { b"/" };
    [mount_point, folder, slash, rest.trim_start_with(|c| c == '/')].concat()
}

/// What to store for a target that a local program gave: the reverse of [`localize`].
pub fn remote_target<'a>(mount_point: &[u8], target: &'a [u8]) -> &'a [u8] {
    match target.strip_prefix(mount_point) {
        Some(b"") => b"/",
        Some(rest) if rest.starts_with(b"/") => rest,
        _ => target,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_targets_that_cannot_leave_are_safe() {
        let winding = |through: &str, rest| Target::Winding { through: through.into(), rest };
        for (target, expected) in [
            ("x/..y/z..", Target::Safe),
            ("./.././/../x", Target::Safe),
            ("../../../x/", Target::Absolute { rest: b"x/" }),
            ("../../..", Target::Absolute { rest: b"" }),
            ("/etc/passwd", Target::Absolute { rest: b"/etc/passwd" }),
            ("/../etc", Target::Absolute { rest: b"etc" }),
            ("x/..", winding("/a/b/x/..", b"")),
            ("/x/../../y", winding("/x/../../", b"y")),
        ] {
            assert_eq!(classify(&"/a/b".into(), target.as_bytes()), expected, "{target}");
        }
    }

    #[test]
    fn a_copied_link_gets_its_original_target() {
        for target in [&b"/"[..], b"/etc/caf\xe9/"] {
            assert_eq!(
                remote_target(b"/m/1", &localize(b"/m/1", &RemotePath::root(), target)),
                target
            );
        }
        assert_eq!(remote_target(b"/m/1", b"/m/10/x"), b"/m/10/x");
    }
}
