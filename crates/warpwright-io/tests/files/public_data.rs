//! Files from real instruments, against the figures that other readers give for them.
//!
//! The files are not in the repository. Name their folder in `WARPWRIGHT_PUBLIC_DATA`, and run the ignored tests.

use std::path::Path;

use crate::*;

#[test]
#[ignore = "needs public files, in the folder that WARPWRIGHT_PUBLIC_DATA names"]
fn exchange_formats_give_the_published_figures() {
    check_folder("surfaces");
}

#[test]
#[ignore = "needs public files, in the folder that WARPWRIGHT_PUBLIC_DATA names"]
fn makers_formats_give_the_published_figures() {
    check_folder("instruments");
}

fn check_folder(name: &str) {
    let root = std::env::var_os("WARPWRIGHT_PUBLIC_DATA").expect("WARPWRIGHT_PUBLIC_DATA names a folder");
    let folder = Path::new(&root).join(name);
    let expected = std::fs::read(folder.join("expected.json")).expect("the folder holds expected.json");
    let expected: serde_json::Value = serde_json::from_slice(&expected).unwrap();
    // For the one file without units.
    let mut options = HeightMapOptions::default();
    (options.xy_unit, options.z_unit) = ("mm".parse().ok(), "um".parse().ok());
    for file in expected["files"].as_array().unwrap() {
        let map = HeightMap::read(folder.join(file["file"].as_str().unwrap()), &options).unwrap();
        let (shape, spacing, heights) = (map.heights.shape(), map.spacing.unwrap(), map.to_f64().unwrap());
        let measured: Vec<f64> = heights.iter().copied().filter(|z| !z.is_nan()).collect();
        let average =
            |of: &dyn Fn(f64) -> f64| measured.iter().map(|&z| of(z)).sum::<f64>() / measured.len() as f64;
        let mean = average(&|z| z);
        let probe = |key: &str| file["probe"][key].as_u64().unwrap_or(0) as usize;
        for (key, found) in [
            ("/rows", shape.height as f64),
            ("/columns", shape.width as f64),
            ("/dx_m", spacing.x),
            ("/dy_m", spacing.y),
            ("/non_measured", (heights.len() - measured.len()) as f64),
            ("/min_m", measured.iter().copied().fold(f64::MAX, f64::min)),
            ("/max_m", measured.iter().copied().fold(f64::MIN, f64::max)),
            ("/mean_m", mean),
            ("/sa_m", average(&|z| (z - mean).abs())),
            ("/sq_m", average(&|z| (z - mean).powi(2)).sqrt()),
            ("/probe/z_m", heights[probe("row") * shape.width + probe("column")]),
        ] {
            // Where readers differ in the datum or the order of rows, only the other figures are given.
            let is_optional = ["/min_m", "/max_m", "/mean_m", "/probe/z_m"].contains(&key);
            if is_optional && file.pointer(key).is_none() {
                continue;
            }
            let expected = file.pointer(key).unwrap().as_f64().unwrap();
            assert!(close(found, expected), "{}: {key} is {found}, not {expected}", file["file"]);
        }
    }
}
