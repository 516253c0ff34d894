//! Height maps in image files, and what a map keeps of such a file's description.

use std::path::Path;

use warpwright::{DType, Image, Operation};

use super::scan::Scan;
use super::units::apply_units;
use super::{HeightMap, HeightMapOptions, widen};
use crate::error::{Parsed, Result};
use crate::{Description, Draft, ImageReader, ReadOptions, Spacing, WriteOptions, limits};

pub(super) fn read(path: &Path, options: &HeightMapOptions) -> Parsed<HeightMap> {
    let reading = ReadOptions {
        layout: options.layout,
        series: options.series,
        upright: options.upright,
        volumes: false,
        volumes_have_channels: false,
    };
    let mut reader = ImageReader::open_with(path, &reading).map_err(|error| error.cause)?;
    let format = reader.format();
    limits::points(format.shape.values() / format.shape.width, format.shape.width)?;
    let heights = widen(&reader.read_all().map_err(|error| error.cause)?)?;
    let single = !matches!(format.dtype, DType::I32 | DType::F64);
    let (rows, columns, notes) = (format.shape.height, format.shape.width, reader.notes().to_vec());
    let mut scan = Scan { rows, columns, heights, single, notes, ..Scan::default() };
    scan.make_holes(reader.no_data());

    let mut map = apply_units(scan, format.shape, options)?;
    (map.axes, map.description) = (reader.axes(), reader.description().clone());
    map.description.forget_values();
    if map.spacing.is_none() {
        map.spacing = map.description.measured_spacing();
        map.spacing_in_metres = map.spacing.is_some();
    }
    Ok(map)
}

impl HeightMap {
    /// What an image file of these heights says of them: their spacing, and what their own file said.
    pub fn description(&self) -> Description {
        let mut description = self.description.clone();
        if let Some(spacing) = self.spacing.filter(|_| self.spacing_in_metres) {
            description.set_pixel_size(spacing);
        }
        description
    }

    /// The map of the `heights` that `operation` made of this one's. Pooling and resizing change the spacing.
    pub fn with_result(
        &self,
        operation: &dyn Operation,
        heights: Image<'static>,
    ) -> warpwright::Result<HeightMap> {
        let [rows, columns] = operation.result_effect(self.heights.format()).step;
        Ok(HeightMap {
            spacing: self.spacing.map(|Spacing { x, y }| Spacing { x: x * columns, y: y * rows }),
            description: self.description.after(operation, self.heights.format())?,
            ..self.with_heights(heights)
        })
    }

    pub(super) fn write_options(&self) -> WriteOptions {
        WriteOptions { axes: self.axes, compression: self.compression }
    }

    /// Starts a file in one of the height-map formats.
    pub(super) fn draft(&self, path: &Path) -> Result<Draft> {
        let draft = Draft::create(path)?;
        let allowed =
            self.write_options().check(&draft).and_then(|()| self.description.check_replaceable(&draft));
        allowed.map(|()| draft).map_err(|cause| cause.at(path))
    }
}
