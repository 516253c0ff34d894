//! The functions that the CUDA runtime provides to kernels.

use super::access::Data;
use super::event::Observer;
use super::{Company, Device, Exec, Hold};
use crate::alu::row::{first_lane, lanes};
use crate::ir::{Builtin, Instruction};
use crate::{Cause, MemoryKind};

impl Hold<'_> {
    fn for_the_heap(&mut self) -> &mut Device {
        match self {
            Hold::Exclusive(device) => device,
            Hold::Shared(_) => unreachable!("a kernel that uses the heap has the device to itself"),
        }
    }
}

impl<O: Observer> Exec<'_, '_, O> {
    pub fn builtin(&mut self, step: &Instruction<u16>, builtin: Builtin) {
        self.require_initialized(step.inputs(), Cause::UninitializedAddress);
        let (inputs, mut results) = (self.collect(step.inputs()).words, Data::default());
        for lane in lanes(self.file.active) {
            let [first, second] =
                [0, 2].map(|word| u64::from(inputs[word][lane]) | u64::from(inputs[word + 1][lane]) << 32);
            let mut result = 0;
            match builtin {
                Builtin::Print => result = self.print(lane, first, second),
                Builtin::AssertFail => {
                    let condition =
                        String::from_utf8_lossy(&self.string(lane, first, usize::MAX)).into_owned();
                    self.report(Cause::Assert { condition }, 1 << lane, None);
                }
                Builtin::Trap => self.report(Cause::Trap, 1 << lane, None),
                Builtin::Sleep => self.grid.run.slept += first / 1024,
                Builtin::Malloc => result = self.malloc(first),
                Builtin::Free => self.free(lane, first),
            }
            (results.words[0][lane], results.words[1][lane]) = (result as u32, (result >> 32) as u32);
        }
        if builtin == Builtin::Sleep {
            self.warp.slept += u64::from(inputs[0][first_lane(self.file.active)]);
            self.grid.run.counts.longest_sleep = self.grid.run.counts.longest_sleep.max(self.warp.slept);
        }
        self.grid.run.changes += u64::from(builtin != Builtin::Sleep);
        self.deliver(step.outputs(), &results);
    }

    /// Gives null if the heap is full. A rehearsal takes nothing from it.
    fn malloc(&mut self, bytes: u64) -> u64 {
        let Device { memory, heap, profile, .. } = self.grid.device.for_the_heap();
        if self.grid.run.company != Company::Rehearsal {
            heap.was_used = true;
            if profile.heap_cost(bytes) > heap.room - heap.taken {
                heap.refusals += 1;
                return 0;
            }
            heap.taken += profile.heap_cost(bytes);
        }
        memory.allocate(bytes, MemoryKind::Heap, None, self.grid.job.call.tag).unwrap_or(0)
    }

    fn free(&mut self, lane: usize, address: u64) {
        let Device { memory, heap, profile, .. } = self.grid.device.for_the_heap();
        let starts_here = |&index: &usize| memory.allocations[index].info.address == address;
        match memory.near(address).filter(starts_here).map(|index| (index, &memory.allocations[index].info)) {
            _ if address == 0 || self.grid.run.company == Company::Rehearsal => {}
            Some((_, info)) if info.freed.is_some() => {
                self.report(Cause::UseAfterFree, 1 << lane, Some(address))
            }
            Some((index, info)) if info.kind == MemoryKind::Heap => {
                heap.taken = heap.taken.saturating_sub(profile.heap_cost(info.bytes));
                memory.free(index, self.grid.job.call.tag);
            }
            _ => self.report(Cause::WildPointer, 1 << lane, Some(address)),
        }
    }
}
