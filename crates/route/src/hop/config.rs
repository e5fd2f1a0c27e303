//! The output of `ssh -G`, and which of its options a hop can honour in-process.
//!
//! An option is judged against that same `ssh`'s built-in defaults. So one that is unknown here,
//! from whatever version, changes nothing while it is left alone, and is never ignored once set.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::str::FromStr;

use bstr::ByteSlice;

/// Options that are honoured in-process, or that `ssh -G` has already applied.
const HONOURED: &str = "addkeystoagent addressfamily batchmode canonicaldomains \
    canonicalizefallbacklocal canonicalizehostname canonicalizemaxdots canonicalizepermittedcnames \
    casignaturealgorithms certificatefile challengeresponseauthentication ciphers compression \
    connecttimeout controlmaster controlpath escapechar fingerprinthash forwardagent \
    globalknownhostsfile gssapiauthentication hashknownhosts host hostkeyalgorithms hostkeyalias \
    hostname identitiesonly identityagent identityfile kbdinteractiveauthentication \
    kbdinteractivedevices kexalgorithms loglevel macs numberofpasswordprompts \
    passwordauthentication port preferredauthentications proxycommand proxyjump \
    pubkeyacceptedalgorithms pubkeyacceptedkeytypes pubkeyauthentication remotecommand requesttty \
    requiredrsasize sendenv serveralivecountmax serveraliveinterval setenv stricthostkeychecking \
    tag user userknownhostsfile";

/// Options that only shape a feature which itself needs the parent's `ssh`.
const DEPENDENT: &str = "clearallforwardings controlpersist enablesshkeysign exitonforwardfailure \
    forwardx11timeout forwardx11trusted gatewayports gssapidelegatecredentials gssapikexalgorithms \
    gssapirenewalforcesrekey gssapitrustdns hostbasedacceptedalgorithms hostbasedkeytypes \
    permitremoteopen securitykeyprovider streamlocalbindmask streamlocalbindunlink syslogfacility \
    tunneldevice xauthlocation";

/// Features that an in-process hop lacks, so that turning them off is honoured.
const ABSENT: &str =
    "checkhostip obscurekeystroketiming tcpkeepalive updatehostkeys warnweakcrypto";

/// Options that concern a session, which a jump host is not asked for.
const OF_A_SESSION: &str = "forwardx11 forkafterauthentication sessiontype stdinnull";

#[derive(Clone, Debug, Default)]
pub(super) struct Config {
    values: Options,
    defaults: Options,
}

/// Far more than a real config has; it bounds the work that a hostile origin can cause.
const MOST_LINES: usize = 2000;

type Options = BTreeMap<String, Vec<Vec<u8>>>;

fn parse(text: &[u8]) -> Options {
    let mut options = Options::new();
    for (name, value) in text.lines().take(MOST_LINES).filter_map(|line| line.split_once_str(" ")) {
        options.entry(name.to_str_lossy().to_lowercase()).or_default().push(value.to_vec());
    }
    options
}

impl Config {
    pub fn new(values: &[u8], defaults: &[u8]) -> Self {
        Self { values: parse(values), defaults: parse(defaults) }
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &[u8]> + use<'_> {
        self.values.get(name).into_iter().flatten().map(Vec::as_slice)
    }

    /// `None` also for `none`.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.all(name).next().filter(|value| *value != b"none")
    }

    /// Empty if the option is not set.
    pub fn text(&self, name: &str) -> Cow<'_, str> {
        self.get(name).unwrap_or_default().to_str_lossy()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name).parse().ok()
    }

    /// Whether the option is set to anything but "no", in any of its spellings.
    pub fn is_on(&self, name: &str) -> bool {
        !matches!(self.get(name), None | Some(b"no" | b"false"))
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        self.text(name).split(',').filter(|item| !item.is_empty()).map(Into::into).collect()
    }

    pub fn is_default(&self, name: &str) -> bool {
        self.values.get(name) == self.defaults.get(name)
    }

    /// Whether this `ssh` has the option at all, among those that it always prints.
    pub fn knows(&self, name: &str) -> bool {
        self.defaults.contains_key(name)
    }

    /// An option that only `ssh` itself can honour.
    pub fn unsupported(&self, is_jump: bool) -> Option<&str> {
        self.values.keys().map(String::as_str).find(|&name| {
            let among = |list: &str| list.split(' ').any(|listed| listed == name);
            let is_fine = self.is_default(name)
                || among(HONOURED)
                || among(DEPENDENT)
                || (among(ABSENT) && !self.is_on(name))
                || (among(OF_A_SESSION) && is_jump);
            !is_fine
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_matters_once_it_differs_from_its_default() {
        let defaults = b"port 22\nforwardx11 no\nfutureoption no\nupdatehostkeys true\n";
        let unsupported = |values: &str, is_jump| {
            Config::new(values.as_bytes(), defaults).unsupported(is_jump).map(str::to_owned)
        };
        assert_eq!(unsupported("port 2\nfutureoption no\nupdatehostkeys false", false), None);
        assert_eq!(unsupported("futureoption yes", false).unwrap(), "futureoption");
        assert_eq!(unsupported("localforward 80 [web]:80", false).unwrap(), "localforward");
        assert_eq!(unsupported("updatehostkeys ask", false).unwrap(), "updatehostkeys");
        assert_eq!(unsupported("forwardx11 yes", false).unwrap(), "forwardx11");
        assert_eq!(unsupported("forwardx11 yes", true), None);
    }
}
