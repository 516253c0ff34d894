//! What the program may ask about the card, and the limits that it may set.

use warpwright_sim::Simulator;

use super::launch::cache_bytes;
use super::{Device, Served};
use crate::protocol::{Card, Code, DeviceLimit, Dimensions};
use crate::report::wording::bytes;

/// The most local memory that a thread can have, its stack included.
pub const MOST_LOCAL_BYTES: u64 = 512 << 10;

pub struct Limits {
    pub stack_bytes: u64,
    pub heap_bytes: u64,
    printf_bytes: u64,
}

impl Limits {
    /// Gives the simulator the defaults of CUDA's programming guide.
    pub fn reset(gpu: &mut Simulator) -> Self {
        let limits = Limits { stack_bytes: 1 << 10, heap_bytes: 8 << 20, printf_bytes: 1 << 20 };
        gpu.limit_stack(limits.stack_bytes);
        gpu.limit_heap(limits.heap_bytes, true).expect("a heap can always be reset");
        limits
    }
}

impl Device<'_> {
    /// Also writes the card's name to `name`, unless that is null.
    pub fn describe_card(&mut self, device: i32, name: u64) -> Served<Card> {
        self.check_not_forked()?;
        self.ordinal(device)?;
        let card = self.card;
        if name != 0 {
            self.process.write(name, format!("{} (simulated)\0", card.title).as_bytes())?;
        }
        let [x, y, z] = card.max_grid;
        Ok(Card {
            major: card.compute_capability.0,
            minor: card.compute_capability.1,
            multiprocessors: card.multiprocessors,
            kilohertz: card.clock_mhz * 1000,
            memory: card.memory_bytes,
            bytes_per_second: u64::from(card.memory_gb_per_s) * 1_000_000_000,
            l2_size: cache_bytes(&card),
            threads_per_block: card.max_threads,
            grid: Dimensions { x, y, z },
            shared_per_block: card.shared_bytes,
            shared_opt_in: card.shared_bytes_opt_in,
            shared_reserved: card.reserved_shared_bytes(),
            shared_per_multiprocessor: card.shared_bytes_per_multiprocessor,
            registers: card.registers_per_block,
            threads_per_multiprocessor: card.threads_per_multiprocessor,
            blocks_per_multiprocessor: card.blocks_per_multiprocessor,
            has_watchdog: self.options.watchdog.is_some(),
            count: self.cards.count() as u32,
        })
    }

    pub fn limit(&self, limit: DeviceLimit) -> u64 {
        match limit {
            DeviceLimit::Stack => self.limits.stack_bytes,
            DeviceLimit::PrintfBuffer => self.limits.printf_bytes,
            DeviceLimit::Heap => self.limits.heap_bytes,
            DeviceLimit::Other => 0,
        }
    }

    pub fn set_limit(&mut self, limit: DeviceLimit, value: u64) -> Served {
        match limit {
            DeviceLimit::Stack if value > MOST_LOCAL_BYTES => {
                let reason = format!("a thread's stack can have {} at most", bytes(MOST_LOCAL_BYTES));
                return Err(Code::INVALID_VALUE.because(reason).into());
            }
            DeviceLimit::Stack => {
                self.gpu.limit_stack(value);
                self.limits.stack_bytes = value;
            }
            DeviceLimit::Heap => {
                let too_late = |_| {
                    let refusal = Code::INVALID_VALUE.because("a kernel has used malloc or new already");
                    refusal.help("set the heap's size before the first such launch")
                };
                self.gpu.limit_heap(value, false).map_err(too_late)?;
                self.limits.heap_bytes = value;
            }
            DeviceLimit::PrintfBuffer => self.limits.printf_bytes = value,
            DeviceLimit::Other => {}
        }
        Ok(())
    }
}
