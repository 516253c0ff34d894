use std::sync::Arc;

use clap::Arg;
use clap::builder::PossibleValuesParser;
use warpwright::spec::{self, Options};
use warpwright::{DType, Operation, Pipeline};

use crate::declared::{self, Flags};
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

fn parse_step(text: &str) -> Outcome<Flags> {
    let types = PossibleValuesParser::new(DType::ALL.iter().map(|dtype| dtype.name()));
    let cast = clap::Command::new("cast")
        .arg(Arg::new("dtype").value_name("TYPE").value_parser(types).required(true));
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
        return declared::flags(command, matches);
    }
    let mut options = Options::new(spec::declaration("convert")?);
    options.set_text("dtype", matches.get_one::<String>("dtype").expect("the type is required"))?;
    Ok(options.into())
}

impl Arguments {
    pub fn run(mut self) -> Outcome {
        let about = |text: &str, failure: Failure| failure.about(format_args!("{text:?}"));
        let parsed = self.steps.iter().map(|text| parse_step(text).map_err(|failure| about(text, failure)));
        let steps = parsed.collect::<Outcome<Vec<Flags>>>()?;
        self.files.prepare_for(&steps);
        self.files.transform(|mut subject| {
            let mut pipeline = Pipeline::new();
            for (text, flags) in self.steps.iter().zip(&steps) {
                let step = flags.operation(&subject).map_err(|failure| about(text, failure))?;
                subject = subject.after(&*step).map_err(|failure| about(text, failure))?;
                pipeline = pipeline.then_shared(step);
            }
            Ok(Arc::new(pipeline) as Arc<dyn Operation>)
        })
    }
}
