//! The parameters that depend only on the heights' moments and extremes.

/// Of the measured heights, about their mean.
#[derive(Clone, Copy)]
pub(super) struct Moments {
    pub count: usize,
    pub mean_magnitude: f64,
    pub rms: f64,
    pub peak: f64,
    /// A depth, and so positive.
    pub pit: f64,
    /// NaN if the heights are flat.
    pub skewness: f64,
    /// NaN if the heights are flat.
    pub kurtosis: f64,
}

impl Moments {
    /// Takes the mean out of the heights, or gives `None` if all are holes. Heights whose range is no more than
    /// `rounding` are flat, and become zero.
    pub fn centring(heights: &mut [f64], rounding: f64) -> Option<Self> {
        let datum = *heights.iter().find(|z| !z.is_nan())?;
        // About one of the heights, a large offset costs no digits, and a flat surface is exactly flat.
        let [count, sum] = sums(heights, |z| [1.0, z - datum]);
        heights.iter_mut().for_each(|z| *z = (*z - datum) - sum / count);
        let (mut peak, mut pit) =
            heights.iter().fold((0.0, 0.0), |(peak, pit), &z| (z.max(peak), (0.0 - z).max(pit)));
        if peak + pit <= rounding {
            heights.iter_mut().filter(|z| !z.is_nan()).for_each(|z| *z = 0.0);
            (peak, pit) = (0.0, 0.0);
        }
        // Fourth powers of heights in units of their range neither overflow nor vanish.
        let unit = (peak + pit).max(f64::MIN_POSITIVE);
        let powers = |z: f64| [z.abs(), z * z, z * z * z, (z * z) * (z * z)];
        let [first, second, third, fourth] = sums(heights, |z| powers(z / unit)).map(|sum| sum / count);
        Some(Self {
            count: count as usize,
            mean_magnitude: first * unit,
            rms: second.sqrt() * unit,
            peak,
            pit,
            skewness: third / (second * second.sqrt()),
            kurtosis: fourth / (second * second),
        })
    }

    pub fn range(&self) -> f64 {
        self.peak + self.pit
    }
}

/// Sums over the measured points, in blocks so that rounding does not build up.
fn sums<const N: usize>(heights: &[f64], terms: impl Fn(f64) -> [f64; N]) -> [f64; N] {
    let add = |a: [f64; N], b: [f64; N]| std::array::from_fn(|i| a[i] + b[i]);
    let block = |block: &[f64]| block.iter().filter(|z| !z.is_nan()).map(|&z| terms(z)).fold([0.0; N], add);
    heights.chunks(4096).map(block).fold([0.0; N], add)
}
