//! Sizes that only a real GPU reaches. The first tests need a card with 40 GB.

use warpwright::{
    Color, ColorSpace, Convolve, DType, Device, Format, Image, Operation, Pool, Regress, Shape, Statistics,
};

const PATCH: usize = 64;
/// Zeros round the patch, wider than any filter here reaches.
const CANVAS: usize = 512;

fn pattern(shape: Shape) -> Image<'static> {
    let values = (0..shape.values() as u64)
        .map(|index| (index.wrapping_mul(index).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8);
    Image::from_vec(shape, values.collect()).unwrap()
}

/// A square of zeros with a pattern in its last corner.
fn marked(device: &Device, side: usize, channels: usize) -> Image<'static> {
    let mut image = device.zeros(Format::new(Shape::new(side, side, channels), DType::U8)).unwrap();
    let patch = pattern(Shape::new(PATCH, PATCH, channels));
    image.crop_mut(side - PATCH..side, side - PATCH..side).unwrap().copy_from(&patch).unwrap();
    image
}

/// The last corner of the result, for a marked image of over 2³² values on the GPU and a small one on the CPU.
fn corners<T: warpwright::Element>(operation: &dyn Operation, side: usize, channels: usize) -> [Vec<T>; 2] {
    assert!(side * side * channels > 1 << 32);
    [(Device::cuda(0).unwrap(), side), (Device::cpu(), CANVAS)].map(|(device, side)| {
        let result = device.apply(operation, &marked(&device, side, channels)).unwrap();
        let end = result.shape().height;
        result.crop(end - 2 * PATCH..end, end - 2 * PATCH..end).unwrap().to_vec().unwrap()
    })
}

#[test]
#[ignore = "needs a GPU"]
fn stencils_reach_past_two_to_the_32_values() {
    let stencils: [(&dyn Operation, usize, usize); 4] = [
        (&Pool::max(2), 66_000, 1),
        (&Convolve::gaussian(2.0), 66_001, 1),
        (&Convolve::gaussian(1.0), 38_000, 3),
        (&Color::new(ColorSpace::Rgb, ColorSpace::Hsv), 38_001, 3),
    ];
    for (operation, side, channels) in stencils {
        let [large, small] = corners::<u8>(operation, side, channels);
        assert!(large == small && small.iter().any(|&value| value != 0), "{side}²×{channels}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn regression_reaches_past_two_to_the_32_values() {
    let [large, small] = corners::<f32>(&Regress::new(80.0), 66_000, 1);
    let error = large.iter().zip(&small).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap();
    assert!(error <= 2e-4 * 255.0 && small.last() > Some(&50.0), "{error}");
}

#[test]
#[ignore = "needs a GPU"]
fn reductions_reach_past_two_to_the_32_values() {
    let (gpu, cpu, side) = (Device::cuda(0).unwrap(), Device::cpu(), 66_000);
    let (large, small) =
        (gpu.stats(&marked(&gpu, side, 1)).unwrap(), cpu.stats(&marked(&cpu, CANVAS, 1)).unwrap());
    assert_eq!((large.count() as usize, large.sum(), large.max()), (side * side, small.sum(), small.max()));
    let (far, near) = (large.max_position().unwrap(), small.max_position().unwrap());
    assert_eq!((side - far.row, side - far.column), (CANVAS - near.row, CANVAS - near.column));
}

#[test]
#[ignore = "needs a GPU"]
fn a_job_of_ten_times_the_memory_cap_keeps_its_bits() {
    let (gpu, image) = (Device::cuda(0).unwrap(), pattern(Shape::new(5000, 4001, 3)));
    let (capped, resident) =
        (gpu.clone().with_device_memory(image.format().bytes() / 10), gpu.upload(&image).unwrap());
    let operations: [&dyn Operation; 5] = [
        &Statistics::new(),
        &Pool::max(3),
        &Convolve::gaussian(4.0),
        &Color::new(ColorSpace::Rgb, ColorSpace::Lab),
        &Regress::new(400.0),
    ];
    for (index, operation) in operations.into_iter().enumerate() {
        let (whole, cut) = (
            gpu.apply(operation, &resident).unwrap().to_host().unwrap(),
            capped.apply(operation, &image).unwrap(),
        );
        assert!(whole.as_slice::<u8>().unwrap() == cut.as_slice::<u8>().unwrap(), "operation {index}");
    }
}
