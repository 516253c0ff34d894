//! The definition of a convolution with any kernel, in f64.

use crate::stage::Stack;
use crate::testing::{bring_inside, value_at};
use crate::{Border, Image};

#[derive(Debug)]
pub struct Definition {
    /// Along z, y and x.
    pub sides: [usize; 3],
    pub weights: Vec<f64>,
    pub border: Border,
    pub constant: f64,
    pub correlation: bool,
}

impl Definition {
    pub fn at(&self, input: &Image, stack: Stack, [image, y, x, channel]: [usize; 4]) -> f64 {
        let [_, height, width] = self.sides;
        let (output, sizes) =
            ([stack.slice(image), y, x], [stack.depth, input.shape().height, input.shape().width]);
        let direction = if self.correlation { 1 } else { -1 };
        let mut sum = 0.0;
        for (index, weight) in self.weights.iter().enumerate().filter(|(_, weight)| **weight != 0.0) {
            let place = [index / (height * width), index / width % height, index % width];
            let source = [0, 1, 2].map(|axis| {
                let offset = direction * (place[axis] as isize - self.sides[axis] as isize / 2);
                bring_inside(self.border, output[axis] as isize + offset, sizes[axis] as isize)
            });
            let value = match source {
                [Some(z), Some(y), Some(x)] => {
                    value_at(input, stack.image_in(stack, image, z), y, x, channel)
                }
                _ => self.constant,
            };
            sum += weight * value;
        }
        sum
    }
}
