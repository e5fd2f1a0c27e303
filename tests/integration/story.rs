//! The main job, end to end: a person types their way through hops and switches, and the agent's
//! commands, files and mount follow.

use std::fs;

use hopline_harness::*;

const CHAIN: [Host; 3] = [BASTION, APP, DB];

/// A line that a person types, and where it leads.
struct Step {
    line: &'static str,
    user: &'static str,
    host: Host,
    home: &'static str,
}

impl Step {
    fn login(&self) -> String {
        format!("{}@{}", self.user, self.host.name)
    }

    fn uri(&self) -> String {
        format!("ssh://{}{}", self.login(), self.home)
    }
}

#[test]
fn three_hops_and_a_switch_are_followed_in_and_out() {
    walk(&[
        Step { line: "ssh bastion", user: "ops", host: BASTION, home: "/home/ops" },
        Step { line: "ssh app", user: "deploy", host: APP, home: "/home/deploy" },
        Step { line: "ssh db", user: "dba", host: DB, home: "/home/dba" },
        Step { line: "sudo -i", user: "root", host: DB, home: "/root" },
    ]);
}

#[test]
fn a_hop_under_a_switch_uses_the_switched_users_key() {
    let _only_root_may = APP.preserve("/home/deploy/.ssh/authorized_keys");
    APP.root("sed -i /ops@bastion/d /home/deploy/.ssh/authorized_keys");
    walk(&[
        Step { line: "ssh bastion", user: "ops", host: BASTION, home: "/home/ops" },
        Step { line: "sudo -i", user: "root", host: BASTION, home: "/root" },
        Step { line: "ssh app", user: "deploy", host: APP, home: "/home/deploy" },
        Step { line: "sudo -u svc -i", user: "svc", host: APP, home: "/home/svc" },
    ]);
}

fn walk(steps: &[Step]) {
    let (remote, local) = (Baseline::take(&CHAIN), Baseline::take(&[LAPTOP]));
    let hopline = Hopline::new();
    let start = format!("file://{}", hopline.cwd().display());
    let mut terminal = hopline.attach();
    terminal.expect("dev@laptop");
    hopline.await_uri(&start);

    let mut route = Vec::new();
    for step in steps {
        terminal.enter(step.line);
        route.push(step.login());
        assert_eq!(hopline.await_uri(&step.uri())["active"]["route"], serde_json::json!(route));
        the_agent_is_at(&hopline, step);
    }
    only_the_daemon_carries_traffic(&hopline);
    no_private_key_left_its_host(&hopline);

    for step in steps.iter().rev().skip(1) {
        terminal.enter("exit");
        hopline.await_uri(&step.uri());
        assert_eq!(hopline.exec("echo $(id -un)@$(hostname)"), step.login());
    }
    terminal.enter("exit");
    assert!(hopline.await_uri(&start)["active"]["mount"].is_null());
    assert_eq!(hopline.exec("hostname; pwd"), format!("laptop\n{}", hopline.cwd().display()));

    // All of this is checked while the daemon still runs, and before the harness tidies up.
    remote.assert_restored();
    wait_until("nothing is mounted", || !LAPTOP.root("cat /proc/mounts").contains(" fuse"));
    terminal.detach();
    hopline.call(&["server", "stop"]).ok();
    let sandbox = hopline.home().parent().unwrap().display().to_string();
    eventually(|| {
        let mut left = local.leftovers();
        left.retain(|trace| !trace.starts_with(&format!("laptop: file {sandbox}")));
        if left.is_empty() { Ok(()) } else { Err(left.join("\n")) }
    });
}

/// Commands, file tools and the mount all act as that user, on that host, in that directory.
fn the_agent_is_at(hopline: &Hopline, step: &Step) {
    let Step { user, host, home, .. } = step;
    assert_eq!(hopline.exec("id -un; hostname; pwd"), format!("{user}\n{}\n{home}", host.name));
    assert_eq!(hopline.call(&["read", "/etc/hostname"]).ok(), host.name);

    let mounted_home = hopline.mount().join(&home[1..]);
    let bytes = b"caf\xe9\0\r\n";
    hopline.call_with_input(&["write", "by-tool"], bytes).ok();
    assert_eq!(host.read(&format!("{home}/by-tool")), bytes);
    assert_eq!(fs::read(mounted_home.join("by-tool")).unwrap(), bytes);

    fs::write(mounted_home.join("by-mount"), bytes).unwrap();
    assert_eq!(hopline.call(&["read", "by-mount"]).stdout, bytes);

    let owners = host.root(&format!("cd {home}; stat -c %U by-tool by-mount; rm by-tool by-mount"));
    assert_eq!(owners, format!("{user}\n{user}"));
}

fn only_the_daemon_carries_traffic(hopline: &Hopline) {
    for host in [LAPTOP, BASTION, APP, DB] {
        let clients = host.try_root("pgrep -a -x 'ssh|sshfs|sftp|scp'");
        assert_eq!(clients.exits(1).out(), "");
    }
    let connections = LAPTOP.root("ss -H -t -n -p state established");
    assert_eq!(connections.lines().count(), 1, "{connections}");
    assert!(connections.contains(&format!("pid={},", hopline.daemon().unwrap())), "{connections}");
}

/// Searches the other hosts' files, and the daemon's memory, for each key.
fn no_private_key_left_its_host(hopline: &Hopline) {
    let owners =
        [(LAPTOP, "/home/dev"), (BASTION, "/home/ops"), (BASTION, "/root"), (APP, "/home/deploy")];
    let keys = owners.map(|(host, home)| (host, format!("{home}/.ssh/id_ed25519")));
    let all: Vec<u8> = keys.iter().flat_map(|(host, path)| host.read(path)).collect();

    for host in [LAPTOP, BASTION, APP, DB] {
        let daemon = hopline.daemon().filter(|_| host == LAPTOP).map(|pid| pid.to_string());
        let search = quote(include_str!("story/find_keys.py"));
        let script = format!("python3 -c {search} {}", daemon.unwrap_or_default());
        let found = host.root_with_input(&script, &all).ok();

        // Finding each key in its own place shows that the search works.
        let own = keys.iter().enumerate().filter(|(_, (owner, _))| *owner == host);
        let own: Vec<_> = own.map(|(number, (_, path))| format!("{number} {path}")).collect();
        // The daemon signs with the laptop's key itself.
        let found: Vec<_> = found.lines().filter(|line| *line != "0 memory").collect();
        assert_eq!(found, own, "on {}", host.name);
    }
}
