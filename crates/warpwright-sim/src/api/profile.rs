//! Named cards and their limits, from NVIDIA's published specifications.

use std::fmt;

/// The limits and rough speed of one card. Change a field of a named profile to make another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The short name, such as `k2000`.
    pub name: &'static str,
    /// The name on the box, such as `Quadro K2000`.
    pub title: &'static str,
    /// Major and minor. It sets no limit on the instructions that run.
    pub compute_capability: (u32, u32),
    /// Multiprocessors (of one GPU, on a card with two).
    pub multiprocessors: u32,
    /// f32 lanes in a multiprocessor.
    pub f32_lanes: u32,
    /// f64 lanes in a multiprocessor; 0 if it has no f64.
    pub f64_lanes: u32,
    /// The boost clock of those lanes.
    pub clock_mhz: u32,
    /// Global memory.
    pub memory_bytes: u64,
    /// Peak memory bandwidth in GB/s.
    pub memory_gb_per_s: u32,
    /// Threads in a block.
    pub max_threads: u32,
    /// `blockDim` on each axis.
    pub max_block: [u32; 3],
    /// `gridDim` on each axis.
    pub max_grid: [u32; 3],
    /// Shared memory for a block, static and dynamic together, without opting in.
    pub shared_bytes: u32,
    /// The same after opting in.
    pub shared_bytes_opt_in: u32,
    /// Shared memory in a multiprocessor.
    pub shared_bytes_per_multiprocessor: u32,
    /// 32-bit registers for a block, which is also all that a multiprocessor has.
    pub registers_per_block: u32,
    /// 32-bit registers for a thread.
    pub registers_per_thread: u32,
    /// Resident threads in a multiprocessor.
    pub threads_per_multiprocessor: u32,
    /// Resident blocks in a multiprocessor.
    pub blocks_per_multiprocessor: u32,
    /// Constant memory.
    pub constant_bytes: u32,
    /// A kernel's parameters.
    pub parameter_bytes: u32,
}

const fn card(
    name: &'static str,
    title: &'static str,
    compute_capability: (u32, u32),
    [multiprocessors, f32_lanes, f64_lanes, clock_mhz]: [u32; 4],
    [memory_mib, memory_gb_per_s]: [u32; 2],
    [opt_in_kib, shared_kib, threads_per_multiprocessor, blocks_per_multiprocessor]: [u32; 4],
) -> Profile {
    let (max_threads, max_grid, shared_bytes, registers_per_block) = match compute_capability.0 {
        1 => (512, [65535, 65535, 1], 16 << 10, 8192),
        _ => (1024, [i32::MAX as u32, 65535, 65535], 48 << 10, 65536),
    };
    let (registers_per_thread, parameter_bytes) = match compute_capability.0 {
        1 => (124, 256),
        3 => (63, 4096),
        6 => (255, 4096),
        _ => (255, 32764),
    };
    Profile {
        name,
        title,
        compute_capability,
        multiprocessors,
        f32_lanes,
        f64_lanes,
        clock_mhz,
        memory_bytes: (memory_mib as u64) << 20,
        memory_gb_per_s,
        max_threads,
        max_block: [max_threads, max_threads, 64],
        max_grid,
        shared_bytes,
        shared_bytes_opt_in: opt_in_kib << 10,
        shared_bytes_per_multiprocessor: shared_kib << 10,
        registers_per_block,
        registers_per_thread,
        threads_per_multiprocessor,
        blocks_per_multiprocessor,
        constant_bytes: 64 << 10,
        parameter_bytes,
    }
}

const CARDS: &[Profile] = &[
    card("9800gx2", "GeForce 9800 GX2", (1, 1), [16, 8, 0, 1500], [512, 64], [16, 16, 768, 8]),
    card("k2000", "Quadro K2000", (3, 0), [2, 192, 8, 954], [2048, 64], [48, 48, 2048, 16]),
    card("gtx1060", "GeForce GTX 1060", (6, 1), [10, 128, 4, 1708], [6144, 192], [48, 96, 2048, 32]),
    card("gtx1650", "GeForce GTX 1650", (7, 5), [14, 64, 2, 1665], [4096, 128], [64, 64, 1024, 16]),
    card("t4", "Tesla T4", (7, 5), [40, 64, 2, 1590], [16384, 320], [64, 64, 1024, 16]),
    card("rtx3050", "GeForce RTX 3050", (8, 6), [20, 128, 2, 1777], [8192, 224], [99, 100, 1536, 16]),
    card("rtx3060", "GeForce RTX 3060", (8, 6), [28, 128, 2, 1777], [12288, 360], [99, 100, 1536, 16]),
    card("rtx4090", "GeForce RTX 4090", (8, 9), [128, 128, 2, 2520], [24576, 1008], [99, 100, 1536, 24]),
    card("a100", "A100", (8, 0), [108, 64, 32, 1410], [40960, 1555], [163, 164, 2048, 32]),
    card("h100", "H100", (9, 0), [132, 128, 64, 1980], [81920, 3350], [227, 228, 2048, 32]),
    card("h200", "H200", (9, 0), [132, 128, 64, 1980], [143360, 4800], [227, 228, 2048, 32]),
];

impl Default for Profile {
    /// A modest desktop card, the GeForce GTX 1650.
    fn default() -> Self {
        Profile::named("gtx1650").expect("it is in the table")
    }
}

impl Profile {
    /// Every named card, oldest and smallest first.
    pub fn all() -> &'static [Profile] {
        CARDS
    }

    /// The card with this name or title, whatever the case, spaces and hyphens.
    pub fn named(name: &str) -> Option<Profile> {
        let plain = |text: &str| text.replace([' ', '-', '_'], "").to_lowercase();
        CARDS.iter().find(|card| [card.name, card.title].map(plain).contains(&plain(name))).copied()
    }

    /// Checks a launch's shape, and its registers for each thread (0 if unknown).
    pub fn admit(&self, grid: [u32; 3], block: [u32; 3], registers: u32) -> Result<(), Refusal> {
        let threads = block.iter().fold(1u64, |product, &n| product.saturating_mul(n.into()));
        if grid.contains(&0) || threads == 0 {
            return Err(Refusal { limit: Limit::Empty, asked: 0, allowed: 1 });
        }
        Limit::Threads.check(threads, self.max_threads)?;
        for axis in 0..3 {
            Limit::Block(axis).check(block[axis].into(), self.max_block[axis])?;
            Limit::Grid(axis).check(grid[axis].into(), self.max_grid[axis])?;
        }
        // A card checks a launch as if the block had equally many warps in each partition.
        let warps = threads.div_ceil(32).next_multiple_of(self.partitions());
        Limit::Registers.check(warps * self.warp_registers(registers), self.registers_per_block)
    }

    /// How many such blocks one multiprocessor holds at a time. The rules are those of CUDA's `cuda_occupancy.h`.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32, registers: u32) -> u32 {
        let warps = threads.div_ceil(32).max(1);
        let by_threads = self.threads_per_multiprocessor / 32 / warps;

        let shared_unit = if self.compute_capability.0 >= 8 { 128 } else { 256 };
        let shared = u64::from(shared_bytes) + u64::from(self.reserved_shared_bytes());
        let shared = shared.next_multiple_of(shared_unit);
        let by_shared = u64::from(self.shared_bytes_per_multiprocessor) / shared.max(1);

        let partition_registers = u64::from(self.registers_per_block) / self.partitions();
        let partition_warps = partition_registers / self.warp_registers(registers).max(1);
        let by_registers = partition_warps * self.partitions() / u64::from(warps);

        self.blocks_per_multiprocessor.min(by_threads).min(by_shared.min(by_registers) as u32)
    }

    /// The shared memory that the driver keeps for itself in each block.
    pub fn reserved_shared_bytes(&self) -> u32 {
        if self.compute_capability.0 >= 8 { 1024 } else { 0 }
    }

    /// The parts of a multiprocessor. Each has its own share of the registers, and whole warps.
    fn partitions(&self) -> u64 {
        if self.compute_capability.0 == 1 { 1 } else { 4 }
    }

    /// Registers go to whole warps: eight at a time for each thread, except on the first cards.
    fn warp_registers(&self, registers: u32) -> u64 {
        let unit = if self.compute_capability.0 == 1 { 1 } else { 8 };
        32 * u64::from(registers).next_multiple_of(unit)
    }

    /// What a block from `malloc` in a kernel takes of the device heap.
    ///
    /// CUDA does not document it. This fits how many blocks an H200 granted, at eight sizes from 16 bytes to 7 MiB:
    /// a block is a run of slots within one group of 24, and a whole group is a slot of the next size.
    pub(crate) fn heap_cost(&self, bytes: u64) -> u64 {
        /// A heap of 8 MiB holds 90,670 of the smallest blocks.
        const SMALLEST_SLOT: f64 = (8 << 20) as f64 / 90_670.0;
        const GROUP: f64 = 24.0;
        /// What one of those slots holds. The larger ones lose too little for the counts to show.
        const SMALLEST_PAYLOAD: f64 = 80.0;
        const GROUPED_SIZES: u32 = 3;

        let needed = bytes.max(1) as f64;
        let (mut slot, mut payload) = (SMALLEST_SLOT, SMALLEST_PAYLOAD);
        for _ in 0..GROUPED_SIZES {
            let blocks_in_group = (GROUP / (needed / payload).ceil()).floor();
            slot *= GROUP;
            payload = slot;
            if blocks_in_group >= 1.0 {
                return (slot / blocks_in_group).ceil() as u64;
            }
        }
        ((needed / slot).ceil() * slot) as u64
    }

    /// What a device heap of this size has for its blocks. An H200 raises a smaller one to 4 MiB.
    pub(crate) fn heap_room(&self, bytes: u64) -> u64 {
        bytes.max(4 << 20)
    }
}

/// A limit on launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// A dimension of the grid or the block is zero.
    Empty,
    /// Threads in a block.
    Threads,
    /// Threads in a block, by the kernel's own `__launch_bounds__`.
    LaunchBounds,
    /// `blockDim` on an axis (0 is x).
    Block(usize),
    /// `gridDim` on an axis (0 is x).
    Grid(usize),
    /// Bytes of shared memory for a block, static and dynamic together.
    Shared,
    /// Registers for a block.
    Registers,
    /// Bytes of parameters.
    Parameters,
    /// Blocks of a cooperative launch.
    ResidentBlocks,
}

impl Limit {
    pub(crate) fn check(self, asked: u64, allowed: u32) -> Result<(), Refusal> {
        let allowed = allowed.into();
        if asked <= allowed { Ok(()) } else { Err(Refusal { limit: self, asked, allowed }) }
    }
}

/// Why a card would refuse a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Refusal {
    /// The limit that it breaks.
    pub limit: Limit,
    /// What the launch needs.
    pub asked: u64,
    /// What the card allows.
    pub allowed: u64,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let axis = |axis: usize| ["x", "y", "z"][axis.min(2)];
        let what = match self.limit {
            Limit::Empty => return f.write_str("the launch has a grid or block dimension of zero"),
            Limit::Threads => "threads in a block".into(),
            Limit::LaunchBounds => "threads in a block of a kernel with launch bounds".into(),
            Limit::Block(n) => format!("threads along {}", axis(n)),
            Limit::Grid(n) => format!("blocks along {}", axis(n)),
            Limit::Shared => "bytes of shared memory".into(),
            Limit::Registers => "registers for a block".into(),
            Limit::Parameters => "bytes of parameters".into(),
            Limit::ResidentBlocks => "blocks resident at once".into(),
        };
        write!(f, "the launch needs {} {what}, and the limit is {}", self.asked, self.allowed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_heap_grants_about_as_many_blocks_as_a_card_did() {
        let card = Profile::named("h200").unwrap();
        let measured = [
            (16, 90_670),
            (256, 22_667),
            (1000, 3778),
            (4096, 1888),
            (16 << 10, 472),
            (64 << 10, 78),
            (1 << 20, 6),
        ];
        for (bytes, granted) in measured {
            let modelled = card.heap_room(8 << 20) / card.heap_cost(bytes);
            assert!(modelled.abs_diff(granted) <= granted / 100, "{modelled} of {bytes} bytes");
        }
    }
}
