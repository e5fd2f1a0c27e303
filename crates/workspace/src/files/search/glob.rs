//! Globs, as in `.gitignore`: without a slash one matches a name at any depth, and with one a path
//! from the top of the search. Pure.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::files::{FileError, printable};

pub struct Globs {
    wanted: GlobSet,
    unwanted: GlobSet,
    /// Globs for the names of all wanted files, if ripgrep can be given them.
    names: Option<Vec<String>>,
}

impl Globs {
    pub fn new(globs: &[String]) -> Result<Self, FileError> {
        let invalid = |error: globset::Error| FileError::Pattern(printable(error.to_string()));
        let compile =
            |glob: &str| GlobBuilder::new(glob).literal_separator(true).build().map_err(invalid);
        let (mut wanted, mut unwanted) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        let mut names = Vec::new();
        for glob in globs {
            if let Some(glob) = glob.strip_prefix('!') {
                let glob = anchored(glob.trim_end_matches('/'))?;
                unwanted.add(compile(&glob)?).add(compile(&format!("{glob}/**"))?);
            } else {
                let glob = anchored(glob)?;
                wanted.add(compile(&glob)?);
                names.push(name_part(&glob).map(str::to_owned));
            }
        }
        Ok(Self {
            wanted: wanted.build().map_err(invalid)?,
            unwanted: unwanted.build().map_err(invalid)?,
            names: names.into_iter().collect(),
        })
    }

    pub fn admit(&self, path: &[u8]) -> bool {
        let path = OsStr::from_bytes(path);
        (self.wanted.is_empty() || self.wanted.is_match(path)) && !self.unwanted.is_match(path)
    }

    /// Options that spare ripgrep most other files. Its `--glob` would override `.gitignore`; a
    /// file type does not.
    pub fn ripgrep_options(&self) -> Vec<String> {
        let options = |name| [format!("--type-add=wanted:{name}"), "--type=wanted".into()];
        self.names.iter().flatten().flat_map(options).collect()
    }
}

fn anchored(glob: &str) -> Result<String, FileError> {
    if glob.is_empty() || ["/", "~/", "../"].iter().any(|start| glob.starts_with(start)) {
        return Err(FileError::Pattern(format!(
            "the glob `{}` matches nothing under a folder; give the folder apart, as in \
             `hopline find '*.conf' /etc`",
            printable(glob)
        )));
    }
    let below = if glob.ends_with('/') { "**" } else { "" };
    Ok(match glob.strip_prefix("./") {
        Some(glob) => format!("{glob}{below}"),
        None if glob.trim_end_matches('/').contains('/') => format!("{glob}{below}"),
        None => format!("**/{glob}{below}"),
    })
}

/// The glob's last part, unless the slash before it may be in a group, or ripgrep would misread it.
fn name_part(glob: &str) -> Option<&str> {
    let (folders, name) = glob.rsplit_once('/').unwrap_or(("", glob));
    (!folders.contains(['{', '[']) && !name.contains([':', '\0'])).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(globs: &[&str]) -> String {
        let globs = Globs::new(&globs.iter().map(|&glob| glob.into()).collect::<Vec<_>>()).unwrap();
        let files = ["a.rs", "src/b.rs", "src/x/.c.rs", "x/d.md"];
        files.into_iter().filter(|file| globs.admit(file.as_bytes())).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_slash_anchors_a_glob() {
        assert_eq!(admitted(&["*.rs"]), "a.rs src/b.rs src/x/.c.rs");
        assert_eq!(admitted(&["./*.rs"]), "a.rs");
        assert_eq!(admitted(&["src/*.rs"]), "src/b.rs");
        assert_eq!(admitted(&["src/**/*.{rs,md}"]), "src/b.rs src/x/.c.rs");
        assert_eq!(admitted(&["x/"]), "src/x/.c.rs x/d.md");
        assert_eq!(admitted(&["!x"]), "a.rs src/b.rs");
        assert_eq!(admitted(&["*.rs", "!src/x/", "!a.*"]), "src/b.rs");
        assert!(["/etc/*", "[a", ""].iter().all(|&glob| Globs::new(&[glob.into()]).is_err()));
    }
}
