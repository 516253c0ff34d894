//! The launches of `fences.cu` and `form.cu`.

use super::Stages;
use super::kernels::{FENCES, FORM};
use super::memory::{Window, window_bytes};
use crate::exec::Run;
use crate::gpu::{Launch, Parameters};
use crate::ops::regress::cpu;
use crate::ops::regress::fences::SAMPLES;
use crate::ops::regress::model::{FORM_COLUMNS, FORM_TREE, Place, cut, form_rows, form_step};
use crate::stage::Cost;
use crate::{Image, Result};

/// The size of `Form` in `common.cuh`.
pub(super) const FORM_BYTES: usize = 96;

impl Stages<'_> {
    /// Sets the heights that a robust filter admits.
    pub(super) fn fences(&self, run: &Run, input: &Image, place: Place) -> Result<()> {
        let (queue, shape) = (self.kernels.queue, input.shape());
        let (entry, threads, parameters) = if input.is_on_device() {
            let whole = Window::read(queue, input, place, [0..shape.height, 0..shape.width])?;
            let sizes = [shape.height as i32, shape.width as i32];
            ("regress_fences", SAMPLES, Parameters::default().value(whole.plane).value(sizes))
        } else {
            ("regress_given_fences", 1, Parameters::default().value(cpu::fences(run, input, place)))
        };
        let kernel = self.kernels.get(&FENCES, entry);
        queue.launch(&kernel, &Launch::linear(1, threads), &parameters.value(self.form.address()))
    }

    /// Fits the surface's own polynomial.
    pub(super) fn form(&self, run: &Run, input: &Image, place: Place) -> Result<()> {
        let (kernels, queue, model) = (&self.kernels, self.kernels.queue, self.kernels.model);
        let (height, width, sums) = (model.y.pixels, model.x.pixels, model.moments() + 1);
        let tile_rows = form_rows(height, width);
        let (down, across) = (height.div_ceil(tile_rows), width.div_ceil(FORM_COLUMNS));
        let tiles = queue.allocate(down * across * sums * size_of::<f64>())?;
        let sizes = [height, width, tile_rows].map(|size| size as i32);
        let steps = [width, height].map(form_step);
        let pixels = (tile_rows * FORM_COLUMNS) as f64;
        let cost = Cost { bytes: 4.0 * pixels, operations: 0.0, f64_operations: 16.0 * pixels };

        let kernel = kernels.get(&FORM, "regress_form_sums");
        let room = self.room(1, tile_rows.min(height) * FORM_COLUMNS.min(width) * window_bytes(input));
        for band in cut(down, (room / across).max(1)) {
            for part in cut(across, room) {
                let rows = band.start * tile_rows..height.min(band.end * tile_rows);
                let columns = part.start * FORM_COLUMNS..width.min(part.end * FORM_COLUMNS);
                let input = Window::read(queue, input, place, [rows, columns])?;
                kernels.launch_sliced(run, &kernel, [band.clone(), part], cost, |slice, parameters| {
                    let parameters = parameters.value(input.plane).value(sizes).value(steps);
                    (
                        Launch::linear(slice.pixels(), FORM_COLUMNS),
                        parameters.value([self.form.address(), tiles.address()]),
                    )
                })?;
            }
        }
        let parameters = Parameters::default().value([tiles.address(), down * across]).value(steps);
        let kernel = kernels.get(&FORM, "regress_form_solve");
        queue.launch(&kernel, &Launch::linear(1, FORM_TREE * sums), &parameters.value(self.state()))
    }
}
