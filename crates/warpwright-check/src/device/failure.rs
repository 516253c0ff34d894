//! Calls that fail: the stickiness of a kernel's error, and when a failure is the program's fault.

use std::io;
use std::time::{Duration, Instant};

use warpwright_sim::{Buffer, Error as SimError};

use super::{Device, Served};
use crate::Options;
use crate::protocol::Code;
use crate::report::{Finding, Gap, Location};

/// How long a program may go on after a kernel that would have hung, to print its own error.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Failures that a sound program may meet and handle.
const SETBACKS: [Code; 10] = [
    Code::OUT_OF_MEMORY,
    Code::INVALID_DEVICE,
    Code::NOT_READY,
    Code::NOT_INITIALIZED,
    Code::INVALID_CONTEXT,
    Code::CONTEXT_DESTROYED,
    Code::FILE_NOT_FOUND,
    Code::NOT_FOUND,
    Code::PEER_UNSUPPORTED,
    Code::PEER_NOT_ENABLED,
];

/// Those whose code it may also ignore: an update has a result of its own, and the access is as it wanted.
const HARMLESS: [Code; 2] = [Code::UPDATE_FAILURE, Code::PEER_ALREADY_ENABLED];

pub enum Failure {
    /// The call returns an error that needs no finding, or has one already.
    Quiet(Code),
    Refused(Refusal),
    /// The call has to wait. Nothing was done, and the program asks again.
    Pending,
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
    is_setback: bool,
}

impl Code {
    pub fn because(self, reason: impl Into<String>) -> Refusal {
        Refusal {
            code: self,
            reason: reason.into(),
            buffer: None,
            help: None,
            is_setback: SETBACKS.contains(&self),
        }
    }
}

impl Refusal {
    pub fn about(self, buffer: Buffer) -> Self {
        Refusal { buffer: Some(Box::new(buffer)), ..self }
    }

    /// For a limit of the card, which a sound program may probe.
    pub fn into_setback(self) -> Self {
        Refusal { is_setback: true, ..self }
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

/// Whether a kernel has died since the device was last reset.
pub struct Health {
    /// The user has asked that no fault be fatal.
    is_immune: bool,
    /// Its error. No work runs after it.
    pub fatal: Option<Code>,
    /// The program has learnt of it, by waiting. Every call now returns it.
    is_known: bool,
    pub deadline: Option<Instant>,
}

impl Health {
    pub fn new(options: &Options) -> Self {
        Health { is_immune: options.keep_going, fatal: None, is_known: false, deadline: None }
    }

    pub fn kill(&mut self, code: Code) {
        if self.is_immune {
            return;
        }
        self.fatal.get_or_insert(code);
        if code == Code::TIMEOUT {
            self.deadline = Some(Instant::now() + LAST_WORDS);
        }
    }

    /// For a call that has waited for the device.
    pub fn reveal(&mut self) -> Served {
        self.is_known = self.fatal.is_some();
        self.check()
    }

    pub fn check(&self) -> Served {
        self.fatal.filter(|_| self.is_known).map_or(Ok(()), |code| Err(Failure::Quiet(code)))
    }
}

impl Device<'_> {
    /// Ends the check at the present call.
    pub fn stop(&self, message: String, help: Option<&'static str>) -> Failure {
        Failure::Stop(Some(self.reporter.gap(self.caller.tag, message, help)))
    }

    pub fn unsupported(&self, feature: &str) -> Failure {
        self.unsupported_at(feature, None)
    }

    fn unsupported_at(&self, feature: &str, location: Option<Location>) -> Failure {
        let message = format!("the checker does not support {feature}, so the program was stopped here");
        let gap = self.reporter.gap(self.caller.tag, message, None);
        Failure::Stop(Some(Gap { location: location.or(gap.location), ..gap }))
    }

    /// Ends the check if this machine cannot give it `bytes` more.
    pub(super) fn need_memory(&mut self, bytes: u64) -> Served {
        self.headroom.obstacle(bytes).map_or(Ok(()), |limit| Err(self.out_of_host_memory(limit)))
    }

    pub(super) fn out_of_host_memory(&self, limit: &str) -> Failure {
        let message = format!("the run was only partly checked: the checker ran out of memory, at {limit}");
        self.stop(message, Some("give it more memory, or run the program on a smaller input"))
    }

    /// For an error of the simulator that the caller has no better words for.
    pub(super) fn failure_from(&self, error: SimError) -> Failure {
        match error {
            SimError::Unsupported { feature, stack, .. } => {
                let location = self.reporter.device_callers(&stack).into_iter().next();
                self.unsupported_at(&format!("`{feature}` in a kernel"), location)
            }
            SimError::Syntax { .. } | SimError::NotFound(_) => {
                self.stop(format!("the simulator cannot load the program's kernels: {error}"), None)
            }
            _ => Code::INVALID_VALUE.because(error.to_string()).into(),
        }
    }

    /// Reports the failure of the present call, and returns its code.
    pub fn report_refusal(&mut self, Refusal { code, reason, buffer, help, is_setback }: Refusal) -> Code {
        let tag = self.caller.tag;
        let (api, callers) = (self.reporter.api(tag), self.reporter.callers(tag));
        let is_ignored = callers.first().is_some_and(|location| discards_result(location, api));
        let label = format!("returns {}{}", code.name(), if is_ignored { ", which is ignored" } else { "" });
        let mut finding = Finding::error("api-error", format!("`{api}` fails: {reason}")).at(&callers, label);
        if let Some(buffer) = &buffer {
            finding = self.reporter.with_history(finding, buffer);
        }
        finding.help = help;
        if (is_setback && !is_ignored) || HARMLESS.contains(&code) {
            self.reporter.add_setback(tag, finding);
        } else {
            self.reporter.add(finding);
        }
        code
    }
}

/// Whether the call is a whole statement.
fn discards_result(location: &Location, api: &str) -> bool {
    let line = location.source_line();
    line.split(';').any(|statement| statement.trim_start().starts_with(api)) && line.contains(';')
}
