//! An option's array, such as a kernel, from a file.

use std::fs;
use std::path::Path;

use warpwright::spec::{Array, parse_numbers};
use warpwright::{Cast, DType, Device};
use warpwright_io::{FileType, ImageReader, ReadOptions};

use crate::outcome::{Failure, Outcome};

/// More than the most values take with all their digits.
const MOST_TEXT_BYTES: u64 = 32 * Array::MOST_VALUES as u64;

pub fn read(path: &Path) -> Outcome<Array> {
    let refusal = |message: String| Failure::bad_input(message).about(path.display());
    if !FileType::of_file(path)?.holds_images() {
        return text(path).and_then(|text| matrix(&text)).map_err(refusal);
    }
    let mut options = ReadOptions::default();
    options.volumes = true;
    let mut reader = ImageReader::open_with(path, &options)?;
    let size = reader.format().shape;
    if size.channels > 1 {
        return Err(refusal(format!("has {} channels, but must have one", size.channels)));
    }
    if size.values() > Array::MOST_VALUES {
        return Err(refusal(format!(
            "has {} values, but may have up to {}",
            size.values(),
            Array::MOST_VALUES
        )));
    }
    let stack = reader.description().axes(size).into_iter().take_while(|axis| axis.0 != 'Y');
    let shape = stack.map(|axis| axis.1).chain([size.height, size.width]).collect();
    Ok(Array { shape, values: Device::cpu().apply(&Cast::new(DType::F64), &reader.read_all()?)?.to_vec()? })
}

fn text(path: &Path) -> Result<String, String> {
    if fs::metadata(path).is_ok_and(|file| file.len() > MOST_TEXT_BYTES) {
        return Err(format!("is too long for {} values", Array::MOST_VALUES));
    }
    fs::read_to_string(path).map_err(|error| format!("{error}; give a .npy, image or UTF-8 text file"))
}

/// A line for each row, with commas or spaces between its numbers. A `#` starts a comment.
fn matrix(text: &str) -> Result<Array, String> {
    let (mut rows, mut has_ended) = (Vec::<Vec<f64>>::new(), false);
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        has_ended |= line.trim().is_empty() && !rows.is_empty();
        let line = line.split('#').next().unwrap_or_default().trim();
        if line.is_empty() {
            continue;
        }
        if has_ended {
            return Err(format!("line {number} follows an empty line; save three axes as .npy or TIFF"));
        }
        let list = if line.contains(',') {
            line.to_owned()
        } else {
            Vec::from_iter(line.split_whitespace()).join(",")
        };
        let row = parse_numbers(&list).map_err(|message| format!("line {number}: {message}"))?;
        if let Some(first) = rows.first().filter(|first| first.len() != row.len()) {
            return Err(format!(
                "line {number} has {} numbers, but the first row has {}",
                row.len(),
                first.len()
            ));
        }
        rows.push(row);
    }
    let width = rows.first().ok_or("has no numbers")?.len();
    Ok(Array { shape: vec![rows.len(), width], values: rows.concat() })
}
