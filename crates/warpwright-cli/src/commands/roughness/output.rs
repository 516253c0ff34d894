//! The figures of one or more files as JSON, CSV or a table.

use std::path::Path;

use serde_json::{Map, Value, json};
use warpwright::Texture;
use warpwright_io::{HeightMap, Length};

use crate::console;

/// What one file gave.
pub struct Record {
    /// By their JSON keys.
    values: Map<String, Value>,
    /// For people: each heading with its cell.
    cells: Vec<(&'static str, String)>,
    /// The headings whose figures are undefined, each with the reason.
    undefined: Vec<(&'static str, &'static str)>,
}

impl Record {
    /// `explains` adds the reasons for undefined figures.
    pub fn new(
        path: &Path,
        map: &HeightMap,
        texture: &Texture,
        passes: Option<usize>,
        explains: bool,
    ) -> Self {
        let shape = map.heights.shape();
        let mut values = object(json!({
            "file": path.to_string_lossy(),
            "rows": shape.height,
            "columns": shape.width,
            "dx": map.spacing.map(|spacing| spacing.x),
            "dy": map.spacing.map(|spacing| spacing.y),
            "non_measured": texture.non_measured,
        }));
        values.extend(texture.figures.iter().map(|figure| (figure.key(), json!(figure.value.ok()))));
        values.extend(object(json!({
            "xy_unit": map.spacing_in_metres.then_some("m"),
            "z_unit": map.heights_in_metres.then_some("m"),
            "passes": passes,
        })));

        let step = |step: f64| match map.spacing_in_metres {
            true => Length::Metres(step).to_string(),
            false => console::number(step, 4),
        };
        let spacing = map.spacing.map(|spacing| format!("{} × {}", step(spacing.x), step(spacing.y)));
        let mut cells = vec![
            ("File", path.to_string_lossy().replace(char::is_control, "?")),
            ("Points", format!("{} × {}", shape.width, shape.height)),
            ("Spacing", spacing.unwrap_or_else(|| "- × -".into())),
            ("Non-measured", texture.non_measured.to_string()),
        ];
        for (heading, count) in [("Outliers", texture.outliers), ("Sections", texture.sections)] {
            values.extend(count.map(|count| (heading.to_lowercase(), json!(count))));
            cells.extend(count.map(|count| (heading, count.to_string())));
        }
        cells.extend(
            texture.figures.iter().map(|figure| (figure.symbol, map.show(figure).unwrap_or("-".into()))),
        );

        let mut undefined = Vec::new();
        if explains {
            undefined.extend(
                texture.figures.iter().filter_map(|figure| Some((figure.symbol, figure.value.err()?))),
            );
            let reasons = undefined.iter().map(|(symbol, reason)| (symbol.to_lowercase(), json!(reason)));
            values.insert("undefined".into(), Value::Object(reasons.collect()));
        }
        Self { values, cells, undefined }
    }

    pub fn of_failure(path: &Path, message: &str) -> Self {
        let values = object(json!({ "file": path.to_string_lossy(), "error": message }));
        Self { values, cells: Vec::new(), undefined: Vec::new() }
    }
}

fn object(value: Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}

/// The names of all the lists. One that is new goes after its neighbour in its own list.
fn union<'a>(lists: impl Iterator<Item = Vec<&'a str>>) -> Vec<&'a str> {
    let mut all: Vec<&str> = Vec::new();
    for list in lists {
        let mut next = 0;
        for name in list {
            let place = all.iter().position(|known| *known == name).unwrap_or_else(|| {
                all.insert(next, name);
                next
            });
            next = place + 1;
        }
    }
    all
}

pub fn as_json(records: &[Record], as_list: bool) -> String {
    match records {
        [record] if !as_list => format!("{:#}", json!(record.values)),
        _ => format!("{:#}", Value::from_iter(records.iter().map(|record| json!(record.values)))),
    }
}

pub fn as_csv(records: &[Record], with_errors: bool) -> String {
    let mut keys = union(records.iter().map(|record| record.values.keys().map(String::as_str).collect()));
    keys.retain(|&key| key != "error");
    keys.extend(with_errors.then_some("error"));
    let cell = |key: &str, value: Option<&Value>| match value {
        None | Some(Value::Null) => String::new(),
        // To a spreadsheet this would be a formula. A path stays the same path.
        Some(Value::String(text))
            if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']) =>
        {
            format!("{}{text}", if key == "file" { "./" } else { "'" })
        }
        Some(Value::String(text)) => text.clone(),
        Some(Value::Object(reasons)) => {
            let reason =
                |(key, reason): (&String, &Value)| format!("{key}: {}.", reason.as_str().unwrap_or_default());
            Vec::from_iter(reasons.iter().map(reason)).join(" ")
        }
        Some(number) => number.to_string(),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    let rows = records
        .iter()
        .map(|record| Vec::from_iter(keys.iter().map(|&key| cell(key, record.values.get(key)))));
    for row in [keys.iter().map(ToString::to_string).collect()].into_iter().chain(rows) {
        writer.write_record(row).expect("the rows have one length, and go to memory");
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).trim_end().to_owned()
}

/// A line for each figure if there is one file, and else a line for each file.
pub fn as_table(records: &[Record]) -> String {
    if let [record] = records {
        let line = |(heading, cell): &(&str, String)| match record
            .undefined
            .iter()
            .find(|(own, _)| own == heading)
        {
            Some((_, reason)) => format!("{heading:<13} {cell} ({reason})"),
            None => format!("{heading:<13} {cell}"),
        };
        return Vec::from_iter(record.cells.iter().map(line)).join("\n");
    }
    let headings = union(records.iter().map(|record| record.cells.iter().map(|cell| cell.0).collect()));
    let mut rows = vec![headings.iter().map(ToString::to_string).collect()];
    let mut reasons = String::new();
    for record in records {
        let cell =
            |heading: &&str| record.cells.iter().find(|cell| cell.0 == *heading).map(|cell| cell.1.clone());
        rows.push(headings.iter().map(cell).map(Option::unwrap_or_default).collect());
        let file = &record.cells[0].1;
        reasons.extend(
            record.undefined.iter().map(|(heading, reason)| format!("\n{file}: no {heading}: {reason}")),
        );
    }
    console::table(&rows) + &reasons
}
