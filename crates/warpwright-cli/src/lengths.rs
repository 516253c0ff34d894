//! Sizes and sigmas that are typed as lengths. The Python package reads them in the same way.

use warpwright::spec::Kind;
use warpwright_io::Length;

pub const AXES: [char; 3] = ['Z', 'Y', 'X'];

/// In metres: one for all axes, or one for each.
#[derive(Clone)]
pub struct Lengths(Vec<f64>);

impl Lengths {
    /// `0.5um`, `2umx1um`, or `2x1x1um`, whose unit holds for all. `None` if there is no unit of length,
    /// and for `1x5umx5um`, whose 1 may be meant as a slice.
    pub fn parse(text: &str) -> Option<Self> {
        let unit = &text[text.trim_end_matches(char::is_alphabetic).len()..];
        let words = text.split(['x', 'X', '×']);
        let units = words.clone().filter(|word| word.ends_with(char::is_alphabetic)).count();
        let shared = if units == 1 { unit } else { "" };
        let metres = |word: &str| match word.parse().or_else(|_| format!("{word}{shared}").parse()) {
            Ok(Length::Metres(metres)) => Some(metres),
            _ => (word.trim_end_matches(unit) == "0" && !unit.is_empty()).then_some(0.0),
        };
        let lengths: Vec<f64> = words.map(metres).collect::<Option<_>>()?;
        (lengths.len() <= 3).then_some(Self(lengths))
    }

    /// For an option of this `kind`, and a `spacing` in metres along z, y and x. A size is the nearest that the
    /// option can have. The error is an axis that has no spacing.
    pub fn in_pixels(
        &self,
        kind: Kind,
        spacing: [Option<f64>; 3],
        in_volume: bool,
    ) -> Result<Vec<f64>, char> {
        let all_axes = if in_volume { 3 } else { 2 };
        let lengths = if let [length] = self.0[..] { vec![length; all_axes] } else { self.0.clone() };
        let pixels = |(axis, length): (usize, f64)| {
            let spacing = spacing[axis].or((length == 0.0).then_some(1.0)).ok_or(AXES[axis])?;
            // Lengths are typed in decimals, so a quotient that is meant to be whole may fall just short.
            let pixels = (length / spacing * 1e9).round() / 1e9;
            Ok(match kind {
                Kind::Sizes(least, _) => pixels.round().max(least as f64),
                Kind::OddSizes(_) => 2.0 * (pixels / 2.0).floor() + 1.0,
                _ => pixels,
            })
        };
        (3 - lengths.len()..).zip(lengths).map(pixels).collect()
    }
}
