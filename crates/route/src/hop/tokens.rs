//! The `~`, `%x` and `${NAME}` that `ssh -G` leaves in some values.

use std::sync::Arc;

use bstr::ByteSlice;
use data_encoding::HEXLOWER;
use sha1::{Digest, Sha1};

use super::config::Config;
use crate::Environment;

/// The user and host where `ssh` was typed.
#[derive(Clone, Debug, Default)]
pub(super) struct Account {
    pub user: Vec<u8>,
    pub uid: Vec<u8>,
    pub home: Vec<u8>,
    pub machine: Vec<u8>,
    pub env: Arc<Environment>,
}

/// Every expansion is `None` for a form that is unknown here, which is then left to `ssh`.
pub(super) struct Tokens<'a> {
    pub account: &'a Account,
    pub config: &'a Config,
    /// The host's name as typed.
    pub alias: &'a str,
}

impl Tokens<'_> {
    pub fn tilde(&self, path: &[u8]) -> Option<Vec<u8>> {
        match path {
            [b'~', rest @ ..] if rest.starts_with(b"/") => {
                Some([&self.account.home, rest].concat())
            }
            [b'~', ..] => None,
            _ => Some(path.to_vec()),
        }
    }

    pub fn path(&self, path: &[u8]) -> Option<Vec<u8>> {
        self.expand(&self.tilde(path)?, b"CdhijkLlnpru", true)
    }

    /// A `ProxyCommand`. Its variables are left to the shell.
    pub fn command(&self, command: &[u8]) -> Option<Vec<u8>> {
        self.expand(command, b"hknpr", false)
    }

    fn expand(&self, mut text: &[u8], allowed: &[u8], variables: bool) -> Option<Vec<u8>> {
        let mut expanded = Vec::new();
        loop {
            text = match text {
                [] => return Some(expanded),
                [b'%', b'%', rest @ ..] => {
                    expanded.push(b'%');
                    rest
                }
                [b'%', letter, rest @ ..] if allowed.contains(letter) => {
                    expanded.extend(self.token(*letter));
                    rest
                }
                [b'%', ..] => return None,
                [b'$', b'{', rest @ ..] if variables => {
                    let (name, rest) = rest.split_once_str("}")?;
                    expanded.extend_from_slice(self.account.env.get(name)?);
                    rest
                }
                [byte, rest @ ..] => {
                    expanded.push(*byte);
                    rest
                }
            };
        }
    }

    fn token(&self, letter: u8) -> Vec<u8> {
        let option = |name| self.config.get(name).unwrap_or_default();
        let account = self.account;
        match letter {
            b'C' => {
                let parts = b"lhprj".map(|letter| self.token(letter));
                return HEXLOWER.encode(&Sha1::digest(parts.concat())).into();
            }
            b'd' => &account.home[..],
            b'h' => option("hostname"),
            b'i' => &account.uid,
            b'j' => option("proxyjump"),
            b'k' => self.config.get("hostkeyalias").unwrap_or(self.alias.as_bytes()),
            b'L' => account.machine.split_str(".").next().unwrap_or_default(),
            b'l' => &account.machine,
            b'n' => self.alias.as_bytes(),
            b'p' => option("port"),
            b'r' => option("user"),
            _ => &account.user,
        }
        .to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_expand_once_and_unknown_forms_are_left_to_ssh() {
        let account = Account {
            user: "me".into(),
            uid: "7".into(),
            home: "/home/me".into(),
            machine: "box.example".into(),
            env: Arc::new(Environment::from_iter([("KEYS", "%h")])),
        };
        let config = Config::new(b"hostname 10.0.0.1\nport 2222\nuser deploy\n", b"");
        let tokens = Tokens { account: &account, config: &config, alias: "app" };
        let path = tokens.path(b"~/${KEYS}/%r@%h:%p-%n-%k-%u%i-%L-%l%%").unwrap();
        assert_eq!(path.as_bstr(), "/home/me/%h/deploy@10.0.0.1:2222-app-app-me7-box-box.example%");
        assert_eq!(tokens.command(b"nc ${X} %h %p").unwrap().as_bstr(), "nc ${X} 10.0.0.1 2222");
        for unknown in ["~other/key", "%z", "key%", "${UNSET}", "${KEYS"] {
            assert_eq!(tokens.path(unknown.as_bytes()), None, "{unknown}");
        }
    }
}
