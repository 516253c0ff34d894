//! The elements of OME-XML that describe pixels.

use std::collections::BTreeSet;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::error::{Parsed, ensure};
use crate::limits;

/// The schema's largest element has about 20.
const MOST_ATTRIBUTES: usize = 64;
/// Enough for a note.
const MOST_OTHERS: usize = 6;

#[derive(Default)]
pub(super) struct Document {
    pub uuid: Option<String>,
    pub images: Vec<Image>,
    /// The names of other elements, without those inside them.
    pub others: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Image {
    pub name: Option<String>,
    pub pixels: Attributes,
    pub channels: Vec<Attributes>,
    pub runs: Vec<Run>,
}

/// A TiffData element: planes that lie in consecutive pages.
pub(super) struct Run {
    pub page: Option<usize>,
    pub count: Option<usize>,
    /// Along T, Z and C.
    pub first: [usize; 3],
    pub file_name: Option<String>,
    pub uuid: Option<String>,
}

#[derive(Default)]
pub(super) struct Attributes(pub Vec<(String, String)>);

impl Attributes {
    fn of(element: &BytesStart) -> Option<Attributes> {
        let mut pairs = Vec::new();
        for attribute in element.attributes().take(MOST_ATTRIBUTES) {
            let attribute = attribute.ok()?;
            let name = String::from_utf8_lossy(attribute.key.as_ref()).into_owned();
            pairs.push((name, attribute.unescape_value().ok()?.into_owned()));
        }
        Some(Attributes(pairs))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|pair| pair.0 == name).map(|pair| pair.1.as_str())
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.trim().parse().ok()
    }
}

impl Document {
    /// None if the XML is not well formed.
    pub fn parse(xml: &str) -> Parsed<Option<Document>> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let (mut document, mut depth, mut channels, mut runs) = (Document::default(), 0usize, 0, 0);
        loop {
            match reader.read_event() {
                Ok(Event::Start(element)) => {
                    let Some(entered) = document.start(&element, &mut reader) else { return Ok(None) };
                    depth += usize::from(entered);
                    channels += usize::from(element.local_name().as_ref() == b"Channel");
                    runs += usize::from(element.local_name().as_ref() == b"TiffData");
                }
                Ok(Event::End(_)) => depth = depth.saturating_sub(1),
                Ok(Event::Eof) => return Ok((depth == 0).then_some(document)),
                Ok(_) => {}
                Err(_) => return Ok(None),
            }
            let (series, pages) = (limits::SERIES, limits::PAGES);
            ensure!(document.images.len() <= series, "its series are past the limit of {series}");
            ensure!(channels + runs <= pages, "its OME channels and planes are past the limit of {pages}");
        }
    }

    /// Takes in an element. Says whether its content is still to be read.
    fn start(&mut self, element: &BytesStart, reader: &mut Reader<&[u8]>) -> Option<bool> {
        let owned = |attributes: &Attributes, name| attributes.text(name).map(str::to_owned);
        match element.local_name().as_ref() {
            b"OME" => self.uuid = owned(&Attributes::of(element)?, "UUID"),
            b"Image" => {
                self.images.push(Image { name: owned(&Attributes::of(element)?, "Name"), ..Image::default() })
            }
            b"Pixels" => self.images.last_mut()?.pixels = Attributes::of(element)?,
            b"Channel" => self.images.last_mut()?.channels.push(Attributes::of(element)?),
            b"TiffData" => {
                let attributes = Attributes::of(element)?;
                self.images.last_mut()?.runs.push(Run {
                    page: attributes.number("IFD"),
                    // The second name is that of the schemas before 2009.
                    count: attributes.number("PlaneCount").or(attributes.number("NumPlanes")),
                    first: ["FirstT", "FirstZ", "FirstC"].map(|name| attributes.number(name).unwrap_or(0)),
                    file_name: None,
                    uuid: None,
                });
            }
            b"UUID" => {
                let run = self.images.last_mut()?.runs.last_mut()?;
                run.file_name = owned(&Attributes::of(element)?, "FileName");
                run.uuid = Some(reader.read_text(element.name()).ok()?.trim().to_owned());
                return Some(false);
            }
            b"LightPath" => {}
            name => {
                if self.others.len() < MOST_OTHERS {
                    let name = name.iter().filter(|byte| byte.is_ascii_alphanumeric()).take(40);
                    self.others.insert(name.map(|&byte| char::from(byte)).collect());
                }
                reader.read_to_end(element.name()).ok()?;
                return Some(false);
            }
        }
        Some(true)
    }
}
