//! Height maps: a grid of heights with its spacing and units.

mod channel;
mod crop;
mod figures;
mod grid;
mod gsf;
mod image;
pub(crate) mod instrument;
mod markers;
mod options;
mod profile;
mod scan;
mod sdf;
mod sur;
mod text;
mod units;
mod x3p;

use std::io::{Read, Write};
use std::path::Path;

use warpwright::{DType, Format, Image, Shape, f16};

pub use self::crop::Crop;
pub(crate) use self::figures::show_length;
pub use self::options::{Decimal, EmptyCells, HeightMapOptions, TextLayout};
use self::units::apply_units;
use crate::error::{Parsed, Result, ensure, invalid};
use crate::length::Spacing;
use crate::raster::write_whole;
use crate::{ArrayAxes, Compression, Description, Draft, FileType, ImageWriter, file_type, limits};

/// Heights on a regular grid. Columns run along x and rows along y, in the file's order, or from the top of
/// the instrument's picture where a maker's own format stores it the other way up.
#[derive(Debug)]
#[non_exhaustive]
pub struct HeightMap {
    /// f32 or f64, with NaN where nothing was measured. Only image files can give several channels or images.
    pub heights: Image<'static>,
    /// Whether the heights are metres. If not, they are the file's numbers, in a unit that nobody named.
    pub heights_in_metres: bool,
    /// The distance between points, if the file or the options give one.
    pub spacing: Option<Spacing>,
    /// Whether the spacing is metres, as opposed to the file's numbers.
    pub spacing_in_metres: bool,
    /// The axes that the heights get in a .npy file.
    pub axes: ArrayAxes,
    /// What the user should know about how the file was read.
    pub notes: Vec<String>,
    /// How the heights are compressed in a TIFF.
    pub compression: Compression,
    /// What else the file said of it.
    description: Description,
}

/// One surface with everything in metres, as the height-map formats need it.
struct Metric {
    rows: usize,
    columns: usize,
    spacing: Spacing,
    heights: Vec<f64>,
    /// The heights are f32, and need no more.
    single: bool,
}

impl HeightMap {
    /// Heights and their spacing, both in metres.
    pub fn new(heights: Image<'static>, spacing: Spacing) -> HeightMap {
        let (spacing, axes) = (Some(spacing), ArrayAxes::default());
        HeightMap {
            heights,
            heights_in_metres: true,
            spacing,
            spacing_in_metres: true,
            axes,
            notes: Vec::new(),
            compression: Compression::None,
            description: Description::default(),
        }
    }

    /// Reads a height map from a file of any known type.
    pub fn read(path: impl AsRef<Path>, options: &HeightMapOptions) -> Result<HeightMap> {
        let path = path.as_ref();
        read(path, options).map_err(|cause| cause.at(path))
    }

    /// Other heights on this map's grid, in its units.
    pub fn with_heights(&self, heights: Image<'static>) -> HeightMap {
        HeightMap { heights, notes: Vec::new(), description: self.description.clone(), ..*self }
    }

    /// The heights as f64, in memory order.
    pub fn to_f64(&self) -> warpwright::Result<Vec<f64>> {
        widen(&self.heights)
    }

    /// Says now, before any work is spent, whether [`HeightMap::write`] would refuse `path` for heights of
    /// type `dtype` on this grid.
    pub fn check_output(&self, path: impl AsRef<Path>, dtype: DType) -> Result<()> {
        let path = path.as_ref();
        match self.output_type(path, dtype).map_err(|cause| cause.at(path))? {
            file_type if file_type.holds_images() => {
                let format = Format::new(self.heights.shape(), dtype);
                ImageWriter::create_with(path, format, &self.description(), &self.write_options()).map(drop)
            }
            _ => self.draft(path).map(drop),
        }
    }

    /// Writes X3P, SDF or GSF with spacing and holes, TIFF with the spacing, or the heights alone as .npy.
    /// GSF holds f32 only, so f64 heights are rounded for it.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<Draft> {
        let path = path.as_ref();
        let file_type = self.output_type(path, self.heights.dtype()).map_err(|cause| cause.at(path))?;
        if file_type.holds_images() {
            return write_whole(path, &self.heights, &self.description(), &self.write_options());
        }
        self.draft(path)?.fill(|file| {
            let Shape { height: rows, width: columns, .. } = self.heights.shape();
            let spacing = self.spacing.expect("the output's type was checked");
            let map = Metric {
                rows,
                columns,
                spacing,
                heights: self.to_f64()?,
                single: self.heights.dtype() == DType::F32,
            };
            match file_type {
                FileType::X3p => x3p::write(&map, file),
                FileType::Sdf => sdf::write(&map, file),
                _ => gsf::write(&map, file),
            }?;
            // With the slow part done here, a caller can look for Ctrl-C right before the old file is replaced.
            file.flush()?;
            Ok(file.get_ref().sync_data()?)
        })
    }

    /// What [`HeightMap::write`] loses in writing to `path`, for the user to know.
    pub fn output_note(&self, path: impl AsRef<Path>) -> Option<&'static str> {
        let rounds = self.heights.dtype() == DType::F64 && FileType::of_name(path) == Some(FileType::Gsf);
        rounds.then_some("GSF holds f32, so the heights are rounded; .x3p and .sdf keep f64")
    }

    fn output_type(&self, path: &Path, dtype: DType) -> Parsed<FileType> {
        match FileType::of_name(path) {
            Some(file_type) if file_type.holds_images() => Ok(file_type),
            Some(file_type @ (FileType::X3p | FileType::Sdf | FileType::Gsf)) => {
                let (name, shape) = (file_type.name(), self.heights.shape());
                let or_plain = "or write .tif or .npy";
                ensure!(
                    shape.batch * shape.channels == 1,
                    "{name} holds one surface, not {shape}; write .tif or .npy"
                );
                let has_spacing = self.spacing.is_some() && self.spacing_in_metres;
                ensure!(has_spacing, "{name} needs a true spacing; give --spacing or --xy-unit, {or_plain}");
                ensure!(self.heights_in_metres, "{name} needs the heights' unit; give --z-unit, {or_plain}");
                let holds_metres = matches!(dtype, DType::F32 | DType::F64);
                ensure!(holds_metres, "{name} takes heights in metres, which need f32 or f64, not {dtype}");
                Ok(file_type)
            }
            _ => Err(invalid!("a height map is written as .x3p, .sdf, .gsf, .tif or .npy")),
        }
    }
}

fn read(path: &Path, options: &HeightMapOptions) -> Parsed<HeightMap> {
    let (mut file, file_type) = file_type::open(path)?;
    let instrument = instrument::Reader::of(file_type);
    let has_channels = instrument.is_some() || file_type == FileType::Text;
    ensure!(
        has_channels || options.channel.is_none(),
        "--channel does not apply to {} files",
        file_type.name()
    );
    if file_type.holds_images() {
        return image::read(path, options);
    }
    let (size, most) = (file.metadata()?.len(), limits::HEIGHT_MAP_BYTES);
    ensure!(size <= most, "its {size} bytes are past the limit of {most} for a height map");
    let mut bytes = limits::reserve(size as usize)?;
    file.read_to_end(&mut bytes)?;
    let scan = match file_type {
        FileType::X3p => x3p::read(&bytes),
        FileType::Sdf => sdf::read(&bytes),
        FileType::Sur => sur::read(&bytes),
        FileType::Gsf => gsf::read(&bytes),
        _ => match instrument {
            Some(reader) => reader.read(&bytes, options),
            None => text::read(&bytes, options),
        },
    }?;
    let shape = Shape::new(scan.rows, scan.columns, 1);
    apply_units(scan, shape, options)
}

fn widen(image: &Image) -> warpwright::Result<Vec<f64>> {
    fn values<T: warpwright::Element + Into<f64>>(image: &Image) -> warpwright::Result<Vec<f64>> {
        let mut wide = limits::reserve(image.shape().values())
            .map_err(|e| warpwright::Error::OutOfMemory(e.to_string()))?;
        wide.extend(image.as_slice::<T>()?.iter().map(|&value| value.into()));
        Ok(wide)
    }
    match image.dtype() {
        DType::U8 => values::<u8>(image),
        DType::U16 => values::<u16>(image),
        DType::I16 => values::<i16>(image),
        DType::I32 => values::<i32>(image),
        DType::F16 => values::<f16>(image),
        DType::F32 => values::<f32>(image),
        _ => values::<f64>(image),
    }
}
