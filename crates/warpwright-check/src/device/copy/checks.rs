//! What can be wrong with a copy or a fill.

use warpwright_sim::{MemoryKind, Region};

use super::{Place, Side};
use crate::device::failure::Refusal;
use crate::device::host_memory::is_simulated;
use crate::device::{Device, Failure, Served};
use crate::protocol::{Code, Direction};
use crate::report::wording::{bytes, number};
use crate::report::{Finding, Severity, Verdict};

/// No host buffer is this large: such a size is negative or garbage.
const ABSURD_BYTES: u64 = 1 << 36;
const DIRECTIONS: [&str; 4] = ["HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice"];

impl Device<'_> {
    pub(super) fn check_direction(
        &self,
        direction: Direction,
        to: &Side,
        from: &Side,
    ) -> Result<(), Refusal> {
        if direction == Direction::Invalid {
            return Err(Code::INVALID_DIRECTION.because("its direction is not a cudaMemcpyKind"));
        }
        if let Some(side) = [to, from].into_iter().find(|side| side.address() == 0) {
            let refusal = Code::INVALID_VALUE.because(format!("the {} is null", side.role));
            return Err(refusal.help(
                "check that its allocation ran and succeeded, and was not made through a copy of the pointer",
            ));
        }
        let actual = DIRECTIONS[usize::from(to.is_device()) + 2 * usize::from(from.is_device())];
        for (side, crossing) in [(to, Direction::HostToDevice), (from, Direction::DeviceToHost)] {
            let is_called_device = direction == crossing || direction == Direction::DeviceToDevice;
            if is_called_device && self.place_of(side) == Place::Pageable {
                let help = match self.modules.variable_around(side.address()) {
                    Some(_) => {
                        "use cudaMemcpyToSymbol or cudaMemcpyFromSymbol for a device variable".to_owned()
                    }
                    None if to.is_device() || from.is_device() => {
                        format!(
                            "the destination comes first; for these pointers the kind is cudaMemcpy{actual}"
                        )
                    }
                    None => "pass the pointer that cudaMalloc returned, and not its address".to_owned(),
                };
                return Err(self.not_on_device(side).help(help));
            }
        }
        Ok(())
    }

    pub(super) fn not_on_device(&self, side: &Side) -> Refusal {
        Code::INVALID_VALUE
            .because(format!("the {} should be device memory, and is a host pointer", side.role))
    }

    /// A graph's own buffers are not live while its work is recorded.
    pub(super) fn check_bounds(&mut self, side: &Side, is_recorded: bool) -> Served {
        if self.place_of(side) == Place::Pageable {
            return self.check_host_bounds(side);
        }
        let role = side.role;
        let Some(buffer) = self.gpu.buffer_near(side.address()) else {
            return Err(Code::INVALID_VALUE.because(format!("the {role} is in no buffer")).into());
        };
        let name = || self.reporter.buffer_name(&buffer);
        let offset = side.address().wrapping_sub(buffer.address);
        let refusal = if buffer.freed.is_some() && !(is_recorded && self.pools.is_of_graph(buffer.address)) {
            Code::INVALID_VALUE
                .because(format!("the {role}, {}, was freed", name()))
                .help("free it after its last use")
        } else if offset.saturating_add(side.span()) > buffer.bytes {
            let start = if offset == 0 { String::new() } else { format!(" from offset {}", offset as i64) };
            let reason = format!(
                "it covers {}{start} of {}, which has {}",
                bytes(side.span()),
                name(),
                number(buffer.bytes)
            );
            let help = match buffer.kind {
                MemoryKind::Array => "an array is allocated in elements, and copied in bytes",
                _ => "make the size agree with the allocation: both are in bytes",
            };
            Code::INVALID_VALUE.because(reason).help(help)
        } else {
            return Ok(());
        };
        Err(refusal.about(buffer).into())
    }

    /// For work that runs later than its call, as a graph's does. Returns whether the side's buffer has gone.
    pub(super) fn report_if_freed(&mut self, side: &Side) -> bool {
        let buffer = self.gpu.buffer_near(side.address()).filter(|_| is_simulated(side.address()));
        let Some(buffer) = buffer.filter(|buffer| buffer.freed.is_some()) else { return false };
        let (tag, name) = (self.caller.tag, self.reporter.buffer_name(&buffer));
        let message =
            format!("the {} of `{}`, {name}, is freed before it runs", side.role, self.reporter.api(tag));
        let finding = Finding::error("use-after-free", message)
            .at(&self.reporter.callers(tag), "recorded here")
            .help("a graph keeps the pointers that it was given: free the buffer after the last launch");
        self.reporter.add(self.reporter.with_history(finding, &buffer));
        true
    }

    /// CUDA cannot see the size of a host buffer, so this copy would succeed and damage the heap.
    fn check_host_bounds(&mut self, side: &Side) -> Served {
        if side.span() > ABSURD_BYTES {
            return Err(Code::INVALID_VALUE
                .because(format!("the {} spans {}", side.role, bytes(side.span())))
                .into());
        }
        let Some(size) = self.process.heap_block_size(side.address())?.filter(|&size| size < side.span())
        else {
            return Ok(());
        };
        let message = format!(
            "`{}` runs past the end of its {} on the host",
            self.reporter.api(self.caller.tag),
            side.role
        );
        let finding = Finding::error("out-of-bounds", message)
            .at(&self.reporter.callers(self.caller.tag), format!("covers {} of a heap block that has {}", bytes(side.span()), number(size)))
            .help("make the host buffer as large as the copy: malloc counts bytes, and new and std::vector elements");
        self.reporter.add(finding);
        Err(Failure::Stop(None))
    }

    /// CUDA accepts such a copy, and its threads then overwrite what others have yet to read.
    pub(super) fn report_overlap(&mut self, to: &Side, from: &Side) {
        if to.address() == from.address() || !to.overlaps(from) {
            return;
        }
        let tag = self.caller.tag;
        let message = format!("the source and the destination of `{}` overlap", self.reporter.api(tag));
        let finding = Finding::error("race", message)
            .at(
                &self.reporter.callers(tag),
                format!("they start {} apart", bytes(to.address().abs_diff(from.address()))),
            )
            .help("unlike memmove, it moves bytes in any order: copy by way of a second buffer");
        self.reporter.add(finding);
    }

    /// Padding may be left unwritten anywhere, but an unwritten end suggests a grid that is too small.
    pub(super) fn warn_of_unwritten_results(&mut self, from: &Side) {
        let tail = from.region.width.min(16);
        let last_bytes = Region::linear(from.address() + from.span() - tail, tail);
        if !from.is_device()
            || self.is_operator_calling()
            || self.gpu.uninitialized_bytes(last_bytes) != Ok(tail)
        {
            return;
        }
        let Some(buffer) = self.gpu.buffer_near(from.address()) else { return };
        if self.reporter.report.verdict() != Verdict::Clean {
            return;
        }
        let unwritten =
            (0..from.slices).filter_map(|index| self.gpu.uninitialized_bytes(from.slice(index)).ok()).sum();
        let message =
            format!("the end of {} comes back to the host uninitialised", self.reporter.buffer_name(&buffer));
        let finding = Finding::error("uninitialized-read", message)
            .at(&self.reporter.callers(self.caller.tag), format!("copies {} that nothing wrote", bytes(unwritten)))
            .help("if the host uses them, check that the grid covers every element: (n + threads - 1) / threads blocks");
        self.reporter.add(self.reporter.with_history(finding, &buffer).with_severity(Severity::Warning));
    }
}
