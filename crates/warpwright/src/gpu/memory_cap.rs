use std::sync::{Arc, Mutex};

use super::lock;
use crate::{Error, Result};

/// A limit on device memory, shared by the clones of a `Device`.
pub(crate) struct MemoryCap {
    pub limit: usize,
    /// Charged with the peak use, until this is dropped.
    parent: Option<Arc<Self>>,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    now: usize,
    peak: usize,
}

impl MemoryCap {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, parent: None, usage: Mutex::default() })
    }

    /// An account for another stream. What that stream frees is of no use to the rest until it has caught up.
    pub fn share(self: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self { limit: self.limit, parent: Some(self.clone()), usage: Mutex::default() })
    }

    pub(super) fn reserve(&self, bytes: usize) -> Result<()> {
        let mut usage = lock(&self.usage);
        let (total, limit) = (usage.now.saturating_add(bytes), self.limit);
        if total > limit {
            return Err(Error::OutOfMemory(format!(
                "needs {total} bytes of device memory, over the cap of {limit}; raise the cap"
            )));
        }
        self.parent.iter().try_for_each(|parent| parent.reserve(total.saturating_sub(usage.peak)))?;
        *usage = Usage { now: total, peak: usage.peak.max(total) };
        Ok(())
    }

    pub(super) fn release(&self, bytes: usize) {
        lock(&self.usage).now -= bytes;
    }
}

impl Drop for MemoryCap {
    fn drop(&mut self) {
        self.parent.iter().for_each(|parent| parent.release(lock(&self.usage).peak));
    }
}
