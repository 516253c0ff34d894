//! What the kernels need in an ordinary, optimised build.

use std::collections::HashMap;

/// One source file's optimised PTX, and what ptxas made of each kernel.
pub struct Optimized {
    pub ptx: String,
    pub kernels: HashMap<String, Resources>,
    /// The stack frame of each function that was not inlined.
    pub frame_bytes: HashMap<String, u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Resources {
    pub registers: u32,
    pub stack_bytes: u32,
}

impl Optimized {
    /// The section in which a build within a command keeps them: each PTX and each log, ended by a zero byte.
    pub const SECTION: &str = ".warpwright";

    pub fn from_section(section: &[u8]) -> Vec<Self> {
        let mut texts = section.split(|&byte| byte == 0).map(String::from_utf8_lossy);
        std::iter::from_fn(|| Some(Optimized::new(texts.next()?.into_owned(), &texts.next()?))).collect()
    }

    /// Reads the log of `ptxas -v`.
    pub fn new(ptx: String, log: &str) -> Self {
        let kernels = log.split("Compiling entry function '").skip(1).filter_map(|section| {
            let (name, rest) = section.split_once('\'')?;
            let number_before = |unit: &str| rest.split_once(unit)?.0.rsplit(' ').next()?.parse().ok();
            let stack_bytes = number_before(" bytes stack frame").unwrap_or(0);
            Some((name.to_owned(), Resources { registers: number_before(" registers")?, stack_bytes }))
        });
        let frames = log.split("Function properties for ").skip(1).filter_map(|section| {
            let mut words = section.split_whitespace();
            Some((words.next()?.to_owned(), words.next()?.parse().ok()?))
        });
        Optimized { ptx, kernels: kernels.collect(), frame_bytes: frames.collect() }
    }
}
