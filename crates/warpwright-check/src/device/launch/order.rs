//! A launch as the program asked for it.

use warpwright_sim::{Call, Kernel, Launch};

use crate::device::modules::Entry;
use crate::report::wording::shape;

#[derive(Clone)]
pub struct Order {
    pub stub: u64,
    pub entry: Entry,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub parameters: Vec<u8>,
    pub call: Call,
    pub cooperative: bool,
    /// It may start before the previous kernel of its stream has ended.
    pub programmatic: bool,
}

impl Order {
    pub fn blocks(&self) -> u64 {
        product(self.grid)
    }

    pub fn threads(&self) -> u64 {
        product(self.block)
    }

    pub fn shape(&self) -> String {
        format!("a grid of {} with blocks of {}", shape(self.grid), shape(self.block))
    }

    pub fn launch_of(&self, kernel: Kernel) -> Launch<'_> {
        let mut launch = Launch::new(kernel, self.grid, self.block, &self.parameters);
        launch.shared_bytes = self.shared_bytes;
        launch.call = self.call;
        launch.cooperative = self.cooperative;
        launch.programmatic = self.programmatic;
        launch.ignores_unused_loads = true;
        launch
    }

    /// The `blockIdx` of the block with a linear index.
    pub fn block_at(&self, index: u64) -> [u32; 3] {
        let [width, height, _] = self.grid.map(u64::from);
        [index % width, index / width % height, index / width / height].map(|n| n as u32)
    }

    /// Every aligned word of the parameters: whatever could be a pointer.
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.parameters.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word))
    }
}

fn product(size: [u32; 3]) -> u64 {
    size.iter().fold(1, |product, &n| product.saturating_mul(n.into()))
}
