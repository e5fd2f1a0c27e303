use serde_json::{Value, json};
use tempfile::tempdir;

use super::*;

/// As a release that had no roll wrote it.
const FORMAT_1: &str = r#"{"version":1,"reserved":3000,"trails":{"web":{"id":2004,"steps":[{
    "stop":{"user":"ops","host":"bastion","kind":"in-process"},
    "command":["ssh","bastion"],"from":"/home/dev","pin":null}],"cwd":"/etc"}}}"#;

/// One life of a daemon, which ends as if killed.
fn daemon<T>(folder: &Path, life: impl AsyncFnOnce(Arc<Store>) -> T) -> T {
    let store = Store::open(folder, || ["guessed".to_owned()].into()).unwrap();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(life(store))
}

fn remote() -> Option<Trail> {
    serde_json::from_str::<Routes>(FORMAT_1).unwrap().trails.remove("web")
}

/// The terminals whose trails the next daemon finds lost.
fn lost(folder: &Path) -> Vec<String> {
    daemon(folder, async |store| {
        let trails = &store.state.lock().routes.trails;
        trails.iter().filter(|(_, trail)| trail.is_lost()).map(|(name, _)| name.clone()).collect()
    })
}

fn reboot(folder: &Path) {
    let mut roll: Value = json_file::read(&folder.join(ROLL), VERSION).unwrap().unwrap();
    roll["boot"] = json!("an earlier one");
    json_file::write(&folder.join(ROLL), &roll).unwrap();
}

#[test]
fn format_1_opens_whole() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join(ROUTES), FORMAT_1).unwrap();
    daemon(folder.path(), async |store| {
        assert_eq!(store.new_id(), WorkspaceId(3001));
        let trails = json!(store.state.lock().routes.trails);
        assert_eq!(trails, serde_json::from_str::<Value>(FORMAT_1).unwrap()["trails"]);
    });
}

#[test]
fn no_id_comes_again_whatever_is_left_of_the_routes() {
    let folder = tempdir().unwrap();
    let (folder, mut last) = (folder.path(), WorkspaceId(0));
    for left in [Some(""), None, Some("\0\0\0"), Some(FORMAT_1), None] {
        daemon(folder, async |store| {
            assert!(store.new_id() > last);
            last = (0..2 * ID_BLOCK).map(|_| store.new_id()).max().unwrap();
        });
        match left {
            Some(left) => fs::write(folder.join(ROUTES), left).unwrap(),
            None => fs::remove_file(folder.join(ROUTES)).unwrap(),
        }
    }
}

#[test]
fn damage_with_no_roll_skips_every_likely_id_and_strands_the_likely_terminals() {
    for damaged in [ROUTES, ROLL] {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join(damaged), "").unwrap();
        assert_eq!(lost(folder.path()), ["guessed"]);
        assert!(daemon(folder.path(), async |store| store.new_id()) > WorkspaceId(1 << 40));
    }
}

#[test]
fn no_trail_means_local_unless_the_machine_went_down_under_the_daemon() {
    for (closed, rebooted) in [(false, false), (true, true), (false, true)] {
        let folder = tempdir().unwrap();
        daemon(folder.path(), async |store| {
            for terminal in ["local", "remote", "stopped"] {
                store.enrol(terminal).await;
            }
            store.set_trail("remote", remote());
            store.forget("stopped").await;
            if closed {
                store.close().await;
            }
        });
        if rebooted {
            reboot(folder.path());
        }
        let expected = if rebooted && !closed { &["local"][..] } else { &[] };
        // The doubt outlasts a further restart.
        assert_eq!([lost(folder.path()), lost(folder.path())], [expected; 2]);
    }
}

#[test]
fn a_trail_that_could_not_be_saved_is_lost_and_not_local() {
    let folder = tempdir().unwrap();
    let draft = folder.path().join(ROUTES).with_extension("new");
    daemon(folder.path(), async |store| {
        store.enrol("web").await;
        fs::create_dir(&draft).unwrap();
        store.set_trail("web", remote());
    });
    fs::remove_dir(draft).unwrap();
    assert_eq!(lost(folder.path()), ["web"]);
}

#[test]
fn a_hop_leaves_the_synced_file_alone() {
    let folder = tempdir().unwrap();
    daemon(folder.path(), async |store| {
        fs::remove_file(folder.path().join(ROLL)).unwrap();
        store.new_id();
        store.set_trail("web", remote());
    });
    assert!(!folder.path().join(ROLL).exists());
}
