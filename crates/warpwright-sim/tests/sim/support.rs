//! Compiles the test kernels, and runs them with little ceremony.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::Pod;
use warpwright_sim::{
    Access, Finding, Launch, MemoryKind, Module, Outcome, Profile, Region, Simulator, Stream,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Build {
    Debug,
    Optimized,
}

pub const BUILDS: [Build; 2] = [Build::Debug, Build::Optimized];

/// The PTX of a file in `kernels/`, compiled once for all tests.
pub fn ptx(file: &'static str, build: Build) -> String {
    type Cache = HashMap<(&'static str, Build), Arc<OnceLock<String>>>;
    static CACHE: OnceLock<Mutex<Cache>> = OnceLock::new();
    let cell = CACHE.get_or_init(Default::default).lock().unwrap().entry((file, build)).or_default().clone();
    let compile = || {
        let output = Command::new(warpwright_toolkit::nvcc().expect("the tests need nvcc"))
            .args([
                "-ptx",
                "-arch=compute_80",
                "-o",
                "-",
                if build == Build::Debug { "-G" } else { "-lineinfo" },
            ])
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sim/kernels").join(file))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    cell.get_or_init(compile).clone()
}

pub struct Card {
    pub gpu: Simulator,
    pub module: Module,
}

impl Card {
    pub fn new(file: &'static str, build: Build) -> Card {
        Card::from_ptx(&ptx(file, build))
    }

    pub fn from_ptx(ptx: &str) -> Card {
        let mut gpu = Simulator::new(Profile::default());
        Card { module: gpu.load(ptx).unwrap(), gpu }
    }

    pub fn allocate(&mut self, words: u64) -> u64 {
        self.gpu.allocate(4 * words, MemoryKind::Device, 0).unwrap()
    }

    pub fn upload<T: Pod>(&mut self, values: &[T]) -> u64 {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let address = self.gpu.allocate(bytes.len() as u64, MemoryKind::Device, 0).unwrap();
        self.gpu.write(Stream::DEFAULT, Region::linear(address, bytes.len() as u64), bytes, 0).unwrap();
        self.gpu.synchronize();
        address
    }

    pub fn download<T: Pod>(&self, address: u64, count: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); count];
        self.gpu.peek(address, bytemuck::cast_slice_mut(&mut values)).unwrap();
        values
    }

    /// Launches a row of blocks. Each argument is cut to the size of its parameter.
    pub fn launch_with(
        &mut self,
        name: &str,
        shape: [u32; 2],
        arguments: &[u64],
        adjust: impl FnOnce(&mut Launch),
    ) -> Outcome {
        let kernel = self.gpu.kernel(self.module, name).unwrap();
        let info = self.gpu.kernel_info(kernel);
        let mut parameters = vec![0; info.parameter_bytes];
        assert_eq!(arguments.len(), info.parameters.len());
        for (parameter, argument) in info.parameters.iter().zip(arguments) {
            parameters[parameter.offset..][..parameter.bytes]
                .copy_from_slice(&argument.to_le_bytes()[..parameter.bytes]);
        }
        let mut launch = Launch::new(kernel, [shape[0], 1, 1], [shape[1], 1, 1], &parameters);
        launch.max_warp_instructions = 50_000_000;
        adjust(&mut launch);
        self.gpu.launch(launch).unwrap()
    }

    pub fn launch(&mut self, name: &str, shape: [u32; 2], arguments: &[u64]) -> Outcome {
        self.launch_with(name, shape, arguments, |_| {})
    }

    #[track_caller]
    pub fn assert_clean(&mut self) {
        let findings = self.gpu.take_findings();
        assert!(findings.is_empty(), "{}", report(&findings));
    }

    #[track_caller]
    pub fn only_finding(&mut self) -> Finding {
        let mut findings = self.gpu.take_findings();
        assert_eq!(findings.len(), 1, "{}", report(&findings));
        findings.remove(0)
    }
}

pub fn report(findings: &[Finding]) -> String {
    findings.iter().map(|finding| format!("{finding}\n")).collect()
}

/// The text of the innermost line of a test kernel in an access's stack.
pub fn source_line(access: &Access) -> String {
    let frame =
        access.stack.iter().find(|frame| frame.file.ends_with(".cu")).expect("a frame in the test's file");
    std::fs::read_to_string(&frame.file).unwrap().lines().nth(frame.line as usize - 1).unwrap().to_owned()
}
