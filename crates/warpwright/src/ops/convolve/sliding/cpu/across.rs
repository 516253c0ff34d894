//! Sums along lines that have been turned, so that a vector's lanes are rows.

use std::ops::Range;

use super::super::{CHAIN, GROUP, Window};
use crate::ops::convolve::strip::Strip;
use crate::simd::turn::{lanes_to_values, values_to_lanes};
use crate::simd::{Real, Simd, Vector};

#[inline(always)]
fn add_totals<S: Simd, R: Real>(
    simd: S,
    blocks: Range<usize>,
    total: impl Fn(usize) -> Vector<S, R>,
) -> Vector<S, R> {
    let nothing = Vector::splat(simd, R::from_f64(-0.0));
    let mut sum = nothing;
    for first in blocks.clone().step_by(CHAIN) {
        let mut chain = nothing;
        for block in first..blocks.end.min(first + CHAIN) {
            chain = chain + total(block);
        }
        sum = sum + chain;
    }
    sum
}

pub(super) struct Across<'a, R> {
    pub window: Window,
    pub weight: R,
    pub channels: usize,
    pub strip: &'a Strip,
    /// Those that the lines hold.
    pub values: Range<usize>,
}

impl<R: Real> Across<'_, R> {
    /// Replaces the start of each of [`GROUP`] lines by its sums.
    #[inline(always)]
    pub fn of_lines<S: Simd>(&self, simd: S, lines: &mut [R], pitch: usize, buffers: [&mut [R]; 3]) {
        let (lanes, [turned, summed, totals]) = (Vector::<S, R>::LEN, buffers);
        for lines in lines[..GROUP * pitch].chunks_exact_mut(lanes * pitch) {
            values_to_lanes(
                simd,
                lines,
                pitch,
                &mut turned[self.values.start * lanes..self.values.end * lanes],
            );
            let pixel = self.channels * lanes;
            for &(place, from) in &self.strip.border {
                from.into_iter()
                    .for_each(|from| turned.copy_within(from * pixel..(from + 1) * pixel, place * pixel));
            }
            // The usual pixels have loops with fixed steps.
            match self.channels {
                1 => self.of_channel(simd, lanes, 0, turned, summed, totals),
                3 => {
                    for channel in 0..3 {
                        self.of_channel(simd, 3 * lanes, channel * lanes, turned, summed, totals);
                    }
                }
                channels => {
                    for channel in 0..channels {
                        self.of_channel(simd, pixel, channel * lanes, turned, summed, totals);
                    }
                }
            }
            lanes_to_values(simd, &summed[..self.strip.columns.len() * self.channels * lanes], lines, pitch);
        }
    }

    /// A pixel takes `pixel` values, of which this channel's vector starts `at`.
    #[inline(always)]
    fn of_channel<S: Simd>(
        &self,
        simd: S,
        pixel: usize,
        at: usize,
        values: &[R],
        sums: &mut [R],
        totals: &mut [R],
    ) {
        let (Window { length, blocks, offset }, lanes, weight) =
            (self.window, Vector::<S, R>::LEN, self.weight);
        let (groups, block_values) = (self.strip.columns.len() / GROUP, GROUP * pixel);
        let nothing = Vector::splat(simd, R::from_f64(-0.0));
        if blocks == 0 {
            for output in 0..groups * GROUP {
                let mut sum = nothing;
                for place in output..output + length {
                    sum = Vector::load(simd, &values[place * pixel + at..]).fma(weight, sum);
                }
                sum.store(&mut sums[output * pixel + at..]);
            }
            return;
        }

        for block in 1..groups + blocks {
            // The first blocks are no group's last, and what they leave is overwritten.
            let prefixes = &mut sums[block.saturating_sub(blocks) * block_values..][..block_values];
            let (values, mut sum) =
                (&values[block * block_values + offset * pixel..][..block_values], nothing);
            for i in 0..GROUP {
                sum.store(&mut prefixes[i * pixel + at..]);
                sum = Vector::load(simd, &values[i * pixel + at..]).fma(weight, sum);
            }
            sum.store(&mut totals[block * lanes..]);
        }
        for (group, sums) in sums.chunks_exact_mut(block_values).take(groups).enumerate() {
            let (own, rest) = values[group * block_values..].split_at(block_values);
            let mut sum = add_totals(
                simd,
                group + 1..group + blocks,
                #[inline(always)]
                |block| Vector::load(simd, &totals[block * lanes..]),
            );
            for i in (0..offset).rev() {
                sum = Vector::load(simd, &rest[i * pixel + at..]).fma(weight, sum);
            }
            for i in (0..GROUP).rev() {
                sum = Vector::load(simd, &own[i * pixel + at..]).fma(weight, sum);
                (sum + Vector::load(simd, &sums[i * pixel + at..])).store(&mut sums[i * pixel + at..]);
            }
        }
    }
}
