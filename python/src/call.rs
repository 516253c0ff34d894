//! Devices, and running one call on one with the GIL released.

use std::ops::{ControlFlow, Deref};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpwright::Image;

use crate::axes::Pixels;
use crate::errors::{exception, value_error};
use crate::options::{Options, with};
use crate::view::View;

/// Looking for Ctrl-C needs the GIL, which a busy interpreter is slow to give up.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// An opened device with its settings.
#[pyclass(frozen, module = "warpwright._native")]
pub struct Device(warpwright::Device);

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python, settings: &Bound<PyDict>) -> PyResult<Self> {
        let options = Options(settings);
        let name: String = options.get("device")?;
        let budget = options.optional::<f64>("launch_budget")?.map(|seconds| {
            let budget = Duration::try_from_secs_f64(seconds).ok().filter(|budget| !budget.is_zero());
            budget.ok_or_else(|| {
                value_error("launch_budget", format!("must be above 0 seconds, not {seconds}"))
            })
        });
        let device: warpwright::Device = py.detach(|| name.parse()).map_err(|e| exception(e, "device"))?;
        let device = with(device, budget.transpose()?, warpwright::Device::with_launch_budget);
        let device = with(device, options.optional("memory")?, warpwright::Device::with_device_memory);
        Ok(Self(device.with_threads(options.get("threads")?)))
    }
}

/// A device, the caller's stream for device arrays, whether to wait for that, whether to verify, and who hears
/// of progress.
#[derive(FromPyObject)]
pub struct Call(Py<Device>, usize, bool, bool, Option<Py<PyAny>>);

/// What a call's work is given.
pub struct Context {
    pub device: warpwright::Device,
    /// The GPU that holds the call's arrays, or `None` for the host.
    ordinal: Option<usize>,
}

/// An image that can only be read.
pub struct ReadOnly<'a>(Image<'a>);

impl<'a> Deref for ReadOnly<'a> {
    type Target = Image<'a>;

    fn deref(&self) -> &Image<'a> {
        &self.0
    }
}

impl Context {
    /// For reading host arrays outside any call.
    pub fn on_host() -> Self {
        Self { device: warpwright::Device::cpu(), ordinal: None }
    }

    pub fn image<'a>(&self, pixels: Pixels<'a>) -> warpwright::Result<ReadOnly<'a>> {
        // SAFETY: nothing is written through a `ReadOnly`.
        unsafe { self.borrow(pixels) }.map(ReadOnly)
    }

    /// # Safety
    /// If the image is written, the view must be writable, and no other image may use its memory meanwhile.
    unsafe fn borrow<'a>(&self, pixels: Pixels<'a>) -> warpwright::Result<Image<'a>> {
        let view = pixels.view();
        assert_eq!(view.ordinal, self.ordinal, "a call's arrays are in one place");
        let home = if self.ordinal.is_some() { &self.device } else { &warpwright::Device::cpu() };
        // SAFETY: the pixels lie in the view, which keeps the memory alive for `'a`. After that, either the
        // array's library orders its reuse after the stream's work, or `Call::run` has waited for that work.
        unsafe { Image::from_raw(home, view.address as *mut u8, pixels.format(), pixels.pitch()) }
    }
}

impl Call {
    /// Runs work that only reads arrays.
    pub fn run<T: Send>(
        self,
        py: Python,
        input: &View,
        work: impl FnOnce(&Context) -> warpwright::Result<T> + Send,
    ) -> PyResult<T> {
        let Self(device, stream, waits, verify, progress) = self;
        let on_gpu = input.ordinal.is_some();
        let mut device = device.get().0.clone().with_verify(verify);
        if on_gpu {
            // SAFETY: the array's library named this stream as current on the array's card.
            device = unsafe { device.with_stream(stream as *mut _) };
        }
        // A watcher makes long calls wait between slices, which calls on device arrays do only on request.
        let watcher = (!on_gpu || waits || progress.is_some()).then(|| Arc::new(Watcher::new(progress)));
        if let Some(watcher) = watcher.clone() {
            device = device.with_progress(move |done| watcher.report(done));
        }
        let context = Context { device, ordinal: input.ordinal };
        let work_and_wait = || {
            let outcome = work(&context);
            // After an error too, and here, where no exception can come between the work and the wait.
            let waited = if on_gpu && waits { context.device.synchronize() } else { Ok(()) };
            outcome.and_then(|value| waited.map(|()| value))
        };
        py.detach(work_and_wait).map_err(|error| {
            let raised = watcher.and_then(|watcher| watcher.raised.get().map(|raised| raised.clone_ref(py)));
            raised.unwrap_or_else(|| exception(error, &input.argument))
        })
    }

    /// Runs work from `input` into `outputs`, which must be writable, beside the input, and apart.
    pub fn run_into<T: Send>(
        self,
        py: Python,
        input: Pixels,
        outputs: &[Pixels],
        work: impl FnOnce(&warpwright::Device, &Image, &mut [Image]) -> warpwright::Result<T> + Send,
    ) -> PyResult<T> {
        for (index, output) in outputs.iter().map(Pixels::view).enumerate() {
            output.check_writable()?;
            output.check_beside(input.view())?;
            if outputs[..index].iter().chain([&input]).any(|other| other.view().overlaps(output)) {
                return Err(value_error(&output.argument, "overlaps another array of the call"));
            }
        }
        self.run(py, input.view(), |on| {
            // SAFETY: checked above.
            let outputs = outputs.iter().map(|&output| unsafe { on.borrow(output) });
            let mut outputs = outputs.collect::<warpwright::Result<Vec<_>>>()?;
            work(&on.device, &*on.image(input)?, &mut outputs)
        })
    }
}

/// Passes progress on, and stops the call when Python raises an exception.
struct Watcher {
    progress: Option<Py<PyAny>>,
    last_look: Mutex<Instant>,
    raised: OnceLock<PyErr>,
}

impl Watcher {
    fn new(progress: Option<Py<PyAny>>) -> Self {
        Self { progress, last_look: Mutex::new(Instant::now()), raised: OnceLock::new() }
    }

    fn report(&self, done: f64) -> ControlFlow<()> {
        let mut last_look = self.last_look.lock().unwrap_or_else(PoisonError::into_inner);
        if self.progress.is_none() && last_look.elapsed() < SIGNAL_INTERVAL {
            return ControlFlow::Continue(());
        }
        let outcome = Python::attach(|py| {
            py.check_signals()?;
            self.progress.iter().try_for_each(|progress| progress.call1(py, (done,)).map(drop))
        });
        *last_look = Instant::now();
        let Err(raised) = outcome else { return ControlFlow::Continue(()) };
        self.raised.get_or_init(|| raised);
        ControlFlow::Break(())
    }
}
