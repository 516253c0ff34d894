use crate::testing::*;
use crate::{DType, Device, Format, Image, Layout, Pitch, Shape};

#[test]
fn crops_copy_to_and_from_a_device_whatever_the_pitches() {
    let (mut random, gpu) = (Random::new(4), gpu());
    for _ in 0..60 {
        let shape = Shape::new(random.within(1..7), random.within(1..9), random.within(1..4));
        let shape = shape.with_batch(random.within(1..4)).with_layout(random.pick(Layout::ALL));
        let format = Format::new(shape, random.pick(DType::ALL));
        let image = random.image(format);
        let (top, left) = (random.within(0..shape.height), random.within(0..shape.width));
        let (rows, columns) = (top..shape.height, left..shape.width);

        let mut canvas = gpu.zeros(format).unwrap();
        let piece = image.crop(rows.clone(), columns.clone()).unwrap();
        canvas.crop_mut(rows, columns).unwrap().copy_from(&piece).unwrap();
        let expected =
            image_of(
                format,
                |n, y, x, c| if y >= top && x >= left { value_at(&image, n, y, x, c) } else { 0.0 },
            );
        assert_same_bits(&gpu.upload(&canvas).unwrap(), &expected, "pasted crop");
    }
}

#[test]
fn a_buffer_that_does_not_fit_its_shape_is_refused() {
    let shape = Shape::new(3, 4, 1);
    let mut values = [0u16; 14];
    assert_eq!(refused_argument(Image::from_slice(shape, &values)), "shape");
    assert!(Image::from_pitched(shape, Pitch::of_rows(shape, 10), &values).is_ok());
    for row in [12, 9, usize::MAX - 1] {
        assert_eq!(
            refused_argument(Image::from_pitched(shape, Pitch::of_rows(shape, row), &values)),
            "pitch"
        );
    }
    assert!(Image::from_pitched(shape, Pitch::of_rows(shape, 0), &values).is_ok());
    assert_eq!(
        refused_argument(Image::from_pitched_mut(shape, Pitch::of_rows(shape, 6), &mut values)),
        "pitch"
    );
}

#[test]
fn sizes_past_the_limits_are_refused_without_allocating() {
    let huge = [
        Shape::new(usize::MAX, usize::MAX, 3),
        Shape::new(1, 1 << 30, 2),
        Shape::new(1 << 30, 1 << 30, 1),
        Shape::new(1, 1, 0),
    ];
    for shape in huge {
        assert_eq!(refused_argument(Image::zeros(Format::new(shape, DType::F64))), "shape");
    }
}

#[test]
fn slices_need_the_right_type_and_packed_host_memory() {
    let mut image = Image::from_vec(Shape::new(2, 2, 1), vec![1u16, 2, 3, 4]).unwrap();
    assert_eq!(image.as_slice::<u8>().unwrap().len(), 8);
    assert_eq!(image.crop(1..2, 0..2).unwrap().as_slice::<u16>().unwrap(), [3, 4]);
    assert_eq!(refused_argument(image.as_slice::<f32>()), "dtype");
    assert_eq!(refused_argument(image.crop(0..2, 1..2).unwrap().as_slice::<u16>()), "image");
    assert_eq!(refused_argument(gpu().upload(&image).unwrap().as_slice::<u16>()), "image");
    assert_eq!(refused_argument(image.crop(0..2, 0..2).unwrap().as_slice_mut::<u16>()), "out");
    assert_eq!(refused_argument(image.crop_mut(0..3, 0..2)), "rows");
    assert!(
        Device::cpu().upload(&image.crop(1..1, 0..0).unwrap()).unwrap().to_vec::<u16>().unwrap().is_empty()
    );
}
