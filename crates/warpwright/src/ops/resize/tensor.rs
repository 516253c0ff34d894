//! From images to a neural network's input.

use super::{Filter, ResizeStage, Size, resized};
use crate::exec::{Input, Output, Run};
use crate::ops::{Effect, Execute};
use crate::stage::Step;
use crate::{DType, Error, Format, Layout, Result};

/// A linear resize, `(value - mean) / std` and a planar result, in one pass with nothing rounded between.
///
/// The mean and the deviation are in the input's own units: for u8 they are of values from 0 to 255.
///
/// ```
/// use warpwright::{Device, Image, Shape, ToTensor};
///
/// let pixels = Image::from_vec(Shape::new(1, 2, 2), vec![10u8, 100, 15, 200])?;
/// let tensor = ToTensor::new(1, 1).with_mean([0.0, 50.0]).with_std([10.0]);
/// assert_eq!(Device::cpu().apply(&tensor, &pixels)?.to_vec::<f32>()?, [1.25, 10.0]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ToTensor {
    pub(super) size: Size,
    pub(super) mean: Vec<f64>,
    pub(super) std: Vec<f64>,
    pub(super) dtype: DType,
}

impl ToTensor {
    /// To this size in f32, with a mean of 0 and a deviation of 1.
    pub fn new(height: usize, width: usize) -> Self {
        Self { size: Size::Pixels([height, width]), mean: vec![0.0], std: vec![1.0], dtype: DType::F32 }
    }

    /// What is subtracted: one number, or one for each channel.
    #[must_use]
    pub fn with_mean(self, mean: impl Into<Vec<f64>>) -> Self {
        Self { mean: mean.into(), ..self }
    }

    /// What that is divided by: one number, or one for each channel.
    #[must_use]
    pub fn with_std(self, std: impl Into<Vec<f64>>) -> Self {
        Self { std: std.into(), ..self }
    }

    /// The result's type: f16, f32 or f64.
    #[must_use]
    pub fn with_dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    /// Refuses what suits no input.
    pub(super) fn check(&self) -> Result<()> {
        if !self.dtype.is_float() {
            return Err(Error::invalid("dtype", format!("must be f16, f32 or f64, not {}", self.dtype)));
        }
        // Most inputs are worked on in f32.
        if let Some(mean) = self.mean.iter().find(|&&mean| !(mean as f32).is_finite()) {
            return Err(Error::invalid("mean", format!("must be finite in f32, not {mean:?}")));
        }
        match self.std.iter().find(|&&std| !(std as f32).is_normal() || std < 0.0) {
            Some(std) => {
                Err(Error::invalid("std", format!("must be above zero and finite in f32, not {std:?}")))
            }
            None => Ok(()),
        }
    }

    fn stage(&self, input: Format) -> Result<ResizeStage> {
        let of_channel = |numbers: &[f64], channel: usize| numbers[channel % numbers.len()];
        let output = self.describe(input)?;
        let scales =
            (0..input.shape.channels).map(|at| [of_channel(&self.mean, at), of_channel(&self.std, at)]);
        Ok(ResizeStage::new(Filter::Tent, self.size.sides_of(input)?, input, output, scales.collect()))
    }
}

impl Execute for ToTensor {
    fn name(&self) -> &'static str {
        "to_tensor"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        self.check()?;
        let channels = input.shape.channels;
        for (argument, count) in [("mean", self.mean.len()), ("std", self.std.len())] {
            if count != 1 && count != channels {
                let message = format!("has {count} numbers, for {}; give one, or one a channel", input.shape);
                return Err(Error::invalid(argument, message));
            }
        }
        let shape = resized(input.shape, &self.size.sides_of(input)?);
        Ok(Format::new(shape.with_layout(Layout::Planar), self.dtype))
    }

    fn effect_on(&self, input: Format) -> Effect {
        Effect { step: self.size.step(input), ..Effect::NEW_VALUES }
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        run.stencil(&self.stage(input.format())?, input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        Ok(Some(vec![Step::other(self.stage(input)?)]))
    }
}
