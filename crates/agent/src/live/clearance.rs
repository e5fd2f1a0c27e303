//! Clearing an action on a terminal, by the policy of the place where that stands.

use hopline_workspace::risk::Risk;
use hopline_workspace::{Error, Standing};

use super::{Live, label};
use crate::call::{Action, Call};

/// The step names a command that is not followed, since its host and user may not be the step's.
pub(crate) async fn clear_at(
    call: &Call,
    standing: &Standing,
    mut action: Action,
) -> Result<(), Error> {
    if let Some(command) = &standing.unfollowed {
        let command = label(&String::from_utf8_lossy(command));
        action.text = format!(
            "within `{command}`, perhaps on another host or as another user: {}",
            action.text
        );
    }
    call.clear_in(&standing.place, standing.privileged, action).await.map(drop)
}

impl Live {
    /// A change is cleared only for the program that had the terminal.
    pub async fn clear(&self, call: &Call, action: Action) -> Result<(), Error> {
        let (before, risk) = (self.standing().await?, action.verdict.risk);
        self.while_held(clear_at(call, &before, action)).await?;
        if self.standing().await?.unfollowed != before.unfollowed && risk > Risk::ReadOnly {
            let message =
                format!("what terminal {} is running has changed; nothing was done", self.id);
            return Err(Error::new(Error::CHANGED, message));
        }
        Ok(())
    }
}
