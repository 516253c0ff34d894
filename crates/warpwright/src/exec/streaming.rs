//! Host images through a GPU, strip by strip. Each strip in flight has its own stream, so that one's upload,
//! another's kernels and a third's download overlap.

use std::collections::VecDeque;
use std::ops::Range;

use super::Run;
use super::copy::{Stores, enqueue_copy};
use super::walk::{StripWalk, band, strip_format, unwrapped};
use crate::gpu::{Event, Lane, Queue};
use crate::image::{Memory, Region, Source, StripBuffer, Target};
use crate::stage::Stencil;
use crate::{Error, Image, Result};

/// One uploading, one computing, one downloading, and one ready so that the link never idles.
const STRIPS_IN_FLIGHT: usize = 4;
/// Small images are still cut this often, so that their copies overlap too.
const FEWEST_STRIPS: usize = 6;
const SMALLEST_STRIP_BYTES: usize = 2 << 20;

/// A strip on its way. Dropping it waits for its stream, so no copy outlives the images that it borrows.
struct Flight {
    strip: Region,
    queue: Queue,
    /// Present until dropped.
    lane: Option<Lane>,
    uploaded: Option<Event>,
}

impl Drop for Flight {
    fn drop(&mut self) {
        // `land` reports errors; this is the way out after another one.
        let _ = self.queue.synchronize();
        if let Some(lane) = self.lane.take() {
            self.queue.return_lane(lane);
        }
    }
}

pub(super) fn run(
    run: &Run,
    queue: &Queue,
    stage: &dyn Stencil,
    source: &Source,
    target: &mut Target,
) -> Result<()> {
    // A side that is on the device was written in the order of the caller's stream.
    if [source.grid(), target.grid()].iter().any(|grid| grid.memory == Memory::Device) {
        queue.synchronize()?;
    }
    let share = (source.format().bytes() + target.format().bytes()) / FEWEST_STRIPS;
    let bytes = share.max(SMALLEST_STRIP_BYTES).min(run.settings.strip_bytes);
    let mut walk = StripWalk::new(stage, source.format(), target.region(), bytes);
    let mut flights: VecDeque<Flight> = VecDeque::new();
    let mut most_flights = STRIPS_IN_FLIGHT;

    while let Some(strip) = walk.peek() {
        let done = walk.done();
        let run = run.part(done..done);
        while flights.len() >= most_flights {
            flights.pop_front().into_iter().try_for_each(|flight| flight.land(&run, target))?;
        }
        match Flight::start(&run, queue, stage, source, target, strip.clone(), flights.back()) {
            Ok(flight) => {
                flights.push_back(flight);
                walk.advance_past(&strip);
            }
            // Once strips are mostly halo, giving up the overlap costs less than shrinking them further.
            Err(Error::OutOfMemory(_)) if walk.height <= stage.halo().max(1) && most_flights > 1 => {
                most_flights = 1
            }
            Err(Error::OutOfMemory(_)) if walk.height > 1 => walk.height /= 2,
            Err(error) => return Err(error),
        }
    }
    flights.into_iter().try_for_each(|flight| flight.land(&run.part(1.0..1.0), target))
}

impl Flight {
    fn start(
        run: &Run,
        queue: &Queue,
        stage: &dyn Stencil,
        source: &Source,
        target: &mut Target,
        strip: Region,
        previous: Option<&Self>,
    ) -> Result<Self> {
        let lane = queue.take_lane()?;
        let queue =
            Queue { stream: lane.stream, cap: queue.cap.as_ref().map(|cap| cap.share()), ..queue.clone() };
        let mut flight = Self { strip: strip.clone(), queue: queue.clone(), lane: None, uploaded: None };
        let lane = flight.lane.insert(lane);
        // Uploads that share the link end together, and then their downloads do, leaving one direction idle.
        if let Some(uploaded) = previous.and_then(|previous| previous.uploaded.as_ref()) {
            queue.wait_for(uploaded)?;
        }

        let Region { images, rows, .. } = strip.clone();
        let (input, output) = (source.format(), target.format());
        let result_format = strip_format(output, images.len(), rows.len());
        let on_host = |memory: Memory| memory != Memory::Device;
        let result =
            on_host(target.grid().memory).then(|| Image::on_device(&queue, result_format)).transpose()?;

        let (inputs, band) = (stage.source_images(images.clone()), band(stage, input, rows.clone()));
        let uploaded = on_host(source.grid().memory)
            .then(|| upload(run, &queue, &mut lane.upload, source, inputs.clone(), band.clone()))
            .transpose()?;
        flight.uploaded = Some(queue.record()?);
        let source = uploaded
            .as_ref()
            .map_or(source.clone(), |image| image.source().placed(input, inputs.start, band.start));

        let Some(mut result) = result else {
            run.stencil_on_gpu(&queue, stage, &source, &mut target.part(strip))?;
            return Ok(flight);
        };
        run.stencil_on_gpu(
            &queue,
            stage,
            &source,
            &mut result.target()?.placed(output, images.start, rows.start),
        )?;
        // SAFETY: the flight owns the staging buffer, and `run` drops it, which waits, before `target` ends.
        let download = |to: &mut Target| unsafe { enqueue_copy(&queue, &result.source(), to) };
        match target.grid().memory {
            Memory::Pinned => download(&mut target.strip(images, rows))?,
            _ => download(
                &mut lane.download.image(result_format, |size| Image::pinned(&queue, size))?.target()?,
            )?,
        }
        Ok(flight)
    }

    fn land(mut self, run: &Run, target: &mut Target) -> Result<()> {
        self.queue.synchronize()?;
        let Some(lane) = self.lane.as_mut().filter(|_| target.grid().memory == Memory::Host) else {
            return run.report(1.0);
        };
        let mut rows = target.strip(self.strip.images.clone(), self.strip.rows.clone());
        run.copy_on_threads(
            &lane.download.image(rows.format(), |size| Image::pinned(&self.queue, size))?.source(),
            &mut rows,
            Stores::PastCache,
        )
    }
}

/// Enqueues the upload of a band of rows. The caller keeps `source` and `staging` until the queue has finished.
fn upload(
    run: &Run,
    queue: &Queue,
    staging: &mut StripBuffer,
    source: &Source,
    images: Range<usize>,
    band: Range<isize>,
) -> Result<Image<'static>> {
    let format = strip_format(source.format(), images.len(), band.len());
    let mut uploaded = Image::on_device(queue, format)?;
    // SAFETY: see above.
    let send = |from: &Source, to: &mut Target| unsafe { enqueue_copy(queue, from, to) };
    if source.grid().memory == Memory::Pinned {
        gather(source, images, band, &mut uploaded.target()?, send)?;
    } else {
        let mut staged = staging.image(format, |size| Image::pinned(queue, size))?;
        gather(source, images, band, &mut staged.target()?, |from, to| {
            run.copy_on_threads(from, to, Stores::Cached)
        })?;
        send(&staged.source(), &mut uploaded.target()?)?;
    }
    Ok(uploaded)
}

/// Copies a band that may wrap round the image's edges.
pub(super) fn gather(
    source: &Source,
    images: Range<usize>,
    band: Range<isize>,
    into: &mut Target,
    copy: impl Fn(&Source, &mut Target) -> Result<()>,
) -> Result<()> {
    let held = source.held_rows();
    if held.start <= band.start && band.end <= held.end {
        return copy(&source.strip(images, band), into);
    }
    unwrapped(band, source.format().shape.height).try_for_each(|(from, to)| {
        copy(&source.strip(images.clone(), from), &mut into.strip(0..images.len(), to))
    })
}
