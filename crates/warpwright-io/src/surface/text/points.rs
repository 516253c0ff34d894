//! A table as points: x, y and z, or x and z for a profile.

use super::headings::Heading;
use super::table::Table;
use crate::error::{Cause, Parsed, ensure, invalid};
use crate::surface::scan::{Scan, Stated};
use crate::surface::{HeightMapOptions, TextLayout, channel, grid, markers, profile};

/// Which column holds what.
#[derive(Debug, Clone, Copy)]
pub(super) struct Columns {
    x: usize,
    /// None for a profile.
    y: Option<usize>,
    z: usize,
    /// Zero here marks a hole.
    valid: Option<usize>,
}

impl Columns {
    pub fn by_position(width: usize) -> Columns {
        let y = (width > 2).then_some(1);
        Columns { x: 0, y, z: y.map_or(1, |_| 2), valid: None }
    }

    pub fn named(headings: &[Heading]) -> Option<Columns> {
        let find =
            |names: &[&str]| headings.iter().position(|heading| names.contains(&heading.name.as_str()));
        let valid = find(&["valid", "validity", "isvalid"]);
        let (y, z) = (find(&["y"]), find(&["z"]).or_else(|| find(&["height"])));
        let is_last = |column: usize| (column + 1..headings.len()).all(|later| Some(later) == valid);
        // Stylus instruments name their one position so, and may list several profiles beside it.
        let is_lateral = |heading: &Heading| ["lateral", "distance"].contains(&heading.name.as_str());
        let has_one_position = headings.len() > 1 && headings.iter().rposition(is_lateral) == Some(0);
        match (find(&["x"]), y, z) {
            (Some(x), y, Some(z)) => Some(Columns { x, y, z, valid }),
            // A profile often calls its heights y.
            (Some(x), Some(z), None) if is_last(z) => Some(Columns { x, y: None, z, valid }),
            (None, None, z) if has_one_position => Some(Columns { x: 0, y: None, z: z.unwrap_or(1), valid }),
            _ if valid.is_some_and(|valid| valid + 1 == headings.len() && matches!(valid, 2 | 3)) => {
                Some(Columns { valid, ..Columns::by_position(headings.len() - 1) })
            }
            _ => None,
        }
    }

    pub fn last(self) -> usize {
        self.x.max(self.z).max(self.y.unwrap_or(0))
    }

    pub fn uses(self, column: usize) -> bool {
        [Some(self.x), self.y, Some(self.z), self.valid].contains(&Some(column))
    }
}

pub(super) fn read(table: &Table, options: &HeightMapOptions) -> Parsed<Scan> {
    ensure!(
        table.width > 1,
        "it has one column, so no coordinates; --text-layout matrix reads it as heights"
    );
    let width = if options.text_layout == Some(TextLayout::Profile) { 2 } else { table.width };
    let mut columns = table.columns.unwrap_or(Columns::by_position(width));
    if options.text_layout == Some(TextLayout::Profile) {
        columns.y = None;
    }
    let mut listed = Scan::default();
    columns.z = choose_heights(table, columns, options, &mut listed.notes)?;
    listed.heights = table.column(columns.z);
    listed.make_holes(options.no_data);
    markers::make_holes(&mut listed);
    if let Some(valid) = columns.valid {
        let flagged = listed.heights.iter_mut().zip(table.column(valid));
        flagged.filter(|(_, flag)| *flag == 0.0 || flag.is_nan()).for_each(|(z, _)| *z = f64::NAN);
    }

    let mut scan = arrange(table, columns, &listed.heights).map_err(|why| no_grid(table, &why))?;
    let mut notes = listed.notes;
    notes.append(&mut scan.notes);
    let mut unit = |column: usize, otherwise: Stated, flag: &str, given| match &table.headings {
        Some(headings) => headings[column].unit_or(otherwise, flag, given, &mut notes),
        None => otherwise,
    };
    let x_unit = unit(columns.x, Stated::Nothing, "--xy-unit", options.xy_unit);
    let y_unit = columns.y.map_or(x_unit.clone(), |y| unit(y, Stated::Nothing, "--xy-unit", options.xy_unit));
    let z_unit = unit(columns.z, table.properties.z_unit.clone(), "--z-unit", options.z_unit);
    Ok(Scan { x_unit, y_unit, z_unit, notes, ..scan })
}

/// Whether the table's columns give a grid with two directions.
pub(super) fn form_surface(table: &Table) -> bool {
    let scan = table.columns.and_then(|columns| arrange(table, columns, &table.column(columns.z)).ok());
    scan.is_some_and(|scan| scan.rows > 1 && scan.columns > 1)
}

/// Each column beside the coordinates is a channel.
fn choose_heights(
    table: &Table,
    columns: Columns,
    options: &HeightMapOptions,
    notes: &mut Vec<String>,
) -> Parsed<usize> {
    let channels: Vec<usize> =
        (0..table.width).filter(|&column| column == columns.z || !columns.uses(column)).collect();
    let name = |&column: &usize| match &table.headings {
        Some(headings) => headings[column].text.clone(),
        None => format!("column {}", column + 1),
    };
    let names: Vec<String> = channels.iter().map(name).collect();
    let height = channels.iter().position(|&column| column == columns.z);
    Ok(channels[channel::choose(&names, height, options.channel.as_deref(), notes)?])
}

fn arrange(table: &Table, columns: Columns, heights: &[f64]) -> Result<Scan, String> {
    let xs = table.column(columns.x);
    match columns.y {
        Some(y) => grid::arrange(&xs, &table.column(y), heights),
        None => grid::arrange(&xs, &vec![0.0; xs.len()], heights)
            .or_else(|why| profile::on_even_steps(&xs, heights).ok_or(why)),
    }
}

/// Advises only the layouts that the table could have.
fn no_grid(table: &Table, why: &str) -> Cause {
    let (width, first) = (table.width, table.column(0));
    let is_monotonic = first.is_sorted_by(|a, b| a < b) || first.is_sorted_by(|a, b| a > b);
    let profile = if width > 2 && is_monotonic {
        "; if its first column is the position along a profile, say so with --text-layout profile"
    } else {
        ""
    };
    let matrix = match table.columns {
        Some(_) => String::new(),
        None => format!("; if all {width} columns are heights, say so with --text-layout matrix"),
    };
    invalid!("as coordinates and heights, its columns form no regular grid ({why}){profile}{matrix}")
}
