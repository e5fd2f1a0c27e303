//! Puts a [`Link`] under a [`Mount`].

use std::io;
use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;
use futures::FutureExt;
use futures::future::BoxFuture;
use hopline_route::{Link, quote};
use hopline_vfs::{Host, Identity, Mount, MountError, Sftp};
use tokio::io::AsyncReadExt;

/// A list of folders that takes longer comes too late to be of use.
const SURVEY_TIME: Duration = Duration::from_secs(2);
const MAX_OUTPUT: u64 = 1 << 20;

/// Mounts the link's `/` at `point`, which this makes. Does not wait for the host.
pub async fn start(point: &Path, link: &Link, sftp: Sftp) -> Result<Mount, MountError> {
    Mount::start(point, sftp, LinkHost(link.clone())).await
}

/// Carries on over `link`, which must lead to the same user on the same host.
pub fn resume(mount: &Mount, link: &Link, sftp: Sftp) {
    mount.resume(sftp, LinkHost(link.clone()));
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
            let script =
                [b"set -- ", &quote(&top)[..], b"\n", include_bytes!("folders.sh")].concat();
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

    fn spare_session(&self) -> BoxFuture<'_, Option<Sftp>> {
        async { self.0.spare_sftp().await.ok().map(Sftp::start) }.boxed()
    }
}
