//! The local link keeps the promises of every link.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use bstr::ByteSlice;
use hopline_route::{
    Context, Ending, Environment, Link, LinkError, PtyEvent, PtyRequest, PtySize, TerminalModes,
    quote,
};
use tokio::io::AsyncWriteExt;

#[tokio::test]
async fn every_byte_survives_quoting_and_the_trip_to_the_shell() {
    let word: Vec<u8> = (1..=255).chain(*b"\\c\\0101%s\n\n").collect();
    let script = [b"printf %s ", &quote(&word)[..], b"; echo no >&2; exit 7"].concat();
    let output = Link::local().output(&script).await.unwrap();
    assert_eq!(output.stdout, word);
    assert_eq!((output.stderr, output.ending), (b"no\n".to_vec(), Ending::Status(7)));
    assert!(matches!(Link::local().output(b"echo \0").await, Err(LinkError::NulInScript)));
}

#[tokio::test]
async fn input_written_at_once_reaches_the_script() {
    let mut process = Link::local().command(b"cat; kill -TERM $$").await.unwrap();
    process.stdin.write_all(b"exit 1\n\0\xff").await.unwrap();
    let output = process.output().await.unwrap();
    assert_eq!(output.stdout, b"exit 1\n\0\xff");
    assert_eq!(output.ending, Ending::Signal("TERM".into()));
}

#[tokio::test]
async fn a_preamble_sets_directory_environment_and_umask_exactly() {
    let folder = tempfile::Builder::new().prefix("it's $a\n").tempdir().unwrap();
    let cwd = folder.path().as_os_str().as_bytes().to_vec();
    let env = Environment::from_iter([("A", "x'\n$y"), ("BASH_FUNC_f%%", "() { :; }")]);
    let mut context = Context { link: Link::local(), cwd, env: Arc::new(env), umask: 0o27 };
    let script = [&context.preamble()[..], b"umask; /usr/bin/env -u _ -u SHLVL -u PWD; pwd"];
    let output = context.link.output(&script.concat()).await.unwrap();
    let expected = [b"0027\nA=x'\n$y\n", &context.cwd[..], b"\n"].concat();
    assert_eq!(output.stdout.as_bstr(), expected.as_bstr());

    context.cwd.extend(b"/gone");
    let script = [&context.preamble()[..], b"echo ran"].concat();
    let output = context.link.output(&script).await.unwrap();
    assert_eq!((output.stdout, output.ending), (vec![], Ending::Status(Context::NO_DIRECTORY)));
}

#[tokio::test]
async fn a_terminal_controls_its_process_and_ends_with_it() {
    let command = b"read x </dev/tty; stty size; trap '' HUP; cat <&2 & exit 3";
    let request = PtyRequest {
        term: "dumb".into(),
        size: PtySize { rows: 24, cols: 80 },
        modes: TerminalModes::utf8(),
        env: Environment::current(),
        command: Some(command.to_vec()),
        cwd: None,
    };
    let (input, mut output) = Link::local().pty(request).await.unwrap();
    input.resize(PtySize { rows: 31, cols: 97 });
    input.write(b"\r").await.unwrap();
    let mut screen = Vec::new();
    while let PtyEvent::Data(data) = output.next().await {
        screen.extend(data);
    }
    assert!(screen.contains_str("31 97\r\n"), "{:?}", screen.as_bstr());
    assert_eq!(output.next().await, PtyEvent::Ended(Ending::Status(3)));
}
