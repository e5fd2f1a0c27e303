//! Remote links keep the promises of every link, on each kind of server in the fleet.

use std::sync::Arc;

use bstr::ByteSlice;
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use hopline_harness::{BASTION, BOOKWORM, PATIENCE};
use hopline_route::hop::{self, Connected, Delegation, Person, Plan};
use hopline_route::{
    Code, Context, Ending, Environment, Link, LinkError, LinkKind, Process, PtyEvent, PtyInput,
    PtyOutput, PtyRequest, PtySize, Script, TerminalModes,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use zeroize::Zeroizing;

/// Nobody is at the terminal: these logins must need no answer.
struct Nobody;

impl Person for Nobody {
    fn say(&self, text: &str) {
        println!("{text}");
    }

    fn ask<'a>(&'a self, prompt: &'a str, _: bool) -> BoxFuture<'a, Option<Zeroizing<String>>> {
        panic!("asked: {prompt}");
    }
}

/// A link, and the terminal that a delegated one lives in.
struct Walked {
    link: Link,
    _terminals: Vec<(PtyInput, PtyOutput)>,
}

/// Makes a hop for each command line, each from the one before.
async fn walk(lines: &[&str]) -> Walked {
    hopline_harness::require_fleet();
    let (mut link, mut terminals) = (Link::local(), Vec::new());
    for line in lines {
        let env = Arc::new(Environment::from_iter([("PATH", "/usr/bin:/bin")]));
        let origin = Context { link, cwd: "/".into(), env, umask: 0o22 };
        let args: Vec<Vec<u8>> = line.split(' ').map(Into::into).collect();
        let connected = match hop::plan(&origin, &args).await {
            Plan::InProcess(hop) => hop.connect(&Nobody, None).await.expect("a login"),
            Plan::Delegated(delegation) => Connected::Delegate(delegation),
            Plan::Native { reason } => panic!("ssh {line} is not followed: {reason:?}"),
        };
        link = match connected {
            Connected::Login(login) => login.link,
            Connected::Delegate(delegation) => {
                terminals.push(delegate(&origin, &delegation).await);
                delegation.link(None).await.expect("a master").0
            }
        };
    }
    Walked { link, _terminals: terminals }
}

async fn delegate(origin: &Context, delegation: &Delegation) -> (PtyInput, PtyOutput) {
    let command = delegation.command_line(b"echo master is up; exec cat", None);
    let (input, mut output) = origin.link.pty(terminal(&command)).await.expect("a terminal");
    expect(&mut output, "master is up").await;
    (input, output)
}

fn terminal(command: &[u8]) -> PtyRequest {
    PtyRequest {
        term: "vt100".into(),
        size: PtySize { rows: 24, cols: 80 },
        modes: TerminalModes::utf8(),
        env: Environment::from_iter([("PATH", "/usr/bin:/bin")]),
        command: Some(command.to_vec()),
        cwd: None,
    }
}

async fn expect(output: &mut PtyOutput, text: &str) {
    let mut screen = Vec::new();
    while !screen.contains_str(text) {
        match output.next().await {
            PtyEvent::Data(data) => screen.extend(data),
            ended => panic!("{ended:?} before {text:?}: {:?}", screen.as_bstr()),
        }
    }
}

const SFTP_INIT: &[u8] = &[0, 0, 0, 5, 1, 0, 0, 0, 3];

async fn assert_sftp_answers(link: &Link) -> hopline_route::Stream {
    let mut sftp = link.sftp(SFTP_INIT).await.expect("SFTP");
    let realpath = [0, 0, 0, 10, 16, 0, 0, 0, 1, 0, 0, 0, 1, b'/'];
    sftp.write_all(&realpath).await.expect("a write");
    for kind in [2, 104] {
        let mut packet = vec![0; sftp.read_u32().await.expect("a length") as usize];
        sftp.read_exact(&mut packet).await.expect("a packet");
        assert_eq!(packet[0], kind);
    }
    sftp
}

/// Sends every byte in the script and on its input, and gets both back with stderr and a status.
async fn assert_commands_are_exact(link: &Link) {
    let word: Vec<u8> = (1..=255).collect();
    let data: Vec<u8> = (0..=255).cycle().take(3 << 20).collect();
    let script = [b"printf %s ", &hopline_route::quote(&word)[..], b" >&2; cat; exit 7"].concat();
    let mut process = link.command(&script).await.expect("a shell");
    let mut stdin = std::mem::replace(&mut process.stdin, Box::new(tokio::io::sink()));
    let sent = data.clone();
    tokio::spawn(async move { stdin.write_all(&sent).await });
    let output = process.output().await.expect("its output");
    assert!(output.stdout == data, "{} bytes came back", output.stdout.len());
    assert_eq!((output.stderr, output.ending), (word, Ending::Status(7)));
}

#[tokio::test]
async fn commands_and_sftp_work_on_every_kind_of_link() {
    for (route, kind) in [
        (&["bastion", "app", "db"][..], LinkKind::InProcess),
        (&["bookworm", "busybox"], LinkKind::InProcess),
        (&["-oIPQoS=none bastion"], LinkKind::Delegated),
        (&["noforward", "bookworm"], LinkKind::Delegated),
        (&["noforward", "busybox"], LinkKind::Delegated),
    ] {
        println!("{route:?}");
        let Walked { link, .. } = &walk(route).await;
        assert_eq!(link.kind(), kind);
        assert_commands_are_exact(link).await;
        assert_sftp_answers(link).await;
        assert_eq!(link.output(b"exit 255").await.unwrap().ending, Ending::Status(255));
    }
}

#[tokio::test]
async fn a_script_runs_its_own_code_whatever_its_shell_was_taught() {
    for route in [&["bastion"][..], &["busybox"], &["noforward", "bookworm"]] {
        let Walked { link, .. } = &walk(route).await;
        // Long runs of one word let taught shells catch up; short ones find shells that know another.
        for (round, word) in (b"aaaaaaaab'b'\\a\xff\xff\xff\xff\xff\xff").iter().enumerate() {
            let settings = format!("set -- {round}\n").into_bytes();
            let groundwork =
                [b"hopline_word=", &hopline_route::quote(&[*word])[..], b"\n"].concat();
            let code = Code { groundwork, text: br#"printf %s $1 "$hopline_word""#.into() };
            let process = link.command(Script { settings, code }).await.unwrap();
            let expected = [round.to_string().as_bytes(), &[*word]].concat();
            assert_eq!(process.output().await.unwrap().stdout, expected, "{route:?}");
        }
    }
}

#[tokio::test]
async fn a_link_tells_the_uid_of_its_commands() {
    for route in [&["bastion"][..], &["busybox"], &["noforward", "bookworm"]] {
        let Walked { link, .. } = &walk(route).await;
        let uid = link.uid().await.unwrap();
        assert_eq!(uid, link.output(b"id -u").await.unwrap().stdout.trim(), "{route:?}");
    }
}

#[tokio::test]
async fn what_a_login_shell_prints_reaches_no_command() {
    for (shell, rc) in [("bash", ".bashrc"), ("zsh", ".zshenv"), ("tcsh", ".cshrc")]
        .into_iter()
        .chain([("fish", ".config/fish/config.fish"), ("dash", ".profile")])
    {
        let user = BASTION.user(shell);
        user.write(rc, "echo noise; sh -c 'printf more >&2'\n");
        let Walked { link, .. } = &walk(&[&user.login()]).await;
        assert_commands_are_exact(link).await;
        assert_sftp_answers(link).await;
    }
}

#[tokio::test]
async fn a_forced_command_is_fed_no_script() {
    let user = BASTION.user("sh");
    let sshd =
        BASTION.sshd("ForceCommand echo \"menu: $SSH_ORIGINAL_COMMAND\"; timeout 1 cat >>fed");
    let Walked { link, .. } = &walk(&[&format!("-p {} {}", sshd.port, user.login())]).await;
    let error = link.output(b"echo secret").await.unwrap_err();
    assert!(matches!(&error, LinkError::NoShell(why) if why.starts_with("menu")), "{error}");
    assert_eq!(user.sh("cat fed"), "");
}

#[tokio::test]
async fn sftp_falls_back_to_the_program() {
    let sshd = BASTION.bare_sshd("");
    for options in ["", "-oIPQoS=none "] {
        let walked = walk(&[&format!("{options}{}", sshd.destination())]).await;
        assert_sftp_answers(&walked.link).await;
    }
}

#[tokio::test]
async fn a_terminal_has_its_size_modes_and_status() {
    for host in ["bastion", "busybox"] {
        let Walked { link, .. } = &walk(&[host]).await;
        let script = b"echo $TERM; while read x; do stty size; done; stty -a; exit 9";
        let (input, mut output) = link.pty(terminal(script)).await.unwrap();
        expect(&mut output, "vt100").await;
        input.resize(PtySize { rows: 50, cols: 132 });
        link.settle().await;
        input.write(b"\r").await.unwrap();
        expect(&mut output, "50 132").await;
        input.write(b"\x04").await.unwrap();
        expect(&mut output, " iutf8").await;
        while matches!(output.next().await, PtyEvent::Data(_)) {}
        assert_eq!(output.next().await, PtyEvent::Ended(Ending::Status(9)));
    }
}

#[tokio::test]
async fn queued_long_commands_leave_room_for_short_ones_and_all_run() {
    let sshd = BOOKWORM.sshd("MaxSessions 6");
    for options in ["", "-oIPQoS=none "] {
        let walked = walk(&[&format!("{options}{}", sshd.destination())]).await;
        let link = &walked.link;
        let _sftp = assert_sftp_answers(link).await;
        let (started, mut running) = tokio::sync::mpsc::unbounded_channel::<Process>();
        let queue = (0..24).map(|_| async {
            link.long_command(b"cat; exit 3").await.map(|job| started.send(job).is_ok())
        });
        let meanwhile = async {
            let mut first = Vec::new();
            while first.len() < 3 {
                first.push(running.recv().await.unwrap());
            }
            for _ in 0..5 {
                assert_eq!(link.output(b"echo quick").await.unwrap().stdout, b"quick\n");
            }
            for _ in 0..24 {
                let job = match first.pop() {
                    Some(job) => job,
                    None => running.recv().await.unwrap(),
                };
                assert_eq!(job.output().await.unwrap().ending, Ending::Status(3));
            }
        };
        let both = async { tokio::try_join!(try_join_all(queue), meanwhile.map(Ok)) };
        tokio::time::timeout(PATIENCE, both).await.expect("no hang").unwrap();
    }
    assert_eq!(sshd.log().matches("Accepted publickey").count(), 2);
}

#[tokio::test]
async fn too_few_sessions_is_an_error() {
    for (limit, options) in [(1, ""), (2, ""), (1, "-oIPQoS=none "), (2, "-oIPQoS=none ")] {
        let sshd = BASTION.sshd(&format!("MaxSessions {limit}"));
        let Walked { link, .. } = &walk(&[&format!("{options}{}", sshd.destination())]).await;
        let _terminal = match link.kind() {
            LinkKind::InProcess => Some(link.pty(terminal(b"cat")).await.unwrap()),
            _ => None,
        };
        link.warm();
        let error = async {
            let _files = link.sftp(SFTP_INIT).await?;
            link.output(b"true").await
        };
        assert!(matches!(error.await, Err(LinkError::TooFewSessions)), "{limit} {options}");
    }
}

#[tokio::test]
async fn an_unread_channel_holds_one_window_and_stalls_nothing() {
    let Walked { link, .. } = &walk(&["bastion", "app"]).await;
    let mut flood = link.long_command(b"echo $$ >&2; exec yes").await.unwrap();
    let mut pid = [0; 16];
    let length = flood.stderr.read(&mut pid).await.unwrap();
    let written =
        format!("awk '/^wchar/ {{ print $2 }}' /proc/{}/io", pid[..length].trim().as_bstr());
    let mut before = Vec::new();
    loop {
        assert_commands_are_exact(link).await;
        let now = link.output(written.as_bytes()).await.unwrap().stdout;
        assert!(now.trim().to_str().unwrap().parse::<u64>().unwrap() < 24 << 20);
        if std::mem::replace(&mut before, now.clone()) == now {
            break;
        }
    }
}

#[tokio::test]
async fn a_loss_is_on_record_before_any_stream_ends() {
    for route in [&["bastion", "app"][..], &["noforward", "bookworm"]] {
        let Walked { link, .. } = &walk(route).await;
        let mut waiting = link.long_command(b"echo; cat").await.unwrap();
        waiting.stdout.read_u8().await.unwrap();
        let _killer = link.command(b"kill -9 $PPID").await.unwrap();
        waiting.stdout.read_to_end(&mut Vec::new()).await.unwrap();
        assert_eq!(link.loss().unwrap().hop.split('@').nth(1), route.last().copied());
        assert_eq!(waiting.exit.wait().await, Ending::Lost);
        assert!(matches!(link.output(b"true").now_or_never(), Some(Err(LinkError::Lost(_)))));
    }
}
