//! The values that a user has given an operation's options.

use std::any::Any;
use std::str::FromStr;

use super::{Absent, Array, Built, Declaration, Value};
use crate::{Error, Extent, Format, Result, Volumes};

/// An operation's name and options, each within its declared range.
#[derive(Clone)]
pub struct Options {
    declaration: &'static Declaration,
    given: Vec<(&'static str, Value)>,
    /// Absent if the input's images stand alone.
    volumes: Option<Volumes>,
}

impl Options {
    /// With no option given.
    pub fn new(declaration: &'static Declaration) -> Self {
        Self { declaration, given: Vec::with_capacity(declaration.parameters.len()), volumes: None }
    }

    /// What the options are for.
    pub fn declaration(&self) -> &'static Declaration {
        self.declaration
    }

    /// Gives an option a value. If that is refused, nothing changes.
    pub fn set(&mut self, name: &str, value: Value) -> Result<()> {
        let parameter = self.declaration.parameter(name)?;
        parameter.kind.check(&value).map_err(|message| Error::invalid(parameter.name, message))?;
        self.given.retain(|(given, _)| *given != name);
        self.given.push((parameter.name, value));
        Ok(())
    }

    /// The same for the options that have a value.
    pub fn set_given<'a>(
        &mut self,
        values: impl IntoIterator<Item = (&'a str, Option<Value>)>,
    ) -> Result<()> {
        values.into_iter().try_for_each(|(name, value)| value.map_or(Ok(()), |value| self.set(name, value)))
    }

    /// The same for a value as it is typed.
    pub fn set_text(&mut self, name: &str, text: &str) -> Result<()> {
        let parameter = self.declaration.parameter(name)?;
        self.set(name, parameter.kind.parse(text).map_err(|message| Error::invalid(parameter.name, message))?)
    }

    /// The same for a value that is some numbers.
    pub fn set_numbers(&mut self, name: &str, numbers: &[f64]) -> Result<()> {
        let parameter = self.declaration.parameter(name)?;
        let value = parameter.kind.of_numbers(numbers);
        self.set(name, value.map_err(|message| Error::invalid(parameter.name, message))?)
    }

    pub(crate) fn volumes(&self) -> Option<Volumes> {
        self.volumes
    }

    /// An option's numbers along z, y and x. Outside a volume there is none along z.
    pub(crate) fn sides(&self, name: &'static str) -> Result<(Option<f64>, [f64; 2])> {
        let Value::Sides(sides) = self.get(name)? else { unreachable!("{name} is declared with sides") };
        match (&sides[..], self.volumes) {
            (&[all], volumes) => Ok((volumes.and(Some(all)), [all; 2])),
            (&[y, x], None) => Ok((None, [y, x])),
            (&[z, y, x], Some(_)) => Ok((Some(z), [y, x])),
            (_, Some(_)) => Err(Error::invalid(name, "needs one number in a volume, or three: z, y and x")),
            (_, None) => Err(Error::invalid(name, "has three numbers, which need the layout zyx or zyxc")),
        }
    }

    /// The same for whole numbers.
    pub(crate) fn extent(&self, name: &'static str) -> Result<Extent> {
        let (depth, sides) = self.sides(name)?;
        Ok(Extent { depth: depth.map(|depth| depth as usize), sides: sides.map(|side| side as usize) })
    }

    /// Whole numbers along y and x, for an option that has none along z even in a volume.
    pub(crate) fn in_a_plane(&self, name: &'static str) -> Result<[usize; 2]> {
        let Value::Sides(sides) = self.get(name)? else { unreachable!("{name} is declared with sides") };
        match sides[..] {
            [both] => Ok([both as usize; 2]),
            [y, x] => Ok([y as usize, x as usize]),
            _ => Err(Error::invalid(name, "takes one number, or two: y and x")),
        }
    }

    /// Fills in the defaults that depend on the input.
    pub fn complete_for(&mut self, input: Format) -> Result<()> {
        for parameter in self.declaration.parameters {
            if let (Absent::OfInput(default), None) = (parameter.absent, self.given(parameter.name)) {
                self.set_text(parameter.name, default(input))?;
            }
        }
        Ok(())
    }

    /// The operation, or why the options do not go together.
    pub fn build(&self) -> Result<Built> {
        (self.declaration.build)(self)
    }

    /// The same for an input that holds these `volumes`, or none. An operation with no third axis takes each
    /// slice alone.
    pub fn build_for(&self, volumes: Option<Volumes>) -> Result<Built> {
        if volumes == self.volumes { self.build() } else { Self { volumes, ..self.clone() }.build() }
    }

    /// For those who have no input yet: whether the options may suit volumes, though they gave this `error`
    /// for images.
    pub fn may_suit_volumes(&self, error: &Error) -> bool {
        let is_flat =
            self.given.iter().any(|(_, value)| matches!(value, Value::Sides(sides) if sides.len() == 2));
        let other = self.build_for(Some(Volumes::ONE)).err();
        !is_flat && other.is_none_or(|other| other.to_string() != error.to_string())
    }

    /// The same as [`build`](Self::build) by its own type, which the caller knows from the declaration that it chose.
    pub fn build_as<T: Any + Clone>(&self) -> Result<T> {
        self.build()?.typed().cloned().ok_or_else(|| Error::invalid("operation", "is of another type"))
    }

    fn given(&self, name: &str) -> Option<&Value> {
        self.given.iter().find(|(given, _)| *given == name).map(|(_, value)| value)
    }

    /// An option's value or default, if it has either.
    pub fn optional<T: FromValue>(&self, name: &'static str) -> Result<Option<T>> {
        let value = match self.given(name) {
            Some(value) => value.clone(),
            None => {
                let parameter = self.declaration.parameter(name)?;
                let Absent::Default(text) = parameter.absent else { return Ok(None) };
                parameter.kind.parse(text).map_err(|message| Error::invalid(name, message))?
            }
        };
        T::from_value(value).map(Some).ok_or_else(|| Error::invalid(name, "is declared with another type"))
    }

    /// An option's value or default.
    pub fn get<T: FromValue>(&self, name: &'static str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Error::invalid(name, "must be given"))
    }

    pub(crate) fn choice<T: FromStr<Err = Error>>(&self, name: &'static str) -> Result<T> {
        self.get::<&str>(name)?.parse()
    }

    pub(crate) fn optional_choice<T: FromStr<Err = Error>>(&self, name: &'static str) -> Result<Option<T>> {
        self.optional::<&str>(name)?.map(str::parse).transpose()
    }
}

/// The Rust type of a kind of [`Value`].
pub trait FromValue: Sized {
    /// `None` for a value of another kind.
    fn from_value(value: Value) -> Option<Self>;
}

impl FromValue for Value {
    fn from_value(value: Value) -> Option<Self> {
        Some(value)
    }
}

macro_rules! from_value {
    ($($variant:ident: $type:ty),*) => {$(
        impl FromValue for $type {
            fn from_value(value: Value) -> Option<Self> {
                if let Value::$variant(inner) = value { Some(inner) } else { None }
            }
        }
    )*};
}

from_value! {
    Switch: bool, Whole: usize, Number: f64, Pair: [f64; 2], Numbers: Vec<f64>,
    Tables: Vec<Vec<f32>>, Array: Array, Name: &'static str
}
