//! EXIF blocks. The orientation is kept apart from the other tags, since turning the pixels changes it.

use std::io::Cursor;

use exif::experimental::Writer;
use exif::{Field, In, Reader, Tag, Value};
use image::metadata::Orientation;

use super::description::Description;
use crate::limits;

/// Tags that a result makes untrue. A maker's note holds offsets that nobody else can move.
const NOT_COPIED: [Tag; 6] = [
    Tag::Orientation,
    Tag::ImageWidth,
    Tag::ImageLength,
    Tag::PixelXDimension,
    Tag::PixelYDimension,
    Tag::MakerNote,
];

pub(super) fn describe(block: &[u8], description: &mut Description) {
    let block = block.strip_prefix(b"Exif\0\0").unwrap_or(block);
    // This finds the orientation even where other tags are damaged.
    let orientation = Orientation::from_exif_chunk(block).map(Orientation::to_exif);
    description.display.orientation = orientation.filter(|&orientation| orientation > 1);
    let Some(mut fields) = parse(block) else {
        description.dropped.push("the EXIF tags, which are damaged or too large".into());
        return;
    };
    if fields.iter().any(|field| field.tag == Tag::MakerNote) {
        description.dropped.push("the camera maker's EXIF note".into());
    }
    // The other directory is a thumbnail of the input.
    fields.retain(|field| field.ifd_num == In::PRIMARY && !NOT_COPIED.contains(&field.tag));
    fields.retain(|field| !matches!(field.value, Value::Unknown(..)));
    fields.sort_by_key(|field| field.tag);
    fields.dedup_by_key(|field| field.tag);
    description.exif = encode(&fields);
    if description.exif.is_none() && !fields.is_empty() {
        description.dropped.push("the EXIF tags".into());
    }
}

/// The block for an output, if there is anything to put in it.
pub(super) fn block(description: &Description) -> Option<Vec<u8>> {
    let mut fields = description.exif.as_deref().and_then(parse).unwrap_or_default();
    fields.extend(description.display.orientation.map(|orientation| Field {
        tag: Tag::Orientation,
        ifd_num: In::PRIMARY,
        value: Value::Short(vec![orientation.into()]),
    }));
    encode(&fields)
}

fn parse(block: &[u8]) -> Option<Vec<Field>> {
    let exif = (block.len() <= limits::EXIF_BYTES).then(|| Reader::new().read_raw(block.to_vec()))?.ok()?;
    Some(exif.fields().cloned().collect())
}

fn encode(fields: &[Field]) -> Option<Vec<u8>> {
    /// The bytes of the orientation's entry, for which room is left.
    const ENTRY: usize = 12;
    let (mut writer, mut block) = (Writer::new(), Cursor::new(Vec::new()));
    fields.first()?;
    fields.iter().for_each(|field| writer.push_field(field));
    writer.write(&mut block, false).ok()?;
    let has_orientation = fields.iter().any(|field| field.tag == Tag::Orientation);
    let most = limits::EXIF_BYTES - if has_orientation { 0 } else { ENTRY };
    Some(block.into_inner()).filter(|block| block.len() <= most)
}
