use super::*;
use crate::Layout;
use crate::random::Random;

/// Zeros against an image with ones where `wrong(row, column)`.
fn marked(height: usize, width: usize, mut wrong: impl FnMut(usize, usize) -> bool) -> Comparison {
    let shape = Shape::new(height, width, 1);
    let marks = (0..shape.values()).map(|index| u8::from(wrong(index / width, index % width))).collect();
    let zeros = Image::from_vec(shape, vec![0u8; shape.values()]).unwrap();
    Comparison::of_images(&zeros, &Image::from_vec(shape, marks).unwrap(), Tolerance::default()).unwrap()
}

fn blocks(comparison: &Comparison) -> Vec<(Direction, usize)> {
    comparison.alignments.iter().map(|alignment| (alignment.direction, alignment.block)).collect()
}

#[test]
fn counts_sizes_and_signs_across_types_and_layouts() {
    let shape = Shape::new(1, 4, 2);
    let a =
        Image::from_vec(shape, vec![1.0f32, 2.0, 3.0, f32::NAN, 5.0, 6.0, f32::INFINITY, f32::NAN]).unwrap();
    let planes = vec![4.0f64, 3.0, 5.25, f64::INFINITY, 1.0, 4.0, 6.0, f64::NAN];
    let b = Image::from_vec(shape.with_layout(Layout::Planar), planes).unwrap();
    let found = Comparison::of_images(&a, &b, Tolerance::new(0.0, 0.1).unwrap()).unwrap();
    assert_eq!((found.differing, found.signs), (3, Signs { higher: 1, lower: 1, nan: 1 }));
    assert_eq!((found.by_channel, found.mean_size, found.largest_tolerated), (vec![1, 2], 2.0, 0.25));
    assert_eq!(found.largest, Some(Difference { image: 0, row: 0, column: 0, channel: 0, a: 1.0, b: 4.0 }));
    assert_eq!(found.first_runs, [PixelRun { image: 0, row: 0, column: 0, length: 2 }]);
}

#[test]
fn infinity_is_within_no_relative_tolerance() {
    assert!(!Tolerance::new(0.0, 0.5).unwrap().accepts(f64::INFINITY, 1.0));
    assert!(Tolerance::new(-1.0, 0.0).is_err() && Tolerance::new(0.0, f64::NAN).is_err());
}

#[test]
fn block_edges_are_recognised() {
    assert_eq!(blocks(&marked(40, 300, |_, column| (column + 2) % 32 < 4)), [(Direction::Columns, 32)]);
    assert_eq!(blocks(&marked(40, 300, |row, column| column % 60 <= row % 7)), [(Direction::Columns, 60)]);
    assert_eq!(blocks(&marked(40, 300, |_, column| (column + 4) % 32 < 8)), [(Direction::Columns, 32)]);
    let last_rows = marked(200, 50, |row, _| row % 16 == 15);
    assert_eq!((blocks(&last_rows), last_rows.whole_rows), (vec![(Direction::Rows, 16)], 12));
    let warps = marked(90, 301, |row, column| (row * 301 + column) / 32 % 97 == 5);
    assert_eq!(blocks(&warps), [(Direction::Memory, 32)]);
}

#[test]
fn scattered_differences_line_up_with_nothing() {
    let mut random = Random::new(1);
    for rarity in [3, 30, 300, 3000, 10_000] {
        assert_eq!(blocks(&marked(150, 256, |_, _| random.within(0..rarity) == 0)), []);
    }
}

#[test]
fn a_border_rule_shows_as_a_short_reach() {
    let found = marked(64, 64, |row, column| row < 3 || column >= 62);
    assert_eq!((found.border_reach, found.rows, found.whole_rows, found.alignments.len()), (3, 64, 3, 0));
}
