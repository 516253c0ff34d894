//! An output appears whole or not at all.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use warpwright::{DType, Format, Shape};
use warpwright_io::{Draft, ImageWriter};

use crate::*;

#[test]
fn an_abandoned_output_leaves_the_old_file_and_nothing_else() {
    let (folder, path) = saved("a.npy", "old");
    drop(Draft::with_bytes(&path, b"new").unwrap());
    let writer = ImageWriter::create(&path, Format::new(Shape::new(2, 2, 1), DType::U8), Default::default());
    assert_refused(writer.unwrap().finish(), "0 of its 2 rows");
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn replacing_a_file_keeps_its_permissions_and_the_links_to_it() {
    let (folder, path) = saved("a", "old");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    let link = folder.path().join("link");
    symlink(&path, &link).unwrap();
    Draft::with_bytes(&link, b"new").unwrap().commit().unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"new");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(link.is_symlink());
}

#[test]
fn impossible_places_are_refused_at_the_start() {
    let folder = TempDir::new().unwrap();
    assert_refused(Draft::create(folder.path()), "not a regular file");
    assert_refused(Draft::create(folder.path().join("absent/a.npy")), "does not exist");
}
