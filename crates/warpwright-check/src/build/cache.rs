//! Keeps compiled sources between checks.
//!
//! An entry is one file, named by the compilers and their arguments. It lists every file that they read, and is used
//! only while those have the same contents. Entries are replaced whole, so checks may run side by side, and any that
//! cannot be read or written only costs a compilation.

use std::cmp::Reverse;
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::Hash;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::flags::Flags;

/// Past this size, the entries that were used longest ago are removed. A small program takes about 300 KB.
const MOST_BYTES: u64 = 512 << 20;
/// Stands for the build's scratch folder, whose name differs every time.
const SCRATCH: &str = "<scratch>";
const NVCC_VARIABLES: [&str; 3] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"];

/// What one source compiles to.
pub struct Compiled {
    pub object: Vec<u8>,
    /// The optimised build of a `.cu` file; empty for any other.
    pub ptx: String,
    pub ptxas_log: String,
}

/// The files that each build of a source read, one on a line.
pub struct Inputs {
    pub checked: String,
    pub optimized: String,
}

impl Inputs {
    /// From the rule that `nvcc -M` writes.
    pub fn list(rule: &str) -> String {
        let files = rule.split_once(" : ").map_or("", |(_, files)| files).lines();
        files.map(|line| line.trim_end_matches('\\').trim().replace("\\ ", " ") + "\n").collect()
    }

    fn files(&self) -> impl Iterator<Item = &str> {
        self.checked.lines().chain(self.optimized.lines())
    }

    fn fingerprint(&self) -> Option<[u8; 16]> {
        let mut hasher = Xxh3::new();
        for file in self.files() {
            fs::read(file).ok()?.hash(&mut hasher);
        }
        Some(hasher.digest128().to_le_bytes())
    }
}

pub struct Cache {
    folder: PathBuf,
    scratch: String,
    /// Of the compilers and their environment.
    tools: Xxh3,
}

impl Cache {
    pub fn open(folder: &Path, scratch: &Path, nvcc: &Path, flags: &Flags) -> Option<Self> {
        fs::create_dir_all(folder).ok()?;
        let named = flags.host_compiler.clone().or_else(|| env::var_os("NVCC_CCBIN").map(PathBuf::from));
        let host = named.map_or("gcc".into(), |path| if path.is_dir() { path.join("gcc") } else { path });
        let on_path =
            env::split_paths(&env::var_os("PATH")?).map(|at| at.join(&host)).find(|path| path.is_file());
        let nvcc = nvcc.canonicalize().ok()?;
        let parts = ["nvcc", "nvcc.profile", "cudafe++", "ptxas", "../nvvm/bin/cicc"]
            .map(|name| nvcc.with_file_name(name));

        let mut tools = Xxh3::new();
        for tool in parts.into_iter().chain([on_path.unwrap_or(host)]) {
            let stamp = fs::metadata(&tool).ok().map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
            (tool.canonicalize().ok(), stamp).hash(&mut tools);
        }
        (env!("CARGO_PKG_VERSION"), NVCC_VARIABLES.map(env::var_os)).hash(&mut tools);
        Some(Cache { folder: folder.to_owned(), scratch: scratch.to_str()?.to_owned(), tools })
    }

    /// What these commands made before, if no file that they read has changed.
    pub fn load(&self, commands: &[Command]) -> Option<(Compiled, Inputs)> {
        let path = self.entry(commands);
        let bytes = fs::read(&path).ok()?;
        let [checked, optimized, fingerprint, object, ptx, ptxas_log] = unpack(&bytes)?;
        let text = |part| String::from_utf8_lossy(part).into_owned();
        let list = |part| text(part).replace(SCRATCH, &self.scratch);
        let inputs = Inputs { checked: list(checked), optimized: list(optimized) };
        if inputs.fingerprint()? != fingerprint {
            return None;
        }
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some((Compiled { object: object.to_vec(), ptx: text(ptx), ptxas_log: text(ptxas_log) }, inputs))
    }

    /// Keeps what these commands made, unless a file was edited after they `started`.
    pub fn store(&self, commands: &[Command], compiled: &Compiled, inputs: &Inputs, started: SystemTime) {
        let Some(fingerprint) = inputs.fingerprint().filter(|_| !inputs.checked.is_empty()) else { return };
        let is_settled =
            |file| fs::metadata(file).and_then(|file| file.modified()).is_ok_and(|at| at <= started);
        if !inputs.files().all(is_settled) {
            return;
        }
        let [checked, optimized] =
            [&inputs.checked, &inputs.optimized].map(|list| list.replace(&self.scratch, SCRATCH));
        let Compiled { object, ptx, ptxas_log } = compiled;
        let bytes = pack([
            checked.as_ref(),
            optimized.as_ref(),
            &fingerprint,
            object,
            ptx.as_ref(),
            ptxas_log.as_ref(),
        ]);
        if let Ok(mut draft) = tempfile::NamedTempFile::new_in(&self.folder)
            && draft.write_all(&bytes).is_ok()
        {
            let _ = draft.persist(self.entry(commands));
        }
        trim(&self.folder, MOST_BYTES);
    }

    fn entry(&self, commands: &[Command]) -> PathBuf {
        let mut key = self.tools.clone();
        for argument in commands.iter().flat_map(Command::get_args).map(OsStr::to_string_lossy) {
            let general = argument.replace(&self.scratch, SCRATCH);
            general.hash(&mut key);
            // An argument may name a file of further options, which no list of headers has. The debug information
            // holds each source's whole path.
            for file in argument.split(['=', ',', '@']).map(Path::new).filter(|path| path.is_file()) {
                let place = file.is_relative().then(|| env::current_dir().ok());
                (place, fs::read(file).ok()).hash(&mut key);
            }
        }
        self.folder.join(format!("{:032x}", key.digest128()))
    }
}

/// Each part after its length, and at the end a checksum.
fn pack(parts: [&[u8]; 6]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend((part.len() as u64).to_le_bytes());
        bytes.extend(part);
    }
    bytes.extend(xxh3_128(&bytes).to_le_bytes());
    bytes
}

fn unpack(bytes: &[u8]) -> Option<[&[u8]; 6]> {
    let (mut rest, _) =
        bytes.split_last_chunk().filter(|(body, sum)| xxh3_128(body).to_le_bytes() == **sum)?;
    let mut parts = [&[][..]; 6];
    for part in &mut parts {
        let (length, tail) = rest.split_first_chunk()?;
        (*part, rest) = tail.split_at_checked(u64::from_le_bytes(*length) as usize)?;
    }
    Some(parts)
}

fn trim(folder: &Path, most_bytes: u64) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> =
        entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
    entries.sort_by_key(|(file, _)| Reverse(file.modified().ok()));
    let mut total = 0;
    for (file, path) in entries {
        total += file.len();
        if total > most_bytes {
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_damaged_entry_is_not_read() {
        let parts: [&[u8]; 6] = [b"a.cu\n", b"", b"hash", b"\0\x7fELF", b"ptx", b"log"];
        let mut bytes = pack(parts);
        assert_eq!(unpack(&bytes), Some(parts));
        assert_eq!(unpack(&bytes[..bytes.len() - 1]), None);
        bytes[9] ^= 1;
        assert_eq!(unpack(&bytes), None);
    }

    #[test]
    fn the_entries_used_longest_ago_make_room() {
        let folder = tempfile::tempdir().unwrap();
        for (name, age) in [("old", 30), ("new", 10), ("middle", 20)] {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        trim(folder.path(), 250);
        assert_eq!(
            ["old", "middle", "new"].map(|name| folder.path().join(name).exists()),
            [false, true, true]
        );
    }
}
