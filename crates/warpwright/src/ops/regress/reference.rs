//! The definition: a direct least-squares fit over the whole image at each pixel, in f64.

/// One channel of heights, row by row, with NaN at its holes.
#[derive(Clone)]
pub(crate) struct Surface {
    pub heights: Vec<f64>,
    pub width: usize,
}

/// A fit at one pixel.
pub(crate) struct Local {
    /// NaN where there is no weight.
    pub height: f64,
    /// The share of the Gaussian's weight that is present.
    pub weight: f64,
}

/// The fits of one pass.
pub(crate) struct Direct<'a> {
    surface: &'a Surface,
    /// Along x and y, in pixels.
    sigma: [f64; 2],
    order: usize,
    form: Vec<f64>,
    weights: Vec<f64>,
}

impl<'a> Direct<'a> {
    pub fn new(surface: &'a Surface, sigma: [f64; 2], order: usize) -> Self {
        let weights = surface.heights.iter().map(|z| if z.is_finite() { 1.0 } else { 0.0 }).collect();
        Self { surface, sigma, order, form: form(surface, order), weights }
    }

    pub fn at(&self, row: usize, column: usize) -> Local {
        let Surface { heights, width } = self.surface;
        let offsets = |size: usize, centre: usize, sigma: f64| -> Vec<(f64, f64)> {
            let unit = sigma.min(size as f64);
            let area = unit.max(0.4) * std::f64::consts::TAU.sqrt();
            let distances = (0..size).map(|i| i as f64 - centre as f64);
            distances.map(|d| (d / unit, (-0.5 * (d / sigma).powi(2)).exp() / area)).collect()
        };
        let across = offsets(*width, column, self.sigma[0]);
        let mut equations = Equations::new(self.order);
        for (y, (v, y_weight)) in offsets(heights.len() / width, row, self.sigma[1]).into_iter().enumerate() {
            for (i, &(u, x_weight)) in (y * width..).zip(&across) {
                let weight = x_weight * y_weight * self.weights[i];
                if weight > 1e-30 {
                    equations.add(u, v, weight, heights[i] - self.form[i]);
                }
            }
        }
        let weight = equations.rows[0][0];
        let height = if weight >= 1e-9 { equations.solve(2e-5, 0.01)[0] } else { f64::NAN };
        Local { height: height + self.form[row * width + column], weight }
    }

    /// The mean surface after `passes` fits, of which the first is unweighted.
    pub fn iterate(mut self, passes: usize) -> Vec<f64> {
        let Surface { heights, width } = self.surface;
        let admitted = if passes > 1 { without_wild_heights(self.surface) } else { self.surface.clone() };
        self.form = form(&admitted, self.order);
        self.weights = admitted.heights.iter().map(|z| if z.is_finite() { 1.0 } else { 0.0 }).collect();
        let largest_height = admitted.heights.iter().fold(0.0, |largest, z| z.abs().max(largest));
        let mut mean = heights.clone();
        let mut residuals = vec![0f64; heights.len()];
        for pass in 0..passes {
            let mut largest_fit = 0f64;
            for i in (0..heights.len()).filter(|&i| heights[i].is_finite()) {
                let fitted = self.at(i / width, i % width).height;
                let unfitted =
                    if admitted.heights[i].is_nan() { self.form[i] } else { heights[i] - residuals[i] };
                mean[i] = if fitted.is_nan() { unfitted } else { fitted };
                if self.weights[i] > 0.0 {
                    largest_fit = largest_fit.max((fitted - self.form[i]).abs());
                }
            }
            for ((residual, z), mean) in residuals.iter_mut().zip(&admitted.heights).zip(&mean) {
                if pass < 15 || (z - mean).abs() > residual.abs() {
                    *residual = z - mean;
                }
            }
            let sorted = sorted(residuals.iter().map(|residual| residual.abs()));
            let median = (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0;
            let limit = (4.447806655517 * median).max(2e-5 * largest_fit).max(1e-14 * largest_height);
            let biweight = |&r: &f64| if r.abs() < limit { (1.0 - (r / limit).powi(2)).powi(2) } else { 0.0 };
            self.weights = residuals.iter().map(biweight).collect();
        }
        mean
    }

    /// The range of the heights without their form, to which errors are held.
    pub fn range(&self) -> f64 {
        let left = || {
            self.surface.heights.iter().zip(&self.form).map(|(z, form)| z - form).filter(|z| z.is_finite())
        };
        left().fold(f64::MIN, f64::max) - left().fold(f64::MAX, f64::min)
    }
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut finite: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    finite.sort_by(f64::total_cmp);
    finite
}

/// Makes holes of wild heights. The filter itself estimates these quantiles from a sample.
fn without_wild_heights(surface: &Surface) -> Surface {
    let sorted = sorted(surface.heights.iter().copied());
    let ends = |tail: usize| (sorted[sorted.len() / tail], sorted[sorted.len() - 1 - sorted.len() / tail]);
    let (bulk, middle) = (ends(32), ends(4));
    let outside =
        |z: f64, (low, high): (f64, f64), ranges: f64| (low - z).max(z - high) > ranges * (high - low);
    let is_wild = |z| outside(z, bulk, 256.0) || (middle.0 < middle.1 && outside(z, middle, 2f64.powi(24)));
    let heights = surface.heights.iter().map(|&z| if is_wild(z) { f64::NAN } else { z }).collect();
    Surface { heights, width: surface.width }
}

/// The least-squares polynomial of the whole surface, at each pixel.
pub(crate) fn form(surface: &Surface, order: usize) -> Vec<f64> {
    let (width, height) = (surface.width, surface.heights.len() / surface.width);
    let centred = |i: usize, size: usize| (2 * i + 1) as f64 / size as f64 - 1.0;
    let place = |i: usize| (centred(i % width, width), centred(i / width, height));
    let mut equations = Equations::new(order);
    for (i, &z) in surface.heights.iter().enumerate().filter(|(_, z)| z.is_finite()) {
        equations.add(place(i).0, place(i).1, 1.0, z);
    }
    let coefficients = equations.solve(1e-13, 1.0);
    let value = |(x, y)| monomials(order, x, y).zip(&coefficients).map(|(term, c)| term * c).sum();
    (0..surface.heights.len()).map(place).map(value).collect()
}

/// 1, x, y, x², xy, y² and so on.
fn monomials(order: usize, x: f64, y: f64) -> impl Iterator<Item = f64> {
    (0..=order as i32).flat_map(move |degree| (0..=degree).map(move |k| x.powi(degree - k) * y.powi(k)))
}

/// Normal equations: each row ends with its right-hand side.
struct Equations {
    order: usize,
    rows: Vec<Vec<f64>>,
    point: Vec<f64>,
}

impl Equations {
    fn new(order: usize) -> Self {
        let size = monomials(order, 0.0, 0.0).count();
        Self { order, rows: vec![vec![0.0; size + 1]; size], point: Vec::new() }
    }

    fn add(&mut self, x: f64, y: f64, weight: f64, z: f64) {
        self.point.clear();
        self.point.extend(monomials(self.order, x, y));
        self.point.push(z);
        for (row, term) in self.rows.iter_mut().zip(&self.point) {
            row.iter_mut().zip(&self.point).for_each(|(entry, other)| *entry += weight * term * other);
        }
    }

    /// Gaussian elimination, in which a term with a small pivot fades out.
    fn solve(mut self, least_pivot: f64, solid: f64) -> Vec<f64> {
        let size = self.rows.len();
        let floor = least_pivot * (0..size).map(|i| self.rows[i][i]).fold(solid, f64::max);
        for i in 0..size {
            let pivot = self.rows[i][i];
            let inverse = if pivot >= floor || (i == 0 && pivot > 0.0) {
                1.0 / pivot
            } else {
                pivot.max(0.0) / floor.powi(2)
            };
            self.rows[i].iter_mut().for_each(|entry| *entry *= inverse);
            let (done, below) = self.rows.split_at_mut(i + 1);
            for row in below {
                let factor = row[i];
                row.iter_mut().zip(&done[i]).for_each(|(entry, above)| *entry -= factor * above);
            }
        }
        let mut solution = vec![0.0; size];
        for (i, row) in self.rows.iter().enumerate().rev() {
            solution[i] = row[size] - (i + 1..size).map(|j| row[j] * solution[j]).sum::<f64>();
        }
        solution
    }
}
