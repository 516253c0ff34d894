//! Cutting an image into strips of rows, and the input that each strip needs.

use std::ops::Range;

use crate::image::Region;
use crate::stage::Stencil;
use crate::{Format, Shape};

/// How far a strip may outgrow its aim so as to hold more slices than its halo does.
const MOST_GROWTH_FOR_SLICES: usize = 8;

/// Walks a region in strips of whole rows, whose height can change on the way.
#[derive(Clone)]
pub(super) struct StripWalk {
    region: Region,
    image: usize,
    row: usize,
    /// Rows in a strip. A multiple of the region's height takes several images.
    pub height: usize,
}

impl StripWalk {
    /// Aims at `bytes` of input and output a strip, or more if the halo would otherwise be most of it.
    pub fn new(stage: &dyn Stencil, input: Format, region: &Region, bytes: usize) -> Self {
        Self::between(input, stage.output(), [stage.image_halo(), stage.halo()], region, bytes)
    }

    /// The same for a halo of images and of rows.
    pub fn between(input: Format, output: Format, halo: [usize; 2], region: &Region, bytes: usize) -> Self {
        let per_row = |format: Format| (format.bytes() / output.shape.batch).div_ceil(output.shape.height);
        let aim = bytes / (per_row(input) + per_row(output));
        let for_slices = (halo[0] * region.rows.len()).min(aim.saturating_mul(MOST_GROWTH_FOR_SLICES));
        let height = aim.max(for_slices).max(4 * halo[1]).max(1);
        let height = height.min(region.images.len() * region.rows.len());
        Self { region: region.clone(), image: region.images.start, row: region.rows.start, height }
    }

    pub fn peek(&self) -> Option<Region> {
        let Region { images, rows, columns } = self.region.clone();
        let count = if self.row == rows.start { (self.height / rows.len()).max(1) } else { 1 };
        let (images, rows) =
            (self.image..images.end.min(self.image + count), self.row..rows.end.min(self.row + self.height));
        (!images.is_empty()).then_some(Region { images, rows, columns })
    }

    pub fn advance_past(&mut self, strip: &Region) {
        (self.image, self.row) = match strip.rows.end == self.region.rows.end {
            true => (strip.images.end, self.region.rows.start),
            false => (self.image, strip.rows.end),
        };
    }

    /// The share of the region that lies behind.
    pub fn done(&self) -> f64 {
        let Region { images, rows, .. } = &self.region;
        ((self.image - images.start) * rows.len() + self.row - rows.start) as f64
            / (images.len() * rows.len()) as f64
    }
}

/// The input rows to hold for the output's `rows`.
pub(super) fn band(stage: &dyn Stencil, input: Format, rows: Range<usize>) -> Range<isize> {
    let (band, height) = (stage.source_rows(rows), input.shape.height as isize);
    match stage.wraps() {
        true if band.len() < input.shape.height => band,
        true => 0..height,
        false => band.start.clamp(0, height - 1)..band.end.clamp(band.start.clamp(0, height - 1) + 1, height),
    }
}

/// Cuts a band at the image's edges: each piece's rows in the image, and its rows in the band.
pub(super) fn unwrapped(
    band: Range<isize>,
    height: usize,
) -> impl Iterator<Item = (Range<isize>, Range<usize>)> {
    let height = height as isize;
    [-height, 0, height].into_iter().filter_map(move |shift| {
        let (start, end) = (band.start.max(shift), band.end.min(shift + height));
        (start < end)
            .then(|| (start - shift..end - shift, (start - band.start) as usize..(end - band.start) as usize))
    })
}

/// The format of some rows of some images.
pub(super) fn strip_format(whole: Format, batch: usize, height: usize) -> Format {
    Format::new(Shape { batch, height, ..whole.shape }, whole.dtype)
}
