//! Where a terminal can go on the fleet, and where its person believes it to be.

use hopline_harness::{APP, BASTION, BOOKWORM, BUSYBOX, DB, Host, LAPTOP, NOFORWARD};
use serde_json::{Value, json};

pub const HOSTS: [Host; 7] = [LAPTOP, BASTION, APP, DB, BUSYBOX, NOFORWARD, BOOKWORM];

/// The links that the lines of [`Place::onward`] use. The first of each pair has a firewall.
pub const LINKS: [(Host, Host); 8] = [
    (LAPTOP, BASTION),
    (LAPTOP, BUSYBOX),
    (LAPTOP, NOFORWARD),
    (LAPTOP, BOOKWORM),
    (BASTION, APP),
    (APP, DB),
    (NOFORWARD, BOOKWORM),
    (BOOKWORM, BUSYBOX),
];

pub const ODD_FOLDER: &str = "/tmp/it's $odd";

/// Every user may write to these on every host, so a step in the wrong place leaves its file.
pub const FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", ODD_FOLDER];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub host: Host,
    pub user: String,
    pub folder: String,
}

impl Place {
    fn home(host: Host, user: &str) -> Self {
        let folder = if user == "root" { "/root".into() } else { format!("/home/{user}") };
        Self { host, user: user.into(), folder }
    }

    /// The lines that lead on from here, each with where it leads.
    pub fn onward(&self) -> Vec<(&'static str, Self)> {
        let hop = |line, host: Host| (line, Self::home(host, host.login));
        let switch = |line, user| (line, Self::home(self.host, user));
        let (root, service) = (switch("sudo -i", "root"), switch("sudo -iu svc", "svc"));
        match (self.host, self.user == self.host.login) {
            (LAPTOP, _) => vec![
                hop("ssh bastion", BASTION),
                hop("ssh ops@bastion", BASTION),
                hop("ssh busybox", BUSYBOX),
                hop("ssh noforward", NOFORWARD),
                // An option that Hopline leaves to `ssh` itself.
                hop("ssh -o IPQoS=ef bookworm", BOOKWORM),
            ],
            (BASTION, true) => vec![hop("ssh app", APP), hop("ssh deploy@app", APP), root],
            (BASTION, false) => vec![hop("ssh app", APP)],
            (APP, true) => vec![hop("ssh db", DB), service],
            (NOFORWARD, true) => vec![hop("ssh bookworm", BOOKWORM), root],
            (BOOKWORM, true) => vec![hop("ssh busybox", BUSYBOX), switch("sudo su -", "root")],
            (_, true) => vec![root, service],
            (_, false) => Vec::new(),
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}@{}:{}", self.user, self.host.name, self.folder)
    }
}

/// The shells of a terminal, from the laptop's on. Never empty.
#[derive(Clone, Debug)]
pub struct Route(pub Vec<Place>);

impl Route {
    pub fn here(&self) -> &Place {
        &self.0[self.depth()]
    }

    pub fn depth(&self) -> usize {
        self.0.len() - 1
    }

    pub fn up_to(&self, depth: usize) -> Self {
        Self(self.0[..=depth].to_vec())
    }

    pub fn then(&self, place: Place) -> Self {
        Self([&self.0[..], &[place]].concat())
    }

    pub fn host_names(&self) -> Vec<&'static str> {
        self.0[1..].iter().map(|place| place.host.name).collect()
    }

    /// Whether the `active` of a status describes this route.
    pub fn is(&self, active: &Value) -> bool {
        let name = |place: &Place| format!("{}@{}", place.user, place.host.name);
        let stops: Vec<_> = self.0[1..].iter().map(name).collect();
        active["route"] == json!(stops) && active["cwd"] == self.here().folder
    }
}
