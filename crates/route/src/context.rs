//! Where a shell stands: its link, directory, environment and umask.

use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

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

    /// Shell text that takes on exactly this environment, except that `PWD` stays true.
    ///
    /// It uses only builtins, so no value appears among any process's arguments. A variable that
    /// `sh` cannot name (an exported bash function) or keeps read-only is left out.
    pub fn assume(&self) -> Vec<u8> {
        let mut text = script::stripped(include_str!("sh/clear-environment.sh"));
        text.extend_from_slice(b"{\n");
        for (name, value) in self.iter().filter(|(name, _)| is_settable(name)) {
            text.extend([b"command export ", name, b"=", &quote(value), b" || :\n"].concat());
        }
        text.extend_from_slice(b"export PWD\n} 2>/dev/null\n");
        text
    }
}

impl<N: Into<Vec<u8>>, V: Into<Vec<u8>>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// As a list of pairs, since the keys of a JSON object cannot be bytes.
impl Serialize for Environment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.0)
    }
}

impl<'de> Deserialize<'de> for Environment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<(Vec<u8>, Vec<u8>)>::deserialize(deserializer).map(Self::from_iter)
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

    /// Shell text that enters the directory and takes on the umask and, as [`Environment::assume`]
    /// does, the environment. If the directory cannot be entered it exits with
    /// [`Self::NO_DIRECTORY`] and the shell's complaint on stderr.
    pub fn preamble(&self) -> Vec<u8> {
        self.enter(&format!("|| exit {}", Self::NO_DIRECTORY))
    }

    /// As [`Self::preamble`], for running what `ssh` would: that works in a deleted directory too.
    pub(crate) fn surroundings(&self) -> Vec<u8> {
        self.enter("2>/dev/null || cd /")
    }

    fn enter(&self, otherwise: &str) -> Vec<u8> {
        let rest = format!(" {otherwise}\nunset OLDPWD\numask {:03o}\n", self.umask);
        [b"cd -- ", &quote(&self.cwd)[..], rest.as_bytes(), &self.env.assume()].concat()
    }
}

fn is_settable(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !matches!(name, b"PWD" | b"_" | b"OPTIND")
}
