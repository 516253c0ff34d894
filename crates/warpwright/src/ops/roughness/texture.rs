//! What measuring a height map gives.

use super::field::Field;
use super::figure::{FLAT, Figure, HEIGHT, figures, finite};
use super::heights::Moments;
use super::{Lines, spectrum};
use crate::ops::regress::Passes;
use crate::{Error, Image, Result};

/// A surface's parameters. Those of height are in the unit of the heights, over the measured points and about
/// their mean.
#[derive(Debug)]
#[non_exhaustive]
pub struct Texture {
    /// The mean magnitude.
    pub sa: f64,
    /// The root mean square.
    pub sq: f64,
    /// From the deepest pit to the highest peak.
    pub sz: f64,
    /// The highest peak.
    pub sp: f64,
    /// The depth of the deepest pit, as a positive number.
    pub sv: f64,
    /// The skewness. It is NaN if the surface is flat but for rounding.
    pub ssk: f64,
    /// The kurtosis, which is 3 for normal noise. It is NaN if the surface is flat but for rounding.
    pub sku: f64,
    /// Every parameter that was asked for, starting with the seven above.
    pub figures: Vec<Figure>,
    /// The points that count.
    pub measured: usize,
    /// The holes, with the outliers among them.
    pub non_measured: usize,
    /// The spikes that were made holes, if they were looked for.
    pub outliers: Option<usize>,
    /// The sections of each profile, if there are profile parameters.
    pub sections: Option<usize>,
    /// What the user should know about the figures.
    pub notes: Vec<String>,
    /// How the L-filter ended, if there was one.
    pub passes: Option<Passes>,
    /// The heights that the areal parameters describe: f64 in host memory, with NaN in holes.
    pub surface: Image<'static>,
}

impl Texture {
    /// The height parameters. Heights whose range is no more than `rounding` are a flat surface.
    pub(super) fn of(mut surface: Image<'static>, rounding: f64, passes: Option<Passes>) -> Result<Self> {
        let Some(moments) = Moments::centring(surface.as_slice_mut()?, rounding) else {
            return Err(Error::invalid("image", "has no measured points, only holes"));
        };
        let Moments { count, mean_magnitude: sa, rms: sq, peak: sp, pit: sv, skewness: ssk, kurtosis: sku } =
            moments;
        let sz = moments.range();
        let values = [Ok(sa), Ok(sq), Ok(sz), Ok(sp), Ok(sv), finite(ssk, FLAT), finite(sku, FLAT)];
        Ok(Self {
            sa,
            sq,
            sz,
            sp,
            sv,
            ssk,
            sku,
            figures: figures(&HEIGHT, values),
            measured: count,
            non_measured: surface.shape().values() - count,
            outliers: None,
            sections: None,
            notes: Vec::new(),
            passes,
            surface,
        })
    }

    /// The value of a parameter such as `"Rz"`, in either case. It is `None` if that is undefined or was not
    /// asked for; [`figures`](Self::figures) has the reason.
    pub fn value(&self, symbol: &str) -> Option<f64> {
        self.figures.iter().find(|figure| figure.symbol.eq_ignore_ascii_case(symbol))?.value.ok()
    }

    /// The power spectrum of the [`surface`](Self::surface), as the mean over its rows or columns under a Hann
    /// window. Entry k is the part of the mean square height that has k cycles to a line. Holes add nothing.
    pub fn power_spectrum(&self, lines: Lines) -> Result<Vec<f64>> {
        Ok(spectrum::line_power(Field::of(&self.surface)?, lines))
    }
}
