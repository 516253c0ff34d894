//! The CPU path.

mod bayer;
mod blocks;
mod mover;
mod run;
mod steps;
mod video;
mod yuv;

use std::array::from_fn;
use std::sync::OnceLock;

use super::Stage;
use super::conversion::Conversion;
use super::sampling::{Packing, Sampling};
use crate::image::{Region, Source, Target};
use crate::simd::{SimdLevel, with_simd};
use blocks::{Arrangement, Side};
use run::Groups;

/// Room for the pixels at the end of a plane that do not make a group, and for their blocks.
const REST_BYTES: usize = 512;

pub(super) fn run(stage: &Stage, level: SimdLevel, source: &Source, target: &mut Target) {
    match stage.sampling {
        Sampling::Full => whole_pixels(&stage.conversion, level, source, target),
        Sampling::Yuv(packing) => yuv::run(packing, &stage.conversion, level, source, target),
        Sampling::Bayer(mosaic) => bayer::run(mosaic, &stage.conversion, level, source, target),
    }
}

fn whole_pixels(conversion: &Conversion, level: SimdLevel, source: &Source, target: &mut Target) {
    let Region { images, rows, columns } = target.region().clone();
    let (input, output) = (source.format(), target.format());
    let planes = input.shape.planes();
    let joined = source.grid().rows_follow_on(&columns) && target.grid().rows_follow_on(&columns);
    let height = if joined { rows.len() } else { 1 };
    let span = columns.start * input.pixel_bytes()
        ..(height - 1) * input.row_bytes() + columns.end * input.pixel_bytes();
    let mut converter = RowConverter::new(conversion, level);
    for (image, y) in images.flat_map(|image| rows.clone().step_by(height).map(move |y| (image, y))) {
        let from: [_; 4] = from_fn(|plane| match plane {
            _ if plane < planes => &source
                .joined_rows(image, plane, y as isize..(y + height) as isize)
                .expect("the rows follow on")[span.clone()],
            _ => &[],
        });
        let mut to = target.planes_bytes::<4>(image, y..y + height);
        converter.convert(&from[..planes], &mut to[..output.shape.planes()]);
    }
}

/// Converts runs of pixels on one thread.
pub(crate) struct RowConverter<'a> {
    conversion: &'a Conversion,
    level: SimdLevel,
    packing: Option<Packing>,
    /// The first run shows the layouts.
    sides: Option<(Side, Side)>,
    rest_input: [[u8; REST_BYTES]; 4],
    rest_output: [[u8; REST_BYTES]; 4],
}

impl<'a> RowConverter<'a> {
    pub fn new(conversion: &'a Conversion, level: SimdLevel) -> Self {
        let empty = [[0; REST_BYTES]; 4];
        Self { conversion, level, packing: None, sides: None, rest_input: empty, rest_output: empty }
    }

    /// For an input that is a slice of luma and one of chroma, or one of both.
    fn reading(self, packing: Packing) -> Self {
        Self { packing: Some(packing), ..self }
    }

    /// Each side is one slice if it is interleaved, and one for each channel if it is planar, in every call.
    pub fn convert(&mut self, input: &[&[u8]], output: &mut [&mut [u8]]) {
        let Self { conversion, level, packing, sides, rest_input, rest_output } = self;
        let arrangement = |planes| if planes == 1 { Arrangement::Interleaved } else { Arrangement::Planar };
        let (from, to) = &*sides.get_or_insert_with(|| {
            let from =
                Side::input(conversion.input, packing.map_or(arrangement(input.len()), Arrangement::Yuv));
            (from, Side::output(conversion.output, arrangement(output.len())))
        });
        let all = input[0].len().div_ceil(4 * from.step);
        let fits = |&count: &usize| from.reach(count) <= input[0].len() && to.reach(count) <= output[0].len();
        let done = (0..=all).rev().find(fits).unwrap_or(0);
        convert(*level, &Groups::new(conversion, (from, input), (to, output), done));
        if done == all {
            return;
        }
        let (read, written, groups) = (4 * done * from.step, 4 * done * to.step, all - done);
        for (rest, plane) in rest_input.iter_mut().zip(input) {
            rest[..plane.len() - read].copy_from_slice(&plane[read..]);
        }
        let (padded_input, mut padded_output) =
            (rest_input.each_ref().map(|rest| &rest[..]), rest_output.each_mut().map(|rest| &mut rest[..]));
        let rest = Groups::new(
            conversion,
            (from, &padded_input[..input.len()]),
            (to, &mut padded_output[..output.len()]),
            groups,
        );
        convert(*level, &rest);
        for (rest, plane) in rest_output.iter().zip(output) {
            let end = &mut plane[written..];
            end.copy_from_slice(&rest[..end.len()]);
        }
    }
}

#[inline(never)]
fn convert(level: SimdLevel, groups: &Groups) {
    static LINEAR_BYTES: OnceLock<[f32; 256]> = OnceLock::new();
    let table = LINEAR_BYTES.get_or_init(|| {
        let factor = (1.0 / 255.0f64) as f32;
        from_fn(|byte| with_simd!(level, simd => steps::remove_gamma_of_one(simd, byte as f32, factor)))
    });
    with_simd!(level, simd => groups.convert(simd, table));
}
