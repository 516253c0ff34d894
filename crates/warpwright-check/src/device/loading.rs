//! Modules that the program loads as it runs, through the driver API.

use std::fs;
use std::path::Path;

use super::{Device, Failure, Served};
use crate::build::{Appendix, Optimized};
use crate::host::name_inlined_callers;
use crate::protocol::{Code, Place, Variable};
use crate::report::wording::plain_name;

const GRID_SYNC: &str = include_str!("../../cuda/toolkit/grid_sync.ptx");

impl Device<'_> {
    /// Loads and links one or more files of PTX, and returns the module's handle. A limit of 0 is none.
    pub fn load_at_run_time(&mut self, text: &str, max_registers: u32) -> Served<u64> {
        let files: Vec<_> = files_in(text).map(Appendix::split).collect();
        let mut checked = String::new();
        for (ptx, appendix) in &files {
            checked += &self.keep_sources(name_inlined_callers(ptx), &appendix.sources);
        }
        if checked.contains("cudaCGGetIntrinsicHandle") {
            checked += GRID_SYNC;
        }
        // A debug build tells nothing of the registers and the time that an ordinary one needs.
        let optimized: Option<Vec<_>> = files
            .iter()
            .map(|(ptx, appendix)| appendix.optimized.as_deref().or((!is_debug_build(ptx)).then_some(ptx)))
            .collect();
        let limits = files.iter().filter_map(|(_, appendix)| appendix.max_registers).chain([max_registers]);
        let limit = limits.filter(|&limit| limit > 0).min();
        let optimized = Optimized::of_files(&optimized.unwrap_or_default(), limit, &self.card);
        let handle = self.load_with_own_build(&checked, optimized)?;
        for name in managed_variables(&checked) {
            self.register_variable(handle, 0, name, true)?;
        }
        Ok(handle)
    }

    /// Gives the reporter each source that is not in its file, and returns the PTX with the reporter's names for them.
    fn keep_sources(&mut self, mut ptx: String, sources: &[(String, String)]) -> String {
        let named = ptx.lines().filter(|line| line.trim_start().starts_with(".file"));
        let paths: Vec<_> = named.filter_map(|line| Some(line.split('"').nth(1)?.to_owned())).collect();
        for path in paths {
            let Some((_, text)) = sources.iter().find(|(name, _)| Path::new(&path).ends_with(name)) else {
                continue;
            };
            if !fs::read(&path).is_ok_and(|stored| String::from_utf8_lossy(&stored).lines().eq(text.lines()))
            {
                let name = self.reporter.keep_source(&path, text, self.caller.tag);
                ptx = ptx.replace(&format!("\"{path}\""), &format!("\"{name}\""));
            }
        }
        ptx
    }

    pub fn find_kernel(&mut self, handle: u64, stub: u64, name: String) -> Served {
        let names = self.gpu.kernel_names(self.loaded_module(handle)?);
        if names.contains(&name) {
            self.register_kernel(handle, stub, name);
            return Ok(());
        }
        let help = match names.iter().find(|mangled| plain_name(mangled) == name) {
            Some(mangled) => format!("declare the kernel extern \"C\", or ask for `{mangled}`"),
            None => "give the name of one of its __global__ functions".into(),
        };
        Err(Code::NOT_FOUND.because(format!("the module has no kernel `{name}`")).help(help).into())
    }

    /// Libraries ask this to learn whether there is such a variable, so the lack of one is no finding.
    pub fn find_global(&self, handle: u64, name: &str) -> Served<Variable> {
        let buffer =
            self.gpu.symbol(self.modules.on_card(self.loaded_module(handle)?, self.caller.ordinal), name);
        let buffer = buffer.map_err(|_| Failure::Quiet(Code::NOT_FOUND))?;
        Ok(Variable { address: buffer.address, bytes: buffer.bytes })
    }

    pub fn parameter_places(&mut self, stub: u64) -> Served<Vec<Place>> {
        let kernel = self.entry(stub)?.kernel;
        let parameters = &self.gpu.kernel_info(kernel).parameters;
        Ok(parameters
            .iter()
            .map(|parameter| Place { offset: parameter.offset as u64, bytes: parameter.bytes as u64 })
            .collect())
    }

    /// The buffer that holds an address, or one of no bytes at 0.
    pub fn buffer_around(&self, address: u64) -> Variable {
        let (address, bytes) =
            self.live_buffer_at(address).map_or((0, 0), |buffer| (buffer.address, buffer.bytes));
        Variable { address, bytes }
    }
}

/// Each file starts with its `.version`.
fn files_in(text: &str) -> impl Iterator<Item = &str> {
    let later_starts = text.match_indices("\n.version ").skip(usize::from(!text.starts_with(".version ")));
    let ends = later_starts.map(|(at, _)| at + 1).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

fn is_debug_build(ptx: &str) -> bool {
    ptx.lines().find(|line| line.starts_with(".target")).is_some_and(|target| target.contains("debug"))
}

/// The `total` of `.global .attribute(.managed) .align 4 .u32 total = 1;`.
fn managed_variables(ptx: &str) -> impl Iterator<Item = &str> {
    let declarations = ptx.lines().filter(|line| line.starts_with('.') && !line.starts_with(".extern"));
    declarations.filter_map(|line| {
        let (_, rest) = line.split_once(".attribute(.managed)")?;
        rest.split(['[', '=', ';']).next()?.split_whitespace().last()
    })
}
