//! NVIDIA's run-time compiler, loaded from wherever it is installed.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;

use crate::{Error, Result};

/// A name and a text.
type File = (&'static str, String);
type Program = *mut c_void;
type Texts = *const *const c_char;

pub(crate) struct Nvrtc {
    library: Library,
    pub path: PathBuf,
    pub version: (i32, i32),
    architectures: Vec<u32>,
    /// NVRTC opens this by name, which works off the loader's path only if it is loaded already.
    _builtins: Option<Library>,
}

/// Calls an NVRTC function, given its parameters' types, and checks its status.
macro_rules! nvrtc {
    ($library:expr, $name:expr, $($argument:expr => $type:ty),*) => {
        // SAFETY: the types are those of nvrtc.h in CUDA 12 and 13, and each pointer outlives the call.
        unsafe { $library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name).map(|call| call($($argument),*)) }
            .map_err(|error| Error::Driver(error.to_string()))
            .and_then(|status| match status {
                0 => Ok(()),
                _ => Err(Error::Driver(format!("{} failed with status {status}", $name))),
            })
    };
}

impl Nvrtc {
    /// The first installed NVRTC that `accept` takes.
    pub fn find(accept: impl Fn(&Self) -> bool) -> Option<&'static Self> {
        // The search may start Python, so the usual answer is kept.
        static FIRST: OnceLock<Option<Nvrtc>> = OnceLock::new();
        let installed = || {
            let by_name = ["libnvrtc.so.13", "libnvrtc.so.12"].map(PathBuf::from);
            warpwright_toolkit::nvrtc_libraries().chain(by_name).filter_map(|path| Self::open(&path).ok())
        };
        let first = FIRST.get_or_init(|| installed().next()).as_ref()?;
        if accept(first) {
            Some(first)
        } else {
            installed().find(accept).map(|other| &*Box::leak(Box::new(other)))
        }
    }

    fn open(path: &Path) -> Result<Self> {
        // SAFETY: NVIDIA's compiler libraries have no initialisers with preconditions.
        let load = |path: &Path| unsafe { Library::new(path) };
        let library = load(path).map_err(|error| Error::Driver(error.to_string()))?;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        nvrtc!(library, "nvrtcVersion", &mut major => *mut c_int, &mut minor => *mut c_int)?;
        nvrtc!(library, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int)?;
        let mut architectures = vec![0; count as usize];
        nvrtc!(library, "nvrtcGetSupportedArchs", architectures.as_mut_ptr() => *mut u32)?;
        let _builtins = load(&path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"))).ok();
        Ok(Self { library, path: path.to_owned(), version: (major, minor), architectures, _builtins })
    }

    /// The newest architecture that this compiler knows and a card of `architecture` can run.
    pub fn architecture_for(&self, architecture: u32) -> Option<u32> {
        self.architectures.iter().copied().filter(|&known| known <= architecture).max()
    }

    /// Returns machine code if `options` name a real architecture, and PTX that ends in a NUL if not.
    pub fn compile(&self, (name, text): &File, headers: &[File], options: &[String]) -> Result<Vec<u8>> {
        let c_string = |text: &str| CString::new(text).expect("kernel sources have no NUL");
        let pointers = |texts: &[CString]| texts.iter().map(|text| text.as_ptr()).collect::<Vec<_>>();
        let header_names: Vec<_> = headers.iter().map(|header| c_string(header.0)).collect();
        let header_texts: Vec<_> = headers.iter().map(|header| c_string(&header.1)).collect();
        let c_options: Vec<_> = options.iter().map(|option| c_string(option)).collect();

        let mut program: Program = std::ptr::null_mut();
        nvrtc!(self.library, "nvrtcCreateProgram",
            &mut program => *mut Program, c_string(text).as_ptr() => *const c_char, c_string(name).as_ptr() => *const c_char,
            headers.len() as c_int => c_int, pointers(&header_texts).as_ptr() => Texts, pointers(&header_names).as_ptr() => Texts)?;
        let compiled = nvrtc!(self.library, "nvrtcCompileProgram",
            program => Program, options.len() as c_int => c_int, pointers(&c_options).as_ptr() => Texts);
        let code = match compiled {
            Ok(()) if options.iter().any(|option| option.starts_with("-arch=sm_")) => {
                self.output(program, "CUBIN")
            }
            Ok(()) => self.output(program, "PTX"),
            Err(_) => self.output(program, "ProgramLog").and_then(|log| {
                let log = String::from_utf8_lossy(&log).replace('\0', "");
                Err(Error::Driver(format!(
                    "NVRTC could not compile {name} with {}:\n{log}",
                    options.join(" ")
                )))
            }),
        };
        nvrtc!(self.library, "nvrtcDestroyProgram", &mut program => *mut Program)?;
        code
    }

    fn output(&self, program: Program, kind: &str) -> Result<Vec<u8>> {
        let (get_size, get) = (format!("nvrtcGet{kind}Size"), format!("nvrtcGet{kind}"));
        let mut size = 0;
        nvrtc!(self.library, get_size.as_str(), program => Program, &mut size => *mut usize)?;
        let mut bytes = vec![0; size];
        nvrtc!(self.library, get.as_str(), program => Program, bytes.as_mut_ptr() => *mut u8)?;
        Ok(bytes)
    }
}
