//! Axes with round tick marks, and the colour scales that go with them.

use warpwright_io::readable_unit;

use super::canvas::{Anchor, Canvas, Color, INK, LINE_HEIGHT, Rect, mix, text_width};

const TICK: i32 = 5;
/// Room for the ticks, numbers and title below a panel.
pub const BELOW: i32 = TICK + 2 * LINE_HEIGHT + 4;
/// The same to its left.
pub const BESIDE: i32 = 92;

/// What an axis's numbers are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Measure {
    Metres,
    Pixels,
    /// The file's own, unnamed.
    Unknown,
}

/// Values from `start`, at the left or top, to `end`.
#[derive(Debug, Clone)]
pub struct Axis {
    pub start: f64,
    pub end: f64,
    /// From values to the numbers shown.
    factor: f64,
    title: String,
    whole_numbers: bool,
}

impl Axis {
    pub fn new(name: &str, start: f64, end: f64, measure: Measure) -> Axis {
        let size = start.abs().max(end.abs());
        // A flat surface still needs a scale.
        let slack = if size == 0.0 { 1.0 } else { size * 1e-6 };
        let (start, end) = if (end - start).abs() < size * 1e-9 || size == 0.0 {
            (start - slack, end + slack)
        } else {
            (start, end)
        };
        let (factor, title) = match measure {
            Measure::Metres => {
                let (unit, per_metre) = readable_unit(size);
                (per_metre, format!("{name} ({unit})"))
            }
            Measure::Pixels => (1.0, format!("{name} (px)")),
            Measure::Unknown if size == 0.0 || (0.01..1e5).contains(&size) => (1.0, name.to_owned()),
            Measure::Unknown => {
                let exponent = size.log10().floor();
                (10f64.powf(-exponent), format!("{name} (× 1e{exponent})"))
            }
        };
        Axis { start, end, factor, title, whole_numbers: measure == Measure::Pixels }
    }

    /// Where a value lies: 0 at the start, 1 at the end.
    pub fn share(&self, value: f64) -> f64 {
        (value - self.start) / (self.end - self.start)
    }

    /// At most about `most` round numbers, each with its share of the axis.
    fn ticks(&self, most: i32) -> Vec<(f64, String)> {
        let (low, high) = (self.start.min(self.end) * self.factor, self.start.max(self.end) * self.factor);
        let least = ((high - low) / f64::from(most.max(1))).max(if self.whole_numbers { 1.0 } else { 0.0 });
        let decade = 10f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|m| m * decade >= least).unwrap_or(10.0) * decade;
        let decimals = (-step.log10().floor()).clamp(0.0, 12.0) as usize;
        let first = (low / step - 1e-9).ceil();
        let values = (0..=most.max(1)).map(|index| (first + f64::from(index)) * step + 0.0);
        let tick = |value: f64| (self.share(value / self.factor), format!("{value:.decimals$}"));
        values.take_while(|&value| value <= high + 1e-9 * step).map(tick).collect()
    }

    pub fn draw_below(&self, canvas: &mut Canvas, panel: Rect) {
        let widest = self.ticks(8).iter().map(|(_, label)| text_width(label)).max().unwrap_or(0);
        for (share, label) in self.ticks(panel.width / (widest + 20).max(50)) {
            let x = panel.left + (share * f64::from(panel.width - 1)).round() as i32;
            canvas.fill(x, panel.bottom(), 1, TICK, INK);
            canvas.text(x, panel.bottom() + TICK + 1, Anchor::Middle, &label, INK);
        }
        let top = panel.bottom() + TICK + LINE_HEIGHT + 2;
        canvas.text(panel.left + panel.width / 2, top, Anchor::Middle, &self.title, INK);
    }

    pub fn draw_beside(&self, canvas: &mut Canvas, panel: Rect) {
        let ticks = self.ticks((panel.height / (LINE_HEIGHT + 12)).clamp(2, 8));
        for (share, label) in &ticks {
            let y = panel.top + (share * f64::from(panel.height - 1)).round() as i32;
            canvas.fill(panel.left - TICK, y, TICK, 1, INK);
            canvas.text(panel.left - TICK - 3, y - LINE_HEIGHT / 2, Anchor::End, label, INK);
        }
        let widest = ticks.iter().map(|(_, label)| text_width(label)).max().unwrap_or(0);
        let left = (panel.left - TICK - 8 - widest - LINE_HEIGHT).max(0);
        canvas.upright_text(left, panel.top + panel.height / 2, &self.title);
    }
}

/// Evenly spaced colours, from the lowest value to the highest.
#[derive(Debug, Clone, Copy)]
pub struct Palette(&'static [Color]);

impl Palette {
    /// Lightness rises steadily, so that it reads in gray too.
    pub const HEIGHTS: Palette = Palette(&[
        [60, 10, 85],
        [65, 65, 135],
        [45, 115, 145],
        [35, 160, 135],
        [105, 205, 90],
        [250, 230, 40],
    ]);
    /// Blue below zero, red above.
    pub const SIGNED: Palette =
        Palette(&[[20, 60, 130], [85, 155, 200], [247, 247, 245], [225, 125, 90], [140, 15, 35]]);

    pub fn color(self, share: f64) -> Color {
        let position = share.clamp(0.0, 1.0) * (self.0.len() - 1) as f64;
        let index = (position as usize).min(self.0.len() - 2);
        mix(self.0[index], self.0[index + 1], position - index as f64)
    }
}
