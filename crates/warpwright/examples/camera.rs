//! A camera frame to gray, blur, pool and statistics, with one upload and no other copy.

use warpwright::{Color, ColorSpace, Convolve, Device, Image, Pitch, Pool, Result, Shape};

fn main() -> Result<()> {
    // What a camera hands over: BGR rows, each padded to 6,144 bytes.
    let shape = Shape::new(1080, 1920, 3);
    let buffer: Vec<u8> = (0..1080 * 6144).map(|index| (index % 6144 / 24) as u8).collect();

    let device = Device::auto();
    let frame = device.upload(&Image::from_pitched(shape, Pitch::of_rows(shape, 6144), &buffer)?)?;
    let gray = device.apply(&Color::new(ColorSpace::Bgr, ColorSpace::Gray), &frame)?;
    let soft = device.apply(&Convolve::gaussian(2.0), &gray)?;
    let small = device.apply(&Pool::max(2), &soft)?;
    let stats = device.stats(&small)?;

    println!("{}: mean {:.2}, deviation {:.2}", small.format(), stats.mean(), stats.std());
    Ok(())
}
