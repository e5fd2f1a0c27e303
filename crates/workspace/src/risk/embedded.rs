//! Programs whose arguments are a language of their own: find, sed and awk.

use std::sync::LazyLock;

use regex::Regex;

use super::syntax::pattern;
use super::word::{Certainty, Word};
use super::{Verdict, program};

const FIND_FLAGS: &str = "-H -L -P ( ) ! , -a -and -o -or -not -daystart -depth -empty -executable \
    -false -follow -ls -mount -nogroup -nouser -print -print0 -prune -quit -readable -true -writable -xdev";

const FIND_TESTS: &str = "-amin -anewer -atime -cmin -cnewer -ctime -fstype -gid -group -ilname -iname \
    -inum -ipath -iregex -links -lname -maxdepth -mindepth -mmin -mtime -name -newer -newermt -path \
    -perm -printf -regex -regextype -samefile -size -type -uid -user -wholename -xtype";

/// Commands that print, skip or substitute, with `/` as the only delimiter. A `/` inside brackets
/// ends a pattern for some seds and not for others, so brackets may not hold one.
static PLAIN_SED: LazyLock<Regex> = LazyLock::new(|| {
    let expression = r"([^/\\\[\n]|\\.|\[\^?([^/\\\[\]\n]|\[:[a-z]+:\])+\])*";
    let address = format!(r"(\+?[0-9]+|\$|/{expression}/I?)");
    let substitution = format!(r"s/{expression}/([^/\\\n]|\\.)*/[gpiI0-9]*");
    let command = format!(r" *({address}(,{address})?)? *!? *([pdq=]|{substitution}) *");
    pattern(&format!("^{command}(;{command})*;?$"))
});

/// Whatever could run a command, name an input or open a file for writing. After `print`, `>` redirects.
static ACTIVE_AWK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)system|getline|ARGV|SYMTAB|@|\\\n|print.*>|(^|[^|])\|($|[^|])"));

pub(super) fn find(mut args: &[Word], nesting: usize) -> Result<Verdict, String> {
    let mut verdict = Verdict::read_only();
    let listed =
        |list: &str, word: &Word| list.split_whitespace().any(|name| Some(name) == word.literal());
    while let Some((word, rest)) = args.split_first() {
        args = rest;
        if listed(FIND_TESTS, word) {
            // An unquoted pattern can become several words.
            let value =
                rest.split_first().filter(|(value, _)| value.certainty != Certainty::Unknown);
            args =
                value.ok_or_else(|| format!("the value of `find {}` is not known", word.text))?.1;
        } else if word.literal() == Some("-exec") {
            // `+` ends it only after `{}`.
            let ends = |at: &usize| {
                rest[*at].text == ";"
                    || *at > 0 && rest[*at].text == "+" && rest[at - 1].text == "{}"
            };
            let end = (0..rest.len()).find(ends).ok_or("`find -exec` has no end")?;
            let mut command = rest[..end].to_vec();
            if command.iter().any(|word| word.literal().is_none()) {
                return Err("the command of `find -exec` is not known beforehand".into());
            }
            for word in command.iter_mut().filter(|word| word.text.contains("{}")) {
                // A name that find gives starts with a starting point, and so with no dash.
                word.certainty =
                    if word.text == "{}" { Certainty::Operands } else { Certainty::Unknown };
            }
            verdict = verdict.or_worse(program::assess(&command, nesting + 1));
            args = &rest[end + 1..];
        } else if !listed(FIND_FLAGS, word)
            && (word.certainty == Certainty::Unknown || word.text.starts_with('-'))
        {
            return Err(format!("`find {}` is not known to be read-only", word.text));
        }
    }
    Ok(verdict)
}

pub(super) fn sed(script: &str) -> Verdict {
    match PLAIN_SED.is_match(script) {
        true => Verdict::read_only(),
        false => {
            Verdict::change("a `sed` script like this one could write a file or run a command")
        }
    }
}

pub(super) fn awk(script: &str, operands: &[&Word]) -> Verdict {
    if let Some(file) = operands.iter().skip(1).find(|file| file.could_start_with("/inet")) {
        return Verdict::change(format!("for gawk, {} could open a connection", file.text));
    }
    match ACTIVE_AWK.is_match(script) {
        true => {
            Verdict::change("an `awk` script like this one could write a file or run a command")
        }
        false => Verdict::read_only(),
    }
}
