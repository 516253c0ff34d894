//! The CPU path. The commonest u8 conversions stay in registers. The others go through planes of f32 that fit
//! the first cache, one step at a time.

mod bytes;
mod chunk;
mod steps;

use fearless_simd::prelude::*;

use super::Stage;
use super::conversion::{Conversion, Step};
use crate::DType;
use crate::image::{Region, Source, Target};
use crate::simd::{SimdLevel, with_simd};
use bytes::Shuffles;
use chunk::Chunk;
use steps::clamp;

pub(super) fn run(stage: &Stage, level: SimdLevel, source: &Source, target: &mut Target) {
    let Region { images, rows, columns } = target.region().clone();
    let (input, output) = (source.format(), target.format());
    let span = columns.start * input.pixel_bytes()..columns.end * input.pixel_bytes();
    let mut converter = RowConverter::new(&stage.conversion, level);
    for image in images {
        for y in rows.clone() {
            let row = |plane, y| &source.row_bytes(image, plane, y)[span.clone()];
            let to = &mut target.planes_bytes::<4>(image, y)[..output.shape.planes()];
            if stage.nv12 {
                converter.convert_nv12(row(0, y as isize), row(0, stage.chroma_row(y)), to);
            } else {
                let planes = input.shape.planes();
                let from: [_; 4] = std::array::from_fn(|i| if i < planes { row(i, y as isize) } else { &[] });
                converter.convert(&from[..planes], to);
            }
        }
    }
}

/// Converts runs of pixels on one thread.
pub(crate) struct RowConverter<'a> {
    conversion: &'a Conversion,
    level: SimdLevel,
    from: Shuffles,
    to: Shuffles,
    chunk: Chunk,
}

impl<'a> RowConverter<'a> {
    pub fn new(conversion: &'a Conversion, level: SimdLevel) -> Self {
        let (from, to) = (Shuffles::new(conversion.input), Shuffles::new(conversion.output));
        Self { conversion, level, from, to, chunk: Chunk::new(level) }
    }

    /// Each side is one slice if it is interleaved, and one for each channel if it is planar.
    pub fn convert(&mut self, input: &[&[u8]], output: &mut [&mut [u8]]) {
        if let ([input], [output]) = (input, &mut *output)
            && self.convert_in_registers(input, output)
        {
            return;
        }
        let pixel = self.conversion.input;
        let table = self.conversion.starts_with_table().then(chunk::linear_bytes);
        for run in Chunk::runs(input[0].len() * input.len() / pixel.bytes()) {
            match table {
                Some(table) => self.chunk.look_up(pixel, input, run.clone(), table),
                None => self.chunk.load(pixel, &self.from, input, run.clone()),
            }
            self.chunk.apply(self.conversion, usize::from(table.is_some()), run.len());
            self.chunk.store(self.conversion.output, &self.to, output, run);
        }
    }

    fn convert_nv12(&mut self, luma: &[u8], chroma: &[u8], output: &mut [&mut [u8]]) {
        let dtype = self.conversion.input.dtype;
        for run in Chunk::runs(luma.len() / dtype.size()) {
            self.chunk.load_nv12(dtype, luma, chroma, run.clone());
            self.chunk.apply(self.conversion, 0, run.len());
            self.chunk.store(self.conversion.output, &self.to, output, run);
        }
    }

    /// Returns false if this conversion or this processor has no such way.
    fn convert_in_registers(&self, input: &[u8], output: &mut [u8]) -> bool {
        let conversion = self.conversion;
        let (input, output) = ((self.from, input), (self.to, output));
        conversion.input.dtype == DType::U8
            && conversion.output.dtype == DType::U8
            && with_simd!(self.level, simd => bytes::available(simd) && in_registers(simd, conversion, input, output))
    }
}

#[inline(always)]
fn in_registers<S: Simd>(
    simd: S,
    conversion: &Conversion,
    input: (Shuffles, &[u8]),
    output: (Shuffles, &mut [u8]),
) -> bool {
    let k = steps::factors(simd, &conversion.numbers.steps[0]);
    macro_rules! convert {
        ($outputs:literal, |$pixel:ident| $steps:expr) => {
            bytes::convert::<S, $outputs>(
                simd,
                input,
                output,
                #[inline(always)]
                |$pixel| $steps,
            )
        };
    }
    match (&conversion.steps[..], conversion.output.channels) {
        ([], 3) => convert!(3, |pixel| pixel),
        ([], 4) => convert!(4, |pixel| pixel),
        ([Step::Matrix], 1) => convert!(1, |pixel| saturated(steps::matrix(pixel, &k))),
        ([Step::Matrix], 3) => convert!(3, |pixel| saturated(steps::matrix(pixel, &k))),
        ([Step::Matrix], 4) => convert!(4, |pixel| saturated(steps::matrix(pixel, &k))),
        ([Step::ToHsv], 3) => convert!(3, |pixel| saturated(steps::to_hue::<S, false, true>(pixel, &k))),
        _ => return false,
    }
    true
}

#[inline(always)]
fn saturated<S: Simd>([a, b, c]: steps::Channels<S>) -> steps::Channels<S> {
    [clamp(a, 255.0), clamp(b, 255.0), clamp(c, 255.0)]
}
