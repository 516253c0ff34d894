//! Large windows on the CPU. A tile's values are sorted once. A window is then a set of ranks, a bit for each,
//! of which a step changes one edge; and its median is near the last one.

use super::Stage;
use super::cpu::Tile;
use crate::simd::{SimdLevel, with_simd};
use crate::stage::keys::Key;

const WORD: usize = u64::BITS as usize;

pub(super) struct Ranks<K> {
    /// Each key with its place in the tile, and room to sort them.
    sorted: Vec<(K, u32)>,
    unsorted: Vec<(K, u32)>,
    /// By place.
    ranks: Vec<u32>,
    members: Vec<u64>,
}

impl<K: Key> Ranks<K> {
    pub fn new() -> Self {
        Self { sorted: Vec::new(), unsorted: Vec::new(), ranks: Vec::new(), members: Vec::new() }
    }

    /// Rows and columns. In a small tile most values are halo, and in a large one a window's ranks lie far apart.
    pub fn outputs_in_a_tile(stage: &Stage) -> [usize; 2] {
        let [_, height, width] = stage.sides();
        [height, width].map(|side| (4 * side).clamp(8, 256))
    }

    pub fn medians(&mut self, stage: &Stage, level: SimdLevel, tile: &Tile<K>, medians: &mut [K]) {
        for channel in 0..tile.channels {
            let keys = tile.keys[channel..].iter().step_by(tile.channels).take(tile.sides.iter().product());
            self.rank(keys.copied());
            with_simd!(level, _simd => self.walk(stage, tile, &mut medians[channel..]));
        }
    }

    /// A radix sort, from the lowest byte up.
    fn rank(&mut self, keys: impl Iterator<Item = K>) {
        self.sorted.clear();
        self.sorted.extend(keys.zip(0..));
        self.unsorted.resize(self.sorted.len(), (K::ZERO, 0));
        for byte in 0..size_of::<K>() {
            std::mem::swap(&mut self.sorted, &mut self.unsorted);
            let digit = |key: K| usize::from((key.into() >> (8 * byte)) as u8);
            let mut places = [0; 256];
            self.unsorted.iter().for_each(|&(key, _)| places[digit(key)] += 1);
            places.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            for &entry in &self.unsorted {
                let place = &mut places[digit(entry.0)];
                self.sorted[*place] = entry;
                *place += 1;
            }
        }
        self.ranks.resize(self.sorted.len(), 0);
        (0..).zip(&self.sorted).for_each(|(rank, &(_, place))| self.ranks[place as usize] = rank);
    }

    /// Goes down one column of outputs and up the next, so that most steps change whole rows of the window.
    #[inline(always)]
    fn walk(&mut self, stage: &Stage, tile: &Tile<K>, medians: &mut [K]) {
        let ([depth, height, width], [rows, columns]) = (stage.sides(), tile.outputs);
        let (ranks, pitch, area) = (&self.ranks[..], tile.sides[2], tile.sides[1] * tile.sides[2]);
        self.members.clear();
        self.members.resize(ranks.len().div_ceil(WORD), 0);
        let mut window = Window { members: &mut self.members, word: 0, below: 0 };
        let row = |z: usize, y: usize, x: usize| &ranks[z * area + y * pitch + x..][..width];
        let lines = |top: usize| (0..depth).flat_map(move |z| (top..top + height).map(move |y| (z, y)));

        for (z, y) in lines(0) {
            row(z, y, 0).iter().for_each(|&rank| window.below += window.toggle(rank));
        }
        let mut y = 0;
        for x in 0..columns {
            if x > 0 {
                lines(y)
                    .for_each(|(z, y)| window.exchange(&row(z, y, x - 1)[..1], &row(z, y, x)[width - 1..]));
            }
            for step in 0..rows {
                if step > 0 {
                    let (leaving, entering, next) =
                        if x % 2 == 0 { (y, y + height, y + 1) } else { (y + height - 1, y - 1, y - 1) };
                    (0..depth).for_each(|z| window.exchange(row(z, leaving, x), row(z, entering, x)));
                    y = next;
                }
                medians[(y * columns + x) * tile.channels] = self.sorted[window.member(stage.values() / 2)].0;
            }
        }
    }
}

struct Window<'a> {
    members: &'a mut [u64],
    /// Where the last median was, and how many members lie in the words before it.
    word: usize,
    below: usize,
}

impl Window<'_> {
    /// Returns 1 if the rank counts towards `below`.
    #[inline(always)]
    fn toggle(&mut self, rank: u32) -> usize {
        let word = rank as usize / WORD;
        self.members[word] ^= 1 << (rank as usize % WORD);
        usize::from(word < self.word)
    }

    #[inline(always)]
    fn exchange(&mut self, leaving: &[u32], entering: &[u32]) {
        let mut below = self.below;
        for (&leaving, &entering) in leaving.iter().zip(entering) {
            below = below + self.toggle(entering) - self.toggle(leaving);
        }
        self.below = below;
    }

    /// The rank that has `count` members below it.
    #[inline(always)]
    fn member(&mut self, count: usize) -> usize {
        let members_in = |word: usize| self.members[word].count_ones() as usize;
        while self.below > count {
            self.word -= 1;
            self.below -= members_in(self.word);
        }
        while self.below + members_in(self.word) <= count {
            self.below += members_in(self.word);
            self.word += 1;
        }
        let rest = (self.below..count).fold(self.members[self.word], |bits, _| bits & (bits - 1));
        self.word * WORD + rest.trailing_zeros() as usize
    }
}
