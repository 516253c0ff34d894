//! ImageJ's binary metadata: a list of kinds with their counts, followed by that many blocks of each.

use serde::{Deserialize, Serialize};

use super::super::directory::Directory;
use super::{BLOCK_SIZES, BLOCKS};
use crate::error::Parsed;

/// Each kind is four letters read as a big-endian number.
const MAGIC: u32 = u32::from_be_bytes(*b"IJIJ");
const INFO: u32 = u32::from_be_bytes(*b"info");
const LABELS: u32 = u32::from_be_bytes(*b"labl");
const RANGES: u32 = u32::from_be_bytes(*b"rang");
const TABLES: u32 = u32::from_be_bytes(*b"luts");
const PROPERTIES: u32 = u32::from_be_bytes(*b"prop");
const SELECTION: u32 = u32::from_be_bytes(*b"roi ");
const OVERLAY: u32 = u32::from_be_bytes(*b"over");

/// A kind, and a block of it in little-endian order.
type Block = (u32, Vec<u8>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Blocks {
    /// One for each plane.
    pub labels: Vec<String>,
    /// Each channel's lowest and highest displayed value, as f64.
    pub ranges: Vec<u8>,
    /// Each channel's colours.
    pub tables: Vec<Vec<u8>>,
    /// Shapes in pixel coordinates.
    pub selections: Vec<Block>,
    /// Texts, and whatever plug-ins stored.
    others: Vec<Block>,
}

impl Blocks {
    /// None if they are damaged.
    pub fn read(directory: &Directory) -> Parsed<Option<Blocks>> {
        let (sizes, bytes) = (directory.integers(BLOCK_SIZES)?, directory.bytes(BLOCKS)?);
        if bytes.is_empty() {
            return Ok(Some(Blocks::default()));
        }
        let mut rest = &bytes[..];
        let mut pieces = sizes.iter().map(|&size| rest.split_off(..size as usize));
        let mut parse = || {
            let mut header = pieces.next()??.chunks_exact(4).map(|word| directory.file.number(word) as u32);
            header.next().filter(|&magic| magic == MAGIC)?;
            let mut blocks = Blocks::default();
            while let (Some(kind), Some(count)) = (header.next(), header.next()) {
                for _ in 0..count {
                    blocks.push(kind, pieces.next()??.to_vec(), directory.file.big_endian);
                }
            }
            Some(blocks)
        };
        Ok(parse())
    }

    fn push(&mut self, kind: u32, mut bytes: Vec<u8>, big_endian: bool) {
        let value_size = match kind {
            INFO | LABELS | PROPERTIES => 2,
            RANGES => 8,
            _ => 1,
        };
        if big_endian {
            bytes.chunks_exact_mut(value_size).for_each(<[u8]>::reverse);
        }
        match kind {
            LABELS => self.labels.push(encoding_rs::UTF_16LE.decode_without_bom_handling(&bytes).0.into()),
            RANGES => self.ranges = bytes,
            TABLES => self.tables.push(bytes),
            SELECTION | OVERLAY => self.selections.push((kind, bytes)),
            _ => self.others.push((kind, bytes)),
        }
    }

    pub fn has_annotations(&self) -> bool {
        self.labels.len() + self.tables.len() + self.selections.len() + self.others.len() > 0
    }

    /// The values of the two tags, for a little-endian file: the size of each piece, and all their bytes.
    pub fn encode(&self) -> Option<(Vec<usize>, Vec<u8>)> {
        let utf16 = |text: &String| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let mut blocks: Vec<Block> = self.labels.iter().map(|label| (LABELS, utf16(label))).collect();
        blocks.extend((!self.ranges.is_empty()).then(|| (RANGES, self.ranges.clone())));
        blocks.extend(self.tables.iter().map(|table| (TABLES, table.clone())));
        blocks.extend(self.selections.iter().chain(&self.others).cloned());

        let mut bytes = MAGIC.to_le_bytes().to_vec();
        for run in blocks.chunk_by(|a, b| a.0 == b.0) {
            bytes.extend([run[0].0, run.len() as u32].map(u32::to_le_bytes).as_flattened());
        }
        let mut sizes = vec![bytes.len()];
        for (_, block) in &blocks {
            sizes.push(block.len());
            bytes.extend(block);
        }
        (!blocks.is_empty()).then_some((sizes, bytes))
    }
}
