//! A followed hop feels like `ssh`.

use super::*;

/// The same login, made each way.
const LOGINS: [(&str, &str); 2] = [("bastion", IN_PROCESS), ("-o IPQoS=ef bastion", DELEGATED)];

#[test]
fn size_modes_and_status_are_those_of_ssh() {
    let mut both = SideBySide::new();
    both.each("stty erase ^H -ixon intr ^G");
    for (args, kind) in LOGINS {
        both.enter(args, &[], "ops@bastion", kind);
        both.same("echo $TERM $0 $LANG; stty -g");
        for (rows, columns) in [(31, 97), (40, 120)] {
            for seat in &mut both.seats {
                seat.resize(rows, columns);
                wait_until("the size arrives", || {
                    ask(seat, "stty size") == format!("{rows} {columns}")
                });
            }
        }
        for seat in &mut both.seats {
            seat.enter("exit 7").expect("onnection to bastion closed.");
            seat.expect("$ ");
            seat.enter("echo status $?.").expect("status 7.");
        }
        both.hopline.await_status(|status| status["active"]["route"] == serde_json::json!([]));
    }
}

#[test]
fn the_message_of_the_day_is_shown_once_unless_hushed() {
    let _motd = BASTION.put("/etc/motd", "mind the gap\n");
    let mut both = SideBySide::new();
    for (args, kind) in LOGINS {
        for shown in both.enter(args, &[], "ops@bastion", kind) {
            assert_eq!(shown.matches("mind the gap").count(), 1, "{shown}");
        }
        both.leave();
    }
    let _hush = BASTION.put("/home/ops/.hushlogin", "");
    assert_eq!(
        both.visit("bastion", &[], "ops@bastion").map(|shown| shown.contains("gap")),
        [false; 2]
    );
}

#[test]
fn lines_typed_ahead_reach_the_new_host() {
    let mut both = SideBySide::new();
    for (args, _) in LOGINS {
        for seat in &mut both.seats {
            seat.send(format!("ssh {args}\recho on-$(uname -n).\rssh app\recho on-$(uname -n).\r"));
            seat.expect("on-bastion.");
            seat.expect("on-app.");
        }
        both.hopline.await_uri("ssh://deploy@app/home/deploy");
        both.leave();
        both.leave();
    }
}

#[test]
fn escapes_end_the_hop_that_they_count_out() {
    let mut both = SideBySide::new();
    both.enter("bastion", &[], "ops@bastion", IN_PROCESS);
    both.enter("app", &[], "deploy@app", IN_PROCESS);
    for seat in &mut both.seats {
        seat.send("\r~?").expect("terminate connection");
        seat.send("\r~~.").expect("Connection to app closed.");
        seat.expect("ops@bastion:~$ ");
        seat.enter("echo status $?.").expect("status 255.");
    }
    both.hopline.await_uri("ssh://ops@bastion/home/ops");
    both.enter("-e ^B app", &[], "deploy@app", IN_PROCESS);
    for seat in &mut both.seats {
        seat.send("\r\x02.").expect("Connection to app closed.");
        seat.send("\r~.").expect("Connection to bastion closed.");
    }
    let status = both.hopline.await_status(|status| status["active"]["host"] == "laptop");
    assert_eq!(status["active"]["state"], "ready");
}

#[test]
fn an_escape_ends_a_delegated_hop_and_brings_the_agent_back() {
    let mut both = SideBySide::new();
    both.enter("-o IPQoS=ef bastion", &[], "ops@bastion", DELEGATED);
    for seat in &mut both.seats {
        seat.send("\r~.").expect("onnection to bastion closed.");
    }
    let status = both.hopline.await_status(|status| {
        status["foreground"].is_null() && status["active"]["host"] == "laptop"
    });
    assert_eq!(status["active"]["state"], "ready");
}

#[test]
fn a_server_that_sends_no_banner_can_be_interrupted_or_timed_out() {
    let _silent = BASTION.change(
        "setsid socat TCP-LISTEN:2199,fork,reuseaddr 'SYSTEM:touch /run/called; cat >/dev/null' >/dev/null 2>&1 &
         echo $! >/run/silent",
        "kill $(cat /run/silent); rm -f /run/silent /run/called",
    );
    wait_until("it listens", || BASTION.try_root("ss -tln | grep -q :2199").status == 0);
    let mut both = SideBySide::new();
    for seat in &mut both.seats {
        BASTION.root("rm -f /run/called");
        converse(seat, "ssh -p 2199 bastion", &[]);
        wait_until("it is called", || BASTION.exists("/run/called"));
        seat.send("touch ahead\r\x03").expect("$ ");
        seat.enter("echo status $?.").expect("status 130.");
    }
    assert_eq!(both.same("ls"), "");
    both.fails("-o ConnectTimeout=1 -p 2199 bastion", &[], "timed out during banner exchange");
}

#[test]
fn a_menu_or_a_remote_command_works_and_is_pending() {
    let menu = "ForceCommand test -z \"$SSH_ORIGINAL_COMMAND\" || exit 1; \
                printf 'choice? '; read choice; echo \"chose $choice.\"; read choice";
    let sshd = BASTION.sshd(menu);
    let mut both = SideBySide::new();
    let before = both.hopline.status()["active"].clone();
    let remote = "-t -o RemoteCommand='printf choice?\\ ; read c; echo chose $c.; read c' bastion";
    for args in [&sshd.destination(), remote] {
        for seat in &mut both.seats {
            converse(seat, &format!("ssh {args}"), &[("choice? ", "2")]);
            seat.expect("chose 2.");
        }
        let status = both.hopline.await_status(|status| !status["pending"].is_null());
        assert_eq!(status["active"], before);
        for seat in &mut both.seats {
            seat.enter("").expect("Connection to bastion closed.");
            seat.expect("$ ");
        }
    }
}

#[test]
fn a_chain_of_eight_hops_works_and_unwinds() {
    let baseline = Baseline::take(&[BASTION, BOOKWORM]);
    let user = BASTION.user("bash");
    let key = user.sh("ssh-keygen -qt ed25519 -N '' -f .ssh/id_ed25519; cat .ssh/id_ed25519.pub");
    user.sh(&format!(
        "echo '{key}' >>.ssh/authorized_keys; echo 'bastion {}' >.ssh/known_hosts",
        host_key(BASTION)
    ));
    let login = format!("ssh {}", user.login());
    let hopline = Hopline::new().walk(&[login.as_str(); 8]);
    assert_eq!(hopline.status()["active"]["kinds"], serde_json::json!(vec![IN_PROCESS; 8]));

    let data: Vec<u8> = (0..=255).cycle().take(3 << 20).collect();
    hopline.call_with_input(&["write", "data"], &data).ok();
    assert!(hopline.call(&["exec", "cat data"]).stdout == data);
    let hopline = hopline.walk(&["exit"; 8]);
    assert_eq!(hopline.exec("uname -n"), "laptop");
    drop(user);
    baseline.assert_restored();
}

#[test]
fn a_host_where_nothing_can_be_written_is_followed() {
    let user = BASTION.user("bash");
    user.sh("chmod -R a-w ~");
    let _disks = ["/tmp", "/var/tmp", "/dev/shm"].map(|folder| BASTION.disk(folder, "ro"));
    let hopline = Hopline::new().walk(&[&format!("ssh {}", user.login())]);
    assert_eq!(hopline.exec("id -un"), user.name);
    assert_eq!(hopline.call(&["read", "/etc/hostname"]).ok(), "bastion");
    assert_eq!(hopline.run("uname -n"), "bastion");
}
