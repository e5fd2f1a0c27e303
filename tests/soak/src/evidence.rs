//! What the steps say that they did, held against what the hosts have.
//!
//! Each step that changes anything makes a file with a name of its own, by a relative path. So the
//! file's host, owner and folder show where the step really ran. They are read without SSH.

use std::collections::BTreeMap;

use data_encoding::HEXLOWER;
use hopline_harness::Host;
use sha1::{Digest, Sha1};

use crate::report::Check;
use crate::route::Place;

/// The name of every such file starts with this.
pub const PREFIX: &str = "soaked-";

/// What a write that was not acknowledged may have done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    AllOrNothing,
    Anything,
}

struct Claim {
    place: Place,
    /// The last content that was acknowledged, and those that were tried since.
    digests: Vec<String>,
    must_exist: bool,
    may_be_torn: bool,
}

impl Claim {
    fn allows(&self, digest: &str) -> bool {
        self.may_be_torn || self.digests.iter().any(|allowed| allowed == digest)
    }
}

#[derive(Default)]
pub struct Ledger(BTreeMap<String, Claim>);

pub struct Found {
    name: String,
    place: Place,
    digest: String,
}

impl Ledger {
    pub fn tried(&mut self, name: &str, place: &Place, content: &[u8], failure: Failure) {
        let claim = self.0.entry(name.into()).or_insert_with(|| Claim {
            place: place.clone(),
            digests: Vec::new(),
            must_exist: false,
            may_be_torn: false,
        });
        claim.digests.push(digest(content));
        claim.may_be_torn |= failure == Failure::Anything;
    }

    /// The write that was last tried has succeeded, so no earlier one may show again.
    pub fn acknowledged(&mut self, name: &str) {
        let claim = self.0.get_mut(name).expect("a write that was tried");
        claim.digests.drain(..claim.digests.len() - 1);
        (claim.must_exist, claim.may_be_torn) = (true, false);
    }

    pub fn allows(&self, name: &str, content: &[u8]) -> bool {
        self.0[name].allows(&digest(content))
    }

    pub fn judge(&self, found: &[Found]) -> impl Iterator<Item = (Check, String)> {
        let wrong =
            found.iter().filter_map(|Found { name, place, digest }| match self.0.get(name) {
                None => Some((Check::Place, format!("{name} is at {place}, and no step made it"))),
                Some(claim) if claim.place != *place => {
                    Some((Check::Place, format!("{name} is at {place}, not {}", claim.place)))
                }
                Some(claim) if !claim.allows(digest) => Some((
                    Check::Data,
                    format!("{name} at {place} has other content than was written"),
                )),
                Some(_) => None,
            });
        let missing = self.0.iter().filter(|(name, claim)| {
            claim.must_exist && found.iter().all(|file| file.name != **name)
        });
        wrong.chain(missing.map(|(name, claim)| {
            (Check::Data, format!("{name} was acknowledged at {}, and is nowhere", claim.place))
        }))
    }
}

/// Lists the steps' files on a host, and removes them.
pub fn collect(host: Host) -> Vec<Found> {
    let listing = host.root(&format!("prefix={PREFIX}\n{}", include_str!("collect.sh")));
    let found = |line: &str| {
        let [digest, user, path] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
        let (folder, name) = path.split_at(path.find(PREFIX)?);
        let place = Place { host, user: user.into(), folder: folder.strip_suffix('/')?.into() };
        Some(Found { name: name.into(), place, digest: digest.into() })
    };
    listing.lines().map(|line| found(line).expect("a digest, an owner and a path")).collect()
}

fn digest(content: &[u8]) -> String {
    HEXLOWER.encode(&Sha1::digest(content))
}

#[cfg(test)]
mod tests {
    use hopline_harness::{APP, DB};

    use super::*;

    fn place(host: Host, user: &str, folder: &str) -> Place {
        Place { host, user: user.into(), folder: folder.into() }
    }

    fn failed(ledger: &Ledger, file: Option<(&Place, &str)>) -> Vec<Check> {
        let found = Vec::from_iter(file.map(|(place, content)| Found {
            name: "a".into(),
            place: place.clone(),
            digest: digest(content.as_bytes()),
        }));
        ledger.judge(&found).map(|(check, _)| check).collect()
    }

    #[test]
    fn a_file_may_be_only_where_its_step_was_meant_to_run() {
        let (mut ledger, meant) = (Ledger::default(), place(DB, "root", "/tmp"));
        assert_eq!(failed(&ledger, Some((&meant, ""))), [Check::Place]);
        ledger.tried("a", &meant, b"", Failure::Anything);
        assert_eq!(failed(&ledger, Some((&meant, "torn"))), []);
        for other in [place(APP, "root", "/tmp"), place(DB, "dba", "/tmp"), place(DB, "root", "/")]
        {
            assert_eq!(failed(&ledger, Some((&other, ""))), [Check::Place]);
        }
    }

    #[test]
    fn a_file_holds_its_last_acknowledged_write_or_a_later_one() {
        let (mut ledger, here) = (Ledger::default(), place(DB, "root", "/tmp"));
        ledger.tried("a", &here, b"old", Failure::AllOrNothing);
        assert_eq!(failed(&ledger, None), []);
        ledger.tried("a", &here, b"new", Failure::AllOrNothing);
        ledger.acknowledged("a");
        ledger.tried("a", &here, b"unsure", Failure::AllOrNothing);
        for (content, lost) in [("old", true), ("new", false), ("unsure", false), ("uns", true)] {
            assert_eq!(failed(&ledger, Some((&here, content))) == [Check::Data], lost, "{content}");
        }
        assert_eq!(failed(&ledger, None), [Check::Data]);
    }
}
