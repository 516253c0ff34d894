//! What a parser finds in a file, before the caller's units are applied.

use crate::error::{Parsed, ensure, invalid};
use crate::length::{Spacing, Unit};
use crate::limits;

/// What a file says about a unit.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Stated {
    #[default]
    Nothing,
    Length(Unit),
    /// Volts, degrees, per cent.
    Other(String),
}

impl Stated {
    pub const METRES: Stated = Stated::Length(Unit::METRE);

    pub fn named(name: &str) -> Stated {
        match (name.trim(), Unit::scaled(name)) {
            ("", _) => Stated::Nothing,
            (_, Some(unit)) => Stated::Length(unit),
            (name, None) => Stated::Other(name.to_owned()),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Scan {
    pub rows: usize,
    pub columns: usize,
    /// Row by row, with holes as NaN.
    pub heights: Vec<f64>,
    pub spacing: Option<Spacing>,
    pub x_unit: Stated,
    pub y_unit: Stated,
    pub z_unit: Stated,
    /// The file stores f32.
    pub single: bool,
    pub notes: Vec<String>,
}

impl Scan {
    /// Turns each point that holds `marker`, as the file's type would store it, into a hole.
    pub fn make_holes(&mut self, marker: Option<f64>) {
        let Some(marker) = marker.map(|marker| if self.single { f64::from(marker as f32) } else { marker })
        else {
            return;
        };
        self.heights.iter_mut().filter(|z| **z == marker).for_each(|z| *z = f64::NAN);
    }

    /// Puts the last row first.
    pub fn flip_rows(&mut self) {
        self.heights.reverse();
        self.heights.chunks_mut(self.columns).for_each(<[f64]>::reverse);
    }

    pub fn spaced_in_metres(self, spacing: Spacing) -> Scan {
        Scan { spacing: Some(spacing), x_unit: Stated::METRES, y_unit: Stated::METRES, ..self }
    }

    /// A scan in a format that measures everything in metres.
    pub fn in_metres(self) -> Scan {
        Scan { x_unit: Stated::METRES, y_unit: Stated::METRES, z_unit: Stated::METRES, ..self }
    }
}

/// How a binary file stores one number: little-endian, unless the name says otherwise.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Sample {
    U8,
    U16,
    U32,
    I8,
    I16,
    I32,
    F32,
    F64,
    U16Big,
    I32Big,
    F32Big,
}

impl Sample {
    pub fn size(self) -> usize {
        match self {
            Sample::U8 | Sample::I8 => 1,
            Sample::U16 | Sample::I16 | Sample::U16Big => 2,
            Sample::U32 | Sample::I32 | Sample::F32 | Sample::I32Big | Sample::F32Big => 4,
            Sample::F64 => 8,
        }
    }

    /// The number that starts at `offset`, which the caller has checked to lie inside `bytes`.
    pub fn at(self, bytes: &[u8], offset: usize) -> f64 {
        fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect("the length was checked")
        }
        let bytes = &bytes[offset..];
        match self {
            Sample::U8 => bytes[0].into(),
            Sample::I8 => i8::from_le_bytes(array(bytes)).into(),
            Sample::U16 => u16::from_le_bytes(array(bytes)).into(),
            Sample::I16 => i16::from_le_bytes(array(bytes)).into(),
            Sample::U32 => u32::from_le_bytes(array(bytes)).into(),
            Sample::I32 => i32::from_le_bytes(array(bytes)).into(),
            Sample::F32 => f32::from_le_bytes(array(bytes)).into(),
            Sample::F64 => f64::from_le_bytes(array(bytes)),
            Sample::U16Big => u16::from_be_bytes(array(bytes)).into(),
            Sample::I32Big => i32::from_be_bytes(array(bytes)).into(),
            Sample::F32Big => f32::from_be_bytes(array(bytes)).into(),
        }
    }

    /// The first `count` numbers.
    pub fn read(self, bytes: &[u8], count: usize) -> Parsed<Vec<f64>> {
        let held = bytes.len() / self.size();
        ensure!(
            held >= count,
            "the file is cut short: its header promises {count} points, and it holds {held}"
        );
        let mut values = limits::reserve(count)?;
        values.extend((0..count).map(|index| self.at(bytes, index * self.size())));
        Ok(values)
    }
}

/// The `Name = value` lines of a header, in any order and case.
pub(crate) struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> FromIterator<(&'a str, &'a str)> for Fields<'a> {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        Fields(pairs.into_iter().collect())
    }
}

impl<'a> Fields<'a> {
    pub fn new(header: &'a str) -> Self {
        let pairs = header.split(['\r', '\n']).filter_map(|line| line.split_once('='));
        pairs.map(|(name, value)| (name.trim(), value.trim())).collect()
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|&(_, value)| value)
    }

    pub fn optional<T: std::str::FromStr>(&self, name: &str) -> Parsed<Option<T>> {
        self.text(name).map(|text| number(name, text)).transpose()
    }

    pub fn required<T: std::str::FromStr>(&self, name: &str) -> Parsed<T> {
        self.optional(name)?.ok_or_else(|| invalid!("its header lacks {name}"))
    }
}

/// A header's number. It stands alone, so a comma in it can only be a decimal mark.
pub(crate) fn number<T: std::str::FromStr>(name: &str, text: &str) -> Parsed<T> {
    let parsed = text.trim().replace(',', ".").parse();
    parsed.map_err(|_| invalid!("{} is not a valid {name}", crate::error::quoted(text)))
}

/// A factor from stored numbers to heights.
pub(crate) fn height_scale(name: &str, scale: f64) -> Parsed<f64> {
    ensure!(scale.is_finite() && scale != 0.0, "its {name} is {scale}, which cannot scale heights");
    Ok(scale)
}
