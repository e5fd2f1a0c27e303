//! A lost link fails closed, and comes back with one command.

use std::time::Duration;

use super::*;

#[track_caller]
fn assert_everything_is_refused(hopline: &Hopline, hop: &str) {
    for call in [&["exec", "touch ran"][..], &["run", "touch ran"], &["read", "/etc/hostname"]] {
        let answer = hopline.json(call);
        assert_eq!(answer["code"], "workspace_unavailable", "{answer}");
        assert!(answer["error"].to_string().contains(hop), "{answer}");
    }
    assert!(!hopline.cwd().join("ran").exists());
}

/// A person's login is left to its server's own timeouts, as with `ssh`. This stands in for those.
#[track_caller]
fn end_logins_once_nothing_else_is_left(baseline: &Baseline, hosts: &[Host]) {
    let is_login = |trace: &String| {
        let command = trace.splitn(4, ' ').nth(3).unwrap_or_default().trim_end();
        let is_server =
            ["sshd: ", "sshd-session: ", "dropbear -s "].map(|s| command.starts_with(s));
        trace.contains(": process ")
            && (is_server.contains(&true) && !command.contains("root")
                || matches!(command, "-bash --posix" | "-sh" | "cat"))
    };
    let logins = eventually_within(Duration::from_secs(90), || match baseline.leftovers() {
        left if left.iter().all(is_login) => Ok(left),
        left => Err(left.join("\n")),
    });
    for host in hosts {
        let here = format!("{}: process ", host.name);
        let pids = logins.iter().filter_map(|trace| trace.strip_prefix(&here)?.split(' ').next());
        host.root(&format!("kill -HUP {} || :", pids.collect::<Vec<_>>().join(" ")));
    }
}

/// The one slow test: it waits out the keepalives and then the heartbeats, on every kind of link.
/// Meanwhile another daemon sleeps.
#[test]
fn a_silent_cut_leaves_nothing_of_ours_and_a_sleep_keeps_the_login() {
    let helpers = || [CERTS.runs("hopline"), CERTS.runs("sftp-server")];
    let sleeper = Hopline::new().walk(&["ssh certs", "cd /etc; kept=yes"]);
    // The first process of this job exits, and leaves its group with no leader.
    let mut napping = sleeper.attach();
    napping.enter("true | sh -c 'echo $((6 * 7)); read line </dev/tty'").expect("42\n");
    let (daemon, mount) = (sleeper.daemon().expect("a daemon"), sleeper.mount());
    assert_eq!(std::fs::read(mount.join("etc/hostname")).unwrap(), b"certs\n");
    let sleep = LAPTOP.change(&format!("kill -STOP {daemon}"), &format!("kill -CONT {daemon}"));
    let offline = LAPTOP.cut(CERTS);
    assert_eq!(helpers(), [true; 2]);

    let hosts = [BASTION, APP, DB, BUSYBOX, NOFORWARD, BOOKWORM];
    let baseline = Baseline::take(&hosts);
    let hopline = Hopline::new();
    let routes = [
        ("main", &["ssh bastion", "ssh app", "ssh db"][..], "ops@bastion"),
        ("dropbear", &["ssh busybox"], "ops@busybox"),
        ("carried", &["ssh noforward", "ssh bookworm"], "ops@noforward"),
        ("delegated", &["ssh -o IPQoS=ef bookworm"], "ops@bookworm"),
        ("root", &["ssh bastion", "sudo -i"], "ops@bastion"),
        ("dropbear-root", &["ssh busybox", "sudo -i"], "ops@busybox"),
    ];
    let waiting = routes.map(|(terminal, lines, _)| {
        lines.iter().for_each(|line| _ = hopline.call(&["-t", terminal, "run", line]).ok());
        hopline.spawn(&["-t", terminal, "exec", "echo started; sleep 999"])
    });
    waiting.iter().for_each(|job| job.expect("started"));
    let mut seat = hopline.attach();
    seat.enter(r"printf '\033[?1049h\033[?1000h'; cat");
    let modes = TermMode::ALT_SCREEN | TermMode::MOUSE_REPORT_CLICK;
    seat.expect_modes(|now| now.contains(modes));

    let cuts = [BASTION, BUSYBOX, NOFORWARD, BOOKWORM].map(|host| LAPTOP.cut(host));
    for (job, (terminal, _, hop)) in waiting.into_iter().zip(routes) {
        job.finish().refused(&format!("the link to {hop} is lost"));
        assert!(await_loss(&hopline, terminal).contains(hop));
    }
    seat.expect_modes(|now| !now.intersects(modes));
    assert_everything_is_refused(&hopline, "ops@bastion");

    wait_until("the sleeper's helpers are gone", || helpers() == [false; 2]);
    drop((offline, sleep));
    end_logins_once_nothing_else_is_left(&baseline, &hosts);
    baseline.assert_restored();
    drop(cuts);

    napping.enter("").enter("echo kept $kept").expect("kept yes");
    assert_eq!(sleeper.exec("uname -n; pwd"), "certs\n/etc");
    assert_eq!(std::fs::read(mount.join("etc/hostname")).unwrap(), b"certs\n");
}

#[test]
fn the_configs_keepalives_are_used_and_reconnect_restores_the_directory() {
    let quick = "-o ServerAliveInterval=1 -o ServerAliveCountMax=2";
    let hopline =
        Hopline::new().walk(&["ssh bastion", &format!("ssh {quick} app"), "ssh db", "cd /etc"]);
    let cut = BASTION.cut(APP);
    let reason = await_loss(&hopline, "main");
    assert!(reason.contains("deploy@app is lost: the server has not answered for 3 s"), "{reason}");
    assert_everything_is_refused(&hopline, "deploy@app");
    drop(cut);
    drop(APP.reset(BASTION));
    hopline.call(&["reconnect"]).ok();
    assert_eq!(hopline.exec("uname -n; pwd"), "db\n/etc");
}

#[test]
fn reconnect_asks_again_for_a_password() {
    let sshd = BASTION.sshd("PasswordAuthentication yes");
    for options in ["", "-o IPQoS=ef"] {
        let hopline = Hopline::new();
        let mut seat = hopline.attach();
        let login = format!("ssh {options} -l svc {}", sshd.destination());
        converse(&mut seat, &login, &[("password: ", PASSWORD)]);
        hopline.await_uri("ssh://svc@bastion/home/svc");
        drop(LAPTOP.reset(BASTION));
        await_loss(&hopline, "main");

        let reconnect = hopline.spawn(&["reconnect"]);
        seat.expect("password: ");
        seat.enter(PASSWORD);
        reconnect.finish().ok();
        assert_eq!(hopline.exec("id -un"), "svc");
    }
}

#[test]
fn reconnect_can_be_typed_at_the_prompt_that_a_loss_leaves() {
    let hopline = Hopline::new().walk(&["ssh bastion", "ssh app", "cd /usr"]);
    let mut seat = hopline.attach();
    // There is no such program on the bastion, and the laptop's finds the terminal busy with it.
    for (near, far) in [(BASTION, APP), (LAPTOP, BASTION)] {
        drop(near.reset(far));
        await_loss(&hopline, "main");
        seat.expect("any other command");
        seat.enter("hopline reconnect").expect("reconnecting");
        let back = hopline.await_status(|status| status["active"]["state"] != "unavailable");
        assert_eq!(back["active"]["uri"], "ssh://deploy@app/usr");
        assert_eq!(hopline.exec("uname -n"), "app");
    }
}

#[test]
fn reconnect_tells_another_host_key_nothing_whatever_known_hosts_says() {
    let _key = BASTION.change("ssh-keygen -qt ed25519 -N '' -f /etc/ssh/own", "rm /etc/ssh/own*");
    let sshd = BASTION.sshd("HostKey /etc/ssh/own");
    for options in ["", "-o IPQoS=ef"] {
        let lax = "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null";
        let hopline =
            Hopline::new().walk(&[&format!("ssh {options} {lax} {}", sshd.destination())]);
        let restarts = || sshd.log().matches("Server listening on 0.0.0.0").count();
        let (before, logins) = (restarts(), sshd.log().matches("Accepted publickey").count());
        BASTION.root(&format!(
            "rm /etc/ssh/own*; ssh-keygen -qt ed25519 -N '' -f /etc/ssh/own
             kill -HUP $(cat /var/log/sshd-{}/pid)",
            sshd.port
        ));
        wait_until("sshd has its new key", || restarts() > before);
        drop(LAPTOP.reset(BASTION));
        await_loss(&hopline, "main");

        let refusal = hopline.call(&["reconnect"]);
        refusal.refused("cannot reach ops@bastion again");
        assert!(refusal.out().contains("not the host that this route led to"), "{}", refusal.out());
        assert_eq!(sshd.log().matches("Accepted publickey").count(), logins);
        assert_everything_is_refused(&hopline, "ops@bastion");
    }
}

#[test]
fn an_idle_logout_spares_the_hop_beyond_and_strands_its_own() {
    let hopline = Hopline::new().walk(&["ssh bastion", "readonly TMOUT=2; ssh app", "sleep 3"]);
    assert_eq!(hopline.exec("uname -n"), "app");
    hopline.run("readonly TMOUT=1");
    await_loss(&hopline, "main");
    assert_everything_is_refused(&hopline, "deploy@app");
}

#[test]
fn after_a_killed_daemon_nothing_runs_locally_until_reconnect_or_reset() {
    let hopline = Hopline::new().walk(&["ssh bastion", "ssh app", "cd /var"]);
    hopline.kill_daemon();
    assert_everything_is_refused(&hopline, "deploy@app");
    hopline.call(&["reconnect"]).ok();
    assert_eq!(hopline.exec("uname -n; pwd"), "app\n/var");

    hopline.kill_daemon();
    hopline.call(&["reset", "--yes"]).ok();
    assert_eq!(hopline.exec("uname -n"), "laptop");
}

#[test]
fn a_line_that_mentions_exit_does_not_make_a_loss_an_exit() {
    let hopline = Hopline::new().walk(&["ssh -o IPQoS=ef -o ServerAliveInterval=1 bastion"]);
    let line = hopline.spawn(&["run", "echo started; sleep 999 || exit 1"]);
    line.expect("started");
    let _cut = LAPTOP.reset(BASTION);
    line.finish().exits(125);
    assert_everything_is_refused(&hopline, "ops@bastion");
}

#[test]
fn reset_keeps_the_old_terminal_if_the_new_one_does_not_start() {
    let hopline = Hopline::new().dotfile(".bashrc", "[ ! -e ~/broken ] || exit 3\n");
    let hopline = hopline.walk(&["touch ~/broken", "ssh bastion"]);
    assert_ne!(hopline.call(&["reset", "--yes"]).status, 0);
    assert_eq!(hopline.run("uname -n"), "bastion");
}
