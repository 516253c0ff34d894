//! The values of an X3P archive's `main.xml`, by element path.

use std::collections::HashMap;
use std::io::BufRead;

use quick_xml::events::Event;

use crate::error::{Parsed, ensure, invalid};
use crate::limits;
use crate::surface::scan::number;

/// The schema is five levels deep; this leaves room for instruments' additions.
const DEEPEST: usize = 32;

/// Paths leave out the root and the records, whose names and prefixes vary between writers.
#[derive(Default)]
pub(super) struct Document {
    values: HashMap<String, String>,
    /// The content of each `Datum`, a line each.
    pub data_list: String,
}

impl Document {
    pub fn parse(xml: impl BufRead) -> Parsed<Document> {
        let mut reader = quick_xml::Reader::from_reader(xml);
        reader.config_mut().expand_empty_elements = true;
        reader.config_mut().trim_text(true);
        let mut document = Document::default();
        let (mut open, mut text, mut buffer) = (Vec::new(), String::new(), Vec::new());
        let mut elements = 0;
        loop {
            buffer.clear();
            match reader
                .read_event_into(&mut buffer)
                .map_err(|error| invalid!("main.xml is damaged: {error}"))?
            {
                Event::Start(element) => {
                    elements += usize::from(element.local_name().as_ref() != b"Datum");
                    ensure!(
                        elements <= limits::XML_ELEMENTS,
                        "main.xml is past the limit of {} elements",
                        limits::XML_ELEMENTS
                    );
                    ensure!(open.len() < DEEPEST, "main.xml nests more than {DEEPEST} elements");
                    open.push(String::from_utf8_lossy(element.local_name().as_ref()).into_owned());
                    text.clear();
                }
                Event::Text(content) => text.push_str(&String::from_utf8_lossy(&content)),
                Event::CData(content) => text.push_str(&String::from_utf8_lossy(&content)),
                Event::End(_) => {
                    document.record(&open, text.trim());
                    open.pop();
                    text.clear();
                }
                Event::Eof => break,
                _ => {}
            }
        }
        ensure!(open.is_empty(), "main.xml is cut short");
        Ok(document)
    }

    fn record(&mut self, open: &[String], text: &str) {
        match open {
            [.., list, datum] if list == "DataList" && datum == "Datum" => {
                self.data_list.extend(text.chars().filter(|&c| c != '\n').chain(['\n']));
            }
            [_, record, path @ ..] if (record == "Record1" || record == "Record3") && !text.is_empty() => {
                self.values.insert(path.join("/"), text.to_owned());
            }
            _ => {}
        }
    }

    /// An empty element counts as absent.
    pub fn text(&self, path: &str) -> Option<&str> {
        self.values.get(path).map(String::as_str)
    }

    pub fn number<T: std::str::FromStr>(&self, path: &str) -> Parsed<Option<T>> {
        self.text(path).map(|text| number(path, text)).transpose()
    }
}
