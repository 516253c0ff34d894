//! Which pages make up each image of a file. Such an image, with all its planes, is a series.

use std::collections::{HashMap, HashSet};

use tiff::tags::Tag;

use super::colors::{BLACK_IS_ZERO, RGB};
use super::directory::{Directory, TiffFile};
use super::page::Page;
use super::{imagej, ome, shaped};
use crate::error::{Parsed, ensure};
use crate::limits;
use crate::raster::description::{Description, FreeText, PAGES, Remarks, planes_in};

/// MetaMorph's tag with an entry for each plane of a stack.
const STK_PLANES: Tag = Tag::Unknown(33629);
/// The bits of NewSubfileType for a reduced copy and for a transparency mask.
const PREVIEW_OR_MASK: u64 = 0b101;

pub(super) struct Series {
    pub planes: Planes,
    pub description: Description,
    pub remarks: Remarks,
    /// Whether a palette only colours the display of what was measured, as in ImageJ and OME.
    pub is_measured: bool,
}

pub(super) enum Planes {
    /// The offset of each plane's directory.
    Listed(Vec<u64>),
    /// One directory stands for planes that follow each other.
    Run { directory: u64, count: usize, plane_bytes: u64 },
}

/// What must be known of a page to find its series.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    pub directory: u64,
    pub kind: PageKind,
    pub has_text: bool,
}

/// Pages of one kind can be a batch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PageKind {
    pub height: u64,
    pub width: u64,
    pub samples: u64,
    bits: u64,
    sample_format: u64,
    /// Zero for gray and RGB.
    colors: u64,
    preview: bool,
}

impl Planes {
    pub fn count(&self) -> usize {
        match self {
            Planes::Listed(directories) => directories.len(),
            Planes::Run { count, .. } => *count,
        }
    }

    pub fn directories(&self) -> &[u64] {
        match self {
            Planes::Listed(directories) => directories,
            Planes::Run { directory, .. } => std::slice::from_ref(directory),
        }
    }

    /// A plane's directory, and how far the plane lies behind the pixels that this describes.
    pub fn locate(&self, plane: usize) -> (u64, u64) {
        match self {
            Planes::Listed(directories) => (directories[plane], 0),
            Planes::Run { directory, plane_bytes, .. } => (*directory, plane as u64 * plane_bytes),
        }
    }
}

impl Series {
    pub fn of_pages(pages: &[Outline]) -> Series {
        let planes = Planes::Listed(pages.iter().map(|page| page.directory).collect());
        Series {
            planes,
            description: Description::default(),
            remarks: Remarks::default(),
            is_measured: false,
        }
    }

    /// Gives the series these axes, if it has as many planes. Says whether it does.
    pub fn divide(&mut self, file: &TiffFile, stack: &[(char, usize)], writer: &str) -> Parsed<bool> {
        let claimed = planes_in(stack);
        if let [directory] = *self.planes.directories()
            && claimed > 1
            && let Some(run) = run_of_planes(file, directory, claimed)?
        {
            self.planes = run;
        }
        let held = self.planes.count();
        if held == claimed {
            self.description.set_stack(stack.iter().copied());
            return Ok(true);
        }
        self.remarks.note(format!(
            "its {writer} description speaks of {claimed} planes, and it holds {held}; they are read without axes"
        ));
        self.remarks.unread.push(format!("what its {writer} description speaks of"));
        Ok(false)
    }
}

/// The planes behind a lone directory. None if a program saved one plane and kept the stack's description.
fn run_of_planes(file: &TiffFile, directory: u64, count: usize) -> Parsed<Option<Planes>> {
    let Some(first) = Page::parse(&file.directory(directory)?)?.contiguous() else { return Ok(None) };
    let plane_bytes = first.end - first.start;
    let end = first.start.saturating_add(plane_bytes.saturating_mul(count as u64));
    // One byte may pad a lone plane to an even length.
    if (first.start..end).contains(&directory) || end > file.bytes && file.bytes <= first.end + 1 {
        return Ok(None);
    }
    let held = (file.bytes - first.start) / plane_bytes;
    ensure!(end <= file.bytes, "the file is cut short: it holds {held} of its {count} planes");
    Ok(Some(Planes::Run { directory, count, plane_bytes }))
}

/// Every series of the file, with previews and masks last.
pub(super) fn find(file: &TiffFile, file_name: &str) -> Parsed<Vec<Series>> {
    let pages = outline(file)?;
    let first = file.directory(file.first_directory)?;
    let text = first.text(Tag::ImageDescription)?;
    let mut ignored = None;
    let mut all = Vec::new();
    if ome::is_ome(&text) {
        match ome::series(&text, &pages, file_name)? {
            Ok(series) => all = series,
            Err(why) => ignored = Some(why),
        }
    } else if shaped::is_shaped(&text) {
        all = shaped::series(file, &pages)?;
    }

    let claimed: HashSet<u64> = all.iter().flat_map(|series| series.planes.directories()).copied().collect();
    let rest = by_kind(pages.iter().filter(|page| !claimed.contains(&page.directory)));
    let most = limits::SERIES;
    ensure!(all.len() + rest.len() <= most, "its series are past the limit of {most}");
    for group in rest {
        let mut series = Series::of_pages(&group);
        if group[0].directory == file.first_directory {
            describe_first(&mut series, &first, &text)?;
        }
        keep_free_text(&mut series, file, &group)?;
        if let Some(why) = &ignored {
            series.remarks.note(format!("its pages are read without axes or sizes, since {why}"));
            series.remarks.unread.push("its OME description".into());
        }
        all.push(series);
    }
    Ok(all)
}

/// Applies what the file's first directory says to the series that it begins.
fn describe_first(series: &mut Series, first: &Directory, text: &str) -> Parsed<()> {
    let stk_planes = first.count(STK_PLANES) as usize;
    if imagej::is_imagej(text) {
        imagej::describe(series, first, text)?;
    } else if stk_planes > 1 {
        series.divide(first.file, &[(PAGES, stk_planes)], "MetaMorph")?;
    }
    Ok(())
}

/// Keeps the text of the first page, if no other reader has understood it.
fn keep_free_text(series: &mut Series, file: &TiffFile, pages: &[Outline]) -> Parsed<()> {
    let text_of = |page: &Outline| {
        let directory = file.directory(page.directory)?;
        let text = directory.text(Tag::ImageDescription)?;
        let is_known = imagej::is_imagej(&text) || ome::is_ome(&text) || shaped::is_shaped(&text);
        if is_known || text.is_empty() { Ok(None) } else { directory.bytes(Tag::ImageDescription).map(Some) }
    };
    let (first, grid) = (text_of(&pages[0])?, [pages[0].kind.height, pages[0].kind.width]);
    for page in pages[1..].iter().filter(|page| page.has_text) {
        if text_of(page)?.is_some_and(|text| Some(text) != first) {
            series.remarks.pass_over("the texts of its later pages".into(), &mut series.description);
            break;
        }
    }
    series.description.free_text = first.map(|bytes| FreeText { bytes, grid });
    Ok(())
}

fn by_kind<'a>(pages: impl Iterator<Item = &'a Outline>) -> Vec<Vec<Outline>> {
    let (mut groups, mut places) = (Vec::<Vec<Outline>>::new(), HashMap::new());
    for page in pages {
        let place = *places.entry(page.kind).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(*page);
    }
    groups.sort_by_key(|group| group[0].kind.preview);
    groups
}

fn outline(file: &TiffFile) -> Parsed<Vec<Outline>> {
    let mut pages = Vec::new();
    for offset in file.directories()? {
        let directory = file.directory(offset)?;
        let tag = |tag, default| directory.integer(tag, default);
        let kind = PageKind {
            height: tag(Tag::ImageLength, 0)?,
            width: tag(Tag::ImageWidth, 0)?,
            samples: tag(Tag::SamplesPerPixel, 1)?,
            bits: tag(Tag::BitsPerSample, 1)?,
            sample_format: tag(Tag::SampleFormat, 1)?,
            colors: tag(Tag::PhotometricInterpretation, BLACK_IS_ZERO)?.saturating_sub(RGB),
            preview: tag(Tag::NewSubfileType, 0)? & PREVIEW_OR_MASK != 0,
        };
        pages.push(Outline { directory: offset, kind, has_text: directory.count(Tag::ImageDescription) > 0 });
    }
    Ok(pages)
}
