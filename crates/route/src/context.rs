//! Where a shell stands: its link, directory, environment and umask.

use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use bstr::ByteSlice;

use crate::{Link, quote, script};

/// Exported variables. Names and values are bytes; `Debug` shows no value, since many are secret.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Environment(BTreeMap<Vec<u8>, Vec<u8>>);

impl Environment {
    /// The environment of this process.
    pub fn current() -> Self {
        std::env::vars_os().map(|(name, value)| (name.into_vec(), value.into_vec())).collect()
    }

    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.0.get(name.as_ref()).map(Vec::as_slice)
    }

    pub fn set(&mut self, name: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) {
        self.0.insert(name.into(), value.into());
    }

    pub fn remove(&mut self, name: impl AsRef<[u8]>) -> Option<Vec<u8>> {
        self.0.remove(name.as_ref())
    }

    /// Names and values, ordered by name.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(name, value)| (name.as_slice(), value.as_slice()))
    }
}

impl<N: Into<Vec<u8>>, V: Into<Vec<u8>>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys().map(|name| name.as_bstr())).finish()
    }
}

#[derive(Clone, Debug)]
pub struct Context {
    pub link: Link,
    /// An absolute path.
    pub cwd: Vec<u8>,
    pub env: Arc<Environment>,
    pub umask: u32,
}

impl Context {
    /// The status of a script whose [preamble](Self::preamble) could not enter the directory.
    pub const NO_DIRECTORY: u8 = 125;

    /// Shell text that takes on exactly this environment and umask and enters the directory, or
    /// else exits with [`Self::NO_DIRECTORY`] and the shell's complaint on stderr.
    ///
    /// It uses only builtins, so no value appears among any process's arguments. A variable that
    /// `sh` cannot name (an exported bash function) or keeps read-only is left out.
    pub fn preamble(&self) -> Vec<u8> {
        let mut text = script::stripped(include_str!("sh/clear-environment.sh"));
        text.extend_from_slice(b"cd -- ");
        text.extend(quote(&self.cwd));
        text.extend(format!(" || exit {}\n", Self::NO_DIRECTORY).bytes());
        text.extend(format!("umask {:03o}\nunset OLDPWD\n{{\nexport PWD\n", self.umask).bytes());
        for (name, value) in self.env.iter().filter(|(name, _)| is_settable(name)) {
            text.extend([b"command export ", name, b"=", &quote(value), b" || :\n"].concat());
        }
        text.extend_from_slice(b"} 2>/dev/null\n");
        text
    }
}

fn is_settable(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !matches!(name, b"PWD" | b"_" | b"OPTIND")
}
