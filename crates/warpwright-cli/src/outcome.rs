//! How a command ends.

use std::fmt::Display;

use crate::console;

/// The exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Fine = 0,
    /// A finding or a mismatch.
    Finding = 1,
    /// Bad input or usage.
    BadInput = 2,
    /// It cannot be done on this machine.
    Unavailable = 3,
    /// What shells report for Ctrl-C.
    Interrupted = 130,
}

/// Why a command stopped early.
#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    pub message: String,
}

pub type Outcome<T = Status> = Result<T, Failure>;

impl Failure {
    pub fn new(status: Status, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad_input(message: impl Display) -> Self {
        Self::new(Status::BadInput, message)
    }

    /// Names the file or step that the message is about.
    pub fn about(self, subject: impl Display) -> Self {
        Self::new(self.status, format_args!("{subject}: {}", self.message))
    }

    /// Tells the user, on standard error.
    pub fn report(self) -> Status {
        console::tell("error", self.message);
        self.status
    }
}

impl From<warpwright::Error> for Failure {
    fn from(error: warpwright::Error) -> Self {
        use warpwright::Error;
        let status = match error {
            Error::InvalidArgument { .. } | Error::Storage(_) => Status::BadInput,
            Error::Finding(_) | Error::Mismatch(_) => Status::Finding,
            Error::Cancelled => Status::Interrupted,
            _ => Status::Unavailable,
        };
        match error {
            // The library names its arguments as Python does.
            Error::InvalidArgument { argument, message, .. } => {
                Self::new(status, format_args!("{}: {message}", argument.replace('_', "-")))
            }
            error => Self::new(status, error),
        }
    }
}

impl From<warpwright_io::Error> for Failure {
    fn from(error: warpwright_io::Error) -> Self {
        Self::bad_input(error)
    }
}
