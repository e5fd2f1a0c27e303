//! One server to log in to, with all that the origin's config and files say about it.

use std::time::Duration;

use bstr::ByteSlice;

use super::HopError;
use super::config::Config;
use super::identities::KeyFile;
use super::known_hosts::KnownHosts;
use super::pattern::glob;
use super::survey::{Kind, Survey};
use super::tokens::{Account, Tokens};
use crate::ssh::Keepalive;
use crate::{Context, Environment, LinkError, LinkKind};

/// Keeps a config's timeouts clear of overflow.
const LONGEST: u64 = 365 * 24 * 3600;
/// OpenSSH's own limit on known_hosts files.
const MOST_LISTS: usize = 32;

pub(super) struct Destination {
    /// The host's name as typed.
    pub alias: String,
    pub user: String,
    pub hostname: String,
    pub port: u16,
    pub config: Config,
    pub proxy_command: Option<Vec<u8>>,
    pub known_hosts: KnownHosts,
    /// Where a new host key is saved.
    pub known_hosts_file: Option<Vec<u8>>,
    /// Each `IdentityFile`, followed by the certificate beside it.
    pub key_files: Vec<KeyFile>,
    pub certificate_files: Vec<KeyFile>,
    /// The agent's socket.
    pub agent: Option<Vec<u8>>,
    pub forwarded_agent: Option<Vec<u8>>,
    pub has_kerberos_ticket: bool,
    /// What `ssh` says on reading its arguments and config, such as that a key file is missing.
    pub remarks: String,
}

/// Why a destination cannot be reached in-process.
pub(super) enum Obstacle {
    /// The name of an option that needs the origin's `ssh`.
    Option(String),
    Link(LinkError),
}

impl Destination {
    pub async fn new(
        origin: &Context,
        alias: String,
        config: Config,
        account: &Account,
        mut survey: Survey,
    ) -> Result<Self, Obstacle> {
        let tokens = Tokens { account, config: &config, alias: &alias };
        let needs_ssh = |name: &str| Obstacle::Option(name.to_owned());
        let paths = |name| {
            let paths = config.all(name).filter(|path| *path != b"none").map(|p| tokens.path(p));
            paths.collect::<Option<Vec<_>>>().ok_or_else(|| needs_ssh(name))
        };
        let lists = |name| {
            let files = split_paths(config.get(name).unwrap_or_default());
            let files = files.ok_or_else(|| needs_ssh(name))?;
            let files = files.iter().take(MOST_LISTS).map(|path| tokens.tilde(path));
            files.collect::<Option<Vec<_>>>().ok_or_else(|| needs_ssh(name))
        };
        let socket = |name, usual: Option<Vec<u8>>| match config.all(name).next() {
            None | Some(b"SSH_AUTH_SOCK" | b"yes" | b"true") => Ok(usual),
            Some(b"none" | b"no" | b"false") => Ok(None),
            Some([b'$', variable @ ..]) if !variable.starts_with(b"{") => {
                Ok(origin.env.get(variable).map(<[u8]>::to_vec))
            }
            Some(path) => tokens.path(path).map(Some).ok_or_else(|| needs_ssh(name)),
        };

        let certificates = paths("certificatefile")?;
        let suffixes: &[&[u8]] =
            if certificates.is_empty() { &[b"", b"-cert.pub"] } else { &[b""] };
        let keys: Vec<_> = (paths("identityfile")?.iter())
            .flat_map(|path| suffixes.iter().map(|suffix| [path, *suffix].concat()))
            .collect();
        let (own_lists, global_lists) =
            (lists("userknownhostsfile")?, lists("globalknownhostsfile")?);
        let all_lists = [&own_lists[..], &global_lists].concat();
        let wanted: Vec<_> = (keys.iter().chain(&certificates))
            .map(|path| (Kind::Key, path.as_slice()))
            .chain(all_lists.iter().map(|path| (Kind::Text, path.as_slice())))
            .collect();
        survey.complete(origin, &wanted).await.map_err(Obstacle::Link)?;
        let read = |path: &Vec<u8>| KeyFile::new(path, survey.file(Kind::Key, path));

        let usual_agent = origin.env.get("SSH_AUTH_SOCK").map(<[u8]>::to_vec);
        let agent = socket("identityagent", usual_agent)?.filter(|path| !path.is_empty());
        let proxy_command = match config.get("proxycommand") {
            Some(text) => Some(tokens.command(text).ok_or_else(|| needs_ssh("proxycommand"))?),
            None => None,
        };
        let destination = Self {
            user: config.text("user").into(),
            hostname: config.text("hostname").into(),
            port: config.number("port").ok_or_else(|| needs_ssh("port"))?,
            proxy_command,
            known_hosts: KnownHosts::new(all_lists.iter().map(|p| (p, survey.file(Kind::Text, p)))),
            known_hosts_file: own_lists.into_iter().next(),
            key_files: keys.iter().filter_map(read).collect(),
            certificate_files: certificates.iter().filter_map(read).collect(),
            forwarded_agent: socket("forwardagent", agent.clone())?,
            agent,
            has_kerberos_ticket: survey.section("ticket").is_some(),
            remarks: survey.remarks(),
            alias,
            config,
        };
        match destination.value_for_ssh(origin) {
            Some(name) => Err(needs_ssh(name)),
            None => Ok(destination),
        }
    }

    /// An option that is honoured in general, but not with the value that it has.
    fn value_for_ssh(&self, origin: &Context) -> Option<&'static str> {
        let config = &self.config;
        // Another ssh may prompt, and for that it needs the terminal.
        let runs_ssh = |command: &Vec<u8>| {
            command.fields().any(|word| word.rsplit_str("/").next() == Some(b"ssh"))
        };
        // A server's forwarding takes no address family.
        let is_remote = origin.link.kind() != LinkKind::Local;
        let conflicts = [
            ("proxycommand", self.proxy_command.as_ref().is_some_and(runs_ssh)),
            ("addressfamily", is_remote && config.text("addressfamily").starts_with("inet")),
            ("addkeystoagent", !["", "true", "false"].contains(&&*config.text("addkeystoagent"))),
            ("pubkeyauthentication", config.text("pubkeyauthentication") == "host-bound"),
            (
                "fingerprinthash",
                !["", "SHA256", "SHA512"].contains(&&*config.text("fingerprinthash")),
            ),
            (
                "SSH_ASKPASS_REQUIRE",
                matches!(origin.env.get("SSH_ASKPASS_REQUIRE"), Some(b"force" | b"prefer")),
            ),
            ("identityfile", self.key_files.iter().any(KeyFile::needs_security_key)),
        ];
        conflicts.into_iter().find(|(_, conflicts)| *conflicts).map(|(name, _)| name)
    }

    /// `user@alias`, as a route shows it.
    pub fn label(&self) -> String {
        format!("{}@{}", self.user, self.alias)
    }

    /// The host's name in prompts and in certificates.
    pub fn trusted_name(&self) -> String {
        let alias = self.config.text("hostkeyalias");
        if alias.is_empty() { self.hostname.clone() } else { alias.into() }
    }

    pub fn unreachable(&self, reason: &str) -> HopError {
        HopError::Unreachable {
            host: self.hostname.clone(),
            port: self.port,
            reason: reason.into(),
        }
    }

    /// How often the person may be asked for one secret.
    pub fn tries(&self) -> u32 {
        match self.config.is_on("batchmode") {
            true => 0,
            false => self.config.number("numberofpasswordprompts").unwrap_or(3),
        }
    }

    pub fn connect_timeout(&self) -> Option<Duration> {
        seconds(&self.config, "connecttimeout")
    }

    pub fn keepalive(&self) -> Keepalive {
        keepalive(&self.config).unwrap_or_default()
    }

    /// `SendEnv` and `SetEnv`.
    pub fn variables(&self, env: &Environment) -> Environment {
        let is_sent = |name| self.config.all("sendenv").any(|pattern| glob(pattern, name));
        let set = self.config.all("setenv").filter_map(|pair| pair.split_once_str("="));
        env.iter().filter(|(name, _)| is_sent(name)).chain(set).collect()
    }
}

pub(super) fn escape(config: &Config) -> Option<u8> {
    match config.get("escapechar")? {
        [b'\\', b'^', key] | [b'^', key] => Some(key & 0x1f),
        [key] | [b'\\', key] => Some(*key),
        octal => u8::from_str_radix(octal.strip_prefix(b"\\")?.to_str().ok()?, 8).ok(),
    }
}

/// The config's own keepalives, if it has any.
pub(super) fn keepalive(config: &Config) -> Option<Keepalive> {
    let count = config.number("serveralivecountmax").unwrap_or(3u32).clamp(1, 1000);
    seconds(config, "serveraliveinterval").map(|interval| Keepalive { interval, count })
}

fn seconds(config: &Config, name: &str) -> Option<Duration> {
    let seconds = config.number::<u64>(name).filter(|&seconds| seconds > 0)?;
    Some(Duration::from_secs(seconds.min(LONGEST)))
}

/// `ssh -G` joins paths with spaces and quotes none. `None` if a word could be either a relative
/// path or the rest of the one before.
fn split_paths(list: &[u8]) -> Option<Vec<Vec<u8>>> {
    if list.is_empty() {
        return Some(Vec::new());
    }
    let paths: Vec<_> = list.split_str(" ").map(<[u8]>::to_vec).collect();
    paths.iter().skip(1).all(|path| matches!(path[..], [b'/' | b'~', ..])).then_some(paths)
}
