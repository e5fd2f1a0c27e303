//! Asking the origin what its `ssh` would do: one round trip, or two if file names hold tokens.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use super::tokens::Account;
use crate::{Context, LinkError, Output, quote, script};

const FILES: &str = include_str!("../sh/files.sh");

/// What is wanted of a file; the names are those of functions in `files.sh`.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Text,
    Key,
}

impl Kind {
    fn heading(self, path: &[u8]) -> Vec<u8> {
        [self.function().as_bytes(), b" ", path].concat()
    }

    fn function(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Key => "key",
        }
    }
}

/// The sections that the origin printed, by heading.
#[derive(Default)]
pub(super) struct Survey(BTreeMap<Vec<u8>, Vec<u8>>);

impl Survey {
    /// `None` if `ssh` rejects the arguments or its config.
    pub async fn take(origin: &Context, args: &[Vec<u8>]) -> Result<Option<Self>, LinkError> {
        let mut survey = Self::default();
        let source = concat!(include_str!("../sh/control.sh"), include_str!("../sh/survey.sh"));
        let script = script::stripped(source);
        Ok(survey.run(origin, args, &script).await?.then_some(survey))
    }

    /// Fetches those of the files that the survey did not bring.
    pub async fn complete(
        &mut self,
        origin: &Context,
        files: &[(Kind, &[u8])],
    ) -> Result<(), LinkError> {
        let script: Vec<u8> = files
            .iter()
            .filter(|(kind, path)| !self.0.contains_key(&kind.heading(path)))
            .flat_map(|(kind, path)| [kind.heading(&quote(path)), b"\n".to_vec()].concat())
            .collect();
        if !script.is_empty() {
            self.run(origin, &[], &script).await?;
        }
        Ok(())
    }

    async fn run(
        &mut self,
        origin: &Context,
        args: &[Vec<u8>],
        script: &[u8],
    ) -> Result<bool, LinkError> {
        let mark = script::unique_name();
        let args = [mark.as_bytes()].into_iter().chain(args.iter().map(Vec::as_slice));
        let script = [&origin.surroundings()[..], &script::call(FILES, args), script].concat();
        let Output { stdout, ending, .. } = origin.link.output(&script).await?;
        let start = format!("\0{mark} ");
        let sections = stdout.split_str(&start).skip(1).filter_map(|s| s.split_once_str("\0"));
        self.0.extend(sections.map(|(heading, body)| (heading.to_vec(), body.to_vec())));
        Ok(ending.success())
    }

    pub fn section(&self, heading: &str) -> Option<&[u8]> {
        self.0.get(heading.as_bytes()).map(Vec::as_slice)
    }

    /// Empty for a file that cannot be read.
    pub fn file(&self, kind: Kind, path: &[u8]) -> &[u8] {
        self.0.get(&kind.heading(path)).map_or(&[], Vec::as_slice)
    }

    pub fn remarks(&self) -> String {
        let remarks = self.section("remarks").unwrap_or_default().to_str_lossy();
        // That one is true only of `ssh -G`.
        let lines = remarks.lines().filter(|line| !line.starts_with("Pseudo-terminal will not"));
        lines.take(100).collect::<Vec<_>>().join("\n")
    }

    pub fn account(&self, origin: &Context) -> Account {
        let line = |heading| self.section(heading)?.lines().next().map(<[u8]>::to_vec);
        let [user, uid, home, machine] =
            ["user", "uid", "home", "machine"].map(|heading| line(heading).unwrap_or_default());
        Account { user, uid, home, machine, env: origin.env.clone() }
    }
}
