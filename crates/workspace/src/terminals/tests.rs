//! Each test holds a chore of the old terminal, so that its clearing up lasts as long as is needed.

use std::time::Duration;

use hopline_route::LinkKind;
use tempfile::TempDir;
use tokio::task::JoinHandle;

use super::*;
use crate::store::{Step, Trail};
use crate::{Availability, Stop, Typist, Until, WorkspaceId};

const NAME: &str = "web";
const PATIENCE: Duration = Duration::from_secs(60);

fn open() -> (TempDir, Arc<Terminals>) {
    let folder = tempfile::tempdir().unwrap();
    let terminals = Terminals::open(folder.path(), &folder.path().join("mounts")).unwrap();
    (folder, Arc::new(terminals))
}

fn launch() -> Launch {
    let mut launch = Launch { cwd: b"/".to_vec().into(), ..Launch::bare() };
    launch.env.set("SHELL", "/bin/bash");
    launch.env.set("PATH", "/usr/bin:/bin");
    launch.env.set("HOME", "/nonexistent");
    launch
}

/// Stores what a hop would.
fn hop(terminals: &Terminals) {
    let stop = Stop::new("ops", "bastion", LinkKind::InProcess);
    let step = Step { stop, command: Vec::new(), from: Default::default(), pin: None };
    let trail = Trail { id: WorkspaceId(1), steps: vec![step], cwd: Default::default() };
    terminals.services.store.set_trail(NAME, Some(trail));
}

fn spawn<T: Send + 'static, F: Future<Output = Result<T, Error>> + Send + 'static>(
    terminals: &Arc<Terminals>,
    call: impl FnOnce(Arc<Terminals>) -> F,
) -> JoinHandle<Result<T, Error>> {
    tokio::spawn(call(terminals.clone()))
}

async fn ended(terminal: &Terminal) {
    _ = terminal.wait(Until { pattern: None, exit: true, quiet: None }, PATIENCE).await;
    assert!(terminal.has_exited());
}

async fn stopped(terminal: &Terminal) {
    let Ok(mut changes) = terminal.changes().await else { return };
    while changes.changed().await.is_ok() {}
}

#[tokio::test]
async fn a_terminal_that_starts_during_a_stop_is_not_on_the_old_route() {
    let (_folder, terminals) = open();
    let old = terminals.ensure(NAME, launch()).await.unwrap();
    hop(&terminals);
    let chore = old.chores.token();
    let stop = spawn(&terminals, async |terminals| terminals.stop(NAME).await);
    stopped(&old).await;
    let new = spawn(&terminals, async |terminals| terminals.ensure(NAME, launch()).await);
    tokio::task::yield_now().await;
    drop(chore);
    stop.await.unwrap().unwrap();
    new.await.unwrap().unwrap();
    assert_eq!(terminals.status(NAME).await.unwrap().active.state, Availability::Ready);
    terminals.shut_down(true).await;
}

#[tokio::test]
async fn a_hop_during_a_reset_keeps_its_trail() {
    let (_folder, terminals) = open();
    let old = terminals.ensure(NAME, launch()).await.unwrap();
    hop(&terminals);
    let chore = old.chores.token();
    let reset = spawn(&terminals, async |terminals| terminals.reset(NAME, launch()).await);
    stopped(&old).await;
    assert!(!terminals.ensure(NAME, launch()).await.unwrap().has_exited());
    assert_eq!(terminals.orphan(NAME), None);
    hop(&terminals);
    drop(chore);
    reset.await.unwrap().unwrap();
    assert!(terminals.orphan(NAME).is_some());
    terminals.shut_down(true).await;
}

#[tokio::test]
async fn replacing_an_exited_shell_holds_up_no_other_terminal() {
    let (_folder, terminals) = open();
    let old = terminals.ensure(NAME, launch()).await.unwrap();
    old.write(b"exit\r", Typist::Program).await;
    ended(&old).await;
    let chore = old.chores.token();
    let new = spawn(&terminals, async |terminals| terminals.ensure(NAME, launch()).await);
    stopped(&old).await;
    let other = tokio::time::timeout(PATIENCE, terminals.ensure("other", launch())).await;
    other.unwrap().unwrap();
    drop(chore);
    assert!(!new.await.unwrap().unwrap().has_exited());
    terminals.shut_down(true).await;
}
