//! What the caller says about a file.

use warpwright::Layout;

use crate::length::{Spacing, Unit};

/// What a file may leave unsaid.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct HeightMapOptions {
    /// The distance between points, in metres.
    pub spacing: Option<Spacing>,
    /// The unit of the file's x and y.
    pub xy_unit: Option<Unit>,
    /// The unit of the file's heights.
    pub z_unit: Option<Unit>,
    /// Lets the three above replace what the file states, where they otherwise only fill its gaps.
    pub override_units: bool,
    /// A value that marks non-measured points.
    pub no_data: Option<f64>,
    /// The channel to read in place of the height: its name, or its number from 0.
    pub channel: Option<String>,
    /// How to read a text file that could be read in several ways.
    pub text_layout: Option<TextLayout>,
    /// The decimal mark of a text file whose numbers leave it in doubt.
    pub decimal: Option<Decimal>,
    /// What the empty rows and edge columns of a text matrix are.
    pub empty_cells: Option<EmptyCells>,
    /// Lines to pass over at the top of a text file.
    pub skip_lines: usize,
    /// The order of a .npy file's axes.
    pub layout: Layout,
    /// One of a TIFF's images, counted from 0.
    pub series: Option<usize>,
    /// Turns an image's pixels as its orientation says.
    pub upright: bool,
}

/// What the numbers of a text file are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TextLayout {
    /// Heights alone, a row to a line.
    Matrix,
    /// A point to a line: x, y and z, or x and z for a profile.
    Xyz,
    /// A matrix with x along its first row and y down its first column.
    Axes,
    /// A matrix whose first column holds names or numbers of rows.
    Labelled,
    /// A point to a line: x and z, whatever columns follow.
    Profile,
}

/// The mark between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decimal {
    /// 1.5
    Point,
    /// 1,5
    Comma,
}

/// What the empty rows and the empty edge columns of a text matrix are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EmptyCells {
    /// Points that were not measured.
    Holes,
    /// No part of the map.
    Padding,
}
