//! Telling the changes that cannot be undone from the rest.

use std::sync::LazyLock;

use regex::Regex;

use super::syntax::{self, pattern};
use super::word::Word;
use super::{MAX_NESTING, Risk, Verdict};

/// Programs that run a command which is somewhere among their arguments.
const CARRIERS: &str = "and ash bash begin builtin busybox chroot command coproc dash doas docker env eval \
    exec find fish flock ionice kubectl nice nocorrect noglob nohup not nsenter or parallel podman repeat \
    runuser setsid sh ssh stdbuf su sudo systemd-run time timeout watch xargs zsh";

/// How far into a carrier's arguments its command is looked for.
const MAX_CARRIER_WORDS: usize = 64;

struct Rule {
    programs: Regex,
    arguments: Regex,
    effect: &'static str,
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let lines = include_str!("destructive.txt").lines().filter(|line| !line.starts_with('#'));
    let rule = |line: &'static str| {
        let (programs, rest) = line.split_once(" : ")?;
        let (arguments, effect) = rest.split_once(" : ")?;
        Some(Rule {
            programs: pattern(&format!("^({programs})$")),
            arguments: pattern(arguments),
            effect,
        })
    };
    lines.filter_map(rule).collect()
});

const DATABASE_CLIENTS: &str =
    "clickhouse-client cqlsh mariadb mongo mongosh mysql psql redis-cli sqlite3";

static DROPS_DATA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)\b(drop\s+\w|drop(database)?\(|truncate\s|delete\s+from|deletemany|flush(all|db))",
    )
});

static DISK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^/dev/([hsv]d|xvd|nvme|mmcblk|md|dm-|mapper/|disk|loop|mem)|^/proc/sysrq")
});

static VITAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^/boot/|^/etc/(passwd|shadow|group|sudoers|fstab)$|/authorized_keys$")
});

fn name(word: &Word) -> &str {
    // To zsh, `=rm` is the path of `rm`.
    word.text.rsplit('/').next().unwrap_or_default().trim_start_matches('=')
}

fn is_among(list: &str, word: &Word) -> bool {
    list.split_whitespace().any(|listed| listed == name(word))
}

pub(super) fn if_destructive(verdict: Verdict) -> Option<Verdict> {
    (verdict.risk == Risk::Destructive).then_some(verdict)
}

pub(super) fn of_command(words: &[Word], nesting: usize) -> Option<Verdict> {
    let is_carrier = is_among(CARRIERS, words.first()?) && nesting < MAX_NESTING;
    let starts = if is_carrier { words.len().min(MAX_CARRIER_WORDS) } else { 1 };
    (0..starts).find_map(|start| match &words[start] {
        script if start > 0 && script.text.contains(' ') => {
            if_destructive(syntax::assess(&script.text, nesting + 1))
        }
        _ => by_rule(&words[start..]),
    })
}

fn by_rule(words: &[Word]) -> Option<Verdict> {
    let (program, args) = words.split_first()?;
    let arguments: String = args.iter().map(|word| format!("{} ", word.text)).collect();
    let (program, arguments) = (name(program), format!(" {arguments}"));
    let rule = RULES
        .iter()
        .find(|rule| rule.programs.is_match(program) && rule.arguments.is_match(&arguments))?;
    Some(Verdict::new(Risk::Destructive, format!("`{program}` {}", rule.effect)))
}

/// A database client's statements can be in an argument, a here-document or an earlier `echo`.
pub(super) fn of_input(words: &[Word], script: &str) -> Verdict {
    let is_carrier = words.first().is_some_and(|first| is_among(CARRIERS, first));
    let mut candidates = words.iter().take(if is_carrier { MAX_CARRIER_WORDS } else { 1 });
    match candidates.find(|word| is_among(DATABASE_CLIENTS, word)) {
        Some(client) if DROPS_DATA.is_match(script) => {
            Verdict::new(Risk::Destructive, format!("`{}` is told to drop data", name(client)))
        }
        _ => Verdict::read_only(),
    }
}

/// `empties` is whether nothing is written in place of what the file held.
pub(super) fn of_write(path: &str, overwrites: bool, empties: bool) -> Option<Verdict> {
    let destroys = DISK.is_match(path) || overwrites && (empties || VITAL.is_match(path));
    destroys.then(|| Verdict::new(Risk::Destructive, format!("it overwrites {path}")))
}
