//! The requests of the hooks in a Python process.

use crate::device::{Device, Served};
use crate::protocol::Text;

pub fn note_unchecked(device: &mut Device, reason: Text) -> Served {
    let message = device.process.read_text(reason)?;
    let reporter = &mut device.reporter;
    if reporter.report.gaps.iter().all(|gap| gap.message != message) {
        reporter.report.gaps.push(reporter.gap(device.caller.tag, message, None));
    }
    Ok(())
}
