//! Asks ptxas what the kernels need of PTX that a program loads as it runs.

use std::fs;

use warpwright_sim::Profile;

use super::compile::Recipe;
use super::flags::Flags;
use super::{Optimized, find_nvcc, new_folder};
use crate::Error;

impl Optimized {
    /// For files that are linked together. A kernel that ptxas refuses is taken to need nothing.
    pub fn of_files(files: &[&str], max_registers: Option<u32>, card: &Profile) -> Self {
        let mut flags = Flags::default();
        (flags.relocatable, flags.max_registers) = (files.len() > 1, max_registers);
        let logs = files.iter().filter_map(|ptx| assemble(ptx, &flags, card).ok());
        Optimized::new(files.concat(), &logs.collect::<String>())
    }
}

fn assemble(ptx: &str, flags: &Flags, card: &Profile) -> Result<String, Error> {
    let (nvcc, scratch) = (find_nvcc()?, new_folder()?);
    let recipe = Recipe::new(&nvcc, scratch.path(), flags, card);
    let path = scratch.path().join("module.ptx");
    let attempt = |ptx: &str| {
        fs::write(&path, ptx)?;
        recipe.assemble_for(&path, target_of(ptx))
    };
    // A framework's compiler may be newer than the toolkit, though it seldom writes anything new.
    match attempt(ptx) {
        Err(Error::Build(message)) => {
            let known =
                message.split_once("current version is '").and_then(|(_, rest)| rest.split_once('\''));
            let (version, _) = known.ok_or_else(|| Error::Build(message.clone()))?;
            attempt(&ptx.replacen("\n.version ", &format!("\n.version {version} // "), 1))
        }
        other => other,
    }
}

/// The `sm_90a` of `.target sm_90a, debug`.
fn target_of(ptx: &str) -> &str {
    let rest = ptx.split_once("\n.target ").unwrap_or_default().1;
    rest.split([',', ' ', '\r', '\n']).next().unwrap_or_default()
}
