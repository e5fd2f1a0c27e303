//! Whatever a server replies, every request ends, with the same result however the stream is split.
//! No listing leads out of its folder, no read is longer than was asked, and well-formed attributes
//! come back as they were sent.

#![no_main]

use std::fmt::Debug;
use std::time::Duration;

use hopline_vfs::sftp::{Attrs, OpenFlags, Sftp, SftpError};
use libfuzzer_sys::arbitrary::{self, Arbitrary};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex, split};

const READ: usize = 16;

#[derive(Arbitrary, Debug)]
struct Case {
    piece: u8,
    attrs: WireAttrs,
    /// One for each request after the first `stat`, in order.
    replies: Vec<Reply>,
}

/// Mostly well-formed, or a fuzzer would seldom get past the first.
#[derive(Arbitrary, Clone, Debug)]
enum Reply {
    Status(u8, Vec<u8>),
    Handle(Vec<u8>),
    Data(Vec<u8>),
    Names(Vec<(Vec<u8>, WireAttrs)>),
    Attrs(WireAttrs),
    Framed(u8, Vec<u8>),
    Raw(Vec<u8>),
}

#[derive(Arbitrary, Clone, Debug)]
struct WireAttrs {
    size: Option<u64>,
    owner: Option<[u32; 2]>,
    mode: Option<u32>,
    times: Option<[u32; 2]>,
    extensions: Option<Vec<[Vec<u8>; 2]>>,
}

fn number(value: usize) -> Vec<u8> {
    (value as u32).to_be_bytes().into()
}

fn string(bytes: &[u8]) -> Vec<u8> {
    [&number(bytes.len()), bytes].concat()
}

impl WireAttrs {
    fn encode(&self) -> Vec<u8> {
        let pair = |pair: [u32; 2]| pair.map(u32::to_be_bytes).concat();
        let extensions = self.extensions.as_ref().map(|all| {
            let strings = all.iter().flatten().flat_map(|text| string(text));
            number(all.len()).into_iter().chain(strings).collect()
        });
        let fields = [
            (1, self.size.map(|size| size.to_be_bytes().into())),
            (2, self.owner.map(pair)),
            (4, self.mode.map(|mode| mode.to_be_bytes().into())),
            (8, self.times.map(pair)),
            (1 << 31, extensions),
        ];
        let flags = fields.iter().filter(|(_, field)| field.is_some()).map(|(flag, _)| flag).sum();
        number(flags)
            .into_iter()
            .chain(fields.into_iter().flat_map(|field| field.1).flatten())
            .collect()
    }

    fn meaning(&self) -> Attrs {
        let ([uid, gid], [atime, mtime]) =
            (self.owner.unwrap_or_default(), self.times.unwrap_or_default());
        let (size, mode) = (self.size.unwrap_or_default(), self.mode.unwrap_or_default());
        Attrs { size, uid, gid, mode, atime, mtime }
    }
}

impl Reply {
    fn encode(&self, id: &[u8]) -> Vec<u8> {
        let (kind, body) = match self {
            Self::Status(code, text) => (101, [number((*code).into()), string(text)].concat()),
            Self::Handle(handle) => (102, string(handle)),
            Self::Data(data) => (103, string(data)),
            Self::Names(names) => {
                let entry = |(name, attrs): &(Vec<u8>, WireAttrs)| {
                    [string(name), string(b"ls -l"), attrs.encode()].concat()
                };
                (104, number(names.len()).into_iter().chain(names.iter().flat_map(entry)).collect())
            }
            Self::Attrs(attrs) => (105, attrs.encode()),
            Self::Framed(kind, body) => (*kind, body.clone()),
            Self::Raw(bytes) => return bytes.clone(),
        };
        string(&[&[kind], id, &body].concat())
    }
}

/// Answers each request with the next reply. It hangs up after the last, or after a raw one, which
/// may have left the client waiting for more.
async fn serve(stream: DuplexStream, replies: Vec<Reply>, piece: usize) -> std::io::Result<()> {
    let (mut requests, mut out) = split(stream);
    for reply in replies {
        let mut request = vec![0; requests.read_u32().await? as usize];
        requests.read_exact(&mut request).await?;
        for bytes in reply.encode(&request[1..5]).chunks(piece) {
            out.write_all(bytes).await?;
            if piece < usize::MAX {
                tokio::task::yield_now().await;
            }
        }
        if matches!(reply, Reply::Raw(_)) {
            break;
        }
    }
    Ok(())
}

async fn list(sftp: &Sftp) -> Result<Vec<Vec<u8>>, SftpError> {
    let (mut folder, mut names) = (sftp.open_dir(b"/").await?, Vec::new());
    while let Some(batch) = folder.next_batch().await? {
        for name in batch.into_iter().map(|entry| entry.name) {
            assert!(!matches!(&name[..], b"" | b"." | b".."));
            assert!(!name.contains(&b'/') && !name.contains(&0));
            names.push(name);
        }
    }
    Ok(names)
}

/// What each request gave. Why one failed can depend on when the stream's end is seen.
async fn converse(case: &Case, piece: usize) -> Vec<Option<String>> {
    // The version has the place of an id, and the first request asks for the server's limits.
    let first =
        [Reply::Framed(2, vec![]), Reply::Status(8, vec![]), Reply::Attrs(case.attrs.clone())];
    let (ours, theirs) = duplex(1 << 16);
    tokio::spawn(serve(theirs, [&first[..], &case.replies].concat(), piece));
    let (sftp, opening) = Sftp::unconnected();
    opening.connect(ours);
    assert_eq!(sftp.stat(b"/").await, Ok(case.attrs.meaning()));

    fn shown(result: Result<impl Debug, SftpError>) -> Option<String> {
        result.ok().map(|value| format!("{value:?}"))
    }
    let target = sftp.read_link(b"/").await.inspect(|target| assert!(!target.contains(&0)));
    let read = async { sftp.open(b"/", OpenFlags::READ, 0).await?.read(0, READ).await };
    let data = read.await.inspect(|data| assert!(data.len() <= READ));
    let (attrs, space) = (sftp.lstat(b"/").await, sftp.statvfs(b"/").await);
    vec![shown(target), shown(data), shown(attrs), shown(space), shown(list(&sftp).await)]
}

libfuzzer_sys::fuzz_target!(|case: Case| {
    // On a paused clock, time runs out as soon as every task is waiting.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime").block_on(async {
        let results = async |piece| {
            let conversation = tokio::time::timeout(Duration::from_secs(1), converse(&case, piece));
            conversation.await.expect("every request to end")
        };
        assert_eq!(results(usize::from(case.piece) + 1).await, results(usize::MAX).await);
    });
});
