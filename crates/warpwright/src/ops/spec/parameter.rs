//! One option: its name, type, range, default and help, and how its values are written.

use crate::Format;

/// The declaration of an option.
#[derive(Clone, Copy)]
pub struct Parameter {
    /// In Python and C.
    pub name: &'static str,
    /// On the command line.
    pub flag: &'static str,
    /// What stands for its value in the help.
    pub placeholder: &'static str,
    /// Its type and range.
    pub kind: Kind,
    /// What holds if it is not given.
    pub absent: Absent,
    /// One line.
    pub help: &'static str,
}

/// What holds for an option that is not given.
#[derive(Clone, Copy)]
pub enum Absent {
    /// It must be given.
    Required,
    /// The operation does without, and the help says how.
    Optional,
    /// This value, as it would be typed.
    Default(&'static str),
    /// The command takes this value for its input. Other front ends have no input yet, and require it.
    OfInput(fn(Format) -> &'static str),
}

/// An option's type and range.
#[derive(Clone, Copy)]
pub enum Kind {
    /// Off unless it is given.
    Switch,
    /// A whole number, from the first to the second.
    Whole(usize, usize),
    /// Whole numbers along the axes, each from the first to the second. Typed `N`, `HxW` or `ZxHxW`.
    Sizes(usize, usize),
    /// The same for a window with a centre: odd, and up to this.
    OddSizes(usize),
    /// One number.
    Number(Bound),
    /// Numbers along the axes, typed in the same way.
    Sides(Bound),
    /// Two numbers. Typed `A,B`, or once for both.
    Pair(Bound),
    /// Finite numbers. Typed with commas between them, perhaps as fractions.
    Numbers,
    /// Rows of numbers. The command reads them from a file.
    Tables,
    /// Numbers along any axes. The command reads them from a file.
    Array,
    /// One of these names.
    Choice(fn() -> Vec<&'static str>),
}

/// The range of a number.
#[derive(Clone, Copy)]
pub enum Bound {
    /// NaN and the infinities too.
    Any,
    /// Finite, and 0 or more.
    NotNegative,
    /// Finite, and above 0.
    Positive,
}

/// A value of some [`Kind`].
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Of [`Kind::Switch`].
    Switch(bool),
    /// Of [`Kind::Whole`].
    Whole(usize),
    /// Of [`Kind::Sizes`] or [`Kind::Sides`]: one for all axes, or along y and x, or along z, y and x.
    Sides(Vec<f64>),
    /// Of [`Kind::Number`].
    Number(f64),
    /// Of [`Kind::Pair`].
    Pair([f64; 2]),
    /// Of [`Kind::Numbers`].
    Numbers(Vec<f64>),
    /// Of [`Kind::Tables`].
    Tables(Vec<Vec<f32>>),
    /// Of [`Kind::Array`].
    Array(Array),
    /// Of [`Kind::Choice`].
    Name(&'static str),
}

/// Numbers along any axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The length of each axis, slowest first.
    pub shape: Vec<usize>,
    /// In the order of a C array.
    pub values: Vec<f64>,
}

impl Array {
    /// No option takes more, so a front end need not read a larger file.
    pub const MOST_VALUES: usize = (1 << 20) + 1;
}

impl Parameter {
    pub(crate) const fn new(name: &'static str, kind: Kind, help: &'static str) -> Self {
        let placeholder = match kind {
            Kind::Switch => "",
            Kind::Whole(..) => "N",
            Kind::Sizes(..) | Kind::OddSizes(_) => "SIZE",
            Kind::Number(_) | Kind::Sides(_) => "VALUE",
            Kind::Pair(_) | Kind::Numbers => "NUMBERS",
            Kind::Tables | Kind::Array => "FILE",
            Kind::Choice(_) => "NAME",
        };
        let absent = if matches!(kind, Kind::Switch) { Absent::Default("false") } else { Absent::Optional };
        Self { name, flag: name, placeholder, kind, absent, help }
    }

    pub(crate) const fn required(self) -> Self {
        Self { absent: Absent::Required, ..self }
    }

    pub(crate) const fn with_default(self, text: &'static str) -> Self {
        Self { absent: Absent::Default(text), ..self }
    }

    pub(crate) const fn with_default_of_input(self, default: fn(Format) -> &'static str) -> Self {
        Self { absent: Absent::OfInput(default), ..self }
    }

    pub(crate) const fn with_flag(self, flag: &'static str) -> Self {
        Self { flag, ..self }
    }

    pub(crate) const fn with_placeholder(self, placeholder: &'static str) -> Self {
        Self { placeholder, ..self }
    }
}

impl Kind {
    /// Completes "must be …".
    pub fn expected(self) -> &'static str {
        match self {
            Self::Switch => "true or false",
            Self::Whole(..) => "a whole number, 0 or more",
            Self::Sizes(..) => "a whole number, 0 or more, or one for each axis",
            Self::OddSizes(_) => "an odd number, or one for each axis",
            Self::Number(_) => "a number",
            Self::Sides(_) => "a number, or one for each axis",
            Self::Pair(_) => "a number or a pair of numbers",
            Self::Numbers => "a list of numbers",
            Self::Tables => "rows of numbers",
            Self::Array => "an array with its shape",
            Self::Choice(_) => "a name",
        }
    }

    /// Reads a value as it is typed.
    pub fn parse(self, text: &str) -> Result<Value, String> {
        let refusal = || format!("must be {}, not {text:?}", self.expected());
        match self {
            Self::Switch => text.parse().map(Value::Switch).map_err(|_| refusal()),
            Self::Whole(..) => text.parse().map(Value::Whole).map_err(|_| refusal()),
            Self::Sizes(..) | Self::OddSizes(_) => {
                parse_sides(text, |word| word.parse::<usize>().ok().map(|side| side as f64))
            }
            Self::Number(_) => text.parse().map(Value::Number).map_err(|_| refusal()),
            Self::Sides(_) => parse_sides(text, |word| word.parse().ok()),
            Self::Pair(_) | Self::Numbers => self.of_numbers(&parse_numbers(text)?),
            Self::Tables | Self::Array => Err(refusal()),
            Self::Choice(names) => {
                let names = names();
                let name = names.iter().copied().find(|name| name.eq_ignore_ascii_case(text));
                name.map(Value::Name)
                    .ok_or_else(|| format!("{text:?} is unknown; use one of {}", names.join(", ")))
            }
        }
    }

    /// The value that some numbers stand for. A switch is 0 or 1, and tables are one row.
    pub fn of_numbers(self, numbers: &[f64]) -> Result<Value, String> {
        let whole = |number: f64| (number >= 0.0 && number.fract() == 0.0).then_some(number as usize);
        let pair = match *numbers {
            [both] => Some([both; 2]),
            [first, second] => Some([first, second]),
            _ => None,
        };
        let value = match (self, numbers) {
            (Self::Switch, &[number @ (0.0 | 1.0)]) => Some(Value::Switch(number == 1.0)),
            (Self::Whole(..), &[number]) => whole(number).map(Value::Whole),
            (Self::Sizes(..) | Self::OddSizes(_), _)
                if numbers.iter().any(|&number| whole(number).is_none()) =>
            {
                None
            }
            (Self::Sizes(..) | Self::OddSizes(_) | Self::Sides(_), [_] | [_, _] | [_, _, _]) => {
                Some(Value::Sides(numbers.to_vec()))
            }
            (Self::Number(_), &[number]) => Some(Value::Number(number)),
            (Self::Pair(_), _) => pair.map(Value::Pair),
            (Self::Numbers, _) => Some(Value::Numbers(numbers.to_vec())),
            (Self::Tables, _) => {
                Some(Value::Tables(vec![numbers.iter().map(|&entry| entry as f32).collect()]))
            }
            _ => None,
        };
        value.ok_or_else(|| format!("must be {}, not {numbers:?}", self.expected()))
    }

    /// Refuses a value of another kind, or out of range.
    pub(super) fn check(self, value: &Value) -> Result<(), String> {
        match (self, value) {
            (Self::Whole(least, most), Value::Whole(number)) => check_whole(*number, least, most),
            (Self::Sizes(least, most), Value::Sides(sizes)) => {
                sizes.iter().try_for_each(|&size| check_whole(size as usize, least, most))
            }
            (Self::OddSizes(most), Value::Sides(sizes)) => match sizes.iter().find(|&size| size % 2.0 == 0.0)
            {
                Some(even) => Err(format!("must be odd, so that the window has a centre, not {even}")),
                None => Self::Sizes(1, most).check(value),
            },
            (Self::Sides(bound), Value::Sides(sides)) => bound.check(sides),
            (Self::Number(bound), Value::Number(number)) => bound.check(&[*number]),
            (Self::Pair(bound), Value::Pair(pair)) => bound.check(pair),
            (Self::Switch, Value::Switch(_))
            | (Self::Numbers, Value::Numbers(_))
            | (Self::Tables, Value::Tables(_))
            | (Self::Array, Value::Array(_))
            | (Self::Choice(_), Value::Name(_)) => Ok(()),
            _ => Err(format!("must be {}", self.expected())),
        }
    }
}

fn check_whole(number: usize, least: usize, most: usize) -> Result<(), String> {
    match (least..=most).contains(&number) {
        true => Ok(()),
        false => Err(format!("must be from {least} to {most}, not {number}")),
    }
}

impl Bound {
    fn check(self, numbers: &[f64]) -> Result<(), String> {
        for &number in numbers {
            match self {
                Self::NotNegative if !(number.is_finite() && number >= 0.0) => {
                    return Err(format!("must be a finite number, 0 or more, not {number}"));
                }
                Self::Positive if !(number.is_finite() && number > 0.0) => {
                    return Err(format!("must be a finite number above zero, not {number}"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// `N`, `HxW` or `ZxHxW`.
fn parse_sides(text: &str, number: impl Fn(&str) -> Option<f64>) -> Result<Value, String> {
    let sides: Option<Vec<f64>> = text.split(['x', 'X', '×']).map(|word| number(word.trim())).collect();
    let advice = "write one number, or height x width as in 3x5, or in a volume depth x height x width";
    sides.filter(|sides| sides.len() <= 3).map(Value::Sides).ok_or_else(|| advice.into())
}

/// Finite numbers or fractions, with commas between them.
pub fn parse_numbers(text: &str) -> Result<Vec<f64>, String> {
    let number = |word: &str| {
        let (above, below) = word.split_once('/').unwrap_or((word, "1"));
        let parts = above.trim().parse::<f64>().ok().zip(below.trim().parse::<f64>().ok());
        let value = parts.map(|(above, below)| above / below).filter(|value| value.is_finite());
        value.ok_or_else(|| format!("{word:?} is not a finite number; write a list such as 1,-0.5,1/3"))
    };
    text.split(',').map(number).collect()
}
