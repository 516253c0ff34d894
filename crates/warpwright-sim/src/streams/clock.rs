//! How far each stream is known to have come.

use crate::Stream;

/// A moment in a stream. Stamps rise through the life of the card, whatever the stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub stream: Stream,
    pub is_blocking: bool,
    pub stamp: u64,
}

/// A set of moments that holds, with each, all earlier ones of its stream.
#[derive(Clone, Default)]
pub struct Clock {
    /// Every blocking stream has come this far. It stands for what the legacy stream waits for.
    pub blocking: u64,
    /// The latest moments beyond that, by stream.
    pub moments: Vec<Moment>,
}

impl Clock {
    fn position(&self, stream: Stream) -> Result<usize, usize> {
        self.moments.binary_search_by_key(&stream.0, |known| known.stream.0)
    }

    pub fn knows(&self, moment: Moment) -> bool {
        moment.is_blocking && moment.stamp <= self.blocking
            || self.position(moment.stream).is_ok_and(|index| moment.stamp <= self.moments[index].stamp)
    }

    pub fn add(&mut self, moment: Moment) {
        match self.position(moment.stream) {
            Ok(index) => self.moments[index].stamp = moment.stamp.max(self.moments[index].stamp),
            Err(index) => self.moments.insert(index, moment),
        }
    }

    pub fn join(&mut self, other: &Clock) {
        if other.blocking > self.blocking {
            self.blocking = other.blocking;
            self.moments.retain(|moment| !moment.is_blocking || moment.stamp > other.blocking);
        }
        for &moment in &other.moments {
            if !self.knows(moment) {
                self.add(moment);
            }
        }
    }
}
