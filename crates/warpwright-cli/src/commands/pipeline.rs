use std::sync::Arc;

use clap::Parser;
use warpwright::{Cast, DType, Format, Operation, Pipeline};

use super::{blur, color, convolve, pool};
use crate::files::Files;
use crate::outcome::{Failure, Outcome};
use crate::values;

/// Run several operations in one pass, with the same bits as one after another
///
/// Colour and type conversions fold into the neighbouring filter's loads and stores.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpwright pipeline frames.npy out.npy 'color --to gray' 'cast f32' 'blur --sigma 2'
  warpwright pipeline photo.jpg small.png 'blur --sigma 1' 'pool --window 4 --op mean'")]
pub struct Arguments {
    #[command(flatten)]
    files: Files,
    /// Each in quotes: pool, convolve, blur or color with that command's flags, or cast TYPE
    #[arg(value_name = "STEP", required = true, help_heading = None)]
    steps: Vec<String>,
}

#[derive(Parser)]
#[command(name = "STEP:", no_binary_name = true, disable_help_flag = true, disable_help_subcommand = true)]
#[command(about = None, arg_required_else_help = false)]
enum Step {
    Pool(pool::Step),
    Convolve(convolve::Step),
    Blur(blur::Step),
    Color(color::Step),
    Cast {
        #[arg(value_name = "TYPE", value_parser = values::choice(DType::ALL, DType::name))]
        dtype: DType,
    },
}

/// A step's operation and its result's format.
fn parse_step(text: &str, input: Format) -> Outcome<(Arc<dyn Operation>, Format)> {
    let step = Step::try_parse_from(text.split_whitespace());
    let step =
        step.map_err(|error| Failure::bad_input(error.to_string().trim_start_matches("error: ").trim_end()))?;
    let operation: Arc<dyn Operation> = match step {
        Step::Pool(step) => Arc::new(step.operation()),
        Step::Convolve(step) => Arc::new(step.operation()?),
        Step::Blur(step) => Arc::new(step.operation()?),
        Step::Color(step) => Arc::new(step.operation(input)?),
        Step::Cast { dtype } => Arc::new(Cast::new(dtype)),
    };
    let output = operation.output_format(input)?;
    Ok((operation, output))
}

impl Arguments {
    pub fn run(self) -> Outcome {
        self.files.transform(|mut format| {
            self.steps.iter().try_fold(Pipeline::new(), |pipeline, text| {
                let operation;
                (operation, format) =
                    parse_step(text, format).map_err(|failure| failure.about(format_args!("{text:?}")))?;
                Ok(pipeline.then_shared(operation))
            })
        })
    }
}
