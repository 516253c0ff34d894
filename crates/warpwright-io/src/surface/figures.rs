//! A map's units, applied to its parameters.

use warpwright::{Figure, Quantity, Scale};

use super::HeightMap;
use crate::length::readable_unit;

impl HeightMap {
    /// What the parameters may assume of the spacing, for [`Roughness::with_scale`](warpwright::Roughness::with_scale).
    pub fn scale(&self) -> Scale {
        match self.spacing {
            None => Scale::Unknown,
            Some(step) if self.heights_in_metres && self.spacing_in_metres => Scale::Common([step.x, step.y]),
            Some(step) => Scale::Lateral([step.x, step.y]),
        }
    }

    /// One of this map's parameters to four digits, with its unit if that is known, or why it is undefined.
    pub fn show(&self, figure: &Figure) -> Result<String, &'static str> {
        let value = figure.value?;
        Ok(match figure.quantity {
            Quantity::Height => show_length(value, self.heights_in_metres),
            Quantity::Distance => show_length(value, self.spacing_in_metres),
            Quantity::Volume if self.heights_in_metres => format!("{} µm³/µm²", four_digits(1e6 * value)),
            Quantity::Share => format!("{}%", four_digits(100.0 * value)),
            Quantity::Angle => format!("{}°", four_digits(value)),
            _ => four_digits(value),
        })
    }
}

pub(crate) fn show_length(value: f64, in_metres: bool) -> String {
    let (unit, per_metre) = readable_unit(value);
    if in_metres { format!("{} {unit}", four_digits(value * per_metre)) } else { four_digits(value) }
}

fn four_digits(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e15).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}
