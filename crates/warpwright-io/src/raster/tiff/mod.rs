//! TIFF and BigTIFF, with the stacks of ImageJ, OME and tifffile.

mod codec;
mod colors;
mod directory;
mod flavor;
mod frame;
mod imagej;
mod ome;
mod page;
mod pixels;
mod rows;
mod series;
mod shaped;
mod store;
mod tags;

use std::fmt::Display;
use std::fs::File;
use std::mem::discriminant;

use tiff::tags::Tag;
use warpwright::{DType, Format};

pub use self::codec::Compression;
use self::colors::{BLACK_IS_ZERO, Colors, WHITE_IS_ZERO};
use self::directory::TiffFile;
pub(super) use self::imagej::ImageJ;
use self::page::Page;
use self::pixels::Pixels;
use self::series::Series;
pub(super) use self::store::TiffStore;
use super::description::Remarks;
use super::{Opened, check_series, checked_format};
use crate::error::{Cause, Parsed, ensure, invalid};
use crate::limits;

/// The refusal of a sound file.
fn unsupported(what: impl Display) -> Cause {
    invalid!("{what} are not supported; save it as a plain gray or RGB TIFF")
}

/// Opens one series, by default the first.
pub(super) fn open(file: File, file_name: &str, chosen: Option<usize>) -> Parsed<Opened> {
    let file = TiffFile::open(file)?;
    let mut all = series::find(&file, file_name)?;
    let (count, index) = (all.len(), chosen.unwrap_or(0));
    check_series(index, count)?;
    let Series { planes, mut description, mut remarks, is_measured } = all.swap_remove(index);
    if count > 1 {
        remarks.unread.push("its other series".into());
        if chosen.is_none() {
            let last = count - 1;
            remarks.note(format!(
                "it holds {count} series, and the first is read; --series picks one, 0 to {last}"
            ));
        }
    }

    let directory = file.directory(planes.locate(0).0)?;
    let first = Page::parse(&directory)?;
    let no_data = directory.text(Tag::GdalNodata)?.parse().ok();
    let all_gray_ramps = check_pages(&file, planes.directories(), &first, no_data, &mut remarks)?;
    let keeps_indices = matches!(first.colors, Colors::Palette(_)) && (all_gray_ramps || is_measured);
    let (channels, dtype) = match first.colors {
        Colors::Palette(_) if !keeps_indices => {
            remarks.note("its palette's colours are read as RGB");
            remarks.unread.push("its palette".into());
            (3, DType::U8)
        }
        Colors::Cmyk => {
            remarks.note("its CMYK inks are read as RGB, without a colour profile");
            remarks.unread.push("its CMYK inks".into());
            (first.samples - 1, first.stored.dtype)
        }
        _ if first.bits < 8 => {
            let (bits, most) = (first.bits, (1 << first.bits) - 1);
            let inverted = directory.integer(Tag::PhotometricInterpretation, BLACK_IS_ZERO)? == WHITE_IS_ZERO;
            let shown = if inverted { "; viewers show its 0 as white" } else { "" };
            remarks.note(format!("its {bits}-bit values are read as stored, 0 to {most}{shown}"));
            (first.samples, first.stored.dtype)
        }
        _ => (first.samples, first.stored.dtype),
    };
    let format =
        checked_format([planes.count(), first.height, first.width, channels].map(|n| n as u64), dtype)?;
    check_size(format, &first, file.bytes)?;
    tags::describe(&directory, &first, keeps_indices, &mut description, &mut remarks)?;

    let blank = first.stored.encode(no_data.unwrap_or(0.0));
    let decoder = Box::new(Pixels::new(file, planes, first, keeps_indices, blank));
    Ok(Opened { description, remarks, no_data, ..Opened::new(decoder, format) })
}

/// Checks every page now, so that no work is spent on a file that is cut short. Says whether all have gray ramps.
fn check_pages(
    file: &TiffFile,
    directories: &[u64],
    first: &Page,
    no_data: Option<f64>,
    remarks: &mut Remarks,
) -> Parsed<bool> {
    let (mut all_gray_ramps, mut ignores_predictor, mut sparse) = (true, false, 0);
    for &directory in directories {
        let page = Page::parse(&file.directory(directory)?)?;
        check_alike(&page, first)?;
        all_gray_ramps &= page.colors.is_gray_ramp();
        ignores_predictor |= page.ignores_predictor;
        sparse += (0..page.offsets.len()).filter(|&index| page.is_sparse(index)).count();
    }
    if ignores_predictor {
        remarks.note("its Predictor tag is ignored, as libtiff ignores it beside this compression");
    }
    if sparse > 0 {
        let value = no_data.unwrap_or(0.0);
        remarks.note(format!("{sparse} of its strips or tiles hold no data, and are read as {value}"));
    }
    Ok(all_gray_ramps)
}

fn check_alike(page: &Page, other: &Page) -> Parsed<()> {
    let kind = |page: &Page| (page.height, page.width, page.samples, page.stored, discriminant(&page.colors));
    ensure!(kind(page) == kind(other), "the file is damaged: the pages of a series differ in size or type");
    Ok(())
}

/// Sparse and shared chunks let a small file claim any size.
fn check_size(format: Format, page: &Page, file_bytes: u64) -> Parsed<()> {
    let padded_width = page.width.next_multiple_of(page.chunk_columns);
    let claimed = (format.bytes() / page.width).saturating_mul(padded_width) as u64;
    let most = file_bytes.saturating_mul(limits::TIFF_RATIO).max(limits::SPARSE_BYTES);
    ensure!(claimed <= most, "{format} is past the limit of {most} bytes for a file of {file_bytes}");
    Ok(())
}

/// The seconds in a unit of time, as ImageJ or OME names it.
fn seconds(unit: &str) -> Option<f64> {
    Some(match unit {
        "ps" => 1e-12,
        "ns" => 1e-9,
        "us" | "\u{b5}s" | "\u{3bc}s" | "usec" => 1e-6,
        "ms" | "msec" | "millisecond" | "milliseconds" => 1e-3,
        "s" | "sec" | "second" | "seconds" => 1.0,
        "min" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => 86_400.0,
        _ => return None,
    })
}
