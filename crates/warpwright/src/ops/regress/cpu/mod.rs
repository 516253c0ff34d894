//! The regression filter on the CPU.

mod channel;
mod fit;
mod form;
mod median;
mod robust;
mod shrink;
mod simd;
mod solve;

use channel::Channel;
use fit::Tile;
use form::Form;
use robust::{Changes, Limits};
use simd::{Real, stride_for};

use super::axis::Axis;
use super::fences::Fences;
use super::model::{FREE_PASSES, Model, POINTS_PER_MOVE, Place, cut, each_surface};
use super::{Passes, Results};
use crate::exec::Run;
use crate::image::{Region, Target};
use crate::{DType, Format, Image, Result, Shape};

pub(super) fn regress(run: &Run, model: &Model, input: &Image, results: &mut Results) -> Result<Vec<Passes>> {
    if model.precise {
        filter::<f64>(run, model, input, results)
    } else {
        filter::<f32>(run, model, input, results)
    }
}

/// The fences of one surface of a host image.
pub(super) fn fences(run: &Run, input: &Image, place: Place) -> Fences {
    let (shape, source) = (input.shape(), input.source());
    let channel = Channel::new(&source, place, run.settings.simd);
    Fences::around(shape.height, shape.width, |row, column| {
        let mut height = [0.0];
        channel.read(row, column..column + 1, &mut height);
        height[0]
    })
}

/// An axis's weights, in the type of the moments.
struct Tables<T> {
    /// As `[phase][node]`.
    splines: Vec<T>,
    /// As `[power][offset]`.
    taps: Vec<T>,
}

impl<T: Real> Tables<T> {
    fn new(axis: &Axis, powers: usize) -> Self {
        let taps = (0..powers).flat_map(|power| axis.taps(power));
        Self {
            splines: axis.splines().flatten().map(T::from_f64).collect(),
            taps: taps.map(T::from_f64).collect(),
        }
    }
}

/// One fit of one surface.
struct Pass<'a, T> {
    model: &'a Model,
    x: &'a Tables<T>,
    y: &'a Tables<T>,
    channel: Channel<'a>,
    form: &'a Form,
    fences: Fences,
    /// The first pass has none.
    limits: Option<Limits>,
}

fn filter<T: Real>(run: &Run, model: &Model, input: &Image, results: &mut Results) -> Result<Vec<Passes>> {
    let (shape, source) = (input.shape(), input.source());
    let [x, y] = [&model.x, &model.y].map(|axis| Tables::<T>::new(axis, model.powers()));
    let grid_shape = Shape::new(2 * model.y.nodes, stride_for(model.x.nodes), 1);
    let mut grid = Image::zeros(Format::new(grid_shape, T::DTYPE))?;
    let residuals = Format::new(Shape::new(shape.height, shape.width, 1), DType::F32);
    let threads = run.threads_for(model.pass_cost().cpu_seconds() * residuals.shape.values() as f64);

    each_surface(run, shape, |run, place| {
        let channel = Channel::new(&source, place, run.settings.simd);
        let fences = if model.is_robust() { fences(run, input, place) } else { Fences::OPEN };
        let form = Form::fit(&run.part(0.0..0.0), channel, fences, model.order)?;
        let mut residuals = model.is_robust().then(|| Image::zeros(residuals)).transpose()?;
        let mut pass = Pass { model, x: &x, y: &y, channel, form: &form, fences, limits: None };
        model.iterate(run, |run, number, last| {
            let before = residuals.as_ref().map_or(Ok(&[][..]), Image::as_slice)?;
            pass.shrink(&run.part(0.0..0.2), threads, before, grid.as_slice_mut()?)?;
            let results = if last { results.each_mut().map(Option::as_mut) } else { [None, None] };
            let changes =
                pass.fit(&run.part(0.2..1.0), threads, grid.as_slice()?, place, results, residuals.as_mut())?;
            let Some(residuals) = residuals.as_ref().filter(|_| !last) else { return Ok(false) };

            let ([lower, upper], measured) =
                median::middle_magnitudes(&run.part(1.0..1.0), residuals.as_slice()?)?;
            pass.limits = Some(Limits::new([lower, upper], changes, number + 1 >= FREE_PASSES));
            Ok(upper == 0.0 || (number > 0 && changes.moved <= measured / POINTS_PER_MOVE))
        })
    })
}

impl<T: Real> Pass<'_, T> {
    fn shrink(&self, run: &Run, threads: usize, residuals: &[f32], grid: &mut [T]) -> Result<()> {
        // Neighbouring bands read seven cells twice, so they are only as short as the threads need.
        let nodes = self.model.y.nodes;
        let rows = nodes.div_ceil(nodes.div_ceil(32).next_multiple_of(threads)).max(4);
        let bands = cut(nodes, rows).zip(grid.chunks_mut(rows * 2 * stride_for(self.model.x.nodes)));
        map(run, threads, bands.collect(), |(rows, band)| self.shrink_band(rows, residuals, band)).map(drop)
    }

    fn fit(
        &self,
        run: &Run,
        threads: usize,
        grid: &[T],
        place: Place,
        results: [Option<&mut Image>; 2],
        residuals: Option<&mut Image>,
    ) -> Result<Changes> {
        let (x, y) = (&self.model.x, &self.model.y);
        // A tile's moments should stay in the second-level cache, and neighbours share seven rows of nodes.
        let pixels = ((8192.0 * x.pixels_per_node() * y.pixels_per_node()) as usize).min(1 << 16);
        let pixels = pixels.min((x.pixels * y.pixels).div_ceil(threads));
        let halo = (y.spread * y.pixels_per_node() as usize / 2).clamp(1, 12);
        let surface =
            |image: usize| Region { images: image..image + 1, rows: 0..y.pixels, columns: 0..x.pixels };

        let [mean, residual] = results.map(|image| image.map(Image::target).transpose());
        let mut wholes = [(mean?, place.image), (residual?, place.image)];
        let [mut mean, mut residual] =
            wholes.each_mut().map(|(whole, image)| whole.as_mut().map(|whole| whole.part(surface(*image))));
        let mut residuals = residuals.map(Image::target).transpose()?;
        let (mut mean, mut residual) = (tiles(&mut mean, pixels, halo), tiles(&mut residual, pixels, halo));
        let mut residuals = tiles(&mut residuals, pixels, halo);
        let tile = |region| Tile {
            region,
            mean: mean.next(),
            residual: residual.next(),
            residuals: residuals.next(),
        };
        let tiles = surface(0).tiles(pixels, halo).into_iter().map(tile).collect();
        Ok(map(run, threads, tiles, |tile| self.fit_tile(grid, tile))?
            .into_iter()
            .fold(Changes::default(), Changes::and))
    }
}

fn tiles<'a>(target: &'a mut Option<Target>, pixels: usize, halo: usize) -> std::vec::IntoIter<Target<'a>> {
    target.as_mut().map_or(Vec::new(), |target| target.tiles(pixels, halo)).into_iter()
}

/// The result of each task, in the tasks' order.
pub(crate) fn map<A: Send, B: Send>(
    run: &Run,
    threads: usize,
    tasks: Vec<A>,
    work: impl Fn(A) -> B + Sync,
) -> Result<Vec<B>> {
    let mut results: Vec<Option<B>> = tasks.iter().map(|_| None).collect();
    run.each(threads, tasks.into_iter().zip(&mut results).collect(), |(task, result)| {
        *result = Some(work(task));
        Ok(())
    })?;
    Ok(results.into_iter().flatten().collect())
}
