//! Local programs on the mount. Every sample is cold: it has a new login and a new mount.

use std::path::Path;

use hopline_harness::LAPTOP;

use super::{Row, Scope, Target};
use crate::measure::{Figures, HOPLINE, daemon_peak, printing, program, sample, sample_fully};
use crate::mounts::{Load, Peer, inputs_under};
use crate::place::Place;

pub const ROWS: &[Row] = &[
    row("mount-find", "`find` over a tree", find, 5.0),
    row("mount-tar", "`tar` of a source tree", tar, 8.0),
    row("mount-rg", "`rg` over a source tree", rg, 8.0),
    row("mount-git", "`git status` of a source tree", git_status, 4.0),
    row("mount-copy", "`cp -r` of small files onto the mount", copy_in, 2.0),
    row("mount-read", "`cat` of a large file", large_read, 2.0),
    row("mount-write", "`cp` of a large file onto the mount", large_write, 1.5),
];

const fn row(
    name: &'static str,
    about: &'static str,
    measure: fn(&Place) -> Figures,
    ratio: f64,
) -> Row {
    let row = Row::new(name, about, Scope::Files(measure)).target(Target::Times(ratio));
    Row { target_with_no_delay: Some(Target::Times(1.0)), ..row }
}

fn find(place: &Place) -> Figures {
    reading(place, Load::SmallFiles, "tree", "find tree | LC_ALL=C sort | cksum", "")
}

fn tar(place: &Place) -> Figures {
    let script = "tar --sort=name --exclude=.git -c source | tar -x -O | cksum";
    reading(place, Load::SmallFiles, "source", script, "")
}

fn rg(place: &Place) -> Figures {
    reading(place, Load::SmallFiles, "source", "rg -c import source | LC_ALL=C sort", "")
}

fn git_status(place: &Place) -> Figures {
    // git rewrites the index with the mount's inode numbers, which would spare the next run its work.
    let script = "git -c safe.directory='*' -C source status --porcelain";
    reading(place, Load::SmallFiles, "source", script, "cp source.index source/.git/index")
}

fn large_read(place: &Place) -> Figures {
    let figures = reading(place, Load::Bulk, "bulk", "cat bulk | cksum", "");
    // The same bytes on a connection that is as new, with no file system in the way.
    let bare = |_| {
        let master = place.master();
        let script = format!("{} cat bulk | cksum", master.prefix());
        printing(program("sh", &["-c", &script]), &place.remote("cat bulk | cksum"))
    };
    Figures { others: place.peers(|| vec![sample("ControlMaster cat", 3, bare)]), ..figures }
}

fn copy_in(place: &Place) -> Figures {
    writing(place, Load::SmallFiles, "few")
}

fn large_write(place: &Place) -> Figures {
    writing(place, Load::Bulk, "bulk")
}

/// `script` must print on the mount what it prints on the remote host. `restore` runs there after it.
fn reading(place: &Place, load: Load, input: &str, script: &str, restore: &str) -> Figures {
    place.remote_input(input);
    let expected = place.remote(&format!("{script}\n{restore}"));
    contest(place, load, |inputs| {
        let elapsed = run_in(inputs, script, &expected);
        place.remote(restore);
        elapsed
    })
}

/// The copy must be whole on the remote host as soon as `cp` has ended.
fn writing(place: &Place, load: Load, input: &str) -> Figures {
    let sum = |path: &str| format!("find {path} -type f | LC_ALL=C sort | xargs cat | cksum");
    let original = place.local_input(input);
    let expected = LAPTOP.root(&sum(&original));
    contest(place, load, |inputs| {
        let elapsed = run_in(inputs, &format!("cp -r {original} copy"), "");
        assert_eq!(place.remote(&format!("{}; rm -r copy", sum("copy"))), expected);
        elapsed
    })
}

fn run_in(folder: &Path, script: &str, expected: &str) -> f64 {
    let mut command = program("bash", &["-o", "pipefail", "-c", script]);
    // Every contender has looked up the folder itself before the clock starts.
    assert!(folder.is_dir(), "{} is missing", folder.display());
    command.current_dir(folder);
    printing(command, expected)
}

fn contest(place: &Place, load: Load, work: impl Fn(&Path) -> f64) -> Figures {
    let cold = |name, take: &dyn Fn() -> (f64, f64)| {
        let mut highest = 0.0_f64;
        let take = |_| {
            let (elapsed, peak) = take();
            highest = highest.max(peak);
            elapsed
        };
        let figure = match place.is_near() && !place.options.large {
            true => sample_fully(name, 7, take),
            false => sample(name, 5, take),
        };
        figure.with_peak(highest)
    };
    let ours = cold(HOPLINE, &|| {
        let hopline = place.hopline();
        (work(&inputs_under(&hopline.mount())), daemon_peak(&hopline))
    });
    let theirs = |peer: Peer| {
        cold(peer.name(), &|| {
            let mount = peer.mount(place);
            (work(&mount.inputs()), mount.peak())
        })
    };
    let peers = Peer::contenders(load, place.options.quick);
    Figures::new(ours, place.peers(|| peers.into_iter().map(theirs).collect()))
}
