//! Small files in the makers' own formats. Each holds `HEIGHTS` in µm, on steps of 2 by 5 µm where it can.

use crate::samples::HEIGHTS;

/// Overwrites part of a header.
pub fn put(bytes: &mut [u8], offset: usize, value: impl AsRef<[u8]>) {
    bytes[offset..offset + value.as_ref().len()].copy_from_slice(value.as_ref());
}

fn padded(text: &str, size: usize) -> Vec<u8> {
    text.bytes().chain(std::iter::repeat(0)).take(size).collect()
}

/// The heights times `factor`, with `hole` for the hole.
fn stored(factor: f64, hole: f64) -> [f64; 6] {
    HEIGHTS.map(|z| if z.is_nan() { hole } else { z * factor })
}

fn bottom_up(values: [f64; 6]) -> [f64; 6] {
    [3, 4, 5, 0, 1, 2].map(|index| values[index])
}

/// Square pixels of 2 µm, and a frame of two intensities.
pub fn zygo(format: u8, resolution: u8, steps_per_fringe: f64) -> Vec<u8> {
    let mut bytes = vec![0; if format == 3 { 4096 } else { 834 }];
    let size = bytes.len() as u32;
    put(&mut bytes, 0, [0x88, 0x1b, 0x03, 0x6e + format, 0, format]);
    put(&mut bytes, 6, size.to_be_bytes());
    put(&mut bytes, 52, [0, 2, 0, 1, 0, 1]);
    put(&mut bytes, 68, [0, 3, 0, 2]);
    for (offset, value) in [(164, 0.5f32), (168, 5e-7), (176, 2.0), (184, 2e-6)] {
        put(&mut bytes, offset, value.to_be_bytes());
    }
    bytes[219] = resolution;
    bytes.extend([1, 0, 255, 255]);
    bytes.extend(stored(2.0 * steps_per_fringe, 2_147_483_640.0).map(|z| (z as i32).to_be_bytes()).concat());
    bytes
}

pub fn wyko(name: &str, bytes_per_point: u8) -> Vec<u8> {
    let by_column = |values: [f64; 6]| [3, 0, 4, 1, 5, 2].map(|index| values[index]);
    let points = match bytes_per_point {
        2 => by_column(stored(200.0, 32_767.0)).map(|z| (z as i16).to_le_bytes()).concat(),
        _ => by_column(stored(200.0, 1e38)).map(|z| (z as f32).to_le_bytes()).concat(),
    };
    let blocks: [(&str, u16, Vec<u8>); 7] = [
        ("Image", 3, vec![1, 0, 1, 0, 1, 0, 77]),
        ("", 0, vec![]),
        (name, 3, [&[3, 0, 2, 0, bytes_per_point, 0], &points[..]].concat()),
        ("Wavelength", 7, 500f32.to_le_bytes().into()),
        ("Mult", 6, 100u16.to_le_bytes().into()),
        ("Aspect", 7, 2.5f32.to_le_bytes().into()),
        ("Pixel_size", 7, 2e-3f32.to_le_bytes().into()),
    ];
    let entry = |name: &str, kind: u16, size: usize| {
        [&padded(name, 16), &kind.to_le_bytes()[..], &(size as u32).to_le_bytes(), &[255, 255]].concat()
    };
    let mut bytes = [vec![1, 0], entry("Directory", 1, 24 * (blocks.len() + 1))].concat();
    bytes.extend(blocks.iter().flat_map(|(name, kind, content)| entry(name, *kind, content.len())));
    bytes.extend(blocks.iter().flat_map(|(.., content)| content));
    bytes
}

/// Each further layer is higher by the factor of its number.
pub fn sensofar(layers: u8) -> Vec<u8> {
    let mut bytes = padded("Tue Mar 05 10:11:12 2019\n", 500);
    put(&mut bytes, 404, [2f32, 5.0].map(f32::to_le_bytes).concat());
    (bytes[428], bytes[489], bytes[492]) = (3, layers, 1);
    for layer in 1..=layers.max(1) {
        if layer > 1 {
            bytes.extend([9; 8 + 3 * 6]);
        }
        bytes.extend([2u32, 3].map(u32::to_le_bytes).concat());
        bytes.extend(stored(layer.into(), 1_000_001.0).map(|z| (z as f32).to_le_bytes()).concat());
    }
    bytes
}

pub fn alicona(marker: &str, hole: f32) -> Vec<u8> {
    let mut bytes = b"AliconaImaging\0\r\n".to_vec();
    for (name, value) in [
        ("Version", "1"),
        ("TagCount", "8"),
        ("Cols", "3"),
        ("Rows", "2"),
        ("PixelSizeXMeter", "2e-006"),
        ("PixelSizeYMeter", "5e-006"),
        ("InvalidPixelValue", marker),
        ("NumberOfPlanes", "1"),
        ("TextureImageOffset", "800"),
        ("DepthImageOffset", "816"),
    ] {
        bytes.extend([padded(name, 20), padded(value, 30), b"\r\n".into()].concat());
    }
    bytes.resize(800, 0);
    bytes.extend(0..16);
    for row in stored(1e-6, hole.into()).chunks(3) {
        bytes.extend(row.iter().chain(&[9.0]).flat_map(|&z| (z as f32).to_le_bytes()));
    }
    bytes
}

/// With `several`, an intensity and the topography in the block of images; otherwise the current image alone.
pub fn frt(version: &str, bits: u32, several: bool) -> Vec<u8> {
    let encode = |values: [f64; 6]| -> Vec<u8> {
        values.iter().flat_map(|&z| (z as u32).to_le_bytes().into_iter().take(bits as usize / 8)).collect()
    };
    let (grid, heights) =
        ([3, 2, bits].map(u32::to_le_bytes).concat(), encode(bottom_up(stored(100.0, 1.0))));
    let images =
        [&[0; 8], &[2, 0, 0, 0][..], &grid, &encode([77.0; 6]), &[4, 0, 0, 0], &grid, &heights].concat();
    let blocks: [(u16, Vec<u8>); 4] = [
        (0x66, grid),
        (0x67, [6e-6, 1e-5, 0.0, 0.0].map(f64::to_le_bytes).concat()),
        (0x6c, [&[0; 4], &1e-8f64.to_le_bytes()[..]].concat()),
        if several { (0x7d, images) } else { (0x0b, heights) },
    ];
    let mut bytes = format!("FRTM_GLIDERV{version}\x04\0").into_bytes();
    for (number, content) in blocks {
        bytes.extend(number.to_le_bytes());
        bytes.extend(&(content.len() as u64).to_le_bytes()[..if version == "1.00" { 4 } else { 8 }]);
        bytes.extend(content);
    }
    bytes
}

fn gwy_object(class: &str, components: &[Vec<u8>]) -> Vec<u8> {
    let body = components.concat();
    [class.as_bytes(), &[0], &(body.len() as u32).to_le_bytes(), &body].concat()
}

fn gwy_component(name: &str, letter: u8, value: &[u8]) -> Vec<u8> {
    [name.as_bytes(), &[0, letter], value].concat()
}

fn gwy_field(values: [f64; 6], z_unit: &str) -> Vec<u8> {
    let unit = |name: &str| {
        gwy_object("GwySIUnit", &[gwy_component("unitstr", b's', &padded(name, name.len() + 1))])
    };
    let components = [
        gwy_component("xres", b'i', &3u32.to_le_bytes()),
        gwy_component("yres", b'i', &2u32.to_le_bytes()),
        gwy_component("xreal", b'd', &6e-6f64.to_le_bytes()),
        gwy_component("yreal", b'd', &1e-5f64.to_le_bytes()),
        gwy_component("si_unit_xy", b'o', &unit("m")),
        gwy_component("si_unit_z", b'o', &unit(z_unit)),
        gwy_component(
            "data",
            b'D',
            &[&6u32.to_le_bytes(), &values.map(f64::to_le_bytes).concat()[..]].concat(),
        ),
    ];
    gwy_object("GwyDataField", &components)
}

/// A phase, an amplitude that is a length too, and the heights under a mask.
pub fn gwyddion() -> Vec<u8> {
    let components = [
        gwy_component("/10/data", b'o', &gwy_field(stored(1e-6, 5e-6), "m")),
        gwy_component("/10/data/title", b's', b"Scan\0"),
        gwy_component("/10/mask", b'o', &gwy_field(stored(0.0, 1.0), "")),
        gwy_component("/0/data", b'o', &gwy_field([77.0; 6], "deg")),
        gwy_component("/0/data/title", b's', b"Phase\0"),
        gwy_component("/0/data/log", b'S', b"\x02\0\0\0a\0b\0"),
        gwy_component("/2/data", b'o', &gwy_field([1e-9; 6], "m")),
        gwy_component("/2/data/title", b's', b"Amplitude\0"),
    ];
    [b"GWYP".into(), gwy_object("GwyContainer", &components)].concat()
}

pub fn gwyddion_1() -> Vec<u8> {
    let components = [
        b"\x40\0\0\0/0/base/palette\0Gold\0".into(),
        b"\x50\0\0\0/0/data\0".into(),
        gwy_field(stored(1e-6, f64::NAN), "nm"),
    ];
    [b"GWYO".into(), gwy_object("GwyContainer", &components)].concat()
}

/// A phase, then heights with 5 µm in place of the hole. `edits` replace text in the header.
pub fn nanoscope(bytes_per_point: usize, edits: &[(&str, &str)]) -> Vec<u8> {
    let length = 6 * bytes_per_point;
    let image = |offset: usize, name: &str, scale: &str| {
        format!(
            "\\*Ciao image list\n\\Data offset: {offset}\n\\Data length: {length}\n\\Bytes/pixel: 2\n\
             \\Samps/line: 3\n\\Number of lines: 2\n\\Aspect Ratio: 3:5\n\\Scan Size: 6 10 ~m\n\
             \\@2:Image Data: S [{name}] \"{name}\"\n\\@2:Z scale: V {scale}\n"
        )
    };
    let mut header = "\\*File list\n\\Version: 0x07200000\n\\Start context: OL2\n\\*Scanner list\n\
        \\@Sens. Zsens: V 20.0 nm/V\n\\*Ciao scan list\n\\Scan Size: 6000 nm\n\\Samps/line: 3\n\\Lines: 2\n\
        \\Aspect Ratio: 1:1\n\\@Sens. Phase: V 1.0\n"
        .to_owned();
    header += &image(1024, "Phase", "[Sens. Phase] (0.005 deg/LSB) 65536 deg");
    header += &image(1024 + length, "Height", "[Sens. Zsens] (0.005 V/LSB) 32768 V");
    let header =
        edits.iter().fold(header + "\\*File list end\n", |header, (old, new)| header.replace(old, new));
    let mut bytes = padded(&header.replace('\n', "\r\n"), 1024);
    let values = [[77.0; 6], bottom_up(stored(100.0, 500.0))].concat();
    bytes.extend(values.iter().flat_map(|&z| (z as i32).to_le_bytes().into_iter().take(bytes_per_point)));
    bytes
}
