//! The CUDA driver. Every call into `libcuda` is here or in `context`.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUfunction_attribute, CUresult};

use super::context::{Context, Entered, cuda, cuda_get, version};
use super::driver::{Driver, EventHandle, Function, Launch, Limits, Rows, Stream, Transfer};
use crate::Result;

/// One card in one context.
pub(crate) struct Cuda {
    context: Context,
    /// Absent on cards without stream-ordered allocation.
    pool: Option<usize>,
    limits: Limits,
    /// Drivers before CUDA 12.3 cannot capture an early start in a graph.
    can_start_early: bool,
}

impl Cuda {
    pub fn open(context: Context) -> Result<Self> {
        let device = cuda_get!(cuDeviceGet(context.ordinal as i32))?;
        let has_pools =
            cuda_get!(cuDeviceGetAttribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device))?;
        let _entered = context.enter()?;
        let pool = (has_pools != 0).then(|| create_pool(device)).transpose()?;
        Ok(Self { context, pool, limits: read_limits(device)?, can_start_early: version()? >= 12_030 })
    }

    fn enter(&self) -> Result<Entered> {
        self.context.enter()
    }
}

fn create_pool(device: sys::CUdevice) -> Result<usize> {
    let properties = sys::CUmemPoolProps {
        allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
        location: sys::CUmemLocation {
            type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            id: device,
        },
        win32SecurityAttributes: null_mut(),
        reserved: [0; 64],
    };
    let pool = cuda_get!(cuMemPoolCreate(&properties))?;
    // The threshold counts live memory too, and past it every wait unmaps what the next call must map again.
    let (threshold, mut bytes) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
    cuda!(cuMemPoolSetAttribute(pool, threshold, (&raw mut bytes).cast()))?;
    Ok(pool as usize)
}

fn read_limits(device: sys::CUdevice) -> Result<Limits> {
    use Attribute::*;
    let get = |attribute| cuda_get!(cuDeviceGetAttribute(attribute, device)).map(|value| value as usize);
    let mut name = [0u8; 256];
    cuda!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
    let architecture = 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let multiprocessors = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    let lanes = if matches!(architecture, 60 | 70..=80) { 64 } else { 128 };
    let operations_per_second = (multiprocessors * lanes * get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?) as f64 * 1e3;
    let bus_bytes = get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? / 8;
    let f64_slowdown = get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?.max(1);
    Ok(Limits {
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
        architecture: architecture as u32,
        multiprocessors,
        threads_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        block: [
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ],
        grid: [
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ],
        shared_bytes_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        memory_bytes: cuda_get!(cuDeviceTotalMem_v2(device))?,
        cache_bytes: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
        // Cards that share the host's memory may report no bus.
        bytes_per_second: ((2 * bus_bytes * get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?) as f64 * 1e3)
            .max(2e10),
        operations_per_second,
        f64_operations_per_second: operations_per_second / f64_slowdown as f64,
        has_watchdog: get(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
    })
}

impl Driver for Cuda {
    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn runs_machine_code(&self) -> bool {
        true
    }

    fn load(&self, code: &[u8], entry: &str) -> Result<Function> {
        use CUfunction_attribute::*;
        let _entered = self.enter()?;
        let module = cuda_get!(cuModuleLoadData(code.as_ptr().cast()))?;
        let entry = CString::new(entry).expect("kernel names have no NUL");
        let function = cuda_get!(cuModuleGetFunction(module, entry.as_ptr()))?;
        let static_shared_bytes =
            cuda_get!(cuFuncGetAttribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function))? as usize;
        let dynamic_bytes = self.limits.shared_bytes_per_block.saturating_sub(static_shared_bytes) as i32;
        cuda!(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic_bytes))?;
        let threads_per_block =
            cuda_get!(cuFuncGetAttribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function))? as usize;
        Ok(Function {
            handle: function as usize,
            threads_per_block,
            static_shared_bytes,
            starts_early: false,
        })
    }

    fn launch(&self, stream: Stream, function: &Function, launch: &Launch, parameters: &[u8]) -> Result<()> {
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        let _entered = self.enter()?;
        let size = parameters.len();
        let mut extra =
            [BUFFER_POINTER, parameters.as_ptr() as usize, BUFFER_SIZE, &raw const size as usize, 0]
                .map(|word| word as *mut c_void);
        let ([gx, gy, gz], [bx, by, bz]) = (launch.grid.map(|n| n as u32), launch.block.map(|n| n as u32));
        let mut early = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let config = sys::CUlaunchConfig {
            gridDimX: gx,
            gridDimY: gy,
            gridDimZ: gz,
            blockDimX: bx,
            blockDimY: by,
            blockDimZ: bz,
            sharedMemBytes: launch.shared_bytes as u32,
            hStream: stream.0 as _,
            attrs: &raw mut early,
            numAttrs: u32::from(function.starts_early && self.can_start_early),
        };
        cuda!(cuLaunchKernelEx(&config, function.handle as _, null_mut(), extra.as_mut_ptr()))
    }

    fn allocate(&self, stream: Stream, bytes: usize) -> Result<usize> {
        let _entered = self.enter()?;
        let address = match self.pool {
            Some(pool) => cuda_get!(cuMemAllocFromPoolAsync(bytes, pool as _, stream.0 as _)),
            None => cuda_get!(cuMemAlloc_v2(bytes)),
        };
        Ok(address? as usize)
    }

    // Releasing fails only in a broken context, which the next call reports.
    fn free(&self, stream: Stream, address: usize) {
        let _ = self.enter().and_then(|_entered| match self.pool {
            Some(_) => cuda!(cuMemFreeAsync(address as _, stream.0 as _)),
            None => cuda!(cuStreamSynchronize(stream.0 as _)).and(cuda!(cuMemFree_v2(address as _))),
        });
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<usize> {
        let _entered = self.enter()?;
        let memory = cuda_get!(cuMemHostAlloc(bytes, sys::CU_MEMHOSTALLOC_PORTABLE))?;
        // SAFETY: the driver has just allocated this many bytes.
        unsafe { memory.cast::<u8>().write_bytes(0, bytes) };
        Ok(memory as usize)
    }

    fn free_pinned(&self, address: usize) {
        let _ = self.enter().and_then(|_entered| cuda!(cuMemFreeHost(address as _)));
    }

    fn fill(&self, stream: Stream, address: usize, byte: u8, bytes: usize) -> Result<()> {
        let _entered = self.enter()?;
        cuda!(cuMemsetD8Async(address as _, byte, bytes, stream.0 as _))
    }

    unsafe fn copy(&self, stream: Stream, transfer: &Transfer) -> Result<()> {
        let _entered = self.enter()?;
        let Transfer { from, to, row_bytes, rows } = *transfer;
        let pitches_fit = [from, to].iter().all(|side| (row_bytes..=i32::MAX as usize).contains(&side.pitch));
        if rows == 1 || !pitches_fit {
            return (0..rows).try_for_each(|row| {
                let [to, from] = [to, from].map(|side| (side.address + row * side.pitch) as sys::CUdeviceptr);
                cuda!(cuMemcpyAsync(to, from, row_bytes, stream.0 as _))
            });
        }
        let kind = |side: Rows| match side.on_device {
            true => sys::CUmemorytype::CU_MEMORYTYPE_DEVICE,
            false => sys::CUmemorytype::CU_MEMORYTYPE_HOST,
        };
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: kind(from),
            srcHost: from.address as _,
            srcDevice: from.address as _,
            srcArray: null_mut(),
            srcPitch: from.pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: kind(to),
            dstHost: to.address as _,
            dstDevice: to.address as _,
            dstArray: null_mut(),
            dstPitch: to.pitch,
            WidthInBytes: row_bytes,
            Height: rows,
        };
        cuda!(cuMemcpy2DAsync_v2(&copy, stream.0 as _))
    }

    fn create_stream(&self) -> Result<Stream> {
        let _entered = self.enter()?;
        Ok(Stream(cuda_get!(cuStreamCreate(sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))? as usize))
    }

    fn synchronize(&self, stream: Stream) -> Result<()> {
        let _entered = self.enter()?;
        cuda!(cuStreamSynchronize(stream.0 as _))
    }

    fn stream_identity(&self, stream: Stream) -> Result<Option<u64>> {
        let _entered = self.enter()?;
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        cuda!(cuStreamIsCapturing(stream.0 as _, &mut status))?;
        if status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
            return Ok(None);
        }
        let mut identity = 0;
        cuda!(cuStreamGetId(stream.0 as _, &mut identity))?;
        Ok(Some(identity))
    }

    fn record_event(&self, stream: Stream) -> Result<EventHandle> {
        let _entered = self.enter()?;
        let event = EventHandle(cuda_get!(cuEventCreate(0))? as usize);
        cuda!(cuEventRecord(event.0 as _, stream.0 as _)).inspect_err(|_| self.destroy_event(event))?;
        Ok(event)
    }

    fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        let _entered = self.enter()?;
        cuda!(cuEventSynchronize(event.0 as _))
    }

    fn order_after(&self, stream: Stream, event: EventHandle) -> Result<()> {
        let _entered = self.enter()?;
        cuda!(cuStreamWaitEvent(stream.0 as _, event.0 as _, 0))
    }

    fn time_between(&self, start: EventHandle, end: EventHandle) -> Result<Option<Duration>> {
        let _entered = self.enter()?;
        // Asking for the time too early would count as an error under compute-sanitizer.
        // SAFETY: the event is live.
        if unsafe { sys::cuEventQuery(end.0 as _) } == CUresult::CUDA_ERROR_NOT_READY {
            return Ok(None);
        }
        let milliseconds: f32 = cuda_get!(cuEventElapsedTime(start.0 as _, end.0 as _))?;
        Ok(Some(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3)))
    }

    fn destroy_event(&self, event: EventHandle) {
        let _ = self.enter().and_then(|_entered| cuda!(cuEventDestroy_v2(event.0 as _)));
    }

    fn create_texture(&self, rows: Rows, height: usize, width: usize) -> Result<u64> {
        let _entered = self.enter()?;
        // SAFETY: both are plain C structs whose enums have a variant for zero.
        let (mut resource, mut sampling): (sys::CUDA_RESOURCE_DESC, sys::CUDA_TEXTURE_DESC) =
            unsafe { std::mem::zeroed() };
        resource.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_PITCH2D;
        resource.res.pitch2D = sys::CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_4 {
            devPtr: rows.address as _,
            format: sys::CUarray_format::CU_AD_FORMAT_FLOAT,
            numChannels: 1,
            width,
            height,
            pitchInBytes: rows.pitch,
        };
        sampling.addressMode = [sys::CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP; 3];
        cuda_get!(cuTexObjectCreate(&resource, &sampling, std::ptr::null()))
    }

    fn destroy_texture(&self, texture: u64) {
        let _ = self.enter().and_then(|_entered| cuda!(cuTexObjectDestroy(texture)));
    }
}
