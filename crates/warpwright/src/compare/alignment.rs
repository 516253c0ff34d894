//! Finds the block size whose edges best explain where runs start and end.

use std::collections::{BTreeMap, BTreeSet};

const LARGEST_BLOCK: usize = 1024;
/// The share of the runs that a block size must explain.
const LEAST_SHARE: f64 = 0.9;
/// The natural logarithm of the odds against chance that a power of two must reach.
const LEAST_EVIDENCE: f64 = 9.0;
/// Other sizes are many, and seldom used, so they need this much more.
const ODD_SIZE_HANDICAP: f64 = 6.0;
/// A stripe puts many runs at one edge, which is little more evidence than one run is.
const MOST_WEIGHT: u64 = 3;
/// More places add time but no certainty.
const MOST_PLACES: usize = 2048;

/// The direction in which blocks repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// Along a row.
    Columns,
    /// Down the image. The runs are then bands of rows that hold differences.
    Rows,
    /// Through the pixels in reading order, regardless of rows.
    Memory,
}

/// The part of a run that lines up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunEnd {
    /// Where it starts.
    Start,
    /// Where it stops.
    End,
    /// Both.
    Both,
}

/// Runs that start or end at the edges of blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// The direction in which the blocks repeat.
    pub direction: Direction,
    /// Their size in pixels.
    pub block: usize,
    /// The part of the runs that lines up.
    pub end: RunEnd,
    /// How many pixels from an edge it may be; zero is exactly on it.
    pub reach: usize,
    /// The share of the runs for which that holds.
    pub share: f64,
}

/// How many runs start, and how many end, at each place along one direction.
#[derive(Default)]
pub(super) struct Edges {
    starts: BTreeMap<usize, u64>,
    ends: BTreeMap<usize, u64>,
}

impl Edges {
    pub fn start(&mut self, place: usize, runs: u64) {
        *self.starts.entry(place).or_default() += runs;
    }

    pub fn end(&mut self, place: usize, runs: u64) {
        *self.ends.entry(place).or_default() += runs;
    }

    pub fn alignment(&self, direction: Direction, width: usize) -> Option<Alignment> {
        let places = |runs: &BTreeMap<usize, u64>| -> Vec<_> {
            runs.iter().take(MOST_PLACES).map(|(&place, &runs)| (place, runs)).collect()
        };
        let (starts, ends) = (places(&self.starts), places(&self.ends));
        let both =
            if starts.is_empty() || ends.is_empty() { Vec::new() } else { [&starts[..], &ends].concat() };
        let parts = [(RunEnd::Start, starts), (RunEnd::End, ends), (RunEnd::Both, both)];
        // In memory, a block that divides the width only repeats what the columns say.
        let is_telling = |block: &usize| direction != Direction::Memory || !width.is_multiple_of(*block);
        let fits = parts.iter().flat_map(|(end, places)| {
            (4..=LARGEST_BLOCK).filter(is_telling).filter_map(move |block| {
                let (evidence, reach, share) = fit(places, block)?;
                Some((evidence, Alignment { direction, block, end: *end, reach, share }))
            })
        });
        fits.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, alignment)| alignment)
    }
}

/// The evidence, the reach and the share of the runs, if blocks of this size explain the places.
fn fit(places: &[(usize, u64)], block: usize) -> Option<(f64, usize, f64)> {
    let distance = |place: usize| (place % block).min(block - place % block);
    let mut runs_at = vec![0; block / 2 + 1];
    places.iter().for_each(|&(place, runs)| runs_at[distance(place)] += runs);
    let all_runs = runs_at.iter().sum::<u64>() as f64;
    let mut share = 0.0;
    let reach = runs_at[..=block / 6].iter().position(|&runs| {
        share += runs as f64 / all_runs;
        share >= LEAST_SHARE
    })?;
    let (mut runs_by_edge, mut offsets) = (BTreeMap::<usize, u64>::new(), BTreeSet::new());
    for &(place, runs) in places.iter().filter(|(place, _)| distance(*place) <= reach) {
        *runs_by_edge.entry((place + reach) / block).or_default() += runs;
        offsets.insert(place % block);
    }
    // The image's own first edge is no block's doing.
    runs_by_edge.remove(&0);
    let weight: u64 = runs_by_edge.values().map(|&runs| runs.min(MOST_WEIGHT)).sum();
    let offsets = offsets.len() as f64;
    // Offsets that were picked to fit the places explain that much less.
    let freedom = offsets * ((2 * reach + 1) as f64).ln();
    let handicap = if block.is_power_of_two() { 0.0 } else { ODD_SIZE_HANDICAP };
    let evidence = weight as f64 * (block as f64 / offsets).ln() - freedom - handicap;
    // Any one place is at the edge of some block.
    (runs_by_edge.len() > 1 && evidence >= LEAST_EVIDENCE).then_some((evidence, reach, share.min(1.0)))
}
