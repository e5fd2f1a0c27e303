//! The config of a host that has only Dropbear's client, which reads none and cannot print one.

use bstr::ByteSlice;

use super::command_line::CommandLine;
use super::config::Config;
use super::tokens::Account;

const DEFAULTS: &str = "\
userknownhostsfile ~/.ssh/known_hosts
pubkeyauthentication yes
passwordauthentication yes
kbdinteractiveauthentication yes
escapechar ~
";

/// The error is why the login cannot be followed. Dropbear has no master to delegate to.
pub(super) fn config(
    line: &CommandLine,
    account: &Account,
    has_key: bool,
) -> Result<Config, String> {
    if has_key || line.first_of(b"i").is_some() {
        return Err("only Dropbear's own client can sign with its key files".into());
    }
    if let Some((letter, _)) = line.options.iter().find(|(letter, _)| !b"Alpty".contains(letter)) {
        return Err(format!("-{} needs Dropbear's own client", char::from(*letter)));
    }
    if line.destination.find_byteset(",^/%\n").is_some() {
        return Err("that form of destination needs Dropbear's own client".into());
    }
    let address = line.address();
    let user = address.user.as_deref().map(str::as_bytes).or(line.last_value(b'l'));
    let values = format!(
        "hostname {}\nuser {}\nport {}\nforwardagent {}\nstricthostkeychecking {}\n{DEFAULTS}",
        address.host,
        user.unwrap_or(&account.user).lines().next().unwrap_or_default().as_bstr(),
        line.last_value(b'p').unwrap_or(b"22").lines().next().unwrap_or_default().as_bstr(),
        line.first_of(b"A").is_some(),
        if line.first_of(b"y").is_some() { "accept-new" } else { "ask" },
    );
    Ok(Config::new(values.as_bytes(), DEFAULTS.as_bytes()))
}
