//! Collects a run's findings, and knows the lines from which the program called CUDA.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use warpwright_sim::{Buffer, Frame, MemoryKind, Stream};
use xxhash_rust::xxh3::xxh3_64;

use super::dialect::{is_drivers, word_for_driver};
use super::wording::{bytes, plain_name};
use super::{Finding, Gap, Location, Report, Severity};
use crate::host::{PythonFrame, Symbols, package_of};

/// A place from which the program called the runtime. The simulator knows it by its index, as a tag.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Site {
    api: String,
    frames: Vec<u64>,
    python: Vec<PythonFrame>,
    /// For a call from another language, in place of the frames.
    line: Option<Location>,
}

pub struct Reporter {
    pub report: Report,
    pub symbols: Symbols,
    /// The file of the device code, if the user wrote it as PTX.
    pub ptx_file: Option<PathBuf>,
    /// By card.
    pub legacy_streams: Vec<Stream>,
    /// The streams that stand for branches of graphs.
    pub graph_branches: HashSet<Stream>,
    /// By the tag of their allocation.
    buffer_names: HashMap<u64, String>,
    sites: Vec<Site>,
    tags: HashMap<Site, u64>,
    /// Failures that a sound program may meet and handle, such as a full card, with the tags of their calls.
    setbacks: Vec<(u64, Finding)>,
}

impl Reporter {
    pub fn new(report: Report, symbols: Symbols) -> Self {
        Reporter {
            report,
            symbols,
            ptx_file: None,
            legacy_streams: Vec::new(),
            graph_branches: HashSet::new(),
            buffer_names: HashMap::new(),
            sites: vec![Site::default()],
            tags: HashMap::new(),
            setbacks: Vec::new(),
        }
    }

    /// The number of a call's place. It is never 0, which stands for no place.
    pub fn tag(&mut self, api: String, frames: Vec<u64>) -> u64 {
        self.tag_with_python(api, frames, Vec::new())
    }

    pub fn tag_with_python(&mut self, api: String, frames: Vec<u64>, python: Vec<PythonFrame>) -> u64 {
        self.tag_site(Site { api, frames, python, line: None })
    }

    pub fn tag_line(&mut self, api: &str, line: Option<(PathBuf, u32)>) -> u64 {
        let line = line.map(|(file, line)| Location { file, line });
        self.tag_site(Site { api: api.into(), line, ..Site::default() })
    }

    /// A tag for the allocation of a buffer that has this name.
    pub fn tag_buffer(&mut self, name: String) -> u64 {
        let tag = self.tag(format!("the upload of {name}"), Vec::new());
        self.buffer_names.insert(tag, name);
        tag
    }

    /// Keeps a source that was compiled from memory, and loaded by this call. Returns a name for it that is its own.
    pub fn keep_source(&mut self, path: &str, text: &str, tag: u64) -> String {
        let stem = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
        let name = format!("<{stem} {:08x}>", xxh3_64(text.as_bytes()) as u32);
        let callers = self.callers(tag).into_iter().map(|location| location.file).collect();
        self.symbols.keep_source(name.clone(), text.to_owned(), callers);
        self.report.kept_sources.insert(name.clone().into(), text.to_owned());
        name
    }

    fn tag_site(&mut self, site: Site) -> u64 {
        *self.tags.entry(site).or_insert_with_key(|site| {
            self.symbols.images.learn(&site.frames);
            self.symbols.note_scripts(&site.python);
            self.sites.push(site.clone());
            self.sites.len() as u64 - 1
        })
    }

    /// The user's lines that led to a call, innermost first.
    pub fn callers(&self, tag: u64) -> Vec<Location> {
        let Site { frames, line, .. } = &self.sites[tag as usize];
        let native = line.clone().map_or_else(|| self.symbols.callers(frames), |line| vec![line]);
        [native, self.python_callers(tag)].concat()
    }

    /// Those of them that are in Python.
    pub fn python_callers(&self, tag: u64) -> Vec<Location> {
        let frames = self.sites[tag as usize].python.iter();
        frames.filter_map(|(file, line)| self.symbols.location(file, *line)).collect()
    }

    /// The installed package whose Python code made a call.
    pub fn calling_package(&self, tag: u64) -> Option<&str> {
        package_of(Path::new(&self.sites[tag as usize].python.first()?.0))
    }

    pub fn is_interpreter(&self) -> bool {
        self.sites.iter().any(|site| !site.python.is_empty())
    }

    pub fn frames(&self, tag: u64) -> &[u64] {
        &self.sites[tag as usize].frames
    }

    /// The function that was called, or words such as "the host".
    pub fn api(&self, tag: u64) -> &str {
        &self.sites[tag as usize].api
    }

    /// The user's lines in a kernel's stack, innermost first. Between the first and the first in a source, lines
    /// of headers are left out.
    pub fn device_callers(&self, stack: &[Frame]) -> Vec<Location> {
        let mut lines: Vec<_> =
            stack.iter().filter_map(|frame| self.symbols.location(&frame.file, frame.line)).collect();
        lines.dedup();
        if let Some(source @ 2..) = lines.iter().position(|line| self.symbols.is_in_source(line)) {
            lines.drain(1..source);
        }
        lines
    }

    pub fn add(&mut self, finding: Finding) {
        self.report.add(finding);
    }

    pub fn add_setback(&mut self, tag: u64, finding: Finding) {
        match self.setbacks.iter_mut().find(|(earlier, _)| *earlier == tag) {
            Some((_, earlier)) => earlier.count += 1,
            None => self.setbacks.push((tag, finding)),
        }
    }

    /// Forgets the failures of a call that the program repeats until it succeeds.
    pub fn withdraw_setback(&mut self, tag: u64) {
        self.setbacks.retain(|(earlier, _)| *earlier != tag);
    }

    pub fn gap(&self, tag: u64, message: String, help: Option<&'static str>) -> Gap {
        Gap { message, location: self.callers(tag).into_iter().next(), help }
    }

    /// The report of a run that has ended. A setback is an error only if the program did not get over it.
    pub fn finish(mut self) -> Report {
        let has_failed = self.report.exit_status.is_some_and(|status| status != 0);
        let severity = if has_failed { Severity::Error } else { Severity::Warning };
        for (_, finding) in self.setbacks {
            self.report.add(finding.with_severity(severity));
        }
        let has_called = |test: fn(&str) -> bool| self.sites.iter().any(|site| test(&site.api));
        if has_called(is_drivers) && !has_called(|api| api.starts_with("cuda")) {
            self.report.findings.iter_mut().for_each(word_for_driver);
        }
        self.report.findings.sort_by_key(|finding| finding.severity);
        self.report
    }

    /// Marks where a buffer was allocated and freed.
    pub fn with_history(&self, finding: Finding, buffer: &Buffer) -> Finding {
        let allocated =
            finding.context(&self.callers(buffer.tag), format!("{} allocated here", bytes(buffer.bytes)));
        allocated.context(&self.callers(buffer.freed.unwrap_or(0)), "freed here")
    }

    /// Such as "device buffer `dImage`".
    pub fn buffer_name(&self, buffer: &Buffer) -> String {
        if let Some(name) = self.buffer_names.get(&buffer.tag) {
            return name.clone();
        }
        let name = buffer.name.as_deref().map(plain_name).or_else(|| {
            let call = self.callers(buffer.tag).into_iter().next()?;
            variable_allocated_in(&call.source_line())
        });
        let noun = match buffer.kind {
            MemoryKind::Array => "CUDA array",
            MemoryKind::Managed => "managed buffer",
            MemoryKind::Pinned => "pinned buffer",
            MemoryKind::Heap => return "a block from malloc in a kernel".into(),
            MemoryKind::Global => "device variable",
            MemoryKind::Constant => "constant variable",
            MemoryKind::Shared => "shared variable",
            MemoryKind::DynamicShared => return "dynamic shared memory".into(),
            MemoryKind::Local => return "a local variable".into(),
            MemoryKind::Parameters => return "the kernel's parameters".into(),
            _ => "device buffer",
        };
        name.map_or(format!("a {noun}"), |name| format!("{noun} `{name}`"))
    }
}

/// The `image` of `cudaMalloc((void**)&image, size)`, if the line has one such call.
fn variable_allocated_in(line: &str) -> Option<String> {
    let functions = ["cudaMalloc", "cudaHostAlloc", "cuMemAlloc", "cuMemHostAlloc"];
    let (_, call) = functions.iter().find_map(|function| line.split_once(function))?;
    if ["cudaMalloc", "cudaHostAlloc(", "cuMemAlloc"].iter().any(|function| call.contains(function)) {
        return None;
    }
    let (_, argument) = call.split(',').next()?.split_once('&')?;
    let name = argument.trim_matches([' ', '(', ')']);
    (!name.is_empty()).then(|| name.to_owned())
}
