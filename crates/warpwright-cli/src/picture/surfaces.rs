//! The picture of a regression: three maps side by side, and a profile through them.

use warpwright_io::Spacing;

use super::axis::{Axis, BELOW, BESIDE, Measure, Palette};
use super::canvas::{Anchor, Canvas, Color, INK, LINE_HEIGHT, Rect, text_width};

const MAP_WIDTH: i32 = 420;
const COLUMN: i32 = BESIDE + MAP_WIDTH + 20;
const WIDTH: i32 = 3 * COLUMN + 12;
const PROFILE_HEIGHT: i32 = 170;
const BAR_HEIGHT: i32 = 14;
const GAP: i32 = 12;

const HOLE: Color = [170, 170, 170];
const MEASURED: Color = [110, 120, 135];
const MEAN: Color = [215, 65, 40];
const RESIDUAL: Color = [30, 90, 160];

/// Three fields of one size, row by row, with holes as NaN.
pub struct Surfaces<'a> {
    pub title: &'a str,
    pub columns: usize,
    pub spacing: Spacing,
    pub lateral: Measure,
    pub height: Measure,
    pub measured: &'a [f64],
    pub mean: &'a [f64],
    pub residual: &'a [f64],
}

impl Surfaces<'_> {
    pub fn draw(&self) -> Canvas {
        let is_profile = self.rows() == 1 || self.columns == 1;
        let maps_top = 2 * GAP + 2 * LINE_HEIGHT + 4;
        let maps_height = self.map_size().1 + 2 * (BELOW + GAP) + BAR_HEIGHT + LINE_HEIGHT + 4;
        let profiles_top = maps_top + if is_profile { 0 } else { maps_height };
        let mut canvas =
            Canvas::new(WIDTH, profiles_top + 2 * (PROFILE_HEIGHT + GAP) + BELOW + LINE_HEIGHT + 4);
        canvas.text(WIDTH / 2, GAP, Anchor::Middle, self.title, INK);
        let row = self.profile_row();
        if !is_profile {
            self.draw_maps(&mut canvas, maps_top, row);
        }
        self.draw_profiles(&mut canvas, profiles_top, row);
        canvas
    }

    fn rows(&self) -> usize {
        self.measured.len() / self.columns
    }

    fn extent(&self) -> (f64, f64) {
        (self.columns as f64 * self.spacing.x, self.rows() as f64 * self.spacing.y)
    }

    /// In the surface's true proportions, unless that leaves a sliver.
    fn map_size(&self) -> (i32, i32) {
        let (width, height) = self.extent();
        let side = |length: f64| ((length / width.max(height) * f64::from(MAP_WIDTH)).round() as i32).max(70);
        (side(width), side(height))
    }

    /// The row nearest the middle of those that are nearly as complete as any.
    fn profile_row(&self) -> usize {
        let present = |row: &[f64]| row.iter().filter(|z| z.is_finite()).count();
        let counts: Vec<usize> = self.measured.chunks(self.columns).map(present).collect();
        let enough = counts.iter().max().unwrap_or(&0) * 3 / 4;
        let rows = (0..counts.len()).filter(|&row| counts[row] >= enough);
        rows.min_by_key(|row| row.abs_diff(counts.len() / 2)).unwrap_or(0)
    }

    fn draw_maps(&self, canvas: &mut Canvas, top: i32, profile_row: usize) {
        let (width, height) = self.map_size();
        let shrunk =
            [self.measured, self.mean, self.residual].map(|field| self.resample(field, width, height));
        let (low, high) = bulk_range(&shrunk[0]);
        let heights = Axis::new("height", low, high, self.height);
        let (low, high) = bulk_range(&shrunk[2]);
        let reach = low.abs().max(high.abs());
        let residuals = Axis::new("residual", -reach, reach, self.height);
        let panels = [
            ("Measured", &heights, Palette::HEIGHTS),
            ("Mean surface", &heights, Palette::HEIGHTS),
            ("Residual", &residuals, Palette::SIGNED),
        ];
        for (((title, scale, palette), values), index) in panels.into_iter().zip(&shrunk).zip(0..) {
            let left = index * COLUMN + BESIDE;
            let map = Rect { left: left + (MAP_WIDTH - width) / 2, top, width, height };
            canvas.text(left + MAP_WIDTH / 2, top - LINE_HEIGHT - 4, Anchor::Middle, title, INK);
            canvas.paint(map, |x, y| match values[(y * width + x) as usize] {
                z if z.is_nan() => HOLE,
                z => palette.color(scale.share(z)),
            });
            let y = top + ((profile_row as f64 + 0.5) / self.rows() as f64 * f64::from(height)) as i32;
            (0..width - 5).step_by(12).for_each(|x| canvas.fill(map.left + x, y, 6, 1, INK));
            canvas.frame(map);
            Axis::new("x", 0.0, self.extent().0, self.lateral).draw_below(canvas, map);
            Axis::new("y", 0.0, self.extent().1, self.lateral).draw_beside(canvas, map);

            let bar = Rect { left, top: map.bottom() + BELOW + GAP, width: MAP_WIDTH, height: BAR_HEIGHT };
            canvas.paint(bar, |x, _| palette.color(f64::from(x) / f64::from(MAP_WIDTH - 1)));
            canvas.frame(bar);
            scale.draw_below(canvas, bar);
        }
    }

    /// Each pixel is the mean of the measured points that it covers.
    fn resample(&self, field: &[f64], width: i32, height: i32) -> Vec<f64> {
        let covered = |pixel: i32, pixels: i32, points: usize| {
            let start = pixel as usize * points / pixels as usize;
            start..((pixel as usize + 1) * points / pixels as usize).max(start + 1)
        };
        let mean = |pixel: i32| {
            let columns = covered(pixel % width, width, self.columns);
            let rows = covered(pixel / width, height, self.rows());
            let points = rows.flat_map(|row| &field[row * self.columns..][columns.clone()]);
            let (sum, count) =
                points.filter(|z| z.is_finite()).fold((0.0, 0.0), |(sum, n), z| (sum + z, n + 1.0));
            sum / count
        };
        (0..width * height).map(mean).collect()
    }

    fn draw_profiles(&self, canvas: &mut Canvas, top: i32, row: usize) {
        let (name, extent, points) = match self.columns {
            1 => ("y", self.extent().1, 0..self.rows()),
            columns => ("x", self.extent().0, row * columns..(row + 1) * columns),
        };
        let [measured, mean, residual] =
            [self.measured, self.mean, self.residual].map(|field| &field[points.clone()]);
        let upper = Rect { left: BESIDE, top, width: 2 * COLUMN + MAP_WIDTH, height: PROFILE_HEIGHT };
        let lower = Rect { top: upper.bottom() + GAP + LINE_HEIGHT + 4, ..upper };
        let heading =
            if points.len() == self.measured.len() { "Profile" } else { "Profile along the dashed line" };
        canvas.text(upper.left, top - LINE_HEIGHT - 4, Anchor::Start, heading, INK);
        self.draw_curves(
            canvas,
            upper,
            "height",
            &[("measured", measured, MEASURED, 1.0), ("mean surface", mean, MEAN, 2.0)],
        );
        self.draw_curves(canvas, lower, "residual", &[("residual", residual, RESIDUAL, 1.0)]);
        Axis::new(name, 0.0, extent, self.lateral).draw_below(canvas, lower);
    }

    /// Each curve has a label, values, a colour and a thickness.
    fn draw_curves(
        &self,
        canvas: &mut Canvas,
        panel: Rect,
        name: &str,
        curves: &[(&str, &[f64], Color, f64)],
    ) {
        let values = || curves.iter().flat_map(|curve| curve.1).copied().filter(|z| z.is_finite());
        let (low, high) =
            (values().reduce(f64::min).unwrap_or(0.0), values().reduce(f64::max).unwrap_or(0.0));
        let margin = (high - low) * 0.06;
        let axis = Axis::new(name, high + margin, low - margin, self.height);
        for &(_, values, color, thickness) in curves {
            let point = |index: usize| {
                let x = (index as f64 + 0.5) / values.len() as f64 * f64::from(panel.width - 1);
                let y = axis.share(values[index]) * f64::from(panel.height - 1);
                y.is_finite().then_some((f64::from(panel.left) + x, f64::from(panel.top) + y))
            };
            for index in 0..values.len() {
                if let Some(here) = point(index) {
                    canvas.line(index.checked_sub(1).and_then(point).unwrap_or(here), here, thickness, color);
                }
            }
        }
        canvas.frame(panel);
        axis.draw_beside(canvas, panel);
        let mut right = panel.right();
        for &(label, _, color, _) in curves.iter().rev() {
            canvas.text(right, panel.top - LINE_HEIGHT - 4, Anchor::End, label, INK);
            right -= text_width(label) + 56;
            canvas.fill(right + 24, panel.top - LINE_HEIGHT / 2 - 4, 24, 3, color);
        }
    }
}

/// The range of all but the most extreme values, which would wash the colours out.
fn bulk_range(values: &[f64]) -> (f64, f64) {
    let mut sorted: Vec<f64> = values.iter().copied().filter(|z| z.is_finite()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let tail = sorted.len() / 200;
    let kept = &sorted[tail..sorted.len() - tail];
    (kept.first().copied().unwrap_or(0.0), kept.last().copied().unwrap_or(0.0))
}
