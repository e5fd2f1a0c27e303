//! A person can attach, detach and attach again, from any number of windows.

use hopline_harness::*;

const FULL_SCREEN: &str = r"printf '\033[?1049h\033[?1003h\033[?25l\033[3;5Hin%s' side; read -s";

/// Prints the answers to a query, and anything else that comes before a full stop is typed.
const ASK: &str = r#"stty raw -echo; printf '\033[c'; read -rd c a; echo an''swered; read -rd . b; stty sane; echo "<${a:1}c|${b//$'\e'}>""#;

fn hopline() -> Hopline {
    Hopline::new().dotfile(".bashrc", "PS1='ready> '").env("LANG", "C.UTF-8")
}

fn attach(hopline: &Hopline) -> Pty {
    let person = hopline.attach();
    person.expect_screen("ready>");
    person
}

fn screen(hopline: &Hopline) -> String {
    hopline.call(&["term", "screen", "main"]).ok()
}

#[test]
fn ctrl_bracket_detaches_in_each_encoding_and_types_nothing() {
    let hopline = hopline().walk(&["kept=yes"]);
    for key in ["\x1d", "\x1b[93;5u", "\x1b[27;5;93~"] {
        assert_eq!(attach(&hopline).send(key).finish(), 0, "{key:?}");
        assert_eq!(hopline.run("echo $kept"), "yes");
    }
}

#[test]
fn attaching_paints_the_screen_and_a_bounded_scrollback() {
    let hopline = hopline().walk(&["seq 5000", r"printf 'secret\r\033[K日本語 caf\351\n'"]);
    let person = hopline.attach();
    person.expect_screen("日本語 caf\u{fffd}\n[hopline] ready>");
    assert_eq!(person.screen(), screen(&hopline));
    let painted = person.text();
    assert!(painted.contains("\n4100\n") && !painted.contains("\n3000\n"));
    assert_eq!(painted.matches("secret").count(), 1, "only the command has it");
}

#[test]
fn live_output_passes_byte_for_byte() {
    let hopline = hopline();
    let mut person = attach(&hopline);
    person.enter(r"printf '\377\351\033]1337;x\a\346\227\245'; echo $((6 * 7))").expect("42");
    let expected = b"\xff\xe9\x1b]1337;x\x07\xe6\x97\xa542";
    assert!(person.raw().windows(expected.len()).any(|bytes| bytes == expected));
}

#[test]
fn a_full_screen_program_s_modes_come_with_attaching_and_go_with_detaching() {
    let modes = TermMode::ALT_SCREEN | TermMode::MOUSE_MOTION;
    let hopline = hopline().walk(&["echo underneath"]);
    attach(&hopline).enter(FULL_SCREEN).expect("inside");

    let mut person = hopline.attach();
    person.expect_modes(|on| on.contains(modes) && !on.contains(TermMode::SHOW_CURSOR));
    assert_eq!(person.screen(), "\n\n    inside");
    person.detach();
    person.expect_modes(|on| on == TermMode::default());
    assert!(person.screen().contains("\nunderneath\n"));
}

#[test]
fn an_editor_survives_a_detach_and_a_resize() {
    let hopline = hopline();
    let mut person = attach(&hopline);
    person.enter("vim -u NONE -i NONE -n note").expect("[New");
    person.send("i日本 text").expect_screen("日本 text");
    person.detach();

    let mut person = hopline.attach();
    person.expect_screen("日本 text");
    person.resize(30, 90);
    wait_until("it is resized", || hopline.json(&["term", "screen", "main"])["cols"] == 90);
    person.enter("\x1b:set columns?").expect_screen("columns=90");
    person.enter(":wq").expect_screen("ready>");
    assert_eq!(hopline.sh("cat note").ok(), "日本 text");
}

#[test]
fn viewers_share_the_terminal_and_it_fits_whoever_types() {
    let hopline = hopline().walk(&["ssh bastion"]);
    let (mut large, mut small) = (hopline.attach(), hopline.attach());
    large.expect("ops@bastion");
    small.expect("ops@bastion");
    small.resize(20, 70);
    wait_until("it is resized", || hopline.json(&["term", "screen", "main"])["cols"] == 70);
    small.enter("stty size");
    large.expect("20 70");
    large.enter("stty size");
    small.expect("24 120");
    small.detach();
    large.enter("echo $((6 * 7))").expect("42");
}

#[test]
fn a_stalled_viewer_holds_nobody_up_and_is_repainted() {
    let hopline = hopline();
    let stalled = attach(&hopline);
    hopline.sh(&format!("kill -STOP {}", stalled.pid())).ok();
    hopline.run("seq -f %0100.0f 50000; echo the end");
    hopline.sh(&format!("kill -CONT {}", stalled.pid())).ok();
    stalled.expect_screen("050000\nthe end\n[hopline] ready>");
    assert!(stalled.raw().len() < 4_000_000, "it skipped nothing");
}

#[test]
fn a_query_gets_one_answer_however_many_are_attached() {
    for count in [0, 1, 3] {
        let hopline = hopline().walk(&["true"]);
        let mut people: Vec<_> = (0..count).map(|_| attach(&hopline)).collect();
        let asking = hopline.spawn(&["run", ASK]);
        asking.expect("answered");
        // One who comes later must not be asked again.
        people.push(hopline.attach());
        for person in &mut people {
            person.expect("answered");
            person.detach();
        }
        hopline.call(&["term", "write", "main", "."]).ok();
        assert!(asking.finish().ok().ends_with("<[?6c|>"), "with {count} attached");
    }
}

#[test]
fn a_query_that_a_stalled_viewer_misses_is_answered_once() {
    let hopline = hopline();
    let mut stalled = attach(&hopline);
    hopline.sh(&format!("kill -STOP {}", stalled.pid())).ok();
    let asking = hopline.spawn(&["run", ASK]);
    asking.expect("answered");
    hopline.sh(&format!("kill -CONT {}", stalled.pid())).ok();
    stalled.expect("answered");
    stalled.send(".");
    assert!(asking.finish().ok().ends_with("<[?6c|>"));
}

#[test]
fn stopping_a_terminal_under_a_viewer_leaves_its_window_clean() {
    for stop in [&["term", "stop", "main"][..], &["server", "stop"]] {
        let hopline = hopline();
        let mut person = attach(&hopline);
        person.enter(FULL_SCREEN).expect("inside");
        hopline.call(stop).ok();
        person.finish();
        person.expect_modes(|on| on == TermMode::default());
    }
}

#[test]
fn fish_starts_with_nobody_attached() {
    let hopline = hopline().dotfile(".cache/fish/generated_completions/.keep", "");
    let id = hopline.call(&["term", "start", "--", "fish", "--no-config"]).ok();
    hopline.call(&["term", "wait", &id, "--regex", "> $"]).ok();
    hopline.call(&["term", "write", &id, r"math 6 x 7\r"]).ok();
    hopline.call(&["term", "wait", &id, "--regex", "^42"]).ok();
}

#[test]
fn attaching_after_tmux_has_run_types_no_junk() {
    let hopline = hopline().walk(&["tmux -S socket -f /dev/null new-session 'sleep 0.2'"]);
    let mut person = hopline.attach();
    person.expect_screen("[exited]");
    person.enter("echo $((6 * 7))").expect("42\n");
    assert_eq!(hopline.json(&["history", "--limit", "1"])[0]["command"], "echo $((6 * 7))");
}

#[test]
fn the_end_of_the_shell_detaches_with_its_status() {
    assert_eq!(attach(&hopline()).enter("exit 4").finish(), 4);
}

#[test]
fn a_window_is_told_that_its_terminal_has_ended() {
    let hopline = hopline();
    let mut person = attach(&hopline);
    hopline.call(&["reset", "--yes"]).ok();
    person.expect("\n[terminal main has ended]");
}

#[test]
fn a_person_is_told_when_run_starts_a_terminal() {
    let hopline = hopline();
    for is_new in [true, false] {
        let mut person = Pty::spawn(hopline.command(&["-t", "db", "run", "true"]));
        assert_eq!(person.finish(), 0);
        assert_eq!(person.text().contains("a new terminal db, on this machine"), is_new);
    }
}
