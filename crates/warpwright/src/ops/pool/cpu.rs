//! Pooling on the CPU, a stretch of one output row at a time: first down the window's rows, then across.
//! Small windows of wide pixels take both ways in one pass.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::runs::{combine, fill_neutral, gather, tracker};
use super::wide::{WIDE_BYTES, WideWindows};
use super::{PoolOp, PoolPart};
use crate::DType;
use crate::image::{Region, Source, Target};
use crate::simd::{Aligned, Real, SimdLevel, load_row, store_row, with_simd};

/// A stretch reads about this much of each input row, so that its buffers stay in the nearest cache.
const STRETCH_BYTES: usize = 8 << 10;
/// Larger windows take fewer operations in two passes.
const MOST_IN_ONE_PASS: usize = 16;

pub(super) fn pool(pool: &PoolPart, level: SimdLevel, source: &Source, target: &mut Target) {
    let (Region { images, rows, columns }, input) = (target.region().clone(), source.format());
    let (working, channels) = (pool.working_type(input.dtype), input.shape.interleaved());
    let pooler = Pooler { pool, level, source, working, channels, pixel_bytes: channels * working.size() };
    let length =
        (STRETCH_BYTES / pooler.pixel_bytes).max(pool.x.most_pixels()).div_ceil(pool.x.stride as usize);
    let stretches =
        columns.clone().step_by(length).map(|first| pooler.stretch(first..columns.end.min(first + length)));
    let (stretches, mut buffers) = (Vec::from_iter(stretches), Buffers::default());
    let output_pixel_bytes = target.format().pixel_bytes();

    for (image, plane) in images.flat_map(|image| (0..input.shape.planes()).map(move |plane| (image, plane)))
    {
        let slices = &pool.images(image);
        for y in rows.clone() {
            let mut row = target.row_bytes(image, plane, y);
            for stretch in &stretches {
                let output;
                (output, row) = row.split_at_mut(stretch.outputs.len() * output_pixel_bytes);
                let place = Place { slices, plane, y, stretch };
                match pool.indices {
                    true => pooler.indices(&place, &mut buffers, output),
                    false => pooler.values(&place, &mut buffers, output),
                }
            }
        }
    }
}

/// Some neighbouring columns of the output.
struct Stretch {
    outputs: Range<usize>,
    inputs: Range<usize>,
    taps: Vec<Tap>,
    /// For a mean, how many columns each value's window has in the image.
    widths: Vec<i32>,
    /// For whole windows: [`WideWindows::columns`].
    windows: Vec<(usize, usize)>,
}

/// One column of the windows, where it lies in the image. Pixels count from the start of the stretch.
struct Tap {
    number: i64,
    first_input: usize,
    outputs: Range<usize>,
}

/// A row of one of the input's images: the image, and then the row.
type Line = (usize, usize);

struct Place<'a> {
    /// The input's images that the windows lie in.
    slices: &'a [usize],
    plane: usize,
    y: usize,
    stretch: &'a Stretch,
}

#[derive(Default)]
struct Buffers {
    converted: Buffer,
    columns: Buffer,
    gathered: Buffer,
    results: Buffer,
    steps: Vec<i64>,
}

/// Keeps its bytes unless it has to grow.
#[derive(Default)]
struct Buffer(Aligned<u8>);

impl Buffer {
    fn take(&mut self, bytes: usize) -> &mut [u8] {
        if self.0.len() < bytes {
            self.0 = Aligned::zeros(bytes);
        }
        &mut self.0[..bytes]
    }
}

struct Pooler<'a> {
    pool: &'a PoolPart,
    level: SimdLevel,
    source: &'a Source<'a>,
    working: DType,
    channels: usize,
    /// In the working type.
    pixel_bytes: usize,
}

impl<'a> Pooler<'a> {
    fn stretch(&self, outputs: Range<usize>) -> Stretch {
        let (x, first) = (&self.pool.x, outputs.start);
        let inputs = x.inputs(outputs.clone());
        let taps = x.taps(outputs.clone()).filter_map(|number| {
            let reached =
                Some(x.outputs_at(number, outputs.clone())).filter(|reached| !reached.is_empty())?;
            let first_input = x.position(reached.start, number) as usize - inputs.start;
            Some(Tap { number, first_input, outputs: reached.start - first..reached.end - first })
        });
        let widths = outputs.clone().filter(|_| self.pool.op == PoolOp::Mean);
        let widths =
            widths.flat_map(|output| std::iter::repeat_n(x.pixels(output).count() as i32, self.channels));
        let windows = outputs.clone().filter(|_| self.takes_whole_windows()).map(|output| {
            let first = x.pixels(output).next().expect("every window holds a pixel");
            ((first - inputs.start) * self.pixel_bytes, x.pixels(output).count())
        });
        Stretch {
            taps: taps.collect(),
            widths: widths.collect(),
            windows: windows.collect(),
            outputs,
            inputs,
        }
    }

    fn bytes(&self, pixels: &Range<usize>) -> Range<usize> {
        pixels.start * self.pixel_bytes..pixels.end * self.pixel_bytes
    }

    /// The input's rows in the windows.
    fn lines(&self, place: &Place) -> impl Iterator<Item = Line> {
        let rows = self.pool.y.pixels(place.y);
        place.slices.iter().flat_map(move |&image| rows.clone().map(move |row| (image, row)))
    }

    /// The stretch's part of an input row, as it is stored.
    fn stored(&self, place: &Place, (image, row): Line) -> &'a [u8] {
        let (inputs, pixel_bytes) = (&place.stretch.inputs, self.source.format().pixel_bytes());
        &self.source.row_bytes(image, place.plane, row as isize)
            [inputs.start * pixel_bytes..inputs.end * pixel_bytes]
    }

    /// The same in the working type.
    fn input<'b>(&self, place: &Place, row: Line, buffer: &'b mut Buffer) -> &'b [u8]
    where
        'a: 'b,
    {
        let (stored, dtype) = (self.stored(place, row), self.source.format().dtype);
        if dtype == self.working {
            return stored;
        }
        let values = buffer.take(self.bytes(&place.stretch.inputs).len());
        match self.working {
            DType::F32 => load_row::<f32>(self.level, dtype, stored, cast_slice_mut(values)),
            _ => load_row::<f64>(self.level, dtype, stored, cast_slice_mut(values)),
        }
        values
    }

    /// The pixels of `row` under one tap, side by side.
    fn under<'b>(&self, tap: &Tap, row: &'b [u8], buffer: &'b mut Buffer) -> &'b [u8] {
        let (from, bytes) = (&row[tap.first_input * self.pixel_bytes..], self.bytes(&tap.outputs).len());
        if self.pool.x.stride == 1 || tap.outputs.len() == 1 {
            return &from[..bytes];
        }
        let packed = buffer.take(bytes);
        gather(self.level, from, self.pixel_bytes, self.pool.x.stride as usize, packed);
        packed
    }

    fn combine(&self, into: &mut [u8], first: Option<&[u8]>, second: &[u8]) {
        combine(self.level, self.pool.op, self.working, into, first, second);
    }

    /// Whether whole windows are combined in one pass, which keeps memory busy all the time.
    fn takes_whole_windows(&self) -> bool {
        self.pixel_bytes >= WIDE_BYTES
            && self.source.format().dtype == self.working
            && self.pool.most_slices() * self.pool.y.most_pixels() * self.pool.x.most_pixels()
                <= MOST_IN_ONE_PASS
    }

    fn whole_windows(&self, place: &Place, results: &mut [u8]) {
        let (mut rows, mut count) = ([&[][..]; MOST_IN_ONE_PASS], 0);
        for line in self.lines(place) {
            rows[count] = self.stored(place, line);
            count += 1;
        }
        let rows = &rows[..count];
        let (step, columns) = (self.pool.x.dilation as usize * self.pixel_bytes, &place.stretch.windows);
        let windows = WideWindows { rows, columns, step, pixel_bytes: self.pixel_bytes };
        windows.combine(self.level, self.pool.op, self.working, results);
    }

    /// Combines the window's rows.
    fn down<'b>(&self, place: &Place, converted: &mut Buffer, columns: &'b mut Buffer) -> &'b [u8]
    where
        'a: 'b,
    {
        let mut rows = self.lines(place);
        let top = rows.next().expect("every window holds a pixel");
        let Some(second) = rows.next() else { return self.input(place, top, columns) };
        let bytes = self.bytes(&place.stretch.inputs).len();
        let top = match self.source.format().dtype == self.working {
            true => Some(self.stored(place, top)),
            false => {
                self.input(place, top, columns);
                None
            }
        };
        let columns = columns.take(bytes);
        self.combine(columns, top, self.input(place, second, converted));
        rows.for_each(|row| self.combine(columns, None, self.input(place, row, converted)));
        columns
    }

    /// Combines the window's columns.
    fn across(&self, stretch: &Stretch, columns: &[u8], gathered: &mut Buffer, results: &mut [u8]) {
        let first = &stretch.taps[0];
        let reached = self.bytes(&first.outputs);
        fill_neutral(self.pool.op, self.working, &mut results[..reached.start]);
        fill_neutral(self.pool.op, self.working, &mut results[reached.end..]);
        let from = &columns[first.first_input * self.pixel_bytes..];
        gather(self.level, from, self.pixel_bytes, self.pool.x.stride as usize, &mut results[reached]);
        for tap in &stretch.taps[1..] {
            self.combine(&mut results[self.bytes(&tap.outputs)], None, self.under(tap, columns, gathered));
        }
    }

    fn values(&self, place: &Place, buffers: &mut Buffers, output: &mut [u8]) {
        let Buffers { converted, columns, gathered, results, .. } = buffers;
        let mut combine = |results: &mut [u8]| match self.takes_whole_windows() {
            true => self.whole_windows(place, results),
            false => self.across(place.stretch, self.down(place, converted, columns), gathered, results),
        };
        if self.pool.op != PoolOp::Mean && self.source.format().dtype == self.working {
            return combine(output);
        }
        let results = results.take(self.bytes(&place.stretch.outputs).len());
        combine(results);
        match self.working {
            DType::F32 => self.store::<f32>(place, cast_slice_mut(results), output),
            _ => self.store::<f64>(place, cast_slice_mut(results), output),
        }
    }

    fn store<R>(&self, place: &Place, results: &mut [R], output: &mut [u8])
    where
        R: Real + std::ops::Div<Output = R>,
    {
        let height = (place.slices.len() * self.pool.y.pixels(place.y).count()) as f64;
        with_simd!(self.level, _simd => for (result, &width) in results.iter_mut().zip(&place.stretch.widths) {
            *result = *result / R::from_f64(height * f64::from(width));
        });
        store_row(self.level, results, self.source.format().dtype, output);
    }

    /// Visits the taps in reading order. A step is the distance, as an index, from a window's corner.
    fn indices(&self, place: &Place, buffers: &mut Buffers, output: &mut [u8]) {
        let (PoolPart { op, y, x, whole_width, .. }, stretch) = (self.pool, place.stretch);
        let Buffers { converted, gathered, results, steps, .. } = buffers;
        let (best, track) = (results.take(self.bytes(&stretch.outputs).len()), tracker(*op, self.working));
        let step = |row: usize, tap: &Tap| (y.origin + row as i64) * whole_width + tap.number * x.dilation;
        let values = |tap: &Tap| tap.outputs.start * self.channels..tap.outputs.end * self.channels;

        // A window of nothing but the neutral value keeps its first pixel.
        fill_neutral(*op, self.working, best);
        steps.resize(stretch.outputs.len() * self.channels, 0);
        let top = y.pixels(place.y).next().expect("every window holds a pixel");
        stretch.taps.iter().rev().for_each(|tap| steps[values(tap)].fill(step(top, tap)));
        for row in y.pixels(place.y) {
            let input = self.input(place, (place.slices[0], row), converted);
            for tap in &stretch.taps {
                let (best, steps) = (&mut best[self.bytes(&tap.outputs)], &mut steps[values(tap)]);
                track(self.level, best, steps, self.under(tap, input, gathered), step(row, tap));
            }
        }
        for (pixel, column) in steps.chunks_exact_mut(self.channels).zip(stretch.outputs.clone()) {
            pixel.iter_mut().for_each(|step| *step += x.origin + x.position(column, 0));
        }
        match output.len() == size_of_val(&steps[..]) {
            true => cast_slice_mut::<u8, f64>(output)
                .iter_mut()
                .zip(&*steps)
                .for_each(|(to, &index)| *to = index as f64),
            false => cast_slice_mut::<u8, i32>(output)
                .iter_mut()
                .zip(&*steps)
                .for_each(|(to, &index)| *to = index as i32),
        }
    }
}
