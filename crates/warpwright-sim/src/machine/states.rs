//! Carries what is uninitialised between memory and registers.

use super::Exec;
use super::event::Observer;
use super::locate::{Addresses, Span, Target};
use super::taint::{Mark, Unknown};
use crate::Cause;
use crate::alu::row::{Row, first_lane};
use crate::memory::area::{COMPUTED, COPIED, INITIALIZED, every_byte, gather};

/// The states of `size` initialised bytes.
#[inline(always)]
fn initialized(size: usize) -> u32 {
    every_byte(INITIALIZED) >> (32 - 8 * size.min(4))
}

impl<O: Observer> Exec<'_, '_, O> {
    /// Whether all the bytes of a span are initialised, leaving aside this run's stores to global memory.
    #[inline(always)]
    pub fn is_initialized(&self, span: &Span) -> bool {
        let (area, spread) = (self.area(span.target), &span.spread);
        if area.uninitialized > 0 {
            for (_, start, size) in span.words() {
                let states = gather(&area.states[start..], &spread.offsets, size, spread.pattern);
                if !states.all(|_| initialized(size)) {
                    return false;
                }
            }
        }
        true
    }

    /// Adds to `into` whatever is uninitialised in a word that was read with these states.
    #[inline(always)]
    pub fn note_states(
        &self,
        at: &Addresses,
        span: &Span,
        word: usize,
        states: &Row,
        into: &mut Option<Box<Unknown>>,
    ) {
        if O::WANTS_DEFINEDNESS && !states.all(|_| initialized(span.spread.bytes)) {
            self.fetch_unknown(at, span, word, states, into);
        }
    }

    #[inline(never)]
    fn fetch_unknown(
        &self,
        at: &Addresses,
        span: &Span,
        word: usize,
        states: &Row,
        into: &mut Option<Box<Unknown>>,
    ) {
        let bits = Row::from_fn(|lane| (!states[lane] & initialized(span.spread.bytes)) * 0xff);
        let lanes = bits.mask() & span.spread.lanes;
        if lanes == 0 {
            return;
        }
        let computed = Row::lanes_where(|lane| states[lane] & every_byte(COMPUTED) != 0) & lanes;
        let lead = first_lane(if computed != 0 { computed } else { lanes });
        let stored = match span.target {
            _ if states[lead] & every_byte(COPIED | COMPUTED) == 0 => None,
            Target::Local(slot) => self.warp.local_origins.get(&slot).copied(),
            Target::Shared(slot) => self.block.shared_origins.get(&slot).copied(),
            _ => None,
        };
        let address = at.get(lead) + 4 * word as u64 + u64::from(bits[lead].trailing_zeros() / 8);
        let unknown = into.get_or_insert_default();
        unknown.bits[word].blend(&bits, &Row::from_mask(lanes));
        unknown.mark.merge(Mark { lanes, computed, origin: stored.unwrap_or(self.origin(lead, address)) });
    }

    /// Adds to `into` the bytes of a read that the observer wants followed like uninitialised ones.
    #[cold]
    pub fn note_distrusted(&self, span: &Span, into: &mut Option<Box<Unknown>>) {
        let access = span.access(self.grid.program, self.point(), &|| 0);
        let bytes = self.grid.run.observer.distrusted(&self.actor(), &access);
        let lanes = Row::lanes_where(|lane| bytes[lane] != 0);
        if lanes == 0 {
            return;
        }
        let unknown = into.get_or_insert_default();
        for byte in 0..span.spread.bytes {
            let bits = &mut unknown.bits[byte / 4];
            *bits = Row::from_fn(|lane| {
                bits[lane] | (u32::from(bytes[lane] >> byte & 1) * 0xff) << (byte % 4 * 8)
            });
        }
        // They count as computed, so that even a copy to global memory is a use.
        unknown.mark.merge(Mark { lanes, computed: lanes, origin: self.origin(first_lane(lanes), 0) });
    }

    /// The states that a store of a partly uninitialised value leaves, for each of its words.
    ///
    /// A copied byte stays uninitialised only if all of it is, so that setting a bit field initialises its byte.
    /// A computed one is a fault if it reaches global memory, and is passed on elsewhere.
    #[inline(never)]
    pub fn states_to_store(&mut self, span: &Span, Unknown { bits, mark }: &Unknown) -> Box<[Row; 4]> {
        let is_global = matches!(span.target, Target::Global(_));
        let is_lent = self.area(span.target).is_lent();
        let state = |lane: usize, byte: u8| match (mark.computed >> lane & 1 != 0, byte) {
            (true, 1..) if !is_global => COMPUTED,
            (false, 0xff) if !is_lent => COPIED,
            _ => INITIALIZED,
        };
        let (mut states, mut faulty) = (Box::new([Row::ZERO; 4]), 0);
        for (word, _, size) in span.words() {
            states[word] = Row::from_fn(|lane| {
                u32::from_le_bytes(bits[word][lane].to_le_bytes().map(|byte| state(lane, byte)))
            });
            faulty |= Row::lanes_where(|lane| bits[word][lane] << (32 - 8 * size) != 0);
        }
        faulty &= mark.computed & span.spread.lanes;
        match span.target {
            Target::Local(slot) => drop(self.warp.local_origins.insert(slot, mark.origin)),
            Target::Shared(slot) => drop(self.block.shared_origins.insert(slot, mark.origin)),
            _ if faulty != 0 => {
                self.report_uninitialized(Cause::UninitializedResult, Mark { lanes: faulty, ..*mark })
            }
            _ => {}
        }
        states
    }
}
