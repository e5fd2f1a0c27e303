//! Local programs on the mount. `crates/vfs/tests` goes through the operations one by one.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use hopline_harness::*;

/// Exists on the bastion alone.
const WORK: &str = "/srv/mount-test";

struct Desk {
    hopline: Hopline,
    /// [`WORK`], through the mount.
    work: PathBuf,
    _folder: Undo,
}

impl Desk {
    fn new() -> Self {
        Self::after(&["ssh bastion"])
    }

    fn after(lines: &[&str]) -> Self {
        let _folder =
            BASTION.change(&format!("install -d -o ops {WORK}"), &format!("rm -r {WORK}"));
        let hopline = Hopline::new().walk(lines).walk(&[&format!("cd {WORK}")]);
        Self { work: hopline.mount().join(&WORK[1..]), hopline, _folder }
    }

    /// Runs a local script that stands in the mount.
    fn local(&self, script: &str) -> Output {
        let work = quote(&self.work.to_string_lossy());
        self.hopline.sh(&format!("set -eo pipefail; export LC_ALL=C; cd {work}\n{script}"))
    }
}

fn is_mounted(path: &std::path::Path) -> bool {
    std::fs::read_to_string("/proc/mounts")
        .expect("the mount table")
        .contains(&*path.to_string_lossy())
}

#[test]
fn git_works_from_both_sides() {
    let desk = Desk::new();
    let git = "git -c user.name=test -c user.email=test@localhost";
    desk.local(&format!(
        "git init -q repo; cd repo; mkdir src; seq 999 >src/a; ln -s src/a link
         git add .; {git} commit -qm one; git switch -qc other; git mv src lib; {git} commit -qm two
         git gc -q; git clone -q . ../clone; git fsck --strict"
    ))
    .ok();
    assert_eq!(
        desk.hopline.exec("cd clone && git fsck --strict && git status -s && git log --format=%s"),
        "two\none"
    );

    desk.hopline.exec("echo more >>repo/lib/a");
    assert_eq!(desk.local("git -C repo status -s").ok(), " M lib/a");
}

#[test]
fn vim_keeps_the_owner_and_mode_of_another_user_s_file() {
    let desk = Desk::after(&["ssh bastion", "sudo -i"]);
    desk.hopline.exec("echo old >conf; chown ops:svc conf; chmod 640 conf");
    desk.local(
        "vim -u NONE -N -es -c 'set writebackup backupcopy=auto' -c 's/old/new/' -c wq conf",
    )
    .ok();
    assert_eq!(
        desk.hopline.exec("ls -A; stat -c '%U:%G %a' conf; cat conf"),
        "conf\nops:svc 640\nnew"
    );
}

#[test]
fn rsync_and_tar_copy_a_tree_exactly() {
    let desk = Desk::new();
    let describe =
        "find . -mindepth 1 -printf '%p %y %m %l %Ts\\n' -type f -exec cksum {} + | LC_ALL=C sort";
    let original = desk.hopline.sh(&format!(
        "mkdir -p tree/a/b; cd tree; seq 200000 >a/large; : >empty; echo x >a/b/run; ln -s a/b/run link
         chmod 755 a/b/run; chmod 444 empty; find . -exec touch -hd @1000000 {{}} +; {describe}"
    ));
    let tree = desk.hopline.cwd().join("tree").display().to_string();
    let again = desk.local(&format!(
        "rsync -a {tree}/ synced; mkdir untarred; tar -C synced -c . | tar -C untarred -xp
         rsync -aci {tree}/ synced"
    ));
    assert_eq!(again.ok(), "");
    for copy in ["synced", "untarred"] {
        assert_eq!(desk.hopline.exec(&format!("cd {copy}; {describe}")), original.ok(), "{copy}");
    }
}

#[test]
fn a_compiler_builds_there_but_nothing_runs_from_there() {
    let desk = Desk::new();
    desk.hopline.exec("echo '#define N 7' >n.h; printf '#include \"n.h\"\nint n = N;' >m.c");
    desk.local("tcc -c m.c; cp /bin/true .").ok();
    desk.local("./true").exits(126);
    desk.hopline.exec("mv m.o local.o && tcc -c m.c && cmp m.o local.o && ./true");
}

#[test]
fn a_shared_mapping_reads_and_writes() {
    let desk = Desk::new();
    desk.hopline.exec("printf 'before' >f");
    let script = "import mmap; f = open('f', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[:] = m[:].upper(); m.flush()";
    desk.local(&format!("python3 -c {}", quote(script))).ok();
    assert_eq!(desk.hopline.exec("cat f"), "BEFORE");
}

#[test]
fn what_a_command_job_or_tool_changed_shows_as_soon_as_it_has_ended() {
    let desk = Desk::new();
    let seen = desk.local(
        "hopline run 'echo one >f'; cat f
         hopline run 'echo two >f'; cat f
         hopline exec 'echo six >f'; cat f
         echo ten | hopline write f >/dev/null; cat f
         hopline job wait $(hopline job start 'echo end >f') >/dev/null; cat f
         ls; hopline exec 'mv f g'; ls",
    );
    assert_eq!(seen.ok(), "one\ntwo\nsix\nten\nend\nf\ng");
}

#[test]
fn a_full_disk_and_a_denied_path_are_errors_and_mv_crosses_disks() {
    let _disk = BASTION.disk("/srv/small", "size=1m,mode=1777");
    let desk = Desk::new();
    let fails = |script: &str, cause: &str| {
        let output = desk.local(script);
        assert!(output.exits(1).err().contains(cause), "{output:?}");
    };
    assert_eq!(
        desk.local("mkdir d; echo moved >d/f; mv d ../small; cat ../small/d/f; ls").ok(),
        "moved"
    );
    fails("head -c 2M /dev/zero >big; cp big ../small", "No space left on device");
    fails("cp big ../../etc/", "Permission denied");
    fails("chmod 666 ../../etc/passwd", "Operation not permitted");
    fails("rmdir ../small/d", "Directory not empty");
}

#[test]
fn links_lead_to_the_host_s_files_and_odd_names_survive() {
    let desk = Desk::new();
    desk.hopline.exec("ln -s /etc/hostname a; ln -s ../../../../../../../../../../etc/hostname b");
    assert_eq!(desk.local("cat a b").ok(), "bastion\nbastion");
    desk.local(r#"echo odd >$'-caf\xe9\n$x"\''"#).ok();
    assert_eq!(BASTION.root(&format!("cat {WORK}/-caf*")), "odd");
}

#[test]
fn a_frozen_link_can_be_interrupted_and_the_mount_survives_reconnect() {
    let desk = Desk::new();
    desk.hopline.exec("truncate -s 5G huge; echo kept >f");
    let mount = desk.hopline.mount();
    let mut unsaved = File::create(desk.work.join("unsaved")).unwrap();
    let reader = || {
        let mut command = desk.hopline.program("bash");
        command.args(["-c", "exec <huge; head -c1 >/dev/null; echo reading; exec cat >/dev/null"]);
        let reader = Running::start(command.current_dir(&desk.work), b"");
        reader.expect("reading");
        reader
    };
    let (impatient, patient) = (reader(), reader());

    let cut = LAPTOP.cut(BASTION);
    impatient.interrupt();
    assert_eq!(impatient.finish().err(), "");
    let saved = unsaved.write_all(b"never arrives");
    drop((LAPTOP.reset(BASTION), cut));
    patient.finish_within(Duration::from_secs(90)).exits(1);
    assert!(saved.and_then(|()| unsaved.sync_all()).is_err());
    assert_eq!(std::fs::read_dir(&mount).unwrap_err().to_string(), "Host is down (os error 112)");

    desk.hopline.await_status(|status| status["active"]["state"] == "unavailable");
    desk.hopline.call(&["reconnect"]).ok();
    assert_eq!(desk.hopline.mount(), mount);
    assert_eq!(desk.local("cat f").ok(), "kept");
}

#[test]
fn leaving_unmounts_even_with_a_process_inside() {
    let desk = Desk::new();
    desk.hopline.exec("echo kept >f");
    let (mount, _inside) = (desk.hopline.mount(), File::open(&desk.work).unwrap());
    desk.hopline.run("exit");
    wait_until("the mount is gone", || !is_mounted(&mount) && !mount.exists());
    assert_eq!(BASTION.read(&format!("{WORK}/f")), b"kept\n");
}

#[test]
fn a_killed_daemon_s_mount_goes_by_itself() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let mount = hopline.mount();
    hopline.kill_daemon();
    wait_until("the mount is gone", || !is_mounted(&mount) && !mount.exists());
}

#[test]
fn a_stale_mount_never_looks_empty_and_the_next_daemon_reclaims_it() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let (mount, daemon) = (hopline.mount(), hopline.daemon().unwrap());
    hopline.sh(&format!("kill -9 $(pgrep -P {daemon} -f hopline-unmount)")).ok();
    hopline.kill_daemon();
    assert_eq!(std::fs::read_dir(&mount).unwrap_err().kind(), std::io::ErrorKind::NotConnected);

    hopline.call(&["server", "start"]).ok();
    wait_until("the mount is gone", || !is_mounted(&mount) && !mount.exists());
}

#[test]
fn without_fuse_everything_else_works() {
    let _closed = LAPTOP.change("chmod 600 /dev/fuse", "chmod 666 /dev/fuse");
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    assert!(hopline.status()["active"]["mount"].is_null());
    assert_eq!(hopline.call(&["read", "/etc/hostname"]).ok(), "bastion");
}

#[test]
fn a_busybox_host_is_mounted_too() {
    let hopline = Hopline::new().walk(&["ssh busybox"]);
    assert_eq!(std::fs::read_to_string(hopline.mount().join("etc/hostname")).unwrap(), "busybox\n");
}

#[test]
fn a_mount_takes_little_memory_however_many_came_before() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let megabytes = || Usage::of(hopline.daemon().unwrap()).megabytes;
    let before = megabytes();
    for line in ["exit", "ssh bastion", "sudo -i", "exit", "ssh app", "ssh db", "sudo -i"] {
        hopline.run(line);
    }
    // Three more are mounted now, and a buffer that is resident in full takes 16 MiB for each.
    assert!(megabytes() < before + 16.0, "from {before} to {} MB", megabytes());
}

#[test]
fn path_leads_to_the_workspace_s_directory_or_is_refused() {
    let hopline = Hopline::new().walk(&["cd /usr"]);
    assert_eq!(hopline.json(&["path"])["path"], "/usr");
    let hopline = hopline.walk(&["ssh bastion", "cd /etc"]);
    assert_eq!(hopline.sh(r#"cat "$(hopline path)/hostname""#).ok(), "bastion");
    hopline.kill_daemon();
    assert_eq!(hopline.json(&["path"])["code"], "workspace_unavailable");
}
