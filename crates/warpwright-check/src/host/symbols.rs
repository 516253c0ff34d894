//! Turns code addresses and the compiler's file names into lines of the user's sources.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, io};

use addr2line::Loader;

use crate::build::Program;
use crate::report::Location;

pub struct Symbols {
    pub executable: Vec<u8>,
    debug_information: Loader,
    foreign_folders: Vec<PathBuf>,
    /// The name in reports of each file, or `None` if the file is not the user's.
    names: RefCell<HashMap<PathBuf, Option<PathBuf>>>,
}

impl Symbols {
    /// Files in `sources` keep the names that they were given by.
    pub fn new(program: &Program, sources: &[PathBuf]) -> io::Result<Self> {
        let given = sources.iter().filter_map(|path| Some((path.canonicalize().ok()?, Some(path.clone()))));
        Ok(Symbols {
            executable: std::fs::read(&program.executable)?,
            debug_information: Loader::new(&program.executable)
                .map_err(|error| io::Error::other(error.to_string()))?,
            foreign_folders: program.foreign_folders.clone(),
            names: RefCell::new(given.collect()),
        })
    }

    /// The location, if it is in a file of the user's.
    pub fn location(&self, file: &str, line: u32) -> Option<Location> {
        let path = Path::new(file).canonicalize().ok().filter(|_| line > 0)?;
        let mut names = self.names.borrow_mut();
        let name = names.entry(path).or_insert_with_key(|path| {
            let here = env::current_dir().unwrap_or_default();
            let is_foreign = self.foreign_folders.iter().any(|folder| path.starts_with(folder));
            (!is_foreign).then(|| path.strip_prefix(here).unwrap_or(path).to_owned())
        });
        Some(Location { file: name.clone()?, line })
    }

    /// The user's lines in a backtrace, innermost first.
    pub fn callers(&self, return_addresses: &[u64]) -> Vec<Location> {
        let mut locations = Vec::new();
        let mut in_stub = false;
        for address in return_addresses {
            let Ok(mut frames) = self.debug_information.find_frames(address - 1) else { continue };
            while let Ok(Some(frame)) = frames.next() {
                // A launch passes through a generated stub, and then a function with the kernel's own lines.
                let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
                let is_stub = name.is_some_and(|name| name.contains("__device_stub_"));
                if !std::mem::replace(&mut in_stub, is_stub) && !is_stub {
                    locations.extend(frame.location.and_then(|at| self.location(at.file?, at.line?)));
                }
            }
        }
        locations
    }
}
