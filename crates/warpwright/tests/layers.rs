//! The folders of the library depend on each other in one direction, as docs/architecture.md says.

use std::path::{Path, PathBuf};

/// From the bottom up.
const LAYERS: [&str; 6] = ["simd", "gpu", "stage", "exec", "ops", "pipeline"];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.file_stem().unwrap() != "tests");
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn no_layer_uses_one_above_it() {
    for (index, layer) in LAYERS.iter().enumerate() {
        for path in sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer)) {
            let text = std::fs::read_to_string(&path).unwrap();
            for above in &LAYERS[index + 1..] {
                assert!(!text.contains(&format!("crate::{above}::")), "{} uses {above}", path.display());
            }
        }
    }
}
