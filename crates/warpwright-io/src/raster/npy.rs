//! NumPy's .npy arrays, in either order of axes and of bytes.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use npyz::{Endianness, NpyHeader, TypeChar};
use warpwright::{DType, Layout, Shape};

use super::stored::{Kind, Stored};
use super::{ArrayAxes, Decoder, Opened, checked_format, copy_strided};
use crate::error::{Parsed, ensure, invalid};
use crate::limits;

/// Positions in `[batch, height, width, channels]`.
const N: usize = 0;
const H: usize = 1;
const W: usize = 2;
const C: usize = 3;

impl ArrayAxes {
    /// What each of the array's axes is.
    fn meanings(self) -> Option<&'static [usize]> {
        Some(match (self.rank, self.layout == Layout::Planar) {
            (1, _) => &[W],
            (2, _) => &[H, W],
            (3, false) => &[H, W, C],
            (3, true) => &[C, H, W],
            (4, false) => &[N, H, W, C],
            (4, true) => &[N, C, H, W],
            _ => return None,
        })
    }
}

struct Npy {
    file: File,
    data_start: u64,
    stored: Stored,
    big_endian: bool,
    sizes: [usize; 4],
    /// In values; zero for an axis of length one.
    strides: [usize; 4],
    /// The length and the stride of each axis that counts images, slowest first.
    images: Vec<(u64, u64)>,
}

/// Completes `axes` with the array's rank.
pub(super) fn open(mut file: File, axes: &mut ArrayAxes, has_channels: bool) -> Parsed<Opened> {
    let (header, data_start) = read_header(&mut file)?;
    let (stored, big_endian) = stored_type(&header)?;
    let all =
        Vec::from_iter(header.shape().iter().zip(header.strides()).map(|(&size, &stride)| (size, stride)));
    // Past NCHW, the channels are one more axis of a stack of planes.
    if axes.layout == Layout::Planar && all.len() > 4 {
        *axes = ArrayAxes::DESCRIBED;
    }
    let in_a_plane = 2 + usize::from(has_channels);
    let (stack, within) = all.split_at(if axes.described { all.len().saturating_sub(in_a_plane) } else { 0 });
    axes.rank = within.len();
    let meanings = axes
        .meanings()
        .ok_or_else(|| invalid!("an array of {} axes is no image; HW, HWC and NHWC are", axes.rank))?;
    let (mut sizes, mut strides) = ([1; 4], [0; 4]);
    for (&axis, &(size, stride)) in meanings.iter().zip(within) {
        sizes[axis] = size;
        strides[axis] = if size == 1 { 0 } else { stride as usize };
    }
    let images = if stack.is_empty() { vec![(sizes[N], strides[N] as u64)] } else { stack.to_vec() };
    sizes[N] = images.iter().map(|&(size, _)| size).product();
    let format = checked_format(sizes, stored.dtype)?;
    let (promised, held) =
        (header.len().saturating_mul(stored.size as u64), file.metadata()?.len() - data_start);
    ensure!(
        held >= promised,
        "the file is cut short: its header promises {promised} bytes of data, and it holds {held}"
    );
    ensure!(held == promised, "it holds {held} bytes of data, but its header describes only {promised}");
    let npy =
        Npy { file, data_start, stored, big_endian, sizes: sizes.map(|size| size as usize), strides, images };
    let mut opened = Opened::new(Box::new(npy), format);
    // Those of length one stay, so that a result has them too.
    opened.description.stack = stack.iter().map(|&(size, _)| ('Q', size as usize)).collect();
    Ok(opened)
}

/// The header, and where the data begins.
fn read_header(file: &mut File) -> Parsed<(NpyHeader, u64)> {
    let mut bytes = vec![0; 12];
    file.read_exact(&mut bytes)?;
    let (text_start, length) = match bytes[6] {
        1 => (10, usize::from(u16::from_le_bytes([bytes[8], bytes[9]]))),
        _ => (12, u32::from_le_bytes([bytes[8], bytes[9], bytes[10], bytes[11]]) as usize),
    };
    let most = limits::HEADER_BYTES;
    ensure!((2..=most).contains(&length), "its header claims {length} bytes; the limit is {most}");
    bytes.resize(text_start + length, 0);
    file.read_exact(&mut bytes[12..])?;
    // The parser takes exponential time over nested brackets, and multiplies the sizes unchecked.
    let text = String::from_utf8_lossy(&bytes[text_start..]);
    ensure!(
        text.matches(['(', '[', '{']).count() <= 3,
        "it holds records, or its header is damaged; only plain numbers are read"
    );
    let shape = text.rsplit('(').next().and_then(|rest| rest.split(')').next()).unwrap_or_default();
    let mut sizes = shape.split(',').map(str::trim).filter(|size| !size.is_empty());
    let values = sizes.try_fold(1u64, |values, size| values.checked_mul(size.parse::<u64>().ok()?.max(1)));
    ensure!(values.is_some(), "the shape in its header is damaged, or larger than any file");
    let header = NpyHeader::from_reader(&bytes[..]).map_err(|_| invalid!("its header is damaged"))?;
    Ok((header, bytes.len() as u64))
}

/// The type of the values, and whether they are big-endian.
fn stored_type(header: &NpyHeader) -> Parsed<(Stored, bool)> {
    let dtype = header.dtype();
    let refuse =
        || invalid!("its type {} is not read; save it as integers or floats of up to 64 bits", dtype.descr());
    let npyz::DType::Plain(plain) = &dtype else { return Err(refuse()) };
    let kind = match plain.type_char() {
        TypeChar::Bool | TypeChar::Uint => Kind::Unsigned,
        TypeChar::Int => Kind::Signed,
        TypeChar::Float => Kind::Float,
        _ => return Err(refuse()),
    };
    let stored = Stored::new(kind, plain.size_field() as usize).ok_or_else(refuse)?;
    Ok((stored, plain.endianness() == Endianness::Big))
}

impl Decoder for Npy {
    fn read(&mut self, image: usize, rows: Range<usize>, out: &mut [u8]) -> Parsed<()> {
        let (mut rest, mut start) = (image as u64, 0);
        for &(length, stride) in self.images.iter().rev() {
            start += rest % length * stride;
            rest /= length;
        }
        self.stored.read_into(out, |out| {
            self.gather(start as usize + rows.start * self.strides[H], rows.len(), out)?;
            if self.big_endian {
                self.stored.swap_bytes(out);
            }
            Ok(())
        })
    }
}

impl Npy {
    fn read_at(&self, value: usize, out: &mut [u8]) -> Parsed<()> {
        Ok(self.file.read_exact_at(out, self.data_start + (value * self.stored.size) as u64)?)
    }

    /// Reads `rows` rows from the value `first` on, interleaving them.
    fn gather(&self, first: usize, rows: usize, out: &mut [u8]) -> Parsed<()> {
        let ([_, _, width, channels], size) = (self.sizes, self.stored.size);
        let packed = [(H, width * channels), (W, channels), (C, 1)];
        if packed.iter().all(|&(axis, stride)| [0, stride].contains(&self.strides[axis])) {
            return self.read_at(first, out);
        }
        // Otherwise one channel's values lie in runs: whole planes of the strip, or in Fortran order its columns.
        let by_columns = self.strides[W] > self.strides[H].max(1);
        let (runs, length, stride, out_step) = if by_columns {
            (width, rows, self.strides[H].max(1), width * channels)
        } else {
            (1, rows * width, if width > 1 { self.strides[W] } else { self.strides[H].max(1) }, channels)
        };
        let mut run = limits::zeroed(((length - 1) * stride + 1) * size)?;
        for channel in 0..channels {
            for column in 0..runs {
                self.read_at(first + channel * self.strides[C] + column * self.strides[W], &mut run)?;
                copy_strided(size, &run, stride, &mut out[(column * channels + channel) * size..], out_step);
            }
        }
        Ok(())
    }
}

/// The length of each axis of the array that holds an image.
pub(super) fn lengths(shape: Shape, axes: ArrayAxes) -> Vec<usize> {
    let sizes = [shape.batch, shape.height, shape.width, shape.channels];
    let needed =
        [(N, 4), (C, 3), (H, 2)].into_iter().find(|&(axis, _)| sizes[axis] > 1).map_or(1, |(_, rank)| rank);
    let meanings = ArrayAxes { rank: axes.rank.max(needed), ..axes }.meanings().expect("the rank is 1 to 4");
    meanings.iter().map(|&axis| sizes[axis]).collect()
}

/// The header of an array in C order.
pub(super) fn header(lengths: &[usize], dtype: DType) -> Vec<u8> {
    let sizes: String = lengths.iter().map(|length| format!("{length}, ")).collect();
    let kind = match Stored::of(dtype).kind() {
        Kind::Unsigned => 'u',
        Kind::Signed => 'i',
        Kind::Float => 'f',
    };
    let text =
        format!("{{'descr': '<{kind}{}', 'fortran_order': False, 'shape': ({sizes}), }}", dtype.size());
    // The data starts at a multiple of 64 bytes, after the 10 that precede the text and its final newline.
    let length = (10 + text.len() + 1).next_multiple_of(64) - 10;
    let text = format!("{text:<0$}\n", length - 1);
    [&b"\x93NUMPY\x01\x00"[..], &(length as u16).to_le_bytes(), text.as_bytes()].concat()
}
