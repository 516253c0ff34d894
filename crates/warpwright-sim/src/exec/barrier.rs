//! Barriers between the warps of a block.

use super::block::Block;
use super::order::Knowledge;
use super::warp::{Group, Wait};
use super::{Exec, Grid};
use crate::alu::row::{Row, first_lane, truth};
use crate::ir::{Barrier, BarrierKind, Instruction, Op};
use crate::{Cause, Severity};

/// Threads that have passed a `bar.arrive`.
#[derive(Clone, Copy, Default)]
pub struct Arrivals {
    threads: u32,
    knowledge: Knowledge,
}

/// A group that waits at a barrier, and its warp.
type Waiter = (usize, Group);

impl Exec<'_, '_> {
    pub fn barrier(&mut self, step: &Instruction<u16>, barrier: Barrier) -> Option<()> {
        let lead = first_lane(self.file.active);
        let [number, threads] = [0, 1].map(|input| self.file.get(step.operands.inputs[input])[lead]);
        if barrier.kind != BarrierKind::Arrive {
            self.require_initialized(step.inputs(), Cause::UninitializedBranch);
            self.warp.park(self.pc, self.file.active, Wait::Barrier { number: number % 16, threads });
            return None;
        }
        let knowledge = self.offer(self.file.active);
        let arrivals = &mut self.block.arrivals[number as usize % 16];
        arrivals.threads += if self.file.whole { 32 } else { self.file.active.count_ones() };
        arrivals.knowledge = arrivals.knowledge.join(knowledge, &mut self.grid.causality);
        Some(())
    }

    /// What some lanes bring to a barrier that only part of the block takes part in.
    fn offer(&mut self, lanes: u32) -> Knowledge {
        let released = self.warp.order.pooled(lanes, &mut self.grid.causality).released;
        Knowledge { acquired: self.past(lanes), released }
    }
}

impl Block {
    /// Lets through the threads of every barrier that is complete. Threads that have exited are not waited for.
    pub fn open_barriers(&mut self, grid: &mut Grid, constants: &[Row]) -> bool {
        let groups = self.warps.iter().flat_map(|warp| &warp.state.groups);
        let numbers = groups.fold(0u32, |numbers, group| match group.wait {
            Wait::Barrier { number, .. } => numbers | 1 << number,
            _ => numbers,
        });
        let mut opened = false;
        for number in crate::alu::row::lanes(numbers) {
            if let Some((waiters, everyone)) = self.complete(number) {
                self.open(grid, constants, number, &waiters, everyone);
                opened = true;
            }
        }
        opened
    }

    /// The groups that a barrier can now let through, and whether they are all the live threads.
    fn complete(&self, barrier: usize) -> Option<(Vec<Waiter>, bool)> {
        let (mut waiters, mut arrived, mut everyone) =
            (Vec::new(), self.state.arrivals[barrier].threads, true);
        let mut expected = None;
        for (index, warp) in self.warps.iter().enumerate().filter(|(_, warp)| warp.state.live != 0) {
            let count = |group: &Group| match group.wait {
                Wait::Barrier { number, threads } if number as usize == barrier => Some(threads),
                _ => None,
            };
            let groups = &warp.state.groups;
            if expected.is_some_and(|expected| arrived >= expected)
                || !groups.iter().all(|group| count(group).is_some())
            {
                everyone = false;
                continue;
            }
            expected = groups.first().and_then(count).filter(|&threads| threads > 0);
            arrived += 32;
            waiters.extend(groups.iter().map(|&group| (index, group)));
        }
        let enough = everyone || expected.is_some_and(|expected| arrived >= expected);
        (enough && !waiters.is_empty()).then_some((waiters, everyone))
    }

    fn open(
        &mut self,
        grid: &mut Grid,
        constants: &[Row],
        number: usize,
        waiters: &[Waiter],
        everyone: bool,
    ) {
        grid.counts.barriers += 1;
        self.check_agreement(grid, waiters);
        let mut knowledge = std::mem::take(&mut self.state.arrivals[number]).knowledge;
        for &(warp, group) in waiters {
            let offered = match everyone {
                true => self.warps[warp].state.order.pooled(group.lanes, &mut grid.causality),
                false => self.exec(warp, grid, constants).offer(group.lanes),
            };
            knowledge = knowledge.join(offered, &mut grid.causality);
        }
        if everyone {
            self.state.order.barrier = grid.device.history.advance();
            self.state.order.common = self.state.order.common.join(knowledge, &mut grid.causality);
            self.warps.iter_mut().for_each(|warp| warp.state.order.reset());
        }
        self.reduce_votes(grid, constants, waiters);
        for &(warp, group) in waiters {
            let state = &mut self.warps[warp].state;
            state.release(group.lanes);
            if !everyone {
                state.order.learn(group.lanes, knowledge);
            }
        }
    }

    fn reduce_votes(&mut self, grid: &mut Grid, constants: &[Row], waiters: &[Waiter]) {
        let code = &grid.program.code;
        let voters = waiters.iter().map(|&(warp, group)| (warp, group.lanes, &code[group.pc as usize]));
        let voters = voters.filter(|(_, _, step)| step.outputs > 0);
        let (mut ayes, mut votes) = (0, 0);
        for (warp, lanes, step) in voters.clone() {
            ayes += (self.exec(warp, grid, constants).file.get(step.operands.inputs[2]).mask() & lanes)
                .count_ones();
            votes += lanes.count_ones();
        }
        for (warp, lanes, step) in voters {
            let result = match step.op {
                Op::Barrier(Barrier { kind: BarrierKind::All, .. }) => truth(ayes == votes),
                Op::Barrier(Barrier { kind: BarrierKind::Any, .. }) => truth(ayes > 0),
                _ => ayes,
            };
            let mut exec = self.exec(warp, grid, constants);
            exec.activate(lanes);
            exec.put(step.operands.outputs[0], &Row::splat(result));
        }
    }

    /// `__syncthreads` must be reached by every thread that goes on working, and be the same one for all.
    fn check_agreement(&mut self, grid: &mut Grid, waiters: &[Waiter]) {
        let program = grid.program;
        let strict = |(_, group): &&Waiter| {
            matches!(program.code[group.pc as usize].op, Op::Barrier(Barrier { aligned: true, .. }))
                && matches!(group.wait, Wait::Barrier { threads: 0, .. })
        };
        let mut sites = waiters
            .iter()
            .filter(strict)
            .map(|&(warp, group)| (group.pc, 32 * warp as u32 + first_lane(group.lanes) as u32));
        let Some(first) = sites.next() else { return };
        // Optimised code may merge the last store of an early return with a later one, so only `-G` code is judged.
        let mut after = |&&(store, _): &&(u32, u32)| {
            let judge = || program.reaches(first.0, store) && !program.reaches(store, first.0);
            program.debug && *grid.skips.entry((first.0, store)).or_insert_with(judge)
        };
        let (cause, other) = match sites.find(|site| site.0 != first.0) {
            Some(other) => (Cause::DifferentBarriers, other),
            None => match self.state.parting_stores.iter().find(&mut after) {
                Some(&other) => (Cause::SkippedBarrier, other),
                None => return,
            },
        };
        // After one disagreement the threads are out of step, and what follows in this launch is the same fault.
        let lines = *grid.divergence.get_or_insert([first.0, other.0].map(|pc| program.identity(pc)));
        if let Some(news) = grid.device.findings.tally(cause, Severity::Error, lines, 1) {
            let [access, other] =
                [first, other].map(|(pc, thread)| grid.shape.access(grid.call, self.state.index, thread, pc));
            grid.device.findings.file(news, access, Some(other), None);
        }
    }
}
