//! Image kernels that are fast, and give the same bits on every CPU and GPU.
//!
//! Describe an operation, and apply it to an [`Image`] on a [`Device`].

pub mod bench;
pub mod compare;
mod device;
pub mod doctor;
mod error;
mod exec;
mod gpu;
mod image;
mod names;
mod ops;
mod pipeline;
mod random;
mod simd;
mod stage;
#[cfg(test)]
mod testing;

pub use device::Device;
pub use error::{Error, Result};
pub use exec::{StripSink, StripSource};
pub use half::f16;
pub use image::{DType, Element, Format, Image, Layout, Pitch, Shape};
pub use ops::cast::Cast;
pub use ops::color::{Color, ColorSpace};
pub use ops::convolve::{BlurMethod, Convolve};
pub use ops::crop::Crop;
pub use ops::median::Median;
pub use ops::morph::{Morph, MorphOp, MorphShape};
pub use ops::pool::{Pool, PoolOp, PoolPart};
pub use ops::project::{Project, ProjectOp};
pub use ops::reduce::{Histogram, Position, Reduction, Statistics, Stats, Sum, Total};
pub use ops::regress::{Fit, Passes, Regress};
pub use ops::resize::{Resize, ResizeMethod, ToTensor};
pub use ops::roughness::{Figure, Lines, Parameters, Quantity, Roughness, Scale, Texture};
#[doc(hidden)]
pub use ops::spec;
pub use ops::{Effect, Extent, Operation};
pub use pipeline::Pipeline;
pub use stage::{Border, Volumes};
