//! Several operations as one.

mod fusion;
#[cfg(test)]
mod tests;
mod workloads;

use std::fmt;
use std::sync::Arc;

pub(crate) use workloads::workloads;

use crate::exec::{Input, Output, Run};
use crate::ops::{Effect, Execute};
use crate::stage::{Cost, Stencil, Step};
use crate::{Cast, Error, Format, Image, Operation, Result};

/// Operations in a row, with the same bits as applying them one by one.
///
/// Colour conversions and casts are folded into the loads and stores of a convolution beside them, so their
/// results never reach memory. Other steps run one after another, on the same device.
///
/// ```
/// use warpwright::{Cast, Convolve, DType, Device, Image, Pipeline, Shape};
///
/// let frame = Image::from_vec(Shape::new(4, 4, 1), vec![200u8; 16])?;
/// let edges = Pipeline::new().then(Cast::new(DType::F32)).then(Convolve::gaussian(2.0)).then(Convolve::sobel_x());
/// assert_eq!(Device::cpu().apply(&edges, &frame)?.to_vec::<f32>()?, [0.0; 16]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Pipeline {
    operations: Vec<Arc<dyn Operation>>,
}

/// Work that needs its input whole before it starts.
enum Segment<'a> {
    /// Stages that strips of rows pass through.
    Stages(Vec<Box<dyn Stencil + 'a>>),
    Whole(&'a dyn Operation, Format),
}

impl Pipeline {
    /// A pipeline with no steps, which copies its input.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a step at the end.
    #[must_use]
    pub fn then(self, operation: impl Operation + 'static) -> Self {
        self.then_shared(Arc::new(operation))
    }

    /// Adds a step whose type is known only at run time.
    #[must_use]
    pub fn then_shared(mut self, operation: Arc<dyn Operation>) -> Self {
        self.operations.push(operation);
        self
    }

    fn segments(&self, mut format: Format) -> Result<Vec<Segment<'_>>> {
        let (mut segments, mut steps) = (Vec::new(), Vec::new());
        for operation in &self.operations {
            let output = operation.describe(format)?;
            match operation.steps(format)? {
                Some(more) => steps.extend(more),
                None => {
                    add_stages(&mut segments, std::mem::take(&mut steps));
                    segments.push(Segment::Whole(&**operation, output));
                }
            }
            format = output;
        }
        add_stages(&mut segments, steps);
        Ok(segments)
    }
}

fn add_stages<'a>(segments: &mut Vec<Segment<'a>>, steps: Vec<Step<'a>>) {
    for stage in fusion::fuse(steps) {
        match segments.last_mut() {
            // The top rows of a wrapping stage need the bottom rows of its input.
            Some(Segment::Stages(stages)) if !stage.wraps() => stages.push(stage),
            _ => segments.push(Segment::Stages(vec![stage])),
        }
    }
}

impl<'a> Segment<'a> {
    fn stages(&self) -> &[Box<dyn Stencil + 'a>] {
        match self {
            Self::Stages(stages) => stages,
            Self::Whole(..) => &[],
        }
    }

    fn output(&self) -> Format {
        match self {
            Self::Stages(stages) => stages[stages.len() - 1].output(),
            Self::Whole(_, output) => *output,
        }
    }

    fn run(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        match self {
            Self::Stages(stages) => run.chain(&Vec::from_iter(stages.iter().map(Box::as_ref)), input, output),
            Self::Whole(operation, _) => operation.execute(run, input, output),
        }
    }
}

/// A whole image between two segments. Under a memory cap it stays on the host, to leave room for strips.
fn between(run: &Run, format: Format, resident: bool) -> Result<Image<'static>> {
    if !resident && run.settings.cap.is_some() {
        return Image::zeros(format);
    }
    match run.scratch(format) {
        Err(Error::OutOfMemory(_)) if !resident => Image::zeros(format),
        outcome => outcome,
    }
}

fn run_segments(
    run: &Run,
    earlier: &[Segment],
    last: &Segment,
    mut input: Input,
    output: Output,
) -> Result<()> {
    let resident = matches!(&input, Input::Image(image) if image.is_on_device());
    let share = |index: usize| index as f64 / (earlier.len() + 1) as f64;
    for (index, segment) in earlier.iter().enumerate() {
        let mut result = between(run, segment.output(), resident)?;
        segment.run(
            &run.part(share(index)..share(index + 1)),
            input,
            Output::Image(result.reborrow_mut()),
        )?;
        input = Input::Image(result);
    }
    last.run(&run.part(share(earlier.len())..1.0), input, output)
}

impl Execute for Pipeline {
    fn name(&self) -> &'static str {
        "pipeline"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        self.operations.iter().try_fold(input, |format, operation| operation.output_format(format))
    }

    fn effect_on(&self, mut format: Format) -> Effect {
        let mut effect = Effect::NONE;
        for operation in &self.operations {
            effect = effect.then(operation.effect_on(format));
            let Ok(output) = operation.output_format(format) else { break };
            format = output;
        }
        effect
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        let segments = self.segments(input.format())?;
        let Some((last, earlier)) = segments.split_last() else {
            return Cast::new(input.format().dtype).execute(run, input, output);
        };
        let cost = Cost::of_all(segments.iter().flat_map(Segment::stages).map(|stage| &**stage as _));
        let bytes = input.format().bytes() + last.output().bytes();
        run.settled(cost, 1, bytes, |run| run_segments(run, earlier, last, input, output))
    }

    fn steps(&self, mut format: Format) -> Result<Option<Vec<Step<'_>>>> {
        let mut steps = Vec::new();
        for operation in &self.operations {
            let Some(more) = operation.steps(format)? else { return Ok(None) };
            steps.extend(more);
            format = operation.describe(format)?;
        }
        Ok(Some(steps))
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pipeline")?;
        f.debug_list().entries(self.operations.iter().map(|operation| operation.name())).finish()
    }
}
