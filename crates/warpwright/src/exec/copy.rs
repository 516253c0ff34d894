//! Copying pixels between images of one format, whatever their pitches and places.

use super::Run;
use crate::Result;
use crate::gpu::{Queue, Rows, Transfer};
use crate::image::{Grid, Memory, Region, Source, Target};
use crate::simd::copy_past_cache;
use crate::stage::Cost;

/// How a copy on the host writes.
#[derive(Clone, Copy)]
pub(crate) enum Stores {
    /// For what is read next, if only by a GPU's link.
    Cached,
    /// Saves reading the target from memory first.
    PastCache,
}

/// Copies a whole image. It waits unless both sides are on the device, which then needs `queue`.
pub(crate) fn copy(queue: Option<&Queue>, source: &Source, target: &mut Target) -> Result<()> {
    let on_device = [source.grid(), target.grid()].map(|grid| grid.memory == Memory::Device);
    let Some(queue) = queue.filter(|_| on_device.contains(&true)) else {
        copy_on_host(source, target, Stores::Cached);
        return Ok(());
    };
    // SAFETY: if a side is on the host, the queue is synchronised before the borrows end.
    let enqueued = unsafe { enqueue_copy(queue, source, target) };
    if on_device == [true; 2] { enqueued } else { enqueued.and(queue.synchronize()) }
}

fn copy_on_host(source: &Source, target: &mut Target, stores: Stores) {
    let (Region { images, rows, columns }, format) = (target.region().clone(), target.format());
    let bytes = columns.start * format.pixel_bytes()..columns.end * format.pixel_bytes();
    for image in images.filter(|_| !bytes.is_empty()) {
        for plane in 0..format.shape.planes() {
            for row in rows.clone() {
                let from = &source.row_bytes(image, plane, row as isize)[bytes.clone()];
                let to = target.row_bytes(image, plane, row);
                match stores {
                    Stores::Cached => to.copy_from_slice(from),
                    Stores::PastCache => copy_past_cache(from, to),
                }
            }
        }
    }
}

impl Run<'_> {
    /// Copies between host images on several threads: one core cannot keep up with a GPU's link.
    pub(crate) fn copy_on_threads(&self, source: &Source, target: &mut Target, stores: Stores) -> Result<()> {
        let format = target.format();
        let cost =
            Cost { bytes: (2 * format.shape.channels * format.dtype.size()) as f64, ..Cost::default() };
        self.tiled(target, cost, 0, &|tile| {
            copy_on_host(source, tile, stores);
            Ok(())
        })
    }
}

/// Enqueues the copy of a whole image in as few transfers as its pitches allow.
///
/// # Safety
/// A side on the host must stay borrowed until `queue` has been synchronised.
pub(super) unsafe fn enqueue_copy(queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
    let (from, to) = (source.grid(), target.grid());
    let shape = to.format.shape;
    assert!(from.format.shape.matches(&shape) && from.format.dtype == to.format.dtype);
    assert!(source.held_rows() == (0..shape.height as isize) && *target.region() == Region::whole(shape));
    if shape.values() == 0 {
        return Ok(());
    }
    let axes = [
        Axis { count: shape.height, steps: [from.pitch.row, to.pitch.row] },
        Axis { count: shape.planes(), steps: [from.pitch.plane, to.pitch.plane] },
        Axis { count: shape.batch, steps: [from.pitch.image, to.pitch.image] },
    ];
    let (row_bytes, [rows, middle, outer]) = merge(to.format.row_bytes(), axes);
    for (i, j) in (0..outer.count).flat_map(|i| (0..middle.count).map(move |j| (i, j))) {
        let side = |grid: &Grid, side: usize| Rows {
            address: grid.origin + i * outer.steps[side] + j * middle.steps[side],
            pitch: rows.steps[side],
            on_device: grid.memory == Memory::Device,
        };
        // SAFETY: the rows are those of the two views, and the caller keeps them borrowed.
        unsafe {
            queue.copy(&Transfer { from: side(from, 0), to: side(to, 1), row_bytes, rows: rows.count })
        }?;
    }
    Ok(())
}

/// A count, and the step in bytes on the two sides.
#[derive(Clone, Copy)]
struct Axis {
    count: usize,
    steps: [usize; 2],
}

/// Folds each axis into the one before it where neither side has a gap between them.
fn merge(mut row_bytes: usize, axes: [Axis; 3]) -> (usize, [Axis; 3]) {
    let mut kept: Vec<Axis> = Vec::new();
    for axis in axes.into_iter().filter(|axis| axis.count > 1) {
        match kept.last_mut() {
            None if axis.steps == [row_bytes; 2] => row_bytes *= axis.count,
            Some(last) if axis.steps == last.steps.map(|step| step * last.count) => last.count *= axis.count,
            _ => kept.push(axis),
        }
    }
    (
        row_bytes,
        [0, 1, 2].map(|index| kept.get(index).copied().unwrap_or(Axis { count: 1, steps: [row_bytes; 2] })),
    )
}
