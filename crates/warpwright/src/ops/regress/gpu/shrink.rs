//! The launches that spread pixels onto the grid.

use super::kernels::GRID;
use super::memory::{Area, Plane, SCRATCH, Window, plane, plane_of, window_bytes};
use super::tuning::{STAGED, THREADS};
use super::{Pass, Stages};
use crate::Result;
use crate::exec::Run;
use crate::gpu::Launch;
use crate::ops::regress::axis::{Axis, SPREAD};
use crate::ops::regress::model::{cut, share};

impl Stages<'_> {
    /// Fills the grid.
    pub(super) fn shrink(&mut self, run: &Run, pass: Pass) -> Result<()> {
        let (queue, x, y) = (self.kernels.queue, &self.kernels.model.x, &self.kernels.model.y);
        let pair = 2 * self.kernels.real().size();
        for rows in cut(y.nodes, self.room(2, x.pixels * pair + x.nodes * window_bytes(&self.grid))) {
            let run = share(run, &rows, y.nodes);
            let (area, pixel_rows) = ([rows.clone(), 0..x.nodes], y.pixels_of(&rows).len());
            let grid = Window::open(queue, &self.grid, SCRATCH, area.clone(), false)?;
            // Where the columns of pixels are those of the nodes, the pass along y is all there is.
            let buffer =
                (!x.is_direct()).then(|| queue.allocate(rows.len() * x.pixels * pair)).transpose()?;
            let short = buffer
                .as_ref()
                .map(|buffer| plane(buffer.address(), [rows.start, 0], [x.pixels * pair, pair]));
            for columns in cut(x.pixels, self.room(2, pixel_rows * self.input_bytes(pass))) {
                let run = share(&run, &columns, x.pixels);
                self.shrink_y(&run, pass, [rows.clone(), columns], short.unwrap_or(grid.plane))?;
            }
            short.map_or(Ok(()), |short| self.shrink_x(&run.part(1.0..1.0), area, short, grid.plane))?;
            grid.close(&mut self.grid)?;
        }
        Ok(())
    }

    /// Computes rows of nodes at some columns of pixels.
    fn shrink_y(&self, run: &Run, pass: Pass, area: Area, short: Plane) -> Result<()> {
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
                let (launch, length) = kernels.runs(slice, kernels.crowding.shrink);
                let parameters = parameters.value(length).value([input.plane, plane_of(&residuals)]);
                (
                    launch,
                    parameters.value(self.state()).value(pass.number as i32).value(self.axes[1]).value(short),
                )
            },
        )
    }

    fn shrink_x(&self, run: &Run, area: Area, short: Plane, grid: Plane) -> Result<()> {
        let (kernels, pixels) = (&self.kernels, self.kernels.model.x.pixels_per_node());
        let most = ((STAGED as f64 / pixels) as usize).saturating_sub(SPREAD).clamp(SPREAD, THREADS);
        let kernel = kernels.get(&GRID, "regress_shrink_x");
        let cost = kernels.model.cost_of(8.0 * pixels + 8.0, 64.0 * pixels, 0.0);
        kernels.launch_sliced(run, &kernel, area, cost, |slice, parameters| {
            let across = slice.columns.len().div_ceil(most);
            let parameters = parameters.value(slice.columns.len().div_ceil(across) as i32);
            let parameters = parameters.value(gap_bits(&kernels.model.x)).value(short);
            (Launch::linear(slice.rows.len() * across, THREADS), parameters.value(self.axes[0]).value(grid))
        })
    }
}

/// Gaps after every 16 or 32 staged pixels, or none: whichever spreads the pixels that half a warp reads
/// together over the most pairs of banks.
fn gap_bits(x: &Axis) -> i32 {
    let banks = |bits: &i32| {
        let places = (0..16).map(|cell| x.cell_start(cell));
        places.fold(0u32, |banks, place| banks | 1 << ((place + (place >> bits)) % 16)).count_ones()
    };
    [4, 5, 31].into_iter().max_by_key(banks).unwrap_or(31)
}
