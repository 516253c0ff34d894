//! Which kernels are checked, when the user has named some.

use std::collections::BTreeSet;
use std::ffi::CString;

use crate::device::Device;

pub struct Selection {
    /// As the shell has them, each to match any part of a name. With none, every kernel is checked.
    patterns: Vec<CString>,
    has_matched: bool,
    left_out: BTreeSet<String>,
}

impl Selection {
    pub fn new(patterns: &[String]) -> Self {
        let patterns =
            patterns.iter().map(|pattern| CString::new(format!("*{pattern}*")).unwrap_or_default());
        Selection { patterns: patterns.collect(), has_matched: false, left_out: BTreeSet::new() }
    }

    pub fn includes(&self, name: &str) -> bool {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: both are C strings.
        let matches = |pattern: &CString| unsafe { libc::fnmatch(pattern.as_ptr(), name.as_ptr(), 0) == 0 };
        self.patterns.is_empty() || self.patterns.iter().any(matches)
    }

    /// As `includes`, for a kernel that is about to run.
    pub fn admit(&mut self, name: &str) -> bool {
        let is_included = self.includes(name);
        self.has_matched |= is_included;
        if !is_included {
            self.left_out.insert(name.to_owned());
        }
        is_included
    }
}

impl Device<'_> {
    pub(in crate::device) fn report_unchecked_kernels(&mut self) {
        let Selection { has_matched, left_out, .. } = &self.launches.selection;
        if left_out.is_empty() {
            return;
        }
        let names: Vec<_> = left_out.iter().map(|name| format!("`{name}`")).collect();
        let message = format!("--kernel left out {}, which ran unchecked", names.join(", "));
        let help =
            (!has_matched).then_some("the pattern matches no kernel that ran: give part of a kernel's name");
        self.reporter.report.gaps.push(self.reporter.gap(0, message, help));
    }
}
