//! An RGB picture to draw on. The font is compiled in, so that pictures look the same on every machine.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

pub type Color = [u8; 3];

pub const INK: Color = [35, 35, 40];
pub const PAPER: Color = [255; 3];

const FONT: RasterHeight = RasterHeight::Size20;
pub const LINE_HEIGHT: i32 = FONT.val() as i32;
const LETTER_WIDTH: i32 = get_raster_width(FontWeight::Regular, FONT) as i32;

#[derive(Debug, Clone, Copy)]
pub struct Rect {
    pub left: i32,
    pub top: i32,
    pub width: i32,
    pub height: i32,
}

impl Rect {
    pub fn right(self) -> i32 {
        self.left + self.width
    }

    pub fn bottom(self) -> i32 {
        self.top + self.height
    }
}

/// Which part of a text lies at its x.
#[derive(Debug, Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

pub struct Canvas {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<Color>,
}

pub fn text_width(text: &str) -> i32 {
    text.chars().count() as i32 * LETTER_WIDTH
}

pub fn mix(from: Color, to: Color, share: f64) -> Color {
    std::array::from_fn(|i| (f64::from(from[i]) * (1.0 - share) + f64::from(to[i]) * share).round() as u8)
}

impl Canvas {
    pub fn new(width: i32, height: i32) -> Canvas {
        let (width, height) = (width as usize, height as usize);
        Canvas { width, height, pixels: vec![PAPER; width * height] }
    }

    fn blend(&mut self, x: i32, y: i32, color: Color, coverage: f64) {
        if (0..self.width as i32).contains(&x) && (0..self.height as i32).contains(&y) {
            let pixel = &mut self.pixels[y as usize * self.width + x as usize];
            *pixel = mix(*pixel, color, coverage);
        }
    }

    /// Colours each pixel of `area` by its position in it.
    pub fn paint(&mut self, area: Rect, color: impl Fn(i32, i32) -> Color) {
        for y in 0..area.height {
            for x in 0..area.width {
                self.blend(area.left + x, area.top + y, color(x, y), 1.0);
            }
        }
    }

    pub fn fill(&mut self, left: i32, top: i32, width: i32, height: i32, color: Color) {
        self.paint(Rect { left, top, width, height }, |_, _| color);
    }

    /// A line just outside `area`.
    pub fn frame(&mut self, area: Rect) {
        for y in [area.top - 1, area.bottom()] {
            self.fill(area.left - 1, y, area.width + 2, 1, INK);
        }
        for x in [area.left - 1, area.right()] {
            self.fill(x, area.top, 1, area.height, INK);
        }
    }

    /// A smooth line between pixel centres.
    pub fn line(&mut self, (x0, y0): (f64, f64), (x1, y1): (f64, f64), thickness: f64, color: Color) {
        let (dx, dy) = (x1 - x0, y1 - y0);
        let reach = thickness / 2.0 + 0.5;
        let span = |a: f64, b: f64| (a.min(b) - reach) as i32..=(a.max(b) + reach) as i32;
        for y in span(y0, y1) {
            for x in span(x0, x1) {
                let (px, py) = (f64::from(x) - x0, f64::from(y) - y0);
                let along = ((px * dx + py * dy) / (dx * dx + dy * dy).max(1e-12)).clamp(0.0, 1.0);
                let distance = (px - along * dx).hypot(py - along * dy);
                if distance < reach {
                    self.blend(x, y, color, (reach - distance).min(1.0));
                }
            }
        }
    }

    pub fn text(&mut self, x: i32, top: i32, anchor: Anchor, text: &str, color: Color) {
        let left = match anchor {
            Anchor::Start => x,
            Anchor::Middle => x - text_width(text) / 2,
            Anchor::End => x - text_width(text),
        };
        self.letters(text, color, |across, down| (left + across, top + down));
    }

    /// Text that reads upwards, centred on `y`.
    pub fn upright_text(&mut self, left: i32, y: i32, text: &str) {
        let bottom = y + text_width(text) / 2;
        self.letters(text, INK, |across, down| (left + down, bottom - across));
    }

    fn letters(&mut self, text: &str, color: Color, place: impl Fn(i32, i32) -> (i32, i32)) {
        let glyph = |letter| get_raster(letter, FontWeight::Regular, FONT);
        for (letter, index) in text.chars().filter_map(|letter| glyph(letter).or(glyph('?'))).zip(0..) {
            for (row, down) in letter.rows().zip(0..) {
                for (&ink, across) in row.iter().zip(index * LETTER_WIDTH..) {
                    let (x, y) = place(across, down);
                    self.blend(x, y, color, f64::from(ink) / 255.0);
                }
            }
        }
    }
}
