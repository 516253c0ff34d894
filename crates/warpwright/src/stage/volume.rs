//! Volumes: batches whose images are slices along z.

use std::ops::Range;

use crate::gpu::{KernelFile, kernel_file};
use crate::{Error, Result};

pub(crate) static HEADER: KernelFile = kernel_file!("volume.cuh");

/// How the images of a batch divide into volumes, which are processed apart. The depth is what remains.
///
/// A stack of 3 times, 20 slices and 2 channels, in the order TZC, is `Volumes::new(3, 2)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Volumes {
    before: usize,
    after: usize,
}

impl Volumes {
    /// The whole batch is one volume.
    pub const ONE: Self = Self::new(1, 1);

    /// From the product of the lengths of the axes that come `before` z, and of those that come `after` it.
    pub const fn new(before: usize, after: usize) -> Self {
        Self { before, after }
    }

    pub(crate) fn count(self) -> usize {
        self.before.saturating_mul(self.after)
    }

    pub(crate) fn stack(self, batch: usize) -> Result<Stack> {
        if batch == 0 || !batch.is_multiple_of(self.count()) {
            let message = format!("{} × {} do not divide a batch of {batch}", self.before, self.after);
            return Err(Error::invalid("volumes", message));
        }
        Ok(Stack { depth: batch / self.count(), step: self.after })
    }
}

/// Where the slices of a batch's volumes lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stack {
    pub depth: usize,
    /// Images from one slice of a volume to the next.
    pub step: usize,
}

impl Stack {
    /// Each image stands alone.
    pub const FLAT: Self = Self { depth: 1, step: 1 };

    /// Which slice of its volume an image is.
    pub fn slice(self, image: usize) -> usize {
        image / self.step % self.depth
    }

    /// The image of slice `z` in the same volume as `image`, in a batch that has `other`'s depth.
    pub fn image_in(self, other: Self, image: usize, z: usize) -> usize {
        (image / (self.step * self.depth) * other.depth + z) * self.step + image % self.step
    }

    /// The images of `input` that these `images` need, if `needs` gives the slices that some slices do.
    pub fn inputs(
        self,
        input: Self,
        images: Range<usize>,
        needs: impl Fn(Range<usize>) -> Range<usize>,
    ) -> Range<usize> {
        let (first, last) = (images.start / self.step, (images.end - 1) / self.step);
        let [first_volume, last_volume] = [first / self.depth, last / self.depth];
        let (top, bottom) = (first % self.depth, last % self.depth + 1);
        let (start, end) = match first_volume == last_volume {
            true => (needs(top..bottom).start, needs(top..bottom).end),
            false => (needs(top..self.depth).start, needs(0..bottom).end),
        };
        (first_volume * input.depth + start) * self.step..(last_volume * input.depth + end) * self.step
    }

    /// The images within `reach` slices of `images`. A window that wraps round an end needs its whole volume.
    pub fn around(self, images: Range<usize>, reach: usize, wraps: bool) -> Range<usize> {
        if reach == 0 {
            return images;
        }
        self.inputs(self, images, |slices| {
            let passes_an_end = slices.start < reach || slices.end + reach > self.depth;
            match wraps && passes_an_end {
                true => 0..self.depth,
                false => slices.start.saturating_sub(reach)..(slices.end + reach).min(self.depth),
            }
        })
    }

    /// How many images both sides of a cut read, for windows that `reach` so many slices each way.
    pub fn halo(self, reach: usize) -> usize {
        (2 * reach).min(self.depth - 1) * self.step
    }

    /// Where each volume starts that may have slices among `images`.
    pub fn first_images(self, images: &Range<usize>) -> impl Iterator<Item = usize> + use<> {
        let group = self.depth * self.step;
        (images.start / group..images.end.div_ceil(group))
            .flat_map(move |index| index * group..index * group + self.step)
    }

    /// The slices among `images` of the volume that starts at image `first`.
    pub fn slices_among(self, first: usize, images: &Range<usize>) -> Range<usize> {
        let reaching = |image: usize| image.saturating_sub(first).div_ceil(self.step).min(self.depth);
        reaching(images.start)..reaching(images.end)
    }

    /// `Stack` in `volume.cuh`.
    pub fn for_kernel(self) -> [i32; 2] {
        [self.depth as i32, self.step as i32]
    }
}
