//! Checks one kernel, with no program around it.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use warpwright_sim::Simulator;

use crate::build::{DeviceCode, Source};
use crate::device::{Device, Failure, Setting};
use crate::host::Process;
use crate::report::Subject;
use crate::report::wording::{counted, full_name, plain_name};
use crate::{Error, Options, Report};

/// A compiled kernel. Each launch gets a new device, so its `__device__` variables start afresh.
pub struct Kernel {
    code: DeviceCode,
    options: Options,
    /// Its mangled name.
    entry: String,
    parameter_bytes: Vec<usize>,
}

/// What is passed for one parameter.
#[derive(Clone, Debug)]
pub enum Argument {
    /// These bytes.
    Value(Vec<u8>),
    /// An address in one of the launch's buffers.
    Pointer {
        /// The buffer's index.
        buffer: usize,
        /// The bytes from its start.
        offset: u64,
    },
}

/// A launch of a [`Kernel`].
#[derive(Debug)]
pub struct Launch {
    /// `gridDim`.
    pub grid: [u32; 3],
    /// `blockDim`.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: u64,
    /// One for each parameter.
    pub arguments: Vec<Argument>,
    /// The contents of each buffer. The launch changes them.
    pub buffers: Vec<Vec<u8>>,
    /// The file and the line that launch it.
    pub caller: Option<(PathBuf, u32)>,
}

impl Kernel {
    /// Of the options, it uses the flags, the card and the limits.
    pub fn compile(source: Source, name: &str, mut options: Options) -> Result<Self, Error> {
        let card = options.card()?;
        let code = DeviceCode::compile(source, name, &options.nvcc_flags, &card)?;
        let unloadable = |error| Error::Unavailable(format!("the simulator cannot load the kernel: {error}"));
        let mut gpu = Simulator::new(card);
        let module = gpu.load(&code.ptx).map_err(unloadable)?;
        let entry = choose_entry(gpu.kernel_names(module), name)?;
        let kernel = gpu.kernel(module, &entry).map_err(unloadable)?;
        let parameter_bytes =
            gpu.kernel_info(kernel).parameters.iter().map(|parameter| parameter.bytes).collect();
        options.sources = vec![code.source.clone()];
        Ok(Kernel { code, options, entry, parameter_bytes })
    }

    /// The size of each parameter.
    pub fn parameter_bytes(&self) -> &[usize] {
        &self.parameter_bytes
    }

    /// Returns the report, and what the kernel printed.
    pub fn launch(&self, launch: &mut Launch) -> Result<(Report, Vec<u8>), Error> {
        self.check_arguments(launch)?;
        let setting = Setting {
            options: &self.options,
            card: self.options.card()?,
            progress: &|_| {},
            foreign_folders: &self.code.foreign_folders,
            optimized: std::slice::from_ref(&self.code.optimized),
            tells_volatile: false,
            toolkit: None,
        };
        // Nothing is at the other end, and this launch asks nothing of it.
        let mut device = Device::new(setting, Process::new(UnixStream::pair()?.0))?;
        device.reporter.ptx_file = self.code.is_ptx.then(|| self.code.source.clone());
        match device.launch_alone(&self.code.ptx, &self.entry, launch) {
            Err(Failure::Refused(refusal)) => drop(device.report_refusal(refusal)),
            Err(Failure::Stop(gap)) => device.reporter.report.gaps.extend(gap),
            // Any other failure has its finding.
            _ => {}
        }
        let output = device.gpu.take_output();
        let mut report = device.finish();
        report.subject = Subject::Kernel;
        report.hidden_folder = Some(self.code.folder.path().to_owned());
        Ok((report, output))
    }

    fn check_arguments(&self, launch: &Launch) -> Result<(), Error> {
        let (name, wanted) = (plain_name(&self.entry), &self.parameter_bytes);
        if launch.arguments.len() != wanted.len() {
            let (wanted, given) = (counted(wanted.len() as u64, "argument"), launch.arguments.len());
            return Err(Error::Usage(format!("`{name}` takes {wanted}, and was given {given}")));
        }
        for (index, (argument, &wanted)) in launch.arguments.iter().zip(wanted).enumerate() {
            let given = match argument {
                Argument::Value(bytes) => bytes.len(),
                Argument::Pointer { buffer, .. } if *buffer < launch.buffers.len() => size_of::<u64>(),
                Argument::Pointer { .. } => {
                    return Err(Error::Usage(format!("args[{index}] names no buffer")));
                }
            };
            if given != wanted {
                return Err(Error::Usage(format!(
                    "args[{index}] has {}, and that parameter of `{name}` has {wanted}: pass a value of its type",
                    counted(given as u64, "byte")
                )));
            }
        }
        Ok(())
    }
}

/// By its mangled name, its name as C++ writes it, or its bare name.
fn choose_entry(entries: Vec<String>, name: &str) -> Result<String, Error> {
    let bare = name.split('<').next().unwrap_or(name).rsplit(':').next().unwrap_or(name);
    let rules: [&dyn Fn(&str) -> bool; 3] = [
        &|entry| entry == name,
        &|entry| full_name(entry).replace(' ', "") == name.replace(' ', ""),
        &|entry| plain_name(entry) == bare,
    ];
    for rule in rules {
        let matching: Vec<_> = entries.iter().filter(|entry| rule(entry)).map(String::as_str).collect();
        match matching[..] {
            [] => {}
            [entry] => return Ok(entry.to_owned()),
            _ => {
                return Err(Error::Usage(format!(
                    "`{name}` is ambiguous: choose from {}",
                    matching.join(", ")
                )));
            }
        }
    }
    let known: Vec<_> = entries.iter().map(|entry| format!("`{}`", full_name(entry))).collect();
    let known =
        if known.is_empty() { "none; name a template with its arguments".into() } else { known.join(", ") };
    Err(Error::Usage(format!("the source has no kernel `{name}`. It has {known}")))
}
