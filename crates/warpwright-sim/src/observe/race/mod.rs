//! Finds the races within a launch. `docs/races.md` is the rule; this is how it is applied.
//!
//! Two accesses race if they share a byte, one of them writes, neither happens before the other, and they are not
//! both atomic in a scope that holds both threads. So there are two questions:
//!
//! - **Who else has used this byte?** [`cells`] remembers. A cell holds one store and one load while each access
//!   follows the last, and becomes a [`crowd`] when they do not. An access is forgotten only for one that it precedes.
//! - **Does that access happen before this one?** [`order`] knows. Barriers are plain times. What fences and flags
//!   pass from thread to thread is a set of accesses, in [`causality`], that travels in [`messages`].
//!
//! [`verdict`] says what is wrong with a pair that is left, and whether it is an idiom that deserves only a warning.
//!
//! Most instructions never share a byte with a write, and remembering their threads would be wasted. So a run
//! watches only some, and the [`screen`] checks that the others keep apart. If they do not, it starts again with
//! those watched too.

mod causality;
mod cells;
mod copies;
mod crowd;
mod messages;
mod order;
mod page;
mod record;
mod screen;
mod unused;
mod verdict;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

pub use screen::Watch;
pub use unused::Trial;

use super::Notes;
use super::findings::{Details, Findings, Sighting};
use crate::alu::row::{lanes, lanes_in_order};
use crate::alu::vectorized;
use crate::ir::{Op, Point, Program};
use crate::machine::event::{Actor, MemoryAccess, Opening, Space};
use crate::machine::job::Job;
use crate::{Access, Action, Cause, Reason, Schedule};
use cells::Cells;
use copies::Claims;
use order::Order;
use record::{Place, Record};
use screen::Screen;
use unused::{Contest, Phases, Suspect};
use verdict::{Arrival, Race};

/// What is known of one block's shared memory.
#[derive(Default)]
struct Seat {
    cells: Cells,
    /// The destinations of its copies, and those of their sources that are watched.
    claims: Claims,
}

pub struct Races {
    pub order: Order,
    screen: Screen,
    global: Cells,
    seats: Vec<Seat>,
    is_backward: bool,
    /// Races between volatile writes, which are none if their word turns out to be a flag.
    doubts: BTreeMap<Place, Findings>,
    flags: BTreeSet<Place>,
    /// Races that are none if the load's value is never used, by their lines.
    pub suspects: BTreeMap<[u64; 2], Suspect>,
    pub phases: Phases,
    /// Some strong read may have decided a branch.
    is_steered: bool,
    /// The races of the current lane.
    found: Vec<Race>,
}

impl Races {
    pub fn new(job: &Job, watch: Watch, schedule: Schedule) -> Races {
        Races {
            order: Order::new(job.threads().div_ceil(32)),
            screen: Screen::new(watch),
            global: Cells::default(),
            seats: Vec::new(),
            is_backward: schedule.is_backward(),
            doubts: BTreeMap::new(),
            flags: BTreeSet::new(),
            suspects: BTreeMap::new(),
            phases: Phases::default(),
            is_steered: false,
            found: Vec::new(),
        }
    }

    /// Whether instructions that it did not watch have met, so that the run is of no use.
    pub fn has_missed_accesses(&self) -> bool {
        self.screen.has_missed
    }

    pub fn may_depend_on_schedule(&self) -> bool {
        self.is_steered || self.order.has_communicated
    }

    /// What the next run should watch.
    pub fn wanted(&self) -> &Watch {
        &self.screen.wanted
    }

    /// Two families of points have used the same byte of global memory.
    #[inline]
    pub fn note_overlap(&mut self, program: &Program, one: u32, other: u32) {
        self.screen.note_overlap(program, [one, other], Space::Global);
    }

    pub fn block_started(&mut self, seat: usize, block: u64) {
        super::take_seat(&mut self.seats, seat).claims.clear();
        self.screen.clear(seat);
        self.phases.block_started(seat);
        self.order.start_block(seat, block);
    }

    pub fn block_resumed(&mut self, seat: usize) {
        self.order.resume_block(seat);
    }

    pub fn block_ended(&mut self, notes: &mut Notes, seat: usize) {
        self.settle_doubts(notes, Some(seat));
    }

    /// Reports the doubtful races that are not at flags: those in one block's shared memory, or all.
    pub fn settle_doubts(&mut self, notes: &mut Notes, seat: Option<usize>) {
        let places = seat.map_or(Place::EVERYWHERE, Place::all_of_seat);
        while let Some(place) = self.doubts.range(places.clone()).next().map(|(&place, _)| place) {
            let findings = self.doubts.remove(&place).filter(|_| !self.flags.contains(&place));
            notes.findings.merge(findings.unwrap_or_default());
        }
        if seat.is_some() {
            while let Some(place) = self.flags.range(places.clone()).next().copied() {
                self.flags.remove(&place);
            }
        }
    }

    pub fn barrier_opened(&mut self, opening: &Opening) {
        self.order.open_barrier(opening);
        if opening.takes_everyone {
            self.screen.clear(opening.waiters[0].actor.seat);
            self.phases.advance(opening.waiters[0].actor.seat);
        }
    }

    pub fn copy_began(&mut self, program: &Program, actor: &Actor, access: &MemoryAccess) {
        if !self.screen.watches(&program.points[access.point as usize], access.space) {
            return;
        }
        for lane in lanes(access.spread.lanes) {
            let record = self.order.record(actor, lane, access.point);
            self.seats[actor.seat].claims.add(access.address(lane), access.spread.bytes, record);
        }
    }

    pub fn copy_ended(&mut self, actor: &Actor, access: &MemoryAccess) {
        for lane in lanes(access.spread.lanes) {
            self.seats[actor.seat].claims.remove(access.address(lane), actor.thread(lane), access.point);
        }
    }

    #[inline(always)]
    pub fn accessed(&mut self, notes: &mut Notes, actor: &Actor, point: &Point, access: &MemoryAccess) {
        let hull = || {
            let hull = access.spread.hull();
            access.buffer + hull.start as u64..access.buffer + hull.end as u64
        };
        let is_watched = self.screen.watches(point, access.space);
        let is_claimed = if access.space == Space::Shared {
            let hull = hull();
            self.screen.note_shared(&notes.job.program, actor.seat, point, hull.clone());
            self.seats[actor.seat].claims.find(hull).is_some()
        } else {
            is_watched && point.writes() && self.seats[actor.seat].claims.find(hull()).is_some()
        };
        if is_watched || is_claimed || point.is_strong() || point.writes() && self.order.has_messages() {
            self.examine(notes, actor, point, access, is_watched, is_claimed);
        }
    }

    #[inline(never)]
    fn examine(
        &mut self,
        notes: &mut Notes,
        actor: &Actor,
        point: &Point,
        access: &MemoryAccess,
        is_watched: bool,
        is_claimed: bool,
    ) {
        let Notes { job, findings } = notes;
        let (program, is_shared) = (&*job.program, access.space == Space::Shared);
        self.is_steered = self.is_steered || point.observes() && program.steers(access.point);
        let communicates = match point.is_strong() {
            true => program.features.orders_memory,
            false => point.writes() && self.order.has_messages_near(actor, access),
        };
        let is_polled = is_watched && program.is_polled(access.point);
        let mut pending = access.spread.lanes;
        if is_watched && !point.is_strong() && !is_claimed && !communicates {
            let cells = if is_shared { &mut self.seats[actor.seat].cells } else { &mut self.global };
            pending = vectorized(
                #[inline(always)]
                || cells.follow_on(&self.order, program, actor, point, access),
            );
        } else if !is_watched && !is_claimed && !communicates {
            return;
        }
        let (changing, bytes) = (OnceCell::new(), access.spread.bytes as u64);
        for lane in lanes_in_order(pending, self.is_backward && point.action == Action::Atomic) {
            let changes = || *changing.get_or_init(access.changes) >> lane & 1 != 0;
            let place = Place::new(actor, is_shared, access.address(lane));
            let presumed = self.order.seats[actor.seat].knowledge(actor.warp, lane).presumed;
            let arrival = Arrival {
                program,
                actor,
                lane,
                point,
                number: access.point,
                place,
                bytes,
                presumed,
                changes: &changes,
            };
            if communicates && point.observes() {
                self.order.receive(&arrival);
            }
            let seat = &mut self.seats[actor.seat];
            if let Some(earlier) =
                seat.claims.find(place.address..place.address + bytes).filter(|_| is_claimed)
            {
                self.found.push(Race { earlier, place, reason: Reason::AsyncCopy, is_doubtful: false });
            }
            if is_watched {
                let cells = if is_shared { &mut seat.cells } else { &mut self.global };
                cells.visit(&mut self.order, &arrival, &mut self.found);
            }
            if is_polled {
                self.flags.extend(arrival.elements());
            }
            if communicates && point.writes() {
                self.order.send(&arrival);
            }
            if !self.found.is_empty() {
                self.report(job, findings, &arrival);
            }
        }
    }

    #[cold]
    fn report(&mut self, job: &Job, findings: &mut Findings, arrival: &Arrival) {
        let (program, actor) = (&job.program, arrival.actor);
        let line = |record: Record| program.identity(program.points[record.point() as usize].pc);
        let describe = |block: u64, record: Record| Access {
            thread: Some(job.thread(block, record.thread())),
            ..job.describe_point(record.point())
        };
        let later = self.order.record(actor, arrival.lane, arrival.number);
        for (index, &Race { earlier, place, reason, is_doubtful }) in self.found.iter().enumerate() {
            let block = self.order.block_of(earlier);
            let cause = match () {
                _ if block != actor.block => Cause::RaceInGrid,
                _ if earlier.thread() / 32 != actor.warp => Cause::RaceInBlock,
                _ => Cause::RaceInWarp,
            };
            // A lane counts once for each line that it races with.
            let is_repeat = self.found[..index].iter().any(|other| line(other.earlier) == line(earlier));
            let sighting = Sighting {
                count: u64::from(!is_repeat),
                ..Sighting::race(cause, reason, [later, earlier].map(line))
            };
            let sides = [(actor.block, later), (block, earlier)];
            let list = if is_doubtful {
                self.doubts.entry(place).or_default()
            } else if let Some((load, (block, write), bytes)) = load_and_write(job, sides) {
                let phases = (block == actor.block).then(|| (block, [self.phases.of(actor); 2]));
                // A cached read races even with its own thread's store, and with one before a barrier.
                let contest = match reason {
                    Reason::CachedRead | Reason::AsyncCopy => Contest { writer: None, phases: None },
                    _ => Contest { writer: Some((block, write.thread())), phases },
                };
                let suspect = self.suspects.entry([load, write].map(line)).or_default();
                let start = place.address - place.address % bytes;
                suspect.note(place.is_shared().then_some(block), start..start + bytes, &contest);
                &mut suspect.findings
            } else {
                &mut *findings
            };
            list.add(sighting, || Details {
                access: describe(actor.block, later),
                other: Some(describe(block, earlier)),
                address: Some(place.address),
            });
        }
        self.found.clear();
    }
}

/// If a race may be excused, its plain load, its write with that one's block, and the size of their overlap.
fn load_and_write(job: &Job, sides: [(u64, Record); 2]) -> Option<(Record, (u64, Record), u64)> {
    let program = &job.program;
    // A kernel that uses the heap cannot run twice, and a call does not keep what is uninitialised.
    if !job.ignores_unused_loads || program.features.uses_heap || !program.routines.is_empty() {
        return None;
    }
    let points = sides.map(|(_, record)| &program.points[record.point() as usize]);
    let load = points.iter().position(|point| !point.writes() && !point.is_strong())?;
    match [load, 1 - load].map(|side| program.code[points[side].pc as usize].op) {
        [Op::Load(read), Op::Store(written) | Op::Atomic(written, _)] => {
            Some((sides[load].1, sides[1 - load], read.bytes.min(written.bytes).into()))
        }
        _ => None,
    }
}
