//! Specialising `cursor.cuh` for an image.

use crate::gpu::{Kernel, KernelFile, kernel_file};
use crate::image::Grid;

pub(super) static CURSOR: KernelFile = kernel_file!("cursor.cuh");

/// Values that a thread reads from each line.
pub(super) const OWNED: usize = 4;

pub(super) struct Cursor {
    lanes: usize,
    pitched: bool,
    pub aligned: bool,
}

impl Cursor {
    /// For lines of `lanes` values, which follow on from the start of a plane, or from that of `any_row`.
    pub fn new(grid: &Grid, lanes: usize, any_row: bool) -> Self {
        let (format, mut starts) = (grid.format, *grid);
        let pitched = format.shape.height > 1 && grid.pitch.row != format.row_bytes();
        if !pitched && !any_row {
            starts.format.shape.height = 1;
        }
        let bytes = OWNED * format.dtype.size();
        let crosses_gaps = pitched && !format.row_bytes().is_multiple_of(bytes);
        Self {
            lanes,
            pitched,
            aligned: lanes.is_multiple_of(OWNED) && starts.alignment() >= bytes.min(16) && !crosses_gaps,
        }
    }

    pub fn define(&self, kernel: Kernel) -> Kernel {
        kernel.define("LANES", self.lanes).define("PITCHED", self.pitched).define("ALIGNED", self.aligned)
    }
}
