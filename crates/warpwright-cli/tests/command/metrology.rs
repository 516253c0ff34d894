//! Parameters, preparation, folders and reports.

use std::f64::consts::{FRAC_2_PI, SQRT_2, TAU};

use warpwright_io::{HeightMap, Spacing};

use crate::*;

const AREAL: &str = "sdq sdr sal str std sk spk svk smrk1 smrk2 sdc vmp vmc vvc vvv";
const PROFILE: &str = "ra rq rz rt rp rv rsk rku rsm rdq rk rpk rvk pa pt wa wt";

/// Points 1 µm by 3 µm apart, with heights in µm from the column and the row.
fn save_map(folder: &Folder, name: &str, rows: usize, columns: usize, z: impl Fn(f64, f64) -> f64) {
    let heights =
        (0..rows * columns).map(|index| 1e-6 * z((index % columns) as f64, (index / columns) as f64));
    let heights = Image::from_vec(Shape::new(rows, columns, 1), heights.collect()).unwrap();
    HeightMap::new(heights, Spacing { x: 1e-6, y: 3e-6 }).write(folder.path(name)).unwrap().commit().unwrap();
}

fn wave(x: f64, _: f64) -> f64 {
    (TAU * x / 40.0).sin()
}

fn keys(figures: &Value) -> String {
    Vec::from_iter(figures.as_object().unwrap().keys().cloned()).join(" ")
}

#[test]
fn keys_are_added_only_on_request() {
    let folder = Folder::new();
    save_map(&folder, "wave.x3p", 12, 1200, wave);
    save_map(&folder, "trace.x3p", 1, 1200, wave);
    let (start, end) =
        ("file rows columns dx dy non_measured sa sq sz sp sv ssk sku", "xy_unit z_unit passes");
    for (flags, expected) in [
        ("wave.x3p", format!("{start} {end}")),
        ("wave.x3p --parameters all", format!("{start} {AREAL} {end} undefined")),
        ("wave.x3p --profiles rows", format!("{start} {PROFILE} {end} sections undefined")),
        (
            "trace.x3p --parameters all --outliers",
            format!("{start} {PROFILE} {end} outliers sections undefined"),
        ),
    ] {
        assert_eq!(keys(&folder.json(&format!("roughness {flags}"))), expected);
    }
}

#[test]
fn figures_are_in_metres_whatever_the_cutoff_is_counted_in() {
    let folder = Folder::new();
    save_map(&folder, "wave.x3p", 12, 1200, wave);
    for cutoff in ["0.2mm", "200px"] {
        let figures =
            folder.json(&format!("roughness wave.x3p --l-filter {cutoff} --parameters all --profiles rows"));
        let slope = TAU / 40.0 / SQRT_2;
        for (key, value) in [
            ("ra", FRAC_2_PI * 1e-6),
            ("rz", 2e-6),
            ("rsm", 40e-6),
            ("sal", 8.72e-6),
            ("sdq", slope),
            ("rdq", slope),
        ] {
            assert_near(&figures[key], value, 0.015);
        }
        assert!(figures["str"].is_null() && figures["undefined"]["str"].as_str().unwrap().contains("lay"));
    }
    let table = folder.run("roughness wave.x3p --parameters all --profiles rows");
    for line in
        ["RSm           40 µm\n", "Std           0°\n", " µm³/µm²\n", "Wt            - (there is no L-filter"]
    {
        assert!(table.contains(line), "{table}");
    }
}

#[test]
fn a_slope_needs_both_units() {
    let folder = Folder::new();
    save_map(&folder, "wave.npy", 12, 400, wave);
    let figures = |flags: &str| folder.json(&format!("roughness wave.npy --parameters all {flags}"));
    assert_eq!(keys(&figures("")["undefined"]), "sdq sdr sal str");
    assert_eq!(keys(&figures("--spacing 1um")["undefined"]), "sdq sdr str");
    assert_eq!(keys(&figures("--spacing 1um --z-unit m")["undefined"]), "str");
}

#[test]
fn a_crop_is_in_lengths_or_pixels() {
    let folder = Folder::new();
    save_map(&folder, "ramp.x3p", 20, 50, |x, y| x * x + 100.0 * y * y);
    save_map(&folder, "part.x3p", 15, 20, |x, y| (x + 10.0).powi(2) + 100.0 * (y + 5.0).powi(2));
    let expected = folder.json("roughness part.x3p");
    for crop in ["10px:30px,5px:20px", "'10 um : 0.03mm, 15um:'", "9.8um:30px,5px:60µm"] {
        let found = folder.json(&format!("roughness ramp.x3p --crop {crop}"));
        assert_eq!(
            ["rows", "columns", "sq"].map(|key| &found[key]),
            ["rows", "columns", "sq"].map(|key| &expected[key])
        );
    }
    assert_eq!(folder.json("roughness ramp.x3p --crop 0:7px,0um:3px")["columns"], 7);
    save_map(&folder, "column.npy", 20, 1, |_, y| y);
    assert_eq!(folder.json("roughness column.npy --crop :7px")["rows"], 7);

    folder.refuses("roughness ramp.x3p --crop 1um:51um", "ends at x = 50 µm");
    folder.refuses("roughness ramp.x3p --crop :,9px:9px", "no point along y");
    folder.refuses("roughness ramp.x3p --crop 1um,2um", "FROM:TO");
    folder.refuses("roughness ramp.x3p --crop 1:9", "no unit");
    folder.refuses("roughness column.npy --crop 1um:9um", "true spacing");
}

#[test]
fn outliers_are_counted() {
    let folder = Folder::new();
    save_map(&folder, "spiked.x3p", 12, 400, |x, y| if (x, y) == (77.0, 5.0) { 9.0 } else { wave(x, y) });
    let figures = folder.json("roughness spiked.x3p --outliers");
    assert!(figures["outliers"] == 1 && figures["non_measured"] == 1, "{figures}");
    assert_near(&figures["sz"], 2e-6, 1e-9);
    assert_eq!(folder.json("roughness spiked.x3p --outliers 500")["outliers"], 0);
    folder.refuses("roughness spiked.x3p --outliers 1", "from 2 up");
}

#[test]
fn a_folder_gives_a_row_for_each_file_and_no_formula() {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("=lot/inner")).unwrap();
    folder.write("=lot/a bad, \"odd\"\nname.sdf", "");
    folder.write("=lot/.DS_Store", "");
    save_map(&folder, "=lot/b.x3p", 12, 400, wave);
    save_map(&folder, "=lot/c.x3p", 1, 400, wave);
    let (text, messages) = folder.ends_with(2, "roughness =lot --parameters all");
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["file"][7..])),
        ["a bad, \"odd\"\nname.sdf", "b.x3p", "c.x3p"]
    );
    assert!(
        rows[0]["error"].ends_with("the file is empty")
            && rows[0]["sa"].is_empty()
            && rows[1]["error"].is_empty()
    );
    assert!(
        rows[1]["ra"].is_empty() && rows[1]["undefined"].starts_with("str: ") && rows[2]["sdq"].is_empty()
    );
    assert_near(&rows[2]["rz"].parse().unwrap(), 2e-6, 1e-9);
    assert!(rows.iter().flat_map(|row| row.values()).all(|cell| !cell.starts_with('=')), "{text}");
    assert!(messages.contains("inner: a folder inside a folder is left out"));

    let list: Value = serde_json::from_str(&folder.ends_with(2, "roughness =lot --json").0).unwrap();
    assert!(list[0]["error"].is_string() && list[2]["sa"].is_number());
    folder.refuses("roughness =lot/inner", "holds no files");
    folder.refuses("roughness =lot --report lot.html", "one input file");
}

#[test]
fn a_report_stands_alone_and_keeps_names_as_text() {
    let folder = Folder::new();
    save_map(&folder, "<script>&.x3p", 40, 1300, |x, y| if x == y { f64::NAN } else { wave(x, y) });
    let flags = "--crop 0px:1200px --outliers 7 --form 2 --l-filter 0.2mm --profiles rows --no-data 5";
    folder.run(&format!("roughness <script>&.x3p {flags} --report page.html"));
    let page = std::fs::read_to_string(folder.path("page.html")).unwrap();
    assert!(!page.contains("<script") && page.contains("&lt;script&gt;&amp;.x3p"));
    assert_eq!(page.matches("href=").count(), page.matches("href=\"data:image/png").count());
    assert_eq!(
        (page.matches("<svg").count(), page.matches("<image").count(), page.contains("src=")),
        (7, 2, false)
    );
    for text in [
        "1200 × 40",
        "from 7 deviations",
        "degree 2",
        "200 µm",
        "--no-data 5",
        ">40 µm<",
        "along the lay",
        "x (mm)",
    ] {
        assert!(page.contains(text), "{text}");
    }
    folder.refuses("roughness <script>&.x3p --report <script>&.x3p", "ends in .html");
    folder.refuses("roughness <script>&.x3p --report absent/page.html", "does not exist");
}

#[test]
fn any_heights_can_be_reported() {
    let folder = Folder::new();
    for (rows, columns, charts) in [(1, 1, 5), (1, 3000, 5), (9, 1, 5), (2, 2, 7), (3, 700, 7)] {
        for (offset, size) in [(0.0, 0.0), (7.0, 0.0), (1e9, 1e-6), (0.0, 1e-290), (0.0, 1e300)] {
            save_map(&folder, "odd.npy", rows, columns, |x, y| offset + size * (x + y).sin());
            folder.run("roughness odd.npy --report page.html");
            let page = std::fs::read_to_string(folder.path("page.html")).unwrap();
            assert!(
                page.matches("<svg").count() == charts && !page.contains("\nNaN\n"),
                "{rows}, {offset}, {size}"
            );
        }
    }
}

#[test]
#[ignore = "needs public files, in the folder that WARPWRIGHT_PUBLIC_DATA names"]
fn a_dektak_trace_gives_its_instruments_own_figures() {
    let root = std::env::var("WARPWRIGHT_PUBLIC_DATA").expect("WARPWRIGHT_PUBLIC_DATA names a folder");
    let flags = "--crop 468um:733um --form 1 --parameters all";
    let figures = Folder::new().json(&format!("roughness '{root}/instruments/dektak-1.csv' {flags}"));
    for (key, stated) in [("ra", 5.25e-9), ("rq", 11.43e-9), ("rsk", 6.96), ("rz", 49.17e-9)] {
        assert_near(&figures[key], stated, 0.001);
    }
}
