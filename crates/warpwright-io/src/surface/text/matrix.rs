//! A table as a matrix of heights, with or without axes.

use super::dialect::Separator;
use super::headings::Heading;
use super::table::{Empties, Table};
use crate::error::{Parsed, ensure, invalid, quoted};
use crate::length::Spacing;
use crate::limits;
use crate::surface::scan::{Scan, Stated, height_scale};
use crate::surface::{EmptyCells, HeightMapOptions, grid, markers};

/// Every cell is a height. A lone column is a profile.
pub(super) fn plain(mut table: Table, options: &HeightMapOptions) -> Parsed<Scan> {
    let is_profile = table.width == 1 && !table.properties.describe_matrix() && table.empties.left == 0;
    let mut scan = Scan { z_unit: table.properties.z_unit.clone(), ..Scan::default() };
    if let Some([heading]) = table.headings.as_deref() {
        scan.z_unit = heading.unit_or(scan.z_unit, "--z-unit", options.z_unit, &mut scan.notes);
    }
    // Only a heading such as `z` or `Height` is surely no row with a slip, and no name of positions.
    let is_plain = |all: &&[Heading]| matches!(all, [only] if ["z", "height"].contains(&only.name.as_str()));
    if let Some([first, ..]) = table.headings.as_deref().filter(|all| !is_plain(all)) {
        scan.notes.push(format!("the line with {} was taken as headings over heights", quoted(&first.text)));
    }
    if is_profile && options.empty_cells != Some(EmptyCells::Holes) {
        let right = std::mem::take(&mut table.empties.right);
        if right > 0 && options.empty_cells.is_none() {
            scan.notes.push(format!(
                "{right} empty columns beside its one column were left out; --empty-cells holes keeps them"
            ));
        }
    }
    settle_empties(&mut table, options.empty_cells, &mut scan.notes)?;
    (scan.rows, scan.columns) = if table.width == 1 && !table.properties.describe_matrix() {
        (1, table.rows())
    } else {
        (table.rows(), table.width)
    };
    scan.heights = std::mem::take(&mut table.values);
    table.properties.check_points(scan.heights.len())?;
    table.properties.set_spacing(&mut scan, options)?;
    finish(scan, &table, options)
}

/// The steps along the first row and down the first column, if both are even.
pub(super) fn axis_steps(table: &Table) -> Option<Spacing> {
    Some(Spacing { x: grid::even_step(&table.row(0)[1..])?, y: grid::even_step(&table.column(0)[1..])? })
}

/// A matrix with x along its first row and y down its first column.
pub(super) fn with_axes(table: &Table, options: &HeightMapOptions) -> Parsed<Scan> {
    let spacing = axis_steps(table).ok_or_else(|| {
        invalid!(
            "its first row and column are not evenly spaced; \
             --skip-lines {} with --text-layout labelled reads the heights alone",
            table.first_line
        )
    })?;
    let scan = Scan {
        rows: table.rows() - 1,
        columns: table.width - 1,
        heights: (1..table.rows()).flat_map(|row| &table.row(row)[1..]).copied().collect(),
        spacing: Some(spacing),
        z_unit: table.properties.z_unit.clone(),
        ..Scan::default()
    };
    finish(scan, table, options)
}

fn finish(mut scan: Scan, table: &Table, options: &HeightMapOptions) -> Parsed<Scan> {
    ensure!(
        options.channel.is_none(),
        "a matrix has no channels; for a column of points, give --text-layout xyz or profile too"
    );
    scan.make_holes(options.no_data);
    markers::make_holes(&mut scan);
    if let Some(factor) = table.properties.z_factor {
        let factor = height_scale("height conversion factor", factor)?;
        scan.heights.iter_mut().for_each(|z| *z *= factor);
        scan.z_unit = Stated::METRES;
    }
    Ok(scan)
}

/// Adds the table's empty rows and edge columns to it as holes, or leaves them out, and says which.
fn settle_empties(table: &mut Table, choice: Option<EmptyCells>, notes: &mut Vec<String>) -> Parsed<()> {
    let Empties { rows, lines, left, right, .. } = &table.empties;
    let (mut rows, mut left, mut right) = (rows.clone(), *left, *right);
    // A spreadsheet saves an empty cell of a lone column as a blank line.
    if table.width == 1 && choice == Some(EmptyCells::Holes) {
        rows.extend(lines);
        rows.sort_unstable();
    } else if !lines.is_empty() && choice.is_none() {
        let flag = if table.width == 1 { "; --empty-cells holes makes them holes" } else { "" };
        notes.push(format!("blank lines between its rows were passed over: {}{flag}", lines.len()));
    }
    let count = |rows: usize, columns: usize| format!("{rows} empty rows and {columns} empty edge columns");
    if choice == Some(EmptyCells::Padding) {
        return Ok(());
    }
    if choice.is_none() && edges_are_padding(table) {
        let all = rows.len();
        rows.retain(|above| (1..table.rows()).contains(above));
        if all > rows.len() || left + right > 0 {
            let count = count(all - rows.len(), left + right);
            notes.push(format!("{count} were left out as padding; --empty-cells holes keeps them"));
        }
        (left, right) = (0, 0);
    }
    if rows.is_empty() && left + right == 0 {
        return Ok(());
    }
    if choice.is_none() {
        let count = count(rows.len(), left + right);
        notes.push(format!("{count} count as holes; --empty-cells padding leaves them out"));
    }

    let width = left + table.width + right;
    let points = limits::points(table.rows() + rows.len(), width)?;
    let mut values = limits::reserve(points)?;
    values.resize(points, f64::NAN);
    for row in 0..table.rows() {
        let place = row + rows.partition_point(|&above| above <= row);
        values[place * width + left..][..table.width].copy_from_slice(table.row(row));
    }
    (table.values, table.width) = (values, width);
    Ok(())
}

/// Empty cells are holes, but for those of a spreadsheet with a title, and a separator that only ends or indents lines.
fn edges_are_padding(table: &Table) -> bool {
    let empties = &table.empties;
    let may_indent = matches!(empties.separator, Separator::Each('\t' | '|'));
    let only_frames_lines = !empties.are_cells
        && empties.rows.is_empty()
        && empties.right <= 1
        && empties.left <= usize::from(may_indent);
    only_frames_lines || empties.padded_title
}
