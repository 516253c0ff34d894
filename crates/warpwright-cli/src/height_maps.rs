//! Reading and writing height maps.

use std::path::Path;

use warpwright_io::{
    Decimal, Draft, EmptyCells, HeightMap, HeightMapOptions, ReadOptions, Spacing, TextLayout, Unit,
};

use crate::console;
use crate::outcome::Outcome;

#[derive(clap::Args)]
pub struct HeightMapFlags {
    /// The distance between points, where the file gives none: 2.5um, or 90um,0.2mm for x and y
    #[arg(long, value_name = "LENGTH")]
    spacing: Option<Spacing>,
    /// The unit of x and y, where the file names none: m, mm, um, nm, ...
    #[arg(long, value_name = "UNIT")]
    xy_unit: Option<Unit>,
    /// The unit of the heights, where the file names none
    #[arg(long, value_name = "UNIT")]
    z_unit: Option<Unit>,
    /// Let the three flags above replace what the file states
    #[arg(long)]
    override_units: bool,
    /// A value that marks non-measured points
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    no_data: Option<f64>,
    /// The channel to read in place of the height: its name, or its number from 0
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
    /// What the numbers of a text file are, if that is in doubt
    #[arg(long, value_name = "KIND")]
    text_layout: Option<TextKind>,
    /// The decimal mark of a text file, if that is in doubt
    #[arg(long, value_name = "MARK")]
    decimal: Option<Mark>,
    /// What the empty rows and edge columns of a text matrix are
    #[arg(long, value_name = "KIND")]
    empty_cells: Option<Empty>,
    /// Lines to pass over at the top of a text file
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    skip_lines: usize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TextKind {
    Matrix,
    Xyz,
    Axes,
    Labelled,
    Profile,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Empty {
    Holes,
    Padding,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mark {
    Point,
    Comma,
}

impl HeightMapFlags {
    pub fn read(&self, path: &Path, image: &ReadOptions) -> Outcome<HeightMap> {
        let mut options = HeightMapOptions::default();
        (options.layout, options.no_data, options.skip_lines) = (image.layout, self.no_data, self.skip_lines);
        (options.series, options.upright) = (image.series, image.upright);
        (options.spacing, options.xy_unit, options.z_unit) = (self.spacing, self.xy_unit, self.z_unit);
        options.override_units = self.override_units;
        options.text_layout = self.text_layout.map(|kind| match kind {
            TextKind::Matrix => TextLayout::Matrix,
            TextKind::Xyz => TextLayout::Xyz,
            TextKind::Axes => TextLayout::Axes,
            TextKind::Labelled => TextLayout::Labelled,
            TextKind::Profile => TextLayout::Profile,
        });
        options.empty_cells = self.empty_cells.map(|kind| match kind {
            Empty::Holes => EmptyCells::Holes,
            Empty::Padding => EmptyCells::Padding,
        });
        options.channel = self.channel.clone();
        options.decimal = self.decimal.map(|mark| match mark {
            Mark::Point => Decimal::Point,
            Mark::Comma => Decimal::Comma,
        });
        let map = HeightMap::read(path, &options)?;
        map.notes.iter().for_each(|note| console::note(format_args!("{}: {note}", path.display())));
        Ok(map)
    }

    /// Whether they show that the user means a folder's text files too.
    pub fn expect_text(&self) -> bool {
        self.describe_heights() || self.text_layout.is_some() || self.xy_unit.is_some()
    }

    /// Whether they give units, holes or a channel of heights, which an image does not have.
    pub fn describe_heights(&self) -> bool {
        self.z_unit.is_some() || self.spacing.is_some() || self.no_data.is_some() || self.channel.is_some()
    }
}

pub fn write_map(map: &HeightMap, path: &Path) -> Outcome<Draft> {
    if let Some(note) = map.output_note(path) {
        console::note(format_args!("{}: {note}", path.display()));
    }
    Ok(map.write(path)?)
}
