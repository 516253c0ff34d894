use super::Crop;
use crate::testing::*;
use crate::{Border, Convolve, DType, Device, Format, Image, Layout, Pipeline, Shape};

/// By the definition.
fn cropped(input: &Image, crop: &Crop) -> Image<'static> {
    let shape = Shape { height: crop.rows.len(), width: crop.columns.len(), ..input.shape() };
    image_of(Format::new(shape, input.dtype()), |image, y, x, channel| {
        value_at(input, image, crop.rows.start + y, crop.columns.start + x, channel)
    })
}

#[test]
fn any_rectangle_is_copied() {
    let mut random = Random::new(1);
    for case in 0..60 {
        let shape = Shape::new(random.within(1..20), random.within(1..600), random.within(1..5));
        let shape = shape.with_batch(random.within(1..4)).with_layout(random.pick(Layout::ALL));
        let input = random.image(Format::new(shape, DType::ALL[case % DType::ALL.len()]));
        let [rows, columns] = [shape.height, shape.width].map(|size| {
            let start = random.within(0..size);
            start..random.within(start..size) + 1
        });
        let crop = Crop::new(rows, columns);
        let result = if case < 3 { same_everywhere } else { same_on_cpus }(&crop, &input);
        assert_same_bits(&result, &cropped(&input, &crop), &format!("{crop:?} of {shape}"));
    }
}

#[test]
fn aligned_rows_are_copied_from_any_column() {
    let input = Random::new(2).image(Format::new(Shape::new(5, 64, 1), DType::U8));
    for left in [0, 3, 16] {
        let crop = Crop::new(1..4, left..left + 32);
        assert_same_bits(&same_everywhere(&crop, &input), &cropped(&input, &crop), "aligned");
    }
}

#[test]
fn long_rows_are_copied_in_several_spans() {
    let input = Random::new(4).image(Format::new(Shape::new(6, 1400, 3).with_batch(2), DType::U8));
    let crop = Crop::new(1..6, 7..1398);
    assert_same_bits(&same_everywhere(&crop, &input), &cropped(&input, &crop), "long rows");
}

#[test]
fn filters_before_a_crop_see_past_it_and_those_after_do_not() {
    let input = Random::new(3).image(Format::new(Shape::new(40, 30, 1).with_batch(2), DType::F32));
    let (cpu, crop) = (Device::cpu(), Crop::new(1..29, 4..21));
    for border in [Border::Reflect, Border::Wrap] {
        let blur = Convolve::gaussian(1.0).with_border(border);
        let expected = cpu.apply(&blur, &cropped(&cpu.apply(&blur, &input).unwrap(), &crop)).unwrap();
        let pipeline = Pipeline::new().then(blur.clone()).then(crop.clone()).then(blur);
        assert_same_bits(&same_on_cpus(&pipeline, &input), &expected, border.name());
    }
}

#[test]
fn a_rectangle_must_have_pixels_and_lie_in_the_image() {
    let input = Image::zeros(Format::new(Shape::new(4, 6, 1), DType::U8)).unwrap();
    for (rows, columns) in [(0..5, 0..6), (0..4, 6..7), (2..2, 0..6), (0..4, 1..usize::MAX)] {
        assert_eq!(refused_argument(Device::cpu().apply(&Crop::new(rows, columns), &input)), "size");
    }
}
