//! Whatever a person enters is recorded once, whole, with its status; and nothing else is.

use super::each::{Session, for_each, in_each_shell};

#[test]
fn each_command_is_recorded_once_and_whole() {
    in_each_shell(|session| {
        let wrapped = format!("true {}", "0123456789".repeat(30));
        let mut commands = vec![("echo one | tr a-z A-Z; false", 1), (&wrapped, 0)];
        match session.shell {
            // fish keeps a line that does not parse in its editor, and indents a block.
            "fish" => commands.push(("echo 'a\nb'", 0)),
            shell => commands.extend([
                ("(cd /; false)", 1),
                ("cat <<END\na\n\nEND", 0),
                ("echo )", if shell == "zsh" { 1 } else { 2 }),
            ]),
        }
        for (count, (command, _)) in commands.iter().enumerate() {
            session.press(&format!("{}\r", command.replace('\n', "\r")));
            session.records(&commands[..=count]);
            session.settle();
        }
        let first = session.json(&["history", "--search", "echo one"])[0]["index"].to_string();
        assert_eq!(session.call(&["history", "show", &first]).ok(), "ONE");
    });
}

#[test]
fn a_paste_of_three_lines_is_recorded_once() {
    in_each_shell(|session| match session.shell {
        // It has no paste mode, and takes each line as it comes.
        "ash" => {
            session.press("echo a\rfalse\recho c\r");
            session.records(&[("echo a", 0), ("false", 1), ("echo c", 0)]);
        }
        _ => {
            session.press("\x1b[200~echo a\recho b\rfalse\x1b[201~").shows("false").press("\r");
            session.records(&[("echo a\necho b\nfalse", 1)]);
        }
    });
}

#[test]
fn an_empty_or_cancelled_line_or_a_completion_records_nothing() {
    in_each_shell(|session| {
        session.try_run("false").exits(1);
        session.press("\r  \r").settle();
        session.press("echo cancelled").shows("cancelled").press("\x03").settle();
        session.press("echo 'open\rquote").shows("quote").press("\x03").settle();
        session.press("ls /usr/l\t\t").press("\x05\x15").settle();
        session.press("true\r").records(&[("false", 1), ("true", 0)]);
    });
}

#[test]
fn a_line_that_the_shell_s_history_hides_is_stored_nowhere() {
    for_each(&["bash", "zsh", "fish"], |shell| {
        let (rc, list) = match shell {
            "bash" => ("HISTCONTROL=ignoreboth", "history"),
            "zsh" => ("setopt hist_ignore_dups hist_ignore_space", "history 1"),
            _ => ("", "history | cat"),
        };
        let session = Session::local(shell, rc);
        session.settle().press("echo a\recho a\r echo sesame\rtrue\r");
        session.records(&[("echo a", 0), ("echo a", 0), ("true", 0)]);
        assert!(!session.stores("sesame"));

        let theirs = session.run(list);
        assert_eq!(theirs.matches("echo a").count(), 1, "{theirs}");
        assert!(!theirs.contains("sesame") && !theirs.contains("hopline"), "{theirs}");
    });
}

#[test]
fn bash_s_other_ways_to_enter_a_line_are_followed() {
    let session = Session::local("bash", "EDITOR=true");
    let mut commands = Vec::new();
    // Plain, then Ctrl+R, then Ctrl+O.
    for keys in ["echo typed\r", "\x12yped\r", "\x10\x0f\x15"] {
        commands.push(("echo typed", 0));
        session.settle().press(keys).records(&commands);
    }
    session.settle().press("cd /usr\x18\x05").await_uri("file:///usr");
    assert_eq!(session.settle().run("pwd"), "/usr");
}

#[test]
fn printed_markers_change_nothing() {
    let token = "0123456789abcdef01234567";
    let marker = |body: &str| {
        format!("\\033]7770;{token}{}{token}\\007", body.replace(';', &format!("{token};")))
    };
    let forged = ["standing;/etc;022", "prompt;9", "follow;ssh;bastion"].map(marker).concat();
    let line = format!("printf '{forged}\\033]7770;'; echo; echo end");
    in_each_shell(|session| {
        let before = session.status();
        assert!(session.run(&line).ends_with("end"));

        let raw = session.json(&["term", "read", "main", "--ms", "0"]);
        session.call_with_input(&["write", "~/raw"], raw["output"].as_str().unwrap()).ok();
        // Its queries are answered, as by any terminal, so the answers are read off.
        session
            .run("sh -c 'stty -echo -icanon min 0 time 3; cat ~/raw; cat >/dev/null; stty sane'");
        assert_eq!(session.settle().status(), before);
    });
}
