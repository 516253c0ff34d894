//! A set of addresses, kept short where they are evenly spaced.

use std::ops::Range;

use crate::Region;

/// Regions that are not empty, in order, each ending before the next begins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extent(Vec<Region>);

fn last_row(region: &Region) -> u64 {
    region.address + (region.rows - 1) * region.pitch
}

fn end(region: &Region) -> u64 {
    last_row(region) + region.width
}

/// The rows of a region that share a byte with a range, cut to it.
fn rows_within(region: &Region, range: Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
    let Region { address, width, rows, pitch } = *region;
    let first = range.start.checked_sub(address + width).map_or(0, |past| past / pitch.max(1) + 1);
    let starts = (first..rows).map(move |row| address + row * pitch);
    starts
        .take_while(move |&start| start < range.end)
        .map(move |start| start.max(range.start)..range.end.min(start + width))
}

impl From<Region> for Extent {
    fn from(region: Region) -> Extent {
        let is_packed = region.rows == 1 || region.pitch == region.width;
        Extent(vec![if is_packed {
            Region::linear(region.address, region.width * region.rows)
        } else {
            region
        }])
    }
}

impl Extent {
    /// The runs must be in order, and not overlap.
    pub fn from_runs(runs: impl Iterator<Item = Range<u64>>) -> Extent {
        let (mut extent, mut runs) = (Extent::default(), runs.peekable());
        while let Some(mut run) = runs.next() {
            while let Some(next) = runs.next_if(|next| next.start == run.end) {
                run.end = next.end;
            }
            extent.push(run);
        }
        extent
    }

    fn push(&mut self, run: Range<u64>) {
        let width = run.end - run.start;
        match self.0.last_mut().filter(|last| last.width == width) {
            Some(last) if last.rows == 1 => (last.rows, last.pitch) = (2, run.start - last.address),
            Some(last) if run.start == last_row(last) + last.pitch => last.rows += 1,
            _ => self.0.push(Region::linear(run.start, width)),
        }
    }

    /// From its first byte to the end of its last.
    pub fn hull(&self) -> Range<u64> {
        self.0.first().zip(self.0.last()).map_or(0..0, |(first, last)| first.address..end(last))
    }

    fn within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let regions = &self.0[self.0.partition_point(|region| end(region) <= range.start)..];
        let Range { start, end } = range;
        let near = regions.iter().take_while(move |region| region.address < end);
        near.flat_map(move |region| rows_within(region, start..end))
    }

    /// The runs of bytes that are in both, in order.
    pub fn common<'a>(&'a self, other: &'a Extent) -> impl Iterator<Item = Range<u64>> + 'a {
        let [own, others] = [self, other].map(Extent::hull);
        let both = own.start.max(others.start)..own.end.min(others.end);
        let (short, long) =
            if own.end - own.start < others.end - others.start { (self, other) } else { (other, self) };
        let candidates = (!both.is_empty()).then(|| short.within(both));
        candidates.into_iter().flatten().flat_map(|run| long.within(run))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn common_bytes_are_those_of_both(masks: [u64; 2], periods in [1..64u64, 1..64u64]) {
            let holds = |side: usize, byte: u64| masks[side] >> (byte % periods[side]) & 1 != 0;
            let [one, other] = [0, 1].map(|side| {
                Extent::from_runs((5..300).filter(|&byte| holds(side, byte)).map(|byte| byte..byte + 1))
            });
            let expected: Vec<u64> = (5..300).filter(|&byte| holds(0, byte) && holds(1, byte)).collect();
            prop_assert_eq!(one.common(&other).flatten().collect::<Vec<_>>(), expected);
        }
    }
}
