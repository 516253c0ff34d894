//! Vector loads that an optimiser has widened past the end of a buffer.

use super::Exec;
use super::access::Data;
use super::event::Observer;
use super::locate::Addresses;
use crate::alu::row::{Row, lanes};
use crate::ir::Memory;

impl<O: Observer> Exec<'_, '_, O> {
    /// Reads for the lanes in which only elements that the program never uses are outside the buffer. An aligned
    /// vector cannot cross a page, so that is safe on a card. Returns those lanes.
    #[cold]
    pub fn read_overhanging(&mut self, at: &Addresses, memory: Memory, data: &mut Data) -> u32 {
        let (whole, used) = (u64::from(memory.bytes), u64::from(memory.used_bytes));
        let overhangs = |&lane: &usize| {
            let room = self.room_at(at.get(lane));
            at.get(lane).is_multiple_of(whole) && (used..whole).contains(&room)
        };
        let overhanging = lanes(self.file.active).filter(overhangs).fold(0, |all, lane| all | 1 << lane);
        let size = usize::from(memory.manner.element_bytes).min(4);
        for byte in (0..usize::from(memory.used_bytes)).step_by(size) {
            let (own, mut piece) =
                (Addresses { offset: at.offset + byte as i64, ..at.clone() }, Data::default());
            self.read(&own, overhanging, size, memory.manner.strength, &mut piece);
            let add =
                |to: &mut Row, from: &Row| *to = Row::from_fn(|lane| to[lane] | from[lane] << (byte % 4 * 8));
            add(&mut data.words[byte / 4], &piece.words[0]);
            if let Some(unknown) = piece.unknown {
                let all = data.unknown.get_or_insert_default();
                add(&mut all.bits[byte / 4], &unknown.bits[0]);
                all.mark.merge(unknown.mark);
            }
        }
        overhanging
    }
}
