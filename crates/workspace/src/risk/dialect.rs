//! Where a shell reads a script otherwise than the parser does.
//!
//! A script is parsed as bash, and may run in dash or BusyBox ash, or be typed into zsh or fish. So
//! what any of them would take for another command, argument or redirection is not read-only.
//! `cases/dialects.txt` has examples, which the tests run in the real shells.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::syntax::{pattern, text};

/// Only bash and zsh have `[[`: to the others, as within `[ ]`, the operators are the shell's own.
/// `-v`, `-t` and comparing numbers within `[[ ]]` are arithmetic. With no blank, `[a]` is a glob.
static ACTIVE_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)[<>&|;\n]|\s-[tv]\s|^\[\[.*(\s-(eq|ne|lt|le|gt|ge)\s|[^$]\()|^\[\[?[^\[ \t]")
});
/// After a `$`, zsh's flags, subscripts and modifiers, which evaluate data.
static ZSH_EXPANSION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[~=^+]|^#?[\w@*?$!#-]*(\[|:[A-Za-z&])"));
/// To fish, these spell a character by its number.
static FISH_ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\[0-7xXuUc]"));
static ONE_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^`\w+`$"));

/// What sh or fish reads otherwise, and how to spell that reading for bash.
static RESPELLINGS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let respellings = [
        (r"\[\[?\s", ": "),
        (r"\(\(", "( ("),
        (r"\$'", "'"),
        (r"&>>?[ \t]*[^\s;&|]+[ \t]+(\w)", "; $1"),
    ];
    respellings.map(|(from, to)| (pattern(from), to)).into()
});

/// Whether some shell reads this node otherwise. Its children are not looked at.
pub(super) fn differs(node: Node, script: &str) -> bool {
    let source = text(node, script).trim_start_matches(' ');
    let before = script.get(..node.start_byte()).unwrap_or_default();
    let after = script.get(node.end_byte()..).unwrap_or_default();
    match node.kind() {
        "test_command" => {
            ACTIVE_TEST.is_match(source) || !source.starts_with("[[") && can_split(node, script)
        }
        // To bash and zsh, `{name}>` is an assignment.
        "file_redirect" | "herestring_redirect" => before.ends_with('}'),
        // To dash and zsh, a longer number is an argument.
        "file_descriptor" => source.len() > 1,
        // To sh, that is the name of a program.
        "+=" => true,
        // A plain sh has no such quotes, and would end them at an escaped one.
        "ansi_c_string" => source.contains("\\'"),
        // Lines are joined before a `$` is read.
        "string" => source.contains("\\\n"),
        "$" => ZSH_EXPANSION.is_match(after),
        // The rest is fish, which has escapes between single quotes, and no backquotes.
        "raw_string" => source.contains(r"\\") || source.ends_with(r"\'"),
        "command_substitution" => !source.starts_with("$(") && !ONE_WORD.is_match(source),
        // It writes to the file that the command names.
        ">(" => true,
        // Within a word, it is a letter.
        "&" => after.starts_with(|next: char| !next.is_whitespace()),
        "word" if FISH_ESCAPE.is_match(source) => true,
        "word" | "regex" | "extglob_pattern" => {
            node.parent().is_some_and(|parent| parent.kind() != "concatenation")
                && is_left_open(source)
        }
        "concatenation" => {
            let mut cursor = node.walk();
            let unquoted = node.children(&mut cursor).filter(|part| part.kind() == "word");
            is_left_open(&unquoted.map(|part| text(part, script)).collect::<String>())
        }
        _ => false,
    }
}

/// Whether an operand of `[ ]` could become several, and so an operator such as `-v`.
fn can_split(test: Node, script: &str) -> bool {
    let mut unvisited = vec![test];
    while let Some(node) = unvisited.pop() {
        let source = text(node, script);
        let splits = match node.kind() {
            "test_command" | "unary_expression" | "binary_expression" | "concatenation" => {
                unvisited.extend(node.named_children(&mut node.walk()));
                false
            }
            "raw_string" => false,
            "string" => source.contains('@'),
            _ => !matches!(source, "$?" | "$#") && source.contains(['$', '`', '*', '?', '[', '{']),
        };
        if splits {
            return true;
        }
    }
    false
}

/// In fish a word goes on, over blanks and `;`, until its brackets are closed.
fn is_left_open(word: &str) -> bool {
    let (mut closers, mut characters) = (Vec::new(), word.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '{' => closers.push('}'),
            '[' => closers.push(']'),
            _ => _ = closers.pop_if(|closer| *closer == character),
        }
    }
    !closers.is_empty()
}

/// Roughly what sh and fish make of a script, where that differs. It serves only to find loss.
pub(super) fn other_readings(script: &str) -> impl Iterator<Item = String> {
    let respell = |text: String, (from, to): &(Regex, &str)| from.replace_all(&text, *to).into();
    let (sh, fish) = (RESPELLINGS.iter().fold(script.into(), respell), script.replace(r"\'", "_"));
    [sh, fish].into_iter().filter(move |reading| reading != script)
}
