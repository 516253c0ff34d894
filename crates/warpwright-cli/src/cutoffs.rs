//! Brings typed cutoffs and a surface's spacing into one unit.

use std::path::Path;

use warpwright_io::{HeightMap, Length, Spacing};

use crate::console;
use crate::outcome::{Failure, Outcome};

/// Below this many pixels a sampled Gaussian no longer passes half of its cutoff.
const SHORTEST: f64 = 3.0;

pub struct Cutoffs {
    /// In metres if any cutoff is, and otherwise one pixel.
    pub spacing: Spacing,
    /// What the user was told of them.
    pub notes: Vec<String>,
}

impl Cutoffs {
    pub fn new(map: &HeightMap, path: &Path, lengths: &[Length]) -> Outcome<Cutoffs> {
        let in_pixels = lengths.iter().filter(|length| matches!(length, Length::Pixels(_))).count();
        let shape = map.heights.shape();
        let oblong = shape.height > 1
            && shape.width > 1
            && map.spacing.is_some_and(|step| (step.x / step.y - 1.0).abs() > 1e-3);
        let mut notes = Vec::new();
        let mut note = |text: &str| {
            console::note(format_args!("{}: {text}", path.display()));
            notes.push(text.to_owned());
        };
        let spacing = if in_pixels == lengths.len() {
            if oblong && in_pixels > 0 {
                note("the pixels are not square, so a cutoff in px is a different length along x and y");
            }
            Spacing { x: 1.0, y: 1.0 }
        } else if oblong && in_pixels > 0 {
            let why = "the pixels are not square, so px has no one length; give both cutoffs as lengths, or both in px";
            return Err(Failure::bad_input(why).about(path.display()));
        } else {
            Self::true_spacing(map, path)?
        };
        // Only the steps along which the surface extends count.
        let spacing = match (shape.height, shape.width) {
            (1, _) => Spacing { y: spacing.x, ..spacing },
            (_, 1) => Spacing { x: spacing.y, ..spacing },
            _ => spacing,
        };
        let cutoffs = Cutoffs { spacing, notes: Vec::new() };
        for &length in lengths {
            let pixels = cutoffs.size(length) / spacing.x.max(spacing.y);
            if pixels < SHORTEST {
                note(&format!(
                    "a cutoff of {length} spans {} pixels, too few for the filter to work",
                    console::number(pixels, 2)
                ));
            }
            if cutoffs.size(length) > (shape.width as f64 * spacing.x).max(shape.height as f64 * spacing.y) {
                note(&format!(
                    "a cutoff of {length} is longer than the field, so the filter separates little more than form"
                ));
            }
        }
        Ok(Cutoffs { notes, ..cutoffs })
    }

    /// The spacing in metres, or how to supply it.
    pub fn true_spacing(map: &HeightMap, path: &Path) -> Outcome<Spacing> {
        let why = match map.spacing {
            Some(spacing) if map.spacing_in_metres => return Ok(spacing),
            Some(_) => "the file names no unit for x and y; give --xy-unit, or use px",
            None => "the file has no spacing; give --spacing, or use px",
        };
        Err(Failure::bad_input(format!("a length cannot be converted to pixels: {why}"))
            .about(path.display()))
    }

    /// One of the lengths, in the unit of the spacing.
    pub fn size(&self, length: Length) -> f64 {
        match length {
            Length::Metres(metres) => metres,
            Length::Pixels(pixels) => pixels * self.spacing.x,
        }
    }
}
