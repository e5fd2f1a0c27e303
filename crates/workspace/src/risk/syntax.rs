//! The shell syntax that a read-only script may use.
//!
//! tree-sitter and bash do not read every script alike, nor do other shells ([`dialect`]). Each
//! construct on which they are known to differ is a change, as is anything through which bash
//! evaluates data: arithmetic, subscripts, indirection and prompt expansion.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Node, Parser, Tree};

use super::word::Word;
use super::{MAX_NESTING, Risk, Verdict, destructive, dialect, program};

/// These do nothing by themselves. Their children are judged in turn.
const HARMLESS: &[&str] = &[
    "ansi_c_string",
    "binary_expression",
    "brace_expression",
    "case_item",
    "case_statement",
    "command_name",
    "concatenation",
    "do_group",
    "elif_clause",
    "else_clause",
    "file_descriptor",
    "herestring_redirect",
    "if_statement",
    "list",
    "negated_command",
    "number",
    "pipeline",
    "process_substitution",
    "program",
    "raw_string",
    "redirected_statement",
    "special_variable_name",
    "string",
    "subshell",
    "test_operator",
    "unary_expression",
    "variable_assignments",
    "variable_name",
    "while_statement",
];

const DISCARDS: &[&str] = &["/dev/null", "/dev/stdout", "/dev/stderr"];
/// bash makes a connection for a redirection from these.
const CONNECTIONS: &[&str] = &["/dev/tcp", "/dev/udp"];

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a pattern of ours is valid")
}

/// `${name}`, with at most a plain default or a plain pattern to remove.
static PLAIN_EXPANSION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\$\{#?\w+((:?[-+]|##?|%%?)[\w./*:, -]*)?\}$"));
/// The start of a substitution, where the parser saw none.
static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"`|\$[({\[]"));
/// Shell syntax in what the parser took for a pattern, as it does after any `==`, even in `echo`.
static ACTIVE_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"[<>&|;\n()'"`#]|\\([^.]|$)|\$."#));
static BLANK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([ \t\n]|[ \t]\\\n)*$"));

pub(crate) fn parse(script: &[u8]) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    parser.parse(script, None)
}

pub(super) fn assess(script: &str, nesting: usize) -> Verdict {
    let Some(tree) = parse(script.as_bytes()).filter(|_| nesting <= MAX_NESTING) else {
        return Verdict::change("it nests too deeply to be judged");
    };
    let mut verdict = Verdict::read_only();
    if tree.root_node().has_error() {
        verdict = Verdict::change("it could not be parsed");
    } else if script.chars().any(|c| c.is_control() && !matches!(c, '\n' | '\t')) {
        verdict = Verdict::change("it holds a control character");
    }
    let (mut unvisited, mut covered) = (vec![tree.root_node()], 0);
    while let Some(node) = unvisited.pop() {
        if node.child_count() == 0 {
            let gap = script.get(covered..node.start_byte()).unwrap_or_default();
            if !BLANK.is_match(gap) {
                verdict = verdict.or_worse(not_understood(gap));
            }
            covered = node.end_byte();
        }
        if node.is_named() {
            verdict = verdict.or_worse(judge(node, script, nesting));
        }
        if verdict.risk == Risk::ReadOnly && dialect::differs(node, script) {
            let whole = if node.is_named() { node } else { node.parent().unwrap_or(node) };
            verdict = not_understood(text(whole, script).trim_start());
        }
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        unvisited.extend(children.into_iter().rev());
    }
    verdict
}

pub(super) fn text<'a>(node: Node, script: &'a str) -> &'a str {
    script.get(node.byte_range()).unwrap_or_default()
}

fn not_understood(text: &str) -> Verdict {
    let shown: String = text.chars().take(60).collect();
    Verdict::change(format!("`{shown}` is not understood well enough to call it read-only"))
}

/// Judges one node, and not its children.
fn judge(node: Node, script: &str, nesting: usize) -> Verdict {
    // In a string, the parser counts the blanks before an expansion as part of it.
    let source = text(node, script).trim_start_matches(' ');
    let field = |name| node.child_by_field_name(name).map_or("", |child| text(child, script));
    let understood = match node.kind() {
        "command" => return command(node, script, nesting),
        "file_redirect" => return redirect(node, script),
        "variable_assignment" => return program::assignment(field("name"), Some(field("value"))),
        "for_statement" if source.starts_with("for") => {
            return program::assignment(field("variable"), None);
        }
        "word" => !source.contains('\n') && !SUBSTITUTION.is_match(source),
        "string_content" => !SUBSTITUTION.is_match(source),
        "regex" | "extglob_pattern" => !ACTIVE_PATTERN.is_match(source),
        // The parser looks for the name beyond blanks and line breaks.
        "simple_expansion" => !source.contains(char::is_whitespace),
        "comment" => {
            script[..node.start_byte()].chars().next_back().is_none_or(|c| " \t\n".contains(c))
        }
        "compound_statement" => source.starts_with('{'),
        "expansion" => PLAIN_EXPANSION.is_match(source),
        "test_command" => source.starts_with('['),
        "command_substitution" => !source.starts_with("$(("),
        kind => HARMLESS.contains(&kind),
    };
    if understood { Verdict::read_only() } else { not_understood(source) }
}

fn command(node: Node, script: &str, nesting: usize) -> Verdict {
    let mut parts: Vec<_> =
        node.child_by_field_name("name").and_then(|name| name.child(0)).into_iter().collect();
    parts.extend(node.children_by_field_name("argument", &mut node.walk()));
    let words: Vec<_> = parts.iter().map(|part| Word::of(*part, script)).collect();
    let verdict = program::assess(&words, nesting).or_worse(destructive::of_input(&words, script));
    // The parser can split a word that bash does not, and join lines that bash does not.
    let apart = parts.windows(2).all(|pair| {
        let gap = script.get(pair[0].end_byte()..pair[1].start_byte()).unwrap_or_default();
        !gap.is_empty() && !gap.replace("\\\n", "").contains('\n')
    });
    let plain =
        apart && node.named_children(&mut node.walk()).all(|child| child.kind() != "subshell");
    if plain { verdict } else { verdict.or_worse(not_understood(text(node, script))) }
}

fn redirect(node: Node, script: &str) -> Verdict {
    let operator = node.children(&mut node.walk()).find(|child| !child.is_named());
    let operator = operator.map_or("", |operator| operator.kind());
    let overwrites = matches!(operator, ">" | ">|" | "&>");
    // The parser takes the arguments that follow a redirection for more destinations.
    let destinations: Vec<_> =
        node.children_by_field_name("destination", &mut node.walk()).collect();
    let (is_process, target) = match destinations[..] {
        [] if operator.ends_with('-') => return Verdict::read_only(),
        [only] if !operator.ends_with('-') => {
            (only.kind() == "process_substitution", Word::of(only, script))
        }
        _ => {
            let first = destinations.first().filter(|_| operator.contains('>'));
            let loss = |first: &Node| {
                destructive::of_write(&Word::of(*first, script).text, overwrites, false)
            };
            return first.and_then(loss).unwrap_or_else(|| not_understood(text(node, script)));
        }
    };
    let is_descriptor =
        |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let harmless = match (operator, target.literal()) {
        ("<", _) if CONNECTIONS.iter().any(|folder| target.could_start_with(folder)) => {
            return Verdict::change(format!("reading {} could open a connection", target.text));
        }
        ("<", _) => true,
        (">&" | "<&", Some(number)) if is_descriptor(number) => true,
        (_, Some(path)) => DISCARDS.contains(&path),
        (_, None) => is_process,
    };
    if harmless {
        return Verdict::read_only();
    }
    let alone = node.parent().is_some_and(|statement| {
        let body = statement.child_by_field_name("body").map(|body| text(body, script));
        statement.kind() == "redirected_statement"
            && matches!(body, None | Some(":" | "true" | "cat /dev/null"))
    });
    let verdict = Verdict::change(format!("it writes to {}", target.text));
    destructive::of_write(&target.text, overwrites, alone).unwrap_or(verdict)
}
