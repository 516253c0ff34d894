//! Reading and writing, on files that the tests write themselves.

mod damaged;
mod images;
mod instruments;
mod lengths;
mod maker_samples;
mod makers;
mod outputs;
mod public_data;
mod samples;
mod text;
mod text_notes;
mod tiff_kinds;

use std::path::PathBuf;

use tempfile::TempDir;
use warpwright_io::{HeightMap, HeightMapOptions, Result};

const HOLE: f64 = f64::NAN;

/// A file that lasts as long as its folder.
fn saved(name: &str, bytes: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    (folder, path)
}

fn read_with(
    name: &str,
    bytes: impl AsRef<[u8]>,
    set: impl FnOnce(&mut HeightMapOptions),
) -> Result<HeightMap> {
    let mut options = HeightMapOptions::default();
    set(&mut options);
    let (_folder, path) = saved(name, bytes);
    HeightMap::read(path, &options)
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<HeightMap> {
    read_with(name, bytes, |_| {})
}

fn close(found: f64, expected: f64) -> bool {
    (found - expected).abs() <= 1e-6 * expected.abs() || found.is_nan() && expected.is_nan()
}

#[track_caller]
fn assert_heights(map: &HeightMap, columns: usize, expected: &[f64], unit: f64) {
    let found = map.to_f64().unwrap();
    assert_eq!((map.heights.shape().width, found.len()), (columns, expected.len()), "{found:?}");
    assert!(found.iter().zip(expected).all(|(&found, expected)| close(found, expected * unit)), "{found:?}");
}

#[track_caller]
fn assert_spacing(map: &HeightMap, x: f64, y: f64) {
    let spacing = map.spacing.unwrap();
    assert!(close(spacing.x, x) && close(spacing.y, y), "{spacing:?}");
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{message:?} lacks {cause:?}");
}

#[track_caller]
fn assert_noted(map: &HeightMap, words: &str) {
    assert!(map.notes.iter().any(|note| note.contains(words)), "{:?} lacks {words:?}", map.notes);
}

/// The same cases on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
