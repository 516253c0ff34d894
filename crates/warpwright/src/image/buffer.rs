//! Host memory that serves strips of changing sizes.

use crate::{DType, Format, Image, Result, Shape};

const PAGE: usize = 4096;

#[derive(Default)]
pub(crate) struct StripBuffer(Option<Image<'static>>);

impl StripBuffer {
    /// Calls `allocate` for a larger buffer if the one held is too small.
    pub fn image(
        &mut self,
        format: Format,
        allocate: impl FnOnce(Format) -> Result<Image<'static>>,
    ) -> Result<Image<'_>> {
        let buffer = match self.0.take().filter(|buffer| buffer.format().bytes() >= format.bytes()) {
            Some(buffer) => buffer,
            None => {
                // With room to spare, since the next strip may have a halo on both sides.
                let pages = (format.bytes() + format.bytes() / 4).div_ceil(PAGE);
                allocate(Format::new(Shape::new(pages, PAGE, 1), DType::U8))?
            }
        };
        Ok(self.0.insert(buffer).recast(format))
    }

    pub fn free_if_over(&mut self, bytes: usize) {
        self.0.take_if(|buffer| buffer.format().bytes() > bytes);
    }
}
