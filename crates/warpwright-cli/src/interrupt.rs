//! Ctrl-C. Work stops at its next slice, and the outputs under construction are dropped.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::outcome::{Outcome, Status};

/// Decoding a file or compiling a kernel has no slices, so after this long the process ends where it is.
const GRACE: Duration = Duration::from_millis(300);

static REQUESTED: AtomicBool = AtomicBool::new(false);

/// Starts listening.
pub fn watch() {
    static START: Once = Once::new();
    START.call_once(|| {
        // If no handler can be set, Ctrl-C keeps its default, which stops the program too.
        let _ = ctrlc::set_handler(|| {
            REQUESTED.store(true, Ordering::Relaxed);
            std::thread::sleep(GRACE);
            signal_exit();
        });
    });
}

fn signal_exit() -> ! {
    // SAFETY: `_exit` has no preconditions. `exit` would unload the driver under the threads that still use it.
    unsafe { libc::_exit(Status::Interrupted as i32) }
}

/// Fails once the user has asked to stop.
pub fn check() -> Outcome<()> {
    if REQUESTED.load(Ordering::Relaxed) { Err(warpwright::Error::Cancelled.into()) } else { Ok(()) }
}
