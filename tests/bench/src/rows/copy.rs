//! `hopline cp`, on a connection that is already up.

use std::process::Command;

use hopline_harness::LAPTOP;

use super::{Row, Scope};
use crate::measure::{Figures, HOPLINE, daemon_peak, program, sample, timed};
use crate::place::{INPUTS, Master, Place};

pub const ROWS: &[Row] = &[
    Row::new("download", "`hopline cp` of a large file, against `sftp`", Scope::Files(download)),
    Row::new("upload", "`hopline cp` of a large file, against `sftp`", Scope::Files(upload)),
    Row::new("download-tree", "`hopline cp -r`, against `ssh | tar`", Scope::Files(download_tree)),
    Row::new("upload-tree", "`hopline cp -r`, against `tar | ssh`", Scope::Files(upload_tree)),
];

/// A peer's name, and its command with that command's input.
type Peer<'a> = (&'static str, &'a dyn Fn(&Master) -> (Command, String));

fn download(place: &Place) -> Figures {
    let sftp = |master: &Master| (master.sftp(), format!("get bulk {INPUTS}/copy"));
    downloading(place, "bulk", ("sftp", &sftp))
}

fn upload(place: &Place) -> Figures {
    let sftp = |master: &Master| (master.sftp(), format!("put {INPUTS}/bulk copy"));
    uploading(place, "bulk", ("sftp", &sftp))
}

const PACK: &str = "tar -c -C tree .";
const UNPACK: &str = "tar -x --one-top-level=copy";

fn download_tree(place: &Place) -> Figures {
    let tar = |master: &Master| pipeline(&format!("{} {PACK} | {UNPACK}", master.prefix()));
    downloading(place, "tree", ("tar", &tar))
}

fn upload_tree(place: &Place) -> Figures {
    let tar = |master: &Master| pipeline(&format!("{PACK} | {} {UNPACK}", master.prefix()));
    uploading(place, "tree", ("tar", &tar))
}

fn pipeline(script: &str) -> (Command, String) {
    (program("sh", &["-c", &format!("cd {INPUTS}; {script}")]), String::new())
}

fn sum(path: &str) -> String {
    format!("find {INPUTS}/{path} -type f | LC_ALL=C sort | xargs -d '\\n' cat | cksum")
}

fn sum_and_remove_copy() -> String {
    format!("{}; rm -r {INPUTS}/copy", sum("copy"))
}

fn downloading(place: &Place, input: &str, peer: Peer) -> Figures {
    place.remote_input(input);
    let expected = place.remote(&sum(input));
    let check = || assert_eq!(LAPTOP.root(&sum_and_remove_copy()), expected);
    copying(place, [input, &format!("file://{INPUTS}/copy")], peer, check)
}

fn uploading(place: &Place, input: &str, peer: Peer) -> Figures {
    let path = place.local_input(input);
    let expected = LAPTOP.root(&sum(input));
    let check = || assert_eq!(place.remote(&sum_and_remove_copy()), expected);
    copying(place, [&format!("file://{path}"), "copy"], peer, check)
}

fn copying(place: &Place, [from, to]: [&str; 2], (name, peer): Peer, check: impl Fn()) -> Figures {
    let checked = |(command, input): (Command, String)| {
        let (elapsed, _) = timed(command, input.as_bytes());
        check();
        elapsed
    };
    let hopline = place.hopline();
    let ours =
        sample(HOPLINE, 3, |_| checked((hopline.command(&["cp", "-r", from, to]), String::new())));
    let peers = place.peers(|| {
        let master = place.master();
        vec![sample(name, 3, |_| checked(peer(&master)))]
    });
    Figures::new(ours.with_peak(daemon_peak(&hopline)), peers)
}
