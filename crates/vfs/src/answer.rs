//! A reply that several callers share, and that can be looked at without waiting.

use std::sync::Arc;

use tokio::sync::SetOnce;

use crate::SftpError;
use crate::sftp::Sent;

#[derive(Clone)]
pub struct Answer<T>(Arc<SetOnce<Result<T, SftpError>>>);

impl<T: Clone + Send + Sync + 'static> Answer<T> {
    /// Runs `work` to its end, whether or not anybody waits.
    pub fn of(work: impl Sent<T>) -> Self {
        let answer = Self(Arc::default());
        let cell = answer.0.clone();
        tokio::spawn(async move { cell.set(work.await).ok() });
        answer
    }

    pub fn known(result: Result<T, SftpError>) -> Self {
        Self(Arc::new(SetOnce::new_with(Some(result))))
    }

    pub fn is_pending(&self) -> bool {
        !self.0.initialized()
    }

    pub fn is_failed(&self) -> bool {
        self.0.get().is_some_and(Result::is_err)
    }

    /// The value, if it has arrived and is no error.
    pub fn value(&self) -> Option<&T> {
        self.0.get()?.as_ref().ok()
    }

    pub async fn get(&self) -> Result<T, SftpError> {
        self.0.wait().await.clone()
    }
}
