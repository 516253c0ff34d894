//! Makes the files in `samples/`: `cargo run -p warpwright-io --example samples -- samples`.

use std::error::Error;
use std::f64::consts::TAU;
use std::path::PathBuf;

use warpwright::{Image, Shape};
use warpwright_io::{ArrayAxes, HeightMap, Spacing, write_image};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name the folder to write to")?);

    let shape = Shape::new(240, 320, 3);
    let pixels = positions(shape).flat_map(|(x, y)| scene(x, y).map(|value| (255.0 * value).round() as u8));
    write_image(
        folder.join("spheres.png"),
        &Image::from_vec(shape, pixels.collect())?,
        ArrayAxes::default(),
    )?
    .commit()?;

    const STEP: f64 = 5.0;
    let shape = Shape::new(240, 320, 1);
    let heights = positions(shape).map(|(x, y)| (honed(x * STEP, y * STEP) * 1e-6) as f32);
    let spacing = Spacing { x: STEP * 1e-6, y: STEP * 1e-6 };
    Ok(HeightMap::new(Image::from_vec(shape, heights.collect())?, spacing)
        .write(folder.join("honed.x3p"))?
        .commit()?)
}

fn positions(shape: Shape) -> impl Iterator<Item = (f64, f64)> {
    (0..shape.height).flat_map(move |y| (0..shape.width).map(move |x| (x as f64, y as f64)))
}

/// Three lit spheres before a chequered wall.
fn scene(x: f64, y: f64) -> [f64; 3] {
    let spheres = [
        (85.0, 140.0, 62.0, [0.9, 0.2, 0.15]),
        (195.0, 80.0, 48.0, [0.2, 0.75, 0.3]),
        (245.0, 170.0, 44.0, [0.2, 0.4, 0.95]),
    ];
    for (centre_x, centre_y, radius, color) in spheres {
        let (nx, ny): (f64, f64) = ((x - centre_x) / radius, (y - centre_y) / radius);
        if nx.hypot(ny) < 1.0 {
            let light = (0.75 * (1.0 - nx * nx - ny * ny).sqrt() - 0.42 * nx - 0.5 * ny).max(0.0);
            return color.map(|part| (part * (0.15 + 0.8 * light) + 0.7 * light.powi(40)).min(1.0));
        }
    }
    let dark_square = ((x / 20.0) as u32 + (y / 20.0) as u32) % 2 == 1;
    [if dark_square { 0.55 } else { 0.9 } - y / 800.0; 3]
}

/// A honed cylinder bore, in micrometres: curved and wavy, with crossing grooves and a few pores too steep to measure.
fn honed(x: f64, y: f64) -> f64 {
    let pore = |index| {
        (x - 1600.0 * noise(index, 1)).hypot(y - 1200.0 * noise(index, 2)) < 12.0 + 22.0 * noise(index, 3)
    };
    if (0..9).any(pore) {
        return f64::NAN;
    }
    let form = ((x - 800.0) / 800.0).powi(2) * 4.0 + y / 700.0;
    let waviness = 0.7 * (TAU * (x / 1100.0 + y / 1500.0)).sin() + 0.4 * (TAU * y / 800.0).cos();
    let groove = |index: u64| {
        let across = y + if index.is_multiple_of(2) { 0.45 * x - 720.0 } else { -0.45 * x };
        let distance = (across - (1920.0 * noise(index, 4) - 720.0)) / (4.0 + 5.0 * noise(index, 5));
        let depth = if index < 14 { 1.2 + 1.8 * noise(index, 6) } else { 0.22 * noise(index, 6) };
        depth * (-distance * distance).exp()
    };
    form + waviness - (0..160).map(groove).fold(0.0, f64::max) + 0.2 * (noise(x as u64, 7 + y as u64) - 0.5)
}

/// A number from 0 to 1 that depends only on its two arguments.
fn noise(a: u64, b: u64) -> f64 {
    let stir = |state: u64, _| (state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((0..3).fold(a << 32 | b, stir) >> 11) as f64 / (1u64 << 53) as f64
}
