//! Picks one of a file's channels.

use crate::error::{Parsed, invalid, quoted};

/// A message names this many channels at most.
const MOST_LISTED: usize = 24;

/// The index of the channel to read: the one that is `wanted`, by name or number, or else the `height`.
pub(super) fn choose(
    names: &[impl AsRef<str>],
    height: Option<usize>,
    wanted: Option<&str>,
    notes: &mut Vec<String>,
) -> Parsed<usize> {
    let label = |index: usize| format!("{index} {}", quoted(names[index].as_ref()));
    let list = || {
        let labels: Vec<String> = (0..names.len().min(MOST_LISTED)).map(label).collect();
        labels.join(", ") + if names.len() > MOST_LISTED { ", …" } else { "" }
    };
    let Some(wanted) = wanted.map(str::trim) else {
        let index = height
            .ok_or_else(|| invalid!("none of its channels holds heights; --channel picks from {}", list()))?;
        if names.len() > 1 {
            notes.push(format!("channel {} was read; --channel picks from {}", label(index), list()));
        }
        return Ok(index);
    };
    if let Some(index) = wanted.parse().ok().filter(|&index: &usize| index < names.len()) {
        return Ok(index);
    }
    let is_wanted = |&index: &usize| names[index].as_ref().to_lowercase() == wanted.to_lowercase();
    match (0..names.len()).filter(is_wanted).collect::<Vec<_>>()[..] {
        [index] => Ok(index),
        [] => Err(invalid!("it has no channel {}; --channel picks from {}", quoted(wanted), list())),
        _ => Err(invalid!("several channels are called {}; give a number from {}", quoted(wanted), list())),
    }
}
