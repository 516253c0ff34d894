//! Why a call could not be carried out. Faults of a running kernel are findings instead.

use crate::{Buffer, Refusal, Region};

/// Why a call could not be carried out.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not valid PTX.
    #[error("PTX line {line}: {message}")]
    Syntax {
        /// The line of the PTX text, from 1.
        line: u32,
        /// What is wrong there.
        message: String,
    },
    /// A thread reached something that the simulator does not implement.
    #[error("PTX line {line}: the simulator does not support `{feature}`")]
    Unsupported {
        /// The line of the PTX text, from 1.
        line: u32,
        /// The instruction with its modifiers, or the name of the function or register.
        feature: String,
        /// Where it is in the source, innermost first.
        stack: Vec<crate::Frame>,
    },
    /// The module has no such entry point or variable.
    #[error("the module defines no `{0}`")]
    NotFound(String),
    /// The card would refuse the launch.
    #[error("{0}")]
    Refused(#[from] Refusal),
    /// The card, or this machine, has too little memory left.
    #[error("cannot allocate {asked} bytes: {free} are free")]
    OutOfMemory {
        /// The size of the request.
        asked: u64,
        /// What the card has left.
        free: u64,
    },
    /// A copy, fill or free names memory that is not wholly within one live buffer (or, to free, not its start).
    #[error("{} bytes at {:#x} are not {}", region.width.saturating_mul(region.rows), region.address, match buffer {
        Some(buffer) if buffer.freed.is_some() => format!("valid: the {buffer} was freed"),
        Some(buffer) => format!("a valid part of the {buffer}"),
        None => "device memory".to_owned(),
    })]
    BadRegion {
        /// The memory that the call named.
        region: Region,
        /// The buffer at or near its address.
        buffer: Option<Box<Buffer>>,
    },
    /// An argument makes no sense.
    #[error("{0}")]
    Invalid(String),
}
