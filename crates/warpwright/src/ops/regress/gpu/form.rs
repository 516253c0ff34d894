//! The launches of `form.cu`.

use super::Stages;
use super::kernels::FORM;
use super::memory::{Window, window_bytes};
use crate::exec::{Cost, Run};
use crate::gpu::{Launch, Parameters};
use crate::ops::regress::model::{FORM_COLUMNS, FORM_TREE, Place, cut, form_rows, form_step};
use crate::{Image, Result};

/// The size of `Form` in `common.cuh`.
pub(super) const FORM_BYTES: usize = 80;

impl Stages<'_> {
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
                    (Launch::linear(slice.pixels(), FORM_COLUMNS), parameters.value(tiles.address()))
                })?;
            }
        }
        let parameters = Parameters::default().value([tiles.address(), down * across]).value(steps);
        let kernel = kernels.get(&FORM, "regress_form_solve");
        queue.launch(&kernel, &Launch::linear(1, FORM_TREE * sums), &parameters.value(self.state()))
    }
}
