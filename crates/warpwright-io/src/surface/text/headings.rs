//! What the lines above a table say about its columns.

use super::dialect::Separator;
use super::lines::Line;
use crate::error::quoted;
use crate::length::Unit;
use crate::surface::scan::Stated;

const OPENING: [char; 3] = ['(', '[', '{'];
const CLOSING: [char; 3] = [')', ']', '}'];
const LOOSE_PREFIXES: [&str; 7] = ["kilo", "deci", "centi", "milli", "micro", "nano", "pico"];

/// The heading of one column, such as `X [mm]`, `z_um` or `x in µm`.
#[derive(Debug, Clone)]
pub(super) struct Heading {
    /// As the file has it, with the unit from the line below.
    pub text: String,
    /// Its first word, in lower case.
    pub name: String,
}

impl Heading {
    /// Its unit, or `otherwise`. What looks like a unit and is not understood gets a note, unless one is `given`.
    pub fn unit_or(
        &self,
        otherwise: Stated,
        flag: &str,
        given: Option<Unit>,
        notes: &mut Vec<String>,
    ) -> Stated {
        if let Some(unit) = bracketed_unit(&self.text).or_else(|| bare_unit(&self.text)) {
            return Stated::Length(unit);
        }
        if self.text.contains(OPENING) && otherwise == Stated::Nothing && given.is_none() {
            notes.push(format!(
                "the heading {} names no known unit of length; {flag} gives one",
                quoted(&self.text)
            ));
        }
        otherwise
    }
}

/// The unit of `Z [µm]` or `Height (raw) [10^-6 m]`.
fn bracketed_unit(text: &str) -> Option<Unit> {
    let end = text.rfind(CLOSING)?;
    let in_brackets = |(start, _): (usize, &str)| {
        // The brackets of an exponent, as in 10^(-6), lie inside the unit's own.
        let ends = text[start..=end].match_indices(CLOSING).map(|(length, _)| start + length);
        ends.take(2).find_map(|end| Some((Unit::scaled(&text[start + 1..end])?, start, end)))
    };
    let (unit, start, end) = text[..end].rmatch_indices(OPENING).take(4).find_map(in_brackets)?;
    (!has_factor(&text[..start]) && !has_factor(&text[end + 1..])).then_some(unit)
}

/// The unit of `z_um`, `x in mm`, `x/in` or `Z 0.1 um`.
fn bare_unit(text: &str) -> Option<Unit> {
    let is_gap = |c: char| c.is_whitespace() || "_,:".contains(c);
    if let Some((name, unit)) = text.split_once('/') {
        let has_other_unit = name.split(is_gap).any(|word| Unit::named(word).is_some());
        return Unit::scaled(unit)
            .filter(|_| !has_other_unit && !has_factor(name) && !name.contains(OPENING));
    }
    // R turns `Z [um]` into `Z..um.`, and databases into `z-um`.
    let is_plain = text.chars().all(|c| c.is_alphabetic() || ".-".contains(c));
    let words: Vec<&str> =
        text.split(|c| is_gap(c) || is_plain && ".-".contains(c)).filter(|word| !word.is_empty()).collect();
    // In a phrase, "in" is no inch.
    let place =
        words.iter().rposition(|word| !word.eq_ignore_ascii_case("in") && Unit::scaled(word).is_some())?;
    let (before, unit, after) = (&words[..place], words[place], &words[place + 1..]);
    if after.iter().any(|word| has_factor(word) || word.starts_with(|c: char| c.is_ascii_digit())) {
        return None;
    }
    match before {
        [.., prefix] if LOOSE_PREFIXES.contains(&prefix.to_lowercase().as_str()) => {
            Unit::named(&format!("{prefix}{unit}"))
        }
        // As in `thousandths of mm`, and `Z 5 nm`, where the number may be a factor or a channel's.
        [.., "of"] | [.., "of", "a" | "an"] => None,
        [name, number] if name.len() == 1 && number.parse::<u32>().is_ok() && !has_factor(number) => None,
        [name @ .., factor] if has_factor(factor) => {
            Unit::scaled(&format!("{factor} {unit}")).filter(|_| !name.iter().any(|word| has_factor(word)))
        }
        // This may be a prefix that has come loose or been lost, or a factor.
        [_, .., word] if unit == "m" && *word != "in" && word.chars().count() < 3 => None,
        _ if before.iter().any(|word| has_factor(word) || word.contains(OPENING)) => None,
        _ => Unit::scaled(unit),
    }
}

/// Whether text multiplies its column, as `x1000`, `*10`, `1e-6` and `0.1` do, and `Z2` and `Profile 3` do not.
fn has_factor(text: &str) -> bool {
    let is_factor = |word: &str| {
        let digits = word.strip_prefix('x').unwrap_or(word);
        digits.starts_with("10")
            || format!("1{word}").parse::<f64>().is_ok() && word.starts_with(['e', 'E'])
            || digits.starts_with(|c: char| c.is_ascii_digit()) && digits.parse::<u32>().is_err()
    };
    text.contains(['^', '*', '×']) || text.split([' ', '_', '/', '(', '[']).any(is_factor)
}

/// The headings over `width` columns, from the last line or two of the header: names, and perhaps units below.
pub(super) fn headings(lines: &[Line], separator: Separator, width: usize) -> Option<Vec<Heading>> {
    let mut rows = lines.iter().rev().map_while(|line| cells(line.text, separator, width));
    let last = rows.next()?;
    let is_unit = |cell: &String| cell.starts_with(OPENING) || Unit::scaled(cell).is_some();
    let (names, units) = match rows.next() {
        Some(names) if last.iter().any(is_unit) => (names, last),
        _ if last.iter().all(is_unit) => (vec![String::new(); width], last),
        _ => (last, vec![String::new(); width]),
    };
    // Of a Dektak's units, only Å and kÅ end in a sign that Windows' code page spells as no UTF-8.
    let is_dektak = names[0].starts_with("Lateral");
    let heading = |(name, unit): (String, String)| {
        let name = if is_dektak { name.replace("\u{fffd})", "Å)") } else { name };
        let first_word = name.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        let text = if unit.is_empty() || unit.starts_with(OPENING) {
            format!("{name} {unit}")
        } else {
            format!("{name} [{unit}]")
        };
        Heading { name: first_word.unwrap_or_default().to_lowercase(), text: text.trim().to_owned() }
    };
    Some(names.into_iter().zip(units).map(heading).collect())
}

/// A header line as `width` cells, if it has that many.
fn cells(text: &str, separator: Separator, width: usize) -> Option<Vec<String>> {
    let text = text.trim_start_matches(['#', '%', ' ']);
    let split = |separator: Separator| {
        let mut cells: Vec<String> = Vec::new();
        for field in separator.fields(text) {
            match cells.last_mut() {
                Some(cell) if continues(cell, field, separator) => {
                    cell.push(if separator == Separator::Each(',') { ',' } else { ' ' });
                    cell.push_str(field);
                }
                _ => cells.push(field.to_owned()),
            }
        }
        while cells.len() > width && cells.pop_if(|cell| cell.is_empty()).is_some() {}
        // A title that a spreadsheet has padded to the table's width heads no columns.
        let named = cells.iter().filter(|cell| !cell.is_empty()).count();
        (cells.len() == width && named >= width.min(2)).then_some(cells)
    };
    // Comments over a table often have their own separator.
    [separator, Separator::Each(','), Separator::Blanks].into_iter().find_map(split)
}

/// Whether a field belongs to the heading before it: as the rest of its brackets, or as its unit after a blank.
fn continues(cell: &str, field: &str, separator: Separator) -> bool {
    /// No heading with its unit is longer.
    const LONGEST: usize = 100;
    if cell.len() > LONGEST {
        return false;
    }
    let is_open = cell.matches(OPENING).count() > cell.matches(CLOSING).count();
    let is_name = !cell.starts_with(OPENING) && Unit::scaled(cell).is_none();
    let is_unit = field.starts_with(OPENING) || field.starts_with('/') || Unit::scaled(field).is_some();
    is_open || separator == Separator::Blanks && is_name && is_unit
}
