//! The caller's progress callback.

use std::ops::ControlFlow;

use crate::{Counts, Progress};

pub struct Supervisor<'p> {
    progress: Option<Progress<'p>>,
    /// The most that it has been told. Work that is done again does not set it back.
    reported: Counts,
}

impl<'p> Supervisor<'p> {
    pub fn new(progress: Option<Progress<'p>>) -> Self {
        Supervisor { progress, reported: Counts::default() }
    }

    pub fn is_listening(&self) -> bool {
        self.progress.is_some()
    }

    /// Passes on the launch's counts, or with `None` only asks whether to go on.
    pub fn hear(&mut self, counts: Option<Counts>) -> ControlFlow<()> {
        self.reported = match counts {
            Some(counts) if counts.warp_instructions >= self.reported.warp_instructions => counts,
            _ => Counts { foreseen: 0, ..self.reported },
        };
        self.progress.as_mut().map_or(ControlFlow::Continue(()), |progress| progress(&self.reported))
    }
}
