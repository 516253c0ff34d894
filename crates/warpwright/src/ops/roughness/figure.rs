//! The names and kinds of the parameters, in one table for every front end.

/// A parameter's value, or why it has none.
pub(super) type Value = Result<f64, &'static str>;

pub(super) const FLAT: &str = "the heights are flat";
pub(super) const TOO_FEW_POINTS: &str = "too few points were measured";
pub(super) const NO_NEIGHBOURS: &str = "no measured points are neighbours";
pub(super) const NO_SPACING: &str = "the spacing is unknown";
pub(super) const NO_COMMON_UNIT: &str = "a slope needs the units of both the heights and the spacing";

/// One parameter of a [`Texture`](super::Texture).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Figure {
    /// As on a drawing, such as `Sdq`.
    pub symbol: &'static str,
    /// What it measures, in a few words.
    pub meaning: &'static str,
    /// What kind of number it is.
    pub quantity: Quantity,
    /// The number, or why it is undefined.
    pub value: Result<f64, &'static str>,
}

/// What a [`Figure`] counts, and so its unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quantity {
    /// In the unit of the heights.
    Height,
    /// Along the surface, in the unit of the [`Scale`](super::Scale).
    Distance,
    /// A volume over an area, which has the unit of the heights.
    Volume,
    /// A fraction of 1, usually shown as a percentage.
    Share,
    /// In degrees.
    Angle,
    /// It has no unit.
    Number,
}

impl Figure {
    /// The symbol in lower case, as in JSON and Python.
    pub fn key(&self) -> String {
        self.symbol.to_lowercase()
    }
}

pub(super) struct Name(&'static str, Quantity, &'static str);

pub(super) fn figures<const N: usize>(names: &[Name; N], values: [Value; N]) -> Vec<Figure> {
    let figure = |(&Name(symbol, quantity, meaning), value): (&Name, Value)| {
        let value = value.and_then(|value| finite(value, "it is past the range of numbers"));
        Figure { symbol, meaning, quantity, value }
    };
    names.iter().zip(values).map(figure).collect()
}

pub(super) fn finite(value: f64, otherwise: &'static str) -> Value {
    if value.is_finite() { Ok(value) } else { Err(otherwise) }
}

pub(super) const HEIGHT: [Name; 7] = [
    Name("Sa", Quantity::Height, "Arithmetic mean height"),
    Name("Sq", Quantity::Height, "RMS height"),
    Name("Sz", Quantity::Height, "Maximum height"),
    Name("Sp", Quantity::Height, "Highest peak"),
    Name("Sv", Quantity::Height, "Deepest pit"),
    Name("Ssk", Quantity::Number, "Skewness"),
    Name("Sku", Quantity::Number, "Kurtosis"),
];

pub(super) const AREAL: [Name; 15] = [
    Name("Sdq", Quantity::Number, "RMS gradient"),
    Name("Sdr", Quantity::Share, "Developed area ratio"),
    Name("Sal", Quantity::Distance, "Correlation length, 0.2"),
    Name("Str", Quantity::Number, "Aspect ratio, 0.2"),
    Name("Std", Quantity::Angle, "Direction, from y"),
    Name("Sk", Quantity::Height, "Core height"),
    Name("Spk", Quantity::Height, "Reduced peak height"),
    Name("Svk", Quantity::Height, "Reduced pit depth"),
    Name("Smrk1", Quantity::Share, "Peak material ratio"),
    Name("Smrk2", Quantity::Share, "Pit material ratio"),
    Name("Sdc", Quantity::Height, "Height, 2.5–50%"),
    Name("Vmp", Quantity::Volume, "Peak material, 0–10%"),
    Name("Vmc", Quantity::Volume, "Core material, 10–80%"),
    Name("Vvc", Quantity::Volume, "Core void, 10–80%"),
    Name("Vvv", Quantity::Volume, "Pit void, 80–100%"),
];

pub(super) const PROFILE: [Name; 17] = [
    Name("Ra", Quantity::Height, "Arithmetic mean height"),
    Name("Rq", Quantity::Height, "RMS height"),
    Name("Rz", Quantity::Height, "Mean of the sections' heights"),
    Name("Rt", Quantity::Height, "Total height"),
    Name("Rp", Quantity::Height, "Mean of the sections' peaks"),
    Name("Rv", Quantity::Height, "Mean of the sections' pits"),
    Name("Rsk", Quantity::Number, "Skewness"),
    Name("Rku", Quantity::Number, "Kurtosis"),
    Name("RSm", Quantity::Distance, "Mean width of the elements"),
    Name("Rdq", Quantity::Number, "RMS slope"),
    Name("Rk", Quantity::Height, "Core height"),
    Name("Rpk", Quantity::Height, "Reduced peak height"),
    Name("Rvk", Quantity::Height, "Reduced pit depth"),
    Name("Pa", Quantity::Height, "Mean height, primary"),
    Name("Pt", Quantity::Height, "Total height, primary"),
    Name("Wa", Quantity::Height, "Mean height, waviness"),
    Name("Wt", Quantity::Height, "Total height, waviness"),
];
