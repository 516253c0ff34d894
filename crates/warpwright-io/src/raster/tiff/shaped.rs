//! tifffile's description of an array: JSON with its shape, in the first page of each series.

use serde::Deserialize;
use tiff::tags::Tag;
use warpwright::Shape;

use super::directory::TiffFile;
use super::series::{Outline, Series};
use crate::error::{Parsed, ensure, quoted};
use crate::limits;
use crate::raster::description::{Description, planes_in};

/// The letter of an axis that has none.
const UNNAMED: char = 'Q';
/// NumPy's limit.
const MOST_AXES: usize = 64;

#[derive(Deserialize)]
struct Shaped {
    shape: Vec<usize>,
    axes: Option<String>,
    /// Whether one directory stands for all planes.
    #[serde(default)]
    truncated: bool,
}

pub(super) fn is_shaped(text: &str) -> bool {
    parse(text).is_some()
}

fn parse(text: &str) -> Option<Shaped> {
    serde_json::from_str(text)
        .ok()
        .filter(|shaped: &Shaped| text.starts_with('{') && shaped.shape.len() <= MOST_AXES)
}

/// The series up to the first page that no description fits.
pub(super) fn series(file: &TiffFile, pages: &[Outline]) -> Parsed<Vec<Series>> {
    let (mut all, mut rest) = (Vec::new(), pages);
    // Frames that were written one by one are each an array of their own, and together one stack.
    let one_stack = pages.len() > 1 && pages.iter().all(|page| page.has_text && page.kind == pages[0].kind);
    while let Some(first) = rest.first().filter(|page| page.has_text) {
        let text = file.directory(first.directory)?.text(Tag::ImageDescription)?;
        let Some(shaped) = parse(&text) else { break };
        let Some((stack, page_axes)) = shaped.split(first) else { break };
        if one_stack && stack.is_empty() && all.is_empty() {
            break;
        }
        let planes = planes_in(&stack);
        let alike = rest.iter().take(planes).take_while(|page| page.kind == first.kind).count();
        let own;
        (own, rest) = rest.split_at(if shaped.truncated { 1 } else { alike.max(1) });
        let mut series = Series::of_pages(own);
        series.divide(file, &stack, "tifffile")?;
        if page_axes.contains(['T', 'Z']) || stack.iter().any(|axis| ['Y', 'X'].contains(&axis.0)) {
            series.description.stack.iter_mut().for_each(|axis| axis.0 = UNNAMED);
            let axes = quoted(&page_axes);
            series
                .remarks
                .note(format!("its pages have the axes {axes}, which are read as Y, X and channels"));
        }
        if has_other_keys(&text) {
            series.remarks.pass_over("the further keys of its description".into(), &mut series.description);
        }
        all.push(series);
        ensure!(all.len() <= limits::SERIES, "its series are past the limit of {}", limits::SERIES);
    }
    Ok(all)
}

fn has_other_keys(text: &str) -> bool {
    type Keys = std::collections::HashMap<String, serde::de::IgnoredAny>;
    let keys: Keys = serde_json::from_str(text).unwrap_or_default();
    keys.keys().any(|key| !["shape", "axes", "truncated"].contains(&key.as_str()))
}

impl Shaped {
    /// The leading axes, and the letters of those that lie within a page.
    fn split(&self, page: &Outline) -> Option<(Vec<(char, usize)>, String)> {
        let named = self.axes.as_deref().filter(|axes| axes.len() == self.shape.len());
        let named = named.filter(|axes| axes.bytes().all(|letter| letter.is_ascii_alphabetic()));
        let letters = named.unwrap_or_default().chars().chain(std::iter::repeat(UNNAMED));
        let axes = letters.map(|letter| letter.to_ascii_uppercase()).zip(self.shape.iter().copied());
        let mut stack: Vec<(char, usize)> = axes.filter(|&(_, length)| length != 1).collect();

        let page_values = page.kind.height.checked_mul(page.kind.width)?.checked_mul(page.kind.samples)?;
        let (mut values, mut page_axes) = (1u64, String::new());
        while values < page_values {
            let (letter, length) = stack.pop()?;
            values = values.checked_mul(length as u64)?;
            page_axes.insert(0, letter);
        }
        (values == page_values).then_some((stack, page_axes))
    }
}

/// The description of an image whose axes ImageJ has no names for.
pub(super) fn text(description: &Description, shape: Shape) -> String {
    let mut axes = description.stack(shape.batch);
    axes.extend([('Y', shape.height), ('X', shape.width)]);
    axes.extend((shape.channels > 1).then_some(('S', shape.channels)));
    let (letters, lengths): (String, Vec<usize>) = axes.into_iter().unzip();
    serde_json::json!({"shape": lengths, "axes": letters}).to_string()
}
