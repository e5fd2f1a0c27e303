//! What each operation on the mount promises.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};

use bstr::ByteSlice;
use rustix::fs::OFlags;
use rustix::io::Errno;

use crate::rig::{Rig, errno, eventually, pattern};
use crate::server::{DATA, NAME, OPEN, STATUS, WRITE, Wire};

fn contents(file: &File) -> String {
    let mut buffer = [0; 64];
    let length = file.read_at(&mut buffer, 0).unwrap();
    buffer[..length].to_str_lossy().into()
}

#[test]
fn a_rewrite_of_the_same_size_and_time_shows_once_the_job_has_ended() {
    let rig = Rig::new();
    rig.job("echo one >f; touch -d @1000 f");
    let open = File::open(rig.near.join("f")).unwrap();
    for word in ["two", "six", "ten"] {
        contents(&open);
        rig.job(&format!("echo {word} >f; touch -d @1000 f"));
        assert_eq!(contents(&open).trim(), word);
        assert_eq!(rig.sh("cat f").trim(), word);
    }
}

#[test]
fn the_kernel_keeps_no_attributes_past_an_invalidation() {
    let rig = Rig::new();
    for size in 0..50 {
        fs::write(rig.host.join("f"), vec![0; size]).unwrap();
        rig.invalidate();
        assert_eq!(fs::metadata(rig.near.join("f")).unwrap().len(), size as u64);
    }
}

#[test]
fn any_other_change_shows_by_itself_even_in_an_open_file() {
    let rig = Rig::new();
    rig.job("echo one >f; touch -d @1000 f");
    let open = File::open(rig.near.join("f")).unwrap();
    assert_eq!((contents(&open), rig.sh("ls")), ("one\n".into(), "f\n".into()));
    crate::rig::sh(&rig.host, "echo two >f; touch -d @1000 f g");
    eventually(|| contents(&open) == "two\n");
    eventually(|| rig.sh("ls") == "f\ng\n");
}

#[test]
fn a_file_that_grew_since_its_lookup_is_not_cut_short() {
    let rig = Rig::new();
    rig.job("echo a >f");
    fs::metadata(rig.near.join("f")).unwrap();
    fs::write(rig.host.join("f"), "longer now").unwrap();
    assert_eq!(fs::read_to_string(rig.near.join("f")).unwrap(), "longer now");
}

#[test]
fn a_file_that_the_host_just_removed_can_be_created() {
    let rig = Rig::new();
    rig.sh("echo old >f; echo old >g; stat f g");
    crate::rig::sh(&rig.host, "rm f g");
    assert_eq!(rig.sh("echo new >f; cat f"), "new\n");
    assert_eq!(errno(File::open(rig.near.join("g"))), Some(Errno::NOENT));
}

#[test]
fn an_open_file_stays_itself_when_its_name_is_removed_or_replaced() {
    let rig = Rig::new();
    rig.job("echo old >replaced; echo gone >removed");
    let replaced = File::open(rig.near.join("replaced")).unwrap();
    let removed = File::options().read(true).write(true).open(rig.near.join("removed")).unwrap();
    rig.sh("rm removed");
    rig.job("echo newer >n; mv n replaced");

    assert_eq!(rig.sh("ls -A; cat replaced"), "replaced\nnewer\n");
    assert_eq!(contents(&replaced), "old\n");
    assert_ne!(
        replaced.metadata().unwrap().ino(),
        rig.near.join("replaced").metadata().unwrap().ino()
    );
    removed.write_all_at(b"still here", 0).unwrap();
    removed.set_len(5).unwrap();
    assert_eq!((contents(&removed), removed.metadata().unwrap().nlink()), ("still".into(), 0));
}

#[test]
fn inode_numbers_survive_renames_and_invalidation() {
    let rig = Rig::new();
    rig.job("mkdir d; touch d/f");
    let before = rig.sh("stat -c %i d d/f");
    rig.sh("mv d/f d/g; mv d e");
    rig.job("echo more >>e/g");
    assert_eq!(rig.sh("stat -c %i e e/g"), before);
}

#[test]
fn a_hard_link_is_one_file_until_the_host_parts_the_names() {
    let rig = Rig::new();
    assert_eq!(
        rig.sh("echo a >a; ln a b; [ a -ef b ]; echo b >>b; cat a; stat -c %h a"),
        "a\nb\n2\n"
    );
    rig.job("[ a -ef b ]; rm b; echo parted >b");
    assert_eq!(rig.sh("cat a b; [ ! a -ef b ]"), "a\nb\nparted\n");
}

#[test]
fn modes_times_and_appends_reach_the_host() {
    let rig = Rig::new();
    rig.sh("echo 1 >f; ln -s f l; chown $(id -u) f; chmod 640 f; touch -hd @500 l; sync f");
    let mut appending = File::options().append(true).open(rig.near.join("f")).unwrap();
    crate::rig::sh(&rig.host, "echo 2 >>f");
    appending.write_all(b"3\n").unwrap();
    rig.sh("touch -md @2000 f; touch -ad @1000 f");
    assert_eq!(
        rig.job("stat -c '%a %X %Y' f; stat -c %Y l; cat f"),
        "640 1000 2000\n500\n1\n2\n3\n"
    );
    assert_eq!(rig.sh("stat -fc '%b %S' ."), rig.job("stat -fc '%b %S' ."));
}

#[test]
fn failures_have_their_true_errno() {
    let rig = Rig::new();
    rig.sh("mkdir full empty; touch full/f");
    let at = |name: &str| rig.near.join(name);
    assert_eq!(errno(fs::remove_dir(at("full"))), Some(Errno::NOTEMPTY));
    assert_eq!(errno(fs::rename(at("empty"), at("full"))), Some(Errno::NOTEMPTY));
    assert_eq!(errno(fs::metadata(at(&"n".repeat(300)))), Some(Errno::NAMETOOLONG));

    // Made behind the mount's back, so that it is the server that refuses.
    rig.sh("ls");
    crate::rig::sh(&rig.host, "mkdir d; touch f");
    assert_eq!(errno(fs::create_dir(at("d"))), Some(Errno::EXIST));
    assert_eq!(errno(File::create_new(at("f"))), Some(Errno::EXIST));

    let other_disk = tempfile::tempdir_in("/dev/shm").unwrap();
    let far = rig.mount.path().join(other_disk.path().strip_prefix("/").unwrap()).join("f");
    assert_eq!(errno(fs::rename(at("f"), &far)), Some(Errno::XDEV));
    assert_eq!(errno(fs::hard_link(at("f"), &far)), Some(Errno::XDEV));
}

#[test]
fn a_refused_write_is_reported_by_fsync_and_by_close() {
    let rig = Rig::over(Wire { server_arguments: &["-P", "write"], ..Wire::default() });
    let mut file = File::create(rig.near.join("f")).unwrap();
    file.write_all(b"lost").unwrap();
    assert_eq!(errno(file.sync_all()), Some(Errno::ACCESS));
    assert_eq!(errno(file.write_all(b"more")), Some(Errno::ACCESS));
    for flag in [OFlags::SYNC, OFlags::DSYNC] {
        let mut file = File::options()
            .write(true)
            .custom_flags(flag.bits() as i32)
            .open(rig.near.join("f"))
            .unwrap();
        assert_eq!(errno(file.write(b"lost")), Some(Errno::ACCESS));
    }
    assert!(rig.sh("LC_ALL=C cp /etc/passwd copy 2>&1 || true").contains("Permission denied"));
}

#[test]
fn a_server_without_posix_rename_still_renames() {
    let rig = Rig::over(Wire { server_arguments: &["-P", "posix-rename"], ..Wire::default() });
    rig.sh("echo a >a");
    rig.wire.tamper_with(|reply| {
        if reply[4] == STATUS && reply[12] == 3 {
            reply[12] = 8;
        }
    });
    assert_eq!(rig.sh("mv a b; ls; cat b"), "b\na\n");
}

#[test]
fn no_symlink_leads_out_of_the_mount() {
    let rig = Rig::new();
    let up = "../".repeat(20);
    rig.job(&format!(
        "ln -s /etc/passwd absolute; ln -s {up}etc/passwd chain; ln -s / root
         ln -s root/../../etc/passwd winding; ln -s ../files/absolute plain"
    ));
    for link in ["absolute", "chain", "winding", "plain", "root/etc/passwd"] {
        assert_eq!(
            rig.near.join(link).canonicalize().unwrap(),
            rig.mount.path().join("etc/passwd")
        );
    }
    assert_eq!(rig.sh("readlink plain; cp -P absolute copy"), "../files/absolute\n");
    assert_eq!(rig.job("readlink copy"), "/etc/passwd\n");
}

#[test]
fn odd_names_and_three_hundred_open_files_round_trip() {
    let rig = Rig::new();
    let odd: [&[u8]; 5] = [b"caf\xe9", b"two\nlines", b"$x", b"'\"", b"-rf"];
    let names = (0..300).map(|index| [odd[index % 5], index.to_string().as_bytes()].concat());
    let mut names: Vec<_> = names.map(|name| OsStr::from_bytes(&name).to_owned()).collect();
    let files: Vec<_> =
        names.iter().map(|name| File::create(rig.near.join(name)).unwrap()).collect();
    for (mut file, name) in files.into_iter().zip(&names) {
        file.write_all(name.as_bytes()).unwrap();
    }
    rig.invalidate();
    for name in &names {
        assert_eq!(fs::read(rig.host.join(name)).unwrap(), name.as_bytes());
        assert_eq!(fs::read(rig.near.join(name)).unwrap(), name.as_bytes());
    }
    names.sort();
    let listed = fs::read_dir(&rig.near).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(listed.collect::<Vec<_>>(), names);
}

#[test]
fn proc_files_are_read_whole_and_endless_ones_are_refused() {
    let rig = Rig::new();
    let proc = rig.mount.path().join("proc");
    assert_eq!(fs::read(proc.join("version")).unwrap(), fs::read("/proc/version").unwrap());
    assert!(File::open(proc.join("kmsg")).is_err());
}

#[test]
fn guesses_take_no_secrets_and_nothing_but_regular_files() {
    let rig = Rig::new();
    rig.job("for f in a b c key; do echo $f >$f; done; chmod 600 key; mkfifo pipe; ln -s a link");
    rig.job("mkdir .ssh; for f in a b id; do echo $f >.ssh/$f; done");
    eventually(|| {
        rig.invalidate();
        rig.sh("ls . .ssh; cat a b .ssh/a .ssh/b");
        rig.asked(OPEN, "c") > 0
    });
    assert_eq!(["key", "pipe", "link", ".ssh/id"].map(|name| rig.asked(OPEN, name)), [0; 4]);
}

#[test]
fn a_large_file_goes_out_over_several_sessions_and_comes_back_intact() {
    let (rig, data) = (Rig::distant(), pattern(40 << 20));
    let mut file =
        File::options().create_new(true).read(true).write(true).open(rig.near.join("f")).unwrap();
    let mut length = 0;
    while length == 0 || !rig.spare.heard.borrow().iter().any(|request| request[0] == WRITE) {
        file.write_all(&data).unwrap();
        length += data.len();
    }
    file.write_all_at(b"over the end", length as u64 - 12).unwrap();
    assert_eq!(file.metadata().unwrap().len(), length as u64);
    drop(file);
    let mut expected = data.repeat(length / data.len());
    expected[length - 12..].copy_from_slice(b"over the end");
    assert!(fs::read(rig.host.join("f")).unwrap() == expected);
    assert!(fs::read(rig.near.join("f")).unwrap() == expected);
}

#[test]
fn spare_sessions_never_write_to_a_file_that_took_the_name() {
    let (rig, data) = (Rig::distant(), pattern(24 << 20));
    let mut file = File::create(rig.near.join("f")).unwrap();
    crate::rig::sh(&rig.host, "mv f moved; echo other >f");
    file.write_all(&data).unwrap();
    drop(file);
    assert_eq!(fs::read(rig.host.join("f")).unwrap(), b"other\n");
    assert!(fs::read(rig.host.join("moved")).unwrap() == data);
}

#[test]
fn short_reads_are_not_taken_for_the_end() {
    let (rig, data) = (Rig::new(), pattern(700_000));
    fs::write(rig.host.join("large"), &data).unwrap();
    fs::write(rig.host.join("small"), &data[..50_000]).unwrap();
    rig.wire.tamper_with(|reply| {
        if reply[4] == DATA && reply.len() > 10_013 {
            reply.truncate(10_013);
            reply[..4].copy_from_slice(&10_009_u32.to_be_bytes());
            reply[9..13].copy_from_slice(&10_000_u32.to_be_bytes());
        }
    });
    assert!(fs::read(rig.near.join("large")).unwrap() == data);
    assert!(fs::read(rig.near.join("small")).unwrap() == data[..50_000]);
}

#[test]
fn a_broken_listing_is_an_error_and_the_mount_goes_on() {
    let rig = Rig::new();
    rig.job("mkdir d; touch d/..%x; echo fine >f");
    rig.wire.tamper_with(|reply| {
        if reply[4] == NAME {
            *reply = reply.replace("..%", "../");
        }
    });
    assert_eq!(errno(fs::read_dir(rig.near.join("d")).unwrap().next().unwrap()), Some(Errno::IO));
    let mut text = String::new();
    File::open(rig.near.join("f")).unwrap().read_to_string(&mut text).unwrap();
    assert_eq!(text, "fine\n");
}
