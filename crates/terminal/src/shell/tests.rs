use super::*;

/// Plays steps at a shell that is at its first prompt, and describes each command that results.
/// A step is a marker's kind with its field, `> text` for output, or `typed line` for an echo.
fn play(dialect: Dialect, steps: &[&str]) -> Vec<String> {
    let mut shell = Shell { dialect: Some(dialect), ..Shell::default() };
    let mut commands: Vec<String> = Vec::new();
    for step in ["prompt 0", "ready"].iter().chain(steps) {
        let (kind, field) = step.split_once(' ').unwrap_or((step, ""));
        let events = match kind {
            ">" => vec![Event::Complained(shell.print(field.as_bytes()).into())],
            "typed" => Vec::from_iter(shell.echoed(field.as_bytes())),
            "line" => shell.observe(Marker::Line { text: field.into(), hidden: false }),
            "prompt" => shell.observe(Marker::Prompt { status: field.parse().unwrap() }),
            "started" => shell.observe(Marker::Started),
            "done" => shell.observe(Marker::Done),
            "more" => shell.observe(Marker::More),
            "ready" => shell.observe(Marker::Ready),
            _ => panic!("no such step: {step}"),
        };
        for event in events {
            match (event, commands.last_mut()) {
                (Event::Began(command), _) => {
                    commands.push(format!("{} => ", command.text.as_bstr()))
                }
                (Event::Complained(text), Some(last)) => last.push_str(&text.to_str_lossy()),
                (Event::Ended { status }, Some(last)) => last.push_str(&format!("[{status}]")),
                (Event::Withdrawn, _) => _ = commands.pop(),
                _ => {}
            }
        }
    }
    assert!(shell.is_at_prompt());
    commands
}

#[test]
fn output_is_what_lies_between_started_and_done() {
    let steps = ["line ls", "> echo", "started", "> a", "done", "> title", "prompt 1", "> $"];
    assert_eq!(play(Dialect::Zsh, &steps), ["ls => a[1]"]);
}

#[test]
fn continuation_lines_make_one_command() {
    let steps = ["line cat <<E", "more", "line x", "more", "line E", "started", "prompt 0"];
    assert_eq!(play(Dialect::Zsh, &steps), ["cat <<E\nx\nE => [0]"]);
}

#[test]
fn several_commands_of_one_paste_end_at_the_prompt_that_is_shown() {
    let steps = [
        "line a\n)\nb",
        "started",
        "> 1",
        "prompt 0",
        "> syntax",
        "done",
        "prompt 2",
        "started",
        "> 2",
        "done",
        "> title",
        "prompt 3",
        "> $",
        "ready",
    ];
    assert_eq!(play(Dialect::Bash, &steps), ["a\n)\nb => 1syntax2[3]"]);
}

#[test]
fn a_syntax_error_is_a_command_with_the_complaint_as_its_output() {
    for echo in ["> echo )\r\n", "> echo )\r\n\x1b[?2004l\r", "> \x1b[?2004l\r\r\n"] {
        let steps = ["line echo )", echo, "> sh: no", "done", "> title", "prompt 2"];
        assert_eq!(play(Dialect::Bash, &steps), ["echo ) => sh: no[2]"]);
    }
}

#[test]
fn lines_that_run_nothing_are_not_commands() {
    for steps in [
        &["line ", "> \r\n", "prompt 1"][..],
        &["line # a: note", "> \r\n", "prompt 1"],
        &["line echo 'a:", "more", "> \r\n: ^C", "prompt 130"],
        &["line !!", "> !!\r\n", "done", "prompt 1"],
        &["prompt 130"],
    ] {
        assert_eq!(play(Dialect::Bash, steps), [""; 0], "{steps:?}");
    }
}

#[test]
fn what_a_running_command_reads_through_the_line_editor_is_not_kept() {
    let steps = ["line read -e", "started", "line secret", "prompt 0"];
    assert_eq!(play(Dialect::Bash, &steps), ["read -e => [0]"]);
}

#[test]
fn a_line_read_off_the_screen_is_withdrawn_if_it_was_not_run() {
    let completed = ["typed ec", "> echo ed", "ready", "typed echo", "prompt 0"];
    assert_eq!(play(Dialect::Ash, &completed), ["echo => [0]"]);
    let continued =
        ["typed if :", "more", "ready", "typed th", "ready", "typed then :; fi", "prompt 0"];
    assert_eq!(play(Dialect::Ash, &continued), ["if :\nthen :; fi => [0]"]);
    assert_eq!(play(Dialect::Ash, &["typed rm^C", "prompt 130"]), [""; 0]);
    assert_eq!(play(Dialect::Ash, &["typed cat", "> ^C", "prompt 130"]), ["cat => ^C[130]"]);
}

#[test]
fn the_secret_replaces_the_nonce_once() {
    let (mut shell, secret) = (Shell::default(), Token::random());
    assert_eq!(shell.token(), shell.nonce());
    shell.observe(Marker::Secret(secret));
    shell.observe(Marker::Secret(Token::random()));
    assert_eq!(shell.token(), secret);
}

#[test]
fn variables_are_reported_once_and_within_a_bound() {
    let mut shell = Shell::default();
    for value in [vec![b'a'], vec![b'b'; MAX_TEXT]] {
        shell.observe(Marker::Variable { name: b"A".into(), value });
    }
    for variables in [Some(vec![(b"A".into(), b"a".into())]), None] {
        let events = shell.observe(Marker::Standing { cwd: b"/".into(), umask: 0o22 });
        assert_eq!(events, [Event::Stands { cwd: b"/".into(), umask: 0o22, variables }]);
    }
}
