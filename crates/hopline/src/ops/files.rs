//! The file tools. Content travels as raw bytes, and lists as events that each hold a page.

use std::time::Duration;

use hopline_workspace::files::{
    Copied, CopyOptions, Edited, FileError, Files, Found, Limits, Query, Range, Replacement,
    Status, Stop, Version, WriteOptions, Written,
};
use hopline_workspace::{ByteString, Error, Workspace};
use serde::{Deserialize, Serialize};

use super::{Operation, Target};
use crate::daemon::{Call, Daemon, Incoming};
use crate::wire::Stream;

const PAGE: usize = 500;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// The path that a tool is given, and where. Flattened into its parameters.
#[derive(Serialize, Deserialize)]
pub struct Subject {
    #[serde(flatten)]
    pub target: Target,
    pub path: ByteString,
    /// The caller's, for what is made under a `file:///` path.
    #[serde(default = "private")]
    pub umask: u32,
}

fn private() -> u32 {
    0o077
}

impl Subject {
    async fn open(&self, daemon: &Daemon) -> Result<(Files, Workspace), Error> {
        let workspace = self.target.clone().workspace(daemon).await?;
        Ok((workspace.files(self.umask), workspace))
    }

    async fn files(&self, daemon: &Daemon) -> Result<Files, Error> {
        Ok(self.open(daemon).await?.0)
    }
}

/// Tells the mount, also of a failure: a part of the change may have been made.
async fn changed<T>(workspace: Workspace, outcome: Result<T, FileError>) -> Result<T, Error> {
    workspace.changed().await;
    Ok(outcome?)
}

/// Sends the content as output. It is whole only if the reply is not an error.
#[derive(Serialize, Deserialize)]
pub struct Read {
    #[serde(flatten)]
    pub subject: Subject,
    pub range: Option<Range>,
    #[serde(default)]
    pub versioned: bool,
}

#[derive(Serialize, Deserialize)]
pub struct WasRead {
    pub size: u64,
    pub version: Option<Version>,
}

impl Operation for Read {
    const METHOD: &str = "read";
    type Reply = WasRead;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<WasRead, Error> {
        let files = self.subject.files(daemon).await?;
        let range = self.range.unwrap_or(Range::ALL);
        let mut reading = files.read(&self.subject.path, range, self.versioned).await?;
        while let Some(chunk) = reading.next().await? {
            call.output.data(Stream::Stdout, chunk).await;
        }
        Ok(WasRead { size: reading.size, version: reading.version })
    }
}

/// Takes the content as input. Nothing is written unless the input is ended.
#[derive(Serialize, Deserialize)]
pub struct Write {
    #[serde(flatten)]
    pub subject: Subject,
    pub if_version: Option<Version>,
    #[serde(default)]
    pub versioned: bool,
}

impl Operation for Write {
    const METHOD: &str = "write";
    type Reply = Written;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Written, Error> {
        let (files, workspace) = self.subject.open(daemon).await?;
        let content = futures::stream::try_unfold(call.input, |mut input| async {
            match input.recv().await {
                Some(Incoming::Data(chunk)) => Ok(Some((chunk, input))),
                Some(Incoming::End) => Ok(None),
                Some(Incoming::Event(_)) | None => Err(FileError::Incomplete("the file".into())),
            }
        });
        let options = WriteOptions { expected: self.if_version, versioned: self.versioned };
        changed(workspace, files.write(&self.subject.path, content, &options).await).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Edit {
    #[serde(flatten)]
    pub subject: Subject,
    pub edits: Vec<Replacement>,
    pub if_version: Option<Version>,
}

impl Operation for Edit {
    const METHOD: &str = "edit";
    type Reply = Edited;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Edited, Error> {
        let (files, workspace) = self.subject.open(daemon).await?;
        let edited = files.edit(&self.subject.path, self.edits, self.if_version.as_ref()).await;
        changed(workspace, edited).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Stat {
    #[serde(flatten)]
    pub subject: Subject,
    #[serde(default)]
    pub follow: bool,
}

impl Operation for Stat {
    const METHOD: &str = "stat";
    type Reply = Status;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Status, Error> {
        Ok(self.subject.files(daemon).await?.stat(&self.subject.path, self.follow).await?)
    }
}

/// The reply that follows the pages of a list.
#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub stopped: Option<Stop>,
    pub warnings: Vec<String>,
}

async fn send_pages<T: Serialize + Sync>(found: Found<T>, call: Call) -> Result<Listed, Error> {
    for page in found.results.chunks(PAGE) {
        call.output.event(&page).await?;
    }
    Ok(Listed { stopped: found.stopped, warnings: found.warnings })
}

/// Sends pages of entries.
#[derive(Serialize, Deserialize)]
pub struct List {
    #[serde(flatten)]
    pub subject: Subject,
    pub limit: usize,
}

impl Operation for List {
    const METHOD: &str = "ls";
    type Reply = Listed;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Listed, Error> {
        let files = self.subject.files(daemon).await?;
        send_pages(files.list(&self.subject.path, self.limit).await?, call).await
    }
}

/// Sends pages of paths.
#[derive(Serialize, Deserialize)]
pub struct Find {
    #[serde(flatten)]
    pub subject: Subject,
    pub glob: String,
    #[serde(flatten)]
    pub limits: Limits,
}

impl Operation for Find {
    const METHOD: &str = "find";
    type Reply = Listed;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Listed, Error> {
        let files = self.subject.files(daemon).await?;
        send_pages(files.find(&self.glob, &self.subject.path, self.limits).await?, call).await
    }
}

/// Sends pages of lines.
#[derive(Serialize, Deserialize)]
pub struct Grep {
    #[serde(flatten)]
    pub subject: Subject,
    #[serde(flatten)]
    pub query: Query,
    #[serde(flatten)]
    pub limits: Limits,
}

impl Operation for Grep {
    const METHOD: &str = "grep";
    type Reply = Listed;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Listed, Error> {
        let files = self.subject.files(daemon).await?;
        send_pages(files.grep(&self.query, &self.subject.path, self.limits).await?, call).await
    }
}

/// Copies the subject, and sends its progress as events.
#[derive(Serialize, Deserialize)]
pub struct Cp {
    #[serde(flatten)]
    pub subject: Subject,
    pub to: ByteString,
    #[serde(default)]
    pub recursive: bool,
}

impl Operation for Cp {
    const METHOD: &str = "cp";
    type Reply = Copied;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Copied, Error> {
        let (files, workspace) = self.subject.open(daemon).await?;
        let options = CopyOptions { recursive: self.recursive, ..CopyOptions::default() };
        let mut progress = options.progress.subscribe();
        let reporting = async {
            while progress.changed().await.is_ok() {
                let now = *progress.borrow_and_update();
                _ = call.output.event(&now).await;
                tokio::time::sleep(PROGRESS_INTERVAL).await;
            }
            std::future::pending().await
        };
        let copied = tokio::select! {
            copied = files.copy(&self.subject.path, &self.to, &options) => copied,
            never = reporting => never,
        };
        changed(workspace, copied).await
    }
}
