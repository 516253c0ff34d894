//! The `Key: value` lines above a matrix, which give its size and units.

use super::lines::Line;
use super::number;
use crate::error::{Parsed, ensure, quoted};
use crate::length::{Spacing, Unit};
use crate::surface::scan::{Scan, Stated};
use crate::surface::{Decimal, HeightMapOptions};

#[derive(Default)]
pub(super) struct Properties {
    extent: [Option<Size>; 2],
    step: [Option<Size>; 2],
    /// The keys are not English, so the numbers may follow the language rather than the table.
    translated: bool,
    /// The table has decimal commas.
    comma: bool,
    pub z_unit: Stated,
    /// Metres for each stored unit, where that is no length.
    pub z_factor: Option<f64>,
    /// Rows and columns, from a line such as `h=305 w=75`.
    grid: Option<(usize, usize)>,
    /// A width or a step that is no number with a known unit.
    unread_size: Option<String>,
}

#[derive(Clone)]
struct Size {
    text: String,
    /// Its value with a decimal point, and with a decimal comma. `1,500` has both.
    point: Option<f64>,
    comma: Option<f64>,
    unit: Unit,
}

impl Size {
    fn parse(text: &str) -> Option<Size> {
        let digits = text.trim_end_matches(|c: char| !c.is_ascii_digit() && c != '.');
        let unit = Unit::named(&text[digits.len()..])?;
        let value = |decimal| number::parse(digits, decimal).filter(|value| value.is_finite());
        let (point, comma) = (value(Decimal::Point), value(Decimal::Comma));
        point.or(comma).map(|_| Size { text: text.to_owned(), point, comma, unit })
    }
}

impl Properties {
    pub fn new(lines: &[Line], decimal: Decimal) -> Properties {
        let pairs: Vec<(String, &str)> = lines.iter().filter_map(|line| key_and_value(line.text)).collect();
        let mut found = Properties { comma: decimal == Decimal::Comma, ..Properties::default() };
        let has_comments = lines.iter().filter(|line| line.text.contains('#')).count() >= 3;
        // Gwyddion translates the keys, but keeps their order: width, height, unit of the values.
        for run in pairs.windows(3).filter(|_| has_comments) {
            if let (Some(width), Some(height)) = (Size::parse(run[0].1), Size::parse(run[1].1))
                && let Some(unit) = Unit::named(run[2].1)
                && run.iter().all(|(key, _)| step_axes(key).is_empty())
            {
                found.extent = [Some(width), Some(height)];
                found.z_unit = Stated::Length(unit);
                found.translated = run[0].0 != "width";
            }
        }
        for (key, value) in &pairs {
            let is_size = ["width", "height"].contains(&key.as_str()) || !step_axes(key).is_empty();
            if is_size && Size::parse(value).is_none() {
                found.unread_size.get_or_insert_with(|| format!("{key} {}", quoted(value)));
            }
            match key.as_str() {
                "h" => found.grid = rows_and_columns(value),
                "width" => found.extent[0] = Size::parse(value),
                "height" => found.extent[1] = Size::parse(value),
                "value units"
                | "value unit"
                | "z unit"
                | "z units"
                | "data unit"
                | "\\exported image units" => found.z_unit = Stated::named(value),
                "height conversion factor (-> m)" => {
                    found.z_factor = number::parse(value, decimal).or(value.parse().ok())
                }
                _ => step_axes(key).iter().for_each(|&axis| found.step[axis] = Size::parse(value)),
            }
        }
        found
    }

    /// Whether the header gives the size of a matrix, so that the columns are no coordinates.
    pub fn describe_matrix(&self) -> bool {
        self.extent.iter().all(Option::is_some)
    }

    /// A file that was cut at the end of a line shows it only here.
    pub fn check_points(&self, held: usize) -> Parsed<()> {
        let Some((rows, columns)) = self.grid else { return Ok(()) };
        ensure!(
            rows.saturating_mul(columns) <= held,
            "the file is cut short: its header promises {rows} by {columns} points, and it holds {held}; \
             --skip-lines passes over the header"
        );
        Ok(())
    }

    /// Gives a matrix the spacing that the header states, if it states one.
    pub fn set_spacing(&self, scan: &mut Scan, options: &HeightMapOptions) -> Parsed<()> {
        let along = |axis: usize, count: usize| match &self.step[axis] {
            Some(step) => Some((step, 1.0)),
            None => self.extent[axis].as_ref().map(|extent| (extent, count as f64)),
        };
        let (Some((x, columns)), Some((y, rows))) = (along(0, scan.columns), along(1, scan.rows)) else {
            if let (Some(size), None) = (&self.unread_size, options.spacing) {
                scan.notes
                    .push(format!("its {size} is no length in a known unit; --spacing gives the spacing"));
            }
            return Ok(());
        };
        let mut comma = self.comma;
        // A size is in doubt if it has two readings, and the table's decimal mark would make it thousands.
        let is_in_doubt = |size: &&Size| {
            size.point.is_some()
                && size.comma.is_some()
                && size.text.contains(if self.comma { '.' } else { ',' })
                && size.point != size.comma
        };
        if let Some(size) = [x, y].into_iter().find(is_in_doubt).filter(|_| options.decimal.is_none()) {
            let (text, mark) = (quoted(&size.text), if self.comma { "comma" } else { "point" });
            let shows_other_mark = |size: &&Size| if self.comma { size.comma } else { size.point }.is_none();
            if [x, y].iter().any(shows_other_mark) {
                comma = !comma;
            } else if options.spacing.is_some() {
                return Ok(());
            } else {
                ensure!(
                    self.translated && !self.comma,
                    "its size {text} may have a decimal mark or a thousands separator; \
                     give --decimal {mark} for thousands, or else --spacing"
                );
                comma = true;
                scan.notes.push(format!(
                    "its size {text} was read with a decimal comma; --decimal point makes it thousands"
                ));
            }
        }
        let value = |size: &Size| if comma { size.comma.or(size.point) } else { size.point.or(size.comma) };
        scan.spacing = value(x).zip(value(y)).map(|(x, y)| Spacing { x: x / columns, y: y / rows });
        (scan.x_unit, scan.y_unit) = (Stated::Length(x.unit), Stated::Length(y.unit));
        Ok(())
    }
}

/// From what follows `h=`.
fn rows_and_columns(text: &str) -> Option<(usize, usize)> {
    let (rows, columns) = text.split_once("w=")?;
    rows.trim().parse().ok().zip(columns.trim().parse().ok())
}

/// The axes whose step a key gives.
fn step_axes(key: &str) -> &'static [usize] {
    match key {
        "pixel size" | "spacing" => &[0, 1],
        "dx" | "x spacing" | "x step" => &[0],
        "dy" | "y spacing" | "y step" => &[1],
        _ => &[],
    }
}

/// A spreadsheet quotes such a line, and pads it with separators.
pub(super) fn key_and_value(text: &str) -> Option<(String, &str)> {
    let padding = |c: char| c.is_whitespace() || "#\",;|".contains(c);
    let (key, value) = text.split_once([':', '='])?;
    Some((key.trim_matches(padding).to_lowercase(), value.trim_matches(padding)))
}
