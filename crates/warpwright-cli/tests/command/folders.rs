//! A folder as input and output.

use std::fs;

use warpwright_io::{HeightMap, Spacing};

use crate::*;

/// With images of these names in `in`, each of another size.
fn with_images(names: &[&str]) -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.path("in")).unwrap();
    for (index, name) in names.iter().enumerate() {
        let shape = Shape::new(6 + index, 9, 3);
        let values = Vec::from_iter((0..shape.values()).map(|place| (place * 7 + index) as u8));
        folder.save(&format!("in/{name}"), shape, &values);
    }
    folder
}

impl Folder {
    fn listing(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }
}

#[test]
fn each_result_is_that_of_the_file_alone() {
    let names = ["a.png", "b.JPG", "c.ome.tif", "d.npy", "e f.tiff"];
    let folder = with_images(&names);
    for (command, flags) in [
        ("blur", "--sigma 1.5"),
        ("pool", "--window 2 --threads 4"),
        ("color", "--to gray --threads 1"),
        ("pipeline", "'pool --window 2' 'blur --sigma 1' --device sim --threads 3"),
    ] {
        let output = format!("new/{command}");
        assert_eq!(folder.ends_with(0, &format!("{command} in {output} {flags}")), Default::default());
        assert_eq!(folder.listing(&output), names);
        for name in names {
            folder.run(&format!("{command} 'in/{name}' '{name}' {flags}"));
            assert!(folder.bytes(name) == folder.bytes(&format!("{output}/{name}")), "{command} {name}");
        }
    }
}

#[test]
fn bad_files_are_reported_and_the_rest_go_on() {
    let folder = with_images(&["a.png", "b.png", "c.png", "d.png"]);
    folder.write("in/a.png", &folder.bytes("in/a.png")[..40]);
    folder.write("in/empty.tif", "");
    fs::create_dir(folder.path("out")).unwrap();
    folder.write("out/a.png", "older");
    let (_, errors) = folder.ends_with(2, "pool in out --window 8");
    for expected in ["in/a.png: the file is cut", "in/empty.tif: the file is empty", "in/b.png: window"] {
        assert!(errors.contains(expected), "{errors}");
    }
    assert!(errors.ends_with("3 of 5 files failed; 2 written\n"), "{errors}");
    assert_eq!(folder.listing("out"), ["a.png", "c.png", "d.png"]);
    assert_eq!(folder.bytes("out/a.png"), b"older");
}

#[test]
fn what_is_no_image_is_passed_over_with_a_note() {
    let folder = with_images(&["a.png"]);
    fs::create_dir(folder.path("in/more.png")).unwrap();
    folder.write("in/notes.txt", "1 2 3 4\n5 6 7 9\n");
    folder.write("in/sheet.xlsx", "PK\x03\x04");
    folder.write("in/._a.png", "\0\x05\x16\x07");
    let (_, notes) = folder.ends_with(0, "blur in in/out --sigma 1");
    assert!(notes.ends_with("no images: \"more.png\", \"notes.txt\", \"sheet.xlsx\"\n"), "{notes}");
    assert_eq!(folder.listing("in/out"), ["a.png"]);
    folder.run("blur in maps --sigma 1 --text-layout matrix");
    assert_eq!(folder.listing("maps"), ["a.png", "notes.tif"]);
}

#[test]
fn a_result_changes_its_type_on_request_or_if_it_must() {
    let folder = with_images(&["a.1.png", "b.ome.tif"]);
    folder.write("in/c.pgm", "P2 2 1 255 7 9");
    folder.write("in/frame.001", folder.bytes("in/b.ome.tif"));
    for (output, flags, expected) in [
        ("same", "--compress lzw", ["a.1.png", "b.ome.tif", "c.png", "frame.001.tif"]),
        ("arrays", "--format npy", ["a.1.npy", "b.npy", "c.npy", "frame.001.npy"]),
        ("ome", "--format ome.tif", ["a.1.ome.tif", "b.ome.tif", "c.ome.tif", "frame.001.ome.tif"]),
    ] {
        folder.run(&format!("blur in {output} --sigma 0 {flags}"));
        assert_eq!(folder.listing(output), expected);
        assert_eq!(folder.values::<u8>(&format!("{output}/{}", expected[2])), [7, 9]);
    }
}

#[test]
fn in_place_no_result_replaces_another_input() {
    let folder = with_images(&["a.png"]);
    folder.write("in/a.pgm", "P2 2 2 255 1 2 3 4");
    std::os::unix::fs::symlink("a.png", folder.path("in/link.png")).unwrap();
    folder.refuses("pool in in --window 2", "in/a.pgm: its result in/a.png would replace that of in/a.png");
    assert_eq!(folder.load("in/a.png").shape(), Shape::new(3, 4, 3));
}

#[test]
fn wrong_usage_is_refused_once_and_writes_nothing() {
    let folder = with_images(&["a.png", "b.png"]);
    fs::create_dir(folder.path("empty")).unwrap();
    for (line, cause) in [
        ("blur in out.tif --sigma 1", "must be one too"),
        ("blur empty out --sigma 1", "holds no images"),
        ("blur in out --sigma -1", "sigma"),
        ("pipeline in out 'blur --sigma -1'", "sigma"),
        ("blur in out --sigma 1 --compress lzw", "--format tif"),
        ("blur in/a.png out.png --sigma 1 --format tif", "for a folder"),
    ] {
        let (_, errors) = folder.ends_with(2, line);
        assert!(errors.contains(cause) && errors.matches("error:").count() == 1, "{line}: {errors}");
    }
    assert_eq!(folder.listing(""), ["empty", "in"]);
}

#[test]
fn regress_takes_folders_for_all_its_outputs() {
    let folder = with_images(&[]);
    for name in ["in/a.x3p", "in/b.sdf"] {
        let heights = Vec::from_iter((0..120).map(|place| f64::from(place * place % 17) * 1e-6));
        let heights = Image::from_vec(Shape::new(10, 12, 1), heights).unwrap();
        let map = HeightMap::new(heights, Spacing { x: 1e-6, y: 1e-6 });
        map.write(folder.path(name)).unwrap().commit().unwrap();
    }
    folder.run("regress in mean --cutoff 5um --residual rest --plot plots");
    assert_eq!(folder.listing("plots"), ["a.x3p.png", "b.sdf.png"]);
    folder.run("regress in/b.sdf mean.sdf --cutoff 5um --residual rest.sdf");
    folder.run("compare mean.sdf mean/b.sdf");
    folder.run("compare rest.sdf rest/b.sdf");
}
