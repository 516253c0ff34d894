//! Sums down a strip's columns, whole runs of a row at a time.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::cast_slice;

use super::super::{CHAIN, GROUP, Window};
use crate::Border;
use crate::ops::convolve::Filter;
use crate::ops::convolve::strip::Place;
use crate::simd::{MOST_LANES, Real, Simd, SimdLevel, Vector, lanes_of, load_row, prefetch_early, with_simd};

/// Rows whose terms join a sum while it is in a register.
pub(super) const TOGETHER: usize = 4;

/// The rows of one strip of one plane.
pub(super) struct Input<'a> {
    pub filter: &'a Filter,
    pub level: SimdLevel,
    pub place: Place<'a>,
    pub values: Range<usize>,
    /// From one line to the next.
    pub pitch: usize,
    /// Of the rows that the wanted outputs need. Others may not be in memory.
    pub places: Range<usize>,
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

pub(super) struct Down<'a, R> {
    pub input: Input<'a>,
    pub loaded: &'a mut [R],
    /// A line for the running sums, and then a ring of the latest blocks' totals.
    pub totals: &'a mut [R],
}

impl<R: Real> Down<'_, R> {
    /// Fills [`GROUP`] lines. Groups come in order. `outputs` are where their results will go.
    pub fn sum_group(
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
pub(super) struct Ahead {
    pub rows: [*const u8; TOGETHER],
    pub piece_bytes: usize,
}
