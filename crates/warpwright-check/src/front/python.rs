//! What cannot be checked in a Python process.

use crate::device::{Device, Served};
use crate::protocol::Text;
use crate::report::{Gap, Reporter};

/// Packages that bring NVIDIA's own runtime: the start of the package's name, what was not checked, and what to do.
const WITH_OWN_RUNTIME: [(&str, &str, &str); 3] = [
    ("cupy", "CuPy", "check a RawKernel alone, with warpwright.check.Kernel"),
    ("warp", "Warp", "leave its tests out of the command"),
    (
        "torch",
        "a part of PyTorch",
        "leave this call out of the command. Python's -E, -I and -S keep the checker out",
    ),
];

pub fn note_unchecked(device: &mut Device, reason: Text) -> Served {
    let message = device.process.read_text(reason)?;
    let reporter = &mut device.reporter;
    if reporter.report.gaps.iter().all(|gap| gap.message != message) {
        reporter.report.gaps.push(reporter.gap(device.caller.tag, message, None));
    }
    Ok(())
}

/// For a call from NVIDIA's own runtime, if a framework has brought that.
pub fn framework_gap(reporter: &Reporter, tag: u64) -> Option<Gap> {
    // PyTorch loads the runtime from another package.
    let package = reporter.symbols.images.packages(reporter.frames(tag)).find(|&name| name != "nvidia")?;
    let (_, subject, help) = WITH_OWN_RUNTIME.iter().find(|(start, ..)| package.starts_with(start))?;
    let message =
        format!("{subject} was not checked: it calls NVIDIA's own runtime, which needs a real card");
    Some(reporter.gap(tag, message, Some(help)))
}
