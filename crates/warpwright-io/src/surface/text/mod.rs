//! Height maps as text: a matrix, x y z points, or an x z profile.

mod dialect;
mod header;
mod number;
mod table;

use self::table::Table;
use super::scan::{Scan, Stated, height_scale};
use super::{HeightMapOptions, TextLayout, grid};
use crate::error::{Parsed, ensure, invalid};
use crate::length::Spacing;

#[derive(Debug, Clone, Copy)]
struct Line<'a> {
    /// From 1, as an editor shows it.
    number: usize,
    text: &'a str,
}

pub(super) fn read(bytes: &[u8], options: &HeightMapOptions) -> Parsed<Scan> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    ensure!(
        options.skip_lines > 0 || !text.starts_with("Zygo "),
        "Zygo's own text formats are not read; export the data as X3P or SDF"
    );
    let table = Table::parse(&text, options)?;
    match options.text_layout {
        Some(TextLayout::Matrix) => matrix(table),
        Some(TextLayout::Xyz) => {
            points(&table).map_err(|why| invalid!("its points form no regular grid: {why}"))
        }
        Some(TextLayout::Axes) => {
            with_axes(&table).ok_or_else(|| invalid!("its first row and column are not evenly spaced"))
        }
        None => infer(table),
    }
}

/// Reads the table in the one way that fits it, or says which ways do.
fn infer(table: Table) -> Parsed<Scan> {
    if table.properties.describe_matrix() || table.rows() == 1 || table.width == 1 {
        return matrix(table);
    }
    if table.empty_corner
        && let Some(scan) = with_axes(&table)
    {
        return Ok(scan);
    }
    if table.width <= 3 || table.coordinates.is_some() {
        let width = table.width;
        return points(&table).map_err(|why| {
            invalid!(
                "as coordinates and heights, its {width} columns form no regular grid ({why}); \
                 if it is a matrix {width} points wide, say so with --text-layout matrix"
            )
        });
    }
    let doubt =
        |what: &str, layout: &str| Err(invalid!("{what}; say which with {layout} or --text-layout matrix"));
    if table.values[0].is_nan() && with_axes(&table).is_some() {
        doubt("its first row and column may be coordinates or heights", "--text-layout axes")
    } else if first_row_numbers_the_columns(&table) {
        doubt("its first row may be column numbers or heights", "--skip-lines")
    } else if table.width <= 9 && points(&table).is_ok_and(|scan| scan.rows > 1 && scan.columns > 1) {
        doubt("its first columns may be x, y and z, or heights", "--text-layout xyz")
    } else {
        matrix(table)
    }
}

fn first_row_numbers_the_columns(table: &Table) -> bool {
    let (first, rest) = table.values.split_at(table.width);
    let counts = |start: f64| first.iter().enumerate().all(|(index, &value)| value == start + index as f64);
    table.width >= 8 && (counts(0.0) || counts(1.0)) && rest.iter().any(|value| value.fract().abs() > 0.0)
}

fn matrix(table: Table) -> Parsed<Scan> {
    let lone_column = table.width == 1 && !table.properties.describe_matrix();
    let (rows, columns) = if lone_column { (1, table.rows()) } else { (table.rows(), table.width) };
    let mut scan =
        Scan { rows, columns, z_unit: z_unit(&table, lone_column.then_some(0)), ..Scan::default() };
    scan.heights = table.values;
    if let Some((spacing, x_unit, y_unit)) = table.properties.spacing(rows, columns) {
        scan = Scan { spacing: Some(spacing), x_unit, y_unit, ..scan };
    }
    if let Some(factor) = table.properties.z_factor {
        let factor = height_scale("height conversion factor", factor)?;
        scan.heights.iter_mut().for_each(|z| *z *= factor);
        scan.z_unit = Stated::METRES;
    }
    Ok(scan)
}

/// A matrix with x along its first row and y down its first column.
fn with_axes(table: &Table) -> Option<Scan> {
    let x = grid::even_step(&table.values[1..table.width])?;
    let y = grid::even_step(&table.column(0)[1..])?;
    Some(Scan {
        rows: table.rows() - 1,
        columns: table.width - 1,
        heights: table.values.chunks(table.width).skip(1).flat_map(|row| &row[1..]).copied().collect(),
        spacing: Some(Spacing { x, y }),
        z_unit: z_unit(table, None),
        ..Scan::default()
    })
}

fn points(table: &Table) -> Result<Scan, String> {
    let (x, y, z) = match (table.coordinates, table.width) {
        (Some(named), _) => named,
        (None, 1) => return Err("it has one column".to_owned()),
        (None, 2) => (0, None, 1),
        (None, _) => (0, Some(1), 2),
    };
    let ys = y.map_or_else(|| vec![0.0; table.rows()], |y| table.column(y));
    let scan = grid::arrange(&table.column(x), &ys, &table.column(z))?;
    let (x_unit, y_unit) = (heading_unit(table, x), heading_unit(table, y.unwrap_or(x)));
    Ok(Scan { x_unit, y_unit, z_unit: z_unit(table, Some(z)), ..scan })
}

fn heading_unit(table: &Table, column: usize) -> Stated {
    table.headings.as_ref().map_or(Stated::Nothing, |headings| headings[column].unit.clone())
}

fn z_unit(table: &Table, column: Option<usize>) -> Stated {
    let headed = column.map(|column| heading_unit(table, column)).filter(|unit| *unit != Stated::Nothing);
    headed.unwrap_or_else(|| table.properties.z_unit.clone())
}
