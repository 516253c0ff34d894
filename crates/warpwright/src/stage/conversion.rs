//! Steps that look at one pixel at a time, and so can be done while a filter loads or stores it.

use std::sync::Arc;

use crate::gpu::{KernelFile, kernel_file};
use crate::simd::SimdLevel;
use crate::{DType, Format};

pub(crate) static WORDS_HEADER: KernelFile = kernel_file!("words.cuh");
/// A kernel that includes it also includes the header of each [`PixelMap`]'s functor.
pub(crate) static HEADER: KernelFile = kernel_file!("conversion.cuh");

#[derive(Clone)]
pub(crate) enum PixelStep {
    Cast,
    Map(Arc<dyn PixelMap>),
}

/// Makes each pixel of an interleaved image from all the channels of the same pixel.
pub(crate) trait PixelMap: Send + Sync {
    /// Instructions for one pixel.
    fn operations(&self) -> f64;
    fn functor(&self) -> Functor;
    fn on_rows(&self, level: SimdLevel) -> RowMap<'_>;
}

/// Converts runs of pixels on one thread.
pub(crate) type RowMap<'a> = Box<dyn FnMut(&[u8], &mut [u8]) + 'a>;

/// Some steps in a row, possibly none.
#[derive(Clone)]
pub(crate) struct Conversion {
    input: Format,
    /// Each with the format of its result.
    steps: Vec<(PixelStep, Format)>,
}

/// A functor of `conversion.cuh`: its type, and its value.
pub(crate) struct Functor {
    pub name: String,
    pub words: Vec<u32>,
}

impl Functor {
    fn cast(from: DType, to: DType, count: usize) -> Self {
        Self { name: format!("Cast<{from},{to},{count}>"), words: vec![0] }
    }

    fn then(self, second: Self) -> Self {
        Self {
            name: format!("Then<{},{}>", self.name, second.name),
            words: [self.words, second.words].concat(),
        }
    }
}

impl Conversion {
    pub fn none(input: Format) -> Self {
        Self { input, steps: Vec::new() }
    }

    pub fn one(input: Format, step: PixelStep, output: Format) -> Self {
        Self { input, steps: vec![(step, output)] }
    }

    pub fn then(&self, next: &Self) -> Self {
        Self { input: self.input, steps: [&self.steps[..], &next.steps].concat() }
    }

    pub fn count(&self) -> usize {
        self.steps.len()
    }

    pub fn input(&self) -> Format {
        self.input
    }

    pub fn output(&self) -> Format {
        self.steps.last().map_or(self.input, |step| step.1)
    }

    /// Whether the values are of `dtype` and stay as they are.
    pub fn is_plain(&self, dtype: DType) -> bool {
        self.steps.is_empty() && self.input.dtype == dtype
    }

    fn mixes_channels(&self) -> bool {
        self.steps.iter().any(|(step, _)| !matches!(step, PixelStep::Cast))
    }

    /// The fewest values that can be converted on their own, and how many they become.
    pub fn units(&self) -> (usize, usize) {
        if self.mixes_channels() { (self.input.shape.channels, self.output().shape.channels) } else { (1, 1) }
    }

    /// Instructions for one pixel.
    pub fn operations(&self) -> f64 {
        let operations = self.steps.iter().map(|(step, output)| match step {
            PixelStep::Cast => output.shape.channels as f64,
            PixelStep::Map(map) => map.operations(),
        });
        operations.sum()
    }

    /// Each step, between its input's and its output's formats.
    pub(super) fn links(&self) -> impl Iterator<Item = (Format, &PixelStep, Format)> {
        let inputs = std::iter::once(self.input).chain(self.steps.iter().map(|step| step.1));
        inputs.zip(&self.steps).map(|(input, (step, output))| (input, step, *output))
    }

    fn functors(&self) -> impl Iterator<Item = Functor> {
        self.links().map(|(input, step, output)| match step {
            PixelStep::Map(map) => map.functor(),
            PixelStep::Cast => Functor::cast(
                input.dtype,
                output.dtype,
                if self.mixes_channels() { input.shape.channels } else { 1 },
            ),
        })
    }

    /// The steps, and then a conversion to `real`.
    pub fn loading(&self, real: DType) -> Functor {
        let last = Functor::cast(self.output().dtype, real, self.units().1);
        self.functors().collect::<Vec<_>>().into_iter().rfold(last, |rest, step| step.then(rest))
    }

    /// A conversion from `real`, and then the steps.
    pub fn storing(&self, real: DType) -> Functor {
        self.functors().fold(Functor::cast(real, self.input.dtype, self.units().0), Functor::then)
    }
}
