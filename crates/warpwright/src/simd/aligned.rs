//! Working memory for vector loops.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use super::CACHE_LINE;

/// Zeroed values that start on a cache line, so that no vector straddles two.
#[derive(Default)]
pub(crate) struct Aligned<T> {
    values: Vec<T>,
    start: usize,
}

impl<T: Pod> Aligned<T> {
    const SPARE: usize = CACHE_LINE / size_of::<T>();

    pub fn zeros(len: usize) -> Self {
        Self::within(bytemuck::zeroed_vec(len + Self::SPARE))
    }

    /// `None` if there is not that much memory.
    pub fn try_zeros(len: usize) -> Option<Self> {
        bytemuck::try_zeroed_vec(len + Self::SPARE).ok().map(Self::within)
    }

    fn within(mut values: Vec<T>) -> Self {
        let start = values.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        values.truncate(start + values.len() - Self::SPARE);
        Self { values, start }
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.values[self.start..]
    }
}

impl<T> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values[self.start..]
    }
}
