//! Whether a link still stands.
//!
//! A loss is final and reaches every link made through the lost one at once. It is recorded before
//! any of the link's streams ends, so whoever meets the end of a stream can ask why.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::{LinkError, Loss};

#[derive(Debug)]
pub(crate) struct Fate {
    hop: String,
    parent: Option<Arc<Fate>>,
    reason: OnceLock<String>,
    over: CancellationToken,
}

/// Ends a link when dropped, and with it every task that serves the link.
#[derive(Debug)]
pub(crate) struct Owner(pub Arc<Fate>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.lose(Fate::CLOSED);
    }
}

impl Fate {
    pub const CLOSED: &str = "it was closed";

    pub fn begin(hop: String, parent: Option<Arc<Fate>>) -> Owner {
        let over = parent.as_ref().map_or_else(CancellationToken::new, |p| p.over.child_token());
        Owner(Arc::new(Self { hop, parent, reason: OnceLock::new(), over }))
    }

    pub fn hop(&self) -> &str {
        &self.hop
    }

    /// Records the loss, unless one is known, but leaves the connection time to say goodbye.
    pub fn foretell(&self, reason: &str) {
        if self.loss().is_none() {
            _ = self.reason.set(reason.to_owned());
        }
    }

    pub fn lose(&self, reason: &str) {
        self.foretell(reason);
        self.over.cancel();
    }

    pub fn loss(&self) -> Option<Loss> {
        match self.reason.get() {
            Some(reason) => Some(Loss { hop: self.hop.clone(), reason: reason.clone() }),
            None => self.parent.as_ref()?.loss(),
        }
    }

    pub async fn lost(&self) -> Loss {
        self.over.cancelled().await;
        self.loss().unwrap_or_else(|| Loss { hop: self.hop.clone(), reason: Self::CLOSED.into() })
    }

    pub fn token(&self) -> CancellationToken {
        self.over.clone()
    }

    /// Runs an operation on the link. If the link is or gets lost, that is its error.
    pub async fn guard<T>(
        &self,
        operation: impl Future<Output = Result<T, LinkError>>,
    ) -> Result<T, LinkError> {
        if let Some(loss) = self.loss() {
            return Err(loss.into());
        }
        tokio::select! {
            biased;
            result = operation => result.map_err(|error| self.loss().map_or(error, Into::into)),
            loss = self.lost() => Err(loss.into()),
        }
    }
}
