//! A part of a height map, as people type it: `468um:733um`, or `0px:200px,1mm:`.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use super::HeightMap;
use crate::error::quoted;
use crate::length::{Length, LengthError, Spacing};

/// A range along x, and perhaps one along y, each as `FROM:TO`. Positions count from the first point and go to
/// the nearest one. The point at `TO` is left out, and an empty end is the field's own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Crop {
    x: Span,
    y: Option<Span>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Span {
    from: Option<Length>,
    to: Option<Length>,
}

impl FromStr for Crop {
    type Err = LengthError;

    fn from_str(text: &str) -> Result<Self, LengthError> {
        let span = |part: &str| match part.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            [from, to] => {
                // A length is above zero, and zero is the start in any unit.
                let is_start =
                    from.is_empty() || from.trim_end_matches(char::is_alphabetic).trim().parse() == Ok(0.0);
                let from = (!is_start).then(|| from.parse()).transpose()?;
                Ok(Span { from, to: (!to.is_empty()).then(|| to.parse()).transpose()? })
            }
            _ => Err(LengthError(format!(
                "{} is not a crop; write FROM:TO along x, then along y, as in 0.1mm:0.9mm,0px:200px",
                quoted(text)
            ))),
        };
        match text.split_once(',') {
            Some((x, y)) => Ok(Crop { x: span(x)?, y: Some(span(y)?) }),
            None => Ok(Crop { x: span(text)?, y: None }),
        }
    }
}

impl fmt::Display for Crop {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |end: Option<Length>| end.map(|length| format!("{length:.12}")).unwrap_or_default();
        let spans = [Some(self.x), self.y].into_iter().flatten();
        let spans: Vec<String> = spans.map(|span| format!("{}:{}", end(span.from), end(span.to))).collect();
        formatter.write_str(&spans.join(", "))
    }
}

impl Crop {
    /// The rows and the columns that are kept of so many, which are `spacing` metres apart if that is known.
    /// A single range applies along a profile, whichever way that runs.
    pub fn ranges(
        &self,
        rows: usize,
        columns: usize,
        spacing: Option<Spacing>,
    ) -> Result<[Range<usize>; 2], LengthError> {
        let (x, y) = match self.y {
            None if columns == 1 => (Span::default(), self.x),
            y => (self.x, y.unwrap_or_default()),
        };
        let columns = x.points("x", columns, spacing.map(|spacing| spacing.x))?;
        Ok([y.points("y", rows, spacing.map(|spacing| spacing.y))?, columns])
    }
}

impl Span {
    fn points(self, axis: &str, count: usize, step: Option<f64>) -> Result<Range<usize>, LengthError> {
        let point = |position: Length| {
            let (point, end) = match (position, step) {
                (Length::Pixels(pixels), _) => (pixels, Length::Pixels(count as f64)),
                (Length::Metres(metres), Some(step)) => (metres / step, Length::Metres(count as f64 * step)),
                (Length::Metres(_), None) => {
                    return Err(format!("{position} needs a true spacing; give one, or use px"));
                }
            };
            let inside = Some(point.round() as usize).filter(|&point| point <= count);
            inside.ok_or_else(|| {
                format!("{position:.7} lies outside the field, which ends at {axis} = {end:.7}")
            })
        };
        let range = self.from.map_or(Ok(0), point).map_err(LengthError)?
            ..self.to.map_or(Ok(count), point).map_err(LengthError)?;
        if range.is_empty() {
            return Err(LengthError(format!("it holds no point along {axis}; FROM must lie before TO")));
        }
        Ok(range)
    }
}

impl HeightMap {
    /// A copy of a part of the map, with its notes.
    pub fn cropped(&self, crop: &Crop) -> Result<HeightMap, LengthError> {
        let (shape, spacing) = (self.heights.shape(), self.spacing.filter(|_| self.spacing_in_metres));
        let [rows, columns] = crop.ranges(shape.height, shape.width, spacing)?;
        let heights = self.heights.crop(rows, columns).and_then(|part| part.to_host());
        let heights = heights.map_err(|error| LengthError(error.to_string()))?;
        Ok(HeightMap { notes: self.notes.clone(), ..self.with_heights(heights) })
    }
}
