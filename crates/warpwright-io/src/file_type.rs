//! Telling file formats apart: inputs by their first bytes, outputs by their names.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use crate::error::{Parsed, Result, ensure, invalid};

/// A file format.
// New ones go last: a program may have cast the others to numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileType {
    /// PNG, 8 or 16 bits.
    Png,
    /// JPEG.
    Jpeg,
    /// TIFF or BigTIFF.
    Tiff,
    /// A NumPy array.
    Npy,
    /// An X3P archive.
    X3p,
    /// A Surface Data File, ASCII or binary.
    Sdf,
    /// A Digital Surf file.
    Sur,
    /// A Gwyddion Simple Field.
    Gsf,
    /// Numbers as text: a matrix, x y z points or an x z profile.
    Text,
    /// Zygo MetroPro's `.dat`.
    Zygo,
    /// Wyko's `.opd`.
    Wyko,
    /// Sensofar's `.plu`.
    Sensofar,
    /// Alicona's `.al3d`.
    Alicona,
    /// Bruker Nanoscope's `.spm`, `.001` and so on.
    Nanoscope,
    /// FRT MicroProf's `.frt`.
    Frt,
    /// Gwyddion's `.gwy`.
    Gwyddion,
    /// A Windows bitmap.
    Bmp,
    /// Netpbm: PBM, PGM, PPM or PAM.
    Pnm,
    /// WebP.
    WebP,
}

/// Formats that are recognised only to be named, each with the place and the bytes of its signature.
const NOT_SUPPORTED: [(usize, &[u8], &str); 21] = [
    (0, b"GIF87a", "GIF"),
    (0, b"GIF89a", "GIF"),
    (4, b"jP  \r\n", "JPEG 2000"),
    (0, b"\xff\x4f\xff\x51", "JPEG 2000"),
    (4, b"JXL \r\n", "JPEG XL"),
    (4, b"ftyp", "HEIF, AVIF or MP4"),
    (0, b"8BPS\0", "Photoshop"),
    (0, b"\x76\x2f\x31\x01", "OpenEXR"),
    (0, b"\x89HDF", "HDF5"),
    (0, b"ZISRAWFILE", "Zeiss CZI"),
    (0, b"\xda\xce\xbe\x0a", "Nikon ND2"),
    (128, b"DICM\x02\0", "DICOM"),
    (0, b"VCA DATA", "Bruker OPDx"),
    (0, b"VK4_", "Keyence VK4"),
    (0, b"Binary TrueMap Data", "TrueMap TMD"),
    (0, b"WSxM file copyright", "WSxM"),
    (0, b"[DataSet]\r\nVersion", "Nanosurf NID"),
    (0, b"ISO 5436 - 1999\0", "ISO 5436 SMD"),
    (0, b"f\0i\0l\0e\0f\0o\0r\0m\0a\0t\0", "Image Metrology BCR"),
    (0, b"\xd0\xcf\x11\xe0", "Excel .xls, Mountains .mnt and other OLE"),
    (0, b"SIMPLE  =", "FITS"),
];

const SIGNATURES: [(&[u8], FileType); 12] = [
    (b"\x89PNG", FileType::Png),
    (b"\xff\xd8", FileType::Jpeg),
    (b"II*\0", FileType::Tiff),
    (b"MM\0*", FileType::Tiff),
    (b"II+\0", FileType::Tiff),
    (b"MM\0+", FileType::Tiff),
    (b"\x93NUMPY", FileType::Npy),
    (b"PK\x03\x04", FileType::X3p),
    (b"PK\x05\x06", FileType::X3p),
    (b"DIGITAL SURF", FileType::Sur),
    (b"DSCOMPRESSED", FileType::Sur),
    (b"Gwyddion Simple Field", FileType::Gsf),
];

impl FileType {
    /// The format of an existing file, by its content.
    pub fn of_file(path: impl AsRef<Path>) -> Result<FileType> {
        let path = path.as_ref();
        open(path).map(|(_, format)| format).map_err(|cause| cause.at(path))
    }

    /// The format that a file's name asks for.
    pub fn of_name(path: impl AsRef<Path>) -> Option<FileType> {
        Some(match path.as_ref().extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "png" => FileType::Png,
            "jpg" | "jpeg" => FileType::Jpeg,
            "tif" | "tiff" | "btf" => FileType::Tiff,
            "npy" => FileType::Npy,
            "bmp" => FileType::Bmp,
            "pnm" | "pbm" | "pgm" | "ppm" | "pam" => FileType::Pnm,
            "webp" => FileType::WebP,
            "x3p" => FileType::X3p,
            "sdf" => FileType::Sdf,
            "sur" => FileType::Sur,
            "gsf" => FileType::Gsf,
            "txt" | "csv" | "tsv" | "xyz" | "asc" | "dat" => FileType::Text,
            _ => return None,
        })
    }

    /// Whether the format holds images, as opposed to height maps alone.
    pub fn holds_images(self) -> bool {
        use FileType::{Bmp, Jpeg, Npy, Png, Pnm, Tiff, WebP};
        matches!(self, Png | Jpeg | Tiff | Npy | Bmp | Pnm | WebP)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            FileType::Png => "PNG",
            FileType::Jpeg => "JPEG",
            FileType::Tiff => "TIFF",
            FileType::Npy => ".npy",
            FileType::Bmp => "BMP",
            FileType::Pnm => "PNM",
            FileType::WebP => "WebP",
            FileType::X3p => "X3P",
            FileType::Sdf => "SDF",
            FileType::Sur => "Digital Surf",
            FileType::Gsf => "GSF",
            FileType::Zygo => "MetroPro",
            FileType::Wyko => "Wyko",
            FileType::Sensofar => "Sensofar",
            FileType::Alicona => "Alicona",
            FileType::Nanoscope => "Nanoscope",
            FileType::Frt => "FRT",
            FileType::Gwyddion => "Gwyddion",
            FileType::Text => "text",
        }
    }

    fn sniff(start: &[u8]) -> Option<FileType> {
        if let Some(format) = crate::surface::instrument::sniff(start) {
            return Some(format);
        }
        if let Some(&(_, format)) = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)) {
            return Some(format);
        }
        match start {
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => return Some(FileType::WebP),
            // The zeros are the high bytes of the header's length.
            [b'B', b'M', ..] if start.get(15..18) == Some(&[0; 3]) => return Some(FileType::Bmp),
            [b'P', b'1'..=b'7', rest @ ..] if begins_pnm_header(rest) => return Some(FileType::Pnm),
            _ => {}
        }
        let text = encoding_rs::UTF_8.decode(start).0;
        let dialect = text.trim_start().strip_prefix(['a', 'b', 'A', 'B']).unwrap_or_default().to_uppercase();
        if ["ISO-", "BCR-", "NIST-"].iter().any(|name| dialect.starts_with(name)) {
            return Some(FileType::Sdf);
        }
        (!text.contains('\0')).then_some(FileType::Text)
    }
}

/// Whether a blank, and then a whole number, a comment or one of PAM's keys follow.
fn begins_pnm_header(bytes: &[u8]) -> bool {
    let word = bytes.trim_ascii_start().split(u8::is_ascii_whitespace).next().unwrap_or_default();
    let is_number = !word.is_empty() && word.iter().take_while(|&&byte| byte != b'#').all(u8::is_ascii_digit);
    let is_key = matches!(word, b"WIDTH" | b"HEIGHT" | b"DEPTH" | b"MAXVAL" | b"TUPLTYPE");
    bytes.first().is_some_and(u8::is_ascii_whitespace) && (is_number || is_key)
}

/// Opens an input and finds its format.
pub(crate) fn open(path: &Path) -> Parsed<(File, FileType)> {
    // Asked before opening, which would wait for ever on a pipe.
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() > 0, "the file is empty");
    let mut file = File::open(path)?;
    let mut start = Vec::new();
    (&mut file).take(512).read_to_end(&mut start)?;
    file.rewind()?;
    let found_at =
        |place: usize, signature| start.get(place..).is_some_and(|rest| rest.starts_with(signature));
    let sniffed = FileType::sniff(&start);
    if let Some((.., name)) = NOT_SUPPORTED.iter().find(|&&(place, signature, _)| found_at(place, signature))
    {
        let is_other = sniffed.is_some_and(|format| format != FileType::Text);
        ensure!(is_other, "{name} files are not supported; export it as TIFF, PNG, X3P or text");
    }
    match (sniffed, FileType::of_name(path)) {
        // A table whose first heading is P1 to P7.
        (Some(FileType::Pnm), Some(FileType::Text)) if start.is_ascii() && !start.contains(&0) => {
            Ok((file, FileType::Text))
        }
        (Some(FileType::Text) | None, Some(named)) if named != FileType::Text => {
            Err(invalid!("it does not begin as a {} file does: it is damaged or misnamed", named.name()))
        }
        (Some(format), _) => Ok((file, format)),
        (None, _) => Err(invalid!(
            "unknown format; PNG, JPEG, TIFF, .npy, BMP, PNM, WebP, X3P, SDF, .sur, GSF and text are read, \
             and the files of MetroPro, Wyko, Sensofar .plu, Alicona, Nanoscope, FRT and Gwyddion"
        )),
    }
}
