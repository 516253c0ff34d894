//! The solution of many pixels' normal equations, side by side.

#![allow(clippy::needless_range_loop, reason = "plain counted loops unroll into registers")]

use super::simd::Real;
use crate::ops::regress::model::{LEAST_PIVOT, LEAST_WEIGHT, SOLID_WEIGHT, terms};
use crate::simd::{Simd, SimdLevel, Vector, with_simd};

/// The pixels that are interpolated and solved together. Their nodes stay in the first-level cache.
pub(super) const CHUNK: usize = 32;
/// Elimination is one long chain of dependent steps, so this many vectors take turns at each.
const INTERLEAVED: usize = 4;
/// The powers of x and y in each term.
const TERMS: [(usize, usize); 6] = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)];

/// Repeats a block for each term below `$n`. LLVM does not unroll triangular loops by itself.
macro_rules! each_term {
    ($i:ident < $n:expr, $body:block) => {
        each_term!(@ $i, $n, $body, 0 1 2 3 4 5)
    };
    (@ $i:ident, $n:expr, $body:block, $($value:literal)*) => {$(
        if const { $value < $n } {
            let $i: usize = $value;
            $body
        }
    )*};
}

/// `moments` holds a chunk of each moment. `fitted` receives the constant terms, and NaN where there
/// is no weight.
pub(super) fn solve<T: Real>(level: SimdLevel, order: usize, moments: &[T], fitted: &mut [T]) {
    with_simd!(level, simd => match order {
        0 => solve_chunk::<_, T, 0, 1>(simd, moments, fitted),
        1 => solve_chunk::<_, T, 1, 3>(simd, moments, fitted),
        _ => solve_chunk::<_, T, 2, 6>(simd, moments, fitted),
    });
}

/// For the `N` terms of a polynomial of degree `ORDER`.
#[inline(always)]
fn solve_chunk<S: Simd, T: Real, const ORDER: usize, const N: usize>(
    simd: S,
    moments: &[T],
    fitted: &mut [T],
) {
    let (moments, fitted) = (&moments[..(terms(2 * ORDER) + N) * CHUNK], &mut fitted[..CHUNK]);
    let lanes = Vector::<S, T>::LEN;
    let count = INTERLEAVED.min(CHUNK / lanes);
    let zero = Vector::splat(simd, T::default());
    for turn in 0..CHUNK / (count * lanes) {
        let mut systems = [System::<S, T, N> { a: [[zero; N]; N], b: [zero; N], floor: zero }; INTERLEAVED];
        for v in 0..count {
            systems[v].load::<ORDER>(simd, moments, (turn * count + v) * lanes);
        }
        each_term!(i < N, {
            for v in 0..count {
                systems[v].eliminate(simd, i);
            }
        });
        for v in 0..count {
            let first = (turn * count + v) * lanes;
            let weight = Vector::load(simd, &moments[first..]);
            let least = Vector::splat(simd, T::from_f64(LEAST_WEIGHT));
            let constant = least.if_at_most(weight, systems[v].constant_term(), T::from_f64(f64::NAN));
            constant.store(&mut fitted[first..]);
        }
    }
}

/// The row of x^j y^k among the moments up to a degree, which are sorted by `k` and then by `j`.
#[inline(always)]
const fn moment(degree: usize, j: usize, k: usize) -> usize {
    k * (2 * degree + 3 - k) / 2 + j
}

/// The upper triangle of a matrix, and a right-hand side.
#[derive(Clone, Copy)]
struct System<S: Simd, T: Real, const N: usize> {
    a: [[Vector<S, T>; N]; N],
    b: [Vector<S, T>; N],
    /// The pivot under which a term fades out.
    floor: Vector<S, T>,
}

impl<S: Simd, T: Real, const N: usize> System<S, T, N> {
    #[inline(always)]
    fn load<const ORDER: usize>(&mut self, simd: S, moments: &[T], first: usize) {
        let mut largest = Vector::splat(simd, T::from_f64(SOLID_WEIGHT));
        each_term!(i < N, {
            for j in i..N {
                let row = moment(2 * ORDER, TERMS[i].0 + TERMS[j].0, TERMS[i].1 + TERMS[j].1);
                self.a[i][j] = Vector::load(simd, &moments[row * CHUNK + first..]);
            }
            let row = terms(2 * ORDER) + moment(ORDER, TERMS[i].0, TERMS[i].1);
            self.b[i] = Vector::load(simd, &moments[row * CHUNK + first..]);
            largest = largest.max(self.a[i][i]);
        });
        self.floor = largest * T::from_f64(LEAST_PIVOT);
    }

    /// Takes term `i` out of the later equations, and replaces its pivot by the faded inverse.
    #[inline(always)]
    fn eliminate(&mut self, simd: S, i: usize) {
        let (Self { a, b, floor }, one) = (self, Vector::splat(simd, T::from_f64(1.0)));
        a[i][i] = if i == 0 {
            one / a[0][0].max(T::from_f64(LEAST_WEIGHT))
        } else {
            let reciprocal = one / a[i][i].max(*floor);
            a[i][i].max(T::default()) * reciprocal * reciprocal
        };
        each_term!(j < N, {
            if j > i {
                let factor = -(a[i][j] * a[i][i]);
                b[j] = factor.fma(b[i], b[j]);
                for k in j..N {
                    a[j][k] = factor.fma(a[i][k], a[j][k]);
                }
            }
        });
    }

    #[inline(always)]
    fn constant_term(&mut self) -> Vector<S, T> {
        let Self { a, b, .. } = self;
        each_term!(from_last < N, {
            let i = N - 1 - from_last;
            for j in i + 1..N {
                b[i] = (-a[i][j]).fma(b[j], b[i]);
            }
            b[i] = b[i] * a[i][i];
        });
        b[0]
    }
}
