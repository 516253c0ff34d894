//! Each operation's options, declared once for the command, pipeline steps, Python, Dask and C.
//!
//! This module serves those front ends. It is no part of the crate's stable interface.

mod built;
mod options;
mod parameter;
#[cfg(test)]
mod tests;

pub use built::{Built, Footprint, Part, Reach};
pub use options::{FromValue, Options};
pub use parameter::{Absent, Array, Bound, Kind, Parameter, Value, parse_numbers};

use super::FAMILIES;
use crate::bench::Workload;
use crate::names::Named;
use crate::{Border, DType, Error, Result};

/// What a folder of `ops` registers.
pub(crate) struct Family {
    pub commands: &'static [Command],
    /// Operations whose command does more than turn one image into another, and so is written by hand.
    pub others: &'static [Declaration],
    pub workloads: fn() -> Vec<Workload>,
}

/// A subcommand, and a pipeline step, that turns one image into another.
pub struct Command {
    /// As it is typed.
    pub name: &'static str,
    /// One line, then perhaps a blank line and more.
    pub help: &'static str,
    /// Command lines for the help.
    pub examples: &'static [&'static str],
    /// If there are several, the flags that only one of them has choose it.
    pub operations: &'static [Declaration],
}

/// An operation.
pub struct Declaration {
    /// As Python and C know it.
    pub name: &'static str,
    /// Its options.
    pub parameters: &'static [Parameter],
    pub(crate) build: fn(&Options) -> Result<Built>,
}

impl Declaration {
    /// The option of this name.
    pub fn parameter(&self, name: &str) -> Result<&'static Parameter> {
        self.parameters.iter().find(|parameter| parameter.name == name).ok_or_else(|| {
            let names = Vec::from_iter(self.parameters.iter().map(|parameter| parameter.name));
            let message = format!("{} has no {name:?}; use one of {}", self.name, names.join(", "));
            Error::invalid("option", message)
        })
    }
}

/// Every command that follows from its declaration alone.
pub fn commands() -> impl Iterator<Item = &'static Command> {
    FAMILIES.iter().flat_map(|family| family.commands)
}

/// Every operation.
pub fn declarations() -> impl Iterator<Item = &'static Declaration> {
    let others = FAMILIES.iter().flat_map(|family| family.others);
    commands().flat_map(|command| command.operations).chain(others)
}

/// The operation of this name.
pub fn declaration(name: &str) -> Result<&'static Declaration> {
    declarations().find(|declaration| declaration.name == name).ok_or_else(|| {
        let names = Vec::from_iter(declarations().map(|declaration| declaration.name));
        Error::invalid("operation", format!("{name:?} is unknown; use one of {}", names.join(", ")))
    })
}

pub(crate) const BORDER: Parameter =
    Parameter::new("border", Kind::Choice(Border::names), "What lies beyond the image's edges")
        .with_default("replicate");

pub(crate) const CONSTANT: Parameter =
    Parameter::new("constant", Kind::Number(Bound::Any), "The value of the constant border [default: 0]");

/// The values of [`BORDER`] and [`CONSTANT`].
pub(crate) fn border(options: &Options) -> Result<(Border, f64)> {
    match (options.choice("border")?, options.optional("constant")?) {
        (border, None) => Ok((border, 0.0)),
        (Border::Constant, Some(constant)) => Ok((Border::Constant, constant)),
        (border, Some(_)) => {
            let message = format!("has no effect on the {border} border; use the constant border");
            Err(Error::invalid("constant", message))
        }
    }
}

/// The result's type. The `help` says what it is otherwise.
pub(crate) const fn dtype(help: &'static str) -> Parameter {
    Parameter::new("dtype", Kind::Choice(DType::names), help).with_placeholder("TYPE")
}
