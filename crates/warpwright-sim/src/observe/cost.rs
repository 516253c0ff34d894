//! Counts the accesses that a card's time depends on.

use crate::alu::row::Row;
use crate::ir::Point;
use crate::machine::event::{MemoryAccess, Space};
use crate::memory::spread::Pattern;
use crate::{Action, Counts};

const SECTOR_BYTES: u32 = 32;

#[inline(always)]
pub fn count_access(counts: &mut Counts, point: &Point, access: &MemoryAccess) {
    let spread = access.spread;
    match access.space {
        Space::Global => {
            let sector = |lane: usize| (spread.base as u32).wrapping_add(spread.offsets[lane]) / SECTOR_BYTES;
            let further = match spread.pattern {
                Pattern::Same => 0,
                Pattern::Words | Pattern::Run if spread.lanes == u32::MAX => {
                    sector(31).wrapping_sub(sector(0))
                }
                Pattern::Halves(_) if spread.lanes == u32::MAX => {
                    let within = |first: usize| sector(first + 15).wrapping_sub(sector(first));
                    within(0).wrapping_add(within(16)).wrapping_add((sector(16) != sector(15)).into())
                }
                _ => {
                    let starts = Row::lanes_where(|lane| sector(lane) != sector(lane.saturating_sub(1)));
                    (starts & spread.lanes & (spread.lanes - 1)).count_ones()
                }
            };
            counts.global_accesses += 1;
            counts.global_sectors += 1 + u64::from(further);
        }
        Space::Shared => counts.shared_accesses += 1,
        Space::Local => counts.local_accesses += 1,
        Space::Constant | Space::Parameters => {}
    }
    if point.action == Action::Atomic {
        counts.atomics += u64::from(spread.lanes.count_ones());
    }
}
