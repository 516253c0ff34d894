//! Bad addresses, failed assertions and deadlocks. The machine has to notice these itself, to carry on.

use super::Notes;
use super::findings::{Details, Sighting};
use crate::alu::row::first_lane;
use crate::machine::event::{Actor, Waiter};
use crate::{Access, Action, Cause, Kind};

/// Whether a fault of this kind ends the launch on the simulator too.
pub fn ends_launch(kind: Kind) -> bool {
    matches!(kind, Kind::Assert | Kind::StackOverflow)
}

pub fn report(notes: &mut Notes, actor: &Actor, lanes: u32, cause: Cause, address: Option<u64>) {
    let Notes { job, findings } = notes;
    let sighting = Sighting::error(cause, [job.program.identity(actor.pc); 2], lanes.count_ones().into());
    findings.add(sighting, || Details { access: job.describe_lanes(actor, lanes), other: None, address });
}

/// Names a loop that polls if there is one, since those at barriers only wait for it.
pub fn report_deadlock(notes: &mut Notes, waiters: &[Waiter], cause: Cause) {
    let Notes { job, findings } = notes;
    let Some(first) = waiters.iter().min_by_key(|waiter| waiter.at_barrier) else { return };
    let identity = |waiter: &Waiter| job.program.identity(waiter.actor.pc);
    let other = waiters.iter().find(|waiter| identity(waiter) != identity(first));
    let describe = |Waiter { actor, lanes, .. }: &Waiter| Access {
        action: Action::Wait,
        ..job.describe(actor.block, actor.thread(first_lane(*lanes)), actor.pc)
    };
    let lines = [identity(first), identity(other.unwrap_or(first))];
    findings.add(Sighting::error(cause, lines, 1), || Details {
        access: describe(first),
        other: other.map(describe),
        address: None,
    });
}
