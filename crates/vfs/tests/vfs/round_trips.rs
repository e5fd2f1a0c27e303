//! What common work costs, cold, counted in round trips and not in time.

use std::fs;

use crate::rig::Rig;
use crate::server::{OPEN, READ};

/// 26 folders, three deep, with five files each.
fn tree() -> Rig {
    let rig = Rig::distant();
    for folder in 0..18 {
        let path = rig.host.join(format!("a{}/b{}/c{}", folder / 9, folder / 3 % 3, folder % 3));
        fs::create_dir_all(&path).unwrap();
        for folder in path.ancestors().take(3) {
            (0..5).for_each(|file| fs::write(folder.join(format!("f{file}")), "text\n").unwrap());
        }
    }
    rig
}

#[test]
fn a_walk_costs_round_trips_by_depth_not_by_folder() {
    let rig = tree();
    rig.assert_round_trips(14, || assert_eq!(rig.sh("find . | wc -l"), "157\n"));
}

#[test]
fn reading_a_tree_costs_little_more_than_walking_it() {
    let rig = tree();
    rig.assert_round_trips(24, || assert_eq!(rig.sh("tar c . | tar xO | wc -l"), "130\n"));
}

#[test]
fn a_small_file_is_copied_in_with_two() {
    let rig = Rig::distant();
    rig.assert_round_trips(28, || {
        fs::remove_dir_all(rig.host.join("d")).ok();
        rig.sh("mkdir d; for f in 0 1 2 3 4 5 6 7 8 9; do cp /etc/passwd d/$f; done");
    });
}

#[test]
fn a_deep_path_that_was_used_before_is_checked_in_one() {
    let rig = tree();
    rig.assert_round_trips(1, || assert!(rig.near.join("a1/b1/c1/f1").is_file()));
}

#[test]
fn a_folder_too_large_to_stay_fresh_is_gone_through_in_strides() {
    let rig = Rig::distant();
    rig.job("seq 3000 | xargs touch");
    rig.assert_round_trips(60, || drop(rig.sh("seq 3000 | LC_ALL=C sort | xargs stat")));
    rig.assert_round_trips(20, || drop(rig.sh("seq 3000 | LC_ALL=C sort | xargs stat")));
}

#[test]
fn a_look_at_one_file_fetches_little_else() {
    let rig = tree();
    rig.job("truncate -s 1G a0/huge");
    rig.sh("ls a0; head -c1 a0/huge");
    assert_eq!(rig.asked(OPEN, ""), 1);
    assert!(rig.wire.heard.borrow().iter().filter(|request| request[0] == READ).count() <= 2);
}
