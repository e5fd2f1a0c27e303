//! Signing on the origin: with the person's agent, and with one of our own for their key files.
//!
//! This is so on the local machine too. No private key enters this process, and every key format
//! and file permission is judged by OpenSSH itself.

use bstr::ByteSlice;
use russh::keys::agent::client::AgentClient;
use russh::keys::agent::{AgentIdentity, AgentSessionBinding};
use russh::keys::ssh_encoding::Encode;
use russh::keys::{Algorithm, HashAlg, PublicKey};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Take};
use zeroize::Zeroizing;

use super::HopError;
use super::destination::Destination;
use super::identities::Holder;
use super::person::{Dialogue, Level};
use crate::{Context, LinkError, LinkKind, Reader, Stream, Writer, script};

const LOADED: &[u8] = b"loaded";
const LOCKED: &[u8] = b"locked";
/// All that `agent.sh` has to say fits in this.
const MOST_ANSWERS: u64 = 1 << 20;

pub(super) struct Keyring<'a> {
    destination: &'a Destination,
    agent: Option<AgentClient<Stream>>,
    files: Option<FileAgent>,
    is_remote: bool,
    /// A request that was signed before russh asked for it: without its signature, and with it.
    ready: Option<(Vec<u8>, Vec<u8>)>,
}

/// `agent.sh`, which ends with its input.
struct FileAgent {
    client: AgentClient<Stream>,
    requests: Writer,
    answers: BufReader<Take<Reader>>,
    /// What the script said of each file, as far as that has been read.
    states: Vec<Vec<u8>>,
}

impl<'a> Keyring<'a> {
    /// Asks nothing of the person, so a failure here can still be handed to `ssh`.
    pub async fn open(origin: &Context, destination: &'a Destination) -> Result<Self, HopError> {
        let (agent, files) = tokio::join!(
            connect(origin, destination.agent.as_deref()),
            FileAgent::start(origin, destination)
        );
        let (files, is_remote) = (files?, origin.link.kind() != LinkKind::Local);
        // sshd answers alike for a dead socket and for one that it may not forward to.
        if agent.is_none()
            && let Some(socket) = &destination.agent
            && is_remote
            && files.is_none()
        {
            let script = script::call("SSH_AUTH_SOCK=$1 ssh-add -l; [ $? -lt 2 ]", [socket]);
            let listed = origin.link.output(&[origin.surroundings(), script].concat()).await?;
            if listed.ending.success() {
                return Err(no_sockets());
            }
        }
        Ok(Self { destination, agent, files, is_remote, ready: None })
    }

    /// The keys in the person's agent that it will use for this server.
    pub async fn agent_keys(
        &mut self,
        binding: Option<&AgentSessionBinding>,
    ) -> Vec<AgentIdentity> {
        let Some(agent) = &mut self.agent else { return Vec::new() };
        if let Some(binding) = binding {
            _ = agent.bind_session(binding, false).await;
        }
        agent.request_identities().await.unwrap_or_default()
    }

    /// Signs with the first key file while the server is still being asked for its methods, since on
    /// a remote origin a signature takes a round trip. Only a key that needs no passphrase will.
    pub async fn sign_ahead(&mut self, binding: Option<&AgentSessionBinding>) -> Option<()> {
        let files = self.files.as_mut().filter(|_| self.is_remote)?;
        let file = self.destination.key_files.iter().find(|file| file.is_private)?;
        let key = file.public.as_ref()?.public_key().into_owned();
        let hash = key.algorithm().is_rsa().then_some(HashAlg::Sha512);
        let request = login_request(binding?, &self.destination.user, &key, hash)?;
        files.await_states(1).await;
        let signed = files.client.sign_request(&key.into(), hash, request.clone()).await.ok()?;
        self.ready = Some((request, signed));
        Some(())
    }

    /// `data` with its signature appended, as russh wants it. `None` if this key cannot sign.
    pub async fn sign(
        &mut self,
        holder: &Holder,
        offer: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
        dialogue: &Dialogue<'_>,
    ) -> Result<Option<Vec<u8>>, HopError> {
        let (agent, identity) = match holder {
            Holder::Agent(identity) => (self.agent.as_mut(), (**identity).clone()),
            Holder::File(index) if self.unlock(*index, dialogue).await? => {
                let client = self.files.as_mut().map(|files| &mut files.client);
                (client, offer.public_key().into_owned().into())
            }
            Holder::File(_) => return Ok(None),
        };
        let Some(agent) = agent else { return Ok(None) };
        if let Some((_, signed)) = self.ready.take_if(|(request, _)| *request == data) {
            return Ok(Some(signed));
        }
        let signed = agent.sign_request(&identity, hash, data).await;
        // Past the first hop, a key that `ssh-add -h` restricts signs only host-bound requests,
        // which russh cannot make.
        let may_be_restricted = self.is_remote && matches!(holder, Holder::Agent(_));
        if signed.is_err() && may_be_restricted && !dialogue.has_asked_for_secret() {
            return Err(HopError::NeedsOpenSsh("the agent will not sign for Hopline".into()));
        }
        let complain = |error: &russh::keys::Error| {
            dialogue.say(Level::Error, &format!("sign_and_send_pubkey: signing failed: {error}"));
        };
        Ok(signed.inspect_err(complain).ok())
    }

    /// The public half of a key file that shows it only once unlocked.
    pub async fn reveal(
        &mut self,
        index: usize,
        dialogue: &Dialogue<'_>,
    ) -> Result<Option<AgentIdentity>, HopError> {
        let is_unlocked = self.unlock(index, dialogue).await?;
        let Some(files) = self.files.as_mut().filter(|_| is_unlocked) else { return Ok(None) };
        // An agent lists keys in the order of their arrival.
        Ok(files.client.request_identities().await.unwrap_or_default().pop())
    }

    async fn unlock(&mut self, index: usize, dialogue: &Dialogue<'_>) -> Result<bool, HopError> {
        let config = &self.destination.config;
        let paths = private_paths(self.destination);
        let (Some(files), Some(path)) = (&mut self.files, paths.get(index)) else {
            return Ok(false);
        };
        files.await_states(paths.len()).await;
        if files.states[index] == LOADED && config.is_on("addkeystoagent") {
            files.load(index, "").await;
        }
        let prompt = format!("Enter passphrase for key '{}': ", path.as_bstr());
        for _ in 0..self.destination.tries() {
            if files.states[index] != LOCKED {
                break;
            }
            let passphrase = dialogue.secret(&prompt, false).await?;
            if passphrase.is_empty() {
                break;
            }
            files.load(index, &passphrase).await;
        }
        let state = files.states[index].as_bstr();
        if state != LOADED && state != LOCKED {
            dialogue.say(Level::Error, &format!("Load key \"{}\": {state}", path.as_bstr()));
        }
        Ok(state == LOADED)
    }
}

impl FileAgent {
    async fn start(origin: &Context, destination: &Destination) -> Result<Option<Self>, HopError> {
        let paths = private_paths(destination);
        if paths.is_empty() || !destination.config.is_on("pubkeyauthentication") {
            return Ok(None);
        }
        let name = script::unique_name();
        let theirs =
            destination.agent.as_deref().filter(|_| destination.config.is_on("addkeystoagent"));
        let arguments = [name.as_bytes(), theirs.unwrap_or_default()].into_iter().chain(paths);
        let source = concat!(include_str!("../sh/folder.sh"), include_str!("../sh/agent.sh"));
        let script = [origin.surroundings(), script::call(source, arguments)].concat();
        let (stdout, requests) = origin.link.command(&script).await?.into_stream().into_inner();

        let mut answers = BufReader::new(stdout.take(MOST_ANSWERS));
        let socket = answer(&mut answers).await;
        if socket.is_empty() {
            return Err(HopError::NeedsOpenSsh(
                "no ssh-agent can be started for the key files".into(),
            ));
        }
        let client = connect(origin, Some(&socket)).await.ok_or_else(no_sockets)?;
        Ok(Some(Self { client, requests, answers, states: Vec::new() }))
    }

    /// Waits until the script has tried so many of the files.
    async fn await_states(&mut self, count: usize) {
        while self.states.len() < count {
            let state = answer(&mut self.answers).await;
            self.states.push(state);
        }
    }

    async fn load(&mut self, index: usize, passphrase: &str) {
        let passphrase = passphrase.lines().next().unwrap_or_default();
        let request = Zeroizing::new([&(index + 1).to_string(), "\n", passphrase, "\n"].concat());
        _ = self.requests.write_all(request.as_bytes()).await;
        self.states[index] = answer(&mut self.answers).await;
    }
}

/// What is signed to log in with `key`, by section 7 of RFC 4252.
fn login_request(
    session: &AgentSessionBinding,
    user: &str,
    key: &PublicKey,
    hash: Option<HashAlg>,
) -> Option<Vec<u8>> {
    const USERAUTH_REQUEST: u8 = 50;
    let mut request = Vec::new();
    session.session_id()[..].encode(&mut request).ok()?;
    request.push(USERAUTH_REQUEST);
    for field in [user, "ssh-connection", "publickey"] {
        field.encode(&mut request).ok()?;
    }
    request.push(true.into());
    let algorithm = if hash.is_some() { Algorithm::Rsa { hash } } else { key.algorithm() };
    algorithm.encode(&mut request).ok()?;
    key.to_bytes().ok()?.encode(&mut request).ok()?;
    Some(request)
}

fn private_paths(destination: &Destination) -> Vec<&[u8]> {
    let files = destination.key_files.iter().filter(|file| file.is_private);
    files.map(|file| file.path.as_slice()).collect()
}

async fn connect(origin: &Context, socket: Option<&[u8]>) -> Option<AgentClient<Stream>> {
    origin.link.dial_socket(socket?).await.ok().map(AgentClient::connect)
}

/// Empty once the script has ended.
async fn answer(answers: &mut BufReader<Take<Reader>>) -> Vec<u8> {
    let mut line = Vec::new();
    _ = answers.read_until(b'\n', &mut line).await;
    line.trim_end().to_vec()
}

fn no_sockets() -> HopError {
    HopError::NeedsOpenSsh(format!("{} to an agent's socket", LinkError::ForwardingForbidden))
}
