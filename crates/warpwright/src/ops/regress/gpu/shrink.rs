//! The launches that spread pixels onto the grid.

use super::kernels::GRID;
use super::memory::{Area, Plane, SCRATCH, Window, plane, plane_of, window_bytes};
use super::tuning::SHRINK_NODES;
use super::{Pass, Stages};
use crate::Result;
use crate::exec::Run;
use crate::gpu::Launch;
use crate::ops::regress::model::{cut, share};

impl Stages<'_> {
    /// Fills the grid.
    pub(super) fn shrink(&mut self, run: &Run, pass: Pass) -> Result<()> {
        let (queue, x, y) = (self.kernels.queue, &self.kernels.model.x, &self.kernels.model.y);
        let pair = 2 * self.kernels.real().size();
        for rows in cut(y.nodes, self.room(2, x.pixels * pair + x.nodes * window_bytes(&self.grid))) {
            let run = share(run, &rows, y.nodes);
            let buffer = queue.allocate(x.pixels * rows.len() * pair)?;
            let narrow = plane(buffer.address(), [0, rows.start], [rows.len() * pair, pair]);
            for columns in cut(x.pixels, self.room(2, y.pixels_of(&rows).len() * self.input_bytes(pass))) {
                self.shrink_y(&share(&run, &columns, x.pixels), pass, [rows.clone(), columns], narrow)?;
            }
            self.shrink_x(&run.part(1.0..1.0), [rows, 0..x.nodes], narrow)?;
        }
        Ok(())
    }

    /// Computes rows of nodes at some columns of pixels.
    fn shrink_y(&self, run: &Run, pass: Pass, area: Area, narrow: Plane) -> Result<()> {
        let (kernels, y) = (&self.kernels, &self.kernels.model.y);
        let read = |image, place| {
            Window::read(kernels.queue, image, place, [y.pixels_of(&area[0]), area[1].clone()])
        };
        let residuals = self.residuals.as_ref().filter(|_| pass.number > 0);
        let residuals = residuals.map(|image| read(image, SCRATCH)).transpose()?;
        let input = read(pass.input, pass.place)?;
        let pixels = y.pixels_per_node();
        let cost = kernels.model.cost_of(8.0 * pixels + 8.0, 32.0 * pixels, 6.0 * pixels);
        kernels.launch_sliced(
            run,
            &kernels.get(&GRID, "regress_shrink_y"),
            area,
            cost,
            |slice, parameters| {
                let (launch, length) = kernels.runs(slice, self.crowding.shrink);
                let parameters = parameters.value(length).value([input.plane, plane_of(&residuals)]);
                (
                    launch,
                    parameters
                        .value(self.state())
                        .value(pass.number as i32)
                        .value(self.axes[1])
                        .value(narrow),
                )
            },
        )
    }

    fn shrink_x(&mut self, run: &Run, area: Area, narrow: Plane) -> Result<()> {
        let (kernels, x) = (&self.kernels, &self.kernels.model.x);
        let grid = Window::open(kernels.queue, &self.grid, SCRATCH, area.clone(), false)?;
        let pixels = x.pixels_per_node();
        let cost = kernels.model.cost_of(8.0 * pixels + 16.0, 4.0 * x.spread as f64 * pixels, 0.0);
        kernels.launch_sliced(
            run,
            &kernels.get(&GRID, "regress_shrink_x"),
            area,
            cost,
            |slice, parameters| {
                let blocks = slice.rows.len().div_ceil(32) * slice.columns.len().div_ceil(SHRINK_NODES);
                (
                    Launch::linear(blocks, 32 * SHRINK_NODES),
                    parameters.value(narrow).value(self.axes[0]).value(grid.plane),
                )
            },
        )?;
        grid.close(&mut self.grid)
    }
}
