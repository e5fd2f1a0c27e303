//! `hopline run` uses the foreground shell as a person would, and never types blind.

use hopline_harness::{Hopline, wait_until};

use super::each::{Session, for_each, in_each_shell};

#[test]
fn a_line_gives_its_exact_output_and_status() {
    in_each_shell(|session| {
        assert_eq!(session.try_run("printf 'a\\n\\033[1mé'").stdout, "a\n\x1b[1mé".as_bytes());
        assert_eq!(session.try_run("sh -c 'echo no >&2; exit 7'").exits(7).out(), "no");
        assert_eq!(session.run(session.either("echo $?", "echo $status")), "7");
        assert_eq!(session.run("echo a!!b # it's; echo c\nfalse\necho 'd\te'"), "a!!b\nd\te");
    });
}

#[test]
fn the_shell_s_state_persists_and_jobs_share_it() {
    in_each_shell(|session| {
        session.run("cd /usr/share; umask 027; export WORD=\"it's\ntwo\"; alias say='echo said'");
        session.run(session.either("f() { say \"$1\"; }", "function f; say $argv; end"));
        assert_eq!(session.run("f \"$PWD\""), "said /usr/share");
        assert_eq!(session.exec("pwd; umask; echo \"$WORD\""), "/usr/share\n0027\nit's\ntwo");

        session.run(session.either("unset WORD", "set -e WORD"));
        assert_eq!(session.exec("echo ${WORD-unset}"), "unset");
    });
}

#[test]
fn a_line_longer_than_a_terminal_s_queue_arrives_whole() {
    let line = format!("printf %s '{}' | wc -c", "\u{e9}$x ".repeat(2000));
    in_each_shell(|session| assert_eq!(session.run(&line), "10000"));
}

#[test]
fn a_prompt_that_is_slow_to_draw_cuts_no_line_short() {
    let line = format!("printf %s '{}' | wc -c", "x".repeat(5000));
    for (shell, rc) in
        [("bash", "PS1='$(sleep 1.2)> '"), ("zsh", "setopt prompt_subst; PS1='$(sleep 1.2)> '")]
    {
        let session = Session::local(shell, rc);
        assert_eq!(session.run(&line), "5000", "{shell}");
    }
}

#[test]
fn a_line_that_does_not_parse_fails_and_leaves_a_clean_prompt() {
    in_each_shell(|session| {
        for line in ["echo )", "echo 'open", "if true"] {
            let output = session.try_run(line);
            assert!(output.status != 0 && !(output.out() + &output.err()).is_empty(), "{output:?}");
            assert_eq!(session.run("echo next"), "next");
        }
    });
}

#[test]
fn output_streams_others_are_refused_meanwhile_and_an_interrupt_is_passed_on() {
    in_each_shell(|session| {
        let running = session.spawn(&["run", "sh -c 'echo begun; exec sleep 600'"]);
        running.expect("begun");
        assert_eq!(session.json(&["run", "true"])["code"], "terminal_busy");
        running.interrupt();
        running.finish().exits(130);
        assert_eq!(session.run("echo next"), "next");
    });
}

#[test]
fn a_person_s_program_or_half_typed_line_is_left_alone() {
    in_each_shell(|session| {
        session.press("head -n 1 | tr a-z A-Z\r");
        session.await_status(|status| status["foreground"] == "head -n 1 | tr a-z A-Z");
        assert_eq!(session.json(&["run", "echo ours"])["code"], "terminal_busy");
        session.press("theirs\r").records(&[("head -n 1 | tr a-z A-Z", 0)]);

        session.settle().press("echo half");
        session.try_run("echo ours").refused("half typed");
        session.press(" done\r").records(&[("head -n 1 | tr a-z A-Z", 0), ("echo half done", 0)]);
    });
}

#[test]
fn a_line_that_the_shell_itself_put_in_its_editor_is_left_alone() {
    let session = Session::local("zsh", "");
    session.run("print -z 'echo half'");
    session.try_run("echo ours").refused("half typed");
    session.press(" done\r").records(&[("print -z 'echo half'", 0), ("echo half done", 0)]);
}

#[test]
fn a_background_job_s_output_at_the_prompt_is_no_command() {
    in_each_shell(|session| {
        let line = "sh -c 'cd; mkfifo gate; (cat gate; rm gate; echo LATE) &'";
        session.run(line);
        // `run` returns before the prompt is drawn.
        let is_prompt = |row: &str| row.starts_with("[hopline]") && !row.contains("mkfifo");
        wait_until("the prompt is drawn", || {
            session.screen().lines().last().is_some_and(is_prompt)
        });
        session.exec("echo >~/gate");
        wait_until("the job prints", || session.screen().lines().any(|row| row.ends_with("LATE")));
        assert_eq!(session.run("echo next"), "next");
        session.records(&[(line, 0), ("echo next", 0)]);
    });
}

#[test]
fn vi_mode_takes_a_line_in_either_state() {
    for_each(&["bash", "zsh", "fish"], |shell| {
        let rc = if shell == "fish" { "fish_vi_key_bindings" } else { "set -o vi" };
        let session = Session::local(shell, rc);
        assert_eq!(session.run("echo insert"), "insert");
        // Esc, and a motion that goes nowhere.
        session.press("\x1b0");
        assert_eq!(session.run("echo command"), "command");
    });
}

#[test]
fn several_lines_are_refused_if_one_changes_the_workspace() {
    let hopline = Hopline::new();
    hopline.call(&["run", "touch early\nssh bastion\ntouch late"]).refused("`ssh bastion`");
    assert_eq!(hopline.run("ls"), "");
}

#[test]
fn nothing_runs_after_a_hidden_login_among_several_lines() {
    in_each_shell(|session| {
        session.run("cd $(mktemp -d); alias go='ssh bastion'");
        session.run(session.either("f() { go; touch late; }", "function f; go; touch late; end"));
        let block = session.either("if true\nthen :; fi >late", "begin\nend >late");
        for login in ["eval ssh bastion", "go", "f", "eval 'go\ntouch late'"] {
            let lines = format!("touch early\n{login}; touch late\ntouch late\n{block}");
            session.try_run(&lines).refused("`ssh bastion` would change the workspace");
            assert_eq!(session.run("ls\nrm early"), "early", "{login}");
        }
        session.run("rmdir $PWD");
    });
}

#[test]
fn a_trap_does_not_let_the_lines_after_a_hidden_login_run() {
    for_each(&super::each::SHELLS, |shell| {
        let session = Session::local(shell, "trap 'echo trapped' INT");
        session.try_run("eval ssh bastion; touch late\ntouch late").refused("`ssh bastion`");
        assert_eq!(session.run("ls"), "");
        assert!(session.run(session.either("trap", "trap -p | cat")).contains("echo trapped"));
    });
}

#[test]
fn an_interrupt_ends_the_later_lines_too() {
    in_each_shell(|session| {
        let late = session.either("late=yes", "set late yes");
        let running =
            session.spawn(&["run", &format!("sh -c 'echo begun; exec sleep 600'\n{late}")]);
        running.expect("begun");
        running.interrupt();
        running.finish().exits(130);
        assert_eq!(session.run("echo \"[$late]\"\necho next"), "[]\nnext");
    });
}
