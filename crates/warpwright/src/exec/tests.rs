//! The execution layer, through a stencil that is simple enough to be obviously right.

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex};

use super::{Input, Output, Run};
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Region, Source, Target};
use crate::ops::Execute;
use crate::simd::SimdLevel;
use crate::stage::{Cost, Stencil};
use crate::testing::*;
use crate::{DType, Device, Error, Format, Image, Layout, Operation, Result, Shape, bench};

static KERNEL: KernelFile = kernel_file!("row_sum.cu");

struct RowSum {
    radius: usize,
}

struct RowSumStage {
    radius: usize,
    output: Format,
}

impl Execute for RowSum {
    fn name(&self) -> &'static str {
        "row sum"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        Ok(Format::new(input.shape, DType::I32))
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        run.stencil(
            &RowSumStage { radius: self.radius, output: self.describe(input.format())? },
            input,
            output,
        )
    }
}

impl Stencil for RowSumStage {
    fn output(&self) -> Format {
        self.output
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        rows.start as isize - self.radius as isize..(rows.end + self.radius) as isize
    }

    fn wraps(&self) -> bool {
        true
    }

    fn halo(&self) -> usize {
        2 * self.radius
    }

    fn cost(&self) -> Cost {
        Cost { bytes: 6.0, operations: self.halo() as f64, ..Cost::default() }
    }

    fn run_cpu(&self, _: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        let (Region { images, rows, columns }, shape) = (target.region().clone(), self.output.shape);
        for (image, plane) in images.flat_map(|image| (0..shape.planes()).map(move |plane| (image, plane))) {
            for y in rows.clone() {
                let sums = target.row::<i32>(image, plane, y);
                sums.fill(0);
                for row in self.source_rows(y..y + 1) {
                    let row = if source.held_rows().contains(&row) {
                        row
                    } else {
                        row.rem_euclid(shape.height as isize)
                    };
                    let values = &source.row::<u16>(image, plane, row)[columns.start * shape.interleaved()..];
                    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += i32::from(value));
                }
            }
        }
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        let (region, shape, held) = (target.region(), self.output.shape, source.held_rows());
        let kernel = Kernel::new(&KERNEL, "row_sum")
            .define("RADIUS", self.radius)
            .define("INTERLEAVED", shape.interleaved())
            .define("PLANES", shape.planes());
        let grid = [
            (region.columns.len() * shape.interleaved()).div_ceil(64),
            region.rows.len(),
            region.images.len() * shape.planes(),
        ];
        let parameters = Parameters::default()
            .image(source.grid())
            .image(target.grid())
            .region(region)
            .value([held.start as i32, held.end as i32]);
        queue.launch(&kernel, &Launch { grid, block: [64, 1, 1], shared_bytes: 0 }, &parameters)
    }
}

fn input(shape: Shape) -> Image<'static> {
    Random::new(3).image(Format::new(shape, DType::U16))
}

fn expected(input: &Image, radius: usize) -> Image<'static> {
    let height = input.shape().height;
    image_of(Format::new(input.shape(), DType::I32), |image, y, x, channel| {
        (0..=2 * radius)
            .map(|k| value_at(input, image, (y + k + radius * (height - 1)) % height, x, channel))
            .sum()
    })
}

#[test]
fn any_cut_gives_the_whole_images_result() {
    let shapes = [
        Shape::new(41, 300, 1),
        Shape::new(1, 700, 2),
        Shape::new(3, 5, 2).with_batch(9),
        Shape::new(30, 7, 3).with_batch(2),
    ];
    for shape in shapes.into_iter().flat_map(|shape| [shape, shape.with_layout(Layout::Planar)]) {
        let input = input(shape);
        assert_same_bits(&same_everywhere(&RowSum { radius: 2 }, &input), &expected(&input, 2), "row sums");
    }
}

#[test]
fn input_and_output_may_each_be_anywhere() {
    let (input, operation) = (input(Shape::new(40, 9, 2).with_layout(Layout::Planar)), RowSum { radius: 2 });
    let (gpu, result) = (
        finely_cut(&gpu(), input.format()).with_verify(true),
        operation.output_format(input.format()).unwrap(),
    );
    let places =
        |format| [Image::zeros(format), gpu.pinned_zeros(format), gpu.zeros(format)].map(Result::unwrap);
    for mut from in places(input.format()) {
        from.copy_from(&input).unwrap();
        for mut to in places(result) {
            gpu.apply_into(&operation, &from, &mut to).unwrap();
            assert_same_bits(&to, &expected(&input, 2), &format!("{from:?} to {to:?}"));
        }
    }
    let mut sink = Strips(Image::zeros(result).unwrap());
    gpu.apply_in_strips(&operation, &mut Strips(input.to_host().unwrap()), &mut sink).unwrap();
    assert_same_bits(&sink.0, &expected(&input, 2), "file to file");
}

#[test]
fn more_rows_or_images_than_a_grid_has() {
    for shape in
        [Shape::new(65_537, 1, 1), Shape::new(1, 1, 2).with_layout(Layout::Planar).with_batch(32_769)]
    {
        let (input, gpu) = (input(shape), gpu());
        assert_same_bits(
            &gpu.apply(&RowSum { radius: 0 }, &gpu.upload(&input).unwrap()).unwrap(),
            &expected(&input, 0),
            "tall",
        );
    }
}

#[test]
fn a_memory_cap_shrinks_the_strips_until_one_row_does_not_fit() {
    let (input, operation) = (input(Shape::new(200, 50, 1)), RowSum { radius: 2 });
    let one_row = 5 * 100 + 200;
    for cap in [6000, one_row] {
        assert_same_bits(
            &gpu().with_device_memory(cap).apply(&operation, &input).unwrap(),
            &expected(&input, 2),
            "capped",
        );
    }
    let error = gpu().with_device_memory(one_row - 1).apply(&operation, &input).unwrap_err();
    assert!(
        matches!(&error, Error::OutOfMemory(message) if message.starts_with("row sum") && message.contains("cap")),
        "{error}"
    );
}

#[test]
fn short_work_is_one_launch() {
    let input = gpu().upload(&input(Shape::new(41, 300, 1))).unwrap();
    let launches = |device: &Device| {
        bench::launches(device, |device| device.apply(&RowSum { radius: 2 }, &input).map(drop)).unwrap().len()
    };
    assert_eq!(launches(&gpu()), 1);
    assert!(launches(&finely_cut(&gpu(), input.format())) > 40);
}

#[test]
fn progress_rises_to_one_and_can_cancel() {
    let (input, operation) = (input(Shape::new(41, 300, 1)), RowSum { radius: 2 });
    for device in [cpus().pop().unwrap(), finely_cut(&gpu(), input.format())] {
        let reports = Arc::new(Mutex::new(Vec::new()));
        let log = reports.clone();
        let watched = device.clone().with_progress(move |done| {
            log.lock().unwrap().push(done);
            ControlFlow::Continue(())
        });
        watched.apply(&operation, &input).unwrap();
        let reports = reports.lock().unwrap();
        assert!(reports.is_sorted() && reports.last() == Some(&1.0), "{reports:?}");
        let cancelled = device.clone().with_progress(|_| ControlFlow::Break(())).apply(&operation, &input);
        assert!(matches!(cancelled, Err(Error::Cancelled)));
        assert_same_bits(
            &device.apply(&operation, &input).unwrap(),
            &expected(&input, 2),
            "after cancelling",
        );
    }
}

#[test]
fn callers_that_share_the_threads_each_get_every_task_done_once() {
    let call = |seed| {
        let (mut random, device) = (Random::new(seed), Device::cpu());
        for _ in 0..200 {
            let mut visits = vec![0; random.within(0..40)];
            let visit = |count: &mut i32| {
                *count += 1;
                Ok(())
            };
            let run = device.run("visit", &[]).unwrap();
            run.each(random.within(1..7), visits.iter_mut().collect(), visit).unwrap();
            assert!(visits.iter().all(|&count| count == 1), "{visits:?}");
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|seed| drop(scope.spawn(move || call(seed)))));
}

#[test]
fn verifying_names_a_wrong_value() {
    let device = Device::simulator("gtx1650").unwrap().with_verify(true);
    *device.queue().unwrap().card.damage.lock().unwrap() = Some(("= sum;", "= sum + (x == 5 && y == 3);"));
    let error = device.apply(&RowSum { radius: 2 }, &input(Shape::new(9, 9, 2))).unwrap_err();
    assert!(
        matches!(&error, Error::Mismatch(message) if message.contains("row 3, column 2, channel 1")),
        "{error}"
    );
}

#[test]
fn the_simulator_fails_a_kernel_without_its_guard() {
    let report = finding_after_damage(
        &RowSum { radius: 0 },
        &input(Shape::new(1, 9, 1)),
        "index >= region.columns * INTERLEAVED",
        "false",
    );
    assert!(report.contains("row_sum.cu"), "{report}");
}

#[test]
fn a_launch_past_the_cards_limits_is_refused() {
    let (queue, kernel) = (gpu().queue().unwrap(), Kernel::new(&KERNEL, "row_sum"));
    let kernel = kernel.define("RADIUS", 0).define("INTERLEAVED", 1).define("PLANES", 1);
    let sound = Launch::linear(1, 32);
    let refused = [
        (Launch { block: [60, 60, 1], ..sound }, "threads"),
        (Launch { grid: [0, 1, 1], ..sound }, "grid"),
        (Launch { grid: [1, 65_536, 1], ..sound }, "grid"),
        (Launch { shared_bytes: 1 << 20, ..sound }, "shared memory"),
    ];
    for (launch, limit) in refused {
        let error = queue.launch(&kernel, &launch, &Parameters::default()).unwrap_err();
        assert!(error.to_string().contains(limit), "{error}");
    }
}

#[test]
fn unsuitable_images_are_refused() {
    let (cpu, operation, image) = (Device::cpu(), RowSum { radius: 1 }, input(Shape::new(4, 4, 1)));
    assert_eq!(refused_argument(cpu.apply(&operation, &input(Shape::new(0, 4, 1)))), "image");
    assert_eq!(refused_argument(cpu.apply(&operation, &gpu().upload(&image).unwrap())), "image");
    assert_eq!(refused_argument(cpu.apply_into(&operation, &image, &mut input(Shape::new(4, 4, 1)))), "out");
    assert_eq!(
        refused_argument(cpu.apply_into(
            &operation,
            &image,
            &mut Image::from_slice(image.shape(), &[0i32; 16]).unwrap()
        )),
        "out"
    );
    let elsewhere = Device::simulator("t4").unwrap().upload(&image).unwrap();
    assert_eq!(refused_argument(gpu().apply(&operation, &elsewhere)), "image");
}
