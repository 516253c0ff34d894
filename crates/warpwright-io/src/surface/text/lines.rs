//! Finds the table among a file's lines.

use super::dialect::{Separator, join_no_data};
use super::number;
use super::properties::key_and_value;
use crate::error::{Parsed, ensure, invalid, quoted};
use crate::surface::HeightMapOptions;

/// A line is told from a title by this many of its words.
const WORDS_LOOKED_AT: usize = 16;

#[derive(Debug, Clone, Copy)]
pub(super) struct Line<'a> {
    /// From 1, as an editor shows it.
    pub number: usize,
    pub text: &'a str,
}

/// A file's lines, sorted by what they are.
pub(super) struct Parts<'a> {
    /// The text above the table.
    pub header: Vec<Line<'a>>,
    /// The rows that hold something; at least one.
    pub rows: Vec<Line<'a>>,
    /// The lines in and around the table that hold separators at most.
    pub blanks: Vec<Line<'a>>,
    pub separator: Separator,
    /// The file ends inside the last row, with no line end.
    pub ends_abruptly: bool,
    pub notes: Vec<String>,
}

impl<'a> Parts<'a> {
    pub fn split(text: &'a str, options: &HeightMapOptions) -> Parsed<Parts<'a>> {
        let (mut blanks, lines): (Vec<Line>, Vec<Line>) =
            numbered(text).skip(options.skip_lines).partition(|line| line.text.chars().all(is_padding));
        let start = after_dektak_header(&lines);
        let first = lines[start..].iter().position(is_row).map(|index| start + index);
        let mut first =
            first.ok_or_else(|| invalid!("it holds no rows of numbers, and is in no format that is read"))?;
        let mut last = lines.iter().rposition(is_row).unwrap_or(first);
        let (comments, rows): (Vec<Line>, Vec<Line>) =
            lines[first..=last].iter().partition(|line| is_comment(line));
        let separator = Separator::detect(&rows, options.decimal);

        let [top_width, bottom_width] = [first, last].map(|row| separator.fields(lines[row].text).count());
        first -=
            lines[..first].iter().rev().take_while(|line| is_odd_row(line, separator, top_width)).count();
        last += lines[last + 1..].iter().take_while(|line| is_odd_row(line, separator, bottom_width)).count();
        let (header, closing) = (&lines[..first], &lines[last + 1..]);
        let mut rows: Vec<Line> =
            lines[first..=last].iter().filter(|line| !is_comment(line)).copied().collect();

        let mut notes = Vec::from_iter(note_comments(&comments)?);
        let mut above = header.last().map_or(0, |line| line.number);
        if counts_the_rest(&rows, separator) {
            above = rows.remove(0).number;
            notes.push(format!("line {above} was taken as the table's size, not as heights"));
        }
        if options.text_layout.is_none() {
            check_lone_column(&rows, separator)?;
        }
        notes.extend(closing.first().map(|line| {
            format!("the table ends above line {}, {}; the rest is not read", line.number, quoted(line.text))
        }));
        let below = closing.first().map_or(usize::MAX, |line| line.number);
        blanks.retain(|line| above < line.number && line.number < below);
        let ends_abruptly = text.ends_with(lines[last].text) && closing.is_empty();
        Ok(Parts { header: header.to_vec(), rows, blanks, separator, ends_abruptly, notes })
    }
}

fn numbered(text: &str) -> impl Iterator<Item = Line<'_>> {
    let end = if text.contains('\n') { '\n' } else { '\r' };
    let lines = text.split_terminator(end).map(|line| line.trim_matches(['\r', '\u{feff}', '\u{1a}']));
    lines.zip(1..).map(|(text, number)| Line { number, text })
}

fn is_padding(c: char) -> bool {
    // 1A is the end-of-file mark of DOS.
    c.is_whitespace() || matches!(c, ',' | ';' | '|' | '"' | '\u{feff}' | '\u{1a}')
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    join_no_data(text.split(is_padding).filter(|word| !word.is_empty()))
}

/// A Dektak export lists settings and results, some of them rows of numbers, above a line that announces the data.
fn after_dektak_header(lines: &[Line]) -> usize {
    let is = |line: &Line, titles: [&str; 2]| titles.contains(&line.text.trim_matches(is_padding));
    let has_title = lines.first().is_some_and(|line| is(line, ["Scan Parameters", "Meta Data"]));
    let heads_positions = |line: &Line| line.text.trim_start_matches(is_padding).starts_with("Lateral");
    let announces =
        |pair: &[Line]| is(&pair[0], ["Scan Data", "Data"]) && (has_title || heads_positions(&pair[1]));
    lines.windows(2).position(announces).map_or(0, |index| index + 1)
}

fn is_comment(line: &Line) -> bool {
    let text = line.text.trim_start_matches(is_padding);
    let is_cell = |word: &str| number::is_numeric(word) || number::is_spreadsheet_error(word);
    text.starts_with(['#', '%']) && !words(text).next().is_some_and(is_cell) || text.starts_with("//")
}

/// A row of the table starts with a number, or is nearly all numbers: a slip in it must not turn it into a title.
fn is_row(line: &Line) -> bool {
    let words = || words(line.text).filter(|word| !number::is_hole_sign(word)).take(WORDS_LOOKED_AT);
    let numbers = words().filter(|word| number::is_numeric(word)).count();
    let others = words().count() - numbers;
    let starts_with_number = words().next().is_some_and(number::is_numeric);
    !is_comment(line) && numbers > 0 && numbers >= others * if starts_with_number { 2 } else { 3 }
}

/// Whether a neighbour of the table is one of its rows, although it has too few numbers to look like one.
fn is_odd_row(line: &Line, separator: Separator, width: usize) -> bool {
    if is_comment(line) || separator.fields(line.text).count() != width {
        return false;
    }
    let cells = separator.fields(line.text).filter(|cell| !cell.is_empty());
    let (numbers, others): (Vec<&str>, Vec<&str>) = cells.partition(|cell| number::is_numeric(cell));
    let is_underline = |cell: &str| cell.len() > 2 && cell.chars().all(|c| "-=_:+".contains(c));
    let is_sign = |cell: &&str| {
        number::is_spreadsheet_error(cell) || !cell.contains(char::is_alphanumeric) && !is_underline(cell)
    };
    let all_have_digits = !others.is_empty() && others.iter().all(|cell| cell.contains(char::is_numeric));
    let is_mostly_numbers = 2 * numbers.len() > width || 2 * numbers.len() == width && all_have_digits;
    let has_a_slip = is_mostly_numbers && !line.text.contains([':', '=']);
    let is_all_signs = others.iter().all(is_sign) && numbers.len() + others.len() >= width.min(2);
    let repeats_a_word =
        !numbers.is_empty() && others.len() > 1 && others.iter().all(|word| *word == others[0]);
    has_a_slip || is_all_signs || repeats_a_word
}

fn note_comments(comments: &[Line]) -> Parsed<Option<String>> {
    let starts_channel =
        |line: &&Line| key_and_value(line.text).is_some_and(|(key, _)| key.starts_with("value unit"));
    if let Some(line) = comments.iter().find(starts_channel) {
        return Err(invalid!("line {}: a second channel begins; export one channel to a file", line.number));
    }
    Ok(comments.first().map(|first| {
        format!("comments inside the table were passed over: {}, from line {}", comments.len(), first.number)
    }))
}

/// Stylus instruments put the number of points, and perhaps the length, above a lone column of heights.
fn check_lone_column(rows: &[Line], separator: Separator) -> Parsed<()> {
    /// Below this, a height equals the count by accident.
    const FEWEST: usize = 10;
    if rows.len() < FEWEST || rows.iter().any(|line| separator.fields(line.text).nth(1).is_some()) {
        return Ok(());
    }
    for (index, line) in rows.iter().enumerate().take(3) {
        ensure!(
            line.text.trim().parse() != Ok(rows.len() - index - 1),
            "line {0} may count the points below it, or be a height; \
             say which with --skip-lines {0} or --text-layout matrix",
            line.number
        );
    }
    Ok(())
}

/// Whether the first line only counts what follows: the points, or the rows and columns.
fn counts_the_rest(rows: &[Line], separator: Separator) -> bool {
    let [first, second, ..] = rows else { return false };
    let (height, width) = (rows.len() - 1, separator.fields(second.text).count());
    let counts: Option<Vec<usize>> = words(first.text).take(3).map(|word| word.parse().ok()).collect();
    let fits = match counts.as_deref() {
        Some(&[count]) => count == height,
        Some(&[a, b]) => {
            [a, b] == [height, width] || [b, a] == [height, width] || a.checked_mul(b) == Some(height)
        }
        _ => false,
    };
    fits && separator.fields(first.text).count() < width
}
