//! Barriers between the warps of a block.

use super::block::Block;
use super::event::{Observer, Opening, Waiter};
use super::warp::{Group, Wait};
use super::{Exec, Grid};
use crate::Cause;
use crate::alu::row::{Row, first_lane, lanes, truth};
use crate::ir::{Barrier, BarrierKind, Instruction, Op};

/// The groups that a barrier can let through.
struct Gathering {
    waiters: Vec<Waiter>,
    /// The count of threads that it names.
    expected: Option<u32>,
    has_all_live_threads: bool,
}

impl<O: Observer> Exec<'_, '_, O> {
    #[inline(always)]
    pub fn barrier(&mut self, step: &Instruction<u16>, barrier: Barrier) -> Option<()> {
        let active = self.file.active;
        let operand = |input: usize| self.file.get(step.operands.inputs[input])[first_lane(active)];
        let (number, threads) = (operand(0) % 16, operand(1));
        if barrier.kind != BarrierKind::Arrive {
            self.require_initialized(step.inputs(), Cause::UninitializedBranch);
            self.warp.park(self.pc, active, Wait::Barrier { number, threads });
            return None;
        }
        // A warp counts in full, once all its lanes have come.
        let arrived = &mut self.warp.arrived[number as usize];
        *arrived |= active;
        if self.warp.live & !*arrived == 0 {
            *arrived = 0;
            self.block.arrivals[number as usize] += 32;
        }
        self.tell(|observer, actor| observer.arrived(actor, active, number as usize));
        Some(())
    }
}

impl Block {
    /// Lets through the threads of every barrier that is complete. Threads that have exited are not waited for.
    pub fn open_barriers<O: Observer>(&mut self, grid: &mut Grid<O>) -> bool {
        let groups = self.warps.iter().flat_map(|warp| &warp.state.groups);
        let numbers = groups.fold(0u32, |numbers, group| match group.wait {
            Wait::Barrier { number, .. } => numbers | 1 << number,
            _ => numbers,
        });
        let mut opened = false;
        for number in lanes(numbers) {
            if let Some(gathering) = self.gather(number) {
                self.open(grid, number, &gathering);
                opened = true;
            }
        }
        opened
    }

    /// `None` unless the barrier is complete.
    fn gather(&self, barrier: usize) -> Option<Gathering> {
        let mut gathering = Gathering {
            waiters: Vec::with_capacity(self.warps.len()),
            expected: None,
            has_all_live_threads: true,
        };
        let mut arrived = self.state.arrivals[barrier];
        let count = |group: &Group| match group.wait {
            Wait::Barrier { number, threads } if number as usize == barrier => Some(threads),
            _ => None,
        };
        for warp in self.warps.iter().map(|warp| &warp.state).filter(|warp| warp.live != 0) {
            let is_full = gathering.expected.is_some_and(|expected| arrived >= expected);
            if is_full || !warp.groups.iter().all(|group| count(group).is_some()) {
                gathering.has_all_live_threads = false;
                continue;
            }
            gathering.expected = warp.groups.first().and_then(count).filter(|&threads| threads > 0);
            arrived += 32;
            for &Group { pc, lanes, .. } in &warp.groups {
                gathering.waiters.push(Waiter { actor: self.actor(warp.index, pc), lanes, at_barrier: true });
            }
        }
        let enough =
            gathering.has_all_live_threads || gathering.expected.is_some_and(|expected| arrived >= expected);
        (enough && !gathering.waiters.is_empty()).then_some(gathering)
    }

    fn open<O: Observer>(&mut self, grid: &mut Grid<O>, number: usize, gathering: &Gathering) {
        let (waiters, is_uncounted) = (&gathering.waiters[..], gathering.expected.is_none());
        let waiting: u32 = waiters.iter().map(|waiter| waiter.lanes.count_ones()).sum();
        let takes_everyone = gathering.has_all_live_threads && is_uncounted || waiting == grid.job.threads();
        grid.run.observer.barrier_opened(&Opening { number, waiters, is_uncounted, takes_everyone });
        self.state.arrivals[number] = 0;
        self.reduce_votes(grid, waiters);
        for waiter in waiters {
            self.warps[waiter.actor.warp as usize].state.release(waiter.lanes);
        }
    }

    fn reduce_votes<O: Observer>(&mut self, grid: &mut Grid<O>, waiters: &[Waiter]) {
        let code = &grid.program.code;
        let voters = waiters
            .iter()
            .map(|waiter| (waiter.actor.warp as usize, waiter.lanes, &code[waiter.actor.pc as usize]));
        let voters = voters.filter(|(_, _, step)| step.outputs > 0);
        let (mut ayes, mut votes) = (0, 0);
        for (warp, lanes, step) in voters.clone() {
            ayes += (self.exec(warp, grid).file.get(step.operands.inputs[2]).mask() & lanes).count_ones();
            votes += lanes.count_ones();
        }
        for (warp, lanes, step) in voters {
            let result = match step.op {
                Op::Barrier(Barrier { kind: BarrierKind::All, .. }) => truth(ayes == votes),
                Op::Barrier(Barrier { kind: BarrierKind::Any, .. }) => truth(ayes > 0),
                _ => ayes,
            };
            let mut exec = self.exec(warp, grid);
            exec.activate(lanes);
            exec.put(step.operands.outputs[0], &Row::splat(result));
        }
    }
}
