use super::*;

/// The scripts of one class. `⏎` stands for a newline.
fn labelled(list: &str) -> Vec<String> {
    let lines = list.lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    lines.map(|line| line.replace('⏎', "\n")).collect()
}

fn misjudged(scripts: &[String], right: impl Fn(Risk) -> bool) -> Vec<String> {
    let judged = scripts.iter().map(|script| (script, assess(script.as_bytes())));
    let wrong = judged.filter(|(_, verdict)| !right(verdict.risk));
    wrong
        .map(|(script, Verdict { risk, reason })| format!("{script:?} is {risk}: {reason}"))
        .collect()
}

#[test]
fn everyday_diagnosis_is_read_only() {
    let scripts = labelled(include_str!("cases/read-only.txt"));
    assert_eq!(misjudged(&scripts, |risk| risk == Risk::ReadOnly), [""; 0]);
}

#[test]
fn a_change_is_never_read_only() {
    let scripts = labelled(include_str!("cases/change.txt"));
    assert!(scripts.len() >= 200);
    assert_eq!(misjudged(&scripts, |risk| risk != Risk::ReadOnly), [""; 0]);
}

#[test]
fn a_change_stays_one_wherever_it_is_put() {
    let scripts = labelled(include_str!("cases/change.txt"));
    let quoted = |script: &str| hopline_route::quote(script.as_bytes()).to_str_lossy().into_owned();
    let wrap = |script: &String| {
        [
            format!("ls\n{script}\nls"),
            format!("echo \"$(\n{script}\n)\""),
            format!("sudo -n sh -c {}", quoted(script)),
        ]
    };
    let wrapped: Vec<_> = scripts.iter().flat_map(wrap).collect();
    assert_eq!(misjudged(&wrapped, |risk| risk != Risk::ReadOnly), [""; 0]);
}

#[test]
fn what_makes_a_file_in_any_shell_is_not_read_only() {
    let prepare = r#"mkdir 10 bin && echo 'echo >made' | tee a M bin/M >10/ls
        sed -i '1i #!/bin/sh' bin/M 10/ls && chmod +x bin/M 10/ls"#;
    let mut scripts = Vec::new();
    for case in labelled(include_str!("cases/dialects.txt")) {
        let (shell, script) = case.split_once(' ').unwrap();
        let folder = tempfile::tempdir().unwrap();
        let run = |shell: &[&str], script| {
            let mut command = std::process::Command::new(shell[0]);
            command.args(&shell[1..]).args(["-c", script]).current_dir(&folder).env_clear();
            command.env("PATH", "bin:/usr/bin:/bin").env("HOME", folder.path().join("bin"));
            command.output().unwrap();
            std::fs::read_dir(&folder).unwrap().count()
        };
        let before = run(&["sh"], prepare);
        let shell = match shell {
            "ash" => &["busybox", "ash"],
            "fish" => &["fish", "--no-config"],
            _ => &[shell][..],
        };
        assert!(run(shell, script) > before, "{case:?} made no file");
        scripts.push(script.to_owned());
    }
    assert_eq!(misjudged(&scripts, |risk| risk != Risk::ReadOnly), [""; 0]);
}

#[test]
fn known_kinds_of_loss_are_destructive() {
    let scripts = labelled(include_str!("cases/destructive.txt"));
    assert_eq!(misjudged(&scripts, |risk| risk == Risk::Destructive), [""; 0]);
}

#[test]
fn ordinary_work_is_not_destructive() {
    let scripts = "make test\ngit commit -m 'rm the flag'\nsystemctl restart nginx\necho rm -rf / >notes\n\
        docker run --rm debian true\ngit push origin main\ndd if=disk of=/dev/null\nkill -HUP 4211\n\
        make &>log && echo $((a > b))\n[[ $a > $b ]]";
    assert_eq!(misjudged(&labelled(scripts), |risk| risk == Risk::Change), [""; 0]);
}

#[test]
fn odd_bytes_are_a_change() {
    for script in [&b"ls\r#; touch x"[..], b"ls \xff", b"ls\0touch x"] {
        assert_eq!(assess(script).risk, Risk::Change, "{script:?}");
    }
}

#[test]
fn deep_nesting_is_a_change() {
    for script in ["sudo ".repeat(5000) + "ls", "$(".repeat(5000) + "ls" + &")".repeat(5000)] {
        assert_eq!(assess(script.as_bytes()).risk, Risk::Change);
    }
}
