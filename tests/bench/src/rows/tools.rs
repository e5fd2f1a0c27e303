//! The file tools, on a connection that is already up.

use std::path::Path;
use std::process::Command;

use hopline_harness::{Hopline, LAPTOP};

use super::{Row, Scope, Target};
use crate::measure::{Figure, Figures, HOPLINE, daemon_peak, printing, program, sample, timed};
use crate::mounts::Peer;
use crate::place::{INPUTS, Master, Place};

pub const ROWS: &[Row] = &[
    Row::new("read", "`hopline read` of 4 KB, against `cat` on sshfs", Scope::Files(read))
        .target(Target::Times(2.0)),
    Row::new("write", "`hopline write` of 4 KB, against `tee` on sshfs", Scope::Files(write))
        .target(Target::Times(2.0)),
    Row::new("grep", "`hopline grep` of 1,000 files, against `rg` on sshfs", Scope::Files(grep))
        .target(Target::Times(100.0)),
    Row::new("download", "`hopline cp` of a large file, against `sftp`", Scope::Files(download)),
    Row::new("upload", "`hopline cp` of a large file, against `sftp`", Scope::Files(upload)),
];

/// Each sample has a file of its own, so that no cache answers.
const SMALL_SAMPLES: usize = 9;

/// Measures the same work through Hopline, through sshfs and, for scale, through ControlMaster.
fn three_ways(
    place: &Place,
    ours: impl Fn(&Hopline) -> Figure,
    sshfs: impl Fn(&Path) -> Figure,
    master: impl Fn(&Master) -> Figure,
) -> Figures {
    let hopline = place.hopline();
    Figures {
        hopline: ours(&hopline).with_peak(daemon_peak(&hopline)),
        peers: place.peers(|| {
            let mount = Peer::Sshfs.mount(place);
            vec![sshfs(&mount.inputs()).with_peak(mount.peak())]
        }),
        others: place.peers(|| vec![master(&place.master())]),
    }
}

fn in_folder(folder: &Path, name: &str, arguments: &[&str]) -> Command {
    let mut command = program(name, arguments);
    command.current_dir(folder);
    command
}

fn read(place: &Place) -> Figures {
    place.remote_input("small");
    let reading = |name, command: &dyn Fn(&str) -> Command| {
        sample(name, SMALL_SAMPLES, |index| {
            let file = format!("small/{index}");
            printing(command(&file), &place.remote(&format!("cat {file}")))
        })
    };
    three_ways(
        place,
        |hopline| reading(HOPLINE, &|file| hopline.command(&["read", file])),
        |inputs| reading("sshfs", &|file| in_folder(inputs, "cat", &[file])),
        |master| reading("ControlMaster", &|file| master.ssh(&format!("cat {file}"))),
    )
}

fn write(place: &Place) -> Figures {
    place.remote_input("small");
    let writing = |name: &'static str, command: &dyn Fn(&str) -> Command| {
        sample(name, SMALL_SAMPLES, |index| {
            let (file, content) = (format!("small/{index}"), name.repeat(4096 / name.len()));
            let (elapsed, _) = timed(command(&file), content.as_bytes());
            assert!(place.remote(&format!("cat {file}")) == content, "{name} wrote wrongly");
            elapsed
        })
    };
    three_ways(
        place,
        |hopline| writing(HOPLINE, &|file| hopline.command(&["write", file])),
        |inputs| writing("sshfs", &|file| in_folder(inputs, "tee", &[file])),
        |master| writing("ControlMaster", &|file| master.ssh(&format!("cat >{file}"))),
    )
}

fn grep(place: &Place) -> Figures {
    const PATTERN: &str = "g:filetype_[a-f]";
    place.remote_input("thousand");
    let remote = format!("rg -n '{PATTERN}' thousand");
    let expected = place.remote(&remote);
    // A second search on sshfs would be answered in part from its caches.
    let searching = |name, most, command: &dyn Fn() -> Command| {
        sample(name, most, |_| {
            let (elapsed, output) = timed(command(), b"");
            let found = output.out();
            let is_found = |line: &str| found.contains(line.trim_start_matches("thousand/"));
            let same = found.lines().count() == expected.lines().count();
            assert!(same && expected.lines().all(is_found), "expected {expected} from {output:?}");
            elapsed
        })
    };
    three_ways(
        place,
        |hopline| searching(HOPLINE, 9, &|| hopline.command(&["grep", PATTERN, "thousand"])),
        |inputs| searching("sshfs", 1, &|| in_folder(inputs, "rg", &["-n", PATTERN, "thousand"])),
        |master| searching("ControlMaster", 9, &|| master.ssh(&remote)),
    )
}

fn download(place: &Place) -> Figures {
    place.remote_input("bulk");
    let (expected, copy) = (place.remote("cksum <bulk"), format!("{INPUTS}/copy"));
    let check = || assert_eq!(LAPTOP.root(&format!("cksum <{copy}; rm {copy}")), expected);
    copying(place, ["bulk", &format!("file://{copy}")], &format!("get bulk {copy}"), check)
}

fn upload(place: &Place) -> Figures {
    let bulk = place.local_input("bulk");
    let expected = LAPTOP.root(&format!("cksum <{bulk}"));
    let check = || assert_eq!(place.remote("cksum <copy; rm copy"), expected);
    copying(place, [&format!("file://{bulk}"), "copy"], &format!("put {bulk} copy"), check)
}

fn copying(place: &Place, [from, to]: [&str; 2], sftp: &str, check: impl Fn()) -> Figures {
    let checked = |command, input: &str| {
        let (elapsed, _) = timed(command, input.as_bytes());
        check();
        elapsed
    };
    let hopline = place.hopline();
    let ours = sample(HOPLINE, 3, |_| checked(hopline.command(&["cp", from, to]), ""));
    let peers = place.peers(|| {
        let master = place.master();
        vec![sample("sftp", 3, |_| checked(master.sftp(), sftp))]
    });
    Figures::new(ours.with_peak(daemon_peak(&hopline)), peers)
}
