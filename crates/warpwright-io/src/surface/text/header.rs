//! What the lines above the numbers say about sizes, units and columns.

use super::Line;
use super::dialect::Separator;
use crate::length::{Spacing, Unit, split_quantity};
use crate::surface::scan::Stated;

/// A size with its unit.
type Quantity = (f64, Stated);

/// The `Key: value` lines of a matrix.
#[derive(Default)]
pub(super) struct Properties {
    extent: [Option<Quantity>; 2],
    step: [Option<Quantity>; 2],
    pub z_unit: Stated,
    /// Metres for each stored unit, where that is no length.
    pub z_factor: Option<f64>,
}

impl Properties {
    pub fn new(lines: &[Line]) -> Properties {
        let pairs: Vec<(String, &str)> = lines.iter().filter_map(|line| key_and_value(line.text)).collect();
        let mut found = Properties::default();
        // Gwyddion translates the keys, but keeps their order: width, height, unit of the values.
        for run in pairs.windows(3) {
            if let (Some(width), Some(height)) = (length(run[0].1), length(run[1].1))
                && let Some(unit) = Unit::named(run[2].1)
                && lines.iter().filter(|line| line.text.contains('#')).count() >= 3
                && !run.iter().any(|(key, _)| is_step(key).is_some())
            {
                found.extent = [Some(width), Some(height)];
                found.z_unit = Stated::Length(unit);
            }
        }
        for (key, value) in &pairs {
            match key.as_str() {
                "width" => found.extent[0] = length(value),
                "height" => found.extent[1] = length(value),
                "value units" | "value unit" | "z unit" | "z units" | "data unit" => {
                    found.z_unit = Stated::named(value)
                }
                "height conversion factor (-> m)" => found.z_factor = value.parse().ok(),
                _ => {
                    is_step(key).unwrap_or_default().iter().for_each(|&axis| found.step[axis] = length(value))
                }
            }
        }
        found
    }

    /// Whether the header gives the size of a matrix, so that the columns are no coordinates.
    pub fn describe_matrix(&self) -> bool {
        self.extent.iter().all(Option::is_some)
    }

    /// The spacing, and the units of x and y.
    pub fn spacing(&self, rows: usize, columns: usize) -> Option<(Spacing, Stated, Stated)> {
        let along = |axis: usize, count: usize| {
            let from_extent =
                || self.extent[axis].clone().map(|(extent, unit)| (extent / count as f64, unit));
            self.step[axis].clone().or_else(from_extent)
        };
        let ((x, x_unit), (y, y_unit)) = (along(0, columns)?, along(1, rows)?);
        Some((Spacing { x, y }, x_unit, y_unit))
    }
}

/// The axes whose step a key gives.
fn is_step(key: &str) -> Option<&'static [usize]> {
    match key {
        "pixel size" | "spacing" => Some(&[0, 1]),
        "dx" | "x spacing" | "x step" => Some(&[0]),
        "dy" | "y spacing" | "y step" => Some(&[1]),
        _ => None,
    }
}

/// A spreadsheet quotes such a line, and pads it with separators.
pub(super) fn key_and_value(text: &str) -> Option<(String, &str)> {
    let padding = |c: char| c.is_whitespace() || "#\",;|".contains(c);
    let (key, value) = text.split_once([':', '='])?;
    Some((key.trim_matches(padding).to_lowercase(), value.trim_matches(padding)))
}

fn length(value: &str) -> Option<Quantity> {
    let value = value.replace(',', ".");
    let (size, unit) = split_quantity(&value)?;
    Some((size, Stated::Length(Unit::named(unit)?)))
}

/// What the heading of one column says, as in `X [mm]`, `z_um` or `x in µm`.
#[derive(Debug, Clone, Default)]
pub(super) struct Heading {
    /// Its first word, in lower case.
    pub name: String,
    pub unit: Stated,
}

/// The headings over `width` columns, from the last line or two of the header: names, and perhaps units below.
pub(super) fn headings(lines: &[Line], separator: Separator, width: usize) -> Option<Vec<Heading>> {
    let rows: Vec<Vec<String>> =
        lines.iter().rev().take(2).map_while(|line| cells(line.text, separator, width)).collect();
    let heading = |column: usize| {
        let letter = |c: char| c.is_alphabetic() || c == char::REPLACEMENT_CHARACTER;
        let words = |row: usize| rows[row][column].split(|c| !letter(c)).filter(|word| !word.is_empty());
        let unit_in = |row| words(row).rev().filter(|&word| word != "in").find_map(Unit::named);
        let units_only = words(0).all(|word| Unit::named(word).is_some());
        let name_row = if units_only { rows.len() - 1 } else { 0 };
        Heading {
            name: words(name_row).next().unwrap_or_default().to_lowercase(),
            unit: unit_in(0).or_else(|| unit_in(name_row)).map_or(Stated::Nothing, Stated::Length),
        }
    };
    (!rows.is_empty()).then(|| (0..width).map(heading).collect())
}

/// A header line as `width` cells, if it has that many.
fn cells(text: &str, separator: Separator, width: usize) -> Option<Vec<String>> {
    let text = text.trim_start_matches(['#', '%', ' ']);
    let split = |separator: Separator| {
        let mut cells: Vec<String> = Vec::new();
        for field in separator.fields(text) {
            match cells.last_mut() {
                Some(name) if separator == Separator::Blanks && is_unit_of(name, field) => {
                    *name += &format!(" {field}")
                }
                _ => cells.push(field.to_owned()),
            }
        }
        while cells.len() > width && cells.pop_if(|cell| cell.is_empty()).is_some() {}
        // A title that a spreadsheet has padded to the table's width heads no columns.
        let named = cells.iter().filter(|cell| !cell.is_empty()).count();
        (cells.len() == width && named >= width.min(2)).then_some(cells)
    };
    // Comments over a table often have their own separator.
    [separator, Separator::Each(','), Separator::Blanks].into_iter().find_map(split)
}

fn is_unit_of(name: &str, field: &str) -> bool {
    let is_unit = |word: &str| Unit::named(word.trim_matches(['(', ')', '[', ']'])).is_some();
    !is_unit(name) && (field.starts_with(['(', '[', '/']) || is_unit(field))
}

/// The columns of x, of y unless it is a profile, and of the heights.
pub(super) type Coordinates = (usize, Option<usize>, usize);

pub(super) fn named_coordinates(headings: &[Heading]) -> Option<Coordinates> {
    let find = |names: &[&str]| headings.iter().position(|heading| names.contains(&heading.name.as_str()));
    match (find(&["x"])?, find(&["y"]), find(&["z"]).or_else(|| find(&["height"]))) {
        (x, y, Some(z)) => Some((x, y, z)),
        // A profile beside an index calls its heights y.
        (x @ 1.., Some(y), None) if y + 1 == headings.len() => Some((x, None, y)),
        _ => None,
    }
}
