//! Calls that fail: CUDA's error codes, their stickiness, and when a failure is the program's fault.

use std::io;

use warpwright_sim::{Buffer, Error as SimError};

use super::{Served, Session};
use crate::report::{Finding, Gap, Location, Severity};

/// A `cudaError_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Code(pub u32);

macro_rules! codes {
    ($($constant:ident = $number:literal $name:literal,)*) => {
        impl Code {
            $(pub const $constant: Code = Code($number);)*

            pub fn name(self) -> &'static str {
                match self {
                    $(Code::$constant => $name,)*
                    _ => "an error",
                }
            }
        }
    };
}

codes! {
    SUCCESS = 0 "cudaSuccess",
    INVALID_VALUE = 1 "cudaErrorInvalidValue",
    OUT_OF_MEMORY = 2 "cudaErrorMemoryAllocation",
    INVALID_PITCH = 12 "cudaErrorInvalidPitchValue",
    INVALID_SYMBOL = 13 "cudaErrorInvalidSymbol",
    INVALID_CHANNELS = 20 "cudaErrorInvalidChannelDescriptor",
    INVALID_DIRECTION = 21 "cudaErrorInvalidMemcpyDirection",
    INVALID_FILTER = 26 "cudaErrorInvalidFilterSetting",
    INVALID_NORMALIZATION = 27 "cudaErrorInvalidNormSetting",
    INVALID_DEVICE = 101 "cudaErrorInvalidDevice",
    INVALID_HANDLE = 400 "cudaErrorInvalidResourceHandle",
    ILLEGAL_ADDRESS = 700 "cudaErrorIllegalAddress",
    OUT_OF_RESOURCES = 701 "cudaErrorLaunchOutOfResources",
    TIMEOUT = 702 "cudaErrorLaunchTimeout",
    ASSERT = 710 "cudaErrorAssert",
    ALREADY_REGISTERED = 712 "cudaErrorHostMemoryAlreadyRegistered",
    NOT_REGISTERED = 713 "cudaErrorHostMemoryNotRegistered",
    MISALIGNED = 716 "cudaErrorMisalignedAddress",
    LAUNCH_FAILURE = 719 "cudaErrorLaunchFailure",
    COOPERATIVE_TOO_LARGE = 720 "cudaErrorCooperativeLaunchTooLarge",
}

pub enum Failure {
    /// The call returns an error that needs no finding, or has one already.
    Quiet(Code),
    Refused(Refusal),
    /// The check ends here.
    Stop(Option<Gap>),
    Disconnected,
}

/// Why CUDA would refuse a call.
pub struct Refusal {
    code: Code,
    reason: String,
    buffer: Option<Box<Buffer>>,
    help: Option<String>,
}

impl Code {
    pub fn because(self, reason: impl Into<String>) -> Refusal {
        Refusal { code: self, reason: reason.into(), buffer: None, help: None }
    }
}

impl Refusal {
    pub fn about(self, buffer: Buffer) -> Self {
        Refusal { buffer: Some(Box::new(buffer)), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Refusal { help: Some(help.into()), ..self }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Failure::Refused(refusal)
    }
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Failure::Disconnected
    }
}

impl Session<'_> {
    /// For an error of the simulator that the caller has no better words for.
    pub(super) fn failure_from(&self, error: SimError) -> Failure {
        match error {
            SimError::Unsupported { feature, stack, .. } => self.unsupported(
                &format!("`{feature}` in a kernel"),
                self.device_callers(&stack).into_iter().next(),
            ),
            SimError::Syntax { .. } | SimError::NotFound(_) => {
                self.stop(format!("the simulator cannot load the program's kernels: {error}"), None)
            }
            _ => Code::INVALID_VALUE.because(error.to_string()).into(),
        }
    }

    pub(super) fn fail_if_sticky(&self) -> Served<()> {
        self.sticky_error.map_or(Ok(()), |code| Err(Failure::Quiet(code)))
    }

    pub(super) fn report_refusal(&mut self, Refusal { code, reason, buffer, help }: Refusal) -> Code {
        let (api, callers) = (self.api(self.tag), self.callers(self.tag));
        let is_ignored = callers.first().is_some_and(|location| discards_result(location, api));
        let label = format!("returns {}{}", code.name(), if is_ignored { ", which is ignored" } else { "" });
        let mut finding = Finding::error("api-error", format!("`{api}` fails: {reason}")).at(&callers, label);
        if let Some(buffer) = &buffer {
            finding = self.with_history(finding, buffer);
        }
        finding.help = help;
        let is_setback = [Code::OUT_OF_MEMORY, Code::INVALID_DEVICE].contains(&code);
        if is_setback && !is_ignored {
            self.setbacks.push(finding);
        } else {
            self.report.add(finding);
        }
        code
    }

    /// A setback is an error only if the program did not get over it.
    pub(super) fn report_setbacks(&mut self) {
        let has_failed = self.report.exit_status.is_some_and(|status| status != 0);
        let severity = if has_failed { Severity::Error } else { Severity::Warning };
        for finding in std::mem::take(&mut self.setbacks) {
            self.report.add(finding.with_severity(severity));
        }
    }
}

/// Whether the call is a whole statement.
fn discards_result(location: &Location, api: &str) -> bool {
    let line = location.source_line();
    line.split(';').any(|statement| statement.trim_start().starts_with(api)) && line.contains(';')
}
