use std::io::Write;
use std::process::{Child, Stdio};

use super::*;

#[test]
fn a_write_makes_its_folders_and_obeys_the_umask() {
    everywhere(|place| {
        place.run("umask 027");
        let content = noise(3 << 20);
        place.write("a/b/new", &content).ok();
        assert!(place.content("a/b/new") == content);
        assert_eq!(
            place.there("stat -c %a:%U a/b a/b/new"),
            format!("750:{0}\n640:{0}", place.user)
        );

        place.write("a/b/new", "").ok();
        assert_eq!(place.content("a/b/new"), b"");
    });
}

#[test]
fn a_write_keeps_all_but_the_content() {
    everywhere(|place| {
        place.root("mkdir closed; for f in closed/f theirs source bound; do echo longer >$f; done");
        place.root("chmod 666 closed/f theirs source; mount --bind source bound");
        place.there("echo longer | tee script linked target; chmod 4751 script; ln linked twin");
        place.there("ln -s target link; ln -s made/later dangling");
        let describe = "stat -c '%n %A %h %u %g' script linked link closed/f theirs bound";
        let before = place.root(describe);
        for (name, seen_in) in [
            ("script", "script"),
            ("linked", "twin"),
            ("link", "target"),
            ("dangling", "made/later"),
            ("closed/f", "closed/f"),
            ("theirs", "theirs"),
            ("bound", "source"),
        ] {
            place.write(name, "new").ok();
            assert_eq!(place.content(seen_in), b"new", "{name}");
        }
        assert_eq!(place.root(describe), before);
        assert_eq!(place.litter(), "");
    });
}

#[test]
fn root_keeps_the_owner_acl_and_attributes_and_replaces_in_one_step() {
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i"]);
    let place = Place::enter(&hopline, BASTION, "root");
    place.root(
        r#"echo old | tee acl plain; chown svc:ops acl plain; setfacl -m u:ops:r,g::- acl
           python3 -c 'import os; os.setxattr("acl", "user.note", b"kept")'
           setfacl -d -m u:svc:rw ."#,
    );
    let describe =
        r#"getfacl acl plain; python3 -c 'import os; print(os.getxattr("acl", "user.note"))'"#;
    let (before, inode) = (place.root(describe), place.root("stat -c %i acl"));
    for name in ["acl", "plain", "new"] {
        place.write(name, "new").ok();
    }
    assert_eq!(place.root(describe), before);
    assert_ne!(place.root("stat -c %i acl"), inode);
    assert!(place.root("getfacl new").contains("user:svc:rw-"));
}

#[test]
fn a_write_that_cannot_be_made_leaves_the_old_content() {
    everywhere(|place| {
        place.there("echo old | tee small/f small/linked locked; ln small/linked small/twin; chmod 444 locked");
        // In a folder that the user cannot write, the disk fills up while the file itself is written.
        place.root("mkdir closed small/closed; echo old >small/closed/f; chmod 666 small/closed/f");
        for name in ["small/f", "small/linked", "small/closed/f", "small/new/f"] {
            let answer = place.call_with_input(&["write", name, "--json"], noise(2 << 20));
            assert_eq!(answer.exits(125).json()["code"], "no_space", "{name}");
        }
        assert_eq!(place.refusal(&["write", "locked"]), "permission_denied");
        assert_eq!(place.refusal(&["write", "closed/new"]), "permission_denied");
        assert_eq!(
            place.root("cat small/f small/twin small/closed/f locked"),
            "old\nold\nold\nold"
        );
        assert_eq!(place.root("echo $(ls -A small)"), "closed f linked twin");
        assert_eq!(place.litter(), "");
    });
}

/// Starts a write whose input stays open, and waits until a part of it is on the host.
pub(super) fn half_write(place: &Place) -> Child {
    place.there("echo old >f");
    let mut command = place.command(&["write", "f"]);
    let mut writer = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().expect("hopline");
    writer.stdin.as_mut().expect("a pipe").write_all(&noise(1 << 20)).expect("a reader");
    wait_until("a part is staged", || {
        !place.root("find . -type f -name '.hopline-*' -size +1").is_empty()
    });
    writer
}

#[test]
fn a_killed_writer_leaves_the_old_content() {
    everywhere(|place| {
        let mut writer = half_write(place);
        writer.kill().unwrap();
        writer.wait().unwrap();
        wait_until("the staged file is gone", || place.litter().is_empty());
        assert_eq!(place.content("f"), b"old\n");
    });
}

#[test]
fn a_cut_link_leaves_the_old_content() {
    for host in [BASTION, BUSYBOX] {
        let hopline = Hopline::new().walk(&[&format!("ssh {}", host.name)]);
        let place = Place::enter(&hopline, host, "ops");
        let mut writer = half_write(&place);
        drop(LAPTOP.reset(host));
        assert_eq!(writer.wait().unwrap().code(), Some(125));
        wait_until("the staged file is gone", || place.litter().is_empty());
        assert_eq!(place.content("f"), b"old\n");
        assert_eq!(place.refusal(&["write", "f"]), "workspace_unavailable");
    }
}

#[test]
fn a_write_in_place_that_fails_midway_is_undone() {
    everywhere(|place| {
        // The folder is closed, so the content is staged on another disk and fills this one later.
        place.root("mkdir small/closed; seq 50000 >small/closed/f; chmod 666 small/closed/f");
        place.root("touch -t 200001010000 small/closed/f mark");
        let describe = "stat -c '%i %s %a %u' small/closed/f; md5sum small/closed/f";
        let before = place.root(describe);
        let answer = place.call_with_input(&["write", "small/closed/f", "--json"], noise(2 << 20));
        assert_eq!(answer.exits(125).json()["code"], "no_space");
        assert_eq!(place.root("find small -type f -newer mark"), "small/closed/f", "it had begun");
        assert_eq!(place.root(describe), before);
        assert_eq!(place.litter(), "");
    });
}

#[test]
fn a_fifo_beside_the_staged_file_is_not_taken_for_the_backup() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let place = Place::enter(&hopline, BASTION, "ops");
    place.there("touch f; ln f twin");
    let mut writer = half_write(&place);
    // Nobody reads these, so a write that opened one would never end.
    place.root("for f in $(find . -name '.hopline-*'); do mkfifo -m 666 ${f##*/}.old; done");
    drop(writer.stdin.take());
    wait_until("the write ends", || writer.try_wait().unwrap().is_some());
    assert!(writer.wait().unwrap().success());
    assert!(place.content("twin") == noise(1 << 20));
}

#[test]
fn a_default_acl_shows_nobody_the_content_of_a_private_file() {
    let other = BASTION.user("bash");
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let place = Place::enter(&hopline, BASTION, "ops");
    place.there("umask 077; echo old | tee f secret; ln f twin");
    place.root(&format!("setfacl -d -m u:{}:rx .", other.name));
    // Whenever dd flushes, the staged file is full, and so is the backup if there is one.
    let probe = format!(
        "#!/bin/sh\n/usr/bin/dd.real \"$@\" || exit\nsudo -u {} grep -rs . {FOLDER} >>/tmp/seen\n\
         echo flushed >>/tmp/seen",
        other.name
    );
    let _dd = BASTION.change(
        &format!("cd /usr/bin; mv dd dd.real; echo {} >dd; chmod 755 dd", quote(&probe)),
        "mv /usr/bin/dd.real /usr/bin/dd; rm -f /tmp/seen",
    );
    place.write("f", "small").ok();
    place.write("secret", "large\n".repeat(300_000)).ok();
    place.call(&["cp", "f", "copy"]).ok();
    assert_eq!(place.root("sort -u /tmp/seen"), "flushed");
    assert_eq!(place.root("cat twin copy; stat -c %a copy"), "smallsmall600");
    assert_eq!(place.litter(), "");
}

/// fs.protected_regular is one setting for the whole machine, which a test may not change. The
/// kernel also refuses to open a running program, and that shows whether it was asked.
#[test]
fn in_a_sticky_folder_root_replaces_only_what_it_may_open() {
    let other = BASTION.user("bash");
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i"]);
    let place = Place::enter(&hopline, BASTION, "root");
    place.root("mkdir -m 1777 sticky; mkdir plain; cp /bin/sleep sticky; cp /bin/sleep plain");
    place.root(&format!("chown {} */sleep", other.name));
    let _running = BASTION.change(
        &format!("cd {FOLDER}; for f in */sleep; do setsid $f 600 & echo $! >>pids; done"),
        &format!("kill $(cat {FOLDER}/pids)"),
    );
    wait_until("both run", || BASTION.runs("sticky/sleep 600") && BASTION.runs("plain/sleep 600"));
    place.write("sticky/sleep", "new").refused("busy");
    place.write("plain/sleep", "new").ok();
    assert_eq!(place.root("cmp sticky/sleep /bin/sleep && cat plain/sleep"), "new");
}
