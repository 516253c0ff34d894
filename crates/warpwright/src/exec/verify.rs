//! Checking a result against the CPU's.

use std::ops::Range;

use super::streaming::gather;
use super::walk::{band, strip_format};
use super::{Run, copy};
use crate::device::Settings;
use crate::image::{Convert, Memory, Region, Source, Target, with_element};
use crate::simd::SimdLevel;
use crate::stage::Stencil;
use crate::{Error, Image, Result};

impl Run<'_> {
    /// Calls `work` with the run that results are verified against: the CPU, and for the CPU's own results
    /// its plainest instruction set.
    pub(crate) fn for_verifying<T>(&self, work: impl FnOnce(&Run) -> Result<T>) -> Result<T> {
        let simd = if self.queue.is_some() { self.settings.simd } else { SimdLevel::baseline() };
        let settings = Settings { simd, automatic: false, verify: false, ..self.settings.clone() };
        work(&Run { settings: &settings, queue: None, ..self.part(1.0..1.0) })
    }
}

/// Computes the whole rows of `target` again, and compares.
pub(super) fn stencil(run: &Run, stage: &dyn Stencil, source: &Source, target: &mut Target) -> Result<()> {
    let Region { images, rows, .. } = target.region().clone();
    let (input, output) = (source.format(), target.format());
    let download =
        |source: &Source, images: Range<usize>, band: Range<isize>| -> Result<Option<Image<'static>>> {
            if source.grid().memory != Memory::Device {
                return Ok(None);
            }
            let mut image = Image::zeros(strip_format(source.format(), images.len(), band.len()))?;
            gather(source, images, band, &mut image.target()?, |from, to| copy(run.queue(), from, to))?;
            Ok(Some(image))
        };

    let (inputs, band) = (stage.source_images(images.clone()), band(stage, input, rows.clone()));
    let host_input = download(source, inputs.clone(), band.clone())?;
    let source = host_input
        .as_ref()
        .map_or(source.clone(), |image| image.source().placed(input, inputs.start, band.start));
    let mut expected = Image::zeros(strip_format(output, images.len(), rows.len()))?;
    let mut expected = expected.target()?.placed(output, images.start, rows.start);
    run.for_verifying(|cpu| cpu.stencil_on_cpu(stage, &source, &mut expected))?;

    let first_row = rows.start as isize;
    let host_output = download(&target.as_source(), images.clone(), first_row..rows.end as isize)?;
    let actual = host_output
        .as_ref()
        .map_or(target.as_source(), |image| image.source().placed(output, images.start, first_row));
    match first_difference(&actual, &expected.as_source(), target.region()) {
        None => Ok(()),
        Some(difference) => Err(Error::Mismatch(format!(
            "the result differs from the CPU's {difference}; run `warpwright doctor` to test the hardware"
        ))),
    }
}

/// Describes the first value whose bits differ within whole rows in host memory. All NaNs count as equal.
pub(crate) fn first_difference(actual: &Source, expected: &Source, region: &Region) -> Option<String> {
    let format = expected.format();
    let (size, interleaved) = (format.dtype.size(), format.shape.interleaved());
    let value = |bytes: &[u8]| with_element!(format.dtype, T => Convert::to_f64(bytemuck::pod_read_unaligned::<T>(bytes)));
    let planes =
        region.images.clone().flat_map(|image| (0..format.shape.planes()).map(move |plane| (image, plane)));
    planes.flat_map(|(image, plane)| region.rows.clone().map(move |row| (image, plane, row))).find_map(
        |(image, plane, row)| {
            let [actual, expected] =
                [actual, expected].map(|side| side.row_bytes(image, plane, row as isize));
            if actual == expected {
                return None;
            }
            let pairs = actual.chunks(size).zip(expected.chunks(size)).map(|(a, b)| (value(a), value(b)));
            let (index, (a, b)) = pairs
                .enumerate()
                .find(|(_, (a, b))| a.to_bits() != b.to_bits() && !(a.is_nan() && b.is_nan()))?;
            let (column, channel) = (index / interleaved, plane + index % interleaved);
            Some(format!(
                "at image {image}, row {row}, column {column}, channel {channel}: {a:?} instead of {b:?}"
            ))
        },
    )
}
