use std::path::{Path, PathBuf};

use warpwright::{Color, ColorSpace, DType, Format};
use warpwright_io::{HeightMap, HeightMapOptions, TextLayout};

use crate::files::Files;
use crate::outcome::{Failure, Outcome};
use crate::values::{self, Numbers};

/// Convert between colour spaces, or apply a matrix or look-up tables
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpwright color photo.jpg gray.png --to gray
  warpwright color photo.png lab.tif --to lab --dtype f32
  warpwright color frame.npy rgb.png --from nv12 --to rgb
  warpwright color photo.png negative.png --matrix -1,0,0,255,0,-1,0,255,0,0,-1,255")]
pub struct Arguments {
    #[command(flatten)]
    step: Step,
    #[command(flatten)]
    files: Files,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("conversion").args(["to", "matrix", "tables"]).required(true))]
pub struct Step {
    /// The input's space [default: rgb; gray for one channel, rgba for four]
    #[arg(long, value_name = "SPACE", value_parser = values::choice(ColorSpace::ALL, ColorSpace::name))]
    #[arg(hide_possible_values = true, conflicts_with_all = ["matrix", "tables"])]
    from: Option<ColorSpace>,
    /// The result's space
    #[arg(long, value_name = "SPACE", value_parser = values::choice(ColorSpace::ALL, ColorSpace::name))]
    to: Option<ColorSpace>,
    /// Twelve numbers: for each result channel, three weights and an offset
    #[arg(long, value_name = "NUMBERS", value_parser = matrix, allow_hyphen_values = true)]
    matrix: Option<[[f64; 4]; 3]>,
    /// Look-up tables as .npy or text: one for all channels, or a row or column for each
    #[arg(long, value_name = "FILE")]
    tables: Option<PathBuf>,
    /// The result's type [default: the input's]
    #[arg(long, value_name = "TYPE", value_parser = values::choice(DType::ALL, DType::name))]
    dtype: Option<DType>,
}

fn matrix(text: &str) -> Result<[[f64; 4]; 3], String> {
    match text.parse::<Numbers>()?.0.as_chunks() {
        (&[first, second, third], []) => Ok([first, second, third]),
        (rows, rest) => Err(format!("a matrix has twelve numbers, not {}", 4 * rows.len() + rest.len())),
    }
}

/// The entries run along the longer axis.
fn tables(path: &Path) -> Outcome<Vec<Vec<f32>>> {
    let mut options = HeightMapOptions::default();
    options.text_layout = Some(TextLayout::Matrix);
    let file = HeightMap::read(path, &options)?;
    let (shape, values) = (file.heights.shape(), file.to_f64()?);
    if shape.batch * shape.channels > 1 {
        return Err(Failure::bad_input(format!(
            "{}: tables have one or two axes, not {shape}",
            path.display()
        )));
    }
    let (count, length) = (shape.height.min(shape.width), shape.height.max(shape.width));
    let (table_step, entry_step) = if length == shape.width { (length, 1) } else { (1, count) };
    let table =
        |table| (0..length).map(|entry| values[table * table_step + entry * entry_step] as f32).collect();
    Ok((0..count).map(table).collect())
}

impl Step {
    pub fn operation(&self, input: Format) -> Outcome<Color> {
        let from = self.from.unwrap_or(match input.shape.channels {
            1 => ColorSpace::Gray,
            4 => ColorSpace::Rgba,
            _ => ColorSpace::Rgb,
        });
        let color = match (self.matrix, &self.tables) {
            (Some(matrix), _) => Color::matrix(matrix),
            (_, Some(path)) => Color::tables(tables(path)?),
            _ => Color::new(from, self.to.expect("one conversion is required")),
        };
        Ok(self.dtype.into_iter().fold(color, Color::with_dtype))
    }
}

impl Arguments {
    pub fn run(self) -> Outcome {
        self.files.transform(|input| self.step.operation(input))
    }
}
