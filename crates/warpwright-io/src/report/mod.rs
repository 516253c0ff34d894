//! One self-contained HTML page about a measured surface.

mod axes;
mod charts;
mod maps;

use std::fmt::Display;
use std::path::Path;

use quick_xml::escape::escape;
use warpwright::{Figure, Lines, Texture};

use self::axes::{Drawn, Units};
use self::maps::Heights;
use crate::error::{Parsed, Result, ensure, invalid};
use crate::surface::show_length;
use crate::{Draft, HeightMap};

/// A page with a surface's settings, parameters, maps, profile, histogram, material ratio curve and spectrum.
///
/// ```
/// use warpwright::{Device, Parameters, Roughness};
/// use warpwright_io::{HeightMap, Report};
///
/// let map = HeightMap::read("../../samples/honed.x3p", &Default::default())?;
/// let steps = Roughness::new().with_form(2).with_parameters(Parameters::All).with_scale(map.scale());
/// let texture = Device::auto().roughness(&steps, &map.heights)?;
///
/// # let folder = tempfile::tempdir()?;
/// let report = Report::new("honed.x3p", &map, &texture).with_setting("Form", "degree 2");
/// report.write(folder.path().join("honed.html"))?.commit()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Report<'a> {
    name: String,
    map: &'a HeightMap,
    texture: &'a Texture,
    lines: Lines,
    settings: Vec<(String, String)>,
    notes: Vec<String>,
}

impl<'a> Report<'a> {
    /// The report on `map`, of which `texture` was measured. It shows the notes of both.
    pub fn new(name: impl Display, map: &'a HeightMap, texture: &'a Texture) -> Self {
        let mut notes = [&map.notes[..], &texture.notes].concat();
        if texture.passes.is_some_and(|passes| passes.settled == Some(false)) {
            notes.push("the robust filter had not settled when it stopped".to_owned());
        }
        Self { name: name.to_string(), map, texture, lines: Lines::Rows, settings: Vec::new(), notes }
    }

    /// Adds a line to the table of settings.
    #[must_use]
    pub fn with_setting(mut self, name: impl Display, value: impl Display) -> Self {
        self.settings.push((name.to_string(), value.to_string()));
        self
    }

    /// Adds a note.
    #[must_use]
    pub fn with_note(mut self, note: impl Display) -> Self {
        self.notes.push(note.to_string());
        self
    }

    /// Whether the profile that is drawn of a surface is a row, as by default, or a column.
    #[must_use]
    pub fn with_lines(self, lines: Lines) -> Self {
        Self { lines, ..self }
    }

    /// Says now, before any work is spent, whether [`Report::write`] would refuse `path`.
    pub fn check_output(path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let is_page = |ending: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
        if !is_page("html") && !is_page("htm") {
            return Err(invalid!("a report is a web page; give it a name that ends in .html").at(path));
        }
        Draft::create(path).map(drop)
    }

    /// Writes the page, whose name must end in `.html`.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<Draft> {
        let path = path.as_ref();
        Self::check_output(path)?;
        Draft::with_bytes(path, self.page().map_err(|cause| cause.at(path))?.as_bytes())
    }

    fn page(&self) -> Parsed<String> {
        let (shape, measured) = (self.map.heights.shape(), self.texture.surface.shape());
        let is_same = (shape.height, shape.width, shape.values())
            == (measured.height, measured.width, measured.values());
        ensure!(is_same, "the map is {shape}, but the parameters are of {measured}");
        let pictures = self.pictures().map_err(|error| invalid!("a chart could not be drawn: {error}"))?;
        let notes: String = self.notes.iter().map(|note| format!("<li>{}</li>\n", escape(note))).collect();
        Ok(format!(
            include_str!("page.html"),
            style = include_str!("style.css"),
            name = escape(&self.name),
            measurement = named_values(&self.measurement()),
            settings = named_values(&self.settings),
            notes = if notes.is_empty() { notes } else { format!("<h2>Notes</h2>\n<ul>\n{notes}</ul>") },
            parameters = self.parameters(),
            pictures = pictures,
            version = env!("CARGO_PKG_VERSION"),
        ))
    }

    fn measurement(&self) -> Vec<(String, String)> {
        let (map, texture, shape) = (self.map, self.texture, self.map.heights.shape());
        let lengths = |counts: [usize; 2]| {
            let Some(spacing) = map.spacing else { return "unknown".to_owned() };
            let show = |count: usize, step: f64| show_length(count as f64 * step, map.spacing_in_metres);
            match (shape.height, shape.width) {
                (1, _) => show(counts[0], spacing.x),
                (_, 1) => show(counts[1], spacing.y),
                _ => format!("{} × {}", show(counts[0], spacing.x), show(counts[1], spacing.y)),
            }
        };
        let rows = [
            ("Points", Some(format!("{} × {}", shape.width, shape.height))),
            ("Spacing", Some(lengths([1, 1]))),
            ("Field", Some(lengths([shape.width, shape.height]))),
            ("Unit of heights", (!map.heights_in_metres).then(|| "unknown".to_owned())),
            ("Non-measured", Some(texture.non_measured.to_string())),
            ("Of those, outliers", texture.outliers.map(|count| count.to_string())),
            ("Profile sections", texture.sections.map(|count| count.to_string())),
        ];
        rows.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }

    /// Two tables side by side: the areal and the profile parameters, or else the halves of the areal ones.
    fn parameters(&self) -> String {
        let row = |figure: &Figure| {
            let (value, reason) = match self.map.show(figure) {
                Ok(value) => (value, String::new()),
                Err(reason) => ("undefined".to_owned(), format!("<small>{}</small>", escape(reason))),
            };
            let Figure { symbol, meaning, .. } = figure;
            format!("<tr><th>{symbol}</th><td>{meaning}{reason}</td><td class=\"value\">{value}</td></tr>\n")
        };
        let figures = &self.texture.figures;
        let first_of_profile = figures.iter().position(|figure| figure.symbol.starts_with('R'));
        let (left, right) = figures.split_at(first_of_profile.unwrap_or(figures.len().div_ceil(2)));
        let tables =
            if self.is_profile() && first_of_profile.is_some() { [right, left] } else { [left, right] };
        tables
            .map(|figures| format!("<table>\n{}</table>\n", String::from_iter(figures.iter().map(row))))
            .concat()
    }

    fn is_profile(&self) -> bool {
        let shape = self.map.heights.shape();
        shape.height.min(shape.width) == 1
    }

    fn pictures(&self) -> Drawn<String> {
        let (units, shape) = (Units::of(self.map), self.map.heights.shape());
        let measured = self.map.to_f64()?;
        let before = Heights { values: &measured, columns: shape.width };
        let after = Heights { values: self.texture.surface.as_slice()?, columns: shape.width };
        let (lines, directions): (Lines, &[Lines]) = match (shape.height, shape.width) {
            (1, _) => (Lines::Rows, &[Lines::Rows]),
            (_, 1) => (Lines::Columns, &[Lines::Columns]),
            _ => (self.lines, Lines::ALL),
        };
        let line = after.fullest_line(lines);

        let mut page = String::new();
        if !self.is_profile() {
            let map = |heights: Heights, caption| {
                Drawn::Ok(figure(&maps::map(heights, units, lines, line)?, caption))
            };
            let before = map(before, "As measured. Gray points were not measured.")?;
            let after = map(after, "After the steps. Each scale spans 99% of its map's points.")?;
            page += &format!("<h2>Height maps</h2>\n<div class=\"pair\">\n{before}{after}</div>\n");
        }
        page +=
            if self.is_profile() { "<h2>Profile</h2>\n" } else { "<h2>Profile along the dashed line</h2>\n" };
        for (heights, caption) in [(before, "As measured."), (after, "After the steps.")] {
            page += &figure(&charts::profile(&heights.line(lines, line), units, lines)?, caption);
        }

        let mut sorted: Vec<f64> = after.values.iter().copied().filter(|z| z.is_finite()).collect();
        sorted.sort_unstable_by(|a, b| b.total_cmp(a));
        let core = self.texture.value("Smrk1").zip(self.texture.value("Smrk2"));
        let caption = if core.is_some() {
            "Material ratio curve, with the core's top and foot."
        } else {
            "Material ratio curve."
        };
        let histogram = figure(&charts::histogram(&sorted, units)?, "Height histogram.");
        let curve = figure(&charts::material_ratio(&sorted, core, units)?, caption);
        page +=
            &format!("<h2>Heights after the steps</h2>\n<div class=\"pair\">\n{histogram}{curve}</div>\n");

        let spectrum = charts::spectrum(self.texture, directions, units)?;
        let caption =
            "After the steps, one-sided, under a Hann window. For a surface, the mean over its lines.";
        Ok(page + "<h2>Power spectrum</h2>\n" + &figure(&spectrum, caption))
    }
}

fn named_values(rows: &[(String, String)]) -> String {
    rows.iter()
        .map(|(name, value)| format!("<tr><th>{}</th><td>{}</td></tr>\n", escape(name), escape(value)))
        .collect()
}

fn figure(svg: &str, caption: &str) -> String {
    format!("<figure>\n{svg}<figcaption>{caption}</figcaption>\n</figure>\n")
}
