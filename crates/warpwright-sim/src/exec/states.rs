//! Carries what is uninitialised between memory and registers.

use super::Exec;
use super::locate::{Addresses, Span, Target};
use crate::Cause;
use crate::alu::row::{Row, first_lane};
use crate::check::shadow::Footprint;
use crate::check::taint::{Mark, Unknown};
use crate::memory::area::{COMPUTED, COPIED, INITIALIZED, every_byte, gather, scatter};

impl Exec<'_, '_> {
    #[inline(always)]
    pub fn read_states(&mut self, at: &Addresses, span: &Span, unknown: &mut Option<Box<Unknown>>) {
        for (word, start, size) in span.words() {
            let Footprint { offsets, pattern, .. } = &span.footprint;
            let states = gather(&self.area(span.target).states[start..], offsets, size, *pattern);
            let expected = every_byte(INITIALIZED) >> (32 - 8 * size);
            if !states.all(|_| expected) && self.grid.undo.is_none() {
                self.fetch_unknown(at, span, word, &states, expected, unknown);
            }
        }
    }

    #[inline(never)]
    fn fetch_unknown(
        &mut self,
        at: &Addresses,
        span: &Span,
        word: usize,
        states: &Row,
        expected: u32,
        into: &mut Option<Box<Unknown>>,
    ) {
        let bits = Row::from_fn(|lane| (!states[lane] & expected) * 0xff);
        let lanes = bits.mask() & span.footprint.lanes;
        if lanes == 0 {
            return;
        }
        let computed = Row::lanes_where(|lane| states[lane] & every_byte(COMPUTED) != 0) & lanes;
        let lead = first_lane(if computed != 0 { computed } else { lanes });
        let stored = match span.target {
            _ if states[lead] & every_byte(COPIED | COMPUTED) == 0 => None,
            Target::Local(slot) => self.warp.local_origins.get(&slot).copied(),
            target => self.area(target).origin,
        };
        let address = at.get(lead) + 4 * word as u64 + u64::from(bits[lead].trailing_zeros() / 8);
        let unknown = into.get_or_insert_default();
        unknown.bits[word].blend(&bits, &Row::from_mask(lanes));
        unknown.mark.merge(Mark { lanes, computed, origin: stored.unwrap_or(self.origin(lead, address)) });
    }

    #[inline(always)]
    pub fn write_states(&mut self, span: &Span, unknown: Option<&Unknown>) {
        let Footprint { offsets, lanes, .. } = &span.footprint;
        if self.grid.undo.is_some() {
            return;
        }
        if let Some(unknown) = unknown.filter(|unknown| unknown.mark.lanes & lanes != 0) {
            return self.write_unknown(span, unknown);
        }
        let (area, states) = (self.area(span.target), Row::splat(every_byte(INITIALIZED)));
        for (_, start, size) in span.words() {
            match span.target {
                Target::Local(_) => {
                    scatter(&mut area.states[start..], offsets, *lanes, size, span.footprint.pattern, &states)
                }
                _ if area.uninitialized > 0 => area.scatter_states(start, &span.footprint, &states),
                _ => {}
            }
        }
    }

    /// A copied byte stays uninitialised only if all of it is, so that setting a bit field initialises its byte.
    /// A computed one is a fault if it reaches global memory, and is passed on elsewhere.
    #[inline(never)]
    fn write_unknown(&mut self, span: &Span, Unknown { bits, mark }: &Unknown) {
        let lanes = span.footprint.lanes;
        let global = matches!(span.target, Target::Global(_));
        let mut faulty = 0;
        for (word, start, size) in span.words() {
            let state = |lane: usize, byte: u8| match (mark.computed >> lane & 1 != 0, byte) {
                (true, 1..) if !global => COMPUTED,
                (false, 0xff) => COPIED,
                _ => INITIALIZED,
            };
            let states = Row::from_fn(|lane| {
                u32::from_le_bytes(bits[word][lane].to_le_bytes().map(|byte| state(lane, byte)))
            });
            faulty |=
                Row::lanes_where(|lane| bits[word][lane] << (32 - 8 * size) != 0) & mark.computed & lanes;
            let area = self.area(span.target);
            if !area.is_lent() {
                area.track_states();
                area.scatter_states(start, &span.footprint, &states);
            }
        }
        match span.target {
            Target::Local(slot) => drop(self.warp.local_origins.insert(slot, mark.origin)),
            Target::Shared(slot) => self.block.shared[slot].origin = Some(mark.origin),
            _ if faulty != 0 => {
                self.report_uninitialized(Cause::UninitializedResult, Mark { lanes: faulty, ..*mark })
            }
            _ => {}
        }
    }
}
