//! Cuts text into a header and a rectangle of numbers.

use super::dialect::{Separator, detect_decimal};
use super::header::{Coordinates, Heading, Properties, headings, key_and_value, named_coordinates};
use super::{Line, number};
use crate::error::{Parsed, ensure, invalid, quoted};
use crate::surface::{Decimal, HeightMapOptions, TextLayout};

pub(super) struct Table {
    pub width: usize,
    /// Row by row; an empty field is NaN.
    pub values: Vec<f64>,
    /// The first row begins with an empty field.
    pub empty_corner: bool,
    pub headings: Option<Vec<Heading>>,
    /// The columns that the headings name as such.
    pub coordinates: Option<Coordinates>,
    pub properties: Properties,
}

impl Table {
    pub fn parse(text: &str, options: &HeightMapOptions) -> Parsed<Table> {
        let lines = lines(text, options.skip_lines);
        let (header, data, separator) = split(&lines, options.decimal)?;
        let data = without_counts(&data, separator);
        let (margin, width) = used_columns(data, separator);
        let headings = headings(header, separator, margin + width).map(|mut all| all.split_off(margin));
        let decimal = match options.decimal {
            Some(decimal) => decimal,
            None => detect_decimal(data, separator, headings.is_some())?,
        };
        // Beside named coordinates, other columns may hold anything.
        let coordinates = headings
            .as_deref()
            .and_then(named_coordinates)
            .filter(|_| options.text_layout != Some(TextLayout::Matrix));
        let is_spare =
            |column| coordinates.is_some_and(|(x, y, z)| ![Some(x), y, Some(z)].contains(&Some(column)));
        let mut values = Vec::new();
        for line in data {
            let before = values.len();
            for (column, field) in separator.fields(line.text).skip(margin).take(width).enumerate() {
                let value = number::parse(field, decimal).or_else(|| is_spare(column).then_some(f64::NAN));
                values.push(value.ok_or_else(|| not_a_number(line, field, decimal))?);
            }
            let found = values.len() - before;
            ensure!(found == width, "{}", ragged(data, separator, line, margin + width));
        }
        let empty_corner = separator.fields(data[0].text).nth(margin) == Some("");
        Ok(Table { width, values, empty_corner, headings, coordinates, properties: Properties::new(header) })
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn column(&self, index: usize) -> Vec<f64> {
        self.values.iter().skip(index).step_by(self.width).copied().collect()
    }
}

fn is_padding(c: char) -> bool {
    // 1A is the end-of-file mark of DOS.
    c.is_whitespace() || matches!(c, ',' | ';' | '|' | '"' | '\u{feff}' | '\u{1a}')
}

/// The lines that hold something.
fn lines(text: &str, skip: usize) -> Vec<Line<'_>> {
    let end = if text.contains('\n') { '\n' } else { '\r' };
    let numbered = text.split(end).zip(1..).skip(skip);
    let lines =
        numbered.map(|(text, number)| Line { number, text: text.trim_matches(['\r', '\u{feff}', '\u{1a}']) });
    lines.filter(|line| !line.text.chars().all(is_padding)).collect()
}

fn is_comment(line: &Line) -> bool {
    let text = line.text.trim_start_matches(is_padding);
    // A spreadsheet's errors, such as #N/A and #DIV/0!, are cells.
    let is_cell = |word: &str| number::is_numeric(word) || word.len() > 2 && word.ends_with(['!', '?']);
    text.starts_with(['#', '%']) && !text.split(is_padding).next().is_some_and(is_cell)
        || text.starts_with("//")
}

/// A row of the table starts with a number, or is nearly all numbers: a slip in it must not turn it into a title.
fn is_row(line: &Line) -> bool {
    let words = || line.text.split(is_padding).filter(|word| !word.is_empty()).take(16);
    let numbers = words().filter(|word| number::is_numeric(word) || matches!(*word, "No" | "Data")).count();
    let others = words().count() - numbers;
    let starts_with_number = words().next().is_some_and(number::is_numeric);
    !is_comment(line) && (others == 0 || numbers >= 3 * others || starts_with_number && numbers >= 2 * others)
}

/// The header, the table's rows and their separator. Text below the last row is dropped.
fn split<'a>(
    lines: &'a [Line<'a>],
    decimal: Option<Decimal>,
) -> Parsed<(&'a [Line<'a>], Vec<Line<'a>>, Separator)> {
    let first = lines.iter().position(is_row);
    let first =
        first.ok_or_else(|| invalid!("it holds no rows of numbers, and is in no format that is read"))?;
    let last = lines.iter().rposition(is_row).unwrap_or(first);
    let (comments, data): (Vec<Line>, Vec<Line>) =
        lines[first..=last].iter().partition(|line| is_comment(line));
    let starts_channel =
        |line: &&Line| key_and_value(line.text).is_some_and(|(key, _)| key.starts_with("value unit"));
    if let Some(line) = comments.iter().find(starts_channel) {
        return Err(invalid!("line {}: a second channel begins; export one channel to a file", line.number));
    }
    let separator = Separator::detect(&data, decimal);
    // A neighbour of the table's width with numbers in most fields is a row with a slip, which is then reported.
    let is_slip = |line: &&Line| {
        let fields = || separator.fields(line.text);
        let numbers = fields().filter(|field| !field.is_empty() && number::is_numeric(field)).count();
        let width = separator.fields(data[0].text).count();
        !is_comment(line)
            && !line.text.contains([':', '='])
            && fields().count() == width
            && 2 * numbers > width
    };
    let (above, below) = (lines[..first].last().filter(is_slip), lines.get(last + 1).filter(is_slip));
    Ok((&lines[..first], above.into_iter().chain(&data).chain(below).copied().collect(), separator))
}

/// Drops a first line that only counts what follows: the points, or the rows and columns.
fn without_counts<'a>(data: &'a [Line<'a>], separator: Separator) -> &'a [Line<'a>] {
    let [first, rest @ ..] = data else { return data };
    let Some(width) = rest.first().map(|line| separator.fields(line.text).count()) else { return data };
    let words: Vec<&str> = first.text.split(is_padding).filter(|word| !word.is_empty()).take(3).collect();
    let counts: Vec<usize> = words.iter().map_while(|word| word.parse().ok()).collect();
    let rows = rest.len();
    let fits = match counts[..] {
        [count] => count == rows,
        [a, b] => [a, b] == [rows, width] || [b, a] == [rows, width] || a.checked_mul(b) == Some(rows),
        _ => false,
    };
    if fits && counts.len() == words.len() && separator.fields(first.text).count() < width {
        rest
    } else {
        data
    }
}

/// The number of columns that are empty throughout on the left, and the number in use after them.
fn used_columns(data: &[Line], separator: Separator) -> (usize, usize) {
    let (mut first, mut last) = (usize::MAX, 0);
    for line in data {
        for (index, _) in separator.fields(line.text).enumerate().filter(|(_, field)| !field.is_empty()) {
            (first, last) = (first.min(index), last.max(index));
        }
    }
    let first = first.min(last);
    (first, last - first + 1)
}

fn not_a_number(line: &Line, field: &str, decimal: Decimal) -> crate::Cause {
    let mark = if decimal == Decimal::Comma { " with a decimal comma, as the others have" } else { "" };
    invalid!(
        "line {}: {} is not a number{mark}; if the table starts further down, use --skip-lines",
        line.number,
        quoted(field)
    )
}

/// Names a short line and a full one, since either may be the odd one out.
fn ragged(data: &[Line], separator: Separator, short: &Line, width: usize) -> String {
    let count = |line: &Line| separator.fields(line.text).count();
    let wide = data.iter().find(|line| count(line) >= width).unwrap_or(short);
    let mut pair = [short, wide];
    pair.sort_by_key(|line| line.number);
    let [a, b] = pair.map(|line| format!("line {} has {} fields", line.number, count(line)));
    format!("{a}, but {b}: the file is cut short, mixes separators, or needs --skip-lines to pass its header")
}
