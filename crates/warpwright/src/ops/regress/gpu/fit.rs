//! The launches that lead from the grid to the results.

use std::ops::Range;

use super::kernels::{FIT, GRID};
use super::memory::{Plane, SCRATCH, Window, plane, plane_of, window_bytes};
use super::tuning::{CONVOLVE_ROWS, CONVOLVE_THREADS, fit_blocks};
use super::{Pass, Stages};
use crate::exec::Run;
use crate::gpu::{Buffer, Kernel, Launch};
use crate::ops::regress::Results;
use crate::ops::regress::model::{cut, share};
use crate::{DType, Image, Result};

impl Stages<'_> {
    /// Fits every pixel. Without `results`, it updates the residuals.
    pub(super) fn fit(&mut self, run: &Run, pass: Pass, results: &mut Results) -> Result<()> {
        let (queue, model) = (self.kernels.queue, self.kernels.model);
        let (kernel, cost) =
            (self.fit_kernel(pass, results), model.cost_of(12.0, model.fit_operations(), 12.0));
        for rows in cut(model.y.pixels, self.strip_rows(pass, results)) {
            let (run, area) = (share(run, &rows, model.y.pixels), [rows, 0..model.x.pixels]);
            let (_buffer, moments) = self.convolve(&run.part(0.0..0.0), model.y.nodes_of(&area[0]))?;
            let input = Window::read(queue, pass.input, pass.place, area.clone())?;
            let write = |image| Window::write(queue, image, pass.place, area.clone());
            let [mean, residual] = results.each_ref().map(|image| image.as_ref().map(write).transpose());
            let update = |image| Window::open(queue, image, SCRATCH, area.clone(), pass.number > 0);
            let windows = [mean?, residual?, self.residuals.as_ref().map(update).transpose()?];

            self.kernels.launch_sliced(&run, &kernel, area, cost, |slice, parameters| {
                let (launch, length) = self.kernels.runs(slice, self.kernels.crowding.fit);
                let parameters = parameters.value(length).value([input.plane, moments]).value(self.state());
                let parameters = parameters.value(self.axes).value(windows.each_ref().map(plane_of));
                (launch, parameters.value(pass.number as i32))
            })?;
            let [mean, residual, residuals] = windows;
            for (window, image) in [mean, residual].into_iter().zip(results.iter_mut()) {
                close(window, image)?;
            }
            close(residuals, &mut self.residuals)?;
        }
        Ok(())
    }

    fn fit_kernel(&self, pass: Pass, results: &Results) -> Kernel {
        self.kernels
            .get(&FIT, "regress_fit")
            .define("OUTPUT", results.iter().flatten().next().map_or(DType::F32, Image::dtype))
            .define("MEAN", results[0].is_some())
            .define("RESIDUAL", results[1].is_some())
            .define("FILL", self.kernels.model.fill)
            .define("WEIGHTED", pass.number > 0)
            .define("FIT_BLOCKS", fit_blocks(self.kernels.model))
    }

    /// The rows of near-equal strips whose moments and windows fit the memory.
    fn strip_rows(&self, pass: Pass, results: &Results) -> usize {
        let model = self.kernels.model;
        let node_bytes = self.kernels.reals_bytes(model.moments()) + window_bytes(&self.grid);
        let cells = self.room(2, model.x.nodes * node_bytes).saturating_sub(model.y.spread).max(1);
        let pixel_bytes = self.input_bytes(pass) + results.iter().flatten().map(window_bytes).sum::<usize>();
        let most = (cells as f64 * model.y.pixels_per_node()) as usize;
        let most = most.min(self.room(2, model.x.pixels * pixel_bytes));
        model.y.pixels.div_ceil(model.y.pixels.div_ceil(most))
    }

    /// The moments of some rows of nodes.
    fn convolve(&self, run: &Run, rows: Range<usize>) -> Result<(Buffer, Plane)> {
        let (kernels, model, x) = (&self.kernels, self.kernels.model, &self.kernels.model.x);
        let grid = Window::read(kernels.queue, &self.grid, SCRATCH, [model.y.reach_of(&rows), 0..x.nodes])?;
        let bytes = kernels.reals_bytes(model.moments());
        let buffer = kernels.queue.allocate(x.nodes * rows.len() * bytes)?;
        let moments = plane(buffer.address(), [rows.start, 0], [x.nodes * bytes, kernels.reals_bytes(4)]);
        let kernel = kernels.get(&GRID, "regress_convolve");
        let cost = model.cost_of(bytes as f64, 2.0 * model.convolve_operations(), 0.0);
        kernels.launch_sliced(run, &kernel, [rows, 0..x.nodes], cost, |slice, parameters| {
            let across = slice.columns.len().div_ceil(CONVOLVE_THREADS - 2 * x.radius);
            let parameters = parameters.value(slice.columns.len().div_ceil(across) as i32).value(grid.plane);
            (
                Launch::linear(slice.rows.len().div_ceil(CONVOLVE_ROWS) * across, CONVOLVE_THREADS),
                parameters.value(self.axes).value(moments),
            )
        })?;
        Ok((buffer, moments))
    }
}

fn close(window: Option<Window>, image: &mut Option<Image>) -> Result<()> {
    window.zip(image.as_mut()).map_or(Ok(()), |(window, image)| window.close(image))
}
