//! Checks that the instructions which are not watched have nothing to do with any other.
//!
//! In global memory the run's footprint tells. In shared memory each family of points has one range of addresses
//! for the time since the block's last barrier.

use std::ops::Range;

use crate::ir::{Point, Program, Scope};
use crate::machine::event::Space;

/// The families of points whose accesses are remembered thread by thread.
#[derive(Clone, Default)]
pub struct Watch {
    families: Vec<bool>,
    pub is_total: bool,
}

impl Watch {
    pub const TOTAL: Watch = Watch { families: Vec::new(), is_total: true };

    #[inline(always)]
    fn has(&self, family: u32) -> bool {
        self.is_total || self.families.get(family as usize) == Some(&true)
    }

    fn add(&mut self, family: usize) {
        self.families.resize(self.families.len().max(family + 1), false);
        self.families[family] = true;
    }

    pub fn merge(&mut self, other: &Watch) {
        self.is_total |= other.is_total;
        (0..other.families.len())
            .filter(|&family| other.families[family])
            .for_each(|family| self.add(family));
    }
}

#[derive(Default)]
struct Seat {
    /// By family. It is empty unless the family is among those below.
    ranges: Vec<Range<u32>>,
    readers: Vec<u32>,
    writers: Vec<u32>,
}

pub struct Screen {
    watch: Watch,
    pub wanted: Watch,
    pub has_missed: bool,
    seats: Vec<Seat>,
}

impl Screen {
    pub fn new(watch: Watch) -> Screen {
        Screen { wanted: watch.clone(), watch, has_missed: false, seats: Vec::new() }
    }

    /// A range cannot tell whether a store meets itself, so stores to shared memory are always watched.
    #[inline(always)]
    pub fn watches(&self, point: &Point, space: Space) -> bool {
        self.watch.has(point.family)
            || space == Space::Shared && point.writes() && !point.gets_on_with(point, Scope::Block)
    }

    pub fn note_overlap(&mut self, program: &Program, families: [u32; 2], space: Space) {
        let [one, other] = families.map(|family| &program.points[family as usize]);
        let scope = if space == Space::Shared { Scope::Block } else { Scope::Device };
        // An atomic cannot race with another, but may order it before what races with it.
        let is_safe = match [one, other].map(|point| self.watches(point, space)) {
            [true, true] => true,
            [false, false] => one.gets_on_with(other, scope),
            _ => false,
        };
        if !is_safe {
            self.has_missed = true;
            families.into_iter().for_each(|family| self.wanted.add(family as usize));
        }
    }

    /// All that the block has done precedes all that it will do.
    pub fn clear(&mut self, seat: usize) {
        let Seat { ranges, readers, writers } = crate::observe::take_seat(&mut self.seats, seat);
        readers.drain(..).chain(writers.drain(..)).for_each(|family| ranges[family as usize] = 0..0);
    }

    #[inline(always)]
    pub fn note_shared(&mut self, program: &Program, seat: usize, point: &Point, hull: Range<u64>) {
        // The low word is the address within shared memory.
        let hull = hull.start as u32..hull.end as u32;
        let known = self.seats[seat].ranges.get(point.family as usize);
        if !self.watch.is_total
            && !known.is_some_and(|known| known.start <= hull.start && hull.end <= known.end)
        {
            self.widen(program, seat, point, hull);
        }
    }

    #[inline(never)]
    fn widen(&mut self, program: &Program, seat: usize, point: &Point, hull: Range<u32>) {
        let Seat { ranges, readers, writers } = &mut self.seats[seat];
        let family = point.family as usize;
        if ranges.len() <= family {
            ranges.resize(family + 1, 0..0);
        }
        if ranges[family].is_empty() {
            if point.writes() { &mut *writers } else { &mut *readers }.push(point.family);
            ranges[family] = hull.clone();
        }
        let own = ranges[family].start.min(hull.start)..ranges[family].end.max(hull.end);
        ranges[family] = own.clone();
        let rivals = writers.len() + if point.writes() { readers.len() } else { 0 };
        for index in 0..rivals {
            let Seat { ranges, readers, writers } = &self.seats[seat];
            let rival = writers.get(index).copied().unwrap_or_else(|| readers[index - writers.len()]);
            let range = &ranges[rival as usize];
            if rival != point.family && range.start < own.end && own.start < range.end {
                self.note_overlap(program, [point.family, rival], Space::Shared);
            }
        }
    }
}
