//! Starting the CUDA driver, and the contexts that calls into it are made in.

use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUresult};

use super::driver::Stream;
use crate::{Error, Result};

const FORKED: &str = "CUDA cannot be used in a process that was forked after its parent used it; \
    start the process afresh (in Python, with the \"spawn\" method), or use the CPU";

/// Calls a driver function and turns its status into a `Result`.
macro_rules! cuda {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: `version` has shown that the library has CUDA 12's symbols. Handles come from the driver,
        // and pointers are to live locals or are vouched for by the caller of `copy`.
        $crate::gpu::context::check(stringify!($function), unsafe { sys::$function($($argument),*) })
    };
}
pub(super) use cuda;

/// Calls a driver function whose first parameter receives the result.
macro_rules! cuda_get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut value = std::mem::MaybeUninit::uninit();
        cuda!($function(value.as_mut_ptr(), $($argument),*)).map(|()| {
            // SAFETY: the call succeeded, so it wrote the value.
            unsafe { value.assume_init() }
        })
    }};
}
pub(super) use cuda_get;

pub(super) fn check(function: &str, status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            Err(Error::OutOfMemory(format!("{function} ran out of memory; keep large images on the host")))
        }
        CUresult::CUDA_ERROR_NOT_INITIALIZED if is_forked() => Err(Error::Unavailable(FORKED.into())),
        _ => Err(Error::Driver(format!("{function} failed with {status:?}"))),
    }
}

/// The process that started the driver.
static STARTER: OnceLock<u32> = OnceLock::new();

/// Whether this process inherited a started driver, which refuses all its calls.
pub(super) fn is_forked() -> bool {
    STARTER.get().is_some_and(|&starter| starter != std::process::id())
}

/// The newest CUDA that the driver supports, such as 13000. cudarc panics on a missing library or
/// symbol, so nothing else may be called unless this succeeds.
pub(crate) fn version() -> Result<i32> {
    static VERSION: OnceLock<Result<i32, String>> = OnceLock::new();
    let probe = || {
        // SAFETY: loading NVIDIA's driver library has no preconditions.
        if !unsafe { sys::is_culib_present() } {
            return Err(
                "no NVIDIA driver: libcuda.so.1 was not found. Install one, or use the CPU".to_owned()
            );
        }
        let version = cuda_get!(cuDriverGetVersion()).map_err(|error| error.to_string())?;
        if version < 12_000 {
            return Err(format!(
                "the NVIDIA driver supports only CUDA {}; install driver 525 or newer",
                version / 1000
            ));
        }
        STARTER.get_or_init(std::process::id);
        cuda!(cuInit(0))
            .map_err(|error| format!("the NVIDIA driver found no usable GPU ({error}); use the CPU"))?;
        Ok(version)
    };
    if is_forked() {
        return Err(Error::Unavailable(FORKED.into()));
    }
    VERSION.get_or_init(probe).clone().map_err(Error::Unavailable)
}

pub(crate) fn card_count() -> Result<usize> {
    version()?;
    Ok(cuda_get!(cuDeviceGetCount())? as usize)
}

/// Whether an address is in a GPU's own memory, where the host cannot read it.
pub(crate) fn is_device_only(address: usize) -> Result<bool> {
    use sys::CUpointer_attribute::{CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_MEMORY_TYPE};
    version()?;
    let (mut kind, mut is_managed) = (0u32, 0u32);
    let mut attributes = [CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED];
    let mut values = [(&raw mut kind).cast(), (&raw mut is_managed).cast()];
    // This form gives zeros, and no error, for memory that the driver does not know.
    cuda!(cuPointerGetAttributes(2, attributes.as_mut_ptr(), values.as_mut_ptr(), address as _))?;
    Ok(kind == sys::CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 && is_managed == 0)
}

/// A CUDA context. Modules, streams and memory belong to one.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    handle: usize,
    /// Unlike the handle, it is never used again once the context is destroyed or reset.
    pub identity: u64,
    pub ordinal: usize,
}

impl Context {
    /// The context that PyTorch, CuPy and the CUDA runtime use. It is kept for the life of the process.
    pub fn primary(ordinal: usize) -> Result<Self> {
        let count = card_count()?;
        if ordinal >= count {
            return Err(Error::Unavailable(format!(
                "there is no cuda:{ordinal}: this machine has {count} GPUs, from cuda:0"
            )));
        }
        let device = cuda_get!(cuDeviceGet(ordinal as i32))?;
        let handle = cuda_get!(cuDevicePrimaryCtxRetain(device))? as usize;
        Ok(Self { handle, identity: identity(handle)?, ordinal })
    }

    /// The context that a stream was made in. A default stream is in the thread's current one, and a thread
    /// that has none gets the first card's, as it would from the CUDA runtime.
    pub fn of_stream(stream: Stream) -> Result<Self> {
        /// Null, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`.
        const DEFAULT_STREAMS: [usize; 3] = [0, 1, 2];
        version()?;
        let mut handle = std::ptr::null_mut();
        if DEFAULT_STREAMS.contains(&stream.0) {
            cuda!(cuCtxGetCurrent(&mut handle))?;
        } else {
            cuda!(cuStreamGetCtx(stream.0 as _, &mut handle))?;
        }
        let handle = handle as usize;
        if handle == 0 {
            return Self::primary(0);
        }
        let _entered = enter(handle)?;
        Ok(Self { handle, identity: identity(handle)?, ordinal: cuda_get!(cuCtxGetDevice())? as usize })
    }

    /// False once somebody has reset the card, as `cudaDeviceReset` does.
    pub fn is_alive(&self) -> bool {
        identity(self.handle).is_ok_and(|identity| identity == self.identity)
    }

    pub(super) fn enter(&self) -> Result<Entered> {
        enter(self.handle)
    }
}

fn identity(context: usize) -> Result<u64> {
    let mut identity = 0;
    cuda!(cuCtxGetId(context as _, &mut identity))?;
    Ok(identity)
}

/// While this lives, a context is current, and the thread may make calls that would otherwise break a graph
/// capture elsewhere in the process. Dropping it gives the caller back its own context and capture mode.
pub(super) struct Entered {
    pushed: bool,
    capture_mode: Option<sys::CUstreamCaptureMode>,
}

fn enter(context: usize) -> Result<Entered> {
    let pushed = cuda_get!(cuCtxGetCurrent())? as usize != context;
    if pushed {
        cuda!(cuCtxPushCurrent_v2(context as _))?;
    }
    let mut entered = Entered { pushed, capture_mode: None };
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    cuda!(cuThreadExchangeStreamCaptureMode(&mut mode))?;
    entered.capture_mode = Some(mode);
    Ok(entered)
}

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(mode) = &mut self.capture_mode {
            let _ = cuda!(cuThreadExchangeStreamCaptureMode(mode));
        }
        if self.pushed {
            let _ = cuda_get!(cuCtxPopCurrent_v2());
        }
    }
}
