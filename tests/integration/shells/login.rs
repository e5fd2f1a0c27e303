//! A login through a hop or a switch is the one that plain `ssh` and `sudo` give.

use hopline_harness::{BASTION, BOOKWORM, BUSYBOX, Hopline, Host, Pty, User};

use super::each::{Session, write_rc};

const LOGINS: [(Host, &str); 5] =
    [(BASTION, "bash"), (BASTION, "zsh"), (BASTION, "fish"), (BOOKWORM, "fish"), (BUSYBOX, "sh")];

/// A user each of whose start-up and logout files says that it was read, and adds to `PATH`.
fn marked_user(host: Host, shell: &str) -> User {
    let user = host.user(shell);
    let mark = |name: &str| format!("echo read {name}; export PATH=\"$PATH:/{name}\"\n");
    let files = ".profile .bashrc .bash_logout .zshenv .zprofile .zshrc .zlogin .zlogout";
    user.sh(&files
        .split(' ')
        .map(|name| format!("echo '{}' >{name}\n", mark(name)))
        .collect::<String>());
    write_rc(&user, "fish", &(mark("config.fish") + "status is-login; and echo read as login"));
    user
}

/// What a login shows of its files, the MOTD, its name and its environment.
fn observed(mut terminal: Pty, user: &User) -> Vec<String> {
    user.write("report", REPORT);
    terminal.expect("read ");
    terminal.enter("sh report; exit").expect("reported");
    terminal.expect("Connection to");
    let text = terminal.text();
    let facts = text.lines().filter_map(|line| {
        let start = ["read ", "fact ", "the motd"].iter().find_map(|start| line.find(start))?;
        Some(line[start..].to_owned())
    });
    facts.collect()
}

/// Left out are what differs between any two logins, the prompt, and what giving dash its name adds.
const REPORT: &str = r#"
echo "fact name $(tr '\0' '\n' </proc/$PPID/cmdline | head -n 1) umask $(umask)"
env | grep -v -e ^SSH_ -e ^PS1= -e ^SHLVL=0 -e ^_= | sort | sed 's/^/fact /'
ls /proc/self/fd | sed 's/^/fact descriptor /'
echo reported"#;

#[test]
fn a_login_has_the_files_name_environment_and_motd_of_plain_ssh() {
    let _motd = [BASTION, BOOKWORM, BUSYBOX].map(|host| host.put("/etc/motd", "the motd\n"));
    for (host, shell) in LOGINS.into_iter().chain([(BASTION, "dash")]) {
        let user = marked_user(host, shell);
        let ssh = format!("ssh {}", user.login());
        let native = observed(Pty::sh(&ssh), &user);
        assert!(native.contains(&"the motd".into()), "{native:?}");

        let hopline = Hopline::new();
        let mut terminal = hopline.attach();
        terminal.enter(&ssh);
        assert_eq!(observed(terminal, &user), native, "{shell} on {}", host.name);
    }
}

#[test]
fn each_shell_is_followed_as_a_hop_and_a_switch_and_follows_on_from_there() {
    for (host, shell) in LOGINS {
        let user = host.user(shell);
        write_rc(&user, "fish", "");
        user.sudoers("USER ALL=(ALL) NOPASSWD: ALL");
        let home = format!("ssh://{}{}", user.login(), user.home);

        let session = Session::local(if shell == "sh" { "ash" } else { shell }, "");
        session.run(&format!("ssh {}", user.login()));
        session.run("sudo -i");
        assert_eq!(session.exec("id -un"), "root", "{shell}");
        session.run(&format!("sudo -u {} -i", user.name));
        session.run("export WHERE=switched");
        assert_eq!(session.exec("echo $(id -un) $WHERE"), format!("{} switched", user.name));

        // Ctrl+D, as fish 4 has the terminal encode it.
        let eof = if (host, shell) == (BASTION, "fish") { "\x1b[100;5u" } else { "\x04" };
        session.settle().press(eof).await_uri(&format!("ssh://root@{}/root", host.name));
        session.run("exit");
        session.await_uri(&home);
        session.run("exit 3");
        assert_eq!(session.run(session.either("echo $?", "echo $status")), "3", "{shell}");
    }
}

#[test]
fn other_shells_log_in_and_are_pending_with_the_reason() {
    for shell in ["dash", "/bin/sh", "tcsh"] {
        let user = BASTION.user(shell);
        let hopline = Hopline::new();
        hopline
            .call(&["run", &format!("ssh {}", user.login())])
            .refused("not a shell that is followed");
        hopline.call(&["run", "true"]).exits(125);

        let mut terminal = hopline.attach();
        terminal
            .enter("echo $0 | tr a-z A-Z")
            .expect(&format!("-{}", shell.replace("/bin/", "").to_uppercase()));
        terminal.enter("exit");
        hopline
            .await_status(|status| status["pending"].is_null() && status["foreground"].is_null());
    }
}

#[test]
fn zsh_s_files_see_their_own_zdotdir_and_nothing_of_ours_is_left() {
    let user = BASTION.user("zsh");
    user.write(".zshenv", "before=${ZDOTDIR-unset}; ZDOTDIR=~/zsh");
    user.write("zsh/.zshrc", "HISTFILE=$ZDOTDIR/history SAVEHIST=9; setopt inc_append_history");
    let hopline = Hopline::new().walk(&[&format!("ssh {}", user.login())]);
    assert_eq!(hopline.run("echo $before $HISTFILE"), format!("unset {}/zsh/history", user.home));
    assert_eq!(user.sh("cat zsh/history"), "echo $before $HISTFILE");
    assert_eq!(user.sh("find /tmp /dev/shm /var/tmp . -name 'hopline.*' 2>/dev/null || :"), "");
}

#[test]
fn the_system_s_zshenv_keeps_its_say_over_zdotdir() {
    let user = BASTION.user("zsh");
    user.write("zsh/.zshrc", "echo read theirs");
    let ssh = format!("ssh {}", user.login());
    let _default = BASTION.put("/etc/zsh/zshenv", ": ${ZDOTDIR:=$HOME/zsh}");
    assert!(Hopline::new().run(&ssh).contains("read theirs"));

    BASTION.write("/etc/zsh/zshenv", "ZDOTDIR=$HOME/zsh");
    let hopline = Hopline::new();
    hopline.call(&["run", &ssh]).refused("overrides ZDOTDIR");
    hopline.attach().expect("read theirs");
}

#[test]
fn zsh_is_followed_while_any_folder_can_be_written() {
    let user = BASTION.user("zsh");
    user.write(".zshrc", "");
    let ssh = format!("ssh {}", user.login());
    let _shared = ["/tmp", "/var/tmp", "/dev/shm"].map(|folder| BASTION.disk(folder, "ro"));
    assert_eq!(Hopline::new().walk(&[&ssh]).run("ls -A | grep -c hopline; true"), "0");

    user.sh("chmod a-w .");
    Hopline::new().call(&["run", &ssh]).refused("needs a folder");
}

#[test]
fn an_old_version_is_a_native_shell_with_the_reason() {
    for (shell, fake, reason) in [
        ("bash", "case $* in *VERSINFO*) exit 1; esac", "bash before 4.4"),
        ("zsh", "case $* in *ZSH_VERSION*) exit 1; esac", "zsh before 5.3"),
        ("fish", "[ \"$*\" != --version ] || exec echo fish, version 3.3.1", "fish before 3.4"),
    ] {
        let hopline = Hopline::new();
        let path = hopline.cwd().join(shell);
        std::fs::write(&path, format!("#!/bin/sh\n{fake}\nexec /bin/sh\n")).unwrap();
        hopline.sh(&format!("chmod +x {shell}")).ok();
        let hopline = hopline.env("SHELL", path);
        let mut terminal = hopline.attach();
        terminal.expect(reason);
        terminal.enter("echo $((6 * 7))").expect("42");
    }
}

#[test]
fn ash_is_followed_when_its_profile_sets_env() {
    let user = BUSYBOX.user("sh");
    user.write(".profile", "export ENV=~/.shinit; order=profile");
    user.write(".shinit", "order=$order,env");
    let hopline = Hopline::new().walk(&[&format!("ssh {}", user.login())]);
    assert_eq!(hopline.run("echo $order $ENV"), format!("profile,env {}/.shinit", user.home));
}

#[test]
fn a_start_up_file_that_ends_in_tmux_is_pending_and_is_never_typed_into() {
    let user = BASTION.user("bash");
    user.write(".bash_profile", "exec tmux new sh");
    let hopline = Hopline::new();
    let mut terminal = hopline.attach();
    terminal.enter(&format!("ssh {}", user.login())).expect_screen("0:");
    let status = hopline.await_status(|status| !status["pending"].is_null());
    assert!(status["active"]["uri"].as_str().unwrap().starts_with("file://"));

    let run = hopline.spawn(&["run", "touch ran"]);
    terminal.enter("echo $((6 * 7))").expect("42");
    drop(run);
    assert!(!terminal.screen().contains("ran") && user.sh("ls").is_empty());
}

#[test]
fn tmout_does_not_end_a_shell_that_waits_for_a_hop() {
    let hopline = Hopline::new().walk(&["ssh bastion", "readonly TMOUT=2; ssh app"]);
    assert_eq!(hopline.run("sleep 3; id -un"), "deploy");
    assert_eq!(hopline.status()["active"]["state"], "ready");
}
