//! known_hosts files, read as OpenSSH reads them: a line that makes no sense is skipped.

use bstr::ByteSlice;
use data_encoding::BASE64;
use hmac::{Hmac, KeyInit, Mac};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, PublicKey};
use sha1::Sha1;

use super::pattern::host_matches;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Marker {
    None,
    Authority,
    Revoked,
}

#[derive(Debug)]
pub(super) struct Entry<'a> {
    pub marker: Marker,
    pub key: KeyData,
    pub file: &'a str,
    /// From 1.
    pub line: usize,
}

/// Each file's name and content.
pub(super) struct KnownHosts(Vec<(String, Vec<u8>)>);

impl KnownHosts {
    pub fn new(files: impl Iterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>) -> Self {
        let file = |path: &[u8], text: &[u8]| {
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
            (path.to_str_lossy().into_owned(), text.to_vec())
        };
        Self(files.map(|(path, text)| file(path.as_ref(), text.as_ref())).collect())
    }

    /// The entries for `name`, which is `host` or `[host]:port`.
    pub fn find(&self, name: &str) -> Vec<Entry<'_>> {
        let mut entries = Vec::new();
        for (file, text) in &self.0 {
            for (line, text) in (1..).zip(text.lines()) {
                entries.extend(parse(text, name).map(|(marker, key)| Entry {
                    marker,
                    key,
                    file,
                    line,
                }));
            }
        }
        entries
    }
}

fn parse(line: &[u8], name: &str) -> Option<(Marker, KeyData)> {
    let mut fields = line.fields_with(|c| c == ' ' || c == '\t');
    let (marker, hosts) = match fields.next()? {
        b"@cert-authority" => (Marker::Authority, fields.next()?),
        b"@revoked" => (Marker::Revoked, fields.next()?),
        [b'#' | b'@', ..] => return None,
        hosts => (Marker::None, hosts),
    };
    let matches = match hosts.strip_prefix(b"|") {
        Some(hashed) => {
            let salt = BASE64.decode(hashed.split_str("|").nth(1)?).ok()?;
            hash(name, salt.try_into().ok()?).as_bytes() == hosts
        }
        None => host_matches(hosts, name),
    };
    if !matches {
        return None;
    }
    let key = format!("{} {}", fields.next()?.as_bstr(), fields.next()?.as_bstr());
    // To revoke a certificate is to revoke the key in it.
    if marker == Marker::Revoked
        && let Ok(certificate) = Certificate::from_openssh(&key)
    {
        return Some((marker, certificate.public_key().clone()));
    }
    Some((marker, PublicKey::from_openssh(&key).ok()?.key_data().clone()))
}

fn hash(name: &str, salt: [u8; 20]) -> String {
    // HMAC pads a short key with zeros to a block; doing so here avoids a fallible constructor.
    let mut key = hmac::digest::Key::<Hmac<Sha1>>::default();
    key[..salt.len()].copy_from_slice(&salt);
    let digest = Hmac::<Sha1>::new(&key).chain_update(name).finalize().into_bytes();
    format!("|1|{}|{}", BASE64.encode(&salt), BASE64.encode(&digest))
}

/// The line that records `key` for `name`.
pub(super) fn line(name: &str, key: &KeyData, hashed: bool) -> Option<String> {
    let name = if hashed { hash(name, rand::random()) } else { name.to_owned() };
    Some(format!("{name} {}", PublicKey::from(key.clone()).to_openssh().ok()?))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const KEY: &str =
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g";

    fn name() -> impl Strategy<Value = String> {
        prop_oneof![3 => "[ab]{1,2}(\\.[ab])?", 1 => "\\[[ab]{1,2}\\]:2[23]"]
    }

    fn entry() -> impl Strategy<Value = String> {
        let pattern = prop_oneof![name(), "!?[abAB*?.]{1,4}", "!?\\[[ab*]{1,2}\\]:2[23*?]", "!?"];
        let hosts = prop_oneof![
            6 => prop::collection::vec(pattern, 1..4).prop_map(|patterns| patterns.join(",")),
            2 => (name(), any::<[u8; 20]>()).prop_map(|(name, salt)| hash(&name, salt)),
            1 => "\\|[12]\\|[a=]{0,4}\\|?",
        ];
        let marker = "([ \t]|@revoked |@cert-authority  |@other |# ?)?";
        (marker, hosts, "[ \t]{1,2}", "( a comment)?\r?")
            .prop_map(|(marker, hosts, gap, end)| format!("{marker}{hosts}{gap}{KEY}{end}\n"))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 200,
            rng_seed: RngSeed::Fixed(22),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn finds_the_same_lines_as_ssh_keygen(
            entries in prop::collection::vec(entry(), 0..40),
            name in name(),
        ) {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, entries.concat()).unwrap();
            // With -l, ssh-keygen parses each key, as ssh does.
            let found = Command::new("ssh-keygen").args(["-lF", &name, "-f"]).arg(file.path()).output();
            let theirs: Vec<_> = (found.unwrap().stdout.lines())
                .filter_map(|line| line.split_once_str(" found: line "))
                .map(|(_, place)| place.to_str_lossy().trim().to_owned())
                .collect();

            let known = KnownHosts::new([("file", entries.concat())].into_iter());
            let ours: Vec<_> = (known.find(&name).iter())
                .map(|entry| match entry.marker {
                    Marker::None => entry.line.to_string(),
                    Marker::Authority => format!("{} CA", entry.line),
                    Marker::Revoked => format!("{} REVOKED", entry.line),
                })
                .collect();
            prop_assert_eq!(ours, theirs);
        }
    }

    #[test]
    fn a_saved_line_is_found_again() {
        let key = PublicKey::from_openssh(KEY).unwrap().key_data().clone();
        for hashed in [false, true] {
            let line = line("[app]:2222", &key, hashed).unwrap();
            assert_eq!(line.contains("app"), !hashed);
            let known = KnownHosts::new([("file", format!("\u{feff}{line}\r\n"))].into_iter());
            assert_eq!(known.find("[app]:2222")[0].key, key);
            assert!(known.find("app").is_empty());
        }
    }
}
