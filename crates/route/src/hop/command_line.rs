//! `ssh`'s command line, read only as far as `ssh -G` does not answer for it.

use bstr::ByteSlice;

const FLAGS: &[u8] = b"1246aCfGgKkMNnqsTtVvXxYyA";
const WITH_VALUE: &[u8] = b"BbcDEeFIiJLlmOoPpQRSWw";
/// Options that ask for something other than a shell on a terminal.
const NOT_A_LOGIN: &[u8] = b"1fGNnOQsTVW";

/// Whether these arguments, whatever the config says, ask for an interactive login.
pub fn is_login(args: &[Vec<u8>]) -> bool {
    CommandLine::parse(args).is_some()
}

/// The command line of an interactive login.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct CommandLine<'a> {
    /// A flag's value is empty.
    pub options: Vec<(u8, &'a [u8])>,
    pub destination: &'a [u8],
}

impl<'a> CommandLine<'a> {
    /// Like `ssh`, takes options after the destination too. `None` for anything but a login,
    /// mistakes included: `ssh` reports those best itself.
    pub fn parse(args: &'a [Vec<u8>]) -> Option<Self> {
        let (mut options, mut destination, mut options_ended) = (Vec::new(), None, false);
        let (all, mut args) = (args, args.iter().map(Vec::as_slice));
        while let Some(arg) = args.next() {
            match arg {
                b"--" if !options_ended => options_ended = true,
                [b'-', letters @ ..] if !options_ended && !letters.is_empty() => {
                    let mut letters = letters;
                    while let [letter, rest @ ..] = letters {
                        if WITH_VALUE.contains(letter) {
                            options
                                .push((*letter, if rest.is_empty() { args.next()? } else { rest }));
                            break;
                        }
                        options.push((*FLAGS.iter().find(|flag| *flag == letter)?, &[][..]));
                        letters = rest;
                    }
                }
                _ if destination.is_none() => {
                    destination = Some(arg);
                    // Just before it, even a `--` that is an option's value ends the options.
                    let before = all.iter().rev().nth(args.len() + 1);
                    options_ended |= before.is_some_and(|word| word == b"--");
                }
                _ => return None,
            }
        }
        let line = Self { options, destination: destination? };
        line.first_of(NOT_A_LOGIN).is_none().then_some(line)
    }

    pub fn first_of(&self, letters: &[u8]) -> Option<char> {
        self.options.iter().find(|(letter, _)| letters.contains(letter)).map(|o| o.0.into())
    }

    pub fn last_value(&self, wanted: u8) -> Option<&'a [u8]> {
        self.options.iter().rfind(|(letter, _)| *letter == wanted).map(|(_, value)| *value)
    }

    pub fn address(&self) -> Address {
        let destination = self.destination.to_str_lossy();
        match destination.strip_prefix("ssh://") {
            Some(_) => Address::with_port(&destination),
            None => Address::split(&destination, |host| (host, None)),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub user: Option<String>,
    pub host: String,
    pub port: Option<String>,
}

impl Address {
    /// `[ssh://][user@]host[:port]`, with an IPv6 address in brackets.
    pub fn with_port(text: &str) -> Self {
        let text = text.strip_prefix("ssh://").unwrap_or(text).trim_end_matches('/');
        Self::split(text, |rest| match rest.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
            _ => (rest, None),
        })
    }

    fn split(text: &str, port: fn(&str) -> (&str, Option<&str>)) -> Self {
        let (user, rest) = text.rsplit_once('@').map_or((None, text), |(u, rest)| (Some(u), rest));
        let (host, port) = port(rest);
        let host = host.trim_start_matches('[').trim_end_matches(']').to_owned();
        Self { user: user.map(Into::into), host, port: port.map(Into::into) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn args(line: &str) -> Vec<Vec<u8>> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn a_login_is_known_by_its_command_line() {
        for (line, host) in [
            ("app", "app"),
            ("-4vCAtp2222 -l me -i key -J a,b -oUser=-N -F cfg App", "App"),
            ("me@corp@app -p 22 -A", "app"),
            ("-- app", "app"),
            ("app --", "app"),
            ("-L 80:web:80 -X app", "app"),
            ("ssh://me@app:2222/", "app"),
            ("ssh://[fe80::1]:22", "fe80::1"),
            ("ssh://[::1]", "::1"),
            ("me@::1", "::1"),
        ] {
            let args = args(line);
            assert_eq!(CommandLine::parse(&args).unwrap().address().host, host, "{line}");
        }
    }

    #[test]
    fn anything_else_is_left_to_ssh() {
        for line in [
            "app ls",
            "app -t top",
            "-- app -v",
            "-i -- app -v",
            "-N app",
            "app -vf",
            "-W h:22 app",
            "-T app",
            "-n app",
            "-O check app",
            "-G app",
            "-V",
            "-s app",
            "-Z app",
            "app -p",
            "-v",
        ] {
            assert!(!is_login(&args(line)), "{line}");
        }
    }
}
