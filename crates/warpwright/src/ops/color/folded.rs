//! A conversion that another stage does as it loads or stores pixels.

use bytemuck::{bytes_of, pod_collect_to_vec};

use super::conversion::Conversion;
use super::cpu::RowConverter;
use crate::gpu::{KernelFile, kernel_file};
use crate::simd::SimdLevel;
use crate::stage::{Functor, PixelMap, RowMap};

/// It needs [`HEADER`](super::HEADER).
pub(crate) static FUNCTOR_HEADER: KernelFile = kernel_file!("recolor.cuh");

impl PixelMap for Conversion {
    fn operations(&self) -> f64 {
        self.cost().operations
    }

    fn functor(&self) -> Functor {
        Functor { name: format!("Recolor<{self}>"), words: pod_collect_to_vec(bytes_of(&self.numbers())) }
    }

    fn on_rows(&self, level: SimdLevel) -> RowMap<'_> {
        let mut converter = RowConverter::new(self, level);
        Box::new(move |input, output| converter.convert(&[input], &mut [output]))
    }
}
