//! `--layout zyx`, and sizes as lengths.

use warpwright::{Convolve, Device, Median, Morph, MorphOp, MorphShape, Pipeline, Pool, Volumes};

use crate::microscopy::samples;
use crate::*;

#[test]
fn a_stack_is_filtered_along_its_z_axis_in_each_time_and_channel() {
    let folder = samples();
    let steps = "'median --size 3' 'blur --sigma 0.2um' 'morph --op tophat --size 1x7x7 --shape disk'";
    folder.ends_with(0, &format!("pipeline hyper16.tif out.tif {steps} --layout zyx"));

    let (input, volumes) = (folder.described("hyper16.tif"), Volumes::new(3, 2));
    let [x, y, z] = ['X', 'Y', 'Z'].map(|axis| 0.2e-6 / input.description.spacing(axis).unwrap());
    let pipeline = Pipeline::new()
        .then(Median::new([3, 3, 3]).with_volumes(volumes))
        .then(Convolve::gaussian_xyz(x, y, z).with_volumes(volumes))
        .then(Morph::new(MorphOp::Tophat, 7).with_shape(MorphShape::Disk));
    let expected = Device::cpu().apply(&pipeline, &input.pixels).unwrap();
    assert_eq!(folder.values::<u16>("out.tif"), expected.to_vec::<u16>().unwrap());
    assert_eq!(folder.axes("out.tif"), "T3 Z5 C2 Y48 X64");
}

#[test]
fn a_projection_may_follow_a_filter_along_z() {
    let folder = samples();
    folder.ends_with(0, "median hyper16.tif first.tif --size 3 --layout zyx");
    folder.ends_with(0, "pipeline first.tif apart.tif project 'pool --window 2'");
    let steps = "'median --size 3' project 'pool --window 2'";
    folder.ends_with(0, &format!("pipeline hyper16.tif together.tif {steps} --layout zyx"));
    assert_eq!(folder.values::<u16>("together.tif"), folder.values::<u16>("apart.tif"));
    assert_eq!(folder.axes("together.tif"), "T3 C2 Y24 X32");
}

#[test]
fn pooling_thins_the_z_axis_and_later_lengths_follow() {
    let folder = samples();
    let spacing = |name, axis| folder.described(name).description.spacing(axis).unwrap();
    folder.ends_with(0, "pool hyper16.tif binned.tif --window 2 --layout zyx");
    assert_eq!(folder.axes("binned.tif"), "T3 Z2 C2 Y24 X32");
    assert_eq!(spacing("binned.tif", 'Z'), 2.0 * spacing("hyper16.tif", 'Z'));

    // The pixels are now of 0.216 µm.
    folder.ends_with(0, "median binned.tif typed.tif --size 5");
    folder
        .ends_with(0, "pipeline hyper16.tif both.tif 'pool --window 2' 'median --size 0x1x1um' --layout zyx");
    assert_eq!(folder.values::<u16>("both.tif"), folder.values::<u16>("typed.tif"));
}

#[test]
fn an_arrays_leading_axes_are_kept_apart() {
    let (folder, values) = (Folder::new(), Vec::from_iter((0..240u32).map(|index| (index * 97 % 251) as u8)));
    let header = |shape: &str| format!("{{'descr': '|u1', 'fortran_order': False, 'shape': ({shape}), }}\n");
    let text = header("2, 3, 5, 2, 4");
    folder.write(
        "in.npy",
        [b"\x93NUMPY\x01\x00", &[text.len() as u8, 0][..], text.as_bytes(), &values].concat(),
    );
    folder.ends_with(0, "pool in.npy out.npy --window 2 --layout zyx");

    let input = Image::from_slice(Shape::new(2, 4, 1).with_batch(30), &values).unwrap();
    let expected = Device::cpu().apply(&Pool::max([2; 3]).with_volumes(Volumes::new(6, 1)), &input).unwrap();
    let written = std::fs::read(folder.path("out.npy")).unwrap();
    assert!(String::from_utf8_lossy(&written).contains("(2, 3, 2, 1, 2, )"));
    assert!(written.ends_with(expected.as_slice().unwrap()));
}

#[test]
fn what_does_not_fit_the_file_is_refused() {
    let folder = samples();
    folder.save("flat.npy", Shape::new(2, 2, 1), &[0u8; 4]);
    for (line, cause) in [
        ("median hyper16.tif out.tif --size 4", "must be odd"),
        ("median hyper16.tif out.tif --size 3x3x3", "need the layout zyx"),
        ("median hyper16.tif out.tif --size 3x3 --layout zyx", "or three"),
        ("median pyramid.ome.tif out.tif --size 3 --layout zyx", "no Z axis"),
        ("blur flat.npy out.tif --sigma 1um", "no spacing along Y"),
        ("blur hyper16.tif out.tif --sigma 1parsec", "write one number"),
    ] {
        let (_, message) = folder.ends_with(2, line);
        assert!(message.contains(cause) && !folder.path("out.tif").exists(), "{line}: {message}");
    }
}
