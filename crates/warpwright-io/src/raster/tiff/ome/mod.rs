//! OME-TIFF: XML in the first page that names each image, and the page of each of its planes.

mod document;
mod read;
mod write;

pub(super) use self::read::{is_ome, series};
pub(super) use self::write::text;

/// The attributes of a channel that are carried along, apart from its name.
const CHANNEL_DETAILS: [&str; 13] = [
    "AcquisitionMode",
    "Color",
    "ContrastMethod",
    "EmissionWavelength",
    "EmissionWavelengthUnit",
    "ExcitationWavelength",
    "ExcitationWavelengthUnit",
    "Fluor",
    "IlluminationType",
    "NDFilter",
    "PinholeSize",
    "PinholeSizeUnit",
    "PockelCellSetting",
];
