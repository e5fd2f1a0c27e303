//! A login to a server that was started for us, with keys made for the occasion.

use std::sync::Arc;

use russh::keys::{PrivateKey, PrivateKeyWithHashAlg, PublicKey};
use russh::{Preferred, kex};

use super::{HopError, algorithms};
use crate::ssh::{Handshake, Keepalive};
use crate::{Link, LinkKind, Stream};

pub struct Credentials {
    pub user: String,
    /// Not RSA, whose hash would have to be negotiated first.
    pub key: PrivateKey,
    pub host_key: PublicKey,
}

impl Link {
    /// Makes a switch from a stream to a sidecar on `parent`'s host, in four round trips.
    ///
    /// Another host key is [`HopError::HostKey`], a refused key is [`HopError::Denied`], and a
    /// server that hangs up is [`HopError::Closed`].
    pub async fn login(parent: &Link, stream: Stream, with: Credentials) -> Result<Link, HopError> {
        let Credentials { user, key, host_key } = with;
        let host = parent.host().unwrap_or("localhost").to_owned();
        // The stream is inside the parent's connection until it reaches the loopback, so only
        // the quick exchanges are offered: sntrup761 would cost time and protect nothing.
        let exchanges = [&[kex::MLKEM768X25519_SHA256, kex::CURVE25519], algorithms::EXTENSIONS];
        let preferred = Preferred {
            kex: exchanges.concat().into(),
            key: vec![host_key.algorithm()].into(),
            cipher: algorithms::CIPHERS.into(),
            ..Preferred::DEFAULT
        };
        let start = Handshake::start(parent, stream, format!("{user}@{host}"), preferred).await;
        let blame = |error| parent.loss().map_or(error, HopError::from);
        let mut handshake = start.map_err(|error| blame(HopError::handshake(&host, error)))?;
        if handshake.host_key.public_key().key_data() != host_key.key_data() {
            return Err(HopError::HostKey);
        }

        let key = PrivateKeyWithHashAlg::new(Arc::new(key), None);
        match handshake.handle.authenticate_publickey_direct(&user, key).await {
            Ok(answer) if answer.success() => {
                let link = handshake.finish(LinkKind::Switch, Keepalive::default());
                link.prepare();
                Ok(link)
            }
            Ok(_) if !handshake.handle.is_closed() => {
                Err(HopError::Denied { user, host, methods: "publickey".into() })
            }
            _ => {
                let reason = handshake.fate().lost().await.reason;
                Err(blame(HopError::Closed { host, reason }))
            }
        }
    }
}
