//! One simple command: the allowlist, and looking through the programs that run another.

use std::sync::LazyLock;

use regex::Regex;

use super::syntax::pattern;
use super::word::{Certainty, Word};
use super::{MAX_NESTING, Risk, Verdict, destructive, embedded, syntax, table};

/// A program elsewhere could be anything, whatever its name.
const SYSTEM_FOLDERS: &[&str] = &["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// Variables that change only how output looks. Any other in capitals could name a program to run.
const COSMETIC: &[&str] = &["IFS", "LANG", "LC_ALL", "LC_COLLATE", "LC_TIME", "NO_COLOR", "TZ"];
/// As those, but zsh takes their values for arithmetic.
const SIZES: &[&str] = &["COLUMNS", "LINES"];

/// The variables in lower case that programs read, and those of zsh and fish.
static HEEDED: LazyLock<Regex> = LazyLock::new(|| {
    pattern("_proxy$|^npm_|^(|cd|f|mail|man|module_)path$|^(prompt|histchars)$|_functions$|^fish_")
});
/// A format that takes only text: zsh evaluates what is given for a number, and `%n` assigns.
static TEXT_FORMAT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([^%]|%%|%-?[0-9]*(\.[0-9]+)?[sbqc])*$"));

/// `value` is as it was written, if it was.
pub(super) fn assignment(name: &str, value: Option<&str>) -> Verdict {
    let own = !HEEDED.is_match(name)
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    let size = SIZES.contains(&name) && value.is_some_and(|value| value.parse::<u32>().is_ok());
    match own || size || COSMETIC.contains(&name) {
        true => Verdict::read_only(),
        false => Verdict::change(format!("setting `{name}` can change what other programs do")),
    }
}

pub(super) fn assess(words: &[Word], nesting: usize) -> Verdict {
    match allowed(words, nesting) {
        Ok(verdict) if verdict.risk == Risk::ReadOnly => verdict,
        judged => {
            let verdict = judged.unwrap_or_else(Verdict::change);
            destructive::of_command(words, nesting).unwrap_or(verdict)
        }
    }
}

fn allowed(words: &[Word], nesting: usize) -> Result<Verdict, String> {
    let Some((first, args)) = words.split_first() else { return Ok(Verdict::read_only()) };
    if nesting > MAX_NESTING {
        return Err("it nests too deeply to be judged".into());
    }
    let path = first.literal().ok_or_else(|| format!("`{}` could be any program", first.text))?;
    let name = match path.rsplit_once('/') {
        Some((folder, name)) if SYSTEM_FOLDERS.contains(&folder) => name,
        _ => path,
    };
    let texts: Vec<_> = args.iter().map(Word::literal).collect();
    match (name, &texts[..]) {
        ("find", _) => return embedded::find(args, nesting),
        ("command", [Some("-v" | "-V"), ..]) | ("service", [Some(_), Some("status")]) => {
            return Ok(Verdict::read_only());
        }
        // Only its first argument can be an option.
        ("printf", [Some(format), ..])
            if !format.starts_with('-') && TEXT_FORMAT.is_match(format) =>
        {
            return Ok(Verdict::read_only());
        }
        ("printf", _) => return Err("with this format, `printf` could set a variable".into()),
        // To `test` it is an operand, and options can follow.
        ("test", _) if texts.contains(&Some("--")) => {
            return Err("`test --` is not known to be read-only".into());
        }
        _ => {}
    }
    let table::Allowed { operands, command } = table::check(name, args)?;
    let unknown = || format!("the script of `{name}` is not known beforehand");
    let script =
        operands.first().copied().or(command.first()).and_then(Word::literal).ok_or_else(unknown);
    Ok(match name {
        "sed" => embedded::sed(script?),
        "awk" | "gawk" | "mawk" => embedded::awk(script?, &operands),
        "sh" | "bash" | "dash" | "ash" => syntax::assess(script?, nesting + 1),
        "read" => {
            let names = operands.iter().map(|name| assignment(&name.text, None));
            names.fold(Verdict::read_only(), Verdict::or_worse)
        }
        "env" => {
            let is_setting = |word: &&Word| word.literal().is_some_and(|text| text.contains('='));
            let (settings, command) =
                command.split_at(command.iter().take_while(is_setting).count());
            let settings = settings.iter().filter_map(|setting| setting.text.split_once('='));
            let settings = settings.map(|(name, value)| assignment(name, Some(value)));
            settings.fold(assess(command, nesting + 1), Verdict::or_worse)
        }
        // It adds words from its input, at the end or wherever `-I` says.
        "xargs" if !command.is_empty() => {
            let options = &args[..args.len() - command.len()];
            let mut command = command.to_vec();
            if options
                .iter()
                .any(|option| option.text.starts_with('-') && option.text.contains('I'))
            {
                let placeholder = options.iter().any(|option| option.text.ends_with("{}"));
                let replaced =
                    command.iter_mut().filter(|word| !placeholder || word.text.contains("{}"));
                replaced.for_each(|word| word.certainty = Certainty::Unknown);
            }
            command.push(Word::unknown());
            assess(&command, nesting + 1)
        }
        _ => assess(command, nesting + 1),
    })
}
