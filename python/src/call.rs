//! Devices, and running one call on one with the GIL released.

use std::ops::ControlFlow;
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

/// Makes the stream `later` wait for what `earlier` has been given so far.
#[pyfunction]
pub fn order_streams(ordinal: usize, earlier: usize, later: usize) -> PyResult<()> {
    // SAFETY: the array's library named both as streams of this card.
    let on = |stream: usize| Ok(unsafe { warpwright::Device::cuda(ordinal)?.with_stream(stream as *mut _) });
    on(later).and_then(|later| later.follow(&on(earlier)?)).map_err(|error| exception(error, "x"))
}

/// A device, the caller's stream for device arrays, whether to verify, and who hears of progress.
#[derive(FromPyObject)]
pub struct Call(Py<Device>, usize, bool, Option<Py<PyAny>>);

/// What a call's work is given.
pub struct Context {
    pub device: warpwright::Device,
    on_gpu: bool,
}

impl Context {
    /// `pixels` must come from a view that outlives the call, and lie where the call's input does.
    pub fn image(&self, pixels: Pixels) -> warpwright::Result<Image<'_>> {
        let home = if self.on_gpu { &self.device } else { &warpwright::Device::cpu() };
        // SAFETY: the view keeps the memory alive during the call, and the array's library orders its reuse
        // after the stream's work. Outputs have been checked to be writable and apart from the input.
        unsafe { Image::from_raw(home, pixels.address as *mut u8, pixels.format, pixels.pitch) }
    }
}

impl Call {
    pub fn run<T: Send>(
        self,
        py: Python,
        input: &View,
        work: impl FnOnce(&Context) -> warpwright::Result<T> + Send,
    ) -> PyResult<T> {
        let Self(device, stream, verify, progress) = self;
        let on_gpu = input.ordinal.is_some();
        let mut device = device.get().0.clone().with_verify(verify);
        if on_gpu {
            // SAFETY: the array's library named this stream as current on the array's card.
            device = unsafe { device.with_stream(stream as *mut _) };
        }
        // A watcher makes long calls wait between slices, which calls on device arrays do only on request.
        let watcher = (!on_gpu || progress.is_some()).then(|| Arc::new(Watcher::new(progress)));
        if let Some(watcher) = watcher.clone() {
            device = device.with_progress(move |done| watcher.report(done));
        }
        let context = Context { device, on_gpu };
        py.detach(|| work(&context)).map_err(|error| {
            let raised = watcher.and_then(|watcher| watcher.raised.get().map(|raised| raised.clone_ref(py)));
            raised.unwrap_or_else(|| exception(error, &input.argument))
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
