//! Telling file formats apart: inputs by their first bytes, outputs by their names.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use crate::error::{Parsed, Result, ensure, invalid};

/// A file format.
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
}

const SIGNATURES: [(&[u8], FileType); 12] = [
    (b"\x89PNG", FileType::Png),
    (b"\xff\xd8\xff", FileType::Jpeg),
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
        matches!(self, FileType::Png | FileType::Jpeg | FileType::Tiff | FileType::Npy)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            FileType::Png => "PNG",
            FileType::Jpeg => "JPEG",
            FileType::Tiff => "TIFF",
            FileType::Npy => ".npy",
            FileType::X3p => "X3P",
            FileType::Sdf => "SDF",
            FileType::Sur => "Digital Surf",
            FileType::Gsf => "GSF",
            FileType::Text => "text",
        }
    }

    fn sniff(start: &[u8]) -> Option<FileType> {
        if let Some(&(_, format)) = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)) {
            return Some(format);
        }
        let text = encoding_rs::UTF_8.decode(start).0;
        let dialect = text.trim_start().strip_prefix(['a', 'b', 'A', 'B']).unwrap_or_default().to_uppercase();
        if ["ISO-", "BCR-", "NIST-"].iter().any(|name| dialect.starts_with(name)) {
            return Some(FileType::Sdf);
        }
        (!text.contains('\0')).then_some(FileType::Text)
    }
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
    match (FileType::sniff(&start), FileType::of_name(path)) {
        (Some(FileType::Text) | None, Some(named)) if named != FileType::Text => {
            Err(invalid!("it does not begin as a {} file does: it is damaged or misnamed", named.name()))
        }
        (Some(format), _) => Ok((file, format)),
        (None, _) => {
            Err(invalid!("unknown format; PNG, JPEG, TIFF, .npy, X3P, SDF, .sur, GSF and text are read"))
        }
    }
}
