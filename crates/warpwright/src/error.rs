use std::fmt::Display;

/// The result of a library call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message names the cause and, where there is one, the mend.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option or an image that the operation cannot take.
    #[error("{argument}: {message}")]
    #[non_exhaustive]
    InvalidArgument {
        /// The name of the argument or option.
        argument: &'static str,
        /// What is wrong with it.
        message: String,
    },
    /// This machine lacks the device, the compiler or a feature of the simulator.
    #[error("{0}")]
    Unavailable(String),
    /// Host or device memory ran out.
    #[error("{0}")]
    OutOfMemory(String),
    /// The driver or the compiler refused a call. The message starts with the operation's name.
    #[error("{0}")]
    Driver(String),
    /// The simulator found a fault in a kernel.
    #[error("{0}")]
    Finding(String),
    /// Verification found a result that differs from the CPU's.
    #[error("{0}")]
    Mismatch(String),
    /// The progress callback asked to stop. The output is incomplete.
    #[error("cancelled")]
    Cancelled,
    /// A [`StripSource`](crate::StripSource) or [`StripSink`](crate::StripSink) failed.
    #[error(transparent)]
    Storage(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(crate) fn invalid(argument: &'static str, message: impl Display) -> Self {
        Self::InvalidArgument { argument, message: message.to_string() }
    }

    /// Puts the operation's name before a message from a layer that does not know it.
    pub(crate) fn during(mut self, operation: &str) -> Self {
        if let Self::OutOfMemory(message)
        | Self::Driver(message)
        | Self::Finding(message)
        | Self::Mismatch(message) = &mut self
        {
            *message = format!("{operation}: {message}");
        }
        self
    }
}
