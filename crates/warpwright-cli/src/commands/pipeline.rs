use std::sync::Arc;

use clap::Arg;
use warpwright::spec::{self, Options};
use warpwright::{Operation, Pipeline};

use crate::declared;
use crate::files::Files;
use crate::outcome::{Failure, Outcome};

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
    #[arg(help = step_help(), value_name = "STEP", required = true, help_heading = None)]
    steps: Vec<String>,
}

fn step_help() -> String {
    let names = Vec::from_iter(spec::commands().map(|command| command.name));
    format!("Each in quotes: one of {} with that command's flags, or cast TYPE", names.join(", "))
}

fn parse_step(text: &str) -> Outcome<Options> {
    let cast = clap::Command::new("cast").arg(Arg::new("dtype").value_name("TYPE").required(true));
    let parser = clap::Command::new("STEP:")
        .no_binary_name(true)
        .disable_help_flag(true)
        .disable_help_subcommand(true)
        .subcommand_required(true)
        .subcommands(spec::commands().map(declared::subcommand))
        .subcommand(cast);
    let matches = parser
        .try_get_matches_from(text.split_whitespace())
        .map_err(|error| Failure::bad_input(error.to_string().trim_start_matches("error: ").trim_end()))?;
    let (name, matches) = matches.subcommand().expect("a subcommand is required");
    if let Some(command) = spec::commands().find(|command| command.name == name) {
        return declared::options(command, matches);
    }
    let mut options = Options::new(spec::declaration("convert")?);
    options.set_text("dtype", matches.get_one::<String>("dtype").expect("the type is required"))?;
    Ok(options)
}

impl Arguments {
    pub fn run(mut self) -> Outcome {
        let about = |text: &str, failure: Failure| failure.about(format_args!("{text:?}"));
        let parsed = self.steps.iter().map(|text| parse_step(text).map_err(|failure| about(text, failure)));
        let steps = parsed.collect::<Outcome<Vec<Options>>>()?;
        // Later steps see planes, whatever the input is.
        if steps.first().is_some_and(declared::takes_volumes) {
            self.files.expect_volumes();
        }
        self.files.transform(|mut format, volumes| {
            let mut pipeline = Pipeline::new();
            for (text, options) in self.steps.iter().zip(&steps) {
                let step =
                    declared::operation(options, format, volumes).map_err(|failure| about(text, failure))?;
                format = step.output_format(format).map_err(|error| about(text, error.into()))?;
                pipeline = pipeline.then_shared(step);
            }
            Ok(Arc::new(pipeline) as Arc<dyn Operation>)
        })
    }
}
