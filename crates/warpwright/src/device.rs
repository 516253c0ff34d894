//! Where operations run, and how.

use std::ffi::c_void;
use std::fmt;
use std::num::NonZero;
use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::exec::{CheckedSource, Input, Output, Run};
use crate::gpu::{Card, LaunchLog, MemoryCap, Queue, Stream, Trial};
use crate::simd::SimdLevel;
use crate::{Error, Format, Image, Operation, Result, StripSink, StripSource};

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

#[derive(Clone)]
pub(crate) struct Settings {
    /// Whether host images may go to a GPU when that is quicker.
    pub automatic: bool,
    pub threads: usize,
    pub simd: SimdLevel,
    /// The least work that is worth waking a thread for.
    pub seconds_per_thread: f64,
    /// Input and output of one strip.
    pub strip_bytes: usize,
    pub launch_budget: Duration,
    pub verify: bool,
    pub progress: Option<Arc<dyn Fn(f64) -> ControlFlow<()> + Send + Sync>>,
    pub cap: Option<Arc<MemoryCap>>,
    pub trial: Option<Arc<Trial>>,
    pub log: Option<Arc<LaunchLog>>,
}

impl Settings {
    pub fn queue(&self, card: Arc<Card>) -> Queue {
        Queue { cap: self.cap.clone(), trial: self.trial.clone(), log: self.log.clone(), ..Queue::new(card) }
    }
}

/// A processor, and the settings for calls on it. It is cheap to clone, and threads can share it.
///
/// A result is placed where its input is. A call on device images only enqueues its work; one with a host
/// image waits, and streams the image through the GPU in strips, so it may be larger than device memory.
#[derive(Clone)]
pub struct Device {
    card: Option<Arc<Card>>,
    stream: Option<Stream>,
    pub(crate) settings: Settings,
}

impl Device {
    /// The CPU, with all its cores.
    pub fn cpu() -> Self {
        let settings = Settings {
            automatic: false,
            threads: *CORES,
            simd: SimdLevel::best(),
            seconds_per_thread: 4e-5,
            strip_bytes: 32 << 20,
            launch_budget: Duration::from_millis(50),
            verify: false,
            progress: None,
            cap: None,
            trial: None,
            log: None,
        };
        Self { card: None, stream: None, settings }
    }

    /// The CPU or the first GPU, whichever should finish each call sooner, start-up and copies counted.
    /// An image that is on a GPU already is processed there.
    pub fn auto() -> Self {
        let mut device = Self::cpu();
        device.settings.automatic = true;
        device
    }

    /// An NVIDIA GPU, counted from zero. The error says what is missing: a driver, a card or NVRTC.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Card::cuda(ordinal).map(Self::on_card)
    }

    /// A simulated GPU with the limits of a named card, such as `gtx1650` or `h100`. It runs the real kernels
    /// slowly with every checker on, and turns any finding into [`Error::Finding`]. It needs NVRTC but no driver.
    #[cfg(any(test, feature = "simulator"))]
    pub fn simulator(card: &str) -> Result<Self> {
        Card::simulated(card, None).map(Self::on_card)
    }

    pub(crate) fn on_card(card: Arc<Card>) -> Self {
        Self { card: Some(card), ..Self::cpu() }
    }

    /// Uses at most `threads` CPU threads, up to 1,024. Zero means one for each core.
    #[must_use]
    pub fn with_threads(mut self, threads: usize) -> Self {
        self.settings.threads = if threads == 0 { *CORES } else { threads.min(1024) };
        self
    }

    /// The most CPU threads that a call uses.
    pub fn threads(&self) -> usize {
        self.settings.threads
    }

    /// Computes every result on the CPU too, and fails with [`Error::Mismatch`] if they differ.
    /// On the CPU itself, the second run uses the plainest instruction set.
    #[must_use]
    pub fn with_verify(mut self, verify: bool) -> Self {
        self.settings.verify = verify;
        self
    }

    /// Cuts work so that no launch runs for longer than this. The default is 50 ms.
    #[must_use]
    pub fn with_launch_budget(mut self, budget: Duration) -> Self {
        self.settings.launch_budget = budget;
        self
    }

    /// Caps the device memory that this device and its clones allocate, images included.
    #[must_use]
    pub fn with_device_memory(mut self, bytes: usize) -> Self {
        self.settings.cap = Some(MemoryCap::new(bytes));
        self
    }

    /// Calls `progress` on the calling thread between slices of work, with the share that is done.
    /// If it breaks, the call fails with [`Error::Cancelled`]. Long calls on device images then wait between slices.
    #[must_use]
    pub fn with_progress(
        mut self,
        progress: impl Fn(f64) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.settings.progress = Some(Arc::new(progress));
        self
    }

    /// Enqueues work on the caller's CUDA stream, which may be capturing a graph. Only a CUDA device has streams.
    ///
    /// # Safety
    /// `stream` must be a `CUstream` of this card's primary context, or null for the default stream, and must
    /// outlive this device and the images that it makes. Ordering against images of other streams is up to the caller.
    #[must_use]
    pub unsafe fn with_stream(mut self, stream: *mut c_void) -> Self {
        self.stream = self.card.as_ref().filter(|card| !card.is_simulated()).map(|_| Stream(stream as usize));
        self
    }

    /// Moves to the GPU that the caller's CUDA stream is on, and works in that stream's own context, which need
    /// not be the primary one. Null is the default stream of the calling thread's current context.
    ///
    /// # Safety
    /// `stream` must be a `CUstream` or null. It and its context must outlive this device and the images that
    /// it makes. Ordering against images of other streams is up to the caller.
    pub unsafe fn on_stream(self, stream: *mut c_void) -> Result<Self> {
        let stream = Stream(stream as usize);
        let settings = Settings { automatic: false, ..self.settings };
        Ok(Self { card: Some(Card::of_stream(stream)?), stream: Some(stream), settings })
    }

    /// Runs an operation into a new image.
    pub fn apply(&self, operation: &dyn Operation, image: &Image) -> Result<Image<'static>> {
        let format = operation.output_format(image.format())?;
        let mut output = match self.queue_for(&[image])?.filter(|_| image.is_on_device()) {
            Some(queue) => Image::on_device(&queue, format),
            None => Image::zeros(format),
        }
        .map_err(|error| error.during(operation.name()))?;
        self.apply_into(operation, image, &mut output)?;
        Ok(output)
    }

    /// Runs an operation into an image that has its [`output_format`](Operation::output_format).
    /// Either image may be on the host or on the device.
    pub fn apply_into(&self, operation: &dyn Operation, image: &Image, output: &mut Image) -> Result<()> {
        output.check_holds(operation.output_format(image.format())?)?;
        let run = self.run(operation.name(), &[image, output])?;
        execute(&run, operation, Input::Image(image.reborrow()), Output::Image(output.reborrow_mut()))
    }

    /// Runs an operation on an image that need not fit in memory. The regression filter reads it whole.
    pub fn apply_in_strips(
        &self,
        operation: &dyn Operation,
        source: &mut dyn StripSource,
        sink: &mut dyn StripSink,
    ) -> Result<()> {
        let source = &mut CheckedSource::new(source);
        operation.output_format(source.format())?;
        execute(&self.run(operation.name(), &[])?, operation, Input::Strips(source), Output::Strips(sink))
    }

    /// A packed copy of `image` in this device's memory, where operations can follow each other without
    /// copies. An automatic device takes the first GPU if there is one.
    pub fn upload(&self, image: &Image) -> Result<Image<'static>> {
        let mut copy = match self.home() {
            Some(queue) => {
                Image::on_device(&queue, image.format()).map_err(|error| error.during("upload"))?
            }
            None => Image::zeros(image.format())?,
        };
        copy.copy_from(image)?;
        Ok(copy)
    }

    /// An image of zeros in the memory that [`upload`](Self::upload) uses.
    pub fn zeros(&self, format: Format) -> Result<Image<'static>> {
        let Some(queue) = self.home() else { return Image::zeros(format) };
        let image = Image::on_device(&queue, format)?;
        queue.fill(image.as_ptr() as usize, 0, format.bytes())?;
        Ok(image)
    }

    /// An image of zeros in page-locked host memory, which a GPU reads and writes at the link's full rate.
    /// Without a GPU it is ordinary memory.
    pub fn pinned_zeros(&self, format: Format) -> Result<Image<'static>> {
        self.home().map_or_else(|| Image::zeros(format), |queue| Image::pinned(&queue, format))
    }

    /// Waits for the work enqueued so far, and reports any error in it.
    pub fn synchronize(&self) -> Result<()> {
        let opened = || (self.settings.automatic && Card::is_open(0)).then(|| self.home()).flatten();
        self.queue().or_else(opened).map_or(Ok(()), |queue| queue.synchronize())
    }

    /// Orders this device's later work after what `earlier` has enqueued so far, without waiting on the host.
    /// The two are [streams](Self::with_stream) of one GPU.
    pub fn follow(&self, earlier: &Self) -> Result<()> {
        match (self.queue(), earlier.queue()) {
            (Some(later), Some(earlier)) if Arc::ptr_eq(&later.card, &earlier.card) => later.follow(&earlier),
            _ => Err(Error::invalid("device", "can follow only another stream of the same GPU")),
        }
    }

    /// Whether this is a real GPU, and `address` is in memory that only a GPU can read. It serves the C interface.
    #[doc(hidden)]
    pub fn is_device_only(&self, address: usize) -> Result<bool> {
        match &self.card {
            Some(card) if !card.is_simulated() => crate::gpu::context::is_device_only(address),
            _ => Ok(false),
        }
    }

    /// The queue of the GPU that was asked for by name.
    pub(crate) fn queue(&self) -> Option<Queue> {
        let queue = self.settings.queue(self.card.clone()?);
        Some(Queue { stream: self.stream.unwrap_or(queue.stream), ..queue })
    }

    fn home(&self) -> Option<Queue> {
        let first_gpu = || self.settings.automatic.then(|| Card::cuda(0).ok()).flatten();
        self.queue().or_else(|| first_gpu().map(|card| self.settings.queue(card)))
    }

    fn queue_for(&self, images: &[&Image]) -> Result<Option<Queue>> {
        let mut queue = self.queue();
        for theirs in images.iter().filter_map(|image| image.queue()) {
            if queue.is_none() && !self.settings.automatic {
                return Err(Error::invalid(
                    "image",
                    "is on a GPU; use that device, or copy it with `to_host`",
                ));
            }
            let adopted = queue.unwrap_or_else(|| Queue {
                stream: theirs.stream,
                ..self.settings.queue(theirs.card.clone())
            });
            queue = Queue::shared_by(Some(&adopted), Some(theirs))?;
        }
        Ok(queue)
    }

    /// Starts a call that involves `images`.
    pub(crate) fn run(&self, operation: &'static str, images: &[&Image]) -> Result<Run<'_>> {
        let waits = images.is_empty() || images.iter().any(|image| !image.is_on_device());
        Ok(Run::new(&self.settings, operation, self.queue_for(images)?, waits))
    }
}

/// Runs an operation whose output has been checked.
pub(crate) fn execute(run: &Run, operation: &dyn Operation, input: Input, output: Output) -> Result<()> {
    operation.execute(run, input, output).map_err(|error| error.during(operation.name()))?;
    run.report(1.0)
}

/// Opens `auto`, `cpu`, `cuda`, `cuda:N`, `sim` or `sim:CARD`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = || {
            Error::invalid(
                "device",
                format!("{text:?} is unknown; use auto, cpu, cuda, cuda:N, sim or sim:CARD"),
            )
        };
        match text.split_once(':').map_or((text, None), |(kind, which)| (kind, Some(which))) {
            ("auto", None) => Ok(Self::auto()),
            ("cpu", None) => Ok(Self::cpu()),
            ("cuda", ordinal) => Self::cuda(ordinal.map_or(Ok(0), str::parse).map_err(|_| unknown())?),
            #[cfg(any(test, feature = "simulator"))]
            ("sim", card) => Self::simulator(card.unwrap_or("h100")),
            #[cfg(not(any(test, feature = "simulator")))]
            ("sim", _) => {
                Err(Error::Unavailable("this build has no simulator; enable the `simulator` feature".into()))
            }
            _ => Err(unknown()),
        }
    }
}

/// A description for people, such as `cuda:0 (NVIDIA H200)`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.card {
            Some(card) => write!(f, "{} ({})", card.label, card.limits().name),
            None if self.settings.automatic => f.write_str("auto"),
            None => write!(f, "cpu ({}, threads: {})", self.settings.simd.name(), self.settings.threads),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
