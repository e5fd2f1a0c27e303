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
fn half_write(place: &Place) -> Child {
    place.there("echo old >f");
    let mut command = place.command(&["write", "f"]);
    let mut writer = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().expect("hopline");
    writer.stdin.as_mut().expect("a pipe").write_all(&noise(1 << 20)).expect("a reader");
    wait_until("a part is staged", || !place.root("find . -name '.hopline-*' -size +1").is_empty());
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
