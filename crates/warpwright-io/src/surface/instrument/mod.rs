//! The formats that instruments write for their makers' own software.
//!
//! Each reader lists a file's channels, and decodes only the one that is picked. Its first row is the top of the
//! picture that the instrument shows, wherever the format stores that.

mod alicona;
mod bytes;
mod frt;
mod gwyddion;
mod nanoscope;
mod sensofar;
mod wyko;
mod zygo;

use super::scan::{Scan, Stated};
use super::{HeightMapOptions, channel};
use crate::FileType;
use crate::error::{Parsed, ensure, quoted};

pub(super) struct Reader {
    file_type: FileType,
    /// Whether a file that starts with these bytes, 512 if it has them, is in this format.
    recognises: fn(&[u8]) -> bool,
    channels: fn(&[u8]) -> Parsed<Vec<Channel<'_>>>,
}

const READERS: [Reader; 7] = [
    Reader { file_type: FileType::Zygo, recognises: zygo::recognises, channels: zygo::channels },
    Reader { file_type: FileType::Wyko, recognises: wyko::recognises, channels: wyko::channels },
    Reader { file_type: FileType::Alicona, recognises: alicona::recognises, channels: alicona::channels },
    Reader {
        file_type: FileType::Nanoscope,
        recognises: nanoscope::recognises,
        channels: nanoscope::channels,
    },
    Reader { file_type: FileType::Frt, recognises: frt::recognises, channels: frt::channels },
    Reader { file_type: FileType::Gwyddion, recognises: gwyddion::recognises, channels: gwyddion::channels },
    // Last, since it has no signature.
    Reader { file_type: FileType::Sensofar, recognises: sensofar::recognises, channels: sensofar::channels },
];

/// One image of a file.
struct Channel<'a> {
    name: String,
    /// The first channel of which this is true is read, unless the caller picks one.
    is_height: bool,
    decode: Box<dyn FnOnce() -> Parsed<Scan> + 'a>,
}

impl<'a> Channel<'a> {
    fn new(
        name: impl Into<String>,
        is_height: bool,
        decode: impl FnOnce() -> Parsed<Scan> + 'a,
    ) -> Channel<'a> {
        Channel { name: name.into(), is_height, decode: Box::new(decode) }
    }
}

pub(crate) fn sniff(start: &[u8]) -> Option<FileType> {
    READERS.iter().find(|reader| (reader.recognises)(start)).map(|reader| reader.file_type)
}

impl Reader {
    pub fn of(file_type: FileType) -> Option<&'static Reader> {
        READERS.iter().find(|reader| reader.file_type == file_type)
    }

    pub fn read(&self, bytes: &[u8], options: &HeightMapOptions) -> Parsed<Scan> {
        let mut channels = (self.channels)(bytes)?;
        ensure!(
            !channels.is_empty(),
            "this {} file holds no image; other data is not supported",
            self.file_type.name()
        );
        let names: Vec<&str> = channels.iter().map(|channel| channel.name.as_str()).collect();
        let height = channels.iter().position(|channel| channel.is_height);
        let mut notes = Vec::new();
        let index = channel::choose(&names, height, options.channel.as_deref(), &mut notes)?;
        let mut scan = (channels.swap_remove(index).decode)()?;
        // Whoever picks a phase or a voltage wants its numbers.
        if let (Stated::Other(unit), None) = (&scan.z_unit, options.z_unit) {
            notes.push(format!("its values are in {}, which is no length", quoted(unit)));
            scan.z_unit = Stated::Nothing;
        }
        notes.append(&mut scan.notes);
        Ok(Scan { notes, ..scan })
    }
}

/// Whether a channel's name says that it is the height, in formats where other signals are lengths too.
fn names_height(name: &str) -> bool {
    let name = name.to_lowercase().replace([' ', '_', '-'], "");
    ["height", "topo", "zsensor", "depth", "höhe"].iter().any(|word| name.contains(word))
}

/// Whether it says that it is another signal of a probe microscope.
fn names_other_signal(name: &str) -> bool {
    let name = name.to_lowercase();
    ["amplitude", "deflection", "error", "deformation", "indentation"].iter().any(|word| name.contains(word))
}
