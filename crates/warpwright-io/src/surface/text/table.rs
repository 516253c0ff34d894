//! Turns the table's lines into a rectangle of numbers.

use std::ops::Range;

use super::dialect::{Separator, detect_decimal};
use super::headings::{Heading, headings};
use super::lines::{Line, Parts};
use super::number;
use super::points::Columns;
use super::properties::Properties;
use crate::error::{Cause, Parsed, ensure, invalid, quoted};
use crate::limits;
use crate::surface::{Decimal, HeightMapOptions, TextLayout};

/// The rows and the span of columns that hold something, without row labels.
pub(super) struct Table {
    pub width: usize,
    /// Row by row; an empty field is NaN.
    pub values: Vec<f64>,
    /// The line of the first row.
    pub first_line: usize,
    /// The first row begins with an empty field.
    pub empty_corner: bool,
    pub empties: Empties,
    pub headings: Option<Vec<Heading>>,
    /// What the columns are, if the headings say.
    pub columns: Option<Columns>,
    pub properties: Properties,
    pub notes: Vec<String>,
}

/// What holds nothing, in and around a table. Points do without it, but in a matrix it may be holes.
pub(super) struct Empties {
    /// For each row of empty cells, the number of the table's rows above it.
    pub rows: Vec<usize>,
    /// The same for each line between rows that has no cells.
    pub lines: Vec<usize>,
    /// Columns of empty cells on the left, and on the right.
    pub left: usize,
    pub right: usize,
    /// A cell inside the table is empty too, or an empty column has a heading.
    pub are_cells: bool,
    pub separator: Separator,
    /// A title is filled up with empty cells, as spreadsheets do.
    pub padded_title: bool,
}

impl Table {
    pub fn parse(text: &str, options: &HeightMapOptions) -> Parsed<Table> {
        let mut parts = Parts::split(text, options)?;
        let mut notes = std::mem::take(&mut parts.notes);
        let (rows, separator) = (&parts.rows[..], parts.separator);
        let mut span = used_columns(rows, separator);
        let mut empties = Empties::around(&parts, &span);
        let over_empties = headings(&parts.header, separator, span.end + empties.right);
        empties.are_cells =
            over_empties.iter().flatten().skip(span.end).any(|heading| !heading.text.is_empty());
        // A coordinate or a height that has a heading and no values must not pass its part to another column.
        if let Some(last) = over_empties.as_deref().and_then(Columns::named).map(Columns::last) {
            span.end = span.end.max(last + 1);
        }
        let mut headings = over_empties
            .or_else(|| headings(&parts.header, separator, span.end))
            .map(|all| all[span.clone()].to_vec());
        if has_labels(&parts, headings.as_deref(), span.len(), options) {
            ensure!(span.len() > 1, "it has no column beside its labels");
            span.start += 1;
            // R's `write.table` puts no heading over the labels.
            headings = match headings {
                Some(mut all) => Some(all.split_off(1)),
                None => super::headings::headings(&parts.header, separator, span.len()),
            };
            notes.extend(options.text_layout.is_none().then(|| {
                "its first column was taken as row labels; --text-layout matrix reads it as heights"
                    .to_owned()
            }));
        }
        let decimal = match options.decimal {
            Some(decimal) => decimal,
            None => detect_decimal(rows, separator, headings.is_some(), &mut notes)?,
        };
        let columns = match options.text_layout {
            None | Some(TextLayout::Xyz | TextLayout::Profile) => {
                headings.as_deref().and_then(Columns::named)
            }
            _ => None,
        };

        let (mut values, mut signs) = (Vec::new(), 0);
        for line in rows {
            let before = values.len();
            for (column, field) in separator.fields(line.text).skip(span.start).take(span.len()).enumerate() {
                let is_corner = values.is_empty();
                let may_be_text = columns.is_some_and(|columns| !columns.uses(column))
                    || is_corner && options.text_layout == Some(TextLayout::Axes);
                values.push(match number::parse(field, decimal) {
                    Some(value) => value,
                    None if may_be_text => f64::NAN,
                    None if number::is_hole_sign(field) => {
                        signs += 1;
                        f64::NAN
                    }
                    None => return Err(not_a_number(line, field, decimal, column, is_corner)),
                });
                empties.are_cells |= field.is_empty();
            }
            ensure!(values.len() - before == span.len(), "{}", ragged(rows, separator, line, span.end));
            limits::points(1, values.len())?;
        }
        notes.extend((signs > 0).then(|| format!("cells with - or ? count as holes: {signs}")));
        notes.extend(note_cut(&parts));
        Ok(Table {
            width: span.len(),
            values,
            first_line: rows[0].number,
            empty_corner: separator.fields(rows[0].text).nth(span.start) == Some(""),
            empties,
            headings,
            columns,
            properties: Properties::new(&parts.header, decimal),
            notes,
        })
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.values[index * self.width..][..self.width]
    }

    pub fn column(&self, index: usize) -> Vec<f64> {
        self.values.iter().skip(index).step_by(self.width).copied().collect()
    }
}

impl Empties {
    fn around(parts: &Parts, span: &Range<usize>) -> Empties {
        let separator = parts.separator;
        let cells = |line: &Line| separator.fields(line.text).count();
        let place = |line: &Line| parts.rows.partition_point(|row| row.number < line.number);
        let (rows, lines): (Vec<&Line>, Vec<&Line>) =
            parts.blanks.iter().partition(|line| cells(line) >= span.end);
        let is_padded =
            |line: &Line| cells(line) >= span.end && separator.fields(line.text).last() == Some("");
        Empties {
            rows: rows.into_iter().map(place).collect(),
            lines: lines
                .into_iter()
                .map(place)
                .filter(|above| (1..parts.rows.len()).contains(above))
                .collect(),
            left: span.start,
            right: parts.rows.iter().map(cells).min().unwrap_or(0).saturating_sub(span.end),
            are_cells: false,
            separator,
            padded_title: parts.header.iter().any(is_padded),
        }
    }
}

/// From the first column that holds something to the last.
fn used_columns(rows: &[Line], separator: Separator) -> Range<usize> {
    let (mut first, mut last) = (usize::MAX, 0);
    for line in rows {
        for (index, _) in separator.fields(line.text).enumerate().filter(|(_, field)| !field.is_empty()) {
            (first, last) = (first.min(index), last.max(index));
        }
    }
    first.min(last)..last + 1
}

/// R and pandas leave the heading over their row labels empty, and R quotes the labels and nothing else.
fn has_labels(parts: &Parts, headings: Option<&[Heading]>, width: usize, options: &HeightMapOptions) -> bool {
    let only_first_is_empty =
        |all: &[Heading]| all.iter().rposition(|heading| heading.text.is_empty()) == Some(0);
    let quotes_only_first = |line: &Line| {
        let label = line.text.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        // A number is quoted for its comma.
        label.is_some_and(|(label, rest)| !label.contains(',') && !rest.contains('"'))
    };
    match options.text_layout {
        None => {
            width > 2
                && (headings.is_some_and(only_first_is_empty) || parts.rows.iter().all(quotes_only_first))
        }
        Some(layout) => layout == TextLayout::Labelled,
    }
}

/// Without a line end, only a fixed number of digits shows that the last number is whole.
fn note_cut(parts: &Parts) -> Option<String> {
    /// So many numbers that end alike are no accident.
    const COMPARED: usize = 8;
    let mut endings = parts.rows.iter().rev().filter_map(|line| parts.separator.fields(line.text).last());
    let last = endings.next().filter(|_| parts.ends_abruptly)?;
    let fraction = |field: &str| field.rfind(['.', ',']).map(|mark| field.len() - mark);
    let mut above = endings.take(COMPARED).peekable();
    let is_whole = above.peek().is_some()
        && above
            .all(|field| fraction(field) == fraction(last) && (fraction(last).is_some() || field.is_empty()));
    (!is_whole)
        .then(|| format!("its last line has no end, so its last value, {}, may be cut short", quoted(last)))
}

fn not_a_number(line: &Line, field: &str, decimal: Decimal, column: usize, is_corner: bool) -> Cause {
    let mark = if decimal == Decimal::Comma { " with a decimal comma, as the others have" } else { "" };
    let layout = match column {
        0 if is_corner => {
            ", --text-layout axes if this is the corner of axes, or labelled if rows have labels"
        }
        0 => ", or --text-layout labelled if rows have labels",
        _ => "",
    };
    invalid!(
        "line {}: {} is not a number{mark}; write NaN for a hole, \
         or use --skip-lines if the table starts further down{layout}",
        line.number,
        quoted(field)
    )
}

/// Names a short line and a full one, since either may be the odd one out.
fn ragged(rows: &[Line], separator: Separator, short: &Line, width: usize) -> String {
    let count = |line: &Line| separator.fields(line.text).count();
    let wide = rows.iter().find(|line| count(line) >= width).unwrap_or(short);
    let mut pair = [short, wide];
    pair.sort_by_key(|line| line.number);
    let [a, b] = pair.map(|line| format!("line {} has {} fields", line.number, count(line)));
    format!("{a}, but {b}: the file is cut short, mixes separators, or needs --skip-lines to pass its header")
}
