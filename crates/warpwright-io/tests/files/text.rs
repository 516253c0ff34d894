//! Text as people save it gives the clean file's result, or a message that names the doubt.

use proptest::prelude::*;
use warpwright_io::{Decimal, TextLayout};

use crate::*;

const MATRIX: [f64; 8] = [1.5, -2.25, 3e-8, 4.0, 5.5, HOLE, 7.0, 1234.5];
const CLEAN: &str = "1.5\t-2.25\t3e-008\t4\n5.5\tNaN\t7\t1234.5\n";

#[test]
fn every_spelling_of_a_matrix_reads_alike() {
    let commas = CLEAN.replace('.', ",");
    let mut texts = vec![
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        format!("Scan 3 of 12\n2024-05-01\n\n{CLEAN}\nEnd of data\n"),
        format!("2 4\n{CLEAN}"),
        format!("sep=;\nMy scan;;;\n;;;\n{};;;\n", commas.replace('\t', ";")),
        CLEAN.replace('\n', "\t\n\n"),
        CLEAN.replace("1234.5", "1,234.5").replace('-', "−"),
        commas.replace("1234,5", "1.234,5"),
        commas.replace('\t', " "),
        format!("\"{}\"", commas.trim().replace('\t', "\",\"").replace('\n', "\"\n\"")),
        ",0,1,2,3\n0,1.5,-2.25,3e-8,4\n1,5.5,,7,1234.5".to_owned(),
    ];
    texts.extend(
        [" ", "   ", ",", ", ", ";", "|", " \t", ",\t"].map(|separator| CLEAN.replace('\t', separator)),
    );
    texts.extend(
        ["", "Bad", "BAD", "-nan", "#N/A", "-1.#IND", "No Data", "inf"]
            .map(|hole| CLEAN.replace("NaN", hole)),
    );
    for text in texts {
        let map = read("a.txt", &text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_heights(&map, 4, &MATRIX, 1.0);
    }
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_heights(&read("a.txt", utf16).unwrap(), 4, &MATRIX, 1.0);
}

#[test]
fn a_gwyddion_header_gives_units_in_any_language() {
    for header in [
        "# Channel: Z\n# Width: 8.0 µm\n# Height: 10000 nm\n# Value units: nm\n".as_bytes(),
        "# Kanal: Z\n# Breite: 8,0 µm\n# Höhe: 10 µm\n# Werteinheit: nm\n".as_bytes(),
        b"# Width: 8 \xb5m\n# Height: 10 \xb5m\n# Value units: nm\n",
    ] {
        let map = read("a.txt", [header, CLEAN.as_bytes()].concat()).unwrap();
        assert_heights(&map, 4, &MATRIX, 1e-9);
        assert_spacing(&map, 2e-6, 5e-6);
    }
}

#[test]
fn column_headings_give_order_and_units() {
    for text in [
        "X [mm]  Y[mm]  Z (µm)\n0 0 1\n2 0 2\n0 5 3\n2 5 4\n",
        "x;y;z\nmm;mm;um\n0;0;1\n2;0;2\n0;5;3\n2;5;4\n",
        "id,z_um,y in mm,x/mm\nA1,1,0,0\nA2,2,0,2\nB1,3,5,0\nB2,4,5,2\n",
    ] {
        let map = read("a.xyz", text).unwrap();
        assert_heights(&map, 2, &[1.0, 2.0, 3.0, 4.0], 1e-6);
        assert_spacing(&map, 2e-3, 5e-3);
    }
}

#[test]
fn a_profile_is_one_row() {
    let map = read("a.csv", "0.0,7\n0.5,8\n1.5,9\n").unwrap();
    assert_heights(&map, 4, &[7.0, 8.0, HOLE, 9.0], 1.0);
    assert_spacing(&map, 0.5, 0.5);
    assert!(!map.spacing_in_metres);
    assert_heights(&read("a.txt", "7\n8\n9\n").unwrap(), 3, &[7.0, 8.0, 9.0], 1.0);
}

#[test]
fn coarsely_rounded_positions_make_no_holes() {
    let text: String = (3..400).map(|index| format!("{:.1} 7\n", f64::from(index) * 0.1563)).collect();
    let map = read("a.txt", text).unwrap();
    assert_heights(&map, 397, &[7.0; 397], 1.0);
    assert!((map.spacing.unwrap().x - 0.1563).abs() < 1e-4);
}

#[test]
fn doubts_are_named_and_options_settle_them() {
    let narrow = "1.1 5.2 3.0\n0.3 2.9 1.4\n7.7 0.1 2.2\n";
    assert_refused(read("a.txt", narrow), "--text-layout matrix");
    let map = read_with("a.txt", narrow, |options| options.text_layout = Some(TextLayout::Matrix)).unwrap();
    assert_eq!(map.heights.shape().width, 3);

    for (text, decimal, expected) in [
        ("1,234\t2,345\n", Decimal::Comma, [1.234, 2.345]),
        ("1,234\t2,345\n", Decimal::Point, [1234.0, 2345.0]),
        ("1,5\n2,25\n", Decimal::Comma, [1.5, 2.25]),
    ] {
        assert_refused(read("a.txt", text), "--decimal");
        assert_heights(
            &read_with("a.txt", text, |options| options.decimal = Some(decimal)).unwrap(),
            2,
            &expected,
            1.0,
        );
    }
    assert_refused(read("a.txt", "0,09,0,00,246,13\n0,18,0,00,246,28\n"), "decimal commas");
    assert_refused(read("a.txt", "0 0 1 9\n1 0 2 9\n0 1 3 9\n1 1 4 9\n"), "--text-layout xyz");
    assert_refused(read("a.txt", "nan 0 2 4\n1 1 2 3\n2 4 5 6\n"), "--text-layout axes");
}

#[test]
fn slips_are_reported_with_their_line() {
    assert_refused(read("a.txt", "1 2 3 4\n\n5 6 7\n"), "line 3 has 3 fields");
    assert_refused(read("a.txt", "1 2 3 4\n5 6 x7 8\n1 2 3 4\n"), "line 2: \"x7\"");
    assert_refused(read("a.txt", "#DIV/0!,2,3,4\n5,6,7,8\n"), "line 1: \"#DIV/0!\"");
    assert_refused(read("a.xyz", "about 0,0,1.5\n1,0,2.5\n0,1,3.5\n1,1,4.5\n"), "line 1: \"about 0\"");
    assert_refused(read("a.txt", "l 2 3 4\n5 6 7 8\n"), "line 1: \"l\"");
    assert_refused(read("a.txt", "1,5;2;3;4\n0.5;6;7;8\n"), "line 2: \"0.5\"");
    assert_refused(read("a.xyz", "0 0 1\n1 0 2\n0 1 3\n1 1 4\n1 1 5\n"), "two points lie at x = 1, y = 1");
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn points_in_any_order_find_their_grid(
        (rows, columns, order) in (3usize..30, 4usize..30).prop_flat_map(|(rows, columns)| {
            (Just(rows), Just(columns), Just(Vec::from_iter(0..rows * columns)).prop_shuffle())
        }),
        dx in 0.11..3.0f64,
        dy in 0.11..3.0f64,
        jitter in prop_oneof![Just(0.0f64), Just(0.04)],
    ) {
        let absent = |index: usize| index % columns == 2 && columns > 5 || index == columns + 1;
        let line = |&index: &usize| {
            let noise = jitter * (index as f64 * 12.9898).sin();
            let (x, y) = ((index % columns) as f64 + noise, (index / columns) as f64 - noise);
            format!("{:.2} {:.2} {index}\n", x * dx - 7.0, y * dy + 100.0)
        };
        let text: String = order.iter().filter(|&&index| !absent(index)).map(line).collect();
        let map = read("a.xyz", text).unwrap();
        let expected: Vec<f64> = (0..rows * columns).map(|index| if absent(index) { HOLE } else { index as f64 }).collect();
        assert_heights(&map, columns, &expected, 1.0);
        let spacing = map.spacing.unwrap();
        prop_assert!((spacing.x / dx - 1.0).abs() < 0.08 && (spacing.y / dy - 1.0).abs() < 0.08);
    }

    #[test]
    fn any_text_gives_a_map_or_an_error(text in proptest::collection::vec(proptest::sample::select(
        &["0", "1", "2.5", "-", "e308", ",", ";", " ", "\t", "\n", "\n", "\"", "nan", "x", "y", "z", "mm", "#", "Width:", "µ"][..]), 1..40)
    ) {
        match read("a.txt", text.concat()) {
            Ok(map) => prop_assert!(map.heights.shape().values() > 0),
            Err(error) => prop_assert!(error.to_string().contains("a.txt: ")),
        }
    }
}
