use super::*;

const DESCRIBE: &str = r#"find . -exec stat -c '%n %A' {} + | LC_ALL=C sort; find . -type f -exec cat {} + | wc -c; readlink link"#;

fn local(place: &Place, name: &str) -> String {
    format!("file://{}/{name}", place.cwd().display())
}

#[test]
fn a_tree_goes_there_and_back() {
    everywhere(|place| {
        place
            .sh(r#"umask 022; rm -rf tree back; mkdir -p tree/{empty,a/b}; cd tree; ln -s /etc/hostname link
                   seq 200000 >a/b/long; echo >$'-caf\xe9\n$x'; echo >run; chmod 755 run"#)
            .ok();
        let copied = place.json(&["cp", "-r", &local(place, "tree"), "."]);
        assert_eq!(copied["path"], format!("{FOLDER}/tree"));
        assert_eq!(copied["files"], 4);
        place.call(&["cp", "-r", "tree", "new/twin"]).ok();
        place.call(&["cp", "-r", "new/twin", &local(place, "back")]).ok();
        let describe = |name| place.sh(&format!("cd {name}; {DESCRIBE}")).ok();
        assert_eq!(describe("back"), describe("tree"));

        place.call(&["cp", &local(place, "tree/run"), "bin/"]).ok();
        assert_eq!(place.there("stat -c %a bin/run"), "755");
        place.call(&["cp", "tree", "other"]).refused("-r");
        place.call(&["cp", "-r", "tree", "tree/a"]).refused("into itself");
    });
}

#[test]
fn a_copy_merges_into_what_is_there_or_changes_nothing() {
    everywhere(|place| {
        place.there("mkdir -p from/d to/d; echo new | tee from/d/f from/g; echo old | tee to/d/f to/own; chmod 600 to/d/f");
        place.there("mkdir to/g");
        assert_eq!(place.refusal(&["cp", "-r", "from/.", "to"]), "conflict");
        place.there("rmdir to/g; echo >from/secret; chmod 0 from/secret");
        assert_eq!(place.refusal(&["cp", "-r", "from/.", "to"]), "permission_denied");
        place.call(&["cp", "-r", "from/.", "to"]).refused("secret");
        place.there("rm -f from/secret; mkdir big; seq 400000 >big/f");
        assert_eq!(place.refusal(&["cp", "-r", "big", "small"]), "no_space");
        assert_eq!(place.there("cat to/d/f; ls -A small"), "old");

        place.there("mkfifo from/fifo");
        assert!(place.call(&["cp", "-r", "from/.", "to"]).exits(0).err().contains("fifo"));
        assert_eq!(place.there("cat to/d/f to/g to/own; stat -c %a to/d/f"), "new\nnew\nold\n600");
        assert_eq!(place.litter(), "");
    });
}

#[test]
fn a_link_from_one_copy_does_not_lead_the_next_outside() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let place = Place::enter(&hopline, BASTION, "ops");
    let (target, outside) = (local(&place, "target"), hopline.cwd().join("outside"));
    place.sh("mkdir outside; echo mine >outside/f").ok();
    place.there(&format!("mkdir t; ln -s {0} t/d; ln -s {0}/f t/f", outside.display()));
    place.call(&["cp", "-r", "t", &target]).ok();

    place.there("rm t/d t/f; mkdir t/d; echo theirs | tee t/d/f t/f");
    for from in ["t/.", "t/d", "t/f"] {
        assert_eq!(place.refusal(&["cp", "-r", from, &target]), "conflict", "{from}");
    }
    assert_eq!(place.sh("cat outside/*").ok(), "mine");
}

#[test]
fn a_server_that_lists_a_path_outside_is_refused() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let place = Place::enter(&hopline, BASTION, "ops");
    place.there("mkdir t; echo >f; cd t; tar -cPf ../lie.tar . ../f");
    let _tar = BASTION.put("/usr/bin/tar", format!("#!/bin/sh\nexec cat {FOLDER}/lie.tar\n"));
    place.call(&["cp", "-r", "t", &local(&place, "target")]).refused("../f is outside");
    assert_eq!(place.sh("ls -A").ok(), "");
}

#[test]
fn a_copy_shows_progress_on_a_terminal() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let place = Place::enter(&hopline, BASTION, "ops");
    place.there("truncate -s 3M f");
    let mut terminal = Pty::spawn(place.command(&["cp", "f", &local(&place, "f")]));
    terminal.expect("/3.00 MiB");
    assert_eq!(terminal.finish(), 0);
}

#[test]
fn with_one_session_to_spare_tools_queue_and_none_hangs() {
    let sshd = BASTION.sshd("MaxSessions 3");
    let hopline = Hopline::new().walk(&[&format!("ssh {}", sshd.destination())]);
    let place = Place::enter(&hopline, BASTION, "ops");
    place.sh("for n in 1 2 3 4 5 6; do echo $n | hopline write f$n & done; wait").ok();
    assert_eq!(place.call(&["grep", "."]).ok().lines().count(), 6);
    place.call(&["cp", "f1", &local(&place, "f")]).ok();
    place.call(&["cp", "f1", "g"]).ok();
    place.there("truncate -s 1G large");
    place.call(&["cp", "large", "g"]).refused("MaxSessions");
    assert_eq!(place.call(&["read", "g"]).ok(), "1");
}

#[test]
fn a_target_that_was_meant_for_another_machine_is_refused() {
    let hopline = Hopline::new().dotfile(".bashrc", "").walk(&["ssh bastion"]);
    let place = Place::enter(&hopline, BASTION, "ops");
    place.there("echo log >log");
    let here = place.cwd().display().to_string();
    for target in ["~/", "~/logs/", "$PWD", "$PWD/log"] {
        place.sh(&format!("hopline cp log {target}")).refused("write file:///");
    }
    place.sh("echo x | hopline write ~/x").refused("write file:///");
    assert_eq!(place.refusal(&["cp", "log", "bastion:/tmp/"]), "invalid_path");
    assert_eq!(place.there(&format!("ls; ls -d {here} 2>/dev/null || :")), "log\nsmall");

    place.call(&["cp", "log", "./bastion:"]).ok();
    place.sh(&format!("cd /var/tmp; hopline cp log {FOLDER}/new/")).ok();
    assert_eq!(place.there("cat bastion: new/log"), "log\nlog");
}
