//! Authentication: the methods that both sides allow, in OpenSSH's order, until one is enough.

use russh::MethodKind::{self, GssapiWithMic, KeyboardInteractive, Password, PublicKey};
use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Challenge};
use russh::keys::agent::AgentIdentity;
use russh::keys::{Algorithm, HashAlg};
use russh::{MethodSet, SendError, Signer};

use super::agent::Keyring;
use super::destination::Destination;
use super::identities::{self, Candidate, Holder};
use super::person::{Dialogue, Level};
use super::{HopError, algorithms};
use crate::fate::Fate;
use crate::ssh::Client;

/// `None` if the method has nothing more to try.
type Attempt = Result<Option<AuthResult>, Interruption>;

enum Interruption {
    /// The connection has ended.
    Closed,
    /// This key cannot sign; the next may.
    Unsigned,
    Failed(HopError),
}

impl From<SendError> for Interruption {
    fn from(_: SendError) -> Self {
        Self::Closed
    }
}

impl From<russh::Error> for Interruption {
    fn from(_: russh::Error) -> Self {
        Self::Closed
    }
}

impl From<HopError> for Interruption {
    fn from(error: HopError) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Authentication<'a> {
    pub handle: &'a mut Handle<Client>,
    pub destination: &'a Destination,
    pub keyring: Keyring<'a>,
    pub dialogue: &'a Dialogue<'a>,
    /// Whether the server may be told a password.
    pub is_trusted: bool,
}

impl Authentication<'_> {
    pub async fn run(mut self, fate: &Fate) -> Result<(), HopError> {
        match self.negotiate().await {
            Ok(()) => Ok(()),
            Err(Interruption::Failed(error)) => Err(error),
            Err(_) => {
                let reason = fate.lost().await.reason;
                Err(HopError::Closed { host: self.destination.hostname.clone(), reason })
            }
        }
    }

    async fn negotiate(&mut self) -> Result<(), Interruption> {
        let Destination { user, config, key_files, certificate_files, .. } = self.destination;
        let binding = self.handle.agent_session_binding().cloned();
        let keys = async {
            self.keyring.sign_ahead(binding.as_ref()).await;
            self.keyring.agent_keys(binding.as_ref()).await
        };
        let (first, agent_keys) = tokio::join!(self.handle.authenticate_none(user), keys);
        let only_named = config.is_on("identitiesonly");
        let candidates = identities::order(key_files, certificate_files, &agent_keys, only_named);

        let mut methods = self.methods();
        let (mut untried, mut passwords, mut challenges) = (candidates.iter(), 0, 0);
        let (mut answer, mut offered) = (Some(first?), MethodSet::empty());
        let mut method = MethodKind::None;
        loop {
            match answer {
                Some(AuthResult::Success) => break,
                Some(AuthResult::Failure { remaining_methods, partial_success }) => {
                    // This is also how russh reports that the connection has ended.
                    if remaining_methods.is_empty() {
                        return Err(Interruption::Closed);
                    }
                    offered = remaining_methods;
                    self.dialogue
                        .debug(&format!("Authentications that can continue: {}", names(&offered)));
                    if partial_success {
                        (methods, untried, passwords) = (self.methods(), candidates.iter(), 0);
                    }
                }
                None => methods.retain(|spent| *spent != method),
            }
            let mut usable = methods.iter().filter(|method| offered.contains(method));
            method = *usable.next().ok_or_else(|| self.denied(&offered))?;
            answer = match method {
                GssapiWithMic if self.destination.has_kerberos_ticket || offered.len() == 1 => {
                    return Err(HopError::NeedsOpenSsh("the server asks for GSSAPI".into()).into());
                }
                PublicKey => self.next_key(&mut untried).await?,
                Password => self.password(&mut passwords).await?,
                KeyboardInteractive => self.challenge(&mut challenges).await?,
                _ => None,
            };
        }
        let method = <&str>::from(&method);
        self.dialogue
            .debug(&format!("Authenticated to {} using \"{method}\".", self.destination.hostname));
        Ok(())
    }

    fn methods(&self) -> Vec<MethodKind> {
        let config = &self.destination.config;
        let mut methods = match config.list("preferredauthentications") {
            names if names.is_empty() => {
                vec![GssapiWithMic, PublicKey, KeyboardInteractive, Password]
            }
            names => names.iter().filter_map(|name| name.parse().ok()).collect(),
        };
        methods.retain(|method| match method {
            GssapiWithMic => config.is_on("gssapiauthentication"),
            PublicKey => config.is_on("pubkeyauthentication"),
            KeyboardInteractive => self.is_trusted && config.is_on("kbdinteractiveauthentication"),
            Password => self.is_trusted && config.is_on("passwordauthentication"),
            _ => false,
        });
        methods
    }

    fn denied(&self, offered: &MethodSet) -> HopError {
        let (user, host) = (self.destination.user.clone(), self.destination.hostname.clone());
        HopError::Denied { user, host, methods: names(offered) }
    }

    async fn next_key(&mut self, untried: &mut std::slice::Iter<'_, Candidate>) -> Attempt {
        for Candidate { offer, holder } in untried {
            let offer = match (offer, holder) {
                (None, Holder::File(index)) => self.keyring.reveal(*index, self.dialogue).await?,
                _ => offer.clone(),
            };
            let Some(offer) = offer else { continue };
            let Some(hash) = self.signature_hash(&offer).await? else { continue };
            let fingerprint = offer.public_key().fingerprint(HashAlg::Sha256);
            self.dialogue.debug(&format!("Offering public key: {fingerprint}"));
            let (user, dialogue) = (&self.destination.user, self.dialogue);
            let signer = &mut Signing { keyring: &mut self.keyring, holder, dialogue };
            let answer = match offer {
                AgentIdentity::PublicKey { key, .. } => {
                    self.handle.authenticate_publickey_with(user, key, hash, signer).await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    self.handle.authenticate_certificate_with(user, certificate, hash, signer).await
                }
            };
            if !matches!(answer, Err(Interruption::Unsigned)) {
                return answer.map(Some);
            }
        }
        Ok(None)
    }

    /// The hash to sign with, which only RSA has. `None` if the config does not allow the key.
    async fn signature_hash(
        &mut self,
        offer: &AgentIdentity,
    ) -> Result<Option<Option<HashAlg>>, Interruption> {
        let config = &self.destination.config;
        let key = offer.public_key();
        let allowed = |algorithm: Algorithm| {
            let name = match offer {
                AgentIdentity::PublicKey { .. } => algorithm.to_string(),
                AgentIdentity::Certificate { .. } => algorithm.to_certificate_type(),
            };
            // The option was renamed in OpenSSH 8.5.
            ["pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes"]
                .iter()
                .all(|option| algorithms::allows(config, option, &name))
        };
        if !key.algorithm().is_rsa() {
            return Ok(allowed(key.algorithm()).then_some(None));
        }
        // A server that takes one hash is assumed to take the weaker ones too.
        let best = self.handle.best_supported_rsa_hash().await?.flatten();
        let hashes = [Some(HashAlg::Sha512), Some(HashAlg::Sha256), None].into_iter();
        let mut hashes = hashes.skip_while(|hash| *hash != best);
        let hash = hashes.find(|&hash| allowed(Algorithm::Rsa { hash }));
        Ok(hash.filter(|_| algorithms::is_long_enough(config, key.key_data())))
    }

    async fn password(&mut self, tried: &mut u32) -> Attempt {
        if *tried >= self.destination.tries() {
            return Ok(None);
        }
        if *tried > 0 {
            self.dialogue.say(Level::Error, "Permission denied, please try again.");
        }
        *tried += 1;
        let user = &self.destination.user;
        let prompt = format!("{user}@{}'s password: ", self.destination.trusted_name());
        let password = self.dialogue.secret(&prompt, false).await?;
        Ok(Some(self.handle.authenticate_password(user, password.as_str()).await?))
    }

    async fn challenge(&mut self, tried: &mut u32) -> Attempt {
        let Destination { user, config, .. } = self.destination;
        if *tried >= self.destination.tries() {
            return Ok(None);
        }
        let devices = config.text("kbdinteractivedevices").into_owned();
        let mut challenge =
            self.handle.authenticate_keyboard_interactive_start(user, devices).await?;
        // A server that asks nothing now will ask nothing on another try.
        *tried =
            if matches!(challenge, Challenge::InfoRequest { .. }) { *tried + 1 } else { u32::MAX };
        loop {
            let prompts = match challenge {
                Challenge::Success => return Ok(Some(AuthResult::Success)),
                Challenge::Failure { remaining_methods, partial_success } => {
                    return Ok(Some(AuthResult::Failure { remaining_methods, partial_success }));
                }
                Challenge::InfoRequest { name, instructions, prompts } => {
                    self.dialogue.say(Level::Info, &name);
                    self.dialogue.say(Level::Info, &instructions);
                    prompts
                }
            };
            let mut answers = Vec::new();
            for prompt in prompts {
                // The prefix keeps a server from posing as a prompt of the origin's.
                let text =
                    format!("({user}@{}) {}", self.destination.trusted_name(), prompt.prompt);
                answers.push(self.dialogue.secret(&text, prompt.echo).await?.to_string());
            }
            challenge = self.handle.authenticate_keyboard_interactive_respond(answers).await?;
        }
    }
}

fn names(methods: &MethodSet) -> String {
    methods.iter().map(<&str>::from).collect::<Vec<_>>().join(",")
}

/// russh calls this once the server has said that it would accept the key, so a passphrase is
/// asked only for a key that is of use.
struct Signing<'a, 'k> {
    keyring: &'a mut Keyring<'k>,
    holder: &'a Holder,
    dialogue: &'a Dialogue<'a>,
}

impl Signer for Signing<'_, '_> {
    type Error = Interruption;

    fn auth_sign(
        &mut self,
        key: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
    ) -> impl Future<Output = Result<Vec<u8>, Interruption>> + Send {
        let key = key.clone();
        async move {
            let signed = self.keyring.sign(self.holder, &key, hash, data, self.dialogue).await?;
            signed.ok_or(Interruption::Unsigned)
        }
    }
}
