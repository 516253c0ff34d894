//! Which character separates a file's fields, and which is its decimal mark.

use super::lines::Line;
use super::number::is_grouped;
use crate::error::{Parsed, invalid, quoted};
use crate::surface::Decimal;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Separator {
    /// Two in a row enclose an empty field.
    Each(char),
    /// Any run of blanks.
    Blanks,
}

impl Separator {
    /// `decimal` is the caller's choice, if there is one.
    pub fn detect(data: &[Line], decimal: Option<Decimal>) -> Separator {
        let most =
            |test: &dyn Fn(&str) -> bool| 2 * data.iter().filter(|line| test(line.text)).count() > data.len();
        if let Some(mark) = [';', '|'].into_iter().find(|&mark| most(&|text| text.contains(mark))) {
            return Separator::Each(mark);
        }
        let quoted = data.iter().any(|line| line.text.contains('"'));
        let commas_separate = |text: &str| {
            let unquoted = || text.split('"').step_by(2);
            let beside_blank = [", ", " ,", ",\t"].iter().any(|pair| text.contains(pair));
            unquoted().any(|part| part.contains(','))
                && (beside_blank || quoted || decimal != Some(Decimal::Comma))
                && (beside_blank || !text.contains('\t') && !has_blank_between_numbers(text))
        };
        if most(&commas_separate) {
            Separator::Each(',')
        } else if most(&|text| text.contains('\t'))
            && !data.iter().any(|line| has_blank_between_numbers(line.text))
        {
            Separator::Each('\t')
        } else {
            Separator::Blanks
        }
    }

    /// A line's fields, without their quotes and padding.
    pub fn fields(self, text: &str) -> impl Iterator<Item = &str> {
        let mut in_quotes = false;
        let separates = move |c: char| {
            in_quotes ^= c == '"';
            !in_quotes && if let Separator::Each(mark) = self { c == mark } else { c.is_whitespace() }
        };
        let fields =
            text.split(separates).filter(move |field| self != Separator::Blanks || !field.is_empty());
        join_no_data(fields.map(|field| field.trim().trim_matches('"').trim()))
    }
}

/// Keeps the two words of `No Data` together where blanks separate fields.
pub(super) fn join_no_data<'a>(words: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    let mut words = words.peekable();
    std::iter::from_fn(move || {
        let word = words.next()?;
        let is_pair = word.eq_ignore_ascii_case("no")
            && words.next_if(|next| next.eq_ignore_ascii_case("data")).is_some();
        Some(if is_pair { "No Data" } else { word })
    })
}

fn has_blank_between_numbers(text: &str) -> bool {
    text.split(['\t', ','])
        .any(|field| field.trim().contains(' ') && !field.trim().eq_ignore_ascii_case("no data"))
}

/// The decimal mark, where the numbers leave no doubt. `named_columns` says that a header confirms the width.
pub(super) fn detect_decimal(
    data: &[Line],
    separator: Separator,
    named_columns: bool,
    notes: &mut Vec<String>,
) -> Parsed<Decimal> {
    let fields = || data.iter().flat_map(|line| separator.fields(line.text).map(move |field| (line, field)));
    let mut grouped = None;
    for (line, field) in fields().filter(|(_, field)| field.contains(',')) {
        match field.split_once('.') {
            Some((whole, _)) if whole.contains(',') => return Ok(Decimal::Point),
            None if is_grouped(field, &[',']) => grouped = grouped.or(Some((line, field))),
            _ => return Ok(Decimal::Comma),
        }
    }
    if data.iter().any(|line| line.text.contains('.')) {
        return Ok(Decimal::Point);
    }
    let doubt = |line: &Line, text: &str, readings: &str| {
        invalid!(
            "line {}: {} may {readings}; say which with --decimal comma or --decimal point",
            line.number,
            quoted(text)
        )
    };
    match grouped {
        // Semicolons are what programs use where the comma is the decimal mark.
        Some((_, field)) if separator == Separator::Each(';') => {
            notes.push(format!(
                "{} was read with a decimal comma; --decimal point makes it thousands",
                quoted(field)
            ));
            Ok(Decimal::Comma)
        }
        Some((line, field)) => Err(doubt(line, field, "have a decimal comma or a thousands separator")),
        None if separator == Separator::Each(',') && !named_columns => {
            let pairs = data.iter().all(|line| separator.fields(line.text).count() == 2);
            let fraction =
                |field: &str| field.len() > 1 && field.starts_with('0') && !field.contains(['e', 'E']);
            match fields().find(|&(_, field)| pairs || fraction(field)) {
                Some((line, _)) => {
                    Err(doubt(line, line.text, "have decimal commas or commas between whole numbers"))
                }
                None => Ok(Decimal::Point),
            }
        }
        None => Ok(Decimal::Point),
    }
}
