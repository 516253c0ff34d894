//! X3P: a zip archive with `main.xml` and, usually, a binary member with the points.

mod document;

use std::io::{Cursor, Read, Write};

use md5::{Digest, Md5};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use self::document::Document;
use super::scan::{Sample, Scan, height_scale, number};
use super::{Metric, grid};
use crate::error::{Cause, Parsed, ensure, invalid, quoted};
use crate::length::Spacing;
use crate::limits;

impl From<ZipError> for Cause {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::Io(error) => error.into(),
            error => invalid!("the archive is cut short or damaged: {error}"),
        }
    }
}

pub(super) fn read(bytes: &[u8]) -> Parsed<Scan> {
    let mut archive = Archive::open(bytes)?;
    let document = archive.document()?;
    let feature = document.text("FeatureType").unwrap_or("SUR");
    ensure!(
        matches!(feature, "SUR" | "PRF"),
        "it holds a {} feature, not a surface or profile",
        quoted(feature)
    );
    let size = |name| document.number::<usize>(&format!("MatrixDimension/{name}"));
    let columns = size("SizeX")?.ok_or_else(|| invalid!("main.xml lacks SizeX"))?;
    let (rows, layers) = (size("SizeY")?.unwrap_or(1), size("SizeZ")?.unwrap_or(1).max(1));
    let points = limits::points(rows, columns)?;
    limits::points(points, layers)?;
    let [x, y, z] = [Axis::new(&document, "CX")?, Axis::new(&document, "CY")?, Axis::new(&document, "CZ")?];
    let stored_axes: Vec<&Axis> = [&x, &y].into_iter().filter(|axis| axis.stored).chain([&z]).collect();

    let mut notes =
        Vec::from_iter((layers > 1).then(|| format!("the first of its {layers} layers was read")));
    let mut stored = match document.text("DataLink/PointDataLink") {
        Some(link) => {
            let record: usize = stored_axes.iter().map(|axis| axis.sample.size()).sum();
            let data = archive.member(link, points * layers * record)?;
            let checksum = document.text("DataLink/MD5ChecksumPointData");
            // Editors leave stale sums behind, and the archive's own CRC has vouched for the bytes.
            if checksum.is_some_and(|sum| !sum.eq_ignore_ascii_case(&md5_hex(&data))) {
                notes
                    .push("the points do not match their MD5 sum in main.xml; they were edited since".into());
            }
            binary_points(&data[..points * record], record, &stored_axes)?
        }
        None => listed_points(&document.data_list, points, layers, &stored_axes)?,
    };
    let mut heights = stored.pop().expect("z is always stored");
    if let Some(link) = document.text("DataLink/ValidPointsLink") {
        let valid = archive.member(link, (points * layers).div_ceil(8))?;
        let holes =
            heights.iter_mut().enumerate().filter(|(index, _)| valid[index / 8] >> (index % 8) & 1 == 0);
        holes.for_each(|(_, z)| *z = f64::NAN);
    }

    if is_rotated(&document)? {
        notes.push("its Rotation is not applied: the heights are along the file's own z axis".into());
    }

    let mut scan = if stored.is_empty() {
        let spacing = x.increment.map(|dx| Spacing { x: dx, y: y.increment.unwrap_or(0.0) });
        let single = z.sample == Sample::F32 && z.offset == 0.0 && z.increment.is_none_or(|step| step == 1.0);
        Scan { rows, columns, heights, spacing, single, ..Scan::default() }
    } else {
        let ys = y.positions(&mut stored, (0..points).map(|index| index / columns));
        let xs = x.positions(&mut stored, (0..points).map(|index| index % columns));
        grid::arrange(&xs, &ys, &heights)
            .map_err(|why| invalid!("its points are not on a regular grid: {why}"))?
    };
    scan.notes.append(&mut notes);
    Ok(scan.in_metres())
}

fn is_rotated(document: &Document) -> Parsed<bool> {
    for (row, column) in (1..=3).flat_map(|row| (1..=3).map(move |column| (row, column))) {
        let identity = f64::from(row == column);
        let entry = document.number(&format!("Axes/Rotation/r{row}{column}"))?.unwrap_or(identity);
        if (entry - identity).abs() > 1e-12 {
            return Ok(true);
        }
    }
    Ok(false)
}

struct Axis {
    /// Each point has its own coordinate.
    stored: bool,
    sample: Sample,
    increment: Option<f64>,
    offset: f64,
}

impl Axis {
    fn new(document: &Document, name: &str) -> Parsed<Axis> {
        let path = |field| format!("Axes/{name}/{field}");
        let stored = name == "CZ" || document.text(&path("AxisType")) == Some("A");
        let sample = match document.text(&path("DataType")) {
            Some("I") => Sample::I16,
            Some("L") => Sample::I32,
            Some("F") => Sample::F32,
            Some("D") | None => Sample::F64,
            Some(other) => {
                return Err(invalid!("{name} has the DataType {}, not I, L, F or D", quoted(other)));
            }
        };
        let increment = document.number(&path("Increment"))?;
        if name == "CZ" {
            height_scale("CZ Increment", increment.unwrap_or(1.0))?;
        }
        Ok(Axis { stored, sample, increment, offset: document.number(&path("Offset"))?.unwrap_or(0.0) })
    }

    fn metres(&self, stored: f64) -> f64 {
        stored * self.increment.unwrap_or(1.0) + self.offset
    }

    /// Takes this axis's coordinates from the end of `stored`, or makes them from the points' indices.
    fn positions(&self, stored: &mut Vec<Vec<f64>>, indices: impl Iterator<Item = usize>) -> Vec<f64> {
        stored
            .pop_if(|_| self.stored)
            .unwrap_or_else(|| indices.map(|index| self.metres(index as f64)).collect())
    }
}

/// One vector of metres for each stored axis.
fn binary_points(data: &[u8], record: usize, axes: &[&Axis]) -> Parsed<Vec<Vec<f64>>> {
    let mut offset = 0;
    let coordinates = |axis: &&Axis| {
        let mut values = limits::reserve(data.len() / record)?;
        values.extend(data.chunks_exact(record).map(|point| axis.metres(axis.sample.at(point, offset))));
        offset += axis.sample.size();
        Ok(values)
    };
    axes.iter().map(coordinates).collect()
}

/// As [`binary_points`], from a line of `z` or `x;y;z` for each point.
fn listed_points(list: &str, points: usize, layers: usize, axes: &[&Axis]) -> Parsed<Vec<Vec<f64>>> {
    let (listed, promised) = (list.lines().count(), points * layers);
    ensure!(listed == promised, "main.xml promises {promised} points, and lists {listed}");
    let coordinates = |(index, axis): (usize, &&Axis)| {
        let value = |datum: &str| match datum.rsplit(';').nth(axes.len() - 1 - index).map(str::trim) {
            None | Some("") => Ok(f64::NAN),
            Some(text) => Ok(axis.metres(number("Datum", text)?)),
        };
        list.lines().take(points).map(value).collect()
    };
    axes.iter().enumerate().map(coordinates).collect()
}

struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// With forward slashes and in lower case, since Windows writers keep neither.
    names: Vec<String>,
    /// Where `main.xml` lies: people zip the folder instead of its content.
    folder: String,
    bytes: u64,
}

fn normalised(name: &str) -> String {
    name.replace('\\', "/").trim_start_matches("./").trim_start_matches('/').to_lowercase()
}

impl<'a> Archive<'a> {
    fn open(bytes: &'a [u8]) -> Parsed<Self> {
        let zip = ZipArchive::new(Cursor::new(bytes))?;
        let most = limits::ARCHIVE_MEMBERS;
        ensure!(zip.len() <= most, "its {} members are past the limit of {most}", zip.len());
        let names: Vec<_> =
            zip.file_names_raw().map(|name| normalised(&String::from_utf8_lossy(name))).collect();
        let folders = names.iter().filter_map(|name| name.strip_suffix("main.xml"));
        let folder = folders
            .filter(|folder| (folder.is_empty() || folder.ends_with('/')) && !folder.contains("__macosx"))
            .min_by_key(|folder| folder.len())
            .ok_or_else(|| {
                invalid!(
                    "it is a zip archive without main.xml, so not an X3P file; \
                     Sensofar .plux, Keyence .vk6 and Excel .xlsx are not supported"
                )
            })?
            .to_owned();
        Ok(Archive { zip, names, folder, bytes: bytes.len() as u64 })
    }

    /// A member's unpacked size, and a reader that stops just past it.
    fn entry(&mut self, link: &str) -> Parsed<(u64, impl Read)> {
        let name = self.folder.clone() + &normalised(link);
        let index = self.names.iter().position(|found| *found == name);
        let file = self.zip.by_index(index.ok_or_else(|| invalid!("the archive lacks {}", quoted(link)))?)?;
        let size = file.size();
        let possible = self.bytes * limits::DEFLATE_RATIO;
        ensure!(size <= possible, "{} claims {size} bytes, more than the archive can hold", quoted(link));
        Ok((size, file.take(size + 1)))
    }

    fn document(&mut self) -> Parsed<Document> {
        let (size, mut reader) = self.entry("main.xml")?;
        let most = limits::XML_BYTES;
        ensure!(size <= most, "its main.xml of {size} bytes is past the limit of {most}");
        let mut xml = limits::reserve(size as usize)?;
        reader.read_to_end(&mut xml)?;
        Document::parse(encoding_rs::UTF_8.decode(&xml).0.as_bytes())
    }

    /// A member of `expected` bytes, perhaps padded to a whole word.
    fn member(&mut self, link: &str, expected: usize) -> Parsed<Vec<u8>> {
        let (size, mut reader) = self.entry(link)?;
        let fits = (expected as u64..=expected as u64 + 8).contains(&size);
        ensure!(fits, "{} holds {size} bytes, where the sizes in main.xml need {expected}", quoted(link));
        let mut data = limits::reserve(size as usize)?;
        reader.read_to_end(&mut data)?;
        ensure!(data.len() as u64 == size, "{} does not have the size that the archive states", quoted(link));
        Ok(data)
    }
}

fn md5_hex(bytes: &[u8]) -> String {
    format!("{:x}", Md5::digest(bytes))
}

pub(super) fn write(map: &Metric, file: &mut impl Write) -> Parsed<()> {
    let (z_type, data): (_, Vec<u8>) = if map.single {
        ("F", map.heights.iter().flat_map(|&z| (z as f32).to_le_bytes()).collect())
    } else {
        ("D", map.heights.iter().flat_map(|z| z.to_le_bytes()).collect())
    };
    let xml = format!(
        include_str!("main.xml"),
        feature = if map.rows == 1 { "PRF" } else { "SUR" },
        z_type = z_type,
        dx = map.spacing.x,
        dy = map.spacing.y,
        columns = map.columns,
        rows = map.rows,
        checksum = md5_hex(&data),
    );
    let checksum = format!("{} *main.xml\n", md5_hex(xml.as_bytes()));
    // Assembled in memory: a `ZipWriter` that is dropped after a failed write prints to standard error.
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let members =
        [("main.xml", xml.as_bytes()), ("bindata/data.bin", &data), ("md5checksum.hex", checksum.as_bytes())];
    for (name, content) in members {
        let large = u32::try_from(content.len()).is_err();
        zip.start_file(name, SimpleFileOptions::default().compression_level(Some(2)).large_file(large))?;
        zip.write_all(content)?;
    }
    Ok(file.write_all(zip.finish()?.get_ref())?)
}
