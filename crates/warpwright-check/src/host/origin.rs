//! Finds where in the project a source came from that was compiled from memory: a file, or a string within one.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

const SOURCE_EXTENSIONS: [&str; 10] = ["cu", "cuh", "py", "rs", "c", "cc", "cpp", "h", "hpp", "inc"];
/// Folders of other people's code, or of what a build has made.
const SKIPPED_FOLDERS: [&str; 4] = ["site-packages", "target", "node_modules", "__pycache__"];
/// The search ends here, in case the check was started far above the project.
const MOST_ENTRIES: usize = 20_000;
const LARGEST_SOURCE_BYTES: u64 = 1 << 20;

/// A file that holds a source, in one piece or several.
#[derive(Clone)]
pub struct Origin {
    pub file: PathBuf,
    /// For each line of the source that was found, from 0, how much further down it is in the file.
    pub offsets: BTreeMap<i64, i64>,
}

impl Origin {
    /// The file's line for one of the source's. One that was not found goes with the nearest that was.
    pub fn line(&self, line: u32) -> u32 {
        let line = i64::from(line);
        let nearest = self.offsets.iter().min_by_key(|&(found, _)| found.abs_diff(line - 1));
        (line + nearest.map_or(0, |(_, offset)| *offset)).max(1) as u32
    }
}

/// A source may be a template that the program fills in, or several strings that it joins, so it is enough that most
/// of its lines are there. Of equally good files, the first of the `likely` ones is taken, and then the nearest to
/// `folder`.
pub fn find_origin(source: &str, likely: &[PathBuf], folder: &Path) -> Option<Origin> {
    let mut places = HashMap::<_, Vec<_>>::new();
    for (line, number) in telling_lines(source) {
        places.entry(line).or_default().push(number);
    }
    let (mut best, mut most_found) = (None, telling_lines(source).count() / 2);
    for file in likely.iter().cloned().chain(sources_under(folder)) {
        let Ok(text) = fs::read_to_string(&file) else { continue };
        let mut places_by_offset = BTreeMap::<i64, Vec<i64>>::new();
        for (line, number) in telling_lines(&text) {
            for &place in places.get(&line).into_iter().flatten() {
                places_by_offset.entry(number - place).or_default().push(place);
            }
        }
        // A line belongs to the longest piece that has it. One line alone is chance, unless it is all there is.
        let mut pieces: Vec<_> = places_by_offset
            .into_iter()
            .rev()
            .filter(|(_, piece)| piece.len() >= places.len().min(2))
            .collect();
        pieces.sort_by_key(|(_, piece)| piece.len());
        let offsets: BTreeMap<_, _> = pieces
            .iter()
            .flat_map(|(offset, piece)| piece.iter().map(move |&place| (place, *offset)))
            .collect();
        if offsets.len() > most_found {
            most_found = offsets.len();
            best = Some(Origin { file, offsets });
        }
    }
    best
}

/// Lines with their numbers, less the characters that a string may have doubled or escaped.
fn telling_lines(text: &str) -> impl Iterator<Item = (String, i64)> {
    let bare = |line: &str| line.replace(|c: char| c.is_whitespace() || "{}%\\".contains(c), "");
    text.lines().map(bare).zip(0..).filter(|(line, _)| line.len() > 2)
}

fn sources_under(root: &Path) -> Vec<PathBuf> {
    let (mut folders, mut sources, mut seen) = (VecDeque::from([root.to_owned()]), Vec::new(), 0);
    while let Some(folder) = folders.pop_front().filter(|_| seen < MOST_ENTRIES) {
        let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
        entries.sort_by_key(fs::DirEntry::file_name);
        seen += entries.len();
        for entry in entries {
            let (Ok(facts), path) = (entry.metadata(), entry.path()) else { continue };
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_source =
                path.extension().is_some_and(|end| SOURCE_EXTENSIONS.iter().any(|known| end == *known));
            if facts.is_dir() && !name.starts_with('.') && !SKIPPED_FOLDERS.contains(&name.as_str()) {
                folders.push_back(path);
            } else if facts.is_file() && is_source && facts.len() <= LARGEST_SOURCE_BYTES {
                sources.push(path);
            }
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filled_in_template_is_found_in_its_string_and_not_in_a_near_copy() {
        let folder = tempfile::tempdir().unwrap();
        let template =
            "void f(int* x) {{\n  int i = threadIdx.x;\n  if (i <= {size})\n    x[i] = i %% 2;\n}}\n";
        fs::write(folder.path().join("a.py"), template.replace("x[i]", "x[i + 1]")).unwrap();
        fs::write(folder.path().join("b.py"), format!("import os\n\ncode = f'''\n{template}'''\n")).unwrap();
        let source = "void f(int* x) {\n  int i = threadIdx.x;\n  if (i <= 8)\n    x[i] = i % 2;\n}\n";
        let origin = find_origin(source, &[], folder.path()).unwrap();
        assert_eq!((origin.line(4), origin.file), (7, folder.path().join("b.py")));
        assert!(
            find_origin("void g() {\n  int i = threadIdx.x;\n  h(i);\n}\n", &[], folder.path()).is_none()
        );
    }

    #[test]
    fn each_of_several_joined_strings_has_its_own_lines() {
        let folder = tempfile::tempdir().unwrap();
        let (kernel, launcher) = ("void f(int* x) {\n  x[0] = 1;\n}\n", "void g() {\n  f(y);\n}\n");
        fs::write(folder.path().join("a.py"), format!("a = '''\n{launcher}'''\nb = '''\n{kernel}'''\n"))
            .unwrap();
        let origin =
            find_origin(&format!("#include <cuda.h>\n{kernel}{launcher}"), &[], folder.path()).unwrap();
        assert_eq!([3, 6].map(|line| origin.line(line)), [8, 3]);
    }
}
