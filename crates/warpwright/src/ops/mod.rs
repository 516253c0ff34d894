//! The operations, a folder for each family.

pub(crate) mod cast;
pub(crate) mod color;
pub(crate) mod convolve;
pub(crate) mod crop;
mod effect;
mod extent;
mod extreme;
pub(crate) mod median;
pub(crate) mod morph;
pub(crate) mod pool;
pub(crate) mod project;
pub(crate) mod reduce;
pub(crate) mod regress;
pub(crate) mod resize;
pub(crate) mod roughness;
pub mod spec;
mod tile;

pub use effect::Effect;
pub use extent::Extent;
use spec::Family;

use crate::exec::{Input, Output, Run};
use crate::gpu::{KernelFile, kernel_file};
use crate::stage::Step;
use crate::{Error, Format, Result};

/// The command, pipeline steps, Python, Dask, C and the benchmarks find every operation through this list.
pub(crate) static FAMILIES: &[&Family] = &[
    &pool::FAMILY,
    &convolve::FAMILY,
    &median::FAMILY,
    &morph::FAMILY,
    &color::FAMILY,
    &crop::FAMILY,
    &resize::FAMILY,
    &project::FAMILY,
    &cast::FAMILY,
    &reduce::FAMILY,
    &regress::FAMILY,
    &roughness::FAMILY,
];

static EXTREME_HEADER: KernelFile = kernel_file!("extreme.cuh");
static RELAY_HEADER: KernelFile = kernel_file!("relay.cuh");
/// The block that `relay.cuh` runs in.
const RELAY_BLOCK: [usize; 3] = [32, 4, 1];

/// Something that [`Device::apply`](crate::Device::apply) can run: an image in, an image out.
/// Only this crate implements it.
pub trait Operation: Execute {
    /// The format of the result for an input of this format, or why the two do not go together.
    fn output_format(&self, input: Format) -> Result<Format> {
        input.check_limits()?;
        if input.shape.values() == 0 {
            return Err(Error::invalid("image", format!("{} has no pixels to {}", input.shape, self.name())));
        }
        let output = self.describe(input)?;
        output.check_limits()?;
        Ok(output)
    }

    /// How the result relates to an input of this format.
    fn result_effect(&self, input: Format) -> Effect {
        self.effect_on(input)
    }
}

impl<T: Execute> Operation for T {}

/// What a family implements.
pub trait Execute: Send + Sync {
    /// A verb for messages.
    #[doc(hidden)]
    fn name(&self) -> &'static str;

    /// Checks the options against an input that has pixels and is within the limits.
    #[doc(hidden)]
    fn describe(&self, input: Format) -> Result<Format>;

    /// An operation that moves pixels apart or together must say so here.
    #[doc(hidden)]
    fn effect(&self) -> Effect {
        Effect::NEW_VALUES
    }

    /// Or here, if that depends on the input's size.
    #[doc(hidden)]
    fn effect_on(&self, _input: Format) -> Effect {
        self.effect()
    }

    /// Runs the stages, after `describe` has accepted the input.
    #[doc(hidden)]
    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()>;

    /// The stages, for a pipeline to fuse and to pass strips through, or `None` if the work needs whole images.
    #[doc(hidden)]
    fn steps(&self, _input: Format) -> Result<Option<Vec<Step<'_>>>> {
        Ok(None)
    }
}
