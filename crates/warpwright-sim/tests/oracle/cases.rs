//! Mutants of the kernels of the clean and the mended cases.

use std::path::Path;
use std::process::Command;

use warpwright_sim::{Launch, MemoryKind, Profile, Simulator};

use crate::judge::trial::{Tally, try_mutants};
use Argument::{Noise, Number, Zeros};

/// Enough for each launch below.
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
enum Argument {
    Zeros,
    Noise,
    Number(u64),
}

struct Program {
    ptx: String,
}

#[test]
fn mutants_of_the_cases() {
    let tally = &mut Tally::default();
    let case = |name: &str| Program::compile(&format!("../warpwright-check/tests/cases/{name}.cu"));
    case("clean_last_block_sum").mutate("sumAll", 3, [128, 1], &[Noise, Number(500), Zeros, Zeros], tally);
    case("clean_vertical_difference").mutate(
        "verticalDifference",
        2,
        [32, 8],
        &[Noise, Zeros, Number(5)],
        tally,
    );
    case("compact_bright_pixels").mutate("compactRuns", 2, [128, 1], &[Noise, Zeros], tally);
    case("image_energy").mutate("sumSquares", 2, [128, 1], &[Zeros, Number(300)], tally);
    case("luma_histogram").mutate("histogram", 2, [256, 1], &[Noise, Number(600), Zeros], tally);
    case("row_variation").mutate("totalVariation", 2, [128, 1], &[Zeros, Zeros, Number(300)], tally);
    case("smooth_with_gain").mutate(
        "smoothWithGain",
        2,
        [128, 1],
        &[Zeros, Zeros, Zeros, Number(256)],
        tally,
    );
    case("sum_reduction").mutate("blockTotals", 2, [256, 1], &[Zeros, Zeros], tally);
    tally.assert_agreement(&["barrier", "fence", "scope"]);
}

impl Program {
    fn compile(path: &str) -> Program {
        let output = Command::new(warpwright_toolkit::nvcc().expect("the tests need nvcc"))
            .args(["-ptx", "-arch=compute_80", "-DFIXED", "-o", "-"])
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(path))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Program { ptx: String::from_utf8(output.stdout).unwrap() }
    }

    /// Tries a row of blocks of the kernel whose mangled name holds `name`.
    fn mutate(&self, name: &str, blocks: u32, block: [u32; 2], arguments: &[Argument], tally: &mut Tally) {
        let mut gpu = Simulator::new(Profile::default());
        let module = gpu.load(&self.ptx).unwrap();
        let name = gpu.kernel_names(module).into_iter().find(|mangled| mangled.contains(name)).unwrap();
        let kernel = gpu.kernel(module, &name).unwrap();
        let info = gpu.kernel_info(kernel).clone();
        assert_eq!(arguments.len(), info.parameters.len(), "the parameters of {name}");
        let mut parameters = vec![0; info.parameter_bytes];
        for (parameter, argument) in info.parameters.iter().zip(arguments) {
            let value = match *argument {
                Number(number) => number,
                Zeros => upload(&mut gpu, |_| 0),
                Noise => upload(&mut gpu, |index| (index * 37 % 251) as u8),
            };
            parameters[parameter.offset..][..parameter.bytes]
                .copy_from_slice(&value.to_le_bytes()[..parameter.bytes]);
        }
        let mut launch = Launch::new(kernel, [blocks, 1, 1], [block[0], block[1], 1], &parameters);
        launch.shared_bytes = 16 << 10;
        launch.cooperative = true;
        try_mutants(&mut gpu, &self.ptx, &launch, tally);
    }
}

fn upload(gpu: &mut Simulator, byte: impl Fn(usize) -> u8) -> u64 {
    let address = gpu.allocate(BUFFER_BYTES as u64, MemoryKind::Device, 0).unwrap();
    gpu.poke(address, &Vec::from_iter((0..BUFFER_BYTES).map(byte))).unwrap();
    address
}
