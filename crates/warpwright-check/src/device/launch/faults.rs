//! What a launch's findings mean for the report, and for the calls that follow.

use warpwright_sim::{self as sim, Cause, Kind};

use super::{Order, Tally};
use crate::device::Device;
use crate::device::host_memory::is_simulated;
use crate::protocol::Code;
use crate::report::wording::bytes;
use crate::report::{Finding, NULL_PAGES};

/// A card maps memory in pages of this size, so it lets a shorter overrun pass.
const CARD_PAGE_BYTES: u64 = 2 << 20;
/// How far from an argument an address may be, and still have been computed from it.
const POINTER_REACH: u64 = 1 << 30;

/// The error with which a card would end the kernel. It survives the other faults, and so does the check.
fn fatal_code(found: &sim::Finding) -> Option<Code> {
    match found.kind {
        Kind::OutOfBounds => {
            let (offset, size) = (found.offset()?, found.buffer.as_ref()?.bytes);
            let distance =
                if offset < 0 { offset.unsigned_abs() } else { (offset as u64).saturating_sub(size) };
            (distance > CARD_PAGE_BYTES).then_some(Code::ILLEGAL_ADDRESS)
        }
        Kind::InvalidPointer | Kind::StackOverflow => Some(Code::ILLEGAL_ADDRESS),
        Kind::Misaligned => Some(Code::MISALIGNED),
        Kind::Assert if found.cause == Cause::Trap => Some(Code::LAUNCH_FAILURE),
        Kind::Assert => Some(Code::ASSERT),
        Kind::Deadlock => Some(Code::TIMEOUT),
        _ => None,
    }
}

impl Device<'_> {
    pub(super) fn report_faults(&mut self, order: &Order, tally: &Tally) {
        for found in self.gpu.take_findings() {
            if let Some(code) = fatal_code(&found) {
                self.health.kill(code);
            }
            if !self.is_tritons_broadcast(&found) {
                self.reporter.add(self.explain_in_launch(&found, order, tally));
            }
        }
    }

    /// Triton gives several threads a copy of a value, and lets them all store it to the shared memory that it
    /// manages. That is only ever a warning, and its language has no way to avoid it.
    fn is_tritons_broadcast(&self, found: &sim::Finding) -> bool {
        found.reason == Some(sim::Reason::SameValue)
            && found.buffer.as_ref().is_some_and(|buffer| buffer.kind == sim::MemoryKind::DynamicShared)
            && self.reporter.calling_package(found.access.tag) == Some("triton")
    }

    /// Adds what only the launch can tell.
    fn explain_in_launch(&self, found: &sim::Finding, order: &Order, tally: &Tally) -> Finding {
        let finding = self.reporter.explain(found);
        match (&found.cause, found.address) {
            (Cause::Deadlock { .. }, _) if tally.loops.is_idle => self.idle_loop(order, found),
            (Cause::StackOverflow, _) => {
                finding.note(format!("each thread's stack has {}", bytes(self.limits.stack_bytes)))
            }
            (Cause::WildPointer, Some(..NULL_PAGES)) if self.gpu.heap_refusals() > tally.heap_refusals => finding
                .note(format!("malloc returned null, since the device heap of {} was full", bytes(self.limits.heap_bytes)))
                .help("test its result, and enlarge the heap first with cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes)"),
            (Cause::WildPointer, Some(address @ NULL_PAGES..)) => finding.note(self.origin_of(address, order)),
            _ => finding,
        }
    }

    /// Which argument a wild pointer most likely came from.
    fn origin_of(&self, address: u64, order: &Order) -> String {
        if let Some(variable) = self.modules.variable_around(address) {
            let name = self.reporter.buffer_name(variable);
            return format!(
                "it is the host's stand-in for {name}: get the real address with cudaGetSymbolAddress"
            );
        }
        let mut host_pointers = order.words().filter(|&word| word >= NULL_PAGES && !is_simulated(word));
        if host_pointers.any(|pointer| address.wrapping_sub(pointer) < POINTER_REACH) {
            "the launch passes a host pointer as an argument".into()
        } else {
            "no argument is that pointer: copying a struct or an array of pointers does not copy what they point to".into()
        }
    }
}
