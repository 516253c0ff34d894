//! Per-channel tables.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::gpu::{HEADER, SPAN_HEADER, Walk};
use super::space::white;
use super::tuning;
use crate::gpu::{Kernel, KernelFile, Queue, kernel_file};
use crate::image::{Region, Source, Target};
use crate::simd::{SimdLevel, load_row, store_row, with_simd};
use crate::stage::{Cost, Stencil};
use crate::{DType, Error, Format, Result, Shape};

static KERNEL: KernelFile = kernel_file!("tables.cu", [&HEADER, &SPAN_HEADER]);

const MOST_ENTRIES: usize = 65_536;

#[derive(Clone, Debug)]
pub(super) struct Tables {
    entries: Arc<[f32]>,
    lengths: Vec<usize>,
    /// The first entry that is not finite.
    flaw: Option<f32>,
}

impl Tables {
    pub fn new(tables: impl IntoIterator<Item = impl AsRef<[f32]>>) -> Self {
        let (mut entries, mut lengths) = (Vec::new(), Vec::new());
        for table in tables {
            entries.extend_from_slice(table.as_ref());
            lengths.push(table.as_ref().len());
        }
        Self {
            flaw: entries.iter().copied().find(|entry| !entry.is_finite()),
            entries: entries.into(),
            lengths,
        }
    }

    pub fn check(&self, input: Shape) -> Result<()> {
        let (count, channels) = (self.lengths.len(), input.channels);
        let refuse = |message: String| Err(Error::invalid("tables", message));
        if count != 1 && count != channels {
            return refuse(format!(
                "{count} do not suit the {input} image; give one, or one for each channel"
            ));
        }
        let length = self.lengths[0];
        if let Some(other) = self.lengths.iter().find(|&&other| other != length) {
            return refuse(format!("have {length} and {other} entries; give all the same number"));
        }
        if !(2..=MOST_ENTRIES).contains(&length) {
            return refuse(format!("need 2 to 65,536 entries each, not {length}"));
        }
        self.flaw.map_or(Ok(()), |entry| refuse(format!("need finite entries, not {entry}")))
    }

    /// For tables that `check` has accepted.
    pub fn stage(&self, input: DType, output: Format) -> TableStage<'_> {
        let length = self.lengths[0];
        let density = ((length - 1) as f64 / white(input)) as f32;
        let mut stage = TableStage { tables: self, input, output, length, density, results: None };
        if input == DType::U8 || (input == DType::U16 && length == MOST_ENTRIES) {
            stage.results = Some(stage.all_results());
        }
        stage
    }
}

pub(super) struct TableStage<'a> {
    tables: &'a Tables,
    input: DType,
    output: Format,
    length: usize,
    /// Entries for one unit of the input.
    density: f32,
    /// For each table, the rounded result of each input value, in the output's type.
    results: Option<Vec<u32>>,
}

impl TableStage<'_> {
    fn input_values(&self) -> usize {
        white(self.input) as usize + 1
    }

    fn all_results(&self) -> Vec<u32> {
        let (level, count) = (SimdLevel::best(), self.tables.lengths.len());
        let mut results = vec![0; count * self.input_values() * self.output.dtype.size() / 4];
        let mut spread = Vec::new();
        if self.length != self.input_values() {
            spread.extend((0..count).flat_map(|_| (0..=u8::MAX).map(f32::from)));
            spread
                .chunks_mut(256)
                .enumerate()
                .for_each(|(table, values)| self.interpolate(level, table, 1, values));
        }
        let entries = if spread.is_empty() { &self.tables.entries[..] } else { &spread };
        store_row(level, entries, self.output.dtype, cast_slice_mut(&mut results));
        results
    }

    /// The values take `turn` tables in turn, from `first` on.
    fn interpolate(&self, level: SimdLevel, first: usize, turn: usize, values: &mut [f32]) {
        let tables = self.tables.entries.chunks(self.length).skip(first).take(turn);
        let last = self.length - 1;
        with_simd!(level, _simd => for (channel, table) in tables.enumerate() {
            for value in values[channel..].iter_mut().step_by(turn).filter(|value| !value.is_nan()) {
                let position = (*value * self.density).clamp(0.0, last as f32);
                let below = position as i32 as usize;
                let (share, low) = ((position - below as i32 as f32).abs(), table[below]);
                *value = share.mul_add(table[last.min(below + 1)] - low, low);
            }
        });
    }

    /// How many tables neighbouring values take in turn.
    fn turn(&self) -> usize {
        self.tables.lengths.len().min(self.output.shape.interleaved())
    }

    fn row(&self, level: SimdLevel, first: usize, input: &[u8], output: &mut [u8], values: &mut [f32]) {
        let (from, to, turn) = (self.input, self.output.dtype, self.turn());
        let Some(results) = &self.results else {
            let chunks = input.chunks(values.len() * from.size());
            for (input, output) in chunks.zip(output.chunks_mut(values.len() * to.size())) {
                let values = &mut values[..input.len() / from.size()];
                load_row(level, from, input, values);
                self.interpolate(level, first, turn, values);
                store_row(level, values, to, output);
            }
            return;
        };
        let results = &cast_slice(results)[first * self.input_values() * to.size()..];
        let look_up = match (from, to) {
            (DType::U8, DType::U8) => look_up::<u8, u8, 256>,
            (DType::U8, DType::U16) => look_up::<u8, u16, 256>,
            (DType::U8, _) => look_up::<u8, u32, 256>,
            (_, DType::U8) => look_up::<u16, u8, MOST_ENTRIES>,
            (_, DType::U16) => look_up::<u16, u16, MOST_ENTRIES>,
            _ => look_up::<u16, u32, MOST_ENTRIES>,
        };
        look_up(results, turn, input, output);
    }
}

fn look_up<In: Pod + Into<usize>, Out: Pod, const N: usize>(
    results: &[u8],
    turn: usize,
    input: &[u8],
    output: &mut [u8],
) {
    let (input, output) = (cast_slice::<u8, In>(input), cast_slice_mut::<u8, Out>(output));
    let tables = cast_slice::<u8, Out>(results).as_chunks::<N>().0;
    if turn == 1 {
        return output.iter_mut().zip(input).for_each(|(result, &value)| *result = tables[0][value.into()]);
    }
    for (channel, table) in tables[..turn].iter().enumerate() {
        for (results, pixel) in output.chunks_exact_mut(turn).zip(input.chunks_exact(turn)) {
            results[channel] = table[pixel[channel].into()];
        }
    }
}

impl Stencil for TableStage<'_> {
    fn output(&self) -> Format {
        self.output
    }

    fn cost(&self) -> Cost {
        let channels = self.output.shape.channels as f64;
        let bytes = channels * (self.input.size() + self.output.dtype.size()) as f64;
        Cost {
            bytes,
            operations: channels * if self.results.is_some() { 12.0 } else { 60.0 },
            ..Cost::default()
        }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        let Region { images, rows, columns } = target.region().clone();
        let (shape, pixel_bytes) = (self.output.shape, source.format().pixel_bytes());
        let mut values = vec![0.0; 1024usize.next_multiple_of(self.turn())];
        for (image, plane) in images.flat_map(|image| (0..shape.planes()).map(move |plane| (image, plane))) {
            for y in rows.clone() {
                let input = &source.row_bytes(image, plane, y as isize);
                let input = &input[columns.start * pixel_bytes..columns.end * pixel_bytes];
                let first = plane % self.tables.lengths.len();
                self.row(level, first, input, target.row_bytes(image, plane, y), &mut values);
            }
        }
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        let (entries, entry, length) = match &self.results {
            Some(results) => (queue.table(results)?, self.output.dtype, self.input_values()),
            None => (queue.table(&self.tables.entries)?, DType::F32, self.length),
        };
        let (mut walk, planes) = (Walk::new(source, target, true), self.output.shape.planes());
        walk.runs.length *= self.output.shape.interleaved();
        walk.images *= planes;
        let shape = tuning::built_in(&walk, self.input.size().max(self.output.dtype.size()), 16);
        let kernel = Kernel::new(&KERNEL, "look_up_tables")
            .starting_early()
            .define("IN_TYPE", self.input)
            .define("OUT_TYPE", self.output.dtype)
            .define("ENTRY", entry)
            .define("DIRECT", self.results.is_some())
            .define("INTERLEAVED", self.turn())
            .define("VALUES", shape.items)
            .define("WARPS", shape.warps);
        let table = [length as u32, self.density.to_bits(), self.tables.lengths.len() as u32, 0];
        let parameters = walk.parameters().value(entries.address()).value(table).value(planes as u32);
        queue.launch(&kernel, &walk.launch(shape), &parameters)
    }
}
