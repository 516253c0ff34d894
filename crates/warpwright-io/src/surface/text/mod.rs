//! Height maps as text: a matrix, x y z points, or an x z profile.
//!
//! Whatever is dropped from a table, or taken for something other than a height, gets a note. A table that
//! fits two layouts is refused with the flags that choose between them.

mod dialect;
mod doubt;
mod headings;
mod lines;
mod matrix;
mod number;
mod points;
mod properties;
mod table;

use self::points::Columns;
use self::table::Table;
use super::scan::Scan;
use super::{HeightMapOptions, TextLayout};
use crate::error::{Parsed, ensure, invalid};

pub(super) fn read(bytes: &[u8], options: &HeightMapOptions) -> Parsed<Scan> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let starts = |words: &str| options.skip_lines == 0 && text.starts_with(words);
    for (start, maker, extension) in [("Zygo ", "Zygo", ".dat"), ("Wyko ASCII", "Wyko", ".opd")] {
        ensure!(
            !starts(start),
            "{maker}'s own text formats are not read; give its binary {extension} file, or export the data as X3P or SDF"
        );
    }
    let mut table = Table::parse(&text, options)?;
    ensure!(
        !(starts("\"\\*File list") && table.headings.is_some()),
        "Nanoscope's ASCII export with a column for each image is not supported; give the original file"
    );
    let mut notes = std::mem::take(&mut table.notes);
    let mut scan = match options.text_layout {
        Some(TextLayout::Matrix | TextLayout::Labelled) => matrix::plain(table, options),
        Some(TextLayout::Axes) => matrix::with_axes(&table, options),
        Some(TextLayout::Xyz | TextLayout::Profile) => points::read(&table, options),
        None => infer(table, options),
    }?;
    notes.append(&mut scan.notes);
    Ok(Scan { notes, ..scan })
}

/// Reads the table in the one way that fits it, or says which ways do.
fn infer(mut table: Table, options: &HeightMapOptions) -> Parsed<Scan> {
    if table.properties.describe_matrix() || table.rows() == 1 || table.width == 1 {
        return matrix::plain(table, options);
    }
    if table.empty_corner && matrix::axis_steps(&table).is_some() {
        let mut scan = matrix::with_axes(&table, options)?;
        scan.notes.push(
            "its first row and column were read as x and y; --text-layout matrix reads them as heights"
                .into(),
        );
        return Ok(scan);
    }
    if table.width <= 3 || table.columns.is_some() {
        return points::read(&table, options);
    }
    doubt::check_matrix(&table)?;
    // Beyond x, y and z, exports add a few columns at most: an intensity, a colour, a normal.
    if table.width <= 9 {
        table.columns = Some(Columns::by_position(table.width));
        if points::form_surface(&table) {
            return Err(invalid!(
                "its first columns may be x, y and z, or heights; \
                 say which with --text-layout xyz or --text-layout matrix"
            ));
        }
    }
    matrix::plain(table, options)
}
