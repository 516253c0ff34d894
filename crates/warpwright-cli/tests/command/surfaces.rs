use std::f64::consts::{PI, SQRT_2, TAU};

use warpwright_io::{HeightMap, Spacing};

use crate::*;

const SPACING: Spacing = Spacing { x: 2e-6, y: 5e-6 };

/// With `wave.x3p`: 400 by 6 points of a sine along x, 1 µm high and 40 µm (20 px) long, with one hole on its axis.
fn with_wave() -> Folder {
    let folder = Folder::new();
    let mut heights: Vec<f64> = (0..2400).map(|index| 1e-6 * (TAU * f64::from(index) / 20.0).sin()).collect();
    heights[0] = f64::NAN;
    let map = HeightMap::new(Image::from_vec(Shape::new(6, 400, 1), heights).unwrap(), SPACING);
    for name in ["wave.x3p", "wave.npy"] {
        map.write(folder.path(name)).unwrap().commit().unwrap();
    }
    folder
}

fn read(folder: &Folder, name: &str) -> HeightMap {
    HeightMap::read(folder.path(name), &Default::default()).unwrap()
}

#[test]
fn every_way_to_give_the_cutoff_passes_half_of_its_wavelength() {
    let folder = with_wave();
    let width_px = 2.0 * (20.0 * 0.187_390_625f64).powi(2);
    for flags in [
        "wave.x3p mean.sdf --cutoff 40um".to_owned(),
        "wave.x3p mean.sdf --cutoff 0.04mm --order 2".to_owned(),
        "wave.x3p mean.sdf --cutoff 20px --order 0".to_owned(),
        "wave.npy mean.sdf --cutoff 40µm --spacing 2um,5um --z-unit m".to_owned(),
        format!("wave.x3p mean.sdf --widths {width_px},1"),
        format!("wave.x3p mean.sdf --widths {},1 --widths-unit um", 4.0 * width_px),
    ] {
        folder.run(&format!("regress {flags} --residual rest.x3p"));
        for map in [read(&folder, "mean.sdf"), read(&folder, "rest.x3p")] {
            let heights = map.to_f64().unwrap();
            assert!(heights[0].is_nan() && (heights[3 * 400 + 205] / 0.5e-6 - 1.0).abs() < 1e-3, "{flags}");
            assert_eq!(map.spacing, Some(SPACING));
        }
    }
}

#[test]
fn robust_passes_are_reported_and_holes_filled_on_request() {
    let folder = with_wave();
    let (_, notes) =
        folder.ends_with(0, "regress wave.x3p mean.gsf --cutoff 100um --robust --passes 3 --fill");
    assert!(notes.contains("3 passes") && notes.contains("GSF holds f32"), "{notes}");
    assert!(read(&folder, "mean.gsf").to_f64().unwrap()[0].is_finite());
}

#[test]
fn a_cutoff_longer_than_the_field_gets_a_note() {
    let folder = with_wave();
    for (line, noted) in [
        ("regress wave.x3p mean.x3p --cutoff 0.9mm", true),
        ("roughness wave.npy --l-filter 401px", true),
        ("roughness wave.x3p --l-filter 0.7mm", false),
    ] {
        assert_eq!(folder.ends_with(0, line).1.contains("longer than the field"), noted, "{line}");
    }
}

#[test]
fn a_length_is_never_guessed() {
    let folder = with_wave();
    folder.write("points.xyz", "0 0 1\n1 0 2\n0 1 3\n1 1 4\n");
    folder.refuses("regress wave.npy mean.npy --cutoff 40um", "--spacing");
    folder.refuses("regress wave.npy mean.npy --cutoff 40", "no unit");
    folder.refuses("regress wave.npy mean.x3p --cutoff 9px --spacing 1um", "--z-unit");
    folder.refuses("roughness points.xyz --l-filter 1mm", "--xy-unit");
    folder.refuses("roughness wave.x3p --s-filter 3px --l-filter 1mm", "not square");
    let bare = folder.json("roughness points.xyz");
    assert!(bare["z_unit"].is_null() && bare["xy_unit"].is_null());
    let named = folder.json("roughness points.xyz --xy-unit mm --z-unit um");
    assert_near(&named["sa"], 1e-6, 1e-9);
    assert_near(&named["dy"], 1e-3, 1e-9);
}

#[test]
fn roughness_of_a_sine() {
    let folder = with_wave();
    let figures = folder.json("roughness wave.x3p");
    let expected =
        [("rows", 6.0), ("columns", 400.0), ("dx", 2e-6), ("dy", 5e-6), ("non_measured", 1.0), ("sku", 1.5)];
    let heights = [("sa", 2.0 / PI), ("sq", 1.0 / SQRT_2), ("sz", 2.0), ("sp", 1.0), ("sv", 1.0)]
        .map(|(key, um)| (key, um * 1e-6));
    expected.into_iter().chain(heights).for_each(|(key, value)| assert_near(&figures[key], value, 0.01));
    for flags in ["--s-filter 40um --form 1", "--l-filter 20px --surface rest.npy"] {
        assert_near(&folder.json(&format!("roughness wave.x3p {flags}"))["sq"], 0.5e-6 / SQRT_2, 0.04);
    }
    assert_near(&folder.json("stats rest.npy --skip-nan")["std"], 0.5e-6 / SQRT_2, 0.04);
    assert!(folder.run("roughness wave.x3p").contains("Sz            2 µm\n"));
}

#[test]
fn many_files_get_a_row_each_though_one_is_bad() {
    let folder = with_wave();
    folder.write("=a,b.txt", "1 2 3 4\n");
    folder.write("empty.sdf", "");
    let (csv, errors) = folder.ends_with(2, "roughness wave.x3p empty.sdf =a,b.txt --csv");
    let lines: Vec<&str> = csv.lines().collect();
    assert!(
        lines[0].starts_with("file,rows,columns,dx,dy,non_measured,sa,")
            && lines[1].starts_with("wave.x3p,6,400,")
    );
    assert!(
        lines[2].starts_with("\"./=a,b.txt\",1,4,,,0,1.0,")
            && errors.contains("empty.sdf: the file is empty"),
        "{csv}"
    );
    assert_eq!(folder.json("roughness wave.x3p wave.npy")[1]["file"], "wave.npy");
    assert_eq!(folder.run("roughness wave.x3p wave.npy").lines().count(), 3);
}

#[test]
fn the_plot_is_neither_transposed_nor_flipped() {
    let folder = Folder::new();
    // Twice as wide as it is tall, by its pixels' shape, and high in the corner where x is large and y is small.
    let heights: Vec<f32> = (0..1600).map(|index| f32::from(index % 40 >= 30 && index / 40 < 10)).collect();
    folder.save("corner.npy", Shape::new(40, 40, 1), &heights);
    folder.run("regress corner.npy mean.npy --cutoff 10px --spacing 2um,1um --plot plot.png");
    let (width, pixels) = (folder.load("plot.png").shape().width, folder.values::<u8>("plot.png"));
    // The first of each colour in reading order, in the left third, is a corner of the measured map's patches.
    let places = |color: [u8; 3]| {
        let found = pixels
            .chunks(3)
            .enumerate()
            .filter(|&(index, pixel)| pixel == color && index % width < width / 3);
        found.map(|(index, _)| (index / width, index % width)).collect::<Vec<_>>()
    };
    let (low, high) = (places([60, 10, 85]), places([250, 230, 40]));
    let top_row = |places: &[(usize, usize)]| places.iter().filter(|place| place.0 == low[0].0).count();
    assert_eq!((top_row(&high), top_row(&low), high[0].1 - low[0].1), (105, 315, 315));
    assert!((50..=54).contains(&high.iter().filter(|place| place.1 == high[0].1).count()));
}

#[test]
fn profiles_and_flat_surfaces_can_be_plotted() {
    let folder = Folder::new();
    for shape in [Shape::new(1, 12, 1), Shape::new(12, 1, 1), Shape::new(3, 4, 1)] {
        folder.save("flat.npy", shape, &[7f32; 12]);
        folder.run("regress flat.npy mean.npy --cutoff 5px --plot plot.png");
        assert_eq!(folder.values::<f32>("mean.npy"), [7.0; 12]);
        assert_eq!(folder.load("plot.png").shape().channels, 3);
    }
}
