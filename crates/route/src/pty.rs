//! A terminal on a link.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex;
use tokio_util::io::ReaderStream;

use crate::{Ending, Environment, Exit, LinkError, Reader, TerminalModes, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PtySize {
    pub rows: u16,
    pub cols: u16,
}

#[derive(Clone, Debug)]
pub struct PtyRequest {
    /// The value of `TERM`.
    pub term: String,
    pub size: PtySize,
    pub modes: TerminalModes,
    /// Locally, the whole environment. Over SSH, variables that the server may accept or not.
    pub env: Environment,
    /// Run by `/bin/sh -c` locally and by the login shell over SSH. Without one, the shell itself
    /// starts: `$SHELL` of `env` locally.
    pub command: Option<Vec<u8>>,
    /// Local only.
    pub cwd: Option<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PtyEvent {
    Data(Bytes),
    Ended(Ending),
}

/// The keyboard's side of a terminal. The terminal hangs up once this, its clones and its
/// [`PtyOutput`] are all dropped.
#[derive(Clone)]
pub struct PtyInput {
    writer: Arc<Mutex<Writer>>,
    resize: Arc<dyn Fn(PtySize) + Send + Sync>,
    pid: Option<u32>,
}

impl PtyInput {
    pub(crate) fn new(
        writer: Writer,
        resize: impl Fn(PtySize) + Send + Sync + 'static,
        pid: Option<u32>,
    ) -> Self {
        Self { writer: Arc::new(Mutex::new(writer)), resize: Arc::new(resize), pid }
    }

    /// Writes all of `bytes`, unmixed with other writes. Waits while the terminal's queue is full.
    pub async fn write(&self, bytes: &[u8]) -> Result<(), LinkError> {
        Ok(self.writer.lock().await.write_all(bytes).await?)
    }

    pub fn resize(&self, size: PtySize) {
        (self.resize)(size);
    }

    /// The process, which also leads the terminal's session. Local only.
    pub fn pid(&self) -> Option<u32> {
        self.pid
    }
}

/// The screen's side of a terminal.
pub struct PtyOutput {
    events: BoxStream<'static, PtyEvent>,
    ending: Option<Ending>,
}

impl PtyOutput {
    pub(crate) fn new(events: impl futures::Stream<Item = PtyEvent> + Send + 'static) -> Self {
        Self { events: events.boxed(), ending: None }
    }

    /// A terminal has one output, but a server may still send words of its own on the other.
    pub(crate) fn of_streams(stdout: Reader, stderr: Reader, exit: Exit) -> Self {
        let chunks = |reader| ReaderStream::with_capacity(reader, 32 << 10);
        let data = futures::stream::select(chunks(stdout), chunks(stderr));
        let data = data.filter_map(|chunk| async { chunk.ok().map(PtyEvent::Data) });
        Self::new(data.chain(exit.ending().map(PtyEvent::Ended).into_stream()))
    }

    /// Cancel-safe. `Ended` follows all the data, and is repeated from then on.
    pub async fn next(&mut self) -> PtyEvent {
        let ending = match self.ending.take() {
            Some(ending) => ending,
            None => match self.events.next().await {
                Some(PtyEvent::Data(data)) => return PtyEvent::Data(data),
                Some(PtyEvent::Ended(ending)) => ending,
                None => Ending::Lost,
            },
        };
        self.ending = Some(ending.clone());
        PtyEvent::Ended(ending)
    }
}
