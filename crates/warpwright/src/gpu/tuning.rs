//! Choosing among a kernel's tile and block shapes. Every shape gives the same bits.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::path::PathBuf;
use std::sync::Mutex;
use std::{fs, io};

use super::{Queue, cache, lock};

/// The shapes that `tune` chose for one kind of card. On disk, a line for each case: its name, a tab, and
/// the shape. A line that names no current case or shape is kept and has no effect.
pub(super) struct Choices {
    path: Option<PathBuf>,
    shapes: BTreeMap<String, String>,
}

impl Choices {
    const HEADER: &str = "# warpwright tuning 1";

    pub fn load(card: &str) -> Self {
        let name: String = card.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        Self::read(cache::folder().map(|folder| folder.join(format!("tuning/{name}.tsv"))))
    }

    fn read(path: Option<PathBuf>) -> Self {
        let text = path.as_ref().and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
        let lines = text.lines().filter_map(|line| line.split_once('\t'));
        Self { shapes: lines.map(|(case, shape)| (case.to_owned(), shape.to_owned())).collect(), path }
    }

    fn store(&mut self, shapes: BTreeMap<String, String>) -> io::Result<PathBuf> {
        self.shapes.extend(shapes);
        let path =
            self.path.clone().ok_or_else(|| io::Error::other("no cache folder; set WARPWRIGHT_CACHE_DIR"))?;
        let lines: String = self.shapes.iter().map(|(case, shape)| format!("{case}\t{shape}\n")).collect();
        cache::write_whole(&path, format!("{}\n{lines}", Self::HEADER).as_bytes())?;
        Ok(path)
    }
}

/// Overrides the choices for a run, and notes which there were to make.
#[derive(Default)]
pub(crate) struct Trial {
    /// The index of the shape to take, by case. Other cases take the built-in choice.
    pub forced: BTreeMap<String, usize>,
    /// The shapes on offer, by case.
    pub offered: Mutex<BTreeMap<String, Vec<String>>>,
}

impl Queue {
    /// Picks a shape for `case`, such as `convolve f32 radius 8 large`. The caller offers only shapes that
    /// fit the card, at least one, with the built-in choice first. A shape is stored by its `Debug` text.
    pub fn tuned<T: Debug>(&self, case: impl Display, shapes: impl IntoIterator<Item = T>) -> T {
        let mut shapes = shapes.into_iter();
        let built_in = shapes.next().expect("some shape fits every card");
        if let Some(trial) = &self.trial {
            let (case, mut shapes) =
                (case.to_string(), Vec::from_iter(std::iter::once(built_in).chain(shapes)));
            let index = trial.forced.get(&case).copied().filter(|&index| index < shapes.len()).unwrap_or(0);
            lock(&trial.offered).insert(case, shapes.iter().map(|shape| format!("{shape:?}")).collect());
            return shapes.swap_remove(index);
        }
        let choices = lock(&self.card.choices);
        if choices.shapes.is_empty() {
            return built_in;
        }
        let stored =
            choices.shapes.get(&case.to_string()).filter(|&stored| *stored != format!("{built_in:?}"));
        stored.and_then(|stored| shapes.find(|shape| format!("{shape:?}") == *stored)).unwrap_or(built_in)
    }

    /// Uses these shapes from now on, in this process and in later ones. Returns the file.
    pub fn store_choices(&self, shapes: BTreeMap<String, String>) -> io::Result<PathBuf> {
        lock(&self.card.choices).store(shapes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn storing_keeps_earlier_choices_and_skips_damaged_lines() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("card.tsv");
        fs::write(&path, "# warpwright tuning 1\nold case\t(1, 2)\nhalf a li").unwrap();
        Choices::read(Some(path.clone())).store([("new case".into(), "7".into())].into()).unwrap();
        let shapes = Choices::read(Some(path)).shapes;
        assert_eq!(shapes, [("new case".into(), "7".into()), ("old case".into(), "(1, 2)".into())].into());
    }
}
