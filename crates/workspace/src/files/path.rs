//! What a path means. Pure.
//!
//! Relative, absolute and `~` paths are in the workspace, `file:///…` is local, and
//! `ssh://user@host/…` must name the workspace. `..` is left for the host to resolve, since only it
//! knows which folders are symbolic links.

use bstr::ByteSlice;
use percent_encoding::percent_decode;

use super::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Workspace,
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base<'a> {
    Root,
    Directory,
    /// A user's home; the workspace's own if the name is empty. The name is safe in shell code.
    Home(&'a str),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Parsed<'a> {
    pub side: Side,
    pub base: Base<'a>,
    pub rest: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("the path is empty")]
    Empty,
    #[error("a path cannot hold a NUL byte")]
    Nul,
    #[error(
        "{0}: the only URIs are file:///PATH and ssh://USER@HOST/PATH; a local file here is file://$PWD/NAME"
    )]
    BadUri(String),
    #[error("{uri} is not in the Active Workspace, which is {active}; go there in the terminal")]
    Elsewhere { uri: String, active: String },
}

/// `authority` is the workspace's `user@host`, unless it is local.
pub fn parse<'a>(text: &'a [u8], authority: Option<&str>) -> Result<Parsed<'a>, PathError> {
    let parsed = if let Some((scheme, named, path)) = split_uri(text) {
        let named: Vec<u8> = percent_decode(named).collect();
        let side = match scheme.to_ascii_lowercase().as_slice() {
            b"file" if named.is_empty() || named == b"localhost" => Side::Local,
            b"ssh" if authority.is_some_and(|active| active.as_bytes() == named) => Side::Workspace,
            b"ssh" => {
                let active =
                    authority.map_or("local".into(), |it| printable(format!("ssh://{it}")));
                return Err(PathError::Elsewhere { uri: printable(text), active });
            }
            _ => return Err(PathError::BadUri(printable(text))),
        };
        Parsed { side, base: Base::Root, rest: percent_decode(path).collect() }
    } else {
        let (base, rest) = match (text.first(), split_home(text)) {
            (None, _) => return Err(PathError::Empty),
            (Some(b'/'), _) => (Base::Root, text),
            (_, Some((user, rest))) => (Base::Home(user), rest),
            _ => (Base::Directory, text),
        };
        Parsed { side: Side::Workspace, base, rest: rest.to_vec() }
    };
    if parsed.rest.contains(&0) { Err(PathError::Nul) } else { Ok(parsed) }
}

fn split_at_slash(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.find_byte(b'/').unwrap_or(text.len()))
}

fn split_uri(text: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let (scheme, rest) = text.split_once_str("://")?;
    let (authority, path) = split_at_slash(rest);
    let is_scheme = !scheme.is_empty() && scheme.iter().all(u8::is_ascii_alphanumeric);
    is_scheme.then_some((scheme, authority, path))
}

fn split_home(text: &[u8]) -> Option<(&str, &[u8])> {
    let (user, rest) = split_at_slash(text.strip_prefix(b"~")?);
    // To bash, `~-` and `~1` are directories that it has been in.
    let starts_well = user.first().is_none_or(|&byte| byte.is_ascii_alphabetic() || byte == b'_');
    let plain = user.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte));
    (starts_well && plain).then_some((user.to_str().ok()?, rest))
}

/// Puts `rest` under the absolute `base`, without doubled slashes and inner `.` parts. A final `/`
/// or `/.` stays, since it says that a folder is meant.
pub fn join(base: &[u8], rest: &[u8]) -> Vec<u8> {
    let mut path = Vec::new();
    for part in base.split_str("/").chain(rest.split_str("/")) {
        if !matches!(part, b"" | b".") {
            path.push(b'/');
            path.extend_from_slice(part);
        }
    }
    if rest == b"." || rest.ends_with(b"/.") {
        path.extend_from_slice(b"/.");
    } else if path.is_empty() || rest.ends_with(b"/") {
        path.push(b'/');
    }
    path
}

/// Splits an absolute path into its folder, with a final slash, and its last part.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.rfind_byte(b'/').map_or(0, |slash| slash + 1))
}

/// Whether a path from a host stays under the folder that it is relative to.
pub fn stays_below(path: &[u8]) -> bool {
    !path.contains(&0) && path.split_str("/").all(|part| !matches!(part, b"" | b"." | b".."))
}

/// Spells the path `below` the folder that a caller wrote as `folder`, so that it can be handed to
/// another tool and mean the same file.
pub fn spell(folder: &[u8], below: &[u8]) -> Vec<u8> {
    if folder == b"." {
        return if below.starts_with(b"~") { [b"./", below].concat() } else { below.to_vec() };
    }
    let slash: &[u8] = if folder.ends_with(b"/") { b"" } else { b"/" };
    match split_uri(folder) {
        Some(_) => [folder, slash, &below.replace("%", "%25")].concat(),
        None => [folder, slash, below].concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The meaning of `text` for deploy@app, in /srv.
    fn meaning(text: &[u8]) -> Result<String, PathError> {
        let parsed = parse(text, Some("deploy@app"))?;
        let base = match parsed.base {
            Base::Root => "/".into(),
            Base::Directory => "/srv".into(),
            Base::Home("") => "/home/deploy".into(),
            Base::Home(user) => format!("/home/{user}"),
        };
        Ok(format!("{:?} {}", parsed.side, printable(join(base.as_bytes(), &parsed.rest))))
    }

    #[test]
    fn each_form_has_one_meaning() {
        for (text, expected) in [
            ("a/b", "Workspace /srv/a/b"),
            ("-rf", "Workspace /srv/-rf"),
            ("./a//./b/", "Workspace /srv/a/b/"),
            (".", "Workspace /srv/."),
            ("link/../x", "Workspace /srv/link/../x"),
            ("/", "Workspace /"),
            ("/a%20b", "Workspace /a%20b"),
            ("~", "Workspace /home/deploy"),
            ("~/x", "Workspace /home/deploy/x"),
            ("~www-data/x", "Workspace /home/www-data/x"),
            ("~$(id)", "Workspace /srv/~$(id)"),
            ("~-", "Workspace /srv/~-"),
            ("./~", "Workspace /srv/~"),
            ("file:/x", "Workspace /srv/file:/x"),
            ("a/file:///x", "Workspace /srv/a/file:/x"),
            ("file:///a%20b%e9 100%?#", r"Local /a b\xe9 100%?#"),
            ("FILE://localhost/x", "Local /x"),
            ("ssh://deploy@app/etc/x", "Workspace /etc/x"),
            ("ssh://deploy@app", "Workspace /"),
        ] {
            assert_eq!(meaning(text.as_bytes()).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn another_place_is_refused() {
        for text in ["ssh://root@app/x", "ssh://deploy@db/x", "ssh://app/x", "ssh:///x"] {
            assert!(matches!(meaning(text.as_bytes()), Err(PathError::Elsewhere { .. })), "{text}");
        }
        assert!(matches!(parse(b"ssh://deploy@app/x", None), Err(PathError::Elsewhere { .. })));
        for text in ["file://app/x", "file://relative", "https://app/x"] {
            assert!(matches!(meaning(text.as_bytes()), Err(PathError::BadUri(_))), "{text}");
        }
        assert_eq!(meaning(b""), Err(PathError::Empty));
        assert_eq!(meaning(b"file:///a%00b"), Err(PathError::Nul));
    }

    #[test]
    fn a_spelled_result_leads_back_to_its_file() {
        for (folder, below, expected) in [
            (".", "~/x", "Workspace /srv/~/x"),
            (".", "a", "Workspace /srv/a"),
            ("~/logs/", "a%20", "Workspace /home/deploy/logs/a%20"),
            ("file:///tmp", "a%20", "Local /tmp/a%20"),
        ] {
            assert_eq!(meaning(&spell(folder.as_bytes(), below.as_bytes())).unwrap(), expected);
        }
        for path in ["", "/etc", "../x", "a/../../x", "file:///x", "a/"] {
            assert!(!stays_below(path.as_bytes()), "{path}");
        }
    }
}
