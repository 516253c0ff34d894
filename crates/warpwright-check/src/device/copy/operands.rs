//! The tensors that a framework's own operators read. The host computes those operators, on copies.

use super::Side;
use crate::device::{Device, Served};
use crate::protocol::UseOperand;
use crate::report::wording::{bytes, number};
use crate::report::{Finding, Severity, Verdict};

impl Device<'_> {
    /// An operator has a name such as `aten::add`. Its copies are no results that the program asked for.
    pub(super) fn is_operator_calling(&self) -> bool {
        self.reporter.api(self.caller.tag).contains("::")
    }

    /// The program may yet discard what comes of unwritten elements, so it is an error only if the command fails.
    pub fn check_operand(&mut self, UseOperand { operand, size }: UseOperand) -> Served {
        let region = Side::new("operand", operand, size)?.region;
        let unwritten = self.gpu.uninitialized_bytes(region).unwrap_or(0);
        // A kernel that was stopped has left its results unwritten.
        let is_news = unwritten > 0 && self.reporter.report.verdict() == Verdict::Clean;
        let Some(buffer) = self.gpu.buffer_near(region.address).filter(|_| is_news) else { return Ok(()) };
        let (reporter, tag) = (&self.reporter, self.caller.tag);
        let message = format!(
            "`{}` reads uninitialised elements of {}",
            reporter.api(tag),
            reporter.buffer_name(&buffer)
        );
        let label =
            format!("nothing has written {} of these {}", number(unwritten), bytes(size.width * size.rows));
        let finding = Finding::error("uninitialized-read", message)
            .at(&reporter.callers(tag), label)
            .help("check that the kernel's grid and masks cover every element, or start from zeros in place of empty");
        let finding = reporter.with_history(finding, &buffer);
        self.reporter.add(Finding { may_explain_failure: true, ..finding.with_severity(Severity::Warning) });
        Ok(())
    }
}
