//! Whether shell text holds a command that changes the workspace.
//!
//! A shell runs the line after `ssh app` once that has ended, on the host where it was typed. That
//! is never what the sender of several lines meant, so `run` refuses them.

use bstr::ByteSlice;
use hopline_route::hop;
use hopline_sidecar::Switch;
use tree_sitter::Node;

/// The first command that enters or leaves a shell, if there is one.
pub fn changing_workspace(text: &[u8]) -> Option<&[u8]> {
    first_command(text, |words| matches!(&words[0][..], b"exit" | b"logout") || is_login(words))
}

/// Whether a command enters a shell, perhaps by way of `exec` or `command`.
pub(super) fn logs_in(text: &[u8]) -> bool {
    first_command(text, |words| {
        is_login(&words[usize::from(matches!(&words[0][..], b"exec" | b"command"))..])
    })
    .is_some()
}

/// `wanted` is given at least one word.
fn first_command(text: &[u8], wanted: impl Fn(&[Vec<u8>]) -> bool) -> Option<&[u8]> {
    let tree = crate::risk::parse(text)?;
    let mut unvisited = vec![tree.root_node()];
    while let Some(node) = unvisited.pop() {
        match node.kind() {
            "command" if words(node, text).is_some_and(|words| wanted(&words)) => {
                return text.get(node.byte_range());
            }
            // What these hold does not run now, or not in this shell, or not on its terminal.
            "command"
            | "function_definition"
            | "subshell"
            | "command_substitution"
            | "pipeline" => {}
            "redirected_statement" if leaves_terminal(node, text) => {}
            _ => {
                let children: Vec<_> = node.named_children(&mut node.walk()).collect();
                unvisited.extend(children.into_iter().rev());
            }
        }
    }
    None
}

/// Whether the line is `exec PROGRAM`, with no redirection.
pub(super) fn replaces_shell(line: &[u8]) -> bool {
    line.trim_start().starts_with(b"exec ") && line.find_byteset("<>\n").is_none()
}

/// Whether this is one command, with its input or output taken off the terminal.
fn leaves_terminal(statement: Node, text: &[u8]) -> bool {
    let mut cursor = statement.walk();
    let mut redirects = statement.children_by_field_name("redirect", &mut cursor);
    statement.child(0).is_some_and(|body| body.kind() == "command")
        && redirects.any(|redirect| !text[redirect.byte_range()].starts_with(b"2>"))
}

fn words(command: Node, text: &[u8]) -> Option<Vec<Vec<u8>>> {
    let word =
        |node: Node| text[node.byte_range()].replace("'", "").replace("\"", "").replace("\\", "");
    let mut words = vec![word(command.child_by_field_name("name")?)];
    words.extend(command.children_by_field_name("argument", &mut command.walk()).map(word));
    Some(words)
}

fn is_login(words: &[Vec<u8>]) -> bool {
    words.split_first().is_some_and(|(program, args)| match &program[..] {
        b"ssh" => hop::is_login(args),
        _ => Switch::parse(program, args).is_some(),
    })
}

#[cfg(test)]
mod tests {
    use super::changing_workspace;

    #[test]
    fn entering_or_leaving_among_other_lines_is_found() {
        for (text, command) in [
            ("ssh app\nrm -r cache", "ssh app"),
            ("cd /srv &&\n  sudo -iu 'app'\nid", "sudo -iu 'app'"),
            ("\\ssh app 2>&1\nid", "\\ssh app"),
            ("if true; then\n exit 3\nfi", "exit 3"),
        ] {
            assert_eq!(changing_workspace(text.as_bytes()), Some(command.as_bytes()), "{text}");
        }
    }

    #[test]
    fn a_mention_is_not_a_change() {
        for text in [
            "ssh app uptime\nsudo ls",
            "cat >stop.sh <<EOF\nssh app\nexit 1\nEOF",
            "quit() {\n exit\n}\n(exit 1)",
            "ssh app <<EOF\nid\nEOF",
            "echo 'a\nexit'\n# sudo -i",
        ] {
            assert_eq!(changing_workspace(text.as_bytes()), None, "{text}");
        }
    }
}
