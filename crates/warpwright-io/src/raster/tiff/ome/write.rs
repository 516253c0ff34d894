//! From a description to OME-XML of the schema 2016-06.

use std::fmt::Display;

use warpwright::{DType, Format};

use crate::Unit;
use crate::error::{Parsed, invalid};
use crate::raster::description::{Description, Step};

const SCHEMA: &str = "http://www.openmicroscopy.org/Schemas/OME/2016-06";
/// The schema's symbols for the units that are kept as they are.
const UNITS: [&str; 7] = ["m", "cm", "mm", Step::MICROMETRE, "nm", "Å", "pm"];

/// `stack` has only the axes T, Z and C, slowest first. Those with the same letter are neighbours.
pub(crate) fn text(description: &Description, format: Format, stack: &[(char, usize)]) -> Parsed<String> {
    let (shape, samples) = (format.shape, format.shape.channels);
    let length = |axis| stack.iter().filter(|pair| pair.0 == axis).map(|pair| pair.1).product::<usize>();
    let mut order = String::from("XY");
    for axis in stack.iter().rev().map(|pair| pair.0).chain(['C', 'Z', 'T']) {
        order.extend((!order.contains(axis)).then_some(axis));
    }

    let mut pixels = attribute("DimensionOrder", order) + &attribute("Type", pixel_type(format.dtype)?);
    let sizes = [
        ('X', shape.width),
        ('Y', shape.height),
        ('C', length('C') * samples),
        ('Z', length('Z')),
        ('T', length('T')),
    ];
    pixels.extend(sizes.map(|(axis, size)| attribute(&format!("Size{axis}"), size)));
    pixels += &attribute("BigEndian", false);
    pixels += &attribute("Interleaved", samples > 1);
    for (axis, step) in &description.steps {
        let unit = UNITS.into_iter().find(|unit| Unit::named(unit) == Unit::named(&step.unit));
        if let Some(step) = step.in_unit(unit.unwrap_or(Step::MICROMETRE)) {
            pixels += &attribute(&format!("PhysicalSize{axis}"), step.size);
            pixels += &attribute(&format!("PhysicalSize{axis}Unit"), step.unit);
        }
    }
    if let Some(seconds) = description.interval {
        pixels += &(attribute("TimeIncrement", seconds) + &attribute("TimeIncrementUnit", "s"));
    }

    let channels: String = (0..length('C')).map(|index| channel(description, index, samples)).collect();
    let name = description.name.as_ref().map(|name| attribute("Name", name)).unwrap_or_default();
    let (planes, version) = (shape.batch, env!("CARGO_PKG_VERSION"));
    Ok(format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\
         <OME xmlns=\"{SCHEMA}\" xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" \
         xsi:schemaLocation=\"{SCHEMA} {SCHEMA}/ome.xsd\" Creator=\"Warpwright {version}\">\
         <Image ID=\"Image:0\"{name}><Pixels ID=\"Pixels:0\"{pixels}>\
         {channels}<TiffData IFD=\"0\" PlaneCount=\"{planes}\"/>\
         </Pixels></Image></OME>"
    ))
}

fn channel(description: &Description, index: usize, samples: usize) -> String {
    let name = description.channel_names.get(index).filter(|name| !name.is_empty());
    let mut attributes = name.map(|name| attribute("Name", name)).unwrap_or_default();
    let details = description.channel_details.get(index).into_iter().flatten();
    attributes.extend(details.map(|(name, value)| attribute(name, value)));
    format!("<Channel ID=\"Channel:0:{index}\"{attributes} SamplesPerPixel=\"{samples}\"/>")
}

fn pixel_type(dtype: DType) -> Parsed<&'static str> {
    Ok(match dtype {
        DType::U8 => "uint8",
        DType::U16 => "uint16",
        DType::I16 => "int16",
        DType::I32 => "int32",
        DType::F32 => "float",
        DType::F64 => "double",
        _ => {
            return Err(invalid!(
                "OME-TIFF cannot hold {dtype} values; convert them to f32, or write .tif or .npy"
            ));
        }
    })
}

fn attribute(name: &str, value: impl Display) -> String {
    let mut text = format!(" {name}=\"");
    // quick-xml leaves line ends, which a parser would turn into blanks, and characters that XML forbids.
    for character in quick_xml::escape::escape(value.to_string()).chars() {
        match character {
            '\t' | '\n' | '\r' => text += &format!("&#{};", u32::from(character)),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => text.push(char::REPLACEMENT_CHARACTER),
            _ => text.push(character),
        }
    }
    text + "\""
}
