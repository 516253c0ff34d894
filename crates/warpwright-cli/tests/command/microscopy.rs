//! Stacks as ImageJ and tifffile save them.

use std::path::Path;

use warpwright_io::{DescribedImage, HeightMap, ReadOptions, Spacing, read_image};

use crate::*;

/// A folder with a copy of each sample.
pub fn samples() -> Folder {
    let folder = Folder::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/microscopy").read_dir().unwrap() {
        let entry = entry.unwrap();
        std::fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
    }
    folder
}

impl Folder {
    pub fn described(&self, name: &str) -> DescribedImage<'static> {
        read_image(self.path(name), &ReadOptions::default()).unwrap()
    }

    /// Such as "Z5 Y48 X64".
    pub fn axes(&self, name: &str) -> String {
        let image = self.described(name);
        let axes = image.description.axes(image.pixels.shape());
        axes.iter().map(|(letter, length)| format!("{letter}{length}")).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn notes(&self, line: &str) -> String {
        self.ends_with(0, line).1
    }
}

#[test]
fn each_sample_has_its_axes_and_its_stored_values() {
    let folder = samples();
    // The sums are tifffile's.
    for (name, axes, sum) in [
        ("b12.tif", "Y48 X64", 613_486),
        ("green8.tif", "Z5 Y48 X64", 376_567),
        ("hyper16.tif", "T3 Z5 C2 Y48 X64", 8_020_017),
        ("ij_one_ifd.tif", "T3 Z5 C2 Y48 X64", 152_060_787),
        ("invlut16.tif", "Y48 X64", 44_603),
        ("mask_bool.tif", "Y48 X64", 1_485),
        ("pyramid.ome.tif", "C2 Y48 X64", 1_536_032),
        ("signed16.tif", "Y48 X64", 100_707_899),
        ("two_positions.ome.tif", "Z5 C2 Y48 X64", 19_964_717),
        ("with_label.ome.tif", "Z5 C2 Y48 X64", 19_964_717),
        ("zstd.ome.tif", "T3 Z5 C2 Y48 X64", 152_060_787),
    ] {
        assert_eq!(folder.axes(name), axes, "{name}");
        assert_eq!(folder.json(&format!("stats {name}"))["sum"], sum, "{name}");
    }
}

#[test]
fn a_stack_with_one_directory_survives_being_blurred_in_place() {
    let folder = samples();
    let before = folder.values::<u16>("ij_one_ifd.tif");
    folder.run("blur ij_one_ifd.tif ij_one_ifd.tif --sigma 0");
    assert_eq!(folder.axes("ij_one_ifd.tif"), "T3 Z5 C2 Y48 X64");
    assert_eq!(folder.values::<u16>("ij_one_ifd.tif"), before);
}

#[test]
fn such_a_stack_is_refused_when_it_is_cut() {
    let folder = samples();
    folder.write("cut.tif", &std::fs::read(folder.path("ij_one_ifd.tif")).unwrap()[..100_000]);
    folder.refuses("stats cut.tif", "holds 16 of its 30 planes");
}

#[test]
fn statistics_follow_the_channel_axis() {
    let folder = samples();
    let report = folder.json("stats hyper16.tif --per-channel --histogram 4");
    let channels = report["channels"].as_array().unwrap();
    assert_eq!(channels.len(), 2);
    let values = folder.values::<u16>("hyper16.tif");
    for (index, (channel, mean)) in channels.iter().zip([84.53, 89.52]).enumerate() {
        assert_near(&channel["mean"], mean, 1e-4);
        let counts = channel["histogram"]["counts"].as_array().unwrap();
        assert_eq!(counts.iter().map(|count| count.as_u64().unwrap()).sum::<u64>(), 15 * 48 * 64);
        let [image, row, column] =
            ["image", "row", "column"].map(|key| channel["max_position"][key].as_u64().unwrap() as usize);
        assert_eq!((image % 2, &channel["max"]), (index, &values[(image * 48 + row) * 64 + column].into()));
    }
}

#[test]
fn pooling_keeps_the_axes_and_widens_the_pixels() {
    let folder = samples();
    for (line, output, axes, [x, y]) in [
        ("pool hyper16.tif a.tif --window 2", "a.tif", "Y24 X32", [0.216e-6, 0.216e-6]),
        (
            "pool hyper16.tif b.ome.tif --window 3 --stride 1x2 --compress zstd",
            "b.ome.tif",
            "Y46 X31",
            [0.216e-6, 0.108e-6],
        ),
        (
            "pipeline zstd.ome.tif c.tif 'pool --window 2' 'blur --sigma 1' 'pool --window 2'",
            "c.tif",
            "Y12 X16",
            [0.432e-6, 0.432e-6],
        ),
        ("regress zstd.ome.tif d.tif --cutoff 1um --compress lzw", "d.tif", "Y48 X64", [0.108e-6, 0.108e-6]),
    ] {
        assert_eq!(folder.notes(line), "");
        assert_eq!(folder.axes(output), format!("T3 Z5 C2 {axes}"));
        let description = folder.described(output).description;
        assert_eq!(['X', 'Y', 'Z'].map(|axis| description.spacing(axis).unwrap()), [x, y, 0.3e-6], "{line}");
    }
}

#[test]
fn an_array_gets_the_planes_as_a_batch_and_a_note() {
    let folder = samples();
    assert!(folder.notes("blur hyper16.tif a.npy --sigma 1").contains("the axes; the pixel size"));
    assert_eq!(folder.load("a.npy").shape(), Shape::new(48, 64, 1).with_batch(30));
}

#[test]
fn the_first_series_is_read_with_a_note_and_any_on_request() {
    let folder = samples();
    assert!(folder.notes("stats two_positions.ome.tif").contains("2 series"));
    assert_eq!(folder.notes("blur with_label.ome.tif label.png --sigma 1 --series 1"), "");
    assert_eq!(folder.axes("label.png"), "Y8 X8");
    folder.refuses("stats two_positions.ome.tif --series 2", "no series 2");
    folder.refuses("stats label.png --series 1", "no series 1");
}

#[test]
fn a_file_that_was_read_in_part_is_not_overwritten() {
    let folder = samples();
    std::os::unix::fs::symlink("pyramid.ome.tif", folder.path("link.tif")).unwrap();
    for (name, line) in [
        ("two_positions.ome.tif", "blur two_positions.ome.tif ./two_positions.ome.tif --sigma 1 --series 1"),
        (
            "with_label.ome.tif",
            "regress with_label.ome.tif mean.tif --cutoff 8px --residual with_label.ome.tif",
        ),
        ("pyramid.ome.tif", "pool pyramid.ome.tif link.tif --window 2"),
    ] {
        let before = std::fs::read(folder.path(name)).unwrap();
        folder.refuses(line, "would lose what was not read");
        assert!(std::fs::read(folder.path(name)).unwrap() == before, "{line}");
    }
}

#[test]
fn a_calibration_of_the_values_follows_only_where_it_still_holds() {
    let folder = samples();
    let has_offset = |name| folder.described(name).notes.iter().any(|note| note.contains("-32768"));
    folder.run("blur signed16.tif soft.tif --sigma 1");
    assert!(has_offset("soft.tif"));
    for line in
        ["convolve signed16.tif other.tif --rows 1,1", "blur signed16.tif other.tif --sigma 1 --dtype f32"]
    {
        assert!(folder.notes(line).contains("calibration of the values"), "{line}");
        assert!(!has_offset("other.tif"), "{line}");
    }
}

#[test]
fn gray_with_alpha_converts_to_colour() {
    let folder = Folder::new();
    folder.save("a.png", Shape::new(1, 2, 2), &[10u8, 200, 30, 100]);
    for (flags, expected, drops_alpha) in [
        ("--to rgb", &[10u8, 10, 10, 30, 30, 30][..], true),
        ("--from gray --to rgb", &[10, 10, 10, 30, 30, 30], true),
        ("--to gray", &[10, 30], true),
        ("--to rgba", &[10, 10, 10, 200, 30, 30, 30, 100], false),
    ] {
        let notes = folder.notes(&format!("color a.png b.png {flags}"));
        assert_eq!(
            (&folder.values::<u8>("b.png")[..], notes.contains("alpha")),
            (expected, drops_alpha),
            "{flags}"
        );
    }
}

#[test]
fn pooling_a_height_map_widens_its_spacing() {
    let folder = Folder::new();
    let heights = Image::from_vec(Shape::new(6, 4, 1), vec![1e-6; 24]).unwrap();
    HeightMap::new(heights, Spacing { x: 2e-6, y: 1e-6 })
        .write(folder.path("a.x3p"))
        .unwrap()
        .commit()
        .unwrap();
    for output in ["b.x3p", "b.tif"] {
        assert_eq!(folder.notes(&format!("pool a.x3p {output} --window 3x2")), "");
        let Spacing { x, y } =
            HeightMap::read(folder.path(output), &Default::default()).unwrap().spacing.unwrap();
        assert!((x - 4e-6).abs() < 1e-18 && (y - 3e-6).abs() < 1e-18, "{output}: {x} by {y}");
    }
}

#[test]
fn only_a_tiff_is_compressed() {
    let folder = samples();
    folder.refuses("blur b12.tif a.png --sigma 1 --compress lzw", "only a TIFF");
    folder.refuses("blur b12.tif a.tif --sigma 1 --compress rar", "deflate");
}
