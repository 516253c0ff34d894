//! The launches of each stage, in strips that fit the memory.

use std::ops::Range;

use super::kernels::{FIT, FORM, GRID, Kernels, MEDIAN, axis, runs, span};
use super::memory::{Allowance, Plane, Window, plane, window_bytes};
use super::tuning::{BATCH, Crowding, MEDIAN_BINS, MEDIAN_THREADS, OUTPUTS};
use crate::exec::{Cost, Run};
use crate::gpu::{Buffer, Launch, Parameters, Queue};
use crate::ops::regress::Results;
use crate::ops::regress::axis::SPREAD;
use crate::ops::regress::model::{FORM_COLUMNS, FORM_TREE, Model, Place, cut, form_rows, form_step, share};
use crate::{DType, Format, Image, Result, Shape};

/// The sizes of `Form` and `Robust` in `common.cuh`.
const FORM_BYTES: usize = 80;
const ROBUST_WORDS: usize = 12 + 4 * MEDIAN_BINS;
const MEDIAN_ROUNDS: i32 = 3;
/// The only surface of a scratch image.
const SCRATCH: Place = Place { image: 0, plane: 0, offset: 0 };

pub(super) struct Stages<'a> {
    kernels: Kernels<'a>,
    model: &'a Model,
    crowding: Crowding,
    strip_bytes: usize,
    /// Along x and y.
    axes: [[usize; 3]; 2],
    taps: [Vec<f64>; 2],
    _splines: Buffer,
    form: Buffer,
    robust: Image<'static>,
    /// The weight and the weight times the height at each node.
    grid: Image<'static>,
    /// What robust passes hand to each other.
    residuals: Option<Image<'static>>,
}

impl<'a> Stages<'a> {
    pub fn new(
        queue: &'a Queue,
        model: &'a Model,
        [input, output]: [DType; 2],
        allowance: &mut Allowance,
    ) -> Result<Self> {
        let (kernels, x, y) = (Kernels::new(queue, model, input, output), &model.x, &model.y);
        let phase_bytes = SPREAD * kernels.real.size();
        let splines = queue.allocate((x.step + y.step) * phase_bytes)?;
        let parameters = Parameters::default().value(splines.address()).value([x.step as i32, y.step as i32]);
        kernels.launch(&GRID, "regress_splines", runs(x.step + y.step, 1, 1), &parameters)?;

        let robust =
            Format::new(Shape::new(1, if model.is_robust() { ROBUST_WORDS } else { 1 }, 1), DType::I32);
        let residuals = Format::new(Shape::new(y.pixels, x.pixels, 1), DType::F32);
        Ok(Self {
            model,
            crowding: Crowding::choose(queue, model),
            strip_bytes: allowance.strip,
            axes: [axis(x, splines.address()), axis(y, splines.address() + x.step * phase_bytes)],
            taps: [x, y].map(|axis| kernels.taps(axis, model.powers())),
            _splines: splines,
            form: queue.allocate(FORM_BYTES)?,
            robust: Image::on_device(queue, robust)?,
            grid: allowance.image(queue, Format::new(Shape::new(y.nodes, x.nodes, 2), kernels.real))?,
            residuals: model.is_robust().then(|| allowance.image(queue, residuals)).transpose()?,
            kernels,
        })
    }

    /// The addresses of the `Form` and the `Robust`.
    fn state(&self) -> [usize; 2] {
        [self.form.address(), self.robust.as_ptr() as usize]
    }

    /// How many items of `bytes` each fit in a share of a strip's memory; at least one.
    fn room(&self, share: usize, bytes: usize) -> usize {
        (self.strip_bytes / share).checked_div(bytes).map_or(usize::MAX, |count| count.max(1))
    }

    /// The device memory for each pixel of a window on the input and on the residuals.
    fn input_bytes(&self, input: &Image) -> usize {
        window_bytes(input) + self.residuals.as_ref().map_or(0, window_bytes)
    }

    /// Fits the surface's own polynomial.
    pub fn form(&self, run: &Run, input: &Image, place: Place) -> Result<()> {
        let (kernels, height, width) = (&self.kernels, self.model.y.pixels, self.model.x.pixels);
        let (tile_rows, sums) = (form_rows(height, width), self.model.moments() + 1);
        let (down, across) = (height.div_ceil(tile_rows), width.div_ceil(FORM_COLUMNS));
        let tiles = kernels.queue.allocate(down * across * sums * size_of::<f64>())?;
        let (sizes, steps) =
            ([height, width, tile_rows].map(|size| size as i32), [width, height].map(form_step));
        let tile_pixels = tile_rows.min(height) * FORM_COLUMNS.min(width);
        let cost = Cost {
            bytes: 4.0 * tile_pixels as f64,
            operations: 0.0,
            f64_operations: 16.0 * tile_pixels as f64,
        };

        let room = self.room(1, tile_pixels * window_bytes(input));
        for band in cut(down, (room / across).max(1)) {
            for part in cut(across, room) {
                let rows = band.start * tile_rows..height.min(band.end * tile_rows);
                let columns = part.start * FORM_COLUMNS..width.min(part.end * FORM_COLUMNS);
                let input = Window::read(kernels.queue, input, place, rows, columns)?;
                kernels.sliced(run, band.clone(), part, cost, |slice, parameters| {
                    let parameters =
                        parameters.value(input.plane).value(sizes).value(steps).value(tiles.address());
                    kernels.launch(
                        &FORM,
                        "regress_form_sums",
                        Launch::linear(slice.pixels(), FORM_COLUMNS),
                        &parameters,
                    )
                })?;
            }
        }
        let parameters =
            Parameters::default().value([tiles.address(), down * across]).value(steps).value(self.state());
        kernels.launch(&FORM, "regress_form_solve", Launch::linear(1, FORM_TREE * sums), &parameters)
    }

    /// Fills the grid.
    pub fn shrink(&mut self, run: &Run, input: &Image, place: Place, pass: usize) -> Result<()> {
        let (kernels, x, y) = (&self.kernels, &self.model.x, &self.model.y);
        let pair = 2 * kernels.real.size();
        for rows in cut(y.nodes, self.room(2, x.pixels * pair + x.nodes * window_bytes(&self.grid))) {
            let run = share(run, &rows, y.nodes);
            let buffer = kernels.queue.allocate(x.pixels * rows.len() * pair)?;
            let narrow = plane(buffer.address(), [0, rows.start], [rows.len() * pair, pair]);
            for columns in cut(x.pixels, self.room(2, y.pixels_of(&rows).len() * self.input_bytes(input))) {
                self.shrink_y(
                    &share(&run, &columns, x.pixels),
                    input,
                    place,
                    pass,
                    [rows.clone(), columns],
                    narrow,
                )?;
            }

            let grid = Window::open(kernels.queue, &self.grid, SCRATCH, rows.clone(), 0..x.nodes, false)?;
            let cost = self.model.cost_of(pair as f64 * x.pixels_per_node(), 24.0 * x.pixels_per_node(), 0.0);
            kernels.sliced(&run.part(1.0..1.0), rows, 0..x.nodes, cost, |slice, parameters| {
                let (lines, places) = (slice.rows.len(), slice.columns.len());
                let length = kernels.run_length(lines, places, self.crowding.shrink);
                let parameters = parameters.value(length as i32).value([narrow, self.axes[0], grid.plane]);
                kernels.launch(&GRID, "regress_shrink_x", runs(lines, places, length), &parameters)
            })?;
            grid.close(&mut self.grid)?;
        }
        Ok(())
    }

    fn shrink_y(
        &self,
        run: &Run,
        input: &Image,
        place: Place,
        pass: usize,
        [nodes, columns]: [Range<usize>; 2],
        narrow: Plane,
    ) -> Result<()> {
        let (kernels, y) = (&self.kernels, &self.model.y);
        let read =
            |image, place| Window::read(kernels.queue, image, place, y.pixels_of(&nodes), columns.clone());
        let residuals =
            self.residuals.as_ref().filter(|_| pass > 0).map(|image| read(image, SCRATCH)).transpose()?;
        let input = read(input, place)?;
        let cost = self.model.cost_of(
            8.0 * y.pixels_per_node() + 8.0,
            32.0 * y.pixels_per_node(),
            6.0 * y.pixels_per_node(),
        );
        kernels.sliced(run, nodes, columns, cost, |slice, parameters| {
            let (lines, places) = (slice.columns.len(), slice.rows.len());
            let length = kernels.run_length(lines, places, self.crowding.shrink);
            let parameters = parameters.value(length as i32).value([input.plane, plane_of(&residuals)]);
            let parameters = parameters.value(self.state()).value(pass as i32).value([self.axes[1], narrow]);
            kernels.launch(&GRID, "regress_shrink_y", runs(lines, places, length), &parameters)
        })
    }

    /// Fits every pixel. Without `results`, it updates the residuals.
    pub fn fit(
        &mut self,
        run: &Run,
        input: &Image,
        place: Place,
        pass: usize,
        results: &mut Results,
    ) -> Result<()> {
        let (x, y) = (&self.model.x, &self.model.y);
        let [half, whole] = self.moment_bytes();
        let pixel_bytes = self.input_bytes(input) + results.iter().flatten().map(window_bytes).sum::<usize>();
        let node_rows = self.room(2, x.nodes * (half + whole + window_bytes(&self.grid)));
        let cells = node_rows.saturating_sub(y.spread).max(1);
        let height =
            ((cells as f64 * y.pixels_per_node()) as usize).min(self.room(2, x.pixels * pixel_bytes));
        for rows in cut(y.pixels, y.pixels.div_ceil(y.pixels.div_ceil(height))) {
            let run = share(run, &rows, y.pixels);
            let (_buffer, moments) = self.convolve(&run.part(0.0..0.0), y.nodes_of(&rows))?;
            let queue = self.kernels.queue;
            let read = |image, place| Window::read(queue, image, place, rows.clone(), 0..x.pixels);
            let write = |image, place| Window::write(queue, image, place, rows.clone(), 0..x.pixels);
            let input = read(input, place)?;
            let residuals = self
                .residuals
                .as_ref()
                .map(|image| if pass > 0 { read(image, SCRATCH) } else { write(image, SCRATCH) });
            let [mean, residual] =
                results.each_ref().map(|image| image.as_ref().map(|image| write(image, place)));
            let windows = [mean.transpose()?, residual.transpose()?, residuals.transpose()?];

            self.solve(&run, rows, [input.plane, moments], &windows, pass)?;
            let [mean, residual, residuals] = windows;
            for (window, image) in [mean, residual].into_iter().zip(results.iter_mut()) {
                window.zip(image.as_mut()).map_or(Ok(()), |(window, image)| window.close(image))?;
            }
            residuals.zip(self.residuals.as_mut()).map_or(Ok(()), |(window, image)| window.close(image))?;
        }
        Ok(())
    }

    /// The bytes of a node's moments, in whole quads: after the pass along y, and after both.
    fn moment_bytes(&self) -> [usize; 2] {
        [self.model.half_moments(), self.model.moments()]
            .map(|count| count.next_multiple_of(4) * self.kernels.real.size())
    }

    /// The moments of some rows of nodes.
    fn convolve(&self, run: &Run, rows: Range<usize>) -> Result<(Buffer, Plane)> {
        let (kernels, x, y) = (&self.kernels, &self.model.x, &self.model.y);
        let ([half_bytes, bytes], [along_y, along_x]) =
            (self.moment_bytes(), self.model.convolve_operations());
        let half_buffer = kernels.queue.allocate(x.nodes * rows.len() * half_bytes)?;
        let half = plane(half_buffer.address(), [0, rows.start], [rows.len() * half_bytes, half_bytes]);
        let valid = y.reach_of(&rows);
        let grid = Window::read(kernels.queue, &self.grid, SCRATCH, valid.clone(), 0..x.nodes)?;
        kernels.sliced(
            run,
            rows.clone(),
            0..x.nodes,
            self.model.cost_of(half_bytes as f64, along_y, 0.0),
            |slice, parameters| {
                let parameters =
                    parameters.value(grid.plane).value(span(&valid)).value(y.radius as i32).value(half);
                let launch = runs(slice.columns.len(), slice.rows.len(), OUTPUTS);
                kernels.launch(
                    &GRID,
                    "regress_convolve_y",
                    launch,
                    &kernels.with_reals(parameters, &self.taps[1]),
                )
            },
        )?;
        drop(grid);

        let buffer = kernels.queue.allocate(x.nodes * rows.len() * bytes)?;
        let moments = plane(buffer.address(), [rows.start, 0], [x.nodes * bytes, 4 * kernels.real.size()]);
        kernels.sliced(
            run,
            rows,
            0..x.nodes,
            self.model.cost_of(bytes as f64, along_x, 0.0),
            |slice, parameters| {
                let parameters =
                    parameters.value(half).value(span(&(0..x.nodes))).value(x.radius as i32).value(moments);
                let launch = runs(slice.rows.len(), slice.columns.len(), OUTPUTS);
                kernels.launch(
                    &GRID,
                    "regress_convolve_x",
                    launch,
                    &kernels.with_reals(parameters, &self.taps[0]),
                )
            },
        )?;
        Ok((buffer, moments))
    }

    /// `sources` are the input and the moments; `windows` are the planes of `Results` in `fit.cu`.
    fn solve(
        &self,
        run: &Run,
        rows: Range<usize>,
        sources: [Plane; 2],
        windows: &[Option<Window>; 3],
        pass: usize,
    ) -> Result<()> {
        let (kernels, model) = (&self.kernels, self.model);
        let flags =
            [windows[0].is_some().into(), windows[1].is_some().into(), pass as i32, model.fill.into()];
        kernels.sliced(
            run,
            rows,
            0..model.x.pixels,
            model.cost_of(12.0, model.fit_operations(), 12.0),
            |slice, parameters| {
                let (lines, places) = (slice.columns.len(), slice.rows.len());
                let length = kernels.run_length(lines, places, self.crowding.fit);
                let parameters =
                    parameters.value(length as i32).value(sources).value(self.state()).value(self.axes);
                let parameters = parameters.value(windows.each_ref().map(plane_of)).value(flags);
                kernels.launch(&FIT, "regress_fit", runs(lines, places, length), &parameters)
            },
        )
    }

    /// Sets the biweight's limit from the residuals that `pass` left.
    pub fn median(&self, run: &Run, pass: usize) -> Result<()> {
        const CHUNK: usize = MEDIAN_THREADS * BATCH;
        let Some(residuals) = &self.residuals else { return Ok(()) };
        let (kernels, width, robust) = (&self.kernels, self.model.x.pixels, self.state()[1]);
        let cost = Cost { bytes: 4.0 * CHUNK as f64, operations: 20.0 * CHUNK as f64, f64_operations: 0.0 };
        for round in 0..MEDIAN_ROUNDS {
            for rows in cut(self.model.y.pixels, self.room(1, width * window_bytes(residuals))) {
                let window = Window::read(kernels.queue, residuals, SCRATCH, rows.clone(), 0..width)?;
                let (first, count) = (rows.start * width, rows.len() * width);
                kernels.sliced(run, 0..count.div_ceil(CHUNK), 0..1, cost, |slice, _| {
                    let values = slice.rows.start * CHUNK..count.min(slice.rows.end * CHUNK);
                    let address = window.plane[0].wrapping_add((first + values.start) * size_of::<f32>());
                    let parameters =
                        Parameters::default().value([address, values.len()]).value(round).value(robust);
                    let blocks = slice.rows.len().min(8 * kernels.queue.limits().multiprocessors);
                    kernels.launch(
                        &MEDIAN,
                        "regress_median_count",
                        Launch::linear(blocks, MEDIAN_THREADS),
                        &parameters,
                    )
                })?;
            }
            let parameters = Parameters::default().value([round, pass as i32]).value(robust);
            kernels.launch(&MEDIAN, "regress_median_pick", Launch::linear(1, MEDIAN_THREADS), &parameters)?;
        }
        Ok(())
    }

    /// Waits for the last median.
    pub fn has_settled(&self) -> Result<bool> {
        Ok(self.robust.crop(0..1, 0..1)?.to_vec::<i32>()? != [0])
    }
}

/// The plane of a window, or one that is never used.
fn plane_of(window: &Option<Window>) -> Plane {
    window.as_ref().map_or([0; 3], |window| window.plane)
}
