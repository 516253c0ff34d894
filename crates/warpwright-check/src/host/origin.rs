//! Finds where in the project a source came from that was compiled from memory: a file, or a string within one.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

const SOURCE_EXTENSIONS: [&str; 10] = ["cu", "cuh", "py", "rs", "c", "cc", "cpp", "h", "hpp", "inc"];
/// Folders of other people's code, or of what a build has made.
const SKIPPED_FOLDERS: [&str; 4] = ["site-packages", "target", "node_modules", "__pycache__"];
/// The search ends here, in case the check was started far above the project.
const MOST_ENTRIES: usize = 20_000;
const LARGEST_SOURCE_BYTES: u64 = 1 << 20;

/// A file that holds a source, and how many of its lines come before the source's.
pub struct Origin {
    pub file: PathBuf,
    pub offset: i64,
}

/// A source may be a template that the program fills in, so it is enough that most of its lines are there, in their
/// places. Of equally good files, the first of the `likely` ones is taken, and then the nearest to `folder`.
pub fn find_origin(source: &str, likely: &[PathBuf], folder: &Path) -> Option<Origin> {
    let mut places = HashMap::<_, Vec<_>>::new();
    for (line, number) in telling_lines(source) {
        places.entry(line).or_default().push(number);
    }
    let (mut best, mut most_votes) = (None, telling_lines(source).count() / 2);
    for file in likely.iter().cloned().chain(sources_under(folder)) {
        let Ok(text) = fs::read_to_string(&file) else { continue };
        let mut votes = HashMap::<i64, usize>::new();
        for (line, number) in telling_lines(&text) {
            for place in places.get(&line).into_iter().flatten() {
                *votes.entry(number - place).or_default() += 1;
            }
        }
        let winner = votes.into_iter().max_by_key(|&(offset, votes)| (votes, -offset));
        if let Some((offset, votes)) = winner.filter(|&(_, votes)| votes > most_votes) {
            (best, most_votes) = (Some(Origin { file, offset }), votes);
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
        assert_eq!((origin.file, origin.offset), (folder.path().join("b.py"), 3));
        assert!(
            find_origin("void g() {\n  int i = threadIdx.x;\n  h(i);\n}\n", &[], folder.path()).is_none()
        );
    }
}
