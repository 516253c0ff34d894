//! One pass over two results, row by row.

use super::alignment::{Direction, Edges};
use super::{Comparison, Difference, DifferenceMap, PixelRun, Signs, Tolerance};
use crate::image::{Convert, with_element};
use crate::{Image, Shape};

const MAP_SIDE: usize = 512;
const LISTED_RUNS: usize = 4096;

pub(super) struct Tally {
    shape: Shape,
    tolerance: Tolerance,
    found: Comparison,
    total_size: f64,
    columns: Edges,
    rows: Edges,
    memory: Edges,
    runs_in_row_above: u64,
}

impl Signs {
    fn count(&mut self, a: f64, b: f64) {
        *match b.partial_cmp(&a) {
            Some(std::cmp::Ordering::Greater) => &mut self.higher,
            Some(_) => &mut self.lower,
            None => &mut self.nan,
        } += 1;
    }
}

impl Tally {
    pub fn new(shape: Shape, tolerance: Tolerance) -> Self {
        let (rows, columns) = (shape.height.min(MAP_SIDE), shape.width.min(MAP_SIDE));
        let found = Comparison {
            values: shape.values() as u64,
            by_channel: vec![0; shape.channels],
            map: DifferenceMap { rows, columns, cells: vec![Signs::default(); rows * columns] },
            ..Comparison::default()
        };
        let [columns, rows, memory] = Default::default();
        Self { shape, tolerance, found, total_size: 0.0, columns, rows, memory, runs_in_row_above: 0 }
    }

    /// Takes the next strips, which are in host memory.
    pub fn add(&mut self, first_image: usize, first_row: usize, a: &Image, b: &Image) {
        let shape = a.shape();
        let [mut row_a, mut row_b] = [(); 2].map(|()| vec![0.0; shape.width * shape.channels]);
        for image in 0..shape.batch {
            for row in 0..shape.height {
                interleaved_row(a, image, row, &mut row_a);
                interleaved_row(b, image, row, &mut row_b);
                self.add_row(first_image + image, first_row + row, &row_a, &row_b);
            }
        }
    }

    fn add_row(&mut self, image: usize, row: usize, a: &[f64], b: &[f64]) {
        let Shape { width, channels, .. } = self.shape;
        let runs_before = self.found.runs;
        let mut run: Option<PixelRun> = None;
        for (index, (&a, &b)) in a.iter().zip(b).enumerate().filter(|(_, (a, b))| a != b) {
            if self.tolerance.accepts(a, b) {
                self.found.largest_tolerated = self.found.largest_tolerated.max((a - b).abs());
                continue;
            }
            let column = index / channels;
            self.add_value(Difference { image, row, column, channel: index % channels, a, b });
            if let Some(ended) = run.take_if(|run| run.column + run.length < column) {
                self.add_run(ended);
            }
            let run = run.get_or_insert(PixelRun { image, row, column, length: 0 });
            run.length = column + 1 - run.column;
        }
        if let Some(last) = run {
            self.add_run(last);
            self.found.rows += 1;
            self.found.whole_rows += u64::from(last.length == width);
        }
        let runs = self.found.runs - runs_before;
        match (std::mem::replace(&mut self.runs_in_row_above, runs), runs) {
            (0, 1..) if row > 0 => self.rows.start(row, runs),
            (above @ 1.., 0) if row > 0 => self.rows.end(row, above),
            _ => {}
        }
    }

    fn add_value(&mut self, difference: Difference) {
        let (Difference { row, column, channel, a, b, .. }, found) = (difference, &mut self.found);
        let Shape { height, width, .. } = self.shape;
        found.differing += 1;
        found.by_channel[channel] += 1;
        found.signs.count(a, b);
        let map = &mut found.map;
        map.cells[row * map.rows / height * map.columns + column * map.columns / width].count(a, b);
        found.first.get_or_insert(difference);
        let from_border = row.min(column).min(height - 1 - row).min(width - 1 - column);
        found.border_reach = found.border_reach.max(from_border + 1);
        let size = (a - b).abs();
        if !size.is_nan() {
            self.total_size += size;
            if found.largest.is_none_or(|largest| size > (largest.a - largest.b).abs()) {
                found.largest = Some(difference);
            }
        }
    }

    fn add_run(&mut self, run: PixelRun) {
        let (found, end) = (&mut self.found, run.column + run.length);
        found.runs += 1;
        *found.run_lengths.entry(run.length).or_default() += 1;
        let row_start = (found.first_runs.len() < LISTED_RUNS).then(|| {
            found.first_runs.push(run);
            (run.image * self.shape.height + run.row) * self.shape.width
        });
        // A run that the image's own edge cuts says nothing about blocks.
        if run.column > 0 {
            self.columns.start(run.column, 1);
            row_start.inspect(|row_start| self.memory.start(row_start + run.column, 1));
        }
        if end < self.shape.width {
            self.columns.end(end, 1);
            row_start.inspect(|row_start| self.memory.end(row_start + end, 1));
        }
    }

    pub fn finish(self) -> Comparison {
        let width = self.shape.width;
        let across = self
            .columns
            .alignment(Direction::Columns, width)
            .or_else(|| self.memory.alignment(Direction::Memory, width));
        let alignments = across.into_iter().chain(self.rows.alignment(Direction::Rows, width)).collect();
        let numbers = self.found.signs.higher + self.found.signs.lower;
        Comparison { alignments, mean_size: self.total_size / numbers.max(1) as f64, ..self.found }
    }
}

fn interleaved_row(strip: &Image, image: usize, row: usize, out: &mut [f64]) {
    let (source, planes) = (strip.source(), strip.shape().planes());
    for plane in 0..planes {
        let places = out[plane..].iter_mut().step_by(planes);
        with_element!(strip.dtype(), T => {
            places.zip(source.row::<T>(image, plane, row as isize)).for_each(|(out, value)| *out = value.to_f64());
        });
    }
}
