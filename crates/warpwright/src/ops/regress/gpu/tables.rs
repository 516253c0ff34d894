//! An axis's splines and taps on the device.

use super::kernels::{FORM, Kernels, real};
use super::tuning::THREADS;
use crate::Result;
use crate::gpu::{Launch, Parameters};
use crate::ops::regress::axis::{Axis, MAX_RADIUS, SPREAD};
use crate::ops::regress::model::Model;

/// The room for the taps of one power, in whole quads.
pub(super) const TAP_ROW: usize = (2 * MAX_RADIUS + 1).next_multiple_of(4);

pub(super) struct Tables<'a> {
    model: &'a Model,
    axis: &'a Axis,
    pub address: usize,
}

impl<'a> Tables<'a> {
    pub fn at(model: &'a Model, axis: &'a Axis, address: usize) -> Self {
        Self { model, axis, address }
    }

    pub fn bytes(model: &Model, axis: &Axis) -> usize {
        2 * spline_bytes(model, axis) + tap_bytes(model)
    }

    /// The `Axis` of `common.cuh`.
    pub fn parameter(&self) -> [usize; 5] {
        let (axis, spline_bytes) = (self.axis, spline_bytes(self.model, self.axis));
        let [splines, bell, taps] = [0, 1, 2].map(|table| self.address + table * spline_bytes);
        let sizes = [axis.pixels, axis.step, axis.nodes, axis.radius].map(|size| size as i32);
        let [first, second]: [usize; 2] = bytemuck::cast(sizes);
        [splines, bell, taps, first, second]
    }

    /// The threads that write the tables.
    pub fn writers(&self) -> usize {
        self.axis.step.max(TAP_ROW)
    }

    /// Adds the `Axis` and the `HalfTaps` of `tables.cuh`. The taps are zeros unless they are `needed`.
    pub fn add_recipe(&self, parameters: Parameters, needed: bool) -> Parameters {
        let powers = self.model.powers();
        let mut half = vec![0.0; (MAX_RADIUS + 1) * powers];
        for power in (0..powers).filter(|_| needed) {
            for (offset, tap) in self.axis.taps(power).into_iter().skip(self.axis.radius).enumerate() {
                half[offset * powers + power] = tap;
            }
        }
        let parameters = parameters.value(self.parameter());
        match self.model.precise {
            true => parameters.array(&half),
            false => parameters.array(&half.iter().map(|&tap| tap as f32).collect::<Vec<_>>()),
        }
    }

    /// Writes the tables in a launch of their own.
    pub fn write(&self, kernels: &Kernels) -> Result<()> {
        kernels.queue.launch(
            &kernels.get(&FORM, "regress_tables"),
            &Launch::linear(self.writers().div_ceil(THREADS), THREADS),
            &self.add_recipe(Parameters::default(), true),
        )
    }
}

/// The size of an axis's splines, for all phases.
pub(super) fn spline_bytes(model: &Model, axis: &Axis) -> usize {
    axis.step * SPREAD * real(model).size()
}

/// The size of `Taps` in `common.cuh`.
pub(super) fn tap_bytes(model: &Model) -> usize {
    model.powers() * TAP_ROW * real(model).size()
}
