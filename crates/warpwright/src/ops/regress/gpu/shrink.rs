//! The launches that spread pixels onto the grid.

use super::kernels::{SHRINK, real};
use super::memory::{Area, Planes, SCRATCH, Window, planes_of, scratch, window_bytes};
use super::tables::spline_bytes;
use super::tuning::{NARROW_BYTES, STAGED, THREADS};
use super::{Pass, Stages};
use crate::Result;
use crate::exec::Run;
use crate::gpu::{Kernel, Launch, Parameters};
use crate::ops::regress::axis::{Axis, SPREAD};
use crate::ops::regress::model::{cut, share};
use crate::stage::Cost;

impl Stages<'_> {
    /// Fills the grid.
    pub(super) fn shrink(&mut self, run: &Run, pass: Pass) -> Result<()> {
        let (queue, x, y) = (self.kernels.queue, &self.kernels.model.x, &self.kernels.model.y);
        let pair = 2 * real(self.kernels.model).size();
        let at_once = self.kernels.shapes.shrink.at_once && self.input_bytes(pass) == 0;
        // Where the columns of pixels are those of the nodes, the pass along y is all there is.
        let short_bytes = if x.is_direct() || at_once { 0 } else { x.pixels * pair };
        for rows in cut(y.nodes, self.room(2, short_bytes + x.nodes * window_bytes(&self.grid))) {
            let run = share(run, &rows, y.nodes);
            let (area, pixel_rows) = ([rows.clone(), 0..x.nodes], y.pixels_of(&rows).len());
            let grid = Window::open(queue, &self.grid, SCRATCH, area.clone(), false)?;
            let bytes = self.kernels.group.surfaces() * rows.len() * short_bytes;
            let buffer = (bytes > 0).then(|| queue.allocate(bytes)).transpose()?;
            let short = buffer.as_ref().map(|buffer| scratch(buffer.address(), &rows, [short_bytes, pair]));
            for columns in cut(x.pixels, self.room(2, pixel_rows * self.input_bytes(pass))) {
                let run = share(&run, &columns, x.pixels);
                self.shrink_y(&run, pass, [rows.clone(), columns], short.unwrap_or(grid.planes), at_once)?;
            }
            short.map_or(Ok(()), |short| self.shrink_x(&run.part(1.0..1.0), area, short, grid.planes))?;
            grid.close(&mut self.grid)?;
        }
        Ok(())
    }

    fn shrink_kernel(&self, entry: &'static str) -> Kernel {
        self.kernels.get_walking(&SHRINK, entry).define("SHRINK_BATCH", self.kernels.shapes.shrink.batch)
    }

    /// Computes rows of nodes at some columns of pixels, or `at_once` whole rows of the grid.
    fn shrink_y(&self, run: &Run, pass: Pass, area: Area, out: Planes, at_once: bool) -> Result<()> {
        let (kernels, model) = (&self.kernels, self.kernels.model);
        let (x, y, crowding) = (&model.x, &model.y, THREADS * kernels.shapes.shrink.blocks);
        let read = |image, place| {
            Window::read(kernels.queue, image, place, [y.pixels_of(&area[0]), area[1].clone()])
        };
        let residuals = self.residuals.as_ref().filter(|_| pass.number > 0);
        let residuals = residuals.map(|image| read(image, SCRATCH)).transpose()?;
        let input = read(pass.input, pass.place)?;
        // The `Sources` of `shrink.cu`.
        let add_sources = |parameters: Parameters| {
            parameters.value([input.planes, planes_of(&residuals)]).value(self.state()).value(pass.number)
        };
        if !at_once {
            let kernel = self.shrink_kernel("regress_shrink_y");
            return kernels.launch_sliced(run, &kernel, area, self.shrink_cost(1), |slice, parameters| {
                let (launch, length) = kernels.runs(slice, crowding, y.spread - 1);
                (launch, add_sources(parameters.value(length)).value(self.axes()[1]).value(out))
            });
        }
        let (kernel, [rows, _]) = (self.shrink_kernel("regress_shrink"), area);
        let (threads, row_bytes) = (x.pixels.next_multiple_of(32), 2 * x.pixels * real(model).size());
        let table_bytes = kernels.shared_spline_bytes() + spline_bytes(model, x);
        let room = NARROW_BYTES.min(kernels.queue.limits().shared_bytes_per_block - table_bytes);
        kernels.launch_sliced(run, &kernel, [rows, 0..1], self.shrink_cost(x.pixels), |slice, parameters| {
            let rows = slice.rows.len();
            let length = kernels.run_length(rows, threads * slice.images.len(), crowding, y.spread - 1);
            let length = rows.div_ceil(rows.div_ceil(length.min(room / row_bytes)));
            let shared_bytes = table_bytes + length * row_bytes;
            (
                Launch { shared_bytes, ..Launch::linear(rows.div_ceil(length), threads) },
                add_sources(parameters.value(length as i32)).value(self.axes()).value(out),
            )
        })
    }

    /// For one row of nodes at so many columns of pixels.
    fn shrink_cost(&self, columns: usize) -> Cost {
        let (model, columns) = (self.kernels.model, columns as f64);
        let pixels = columns * model.y.pixels_per_node();
        model.cost_of(8.0 * (pixels + columns), 32.0 * pixels, 6.0 * pixels)
    }

    fn shrink_x(&self, run: &Run, area: Area, short: Planes, grid: Planes) -> Result<()> {
        let (kernels, pixels) = (&self.kernels, self.kernels.model.x.pixels_per_node());
        let most = ((STAGED as f64 / pixels) as usize).saturating_sub(SPREAD).clamp(SPREAD, THREADS);
        let kernel = self.shrink_kernel("regress_shrink_x");
        let cost = kernels.model.cost_of(8.0 * pixels + 8.0, 64.0 * pixels, 0.0);
        kernels.launch_sliced(run, &kernel, area, cost, |slice, parameters| {
            let across = slice.columns.len().div_ceil(most);
            let parameters = parameters.value(slice.columns.len().div_ceil(across) as i32);
            let parameters = parameters.value(gap_bits(&kernels.model.x)).value(short);
            (Launch::linear(slice.rows.len() * across, THREADS), parameters.value(self.axes()[0]).value(grid))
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
