use std::time::Duration;

use super::reference::Definition;
use super::{Border, Convolve};
use crate::image::{Convert, with_element};
use crate::testing::*;
use crate::{DType, Device, Format, Image, Layout, Operation, Shape, Volumes, bench};

/// A filter with random taps, and all that its definition needs.
#[derive(Debug)]
struct Case {
    input: Format,
    output: DType,
    rows: Vec<f64>,
    columns: Vec<f64>,
    border: Border,
    correlation: bool,
}

impl Case {
    /// The taps' magnitudes sum to one along each axis, and a few taps are negative.
    fn new(shape: Shape, [input, output]: [DType; 2], [rows, columns]: [usize; 2], border: Border) -> Self {
        let mut random = Random::new((rows * 1000 + columns) as u64);
        let mut taps = |count| {
            let taps: Vec<f64> = (0..count).map(|_| random.unit() - 0.2).collect();
            let gain: f64 = taps.iter().map(|tap| tap.abs()).sum();
            taps.iter().map(|tap| tap / gain).collect()
        };
        let (input, correlation) = (Format::new(shape, input), shape.width.is_multiple_of(2));
        Self { input, output, rows: taps(rows), columns: taps(columns), border, correlation }
    }

    fn constant(&self) -> f64 {
        if self.border == Border::Constant { 0.75 } else { 0.0 }
    }

    fn operation(&self) -> Convolve {
        Convolve::new(self.rows.clone(), self.columns.clone())
            .with_border(self.border)
            .with_constant(self.constant())
            .with_correlation(self.correlation)
            .with_dtype(self.output)
    }

    fn image(&self) -> Image<'static> {
        Random::new(5).image(self.input)
    }

    /// Holds the corners and a sample of the other values to the accuracy contract.
    fn check(&self, apply: fn(&dyn Operation, &Image) -> Image<'static>) {
        let (input, Shape { batch, height, width, channels, .. }) = (self.image(), self.input.shape);
        let result = apply(&self.operation(), &input);
        let Self { rows, columns, border, correlation, .. } = self;
        let definition = Definition {
            rows,
            columns,
            border: *border,
            constant: self.constant(),
            correlation: *correlation,
        };
        let wide =
            [self.input.dtype, self.output].iter().any(|dtype| matches!(dtype, DType::I32 | DType::F64));
        let largest =
            if self.input.dtype.is_float() { 1.0 } else { 256f64.powi(self.input.dtype.size() as i32) };
        let tolerance = largest * if wide { 1e-12 } else { 1e-5 };
        let round =
            |value: f64| with_element!(self.output, T => Convert::to_f64(<T as Convert>::from_f64(value)));
        let mut random = Random::new(6);
        for sample in 0..(100_000 / (rows.len() * columns.len())).clamp(6, 300) {
            let (image, channel) = (random.within(0..batch), random.within(0..channels));
            let (y, x) = match sample {
                0..4 => (sample / 2 * (height - 1), sample % 2 * (width - 1)),
                _ => (random.within(0..height), random.within(0..width)),
            };
            let exact = definition.at(&input, image, y, x, channel);
            let actual = value_at(&result, image, y, x, channel);
            let allowed = round(exact - tolerance)..=round(exact + tolerance);
            assert!(
                allowed.contains(&actual),
                "{actual} is not {exact} at ({y}, {x}, {channel}) of {self:?}"
            );
        }
    }
}

fn row<T: crate::Element>(values: &[T]) -> Image<'static> {
    Image::from_vec(Shape::new(1, values.len(), 1), values.to_vec()).unwrap()
}

fn on_cpu(operation: &Convolve, input: &Image) -> Vec<f64> {
    same_on_cpus(operation, input).to_vec().unwrap()
}

#[test]
fn random_filters_match_the_definition() {
    let mut random = Random::new(11);
    for _ in 0..150 {
        let width = random.pick(&[1, 2, 3, 17, 130, 531]);
        let shape = Shape::new(random.pick(&[1, 2, 5, 23]), width, random.within(1..6))
            .with_batch(random.within(1..3))
            .with_layout(random.pick(Layout::ALL));
        let dtypes = [(); 2].map(|()| random.pick(DType::ALL));
        let taps = [(); 2].map(|()| random.pick(&[1, 2, 3, 4, 5, 8, 17, 32, 33, 70]));
        Case::new(shape, dtypes, taps, random.pick(Border::ALL)).check(same_on_cpus);
    }
}

#[test]
fn wide_images_are_cut_into_strips_on_the_cpu() {
    for &border in Border::ALL {
        Case::new(Shape::new(6, 9001, 2), [DType::F32; 2], [6, 9], border).check(same_on_cpus);
        Case::new(Shape::new(13, 1500, 3), [DType::U8; 2], [5, 5], border).check(same_on_cpus);
    }
    Case::new(Shape::new(300, 9, 1), [DType::U8, DType::F32], [1, 290], Border::Mirror).check(same_on_cpus);
    Case::new(Shape::new(2, 3, 1), [DType::F32; 2], [1, 20_001], Border::Wrap).check(same_on_cpus);
}

#[test]
fn the_tiled_kernel_gives_the_same_bits() {
    use DType::*;
    let planar = Shape::new(11, 37, 3).with_layout(Layout::Planar).with_batch(2);
    let cases = [
        (Shape::new(21, 528, 1), [F32, F32], [17, 17], Border::Replicate),
        (Shape::new(13, 208, 3), [U8, U8], [5, 5], Border::Mirror),
        (Shape::new(19, 301, 2), [U16, I16], [4, 6], Border::Wrap),
        (planar, [F16, F16], [3, 2], Border::Constant),
        (Shape::new(9, 40, 5), [I32, F64], [7, 3], Border::Reflect),
        (Shape::new(5, 290, 1), [U8, F32], [35, 40], Border::Constant),
        (Shape::new(1, 1, 4), [I16, U8], [9, 1], Border::Mirror),
        (Shape::new(7, 3, 1), [F64, I32], [1, 9], Border::Wrap),
    ];
    for (shape, dtypes, taps, border) in cases {
        Case::new(shape, dtypes, taps, border).check(same_everywhere);
    }
}

#[test]
fn the_two_pass_kernel_gives_the_same_bits() {
    use DType::*;
    let planar = Shape::new(3, 5, 2).with_layout(Layout::Planar).with_batch(2);
    let cases = [
        (Shape::new(2, 530, 1), [F32, F32], [130, 3], Border::Wrap),
        (Shape::new(7, 23, 3), [U8, U8], [2, 160], Border::Constant),
        (planar, [I32, I32], [131, 2], Border::Reflect),
        (Shape::new(3, 9, 70), [F16, U16], [9, 2], Border::Mirror),
        (Shape::new(2, 20, 1), [U16, F32], [1100, 1], Border::Replicate),
    ];
    for (shape, dtypes, taps, border) in cases {
        Case::new(shape, dtypes, taps, border).check(same_everywhere);
    }
}

#[test]
fn blocks_walk_several_steps_when_the_card_is_full() {
    let small_card = Device::simulator("gtx1650").unwrap();
    for (width, dtype, taps) in [(8, DType::F32, 13), (7, DType::U8, 4)] {
        let case =
            Case::new(Shape::new(22, width, 1).with_batch(70), [dtype; 2], [3, taps], Border::Constant);
        let (filter, input) = (case.operation(), case.image());
        let result = small_card.apply(&filter, &small_card.upload(&input).unwrap()).unwrap();
        assert_same_bits(&result, &Device::cpu().apply(&filter, &input).unwrap(), "on a full card");
    }
}

#[test]
fn every_launch_shape_gives_the_same_bits() {
    for (dtype, channels, taps) in
        [(DType::F32, 1, [5, 3]), (DType::U8, 3, [3, 3]), (DType::F32, 1, [130, 1])]
    {
        let case = Case::new(Shape::new(19, 608 / channels, channels), [dtype; 2], taps, Border::Reflect);
        same_at_every_launch_shape(&case.operation(), &case.image());
    }
}

#[test]
fn the_simulator_misses_no_barrier() {
    let cases = [
        (512, 3, "__syncthreads();  // lines are complete"),
        (511, 3, "__syncthreads();  // staging is complete"),
        (200, 130, "__syncthreads();  // the ring is full"),
        (200, 130, "__syncthreads();  // the ring has been read"),
        (200, 130, "__syncthreads();  // the results are complete"),
    ];
    for (width, taps, barrier) in cases {
        let case = Case::new(Shape::new(40, width, 1), [DType::F32; 2], [taps, 1], Border::Replicate);
        let report = finding_after_damage(&case.operation(), &case.image(), barrier, "");
        assert!(report.contains("race"), "{report}");
    }
}

#[test]
fn the_simulator_misses_no_barrier_of_a_tile() {
    let volume = Convolve::new([0.5; 2], [0.5; 2]).with_slices([0.5; 2]);
    let cases = [
        (&volume, "__syncthreads();  // the slice's inputs are complete"),
        (&Convolve::kernel([2, 2, 1], [0.25; 4]), "__syncthreads();  // the last patch has been summed"),
    ];
    let input = Random::new(1).image(Format::new(Shape::new(32, 8, 1).with_batch(2), DType::F32));
    for (filter, barrier) in cases {
        let report = finding_after_damage(filter, &input, barrier, "");
        assert!(report.contains("race"), "{report}");
    }
}

#[test]
fn even_taps_lie_where_scipy_puts_them() {
    let expected = [
        (Border::Replicate, [127., 1234., 3340., 6400.], [46., 433., 4321., 7210.]),
        (Border::Constant, [143., 1234., 2345., 3415.], [58., 437., 4321., 3230.]),
        (Border::Reflect, [127., 1234., 3340., 5500.], [55., 433., 4321., 7210.]),
        (Border::Mirror, [163., 1234., 2440., 3610.], [163., 442., 4321., 3610.]),
        (Border::Wrap, [4123., 1234., 2341., 3412.], [2143., 1432., 4321., 3214.]),
    ];
    let (values, taps) = ([1.0, 10.0, 100.0, 1000.0], [1.0, 2.0, 3.0, 4.0]);
    let column = Image::from_slice(Shape::new(4, 1, 1), &values).unwrap();
    for (border, convolved, correlated) in expected {
        for (filter, input) in [(Convolve::rows(taps), &row(&values)), (Convolve::columns(taps), &column)] {
            let filter =
                filter.with_border(border).with_constant(if border == Border::Constant { 5.0 } else { 0.0 });
            assert_eq!(on_cpu(&filter, input), convolved, "{border}");
            assert_eq!(on_cpu(&filter.with_correlation(true), input), correlated, "{border}");
        }
    }
}

#[test]
fn presets_agree_with_scipy() {
    let input = row(&[1.0, 10.0, 100.0, 1000.0]);
    assert_eq!(on_cpu(&Convolve::box_filter(1, 2), &input), [1.0, 5.5, 55.0, 550.0]);
    assert_eq!(on_cpu(&Convolve::sobel_x(), &input), [36.0, 396.0, 3960.0, 3600.0]);
    assert_eq!(on_cpu(&Convolve::sobel_y(), &input), [0.0; 4]);
    let expected = [58.40594282659219, 178.37375616942612, 395.8980227639218, 655.4170023527832];
    for (actual, expected) in on_cpu(&Convolve::gaussian(1.5), &input).iter().zip(expected) {
        assert!((actual - expected).abs() < 1e-10, "{actual} is not {expected}");
    }
    assert_eq!(Convolve::gaussian_xy(1.5, 0.0).reach().unwrap(), (0, 6));
    assert_eq!(Convolve::gaussian(1.5).with_radius(2).reach().unwrap(), (2, 2));
}

#[test]
fn white_stays_white() {
    let white = image_of(Format::new(Shape::new(9, 40, 3), DType::U8), |_, _, _, _| 255.0);
    for blur in
        [Convolve::gaussian(30.0).with_radius(75), Convolve::gaussian(250.0), Convolve::box_filter(7, 7)]
    {
        assert_same_bits(&same_on_cpus(&blur, &white), &white, "blurred");
    }
}

#[test]
fn a_nan_spreads_only_as_far_as_the_taps() {
    let format = Format::new(Shape::new(9, 300, 1), DType::F32);
    let input = image_of(format, |_, y, x, _| if (y, x) == (4, 20) { f64::NAN } else { 1.0 });
    let result = same_everywhere(&Convolve::box_filter(1, 5), &input).to_vec::<f32>().unwrap();
    let holes = Vec::from_iter((0..result.len()).filter(|&index| result[index].is_nan()));
    assert_eq!(holes, Vec::from_iter(4 * 300 + 18..=4 * 300 + 22));
}

#[test]
fn many_tiny_taps_are_not_lost_beside_a_large_one() {
    let mut taps = vec![5e-8; 16_000];
    taps[0] = 1.0;
    let filter = Convolve::rows(taps.clone()).with_correlation(true);
    let result = same_on_cpus(&filter, &row(&[1f32])).to_vec::<f32>().unwrap()[0];
    assert!((f64::from(result) - taps.iter().sum::<f64>()).abs() < 5e-6, "{result}");
}

#[test]
fn taps_beyond_the_range_of_f32_still_work() {
    let result = same_on_cpus(&Convolve::new([1e-60], [1e60]), &row(&[3f32]));
    assert_eq!(result.to_vec::<f32>().unwrap(), [3.0]);
}

#[test]
fn negative_taps_on_unsigned_input_give_f32() {
    let dtype = |filter: Convolve, input| {
        filter.output_format(Format::new(Shape::new(2, 2, 1), input)).unwrap().dtype
    };
    assert_eq!(dtype(Convolve::sobel_x(), DType::U8), DType::F32);
    assert_eq!(dtype(Convolve::sobel_y(), DType::U16), DType::F32);
    assert_eq!(dtype(Convolve::sobel_x(), DType::I16), DType::I16);
    assert_eq!(dtype(Convolve::sobel_x().with_dtype(DType::U8), DType::U8), DType::U8);
    assert_eq!(dtype(Convolve::gaussian(1.0), DType::U8), DType::U8);
}

#[test]
fn threads_that_share_a_device_keep_their_own_taps() {
    let (gpu, input) = (gpu(), Random::new(1).image(Format::new(Shape::new(5, 30, 1), DType::F32)));
    std::thread::scope(|scope| {
        for (sigma, radius) in [(0.7, 2), (1.9, 2), (9.0, 70), (20.0, 70)] {
            let (gpu, input, blur) = (&gpu, &input, Convolve::gaussian(sigma).with_radius(radius));
            scope.spawn(move || {
                let expected = Device::cpu().apply(&blur, input).unwrap();
                (0..3)
                    .for_each(|_| assert_same_bits(&gpu.apply(&blur, input).unwrap(), &expected, "own taps"));
            });
        }
    });
}

#[test]
fn a_long_filter_works_under_a_memory_cap() {
    let case = Case::new(Shape::new(16, 64, 1), [DType::U8; 2], [130, 1], Border::Reflect);
    let (gpu, input) = (gpu().with_device_memory(5000), case.image());
    let result = gpu.apply(&case.operation(), &gpu.upload(&input).unwrap()).unwrap();
    assert_same_bits(&result, &Device::cpu().apply(&case.operation(), &input).unwrap(), "capped");
}

#[test]
fn a_short_filter_is_one_launch() {
    let (gpu, case) =
        (gpu(), Case::new(Shape::new(21, 528, 1), [DType::F32; 2], [17, 17], Border::Replicate));
    let (input, gpu) = (gpu.upload(&case.image()).unwrap(), gpu.with_launch_budget(Duration::MAX));
    assert_eq!(bench::launches(&gpu, |gpu| gpu.apply(&case.operation(), &input).map(drop)).unwrap().len(), 1);
}

#[test]
fn bad_options_are_refused_by_name() {
    let refused = [
        (Convolve::rows([]), "rows"),
        (Convolve::columns([1.0, f64::NAN]), "columns"),
        (Convolve::rows(vec![0.0; 1 << 21]), "rows"),
        (Convolve::gaussian(-1.0), "sigma"),
        (Convolve::gaussian(f64::NAN), "sigma"),
        (Convolve::gaussian(1e300), "sigma"),
        (Convolve::gaussian(1.0).with_radius(usize::MAX), "radius"),
        (Convolve::sobel_x().with_radius(1), "radius"),
        (Convolve::box_filter(0, 3), "size"),
        (Convolve::box_filter(3, usize::MAX), "size"),
        (Convolve::sobel_x().with_constant(1.0), "constant"),
    ];
    for (filter, argument) in refused {
        assert_eq!(refused_argument(Device::cpu().apply(&filter, &row(&[1u8]))), argument);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn an_image_of_more_than_four_billion_values() {
    let (gpu, side) = (gpu(), 65_600);
    let mut input = gpu.zeros(Format::new(Shape::new(side, side, 1), DType::U8)).unwrap();
    input.crop_mut(side - 1..side, side - 1..side).unwrap().copy_from(&row(&[7u8])).unwrap();
    for taps in [3, 131] {
        let sum = Convolve::new(vec![1.0; taps], [1.0; 3]).with_border(Border::Wrap);
        let result = gpu.apply(&sum, &input).unwrap();
        let corner = |rows, columns| result.crop(rows, columns).unwrap().to_vec::<u8>().unwrap();
        assert_eq!(corner(side - 3..side, side - 1..side), [0, 7, 7]);
        assert_eq!(corner(0..2, 0..1), [7, 0]);
    }
}

#[test]
fn volumes_are_filtered_as_defined() {
    let mut random = Random::new(18);
    for case in 0..120 {
        let dtype = random.pick(DType::ALL);
        let (volumes, format) = random.volumes(1..9, dtype);
        let mut taps = |counts: &[usize]| match random.pick(counts) {
            1 => vec![1.0],
            count => (0..count).map(|_| random.signed() / count as f64).collect(),
        };
        let (rows, columns, slices) = (taps(&[1, 2, 3]), taps(&[1, 3, 4]), taps(&[2, 3, 5, 20]));
        let (border, correlation) = (Border::ALL[case % 5], case % 2 == 0);
        let constant = if border == Border::Constant { 0.75 } else { 0.0 };
        let filter = Convolve::new(&rows[..], &columns[..]).with_slices(&slices[..]).with_volumes(volumes);
        let filter = filter.with_border(border).with_constant(constant).with_correlation(correlation);
        let (filter, input) = (filter.with_dtype(DType::F32), random.image(format));
        let result = if case < 5 { same_everywhere(&filter, &input) } else { same_on_cpus(&filter, &input) };

        let plane = Definition { rows: &rows, columns: &columns, border, constant, correlation };
        let outside = constant * rows.iter().sum::<f64>() * columns.iter().sum::<f64>();
        let stack = volumes.stack(format.shape.batch).unwrap();
        let range = if dtype.is_float() { 1.0 } else { 256f64.powi(dtype.size() as i32) };
        image_of(format, |image, y, x, channel| {
            let z = image / stack.step % stack.depth;
            let slice =
                |other: usize| plane.at(&input, image + other * stack.step - z * stack.step, y, x, channel);
            let weights = plane.weights(&slices, z, stack.depth).into_iter();
            let exact: f64 = weights.map(|(other, weight)| weight * other.map_or(outside, slice)).sum();
            let actual = value_at(&result, image, y, x, channel);
            assert!((actual - exact).abs() <= 1e-6 * range, "{filter:?} of {format}: {actual} for {exact}");
            0.0
        });
    }
}

#[test]
fn nothing_is_rounded_between_the_slices_and_the_planes() {
    let input = Image::from_vec(Shape::new(1, 1, 1).with_batch(2), vec![0u8, 1]).unwrap();
    let filter = Convolve::rows([8.0]).with_slices([0.25, 0.5, 0.25]);
    assert_eq!(Device::cpu().apply(&filter, &input).unwrap().to_vec::<u8>().unwrap(), [2, 6]);
}

#[test]
fn one_kernel_for_three_passes_gives_the_bits_of_two() {
    let mut random = Random::new(19);
    let planar = Shape::new(3, 5, 2).with_layout(Layout::Planar).with_batch(16);
    let cases = [
        (Shape::new(35, 72, 1).with_batch(3), Volumes::ONE, DType::U16, [17, 17, 17], Border::Replicate),
        (Shape::new(5, 23, 3).with_batch(9), Volumes::ONE, DType::U8, [2, 3, 4], Border::Wrap),
        (planar, Volumes::new(2, 2), DType::F32, [3, 2, 1], Border::Mirror),
    ];
    for (shape, volumes, dtype, counts, border) in cases {
        let [slices, columns, rows] =
            counts.map(|count| Vec::from_iter((0..count).map(|_| random.unit() / count as f64)));
        let (planes, input) =
            (Convolve::new(rows, columns).with_border(border), random.image(Format::new(shape, dtype)));
        let along_z =
            |filter: Convolve| filter.with_slices(&slices[..]).with_volumes(volumes).with_dtype(dtype);
        let between = Device::cpu().apply(&planes.clone().with_dtype(DType::F32), &input).unwrap();
        let expected =
            Device::cpu().apply(&along_z(Convolve::rows([1.0]).with_border(border)), &between).unwrap();
        assert_same_bits(&same_everywhere(&along_z(planes.clone()), &input), &expected, "in one kernel");
        if dtype == DType::F32 {
            same_at_every_launch_shape(&along_z(planes), &input);
        }
    }
}
