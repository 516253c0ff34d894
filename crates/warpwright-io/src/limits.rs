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
/// Bytes of the unpacked `main.xml` of an X3P archive.
pub const XML_BYTES: u64 = 256 << 20;
/// Elements of that `main.xml`, apart from its points.
pub const XML_ELEMENTS: usize = 100_000;
/// Members of an X3P archive.
pub const ARCHIVE_MEMBERS: usize = 10_000;
/// Bytes of the header of a .npy or GSF file.
pub const HEADER_BYTES: usize = 1 << 16;
/// Bytes of a decoded PNG or JPEG image, or of one compressed TIFF strip or row of tiles.
pub const DECODED_BYTES: u64 = 16 << 30;

/// Deflate's best ratio. Data that claims to unpack to more cannot be what it says.
pub(crate) const DEFLATE_RATIO: u64 = 1032;

/// The number of points in a height map of this size, if it is an acceptable one.
pub(crate) fn points(rows: usize, columns: usize) -> Parsed<usize> {
    ensure!(rows > 0 && columns > 0, "a height map of {rows} rows and {columns} columns has no points");
    rows.checked_mul(columns)
        .filter(|&points| points <= POINTS)
        .ok_or_else(|| invalid!("{rows} rows of {columns} points are past the limit of {POINTS} points"))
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
