//! Reading and changing one file. Its content is never scrubbed: an edit has to match it.

use bstr::ByteSlice;
use hopline_workspace::files::{self, Files, Range, Replacement, WriteOptions};
use hopline_workspace::risk::Risk;
use hopline_workspace::{Error, Workspace, printable};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Nature, Tool};
use crate::bound::{self, MAX_BYTES, MAX_LINES};
use crate::call::{Action, Call, Image, Reply};

/// Providers take at most 5 MB of base64.
const MAX_IMAGE: usize = 3_750_000;
const MAX_IMAGE_TO_SCALE: usize = 32_000_000;
const LOCAL_UMASK: u32 = 0o022;

/// Clears an action on a path.
pub(super) async fn open(
    call: &Call,
    path: &str,
    mut action: Action,
) -> Result<(Files, Workspace), Error> {
    if files::is_local(path.as_bytes()) && !call.seen()?.route.is_empty() {
        action = action.waiting_because("it reaches the local machine from a remote workspace");
    }
    let (workspace, _) = call.clear(action).await?;
    Ok((workspace.files(LOCAL_UMASK), workspace))
}

/// Read a text file or an image (png, jpg, gif, webp) in the workspace. Text is cut at 2000 lines or
/// 50 KB; use offset and limit for the rest.
#[derive(Deserialize, JsonSchema)]
pub struct Read {
    /// Relative, absolute or under ~, in the workspace
    path: String,
    /// The first line to read, from 1
    offset: Option<u64>,
    /// The most lines to read
    limit: Option<usize>,
}

impl Tool for Read {
    const NAME: &str = "read";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let (files, _) =
            open(call, &self.path, Action::reading(format!("read {}", self.path))).await?;
        let (first, limit) =
            (self.offset.unwrap_or(1).max(1), self.limit.unwrap_or(MAX_LINES).clamp(1, MAX_LINES));
        // One line more tells whether there is more.
        let range = Range::Lines { skip: first - 1, count: Some(limit as u64 + 1) };
        let mut reading = files.read(self.path.as_bytes(), range, false).await?;
        let mut content = Vec::new();
        while content.len() <= MAX_BYTES
            && let Some(chunk) = reading.next().await?
        {
            content.extend(chunk);
        }
        if let Some(mime_type) = image_type(&content).filter(|_| first == 1) {
            return read_image(call, &files, &self.path, mime_type).await;
        }
        if content.is_empty() && first > 1 {
            return Err(Error::new(
                Error::INVALID,
                format!("offset {first} is beyond the end of the file"),
            ));
        }
        let text = content.to_str_lossy();
        let mut reply = Reply::text(bound::head(&text, limit));
        if reply.text.len() < text.len() {
            let next = first + reply.text.lines().count() as u64;
            let cut = if reply.text.ends_with('\n') { "" } else { ", cut at 50 KB" };
            reply.note(format!(
                "[Showing lines {first}-{}{cut}. Use offset={next} to continue.]",
                next - 1
            ));
        }
        Ok(reply)
    }
}

fn image_type(content: &[u8]) -> Option<&'static str> {
    match content {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// A host's image is never decoded in the daemon.
async fn read_image(
    call: &Call,
    files: &Files,
    path: &str,
    mime_type: &str,
) -> Result<Reply, Error> {
    let limit = if call.session.profile.scales_images { MAX_IMAGE_TO_SCALE } else { MAX_IMAGE };
    let content = files.read(path.as_bytes(), Range::ALL, false).await?.collect(limit).await?;
    let too_large = || {
        let (path, megabytes) = (printable(path), limit as f64 / 1e6);
        Error::new(
            "too_large",
            format!("{path} is an image of over {megabytes} MB; read a smaller copy"),
        )
    };
    let base64 = data_encoding::BASE64.encode(&content.ok_or_else(too_large)?);
    let image = Some(Image { mime_type: mime_type.to_owned(), base64 });
    Ok(Reply { image, ..Reply::text(format!("Read image file [{mime_type}]")) })
}

/// Write a file in the workspace, creating it and its folders if need be. An existing file keeps its
/// owner and mode, and has either its old content or the new.
#[derive(Deserialize, JsonSchema)]
pub struct Write {
    /// Relative, absolute or under ~, in the workspace
    path: String,
    /// The whole content
    content: String,
}

impl Tool for Write {
    const NAME: &str = "write";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let action = Action::new(Risk::Change, format!("write {}", self.path), "it writes a file");
        let action = Action { detail: marked('+', &self.content), ..action };
        let (files, workspace) = open(call, &self.path, action).await?;
        let content = futures::stream::iter([Ok(self.content.into())]);
        let written = files.write(self.path.as_bytes(), content, &WriteOptions::default()).await;
        workspace.changed().await;
        Ok(Reply::text(format!("Successfully wrote {} bytes to {}", written?.bytes, self.path)))
    }
}

/// Edit a file in the workspace by exact replacement. Each oldText must occur once in the file as it
/// is now, and none may overlap another. All are made, or none.
#[derive(Deserialize, JsonSchema)]
pub struct Edit {
    /// Relative, absolute or under ~, in the workspace
    path: String,
    edits: Vec<Change>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Change {
    /// The exact text to replace
    old_text: String,
    /// What to put in its place
    new_text: String,
}

impl Tool for Edit {
    const NAME: &str = "edit";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let shown =
            |change: &Change| marked('-', &change.old_text) + &marked('+', &change.new_text);
        let action = Action::new(Risk::Change, format!("edit {}", self.path), "it edits a file");
        let action = Action { detail: self.edits.iter().map(shown).collect(), ..action };
        let (files, workspace) = open(call, &self.path, action).await?;
        let count = self.edits.len();
        let replacements = self.edits.into_iter().map(|change| Replacement {
            old: change.old_text.into_bytes().into(),
            new: change.new_text.into_bytes().into(),
        });
        let edited = files.edit(self.path.as_bytes(), replacements.collect(), None).await;
        workspace.changed().await;
        let details = json!({"diff": bound::head(&edited?.diff.to_str_lossy(), MAX_LINES)});
        let text = format!("Successfully replaced {count} block(s) in {}.", self.path);
        Ok(Reply { details, ..Reply::text(text) })
    }
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark} {line}\n")).collect()
}
