use super::*;

#[test]
fn a_path_has_one_meaning() {
    let _home = BASTION.put("/home/ops/note", "at home");
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let place = Place::enter(&hopline, BASTION, "ops");
    let read = |path: &str| place.call(&["read", path]).ok();
    place.there("echo remote >'a b'");
    std::fs::write(hopline.cwd().join("a b"), "local").unwrap();

    assert_eq!(read("a b"), "remote");
    assert_eq!(read(&format!("{FOLDER}/a b")), "remote");
    assert_eq!(read(&format!("ssh://ops@bastion{FOLDER}/a%20b")), "remote");
    assert_eq!([read("~/note"), read("~ops/note")], ["at home"; 2]);
    assert_eq!(read(&format!("file://{}/a b", hopline.cwd().display())), "local");
    assert_eq!(place.refusal(&["read", &format!("{}/a b", hopline.cwd().display())]), "not_found");
    place.call(&["read", "ssh://root@bastion/etc/hostname"]).refused("ssh://ops@bastion");

    // The folder that the shell stands in is not needed for other paths.
    place.run("mkdir gone; cd gone; rmdir ../gone");
    assert_eq!(read("~/note"), "at home");
}

#[test]
fn every_tool_refuses_a_workspace_that_its_caller_has_not_seen() {
    let hopline = Hopline::new().walk(&["true"]);
    let seen = hopline.status()["active"]["id"].to_string();
    hopline.run("ssh bastion");
    let place = Place::enter(&hopline, BASTION, "ops");
    place.there("echo a >f");
    for call in [
        "read f",
        "write f",
        "edit f --old a --new b",
        "ls",
        "stat f",
        "find f",
        "grep a",
        "cp f g",
    ] {
        let arguments: Vec<_> = call.split(' ').chain(["--expect", &seen]).collect();
        assert_eq!(place.refusal(&arguments), "workspace_changed", "{call}");
    }
    assert_eq!(place.there("cat f; ls"), "a\nf\nsmall");
}

#[test]
fn the_mount_shows_what_a_tool_changed_at_once() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let place = Place::enter(&hopline, BASTION, "ops");
    let mounted = || std::fs::read_to_string(hopline.mount().join(&FOLDER[1..]).join("f")).unwrap();
    place.there("printf a >f; printf d >g");
    assert_eq!(mounted(), "a");
    place.write("f", "b").ok();
    assert_eq!(mounted(), "b");
    place.call(&["edit", "f", "--old", "b", "--new", "c"]).ok();
    assert_eq!(mounted(), "c");
    place.call(&["cp", "g", "f"]).ok();
    assert_eq!(mounted(), "d");
}
