//! Numbers as instruments and spreadsheets spell them.

use crate::surface::Decimal;

const HOLE_WORDS: [&str; 16] = [
    "bad",
    "na",
    "n/a",
    "#n/a",
    "#nv",
    "#num!",
    "null",
    "none",
    "nodata",
    "no data",
    "invalid",
    "nan(ind)",
    "-nan(ind)",
    "***",
    "--",
    "---",
];

/// The value of a field. An empty one, or a word for a missing point, is NaN.
pub(super) fn parse(field: &str, decimal: Decimal) -> Option<f64> {
    if (decimal == Decimal::Point || !field.contains('.'))
        && let Ok(value) = field.parse()
    {
        return Some(value);
    }
    if is_hole(field) {
        return Some(f64::NAN);
    }
    let (mark, group) = match decimal {
        Decimal::Point => ('.', ','),
        Decimal::Comma => (',', '.'),
    };
    let (whole, fraction) = field.split_once(mark).unwrap_or((field, ""));
    let groups = [group, '\'', '’', ' ', '\u{a0}', '\u{202f}'];
    if whole.contains(groups) && !is_grouped(whole, &groups) {
        return None;
    }
    let plain = |c| match c {
        '−' => '-',
        // Fortran's double-precision exponent.
        'd' | 'D' => 'e',
        c => c,
    };
    let point = field.contains(mark).then_some('.');
    let digits = whole.chars().filter(|c| !groups.contains(c)).chain(point).chain(fraction.chars());
    digits.map(plain).collect::<String>().parse().ok()
}

fn is_hole(field: &str) -> bool {
    // Microsoft's C library prints 1.#QNAN, -1.#IND and 1.#INF.
    field.is_empty()
        || HOLE_WORDS.iter().any(|word| field.eq_ignore_ascii_case(word))
        || field.trim_start_matches('-').starts_with("1.#")
}

/// Signs that stand for a hole in a table, and for anything in a title.
pub(super) fn is_hole_sign(field: &str) -> bool {
    matches!(field, "-" | "?" | "–" | "—" | "−")
}

/// `#VALUE!`, `#DIV/0!`, `#NAME?`, and the same in other languages.
pub(super) fn is_spreadsheet_error(field: &str) -> bool {
    field.len() > 2 && field.starts_with('#') && field.ends_with(['!', '?'])
}

/// Whether digits are set in thousands, as in `1,234` or `-12.345.678`.
pub(super) fn is_grouped(whole: &str, marks: &[char]) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.trim_start_matches(['-', '+', '−']).split(marks);
    let first = groups.next().unwrap_or_default();
    matches!(first.len(), 1..=3)
        && digits(first)
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3 && digits(group))
}

/// Whether a word is a number or a hole in any spelling.
pub(super) fn is_numeric(word: &str) -> bool {
    parse(word, Decimal::Point).or_else(|| parse(word, Decimal::Comma)).is_some()
}
