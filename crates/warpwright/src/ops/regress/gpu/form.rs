//! The launches of `fences.cu` and `form.cu`.

use super::Stages;
use super::kernels::{FENCES, FORM};
use super::memory::{Window, window_bytes};
use crate::exec::Run;
use crate::gpu::{Buffer, Launch, Parameters};
use crate::ops::regress::cpu;
use crate::ops::regress::fences::SAMPLES;
use crate::ops::regress::model::{FORM_COLUMNS, Model, Place, cut, form_rows, form_step};
use crate::stage::Cost;
use crate::{Image, Result};

/// The size of `Form` in `common.cuh`.
pub(super) const FORM_BYTES: usize = 96;

/// The memory for one surface's form and its tiles' sums.
pub(super) fn bytes(model: &Model) -> usize {
    let [down, across] = tiles(model);
    FORM_BYTES + down * across * (model.moments() + 1) * size_of::<f64>()
}

fn tiles(model: &Model) -> [usize; 2] {
    let (height, width) = (model.y.pixels, model.x.pixels);
    [height.div_ceil(form_rows(height, width)), width.div_ceil(FORM_COLUMNS)]
}

impl Stages<'_> {
    /// Sets the heights that a robust filter admits.
    pub(super) fn fences(&self, run: &Run, input: &Image, place: Place) -> Result<()> {
        let (kernels, shape, [forms, _]) = (&self.kernels, input.shape(), self.state());
        if !input.is_on_device() {
            let parameters = Parameters::default().value(cpu::fences(run, input, place)).value(forms);
            let kernel = kernels.get(&FENCES, "regress_given_fences");
            return kernels.queue.launch(&kernel, &Launch::linear(1, 1), &parameters);
        }
        let whole = Window::read(kernels.queue, input, place, [0..shape.height, 0..shape.width])?;
        kernels.launch_for_each(run, &kernels.get(&FENCES, "regress_fences"), SAMPLES, |parameters| {
            parameters.value(whole.planes).value([shape.height as i32, shape.width as i32]).value(forms)
        })
    }

    /// Fits each surface's own polynomial, and writes the tables along x.
    pub(super) fn form(&self, run: &Run, input: &Image, place: Place) -> Result<()> {
        let (kernels, queue, model) = (&self.kernels, self.kernels.queue, self.kernels.model);
        let (height, width, [down, across]) = (model.y.pixels, model.x.pixels, tiles(model));
        let tile_rows = form_rows(height, width);
        let add_tiling = |parameters: Parameters| {
            let parameters = parameters.value([height, width, tile_rows, across].map(|size| size as i32));
            parameters
                .value([width, height].map(form_step))
                .value([down * across, self.sums])
                .value(self.state())
        };
        let pixels = (tile_rows * FORM_COLUMNS) as f64;
        let cost = Cost { bytes: 4.0 * pixels, operations: 0.0, f64_operations: 16.0 * pixels };

        let kernel = kernels.get(&FORM, "regress_form_sums");
        let counter = (kernels.group.surfaces() == 1).then(|| queue.counter()).transpose()?;
        let (mut first, mut solved) = (true, false);
        let room = self.room(1, tile_rows.min(height) * FORM_COLUMNS.min(width) * window_bytes(input));
        for band in cut(down, (room / across).max(1)) {
            for part in cut(across, room) {
                let rows = band.start * tile_rows..height.min(band.end * tile_rows);
                let columns = part.start * FORM_COLUMNS..width.min(part.end * FORM_COLUMNS);
                let input = Window::read(queue, input, place, [rows, columns])?;
                kernels.launch_sliced(run, &kernel, [band.clone(), part], cost, |slice, parameters| {
                    let (tiles, tables) = (slice.rows.len() * slice.columns.len(), &self.axes[0]);
                    let writes_tables = std::mem::take(&mut first);
                    let writers = if writes_tables { tables.writers().div_ceil(FORM_COLUMNS) } else { 0 };
                    let counter = counter.as_ref().filter(|_| tiles == down * across);
                    solved = counter.is_some();
                    let parameters = add_tiling(parameters.value(input.planes));
                    let parameters = parameters.value(counter.map_or(0, Buffer::address));
                    (
                        Launch::linear(tiles + writers, FORM_COLUMNS),
                        tables.add_recipe(parameters, writes_tables),
                    )
                })?;
            }
        }
        if solved {
            return Ok(());
        }
        kernels.launch_for_each(run, &kernels.get(&FORM, "regress_form_solve"), FORM_COLUMNS, add_tiling)
    }
}
