//! `muster completions` and `muster man`, both made from the definitions of the flags.

use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;

use super::Command;
use super::print::write_output;
use crate::diagnostic::{Diagnostic, Result};
use crate::loader;

/// Print the script that completes muster's commands in a shell
#[derive(clap::Parser)]
#[command(
    after_help = "Example:\n  muster completions bash >~/.local/share/bash-completion/completions/muster"
)]
pub struct Completions {
    /// The shell that will read it
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<u8> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "muster", &mut script);
        write_output(None, &script).map(|()| 0)
    }
}

/// Print a manual page, or write them all
#[derive(clap::Parser)]
#[command(
    after_help = "Examples:\n  muster man run | man -l -\n  muster man -o ~/.local/share/man/man1"
)]
pub struct Man {
    /// The command whose page to print; without one, muster's own
    command: Vec<String>,

    /// Write every page into this folder
    #[arg(short, long, value_name = "FOLDER", conflicts_with = "command")]
    output: Option<PathBuf>,
}

impl Man {
    pub fn run(self) -> Result<u8> {
        let mut root = Command::command().disable_help_subcommand(true);
        if let Some(folder) = &self.output {
            let written = std::fs::create_dir_all(folder)
                .and_then(|()| clap_mangen::generate_to(root, folder));
            return written.map(|()| 0).map_err(|error| loader::cannot("write to", folder, &error));
        }
        root.build();
        let command = self.command.iter().try_fold(&root, |parent, name| {
            parent.find_subcommand(name).ok_or_else(|| {
                Diagnostic::options(format!("there is no command '{name}'"))
                    .suggest(name, parent.get_subcommands().map(clap::Command::get_name))
            })
        })?;
        let mut page = Vec::new();
        let rendered = clap_mangen::Man::new(command.clone()).render(&mut page);
        rendered.map_err(|error| Diagnostic::new(format!("cannot make the page: {error}")))?;
        write_output(None, &page).map(|()| 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parses each example, so that none outlives the flags that it shows.
    fn check_examples(command: &clap::Command, path: &str) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<_> = help.lines().filter_map(|line| line.split_once("muster ")).collect();
        assert!(!examples.is_empty(), "`{path} --help` has no example");
        for (_, example) in examples {
            let words = shlex::split(example).unwrap().into_iter();
            let words = words.take_while(|word| !word.starts_with(['|', '>', '<']));
            let parsed = Command::command()
                .try_get_matches_from(["muster".to_owned()].into_iter().chain(words));
            assert!(parsed.is_ok(), "muster {example}: {}", parsed.unwrap_err());
        }
        for inner in command.get_subcommands() {
            check_examples(inner, &format!("{path} {}", inner.get_name()));
        }
    }

    #[test]
    fn every_help_has_an_example_that_parses() {
        check_examples(&Command::command(), "muster");
    }
}
