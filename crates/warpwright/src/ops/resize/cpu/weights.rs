//! Tables of weights, in the type that sums are made in.

use std::any::Any;
use std::ops::{AddAssign, Range};
use std::sync::OnceLock;

use super::widening::Widening;
use crate::ops::resize::axis::{Axis, FRACTION_BITS};
use crate::ops::resize::stage::ResizeStage;
use crate::simd::{Lane, Operand, Simd, Vector};

/// Fewer would not pay for laying their weights out.
const FEWEST_WIDENED_ROWS: usize = 64;

/// f32, f64, or i32 for Pillow's fixed point.
pub(super) trait Sum: Lane + AddAssign + From<u8> + Send + Sync {
    /// Half of a fixed-point sum's last place, or the zero that leaves a −0 as it is.
    const EMPTY: Self;

    fn of_weight(weight: f64) -> Self;
    fn add_product(self, value: Self, weight: Self) -> Self;
    fn add_products<S: Simd>(
        sums: Vector<S, Self>,
        values: Vector<S, Self>,
        weight: impl Operand<S, Self>,
    ) -> Vector<S, Self>;
}

impl Sum for i32 {
    const EMPTY: Self = 1 << (FRACTION_BITS - 1);

    fn of_weight(weight: f64) -> Self {
        (weight * f64::from(1 << FRACTION_BITS) + 0.5f64.copysign(weight)) as Self
    }

    #[inline(always)]
    fn add_product(self, value: Self, weight: Self) -> Self {
        self + value * weight
    }

    #[inline(always)]
    fn add_products<S: Simd>(
        sums: Vector<S, Self>,
        values: Vector<S, Self>,
        weight: impl Operand<S, Self>,
    ) -> Vector<S, Self> {
        sums + values * weight
    }
}

macro_rules! real_sums {
    ($($type:ty),*) => {$(
        impl Sum for $type {
            const EMPTY: Self = -0.0;

            fn of_weight(weight: f64) -> Self {
                weight as Self
            }

            #[inline(always)]
            fn add_product(self, value: Self, weight: Self) -> Self {
                value.mul_add(weight, self)
            }

            #[inline(always)]
            fn add_products<S: Simd>(
                sums: Vector<S, Self>,
                values: Vector<S, Self>,
                weight: impl Operand<S, Self>,
            ) -> Vector<S, Self> {
                values.fma(weight, sums)
            }
        }
    )*};
}
real_sums!(f32, f64);

/// One output's part of a table.
#[derive(Clone, Copy)]
pub(super) struct Taps<W> {
    pub first_input: usize,
    first_weight: usize,
    count: usize,
    pub total: W,
}

impl<W> Taps<W> {
    pub fn inputs(&self) -> Range<usize> {
        self.first_input..self.first_input + self.count
    }
}

/// Of some outputs along one axis.
pub(super) struct Weights<W> {
    first_output: usize,
    taps: Vec<Taps<W>>,
    weights: Vec<W>,
}

impl<W: Sum> Weights<W> {
    pub fn new(axis: &Axis, outputs: Range<usize>) -> Self {
        let (mut weights, mut exact) = (Vec::with_capacity(outputs.len() * axis.taps), Vec::new());
        let taps = outputs.clone().map(|output| {
            let (first_input, first_weight) = (axis.weights(output, &mut exact).start, weights.len());
            let mut total = W::zeroed();
            weights
                .extend(exact.iter().map(|&weight| W::of_weight(weight)).inspect(|&weight| total += weight));
            Taps { first_input, first_weight, count: exact.len(), total }
        });
        Self { first_output: outputs.start, taps: taps.collect(), weights }
    }

    #[inline(always)]
    pub fn of(&self, output: usize) -> (Taps<W>, &[W]) {
        let taps = self.taps[output - self.first_output];
        (taps, &self.weights[taps.first_weight..][..taps.count])
    }
}

/// The weights along x, which the first tile of a call makes for all.
#[derive(Default)]
pub(in crate::ops::resize) struct SharedWeights {
    plain: OnceLock<Box<dyn Any + Send + Sync>>,
    widening: OnceLock<Option<Box<dyn Any + Send + Sync>>>,
}

impl SharedWeights {
    pub(super) fn get<W: Sum>(&self, axis: &Axis) -> &Weights<W> {
        let weights = self.plain.get_or_init(|| Box::new(Weights::<W>::new(axis, 0..axis.outputs())));
        weights.downcast_ref().expect("a stage sums in one type")
    }

    pub(super) fn widening<W: Sum>(&self, stage: &ResizeStage, lanes: usize) -> Option<&Widening<W>> {
        let shape = stage.output.shape;
        if stage.x.side.ratio() > 1.0 || shape.batch * shape.planes() * shape.height < FEWEST_WIDENED_ROWS {
            return None;
        }
        let table = self
            .widening
            .get_or_init(|| Some(Box::new(Widening::<W>::new(stage, lanes, self.get(&stage.x))?)));
        table.as_ref()?.downcast_ref()
    }
}
