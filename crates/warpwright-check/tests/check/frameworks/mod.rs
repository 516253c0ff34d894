//! Projects on Python's GPU frameworks. `scripts/test --frameworks` installs those, from `tests/frameworks.txt`.

mod jit;
mod torch;
mod triton;

use crate::Run;
use crate::commands::Project;

/// Names the environment that has them.
const ENVIRONMENT: &str = "WARPWRIGHT_TEST_FRAMEWORKS";

/// A copy of `tests/projects/NAME`, whose commands run in an environment with the frameworks.
pub struct FrameworkProject {
    project: Project,
    variable: &'static str,
}

impl FrameworkProject {
    /// Says that the test is skipped if the frameworks are not installed.
    pub fn copy_of(name: &str) -> Option<Self> {
        if std::env::var_os(ENVIRONMENT).is_none() {
            eprintln!("skipped: run scripts/test --frameworks");
            return None;
        }
        Some(FrameworkProject { project: Project::copy_of(name), variable: ENVIRONMENT })
    }

    /// No fault is fatal, so that one run can show several.
    pub fn check(&self, script: &str) -> Run {
        self.project.check_with(&format!("PATH=\"${}/bin:$PATH\" && {script}", self.variable), true)
    }
}
