//! Image files, whole or in strips. In memory their channels are always interleaved.

mod description;
mod exif;
mod jpeg;
mod losses;
mod npy;
mod photo;
mod png;
mod reader;
mod stored;
mod tiff;
mod upright;
mod whole;
mod writer;

use std::ops::Range;

use warpwright::{DType, Format, Layout, Shape};

pub use self::description::Description;
use self::description::Remarks;
pub use self::reader::{ImageReader, ReadOptions};
pub use self::tiff::Compression;
pub use self::whole::{DescribedImage, read_image};
pub(crate) use self::writer::write_whole;
pub use self::writer::{ImageWriter, WriteOptions, write_image};
use crate::error::{Parsed, ensure};
use crate::limits;

/// The axes of a .npy array, so that a result can be given those of its input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ArrayAxes {
    layout: Layout,
    /// Axes of length one are left out down to this many.
    rank: usize,
    /// Whether the array has the description's axes instead.
    described: bool,
}

impl ArrayAxes {
    const DESCRIBED: ArrayAxes = ArrayAxes { layout: Layout::Interleaved, rank: 2, described: true };

    /// As few axes as the image needs: HW, HWC or NHWC, or with the channels first if `layout` is planar.
    pub fn new(layout: Layout) -> Self {
        ArrayAxes { layout, rank: 2, described: false }
    }

    /// CHW, or NCHW if these axes have an N or the image is a batch.
    #[must_use]
    pub fn with_channels_first(self) -> Self {
        ArrayAxes { layout: Layout::Planar, rank: self.rank.max(3), described: false }
    }
}

impl Default for ArrayAxes {
    fn default() -> Self {
        Self::new(Layout::Interleaved)
    }
}

/// An opened file that gives up any rows.
trait Decoder: Send {
    /// Fills `out` with these rows of one image: packed, interleaved and in the machine's byte order.
    fn read(&mut self, image: usize, rows: Range<usize>, out: &mut [u8]) -> Parsed<()>;
}

/// What opening a file of any format gives.
struct Opened {
    decoder: Box<dyn Decoder>,
    format: Format,
    description: Description,
    remarks: Remarks,
    /// The value that marks missing points.
    no_data: Option<f64>,
}

impl Opened {
    fn new(decoder: Box<dyn Decoder>, format: Format) -> Opened {
        Opened {
            decoder,
            format,
            description: Description::default(),
            remarks: Remarks::default(),
            no_data: None,
        }
    }
}

fn check_series(index: usize, count: usize) -> Parsed<()> {
    ensure!(index < count, "it has no series {index}: it holds {count}, and they count from 0");
    Ok(())
}

/// The format that a header claims, if it is a possible one.
fn checked_format([batch, height, width, channels]: [u64; 4], dtype: DType) -> Parsed<Format> {
    let shape = Shape::new(height as usize, width as usize, channels as usize).with_batch(batch as usize);
    ensure!(shape.values() > 0, "an image of {shape} has no pixels");
    let most = limits::CHANNELS;
    ensure!(shape.channels <= most, "its {channels} channels are past the limit of {most}; check --layout");
    let (sides, most) = ([batch, height, width.saturating_mul(channels)], limits::SIDE);
    ensure!(
        sides.iter().all(|&side| side <= most as u64),
        "{shape} is past the limit of {most} images, rows, or values in a row"
    );
    Ok(Format::new(shape, dtype))
}

/// Refuses a strip that is not some whole, interleaved rows of the image.
fn check_strip(whole: Format, first_image: usize, first_row: usize, strip: Format) -> Parsed<()> {
    let Shape { batch, height, width, channels, layout, .. } = strip.shape;
    ensure!(
        layout == Layout::Interleaved || channels == 1,
        "files take and give interleaved images, not {strip}"
    );
    let same_rows = (width, channels, strip.dtype) == (whole.shape.width, whole.shape.channels, whole.dtype);
    let inside = (1..=whole.shape.batch.saturating_sub(first_image)).contains(&batch)
        && (1..=whole.shape.height.saturating_sub(first_row)).contains(&height);
    ensure!(same_rows && inside, "{strip} from row {first_row} of image {first_image} is no part of {whole}");
    Ok(())
}

fn row_bytes(format: Format) -> usize {
    format.shape.width * format.shape.channels * format.dtype.size()
}

/// Copies values of `size` bytes from every `from_step`th place to every `to_step`th, until either side ends.
fn copy_strided(size: usize, from: &[u8], from_step: usize, to: &mut [u8], to_step: usize) {
    fn copy<const N: usize>(from: &[u8], from_step: usize, to: &mut [u8], to_step: usize) {
        let sources = from.as_chunks::<N>().0.iter().step_by(from_step);
        to.as_chunks_mut::<N>().0.iter_mut().step_by(to_step).zip(sources).for_each(|(to, from)| *to = *from);
    }
    match size {
        _ if from_step == 1 && to_step == 1 => {
            let bytes = from.len().min(to.len());
            to[..bytes].copy_from_slice(&from[..bytes]);
        }
        1 => copy::<1>(from, from_step, to, to_step),
        2 => copy::<2>(from, from_step, to, to_step),
        4 => copy::<4>(from, from_step, to, to_step),
        _ => copy::<8>(from, from_step, to, to_step),
    }
}
