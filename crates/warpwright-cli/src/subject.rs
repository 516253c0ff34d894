//! What an operation is chosen for.

use warpwright::spec::{Parameter, Value};
use warpwright::{Format, Operation, Volumes};
use warpwright_io::Description;

use crate::depth;
use crate::lengths::{AXES, Lengths};
use crate::outcome::{Failure, Outcome};
use crate::views::Stack;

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

    /// The value of an option that was typed as `lengths`.
    pub fn in_pixels(&self, lengths: &Lengths, parameter: &Parameter) -> Outcome<Value> {
        let sides = lengths.in_pixels(parameter.kind, self.spacing, self.volumes.is_some());
        sides.map(Value::Sides).map_err(|axis| {
            let message = format!("is a length, but the input has no spacing along {axis}");
            Failure::bad_input(format!("--{} {message}; give it in pixels", parameter.flag))
        })
    }

    /// What `operation` makes of it.
    pub fn after(self, operation: &dyn Operation) -> Outcome<Self> {
        let effect = operation.result_effect(self.format);
        let steps = [effect.depth_step, effect.step[0], effect.step[1]];
        let spacing = [0, 1, 2].map(|axis| Some(self.spacing[axis]? * steps[axis]));
        let format = operation.output_format(self.format)?;
        // A projection of all slices leaves images.
        let volumes = self.volumes.filter(|_| !effect.projects || format.shape.batch > self.stacks);
        Ok(Self { format, volumes, spacing, ..self })
    }
}
