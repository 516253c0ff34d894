//! Height maps in false colour, with their scales.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, Rgb, RgbImage};
use plotters::prelude::*;
use warpwright::Lines;

use super::axes::{
    ABOVE, Area, Axis, BELOW, BESIDE, Drawn, FONT, HALF_WIDTH, MARGIN, Units, chart, mark, svg,
};

const LONGEST_SIDE: u32 = HALF_WIDTH - BESIDE - MARGIN;
/// A map keeps its true proportions, unless that leaves a sliver.
const SHORTEST_SIDE: u32 = 120;
const TALLEST: u32 = 440;
const BAR_HEIGHT: u32 = 34;
const BAR_COLORS: u32 = 128;
const HOLE: Rgb<u8> = Rgb([185, 185, 185]);
/// One point in this many lies beyond each end of the colours. Extremes would wash the others out.
const POINTS_PER_TAIL: usize = 200;

#[derive(Clone, Copy)]
pub(super) struct Heights<'a> {
    pub values: &'a [f64],
    pub columns: usize,
}

impl Heights<'_> {
    fn rows(self) -> usize {
        self.values.len() / self.columns
    }

    pub fn line(self, lines: Lines, index: usize) -> Vec<f64> {
        match lines {
            Lines::Rows => self.values[index * self.columns..][..self.columns].to_vec(),
            Lines::Columns => self.values[index..].iter().step_by(self.columns).copied().collect(),
        }
    }

    /// The line nearest the middle, of those that are nearly as complete as any.
    pub fn fullest_line(self, lines: Lines) -> usize {
        let count = if lines == Lines::Rows { self.rows() } else { self.columns };
        let measured = |index: usize| self.line(lines, index).iter().filter(|z| z.is_finite()).count();
        let measured: Vec<usize> = (0..count).map(measured).collect();
        let enough = (3 * measured.iter().max().unwrap_or(&0)).div_ceil(4);
        (0..count)
            .filter(|&index| measured[index] >= enough)
            .min_by_key(|index| index.abs_diff(count / 2))
            .unwrap_or(0)
    }

    fn color_scale(self, units: Units) -> Axis {
        let mut measured: Vec<f64> = self.values.iter().copied().filter(|z| z.is_finite()).collect();
        if measured.is_empty() {
            return Axis::of_heights(&[], units);
        }
        let tail = measured.len() / POINTS_PER_TAIL;
        let ends = [tail, measured.len() - 1 - tail]
            .map(|rank| *measured.select_nth_unstable_by(rank, f64::total_cmp).1);
        Axis::of_heights(&ends, units)
    }

    /// A PNG of at most this size, in which each pixel has the mean of the measured points that it covers.
    fn picture(self, (width, height): (u32, u32), scale: &Axis) -> Drawn<Vec<u8>> {
        let (width, height) = (self.columns.min(width as usize), self.rows().min(height as usize));
        let covered = |pixel: u32, pixels: usize, points: usize| {
            pixel as usize * points / pixels..(pixel as usize + 1) * points / pixels
        };
        let pixel = |x: u32, y: u32| {
            let columns = covered(x, width, self.columns);
            let points = covered(y, height, self.rows())
                .flat_map(|row| &self.values[row * self.columns..][columns.clone()]);
            let shares = points.filter(|z| z.is_finite()).map(|&z| scale.share(z));
            let (sum, count) = shares.fold((0.0, 0.0), |(sum, count), share| (sum + share, count + 1.0));
            if count > 0.0 { Rgb(ViridisRGB::get_color(sum / count).rgb().into()) } else { HOLE }
        };
        let mut png = Cursor::new(Vec::new());
        RgbImage::from_fn(width as u32, height as u32, pixel).write_to(&mut png, ImageFormat::Png)?;
        Ok(png.into_inner())
    }
}

/// The map with its first row on top, and a dashed line through one of its lines.
pub(super) fn map(heights: Heights, units: Units, lines: Lines, line: usize) -> Drawn<String> {
    let extent = [heights.columns as f64 * units.steps[0], heights.rows() as f64 * units.steps[1]];
    let longest = extent[0].max(extent[1]);
    let axis = |name, length: f64| {
        let whole = Axis::new(name, 0.0, longest, units.lateral);
        Axis { range: 0.0..length * whole.factor, ..whole }
    };
    let (across, down) = (axis("x", extent[0]), axis("y", extent[1]));
    let magnified = (f64::from(LONGEST_SIDE) / extent[0]).min(f64::from(TALLEST) / extent[1]);
    let [width, height] =
        extent.map(|length| ((length * magnified).round() as u32).clamp(SHORTEST_SIDE, LONGEST_SIDE));
    let scale = heights.color_scale(units);

    let framed = ABOVE + height + BELOW;
    let frame = svg((HALF_WIDTH, framed + BAR_HEIGHT + BELOW), |area| {
        let (upper, lower) = area.split_vertically(framed);
        let upper = upper.margin(0, 0, 0, LONGEST_SIDE - width);
        chart(
            &upper,
            (across.range.clone(), &across.title),
            (down.range.end..down.range.start, &down.title),
        )?;
        color_bar(&lower, &scale)
    })?;

    // plotters embeds a picture only through an older `image` crate than ours, so this lays it over the frame.
    let png = BASE64_STANDARD.encode(heights.picture((width, height), &scale)?);
    let middle = |count: usize, size: u32| (line as f64 + 0.5) / count as f64 * f64::from(size);
    let dashes = match lines {
        Lines::Rows => format!("M0 {:.1} h{width}", middle(heights.rows(), height)),
        Lines::Columns => format!("M{:.1} 0 v{height}", middle(heights.columns, width)),
    };
    let overlay = format!(
        "<g transform=\"translate({BESIDE} {ABOVE})\">\
         <image width=\"{width}\" height=\"{height}\" preserveAspectRatio=\"none\" href=\"data:image/png;base64,{png}\"/>\
         <path d=\"{dashes}\" stroke=\"#d74128\" stroke-width=\"2\" stroke-dasharray=\"10 8\"/></g></svg>"
    );
    Ok(frame.replace("</svg>", &overlay))
}

fn color_bar(area: &Area, scale: &Axis) -> Drawn<()> {
    let mut bar = ChartBuilder::on(area)
        .margin_top(BAR_HEIGHT / 2)
        .margin_left(BESIDE)
        .margin_right(MARGIN)
        .x_label_area_size(BELOW)
        .build_cartesian_2d(scale.range.clone(), 0.0..1.0)?;
    bar.configure_mesh()
        .disable_mesh()
        .set_tick_mark_size(LabelAreaPosition::Bottom, 5)
        .label_style(FONT)
        .x_labels(7)
        .x_label_formatter(&mark)
        .x_desc(&scale.title)
        .draw()?;
    let share = |index: u32| f64::from(index) / f64::from(BAR_COLORS);
    let edge = |index: u32| scale.range.start + share(index) * (scale.range.end - scale.range.start);
    // Each colour reaches to the end, under the next, so that no seams show.
    let stripe = |index| {
        Rectangle::new(
            [(edge(index), 0.0), (scale.range.end, 1.0)],
            ViridisRGB::get_color(share(index)).filled(),
        )
    };
    bar.draw_series((0..BAR_COLORS).map(stripe))?;
    Ok(())
}
