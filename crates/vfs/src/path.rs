//! Absolute paths on the remote host.

use std::fmt;
use std::ops::{Deref, Range};

use bstr::ByteSlice;

/// Begins with `/`, and has no empty, `.` or `..` component.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RemotePath(Vec<u8>);

impl RemotePath {
    pub fn root() -> Self {
        Self(b"/".to_vec())
    }

    /// Takes `..` as written, and no further than the root.
    pub fn normalize(path: &[u8]) -> Self {
        path.split_str("/").fold(Self::root(), |path, name| match name {
            b"" | b"." => path,
            b".." => path.parent().unwrap_or(path),
            name => path.join(name),
        })
    }

    pub fn is_root(&self) -> bool {
        self.0.len() == 1
    }

    pub fn join(&self, name: &[u8]) -> Self {
        Self([self.stem(), b"/", name].concat())
    }

    pub fn parent(&self) -> Option<Self> {
        let slash = self.0.rfind_byte(b'/').filter(|_| !self.is_root())?;
        Some(Self(self.0[..slash.max(1)].to_vec()))
    }

    pub fn name(&self) -> &[u8] {
        self.0.rsplit_str("/").next().unwrap_or_default()
    }

    pub fn components(&self) -> impl Iterator<Item = &[u8]> {
        self.stem().split_str("/").skip(1)
    }

    /// The span of the byte order that holds everything below this path.
    pub fn descendants(&self) -> Range<Self> {
        Self([self.stem(), b"/\0"].concat())..Self([self.stem(), b"0"].concat())
    }

    /// Whether files here are made up as they are read, so that their sizes mean nothing and
    /// reading one may have effects.
    pub fn is_virtual(&self) -> bool {
        matches!(self.components().next(), Some(b"proc" | b"sys" | b"dev"))
    }

    fn stem(&self) -> &[u8] {
        if self.is_root() { b"" } else { &self.0 }
    }
}

impl Deref for RemotePath {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for RemotePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_bstr().fmt(formatter)
    }
}

#[cfg(test)]
impl From<&str> for RemotePath {
    fn from(path: &str) -> Self {
        Self::normalize(path.as_bytes())
    }
}
