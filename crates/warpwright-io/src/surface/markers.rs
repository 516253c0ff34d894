//! Numbers that programs write where nothing was measured, in formats that define no such number.

use super::scan::Scan;

/// No length comes near this in any unit. Markers such as 1e37 and Surfer's 1.70141e38 lie above it.
const BEYOND_ANY_HEIGHT: f64 = 1e30;
/// An extreme is suspect if it lies this many times the range of the other heights away from them.
const FAR: f64 = 10.0;

/// Turns numbers that cannot be heights into holes.
pub(super) fn make_holes(scan: &mut Scan) {
    let mut markers = scan.heights.iter_mut().filter(|z| z.is_finite() && z.abs() >= BEYOND_ANY_HEIGHT);
    let Some(first) = markers.next().map(|z| std::mem::replace(z, f64::NAN)) else { return };
    let count = 1 + markers.map(|z| *z = f64::NAN).count();
    scan.notes.push(format!(
        "{count} of its values, such as {first:e}, are too large for heights and count as holes; \
         --no-data names a marker"
    ));
}

/// Points to `--no-data` if the lowest or the highest value looks like a marker.
pub(super) fn note_suspects(scan: &mut Scan) {
    let (lowest, highest) = range(scan.heights.iter().copied());
    let suspects: Vec<f64> = [lowest, highest].into_iter().filter(|&z| looks_like_marker(z)).collect();
    if suspects.is_empty() {
        return;
    }
    let (low, high) = range(scan.heights.iter().copied().filter(|z| !suspects.contains(z)));
    for suspect in suspects {
        let distance = (low - suspect).max(suspect - high);
        if suspect.abs() >= BEYOND_ANY_HEIGHT || high > low && distance > FAR * (high - low) {
            let value = if suspect.abs() < 1e9 { suspect.to_string() } else { format!("{suspect:e}") };
            scan.notes.push(format!(
                "the value {value} lies far from all others, and counts as a height; \
                 if it marks holes, give --no-data {value}"
            ));
        }
    }
}

/// The least and the greatest finite value.
fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), z: f64| (low.min(z), high.max(z));
    values.filter(|z| z.is_finite()).fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}

/// A huge number, a row of nines, a power of ten, or an end of a 16-bit range.
fn looks_like_marker(value: f64) -> bool {
    let size = value.abs();
    let nines = size >= 99.0 && size.trunc().to_string().bytes().all(|digit| digit == b'9');
    size.is_finite()
        && (size >= 1e6 || nines || [1e3, 1e4, 1e5, 32_767.0, 32_768.0, 65_535.0].contains(&size))
}
