//! The profile parameters, of one line or as the mean over a surface's lines.

use std::ops::Range;

use super::field::{Field, in_bands};
use super::figure::{FLAT, Figure, NO_NEIGHBOURS, PROFILE, TOO_FEW_POINTS, Value, figures, finite};
use super::heights::Moments;
use super::material::Curve;
use super::slopes::{Mean, squared_slopes};
use super::{Lines, NAME, Primary, Roughness, elements};
use crate::device::Settings;
use crate::exec::Run;
use crate::{DType, Error, Image, Result, Shape};

/// The sections of a profile that has no L-filter, and the count that drawings assume.
const USUAL_SECTIONS: usize = 5;
/// All but Pa, Pt, Wa and Wt.
const ROUGHNESS_FIGURES: usize = PROFILE.len() - 4;

const TOO_SHORT: &str =
    "the profile is shorter than two cutoffs: one section, and the ends that are discarded";
const NO_L_FILTER: &str = "there is no L-filter to part waviness from roughness";

/// What the profiles of a height map gave.
pub(super) struct Profiles {
    pub figures: Vec<Figure>,
    pub sections: usize,
    pub notes: Vec<String>,
}

/// One line's values, in the order of [`PROFILE`], and whether a robust filter was left unsettled.
type Line = ([Value; PROFILE.len()], bool);

/// `field` holds the heights before any step. They came as `dtype`.
pub(super) fn measure(
    run: &Run,
    steps: &Roughness,
    field: Field,
    dtype: DType,
    lines: Lines,
) -> Result<Profiles> {
    let (count, length) = (field.line_count(lines), lines.along([field.columns, field.rows]));
    if length < 2 && count > 1 {
        return Err(Error::invalid("profiles", format!("the {lines} of this profile are single points")));
    }
    let step = lines.along(steps.spacing);
    let job = Job {
        steps: Roughness { spacing: [step; 2], ..*steps },
        dtype,
        sections: sections(length, steps.l_filter.map(|cutoff| cutoff / step), steps.sections)?,
        distance_step: steps.scale().for_distances().map(|steps| lines.along(steps)),
        slope_step: steps.scale().for_slopes().map(|steps| lines.along(steps)),
    };
    // A line is too small for a GPU or for several threads, so the threads take a line each.
    let alone =
        Settings { automatic: false, threads: 1, verify: false, progress: None, ..run.settings.clone() };
    let bands = in_bands(run, count, length, |band| {
        let run = Run::new(&alone, NAME, None, true);
        band.map(|index| job.measure(&run, field.line(lines, index))).collect::<Vec<_>>()
    })?;
    let measured: Vec<Line> = bands.into_iter().flatten().collect::<Result<_>>()?;

    let values = std::array::from_fn(|index| mean_over(measured.iter().map(|line| line.0[index])));
    let figures = figures(&PROFILE, values);
    let notes = job.notes(&measured, &figures, lines);
    Ok(Profiles { figures, sections: job.sections.len(), notes })
}

/// The mean of the lines that have a value, or else the reason of the line that came furthest.
fn mean_over(values: impl Iterator<Item = Value> + Clone) -> Value {
    let reason = values.clone().filter_map(Result::err).find(|&reason| reason != TOO_FEW_POINTS);
    finite(Mean::of(values.flatten()).value(), reason.unwrap_or(TOO_FEW_POINTS))
}

/// The sections of a line of `length` points. With a cutoff, in points, each is one cutoff long, and they lie
/// in the middle with at least half a cutoff to spare at each end.
fn sections(length: usize, cutoff: Option<f64>, asked: Option<usize>) -> Result<Vec<Range<usize>>> {
    let most = match cutoff {
        // A point of slack, because a trace of just six cutoffs must not lose a section to rounding.
        Some(cutoff) => (((length + 1) as f64 / cutoff) as usize).saturating_sub(1).min(length),
        None => length,
    };
    let count = match asked {
        Some(asked) if asked > most => {
            return Err(Error::invalid("sections", format!("the profile has room for {most}, not {asked}")));
        }
        Some(asked) => asked,
        None if cutoff.is_some() => most,
        None => USUAL_SECTIONS.min(most),
    };
    let each = cutoff.unwrap_or(length as f64 / count as f64);
    let start = (length as f64 - count as f64 * each) / 2.0;
    let edge = |index: usize| ((start + index as f64 * each).round() as usize).min(length);
    Ok((0..count).map(|index| edge(index)..edge(index + 1)).collect())
}

/// What all lines share.
struct Job {
    steps: Roughness,
    dtype: DType,
    sections: Vec<Range<usize>>,
    distance_step: Value,
    slope_step: Value,
}

impl Job {
    fn measure(&self, run: &Run, heights: Vec<f64>) -> Result<Line> {
        if heights.iter().filter(|z| !z.is_nan()).count() < 2 {
            return Ok(([Err(TOO_FEW_POINTS); PROFILE.len()], false));
        }
        let line = Image::from_vec(Shape::new(1, heights.len(), 1), heights)?;
        let Primary { heights: primary, rounding, .. } = self.steps.primary(run, &line, self.dtype)?;
        let filtered = self.steps.without_waviness(run, &primary)?;
        let unsettled = filtered.as_ref().is_some_and(|(_, passes)| passes.settled == Some(false));
        let mut primary = primary.to_vec::<f64>()?;
        let filtered = filtered.map(|(roughness, _)| roughness.to_vec::<f64>()).transpose()?;

        let moments = |heights: &mut [f64]| {
            Moments::centring(heights, rounding).filter(|moments| moments.count > 1).ok_or(TOO_FEW_POINTS)
        };
        let evaluated = self.sections.first().zip(self.sections.last());
        let evaluated = evaluated.map(|(first, last)| first.start..last.end).ok_or(TOO_SHORT);
        let waviness = filtered.as_ref().ok_or(NO_L_FILTER).and_then(|roughness| {
            moments(&mut Vec::from_iter(evaluated.clone()?.map(|index| primary[index] - roughness[index])))
        });
        let centred = evaluated.and_then(|evaluated| {
            let mut heights = filtered.as_ref().unwrap_or(&primary)[evaluated].to_vec();
            Ok((moments(&mut heights)?, heights))
        });
        let roughness = match centred {
            Ok((moments, heights)) => self.roughness(&heights, moments, &Curve::of(run, &heights)?),
            Err(reason) => [Err(reason); ROUGHNESS_FIGURES],
        };
        let mean_and_total = |moments: Result<Moments, _>| {
            [moments.map(|moments| moments.mean_magnitude), moments.map(|moments| moments.range())]
        };
        let values = [&roughness[..], &mean_and_total(moments(&mut primary)), &mean_and_total(waviness)];
        Ok((values.concat().try_into().expect("there is a value for each name"), unsettled))
    }

    /// The figures from Ra to Rvk, for the evaluation length about its mean.
    fn roughness(&self, heights: &[f64], moments: Moments, curve: &Curve) -> [Value; ROUGHNESS_FIGURES] {
        let start = self.sections[0].start;
        let mean_extreme = |extreme: fn(f64, f64) -> f64| {
            let section = |range: &Range<usize>| &heights[range.start - start..range.end - start];
            let of_section = |range| section(range).iter().copied().fold(f64::NAN, extreme);
            Mean::of(self.sections.iter().map(of_section)).value()
        };
        let (rp, rv) = (mean_extreme(f64::max), 0.0 - mean_extreme(f64::min));
        let [ra, rq, rz, rt] = [moments.mean_magnitude, moments.rms, rp + rv, moments.range()].map(Ok);
        let [rsk, rku] = [moments.skewness, moments.kurtosis].map(|value| finite(value, FLAT));
        let rsm = self.distance_step.and_then(|step| Ok(step * elements::mean_width(heights, rp, rv)?));
        let rdq = self.slope_step.and_then(|step| {
            finite(Mean::of(squared_slopes(heights, &heights[1..], step)).value().sqrt(), NO_NEIGHBOURS)
        });
        let core = curve.core();
        let [rk, rpk, rvk] =
            [core.map(|core| core.height), core.map(|core| core.peaks), core.map(|core| core.pits)];
        [ra, rq, rz, rt, Ok(rp), Ok(rv), rsk, rku, rsm, rdq, rk, rpk, rvk]
    }

    fn notes(&self, measured: &[Line], figures: &[Figure], lines: Lines) -> Vec<String> {
        let (mut notes, count, sections) = (Vec::new(), measured.len(), self.sections.len());
        if self.steps.l_filter.is_none() {
            notes.push("with no L-filter, Ra and its family describe the primary profile".to_owned());
        } else if self.steps.sections.is_none() && (1..USUAL_SECTIONS).contains(&sections) {
            notes.push(format!("the profile has room for {sections} of the usual {USUAL_SECTIONS} sections"));
        }
        // Figures that lack the same number of lines share a note.
        let mut lacking = std::collections::BTreeMap::<usize, Vec<&str>>::new();
        for (index, figure) in figures.iter().enumerate().filter(|(_, figure)| figure.value.is_ok()) {
            let without = measured.iter().filter(|line| line.0[index].is_err()).count();
            lacking.entry(without).or_default().push(figure.symbol);
        }
        for (without, symbols) in lacking.range(1..) {
            let symbols = symbols.join(", ");
            notes.push(format!(
                "{without} of the {count} {lines} have no {symbols}, and are left out of the mean"
            ));
        }
        let unsettled = measured.iter().filter(|line| line.1).count();
        if unsettled > 0 && count > 1 {
            notes.push(format!("the robust filter had not settled on {unsettled} of the {count} {lines}"));
        }
        notes
    }
}
