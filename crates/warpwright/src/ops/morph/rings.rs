//! Which rows of each level a walk down the image keeps.

use std::ops::Range;

use super::element::{Layer, Tap};

pub(super) struct Rings {
    /// The offsets along y of the input's rows whose extreme level 0 is.
    pub input_rows: Vec<isize>,
    /// The last is that of the results, which has no rows.
    pub levels: Vec<Ring>,
}

impl Rings {
    /// If it `may_fold`, a first pass that only goes down is done as the input is read, which spares copying that.
    pub fn new(layer: &Layer, may_fold: bool) -> Self {
        let (first, later) = layer.passes.split_first().expect("a layer has a pass");
        let is_first_alone = !later.is_empty() && later.iter().flatten().all(|tap| tap.level > 0);
        if !(may_fold && is_first_alone && first.iter().all(|tap| tap.offset[1] == 0)) {
            return Self { input_rows: vec![0], levels: Ring::of_levels(layer) };
        }
        let lowered = |taps: &Vec<Tap>| taps.iter().map(|&tap| Tap { level: tap.level - 1, ..tap }).collect();
        let levels = Ring::of_levels(&Layer { passes: later.iter().map(lowered).collect(), ..layer.clone() });
        Self { input_rows: first.iter().map(|tap| tap.offset[0] as isize).collect(), levels }
    }

    pub fn rows(&self) -> usize {
        self.levels.last().map_or(0, |results| results.rows.end)
    }
}

/// Where a level's rows are kept, and what they are made of.
pub(super) struct Ring {
    /// The rows and columns around the results that it is needed for. It runs so many rows ahead of them.
    pub margin: [usize; 2],
    pub rows: Range<usize>,
    pub reads: Vec<Read>,
}

/// A tap: its level, how many rows that has made since, and the first pixel.
pub(super) struct Read {
    pub level: usize,
    pub age: usize,
    pub column: usize,
}

impl Ring {
    fn of_levels(layer: &Layer) -> Vec<Self> {
        let margins = layer.margins();
        let reads = |(taps, own): (&Vec<Tap>, &[usize; 2])| {
            Vec::from_iter(taps.iter().map(|&Tap { level, offset: [down, across] }| {
                let [rows, columns] = [0, 1].map(|axis| (margins[level as usize][axis] - own[axis]) as i32);
                Read {
                    level: level as usize,
                    age: (rows - down) as usize,
                    column: (columns + across) as usize,
                }
            }))
        };
        let reads =
            Vec::from_iter([Vec::new()].into_iter().chain(layer.passes.iter().zip(&margins[1..]).map(reads)));
        let mut rows = vec![0; margins.len()];
        reads.iter().flatten().for_each(|read| rows[read.level] = rows[read.level].max(read.age + 1));
        let mut end = 0;
        let ring = |((margin, rows), reads)| {
            end += rows;
            Self { margin, rows: end - rows..end, reads }
        };
        margins.into_iter().zip(rows).zip(reads).map(ring).collect()
    }

    /// The row that was made so many steps before the `newest`.
    pub fn before(&self, newest: usize, age: usize) -> usize {
        if newest >= self.rows.start + age { newest - age } else { newest + self.rows.len() - age }
    }
}
