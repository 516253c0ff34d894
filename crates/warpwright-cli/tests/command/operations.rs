//! Each flag reaches the library with its meaning. The arithmetic itself is tested there.

use serde_json::json;
use warpwright::{DType, Layout, Shape};
use warpwright_io::ImageReader;

use crate::*;

/// With `in.npy`: the f32 values 1 to 6 in two rows.
fn with_ramp() -> Folder {
    let folder = Folder::new();
    folder.save("in.npy", Shape::new(2, 3, 1), &[1f32, 2.0, 3.0, 4.0, 5.0, 6.0]);
    folder
}

fn noise(count: usize) -> Vec<u8> {
    (0..count as u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect()
}

#[test]
fn pool_and_convolve_flags() {
    let folder = with_ramp();
    let cases: [(&str, &str, &[f32]); 11] = [
        ("pool", "--window 2", &[5.0]),
        ("pool", "--window 1x2 --op mean --ceil", &[1.5, 3.0, 4.5, 6.0]),
        ("pool", "--window 2 --stride 1 --op min", &[1.0, 2.0]),
        ("pool", "--window 1x2 --dilation 1x2 --op mean", &[2.0, 5.0]),
        ("pool", "--window 2 --padding 1", &[1.0, 3.0, 4.0, 6.0]),
        ("convolve", "--rows -1,0,1", &[-1.0, -2.0, -1.0, -1.0, -2.0, -1.0]),
        ("convolve", "--rows -1,0,1 --correlate --border wrap", &[-1.0, 2.0, -1.0, -1.0, 2.0, -1.0]),
        ("convolve", "--columns 1,0,0 --border constant --constant -7", &[4.0, 5.0, 6.0, -7.0, -7.0, -7.0]),
        ("convolve", "--rows 1/2 --columns 0,0,4", &[2.0, 4.0, 6.0, 2.0, 4.0, 6.0]),
        ("convolve", "--sobel y", &[12.0; 6]),
        ("blur", "--sigma 5 --radius 0", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]),
    ];
    for (command, flags, expected) in cases {
        folder.run(&format!("{command} in.npy out.npy {flags} --verify"));
        assert_eq!(folder.values::<f32>("out.npy"), expected, "{command} {flags}");
    }
    folder.run("pool in.npy out.npy --window 2x1 --indices");
    assert_eq!(folder.values::<i32>("out.npy"), [3, 4, 5]);
    folder.run("convolve in.npy out.png --box 3x1 --dtype u8");
    assert_eq!(folder.values::<u8>("out.png"), [2, 3, 4, 3, 4, 5]);
    folder.run("blur in.npy out.png --sigma 0.01x50 --border wrap --dtype u16");
    assert_eq!(folder.values::<u16>("out.png"), [2, 2, 2, 5, 5, 5]);
}

#[test]
fn kernels_come_from_files() {
    let folder = with_ramp();
    folder.save("shift.npy", Shape::new(2, 3, 1), &[0i16, 0, 0, 0, 0, 2]);
    folder.write("shift.txt", "# A shift.\n0  0 0\n0\t0 4/2\n\n");
    folder.write("shift.csv", "\u{feff}0,0,0\r\n0,0,2.0\r\n");
    for file in ["shift.npy", "shift.txt", "shift.csv"] {
        folder.run(&format!("convolve in.npy out.npy --kernel {file} --verify"));
        assert_eq!(folder.values::<f32>("out.npy"), [2.0, 2.0, 4.0, 8.0, 8.0, 10.0], "{file}");
    }
    folder.write("column.txt", "0\n0\n1\n");
    folder.run("convolve in.npy out.npy --kernel column.txt");
    assert_eq!(folder.values::<f32>("out.npy"), [1.0, 2.0, 3.0, 1.0, 2.0, 3.0]);
    folder.save("deep.tif", Shape::new(1, 1, 1).with_batch(2), &[1f32, 10.0]);
    folder.run("convolve deep.tif out.tif --kernel deep.tif --layout zyx");
    assert_eq!(folder.values::<f32>("out.tif"), [20.0, 110.0]);

    folder.save("colour.png", Shape::new(1, 1, 3), &[1u8, 2, 3]);
    for (text, cause) in [
        ("1 nan\n1 1\n", "line 1: \"nan\" is not a finite number"),
        ("1,2\n3\n", "line 2 has 1 numbers, but the first row has 2"),
        ("1 2\n\n3 4\n", "line 3 follows an empty line"),
        ("0,5\t1,5\n", "is not a finite number"),
        ("# Nothing.\n", "has no numbers"),
    ] {
        folder.write("bad.txt", text);
        folder.refuses("convolve in.npy out.npy --kernel bad.txt", cause);
    }
    folder.refuses("convolve in.npy out.npy --kernel deep.tif", "need the layout zyx");
    folder.refuses("convolve in.npy out.npy --kernel colour.png", "has 3 channels");
    folder.refuses("convolve in.npy out.npy --kernel shift.txt --rows 1,1", "does not go with rows");
}

#[test]
fn the_fast_blur_is_near_the_exact_one() {
    let folder = Folder::new();
    folder.save("in.npy", Shape::new(1, 200, 1), &noise(200));
    let [exact, fast] = ["exact", "fast"].map(|method| {
        folder.run(&format!("blur in.npy out.npy --sigma 20 --method {method} --dtype f32"));
        folder.values::<f32>("out.npy")
    });
    assert_ne!(exact, fast);
    assert!(exact.iter().zip(fast).all(|(exact, fast)| (exact - fast).abs() < 5e-4 * 255.0));
    folder.refuses("blur in.npy out.npy --sigma 20 --method fast --radius 9", "no radius");
}

#[test]
fn color_flags() {
    let folder = Folder::new();
    folder.save("red.png", Shape::new(1, 1, 3), &[255u8, 0, 0]);
    folder.write(
        "tables.txt",
        (0..256).map(|value| format!("{} 7 {value}\n", 255 - value)).collect::<String>(),
    );
    let cases: [(&str, &[u8]); 5] = [
        ("--to ycbcr", &[76, 85, 255]),
        ("--from bgr --to gray", &[29]),
        ("--matrix -1,0,0,256,0,0,0,2,1,0,0,0", &[1, 2, 255]),
        ("--tables tables.txt", &[0, 7, 0]),
        ("--to rgba", &[255, 0, 0, 255]),
    ];
    for (flags, expected) in cases {
        folder.run(&format!("color red.png out.png {flags}"));
        assert_eq!(folder.values::<u8>("out.png"), expected, "{flags}");
    }
    folder.run("color out.png gray.png --to gray");
    assert_eq!(folder.values::<u8>("gray.png"), [76]);
    folder.refuses("color red.png out.png --matrix 1,2,3", "twelve numbers");
}

#[test]
fn a_pipeline_equals_its_steps_on_the_cpu_and_the_simulator() {
    let folder = Folder::new();
    folder.save("in.tif", Shape::new(21, 37, 3).with_batch(2), &noise(2 * 21 * 37 * 3));
    folder.run("color in.tif a.npy --to gray");
    folder.run("blur a.npy b.npy --sigma 1 --dtype f32");
    folder.run("pool b.npy c.npy --window 2");
    for device in ["--threads 1", "--device sim --verify --launch-budget 1ms --device-memory 1MB"] {
        folder.run(&format!(
            "pipeline in.tif d.tif 'color --to gray' 'cast f32' 'blur --sigma 1' 'pool --window 2' {device}"
        ));
        assert_eq!(folder.run("compare c.npy d.tif"), "All 360 values are equal.\n");
    }
    folder.refuses("pipeline in.tif d.tif 'blur --sigma 1' 'pool --window 99'", "\"pool --window 99\"");
}

#[test]
fn planar_arrays_stay_planar() {
    let folder = Folder::new();
    // Read as CHW, this is three planes of one row of two pixels.
    folder.save("in.npy", Shape::new(3, 1, 2), &[255u8, 0, 0, 255, 0, 0]);
    folder.run("color in.npy out.npy --to bgr --layout chw");
    assert_eq!(folder.values::<u8>("out.npy"), [0, 0, 0, 255, 255, 0]);
    let reader = ImageReader::open(folder.path("out.npy"), Layout::Planar).unwrap();
    assert_eq!((reader.format().shape, reader.format().dtype), (Shape::new(1, 2, 3), DType::U8));
}

#[test]
fn an_output_may_replace_its_input() {
    let folder = with_ramp();
    folder.run("convolve in.npy in.npy --rows 2");
    assert_eq!(folder.values::<f32>("in.npy"), [2.0, 4.0, 6.0, 8.0, 10.0, 12.0]);
}

#[test]
fn stats_of_the_whole_and_of_each_channel() {
    let folder = Folder::new();
    folder.save("in.npy", Shape::new(1, 4, 2), &[i32::MAX, 1, i32::MAX, 3, i32::MAX, 1, i32::MAX, 3]);
    let stats = folder.json("stats in.npy --per-channel --histogram 2 --range 0,4");
    assert_eq!(
        (&stats["count"], &stats["sum"], &stats["min"]),
        (&json!(8), &json!(8_589_934_596u64), &json!(1))
    );
    let second = &stats["channels"][1];
    assert_eq!(
        (&second["mean"], &second["std"], &second["max_position"]["column"]),
        (&json!(2.0), &json!(1.0), &json!(1))
    );
    assert_eq!(second["histogram"], json!({"edges": [0.0, 2.0, 4.0], "counts": [2, 2]}));
    assert!(folder.run("stats in.npy --histogram 3").contains("8589934596"));

    folder.save("holes.npy", Shape::new(1, 3, 1), &[1.0, f32::NAN, 3.0]);
    assert_eq!(folder.json("stats holes.npy")["mean"], Value::Null);
    assert_eq!(folder.json("stats holes.npy --skip-nan")["mean"], 2.0);
}
