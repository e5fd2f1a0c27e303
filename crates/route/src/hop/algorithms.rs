//! The config's algorithm lists, as far as russh has them.
//!
//! A list that the person has changed is used as it stands. One that is at its default is reordered.

use russh::keys::Algorithm;
use russh::{Preferred, cipher, compression, kex, mac};

use super::config::Config;

const CERTIFICATE: &str = "-cert-v01@openssh.com";

/// The fastest where the processor has AES.
pub(super) const CIPHERS: &[cipher::Name] =
    &[cipher::AES_128_GCM, cipher::AES_256_GCM, cipher::CHACHA20_POLY1305];

/// Not key exchanges, but announced among them: RFC 8308, and the mend for the Terrapin attack.
pub(super) const EXTENSIONS: &[kex::Name] =
    &[kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT];

/// A list of which russh has nothing.
pub(super) fn unsupported(config: &Config) -> Option<&'static str> {
    let lists = preferred(config, &[], true);
    let lengths = [
        ("kexalgorithms", lists.kex.len() - EXTENSIONS.len()),
        ("ciphers", lists.cipher.len()),
        ("macs", lists.mac.len()),
        ("hostkeyalgorithms", lists.key.len() + lists.host_key_certificates.len()),
    ];
    lengths.into_iter().find(|(_, length)| *length == 0).map(|(name, _)| name)
}

/// `known` are the types of the keys that the host is known by. Asking for another type would make
/// a known host look changed.
pub(super) fn preferred(config: &Config, known: &[Algorithm], has_authority: bool) -> Preferred {
    let usual = Preferred::DEFAULT;
    let exchanges: Vec<_> =
        usual.kex.iter().filter(|k| kex::ALL_KEX_ALGORITHMS.contains(k)).copied().collect();
    let mut kex = list(config, "kexalgorithms", &exchanges, |name| name.try_into().ok());
    kex.extend(EXTENSIONS);

    let supported = |name: &str| usual.key.iter().find(|key| key.as_str() == name).cloned();
    let safe: Vec<_> = usual.key.iter().filter(|key| key.as_str() != "ssh-rsa").cloned().collect();
    let mut key = list(config, "hostkeyalgorithms", &safe, supported);
    if config.is_default("hostkeyalgorithms") {
        key.sort_by_key(|key| {
            known.iter().position(|k| is_same_type(k, key)).unwrap_or(usize::MAX)
        });
    }
    let mut certificates =
        list(config, "hostkeyalgorithms", &safe, |name| supported(name.strip_suffix(CERTIFICATE)?));
    if !has_authority && !key.is_empty() {
        certificates.clear();
    }

    let compression: &[_] = match config.is_on("compression") {
        true => &[compression::ZLIB_LEGACY, compression::ZLIB, compression::NONE],
        false => &[compression::NONE, compression::ZLIB_LEGACY, compression::ZLIB],
    };
    let ciphers = [CIPHERS, &usual.cipher].concat();
    Preferred {
        kex: kex.into(),
        key: key.into(),
        host_key_certificates: certificates.into(),
        cipher: list(config, "ciphers", &ciphers, |name| name.try_into().ok()).into(),
        mac: list(config, "macs", &usual.mac, |name| mac::Name::try_from(name).ok()).into(),
        compression: compression.to_vec().into(),
    }
}

fn list<T: Clone + PartialEq>(
    config: &Config,
    option: &str,
    usual: &[T],
    parse: impl Fn(&str) -> Option<T>,
) -> Vec<T> {
    let usual = if config.is_default(option) { usual } else { &[] };
    let configured = config.list(option);
    // These would turn protection off, and only a hostile origin would name them.
    let configured = configured.iter().filter(|name| !["none", "clear"].contains(&name.as_str()));
    let mut algorithms = Vec::new();
    for algorithm in usual.iter().cloned().chain(configured.filter_map(|name| parse(name))) {
        if !algorithms.contains(&algorithm) {
            algorithms.push(algorithm);
        }
    }
    algorithms
}

/// One RSA key serves several signature algorithms.
fn is_same_type(a: &Algorithm, b: &Algorithm) -> bool {
    a == b || matches!((a, b), (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }))
}

/// Whether a list of signature algorithms, if the config has it, allows this one.
pub(super) fn allows(config: &Config, option: &str, name: &str) -> bool {
    config.get(option).is_none() || config.list(option).iter().any(|listed| listed == name)
}

/// `RequiredRSASize`.
pub(super) fn is_long_enough(config: &Config, key: &russh::keys::ssh_key::public::KeyData) -> bool {
    key.rsa().is_none_or(|rsa| rsa.key_size() >= config.number("requiredrsasize").unwrap_or(1024))
}
