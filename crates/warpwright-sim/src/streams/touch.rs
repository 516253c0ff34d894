//! An operation's use of a buffer.

use std::sync::Arc;

use super::clock::Moment;
use super::order::{Stage, Turn};
use crate::hash::mix;
use crate::ir::{Point, Program};
use crate::machine::job::Job;
use crate::memory::extent::Extent;
use crate::{Access, Action, Call};

/// Who makes an operation's accesses.
pub enum Agent {
    Kernel(Arc<Job>),
    /// A copy or a fill.
    Transfer,
    /// The host's own code, or a callback.
    Host,
    /// The same, with a read that is neither atomic nor volatile.
    PlainHost,
}

pub struct Operation {
    pub call: Call,
    pub agent: Agent,
    pub turn: Turn,
}

/// The bytes of one buffer that one instruction of a kernel has used, or one side of another operation.
#[derive(Clone)]
pub struct Use {
    pub buffer: u64,
    pub extent: Arc<Extent>,
    pub writes: bool,
    /// A point of the kernel's program. It means nothing for other operations.
    pub point: u32,
    /// The kernel had not waited for the one before it.
    pub is_early: bool,
}

pub struct Touch {
    pub operation: Arc<Operation>,
    pub what: Use,
    /// It may have left other bytes than it found.
    pub changes: bool,
    /// It stands for earlier touches too, which may have stored other values.
    pub varies: bool,
}

impl Touch {
    /// The instruction, for a kernel.
    pub fn code(&self) -> Option<(&Program, &Point)> {
        let Agent::Kernel(job) = &self.operation.agent else { return None };
        Some((&job.program, &job.program.points[self.what.point as usize]))
    }

    /// From when others can rely on it. A strong write releases itself.
    pub fn done(&self) -> Moment {
        let scope = self.code().and_then(|(program, point)| {
            program.released_in(self.what.point).max(point.manner.strength.scope().filter(|_| point.writes()))
        });
        self.operation.turn.at(Stage::released_in(scope))
    }

    pub fn first_common_byte(&self, other: &Touch) -> Option<u64> {
        self.what.extent.common(&other.what.extent).next().map(|run| run.start)
    }

    /// What merges the findings about it.
    pub fn identity(&self) -> u64 {
        match self.code() {
            Some((program, point)) => program.identity(point.pc),
            None => mix(self.operation.call.tag, self.what.writes.into()),
        }
    }

    pub fn describe(&self) -> Access {
        if let Agent::Kernel(job) = &self.operation.agent {
            return job.describe_point(self.what.point);
        }
        let Call { stream, tag } = self.operation.call;
        let action = if self.what.writes { Action::Write } else { Action::Read };
        Access { action, bytes: 0, kernel: None, thread: None, stack: Vec::new(), ptx_line: 0, stream, tag }
    }

    pub fn repeats(&self, earlier: &Touch) -> bool {
        let is_same_code = match [self, earlier].map(Touch::code) {
            [Some((_, own)), Some((_, other))] => std::ptr::eq(own, other),
            [None, None] => self.operation.call.tag == earlier.operation.call.tag,
            _ => false,
        };
        is_same_code && self.what.extent == earlier.what.extent
    }
}
