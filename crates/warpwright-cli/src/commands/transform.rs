//! The commands that turn one image into another. The library declares them.

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use warpwright::spec;

use crate::declared;
use crate::files::Files;
use crate::outcome::Outcome;

pub struct Arguments {
    command: &'static spec::Command,
    matches: ArgMatches,
    files: Files,
}

impl Arguments {
    pub fn run(mut self) -> Outcome {
        let flags = declared::flags(self.command, &self.matches)?;
        self.files.prepare_for(std::slice::from_ref(&flags));
        self.files.transform(|subject| flags.operation(&subject))
    }
}

fn subcommand(command: &'static spec::Command) -> clap::Command {
    let examples = Vec::from_iter(command.examples.iter().map(|line| format!("  warpwright {line}")));
    Files::augment_args(declared::subcommand(command))
        .about(command.help.lines().next())
        .long_about(Some(command.help).filter(|help| help.contains('\n')))
        .after_help(format!("Examples:\n{}", examples.join("\n")))
}

impl Subcommand for Arguments {
    fn augment_subcommands(parent: clap::Command) -> clap::Command {
        parent.subcommands(spec::commands().map(subcommand))
    }

    fn augment_subcommands_for_update(parent: clap::Command) -> clap::Command {
        Self::augment_subcommands(parent)
    }

    fn has_subcommand(name: &str) -> bool {
        spec::commands().any(|command| command.name == name)
    }
}

impl FromArgMatches for Arguments {
    fn from_arg_matches(parent: &ArgMatches) -> Result<Self, clap::Error> {
        let (command, matches) = spec::commands()
            .find_map(|command| Some((command, parent.subcommand_matches(command.name)?)))
            .ok_or_else(|| clap::Error::new(ErrorKind::InvalidSubcommand))?;
        Ok(Self { command, files: Files::from_arg_matches(matches)?, matches: matches.clone() })
    }

    fn update_from_arg_matches(&mut self, parent: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(parent).map(|updated| *self = updated)
    }
}
