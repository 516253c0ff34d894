//! An operation that has been built from its options, and what its results depend on.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::{Error, Operation, Result};

/// An operation with its footprint.
#[derive(Clone)]
pub struct Built {
    /// Absent if it gives only figures.
    operation: Option<Arc<dyn Operation>>,
    typed: Arc<dyn Any + Send + Sync>,
    /// What a pixel of the result is made from.
    pub footprint: Footprint,
}

/// What a pixel of a result is made from, for those who store images in chunks. It has no default: a wrong
/// one gives wrong pixels at every seam.
#[derive(Clone)]
pub struct Footprint {
    /// Apart from the channels.
    pub reach: Reach,
    /// Whether it needs all channels of its input, or only its own.
    pub mixes_channels: bool,
    /// Whether the result is planar, whatever its input is.
    pub gives_planes: bool,
}

/// Where a pixel's inputs lie.
#[derive(Clone)]
pub enum Reach {
    /// The result has the input's size, and each pixel needs only its surroundings.
    Around {
        /// How many slices, rows and columns, on each side.
        pixels: [usize; 3],
        /// Whether those past an edge come from the opposite edge.
        wraps: bool,
    },
    /// The same, but a part of the input gives the whole's bits only if it starts on a grid.
    OnGrid {
        /// As in [`Self::Around`].
        pixels: [usize; 3],
        /// As in [`Self::Around`].
        wraps: bool,
        /// A part's first slice, row and column are multiples of these.
        steps: [usize; 3],
    },
    /// As `Around` in an image, but a value's meaning repeats only every two rows and columns, so the input may
    /// be cut only at even ones.
    InPairs {
        /// How many rows and columns, on each side.
        pixels: usize,
    },
    /// The result has a grid of its own, and any part of it can be made alone.
    Parts(Arc<Divide>),
    /// At the same place in each of a run of images.
    Depth,
    /// Anywhere in its image, or its slice.
    Whole,
}

/// From an input's depth, height and width, and a box of its result, the [`Part`] that makes that. An image has
/// one slice.
type Divide = dyn Fn([usize; 3], [Range<usize>; 3]) -> Result<Part> + Send + Sync;

/// Some slices, rows and columns of a result.
pub struct Part {
    /// Makes them from the input, cropped to `inputs`.
    pub operation: Arc<dyn Operation>,
    /// The slices, the rows and the columns that it reads.
    pub inputs: [Range<usize>; 3],
}

impl Reach {
    pub(crate) const PIXEL: Self = Self::Around { pixels: [0; 3], wraps: false };

    pub(crate) fn in_its_channel(self) -> Footprint {
        Footprint { reach: self, mixes_channels: false, gives_planes: false }
    }

    pub(crate) fn in_all_channels(self) -> Footprint {
        Footprint { reach: self, mixes_channels: true, gives_planes: false }
    }

    pub(crate) fn into_planes(self) -> Footprint {
        Footprint { gives_planes: true, ..self.in_all_channels() }
    }
}

impl Built {
    /// For what [`Device::apply`](crate::Device::apply) runs.
    pub fn new(operation: impl Operation + 'static, footprint: Footprint) -> Self {
        let operation = Arc::new(operation);
        Self { typed: operation.clone(), operation: Some(operation), footprint }
    }

    /// For what has a method of its own on [`Device`](crate::Device).
    pub(crate) fn figures(steps: impl Any + Send + Sync) -> Self {
        Self { operation: None, typed: Arc::new(steps), footprint: Reach::Whole.in_all_channels() }
    }

    /// Lets [`typed`](Self::typed) give something else than the operation.
    pub(crate) fn typed_as(self, typed: impl Any + Send + Sync) -> Self {
        Self { typed: Arc::new(typed), ..self }
    }

    /// What makes its image.
    pub fn operation(&self) -> Result<&Arc<dyn Operation>> {
        self.operation.as_ref().ok_or_else(|| Error::invalid("operation", "gives figures, not an image"))
    }

    /// The operation by its own type, for a front end that needs more of it than its image.
    pub fn typed<T: Any>(&self) -> Option<&T> {
        self.typed.downcast_ref()
    }
}
