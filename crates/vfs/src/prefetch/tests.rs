use super::files::may_fetch;
use super::*;
use crate::cache::FRESH;

const FILE: Attrs = Attrs { size: 10, uid: 1, gid: 1, mode: 0o100_644, atime: 0, mtime: 0 };
const FOLDER: Attrs = Attrs { mode: 0o040_755, ..FILE };

/// A policy and its cache, at one moment. Names that end in `/` are folders.
struct Scene {
    policy: Prefetch,
    cache: Cache,
    now: Instant,
}

impl Scene {
    fn new() -> Self {
        Self { policy: Prefetch::default(), cache: Cache::default(), now: Instant::now() }
    }

    fn arrive(&mut self, folder: &str, names: &str) -> String {
        let entries = names.split_whitespace().map(|name| match name.strip_suffix('/') {
            Some(name) => Entry { name: name.into(), attrs: FOLDER },
            None => Entry { name: name.into(), attrs: FILE },
        });
        let listing = Answer::known(Ok(Listing::new(entries.collect())));
        self.cache.listings.insert(folder.into(), listing, self.now);
        paths(self.policy.arrived(&self.cache, &folder.into(), self.now))
    }

    fn list(&mut self, folder: &str, names: &str) -> String {
        self.arrive(folder, names);
        paths(self.policy.listed(&self.cache, &folder.into(), self.now))
    }

    fn open(&mut self, path: &str) -> String {
        paths(self.policy.opened(&self.cache, &path.into(), FILE, self.now))
    }
}

fn paths(fetches: Vec<Fetch>) -> String {
    let paths = fetches.iter().filter_map(|fetch| match fetch {
        Fetch::Listing(path) | Fetch::Content(path, _) => Some(String::from_utf8_lossy(path)),
        _ => None,
    });
    paths.collect::<Vec<_>>().join(" ")
}

#[test]
fn one_listing_is_no_walk_and_a_second_inside_it_is() {
    let mut scene = Scene::new();
    assert_eq!(scene.list("/t", ".git/ a/ b/ c/ file"), "");
    assert_eq!(scene.list("/t/b", "x/"), "/t/b/x /t/c /t/a");
    assert_eq!(scene.arrive("/t/c", "y/"), "/t/c/y");
}

/// Each folder at the top holds one folder, which holds another, as in a tree of translations.
#[test]
fn a_wide_and_deep_walk_seldom_waits() {
    let mut scene = Scene::new();
    let tops: Vec<_> = (0..400).map(|number| format!("{number:03}/")).collect();
    let names = tops.join(" ");
    let inside = |folder: &str| [&names, "in/", "in/", ""][folder.matches('/').count() - 1];
    scene.list("/t", &names);
    // The host has named folders that the walk will come to only much later.
    let far = (0..4000).map(|number| RemotePath::from(&*format!("/t/far/in/{number}"))).collect();
    scene.policy.surveyed(&scene.cache, &"/t".into(), far, scene.now);
    let (mut asked, mut waits) = (String::new(), 0);
    for folder in
        tops.iter().flat_map(|top| ["", "in", "in/in"].map(|rest| format!("/t/{top}{rest}")))
    {
        let path = RemotePath::normalize(folder.as_bytes());
        // As in the cache, a listing has its place from when it is asked for.
        let ask = |scene: &mut Scene, folders: &str| {
            for folder in folders.split_whitespace() {
                let pending = Answer::known(Err(crate::SftpError::Closed));
                scene.cache.listings.insert(folder.into(), pending, scene.now);
            }
        };
        let fetched = paths(scene.policy.opened_folder(&scene.cache, path.clone(), scene.now));
        ask(&mut scene, &fetched);
        asked = format!("{asked} {fetched}");
        if scene.cache.outline(&path, scene.now).is_none() {
            (waits, scene.now) = (waits + 1, scene.now + FRESH / 18);
            for folder in std::mem::take(&mut asked).split_whitespace() {
                let fetched = scene.arrive(folder, inside(folder));
                ask(&mut scene, &fetched);
                asked = format!("{asked} {fetched}");
            }
        }
    }
    assert!(waits < 40, "{waits} of 1,200 folders were waited for");
}

#[test]
fn a_slow_browse_is_no_walk() {
    let mut scene = Scene::new();
    scene.list("/t", "a/ b/");
    scene.now += FRESH;
    assert_eq!(scene.list("/t/a", "x/"), "");
}

#[test]
fn nothing_is_guessed_at_the_root_or_under_proc_sys_and_dev() {
    let mut scene = Scene::new();
    scene.list("/", "dev/ etc/ proc/ sys/");
    assert_eq!(scene.list("/etc", "x/"), "");
    for top in ["/proc", "/sys", "/dev"] {
        let fetched = [
            scene.list(top, "a/ b/ f g h"),
            scene.list(&format!("{top}/a"), "x/"),
            scene.open(&format!("{top}/f")),
            scene.open(&format!("{top}/g")),
        ];
        assert_eq!(fetched.concat(), "");
    }
}

#[test]
fn a_walk_that_the_program_does_not_follow_stops() {
    let mut scene = Scene::new();
    scene.list("/t", "a/ b/");
    let mut waiting: Vec<_> = scene.list("/t/a", "").split_whitespace().map(String::from).collect();
    let mut listed = 0;
    while let Some(folder) = waiting.pop() {
        listed += 1;
        assert!(listed <= FIRST_CREDIT);
        waiting.extend(scene.arrive(&folder, "x/ y/").split_whitespace().map(String::from));
    }
    assert_eq!(listed, FIRST_CREDIT);
}

#[test]
fn a_file_on_a_walk_brings_its_unread_neighbours_on_every_pass() {
    let mut scene = Scene::new();
    for _ in 0..2 {
        scene.list("/t", "a/ b/ top");
        scene.list("/t/a", "1 2 3");
        scene.arrive("/t/b", "4");
        assert_eq!(scene.open("/t/a/1"), "/t/a/2 /t/a/3 /t/b/4 /t/top");
        scene.open("/t/a/2");
        scene.open("/t/a/3");
        scene.now += FRESH;
    }
}

#[test]
fn off_a_walk_it_takes_a_second_file() {
    let mut scene = Scene::new();
    scene.list("/t", "1 2 3");
    assert_eq!([scene.open("/t/1"), scene.open("/t/2")], ["", "/t/3"]);
}

#[test]
fn a_search_for_settings_lists_the_way_there_and_starts_no_walk() {
    let Scene { mut policy, cache, now } = Scene::new();
    let missing = |path: &str| {
        paths(Prefetch::trying(&cache, &path.into(), ["/a/b".into()].into_iter(), now))
    };
    assert_eq!([missing("/a/.ignore"), missing("/a/file")], ["/a / /a/b", ""]);
    for path in ["/a/.ignore", "/a/b", "/a/b/.ignore", "/a/b/c"] {
        policy.looking_up(&cache, &path.into(), now);
    }
    assert_eq!(policy.found(&cache, &"/a/b".into(), now), []);
    assert_eq!(policy.found(&cache, &"/a/b/c".into(), now), []);
}

#[test]
fn reading_git_s_index_starts_a_walk_of_the_work_tree() {
    let mut scene = Scene::new();
    scene.arrive("/t", ".git/ a/ b/");
    assert_eq!(scene.open("/t/.git/index"), "/t/a /t/b");
}

#[test]
fn a_group_s_file_is_guessed_only_after_one_just_like_it() {
    let (path, shadow) = ("/etc/shadow".into(), Attrs { mode: 0o100_640, gid: 42, ..FILE });
    assert!(!may_fetch(&path, &shadow, &FILE));
    assert!(may_fetch(&path, &shadow, &shadow));
    let key = Attrs { mode: 0o100_600, ..FILE };
    assert!(!may_fetch(&path, &key, &key));
}
