//! Steps that look at one pixel at a time, and so can be done while a filter loads or stores it.

use bytemuck::cast_slice_mut;

use super::cast::cast_row;
use crate::gpu::{KernelFile, kernel_file};
use crate::simd::{Real, SimdLevel, load_row, store_row};
use crate::{DType, Format};

pub(crate) static CONVERSION_HEADER: KernelFile = kernel_file!("conversion.cuh");

#[derive(Clone)]
pub(crate) enum PixelStep {
    Cast,
}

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
        self.steps.iter().map(|(_, output)| output.shape.channels as f64).sum()
    }

    /// Each step, between its input's and its output's formats.
    fn links(&self) -> impl Iterator<Item = (Format, &PixelStep, Format)> {
        let inputs = std::iter::once(self.input).chain(self.steps.iter().map(|step| step.1));
        inputs.zip(&self.steps).map(|(input, (step, output))| (input, step, *output))
    }

    fn functors(&self) -> impl Iterator<Item = Functor> {
        self.links().map(|(input, step, output)| match step {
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

    /// As [`Self::loading`], for some pixels on the CPU.
    pub fn load<R: Real>(&self, level: SimdLevel, input: &[u8], values: &mut [R], scratch: &mut Vec<f64>) {
        let pixels = input.len() / self.input.pixel_bytes();
        match self.output().dtype {
            dtype if self.steps.is_empty() => load_row(level, dtype, input, values),
            dtype if dtype == R::DTYPE => {
                self.convert(level, input, cast_slice_mut(values), &mut self.rows(scratch, pixels)[1..])
            }
            dtype => {
                let [converted, between @ ..] = &mut self.rows(scratch, pixels);
                let converted = &mut converted[..values.len() * dtype.size()];
                self.convert(level, input, converted, between);
                load_row(level, dtype, converted, values);
            }
        }
    }

    /// As [`Self::storing`], for some pixels on the CPU.
    pub fn store<R: Real>(&self, level: SimdLevel, values: &[R], output: &mut [u8], scratch: &mut Vec<f64>) {
        let dtype = self.input.dtype;
        if self.steps.is_empty() {
            return store_row(level, values, dtype, output);
        }
        let [rounded, between @ ..] = &mut self.rows(scratch, values.len() / self.input.shape.interleaved());
        let rounded = &mut rounded[..values.len() * dtype.size()];
        store_row(level, values, dtype, rounded);
        self.convert(level, rounded, output, between);
    }

    /// Three rows that each hold `pixels` of any step.
    fn rows<'a>(&self, scratch: &'a mut Vec<f64>, pixels: usize) -> [&'a mut [u8]; 3] {
        let widest =
            self.steps.iter().map(|step| step.1.pixel_bytes()).fold(self.input.pixel_bytes(), usize::max);
        let length = (pixels * widest).div_ceil(size_of::<f64>());
        scratch.resize(scratch.len().max(3 * length), 0.0);
        let mut rows = scratch.chunks_mut(length).map(cast_slice_mut);
        std::array::from_fn(|_| rows.next().expect("the scratch holds three rows"))
    }

    /// Takes turns with the two rows of `between`.
    fn convert(&self, level: SimdLevel, input: &[u8], output: &mut [u8], between: &mut [&mut [u8]]) {
        let pixels = input.len() / self.input.pixel_bytes();
        for (index, (from, step, to)) in self.links().enumerate() {
            between.swap(0, 1);
            let (previous, next) = between.split_at_mut(1);
            let source = if index == 0 { input } else { &previous[0][..pixels * from.pixel_bytes()] };
            let last = index + 1 == self.steps.len();
            let target = if last { &mut *output } else { &mut next[0][..pixels * to.pixel_bytes()] };
            match step {
                PixelStep::Cast => cast_row(level, from.dtype, source, to.dtype, target),
            }
        }
    }
}
