//! A conversion on the CPU, one run of pixels at a time.

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Conversion, PixelStep, RowMap};
use crate::simd::{Real, SimdLevel, load_row, store_row};
use crate::{DType, Format};

pub(crate) struct RowConversion<'a> {
    conversion: &'a Conversion,
    level: SimdLevel,
    /// Each step's input, its converter if it is no cast, and its output.
    steps: Vec<(Format, Option<RowMap<'a>>, Format)>,
    /// The latest result, and room for the next. They are of f64 to suit any type's alignment.
    latest: Vec<f64>,
    next: Vec<f64>,
}

impl<'a> RowConversion<'a> {
    pub fn new(conversion: &'a Conversion, level: SimdLevel) -> Self {
        let steps = conversion.links().map(|(input, step, output)| match step {
            PixelStep::Cast => (input, None, output),
            PixelStep::Map(map) => (input, Some(map.on_rows(level)), output),
        });
        Self { conversion, level, steps: steps.collect(), latest: Vec::new(), next: Vec::new() }
    }

    /// Converts `input`, and then its results to `R`.
    pub fn load<R: Real>(&mut self, input: &[u8], values: &mut [R]) {
        let dtype = self.conversion.output().dtype;
        if self.steps.is_empty() {
            load_row(self.level, dtype, input, values);
        } else if dtype == R::DTYPE {
            self.convert(Some(input), Some(cast_slice_mut(values)), pixels(input, self.conversion.input()));
        } else {
            self.convert(Some(input), None, pixels(input, self.conversion.input()));
            load_row(self.level, dtype, bytes(&mut self.latest, values.len() * dtype.size()), values);
        }
    }

    /// Rounds `values` to the input's type, and converts them into `output`.
    pub fn store<R: Real>(&mut self, values: &[R], output: &mut [u8]) {
        let dtype = self.conversion.input().dtype;
        if self.steps.is_empty() {
            return store_row(self.level, values, dtype, output);
        }
        store_row(self.level, values, dtype, bytes(&mut self.latest, values.len() * dtype.size()));
        let pixels = pixels(output, self.conversion.output());
        self.convert(None, Some(output), pixels);
    }

    /// A side that is `None` is in `latest`.
    fn convert(&mut self, mut input: Option<&[u8]>, mut output: Option<&mut [u8]>, pixels: usize) {
        let last = self.steps.len() - 1;
        for (index, (from, map, to)) in self.steps.iter_mut().enumerate() {
            let source = input.take().unwrap_or_else(|| bytes(&mut self.latest, pixels * from.pixel_bytes()));
            let target = match &mut output {
                Some(output) if index == last => output,
                _ => bytes(&mut self.next, pixels * to.pixel_bytes()),
            };
            match map {
                Some(map) => map(source, target),
                None => cast_row(self.level, from.dtype, source, to.dtype, target),
            }
            std::mem::swap(&mut self.latest, &mut self.next);
        }
    }
}

fn pixels(row: &[u8], format: Format) -> usize {
    row.len() / format.pixel_bytes()
}

/// The first `count` bytes of a buffer, which grows if need be.
fn bytes(buffer: &mut Vec<f64>, count: usize) -> &mut [u8] {
    buffer.resize(buffer.len().max(count.div_ceil(size_of::<f64>())), 0.0);
    &mut cast_slice_mut(buffer)[..count]
}

pub(crate) fn cast_row(level: SimdLevel, from: DType, input: &[u8], to: DType, output: &mut [u8]) {
    const CHUNK: usize = 256;
    match (from, to) {
        _ if from == to => output.copy_from_slice(input),
        (_, DType::F32) => load_row::<f32>(level, from, input, cast_slice_mut(output)),
        (DType::F32, _) => store_row::<f32>(level, cast_slice(input), to, output),
        _ => {
            let mut exact = [0f64; CHUNK];
            for (input, output) in input.chunks(CHUNK * from.size()).zip(output.chunks_mut(CHUNK * to.size()))
            {
                let exact = &mut exact[..input.len() / from.size()];
                load_row(level, from, input, exact);
                store_row(level, exact, to, output);
            }
        }
    }
}
