//! Puts a [`Link`] under a [`Mount`].

use std::io;
use std::time::Duration;

use bstr::ByteSlice;
use futures::FutureExt;
use futures::future::BoxFuture;
use hopline_route::{Link, LinkError, call};
use hopline_vfs::sftp::{Attrs, Opening};
use hopline_vfs::{Host, Identity, Mount, Sftp, SftpError};
use tokio::io::AsyncReadExt;

/// A list of folders that takes longer comes too late to be of use.
const SURVEY_TIME: Duration = Duration::from_secs(2);
const MAX_OUTPUT: u64 = 1 << 20;

/// Serves the link's `/`. A mount that has served before must get the same user on the same host.
pub fn connect(mount: &Mount, link: &Link, sftp: Sftp) {
    mount.connect(sftp, LinkHost(link.clone()));
}

/// Starts an SFTP session and looks `path` up, with no round trip of its own.
pub async fn probe(
    link: &Link,
    path: &[u8],
) -> Result<(Sftp, Result<Attrs, SftpError>), LinkError> {
    let (sftp, mut opening) = Sftp::unconnected();
    let found = sftp.stat(path);
    let stream = link.sftp(&opening.take()).await?;
    opening.connect(stream);
    Ok((sftp, found.await))
}

struct LinkHost(Link);

impl LinkHost {
    async fn output(&self, script: &[u8]) -> io::Result<Vec<u8>> {
        let mut process = self.0.command(script).await.map_err(io::Error::other)?;
        let mut output = Vec::new();
        (&mut process.stdout).take(MAX_OUTPUT).read_to_end(&mut output).await?;
        Ok(output)
    }
}

impl Host for LinkHost {
    fn identity(&self) -> BoxFuture<'_, io::Result<Identity>> {
        async {
            let output = self.output(b"id -u && id -g && id -G").await?;
            let ids: Option<Vec<u32>> =
                output.fields().map(|id| id.to_str().ok()?.parse().ok()).collect();
            match ids.as_deref() {
                Some(&[uid, gid, ref groups @ ..]) => {
                    Ok(Identity { uid, gid, groups: groups.into() })
                }
                _ => Err(io::Error::other("`id` did not print numbers")),
            }
        }
        .boxed()
    }

    fn folders(&self, top: Vec<u8>) -> BoxFuture<'_, Vec<Vec<u8>>> {
        async move {
            let script = call(include_str!("folders.sh"), [&top]);
            let Ok(Ok(output)) = tokio::time::timeout(SURVEY_TIME, self.output(&script)).await
            else {
                return vec![];
            };
            // What follows the last NUL was cut short.
            let paths = output.rsplit_str("\0").skip(1);
            paths.map(|path| [&top, &b"/"[..], path].concat()).collect()
        }
        .boxed()
    }

    fn spare_session(&self, mut opening: Opening) -> BoxFuture<'_, Option<()>> {
        async {
            let stream = self.0.spare_sftp(&opening.take()).await.ok()?;
            opening.connect(stream);
            Some(())
        }
        .boxed()
    }
}
