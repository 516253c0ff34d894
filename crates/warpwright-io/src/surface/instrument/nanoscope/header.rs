//! A Nanoscope header: lines of `\Key: value` under section titles such as `\*Ciao image list`.

use std::collections::HashMap;
use std::str::FromStr;

use crate::error::{Parsed, ensure, invalid, quoted};
use crate::length::Unit;
use crate::limits;
use crate::surface::scan::number;

const END: &[u8] = b"\\*File list end";

/// The keys are in lower case, since versions differ in that.
#[derive(Default)]
pub(super) struct Section(HashMap<String, String>);

pub(super) struct Header {
    /// All that does not belong to one image. Of a key in several sections, the first counts.
    pub general: Section,
    pub images: Vec<Section>,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Parsed<Header> {
        let start = &bytes[..bytes.len().min(limits::NANOSCOPE_HEADER_BYTES)];
        // The oldest versions end the header with DOS's end-of-file mark alone.
        let end = (0..start.len()).find(|&offset| start[offset] == 0x1a || start[offset..].starts_with(END));
        let end = end.ok_or_else(|| {
            invalid!("its header is cut short, or past the limit of {} bytes", limits::NANOSCOPE_HEADER_BYTES)
        })?;
        let text = encoding_rs::WINDOWS_1252.decode_without_bom_handling(&start[..end]).0;
        let mut header = Header { general: Section::default(), images: Vec::new() };
        let mut title = String::new();
        for line in text.lines().filter_map(|line| line.strip_prefix('\\')) {
            if let Some(new) = line.strip_prefix('*') {
                title = new.trim().to_lowercase();
                header.images.extend(is_image(&title).then(Section::default));
            } else if let Some((key, value)) = line.split_once(": ") {
                let section = match header.images.last_mut() {
                    Some(image) if is_image(&title) => image,
                    _ if title.contains("force") && title.starts_with("ciao") => continue,
                    _ => &mut header.general,
                };
                section.0.entry(key.to_lowercase()).or_insert_with(|| value.trim().to_owned());
            }
        }
        Ok(header)
    }
}

fn is_image(title: &str) -> bool {
    title.ends_with("image list") && !title.contains("force")
}

impl Section {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(&key.to_lowercase()).map(String::as_str)
    }

    pub fn required(&self, key: &str) -> Parsed<&str> {
        self.text(key).ok_or_else(|| invalid!("its header lacks {}", quoted(key)))
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Parsed<T> {
        number(key, self.required(key)?)
    }

    /// One or two lengths with a unit, as in `10 2.5 ~m`, in metres. One stands for both.
    pub fn lengths(&self, key: &str) -> Parsed<(f64, f64)> {
        let text = self.required(key)?;
        let (first, second, unit) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [both, unit] => (both, both, unit),
            [first, second, unit] => (first, second, unit),
            _ => return Err(invalid!("{} is not a valid {key}", quoted(text))),
        };
        let unit = Unit::named(&plain_unit(unit)).ok_or_else(|| invalid!("its {key} is not a length"))?;
        Ok((unit.to_metres(number(key, first)?), unit.to_metres(number(key, second)?)))
    }

    /// The width of the frame over its height, from `4:1` or `0.52`.
    pub fn aspect(&self) -> f64 {
        let text = self.text("Aspect ratio").unwrap_or("1");
        let (width, height) = text.split_once(':').unwrap_or((text, "1"));
        let ratio =
            width.parse::<f64>().ok().zip(height.parse::<f64>().ok()).map(|(width, height)| width / height);
        ratio.filter(|ratio| ratio.is_normal() && *ratio > 0.0).unwrap_or(1.0)
    }
}

/// A value such as `V [Sens. Zsens] (0.005 V/LSB) 329.9 V`, or `S [ZSensor] "Height Sensor"`.
pub(super) struct Parameter<'a> {
    /// What is in square brackets: the key of a sensitivity, or the short name of a choice.
    pub reference: &'a str,
    /// What follows all brackets.
    pub value: &'a str,
}

impl<'a> Parameter<'a> {
    pub fn new(text: &'a str) -> Parameter<'a> {
        let rest = text.trim_start_matches(['V', 'C', 'S']).trim_start();
        let (reference, rest) =
            rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).unwrap_or(("", rest));
        let rest = rest.trim_start();
        // The step in round brackets is the converter's, which holds only until the software rescales the image.
        let value =
            if rest.starts_with('(') { rest.split_once(") ").map_or("", |(_, value)| value) } else { rest };
        Parameter { reference: reference.trim(), value: value.trim() }
    }

    /// The value as a number and its unit.
    pub fn quantity(&self) -> Parsed<(f64, String)> {
        let mut words = self.value.split_whitespace();
        let size: f64 = number("scale", words.next().unwrap_or_default())?;
        ensure!(size.is_finite(), "{} is not a valid scale", quoted(self.value));
        Ok((size, plain_unit(words.next().unwrap_or_default())))
    }
}

/// A tilde stands for micro.
fn plain_unit(unit: &str) -> String {
    unit.replace('~', "µ")
}
