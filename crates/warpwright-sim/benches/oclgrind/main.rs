//! The simulator against Oclgrind on one convolution, on one core with all checkers on.

use std::path::Path;
use std::process::Command;

use warpwright_sim::{Launch, MemoryKind, Profile, Region, Simulator, Stream};

const SOURCE: &str = include_str!("convolution.cu");
const TILE: u32 = 32;
const RUNS: usize = 3;

/// CPU seconds, in user and system code, of this process or of its finished children.
fn cpu_seconds(who: libc::c_int) -> f64 {
    // SAFETY: `rusage` is plain data, and `getrusage` only fills it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(who, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Checks one launch, and returns its CPU seconds and thread instructions.
fn simulate(ptx: &str, side: u32) -> (f64, f64) {
    let (mut gpu, bytes) = (Simulator::new(Profile::default()), u64::from(side * side) * 4);
    gpu.set_threads(1);
    let [input, out, taps] =
        [bytes, bytes, 17 * 4].map(|bytes| gpu.allocate(bytes, MemoryKind::Device, 0).unwrap());
    gpu.fill(Stream::DEFAULT, Region::linear(input, bytes), 0x40).unwrap();
    gpu.poke(taps, bytemuck::cast_slice(&[1f32 / 17.0; 17])).unwrap();
    let start = cpu_seconds(libc::RUSAGE_SELF);
    let kernel = gpu.load(ptx).and_then(|module| gpu.kernel(module, "convolve")).unwrap();
    let parameters = [input, out, taps, side.into()];
    let launch =
        Launch::new(kernel, [side / TILE, side / TILE, 1], [TILE, 8, 1], bytemuck::cast_slice(&parameters));
    let counts = gpu.launch(launch).unwrap().counts;
    let seconds = cpu_seconds(libc::RUSAGE_SELF) - start;
    assert!(gpu.take_findings().is_empty() && gpu.uninitialized_bytes(Region::linear(out, bytes)) == Ok(0));
    (seconds, counts.thread_instructions as f64)
}

fn oclgrind(folder: &Path, side: u32, options: &[&str]) -> (f64, String) {
    let bytes = 4 * side * side;
    let launch = format!(
        "convolution.cu\nconvolve\n{side} {} 1\n{TILE} 8 1\n<size={bytes} fill=3>\n<size={bytes} noinit>\n\
         <size=68 fill=0.06>\n<size=4> {side}\n",
        side / 4
    );
    std::fs::write(folder.join("launch.sim"), launch).unwrap();
    let start = cpu_seconds(libc::RUSAGE_CHILDREN);
    let mut command = Command::new("oclgrind-kernel");
    command.current_dir(folder).args(["--num-threads", "1"]);
    let printed = output(command.args(options).arg("launch.sim"));
    (cpu_seconds(libc::RUSAGE_CHILDREN) - start, printed)
}

fn fastest(mut run: impl FnMut() -> (f64, f64)) -> (f64, f64) {
    (0..RUNS).map(|_| run()).min_by(|a, b| a.0.total_cmp(&b.0)).expect("some runs")
}

/// Pixels a second and instructions a pixel. The time of a one-block launch, mostly compiling, is taken off.
fn measure_oclgrind(folder: &Path) -> (f64, f64) {
    let [small, large] = [TILE, 4 * TILE].map(|side| {
        fastest(|| (oclgrind(folder, side, &["--data-races", "--uninitialized"]).0, f64::from(side * side)))
    });
    let (_, counts) = oclgrind(folder, TILE, &["--inst-counts"]);
    let count = |line: &str| line.split_once(" - ")?.0.trim().replace(',', "").parse::<f64>().ok();
    ((large.1 - small.1) / (large.0 - small.0), counts.lines().filter_map(count).sum::<f64>() / small.1)
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("convolution.cu"), SOURCE).unwrap();
    let compile = |flag: &str| {
        let mut nvcc = Command::new(warpwright_toolkit::nvcc().expect("nvcc"));
        output(nvcc.current_dir(&folder).args(["-ptx", "-o", "-", flag, "convolution.cu"]))
    };
    let row = |name: &str, pixels: f64, instructions: f64| {
        format!(
            "{name:<22}{pixels:>12.0} pixels/s{:>9.1} million instructions/s",
            pixels * instructions / 1e6
        )
    };
    let installed = Command::new("oclgrind-kernel").arg("--version").output().is_ok();
    let baseline = installed.then(|| measure_oclgrind(folder.path()));
    println!(
        "{}",
        baseline.map_or("Oclgrind skipped: it is not installed".into(), |(pixels, each)| row(
            "Oclgrind", pixels, each
        ))
    );
    for (name, flag) in [("simulator, optimised", "-lineinfo"), ("simulator, -G", "-G")] {
        let (ptx, pixels) = (compile(flag), 1024.0 * 1024.0);
        let (seconds, instructions) = fastest(|| simulate(&ptx, 1024));
        let ratio =
            baseline.map_or(String::new(), |baseline| format!("{:>7.0}x", pixels / seconds / baseline.0));
        println!("{}{ratio}", row(name, pixels / seconds, instructions / pixels));
    }
}
