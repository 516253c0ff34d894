//! The report's curves.

use plotters::prelude::*;
use warpwright::{Lines, Texture};

use super::axes::{Axis, Drawn, FONT, HALF_WIDTH, PAGE_WIDTH, Units, chart, svg};

const BLUE: RGBColor = RGBColor(30, 90, 160);
const RED: RGBColor = RGBColor(215, 65, 40);
const HISTOGRAM_BINS: usize = 60;
const CURVE_POINTS: usize = 1000;
/// Neighbouring frequencies are averaged once there are more than this many to a factor of e.
const SPECTRUM_DETAIL: usize = 100;
/// The spectrum shows this many decades under its peak, at the most.
const SPECTRUM_DECADES: i32 = 9;

pub(super) fn profile(heights: &[f64], units: Units, lines: Lines) -> Drawn<String> {
    let (name, step) = units.along(lines);
    let along = Axis::new(name, 0.0, heights.len() as f64 * step, units.lateral);
    let up = Axis::of_heights(heights, units);
    // Where points share a place in the chart, their lowest and highest are drawn, so that no peak is lost.
    let together = heights.len().div_ceil(PAGE_WIDTH as usize);
    let extremes = |(group, heights): (usize, &[f64])| {
        let x = (group * together) as f64 * step * along.factor;
        let measured = || heights.iter().filter(|z| z.is_finite()).map(|z| z * up.factor);
        Some([(x, measured().reduce(f64::min)?), (x, measured().reduce(f64::max)?)])
    };
    let groups: Vec<_> = heights.chunks(together).enumerate().map(extremes).collect();
    svg((PAGE_WIDTH, 280), |area| {
        let mut chart = chart(area, (along.range.clone(), &along.title), (up.range.clone(), &up.title))?;
        for unbroken in groups.split(Option::is_none).filter(|run| !run.is_empty()) {
            let points = unbroken.iter().flatten().flatten().copied();
            chart.draw_series(LineSeries::new(points, BLUE.stroke_width(2)))?;
        }
        Ok(())
    })
}

/// `sorted` has the measured heights, from the highest down.
pub(super) fn histogram(sorted: &[f64], units: Units) -> Drawn<String> {
    let up = Axis::of_heights(sorted, units);
    let mut percent = [0.0; HISTOGRAM_BINS];
    for &z in sorted {
        let bin = (up.share(z) * HISTOGRAM_BINS as f64) as usize;
        percent[bin.min(HISTOGRAM_BINS - 1)] += 100.0 / sorted.len() as f64;
    }
    let edge =
        |bin: usize| up.range.start + (up.range.end - up.range.start) * bin as f64 / HISTOGRAM_BINS as f64;
    let most = percent.into_iter().fold(1.0, f64::max);
    svg((HALF_WIDTH, 380), |area| {
        let mut chart =
            chart(area, (0.0..1.05 * most, "share of the points (%)"), (up.range.clone(), &up.title))?;
        let bar =
            |bin: usize| Rectangle::new([(0.0, edge(bin)), (percent[bin], edge(bin + 1))], BLUE.filled());
        chart.draw_series((0..HISTOGRAM_BINS).map(bar))?;
        Ok(())
    })
}

/// `core` has the material ratios at the core's top and foot.
pub(super) fn material_ratio(sorted: &[f64], core: Option<(f64, f64)>, units: Units) -> Drawn<String> {
    let up = Axis::of_heights(sorted, units);
    let point = |ratio: f64| {
        let z = sorted.get((ratio * (sorted.len() as f64 - 1.0)).round() as usize)?;
        Some((100.0 * ratio, z * up.factor))
    };
    svg((HALF_WIDTH, 380), |area| {
        let mut chart = chart(area, (0.0..100.0, "material ratio (%)"), (up.range.clone(), &up.title))?;
        for (ratio, z) in core.into_iter().flat_map(<[f64; 2]>::from).filter_map(point) {
            chart.draw_series(LineSeries::new([(0.0, z), (ratio, z), (ratio, up.range.start)], RED))?;
        }
        let points = (0..=CURVE_POINTS).filter_map(|index| point(index as f64 / CURVE_POINTS as f64));
        chart.draw_series(LineSeries::new(points, BLUE.stroke_width(3)))?;
        Ok(())
    })
}

/// The power spectral density over the wavelength, along each of the directions.
pub(super) fn spectrum(texture: &Texture, directions: &[Lines], units: Units) -> Drawn<String> {
    let shape = texture.surface.shape();
    let length = |lines: Lines| {
        units.along(lines).1 * if lines == Lines::Rows { shape.width } else { shape.height } as f64
    };
    let (height_unit, height_factor) = units.height.unit_for(texture.sq);
    let (lateral_unit, lateral_factor) = units.lateral.unit_for(10.0 * units.along(directions[0]).1);
    let mut curves = Vec::new();
    for &lines in directions {
        let length = length(lines) * lateral_factor;
        let point =
            |(cycles, power): (f64, f64)| (length / cycles, power * height_factor * height_factor * length);
        let points = smoothed(&texture.power_spectrum(lines)?).into_iter().map(point);
        curves.push(Vec::from_iter(
            points.filter(|(wavelength, density)| wavelength.is_normal() && density.is_normal()),
        ));
    }

    let decades = |value: fn(&(f64, f64)) -> f64| {
        let exponents = || curves.iter().flatten().map(|point| value(point).log10());
        let high = exponents().reduce(f64::max).unwrap_or(1.0).ceil() as i32;
        let low = exponents().reduce(f64::min).unwrap_or(0.0).floor() as i32;
        10f64.powi(low.clamp(high - SPECTRUM_DECADES, high - 1))..10f64.powi(high)
    };
    let (wavelengths, densities) = (decades(|point| point.0), decades(|point| point.1));
    let titles =
        [format!("wavelength ({lateral_unit})"), format!("density ({height_unit}² · {lateral_unit})")];
    svg((PAGE_WIDTH, 400), |area| {
        let floor = densities.start;
        let mut chart =
            chart(area, (wavelengths.log_scale(), &titles[0]), (densities.log_scale(), &titles[1]))?;
        for ((curve, &lines), color) in curves.iter().zip(directions).zip([BLUE, RED]) {
            let points = curve.iter().map(|&(wavelength, density)| (wavelength, density.max(floor)));
            chart
                .draw_series(LineSeries::new(points, color.stroke_width(2)))?
                .label(format!("along {}", units.along(lines).0))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], color.stroke_width(4)));
        }
        chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).label_font(FONT).draw()?;
        Ok(())
    })
}

/// The cycles and the mean power of groups of frequencies, from one cycle up.
fn smoothed(power: &[f64]) -> Vec<(f64, f64)> {
    let (mut points, mut first) = (Vec::new(), 1);
    while first < power.len() {
        let group = &power[first..power.len().min(first + first.div_ceil(SPECTRUM_DETAIL))];
        let count = group.len() as f64;
        points.push((first as f64 + (count - 1.0) / 2.0, group.iter().sum::<f64>() / count));
        first += group.len();
    }
    points
}
