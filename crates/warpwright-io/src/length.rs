//! Lengths as people type them: `0.8mm`, `25um`, `25 µm`, `80px`.

use std::fmt;
use std::str::FromStr;

use crate::error::quoted;

/// Text that is no length, unit, spacing or crop, or a crop that a map does not hold.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LengthError(pub(crate) String);

/// A unit of length.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Unit {
    /// Exact for the metric units, which its reciprocal is not: 25 µm is the same number as 25e-6.
    per_metre: f64,
}

impl Unit {
    /// The metre.
    pub const METRE: Unit = Unit { per_metre: 1.0 };

    /// A value in this unit, in metres.
    pub fn to_metres(self, value: f64) -> f64 {
        value / self.per_metre
    }

    /// A unit by the name that a file gives it.
    pub(crate) fn named(name: &str) -> Option<Unit> {
        // Capital M is mega, not milli.
        if name == "Mm" {
            return None;
        }
        let name = name.trim().to_lowercase().replace("meter", "metre");
        let per_metre = match name.strip_suffix('s').filter(|word| word.len() > 3).unwrap_or(&name) {
            "m" | "metre" => 1.0,
            "cm" | "centimetre" => 1e2,
            "mm" | "millimetre" => 1e3,
            // Both Unicode micro signs, and what is left of the one-byte sign of the old code pages.
            "um" | "\u{b5}m" | "\u{3bc}m" | "\u{fffd}m" | "micron" | "micrometre" => 1e6,
            "nm" | "nanometre" => 1e9,
            "å" | "angstrom" | "ångström" | "angstroem" => 1e10,
            "kå" | "kiloangstrom" => 1e7,
            "pm" | "picometre" => 1e12,
            // The plural has lost its s above.
            "in" | "inch" | "inche" => 1.0 / 0.0254,
            "mil" | "mils" => 1e3 / 0.0254,
            "uin" | "\u{b5}in" | "\u{3bc}in" | "\u{fffd}in" | "microinch" | "microinche" => 1e6 / 0.0254,
            _ => return None,
        };
        Some(Unit { per_metre })
    }

    /// A unit that may have a factor before it, as in `0.1 um` or `10^-6 m`.
    pub(crate) fn scaled(text: &str) -> Option<Unit> {
        let text = text.trim();
        let factor = text.trim_end_matches(|c: char| c.is_alphabetic() || c == char::REPLACEMENT_CHARACTER);
        let unit = Unit::named(&text[factor.len()..])?;
        if factor.is_empty() {
            return Some(unit);
        }
        let factor = parse_factor(factor.trim_matches([' ', 'x', '×', '*', '·']))?;
        Some(Unit { per_metre: unit.per_metre / factor })
            .filter(|unit| unit.per_metre.is_normal() && factor > 0.0)
    }
}

/// `0.1`, `0,1`, `1e-6`, `1/100`, `10^-6` or `10⁻⁶`.
fn parse_factor(text: &str) -> Option<f64> {
    let plain = |c: char| match "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().position(|raised| raised == c) {
        Some(digit) => char::from(b'0' + digit as u8),
        None if c == '⁻' || c == '−' => '-',
        None => c,
    };
    if let Some(power) =
        text.strip_prefix("10").filter(|rest| rest.starts_with(|c: char| !c.is_ascii() || "^*".contains(c)))
    {
        let power: String = power.trim_matches(['^', '*', '(', ')', '{', '}']).chars().map(plain).collect();
        return format!("1e{power}").parse().ok();
    }
    match text.strip_prefix("1/") {
        Some(divisor) => divisor.parse().ok().map(f64::recip),
        // People write this for 1e-6, and programs for 1e-5.
        None if text.to_lowercase().starts_with("10e") => None,
        None => text.replacen("0,", "0.", usize::from(text.starts_with("0,"))).parse().ok(),
    }
}

impl FromStr for Unit {
    type Err = LengthError;

    fn from_str(name: &str) -> Result<Self, LengthError> {
        Unit::named(name).ok_or_else(|| {
            LengthError(format!("{} is not a unit of length; use m, cm, mm, um, nm, pm or in", quoted(name)))
        })
    }
}

/// A positive distance along a surface.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Length {
    /// A true length.
    Metres(f64),
    /// A number of pixels, which needs no spacing.
    Pixels(f64),
}

impl FromStr for Length {
    type Err = LengthError;

    fn from_str(text: &str) -> Result<Self, LengthError> {
        let refuse = |why: &str| LengthError(format!("{} {why}; write 0.8mm, 25um or 80px", quoted(text)));
        let (value, unit) = split_quantity(text).ok_or_else(|| refuse("is not a length"))?;
        let length = match unit {
            "" => return Err(refuse("has no unit")),
            "px" | "pixel" | "pixels" => Length::Pixels(value),
            _ if unit.starts_with(',') => return Err(refuse("has a comma for its decimal point")),
            _ => Length::Metres(
                Unit::named(unit).ok_or_else(|| refuse("has an unknown unit"))?.to_metres(value),
            ),
        };
        let (Length::Metres(size) | Length::Pixels(size)) = length;
        if size.is_normal() && size > 0.0 { Ok(length) } else { Err(refuse("is not a positive length")) }
    }
}

impl fmt::Display for Length {
    /// Four significant digits in the metric unit that suits the size, unless a precision asks for others.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, unit) = match *self {
            Length::Pixels(pixels) => (pixels, "px"),
            Length::Metres(metres) => {
                let (name, per_metre) = readable_unit(metres);
                (metres * per_metre, name)
            }
        };
        let decimals = formatter.precision().unwrap_or(4).saturating_sub(1);
        let rounded: f64 = format!("{value:.decimals$e}").parse().unwrap_or(value);
        write!(formatter, "{rounded} {unit}")
    }
}

/// The metric unit in which a length reads best: its symbol, and how many of it make a metre.
pub fn readable_unit(metres: f64) -> (&'static str, f64) {
    let units = [("m", 1.0), ("mm", 1e3), ("µm", 1e6), ("nm", 1e9)];
    let fits = |&(_, per_metre): &(&str, f64)| metres == 0.0 || metres.abs() * per_metre >= 0.99995;
    units.into_iter().find(fits).unwrap_or(("pm", 1e12))
}

/// The distance between neighbouring points.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spacing {
    /// From one column to the next.
    pub x: f64,
    /// From one row to the next.
    pub y: f64,
}

impl FromStr for Spacing {
    type Err = LengthError;

    /// Reads `2.5um` for square pixels or `90um,0.2mm` for x and y, as metres.
    fn from_str(text: &str) -> Result<Self, LengthError> {
        let metres = |part: &str| match part.parse()? {
            Length::Metres(metres) => Ok(metres),
            Length::Pixels(_) => Err(LengthError("a spacing is a true length, such as 2.5um".into())),
        };
        let (x, y) = text.split_once(',').unwrap_or((text, text));
        Ok(Spacing { x: metres(x)?, y: metres(y)? })
    }
}

/// Splits `1.5e-3 mm` into its number and what follows.
fn split_quantity(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let end = text.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c)).unwrap_or(text.len());
    Some((text[..end].parse().ok()?, text[end..].trim_start()))
}
