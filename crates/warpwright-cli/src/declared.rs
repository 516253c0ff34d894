//! Flags from the library's declarations of its operations.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches};
use warpwright::Operation;
use warpwright::spec::{self, Absent, Declaration, Kind, Options, Parameter, Value};
use warpwright_io::{HeightMap, HeightMapOptions, TextLayout};

use crate::lengths::Lengths;
use crate::outcome::{Failure, Outcome};
use crate::subject::Subject;
use crate::{array_file, depth};

/// A flag's value as it was typed.
#[derive(Clone)]
enum Typed {
    Value(Value),
    Lengths(Lengths),
}

/// An operation's flags. Lengths become options once there is an input.
pub struct Flags {
    options: Options,
    lengths: Vec<(&'static Parameter, Lengths)>,
}

impl From<Options> for Flags {
    fn from(options: Options) -> Self {
        Self { options, lengths: Vec::new() }
    }
}

impl Flags {
    /// Whether the operation makes one plane of several.
    pub fn projects(&self) -> bool {
        self.options.declaration().parameter("depth").is_ok()
    }

    pub fn operation(&self, subject: &Subject) -> Outcome<Arc<dyn Operation>> {
        let mut options = self.options.clone();
        for (parameter, lengths) in &self.lengths {
            options.set(parameter.name, subject.in_pixels(lengths, parameter)?)?;
        }
        if self.projects() {
            let (planes, given) =
                (subject.format.shape.batch / subject.stacks, options.optional::<usize>("depth")?);
            match given {
                _ if planes < 2 => return Err(depth::missing()),
                Some(depth) if !planes.is_multiple_of(depth) => {
                    return Err(Failure::bad_input(format!(
                        "depth: {depth} does not divide the {planes} planes along z"
                    )));
                }
                _ => options.set("depth", Value::Whole(given.unwrap_or(planes)))?,
            }
        }
        options.complete_for(subject.format)?;
        Ok(options.build_for(subject.volumes)?.operation()?.clone())
    }
}

/// A subcommand with the flags of all of `command`'s operations.
pub fn subcommand(command: &'static spec::Command) -> clap::Command {
    let mut subcommand = clap::Command::new(command.name);
    // Python's spelling works too.
    if command.operations[0].name.contains('_') {
        subcommand = subcommand.alias(command.operations[0].name);
    }
    let choosing: Vec<Vec<&str>> =
        command.operations.iter().map(|one| choosing_flags(command, one)).collect();
    // Each operation's own flags come before those that all share.
    let mut parameters = Vec::from_iter(command.operations.iter().flat_map(|one| one.parameters));
    parameters.sort_by_key(|parameter| !choosing.iter().any(|own| own.contains(&parameter.flag)));
    for parameter in parameters {
        if subcommand.get_arguments().any(|known| known.get_id() == parameter.flag) {
            continue;
        }
        let mut argument = argument(parameter);
        match choosing.iter().position(|own| own.contains(&parameter.flag)) {
            Some(owner) => {
                let others = choosing.iter().enumerate().filter(|&(index, _)| index != owner);
                argument = argument.conflicts_with_all(others.flat_map(|(_, flags)| flags));
            }
            None => argument = argument.required(matches!(parameter.absent, Absent::Required)),
        }
        subcommand = subcommand.arg(argument);
    }
    if command.operations.len() > 1 {
        subcommand = subcommand
            .group(ArgGroup::new("operation").args(choosing.concat()).multiple(true).required(true));
    }
    subcommand
}

/// The flags that `operation` has and some other operation of the command lacks.
fn choosing_flags(command: &spec::Command, operation: &Declaration) -> Vec<&'static str> {
    let is_shared = |name| command.operations.iter().all(|other| other.parameter(name).is_ok());
    operation
        .parameters
        .iter()
        .filter(|parameter| !is_shared(parameter.name))
        .map(|parameter| parameter.flag)
        .collect()
}

fn argument(parameter: &'static Parameter) -> Arg {
    let kind = parameter.kind;
    let flag = Arg::new(parameter.flag).long(parameter.flag).help(parameter.help);
    let mut argument = flag.clone().value_name(parameter.placeholder);
    if let Absent::Default(text) = parameter.absent {
        argument = argument.default_value(text);
    }
    let takes_lengths = matches!(kind, Kind::Sizes(..) | Kind::OddSizes(_) | Kind::Sides(_));
    let parse = move |text: &str| {
        let lengths = || Lengths::parse(text).filter(|_| takes_lengths).map(Typed::Lengths);
        let advice = |message: String| match takes_lengths {
            true => format!("{message}; or lengths along all axes, as in 0.5um or 0x5x5um"),
            false => message,
        };
        kind.parse(text).map(Typed::Value).or_else(|message| lengths().ok_or_else(|| advice(message)))
    };
    match kind {
        Kind::Switch => flag.action(ArgAction::SetTrue),
        Kind::Tables | Kind::Array => argument.value_parser(clap::value_parser!(PathBuf)),
        Kind::Choice(names) => {
            argument.value_parser(PossibleValuesParser::new(names()).try_map(move |text| parse(&text)))
        }
        Kind::Whole(..) | Kind::Sizes(..) | Kind::OddSizes(_) => argument.value_parser(parse),
        Kind::Number(_) | Kind::Sides(_) | Kind::Pair(_) | Kind::Numbers => {
            argument.value_parser(parse).allow_hyphen_values(true)
        }
    }
}

/// The operation that the flags of a [`subcommand`] choose, with their values.
pub fn flags(command: &'static spec::Command, matches: &ArgMatches) -> Outcome<Flags> {
    let is_given = |flag: &str| matches.value_source(flag) == Some(ValueSource::CommandLine);
    let chosen = command.operations.iter().find(|one| choosing_flags(command, one).into_iter().any(is_given));
    let declaration = chosen.unwrap_or(&command.operations[0]);
    let mut flags = Flags::from(Options::new(declaration));
    for parameter @ &Parameter { name, flag, kind, absent, .. } in declaration.parameters {
        let value = match kind {
            Kind::Switch => Some(Typed::Value(Value::Switch(matches.get_flag(flag)))),
            Kind::Tables => {
                matches.get_one::<PathBuf>(flag).map(|path| tables(path)).transpose()?.map(Typed::Value)
            }
            Kind::Array => {
                let array =
                    matches.get_one::<PathBuf>(flag).map(|path| array_file::read(path)).transpose()?;
                array.map(|array| Typed::Value(Value::Array(array)))
            }
            _ => matches.get_one::<Typed>(flag).cloned(),
        };
        match (value, absent) {
            (Some(Typed::Value(value)), _) => flags.options.set(name, value)?,
            (Some(Typed::Lengths(lengths)), _) => flags.lengths.push((parameter, lengths)),
            (None, Absent::Required) => return Err(Failure::bad_input(format!("--{flag} must be given"))),
            (None, _) => {}
        }
    }
    Ok(flags)
}

/// An option's help, for a command that is written by hand.
pub fn help(operation: &str, option: &str) -> String {
    let parameter = spec::declaration(operation).and_then(|declaration| declaration.parameter(option));
    match parameter.expect("the option is declared") {
        Parameter { help, kind: Kind::Switch, .. } => (*help).to_owned(),
        Parameter { help, absent: Absent::Default(text), .. } => format!("{help} [default: {text}]"),
        Parameter { help, .. } => (*help).to_owned(),
    }
}

/// The entries run along the longer axis.
fn tables(path: &Path) -> Outcome<Value> {
    let mut options = HeightMapOptions::default();
    options.text_layout = Some(TextLayout::Matrix);
    let file = HeightMap::read(path, &options)?;
    let (shape, values) = (file.heights.shape(), file.to_f64()?);
    if shape.batch * shape.channels > 1 {
        return Err(
            Failure::bad_input(format!("tables have one or two axes, not {shape}")).about(path.display())
        );
    }
    let (count, length) = (shape.height.min(shape.width), shape.height.max(shape.width));
    let (table_step, entry_step) = if length == shape.width { (length, 1) } else { (1, count) };
    let table =
        |table| (0..length).map(|entry| values[table * table_step + entry * entry_step] as f32).collect();
    Ok(Value::Tables((0..count).map(table).collect()))
}
