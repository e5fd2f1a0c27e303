//! What the command line says about itself: examples, usage errors and manual pages.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, CommandFactory};
use hopline_workspace::Error;

use super::{Arguments, note, print};

/// Commands that have few of the options of the utility whose name they bear.
const NAMESAKES: [&str; 4] = ["find", "grep", "ls", "stat"];

/// Commands that people guess, and what does their work.
const GUESSES: [(&str, &str); 7] = [
    ("attach", "`hopline` alone attaches, and `hopline -t NAME` to another terminal"),
    ("config", "`hopline doctor` names the config file and checks it"),
    ("list", "`hopline term list` lists the terminals"),
    ("mount", "a remote workspace is always mounted, and `hopline path` prints where"),
    ("ssh", "run `hopline`, and type `ssh` there"),
    ("tail", "use `hopline read --tail N`, or `tail -f` under `hopline path`"),
    ("version", "use `hopline --version`"),
];

/// The end of a command's help.
pub fn examples(lines: &[&str]) -> String {
    format!("Examples:\n  {}", lines.join("\n  "))
}

/// clap's complaint as one line, with where to read more.
pub fn misuse(error: &clap::Error, arguments: &[OsString]) -> Error {
    let text = error.render().to_string();
    let lines = text
        .lines()
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let mut cause: Vec<_> = lines.map(str::trim).filter(|line| !line.is_empty()).collect();

    let root = Arguments::command();
    let (mut command, mut name) = (&root, root.get_name().to_owned());
    for argument in arguments.iter().skip(1) {
        if let Some(verb) = command.find_subcommand(argument) {
            (command, name) = (verb, format!("{name} {}", verb.get_name()));
        }
    }
    if let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidSubcommand)
        && let Some((_, way)) = GUESSES.iter().find(|(guess, _)| guess == word)
        && name == root.get_name()
    {
        return Error::new("usage", format!("there is no command '{word}'; {way}"));
    }
    // clap would suggest `--`, which does not help with `hopline exec ls -l`.
    if error.kind() == ErrorKind::UnknownArgument && takes_shell_text(command) {
        cause.retain(|line| !line.starts_with("tip: to pass"));
        cause.push("(quote the whole command, as one argument)");
    }
    let mut cause = cause.join(" ").replace(" tip: ", "; ");
    if error.kind() == ErrorKind::UnknownArgument && NAMESAKES.contains(&command.get_name()) {
        cause +=
            &format!("; for the host's own {0}, use `hopline exec '{0} …'`", command.get_name());
    }
    Error::new("usage", format!("{}; see `{name} --help`", cause.trim_start_matches("error: ")))
}

fn takes_shell_text(command: &Command) -> bool {
    command.get_positionals().any(|it| ["script", "line"].contains(&it.get_id().as_str()))
}

/// Prints the main page, or writes it to `folder` with the page of each command.
pub fn manual(folder: Option<&Path>) -> Result<(), Error> {
    let command = Arguments::command();
    let Some(folder) = folder else {
        let mut text = Vec::new();
        clap_mangen::Man::new(command).render(&mut text)?;
        return print(&text);
    };
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command, folder))
        .map_err(|error| Error::at(folder, error))?;
    note(&format!("wrote the manual pages into the folder {}", folder.display()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn visible(command: &Command) -> Vec<&Command> {
        let verbs = command.get_subcommands().filter(|verb| !verb.is_hide_set());
        verbs.flat_map(visible).chain([command]).collect()
    }

    #[test]
    fn every_command_has_examples_that_parse_and_every_argument_is_explained() {
        for command in visible(&Arguments::command()) {
            let name = command.get_name();
            let help = command.get_after_help().unwrap_or_else(|| panic!("{name} has no example"));
            for line in help.to_string().split_once("Examples:\n").unwrap().1.lines() {
                let words = shlex::split(line).unwrap();
                let call = &words[words.iter().position(|word| word == "hopline").unwrap()..];
                let call = call.iter().take_while(|word| !word.starts_with(['<', '>', '|']));
                // `claude mcp add` is given a name before the command.
                let call = call.skip(if line.contains("mcp add") { 2 } else { 0 });
                if let Err(error) = Arguments::try_parse_from(call) {
                    panic!("{line}: {error}");
                }
            }
            for argument in command.get_arguments().filter(|argument| !argument.is_hide_set()) {
                assert!(argument.get_help().is_some(), "{name} does not explain {argument:?}");
            }
        }
    }

    #[test]
    fn a_mistake_points_to_the_help_of_its_command() {
        let complaint = |line: &str| {
            let arguments: Vec<OsString> = line.split(' ').map(Into::into).collect();
            misuse(&Arguments::try_parse_from(&arguments).err().unwrap(), &arguments).message
        };
        assert_eq!(
            complaint("hopline job start ls -l"),
            "unexpected argument '-l' found (quote the whole command, as one argument); \
             see `hopline job start --help`"
        );
        assert!(complaint("hopline grep -c x").contains("use `hopline exec 'grep …'`"));
        assert!(complaint("hopline attach").contains("`hopline` alone attaches"));
        assert!(complaint("hopline job attach").ends_with("see `hopline job --help`"));
        assert!(complaint("hopline read").ends_with("<PATH>; see `hopline read --help`"));
    }
}
