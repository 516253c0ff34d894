//! Turns code addresses and the compiler's file names into lines of the user's sources.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::Images;
use super::origin::{Origin, find_origin};
use super::python::{PythonFrame, is_inline_extension, is_pythons};
use crate::report::Location;

/// Folders that hold NVIDIA's template libraries, wherever the user keeps a copy.
const LIBRARY_FOLDERS: [&str; 3] = ["cub", "thrust", "libcudacxx"];

/// Where Cargo keeps other people's crates, and rustup the standard library.
const RUST_FOLDERS: [&str; 3] = ["registry/src", "git/checkouts", "rustlib/src"];

#[derive(Clone)]
enum File {
    /// With its name in reports.
    Users(PathBuf),
    /// A source within a file of the user's.
    Within(Origin),
    /// A library's header, whose line may explain a fault.
    Library(PathBuf),
    /// A header that only wraps an instruction, or a file that has gone.
    Hidden,
}

pub struct Symbols {
    pub images: Images,
    foreign_folders: Vec<PathBuf>,
    /// The sources, by their real paths, with the names that they were given by.
    given: HashMap<PathBuf, PathBuf>,
    /// Sources that were compiled from memory: the text of each, and the files whose code loaded it.
    kept: HashMap<String, (String, Vec<PathBuf>)>,
    /// The user's Python files that have called CUDA.
    scripts: Vec<PathBuf>,
    files: RefCell<HashMap<String, File>>,
}

impl Symbols {
    pub fn new(foreign_folders: &[PathBuf], sources: &[PathBuf]) -> Self {
        let given = sources.iter().filter_map(|path| Some((path.canonicalize().ok()?, path.clone())));
        Symbols {
            images: Images::default(),
            foreign_folders: foreign_folders.to_vec(),
            given: given.collect(),
            kept: HashMap::new(),
            scripts: Vec::new(),
            files: RefCell::default(),
        }
    }

    pub fn keep_source(&mut self, name: String, text: String, callers: Vec<PathBuf>) {
        self.kept.insert(name, (text, callers));
    }

    pub fn note_scripts(&mut self, stack: &[PythonFrame]) {
        for (name, _) in stack {
            if let File::Users(file) = self.file(name)
                && !self.scripts.contains(&file)
            {
                self.scripts.push(file);
            }
        }
    }

    /// The location, if it is in a file of the user's.
    pub fn location(&self, file: &str, line: u32) -> Option<Location> {
        match self.file(file) {
            File::Users(file) if line > 0 => Some(Location { file, line }),
            File::Within(origin) if line > 0 => Some(Location { line: origin.line(line), file: origin.file }),
            _ => None,
        }
    }

    /// The location, if it is in a library's header.
    pub fn library_location(&self, file: &str, line: u32) -> Option<Location> {
        match self.file(file) {
            File::Library(file) if line > 0 => Some(Location { file, line }),
            _ => None,
        }
    }

    /// Whether a location is in a file that was named to the checker, and not in a header.
    pub fn is_in_source(&self, location: &Location) -> bool {
        self.given.values().any(|source| *source == location.file)
    }

    /// The user's lines in a backtrace, innermost first.
    pub fn callers(&self, return_addresses: &[u64]) -> Vec<Location> {
        let mut locations = Vec::new();
        let mut in_stub = false;
        for &address in return_addresses {
            let Some(image) = self.images.at(address) else { continue };
            let Some(lines) = &image.debug_information else { continue };
            let Ok(mut frames) = lines.find_frames(address - 1 - image.bias) else { continue };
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

    fn file(&self, name: &str) -> File {
        self.files.borrow_mut().entry(name.to_owned()).or_insert_with(|| self.classify(name)).clone()
    }

    fn classify(&self, name: &str) -> File {
        if let Some((text, callers)) = self.kept.get(name) {
            return self.within_users_file(text, callers).unwrap_or(File::Users(name.into()));
        }
        let text = is_inline_extension(Path::new(name)).then(|| fs::read_to_string(name).unwrap_or_default());
        let within = text.and_then(|text| self.within_users_file(&text, &self.scripts));
        within.unwrap_or_else(|| self.classify_file(name))
    }

    fn within_users_file(&self, source: &str, likely: &[PathBuf]) -> Option<File> {
        let near_process =
            self.images.working_folder().and_then(|folder| find_origin(source, likely, &folder));
        let origin = near_process.or_else(|| find_origin(source, likely, Path::new(".")))?;
        let File::Users(file) = self.classify_file(&origin.file.to_string_lossy()) else { return None };
        Some(File::Within(Origin { file, ..origin }))
    }

    fn classify_file(&self, name: &str) -> File {
        let Ok(path) = Path::new(name).canonicalize() else { return File::Hidden };
        if let Some(given) = self.given.get(&path) {
            return File::Users(given.clone());
        }
        let here = env::current_dir().unwrap_or_default();
        let shown = path.strip_prefix(here).unwrap_or(&path).to_owned();
        let folder = path.parent().unwrap_or(&path);
        if is_pythons(&path) {
            return if folder.join("cuda_runtime.h").exists() { File::Hidden } else { File::Library(shown) };
        }
        if path.ancestors().any(|ancestor| RUST_FOLDERS.iter().any(|rusts| ancestor.ends_with(rusts))) {
            return File::Library(shown);
        }
        if self.foreign_folders.iter().any(|foreign| path.starts_with(foreign)) {
            let is_intrinsic = folder.ends_with("crt") || folder.join("cuda_runtime.h").exists();
            return if is_intrinsic { File::Hidden } else { File::Library(shown) };
        }
        // The user's own project may lie in a folder of such a name.
        let is_library = |ancestor: &Path| {
            LIBRARY_FOLDERS.iter().any(|library| ancestor.ends_with(library))
                && !self.given.keys().any(|source| source.starts_with(ancestor))
        };
        if folder.ancestors().any(is_library) { File::Library(shown) } else { File::Users(shown) }
    }
}
