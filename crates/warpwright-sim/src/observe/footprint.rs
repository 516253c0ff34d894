//! Which bytes of global memory each instruction has used, whatever the thread: one bit for each.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::hash::Map;
use crate::ir::Program;
use crate::memory::extent::Extent;
use crate::memory::spread::Spread;

const WORDS: usize = 8;
const PAGE: usize = 64 * WORDS;
const NONE: u32 = u32::MAX;

type Bits = [u64; WORDS];
/// A buffer's address, and the number of a page within it.
type Page = (u64, u64);

/// A point that stands for the instructions like it; whether it writes; and whether it ran before its launch had
/// waited for the previous one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct User(u32);

impl User {
    #[inline(always)]
    pub fn new(program: &Program, point: u32, is_early: bool) -> User {
        let point = &program.points[point as usize];
        User(point.family << 2 | u32::from(is_early) << 1 | u32::from(point.writes()))
    }

    #[inline(always)]
    pub fn point(self) -> u32 {
        self.0 >> 2
    }

    pub fn is_early(self) -> bool {
        self.0 & 2 != 0
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self.0 & 1 != 0
    }
}

/// One user's bytes in one page.
struct Stain {
    user: User,
    /// The page's next stain.
    next: u32,
    bits: Bits,
}

#[derive(Default)]
pub struct Footprint {
    /// The first stain of each page.
    pages: Map<Page, u32>,
    stains: Vec<Stain>,
}

/// Sets a range of bits, and returns whether any was set already.
#[inline(always)]
fn set_bits(bits: &mut Bits, range: Range<usize>) -> bool {
    let (first, last) = (range.start / 64, (range.end - 1) / 64);
    let mut repeated = 0;
    for word in first..=last {
        let from = if word == first { u64::MAX << (range.start % 64) } else { u64::MAX };
        let mask = if word == last { from & u64::MAX >> (63 - (range.end - 1) % 64) } else { from };
        repeated |= bits[word % WORDS] & mask;
        bits[word % WORDS] |= mask;
    }
    repeated != 0
}

impl Footprint {
    /// Adds an access, and names each user, its own included, with which it shares a byte that one of them writes.
    #[inline(always)]
    pub fn add(
        &mut self,
        user: User,
        buffer: u64,
        spread: &Spread,
        lanes: u32,
        mut conflict: impl FnMut(User),
    ) {
        let distinct = spread.without_repeats(lanes);
        let (mut page, mut bits, mut repeats) = (None, [0; WORDS], distinct != lanes);
        for run in spread.runs(distinct) {
            for number in run.start / PAGE..=(run.end - 1) / PAGE {
                if let Some(done) = page.replace(number).filter(|&done| done != number) {
                    self.stain((buffer, done as u64), user, &std::mem::take(&mut bits), &mut conflict);
                }
                let start = number * PAGE;
                repeats |= set_bits(&mut bits, run.start.max(start) - start..(run.end - start).min(PAGE));
            }
        }
        if let Some(number) = page {
            self.stain((buffer, number as u64), user, &bits, &mut conflict);
        }
        if repeats && user.writes() {
            conflict(user);
        }
    }

    #[inline(always)]
    fn stain(&mut self, page: Page, user: User, bits: &Bits, conflict: &mut impl FnMut(User)) {
        let first = self.pages.entry(page).or_insert(NONE);
        let (mut next, mut is_known) = (*first, false);
        while let Some(stain) = self.stains.get_mut(next as usize) {
            if (user.writes() || stain.user.writes()) && overlap(&stain.bits, bits) {
                conflict(stain.user);
            }
            if stain.user == user {
                is_known = true;
                stain.bits.iter_mut().zip(bits).for_each(|(own, added)| *own |= added);
            }
            next = stain.next;
        }
        if !is_known {
            let next = std::mem::replace(first, self.stains.len() as u32);
            self.stains.push(Stain { user, next, bits: *bits });
        }
    }

    fn stains_from(&self, first: u32) -> impl Iterator<Item = &Stain> + Clone {
        std::iter::successors(self.stains.get(first as usize), |stain| self.stains.get(stain.next as usize))
    }

    /// Adds the footprint of other blocks. It gives up, and returns false, if they share a byte with these that one
    /// of them writes, unless the two users `commute`.
    pub fn absorb(&mut self, other: Footprint, commute: impl Fn(User, User) -> bool) -> bool {
        if self.stains.is_empty() {
            *self = other;
            return true;
        }
        for (&page, &first) in &other.pages {
            let stains = other.stains_from(first);
            let clashes = |own: &Stain| {
                stains.clone().any(|new| {
                    let writes = own.user.writes() || new.user.writes();
                    writes && overlap(&own.bits, &new.bits) && !commute(own.user, new.user)
                })
            };
            if self.pages.get(&page).is_some_and(|&own| self.stains_from(own).any(clashes)) {
                return false;
            }
            stains.for_each(|stain| self.stain(page, stain.user, &stain.bits, &mut |_| {}));
        }
        true
    }

    /// The bytes that each user has used of each buffer.
    pub fn extents(&self) -> BTreeMap<(u64, User), Extent> {
        let mut pages: Vec<_> = self.pages.iter().collect();
        pages.sort_unstable();
        let mut stains: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (&(buffer, number), &first) in pages {
            for stain in self.stains_from(first) {
                stains.entry((buffer, stain.user)).or_default().push((buffer + number * PAGE as u64, stain));
            }
        }
        let extent = |stains: Vec<(u64, &Stain)>| {
            Extent::from_runs(stains.into_iter().flat_map(|(start, stain)| runs(start, &stain.bits)))
        };
        stains.into_iter().map(|(key, stains)| (key, extent(stains))).collect()
    }
}

#[inline(always)]
fn overlap(one: &Bits, other: &Bits) -> bool {
    one.iter().zip(other).fold(0, |common, (one, other)| common | one & other) != 0
}

/// The addresses that the bits of a page stand for, a word at a time.
fn runs(page_start: u64, bits: &Bits) -> impl Iterator<Item = Range<u64>> {
    (page_start..).step_by(64).zip(*bits).flat_map(|(start, mut word)| {
        std::iter::from_fn(move || {
            let first = (word != 0).then(|| word.trailing_zeros())?;
            let end = first + (word >> first).trailing_ones();
            word &= u64::MAX.checked_shl(end).unwrap_or(0);
            Some(start + u64::from(first)..start + u64::from(end))
        })
    })
}
