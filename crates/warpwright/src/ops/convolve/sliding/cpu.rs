//! A strip is summed down its columns, a group of rows at a time. Those are then turned, so that a vector's lanes are
//! rows, and summed along them.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::cast_slice;

use super::{CHAIN, GROUP, Window, groups};
use crate::image::{Region, Source, Target};
use crate::ops::convolve::Filter;
use crate::ops::convolve::strip::{Place, Rows, Strip};
use crate::simd::turn::{lanes_to_values, values_to_lanes};
use crate::simd::{
    MOST_LANES, Real, Simd, SimdLevel, Vector, lanes_of, load_row, prefetch_early, store_row, with_simd,
};
use crate::{Border, Result};

/// The rows that a strip reads twice then stay in the second-level cache, for the usual windows.
const STRIP_VALUES: usize = 1024;
/// Rows whose terms join a sum while it is in a register.
const TOGETHER: usize = 4;

pub(super) fn run<R: Real>(
    filter: &Filter,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) -> Result<()> {
    let (Region { images, rows, columns }, shape) = (target.region().clone(), filter.shape());
    let (channels, across) = (shape.interleaved(), Window::of(&filter.along_x));
    let all_groups = groups(&columns);
    let most_groups = (STRIP_VALUES / channels).max(4 * across.length).div_ceil(GROUP);
    let strip_groups = all_groups.len().div_ceil(all_groups.len().div_ceil(most_groups));
    let line_values = |groups: usize| (groups * GROUP + across.length).next_multiple_of(GROUP) * channels;
    let pitch = Rows::<R>::pitch(line_values(strip_groups));

    let (mut lines, mut loaded) = (Rows::<R>::new(GROUP, pitch)?, Rows::new(TOGETHER, pitch)?);
    let mut totals = Rows::new(Window::of(&filter.along_y).blocks + 1, pitch)?;
    let (mut turned, mut summed) = (Rows::new(MOST_LANES, pitch)?, Rows::new(MOST_LANES, pitch)?);
    let mut line_totals = Rows::new(MOST_LANES, pitch / GROUP)?;
    for first_group in all_groups.clone().step_by(strip_groups) {
        let left = first_group * GROUP;
        let strip = Strip::new(filter, left..all_groups.end.min(first_group + strip_groups) * GROUP);
        let (kept, summed_values) =
            (columns.start.max(left)..columns.end.min(strip.columns.end), summed_values(filter, &strip));
        let sums = Across {
            window: across,
            weight: R::from_f64(filter.along_x.taps[0]),
            channels,
            strip: &strip,
            values: summed_values.clone(),
        };
        for (image, plane) in
            images.clone().flat_map(|image| (0..shape.planes()).map(move |plane| (image, plane)))
        {
            let place = Place { source, image, plane, strip: &strip };
            let places = rows.start..rows.end + filter.along_y.halo();
            let input = Input { filter, level, place, values: summed_values.clone(), pitch, places };
            let mut down = Down { input, loaded: loaded.at(0), totals: totals.at(0) };
            let mut part =
                target.part(Region { images: image..image + 1, rows: rows.clone(), columns: kept.clone() });

            for group in groups(&rows) {
                let lines = lines.at(0);
                let piece_bytes = MOST_LANES * filter.writer.output().dtype.size();
                let mut output =
                    |y: usize| part.row_bytes(image, plane, y.clamp(rows.start, rows.end - 1)).as_ptr();
                let outputs = from_fn(|step| Ahead {
                    rows: from_fn(|i| output(group * GROUP + step * TOGETHER + i)),
                    piece_bytes,
                });
                down.sum_group(group, group == rows.start / GROUP, lines, outputs);
                if !filter.along_x.is_identity() {
                    let buffers = [turned.at(0), summed.at(0), line_totals.at(0)];
                    with_simd!(level, simd => sums.of_lines(simd, lines, pitch, buffers));
                }
                for y in rows.start.max(group * GROUP)..rows.end.min((group + 1) * GROUP) {
                    let line = &lines[y % GROUP * pitch + (kept.start - left) * channels..];
                    let (values, dtype) = (&line[..kept.len() * channels], filter.writer.output().dtype);
                    store_row(level, values, dtype, part.row_bytes(image, plane, y));
                }
            }
        }
    }
    Ok(())
}

/// The values of a strip's line that are summed down the columns, in whole vectors. The others repeat them.
fn summed_values(filter: &Filter, strip: &Strip) -> Range<usize> {
    let places = match filter.border {
        Border::Constant => 0..strip.columns.len() + filter.along_x.halo(),
        _ => strip.computed(),
    };
    let [first, end] = [places.start, places.end].map(|place| place * filter.shape().interleaved());
    first / MOST_LANES * MOST_LANES..end.next_multiple_of(MOST_LANES)
}

/// The rows of one strip of one plane.
struct Input<'a> {
    filter: &'a Filter,
    level: SimdLevel,
    place: Place<'a>,
    values: Range<usize>,
    /// From one line to the next.
    pitch: usize,
    /// Of the rows that the wanted outputs need. Others may not be in memory.
    places: Range<usize>,
}

impl Input<'_> {
    /// The row at `place`, from the image if it lies there as it is needed, or else in `line`.
    fn row<'b, R: Real>(&'b self, place: usize, line: &'b mut [R]) -> &'b [R] {
        let (Filter { along_x, along_y, border, .. }, Place { source, image, plane, strip }) =
            (self.filter, &self.place);
        let (input, constant) = (self.filter.reader.input(), R::from_f64(self.filter.constant));
        let y = place.clamp(self.places.start, self.places.end - 1) as isize - along_y.before as isize;
        let Some(y) = border.stored_row(source, y) else {
            line[self.values.clone()].fill(constant);
            return &line[self.values.clone()];
        };
        let (row, channels) = (source.row_bytes(*image, *plane, y), input.shape.interleaved());
        let first =
            (strip.columns.start * channels + self.values.start).checked_sub(along_x.before * channels);
        if input.dtype == R::DTYPE
            && let Some(values) =
                first.and_then(|first| cast_slice(row).get(first..first + self.values.len()))
        {
            return values;
        }
        if *border == Border::Constant {
            line[..strip.computed().start * channels].fill(constant);
            line[strip.computed().end * channels..self.values.end].fill(constant);
        }
        for (place, run) in &strip.runs {
            let bytes = &row[run.start * input.pixel_bytes()..run.end * input.pixel_bytes()];
            load_row(self.level, input.dtype, bytes, &mut line[place * channels..][..run.len() * channels]);
        }
        &line[self.values.clone()]
    }

    /// The rows from `place` on.
    fn ahead(&self, place: usize) -> Ahead {
        let (Place { source, image, plane, strip }, input) = (&self.place, self.filter.reader.input());
        let (held, column) =
            (source.held_rows(), strip.columns.start.saturating_sub(self.filter.along_x.before));
        let row = |place: usize| {
            let y = (place as isize - self.filter.along_y.before as isize).clamp(held.start, held.end - 1);
            source.row_bytes(*image, *plane, y)[column * input.pixel_bytes()..].as_ptr()
        };
        Ahead { rows: from_fn(|i| row(place + i)), piece_bytes: MOST_LANES * input.dtype.size() }
    }

    fn rows<'b, R: Real, const N: usize>(&'b self, places: [usize; N], lines: &'b mut [R]) -> [&'b [R]; N] {
        let mut lines = lines.chunks_mut(self.pitch);
        places.map(|place| self.row(place, lines.next().expect("there is a line for each row")))
    }
}

struct Down<'a, R> {
    input: Input<'a>,
    loaded: &'a mut [R],
    /// A line for the running sums, and then a ring of the latest blocks' totals.
    totals: &'a mut [R],
}

impl<R: Real> Down<'_, R> {
    /// Fills [`GROUP`] lines. Groups come in order. `outputs` are where their results will go.
    fn sum_group(
        &mut self,
        group: usize,
        is_first: bool,
        lines: &mut [R],
        outputs: [Ahead; GROUP / TOGETHER],
    ) {
        let (Input { filter, level, pitch, .. }, length) = (&self.input, self.input.values.len());
        let (level, pitch) = (*level, *pitch);
        let (window, weight) = (Window::of(&filter.along_y), R::from_f64(filter.along_y.taps[0]));
        let (first, nothing, one) = (group * GROUP, R::from_f64(-0.0), R::from_f64(1.0));
        if window.blocks == 0 {
            for (place, line) in (first..).zip(lines.chunks_exact_mut(pitch).take(GROUP)) {
                line.fill(nothing);
                for tap in 0..window.length {
                    add(level, weight, self.input.rows([place + tap], self.loaded), line);
                }
            }
            return;
        }

        let (sums, ring) = self.totals.split_at_mut(pitch);
        let slot = |block: usize| block % window.blocks * pitch..block % window.blocks * pitch + length;
        let (middle, last) = (group + 1..group + window.blocks, group + window.blocks);
        for block in middle.clone().filter(|_| is_first) {
            ring[slot(block)].fill(nothing);
            for start in (block * GROUP + window.offset..).step_by(TOGETHER).take(GROUP / TOGETHER) {
                let rows = self.input.rows::<R, TOGETHER>(from_fn(|i| start + i), self.loaded);
                add(level, weight, rows, &mut ring[slot(block)]);
            }
        }

        ring[slot(last)].fill(nothing);
        for (step, lines) in lines.chunks_exact_mut(TOGETHER * pitch).take(GROUP / TOGETHER).enumerate() {
            let start = last * GROUP + window.offset + step * TOGETHER;
            let ahead = self.input.ahead(start + GROUP);
            let rows = self.input.rows(from_fn(|i| start + i), self.loaded);
            with_simd!(level, simd => scan::<_, R, false>(simd, weight, rows, &mut ring[slot(last)], lines, ahead));
        }

        sums[..length].fill(nothing);
        for first in middle.clone().step_by(CHAIN) {
            let chain = &mut self.loaded[..length];
            chain.fill(nothing);
            for block in first..middle.end.min(first + CHAIN) {
                add(level, one, [&ring[slot(block)]], chain);
            }
            add(level, one, [chain], sums);
        }
        for place in (first + GROUP..first + GROUP + window.offset).rev() {
            add(level, weight, self.input.rows([place], self.loaded), sums);
        }
        for (step, lines) in lines[..GROUP * pitch].chunks_exact_mut(TOGETHER * pitch).enumerate().rev() {
            let ahead = outputs[step];
            let rows = self.input.rows(from_fn(|i| first + step * TOGETHER + i), self.loaded);
            with_simd!(level, simd => scan::<_, R, true>(simd, weight, rows, sums, lines, ahead));
        }
    }
}

/// Whole vectors of every level.
type Piece<R> = [R; MOST_LANES];

/// With one `count` for all rows, the loops over them need no checks.
#[inline(always)]
fn pieces<R, const N: usize>(rows: [&[R]; N], count: usize) -> [&[Piece<R>]; N] {
    let mut all = [&[][..]; N];
    for (pieces, row) in all.iter_mut().zip(rows) {
        *pieces = &row.as_chunks().0[..count];
    }
    all
}

#[inline(always)]
fn line_pieces<R>(lines: &mut [R], count: usize) -> [&mut [Piece<R>]; TOGETHER] {
    let (upper, lower) = lines.split_at_mut(lines.len() / 2);
    let ((a, b), (c, d)) = (upper.split_at_mut(upper.len() / 2), lower.split_at_mut(lower.len() / 2));
    [
        &mut a.as_chunks_mut().0[..count],
        &mut b.as_chunks_mut().0[..count],
        &mut c.as_chunks_mut().0[..count],
        &mut d.as_chunks_mut().0[..count],
    ]
}

/// Adds the weighted rows to `sums`, in order.
fn add<R: Real, const N: usize>(level: SimdLevel, weight: R, rows: [&[R]; N], sums: &mut [R]) {
    with_simd!(level, simd => {
        let count = rows[0].len() / MOST_LANES;
        let (rows, sums) = (pieces(rows, count), &mut sums.as_chunks_mut::<MOST_LANES>().0[..count]);
        for piece in 0..count {
            for x in (0..MOST_LANES).step_by(lanes_of::<_, R>(simd)) {
                let mut sum = Vector::load(simd, &sums[piece][x..]);
                for row in rows {
                    sum = Vector::load(simd, &row[piece][x..]).fma(weight, sum);
                }
                sum.store(&mut sums[piece][x..]);
            }
        }
    });
}

/// As [`add`], leaving in each row's line the sums before it. Or `BACK` from the last row, adding to each row's line
/// the sums that include it. Meanwhile it fetches `ahead`.
#[inline(always)]
fn scan<S: Simd, R: Real, const BACK: bool>(
    simd: S,
    weight: R,
    rows: [&[R]; TOGETHER],
    sums: &mut [R],
    lines: &mut [R],
    ahead: Ahead,
) {
    let count = rows[0].len() / MOST_LANES;
    let (rows, lines) = (pieces(rows, count), line_pieces(lines, count));
    let sums = &mut sums.as_chunks_mut::<MOST_LANES>().0[..count];
    for piece in 0..count {
        for row in ahead.rows {
            prefetch_early(row.wrapping_add(piece * ahead.piece_bytes));
        }
        for x in (0..MOST_LANES).step_by(Vector::<S, R>::LEN) {
            let mut sum = Vector::load(simd, &sums[piece][x..]);
            for turn in 0..TOGETHER {
                let number = if BACK { TOGETHER - 1 - turn } else { turn };
                let (line, before) = (&mut lines[number][piece][x..], sum);
                sum = Vector::load(simd, &rows[number][piece][x..]).fma(weight, sum);
                if BACK { sum + Vector::load(simd, line) } else { before }.store(line);
            }
            sum.store(&mut sums[piece][x..]);
        }
    }
}

/// Rows of an image that are needed soon. The processor does not foresee so many short runs.
#[derive(Clone, Copy)]
struct Ahead {
    rows: [*const u8; TOGETHER],
    piece_bytes: usize,
}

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

struct Across<'a, R> {
    window: Window,
    weight: R,
    channels: usize,
    strip: &'a Strip,
    /// Those that the lines hold.
    values: Range<usize>,
}

impl<R: Real> Across<'_, R> {
    /// Replaces the start of each of [`GROUP`] lines by its sums.
    #[inline(always)]
    fn of_lines<S: Simd>(&self, simd: S, lines: &mut [R], pitch: usize, buffers: [&mut [R]; 3]) {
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
