//! The largest inputs that are accepted. A header that claims more is refused before anything is allocated.

use crate::error::{Parsed, ensure, invalid};

/// Images in a batch, rows in an image, and values in a row.
pub const SIDE: usize = 1 << 30;
/// Channels of an image.
pub const CHANNELS: usize = u16::MAX as usize;
/// Points of a height map.
pub const POINTS: usize = 1 << 30;
/// Bytes of a height-map file that is not TIFF or .npy.
pub const HEIGHT_MAP_BYTES: u64 = 16 << 30;
/// Blocks, tags, components or images that one part of an instrument's own file lists.
pub const ENTRIES: usize = 100_000;
/// Bytes of the header of a Nanoscope file.
pub const NANOSCOPE_HEADER_BYTES: usize = 1 << 20;
/// Bytes of the unpacked `main.xml` of an X3P archive.
pub const XML_BYTES: u64 = 256 << 20;
/// Elements of that `main.xml`, apart from its points.
pub const XML_ELEMENTS: usize = 100_000;
/// Members of an X3P archive.
pub const ARCHIVE_MEMBERS: usize = 10_000;
/// Bytes of the header of a .npy or GSF file.
pub const HEADER_BYTES: usize = 1 << 16;
/// Bytes of a decoded PNG, JPEG, BMP, PNM or WebP image, or of one compressed TIFF strip or row of tiles.
pub const DECODED_BYTES: u64 = 16 << 30;

/// Pages of a TIFF.
pub const PAGES: usize = 1 << 20;
/// Series of a TIFF.
pub const SERIES: usize = 1 << 16;
/// Bytes of one TIFF tag, such as an OME description.
pub const TAG_BYTES: u64 = 64 << 20;
/// Numbers in one TIFF tag, such as the strips or tiles of a page.
pub const TAG_VALUES: u64 = 1 << 23;
/// Bytes of a TIFF's pixels for each byte of the file: past the best that any compression does.
pub const TIFF_RATIO: u64 = 1 << 16;
/// Bytes of pixels that a TIFF of any size may have, through tiles that are shared or left out.
pub const SPARSE_BYTES: u64 = 1 << 30;
/// Bytes of a colour profile outside TIFF: what JPEG's 255 segments hold.
pub const PROFILE_BYTES: usize = 255 * 65_519;
/// Bytes of a PNG's unpacked colour profile, texts and one row, together.
pub const PNG_CHUNK_BYTES: u64 = 256 << 20;
/// Bytes of EXIF tags that are copied: what a JPEG segment holds.
pub const EXIF_BYTES: usize = 65_527;

/// Deflate's best ratio. Data that claims to unpack to more cannot be what it says.
pub(crate) const DEFLATE_RATIO: u64 = 1032;

/// The number of points in a height map of this size, if it is an acceptable one.
pub(crate) fn points(rows: usize, columns: usize) -> Parsed<usize> {
    ensure!(rows > 0 && columns > 0, "a height map of {rows} rows and {columns} columns has no points");
    rows.checked_mul(columns)
        .filter(|&points| points <= POINTS)
        .ok_or_else(|| invalid!("{rows} rows of {columns} points are past the limit of {POINTS} points"))
}

/// A count of entries, if it is an acceptable one.
pub(crate) fn entries(count: usize) -> Parsed<usize> {
    ensure!(count <= ENTRIES, "it lists more entries than the limit of {ENTRIES}");
    Ok(count)
}

/// An empty vector with room for `count` values, or an error where `Vec::with_capacity` would abort.
pub(crate) fn reserve<T>(count: usize) -> Parsed<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(count).map_err(|_| out_of_memory(count.saturating_mul(size_of::<T>())))?;
    Ok(values)
}

/// Zeroed bytes whose pages stay untouched until they are used, so that a lying header costs no time.
pub(crate) fn zeroed(bytes: usize) -> Parsed<Vec<u8>> {
    bytemuck::try_zeroed_vec(bytes).map_err(|()| out_of_memory(bytes))
}

fn out_of_memory(bytes: usize) -> crate::Cause {
    invalid!("its content needs {bytes} bytes of memory, which are not available")
}
