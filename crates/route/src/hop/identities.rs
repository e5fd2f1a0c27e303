//! Which keys are offered to a server, in OpenSSH's order, and who can sign for each. Pure.

use bstr::ByteSlice;
use russh::keys::agent::AgentIdentity;
use russh::keys::{Certificate, PublicKey};

/// A key or certificate file on the origin, known only by its public half.
#[derive(Debug)]
pub(super) struct KeyFile {
    pub path: Vec<u8>,
    pub is_private: bool,
    /// Missing for an encrypted key in an old format that has no `.pub` beside it.
    pub public: Option<AgentIdentity>,
}

impl KeyFile {
    /// From what `key` in `files.sh` printed. `None` if there is no such file.
    pub fn new(path: &[u8], report: &[u8]) -> Option<Self> {
        let is_private = report.starts_with(b"private\n");
        let public = report.lines().find_map(|line| parse(line.to_str_lossy().trim()));
        (is_private || public.is_some()).then(|| Self { path: path.to_vec(), is_private, public })
    }

    /// `ssh` talks to the person about a touch or a PIN, which an agent of ours could not.
    pub fn needs_security_key(&self) -> bool {
        let is_fido =
            |key: &AgentIdentity| key.public_key().algorithm().as_str().starts_with("sk-");
        self.is_private && self.public.as_ref().is_some_and(is_fido)
    }
}

/// A public key or a certificate, in OpenSSH's text form.
pub(super) fn parse(line: &str) -> Option<AgentIdentity> {
    let certificate = Certificate::from_openssh(line).map(AgentIdentity::from);
    certificate.or_else(|_| PublicKey::from_openssh(line).map(AgentIdentity::from)).ok()
}

#[derive(Clone, Debug)]
pub(super) enum Holder {
    /// The person's agent, which knows the key as this identity.
    Agent(Box<AgentIdentity>),
    /// The private key file with this index, among the private ones.
    File(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub offer: Option<AgentIdentity>,
    pub holder: Holder,
}

/// Configured certificates; the agent's keys, first those that the config names; then the files.
pub(super) fn order(
    key_files: &[KeyFile],
    certificate_files: &[KeyFile],
    agent: &[AgentIdentity],
    identities_only: bool,
) -> Vec<Candidate> {
    let private = || key_files.iter().filter(|file| file.is_private).enumerate();
    let is_in = |list: &[AgentIdentity], key: &AgentIdentity| list.iter().any(|k| is_same(k, key));
    let named: Vec<_> = key_files.iter().filter_map(|file| file.public.clone()).collect();
    let offers = (certificate_files.iter().filter_map(|file| file.public.as_ref()))
        .chain(agent.iter().filter(|key| is_in(&named, key)))
        .chain(agent.iter().filter(|key| !identities_only && !is_in(&named, key)))
        .chain(named.iter().filter(|key| !is_in(agent, key)));

    let holder = |offer: &AgentIdentity| {
        let signs =
            |key: &AgentIdentity| key.public_key().key_data() == offer.public_key().key_data();
        let in_agent =
            agent.iter().find(|key| signs(key)).map(|key| Holder::Agent(key.clone().into()));
        let in_file = || private().find(|(_, file)| file.public.as_ref().is_some_and(signs));
        in_agent.or_else(|| in_file().map(|(index, _)| Holder::File(index)))
    };
    let known = offers
        .filter_map(|offer| Some(Candidate { holder: holder(offer)?, offer: Some(offer.clone()) }));
    let unknown = private().filter(|(_, file)| file.public.is_none());
    known.chain(unknown.map(|(i, _)| Candidate { offer: None, holder: Holder::File(i) })).collect()
}

fn is_same(a: &AgentIdentity, b: &AgentIdentity) -> bool {
    use AgentIdentity::{Certificate, PublicKey};
    match (a, b) {
        (PublicKey { key: a, .. }, PublicKey { key: b, .. }) => a.key_data() == b.key_data(),
        (Certificate { certificate: a, .. }, Certificate { certificate: b, .. }) => {
            a.signature() == b.signature()
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use russh::keys::ssh_key::public::{Ed25519PublicKey, KeyData};

    use super::*;

    fn key(number: u8) -> AgentIdentity {
        PublicKey::from(KeyData::Ed25519(Ed25519PublicKey([number; 32]))).into()
    }

    #[test]
    fn named_keys_in_the_agent_come_first_and_files_last() {
        let file = |is_private, public| KeyFile { path: Vec::new(), is_private, public };
        let files = [
            file(true, None),
            file(true, Some(key(1))),
            file(false, Some(key(2))),
            file(false, Some(key(4))),
        ];
        let describe = |identities_only| -> Vec<String> {
            let candidates = order(&files, &[], &[key(3), key(2)], identities_only).into_iter();
            let number =
                |offer: AgentIdentity| offer.public_key().key_data().ed25519().unwrap().0[0];
            candidates
                .map(|candidate| match (candidate.offer.map_or(0, number), candidate.holder) {
                    (number, Holder::Agent(_)) => format!("{number} in agent"),
                    (number, Holder::File(index)) => format!("{number} in file {index}"),
                })
                .collect()
        };
        assert_eq!(describe(false), ["2 in agent", "3 in agent", "1 in file 1", "0 in file 0"]);
        assert_eq!(describe(true), ["2 in agent", "1 in file 1", "0 in file 0"]);
    }
}
