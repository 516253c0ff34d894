use std::ops::Range;

use super::Shape;

/// A box of pixels in a batch, with all their channels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub images: Range<usize>,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Region {
    /// Cuts across a row fall on multiples of this many pixels, so that they keep its alignment.
    pub const COLUMN_STEP: usize = 256;

    pub fn whole(shape: Shape) -> Self {
        Self { images: 0..shape.batch, rows: 0..shape.height, columns: 0..shape.width }
    }

    pub fn pixels(&self) -> usize {
        self.images.len() * self.rows.len() * self.columns.len()
    }

    /// Cuts along one axis into at most `parts` pieces, in memory order. Each cut between rows makes both
    /// sides read `halo` rows more, so short regions are cut between columns.
    pub fn split(&self, parts: usize, halo: usize) -> Vec<Self> {
        if self.images.len() > 1 {
            return cut(&self.images, parts, 1).map(|images| Self { images, ..self.clone() }).collect();
        }
        let cheap_parts = self.rows.len() / (8 * halo).max(1);
        if cheap_parts < 2 && self.columns.len() > Self::COLUMN_STEP {
            let pieces = cut(&self.columns, parts, Self::COLUMN_STEP);
            return pieces.map(|columns| Self { columns, ..self.clone() }).collect();
        }
        self.split_rows(parts.min(cheap_parts.max(2)))
    }

    pub fn split_rows(&self, parts: usize) -> Vec<Self> {
        cut(&self.rows, parts, 1).map(|rows| Self { rows, ..self.clone() }).collect()
    }

    /// Cuts into blocks of at most this height and width, row by row.
    pub fn blocks(self, height: usize, width: usize) -> impl Iterator<Item = Self> {
        let Self { images, rows, columns } = self;
        cut(&rows, rows.len().div_ceil(height), 1).collect::<Vec<_>>().into_iter().flat_map(move |rows| {
            let (images, end) = (images.clone(), columns.end);
            let block = move |left: usize| Self {
                images: images.clone(),
                rows: rows.clone(),
                columns: left..end.min(left + width),
            };
            columns.clone().step_by(width).map(block)
        })
    }

    /// With its images and rows exchanged.
    pub fn on_its_side(&self) -> Self {
        Self { images: self.rows.clone(), rows: self.images.clone(), columns: self.columns.clone() }
    }

    /// Cuts until no piece has more than `pixels` pixels, or can be cut no further.
    pub fn tiles(&self, pixels: usize, halo: usize) -> Vec<Self> {
        let pieces = self.split(self.pixels().div_ceil(pixels.max(1)), halo);
        if pieces.len() < 2 {
            pieces
        } else {
            pieces.iter().flat_map(|piece| piece.tiles(pixels, halo)).collect()
        }
    }
}

/// Near-equal pieces whose lengths are multiples of `step`, but for the last.
fn cut(range: &Range<usize>, parts: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    let steps = range.len().div_ceil(step);
    let parts = parts.max(1).min(steps);
    let edge = move |part: usize| (range.start + steps * part / parts * step).min(range.end);
    (0..parts).map(move |part| edge(part)..edge(part + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    #[test]
    fn tiles_cover_each_pixel_once() {
        let mut random = Random::new(1);
        for _ in 0..200 {
            let shape =
                Shape::new(random.within(1..60), random.within(1..900), 1).with_batch(random.within(1..4));
            let most = random.within(1..20_000);
            let mut visits = vec![0; shape.values()];
            for tile in Region::whole(shape).tiles(most, random.within(0..9)) {
                assert!(tile.pixels() <= most.max(Region::COLUMN_STEP), "{tile:?} is over {most}");
                assert_eq!(tile.columns.start % Region::COLUMN_STEP, 0);
                for row in
                    tile.images.flat_map(|image| tile.rows.clone().map(move |y| image * shape.height + y))
                {
                    tile.columns.clone().for_each(|x| visits[row * shape.width + x] += 1);
                }
            }
            assert!(visits.iter().all(|&count| count == 1));
        }
    }
}
