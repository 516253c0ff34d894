//! What two operations make of the same bytes when their streams do not order them: a flag, an idiom or a fault.

use super::order::Stage;
use super::touch::{Agent, Touch};
use crate::ir::{Atomic, Cache, Scope};
use crate::{Action, Reason};

/// A copy that reads no more than one word may be the poll of a flag.
const FLAG_BYTES: u64 = 8;

/// What a touch learns from an earlier write of the same bytes.
pub struct News {
    /// How far the writer has come.
    pub stage: Stage,
    /// The reader waited for it, and so comes later in every run. With a lock or a ticket it merely did in this one.
    pub is_awaited: bool,
}

impl Touch {
    fn is_polled(&self) -> bool {
        self.code().is_some_and(|(program, _)| program.is_polled(self.what.point))
    }

    /// Whether it is a strong access that the host and copies can deal with.
    fn is_system_wide(&self) -> bool {
        self.code().is_some_and(|(_, point)| point.includes(Scope::System))
    }

    /// Whether it is a read, outside any kernel, that may be a poll.
    fn may_poll_from_outside(&self) -> bool {
        let hull = self.what.extent.hull();
        !self.what.writes
            && match self.operation.agent {
                Agent::Kernel(_) | Agent::PlainHost => false,
                Agent::Transfer => hull.end - hull.start <= FLAG_BYTES,
                Agent::Host => true,
            }
    }

    /// Whether it is an atomic of device scope that a system fence follows.
    fn is_fenced_atomic(&self) -> bool {
        self.code().is_some_and(|(program, point)| {
            point.action == Action::Atomic
                && point.includes(Scope::Device)
                && program.released_in(self.what.point) == Some(Scope::System)
        })
    }

    /// Whether it may act on the value of a flag.
    pub fn listens(&self) -> bool {
        match self.code() {
            Some((program, point)) => point.observes() && program.steers(self.what.point),
            None => self.may_poll_from_outside(),
        }
    }

    /// For a touch that listens.
    pub fn news_from(&self, write: &Touch) -> Option<News> {
        let Some((_, point)) = self.code() else {
            let is_flag = write.is_system_wide() || write.is_fenced_atomic();
            return is_flag.then_some(News { stage: Stage::ReleasedToSystem, is_awaited: true });
        };
        let takes_lock = matches!(point.atomic, Some(Atomic::CompareAndSwap | Atomic::Exchange));
        let is_awaited = self.is_polled() && !takes_lock;
        match write.code() {
            Some((_, flag)) => flag
                .is_strong_with(point, Scope::Device)
                .then_some(News { stage: Stage::ReleasedToDevice, is_awaited }),
            None => (is_awaited && self.is_system_wide()).then_some(News { stage: Stage::Ended, is_awaited }),
        }
    }

    /// What is wrong with it, if a flag that its operation has seen is all that orders it after another touch.
    pub fn fault_after_flag(&self) -> Option<Reason> {
        let (program, point) = self.code()?;
        match () {
            _ if point.manner.cache == Cache::ReadOnly => Some(Reason::CachedRead),
            _ if program.acquired_in(self.what.point) >= Some(Scope::Device) => None,
            _ if point.is_strong() || point.manner.cache == Cache::Bypassed => {
                Some(Reason::UncachedAfterFlag)
            }
            _ => Some(Reason::MissingAcquire),
        }
    }
}

/// `None` if the two may meet in any order.
pub fn judge(earlier: &Touch, later: &Touch) -> Option<Reason> {
    match (earlier.code(), later.code()) {
        (Some((first, one)), Some((second, other))) => {
            let is_flag =
                || one.is_strong_with(other, Scope::Device) && (earlier.is_polled() || later.is_polled());
            if one.gets_on_with(other, Scope::Device) || is_flag() {
                return None;
            }
            let sides = [(first, earlier.what.point), (second, later.what.point)];
            Reason::idiom_of_code(sides, Scope::Device)
                .or(Some(Reason::fault_of_code([one, other], Scope::Device)))
        }
        (Some(_), None) => judge_with_outside(earlier, later),
        (None, Some(_)) => judge_with_outside(later, earlier),
        (None, None) => Some(Reason::Unordered),
    }
}

fn judge_with_outside(kernel: &Touch, outside: &Touch) -> Option<Reason> {
    let (program, point) = kernel.code()?;
    let is_flag = if outside.what.writes { kernel.is_polled() } else { outside.may_poll_from_outside() };
    let is_tested = || point.action == Action::Read && program.is_only_tested(kernel.what.point);
    Some(match () {
        _ if is_flag && kernel.is_system_wide() => return None,
        _ if is_flag && kernel.is_fenced_atomic() && !outside.what.writes => Reason::PolledByHost,
        _ if kernel.is_polled() && outside.what.writes => Reason::NarrowScope,
        _ if kernel.is_system_wide() && is_tested() => Reason::TestedFlag,
        _ => Reason::Unordered,
    })
}
