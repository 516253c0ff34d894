//! The areal parameters beyond the seven of height.

use super::correlation::decay_lengths;
use super::direction::texture_direction;
use super::field::Field;
use super::figure::{AREAL, FLAT, Figure, TOO_FEW_POINTS, Value, figures};
use super::material::Curve;
use super::{Scale, slopes};
use crate::Result;
use crate::exec::Run;

/// The material ratios between which Sdc is taken.
const SECTION: [f64; 2] = [0.025, 0.5];
/// The material ratios that part the peaks, the core and the pits, for the volumes.
const ZONES: [f64; 2] = [0.1, 0.8];
/// A field with a shorter side has no directions to compare.
const SHORTEST_SIDE: usize = 4;

/// `field` has at least two rows and two columns, is about its mean, and has the root mean square `sq`.
pub(super) fn measure(run: &Run, field: Field, sq: f64, scale: Scale) -> Result<Vec<Figure>> {
    let [sdq, sdr] = match scale.for_slopes() {
        Ok(steps) => slopes::hybrid(&run.part(0.0..0.1), field, steps)?,
        Err(reason) => [Err(reason); 2],
    };
    let [sal, str, std] = spatial(&run.part(0.1..0.8), field, sq, scale)?;

    let curve = Curve::of(&run.part(0.8..1.0), field.heights)?;
    let core = curve.core();
    let [sk, spk, svk] =
        [core.map(|core| core.height), core.map(|core| core.peaks), core.map(|core| core.pits)];
    let [smrk1, smrk2] = [0, 1].map(|end| core?.ratios[end]);
    let sdc = Ok(curve.height_at(SECTION[0]) - curve.height_at(SECTION[1]));
    let [top, foot] = ZONES.map(|ratio| curve.height_at(ratio));
    let (vmp, vvv) = (curve.above(top).volume, curve.below(foot).volume);
    let (vmc, vvc) = (curve.above(foot).volume - vmp, curve.below(top).volume - vvv);
    let [vmp, vmc, vvc, vvv] = [vmp, vmc, vvc, vvv].map(Ok);
    Ok(figures(&AREAL, [sdq, sdr, sal, str, std, sk, spk, svk, smrk1, smrk2, sdc, vmp, vmc, vvc, vvv]))
}

/// Sal, Str and Std.
fn spatial(run: &Run, field: Field, sq: f64, scale: Scale) -> Result<[Value; 3]> {
    if !sq.is_normal() {
        return Ok([Err(FLAT); 3]);
    }
    if field.rows.min(field.columns) < SHORTEST_SIDE {
        return Ok([Err(TOO_FEW_POINTS); 3]);
    }
    let distances = scale.for_distances();
    let steps = distances.unwrap_or([1.0; 2]);
    let [shortest, longest] = decay_lengths(&run.part(0.0..0.7), field, sq, steps)?;
    let direction = texture_direction(&run.part(0.7..1.0), field, sq, steps)?;
    Ok([distances.and(shortest), longest.and_then(|longest| Ok(shortest? / longest)), Ok(direction)])
}
