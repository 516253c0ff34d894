//! A folder as a command's input and output.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::{ProgressBar, ProgressStyle};
use warpwright_io::FileType;

use crate::files::identity;
use crate::outcome::{Failure, Outcome, Status};
use crate::{console, interrupt};

/// What a folder's results can be.
pub const FORMATS: [&str; 8] = ["png", "jpg", "tif", "ome.tif", "npy", "x3p", "sdf", "gsf"];

/// One input and its result.
pub struct Pair {
    pub input: PathBuf,
    pub output: PathBuf,
}

/// A folder's files.
pub struct Listing {
    pub pairs: Vec<Pair>,
    /// Of the inputs whose results would replace those of others.
    clashes: Vec<Failure>,
}

impl Listing {
    /// Finds the images of `input`, and names their results in `output`. Text counts only if `takes_text`.
    pub fn new(input: &Path, output: &Path, format: Option<&str>, takes_text: bool) -> Outcome<Listing> {
        let entries =
            fs::read_dir(input).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> =
            entries.map_err(|error| Failure::bad_input(error).about(input.display()))?;
        paths.retain(|path| !is_hidden(path) && identity(path) != identity(output));
        paths.sort();

        let (mut pairs, mut others) = (Vec::new(), Vec::new());
        for path in paths {
            match image_type(&path, takes_text) {
                Some(file_type) => pairs
                    .push(Pair { output: output.join(result_name(&path, file_type, format)), input: path }),
                None => others.push(path),
            }
        }
        if !others.is_empty() {
            console::note(format_args!("{}: passed over, as no images: {}", input.display(), names(&others)));
        }
        if pairs.is_empty() {
            return Err(
                Failure::bad_input("it holds no images; subfolders are not searched").about(input.display())
            );
        }
        Ok(Listing::without_clashes(pairs))
    }

    /// A file that keeps its name has the first claim to it, so no result replaces another input.
    fn without_clashes(mut all: Vec<Pair>) -> Listing {
        all.sort_by_key(|pair| pair.input.file_name() != pair.output.file_name());
        let (mut listing, mut claims) = (Listing { pairs: Vec::new(), clashes: Vec::new() }, HashMap::new());
        for pair in all {
            let owner = claims.entry(identity(&pair.output)).or_insert(pair.input.clone());
            if *owner == pair.input {
                listing.pairs.push(pair);
            } else {
                let (output, owner) = (pair.output.display(), owner.display());
                let message =
                    format!("its result {output} would replace that of {owner}; rename one of them");
                listing.clashes.push(Failure::bad_input(message).about(pair.input.display()));
            }
        }
        listing
    }

    /// Works on so many files at a time, so that some are decoded and encoded while others are on the device.
    /// A file that fails is reported, and the worst status is the result.
    pub fn run(self, at_once: usize, work: impl Fn(&Pair) -> Outcome + Sync) -> Outcome {
        let total = self.pairs.len() + self.clashes.len();
        let failures = Mutex::new(Vec::from_iter(self.clashes.into_iter().map(Failure::report)));
        let style = ProgressStyle::with_template("{bar:40} {pos} of {len} files  {eta} left");
        let bar = console::show(ProgressBar::new(self.pairs.len() as u64));
        bar.set_style(style.expect("the template is valid"));
        bar.tick();

        let next = AtomicUsize::new(0);
        let take_part = || {
            while interrupt::check().is_ok()
                && let Some(pair) = self.pairs.get(next.fetch_add(1, Ordering::Relaxed))
            {
                if let Err(failure) = work(pair)
                    && failure.status != Status::Interrupted
                {
                    let status = naming(&pair.input, failure).report();
                    failures.lock().expect("a push does not panic").push(status);
                }
                bar.inc(1);
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..at_once.min(self.pairs.len()) {
                // If the system gives no more threads, fewer do the work.
                let _ = std::thread::Builder::new().spawn_scoped(scope, take_part);
            }
            take_part();
        });
        bar.finish_and_clear();
        interrupt::check()?;

        let failures = failures.into_inner().expect("a push does not panic");
        let Some(&worst) = failures.iter().max() else { return Ok(Status::Fine) };
        let (failed, written) = (failures.len(), total - failures.len());
        Err(Failure::new(worst, format_args!("{failed} of {total} files failed; {written} written")))
    }
}

/// Makes sure that `path` is a folder.
pub fn create(path: &Path) -> Outcome<()> {
    if !path.is_dir() && (path.exists() || FileType::of_name(path).is_some()) {
        return Err(Failure::bad_input("IN is a folder, so this must be one too").about(path.display()));
    }
    fs::create_dir_all(path).map_err(|error| Failure::bad_input(error).about(path.display()))
}

/// Such as `.DS_Store`, and the `._photo.jpg` that macOS leaves on other systems' disks.
fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// A file counts if its name or its content says so. One that only has the name will be reported as damaged.
fn image_type(path: &Path, takes_text: bool) -> Option<FileType> {
    match FileType::of_name(path) {
        _ if path.is_dir() => None,
        Some(named) if named != FileType::Text || takes_text => Some(named),
        // Any zip archive begins as an X3P does.
        _ => FileType::of_file(path).ok().filter(|found| ![FileType::Text, FileType::X3p].contains(found)),
    }
}

fn result_name(input: &Path, file_type: FileType, format: Option<&str>) -> OsString {
    let (name, named) = (input.file_name().unwrap_or_default(), FileType::of_name(input));
    let own_format =
        FORMATS.into_iter().find(|format| FileType::of_name(format!("a.{format}")) == Some(file_type));
    let format = match (format, own_format) {
        (None, Some(_)) if named == Some(file_type) => return name.into(),
        (Some(format), _) | (None, Some(format)) => format,
        (None, None) if file_type.holds_images() => "png",
        (None, None) => "tif",
    };
    // Any other ending may tell files apart, as in scan.001 and scan.002.
    let mut stem = if named.is_some() { Path::new(name).with_extension("") } else { name.into() };
    if stem.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("ome")) {
        stem.set_extension("");
    }
    let mut name = stem.into_os_string();
    name.push(format!(".{format}"));
    name
}

/// An operation's refusal does not say which file it is about.
fn naming(input: &Path, failure: Failure) -> Failure {
    let input = input.display().to_string();
    if failure.message.starts_with(&input) { failure } else { failure.about(input) }
}

fn names(paths: &[PathBuf]) -> String {
    const SHOWN: usize = 5;
    let shown = paths.iter().take(SHOWN).map(|path| format!("{:?}", path.file_name().unwrap_or_default()));
    let more = if paths.len() > SHOWN { format!(" and {} more", paths.len() - SHOWN) } else { String::new() };
    Vec::from_iter(shown).join(", ") + &more
}
