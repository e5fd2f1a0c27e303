//! Whether a server is the host that it should be, judged as OpenSSH judges it.

use russh::Preferred;
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::destination::Destination;
use super::known_hosts::{self, Entry, Marker};
use super::pattern::glob;
use super::person::{Dialogue, Level};
use super::{HopError, algorithms};

/// The host that a hop reached. Walking the route again must reach the same one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostPin {
    /// `user@hostname:port`. Machines made from one image can share a key.
    address: String,
    /// In OpenSSH's text form. A delegated hop's `ssh` cannot always tell.
    key: Option<String>,
}

impl HostPin {
    pub(super) fn new(config: &Config, key: Option<&KeyData>) -> Self {
        let [user, host, port] = ["user", "hostname", "port"].map(|name| config.text(name));
        let key = key.and_then(|key| PublicKey::from(key.clone()).to_openssh().ok());
        Self { address: format!("{user}@{host}:{port}"), key }
    }

    pub(super) fn check(&self, before: Option<&Self>, host: &str) -> Result<(), HopError> {
        let differs = |before: &Self| {
            let keys = self.key.as_ref().zip(before.key.as_ref());
            self.address != before.address || keys.is_some_and(|(now, before)| now != before)
        };
        match before.is_some_and(differs) {
            true => Err(HopError::NotPinnedHost { host: host.to_owned() }),
            false => Ok(()),
        }
    }

    pub(super) fn key(&self) -> Option<PublicKey> {
        PublicKey::from_openssh(self.key.as_ref()?).ok()
    }
}

pub(super) enum Trust {
    Known,
    /// Accepted just now; this line is to be added to known_hosts.
    New(String),
    /// `StrictHostKeyChecking no` let a changed or revoked key pass. The server gets no password
    /// and no agent.
    Doubtful,
}

/// What known_hosts says of one destination.
pub(super) struct Judge<'a> {
    destination: &'a Destination,
    name: String,
    entries: Vec<Entry<'a>>,
    /// A key that is known for the host's usual port is good on its other ports too.
    without_port: Vec<Entry<'a>>,
}

impl<'a> Judge<'a> {
    pub fn new(destination: &'a Destination) -> Self {
        let host = destination.trusted_name().to_lowercase();
        let known = &destination.known_hosts;
        let (name, without_port) = match destination.port {
            port if port != 22 && destination.config.get("hostkeyalias").is_none() => {
                (format!("[{host}]:{port}"), known.find(&host))
            }
            _ => (host, Vec::new()),
        };
        Self { destination, entries: known.find(&name), name, without_port }
    }

    pub fn algorithms(&self, pin: Option<&HostPin>) -> Preferred {
        let entries = || self.entries.iter().chain(&self.without_port);
        let keys = entries().filter(|entry| entry.marker == Marker::None);
        let pinned = pin.and_then(HostPin::key).map(|key| key.algorithm());
        let mut known: Vec<_> = keys.map(|entry| entry.key.algorithm()).collect();
        known.sort_by_key(|algorithm| *algorithm != Algorithm::Ed25519);
        known.splice(..0, pinned);
        let has_authority = entries().any(|entry| entry.marker == Marker::Authority);
        algorithms::preferred(&self.destination.config, &known, has_authority)
    }

    pub async fn judge(
        &self,
        presented: &PublicKeyOrCertificate,
        dialogue: &Dialogue<'_>,
    ) -> Result<Trust, HopError> {
        let (config, name) = (&self.destination.config, &self.name);
        let key = presented.public_key().key_data().clone();
        let (kind, fingerprint) = (kind(&key), self.fingerprint(&key));
        dialogue.debug(&format!("Server host key: {} {fingerprint}", key.algorithm()));
        if !algorithms::is_long_enough(config, &key) {
            dialogue.say(Level::Error, "Bad server host key: Invalid key length");
            return Err(HopError::HostKey);
        }

        let certificate = presented.certificate();
        let is_revoked = |entry: &Entry| {
            entry.marker == Marker::Revoked
                && (entry.key == key
                    || certificate.is_some_and(|c| *c.signature_key() == entry.key))
        };
        if self.entries.iter().any(is_revoked) {
            let warning = format!(
                "@@@ WARNING: REVOKED HOST KEY DETECTED! @@@\n\
                 The {kind} host key for {name} is marked as revoked.\n\
                 This could mean that a stolen key is being used to impersonate this host."
            );
            return self.doubt(&warning, dialogue);
        }
        if self.vouch(&self.entries, presented, dialogue)? {
            return Ok(Trust::Known);
        }
        if let Some(Entry { key: old, file, line, .. }) =
            self.entries.iter().rfind(|entry| entry.marker == Marker::None)
        {
            let warning = format!(
                "@@@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @@@\n\
                 Someone could be intercepting this connection, or the host's key was replaced.\n\
                 The fingerprint for the {kind} key sent by the remote host is\n{fingerprint}.\n\
                 Offending {} key in {file}:{line}\n\
                 Host key for {name} has changed.",
                self::kind(old)
            );
            return self.doubt(&warning, dialogue);
        }
        if !self.without_port.iter().any(is_revoked)
            && self.vouch(&self.without_port, presented, dialogue)?
        {
            return Ok(Trust::Known);
        }

        match &*config.text("stricthostkeychecking") {
            "false" | "no" | "off" | "accept-new" => {}
            "ask" if !config.is_on("batchmode") => {
                self.confirm(kind, &fingerprint, dialogue).await?
            }
            _ => {
                let refusal = format!(
                    "No {kind} host key is known for {name} and you have requested strict checking."
                );
                dialogue.say(Level::Error, &refusal);
                return Err(HopError::HostKey);
            }
        }
        let added =
            format!("Warning: Permanently added '{name}' ({kind}) to the list of known hosts.");
        dialogue.say(Level::Info, &added);
        let line = known_hosts::line(name, &key, config.is_on("hashknownhosts"));
        line.map(Trust::New).ok_or(HopError::HostKey)
    }

    /// Whether one of `entries` is the key, or the authority of its valid certificate.
    fn vouch(
        &self,
        entries: &[Entry],
        presented: &PublicKeyOrCertificate,
        dialogue: &Dialogue,
    ) -> Result<bool, HopError> {
        let lists = |marker, key: &KeyData| {
            entries.iter().any(|entry| entry.marker == marker && entry.key == *key)
        };
        if lists(Marker::None, presented.public_key().key_data()) {
            return Ok(true);
        }
        let certificate = presented.certificate();
        let Some(certificate) = certificate.filter(|c| lists(Marker::Authority, c.signature_key()))
        else {
            return Ok(false);
        };
        let host = self.destination.trusted_name().to_lowercase();
        if let Some(fault) = self.fault_of(certificate, &host) {
            dialogue.say(Level::Error, &format!("Certificate invalid: {fault}"));
            return Ok(false);
        }
        // Versions of OpenSSH differ on a wildcard, and on a certificate that names no host.
        if !certificate.valid_principals().contains(&host) {
            let reason = "the host's certificate does not name it exactly";
            return Err(HopError::NeedsOpenSsh(reason.into()));
        }
        Ok(true)
    }

    fn doubt(&self, warning: &str, dialogue: &Dialogue) -> Result<Trust, HopError> {
        dialogue.say(Level::Error, warning);
        if self.destination.config.is_on("stricthostkeychecking") {
            return Err(HopError::HostKey);
        }
        dialogue.say(
            Level::Error,
            "Passwords and agent forwarding are disabled to avoid man-in-the-middle attacks.",
        );
        Ok(Trust::Doubtful)
    }

    async fn confirm(
        &self,
        kind: &str,
        fingerprint: &str,
        dialogue: &Dialogue<'_>,
    ) -> Result<(), HopError> {
        let preface = format!(
            "The authenticity of host '{}' can't be established.\n\
             {kind} key fingerprint is {fingerprint}.",
            self.name
        );
        let question = "Are you sure you want to continue connecting (yes/no/[fingerprint])? ";
        let mut answer = dialogue.confirm(&preface, question).await?;
        while !answer.eq_ignore_ascii_case("yes") && answer != fingerprint {
            if answer.eq_ignore_ascii_case("no") || answer.is_empty() {
                return Err(HopError::HostKey);
            }
            answer = dialogue.confirm("", "Please type 'yes', 'no' or the fingerprint: ").await?;
        }
        Ok(())
    }

    /// What is wrong with a certificate whose authority is trusted, to any version of OpenSSH.
    fn fault_of(&self, certificate: &Certificate, host: &str) -> Option<&'static str> {
        let config = &self.destination.config;
        let authority = certificate.signature_key().fingerprint(HashAlg::Sha256);
        let principals = certificate.valid_principals();
        let is_named = principals.iter().any(|name| glob(name.as_bytes(), host.as_bytes()));
        let signed_with = certificate.signature().algorithm();
        let checks = [
            (certificate.cert_type() == CertType::Host, "not a host certificate"),
            (certificate.validate([&authority]).is_ok(), "expired, not yet valid or forged"),
            (is_named || principals.is_empty(), "name is not a listed principal"),
            (certificate.critical_options().is_empty(), "it has critical options"),
            (
                algorithms::allows(config, "casignaturealgorithms", signed_with.as_str()),
                "signed with a disallowed algorithm",
            ),
        ];
        checks.into_iter().find(|(holds, _)| !holds).map(|(_, fault)| fault)
    }

    fn fingerprint(&self, key: &KeyData) -> String {
        let is_long = self.destination.config.text("fingerprinthash") == "SHA512";
        key.fingerprint(if is_long { HashAlg::Sha512 } else { HashAlg::Sha256 }).to_string()
    }
}

fn kind(key: &KeyData) -> &'static str {
    match key.algorithm() {
        Algorithm::Ed25519 => "ED25519",
        Algorithm::Ecdsa { .. } => "ECDSA",
        Algorithm::Rsa { .. } => "RSA",
        _ => "host",
    }
}
