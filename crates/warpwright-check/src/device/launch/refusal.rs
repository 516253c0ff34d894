//! Launches that the card would refuse, and shapes that it would accept.

use warpwright_sim::{Limit, Refusal};

use super::Order;
use crate::device::card::MOST_LOCAL_BYTES;
use crate::device::modules::Entry;
use crate::device::streams::Lane;
use crate::device::{Device, Failure, Served};
use crate::protocol::Code;
use crate::report::wording::{bytes, counted, number, plain_name, shape};
use crate::report::{Finding, Severity};

/// The block size to suggest: it suits every card.
const COMFORTABLE_THREADS: u32 = 256;

impl Device<'_> {
    pub(super) fn admit(&mut self, order: &Order, lane: Lane) -> Served {
        let Entry { name, ordinal, .. } = &order.entry;
        if lane.ordinal != *ordinal {
            let message =
                format!("`{name}` cannot be launched: its stream belongs to device {}", lane.ordinal);
            let finding = Finding::error("invalid-launch", message)
                .at(&self.reporter.callers(self.caller.tag), format!("device {ordinal} is current here"))
                .help("call cudaSetDevice before creating a stream, and again before launching on it");
            return Err(self.refuse_launch(finding, Code::INVALID_HANDLE));
        }
        let mut launch = order.launch_of(order.entry.kernel);
        launch.registers = order.entry.resources.registers;
        let Err(refusal) = self.gpu.admit(&launch) else { return Ok(()) };
        let code = match refusal.limit {
            Limit::Registers => Code::OUT_OF_RESOURCES,
            Limit::ResidentBlocks => Code::COOPERATIVE_TOO_LARGE,
            _ => Code::INVALID_VALUE,
        };
        let (reason, help) = self.explain_refusal(order, refusal);
        let finding =
            Finding::error("invalid-launch", format!("`{}` cannot be launched: {reason}", order.entry.name))
                .at(&self.reporter.callers(self.caller.tag), order.shape())
                .help(help);
        // ptxas no longer compiles for the oldest cards, whose own compiler used fewer registers.
        if refusal.limit == Limit::Registers && self.card.compute_capability.0 < 3 {
            let note = "the registers were counted for a newer card, so the launch was run all the same";
            self.reporter.add(finding.note(note).with_severity(Severity::Warning));
            return Ok(());
        }
        Err(self.refuse_launch(finding, code))
    }

    fn refuse_launch(&mut self, finding: Finding, code: Code) -> Failure {
        let note = format!("nothing runs, and only cudaGetLastError tells of it: it returns {}", code.name());
        self.reporter.add(finding.note(note));
        Failure::Quiet(code)
    }

    /// This comes before the kernel is prepared, since the simulator has the same limit.
    pub(super) fn admit_local_memory(&mut self, stub: u64) -> Served {
        let (module, mangled) = self.registered_kernel(stub)?;
        let asked = self.resources_of(module, &mangled).1.stack_bytes.into();
        if asked <= MOST_LOCAL_BYTES {
            return Ok(());
        }
        let (name, asked, most) = (plain_name(&mangled), bytes(asked), bytes(MOST_LOCAL_BYTES));
        let message = format!(
            "`{name}` cannot be launched: each thread has {asked} of local arrays, and the limit is {most}"
        );
        let finding = Finding::error("invalid-launch", message)
            .at(&self.reporter.callers(self.caller.tag), "launched here");
        self.reporter
            .add(finding.help("keep large arrays in a buffer from cudaMalloc, with a part for each thread"));
        Err(Failure::Quiet(Code::INVALID_VALUE))
    }

    fn explain_refusal(&self, order: &Order, Refusal { limit, asked, allowed }: Refusal) -> (String, String) {
        let over = |what: &str| {
            format!("{} {what}, and the {} allows {}", number(asked), self.card.title, number(allowed))
        };
        let axis = |axis: usize| ["x", "y", "z"][axis];
        let reshaped = || self.fitting_shape(order);
        match limit {
            Limit::Empty => (
                "a dimension of its grid or block is zero".into(),
                "round up, as in (n + threads - 1) / threads, and skip the launch when there is no work"
                    .into(),
            ),
            Limit::Threads => (over("threads in a block"), reshaped()),
            Limit::Block(index) => (over(&format!("threads along {}", axis(index))), reshaped()),
            Limit::LaunchBounds => {
                (format!("{asked} threads in a block, and its __launch_bounds__ allow {allowed}"), reshaped())
            }
            Limit::Registers => {
                let what = format!(
                    "registers for a block ({} for each thread, rounded up as the card grants them)",
                    order.entry.resources.registers
                );
                (
                    over(&what),
                    format!("{}; or declare it with __launch_bounds__({})", reshaped(), order.threads()),
                )
            }
            Limit::Grid(index) => {
                let room = format!("x holds {} blocks", number(self.card.max_grid[0].into()));
                let help = format!(
                    "launch at most {} along {} and loop with a stride of gridDim; {room}",
                    number(allowed),
                    axis(index)
                );
                (over(&format!("blocks along {}", axis(index))), help)
            }
            Limit::Shared => (over("bytes of shared memory for a block"), self.shared_advice(order, asked)),
            Limit::ResidentBlocks => (
                over("blocks at once in a cooperative launch"),
                format!("launch at most {} and loop over the rest", counted(allowed, "block")),
            ),
            _ => (
                over("bytes of parameters"),
                "copy large arguments to device memory, and pass a pointer".into(),
            ),
        }
    }

    fn shared_advice(&self, order: &Order, asked: u64) -> String {
        let most = self.card.shared_bytes_opt_in.into();
        if asked > most {
            return format!(
                "use smaller tiles: a block can have {} at most, and the third launch argument is in bytes",
                bytes(most)
            );
        }
        let (name, dynamic) = (&order.entry.name, order.shared_bytes);
        format!(
            "opt in first, with cudaFuncSetAttribute({name}, cudaFuncAttributeMaxDynamicSharedMemorySize, {dynamic})"
        )
    }

    fn fitting_shape(&self, order: &Order) -> String {
        let most = self.most_threads(&order.entry);
        let block = smaller_block(order.block, most.min(COMFORTABLE_THREADS));
        let grid = [0, 1, 2].map(|axis| {
            let extent = u64::from(order.grid[axis]) * u64::from(order.block[axis]);
            extent.div_ceil(block[axis].into()).try_into().unwrap_or(u32::MAX)
        });
        format!(
            "a grid of {} with blocks of {} covers the same threads (it may have up to {most} in a block)",
            shape(grid),
            shape(block)
        )
    }
}

/// A block of powers of two with at most `most` threads, as near to square as `block` allows.
fn smaller_block(block: [u32; 3], most: u32) -> [u32; 3] {
    let mut sides = block.map(|side| 1u32 << side.clamp(1, 1024).ilog2());
    sides[2] = sides[2].min(64);
    while sides.iter().product::<u32>() > most.max(1) {
        *sides.iter_mut().max().expect("a block has three sides") /= 2;
    }
    sides
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggested_block_fits_and_keeps_its_dimensions() {
        assert_eq!(smaller_block([60, 60, 1], 256), [16, 16, 1]);
        assert_eq!(smaller_block([u32::MAX, 1, 1], 256), [256, 1, 1]);
        assert_eq!(smaller_block([1, 1, 128], 256), [1, 1, 64]);
        assert_eq!(smaller_block([16, 16, 16], 96), [4, 4, 4]);
    }
}
