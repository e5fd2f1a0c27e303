//! The one-shot server of a switch, and the link made through it.
//!
//! The client key is made for one switch and never leaves this process. The host key is made on the
//! host and arrives by way of the terminal, so whoever else holds the port cannot pass for the
//! sidecar.

use bstr::ByteSlice;
use hopline_route::{
    Credentials, Ending, HopError, Link, LinkError, call,
    keys::{PrivateKey, PublicKey, PublicKeyBase64, ssh_key::private::Ed25519Keypair},
    printable, stripped,
};

const LAUNCH: &str = include_str!("sh/launch.sh");
const SIDECAR: &str = include_str!("sh/sidecar.sh");
const RELAY: &str = include_str!("sh/relay.sh");

/// Why a switch cannot be followed. The text is the reason of the Pending Workspace.
#[derive(Debug, thiserror::Error)]
pub enum SidecarError {
    /// The host's own account of why no server runs.
    #[error("{0}")]
    NotStarted(String),
    #[error("the sidecar ended before it was ready")]
    NoReport,
    #[error("the sidecar cannot be reached: {0}")]
    Unreachable(LinkError),
    #[error("this host's server forbids forwarding, and it has no socat, bash or nc")]
    NoRelay,
    #[error("the server on the sidecar's port has another host key")]
    WrongServer,
    #[error("this host refuses an SSH login as {0}: see its PAM policy and the account's state")]
    Refused(String),
    #[error("the sidecar hung up ({0}); this host's PAM policy may refuse the login")]
    HungUp(String),
    #[error("the sidecar cannot be entered: {0}")]
    Login(HopError),
}

/// A server that is yet to be started, and the one key that it will admit.
pub struct Sidecar {
    key: PrivateKey,
}

impl Sidecar {
    #[expect(clippy::new_without_default, reason = "no two are alike")]
    pub fn new() -> Self {
        Self { key: Ed25519Keypair::random(&mut rand::rng()).into() }
    }

    /// POSIX sh text, free of secrets, that starts the server and prints one line for
    /// [`connect`](Self::connect). It is for a subshell of the process that becomes the switched
    /// shell: the server lives no longer than `$$`.
    pub fn script(&self) -> Vec<u8> {
        let key = format!("{} {}", self.key.algorithm(), self.key.public_key_base64());
        // Neither server can ask for a free port. These lie above Linux's ephemeral range.
        let ports = [(); 4].map(|()| rand::random_range(61000..=u16::MAX).to_string()).join(" ");
        call(LAUNCH, [&stripped(SIDECAR), key.as_bytes(), ports.as_bytes()])
    }

    /// Logs in as `user` to the server that printed `report`, on the host of `parent`. The link is
    /// not to be used before its commands have shown the switched shell's uid.
    pub async fn connect(
        self,
        parent: &Link,
        report: &[u8],
        user: &str,
    ) -> Result<Link, SidecarError> {
        let (port, host_key) = read_report(report)?;
        let relay = call(RELAY, [port.to_string()]);
        let stream = parent.dial_loopback(port, &relay).await.map_err(SidecarError::Unreachable)?;
        let credentials = Credentials { user: user.to_owned(), key: self.key, host_key };
        Err(match Link::login(parent, stream, credentials).await {
            Ok(link) => return Ok(link),
            Err(HopError::HostKey) => SidecarError::WrongServer,
            Err(HopError::Denied { user, .. }) => SidecarError::Refused(user),
            Err(HopError::Closed { .. }) if lacks_relay(parent, port, &relay).await => {
                SidecarError::NoRelay
            }
            Err(HopError::Closed { reason, .. }) => SidecarError::HungUp(reason),
            Err(error) => SidecarError::Login(error),
        })
    }
}

/// A relay that could not start looks like a server that hung up.
async fn lacks_relay(parent: &Link, port: u16, relay: &[u8]) -> bool {
    matches!(parent.dial("127.0.0.1", port).await, Err(LinkError::ForwardingForbidden))
        && parent.output(relay).await.is_ok_and(|output| output.ending == Ending::Status(127))
}

/// The port and host key of a server that is listening.
fn read_report(report: &[u8]) -> Result<(u16, PublicKey), SidecarError> {
    let report = report.to_str_lossy();
    if let Some(reason) = report.strip_prefix("failed ") {
        // It will be printed on the person's terminal.
        return Err(SidecarError::NotStarted(printable(reason)));
    }
    let ready = || {
        let (port, key) = report.strip_prefix("ready ")?.split_once(' ')?;
        Some((port.parse().ok()?, PublicKey::from_openssh(key.trim()).ok()?))
    };
    ready().ok_or(SidecarError::NoReport)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ready_report_gives_the_port_and_the_key() {
        let key = Sidecar::new().key.public_key().clone();
        let report = format!("ready 61001 {}\n", key.to_openssh().unwrap());
        assert_eq!(read_report(report.as_bytes()).unwrap(), (61001, key));
    }

    #[test]
    fn a_guard_that_is_signalled_as_it_starts_ends_no_other_process() {
        let functions = SIDECAR.strip_suffix("main\n").unwrap();
        for signal in ["USR1", "TERM"] {
            // The guard's first act is to ask whether the shell lives.
            let script = format!(
                r#"{functions}
                kill() {{ [ "$1" = -0 ] || echo "killed $*"; [ "$1" = -0 ] && ! command kill -{signal} $$; }}
                true &
                await_shell 30"#
            );
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!([output.stdout.as_bstr(), output.stderr.as_bstr()], ["", ""], "{signal}");
        }
    }

    #[test]
    fn a_reason_cannot_drive_the_terminal() {
        let error = read_report(b"failed no \x1b]0;x\x07server\r\n").unwrap_err();
        assert_eq!(error.to_string(), "no ]0;xserver");
    }

    #[test]
    fn anything_else_is_no_report() {
        for report in ["", "ready", "ready 61001", "ready 70000 x", "ready 61001 ssh-ed25519 AAAA"]
        {
            assert!(matches!(read_report(report.as_bytes()), Err(SidecarError::NoReport)));
        }
    }
}
