//! A new shell's arrival: from the opening of its terminal to the stub's hello and our script.

use std::mem;
use std::time::Duration;

use bstr::ByteSlice;
use hopline_route::hop::{Delegation, HostPin, Login};
use hopline_route::{Context, Environment, Escape, Link, LinkKind, PtyRequest};
use hopline_sidecar::{Sidecar, Switch};
use hopline_terminal::shell::Shell;
use hopline_terminal::shell::bootstrap::{self, Boot, Dialect};
use tokio::sync::oneshot;

use super::Launch;
use super::driver::Driver;
use super::level::{Channel, LinkState};
use super::proof::{Account, Approach};
use super::question::displayable;
use crate::machine::Event;
use crate::printable;

/// How long a hop's terminal may go without a hello before the person sees it and may type: the
/// server may be running a menu, or asking for a new password.
const HELLO_GRACE: Duration = Duration::from_secs(2);
const MAX_WITHHELD: usize = 64 << 10;

/// What is known of a shell before it has started. Each part is taken when it is used.
#[derive(Default)]
pub(super) struct Arrival {
    /// With an empty `shell`, the stub's `$SHELL` is meant.
    boot: Option<Boot>,
    approach: Option<Approach>,
    origin: Option<Environment>,
    account: Option<oneshot::Sender<Account>>,
    /// What a hop has printed before its hello, and how to ask it for a plain shell instead. The
    /// text comes from the login shell's pass over the stub, which plain `ssh` would not show.
    quiet: Option<(Vec<u8>, PtyRequest)>,
    /// The shell that `exec` is about to put in this one's place.
    pub successor: Option<Shell>,
}

impl Arrival {
    pub fn local(launch: &Launch) -> Self {
        let shell = launch.env.get("SHELL").filter(|shell| !shell.is_empty()).unwrap_or(b"/bin/sh");
        let prepare = format!("umask {:03o}", launch.umask & 0o777).into();
        Self::of(Boot { shell: shell.to_vec(), prepare, ..Boot::default() }, None)
    }

    pub fn restart(successor: Shell, shell: &[u8], login: bool) -> Self {
        let boot = Boot { shell: shell.to_vec(), login, ..Boot::default() };
        Self { successor: Some(successor), ..Self::of(boot, None) }
    }

    pub fn hop(link: Link) -> Self {
        Self::login(Approach::Made(link, None))
    }

    pub fn delegated(delegation: Delegation, pin: Option<HostPin>) -> Self {
        Self::login(Approach::Delegated(Box::new(delegation), pin))
    }

    pub fn switch(switch: &Switch, origin: Context) -> Self {
        let sidecar = Sidecar::new();
        let shell = origin.env.get("SHELL").filter(|_| switch.keeps_callers_shell());
        let boot = Boot {
            shell: shell.unwrap_or_default().to_vec(),
            login: switch.login(),
            basename: !switch.login() && !switch.keeps_callers_shell(),
            prepare: switch.restore_environment(),
            sidecar: sidecar.script(),
            ..Boot::default()
        };
        Self::of(boot, Some(Approach::Sidecar(Box::new(sidecar), origin.link)))
    }

    fn login(approach: Approach) -> Self {
        Self::of(Boot { login: true, motd: true, ..Boot::default() }, Some(approach))
    }

    pub fn of(boot: Boot, approach: Option<Approach>) -> Self {
        Self { boot: Some(boot), approach, ..Self::default() }
    }

    pub fn is_over(&self) -> bool {
        self.boot.is_none()
    }

    /// The stub's first word.
    pub fn set_origin(&mut self, environ: &[u8]) {
        self.approach.iter_mut().for_each(Approach::hurry);
        // A host with no /proc reports nothing.
        if !environ.is_empty() && !self.is_over() {
            let variables = environ.split_str("\0").filter_map(|entry| entry.split_once_str("="));
            self.origin = Some(variables.collect());
        }
    }

    /// The text to show now, if any.
    pub fn withhold(&mut self, text: Vec<u8>) -> Option<Vec<u8>> {
        let Some((withheld, _)) = &mut self.quiet else { return Some(text) };
        withheld.extend(text);
        (withheld.len() > MAX_WITHHELD).then(|| self.quiet.take().map(|(text, _)| text))?
    }
}

impl Driver {
    /// Opens the terminal of an in-process hop.
    pub fn open_hop(&mut self, depth: usize, login: Login) {
        let term = self.levels[depth - 1].env.get("TERM").map(printable);
        let term = term.unwrap_or_else(|| self.pty.term.clone());
        let modes = self.levels[depth - 1].modes.take().unwrap_or_else(|| self.pty.modes.clone());
        let size = self.pty.size;
        let plain = PtyRequest { term, size, modes, env: login.env, command: None, cwd: None };
        self.levels[depth].quiet = login.is_quiet;
        self.link_made(depth, login.link);
        self.enter(depth);
        let command = match login.remote_command {
            Some(command) => {
                self.give_up(depth, "its configuration has a RemoteCommand");
                command
            }
            None => {
                let level = &mut self.levels[depth];
                level.arrival.quiet = Some((Vec::new(), plain.clone()));
                bootstrap::stub(level.shell.nonce()).into()
            }
        };
        self.levels[depth].escape = Some(Escape::new(login.escape));
        self.open_channel(depth, PtyRequest { command: Some(command), ..plain });
    }

    fn open_channel(&mut self, depth: usize, request: PtyRequest) {
        let (mailbox, level) = (self.mailbox.clone(), &mut self.levels[depth]);
        let (id, Some(link)) = (level.id, level.link().cloned()) else { return };
        level.tasks.spawn(async move {
            let opened = link.pty(request).await;
            mailbox.post_to(id, move |driver, depth| match opened {
                Ok(pty) => {
                    pty.0.resize(driver.pty.size);
                    driver.levels[depth].channel =
                        Some(Channel::new(id, pty, driver.events.clone()));
                    if driver.levels[depth].arrival.is_over() {
                        driver.release_input();
                    }
                }
                Err(_) if driver.retry_plainly(depth) => {}
                Err(error) => {
                    driver.print(format!("{}\r\n", displayable(&error.to_string())).into());
                    driver.channel_ended(depth, hopline_route::Ending::Lost);
                }
            });
            tokio::time::sleep(HELLO_GRACE).await;
            mailbox.post_to(id, |driver, depth| {
                if let Some((withheld, _)) = driver.levels[depth].arrival.quiet.take() {
                    driver.print(withheld);
                }
                if !driver.levels[depth].arrival.is_over() {
                    driver.release_input();
                }
            });
        });
    }

    /// Asks for a plain shell, if the server has turned down the stub with nobody the wiser.
    pub fn retry_plainly(&mut self, depth: usize) -> bool {
        let level = &mut self.levels[depth];
        let alive = level.live_link().is_some();
        let Some((_, plain)) = level.arrival.quiet.take_if(|_| alive) else { return false };
        level.channel = None;
        self.give_up(depth, "the server does not run commands");
        self.open_channel(depth, plain);
        true
    }

    /// The stub is waiting for its script.
    pub fn hello(&mut self, depth: usize, default_shell: Vec<u8>) {
        let arrival = &mut self.levels[depth].arrival;
        let Some(mut boot) = arrival.boot.take() else { return };
        arrival.quiet = None;
        if boot.shell.is_empty() {
            boot.shell = default_shell;
        }
        if let Some(origin) = arrival.origin.take() {
            boot.prepare = [origin.assume(), boot.prepare].concat();
        }
        (boot.prefix, boot.switches) = (self.prefix, depth > 0);
        match arrival.approach.take().filter(|_| Dialect::of(&boot.shell).is_some()) {
            Some(approach) => {
                let (account, reported) = oneshot::channel();
                arrival.account = Some(account);
                self.prove(depth, approach, reported);
            }
            None => boot.sidecar.clear(),
        }
        self.levels[depth].shell.dialect = Dialect::of(&boot.shell);
        self.keyboard.hold();
        let nonce = self.levels[depth].shell.nonce();
        self.send(depth, bootstrap::answer_stub(nonce, &boot.script(nonce)));
        self.enter(depth);
    }

    pub fn account(&mut self, depth: usize, uid: u32, user: String, sidecar: Vec<u8>) {
        let level = &mut self.levels[depth];
        let Some(waiting) = level.arrival.account.take() else { return };
        level.privileged = uid == 0 || level.is(LinkKind::Switch);
        // A hop is named as the person logged in. A switch may have been given `#0`, or no name.
        if let Some(step) = level.step.as_mut().filter(|step| step.stop.kind == LinkKind::Switch) {
            step.stop.user = printable(&user);
            let level = level.id;
            self.tell(Event::Identified { level, user: user.clone() });
        }
        _ = waiting.send(Account { uid, user, sidecar });
    }

    /// A shell starts with no hooks: this one, or the one that it is about to switch to.
    pub fn unfollowed(&mut self, depth: usize, reason: &str) {
        match self.levels.get(depth + 1) {
            Some(above) if !above.entered => self.give_up(depth + 1, reason),
            None if self.levels[depth].shell.is_starting() => self.give_up(depth, reason),
            _ => {}
        }
    }

    fn give_up(&mut self, depth: usize, reason: &str) {
        self.enter(depth);
        let level = &mut self.levels[depth];
        level.shell.unhook();
        level.arrival = Arrival::default();
        if matches!(level.link, LinkState::Awaited(_)) {
            level.link = LinkState::Failed;
        }
        let level = level.id;
        if self.machine.is_eligible(level) {
            self.started.cancel();
            self.say(&format!("not followed: {reason}"));
        } else {
            self.tell(Event::Failed { level, reason: printable(reason) });
        }
    }

    /// Tells the state machine of a level, once.
    fn enter(&mut self, depth: usize) {
        let level = &mut self.levels[depth];
        if let (false, Some(step)) = (mem::replace(&mut level.entered, true), &level.step) {
            let event = Event::Entered { level: level.id, stop: step.stop.clone() };
            self.tell(event);
        }
    }
}
