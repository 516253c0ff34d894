//! What an operation does to the meaning of an image.

/// How a result relates to its input, so that a pixel size, a calibration or a colour profile can follow it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Effect {
    /// Input pixels from one pixel of the result to the next, along y and x.
    pub step: [f64; 2],
    /// Input slices from one slice of the result to the next.
    pub depth_step: f64,
    /// Whether runs of images become one.
    pub projects: bool,
    /// Input pixels that are cut off above and to the left of the result.
    pub offset: [f64; 2],
    /// Whether an area of one value keeps that value, as under a blur and unlike under a derivative.
    pub keeps_values: bool,
    /// Whether each colour channel still stands for the same colour.
    pub keeps_colors: bool,
}

impl Effect {
    /// The result is the same kind of image on the same grid.
    pub(crate) const NONE: Self = Self {
        step: [1.0; 2],
        depth_step: 1.0,
        projects: false,
        offset: [0.0; 2],
        keeps_values: true,
        keeps_colors: true,
    };
    /// The result lies on the same grid, and holds something else.
    pub(crate) const NEW_VALUES: Self = Self { keeps_values: false, keeps_colors: false, ..Self::NONE };

    /// This effect, followed by another.
    pub(crate) fn then(self, next: Self) -> Self {
        Self {
            step: [self.step[0] * next.step[0], self.step[1] * next.step[1]],
            depth_step: self.depth_step * next.depth_step,
            projects: self.projects || next.projects,
            offset: [0, 1].map(|axis| self.offset[axis] + self.step[axis] * next.offset[axis]),
            keeps_values: self.keeps_values && next.keeps_values,
            keeps_colors: self.keeps_colors && next.keeps_colors,
        }
    }
}
