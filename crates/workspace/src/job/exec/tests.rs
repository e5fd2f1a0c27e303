//! The rules of a job, on the local link. The integration tests repeat them on real servers.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use hopline_route::{Environment, Link};

use super::*;

fn context() -> Context {
    let env = Environment::from_iter([("PATH", "/usr/bin:/bin")]);
    Context { link: Link::local(), cwd: b"/".to_vec(), env: Arc::new(env), umask: 0o027 }
}

fn start(context: Context, script: impl Into<Vec<u8>>) -> Exec {
    exec(context, script.into(), None, async {})
}

async fn finish(mut job: Exec) -> (Vec<u8>, Vec<u8>, Result<Outcome, JobError>) {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    loop {
        match job.next().await {
            Event::Stdout(bytes) => stdout.extend(bytes),
            Event::Stderr(bytes) => stderr.extend(bytes),
            Event::Ended(outcome) => return (stdout, stderr, outcome),
        }
    }
}

async fn printed(context: Context, script: &str) -> String {
    String::from_utf8(finish(start(context, script)).await.0).unwrap()
}

fn finished(exit_code: u8, signal: Option<&str>) -> Outcome {
    Outcome::Finished(Exit { exit_code, signal: signal.map(str::to_owned) })
}

#[tokio::test]
async fn any_bytes_pass_through_script_and_streams() {
    let bytes: Vec<u8> = (1..=255).chain([0xc3, 1, 0xe2, 0x7f]).collect();
    let mut context = context();
    Arc::make_mut(&mut context.env).set("LC_ALL", "C.UTF-8");
    let script =
        [b"printf %s ", &hopline_route::quote(&bytes)[..], br"; printf '\0\036' >&2; exit 7"];
    let (stdout, stderr, outcome) = finish(start(context, script.concat())).await;
    assert_eq!((stdout, stderr, outcome.unwrap()), (bytes, b"\0\x1e".to_vec(), finished(7, None)));
}

#[tokio::test]
async fn a_signal_is_told_from_a_status() {
    for (script, expected) in [
        ("exit 137", finished(137, None)),
        ("exit 125", finished(125, None)),
        ("kill -KILL $$", finished(137, Some("KILL"))),
        ("exit 2", finished(2, None)),
        ("exit 130", finished(130, None)),
        ("kill -INT $$", finished(130, Some("INT"))),
        ("exec sh -c 'kill -PIPE $$'", finished(141, Some("PIPE"))),
        ("ulimit -c 0; kill -SEGV $$", finished(139, Some("SEGV"))),
        ("kill 0", finished(143, Some("TERM"))),
        ("", finished(0, None)),
    ] {
        let (_, stderr, outcome) = finish(start(context(), script)).await;
        assert_eq!((stderr, outcome.unwrap()), (vec![], expected), "{script}");
    }
}

#[tokio::test]
async fn a_job_inherits_nothing_of_its_supervisor() {
    let script =
        "umask; env | cut -d= -f1 | sort | xargs; ls /proc/$$/fd | grep -x .; echo $# $0 $LINENO";
    assert_eq!(printed(context(), script).await, "0027\nPATH PWD SHLVL _\n0\n1\n2\n0 bash 1\n");
    assert_eq!(printed(context(), "trap 'echo caught' INT; kill -INT $$").await, "caught\n");
}

#[tokio::test]
async fn no_exported_variable_upsets_the_supervisor() {
    let mut context = context();
    let variables = [("PATH", "/nowhere"), ("found", "a"), ("mark", "b"), ("TMOUT", "1")];
    context.env = Arc::new(Environment::from_iter(variables));
    assert_eq!(printed(context, "echo $PATH $found $mark $TMOUT").await, "/nowhere a b 1\n");
}

#[tokio::test]
async fn a_directory_that_is_gone_is_refused() {
    let gone = tempfile::tempdir().unwrap().path().as_os_str().as_bytes().to_vec();
    let (stdout, stderr, outcome) =
        finish(start(Context { cwd: gone, ..context() }, "echo ran")).await;
    assert!(stdout.is_empty() && stderr.is_empty());
    assert!(matches!(outcome, Err(JobError::NoDirectory { .. })), "{outcome:?}");
}

#[tokio::test]
async fn dropping_a_job_that_nobody_reads_ends_all_of_it() {
    let (over, is_over) = tokio::sync::oneshot::channel();
    let script = "setsid sh -c 'trap \"\" TERM; echo $$; exec yes >&2' | timeout 600 cat";
    let mut job = exec(context(), script.into(), None, async { _ = over.send(()) });
    let pid = loop {
        match job.next().await {
            Event::Stdout(line) => break String::from_utf8(line.to_vec()).unwrap(),
            event => assert!(matches!(event, Event::Stderr(_)), "{event:?}"),
        }
    };
    drop(job);
    is_over.await.unwrap();
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).unwrap_or_default();
    assert!(stat.is_empty() || stat.contains(") Z "), "{stat}");
}

#[tokio::test]
async fn a_stop_that_follows_the_script_at_once_is_heard() {
    let job = exec(context(), b"sleep 600".into(), Some(Duration::ZERO), async {});
    let outcome = finish(job).await.2.unwrap();
    assert!(matches!(outcome, Outcome::Stopped | Outcome::NeverStarted), "{outcome:?}");
}

#[tokio::test]
async fn a_script_may_be_long_but_not_endless_and_holds_no_nul() {
    assert_eq!(printed(context(), &format!("# {}\necho ran", "x".repeat(300_000))).await, "ran\n");
    for script in [vec![b' '; script::MAX_SCRIPT_LEN + 1], b"echo ran\0".to_vec()] {
        let (stdout, _, outcome) = finish(start(context(), script)).await;
        assert!(stdout.is_empty() && outcome.is_err());
    }
}

#[tokio::test]
async fn a_job_whose_supervisor_is_killed_may_have_run() {
    let (_, _, outcome) = finish(start(context(), "kill -KILL $PPID; sleep 60")).await;
    assert!(matches!(outcome, Err(JobError::Unsupervised)), "{outcome:?}");
}

#[tokio::test]
async fn a_job_ends_when_heartbeats_stop_though_its_pipes_are_open_and_full() {
    let (script, text) = script::exec(&context(), b"yes", "mark", 1).unwrap();
    let mut process = Link::local().command(script).await.unwrap();
    process.stdin.write_all(&text).await.unwrap();
    assert!(process.exit.wait().await.success());
    // The streams end only if nothing of the job holds them.
    assert!(process.output().await.unwrap().stdout.starts_with(b"y\n"));
}
