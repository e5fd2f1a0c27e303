//! Deciding how a typed `ssh` is to be run.

use super::command_line::{Address, CommandLine};
use super::config::Config;
use super::destination::{Destination, Obstacle};
use super::survey::Survey;
use super::{Delegation, Hop, algorithms, dropbear};
use crate::Context;

/// A longer chain is taken for a loop, which is left to `ssh`.
const MOST_JUMPS: usize = 32;

pub enum Plan {
    /// Run `ssh` untouched. A login that cannot be followed has a reason; anything else has none.
    Native {
        reason: Option<String>,
    },
    InProcess(Hop),
    Delegated(Delegation),
}

impl Plan {
    fn unfollowed(reason: impl ToString) -> Self {
        Self::Native { reason: Some(reason.to_string()) }
    }
}

/// Plans `ssh ARGS`, as typed on a terminal at `origin`. Connects to nothing.
pub async fn plan(origin: &Context, args: &[Vec<u8>]) -> Plan {
    let not_a_login = Plan::Native { reason: None };
    let Some(line) = CommandLine::parse(args) else { return not_a_login };
    let survey = match Survey::take(origin, args).await {
        Ok(Some(survey)) => survey,
        Ok(None) => return not_a_login,
        Err(error) => return Plan::unfollowed(error),
    };
    let (config, delegation) = match (config_of(&survey), survey.section("dropbear")) {
        (Some(config), _) if !is_login(&config) => return not_a_login,
        (Some(config), _) => {
            let has_master = survey.section("master").is_some();
            let delegation = Delegation::new(origin, args, &line, &config, has_master);
            (config, delegation)
        }
        (None, Some(key)) => {
            match dropbear::config(&line, &survey.account(origin), !key.is_empty()) {
                Ok(config) => (config, Err("Dropbear's client cannot share a connection".into())),
                Err(reason) => return Plan::unfollowed(reason),
            }
        }
        (None, None) => return Plan::unfollowed("this ssh is neither OpenSSH's nor Dropbear's"),
    };

    match resolve(origin, &line, config, survey).await {
        Ok((jumps, target)) => Plan::InProcess(Hop::new(origin, jumps, target, delegation.ok())),
        Err(Obstacle::Link(error)) => Plan::unfollowed(error),
        Err(Obstacle::Option(name)) => match delegation {
            Ok(delegation) => Plan::Delegated(delegation.because(format!("it uses {name}"))),
            Err(reason) => Plan::unfollowed(format!("{name} needs ssh itself, and {reason}")),
        },
    }
}

fn config_of(survey: &Survey) -> Option<Config> {
    Some(Config::new(survey.section("config")?, survey.section("defaults")?))
}

/// Whether the config leaves a session that has a terminal and reads from it.
fn is_login(config: &Config) -> bool {
    let has_terminal = match &*config.text("requesttty") {
        "auto" => config.get("remotecommand").is_none(),
        _ => config.is_on("requesttty"),
    };
    has_terminal
        && config.all("sessiontype").all(|kind| kind == b"default")
        && !config.is_on("stdinnull")
        && !config.is_on("forkafterauthentication")
}

/// The jump hosts, first to last, and the target. As in `ssh`, the last host of a `ProxyJump` is
/// looked up in the config like any other, and is given the hosts before it as its own.
async fn resolve(
    origin: &Context,
    line: &CommandLine<'_>,
    config: Config,
    survey: Survey,
) -> Result<(Vec<Destination>, Destination), Obstacle> {
    // `ssh -G` does not show where the log goes. To Dropbear, -y means something else.
    let logs: &[u8] = if survey.section("dropbear").is_some() { b"" } else { b"Ey" };
    if let Some(letter) = line.first_of(logs) {
        return Err(Obstacle::Option(format!("-{letter}")));
    }
    let target = destination(origin, line.address().host, config, survey, false).await?;
    let mut jumps: Vec<Destination> = Vec::new();
    let unresolved = || Obstacle::Option("proxyjump".into());
    while let Some((last, before)) =
        jumps.last().unwrap_or(&target).config.list("proxyjump").split_last()
    {
        let jump = Address::with_port(last);
        let before = (!before.is_empty()).then(|| before.join(","));
        let options = [("-l", jump.user), ("-p", jump.port), ("-J", before)];
        let mut args: Vec<Vec<u8>> = vec!["-oClearAllForwardings=yes".into()];
        args.extend(
            options.into_iter().filter_map(|(flag, v)| Some(format!("{flag}{}", v?).into())),
        );
        args.extend(line.last_value(b'F').map(|file| [b"-F", file].concat()));
        args.extend(["--".into(), jump.host.clone().into()]);

        let survey = Survey::take(origin, &args).await.map_err(Obstacle::Link)?;
        let survey = survey.filter(|_| jumps.len() < MOST_JUMPS).ok_or_else(unresolved)?;
        let config = config_of(&survey).ok_or_else(unresolved)?;
        jumps.push(destination(origin, jump.host, config, survey, true).await?);
    }
    jumps.reverse();
    Ok((jumps, target))
}

async fn destination(
    origin: &Context,
    alias: String,
    config: Config,
    survey: Survey,
    is_jump: bool,
) -> Result<Destination, Obstacle> {
    // A master spares the person a login, now or later, and only `ssh` can use or be one.
    let is_shared = survey.section("master").is_some()
        || (config.is_on("controlmaster") && config.is_on("controlpath"));
    let obstacle = (config.unsupported(is_jump))
        .or(is_shared.then_some("controlmaster"))
        .or_else(|| algorithms::unsupported(&config));
    if let Some(name) = obstacle {
        return Err(Obstacle::Option(name.to_owned()));
    }
    let account = survey.account(origin);
    Destination::new(origin, alias, config, &account, survey).await
}
