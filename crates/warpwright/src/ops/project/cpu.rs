//! Projection on the CPU: a block of running results stays in the cache while the planes pass through it.

use bytemuck::{cast_slice, cast_slice_mut};

use super::{ProjectOp, ProjectStage};
use crate::image::{Region, Source, Target};
use crate::ops::extreme::{Ordered, with_ordered};
use crate::simd::{SimdLevel, load_row, with_simd};
use crate::stage::cast_row;
use crate::{DType, Element};

/// Of running results. It is half of a small first-level cache, and long enough for the processor to fetch ahead.
const BLOCK_BYTES: usize = 16 << 10;

pub(super) fn run(stage: &ProjectStage, level: SimdLevel, source: &Source, target: &mut Target) {
    let work = Work { stage, level, source };
    match (stage.op, stage.held, stage.from) {
        (ProjectOp::Max, ..) => with_ordered!(stage.from, T => work.run::<T, T>(target, T::greater)),
        (ProjectOp::Min, ..) => with_ordered!(stage.from, T => work.run::<T, T>(target, T::lesser)),
        (_, DType::I32, DType::U8) => work.run::<u8, i32>(target, |a, b| a + b),
        (_, DType::I32, DType::U16) => work.run::<u16, i32>(target, |a, b| a + b),
        (_, DType::I32, _) => work.run::<i16, i32>(target, |a, b| a + b),
        _ => with_ordered!(stage.from, T => work.run::<T, f64>(target, |a, b| a + b)),
    }
}

struct Work<'a> {
    stage: &'a ProjectStage,
    level: SimdLevel,
    source: &'a Source<'a>,
}

impl Work<'_> {
    /// `T` is the input's type, or f32 for f16.
    fn run<T: Element, Held: Element + From<T>>(
        &self,
        target: &mut Target,
        combine: impl Fn(Held, Held) -> Held,
    ) {
        let Self { stage, level, source } = *self;
        let (Region { images, rows, columns }, shape) = (target.region().clone(), stage.output.shape);
        let (values, size) = (columns.len() * shape.interleaved(), source.format().pixel_bytes());
        let block_rows = (BLOCK_BYTES / (values * size_of::<Held>())).clamp(1, rows.len());
        let mut block = vec![Held::zeroed(); block_rows * values];
        let mut widened = vec![0f32; if stage.from == DType::F16 { values } else { 0 }];
        let mut means = vec![0f64; if stage.op == ProjectOp::Mean { values } else { 0 }];

        for (image, plane) in images.flat_map(|image| (0..shape.planes()).map(move |plane| (image, plane))) {
            for top in rows.clone().step_by(block_rows) {
                if stage.continues {
                    for (y, held) in (top..rows.end).zip(block.chunks_exact_mut(values)) {
                        held.copy_from_slice(target.row(image, plane, y));
                    }
                }
                for z in 0..stage.depth {
                    for (y, held) in (top..rows.end).zip(block.chunks_exact_mut(values)) {
                        let row = source.row_bytes(image * stage.depth + z, plane, y as isize);
                        let mut row = &row[columns.start * size..columns.end * size];
                        if stage.from == DType::F16 {
                            load_row(level, DType::F16, row, &mut widened);
                            row = cast_slice(&widened);
                        }
                        take_in(level, held, cast_slice::<u8, T>(row), z == 0 && !stage.continues, &combine);
                    }
                }
                for (y, held) in (top..rows.end).zip(block.chunks_exact(values)) {
                    self.store(cast_slice(held), &mut means, target.row_bytes(image, plane, y));
                }
            }
        }
    }

    fn store(&self, held: &[u8], means: &mut [f64], output: &mut [u8]) {
        let Self { stage, level, .. } = *self;
        if stage.op != ProjectOp::Mean {
            return cast_row(level, stage.held, held, stage.output.dtype, output);
        }
        cast_row(level, stage.held, held, DType::F64, cast_slice_mut(means));
        means.iter_mut().for_each(|sum| *sum /= stage.divisor as f64);
        cast_row(level, DType::F64, cast_slice(means), stage.output.dtype, output);
    }
}

fn take_in<T: Copy, Held: Copy + From<T>>(
    level: SimdLevel,
    held: &mut [Held],
    row: &[T],
    is_first: bool,
    combine: &impl Fn(Held, Held) -> Held,
) {
    with_simd!(level, _simd => {
        if is_first {
            for (held, &value) in held.iter_mut().zip(row) {
                *held = value.into();
            }
        } else {
            for (held, &value) in held.iter_mut().zip(row) {
                *held = combine(*held, value.into());
            }
        }
    })
}
