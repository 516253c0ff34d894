//! On the first GPU: the longest launch under a budget, and memory over 10,000 calls from eight threads.
//!
//!     cargo bench -p warpwright --bench endurance

use std::error::Error;
use std::process::Command;
use std::time::Duration;

use warpwright::{
    Color, ColorSpace, Convolve, Device, Image, Operation, Pool, Regress, Shape, Statistics, bench,
};

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const THREADS: usize = 8;
const CALLS: usize = 10_000;

fn main() -> Outcome {
    let gpu = Device::cuda(0)?;
    println!("{gpu}");
    longest_launches(&gpu)?;
    shared_device(&gpu)
}

/// Noise, with one value in `hole_every` a NaN.
fn surface(shape: Shape, hole_every: u64) -> Outcome<Image<'static>> {
    let hashes = (1..=shape.values() as u64)
        .map(|index| index.wrapping_mul(index).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40);
    let values = hashes
        .map(|hash| if (hash + 1) % hole_every == 0 { f32::NAN } else { hash as f32 / (1 << 24) as f32 });
    Ok(Image::from_vec(shape, values.collect())?)
}

fn longest_launches(gpu: &Device) -> Outcome {
    let shape = Shape::new(4096, 4096, 1);
    let jobs: [(&str, &dyn Operation, u64); 3] = [
        ("regression, order 2, holes, 320 px", &Regress::new(320.0).with_order(2), 50),
        ("regression, order 2, holes, 20 px", &Regress::new(20.0).with_order(2), 50),
        ("convolution, 2001 taps", &Convolve::gaussian(250.0), u64::MAX),
    ];
    for (name, operation, hole_every) in jobs {
        let image = gpu.upload(&surface(shape, hole_every)?)?;
        for budget in [Duration::from_millis(5), Duration::from_millis(1)] {
            let device = gpu.clone().with_launch_budget(budget);
            let launches = bench::launches(&device, |device| device.apply(operation, &image).map(drop))?;
            let times = || launches.iter().map(|&(_, time)| time);
            let (count, longest, total) =
                (launches.len(), times().max().unwrap_or_default(), times().sum::<Duration>());
            println!(
                "4096² {name}, budget {budget:?}: {count} launches, the longest {longest:.2?}, together {total:.2?}"
            );
        }
    }
    Ok(())
}

fn shared_device(gpu: &Device) -> Outcome {
    let operations: [&dyn Operation; 6] = [
        &Pool::max(2),
        &Convolve::gaussian(1.0),
        &Convolve::gaussian(40.0),
        &Color::new(ColorSpace::Rgb, ColorSpace::Lab),
        &Statistics::new(),
        &Regress::new(60.0),
    ];
    let host = surface(Shape::new(201, 303, 3), u64::MAX)?;
    let images = [gpu.upload(&host)?, host];
    let bytes = |operation, image| -> Outcome<Vec<u8>> {
        Ok(gpu.apply(operation, image)?.to_host()?.as_slice()?.to_vec())
    };
    let expected =
        operations.iter().map(|&operation| bytes(operation, &images[0])).collect::<Outcome<Vec<_>>>()?;
    let mismatches = |thread: usize| -> Outcome<usize> {
        let wrong = |call: usize| {
            let (which, place) = (call % operations.len(), call / operations.len() % images.len());
            Ok(usize::from(bytes(operations[which], &images[place])? != expected[which]))
        };
        (thread..thread + CALLS / THREADS).map(wrong).sum()
    };

    for round in 1..=3 {
        let wrong = std::thread::scope(|scope| {
            let threads: Vec<_> =
                (0..THREADS).map(|thread| scope.spawn(move || mismatches(thread))).collect();
            threads.into_iter().map(|thread| thread.join().expect("no call panics")).sum::<Outcome<usize>>()
        })?;
        println!(
            "after {} calls from {THREADS} threads: {wrong} mismatches, {}",
            round * CALLS,
            memory_in_use()?
        );
        if wrong > 0 {
            return Err("results differ between threads".into());
        }
    }
    Ok(())
}

fn memory_in_use() -> Outcome<String> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let host = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
    let device = Command::new("nvidia-smi")
        .args(["--id=0", "--query-gpu=memory.used", "--format=csv,noheader"])
        .output()?;
    Ok(format!("host {}, device {}", host.trim(), String::from_utf8_lossy(&device.stdout).trim()))
}
