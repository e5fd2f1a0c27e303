//! Targets of `cp` and `write` that were meant for another machine than the one that they name.
//!
//! Both make missing folders, so they would succeed, in the wrong place.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hopline_workspace::{Error, printable};

use super::subject;
use crate::cli::{Cli, Pin};
use crate::ops::files::Stat;

const CODE: &str = "invalid_path";

pub async fn check_target(cli: &Cli, pin: &Pin, to: &OsStr) -> Result<(), Error> {
    let shown = printable(to.as_encoded_bytes());
    if names_a_host(to.as_encoded_bytes()) {
        let message = format!(
            "{shown} is written as for scp; leave out the host, since a plain path is in the \
             Active Workspace. For a file of that name, write ./{shown}"
        );
        return Err(Error::new(CODE, message));
    }
    let stat = async |path: &Path| {
        cli.call(&Stat { subject: subject(cli, pin, path.into()), follow: false }).await
    };
    // What the caller's shell puts in for `$PWD` and `~`.
    let folders = ["PWD", "HOME"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    for folder in folders.filter(|it| it.is_absolute() && it.parent().is_some() && it.is_dir()) {
        if Path::new(to).starts_with(&folder)
            && stat(&folder).await.is_err_and(|error| error.code == Error::NOT_FOUND)
        {
            // A missing terminal has that code too.
            stat(Path::new("/")).await?;
            let message = format!(
                "{} is a folder on this machine and not in the Active Workspace, so nothing was \
                 written; for this machine write file://{shown}, and for the home there a quoted '~'",
                printable(folder.as_os_str().as_encoded_bytes())
            );
            return Err(Error::new(CODE, message));
        }
    }
    Ok(())
}

/// `host:`, `host:/…`, `host:~…` or `user@host:…`. A name such as `backup-12:30` is none of them.
fn names_a_host(path: &[u8]) -> bool {
    path.split_once_str(":").is_some_and(|(host, rest)| {
        let is_path = matches!(rest.first(), None | Some(b'/' | b'~'));
        !host.contains(&b'/') && !rest.starts_with(b"//") && (is_path || host.contains(&b'@'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_scp_users_write_names_a_host() {
        for path in ["app:", "app:/tmp/", "app:~/x", "root@app:x", "file:/tmp"] {
            assert!(names_a_host(path.as_bytes()), "{path}");
        }
        for path in ["./app:", "/a@b:c", "backup-12:30", "file:///x", "ssh://root@app/x:", "a@b"] {
            assert!(!names_a_host(path.as_bytes()), "{path}");
        }
    }
}
