//! A stream with pinned buffers, which takes strips of host images through a card.

use super::{Queue, Stream, lock};
use crate::Result;
use crate::image::StripBuffer;

/// Of the pinned buffers that are kept for later calls.
const LARGEST_KEPT_BYTES: usize = 128 << 20;

pub(crate) struct Lane {
    pub stream: Stream,
    pub upload: StripBuffer,
    pub download: StripBuffer,
}

impl Queue {
    /// A lane from an earlier call if there is one: making it takes milliseconds.
    pub fn take_lane(&self) -> Result<Lane> {
        if let Some(spare) = lock(&self.card.spare_lanes).pop() {
            return Ok(spare);
        }
        let stream = self.create_stream()?;
        Ok(Lane { stream, upload: StripBuffer::default(), download: StripBuffer::default() })
    }

    /// Keeps a lane whose stream is idle.
    pub fn return_lane(&self, mut lane: Lane) {
        lane.upload.free_if_over(LARGEST_KEPT_BYTES);
        lane.download.free_if_over(LARGEST_KEPT_BYTES);
        lock(&self.card.spare_lanes).push(lane);
    }
}
