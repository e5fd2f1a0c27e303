//! The allowlist of programs, which `read-only.txt` holds and describes.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::syntax::pattern;
use super::word::{Certainty, Word};

static ROWS: LazyLock<HashMap<String, Row>> = LazyLock::new(|| {
    let text = include_str!("read-only.txt").replace("\n  ", " ");
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.flat_map(rows).collect()
});

#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    None,
    /// Attached, or the next word.
    Required,
    /// Only attached.
    Optional,
}

#[derive(Clone, Copy)]
struct Flag {
    value: Value,
    /// One such flag must be given, if the row has any.
    selects: bool,
}

#[derive(Clone, Copy)]
enum Operands {
    AtMost(usize),
    /// Not read-only by itself.
    Subcommand,
    /// After this many, the rest is a command to run.
    Command(usize),
}

#[derive(Clone)]
struct Row {
    /// `None` allows every argument.
    flags: Option<HashMap<String, Flag>>,
    operands: Operands,
    each: Option<Regex>,
}

/// What a command line holds besides the flags that were allowed.
pub(super) struct Allowed<'a> {
    pub operands: Vec<&'a Word>,
    /// The command that a wrapper such as `sudo` runs.
    pub command: &'a [Word],
}

fn rows(line: &str) -> Vec<(String, Row)> {
    let mut columns = line.splitn(4, " : ").map(str::trim);
    let mut column = || columns.next().unwrap_or_default();
    let (names, flags, operands, each) = (column(), column(), column(), column());
    let count = |text: &str| text.parse().unwrap_or_default();
    let row = Row {
        flags: (flags != "any").then(|| flags.split_whitespace().flat_map(flag).collect()),
        operands: match operands {
            "*" | "" => Operands::AtMost(usize::MAX),
            "!" => Operands::Subcommand,
            _ => match operands.strip_suffix("command") {
                Some(before) => Operands::Command(count(before.trim())),
                None => Operands::AtMost(count(operands)),
            },
        },
        each: (!each.is_empty()).then(|| pattern(each)),
    };
    let mut paths = vec![String::new()];
    for choices in names.split_whitespace() {
        let longer = |path: String| choices.split('|').map(move |name| format!("{path} {name}"));
        paths = paths.into_iter().flat_map(longer).collect();
    }
    paths.into_iter().map(|path| (path.trim().to_owned(), row.clone())).collect()
}

fn flag(text: &str) -> Vec<(String, Flag)> {
    let name = text.trim_end_matches(['=', '?', '!']);
    let value = match &text[name.len()..] {
        marks if marks.contains('=') => Value::Required,
        marks if marks.contains('?') => Value::Optional,
        _ => Value::None,
    };
    let names = match (name.strip_prefix('+'), name.strip_prefix('-')) {
        (Some(word), _) => vec![format!("-{word}")],
        (_, Some(letters)) if !letters.starts_with('-') => {
            letters.chars().map(|c| format!("-{c}")).collect()
        }
        _ => vec![name.to_owned()],
    };
    names.into_iter().map(|name| (name, Flag { value, selects: text.ends_with('!') })).collect()
}

/// The reading of one command line against the rows that it passes through.
struct Reading<'a> {
    path: String,
    rows: Vec<&'static Row>,
    rest: &'a [Word],
    selected: bool,
}

/// Checks a command line. The error says why it is not known to be read-only.
pub(super) fn check<'a>(program: &str, args: &'a [Word]) -> Result<Allowed<'a>, String> {
    let mut row =
        ROWS.get(program).ok_or_else(|| format!("`{program}` is not known to be read-only"))?;
    let mut reading =
        Reading { path: program.to_owned(), rows: vec![row], rest: args, selected: false };
    let (mut operands, mut options_over) = (Vec::new(), false);
    while let Some((word, rest)) = reading.rest.split_first().filter(|_| row.flags.is_some()) {
        let is_option = !options_over && word.text.starts_with('-') && word.text != "-";
        if word.certainty == Certainty::Unknown && !options_over {
            return Err(format!("`{}` could become an option of `{}`", word.text, reading.path));
        } else if !is_option
            && matches!(row.operands, Operands::Command(before) if operands.len() == before)
        {
            break;
        }
        reading.rest = rest;
        let longer = format!("{} {}", reading.path, word.text);
        if is_option && word.text == "--" {
            options_over = true;
        } else if is_option {
            reading
                .option(&word.text)
                .ok_or_else(|| format!("`{longer}` is not known to be read-only"))?;
        } else if let Some(inner) = ROWS.get(&longer).filter(|_| operands.is_empty()) {
            (row, reading.path) = (inner, longer);
            reading.rows.push(row);
        } else {
            operands.push(word);
        }
    }
    let literal = operands.iter().all(|word| word.literal().is_some());
    let counted = match row.operands {
        Operands::AtMost(usize::MAX) if row.each.is_none() => true,
        Operands::AtMost(most) | Operands::Command(most) => literal && operands.len() <= most,
        Operands::Subcommand => false,
    };
    let matched = row.each.iter().all(|each| operands.iter().all(|word| each.is_match(&word.text)));
    let selected = reading.selected || row.flags.iter().flatten().all(|(_, flag)| !flag.selects);
    if !(counted && matched && selected) {
        let words = operands.iter().take(2).map(|word| format!(" {}", word.text));
        return Err(format!(
            "`{}{}` is not known to be read-only",
            reading.path,
            words.collect::<String>()
        ));
    }
    let is_wrapper = matches!(row.operands, Operands::Command(_));
    Ok(Allowed { operands, command: if is_wrapper { reading.rest } else { &[] } })
}

impl Reading<'_> {
    /// A subcommand has the flags of the rows above it too.
    fn flag(&mut self, name: &str) -> Option<Value> {
        let flag = self.rows.iter().rev().find_map(|row| row.flags.as_ref()?.get(name))?;
        self.selected |= flag.selects;
        Some(flag.value)
    }

    fn option(&mut self, word: &str) -> Option<()> {
        let (name, attached) = word.split_once('=').map_or((word, false), |(name, _)| (name, true));
        if name.len() > 2
            && let Some(value) = self.flag(name)
        {
            return self.value(value, attached);
        }
        if word.starts_with("--") {
            return None;
        }
        for (at, letter) in word.char_indices().skip(1) {
            match self.flag(&format!("-{letter}"))? {
                Value::None => {}
                value => return self.value(value, at + letter.len_utf8() < word.len()),
            }
        }
        Some(())
    }

    fn value(&mut self, value: Value, attached: bool) -> Option<()> {
        match (value, attached) {
            (Value::None, true) => None,
            (Value::Required, false) => {
                let (word, rest) = self.rest.split_first()?;
                self.rest = rest;
                // Were the table wrong about this flag, the word would be another.
                let mut characters = word.literal()?.chars();
                let is_option = characters.next() == Some('-')
                    && characters.next().is_some_and(|c| !c.is_numeric());
                (!is_option).then_some(())
            }
            _ => Some(()),
        }
    }
}
