//! Axes in units that suit their numbers, and the look that all charts share.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;
use warpwright::Lines;

use crate::{HeightMap, readable_unit};

pub(super) type Drawn<T> = Result<T, Box<dyn std::error::Error>>;
pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// Charts are drawn at twice their printed size, because their coordinates are whole numbers.
pub(super) const PAGE_WIDTH: u32 = 1400;
pub(super) const HALF_WIDTH: u32 = 680;
pub(super) const FONT: (&str, u32) = ("sans-serif", 25);
/// The room for an axis's numbers and title.
pub(super) const BELOW: u32 = 66;
pub(super) const BESIDE: u32 = 110;
/// The room for half of an axis's last number.
pub(super) const ABOVE: u32 = 16;
pub(super) const MARGIN: u32 = 36;
const GRID: RGBColor = RGBColor(225, 229, 235);

/// What an axis's values are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Measure {
    Metres,
    Pixels,
    /// The file's own numbers.
    Unnamed,
}

impl Measure {
    /// The name of the unit that suits a size, and how many of it make one of the values.
    pub fn unit_for(self, size: f64) -> (String, f64) {
        match self {
            Measure::Metres if (1e-14..1e5).contains(&size) => {
                let (unit, per_metre) = readable_unit(size);
                (unit.to_owned(), per_metre)
            }
            Measure::Pixels => ("px".to_owned(), 1.0),
            _ => {
                let name = if self == Measure::Metres { "m" } else { "units" };
                let exponent = size.log10().floor().max(-300.0);
                match size == 0.0 || (0.01..1e5).contains(&size) {
                    true => (name.to_owned(), 1.0),
                    false => (format!("1e{exponent} {name}"), 10f64.powf(-exponent)),
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Units {
    pub height: Measure,
    pub lateral: Measure,
    /// Along x and y.
    pub steps: [f64; 2],
}

impl Units {
    pub fn of(map: &HeightMap) -> Self {
        let measure = |in_metres| if in_metres { Measure::Metres } else { Measure::Unnamed };
        Self {
            height: measure(map.heights_in_metres),
            lateral: map.spacing.map_or(Measure::Pixels, |_| measure(map.spacing_in_metres)),
            steps: map.spacing.map_or([1.0; 2], |spacing| [spacing.x, spacing.y]),
        }
    }

    /// The name of the axis that the lines run along, and their step.
    pub fn along(self, lines: Lines) -> (&'static str, f64) {
        match lines {
            Lines::Rows => ("x", self.steps[0]),
            Lines::Columns => ("y", self.steps[1]),
        }
    }
}

pub(super) struct Axis {
    /// In the numbers shown.
    pub range: Range<f64>,
    /// From values to the numbers shown.
    pub factor: f64,
    pub title: String,
}

impl Axis {
    pub fn new(name: &str, low: f64, high: f64, measure: Measure) -> Self {
        let (unit, factor) = measure.unit_for(low.abs().max(high.abs()));
        let (low, high) = (low * factor, high * factor);
        // Flat heights need a scale too, with marks that differ in the digits shown.
        let least = if low == 0.0 && high == 0.0 { 2.0 } else { 1e-4 * low.abs().max(high.abs()) };
        let slack = (least - (high - low)).max(0.0) / 2.0;
        Self { range: low - slack..high + slack, factor, title: format!("{name} ({unit})") }
    }

    /// For the finite ones among these heights.
    pub fn of_heights(heights: &[f64], units: Units) -> Self {
        let extreme =
            |pick: fn(f64, f64) -> f64| heights.iter().copied().filter(|z| z.is_finite()).reduce(pick);
        Self::new("height", extreme(f64::min).unwrap_or(0.0), extreme(f64::max).unwrap_or(0.0), units.height)
    }

    /// Where a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        ((value * self.factor - self.range.start) / (self.range.end - self.range.start)).clamp(0.0, 1.0)
    }
}

/// An `<svg>` element.
pub(super) fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn<()>) -> Drawn<String> {
    let mut text = String::new();
    {
        let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
        draw(&area)?;
        area.present()?;
    }
    Ok(text)
}

type Chart<'a, 'b, X, Y> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<X, Y>>;

/// A chart with its grid, numbers and titles. Each axis is a range and a title.
pub(super) fn chart<'a, 'b, X, Y>(
    area: &'a Area<'b>,
    x: (X, &str),
    y: (Y, &str),
) -> Drawn<Chart<'a, 'b, X::CoordDescType, Y::CoordDescType>>
where
    X: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
{
    let (width, height) = area.dim_in_pixel();
    let mut chart = ChartBuilder::on(area)
        .margin_top(ABOVE)
        .margin_right(MARGIN)
        .x_label_area_size(BELOW)
        .y_label_area_size(BESIDE)
        .build_cartesian_2d(x.0, y.0)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .label_style(FONT)
        .x_labels((width / 80) as usize)
        .y_labels((height / 45) as usize)
        .x_label_formatter(&mark)
        .y_label_formatter(&mark)
        .x_desc(x.1)
        .y_desc(y.1)
        .draw()?;
    Ok(chart)
}

/// A round number, without the rounding error of the steps that led to it.
pub(super) fn mark(value: &f64) -> String {
    let rounded: f64 = format!("{value:.7e}").parse().unwrap_or(*value);
    if rounded == 0.0 || (1e-3..1e5).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}
