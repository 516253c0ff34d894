//! The launches that lead from the grid to the results.

use std::ops::Range;

use super::kernels::{CONVOLVE, DIRECT, FIT, Source, real};
use super::memory::{Area, Planes, SCRATCH, Window, planes_of, scratch, window_bytes};
use super::tables::tap_bytes;
use super::tuning::{THREADS, fit_rows};
use super::{Pass, Stages};
use crate::exec::Run;
use crate::gpu::{Buffer, Kernel, Launch, Parameters};
use crate::image::Region;
use crate::ops::regress::Results;
use crate::ops::regress::model::{cut, share};
use crate::{DType, Image, Result};

/// Filling a thread's window of nodes takes about as long as fitting so many rows.
const WINDOW_ROWS: usize = 6;

impl Stages<'_> {
    /// Fits every pixel. Without `results`, it updates the residuals.
    pub(super) fn fit(&mut self, run: &Run, pass: Pass, results: &mut Results) -> Result<()> {
        let (queue, model) = (self.kernels.queue, self.kernels.model);
        for rows in cut(model.y.pixels, self.strip_rows(pass, results)) {
            let (run, area) = (share(run, &rows, model.y.pixels), [rows, 0..model.x.pixels]);
            let moments =
                (!model.is_direct()).then(|| self.convolve(&run.part(0.0..0.0), model.y.nodes_of(&area[0])));
            let moments = moments.transpose()?;
            let input = Window::read(queue, pass.input, pass.place, area.clone())?;
            let write = |image| Window::write(queue, image, pass.place, area.clone());
            let [mean, residual] = results.each_ref().map(|image| image.as_ref().map(write).transpose());
            let update = |image| Window::open(queue, image, SCRATCH, area.clone(), pass.number > 0);
            let windows = [mean?, residual?, self.residuals.as_ref().map(update).transpose()?];

            // The `Targets` of `results.cuh`.
            let add_targets = |parameters: Parameters| {
                let parameters = parameters.value(input.planes).value(windows.each_ref().map(planes_of));
                parameters.value(self.state()).value(pass.number)
            };
            let for_results = |kernel: Kernel| {
                kernel
                    .define("OUTPUT", results.iter().flatten().next().map_or(DType::F32, Image::dtype))
                    .define("MEAN", results[0].is_some())
                    .define("RESIDUAL", results[1].is_some())
                    .define("FILL", model.fill)
                    .define("WEIGHTED", pass.number > 0)
            };
            match moments {
                Some((_buffer, moments)) => {
                    self.interpolate(&run, area, moments, for_results, add_targets)?
                }
                None => self.fit_directly(&run, area, for_results, add_targets)?,
            }
            let [mean, residual, residuals] = windows;
            for (window, image) in [mean, residual].into_iter().zip(results.iter_mut()) {
                close(window, image)?;
            }
            close(residuals, &mut self.residuals)?;
        }
        Ok(())
    }

    /// Fits pixels from the moments at the nodes around them.
    fn interpolate(
        &self,
        run: &Run,
        area: Area,
        moments: Planes,
        for_results: impl Fn(Kernel) -> Kernel,
        add_targets: impl Fn(Parameters) -> Parameters,
    ) -> Result<()> {
        let (kernels, model, blocks) = (&self.kernels, self.kernels.model, self.kernels.shapes.fit_blocks);
        let kernel = for_results(kernels.get_walking(&FIT, "regress_fit"))
            .define("SPREAD_X", model.x.spread)
            .define("FIT_BLOCKS", blocks)
            .define("FIT_ROWS", fit_rows(model, blocks));
        let cost = model.cost_of(12.0, model.fit_operations(), 12.0);
        kernels.launch_sliced(run, &kernel, area, cost, |slice, parameters| {
            let (launch, length) = kernels.runs(slice, THREADS * blocks, WINDOW_ROWS);
            (launch, add_targets(parameters.value(length).value(moments).value(self.axes())))
        })
    }

    /// Fits pixels that are nodes.
    fn fit_directly(
        &self,
        run: &Run,
        area: Area,
        for_results: impl Fn(Kernel) -> Kernel,
        add_targets: impl Fn(Parameters) -> Parameters,
    ) -> Result<()> {
        let (model, grid) = (self.kernels.model, self.grid_around(&area[0])?);
        let kernel = for_results(self.tile_kernel(&DIRECT, "regress_direct"));
        let cost = model.cost_of(20.0, model.convolve_operations() + model.fit_operations(), 12.0);
        self.kernels.launch_sliced(run, &kernel, area, cost, |slice, parameters| {
            let (launch, sizes) = self.tiles(slice);
            (launch, add_targets(parameters.value(sizes).value(grid.planes).value(self.axes())))
        })
    }

    /// The rows of near-equal strips whose moments and windows fit the memory.
    fn strip_rows(&self, pass: Pass, results: &Results) -> usize {
        let model = self.kernels.model;
        let moments = if model.is_direct() { 0 } else { model.moments() };
        let node_bytes = self.kernels.reals_bytes(moments) + window_bytes(&self.grid);
        let cells = self.room(2, model.x.nodes * node_bytes).saturating_sub(model.y.spread).max(1);
        let pixel_bytes = self.input_bytes(pass) + results.iter().flatten().map(window_bytes).sum::<usize>();
        let most = (cells as f64 * model.y.pixels_per_node()) as usize;
        let most = most.min(self.room(2, model.x.pixels * pixel_bytes));
        model.y.pixels.div_ceil(model.y.pixels.div_ceil(most))
    }

    /// The moments of some rows of nodes.
    fn convolve(&self, run: &Run, rows: Range<usize>) -> Result<(Buffer, Planes)> {
        let (kernels, model, x) = (&self.kernels, self.kernels.model, &self.kernels.model.x);
        let (grid, bytes) = (self.grid_around(&rows)?, kernels.reals_bytes(model.moments()));
        let buffer = kernels.queue.allocate(kernels.group.surfaces() * rows.len() * x.nodes * bytes)?;
        let moments = scratch(buffer.address(), &rows, [x.nodes * bytes, kernels.reals_bytes(4)]);
        let kernel = self.tile_kernel(&CONVOLVE, "regress_convolve");
        let cost = model.cost_of(bytes as f64, model.convolve_operations(), 0.0);
        kernels.launch_sliced(run, &kernel, [rows, 0..x.nodes], cost, |slice, parameters| {
            let (launch, sizes) = self.tiles(slice);
            (launch, parameters.value(sizes).value(grid.planes).value(self.axes()).value(moments))
        })?;
        Ok((buffer, moments))
    }

    /// The part of the grid that the taps reach from some rows of nodes.
    fn grid_around(&self, rows: &Range<usize>) -> Result<Window> {
        let model = self.kernels.model;
        Window::read(self.kernels.queue, &self.grid, SCRATCH, [model.y.reach_of(rows), 0..model.x.nodes])
    }

    fn tile_kernel(&self, source: &'static Source, entry: &'static str) -> Kernel {
        self.kernels.get(source, entry).define("RUN", self.kernels.shapes.tile.run)
    }

    /// Cuts a slice into the `Tile`s of `moments.cuh`. Returns their launch, and their width and pitch.
    fn tiles(&self, slice: &Region) -> (Launch, [i32; 2]) {
        let (model, shape, columns) = (self.kernels.model, self.kernels.shapes.tile, slice.columns.len());
        let taps = 2 * model.x.radius + 1;
        let plan = |widest: usize| {
            let width = columns.div_ceil(columns.div_ceil(widest)).next_multiple_of(32);
            // A line reads up to a quad beyond its taps. An odd number of quads keeps two rows in different banks.
            let pitch = (width + taps.next_multiple_of(4)).next_multiple_of(8) + 4;
            let threads = (width + taps - 1).min(model.x.nodes).next_multiple_of(32).min(shape.threads);
            let fits = if model.is_direct() { threads } else { 0 };
            let values = shape.run * (model.half_moments() * pitch + fits);
            let launch =
                Launch::linear(slice.rows.len().div_ceil(shape.run) * columns.div_ceil(width), threads);
            let shared_bytes = 2 * tap_bytes(model) + values * real(model).size();
            (Launch { shared_bytes, ..launch }, [width as i32, pitch as i32])
        };
        // Two blocks should share a multiprocessor, so that one works while the other waits.
        let room = self.kernels.queue.limits().shared_bytes_per_block / 2;
        let mut plans = (2..=shape.width / 32).rev().map(|patches| plan(32 * patches));
        plans.find(|(launch, _)| launch.shared_bytes <= room).unwrap_or_else(|| plan(32))
    }
}

fn close(window: Option<Window>, image: &mut Option<Image>) -> Result<()> {
    window.zip(image.as_mut()).map_or(Ok(()), |(window, image)| window.close(image))
}
