//! `ww_device`.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use crate::status::{Out, Outcome, Status, create, free, guarded, invalid, required, text};

/// `cudaStreamPerThread`, the last of the handles that name a default stream.
const LAST_DEFAULT_STREAM: usize = 2;

pub struct Device {
    pub inner: warpwright::Device,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// `cpu` or `auto`.
    Host,
    Cuda,
    Simulated,
}

impl Device {
    fn open(name: &str) -> Outcome<Self> {
        // Work goes on the default stream, so that it is ordered with a program's plain copies and launches.
        let (inner, kind) = match name {
            // SAFETY: null is the default stream, and the header asks that the context outlive the device.
            "cuda" => (unsafe { warpwright::Device::cpu().on_stream(null_mut()) }?, Kind::Cuda),
            _ if name.starts_with("cuda") => {
                // SAFETY: null is the default stream.
                (unsafe { name.parse::<warpwright::Device>()?.with_stream(null_mut()) }, Kind::Cuda)
            }
            _ if name.starts_with("sim") => (name.parse()?, Kind::Simulated),
            _ => (name.parse()?, Kind::Host),
        };
        Ok(Self { inner, kind })
    }

    /// The device whose memory an image in `WW_DEVICE` memory is in.
    pub fn gpu(&self, argument: &str) -> Outcome<&warpwright::Device> {
        if self.kind == Kind::Host {
            return Err(invalid(argument, "is in device memory, so it needs a device opened as \"cuda\""));
        }
        Ok(&self.inner)
    }
}

fn change(
    device: Option<&mut Device>,
    changed: impl FnOnce(warpwright::Device) -> Outcome<warpwright::Device>,
) -> Status {
    guarded(|| {
        let device = required(device, "device")?;
        device.inner = changed(device.inner.clone())?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_device_open(name: *const c_char, device: Out<Option<Box<Device>>>) -> Status {
    // SAFETY: the header asks for a string.
    create(device, "device", || Device::open(unsafe { text(name, "name") }?))
}

#[unsafe(no_mangle)]
extern "C" fn ww_device_close(device: Option<Box<Device>>) {
    free(device);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_device_set_stream(device: Option<&mut Device>, stream: *mut c_void) -> Status {
    let is_cuda = device.as_ref().is_some_and(|device| device.kind == Kind::Cuda);
    change(device, |device| {
        if !is_cuda {
            return Err(invalid("device", "has no streams; open it as \"cuda\""));
        }
        // A default stream names no context, so the device stays in the one that it has.
        if stream as usize <= LAST_DEFAULT_STREAM {
            // SAFETY: every context has the default streams.
            return Ok(unsafe { device.with_stream(stream) });
        }
        // SAFETY: the header asks for a stream that outlives its use.
        Ok(unsafe { device.on_stream(stream) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ww_device_set_threads(device: Option<&mut Device>, threads: usize) -> Status {
    change(device, |device| Ok(device.with_threads(threads)))
}

#[unsafe(no_mangle)]
extern "C" fn ww_device_set_verify(device: Option<&mut Device>, verify: c_int) -> Status {
    change(device, |device| Ok(device.with_verify(verify != 0)))
}

#[unsafe(no_mangle)]
extern "C" fn ww_device_set_memory_limit(device: Option<&mut Device>, bytes: usize) -> Status {
    change(device, |device| Ok(device.with_device_memory(bytes)))
}

#[unsafe(no_mangle)]
extern "C" fn ww_device_set_launch_budget(device: Option<&mut Device>, seconds: f64) -> Status {
    change(device, |device| match Duration::try_from_secs_f64(seconds) {
        Ok(budget) if !budget.is_zero() => Ok(device.with_launch_budget(budget)),
        _ => Err(invalid("seconds", format!("must be above 0, not {seconds}"))),
    })
}

#[unsafe(no_mangle)]
extern "C" fn ww_device_synchronize(device: Option<&Device>) -> Status {
    guarded(|| Ok(required(device, "device")?.inner.synchronize()?))
}
