//! Making a level's link, and proving that commands and files work through it as the right user.

use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use hopline_route::Link;
use hopline_route::hop::{Delegation, HostPin};
use hopline_sidecar::Sidecar;
use hopline_vfs::{Mount, Sftp, SftpError};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::Mailbox;
use super::driver::Driver;
use super::level::LinkState;
use crate::machine::{Event, LevelId};
use crate::terminals::Services;
use crate::{mount, printable};

/// A server can answer keepalives and nothing else.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A sidecar's connection ends a moment before its shell's exit is reported.
const NOTICE_DELAY: Duration = Duration::from_secs(1);

/// The way to a level's link.
pub(super) enum Approach {
    /// With the check of its files, once that has begun.
    Made(Link, Option<AbortOnDropHandle<Result<Sftp, String>>>),
    Delegated(Box<Delegation>, Option<HostPin>),
    /// With the link of the level below.
    Sidecar(Box<Sidecar>, Link),
}

impl Approach {
    /// The server has run a command of ours, so it forces none. SFTP takes longest, and starts now.
    pub fn hurry(&mut self) {
        if let Self::Made(link, files @ None) = self {
            let link = link.clone();
            let checking = tokio::spawn(async move { check_files(&link).await });
            *files = Some(AbortOnDropHandle::new(checking));
        }
    }
}

/// Whom the shell says that it runs as.
pub(super) struct Account {
    pub uid: u32,
    pub user: String,
    pub sidecar: Vec<u8>,
}

enum MountPlan {
    Resume(Arc<Mount>),
    Start(PathBuf),
}

struct Proof {
    level: LevelId,
    mailbox: Mailbox,
    services: Arc<Services>,
    mount: MountPlan,
}

impl Driver {
    pub fn prove(&mut self, depth: usize, approach: Approach, account: oneshot::Receiver<Account>) {
        let level = &mut self.levels[depth];
        let Some(step) = &level.step else { return };
        let mount = match self.kept.get(&depth).filter(|_| level.on_trail) {
            Some(kept) => MountPlan::Resume(kept.clone()),
            None => MountPlan::Start(
                self.services.mounts.new_point(&step.stop, self.machine.active().id.0),
            ),
        };
        let (id, mailbox) = (level.id, self.mailbox.clone());
        let proof =
            Proof { level: id, mailbox: mailbox.clone(), services: self.services.clone(), mount };
        level.tasks.spawn(async move {
            let outcome = tokio::time::timeout(TIME_LIMIT, proof.run(approach, account)).await;
            let outcome = outcome.unwrap_or_else(|_| Err("its server does not answer".into()));
            mailbox.post_to(id, move |driver, depth| match outcome {
                Ok(mount) => {
                    driver.levels[depth].mount = mount;
                    driver.tell(Event::Proven { level: id });
                }
                Err(reason) => {
                    driver.tell(Event::Failed { level: id, reason: printable(reason) });
                    if driver.levels[depth].link().is_none() {
                        driver.settle_link(depth, LinkState::Failed);
                    }
                }
            });
        });
    }

    pub fn link_made(&mut self, depth: usize, link: Link) {
        let (mailbox, level) = (self.mailbox.clone(), &mut self.levels[depth]);
        let (id, watched) = (level.id, link.clone());
        level.tasks.spawn(async move {
            let reason = printable(watched.lost().await.to_string());
            let event = Event::Failed { level: id, reason: reason.clone() };
            // A pending level's end is about to be shown, and needs no other word.
            mailbox.post(move |driver| {
                if driver.machine.is_eligible(id) {
                    driver.tell(event);
                }
            });
            tokio::time::sleep(NOTICE_DELAY).await;
            mailbox.post_to(id, move |driver, _| {
                if driver.machine.active().level == Some(id) {
                    driver.say(&format!("the agent cannot work here any more: {reason}"));
                }
                driver.tell(Event::Failed { level: id, reason });
            });
        });
        self.settle_link(depth, LinkState::Made(link));
    }

    fn settle_link(&mut self, depth: usize, state: LinkState) {
        if let LinkState::Awaited(Some(call)) = mem::replace(&mut self.levels[depth].link, state) {
            self.follow(depth, call);
        }
    }
}

impl Proof {
    async fn run(
        self,
        approach: Approach,
        account: oneshot::Receiver<Account>,
    ) -> Result<Option<Arc<Mount>>, String> {
        // Mounting takes a while, and serves nothing until the proof is in.
        let mounting = async {
            Ok(match &self.mount {
                MountPlan::Resume(kept) => Some(kept.clone()),
                MountPlan::Start(point) => self.services.mounts.start(point).await,
            })
        };
        let ((link, sftp), mount) = tokio::try_join!(self.reach(approach, account), mounting)?;
        Ok(mount.inspect(|mount| mount::connect(mount, &link, sftp)))
    }

    async fn reach(
        &self,
        approach: Approach,
        account: oneshot::Receiver<Account>,
    ) -> Result<(Link, Sftp), String> {
        let account =
            async { account.await.map_err(|_| "its shell did not say who it is".to_owned()) };
        Ok(match approach {
            Approach::Made(link, begun) => {
                let files = async {
                    match begun {
                        Some(begun) => begun.await.map_err(|error| error.to_string())?,
                        None => check_files(&link).await,
                    }
                };
                let commands = check_commands(&link, async { Ok(account.await?.uid) });
                let (sftp, ()) = tokio::try_join!(files, commands)?;
                (link, sftp)
            }
            Approach::Delegated(delegation, pin) => {
                let made = delegation.link(pin.as_ref()).await;
                let (link, pin) = made.map_err(|error| error.to_string())?;
                self.hand_over(&link, Some(pin));
                // A shell must be had while SFTP runs, or the two may have taken turns in a master's
                // one free session. It starts meanwhile, so this takes no longer.
                link.warm();
                let sftp = check_files(&link).await?;
                check_commands(&link, async { Ok(account.await?.uid) }).await?;
                (link, sftp)
            }
            Approach::Sidecar(sidecar, parent) => {
                let Account { uid, user, sidecar: report } = account.await?;
                let link = sidecar.connect(&parent, &report, &user).await;
                let link = link.map_err(|error| error.to_string())?;
                // Until its uid is proven, not even a hop may use it. Dropping it ends the sidecar.
                let commands = async {
                    check_commands(&link, async { Ok(uid) }).await?;
                    self.hand_over(&link, None);
                    Ok::<_, String>(())
                };
                let (commands, files) = tokio::join!(commands, check_files(&link));
                (link, commands.and(files)?)
            }
        })
    }

    /// Gives the level its link at once: hops can be made from a place that has no SFTP.
    fn hand_over(&self, link: &Link, pin: Option<HostPin>) {
        let link = link.clone();
        self.mailbox.post_to(self.level, move |driver, depth| {
            if let Some(step) = &mut driver.levels[depth].step {
                step.pin = pin;
            }
            driver.link_made(depth, link);
        });
    }
}

async fn check_files(link: &Link) -> Result<Sftp, String> {
    // The stub has just run this file. An SFTP server that cannot see it has another root.
    let (sftp, found) = mount::probe(link, b"/bin/sh").await.map_err(|error| error.to_string())?;
    match found {
        Ok(_) => Ok(sftp),
        Err(SftpError::NotFound) => Err("its SFTP server is confined to other files".to_owned()),
        Err(error) => Err(format!("SFTP does not work: {error}")),
    }
}

async fn check_commands(
    link: &Link,
    uid: impl Future<Output = Result<u32, String>>,
) -> Result<(), String> {
    let reported = async { link.uid().await.map_err(|error| error.to_string()) };
    let (reported, uid) = tokio::try_join!(reported, uid)?;
    match reported.trim() {
        reported if reported == uid.to_string().as_bytes() => Ok(()),
        reported => {
            Err(format!("its shell has uid {uid}, but its commands have {}", reported.as_bstr()))
        }
    }
}
