//! Inputs, devices and comparisons for the tests.
//!
//! GPU code runs on the simulator, or on the device that `WARPWRIGHT_TEST_DEVICE` names.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::exec::first_difference;
use crate::gpu::{Trial, lock};
use crate::image::{Convert, Region, with_element};
pub(crate) use crate::random::Random;
use crate::simd::SimdLevel;
use crate::{
    Border, DType, Device, Error, Format, Image, Layout, Operation, Result, Shape, StripSink, StripSource,
    Volumes,
};

impl Random {
    pub fn within(&mut self, range: Range<usize>) -> usize {
        range.start + self.bits() as usize % range.len()
    }

    /// Uniform in [-1, 1).
    pub fn signed(&mut self) -> f64 {
        2.0 * self.unit() - 1.0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.within(0..choices.len())]
    }

    /// A batch of a few volumes whose `sides` are in that range, with some channels in either layout.
    pub fn volumes(&mut self, sides: Range<usize>, dtype: DType) -> (Volumes, Format) {
        let volumes = Volumes::new(self.pick(&[1, 1, 2]), self.pick(&[1, 1, 2]));
        let [depth, height, width] = [(); 3].map(|()| self.within(sides.clone()));
        let shape = Shape::new(height, width, self.pick(&[1, 1, 3])).with_layout(self.pick(Layout::ALL));
        (volumes, Format::new(shape.with_batch(depth * volumes.count()), dtype))
    }

    /// Integers over their whole range, or floats in [-1, 1).
    pub fn image(&mut self, format: Format) -> Image<'static> {
        let (middle, reach) = match format.dtype {
            DType::U8 => (127.5, 128.0),
            DType::U16 => (32_767.5, 32_768.0),
            DType::I16 => (0.0, 32_768.0),
            DType::I32 => (0.0, 2_147_483_648.0),
            _ => (0.0, 1.0),
        };
        image_of(format, |_, _, _, _| middle + reach * self.signed())
    }
}

/// Noise with ties, and for floats with NaNs, infinities and both zeros.
pub fn awkward(random: &mut Random, format: Format) -> Image<'static> {
    let (noise, rarity) = (random.image(format), random.pick(&[1, 4, 200]));
    image_of(format, |image, y, x, channel| match random.within(0..rarity) {
        0 => random.pick(&[
            0.0,
            -0.0,
            0.0,
            -0.0,
            f64::NEG_INFINITY,
            f64::INFINITY,
            f64::NAN,
            -f64::NAN,
            -1e-40,
        ]),
        _ => value_at(&noise, image, y, x, channel),
    })
}

/// An image whose values are `value(image, row, column, channel)`, rounded to its type.
pub fn image_of(format: Format, mut value: impl FnMut(usize, usize, usize, usize) -> f64) -> Image<'static> {
    let Shape { height, width, channels, layout, .. } = format.shape;
    let values = (0..format.shape.values()).map(|i| match layout {
        Layout::Interleaved => value(
            i / (channels * width * height),
            i / (channels * width) % height,
            i / channels % width,
            i % channels,
        ),
        Layout::Planar => value(
            i / (channels * width * height),
            i / width % height,
            i % width,
            i / (width * height) % channels,
        ),
    });
    let values: Vec<f64> = values.collect();
    with_element!(format.dtype, T => Image::from_vec(format.shape, values.into_iter().map(<T as Convert>::from_f64).collect()).unwrap())
}

/// One value of a host image.
pub fn value_at(image: &Image, index: usize, row: usize, column: usize, channel: usize) -> f64 {
    let interleaved = image.shape().interleaved();
    let (plane, at) = (channel / interleaved, column * interleaved + channel % interleaved);
    with_element!(image.dtype(), T => Convert::to_f64(image.source().row::<T>(index, plane, row as isize)[at]))
}

/// The index that stands for `at` on an axis of `size`, or `None` for the constant, found step by step.
pub fn bring_inside(border: Border, mut at: isize, size: isize) -> Option<usize> {
    while !(0..size).contains(&at) {
        let (low, last) = (at < 0, size - 1);
        at = match border {
            Border::Constant => return None,
            _ if size == 1 => 0,
            Border::Replicate => at.clamp(0, last),
            Border::Reflect => {
                if low {
                    -1 - at
                } else {
                    2 * last + 1 - at
                }
            }
            Border::Mirror => {
                if low {
                    -at
                } else {
                    2 * last - at
                }
            }
            Border::Wrap => {
                if low {
                    at + size
                } else {
                    at - size
                }
            }
        };
    }
    Some(at as usize)
}

/// Every offset of a box with these radii.
pub fn window_offsets(radii: [usize; 3]) -> Vec<[isize; 3]> {
    let along = |axis: usize| -(radii[axis] as isize)..=radii[axis] as isize;
    along(0).flat_map(|z| along(1).flat_map(move |y| along(2).map(move |x| [z, y, x]))).collect()
}

#[track_caller]
pub fn assert_same_bits(actual: &Image, expected: &Image, what: &str) {
    assert_eq!(actual.format(), expected.format(), "{what}");
    let (actual, expected) = (actual.to_host().unwrap(), expected.to_host().unwrap());
    if let Some(difference) =
        first_difference(&actual.source(), &expected.source(), &Region::whole(actual.shape()))
    {
        panic!("{what}: the {} results differ {difference}", actual.format());
    }
}

/// The device for GPU code.
pub fn gpu() -> Device {
    thread_local! {
        static GPU: Device = std::env::var("WARPWRIGHT_TEST_DEVICE").as_deref().unwrap_or("sim").parse().unwrap();
    }
    GPU.with(Device::clone)
}

/// What the simulator finds once `sound` is replaced by `damaged` in the kernels' source.
#[track_caller]
pub fn finding_after_damage(
    operation: &dyn Operation,
    input: &Image,
    sound: &'static str,
    damaged: &'static str,
) -> String {
    let device = Device::simulator("h100").unwrap();
    *lock(&device.queue().unwrap().card.damage) = Some((sound, damaged));
    match device.apply(operation, &device.upload(input).unwrap()).and_then(|result| result.to_host()) {
        Err(Error::Finding(report)) => report,
        other => panic!("replacing {sound:?} gave {other:?}, not a finding"),
    }
}

/// The CPU at each SIMD level on one thread, and at the best level on three.
pub fn cpus() -> Vec<Device> {
    let at = |simd, threads| {
        let mut device = Device::cpu().with_threads(threads);
        (device.settings.simd, device.settings.seconds_per_thread) = (simd, 1e-12);
        device
    };
    SimdLevel::available().map(|level| at(level, 1)).chain([at(SimdLevel::best(), 3)]).collect()
}

/// The same device, cutting its work into strips of a few rows and the smallest launches.
pub fn finely_cut(device: &Device, input: Format) -> Device {
    let mut device = device.clone().with_launch_budget(Duration::from_nanos(1));
    device.settings.strip_bytes = input.bytes() / input.shape.batch / 4;
    device
}

/// Runs `operation` between crops that start at odd addresses and have odd pitches, in `device`'s memory,
/// and checks that nothing around the output was written.
pub fn apply_between_crops(
    device: &Device,
    operation: &dyn Operation,
    input: &Image,
) -> Result<Image<'static>> {
    let frame = |format: Format| {
        let shape =
            Shape { height: format.shape.height + 2, width: (format.shape.width + 4) | 1, ..format.shape };
        (
            Random::new(7).image(Format { shape, ..format }),
            1..1 + format.shape.height,
            2..2 + format.shape.width,
        )
    };
    let (mut framed, rows, columns) = frame(input.format());
    framed.crop_mut(rows.clone(), columns.clone())?.copy_from(input)?;
    let framed = device.upload(&framed)?;
    let input = framed.crop(rows, columns)?;

    let (mut expected, rows, columns) = frame(operation.output_format(input.format())?);
    let mut output = device.upload(&expected)?;
    device.apply_into(operation, &input, &mut output.crop_mut(rows.clone(), columns.clone())?)?;
    let result = output.crop(rows.clone(), columns.clone())?.to_host()?;
    expected.crop_mut(rows, columns)?.copy_from(&result)?;
    assert_same_bits(&output, &expected, "around the output");
    Ok(result)
}

/// An image as a file would offer and take it.
pub struct Strips(pub Image<'static>);

impl Strips {
    fn rows(&mut self, image: usize, row: usize, shape: Shape) -> Result<Image<'_>> {
        self.0.part_mut(Region {
            images: image..image + shape.batch,
            rows: row..row + shape.height,
            columns: 0..shape.width,
        })
    }
}

impl StripSource for Strips {
    fn format(&self) -> Format {
        self.0.format()
    }

    fn read(&mut self, first_image: usize, first_row: usize, strip: &mut Image) -> Result<()> {
        strip.as_slice::<u8>()?;
        strip.copy_from(&self.rows(first_image, first_row, strip.shape())?)
    }
}

impl StripSink for Strips {
    fn write(&mut self, first_image: usize, first_row: usize, strip: &Image) -> Result<()> {
        strip.as_slice::<u8>()?;
        self.rows(first_image, first_row, strip.shape())?.copy_from(strip)
    }
}

fn apply_in_strips(device: &Device, operation: &dyn Operation, input: &Image) -> Result<Image<'static>> {
    let mut sink = Strips(Image::zeros(operation.output_format(input.format())?)?);
    finely_cut(device, input.format()).apply_in_strips(
        operation,
        &mut Strips(input.to_host()?),
        &mut sink,
    )?;
    Ok(sink.0)
}

#[track_caller]
fn assert_gives(outcome: Result<Image>, expected: &Image, what: &str) {
    assert_same_bits(&outcome.unwrap_or_else(|error| panic!("{what}: {error}")), expected, what);
}

/// Checks that the CPU gives the same bits at each level, on threads, between crops and in strips, and
/// returns them. It compiles no kernel, so it suits many cases.
#[track_caller]
pub fn same_on_cpus(operation: &dyn Operation, input: &Image) -> Image<'static> {
    let cpu = Device::cpu().with_threads(1);
    let expected = cpu.apply(operation, input).unwrap();
    for device in cpus() {
        assert_gives(device.apply(operation, input), &expected, &device.to_string());
    }
    assert_gives(apply_between_crops(&cpu, operation, input), &expected, "CPU crops");
    assert_gives(apply_in_strips(&cpu, operation, input), &expected, "CPU strips");
    expected
}

/// As [`same_on_cpus`], and on the GPU: resident, between crops, and streamed in small strips and slices.
#[track_caller]
pub fn same_everywhere(operation: &dyn Operation, input: &Image) -> Image<'static> {
    let expected = same_on_cpus(operation, input);
    let gpu = gpu();
    assert_gives(gpu.apply(operation, &gpu.upload(input).unwrap()), &expected, "GPU");
    assert_gives(apply_between_crops(&gpu, operation, input), &expected, "GPU crops");
    assert_gives(finely_cut(&gpu, input.format()).apply(operation, input), &expected, "GPU strips");
    expected
}

/// Checks each launch shape that the operation offers for this input against the CPU.
#[track_caller]
pub fn same_at_every_launch_shape(operation: &dyn Operation, input: &Image) {
    let expected = Device::cpu().apply(operation, input).unwrap();
    let mut gpu = gpu();
    let resident = gpu.upload(input).unwrap();
    let mut check = |forced: BTreeMap<String, usize>, what: &str| {
        let trial = Arc::new(Trial { forced, ..Trial::default() });
        gpu.settings.trial = Some(trial.clone());
        assert_gives(gpu.apply(operation, &resident), &expected, what);
        lock(&trial.offered).clone()
    };
    let offered = check(BTreeMap::new(), "the built-in shape");
    assert!(!offered.is_empty(), "the operation offers no shapes");
    for (case, shapes) in offered {
        for (index, shape) in shapes.iter().enumerate().skip(1) {
            check([(case.clone(), index)].into(), &format!("{case} with {shape}"));
        }
    }
}

/// The argument that an error blames.
#[track_caller]
pub fn refused_argument<T: std::fmt::Debug>(outcome: Result<T>) -> &'static str {
    match outcome {
        Err(Error::InvalidArgument { argument, .. }) => argument,
        other => panic!("expected a refusal, not {other:?}"),
    }
}
