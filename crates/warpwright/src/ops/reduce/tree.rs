//! The order of a reduction's arithmetic. For floats, it follows from the image's format alone.
//!
//! A plane's values, in reading order, are cut into *leaves*, each of those into [`TWIGS`] *twigs*, and
//! each twig into *lines* of about [`LANES`] values. A *lane* is one place in a line. Then:
//!
//! 1. Each lane of a twig is summed downwards, in f64.
//! 2. Each lane merges over the leaf's twigs: in pairs, and the pairs in order.
//! 3. The lanes of one result merge by [`halving`], which gives the leaf's record.
//! 4. A result's leaves are dealt to [`CHAINS`] chains that each merge in order. The chains merge by halving.
//!
//! On a GPU a leaf is a block, a twig is a warp, and a thread has four lanes.

use std::ops::{AddAssign, Range};

use super::{Kind, Scope};
use crate::{Format, Shape};

pub(super) const LANES: usize = 128;
pub(super) const TWIGS: usize = 8;
pub(super) const CHAINS: usize = 256;
/// The lines of a twig of f32 in a small image, which the CPU takes in one go.
pub(super) const SHORT: usize = SMALLEST_LEAF_BYTES / (TWIGS * LANES * size_of::<f32>());

/// A twig grows up to each of these sizes in bytes, as long as the image still has that many leaves. Fewer
/// leaves would leave much of a GPU idle, and smaller ones cost more to merge.
const GROWTH: [(usize, usize); 2] = [(32 << 10, 64), (64 << 10, 1024)];
/// A leaf has at least this much input for each of its records.
const BYTES_PER_RECORD: usize = 2 << 10;
/// Less would cost a CPU more to merge than to read.
const SMALLEST_LEAF_BYTES: usize = 16 << 10;
const CPU_LEAF_BYTES: usize = 128 << 10;
/// A line's number fits beside a 16-bit value, and such values sum down a whole leaf in an `i32`.
const MOST_LINES: usize = 1 << 12;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tree {
    pub kind: Kind,
    pub scope: Scope,
    pub input: Format,
    /// Results that take turns along a line. Each lane belongs to one.
    pub side_by_side: usize,
    /// Values in a line. Lines of more than [`LANES`] are worked on in slices.
    pub lanes: usize,
    /// In a twig.
    pub lines: usize,
}

/// One slice of one leaf's lanes.
pub(super) struct Job {
    pub leaf: usize,
    pub plane: usize,
    pub lanes: Range<usize>,
    /// Its records in a row of partial results.
    pub columns: Range<usize>,
}

impl Tree {
    pub fn new(kind: Kind, scope: Scope, input: Format) -> Self {
        let side_by_side = scope.side_by_side(input.shape);
        // Whole groups of four keep every line aligned.
        let in_fours = side_by_side * 4 / (1 << side_by_side.trailing_zeros().min(2));
        let step = if in_fours <= LANES { in_fours } else { side_by_side };
        let lanes = step * (LANES / step).max(1);

        let line_bytes = lanes * input.dtype.size();
        let fewest = (side_by_side * BYTES_PER_RECORD).max(SMALLEST_LEAF_BYTES).div_ceil(TWIGS * line_bytes);
        let grown = GROWTH.map(|(twig_bytes, leaves)| {
            (twig_bytes / (lanes.min(LANES) * input.dtype.size()))
                .min(input.bytes() / (leaves * TWIGS * line_bytes))
        });
        let wanted = grown.into_iter().fold(fewest, usize::max);
        let whole_plane = plane_values(input.shape).div_ceil(TWIGS * lanes);
        let lines = (1 << wanted.ilog2()).min(whole_plane.next_power_of_two()).min(MOST_LINES);
        let scope = Scope { skip_nan: scope.skip_nan && input.dtype.is_float(), ..scope };
        Self { kind, scope, input, side_by_side, lanes, lines }
    }

    /// The same results from fewer leaves, where the order cannot matter. A CPU needs few, and pays for each.
    pub fn for_cpu(self) -> Self {
        let wanted = CPU_LEAF_BYTES / (TWIGS * self.lanes.min(LANES) * self.input.dtype.size());
        let whole_plane = plane_values(self.input.shape).div_ceil(TWIGS * self.lanes).next_power_of_two();
        let lines = self.lines.max((1 << wanted.ilog2()).min(whole_plane));
        if self.input.dtype.is_float() { self } else { Self { lines, ..self } }
    }

    pub fn row_values(&self) -> usize {
        self.input.shape.width * self.input.shape.interleaved()
    }

    pub fn leaf_values(&self) -> usize {
        TWIGS * self.lines * self.lanes
    }

    /// Leaves in a row of partial results: enough to span an input row, so that a strip reads few rows.
    pub fn leaves_across(&self) -> usize {
        self.row_values().div_ceil(self.leaf_values())
    }

    /// A record for each leaf, plane and result side by side, in that order. The last leaves may be empty.
    pub fn partials(&self) -> Format {
        let (shape, across) = (self.input.shape, self.leaves_across());
        let height = plane_values(shape).div_ceil(across * self.leaf_values());
        let records =
            Shape::new(height, across * shape.planes() * self.side_by_side, 1).with_batch(shape.batch);
        self.kind.format(self.input.dtype, records)
    }

    /// The values of a plane that some leaves hold.
    pub fn values(&self, leaves: Range<usize>) -> Range<usize> {
        let edge = |leaf: usize| (leaf * self.leaf_values()).min(plane_values(self.input.shape));
        edge(leaves.start)..edge(leaves.end)
    }

    /// The rows that some values of a plane lie in.
    pub fn rows(&self, values: &Range<usize>) -> Range<isize> {
        (values.start / self.row_values()) as isize..values.end.div_ceil(self.row_values()) as isize
    }

    /// The index, as [`Extreme`](super::record::Extreme) counts, of a plane's first value.
    pub fn first_index(&self, image: usize, plane: usize) -> usize {
        let shape = self.input.shape;
        plane_values(shape) * if self.scope.per_channel { image } else { image * shape.planes() + plane }
    }

    /// The jobs, numbered along a row of partial results, that make some of `columns`.
    pub fn jobs(&self, columns: &Range<usize>) -> Range<usize> {
        let job = |column| {
            column / self.side_by_side * self.lanes.div_ceil(LANES) + column % self.side_by_side / LANES
        };
        job(columns.start)..job(columns.end - 1) + 1
    }

    pub fn job(&self, row: usize, number: usize) -> Job {
        let (slices, planes) = (self.lanes.div_ceil(LANES), self.input.shape.planes());
        let (group, first_lane) = (number / slices, number % slices * LANES);
        let lanes = first_lane..self.lanes.min(first_lane + LANES);
        let first_column = group * self.side_by_side + first_lane;
        let columns = first_column..first_column + lanes.len().min(self.side_by_side);
        Job { leaf: row * self.leaves_across() + group / planes, plane: group % planes, lanes, columns }
    }
}

pub(super) fn plane_values(shape: Shape) -> usize {
    shape.height * shape.width * shape.interleaved()
}

/// The rounds that merge `items` into the first `kept`, of which they are a multiple. In each round
/// `(count, step)`, each of the first `count` items takes in the one that is `step` further on.
pub(super) fn halving(items: usize, kept: usize) -> impl Iterator<Item = (usize, usize)> {
    let groups = std::iter::successors(Some(items / kept), |groups| Some(groups.div_ceil(2)));
    groups.take_while(|&groups| groups > 1).map(move |groups| (groups / 2 * kept, groups.div_ceil(2) * kept))
}

/// Sums `lanes` into the first `kept`, by [`halving`].
#[inline(always)]
pub(super) fn add_by_halving<T: Copy + AddAssign>(lanes: &mut [T], kept: usize) {
    for (count, step) in halving(lanes.len(), kept) {
        let (sums, others) = lanes.split_at_mut(step);
        add(sums, &others[..count]);
    }
}

#[inline(always)]
fn add<T: Copy + AddAssign>(sums: &mut [T], more: &[T]) {
    for (sum, &more) in sums.iter_mut().zip(more) {
        *sum += more;
    }
}
