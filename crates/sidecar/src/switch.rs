//! Which `sudo`, `su` and `doas` command lines are followed.
//!
//! The grammar is an allowlist. A line is a switch only if every word is understood and it asks for
//! nothing but an interactive shell; anything else, mistakes included, is the program's own affair.

/// A command line that opens another user's interactive shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Switch {
    pub(crate) form: Form,
    /// The arguments, as typed.
    pub(crate) args: Vec<Vec<u8>>,
    pub(crate) user: Option<String>,
    login: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// `sudo -i` or `sudo -s`.
    Sudo,
    SudoSu,
    Su,
    Doas,
}

impl Switch {
    /// `None` for a line that is to run natively and untouched.
    pub fn parse(program: &[u8], args: &[Vec<u8>]) -> Option<Self> {
        let words: Option<Vec<_>> = args.iter().map(|arg| str::from_utf8(arg).ok()).collect();
        let (form, (user, login)) = match (program, &words?[..]) {
            (b"sudo", ["su", rest @ ..]) => (Form::SudoSu, su(rest)?),
            (b"sudo", words) => (Form::Sudo, sudo(words)?),
            // Without a login, su keeps the caller's environment, as `sudo -E` does.
            (b"su", words) => (Form::Su, su(words).filter(|&(_, login)| login)?),
            (b"doas", words) => (Form::Doas, doas(words)?),
            _ => return None,
        };
        let switch = Self { form, args: args.to_vec(), user: user.map(str::to_owned), login };
        user.is_none_or(is_user_name).then_some(switch)
    }

    /// Whether the shell to start is a login shell.
    pub fn login(&self) -> bool {
        self.login
    }

    /// The user asked for, as typed. Only the switched shell can say who it really is.
    pub fn user(&self) -> &str {
        self.user.as_deref().unwrap_or("root")
    }

    /// Whether the shell to start is the `$SHELL` of the shell where the line was typed, called by
    /// its full path. Otherwise it is the `$SHELL` that the stub sees, called by its file name.
    pub fn keeps_callers_shell(&self) -> bool {
        matches!(self.form, Form::Sudo | Form::Doas) && !self.login
    }
}

/// The user named, if any, and whether the shell is a login shell.
type Request<'a> = (Option<&'a str>, bool);

fn sudo<'a>(words: &[&'a str]) -> Option<Request<'a>> {
    let long = [("--login", 'i'), ("--shell", 's'), ("--set-home", 'H'), ("--user", 'u')];
    let (flags, user) = options(words, "isH", &long)?;
    let login = flags.contains('i');
    (login != flags.contains('s')).then_some((user, login))
}

fn doas<'a>(words: &[&'a str]) -> Option<Request<'a>> {
    let (flags, user) = options(words, "s", &[])?;
    flags.contains('s').then_some((user, false))
}

fn su<'a>(words: &[&'a str]) -> Option<Request<'a>> {
    match *words {
        [] => Some((None, false)),
        ["-" | "-l" | "--login"] => Some((None, true)),
        ["-" | "-l" | "--login", user] | [user, "-l" | "--login"] => Some((Some(user), true)),
        [user] => Some((Some(user), false)),
        _ => None,
    }
}

/// Reads words that are all options, as getopt does: the `allowed` flags, and one `-u USER`.
fn options<'a>(
    words: &[&'a str],
    allowed: &str,
    long: &[(&str, char)],
) -> Option<(String, Option<&'a str>)> {
    let mut flags = String::new();
    let mut users = Vec::new();
    let mut words = words.iter().copied();
    while let Some(word) = words.next() {
        if word.starts_with("--") {
            let (name, value) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
            match (long.iter().find(|(known, _)| *known == name)?.1, value) {
                ('u', value) => users.push(value.or_else(|| words.next())?),
                (flag, None) => flags.push(flag),
                (_, Some(_)) => return None,
            }
            continue;
        }
        let bundle = word.strip_prefix('-').filter(|bundle| !bundle.is_empty())?;
        match bundle.split_once('u') {
            Some((before, user)) => {
                flags.push_str(before);
                users.push(if user.is_empty() { words.next()? } else { user });
            }
            None => flags.push_str(bundle),
        }
    }
    let understood = users.len() <= 1 && flags.chars().all(|flag| allowed.contains(flag));
    understood.then(|| (flags, users.pop()))
}

fn is_user_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('-') && !name.contains(char::is_control)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn parse(line: &str) -> Option<Switch> {
        let mut words = line.split(' ').map(|word| word.as_bytes().to_vec());
        Switch::parse(&words.next().unwrap(), &words.collect::<Vec<_>>())
    }

    #[test]
    fn a_request_for_a_shell_names_its_user_and_kind() {
        for (line, user, login, callers_shell) in [
            ("sudo -i", "root", true, false),
            ("sudo --login", "root", true, false),
            ("sudo -s", "root", false, true),
            ("sudo -H --shell", "root", false, true),
            ("sudo -u app -i", "app", true, false),
            ("sudo -i -uapp", "app", true, false),
            ("sudo -iu app", "app", true, false),
            ("sudo -suubuntu", "ubuntu", false, true),
            ("sudo --user=app --login", "app", true, false),
            ("sudo --shell --user app", "app", false, true),
            ("sudo -i -u #1000", "#1000", true, false),
            ("sudo su", "root", false, false),
            ("sudo su app", "app", false, false),
            ("sudo su -", "root", true, false),
            ("sudo su - app", "app", true, false),
            ("su -", "root", true, false),
            ("su -l", "root", true, false),
            ("su --login app", "app", true, false),
            ("su app -l", "app", true, false),
            ("doas -s", "root", false, true),
            ("doas -su app", "app", false, true),
        ] {
            let switch = parse(line).unwrap_or_else(|| panic!("`{line}` is not followed"));
            let found = (switch.user(), switch.login(), switch.keeps_callers_shell());
            assert_eq!(found, (user, login, callers_shell), "{line}");
        }
    }

    #[test]
    fn everything_else_is_native() {
        let lines = "sudo,sudo ls,sudo -i ls,sudo -i -- ls,sudo -i A=b,sudo -E -i,sudo -Ei,sudo -is,\
            sudo -e f,sudo -l,sudo -k -i,sudo -S -i,sudo -u app,sudo -ui,sudo -i -u,sudo -i -,\
            sudo -u -i -s,sudo -i --user=,sudo -i -u a -u b,sudo --login=x,sudo --log,sudo -i su,\
            sudo -u app su,sudo /bin/su -,sudo su -c x,sudo su - app -c x,sudo su -m,sudo bash,\
            su,su app,su app -,su - app -c x,su - app x,su - -m,su -s /bin/sh -,su - a\x1bb,\
            doas,doas ls,doas -s ls,doas -u app,doas -i,doas --shell,/usr/bin/sudo -i";
        for line in lines.split(',') {
            assert_eq!(parse(line), None, "{line}");
        }
        assert_eq!(Switch::parse(b"su", &[b"-".to_vec(), b"caf\xe9".to_vec()]), None);
    }
}
