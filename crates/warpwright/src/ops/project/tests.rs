use super::ProjectOp::{Max, Mean, Min, Sum};
use super::{Project, ProjectOp, reference};
use crate::DType::{F16, F32, F64, I16, I32, U8, U16};
use crate::testing::*;
use crate::{Convolve, DType, Device, Format, Image, Layout, Median, Operation, Pipeline, Pool, Shape};
use crate::{Result, StripSource};

#[track_caller]
fn assert_right(result: &Image, op: ProjectOp, depth: usize, input: &Image) {
    let expected = reference::project(op, depth, input, result.dtype());
    assert_same_bits(result, &expected, &format!("{op} of {depth} in {}", input.format()));
}

#[test]
fn every_type_and_layout_gives_the_definition() {
    let mut random = Random::new(1);
    for (&op, &dtype) in ProjectOp::ALL.iter().flat_map(|op| DType::ALL.iter().map(move |dtype| (op, dtype)))
    {
        for _ in 0..3 {
            let depth = random.within(1..12);
            let shape = Shape::new(random.within(1..14), random.within(1..300), random.within(1..4));
            let shape = shape.with_batch(depth * random.within(1..4)).with_layout(random.pick(Layout::ALL));
            let input = random.image(Format::new(shape, dtype));
            let mut project = Project::new(op).with_depth(depth);
            if random.unit() < 0.3 {
                project = project.with_dtype(random.pick(DType::ALL));
            }
            assert_right(&same_on_cpus(&project, &input), op, depth, &input);
        }
    }
}

#[test]
fn the_gpu_gives_the_same_bits() {
    let mut random = Random::new(2);
    for (op, dtype, depth, shape) in [
        (Max, U16, 19, Shape::new(3, 48, 1)),
        (Min, F16, 2, Shape::new(4, 7, 3)),
        (Sum, U8, 9, Shape::new(2, 32, 2).with_layout(Layout::Planar)),
        (Mean, I16, 3, Shape::new(2, 530, 1)),
        (Mean, F32, 10, Shape::new(5, 12, 1)),
        (Max, F64, 1, Shape::new(2, 6, 1)),
        (Sum, I32, 4, Shape::new(1, 1, 1)),
        (Mean, F32, 300, Shape::new(2, 37, 1)),
        (Max, U8, 129, Shape::new(1, 44, 3)),
        (Mean, I16, 201, Shape::new(2, 3, 2).with_layout(Layout::Planar)),
        (Sum, F32, 135, Shape::new(3, 5, 1)),
        (Min, F16, 4200, Shape::new(1, 4, 1)),
    ] {
        let input = random.image(Format::new(shape.with_batch(2 * depth), dtype));
        assert_right(&same_everywhere(&Project::new(op).with_depth(depth), &input), op, depth, &input);
    }
}

#[test]
fn a_mean_is_the_nearest_f64() {
    let mut random = Random::new(5);
    for (dtype, depth) in [(F32, 3), (F32, 7), (F32, 49), (I32, 10), (I32, 93)] {
        let input = random.image(Format::new(Shape::new(8, 128, 1).with_batch(depth), dtype));
        assert_right(&gpu().apply(&Project::new(Mean).with_dtype(F64), &input).unwrap(), Mean, depth, &input);
    }
}

#[test]
fn a_deep_volume_needs_no_memory_besides_its_result() {
    let input = Random::new(6).image(Format::new(Shape::new(4, 64, 1).with_batch(256), U8));
    let capped = gpu().with_device_memory(input.format().bytes() + 600);
    let result = capped.apply(&Project::new(Max), &capped.upload(&input).unwrap()).unwrap();
    assert_right(&result, Max, 256, &input);
}

#[test]
fn nan_wins_and_zeros_keep_their_signs() {
    let values = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.0, -3.0];
    let shape = Shape::new(values.len(), values.len(), 1).with_batch(2);
    let input = image_of(Format::new(shape, F32), |z, y, x, _| values[[y, x][z]]);
    for &op in ProjectOp::ALL {
        assert_right(&same_everywhere(&Project::new(op), &input), op, 2, &input);
    }
}

#[test]
fn sums_do_not_overflow_or_stall() {
    for (dtype, value, depth, sum_type) in [
        (U16, 65_535.0, 1 << 15, I32),
        (U16, 65_535.0, (1 << 15) + 1, F64),
        (I16, -32_768.0, 1 << 15, I32),
        (I32, 2_147_483_647.0, 8, F64),
        (F16, 60_000.0, 4096, F32),
    ] {
        let input = image_of(Format::new(Shape::new(1, 1, 1).with_batch(depth), dtype), |_, _, _, _| value);
        let sum = Device::cpu().apply(&Project::new(Sum), &input).unwrap();
        assert_eq!((sum.dtype(), value_at(&sum, 0, 0, 0, 0)), (sum_type, value * depth as f64));
    }
}

#[test]
fn a_pipeline_passes_strips_of_volumes_through_it() {
    let input = Random::new(3).image(Format::new(Shape::new(24, 10, 1).with_batch(12), U16));
    let (blur, slabs) = (Convolve::gaussian(0.6), Project::new(Mean).with_depth(2));
    let (halve, brightest) = (Pool::max(2), Project::new(Max).with_depth(3));
    let steps: [&dyn Operation; 4] = [&blur, &slabs, &halve, &brightest];
    let expected = steps
        .iter()
        .fold(input.to_host().unwrap(), |image, step| Device::cpu().apply(*step, &image).unwrap());
    let pipeline = Pipeline::new().then(blur).then(slabs).then(halve).then(brightest);
    assert_same_bits(&same_everywhere(&pipeline, &input), &expected, "pipeline");
    let verifying = gpu().with_verify(true);
    let verified = verifying.apply(&pipeline, &verifying.upload(&input).unwrap()).unwrap();
    assert_same_bits(&verified, &expected, "verified");
}

/// Notes the most slices that it is asked for at once.
struct Watched(Strips, usize);

impl StripSource for Watched {
    fn format(&self) -> Format {
        self.0.format()
    }

    fn read(&mut self, first_image: usize, first_row: usize, strip: &mut Image) -> Result<()> {
        self.1 = self.1.max(strip.shape().batch);
        self.0.read(first_image, first_row, strip)
    }
}

#[test]
fn a_deep_volume_passes_through_a_few_slices_at_a_time() {
    let mut random = Random::new(4);
    for (&op, dtype) in ProjectOp::ALL.iter().flat_map(|op| [U16, F16, F32].map(|dtype| (op, dtype))) {
        let shape = Shape::new(19, 5, 2).with_batch(60).with_layout(random.pick(Layout::ALL));
        let input = random.image(Format::new(shape, dtype));
        let project = Project::new(op).with_depth(30);
        let pipeline = Pipeline::new().then(Median::new([3, 3, 1])).then(project).then(Pool::max(2));
        let expected = Device::cpu().apply(&pipeline, &input).unwrap();

        let device =
            finely_cut(&if (op, dtype) == (Mean, U16) { gpu() } else { Device::cpu() }, input.format());
        let (mut source, mut sink) =
            (Watched(Strips(input), 0), Strips(Image::zeros(expected.format()).unwrap()));
        device.apply_in_strips(&pipeline, &mut source, &mut sink).unwrap();
        assert_same_bits(&sink.0, &expected, &format!("{op} of {dtype}"));
        assert!(source.1 <= 6, "{} slices at once", source.1);
    }
}

#[test]
fn the_planes_must_make_volumes() {
    let refused = |project: Project, batch| {
        refused_argument(project.output_format(Format::new(Shape::new(4, 4, 3).with_batch(batch), U8)))
    };
    assert_eq!(refused(Project::new(Max), 1), "image");
    for depth in [0, 4, 7] {
        assert_eq!(refused(Project::new(Max).with_depth(depth), 6), "depth");
    }
}
