//! A projection of volumes that are too deep for a strip, behind other stages.
//!
//! A strip through all slices would need the rows of those stages' halos in each of them. So their results are
//! made a few slices at a time, and taken into a running result, from which the rest of the chain goes on.

use super::chain::Chain;
use super::strips::Band;
use super::walk::strip_format;
use super::{Input, Output, Run};
use crate::device::Settings;
use crate::image::{Region, StripBuffer};
use crate::stage::Accumulating;
use crate::{Format, Image, Result, StripSource};

/// A block has at least so many times its halo's slices and rows, which bounds the work that is done twice.
const LEAST_HALOS: [usize; 2] = [2, 4];

/// The first such stage, and its place in the chain.
pub(super) fn deep_stage<'a>(run: &Run, chain: Chain<'a>) -> Option<(usize, &'a dyn Accumulating)> {
    (1..chain.stages.len()).find_map(|place| {
        let (input, stage) = (chain.stages[place - 1].output(), chain.stages[place].accumulating()?);
        (input.bytes() / input.shape.batch * stage.depth() > run.settings.strip_bytes)
            .then_some((place, stage))
    })
}

pub(super) fn run(
    run: &Run,
    chain: Chain,
    (place, stage): (usize, &dyn Accumulating),
    file: &mut dyn StripSource,
    output: Output,
) -> Result<()> {
    let earlier = Chain { stages: &chain.stages[..place], ..chain };
    let mut running = Running { run, earlier, stage, file, buffers: Default::default() };
    let finishing = stage.finishing();
    let later = [&[&*finishing], &chain.stages[place + 1..]].concat();
    // The earlier stages are nearly all of the work, and report its progress.
    let settings = Settings { progress: None, ..run.settings.clone() };
    Run { settings: &settings, ..run.clone() }.chain(&later, Input::Strips(&mut running), output)
}

/// The running results at the end of each volume.
struct Running<'a> {
    run: &'a Run<'a>,
    earlier: Chain<'a>,
    stage: &'a dyn Accumulating,
    file: &'a mut dyn StripSource,
    /// For the input and the output of the earlier stages.
    buffers: [StripBuffer; 2],
}

impl Running<'_> {
    /// The slices and the rows that are made at a time. Whole slices are quickest to read.
    fn block(&self) -> [usize; 2] {
        let ([slice_halo, row_halo], shape) = (self.earlier.halo(), self.earlier.output().shape);
        let row_bytes = self.earlier.largest().bytes().div_ceil(shape.batch * shape.height);
        let aim = self.run.settings.strip_bytes / row_bytes;
        let least_slices = (LEAST_HALOS[0] * slice_halo).clamp(1, self.stage.depth());
        let rows = (aim / least_slices).max(LEAST_HALOS[1] * row_halo).clamp(1, shape.height);
        let rows = shape.height.div_ceil(shape.height / rows);
        [(aim / rows).max(least_slices), rows]
    }

    /// Takes a `block` of the earlier stages' output into `running`, which has only its rows.
    fn take_in(&mut self, block: &Region, running: &mut Image) -> Result<()> {
        let (whole, depth) = (self.earlier.output(), self.stage.depth());
        let (volume, slice) = (block.images.start / depth, block.images.start % depth);
        let before = (volume * whole.shape.height + block.rows.start) * depth + slice * block.rows.len();
        let share = |rows: usize| rows as f64 / (whole.shape.batch * whole.shape.height) as f64;
        let run = self.run.part(share(before)..share(before + block.images.len() * block.rows.len()));

        let [input, output] = &mut self.buffers;
        let band = Band::read(self.file, self.earlier, block, input)?;
        let mut slices =
            output.image(strip_format(whole, block.images.len(), block.rows.len()), Image::zeros)?;
        let mut target = slices.target()?.placed(whole, block.images.start, block.rows.start);
        match run.queue() {
            // Only a GPU's memory can call for further cuts.
            Some(_) => self.earlier.run(&run, &band.source(), &mut target)?,
            None => self.earlier.run_strip(&run, &band.source(), &mut target)?,
        }
        self.stage.take_in(run.settings.simd, &slices.source(), &mut running.target()?, slice == 0);
        Ok(())
    }
}

impl StripSource for Running<'_> {
    fn format(&self) -> Format {
        self.stage.running()
    }

    fn read(&mut self, first_image: usize, first_row: usize, strip: &mut Image) -> Result<()> {
        let (shape, depth, [slices, height]) = (strip.shape(), self.stage.depth(), self.block());
        for image in 0..shape.batch {
            for top in (0..shape.height).step_by(height) {
                let (rows, columns) = (top..shape.height.min(top + height), 0..shape.width);
                let part = Region { images: image..image + 1, rows: rows.clone(), columns: columns.clone() };
                let mut running = strip.part_mut(part)?;
                let volume = (first_image + image) * depth..(first_image + image + 1) * depth;
                for front in volume.clone().step_by(slices) {
                    let block = Region {
                        images: front..volume.end.min(front + slices),
                        rows: first_row + rows.start..first_row + rows.end,
                        columns: columns.clone(),
                    };
                    self.take_in(&block, &mut running)?;
                }
            }
        }
        Ok(())
    }
}
