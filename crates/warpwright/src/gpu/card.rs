//! One GPU, real or simulated, and what all its users share.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use super::context::{self, Context};
use super::cuda::Cuda;
use super::driver::{Driver, Function, Limits, Stream};
use super::kernel::{Kernel, PIXEL_HEADER};
use super::lane::Lane;
use super::nvrtc::Nvrtc;
use super::pace::Pace;
use super::tuning::Choices;
use super::{cache, lock};
use crate::{Error, Result};

/// A kernel's file, entry point and defines.
type KernelKey = (&'static str, &'static str, String);

pub(crate) struct Card {
    pub(super) driver: Arc<dyn Driver>,
    /// As `--device` takes it.
    pub label: String,
    compiler: &'static Nvrtc,
    /// NVRTC's `-arch` value.
    target: String,
    /// That kernels are compiled for, which may be older than the card's.
    architecture: u32,
    /// Orders the work of every user who brings no stream.
    pub(super) stream: Stream,
    /// Each kernel has its own lock, so that compiling one holds up no other.
    functions: Mutex<HashMap<KernelKey, Arc<Mutex<Option<Function>>>>>,
    /// The address of each stream's zeroed counter, by the stream's identity.
    pub(super) counters: Mutex<HashMap<u64, usize>>,
    pub(super) choices: Mutex<Choices>,
    pub pace: Pace,
    pub(super) spare_lanes: Mutex<Vec<Lane>>,
    /// A replacement in every kernel's source, to show that the checkers catch the damage.
    #[cfg(test)]
    pub damage: Mutex<Option<(&'static str, &'static str)>>,
}

/// Each GPU's primary context, by ordinal.
static PRIMARY_CONTEXTS: Mutex<BTreeMap<usize, Context>> = Mutex::new(BTreeMap::new());
/// By their contexts' identities. Each is opened on first use, and kept for the life of the process.
static OPEN_CARDS: Mutex<BTreeMap<u64, Arc<Card>>> = Mutex::new(BTreeMap::new());

impl Card {
    /// A GPU in its primary context.
    pub fn cuda(ordinal: usize) -> Result<Arc<Self>> {
        // Before the locks, which a forked child may have inherited closed.
        context::version()?;
        let known = lock(&PRIMARY_CONTEXTS).get(&ordinal).copied().filter(Context::is_alive);
        let context = known.map_or_else(|| Context::primary(ordinal), Ok)?;
        lock(&PRIMARY_CONTEXTS).insert(ordinal, context);
        Self::in_context(context)
    }

    /// The GPU of a caller's stream, in that stream's context.
    pub fn of_stream(stream: Stream) -> Result<Arc<Self>> {
        Self::in_context(Context::of_stream(stream)?)
    }

    fn in_context(context: Context) -> Result<Arc<Self>> {
        let mut open = lock(&OPEN_CARDS);
        if let Some(card) = open.get(&context.identity) {
            return Ok(card.clone());
        }
        let label = format!("cuda:{}", context.ordinal);
        let card = Self::new(Arc::new(Cuda::open(context)?), label, context::version()? / 1000)?;
        open.insert(context.identity, card.clone());
        Ok(card)
    }

    pub fn is_open(ordinal: usize) -> bool {
        !context::is_forked() && lock(&PRIMARY_CONTEXTS).contains_key(&ordinal)
    }

    /// `newest_cuda` is the last major version whose code the driver takes.
    pub(super) fn new(driver: Arc<dyn Driver>, label: String, newest_cuda: i32) -> Result<Arc<Self>> {
        let limits = driver.limits();
        let suits = |nvrtc: &Nvrtc| {
            nvrtc.version.0 <= newest_cuda && nvrtc.architecture_for(limits.architecture).is_some()
        };
        let compiler = Nvrtc::find(suits).ok_or_else(|| missing_compiler(limits, newest_cuda))?;
        let architecture =
            compiler.architecture_for(limits.architecture).expect("the compiler suits the card");
        let native = driver.runs_machine_code() && architecture == limits.architecture;
        Ok(Arc::new(Self {
            label,
            compiler,
            architecture,
            target: format!("{}_{architecture}", if native { "sm" } else { "compute" }),
            stream: driver.create_stream()?,
            functions: Mutex::default(),
            counters: Mutex::default(),
            choices: Mutex::new(Choices::load(&limits.name)),
            pace: Pace::default(),
            spare_lanes: Mutex::default(),
            #[cfg(test)]
            damage: Mutex::default(),
            driver,
        }))
    }

    pub fn limits(&self) -> &Limits {
        self.driver.limits()
    }

    pub fn is_simulated(&self) -> bool {
        !self.driver.runs_machine_code()
    }

    pub(super) fn function(&self, kernel: &Kernel) -> Result<Function> {
        let key = (kernel.file.name, kernel.entry, kernel.defines.clone());
        let slot = lock(&self.functions).entry(key).or_default().clone();
        let mut function = lock(&slot);
        match *function {
            Some(function) => Ok(function),
            None => {
                let loaded = self.driver.load(&self.compile(kernel)?, kernel.entry)?;
                let starts_early = kernel.starts_early && self.architecture >= 90;
                Ok(*function.insert(Function { starts_early, ..loaded }))
            }
        }
    }

    fn compile(&self, kernel: &Kernel) -> Result<Vec<u8>> {
        // Without contraction, and with IEEE division and subnormals, a kernel's arithmetic is as written.
        let fixed =
            ["-std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "-lineinfo"];
        let mut options = Vec::from(fixed.map(String::from));
        options.push(format!("-arch={}", self.target));
        let derived = kernel.derived.as_ref().map(|lines| lines()).unwrap_or_default();
        options.extend(kernel.defines.lines().chain(derived.lines()).map(|define| format!("-D{define}")));

        let files = [&[kernel.file, &PIXEL_HEADER], kernel.file.headers].concat();
        let texts = files.iter().map(|file| (file.name, file.text.to_owned()));
        #[cfg(test)]
        let texts = texts.map(|(name, text)| match *lock(&self.damage) {
            Some((sound, damaged)) => (name, text.replace(sound, damaged)),
            None => (name, text),
        });
        let texts: Vec<_> = texts.collect();
        let key = format!("{:?} {options:?} {texts:?}", self.compiler.version);
        cache::get_or_compile(cache::folder().as_deref(), &key, || {
            self.compiler.compile(&texts[0], &texts[1..], &options)
        })
    }
}

fn missing_compiler(limits: &Limits, newest_cuda: i32) -> Error {
    // CUDA 13 dropped the cards before Turing.
    let install = match newest_cuda >= 13 && limits.architecture >= 75 {
        true => warpwright_toolkit::INSTALL_COMMAND,
        false => "pip install nvidia-cuda-nvrtc-cu12",
    };
    Error::Unavailable(format!(
        "no NVRTC that suits the {} and its driver was found. Set CUDA_HOME to a CUDA toolkit, or run:\n    {install}",
        limits.name
    ))
}
