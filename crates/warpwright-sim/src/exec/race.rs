//! Decides which of the shadow's suspects are races.

use super::Exec;
use super::access::Data;
use super::locate::{Addresses, Span, Target};
use crate::alu::row::{first_lane, lanes};
use crate::check::idioms::{is_hint, is_spin, is_update};
use crate::check::shadow::{Footprint, Record, Stamp, Suspect};
use crate::ir::{Op, Scope, Strength};
use crate::memory::PARAMETER_ADDRESS;
use crate::memory::area::Pattern;
use crate::{Access, Action, Cause, Severity};

fn strength_of(op: Op) -> Strength {
    match op {
        Op::Load(memory) | Op::Store(memory) | Op::Atomic(memory, _) => memory.strength,
        _ => Strength::Plain,
    }
}

/// The current access of a span.
struct Current<'a> {
    at: &'a Addresses,
    span: &'a Span,
    strength: Strength,
    writes: bool,
    /// Every live lane stores one value to one address.
    unanimous: bool,
    /// What a store stores.
    data: Option<&'a Data>,
}

impl Exec<'_, '_> {
    #[inline]
    fn stamp(&self, shared: bool) -> Stamp {
        let (history, block) = (&self.grid.device.history, &self.block.order);
        Stamp {
            record: Record::new(history.tick, self.thread(0), self.pc),
            horizon: if shared { block.barrier } else { history.horizon },
            block_start: if shared { 0 } else { block.resumed },
            barrier: block.barrier,
            warp_sync: self.warp.order.synced,
            lane_sync: self.warp.order.partly_synced,
        }
    }

    #[inline(always)]
    pub fn check_read(&mut self, at: &Addresses, span: &Span, strength: Strength) {
        let (stamp, grid) = (self.stamp(matches!(span.target, Target::Shared(_))), &mut *self.grid);
        let mut ends;
        let mut footprint = &span.footprint;
        match span.target {
            _ if grid.undo.is_some() => return,
            Target::Local(_) => return,
            Target::Shared(slot) => {
                self.block.shared[slot].shadow.read(footprint, &stamp, true, &mut grid.suspects)
            }
            Target::Global(index) | Target::ReadOnly(index) => {
                let allocation = &mut grid.device.memory.allocations[index];
                if allocation.info.address == PARAMETER_ADDRESS {
                    return;
                }
                // Two readers are all that a cell keeps, and one will do where no kernel can write.
                if span.footprint.pattern == Pattern::Same && allocation.area.shadow.has_no_writes(&stamp) {
                    let last =
                        if span.target == Target::ReadOnly(index) { 0 } else { 1 << footprint.lanes.ilog2() };
                    ends = *footprint;
                    ends.lanes = 1 << first_lane(footprint.lanes) | last;
                    footprint = &ends;
                }
                allocation.area.shadow.read(footprint, &stamp, false, &mut grid.suspects);
                if allocation.area.shadow.is_bloated() && !grid.bloated.contains(&allocation.info.address) {
                    grid.bloated.push(allocation.info.address);
                }
            }
        }
        self.warp.order.has_read = true;
        self.judge(&Current { at, span, strength, writes: false, unanimous: false, data: None });
    }

    pub fn check_write(&mut self, at: &Addresses, span: &Span, strength: Strength, data: Option<&Data>) {
        if self.grid.undo.is_some() {
            return;
        }
        let (mut stamp, lead) =
            (self.stamp(matches!(span.target, Target::Shared(_))), first_lane(self.warp.live));
        let agreed =
            |data: &Data| lanes(self.warp.live).all(|lane| same_value(data, &span.footprint, lane, lead));
        if span.footprint.pattern == Pattern::Same
            && span.footprint.lanes == self.warp.live
            && data.is_some_and(agreed)
        {
            stamp.record = stamp.record.unanimous();
        }
        if strength == Strength::Atomic(Scope::Device) {
            stamp.record = stamp.record.atomic();
        }
        let mut suspects = std::mem::take(&mut self.grid.suspects);
        self.area(span.target).shadow.write(&span.footprint, &stamp, &mut suspects);
        self.grid.suspects = suspects;
        self.judge(&Current {
            at,
            span,
            strength,
            writes: true,
            unanimous: stamp.record.is_unanimous(),
            data,
        });
    }

    #[inline(always)]
    fn judge(&mut self, current: &Current) {
        if !self.grid.suspects.is_empty() {
            self.judge_suspects(current);
        }
        if let Target::Global(index) | Target::ReadOnly(index) = current.span.target {
            let device = &self.grid.device;
            if device.memory.allocations[index]
                .transfers
                .last()
                .is_some_and(|last| last.tick >= device.history.horizon)
            {
                self.judge_transfers(current, index);
            }
        }
    }

    #[inline(never)]
    fn judge_suspects(&mut self, current: &Current) {
        let mut suspects = std::mem::take(&mut self.grid.suspects);
        // Lanes that store what an unordered store has already put there. Writes come first among the suspects.
        let mut redundant = 0u32;
        for suspect in suspects.drain(..) {
            let Some(cause) = self.race(current, suspect) else { continue };
            let Suspect { lane, record, wrote } = suspect;
            if wrote && self.stores_the_same(current, suspect) {
                redundant |= 1 << lane;
            }
            let history = &self.grid.device.history;
            let lines = [
                self.grid.program.identity(self.pc),
                history.program(history.run_of(record)).identity(record.pc()),
            ];
            let harmless = redundant >> lane & 1 != 0;
            let severity = if harmless { Severity::Warning } else { Severity::Error };
            if harmless && !wrote {
                continue;
            }
            if let Some(news) = self.grid.device.findings.tally(cause, severity, lines, 1) {
                let earlier = self.grid.device.history.describe(record, wrote);
                let (access, place) = (self.own_access(current, lane), self.place(current.at.get(lane)));
                self.grid.device.findings.file(news, access, Some(earlier), place);
            }
        }
        self.grid.suspects = suspects;
    }

    fn own_access(&self, current: &Current, lane: usize) -> Access {
        let access = Access { bytes: current.span.footprint.bytes as u32, ..self.access(lane) };
        if current.writes { access } else { Access { action: Action::Read, ..access } }
    }

    /// What kind of race a suspect is, if it is one.
    #[inline]
    fn race(&mut self, current: &Current, Suspect { lane, record, wrote }: Suspect) -> Option<Cause> {
        let history = &self.grid.device.history;
        let run = history.run_of(record);
        let cause = match () {
            _ if run.operation != history.current() && history.precedes(run.operation) => return None,
            _ if run.operation != history.current() => Cause::RaceAcrossStreams,
            _ if run.block != self.block.index => Cause::RaceInGrid,
            _ if record.thread() / 32 != self.warp.index => Cause::RaceInBlock,
            _ => Cause::RaceInWarp,
        };
        let (earlier, program) = (history.program(run).code[record.pc() as usize].op, self.grid.program);
        let strengths = [strength_of(earlier), current.strength];
        let needed = if matches!(cause, Cause::RaceInWarp | Cause::RaceInBlock) {
            Scope::Block
        } else {
            Scope::Device
        };
        let is_data = || {
            let shared = matches!(current.span.target, Target::Shared(_));
            let load = if current.writes { (!wrote).then_some(record.pc()) } else { Some(self.pc) };
            match load {
                Some(load) if shared && cause == Cause::RaceInWarp => !is_spin(program, load),
                Some(load) => shared && !program.feeds(load, program.block_end(load)),
                None => is_update(program, self.pc),
            }
        };
        // Volatile accesses pass as atomic, unless they plainly carry data rather than a flag: they stand in
        // for `__syncwarp`, or read shared memory without branching on it, or store what was just read.
        let misused = strengths == [Strength::Volatile; 2] && cause != Cause::RaceAcrossStreams && is_data();
        let atomic = strengths.iter().all(|strength| strength.scope() >= Some(needed)) && !misused;
        // This lane made the same store itself, or is making it.
        let making_it = record.pc() == self.pc && record.tick() == history.tick && current.unanimous;
        let own_store = cause == Cause::RaceInWarp && record.is_unanimous() && (!current.writes || making_it);
        let hint = || is_hint(program, record.pc(), self.pc) || is_hint(program, self.pc, record.pc());
        let excused = atomic || own_store || cause != Cause::RaceAcrossStreams && hint();
        let ordered =
            excused || cause != Cause::RaceAcrossStreams && self.is_ordered(record, wrote, run.block, lane);
        (!ordered).then_some(cause)
    }

    fn stores_the_same(&mut self, current: &Current, Suspect { lane, record, .. }: Suspect) -> bool {
        let (Some(data), footprint) = (current.data, &current.span.footprint) else { return false };
        let history = &self.grid.device.history;
        if matches!(history.program(history.run_of(record)).code[record.pc() as usize].op, Op::Atomic(..)) {
            return false;
        }
        // An earlier lane of this very store has not reached memory yet.
        match lanes(footprint.lanes & ((1 << lane) - 1))
            .filter(|&other| footprint.offsets[other] == footprint.offsets[lane])
            .last()
        {
            Some(other) => same_value(data, footprint, lane, other),
            None => self.holds(current.span, lane, data),
        }
    }

    #[cold]
    fn judge_transfers(&mut self, current: &Current, index: usize) {
        let footprint = &current.span.footprint;
        let addresses = lanes(footprint.lanes).map(|lane| current.at.get(lane));
        let (first, last) =
            addresses.fold((u64::MAX, 0), |(first, last), address| (first.min(address), last.max(address)));
        for number in 0..self.grid.device.memory.allocations[index].transfers.len() {
            let (transfer, history) =
                (self.grid.device.memory.allocations[index].transfers[number], &self.grid.device.history);
            let bytes = footprint.bytes as u64;
            if !(transfer.writes || current.writes)
                || history.precedes(transfer.operation)
                || transfer.overlap(first, last - first + bytes).is_none()
            {
                continue;
            }
            let lines = [self.grid.program.identity(self.pc), history.transfer_identity(&transfer)];
            for lane in
                lanes(footprint.lanes).filter(|&lane| transfer.overlap(current.at.get(lane), bytes).is_some())
            {
                if let Some(news) =
                    self.grid.device.findings.tally(Cause::RaceAcrossStreams, Severity::Error, lines, 1)
                {
                    let earlier = self.grid.device.history.describe_transfer(&transfer);
                    let (access, place) = (self.own_access(current, lane), self.place(current.at.get(lane)));
                    self.grid.device.findings.file(news, access, Some(earlier), place);
                }
            }
        }
    }
}

fn same_value(data: &Data, footprint: &Footprint, a: usize, b: usize) -> bool {
    let spare = 32 - 8 * footprint.bytes.min(4);
    data.words[..footprint.bytes.div_ceil(4)].iter().all(|word| (word[a] ^ word[b]) << spare == 0)
}
