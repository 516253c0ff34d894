//! What an operation is chosen for, and sizes that are typed as lengths.

use warpwright::spec::{Kind, Parameter, Value};
use warpwright::{Format, Operation, Volumes};
use warpwright_io::{Description, Length};

use crate::depth;
use crate::outcome::{Failure, Outcome};
use crate::views::Stack;

const AXES: [char; 3] = ['Z', 'Y', 'X'];

/// An input, as far as options depend on it.
#[derive(Clone, Copy)]
pub struct Subject {
    pub format: Format,
    /// Absent if its images stand alone.
    pub volumes: Option<Volumes>,
    /// How many lines along z the batch holds, whether or not filters take them as volumes.
    pub stacks: usize,
    /// In metres, along z, y and x.
    spacing: [Option<f64>; 3],
}

impl Subject {
    pub fn new(
        format: Format,
        description: &Description,
        stack: &Stack,
        holds_volumes: bool,
    ) -> Outcome<Self> {
        Ok(Self {
            format,
            volumes: holds_volumes.then(|| depth::division(stack)).transpose()?,
            stacks: depth::volumes(stack),
            spacing: AXES.map(|axis| description.spacing(axis)),
        })
    }

    /// What `operation` makes of it.
    pub fn after(self, operation: &dyn Operation) -> Outcome<Self> {
        let effect = operation.result_effect();
        let steps = [effect.depth_step, effect.step[0], effect.step[1]];
        let spacing = [0, 1, 2].map(|axis| Some(self.spacing[axis]? * steps[axis]));
        let format = operation.output_format(self.format)?;
        // A projection of all slices leaves images.
        let volumes = self.volumes.filter(|_| !effect.projects || format.shape.batch > self.stacks);
        Ok(Self { format, volumes, spacing, ..self })
    }
}

/// In metres: one for all axes, or one for each.
#[derive(Clone)]
pub struct Lengths(Vec<f64>);

impl Lengths {
    /// `0.5um`, `2umx1um`, or `2x1x1um`, whose unit holds for all. `None` if there is no unit of length.
    pub fn parse(text: &str) -> Option<Self> {
        let unit = &text[text.trim_end_matches(char::is_alphabetic).len()..];
        let metres = |word: &str| match word.parse().or_else(|_| format!("{word}{unit}").parse()) {
            Ok(Length::Metres(metres)) => Some(metres),
            _ => (word.trim_end_matches(unit) == "0" && !unit.is_empty()).then_some(0.0),
        };
        let lengths: Vec<f64> = text.split(['x', 'X', '×']).map(metres).collect::<Option<_>>()?;
        (lengths.len() <= 3).then_some(Self(lengths))
    }

    /// The value of an option. A size is the nearest that it can have.
    pub fn in_pixels(&self, parameter: &Parameter, subject: &Subject) -> Outcome<Value> {
        let all_axes = if subject.volumes.is_some() { 3 } else { 2 };
        let lengths = if let [length] = self.0[..] { vec![length; all_axes] } else { self.0.clone() };
        let pixels = |(axis, length): (usize, &f64)| {
            let Some(spacing) = subject.spacing[axis] else {
                let message = format!("is a length, but the input has no spacing along {}", AXES[axis]);
                return Err(Failure::bad_input(format!("--{} {message}; give it in pixels", parameter.flag)));
            };
            // Lengths are typed in decimals, so a quotient that is meant to be whole may fall just short.
            let pixels = (length / spacing * 1e9).round() / 1e9;
            Ok(match parameter.kind {
                Kind::Sizes(least, _) => pixels.round().max(least as f64),
                Kind::OddSizes(_) => 2.0 * (pixels / 2.0).floor() + 1.0,
                _ => pixels,
            })
        };
        (3 - lengths.len()..).zip(&lengths).map(pixels).collect::<Outcome<_>>().map(Value::Sides)
    }
}
