//! Files as other programs write them. Each surface is `HEIGHTS` in µm, with pixels of 2 by 5 µm.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

use crate::HOLE;

pub const HEIGHTS: [f64; 6] = [1.0, 2.0, 3.0, 4.0, HOLE, 6.0];

/// `HEIGHTS` as little-endian integers of `size` bytes.
pub fn integers(size: usize, hole: i64) -> Vec<u8> {
    [1, 2, 3, 4, hole, 6].iter().flat_map(|value| value.to_le_bytes()[..size].to_vec()).collect()
}

pub fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn main_xml(z_type: &str, points: &str) -> String {
    format!(
        "<?xml version='1.0'?><p:ISO5436_2 xmlns:p='x'><Record1><Revision>ISO5436 – 2000</Revision>\
         <FeatureType>SUR</FeatureType><Axes><CX><AxisType>I</AxisType><Increment>2e-006</Increment></CX>\
         <CY><AxisType>I</AxisType><Increment>5e-6</Increment><Offset/></CY>\
         <CZ><AxisType>A</AxisType><DataType>{z_type}</DataType><Increment>1e-6</Increment><Offset/></CZ>\
         <Origin>NW</Origin></Axes></Record1><Record2><Date>N/A</Date><Comment>R&amp;D</Comment></Record2>\
         <Record3><MatrixDimension><SizeX>3</SizeX><SizeY>2</SizeY><SizeZ>1</SizeZ></MatrixDimension>{points}\
         <Mask><Background>#fff</Background></Mask></Record3><Record4><ChecksumFile/></Record4></p:ISO5436_2>"
    )
}

pub const LINK: &str = "<DataLink><PointDataLink>bindata/data.bin</PointDataLink></DataLink>";

pub fn x3p(xml: &str, data: &[u8]) -> Vec<u8> {
    zipped(&[("main.xml", xml.as_bytes()), ("bindata/data.bin", data)])
}

pub fn sdf_binary(magic: &str, data_type: u8, data: &[u8]) -> Vec<u8> {
    let counts: &[u8] = if magic == "bISO-2.0" { &[3, 0, 0, 0, 2, 0, 0, 0] } else { &[3, 0, 2, 0] };
    let scales = [2e-6, 5e-6, 1e-6, -1.0].map(f64::to_le_bytes).concat();
    [magic.as_bytes(), &[b' '; 34], counts, &scales, &[0, data_type, 0], data].concat()
}

pub const SDF_ASCII: &str = "aISO-1.0\nManufacID = a*b\nnumprofiles=2\nNUMPOINTS = 3\nYscale = 5.0E-6\nXscale = 2e-006\n\
    Zscale = 1E-6\nCompression = 0\nDataType = 7\nCheckType = 0\n*\n1 2\n3 4 BAD\n6\n*\nOperator = 7\n*\n";

/// Steps in mm and nm, and heights in the unit given.
pub fn sur(bits: u8, z_unit: &[u8], compressed: bool) -> Vec<u8> {
    let mut bytes = vec![0; 512 + 5];
    let mut put = |offset: usize, field: &[u8]| bytes[offset..][..field.len()].copy_from_slice(field);
    put(0, if compressed { b"DSCOMPRESSED" } else { b"DIGITAL SURF" });
    for (offset, value) in
        [(14, 1), (18, 2), (86, 1), (98, bits), (100, 1), (108, 3), (112, 2), (116, 6), (334, 3), (336, 2)]
    {
        put(offset, &[value]);
    }
    put(120, &[0.002, 5000.0, 1.0].map(f32::to_le_bytes).concat());
    put(180, b"mm              nm");
    put(212, z_unit);
    let data = integers(usize::from(bits / 8), -1);
    if !compressed {
        return [bytes, data].concat();
    }
    let streams = [&data[..5], &data[5..]].map(|part| {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
        encoder.write_all(part).unwrap();
        encoder.finish().unwrap()
    });
    let table =
        [2, 5, streams[0].len(), data.len() - 5, streams[1].len()].map(|size| (size as u32).to_le_bytes());
    [bytes, table.concat(), streams.concat()].concat()
}

pub fn gsf(z_unit: &str) -> Vec<u8> {
    let header = format!(
        "Gwyddion Simple Field 1.0\nXRes = 3\nYRes = 2\nXReal = 6e-6\nYReal = 1e-5\nXYUnits = m\nZUnits = {z_unit}\n"
    );
    let padding = vec![0; 4 - header.len() % 4];
    [header.into_bytes(), padding, HEIGHTS.map(|z| (z as f32).to_le_bytes()).concat()].concat()
}

pub fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let text = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), data].concat()
}

/// A one-page TIFF with these tags, whose chunks are tiles if a tile width is among them.
pub fn tiff(big_endian: bool, tags: &[(u16, u32)], chunks: &[Vec<u8>]) -> Vec<u8> {
    let number = |value: usize, size: usize| {
        if big_endian {
            value.to_be_bytes()[8 - size..].to_vec()
        } else {
            value.to_le_bytes()[..size].to_vec()
        }
    };
    let mut bytes = [if big_endian { b"MM" } else { b"II" }.to_vec(), number(42, 2), vec![0; 4]].concat();
    let offsets: Vec<usize> = chunks.iter().map(|chunk| (bytes.len(), bytes.extend(chunk)).0).collect();
    let mut list = |tag: u16, values: Vec<usize>| {
        let start = if let [value] = values[..] { value } else { bytes.len() };
        bytes.extend(values.iter().flat_map(|&value| number(value, 4)));
        (tag, values.len(), start)
    };
    let (offsets_tag, counts_tag) = if tags.iter().any(|tag| tag.0 == 322) { (324, 325) } else { (273, 279) };
    let mut entries =
        vec![list(offsets_tag, offsets), list(counts_tag, chunks.iter().map(Vec::len).collect())];
    entries.extend(tags.iter().map(|&(tag, value)| (tag, 1, value as usize)));
    entries.sort();
    let directory = number(bytes.len(), 4);
    bytes[4..8].copy_from_slice(&directory);
    bytes.extend(number(entries.len(), 2));
    for (tag, count, value) in entries {
        bytes.extend([number(tag.into(), 2), number(4, 2), number(count, 4), number(value, 4)].concat());
    }
    [bytes, vec![0; 4]].concat()
}
