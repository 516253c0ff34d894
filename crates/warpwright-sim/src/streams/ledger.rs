//! The touches of one buffer, found by their streams and their addresses.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use super::clock::Clock;
use super::order::{Order, Stage};
use super::touch::Touch;

/// How many of a stream's latest touches are looked through for one that a new touch repeats.
const RECENT: usize = 32;

/// The reads, or the writes.
#[derive(Default)]
struct Side {
    /// By stream, oldest first.
    touches: BTreeMap<usize, VecDeque<Touch>>,
    /// Where each stream has been: the ends of its touches by their starts, for each power of two of their length.
    /// So streams that keep to their own parts of a buffer are never compared.
    places: BTreeMap<u32, BTreeMap<(u64, usize), u64>>,
}

#[derive(Default)]
pub struct Ledger {
    reads: Side,
    writes: Side,
}

fn is_over(order: &Order, touch: &Touch) -> bool {
    order.is_retired(touch.operation.turn.at(Stage::Ended))
}

impl Side {
    fn add(&mut self, order: &Order, mut touch: Touch) {
        let (stream, Range { start, end }) = (touch.operation.call.stream.0, touch.what.extent.hull());
        let known = self.places.entry((end - start).ilog2()).or_default().entry((start, stream)).or_default();
        *known = end.max(*known);
        let touches = self.touches.entry(stream).or_default();
        while touches.front().is_some_and(|touch| is_over(order, touch)) {
            touches.pop_front();
        }
        // Whatever races with the earlier one races with its repeat.
        let recent = touches.len().saturating_sub(RECENT)..touches.len();
        if let Some(index) = recent.rev().find(|&index| touch.repeats(&touches[index])) {
            let earlier = touches.remove(index).expect("it was just found");
            touch.varies = earlier.varies || touch.changes;
            touch.changes |= earlier.changes;
        }
        touches.push_back(touch);
    }

    fn streams_near(&self, bytes: &Range<u64>) -> BTreeSet<usize> {
        let near = self.places.iter().flat_map(|(power, places)| {
            places.range((bytes.start.saturating_sub(2 << power), 0)..(bytes.end, 0))
        });
        near.filter(|&(_, &end)| end > bytes.start).map(|(&(_, stream), _)| stream).collect()
    }
}

impl Ledger {
    pub fn add(&mut self, order: &Order, touch: Touch) {
        if touch.what.writes { &mut self.writes } else { &mut self.reads }.add(order, touch);
    }

    /// The touches that may conflict with a read or a write of some bytes, of the operations whose end neither a
    /// clock nor the host knows.
    pub fn rivals<'a>(
        &'a self,
        order: &'a Order,
        bytes: Range<u64>,
        writes: bool,
        clock: &'a Clock,
    ) -> impl Iterator<Item = &'a Touch> {
        let is_unknown =
            |touch: &&Touch| !clock.knows(touch.operation.turn.at(Stage::Ended)) && !is_over(order, touch);
        let sides = [Some(&self.writes), writes.then_some(&self.reads)].into_iter().flatten();
        sides.flat_map(move |side| {
            let streams = side.streams_near(&bytes).into_iter();
            streams.flat_map(move |stream| side.touches[&stream].iter().rev().take_while(is_unknown))
        })
    }
}
