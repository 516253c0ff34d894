//! What is measured, and its input.

use std::sync::Arc;

use crate::image::{Convert, Region, with_element};
use crate::random::Random;
use crate::stage::Cost;
use crate::{DType, Device, Format, Image, Operation, Result, Shape};

/// A group of workloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Suite {
    /// The published comparison.
    Headline,
    /// Further cases whose launch shapes [`tune`](super::tune) chooses.
    Tuning,
    /// Other windows and batches, and awkward cases beside an aligned neighbour with the same work.
    Sweep,
    /// Small cases that [`doctor`](crate::doctor) repeats.
    SelfTest,
}

/// An operation and an input to time it on.
#[derive(Clone)]
pub struct Workload {
    name: String,
    pub(super) suite: Suite,
    pub(crate) operation: Arc<dyn Operation>,
    format: Format,
    /// The share of values that are NaN.
    holes: f64,
    cropped: bool,
    neighbour: Option<String>,
}

impl Workload {
    /// The input is noise: integers over their whole range, floats in [0, 1).
    pub(crate) fn new(
        suite: Suite,
        name: impl Into<String>,
        shape: Shape,
        dtype: DType,
        operation: impl Operation + 'static,
    ) -> Self {
        let (name, operation, format) = (name.into(), Arc::new(operation), Format::new(shape, dtype));
        Self { name, suite, operation, format, holes: 0.0, cropped: false, neighbour: None }
    }

    pub(crate) fn with_holes(self, holes: f64) -> Self {
        Self { holes, ..self }
    }

    /// Starts the input one pixel into rows that are three pixels wider.
    pub(crate) fn cropped(self) -> Self {
        Self { cropped: true, ..self }
    }

    pub(crate) fn beside(self, neighbour: impl Into<String>) -> Self {
        Self { neighbour: Some(neighbour.into()), ..self }
    }

    /// Such as `sep17-large`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The input's format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// In a sweep, the name of the aligned case to compare with.
    pub fn neighbour(&self) -> Option<&str> {
        self.neighbour.as_deref()
    }

    /// The same work on fewer images, rows or columns, if that is what `device` has the memory or the speed for.
    #[must_use]
    pub fn fitted_to(self, device: &Device) -> Self {
        self.within(match device.queue() {
            Some(queue) if queue.card.is_simulated() => 256 << 10,
            Some(queue) => queue.limits().memory_bytes / 16,
            None => 64 << 20,
        })
    }

    pub(super) fn within(mut self, most_bytes: usize) -> Self {
        while self.format.bytes() > most_bytes {
            let Shape { batch, height, width, .. } = &mut self.format.shape;
            let side = if *batch > 1 {
                batch
            } else if *height >= *width {
                height
            } else {
                width
            };
            // Keeps an odd side odd, and an even one even.
            *side = if *side > 4 { *side / 4 * 2 + *side % 2 } else { *side / 2 };
        }
        self
    }

    /// The host image that [`Self::input_in`] takes the input from.
    pub(crate) fn buffer(&self) -> Result<Image<'static>> {
        let shape =
            Shape { width: self.format.shape.width + if self.cropped { 3 } else { 0 }, ..self.format.shape };
        noise(Format { shape, ..self.format }, self.holes)
    }

    pub(crate) fn input_in<'a>(&self, buffer: &'a Image) -> Result<Image<'a>> {
        let (shape, first) = (self.format.shape, usize::from(self.cropped));
        buffer.crop(0..shape.height, first..first + shape.width)
    }
}

pub(crate) fn noise(format: Format, holes: f64) -> Result<Image<'static>> {
    let mut image = Image::zeros(format)?;
    let shape = format.shape;
    let cost = Cost { operations: 50.0 * shape.channels as f64, ..Cost::default() };
    Device::cpu().run("fill", &[])?.tiled(&mut image.target()?, cost, 0, &|tile| {
        let Region { images, rows, columns } = tile.region().clone();
        for plane in images.start * shape.planes()..images.end * shape.planes() {
            for row in rows.clone() {
                let mut random =
                    Random::new(((plane * shape.height + row) * shape.width + columns.start) as u64);
                let bytes = tile.row_bytes(plane / shape.planes(), plane % shape.planes(), row);
                fill(&mut random, format.dtype, holes, bytes);
            }
        }
        Ok(())
    })?;
    Ok(image)
}

fn fill(random: &mut Random, dtype: DType, holes: f64, bytes: &mut [u8]) {
    if !dtype.is_float() {
        return bytes
            .chunks_mut(8)
            .for_each(|chunk| chunk.copy_from_slice(&random.bits().to_le_bytes()[..chunk.len()]));
    }
    with_element!(dtype, T => for value in bytemuck::cast_slice_mut::<u8, T>(bytes) {
        *value = Convert::from_f64(if holes > 0.0 && random.unit() < holes { f64::NAN } else { random.unit() });
    })
}
