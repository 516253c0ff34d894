//! The vector loop that does most of the CPU path's arithmetic: weighted sums of rows.

use std::ops::MulAssign;

use crate::simd::{MOST_LANES, Simd, SimdLevel, Vector, with_simd};

/// Row lengths are multiples of this, the lanes of the widest vector.
pub(super) const LANES: usize = MOST_LANES;

/// The type in which moments are summed and solved.
pub(super) trait Real: crate::simd::Real + Default + MulAssign + From<f32> + Into<f64> {}

impl Real for f32 {}
impl Real for f64 {}

/// A row stride for `len` values: whole vectors, and an odd number of them, so that rows do not
/// compete for the same cache sets.
pub(super) fn stride_for(len: usize) -> usize {
    (len.div_ceil(LANES) | 1) * LANES
}

/// A small matrix product: output row `k` is the sum over `t` of `tap(k, t)` times input row `t`,
/// taken in the order of `t`. Input rows may overlap, which makes it a convolution.
#[derive(Clone, Copy)]
pub(super) struct Product<'a, T> {
    pub input: &'a [T],
    pub input_rows: usize,
    pub input_stride: usize,
    pub taps: &'a [T],
    /// `tap(k, t)` is `taps[k * tap_strides[0] + t * tap_strides[1]]`.
    pub tap_strides: [usize; 2],
    pub output_rows: usize,
    pub output_stride: usize,
    /// The values in a row; a multiple of [`LANES`].
    pub width: usize,
}

impl<T: Real> Product<'_, T> {
    pub fn store(&self, level: SimdLevel, output: &mut [T]) {
        self.run(level, output, false);
    }

    pub fn add(&self, level: SimdLevel, output: &mut [T]) {
        self.run(level, output, true);
    }

    fn run(&self, level: SimdLevel, output: &mut [T], add: bool) {
        let (last_in, last_out) = (self.input_rows - 1, self.output_rows - 1);
        assert!(last_in * self.input_stride + self.width <= self.input.len());
        assert!(last_out * self.tap_strides[0] + last_in * self.tap_strides[1] < self.taps.len());
        assert!(last_out * self.output_stride + self.width <= output.len());
        with_simd!(level, simd => self.all_rows(simd, output, add));
    }

    #[inline(always)]
    fn all_rows<S: Simd>(self, simd: S, output: &mut [T], add: bool) {
        let mut row = 0;
        while row < self.output_rows {
            row += match self.output_rows - row {
                1 => self.rows::<S, 1, 4>(simd, row, output, add),
                2 => self.rows::<S, 2, 4>(simd, row, output, add),
                3 | 6 => self.rows::<S, 3, 2>(simd, row, output, add),
                4 | 7 | 8 => self.rows::<S, 4, 2>(simd, row, output, add),
                _ => self.rows::<S, 5, 2>(simd, row, output, add),
            };
        }
    }

    /// `K` output rows from `first` on, `U` vectors at a time. Returns `K`.
    #[inline(always)]
    fn rows<S: Simd, const K: usize, const U: usize>(
        &self,
        simd: S,
        first: usize,
        output: &mut [T],
        add: bool,
    ) -> usize {
        let lanes = Vector::<S, T>::LEN;
        let mut x = 0;
        while x + U * lanes <= self.width {
            self.block::<S, K, U>(simd, first, x, output, add);
            x += U * lanes;
        }
        while x + lanes <= self.width {
            self.block::<S, K, 1>(simd, first, x, output, add);
            x += lanes;
        }
        K
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "plain counted loops unroll into registers")]
    fn block<S: Simd, const K: usize, const U: usize>(
        &self,
        simd: S,
        first: usize,
        x: usize,
        output: &mut [T],
        add: bool,
    ) {
        let lanes = Vector::<S, T>::LEN;
        let zero = Vector::splat(simd, T::default());
        let mut sums = [[zero; U]; K];
        let place = |k: usize| (first + k) * self.output_stride + x;
        if add {
            for k in 0..K {
                // SAFETY: `run` checked the end of the last row, and `rows` keeps the block within the rows.
                let row = unsafe { output.get_unchecked(place(k)..place(k) + U * lanes) };
                for u in 0..U {
                    sums[k][u] = Vector::load(simd, &row[u * lanes..]);
                }
            }
        }
        for t in 0..self.input_rows {
            let start = t * self.input_stride + x;
            // SAFETY: `run` checked the end of the last row, and `rows` keeps `x + U * lanes` in it.
            let row = unsafe { self.input.get_unchecked(start..start + U * lanes) };
            for k in 0..K {
                let at = (first + k) * self.tap_strides[0] + t * self.tap_strides[1];
                // SAFETY: `run` checked the last tap, and `first + K` is at most `output_rows`.
                let tap = Vector::splat(simd, unsafe { *self.taps.get_unchecked(at) });
                for u in 0..U {
                    let value = Vector::load(simd, &row[u * lanes..]);
                    sums[k][u] = value.fma(tap, sums[k][u]);
                }
            }
        }
        for k in 0..K {
            // SAFETY: as for reading these values above.
            let row = unsafe { output.get_unchecked_mut(place(k)..place(k) + U * lanes) };
            for u in 0..U {
                sums[k][u].store(&mut row[u * lanes..]);
            }
        }
    }
}
