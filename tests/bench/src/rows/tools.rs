//! The file tools from the command line, on a connection that is already up.

use super::work::{EDIT, FIND, GREP, LS, READ, STAT, WRITE, Work};
use super::{Row, Scope, Target};
use crate::measure::{Figures, HOPLINE};
use crate::place::Place;

pub const ROWS: &[Row] = &[
    row("read", "`hopline read` of 4 KB, against `cat` on sshfs", |at| cli(at, &READ))
        .target(Target::Times(2.0)),
    row("write", "`hopline write` of 4 KB, against `tee` on sshfs", |at| cli(at, &WRITE))
        .target(Target::Times(2.0)),
    row("edit", "`hopline edit` of 4 KB, against `sed -i` on sshfs", |at| cli(at, &EDIT)),
    row("stat", "`hopline stat`, against `stat` on sshfs", |at| cli(at, &STAT)),
    row("ls", "`hopline ls` of 50 files, against `ls` on sshfs", |at| cli(at, &LS)),
    row("find", "`hopline find` in a tree, against `find` on sshfs", |at| cli(at, &FIND)),
    row("grep", "`hopline grep` of 1,000 files, against `rg` on sshfs", |at| cli(at, &GREP))
        .target(Target::Times(100.0)),
];

const fn row(name: &'static str, about: &'static str, measure: fn(&Place) -> Figures) -> Row {
    Row::new(name, about, Scope::Files(measure))
}

fn cli(place: &Place, work: &Work) -> Figures {
    let hopline = place.hopline();
    work.against_peers(place, &hopline, work.on_command_line(place, HOPLINE, &hopline))
}
