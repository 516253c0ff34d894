//! Joins what a file states about its units with what the caller supplies.

use warpwright::{Image, Shape};

use super::scan::{Scan, Stated};
use super::{HeightMap, HeightMapOptions, markers};
use crate::ArrayAxes;
use crate::error::{Parsed, ensure, invalid, quoted};
use crate::length::{Spacing, Unit};

pub(super) fn apply_units(mut scan: Scan, shape: Shape, options: &HeightMapOptions) -> Parsed<HeightMap> {
    scan.make_holes(options.no_data);
    markers::note_suspects(&mut scan);
    let mut notes = std::mem::take(&mut scan.notes);
    let (spacing, spacing_in_metres) = spacing(&scan, options, &mut notes)?;
    let z_unit = choose_unit(&scan.z_unit, options.z_unit, "--z-unit", options, &mut notes)?;
    let unit = z_unit.unwrap_or(Unit::METRE);
    let mut heights = scan.heights;
    heights.iter_mut().for_each(|z| *z = if z.is_finite() { unit.to_metres(*z) } else { f64::NAN });
    let heights = if scan.single && unit == Unit::METRE {
        Image::from_vec(shape, heights.into_iter().map(|z| z as f32).collect())
    } else {
        Image::from_vec(shape, heights)
    }?;
    notes.dedup();
    let axes = ArrayAxes::new(options.layout);
    let plain = HeightMap::new(heights, Spacing { x: 1.0, y: 1.0 });
    Ok(HeightMap { heights_in_metres: z_unit.is_some(), spacing, spacing_in_metres, axes, notes, ..plain })
}

/// The spacing, and whether it is in metres.
fn spacing(
    scan: &Scan,
    options: &HeightMapOptions,
    notes: &mut Vec<String>,
) -> Parsed<(Option<Spacing>, bool)> {
    // Across a profile there is no step, and files put anything there.
    let (has_x, has_y) = (scan.columns > 1 || scan.rows == 1, scan.rows > 1);
    let usable = |step: f64| step.is_normal();
    let stated = scan.spacing.filter(|step| (!has_x || usable(step.x)) && (!has_y || usable(step.y)));
    let has_unit = matches!(if has_x { &scan.x_unit } else { &scan.y_unit }, Stated::Length(_));
    if let Some(given) = options.spacing {
        if options.override_units || stated.is_none() || !has_unit {
            return Ok((Some(given), true));
        }
        notes.push(overruled("--spacing"));
    }
    let Some(stated) = stated else {
        let unusable = scan.spacing.filter(|_| scan.rows * scan.columns > 1);
        return match unusable {
            Some(Spacing { x, y }) => {
                Err(invalid!("its spacing of {x} by {y} is impossible; give one with --spacing"))
            }
            None => Ok((None, false)),
        };
    };
    let mut step = |step: f64, unit: &Stated| {
        let unit = choose_unit(unit, options.xy_unit, "--xy-unit", options, notes)?;
        Parsed::Ok((unit.unwrap_or(Unit::METRE).to_metres(step.abs()), unit.is_some()))
    };
    let (x, y) = match (has_x, has_y) {
        (true, true) => (step(stated.x, &scan.x_unit)?, step(stated.y, &scan.y_unit)?),
        (true, false) => {
            let x = step(stated.x, &scan.x_unit)?;
            (x, step(stated.y, &scan.y_unit).ok().filter(|y| usable(y.0) && y.1 == x.1).unwrap_or(x))
        }
        (false, _) => {
            let y = step(stated.y, &scan.y_unit)?;
            (step(stated.x, &scan.x_unit).ok().filter(|x| usable(x.0) && x.1 == y.1).unwrap_or(y), y)
        }
    };
    ensure!(x.1 == y.1, "it names a unit for only one of x and y; give the other with --xy-unit");
    Ok((Some(Spacing { x: x.0, y: y.0 }), x.1))
}

fn choose_unit(
    stated: &Stated,
    given: Option<Unit>,
    flag: &str,
    options: &HeightMapOptions,
    notes: &mut Vec<String>,
) -> Parsed<Option<Unit>> {
    match stated {
        _ if given.is_some() && options.override_units => Ok(given),
        Stated::Nothing => Ok(given),
        Stated::Length(unit) => {
            notes.extend(given.filter(|given| given != unit).map(|_| overruled(flag)));
            Ok(Some(*unit))
        }
        Stated::Other(name) => Err(invalid!(
            "its unit {} is not a length; to read it as one, give {flag} with --override-units",
            quoted(name)
        )),
    }
}

fn overruled(flag: &str) -> String {
    format!("{flag} is not used, since the file states its own; --override-units makes it count")
}
