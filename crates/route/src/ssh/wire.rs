//! The byte stream under a connection.
//!
//! russh runs a connection in a task that cannot be aborted, and that neither reads nor keeps time
//! while a write is stuck. So signs of life are noted here, and a lost link is cut here.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use crate::Stream;

pub(super) struct Wire {
    stream: BufReader<Stream>,
    cut: Pin<Box<WaitForCancellationFutureOwned>>,
    heard: watch::Sender<Instant>,
    write_is_stuck: bool,
}

impl Wire {
    /// Also returns when the peer last showed life.
    pub fn new(stream: Stream, cut: CancellationToken) -> (Self, watch::Receiver<Instant>) {
        let (heard, last_heard) = watch::channel(Instant::now());
        let stream = BufReader::with_capacity(256 << 10, stream);
        let cut = Box::pin(cut.cancelled_owned());
        (Self { stream, cut, heard, write_is_stuck: false }, last_heard)
    }

    fn check(&mut self, cx: &mut Context) -> io::Result<()> {
        match self.cut.as_mut().poll(cx) {
            Poll::Ready(()) => Err(io::ErrorKind::ConnectionAborted.into()),
            Poll::Pending => Ok(()),
        }
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.check(cx)?;
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        self.heard.send_replace(Instant::now());
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.check(cx)?;
        let written = Pin::new(&mut self.stream).poll_write(cx, data);
        // Room in a buffer that was full shows that the peer is taking data.
        if std::mem::replace(&mut self.write_is_stuck, written.is_pending()) && written.is_ready() {
            self.heard.send_replace(Instant::now());
        }
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.check(cx)?;
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    /// russh drops the stream next, which closes it. An error here would hide why it ended.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
