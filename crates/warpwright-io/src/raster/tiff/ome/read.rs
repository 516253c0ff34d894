//! From OME-XML to series.

use std::collections::{BTreeMap, BTreeSet};

use super::super::seconds;
use super::super::series::{Outline, Series};
use super::CHANNEL_DETAILS;
use super::document::{Attributes, Document, Image, Run};
use crate::error::{Parsed, ensure};
use crate::limits;
use crate::raster::description::{Description, Step};

/// The order of every triple here.
const AXES: [char; 3] = ['T', 'Z', 'C'];

/// Series, or why the description cannot be used.
type Usable<T> = Result<T, &'static str>;

pub(crate) fn is_ome(text: &str) -> bool {
    text.starts_with(['<', '\u{feff}']) && (text.contains("<OME") || text.contains(":OME"))
}

/// A series for each image that has planes among these pages.
pub(crate) fn series(xml: &str, pages: &[Outline], file_name: &str) -> Parsed<Usable<Vec<Series>>> {
    let Some(document) = Document::parse(xml)? else { return Ok(Err("its OME description is damaged")) };
    let runs = || document.images.iter().flat_map(|image| &image.runs);
    let one_file = runs().zip(runs().skip(1)).all(|(a, b)| a.uuid == b.uuid && a.file_name == b.file_name);
    let is_here = |run: &&Run| match (&run.uuid, &document.uuid) {
        (None, _) => true,
        (Some(uuid), Some(own)) if !uuid.is_empty() => uuid == own,
        _ => one_file || run.file_name.as_deref() == Some(file_name),
    };
    let listed = runs().filter(is_here).fold(0usize, |sum, run| sum.saturating_add(run.pages(pages).len()));
    // A run without a count reaches to the last page, so each of many images may seem to list all.
    ensure!(listed <= 4 * limits::PAGES, "its OME planes are past the limit of {}", limits::PAGES);

    let mut all = Vec::new();
    for image in &document.images {
        let runs: Vec<&Run> = image.runs.iter().filter(is_here).collect();
        let Some(first) = runs.iter().find_map(|run| run.pages(pages).first()) else { continue };
        let mut series = match image.series(&runs, pages, first) {
            Ok(series) => series,
            Err(why) => return Ok(Err(why)),
        };
        if !document.others.is_empty() {
            let names = Vec::from_iter(document.others.iter().map(String::as_str)).join(" ");
            series.remarks.pass_over(format!("the OME elements {names}"), &mut series.description);
        }
        all.push(series);
    }
    if all.is_empty() {
        return Ok(Err("its OME description places no plane in it; a companion file may"));
    }
    Ok(Ok(all))
}

impl Run {
    fn pages<'a>(&self, pages: &'a [Outline]) -> &'a [Outline] {
        let rest = pages.get(self.page.unwrap_or(0)..).unwrap_or_default();
        let count = self.count.unwrap_or(if self.page.is_some() { 1 } else { usize::MAX });
        &rest[..count.min(rest.len())]
    }
}

impl Image {
    fn series(&self, runs: &[&Run], pages: &[Outline], first: &Outline) -> Usable<Series> {
        const MISMATCH: &str = "its OME description does not match them";
        let size = |axis: char| self.pixels.number::<usize>(&format!("Size{axis}")).filter(|&size| size > 0);
        if (size('Y'), size('X')) != (Some(first.kind.height as usize), Some(first.kind.width as usize)) {
            return Err(MISMATCH);
        }
        let mut lengths = AXES.map(|axis| size(axis).unwrap_or(1));
        // SizeC counts the samples of a pixel too.
        lengths[2] = (lengths[2] / (first.kind.samples as usize).max(1)).max(1);
        let fastest_first = self.pixels.text("DimensionOrder").unwrap_or("XYCZT");
        let mut order = [0, 1, 2];
        order.sort_by_key(|&axis| std::cmp::Reverse(fastest_first.find(AXES[axis])));

        // Keyed by position, slowest axis first.
        let mut planes = BTreeMap::new();
        for run in runs {
            let (mut position, lengths) =
                (order.map(|axis| run.first[axis]), order.map(|axis| lengths[axis]));
            for page in run.pages(pages) {
                if position.iter().zip(lengths).any(|(&index, length)| index >= length) {
                    break;
                }
                if page.kind != first.kind || planes.insert(position, *page).is_some() {
                    return Err(MISMATCH);
                }
                advance(&mut position, lengths);
            }
        }
        if planes.is_empty() {
            return Err(MISMATCH);
        }

        let mut series = Series::of_pages(&Vec::from_iter(planes.values().copied()));
        series.is_measured = true;
        self.calibrate(&mut series.description);
        let described = lengths.iter().fold(1usize, |count, &length| count.saturating_mul(length));
        if planes.len() < described {
            let what = format!(
                "{} of its {described} planes, which are in other files or missing",
                described - planes.len()
            );
            series.remarks.leave_out(&what);
        }
        let present =
            [0, 1, 2].map(|place| BTreeSet::from_iter(planes.keys().map(|position| position[place])));
        if present.iter().map(BTreeSet::len).product::<usize>() != planes.len() {
            series.remarks.note("the planes that it holds fill no hyperstack, and are read without axes");
            return Ok(series);
        }
        series
            .description
            .set_stack(order.iter().zip(&present).map(|(&axis, indices)| (AXES[axis], indices.len())));
        for (&axis, indices) in order.iter().zip(&present) {
            self.describe_axis(AXES[axis], indices, &mut series.description);
        }
        Ok(series)
    }

    fn calibrate(&self, description: &mut Description) {
        description.name.clone_from(&self.name);
        for axis in ['X', 'Y', 'Z'] {
            let unit = self.pixels.text(&format!("PhysicalSize{axis}Unit")).unwrap_or(Step::MICROMETRE);
            let size = self.pixels.number(&format!("PhysicalSize{axis}"));
            description.steps.extend(size.and_then(|size| Some((axis, Step::new(size, unit)?))));
        }
        let unit = seconds(self.pixels.text("TimeIncrementUnit").unwrap_or("s"));
        description.set_interval(
            self.pixels.number::<f64>("TimeIncrement").zip(unit).map(|(count, unit)| count * unit),
        );
    }

    /// Describes an axis of which the file holds these indices.
    fn describe_axis(&self, axis: char, indices: &BTreeSet<usize>, description: &mut Description) {
        let has_gaps = indices.iter().zip(indices.iter().skip(1)).any(|(a, b)| b - a > 1);
        match axis {
            'T' if has_gaps => description.interval = None,
            'Z' if has_gaps => drop(description.steps.remove(&'Z')),
            'C' => {
                let channels: Option<Vec<&Attributes>> =
                    indices.iter().map(|&index| self.channels.get(index)).collect();
                let channels = channels.unwrap_or_default();
                let names =
                    channels.iter().map(|channel| channel.text("Name").unwrap_or_default().to_owned());
                if names.clone().any(|name| !name.is_empty()) {
                    description.channel_names = names.collect();
                }
                let details = |channel: &&Attributes| {
                    channel
                        .0
                        .iter()
                        .filter(|pair| CHANNEL_DETAILS.contains(&pair.0.as_str()))
                        .cloned()
                        .collect()
                };
                description.channel_details = channels.iter().map(details).collect();
            }
            _ => {}
        }
    }
}

/// Moves to the next plane. Past the last one, the slowest index is out of range.
fn advance(position: &mut [usize; 3], lengths: [usize; 3]) {
    for place in [2, 1, 0] {
        position[place] += 1;
        if position[place] < lengths[place] || place == 0 {
            return;
        }
        position[place] = 0;
    }
}
