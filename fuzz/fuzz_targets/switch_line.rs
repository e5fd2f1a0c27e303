//! A line is followed only if the program itself would read it as a request for that user's shell,
//! and nothing that was typed becomes syntax in the text that carries it out.

#![no_main]

use hopline_fuzz::{Options, getopt, words};
use hopline_sidecar::Switch;

/// The user, and whether the shell is a login shell.
type Request = (Vec<u8>, bool);

fn has(options: &Options, wanted: u8) -> bool {
    options.iter().any(|(letter, _)| *letter == wanted)
}

fn only_user(users: Vec<Vec<u8>>) -> Option<Vec<u8>> {
    (users.len() <= 1).then(|| users.into_iter().next().unwrap_or(b"root".into()))
}

/// An option that is not named here changes what the program does, so it counts as a mistake.
fn request(program: &str, args: &[Vec<u8>]) -> Option<Request> {
    let (options, command) = match program {
        "su" => return su(args),
        "doas" => getopt(args, c"+su:", &[])?,
        _ => {
            let long = [(c"login", b'i'), (c"shell", b's'), (c"set-home", b'H'), (c"user", b'u')];
            getopt(args, c"+Hisu:", &long)?
        }
    };
    if let [first, args @ ..] = &command[..] {
        return su(args).filter(|_| program == "sudo" && first == b"su" && options.is_empty());
    }
    let (login, shell) = (has(&options, b'i'), has(&options, b's'));
    let users = options.into_iter().filter(|(letter, _)| *letter == b'u').map(|(_, user)| user);
    Some((only_user(users.collect())?, login)).filter(|_| login != shell)
}

fn su(args: &[Vec<u8>]) -> Option<Request> {
    let (options, mut rest) = getopt(args, c"l", &[(c"login", b'l')])?;
    let dash = rest.first().is_some_and(|first| first == b"-");
    Some((only_user(rest.split_off(dash.into()))?, dash || has(&options, b'l')))
}

/// The text less what a shell takes literally.
fn syntax(text: &[u8]) -> Vec<u8> {
    let (mut bytes, mut outside) = (text.iter().copied(), Vec::new());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\'' => assert!(bytes.any(|byte| byte == b'\''), "a quote is left open"),
            b'\\' => assert_eq!(bytes.next(), Some(b'\'')),
            _ => outside.push(byte),
        }
    }
    outside
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, input)) = input.split_first() else { return };
    let program = ["sudo", "su", "doas"][usize::from(choice) % 3];
    let args = words(input, &["su", "--login", "--shell", "--set-home", "--user", "-u"]);
    let Some(switch) = Switch::parse(program.as_bytes(), &args) else { return };
    let ours = (switch.user().into(), switch.login());
    assert_eq!(Some(ours), request(program, &args), "{program} {args:?}");

    let tame =
        |byte: &u8| if byte.is_ascii_alphabetic() || b"-=".contains(byte) { *byte } else { b'x' };
    let tamed: Vec<Vec<u8>> = args.iter().map(|arg| arg.iter().map(tame).collect()).collect();
    let twin = Switch::parse(program.as_bytes(), &tamed).expect("the same line, for a plain name");
    let text = switch.command_line("stub");
    assert_eq!(syntax(&text), syntax(&twin.command_line("stub")));
    assert_eq!(syntax(&switch.restore_environment()), syntax(&twin.restore_environment()));

    // The line that is not followed after all runs as it was typed.
    let native = [&[b"command".into(), program.into()], &args[..]].concat();
    let text = bstr::ByteSlice::replace(&text[..], ";; *) (exit $?);; esac; fi", "");
    let parsed = shlex::bytes::split(&text).expect("shell words");
    assert!(parsed.ends_with(&native), "{args:?}");
});
