//! Our hooks and the user's own set-up leave each other working.

use std::net::TcpListener;

use hopline_harness::{BASTION, BUSYBOX, Hopline, eventually, wait_until};

use super::each::{SHELLS, Session, for_each, in_each_shell};

#[test]
fn the_user_s_prompt_hooks_run_and_see_the_true_status() {
    let setups = [
        ("bash", "PROMPT_COMMAND=('seen=$?' 'PS1=\"<$seen>\"'); trap 'last=$BASH_COMMAND' DEBUG"),
        ("bash", "export PROMPT_COMMAND='PS1=\"<$?>\"; printf title'"),
        ("bash", "readonly PROMPT_COMMAND='seen=$?'; PS1='<$seen>'"),
        ("zsh", "f() { PS1=\"<$?>\"; printf title }; precmd_functions=(f); preexec() { echo no }"),
        (
            "zsh",
            "zle-line-init() { : }; zle -N zle-line-init; PS1='<%?>'; setopt ksh_arrays no_unset",
        ),
        ("ash", "PS1='<$?>'"),
        ("fish", "function fish_prompt; printf '<%s>' $status; end"),
    ];
    std::thread::scope(|scope| {
        for (shell, rc) in setups {
            scope.spawn(move || {
                let session = Session::local(shell, rc);
                // Reading the file again puts the user's hooks in the place of ours.
                let again = format!(". ~/.{shell}rc 2>/dev/null; true");
                for line in ["true", session.either(&again, "true")] {
                    session.try_run(line);
                    assert_eq!(
                        session.try_run("sh -c 'echo a; exit 7'").exits(7).out(),
                        "a",
                        "{rc}"
                    );
                    session.shows("[hopline] <7>");
                }
            });
        }
    });
}

#[test]
fn starship_sees_the_true_status_and_so_do_we() {
    for_each(&["bash", "zsh", "fish"], |shell| {
        let rc = match shell {
            "fish" => "starship init fish | source".into(),
            _ => format!("eval \"$(starship init {shell})\""),
        };
        let config = "add_newline = false\nformat = '$status'\n[status]\ndisabled = false\nformat = '<$status>'";
        let session = Session::local(shell, &rc);
        session
            .sh(&format!("mkdir -p ~/.config; cat >~/.config/starship.toml <<'E'\n{config}\nE"))
            .ok();
        assert_eq!(session.try_run("sh -c 'echo a; exit 7'").exits(7).out(), "a");
        session.shows("[hopline] <7>");
    });
}

/// This is how bash-preexec and its like find the command that a person has entered.
#[test]
fn a_debug_trap_that_waits_for_the_first_command_after_a_prompt_sees_the_user_s() {
    let rc = r#"
        before() { if [[ -t 1 && $armed ]]; then armed=; echo "before $BASH_COMMAND"; fi; }
        trap 'before "$_"' DEBUG
        PROMPT_COMMAND=armed=1"#;
    let session = Session::local("bash", rc);
    assert_eq!(session.run("echo one"), "before echo one\none");
    session.press("echo two\r").records(&[("echo one", 0), ("echo two", 0)]);
    assert!(session.screen().contains("before echo two\ntwo"));
}

#[test]
fn bash_keeps_its_last_argument_and_pipe_statuses() {
    let session = Session::local("bash", "");
    session.try_run("true last; (exit 3) | (exit 4)").exits(4);
    assert_eq!(session.run("echo $? $_ ${PIPESTATUS[*]}"), "4 last 3 4");
}

#[test]
fn strict_options_break_nothing_and_show_no_secret() {
    for_each(&["bash", "zsh", "ash"], |shell| {
        let session = Session::local(shell, "set -au");
        session.run("set -e; WORD=one");
        session.try_run("false && true").exits(1);
        assert_eq!(session.exec("echo $WORD"), "one");
        let environment = session.run("env");
        assert!(!environment.lines().any(|line| line.starts_with("__hopline")), "{environment}");

        session.run("set -x");
        let traced = session.run("echo a") + &session.screen();
        assert!(!traced.contains("7770") && !traced.contains("__hopline_mark"), "{traced}");
    });
}

#[test]
fn a_shell_that_prints_its_secret_does_not_show_it() {
    in_each_shell(|session| assert_eq!(session.run("echo $__hopline_token"), "*".repeat(24)));
}

#[test]
fn nor_does_it_if_the_secret_comes_in_two_reads() {
    let session = Session::local("bash", "");
    let line =
        "stty -echo; printf \"<${__hopline_token::12}\"; read; echo \"${__hopline_token:12}>\"";
    let running = session.spawn(&["run", line]);
    running.expect("<");
    session.press("\r");
    assert!(running.finish().ok().ends_with(&format!("{}>", "*".repeat(15))));
}

#[test]
fn ash_is_still_followed_after_a_typed_command_replaces_its_prompt() {
    let user = BUSYBOX.user("sh");
    user.write("activate", "export VENV=on PS1='(venv) '; false");
    let session = Session::local("ash", "");
    session.run(&format!("ssh {}", user.login()));
    session
        .shows("$")
        .press("cd /usr; . ~/activate\r")
        .await_uri(&format!("ssh://{}/usr", user.login()));
    assert_eq!(session.exec("echo $VENV"), "on");
    assert_eq!(session.shows("[hopline] (venv)").run("echo $?"), "1");

    // With keys ahead, ash does not show that it is at a prompt.
    session.settle().press("PS1='> '\rcd /etc\rcat\r");
    session.await_status(|status| status["active"]["cwd"] == "/etc");
}

#[test]
fn ash_s_cd_is_unharmed_by_a_read_only_prompt() {
    let session = Session::local("ash", "");
    let line = r#"readonly PS1='> '; cd /none; a=$?; cd /usr; echo "<$a $? $PWD>""#;
    session.attach().enter(line).expect("<2 0 /usr>");
}

#[test]
fn an_ash_that_a_person_started_is_not_typed_into() {
    let session = Session::local("ash", "");
    session.settle().press("PS1='inner> ' busybox ash\r").shows("inner>");
    session.exec("true");
    session.press("exit 3\r").records(&[("PS1='inner> ' busybox ash", 3)]);
    assert!(!session.screen().contains("__hopline"), "{}", session.screen());
}

#[test]
fn a_slow_start_up_file_is_waited_for() {
    for_each(&SHELLS, |shell| {
        let rc = "sh -c 'test -t 0 && mkfifo ~/gate && echo waiting && cat ~/gate'; cd /usr";
        let session = Session::local(shell, rc);
        let mut terminal = session.attach();
        terminal.expect("waiting");
        session.try_run("touch ~/ran").refused("has not reached a prompt");
        terminal.enter("echo typed $PWD");
        session.sh("echo >~/gate").ok();
        terminal.expect("typed /usr");
        assert_eq!(session.settle().exec("pwd; ls ~"), "/usr\ngate");
    });
}

#[test]
fn the_prefix_can_be_turned_off() {
    let hopline =
        Hopline::new().dotfile(".bashrc", "PS1='mine>'").env("HOPLINE_PROMPT_PREFIX", "0");
    assert_eq!(hopline.attach().expect_screen("mine>").trim(), "mine>");
}

#[test]
fn exec_of_a_shell_is_still_followed() {
    in_each_shell(|session| {
        session.run("export KEPT=yes; cd /usr");
        let id = session.status()["active"]["id"].clone();
        session.run("exec $SHELL -l");
        session.press("exec bash\r").await_status(|status| status["foreground"].is_null());
        eventually(|| match session.try_run("echo $BASH_VERSION") {
            output if output.out().starts_with(['4', '5']) => Ok(()),
            output => Err(format!("{output:?}\n{}", session.screen())),
        });
        assert_eq!(session.run("cd share; echo $KEPT"), "yes");
        assert_eq!(session.exec("pwd"), "/usr/share");
        assert_eq!(session.status()["active"]["id"], id);
    });
}

#[test]
fn exec_with_a_redirection_is_the_shell_s_own() {
    for_each(&["bash", "zsh", "ash"], |shell| {
        let session = Session::local(shell, "");
        session.run("exec 5>file");
        assert_eq!(session.run("echo kept >&5; cat file"), "kept");
    });
}

#[test]
fn ssh_in_a_pipe_or_the_background_or_behind_an_alias_works_as_ever() {
    for_each(&SHELLS, |shell| {
        let session = Session::local(shell, "alias go='ssh -o LogLevel=ERROR'");
        assert_eq!(session.run("echo piped | ssh bastion cat | cat"), "piped");
        session.try_run("go bastion exit 3").exits(3);
        // Were it run in the foreground, this would never return.
        session.run("ssh -n bastion 'while echo; do sleep 1; done' >/dev/null &");
        session.run(session.either("kill $!", "kill $last_pid"));
        session.run("go bastion");
        assert_eq!(session.exec("id -un"), "ops");
    });
    wait_until("the commands end", || !BASTION.runs("while echo"));
}

#[test]
fn what_is_typed_ahead_of_a_hop_runs_beyond_it() {
    for_each(&SHELLS, |shell| {
        // A frozen terminal is one whose modes zsh puts back after each program.
        let session = Session::local(shell, if shell == "zsh" { "ttyctl -f" } else { "" });
        session.settle().press("ssh bastion\rcd /usr\r").await_uri("ssh://ops@bastion/usr");
        session.run("exit");
        assert_eq!(session.run("pwd"), session.cwd().to_string_lossy());
    });
}

#[test]
fn ctrl_c_while_a_hop_is_being_made_gives_the_prompt_back() {
    for_each(&SHELLS, |shell| {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let line = format!("ssh -p {} 127.0.0.1", silent.local_addr().unwrap().port());
        let session = Session::local(shell, "");
        session.settle().press(&format!("{line}\r"));
        let _connection = silent.accept().unwrap();
        session.press("\x03").records(&[(&line, 130)]);
        assert_eq!(session.settle().run("echo next"), "next");
    });
}

#[test]
fn a_start_up_file_may_ask_a_question() {
    for_each(&SHELLS, |shell| {
        let session =
            Session::local(shell, "sh -c 'printf name?; read name; echo \"$name\" >~/name'");
        let mut terminal = session.attach();
        terminal.expect("name?");
        let waiting = session.spawn(&["run", "cat ~/name"]);
        terminal.enter("typed").expect("[hopline]");
        drop(waiting.finish());
        assert_eq!(session.settle().run("cat ~/name"), "typed");
    });
}

#[test]
fn hopline_inside_hopline_says_so() {
    let output = Hopline::new().call(&["run", "hopline"]);
    assert!(output.exits(125).out().contains("already Hopline's terminal"), "{output:?}");
}
