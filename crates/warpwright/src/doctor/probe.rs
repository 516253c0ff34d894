//! Texture reads on every multiprocessor, with each wrong value traced to the one that computed it.

use std::collections::BTreeMap;

use super::{SelfTest, Verdict};
use crate::bench::noise;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, Rows, kernel_file};
use crate::{DType, Format, Image, Result, Shape};

static PROBE: KernelFile = kernel_file!("probe.cu");

const WIDTH: usize = 128;
const TILE_ROWS: usize = 4;
const TILES_PER_MULTIPROCESSOR: usize = 4;
/// A faulty card may garble its own number too, so it writes several and the median counts.
const COPIES: usize = 3;
/// Fewer wrong tiles could fall on one multiprocessor by chance.
const TILES_TO_BLAME: usize = 4;

pub(super) fn run(queue: &Queue, runs: usize) -> Result<SelfTest> {
    let tiles = TILES_PER_MULTIPROCESSOR * queue.limits().multiprocessors;
    let input = noise(Format::new(Shape::new(tiles * TILE_ROWS, WIDTH, 1), DType::F32), 0.0)?;
    let expected = on_cpu(input.as_slice()?);
    let mut texels = Image::on_device(queue, input.format())?;
    texels.copy_from(&input)?;

    let mut errors_by_run = Vec::new();
    let mut wrong_tiles = BTreeMap::<i32, usize>::new();
    for turn in 0..runs {
        let (values, mut multiprocessors) = on_gpu(queue, &texels, tiles, turn)?;
        let errors: Vec<(usize, u32)> = values
            .iter()
            .map(|value| value.to_bits())
            .enumerate()
            .filter(|&(at, bits)| bits != expected[at].to_bits())
            .collect();
        let tile_of = |error: &(usize, u32)| error.0 / (TILE_ROWS * WIDTH);
        for in_tile in errors.chunk_by(|a, b| tile_of(a) == tile_of(b)) {
            let copies = &mut multiprocessors[tile_of(&in_tile[0]) * COPIES..][..COPIES];
            *wrong_tiles.entry(*copies.select_nth_unstable(COPIES / 2).1).or_default() += 1;
        }
        errors_by_run.push(errors);
    }

    let wrong: usize = errors_by_run.iter().map(Vec::len).sum();
    let (suspect, theirs) =
        wrong_tiles.iter().max_by_key(|&(_, count)| count).map_or((0, 0), |(&id, &count)| (id, count));
    let (verdict, evidence) = if wrong == 0 {
        (Verdict::Sound, String::new())
    } else if errors_by_run.iter().all(|errors| *errors == errors_by_run[0]) {
        (Verdict::Software, format!("the same {} values were wrong in every run", wrong / runs))
    } else if theirs >= TILES_TO_BLAME && 10 * theirs >= 9 * wrong_tiles.values().sum::<usize>() {
        (
            Verdict::Multiprocessor(suspect as u32),
            format!("{wrong} wrong values in {runs} runs followed multiprocessor {suspect}"),
        )
    } else {
        (Verdict::Hardware, format!("{wrong} wrong values in {runs} runs, in changing places"))
    };
    Ok(SelfTest { name: "texture reads".to_owned(), verdict, evidence })
}

fn on_cpu(texels: &[f32]) -> Vec<f32> {
    let last_row = texels.len() / WIDTH - 1;
    let column = |y: usize, x: usize| {
        let [above, here, below] =
            [y.saturating_sub(1), y, last_row.min(y + 1)].map(|y| texels[y * WIDTH + x]);
        above.mul_add(here, below)
    };
    (0..texels.len())
        .map(|at| column(at / WIDTH, at % WIDTH) - column(at / WIDTH, WIDTH - 1 - at % WIDTH))
        .collect()
}

fn on_gpu(queue: &Queue, texels: &Image, tiles: usize, turn: usize) -> Result<(Vec<f32>, Vec<i32>)> {
    let output = Image::on_device(queue, texels.format())?;
    let multiprocessors = Image::on_device(queue, Format::new(Shape::new(tiles, COPIES, 1), DType::I32))?;
    let kernel = Kernel::new(&PROBE, "probe")
        .define("WIDTH", WIDTH)
        .define("TILE_ROWS", TILE_ROWS)
        .define("COPIES", COPIES);
    let rows = Rows { address: texels.as_ptr() as usize, pitch: texels.pitch().row, on_device: true };
    queue.with_texture(rows, texels.shape().height, WIDTH, |texture| {
        let addresses = [&output, &multiprocessors].map(|image| image.as_ptr() as usize);
        let parameters = Parameters::default().value(texture).value(addresses).value((turn % tiles) as u32);
        queue.launch(&kernel, &Launch::linear(tiles, WIDTH), &parameters)
    })?;
    Ok((output.to_vec()?, multiprocessors.to_vec()?))
}
