//! What is wrong with two accesses that conflict, if anything.

use super::causality::Known;
use super::order::Order;
use super::record::{Place, Record};
use crate::ir::{Cache, Point, Program, Scope};
use crate::machine::event::Actor;
use crate::{Action, Reason};

/// The access that one lane makes now.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub program: &'a Program,
    pub actor: &'a Actor,
    pub lane: usize,
    pub point: &'a Point,
    /// The point's.
    pub number: u32,
    pub place: Place,
    pub bytes: u64,
    /// What its thread had seen released before it, without acquiring it.
    pub presumed: Known,
    /// Whether it changes the bytes that it writes.
    pub changes: &'a dyn Fn() -> bool,
}

impl Arrival<'_> {
    /// A strong access to a vector is one for each element.
    pub fn element_bytes(&self) -> u64 {
        if self.point.is_strong() { self.point.manner.element_bytes.into() } else { self.bytes }
    }

    pub fn elements(&self) -> impl Iterator<Item = Place> + use<> {
        let place = self.place;
        (place.address..place.address + self.bytes)
            .step_by(self.element_bytes() as usize)
            .map(move |address| place.at(address))
    }
}

pub struct Race {
    pub earlier: Record,
    pub place: Place,
    pub reason: Reason,
    /// It is none if its word is a flag.
    pub is_doubtful: bool,
}

/// What a cell's history says of an earlier access and the present one.
#[derive(Clone, Copy)]
pub struct Circumstances {
    pub is_ordered: bool,
    /// No write after the earlier one has changed the bytes, the present one included.
    pub is_unchanged: bool,
    /// One is a load that follows its own thread's store by the other's instruction.
    pub is_read_back: bool,
}

/// Whether two points, for threads within `scope`, are the two ends of a flag that one of them polls.
pub fn is_flag(program: &Program, numbers: [u32; 2], scope: Scope) -> bool {
    let [one, other] = numbers.map(|number| &program.points[number as usize]);
    one.is_strong_with(other, scope) && numbers.into_iter().any(|number| program.is_polled(number))
}

pub fn judge(
    order: &mut Order,
    arrival: &Arrival,
    earlier: Record,
    circumstances: Circumstances,
) -> Option<Race> {
    let Arrival { program, actor, point, number, place, .. } = *arrival;
    let rival = &program.points[earlier.point() as usize];
    if circumstances.is_ordered {
        let is_stale = point.manner.cache == Cache::ReadOnly;
        return is_stale.then_some(Race { earlier, place, reason: Reason::CachedRead, is_doubtful: false });
    }
    let scope = if order.block_of(earlier) == actor.block { Scope::Block } else { Scope::Device };
    if rival.gets_on_with(point, scope) || is_flag(program, [earlier.point(), number], scope) {
        return None;
    }
    let sides = [(program, earlier.point()), (program, number)];
    let reason = idiom_of_run(order, arrival, earlier, circumstances)
        .or_else(|| Reason::idiom_of_code(sides, scope))
        .unwrap_or_else(|| {
            let observed = order.seats[actor.seat].knowledge(actor.warp, arrival.lane).observed;
            let lacks_acquire = observed.into_iter().any(|known| order.includes(known, earlier));
            if lacks_acquire { Reason::MissingAcquire } else { Reason::fault_of_code([rival, point], scope) }
        });
    let is_doubtful = rival.is_strong_with(point, scope) && rival.writes() && point.writes();
    let word = place.at(place.address - place.address % arrival.element_bytes());
    Some(Race { earlier, place: if is_doubtful { word } else { place }, reason, is_doubtful })
}

/// An idiom whose proof is in what the threads have done.
fn idiom_of_run(
    order: &mut Order,
    arrival: &Arrival,
    earlier: Record,
    circumstances: Circumstances,
) -> Option<Reason> {
    let Arrival { program, actor, lane, point, presumed, .. } = *arrival;
    let rival = &program.points[earlier.point() as usize];
    let borrowed = order.seats[actor.seat].knowledge(actor.warp, lane).borrowed;
    let is_uncached = point.is_strong() || point.manner.cache == Cache::Bypassed;
    Some(match circumstances {
        Circumstances { is_unchanged: true, .. } if [rival.action, point.action] == [Action::Write; 2] => {
            Reason::SameValue
        }
        Circumstances { is_unchanged: true, is_read_back: true, .. } => Reason::ReadBack,
        _ if is_uncached && order.includes(presumed, earlier) => Reason::UncachedAfterFlag,
        _ if order.includes(borrowed, earlier) => Reason::AcquiredByLane,
        _ if !rival.writes()
            && order.has_met_since(earlier, actor, lane)
            && program.is_consumed_at_once(earlier.point()) =>
        {
            Reason::ReadBeforeShuffle
        }
        _ => return None,
    })
}

impl Reason {
    /// The idiom that two points are, wherever they race within `scope`. They may be of different kernels.
    pub(crate) fn idiom_of_code(sides: [(&Program, u32); 2], scope: Scope) -> Option<Reason> {
        let points = sides.map(|(program, number)| &program.points[number as usize]);
        if points.iter().all(|point| point.action == Action::Atomic && point.includes(scope)) {
            return Some(Reason::MixedAtomics);
        }
        let load = points.iter().position(|point| point.action == Action::Read)?;
        let ((program, number), other) = (sides[load], points[1 - load]);
        if program.guards_against(number, other) {
            return Some(Reason::Guard);
        }
        (points[load].is_strong_with(other, scope) && program.is_only_tested(number))
            .then_some(Reason::TestedFlag)
    }

    /// What is wrong with two points that race within `scope`.
    pub(crate) fn fault_of_code(points: [&Point; 2], scope: Scope) -> Reason {
        match () {
            _ if !points.iter().all(|point| point.is_strong()) => Reason::Unordered,
            _ if !points.iter().all(|point| point.includes(scope)) => Reason::NarrowScope,
            _ if !points[0].is_strong_with(points[1], scope) => Reason::MixedSizes,
            _ => Reason::Volatile,
        }
    }
}
