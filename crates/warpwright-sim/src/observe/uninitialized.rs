//! Uninitialised values that make a difference. The machine carries definedness along with the values.

use super::Notes;
use super::findings::{Details, Sighting};
use crate::machine::event::Actor;
use crate::machine::taint::Mark;
use crate::{Action, Cause, Severity};

/// All uses of what one line fetched are one finding.
pub fn report(notes: &mut Notes, actor: &Actor, cause: Cause, Mark { lanes, origin, .. }: Mark) {
    let Notes { job, findings } = notes;
    let mut sighting =
        Sighting::error(cause, [job.program.identity(origin.pc); 2], lanes.count_ones().into());
    if origin.outside_mask {
        (sighting.cause, sighting.severity) = (Cause::LaneOutsideMask, Severity::Warning);
    }
    findings.add(sighting, || {
        let (access, mut fetch) =
            (job.describe_lanes(actor, lanes), job.describe(origin.block, origin.thread, origin.pc));
        if fetch.action == Action::Use {
            fetch.thread = access.thread;
        }
        Details { access, other: Some(fetch), address: Some(origin.address).filter(|&address| address != 0) }
    });
}
