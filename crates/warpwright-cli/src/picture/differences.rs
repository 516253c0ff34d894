//! The picture of where two results differ.

use warpwright::Shape;
use warpwright::compare::{Comparison, Signs};

use super::axis::{Axis, BELOW, BESIDE, Measure};
use super::canvas::{Anchor, Canvas, Color, INK, LINE_HEIGHT, Rect, text_width};

/// Twice the most cells, so that a lone wrong pixel is a visible dot.
const SIDE: i32 = 1024;
const SAME: Color = [246, 246, 244];
const KEY: [(&str, Color); 4] = [
    ("B higher", [210, 45, 35]),
    ("B lower", [30, 90, 200]),
    ("both", [125, 40, 150]),
    ("NaN in one", [0, 0, 0]),
];

pub fn differences(comparison: &Comparison, shape: Shape) -> Canvas {
    let map = &comparison.map;
    let longer = shape.height.max(shape.width);
    // No smaller than the grid of cells, so that none is lost.
    let side = |pixels: usize, cells: usize| (pixels * SIDE as usize / longer).max(cells).max(64) as i32;
    let (width, height) = (side(shape.width, map.columns), side(shape.height, map.rows));
    let panel = Rect { left: BESIDE + (SIDE - width) / 2, top: 3 * LINE_HEIGHT + 10, width, height };
    let mut canvas = Canvas::new(BESIDE + SIDE + 40, panel.bottom() + BELOW + 8);

    let title = format!("{} of {} values differ", comparison.differing, comparison.values);
    canvas.text(BESIDE, 8, Anchor::Start, &title, INK);
    let mut left = BESIDE;
    for (label, color) in KEY {
        canvas.fill(left, 2 * LINE_HEIGHT, 14, 14, color);
        canvas.text(left + 20, 2 * LINE_HEIGHT - 4, Anchor::Start, label, INK);
        left += text_width(label) + 50;
    }
    canvas.paint(panel, |x, y| {
        let (row, column) =
            (y as usize * map.rows / height as usize, x as usize * map.columns / width as usize);
        match map.cells[row * map.columns + column] {
            Signs { nan: 1.., .. } => KEY[3].1,
            Signs { higher: 1.., lower: 1.., .. } => KEY[2].1,
            Signs { lower: 1.., .. } => KEY[1].1,
            Signs { higher: 1.., .. } => KEY[0].1,
            _ => SAME,
        }
    });
    canvas.frame(panel);
    Axis::new("column", 0.0, shape.width as f64, Measure::Pixels).draw_below(&mut canvas, panel);
    Axis::new("row", 0.0, shape.height as f64, Measure::Pixels).draw_beside(&mut canvas, panel);
    canvas
}
