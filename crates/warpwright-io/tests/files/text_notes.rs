//! Nothing in a table is dropped or taken for something else without a note or a refusal.

use warpwright_io::{Decimal, EmptyCells, TextLayout};

use crate::*;

const ROWS: [&str; 4] = ["1.5,-2.5,0.3,4.1", "0.7,3.2,-1.1,0.2", "2.9,0.4,5.5,-3.3", "-0.6,1.8,0.9,2.4"];
const HEIGHTS: [f64; 16] =
    [1.5, -2.5, 0.3, 4.1, 0.7, 3.2, -1.1, 0.2, 2.9, 0.4, 5.5, -3.3, -0.6, 1.8, 0.9, 2.4];

/// The rows, each as `line` makes it from its index and its text.
fn table(line: impl Fn(usize, &str) -> String) -> String {
    ROWS.iter().enumerate().map(|(index, row)| line(index, row) + "\n").collect()
}

fn plain() -> String {
    table(|_, row| row.to_owned())
}

#[test]
fn a_clean_table_has_no_notes() {
    for text in
        [plain(), format!("My scan\n\n{}\n\n", plain()), "x,y,z\n0,0,1\n1,0,2\n\n0,1,3\n1,1,4\n".into()]
    {
        assert_eq!(read("a.csv", text).unwrap().notes, [""; 0]);
    }
}

#[test]
fn empty_rows_and_edge_columns_are_holes() {
    let inner = [&[HOLE; 4], &HEIGHTS[..8], &[HOLE; 4], &HEIGHTS[8..], &[HOLE; 4]].concat();
    let framed: Vec<f64> = inner.chunks(4).flat_map(|row| [&[HOLE], row, &[HOLE; 2]].concat()).collect();
    let rows = table(|index, row| format!("{},{row},,", if index == 2 { ",,,,,,\n" } else { "" }));
    for separator in [",", ";", "\t"] {
        let text = format!("# Width: 7 um\n# Height: 14 um\n,,,,,,\n{rows},,,,,,\n").replace(',', separator);
        let map = read("a.csv", &text).unwrap();
        assert_heights(&map, 7, &framed, 1.0);
        assert_spacing(&map, 1e-6, 2e-6);
        assert_noted(&map, "--empty-cells padding");
        let bare = read_with("a.csv", text, |options| options.empty_cells = Some(EmptyCells::Padding));
        assert_heights(&bare.unwrap(), 4, &HEIGHTS, 1.0);
    }
    assert_eq!(read("a.csv", table(|_, row| format!(",{row}"))).unwrap().heights.shape().width, 5);
    assert_heights(&read("a.csv", "1.5\n\"\"\n2.5\n").unwrap(), 3, &[1.5, HOLE, 2.5], 1.0);
}

#[test]
fn a_separator_that_ends_each_line_is_noted() {
    let text = table(|_, row| format!("{row},"));
    let map = read("a.csv", &text).unwrap();
    assert_heights(&map, 4, &HEIGHTS, 1.0);
    assert_noted(&map, "--empty-cells holes");
    let kept = read_with("a.csv", &text, |options| options.empty_cells = Some(EmptyCells::Holes));
    assert_eq!(kept.unwrap().heights.shape().width, 5);
    assert_eq!(read("a.csv", format!("a,b,c,d,e\n{text}")).unwrap().heights.shape().width, 5);
}

#[test]
fn an_outer_row_of_signs_is_holes_or_refused() {
    for sign in ["-", "?"] {
        let map = read("a.csv", format!("{sign},{sign},{sign},{sign}\n{}{sign},{sign},7,{sign}\n", plain()))
            .unwrap();
        assert_heights(&map, 4, &[&[HOLE; 4][..], &HEIGHTS, &[HOLE, HOLE, 7.0, HOLE]].concat(), 1.0);
        assert_noted(&map, "count as holes: 7");
    }
    for row in ["#VALUE!,#VALUE!,#VALUE!,#VALUE!", "#WERT!,#WERT!,1,#WERT!", "*,*,*,*", "err,err,err,2"] {
        assert_refused(read("a.csv", format!("{row}\n{}", plain())), "line 1");
        assert_refused(read("a.csv", format!("{}{row}\n", plain())), "line 5");
    }
}

#[test]
fn lines_that_are_passed_over_are_noted() {
    for (text, words) in [
        (format!("x1,x2,x3,x4\n{}", plain()), "headings"),
        (format!("{}lost,lost,lost,lost\n", plain()), "above line 5"),
        (format!("4,4\n{}", plain()), "line 1 was taken as the table's size"),
        (plain().replacen('\n', "\n# 1,2,3,4\n", 1), "from line 2"),
        (plain().replacen('\n', "\n\n", 1), "blank lines"),
    ] {
        let map = read("a.csv", text).unwrap();
        assert_heights(&map, 4, &HEIGHTS, 1.0);
        assert_noted(&map, words);
    }
}

#[test]
fn a_profile_keeps_its_first_point_and_its_columns() {
    assert_refused(read("a.csv", "x,z\nabout 0.0,1.5\n0.5,2.5\n1.0,0.5\n"), "line 2");
    assert_heights(&read("a.csv", "x,z\n0.0,\n0.5,\n1.0,\n").unwrap(), 3, &[HOLE; 3], 1.0);
    assert_noted(&read("a.csv", "x [um]\n0.0\n0.5\n").unwrap(), "\"x [um]\" was taken as headings");
}

#[test]
fn row_names_are_labels() {
    let quoted = table(|index, row| format!("\"{}\",{row}", index + 1));
    for text in [
        format!("\"\",\"V1\",\"V2\",\"V3\",\"V4\"\n{quoted}"),
        format!("\"V1\",\"V2\",\"V3\",\"V4\"\n{quoted}").replace(',', " "),
        format!(",a,b,c,d\n{}", table(|index, row| format!("row{index},{row}"))),
    ] {
        let map = read("a.csv", text).unwrap();
        assert_heights(&map, 4, &HEIGHTS, 1.0);
        assert_noted(&map, "row labels");
    }
    let numbered = table(|index, row| format!("{index},{row}"));
    assert_refused(read("a.csv", &numbered), "--text-layout labelled");
    let map = read_with("a.csv", numbered, |options| options.text_layout = Some(TextLayout::Labelled));
    assert_heights(&map.unwrap(), 4, &HEIGHTS, 1.0);
    assert_refused(read("a.csv", format!("0,1,2,3\n{}", plain())), "--skip-lines 1");
}

#[test]
fn axes_with_something_in_the_corner_are_asked_about() {
    for corner in ["0", "4", "y\\x"] {
        let text = format!("{corner},0,0.5,1,1.5\n{}", table(|index, row| format!("{},{row}", 2 * index)));
        assert_refused(read("a.csv", &text), "--text-layout axes");
        let map = read_with("a.csv", text, |options| options.text_layout = Some(TextLayout::Axes)).unwrap();
        assert_heights(&map, 4, &HEIGHTS, 1.0);
        assert_spacing(&map, 0.5, 2.0);
    }
    let line = |row: u32| {
        (0..12).map(|x| format!("{} ", f64::from(x) + 0.5 * f64::from(row))).collect::<String>() + "\n"
    };
    assert_eq!(read("slope.txt", (0..8).map(line).collect::<String>()).unwrap().heights.shape().width, 12);
}

#[test]
fn a_heading_gives_its_true_unit_or_none() {
    let with = |heading: &str, separator: &str| {
        let rows = "0,0,1\n2,0,2\n0,5,3\n2,5,4\n".replace(',', separator);
        read("a.txt", format!("X [in]{separator}Y (in){separator}{heading}\n{rows}")).unwrap()
    };
    for separator in [",", "\t", " "] {
        for (heading, unit) in [
            ("Z [10^-6 m]", 1e-6),
            ("Z [10^(-9) m]", 1e-9),
            ("Z (×10⁻³ mm)", 1e-6),
            ("Z [1e-9m]", 1e-9),
            ("Z [0.1 um]", 1e-7),
            ("Z [1/100 mm]", 1e-5),
            ("Z (raw) [nm]", 1e-9),
            ("z_0.1um", 1e-7),
            ("z/µin", 2.54e-8),
            ("Z..um.", 1e-6),
            ("Z_micro_meter", 1e-6),
            ("Z(kÅ)", 1e-7),
        ] {
            let map = with(heading, separator);
            assert_heights(&map, 2, &[1.0, 2.0, 3.0, 4.0], unit);
            assert_spacing(&map, 0.0508, 0.127);
        }
    }
    for heading in [
        "Z [?m]",
        "Z ?m",
        "Z [$\\mu$m]",
        "Z [nm/V]",
        "z_nm/V",
        "Z [m^2]",
        "Z x1000 [um]",
        "Z [um] *10",
        "Z µ m",
        "Z 5 nm",
        "Z kilo metres",
        "Z in tenths of a mm",
        "Z [m] e-6",
    ] {
        assert!(!with(heading, ",").heights_in_metres, "{heading}");
    }
    assert_noted(&with("Z [?m]", ","), "--z-unit");
}

#[test]
fn a_size_that_may_have_thousands_is_asked_about() {
    let text = |width: &str, height: &str| format!("# Width: {width}\n# Height: {height}\n{}", plain());
    let doubtful = text("1,500 um", "1,000 um");
    assert_refused(read("a.csv", &doubtful), "--decimal point");
    let map = read_with("a.csv", doubtful, |options| options.decimal = Some(Decimal::Point)).unwrap();
    assert_spacing(&map, 375e-6, 250e-6);
    assert_spacing(&read("a.csv", text("1,500.0 um", "1.000 mm")).unwrap(), 375e-6, 250e-6);
    assert_spacing(&read("a.csv", text("1,500 um", "10,00 um")).unwrap(), 0.375e-6, 2.5e-6);
}

#[test]
fn a_last_number_that_may_be_cut_is_noted() {
    let text = "1.5e-008 2.5e-008 1.0e-008 7.0e-008\n3.5e-008 1.5e-008 9.0e-008 4.5e-008\n";
    assert!(read("a.txt", text.trim_end()).unwrap().notes.is_empty());
    for lost in [2, 3, 6, 7, 8] {
        assert_noted(&read("a.txt", &text[..text.len() - lost]).unwrap(), "cut short");
    }
}

#[test]
fn markers_are_holes_or_pointed_out() {
    for marker in ["1e37", "1.70141e+038", "-3.4028235E38"] {
        let map = read("a.csv", plain().replacen("1.5", marker, 1)).unwrap();
        assert_heights(&map, 4, &[&[HOLE], &HEIGHTS[1..]].concat(), 1.0);
        assert_noted(&map, "--no-data");
    }
    for marker in ["65535", "-1000", "-99.99"] {
        assert_noted(&read("a.csv", plain().replacen("1.5", marker, 1)).unwrap(), "--no-data");
    }
    let text = plain().replacen("1.5", "-9999", 1);
    assert_noted(&read("a.csv", &text).unwrap(), "--no-data -9999");
    assert!(read_with("a.csv", text, |options| options.no_data = Some(-9999.0)).unwrap().notes.is_empty());
    let floats = [1.0, 2.0, 1e37, 4.0].map(f64::to_le_bytes).concat();
    assert_noted(&read("a.npy", samples::npy("<f8", false, "(2, 2)", &floats)).unwrap(), "--no-data 1e37");
}

#[test]
fn no_data_is_one_field_between_blanks() {
    let map = read("a.xyz", "0 0 No Data\n1 0 2.5\n0 1 3.5\n1 1 no data\n").unwrap();
    assert_heights(&map, 2, &[HOLE, 2.5, 3.5, HOLE], 1.0);
}

#[test]
fn a_column_of_validity_makes_holes() {
    let map = read("a.hfm", "X;Y;valid\n[mm];[mm];[1/0]\n8.5;1.5;1\n9.0;0.0;0\n9.5;2.5;1\n").unwrap();
    assert_heights(&map, 3, &[1.5, HOLE, 2.5], 1e-3);
    assert_spacing(&map, 5e-4, 5e-4);
    let unnamed = "8.5 1.5 1\n9.0 0.25 1\n9.5 2.5 1\n";
    assert_refused(read("a.txt", unnamed), "--text-layout profile");
    let map = read_with("a.txt", unnamed, |options| options.text_layout = Some(TextLayout::Profile));
    assert_heights(&map.unwrap(), 3, &[1.5, 0.25, 2.5], 1.0);
}

#[test]
fn a_dektak_export_may_have_any_title_and_windows_signs() {
    let text =
        b"Dektak XT\r\n1,0.5,2.5\r\nData,,\r\nLateral(\xb5m),Total Profile(\xc5),,\r\n0,1.5,,\r\n2,2.5,,\r\n";
    let map = read("a.csv", text).unwrap();
    assert_heights(&map, 2, &[1.5, 2.5], 1e-10);
    assert_spacing(&map, 2e-6, 2e-6);
}

#[test]
fn a_count_above_a_lone_column_is_asked_about() {
    let column = HEIGHTS.map(|z| format!("{z}\n")).concat();
    assert_refused(read("a.txt", format!("16\n{column}")), "--skip-lines 1");
    let text = format!("4.8\n16\n{column}");
    assert_refused(read("a.txt", &text), "--skip-lines 2");
    assert_heights(&read_with("a.txt", &text, |options| options.skip_lines = 2).unwrap(), 16, &HEIGHTS, 1.0);
    let whole = read_with("a.txt", text, |options| options.text_layout = Some(TextLayout::Matrix));
    assert_eq!(whole.unwrap().heights.shape().width, 18);
}

#[test]
fn empty_columns_beside_a_lone_one_are_noted() {
    let text = "1.5,,\n2.5,,\n";
    let map = read("a.csv", text).unwrap();
    assert_heights(&map, 2, &[1.5, 2.5], 1.0);
    assert_noted(&map, "--empty-cells holes");
    let kept = read_with("a.csv", text, |options| options.empty_cells = Some(EmptyCells::Holes));
    assert_heights(&kept.unwrap(), 3, &[1.5, HOLE, HOLE, 2.5, HOLE, HOLE], 1.0);
}

#[test]
fn a_header_that_the_matrix_does_not_bear_out_is_reported() {
    assert_heights(&read("a.csv", format!("h=4 w=4\n{}", plain())).unwrap(), 4, &HEIGHTS, 1.0);
    assert_refused(read("a.csv", format!("h=5 w=4\n{}", plain())), "cut short");
    let map = read("a.csv", format!("# Width: 8 ?m\n# Height: 8 ?m\n{}", plain())).unwrap();
    assert_noted(&map, "width \"8 ?m\"");
}

#[test]
fn an_uneven_profile_is_resampled() {
    let xs = [0.0, 0.1, 1.7, 2.2, 4.4, 4.9, 6.0];
    let map = read("a.txt", xs.map(|x| format!("{x} {}\n", 3.0 * x + 1.0)).concat()).unwrap();
    assert_heights(&map, 7, &[1.0, 4.0, 7.0, 10.0, 13.0, 16.0, 19.0], 1.0);
    assert_spacing(&map, 1.0, 1.0);
    assert_noted(&map, "resampled");
    let gap = read("a.txt", "0 1\n0.3 1\n1 1\n1.4 1\n40 2\n").unwrap();
    assert_heights(&gap, 5, &[1.0, HOLE, HOLE, HOLE, 2.0], 1.0);
}

#[test]
fn a_dektak_export_is_a_profile_with_channels() {
    let points: String =
        (0..=100).map(|index| format!("{:.1},{index},7,,\r\n", f64::from(index) * 0.04)).collect();
    let text = format!(
        "Scan Parameters\r\nID,0\r\nLength,4.0 um\r\n\r\nAnalytical Results\r\n1,0.5,2.5,0.01\r\n\r\n\
         Scan Data\r\r\nLateral um,Raw Angstrom,Waviness Nanometer,\r\n{points}"
    );
    let map = read("a.csv", &text).unwrap();
    assert_heights(&map, 101, &Vec::from_iter((0..=100).map(f64::from)), 1e-10);
    assert_spacing(&map, 4e-8, 4e-8);
    assert_noted(&map, "--channel picks from 0 \"Raw Angstrom\", 1 \"Waviness Nanometer\"");
    for channel in ["1", "waviness nanometer"] {
        let map = read_with("a.csv", &text, |options| options.channel = Some(channel.into())).unwrap();
        assert_heights(&map, 101, &[7.0; 101], 1e-9);
    }
    assert_refused(
        read_with("a.csv", text, |options| options.channel = Some("2".into())),
        "no channel \"2\"",
    );
}
