//! Seeded choices.

use std::ops::Range;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub struct Random(TestRng);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn within(&mut self, range: Range<u32>) -> u32 {
        range.start + self.0.next_u32() % (range.end - range.start)
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.within(0..100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.within(0..choices.len() as u32) as usize].clone()
    }
}
