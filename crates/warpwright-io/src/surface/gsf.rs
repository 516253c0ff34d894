//! Gwyddion Simple Field: a text header, padding to four bytes, then f32 rows.

use std::io::Write;

use super::Metric;
use super::scan::{Fields, Sample, Scan, Stated};
use crate::error::{Parsed, ensure, invalid};
use crate::length::Spacing;
use crate::limits;

pub(super) fn read(bytes: &[u8]) -> Parsed<Scan> {
    let end = bytes.iter().take(limits::HEADER_BYTES).position(|&byte| byte == 0);
    let end = end.ok_or_else(|| invalid!("its header has no end: the file is cut short or damaged"))?;
    let header = String::from_utf8_lossy(&bytes[..end]);
    let fields = Fields::new(&header);
    let (rows, columns) = (fields.required("YRes")?, fields.required("XRes")?);
    let points = limits::points(rows, columns)?;
    let data = bytes.get(data_start(end)..).unwrap_or_default();
    ensure!(data.len() <= points * 4, "it holds more than the {rows} rows of {columns} points in its header");
    let extent = |name| fields.optional::<f64>(name).map(|extent| extent.unwrap_or(1.0));
    let lateral_unit = Stated::named(fields.text("XYUnits").unwrap_or_default());
    Ok(Scan {
        rows,
        columns,
        heights: Sample::F32.read(data, points)?,
        spacing: Some(Spacing { x: extent("XReal")? / columns as f64, y: extent("YReal")? / rows as f64 }),
        x_unit: lateral_unit.clone(),
        y_unit: lateral_unit,
        z_unit: Stated::named(fields.text("ZUnits").unwrap_or_default()),
        single: true,
        notes: Vec::new(),
    })
}

pub(super) fn write(map: &Metric, file: &mut impl Write) -> Parsed<()> {
    let Metric { rows, columns, spacing, .. } = *map;
    let (width, height) = (spacing.x * columns as f64, spacing.y * rows as f64);
    let mut header = format!(
        "Gwyddion Simple Field 1.0\nXRes = {columns}\nYRes = {rows}\n\
         XReal = {width:e}\nYReal = {height:e}\nXYUnits = m\nZUnits = m\n"
    )
    .into_bytes();
    header.resize(data_start(header.len()), 0);
    file.write_all(&header)?;
    Ok(map.heights.iter().try_for_each(|&z| file.write_all(&(z as f32).to_le_bytes()))?)
}

/// One to four NULs follow the header.
fn data_start(header_bytes: usize) -> usize {
    (header_bytes + 1).next_multiple_of(4)
}
