//! Sizes along two or three axes.

use crate::stage::Stack;
use crate::{Error, Format, Result, Volumes};

/// A number of pixels along each axis. Write `3` for a square, or `[height, width]`.
///
/// A window of `[depth, height, width]` takes the batch as a volume. Beside it, a square stands for a cube.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub(super) depth: Option<usize>,
    pub(super) sides: [usize; 2],
}

impl From<usize> for Extent {
    fn from(side: usize) -> Self {
        [side; 2].into()
    }
}

impl From<[usize; 2]> for Extent {
    fn from(height_and_width: [usize; 2]) -> Self {
        Self { depth: None, sides: height_and_width }
    }
}

impl From<[usize; 3]> for Extent {
    fn from([depth, height, width]: [usize; 3]) -> Self {
        Self { depth: Some(depth), sides: [height, width] }
    }
}

impl Extent {
    /// How far a window of this size reaches from its centre along z, y and x.
    pub(super) fn radii(self, longest: usize) -> Result<[usize; 3]> {
        let sides = [self.depth.unwrap_or(1), self.sides[0], self.sides[1]];
        match sides.iter().find(|&&side| side % 2 == 0 || side > longest) {
            Some(side) => {
                Err(Error::invalid("size", format!("must be odd, from 1 to {longest}, not {side}")))
            }
            None => Ok(sides.map(|side| side / 2)),
        }
    }

    /// Where the slices lie that a window of this size reads.
    pub(super) fn stack(self, volumes: Volumes, input: Format) -> Result<Stack> {
        self.depth.map_or(Ok(Stack::FLAT), |_| volumes.stack(input.shape.batch))
    }

    /// Along z, in an operation on volumes.
    pub(super) fn depth_in_volume(self, argument: &'static str) -> Result<usize> {
        let [height, width] = self.sides;
        let of_cube = (height == width).then_some(height);
        self.depth
            .or(of_cube)
            .ok_or_else(|| Error::invalid(argument, "needs one number or three in a volume"))
    }
}
