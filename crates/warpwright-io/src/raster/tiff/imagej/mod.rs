//! ImageJ's hyperstacks: `key=value` lines in the first page, whose planes run through C, then Z, then T.

mod blocks;
mod read;
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tiff::tags::Tag;
use warpwright::Effect;

use self::blocks::Blocks;
pub(super) use self::read::{describe, is_imagej};
pub(super) use self::write::first_page;

pub(super) const BLOCK_SIZES: Tag = Tag::Unknown(50838);
pub(super) const BLOCKS: Tag = Tag::Unknown(50839);

/// The function from stored to true values, and their unit.
const CALIBRATION_KEYS: [&str; 8] = ["cf", "c0", "c1", "c2", "c3", "c4", "zeroclip", "vunit"];
const RANGE_KEYS: [&str; 2] = ["min", "max"];
/// In pixels, along y and x.
const ORIGIN_KEYS: [&str; 2] = ["yorigin", "xorigin"];
/// Keys that are written anew from the rest of the description.
const DERIVED_KEYS: [&str; 13] = [
    "ImageJ",
    "images",
    "channels",
    "slices",
    "frames",
    "hyperstack",
    "order",
    "unit",
    "yunit",
    "zunit",
    "spacing",
    "finterval",
    "tunit",
];

/// What only another ImageJ file can hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ImageJ {
    /// With their values still escaped.
    keys: BTreeMap<String, String>,
    blocks: Blocks,
}

impl ImageJ {
    /// Whether ImageJ shows other values than the stored ones.
    pub fn is_calibrated(&self) -> bool {
        /// The function of an image that has only a unit.
        const NONE: &str = "20";
        self.keys.get("cf").is_some_and(|function| function != NONE)
    }

    /// Whether it has anything that a user added, as opposed to how the window was set.
    pub fn has_annotations(&self) -> bool {
        let has_key = |key: &str| self.keys.contains_key(key);
        ORIGIN_KEYS.into_iter().any(has_key)
            || has_key("vunit") && !self.is_calibrated()
            || self.blocks.has_annotations()
    }

    pub fn forget_labels(&mut self) {
        self.blocks.labels.clear();
    }

    /// Drops what holds only for the stored values, and names what will be missed.
    pub fn forget_values(&mut self) -> Option<String> {
        let missed = self.is_calibrated().then(|| "ImageJ's calibration of the values".into());
        self.keys.retain(|key, _| !CALIBRATION_KEYS.iter().chain(&RANGE_KEYS).any(|name| name == key));
        self.blocks.ranges.clear();
        missed
    }

    /// Moves to a result's grid, and names what will be missed.
    pub fn regrid(&mut self, effect: Effect) -> Option<String> {
        for (axis, key) in ORIGIN_KEYS.into_iter().enumerate() {
            if let Some(text) = self.keys.get_mut(key)
                && let Ok(origin) = text.parse::<f64>()
            {
                *text = ((origin - effect.offset[axis]) / effect.step[axis]).to_string();
            }
        }
        let selections = std::mem::take(&mut self.blocks.selections);
        (!selections.is_empty()).then(|| "ImageJ's selection and overlay".into())
    }
}
