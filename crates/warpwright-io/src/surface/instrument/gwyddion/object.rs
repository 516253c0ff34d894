//! Gwyddion's serialised objects: a class name, a size, and components that each have a name and a type.

use std::collections::HashMap;

use crate::error::{Parsed, invalid};
use crate::limits;
use crate::surface::instrument::bytes::Bytes;

/// One level of an object. Those inside it stay bytes until they are asked for, so nesting costs no stack.
pub(super) struct Object<'a> {
    /// The letter of each component's type, and its bytes.
    components: HashMap<&'a [u8], (u8, Bytes<'a>)>,
}

impl<'a> Object<'a> {
    /// `first_version` is for the container of a Gwyddion 1 file, which puts GLib's type numbers before the names.
    pub fn parse(mut bytes: Bytes<'a>, first_version: bool) -> Parsed<Object<'a>> {
        let mut body = body(&mut bytes)?;
        let (mut components, mut count) = (HashMap::new(), 0);
        while !body.is_empty() {
            count = limits::entries(count + 1)?;
            let (letter, name) = if first_version {
                (letter_of_glib_type(body.u32()?)?, body.terminated()?)
            } else {
                let name = body.terminated()?;
                (body.u8()?, name)
            };
            let start = body.0;
            skip_value(&mut body, letter)?;
            components.insert(name, (letter, Bytes(&start[..start.len() - body.0.len()])));
        }
        Ok(Object { components })
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.components.keys().filter_map(|name| str::from_utf8(name).ok())
    }

    /// The bytes of a component, if there is one of that name and type.
    pub fn get(&self, name: &str, letter: u8) -> Option<Bytes<'a>> {
        self.components.get(name.as_bytes()).filter(|(found, _)| *found == letter).map(|&(_, bytes)| bytes)
    }

    pub fn required(&self, name: &str, letter: u8) -> Parsed<Bytes<'a>> {
        self.get(name, letter).ok_or_else(|| invalid!("the file is damaged: an image lacks its {name}"))
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let mut bytes = self.get(name, b's')?;
        bytes.padded(bytes.0.len()).ok()
    }

    pub fn object(&self, name: &str) -> Parsed<Option<Object<'a>>> {
        self.get(name, b'o').map(|bytes| Object::parse(bytes, false)).transpose()
    }
}

fn body<'a>(bytes: &mut Bytes<'a>) -> Parsed<Bytes<'a>> {
    let (_class, size) = (bytes.terminated()?, bytes.u32()?);
    bytes.take(size).map(Bytes)
}

/// A capital letter is an array of the small one's type, with a count before it.
fn skip_value(bytes: &mut Bytes, letter: u8) -> Parsed<()> {
    let count = if letter.is_ascii_uppercase() { bytes.u32()? } else { 1 };
    match letter.to_ascii_lowercase() {
        b'b' | b'c' => bytes.take(count).map(drop),
        b'i' => bytes.take(4 * count).map(drop),
        b'q' | b'd' => bytes.take(8 * count).map(drop),
        b's' => (0..count).try_for_each(|_| bytes.terminated().map(drop)),
        b'o' => (0..count).try_for_each(|_| body(bytes).map(drop)),
        _ => Err(invalid!("the file is damaged: a component has the unknown type {letter:#04x}")),
    }
}

fn letter_of_glib_type(number: usize) -> Parsed<u8> {
    const TYPES: [(usize, u8); 7] =
        [(16, b'c'), (20, b'b'), (24, b'i'), (40, b'q'), (60, b'd'), (64, b's'), (80, b'o')];
    let found = TYPES.into_iter().find(|&(known, _)| known == number).map(|(_, letter)| letter);
    found.ok_or_else(|| invalid!("the file is damaged: a component has the unknown type {number}"))
}
