//! Surface Data File, in its ISO, BCR and NIST dialects, ASCII and binary.

use std::io::Write;

use super::Metric;
use super::scan::{Fields, Sample, Scan, height_scale, number};
use crate::error::{Parsed, ensure, invalid, quoted};
use crate::length::Spacing;
use crate::limits;

/// By their `DataType` codes.
const SAMPLES: [Sample; 8] =
    [Sample::U8, Sample::U16, Sample::U32, Sample::F32, Sample::I8, Sample::I16, Sample::I32, Sample::F64];

const TYPE_NAMES: [(&str, u8); 10] = [
    ("unsignedchar", 0),
    ("unsignedinteger", 1),
    ("unsignedlong", 2),
    ("float", 3),
    ("signedchar", 4),
    ("integer", 5),
    ("signedinteger", 5),
    ("long", 6),
    ("signedlong", 6),
    ("double", 7),
];
/// Names for no compression, and for no checksum.
const UNUSED: [(&str, u8); 3] = [("null", 0), ("none", 0), ("", 0)];

/// Where the counts begin in a binary header, after the magic, the maker and two dates.
const COUNTS_OFFSET: usize = 42;

struct Header {
    bcr: bool,
    rows: usize,
    columns: usize,
    spacing: Spacing,
    z_scale: f64,
    compression: u8,
    data_type: u8,
    check_type: u8,
}

pub(super) fn read(bytes: &[u8]) -> Parsed<Scan> {
    if has_magic(bytes, "b") {
        return read_binary(bytes);
    }
    read_ascii(&without_comments(&encoding_rs::UTF_8.decode(bytes).0))
}

fn has_magic(bytes: &[u8], magic: &str) -> bool {
    bytes.get(..magic.len()).is_some_and(|start| start.eq_ignore_ascii_case(magic.as_bytes()))
}

/// A comment runs from a semicolon to the end of its line.
fn without_comments(text: &str) -> String {
    let parts = text.split_inclusive(['\r', '\n']).map(|line| match line.split_once(';') {
        Some((content, _)) => [content, "\n"],
        None => [line, ""],
    });
    parts.flatten().collect()
}

/// The value of a field that is a code. BCR files may spell it out, with one of `names`.
fn code(fields: &Fields, field: &str, names: &[(&str, u8)]) -> Parsed<Option<u8>> {
    let Some(text) = fields.text(field) else { return Ok(None) };
    let named = names.iter().find(|(name, _)| text.replace([' ', '_'], "").eq_ignore_ascii_case(name));
    let code = named.map(|&(_, code)| code).or(text.parse().ok());
    code.map(Some).ok_or_else(|| invalid!("{field} {} is not supported", quoted(text)))
}

fn read_binary(bytes: &[u8]) -> Parsed<Scan> {
    let count = if has_magic(bytes, "bISO-2") { Sample::U32 } else { Sample::U16 };
    let scales = COUNTS_OFFSET + 2 * count.size();
    let codes = scales + 4 * 8;
    let Some((&[compression, data_type, check_type], data)) =
        bytes.get(codes..).and_then(<[u8]>::split_first_chunk)
    else {
        return Err(invalid!("the file is cut short inside its header"));
    };
    let header = Header {
        bcr: has_magic(bytes, "bBCR"),
        columns: count.at(bytes, COUNTS_OFFSET) as usize,
        rows: count.at(bytes, COUNTS_OFFSET + count.size()) as usize,
        spacing: Spacing { x: Sample::F64.at(bytes, scales), y: Sample::F64.at(bytes, scales + 8) },
        z_scale: Sample::F64.at(bytes, scales + 16),
        compression,
        data_type,
        check_type,
    };
    let stored = header.sample()?.read(data, limits::points(header.rows, header.columns)?)?;
    header.scan(stored)
}

fn read_ascii(text: &str) -> Parsed<Scan> {
    let mut offset = 0;
    let closed = text.split_inclusive(['\r', '\n']).any(|line| {
        offset += line.len();
        line.trim() == "*"
    });
    ensure!(closed, "the file is cut short: no line with a * closes its header");
    let fields = Fields::new(&text[..offset]);
    let header = Header {
        bcr: has_magic(text.trim_start().as_bytes(), "aBCR"),
        columns: fields.required("NumPoints")?,
        rows: fields.required("NumProfiles")?,
        spacing: Spacing { x: fields.required("Xscale")?, y: fields.optional("Yscale")?.unwrap_or(0.0) },
        z_scale: fields.required("Zscale")?,
        compression: code(&fields, "Compression", &UNUSED)?.unwrap_or(0),
        data_type: code(&fields, "DataType", &TYPE_NAMES)?.unwrap_or(7),
        check_type: code(&fields, "CheckType", &UNUSED)?.unwrap_or(0),
    };
    let points = limits::points(header.rows, header.columns)?;
    let (data, closed) =
        text[offset..].split_once('*').map_or((&text[offset..], false), |(data, _)| (data, true));
    let stored: Vec<f64> = data.split_ascii_whitespace().map(ascii_value).collect::<Parsed<_>>()?;
    ensure!(stored.len() == points, "its header promises {points} points, and it holds {}", stored.len());
    ensure!(closed || data.ends_with(['\r', '\n']), "the file is cut short: no * closes its data");
    header.scan(stored)
}

fn ascii_value(token: &str) -> Parsed<f64> {
    if token.eq_ignore_ascii_case("BAD") {
        Ok(f64::NAN)
    } else {
        token.parse().or_else(|_| number("height", token))
    }
}

impl Header {
    fn sample(&self) -> Parsed<Sample> {
        ensure!(
            self.compression == 0,
            "Compression {} is not supported; export it uncompressed",
            self.compression
        );
        ensure!(self.check_type == 0, "CheckType {} is not supported; export it without", self.check_type);
        let sample = SAMPLES.get(usize::from(self.data_type));
        sample.copied().ok_or_else(|| invalid!("DataType {} is not one of 0 to 7", self.data_type))
    }

    /// ISO marks a hole with the type's minimum and BCR with its maximum.
    fn is_hole(&self, sample: Sample, stored: f64) -> bool {
        let values = 2f64.powi(8 * sample.size() as i32);
        match sample {
            // Text rounds the extremes, and no height comes near either.
            Sample::F32 | Sample::F64 => stored.abs() >= 3.4e38,
            // ISO has no unsigned types, and zero is an ordinary height.
            Sample::U8 | Sample::U16 | Sample::U32 => stored == values - 1.0,
            _ if self.bcr => stored == values / 2.0 - 1.0,
            _ => stored == -values / 2.0,
        }
    }

    fn scan(&self, mut heights: Vec<f64>) -> Parsed<Scan> {
        let sample = self.sample()?;
        let scale = height_scale("Zscale", self.z_scale)?;
        for z in &mut heights {
            *z = if self.is_hole(sample, *z) { f64::NAN } else { *z * scale };
        }
        let Header { rows, columns, spacing, .. } = *self;
        Ok(Scan { rows, columns, heights, spacing: Some(spacing), ..Scan::default() }.in_metres())
    }
}

/// Writes the binary form in f64: version 1.0, which more programs read, unless the size needs 2.0.
pub(super) fn write(map: &Metric, file: &mut impl Write) -> Parsed<()> {
    let (magic, count_bytes) = match u16::try_from(map.rows.max(map.columns)) {
        Ok(_) => (b"bISO-1.0", 2),
        Err(_) => (b"bISO-2.0", 4),
    };
    file.write_all(magic)?;
    // A fixed date, so that equal results are equal files.
    file.write_all(b"Warpwright010119700000010119700000")?;
    for count in [map.columns, map.rows] {
        file.write_all(&count.to_le_bytes()[..count_bytes])?;
    }
    let unknown_resolution = -1.0;
    for scale in [map.spacing.x, map.spacing.y, 1.0, unknown_resolution] {
        file.write_all(&scale.to_le_bytes())?;
    }
    file.write_all(&[0, 7, 0])?;
    // Holes stay NaN: Gwyddion takes the standard's marker, the least f64, for a height.
    Ok(map.heights.iter().try_for_each(|&z| file.write_all(&z.to_le_bytes()))?)
}
