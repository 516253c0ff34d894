//! The executable and the shared libraries of a process.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, ReadCache};

use super::python::{is_pythons, package_of};

/// Libraries here hold no line of the user's.
const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

pub struct Image {
    addresses: Range<u64>,
    /// A path that opens it while the process lives.
    pub path: PathBuf,
    /// What has been added to the addresses in its file.
    pub bias: u64,
    pub debug_information: Option<Loader>,
    /// It was built so that stream 0 means the calling thread's stream.
    has_per_thread_streams: bool,
    /// It is the stand-in runtime or driver, and nothing else.
    is_stand_in: bool,
    is_section_taken: bool,
}

#[derive(Default)]
pub struct Images {
    /// The process's folder in `/proc`.
    folder: PathBuf,
    /// Those that have been asked for.
    known: Vec<Image>,
}

impl Images {
    pub fn of(process: u32) -> io::Result<Self> {
        let folder = PathBuf::from(format!("/proc/{process}"));
        File::open(folder.join("maps"))
            .map_err(|error| io::Error::other(format!("{}: {error}", folder.display())))?;
        Ok(Images { folder, known: Vec::new() })
    }

    /// Reads the images that hold these addresses, while the process is there to tell which they are.
    pub fn learn(&mut self, addresses: &[u64]) {
        for &address in addresses {
            if self.at(address).is_none() {
                self.known.extend(self.read_image(address));
            }
        }
    }

    pub fn working_folder(&self) -> Option<PathBuf> {
        fs::read_link(self.folder.join("cwd")).ok()
    }

    pub fn at(&self, address: u64) -> Option<&Image> {
        self.known.iter().find(|image| image.addresses.contains(&address))
    }

    /// Whether the code that made a call means its thread's stream by stream 0.
    pub fn has_per_thread_streams(&self, backtrace: &[u64]) -> bool {
        self.caller(backtrace).is_some_and(|image| image.has_per_thread_streams)
    }

    /// The file whose code made a call, for a report.
    pub fn caller_name(&self, backtrace: &[u64]) -> String {
        let path = self.caller(backtrace).and_then(|image| image.path.canonicalize().ok());
        path.and_then(|path| Some(format!("`{}`", path.file_name()?.display()))).unwrap_or("a program".into())
    }

    /// The installed packages whose libraries are in a backtrace, innermost first.
    pub fn packages(&self, backtrace: &[u64]) -> impl Iterator<Item = &str> {
        backtrace.iter().filter_map(|&address| package_of(&self.at(address)?.path))
    }

    /// A section of the image that holds an address. It is given only once.
    pub fn take_section(&mut self, address: u64, name: &str) -> Vec<u8> {
        self.learn(&[address]);
        let image = self.known.iter_mut().find(|image| image.addresses.contains(&address));
        let read = |image: &mut Image| {
            image.is_section_taken = true;
            let contents = ReadCache::new(File::open(&image.path).ok()?);
            Some(object::File::parse(&contents).ok()?.section_by_name(name)?.data().ok()?.to_vec())
        };
        image.filter(|image| !image.is_section_taken).and_then(read).unwrap_or_default()
    }

    fn caller(&self, backtrace: &[u64]) -> Option<&Image> {
        backtrace.iter().filter_map(|&address| self.at(address)).find(|image| !image.is_stand_in)
    }

    fn read_image(&self, address: u64) -> Option<Image> {
        let maps = fs::read(self.folder.join("maps")).ok()?;
        let maps = String::from_utf8_lossy(&maps);
        let mappings: Vec<_> = maps.lines().filter_map(mapping_in).collect();
        let (own, name) = mappings.iter().find(|(range, _)| range.contains(&address))?;
        let name = Path::new(name);
        let mut image = Image {
            addresses: own.clone(),
            path: name.to_owned(),
            bias: 0,
            debug_information: None,
            has_per_thread_streams: false,
            is_stand_in: false,
            is_section_taken: false,
        };
        // This link works even if the file has been removed.
        let executable = self.folder.join("exe");
        if fs::read_link(&executable).is_ok_and(|target| target == name) {
            image.path = executable;
        } else if !name.is_absolute()
            || SYSTEM_FOLDERS.iter().any(|folder| name.starts_with(folder))
            || is_pythons(name)
        {
            return Some(image);
        }
        let mut parts = mappings.iter().filter(|(_, other)| Path::new(other) == name).map(|(range, _)| range);
        image.addresses = parts.clone().next()?.start..parts.next_back()?.end;
        image.read_file();
        Some(image)
    }
}

impl Image {
    fn read_file(&mut self) {
        let Ok(contents) = File::open(&self.path).map(ReadCache::new) else { return };
        let Ok(file) = object::File::parse(&contents) else { return };
        if file.kind() == ObjectKind::Dynamic {
            self.bias = self.addresses.start;
            self.is_stand_in =
                file.dynamic_symbols().any(|symbol| symbol.name() == Ok("warpwright_unsupported"));
        }
        let mut names = file.symbols().chain(file.dynamic_symbols()).filter_map(|symbol| symbol.name().ok());
        self.has_per_thread_streams = names.any(|name| name.ends_with("_ptsz") || name.ends_with("_ptds"));
        self.debug_information = Loader::new(&self.path).ok();
    }
}

/// The addresses and the file's name in a line of `/proc/PID/maps`.
fn mapping_in(line: &str) -> Option<(Range<u64>, &str)> {
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let [start, end] = [start, end].map(|number| u64::from_str_radix(number, 16).ok());
    Some((start?..end?, fields.nth(4).unwrap_or_default().trim_start()))
}
