//! Several stages in a row. Strips pass through them all, so what lies between two stages is never whole,
//! and never leaves the processor that made it.

use std::ops::Range;

use super::walk::{StripWalk, band, strip_format};
use super::{Input, Output, Run, accumulating, strips};
use crate::image::{Region, Source, Target};
use crate::stage::Stencil;
use crate::{Error, Format, Image, Result, Shape};

/// On a GPU, strips only have to bound the memory between stages.
const GPU_STRIP_FACTOR: usize = 32;

/// At least one stage. Only the first may wrap.
#[derive(Clone, Copy)]
pub(super) struct Chain<'a> {
    pub input: Format,
    pub stages: &'a [&'a dyn Stencil],
}

impl Run<'_> {
    /// Runs stages one after another on this run's processor. Only the first may wrap.
    pub(crate) fn chain(&self, stages: &[&dyn Stencil], input: Input, output: Output) -> Result<()> {
        let chain = Chain { input: input.format(), stages };
        match (input, output) {
            (Input::Image(input), Output::Image(mut output)) => {
                chain.run(self, &input.source(), &mut output.target()?)
            }
            (Input::Strips(file), output) => match accumulating::deep_stage(self, chain) {
                Some(stage) => accumulating::run(self, chain, stage, file, output),
                None => strips::run(self, chain, Input::Strips(file), output),
            },
            (input, output) => strips::run(self, chain, input, output),
        }
    }
}

impl<'a> Chain<'a> {
    pub fn output(&self) -> Format {
        self.stages.last().map_or(self.input, |stage| stage.output())
    }

    fn split_last(&self) -> Option<(&'a dyn Stencil, Self)> {
        self.stages.split_last().map(|(&last, stages)| (last, Self { stages, ..*self }))
    }

    /// The input rows to hold for the output's `rows`.
    pub fn band(&self, rows: Range<usize>) -> Range<isize> {
        match self.split_last() {
            None => rows.start as isize..rows.end as isize,
            Some((last, earlier)) => match band(last, earlier.output(), rows) {
                rows if earlier.stages.is_empty() => rows,
                rows => earlier.band(rows.start as usize..rows.end as usize),
            },
        }
    }

    /// The input images to hold for the output's `images`.
    pub fn images(&self, images: Range<usize>) -> Range<usize> {
        self.stages.iter().rev().fold(images, |images, stage| stage.source_images(images))
    }

    /// Of the inputs of its stages.
    pub fn largest(&self) -> Format {
        let between = self.stages.iter().rev().skip(1).map(|stage| stage.output());
        between.fold(self.input, |a, b| if b.bytes() > a.bytes() { b } else { a })
    }

    /// How many of the output's images, and of its rows, the two sides of a cut both read.
    pub fn halo(&self) -> [usize; 2] {
        let Shape { batch, height, .. } = self.output().shape;
        self.stages.iter().fold([0; 2], |[images, rows], stage| {
            let own = stage.output().shape;
            [
                images + stage.image_halo() * batch / own.batch,
                rows + (stage.halo() * height).div_ceil(own.height),
            ]
        })
    }

    /// Aims at `bytes` a strip for the input and the output of each stage.
    pub fn walk(&self, region: &Region, bytes: usize) -> StripWalk {
        StripWalk::between(self.largest(), self.output(), self.halo(), region, bytes)
    }

    /// Computes whole rows that are in host or device memory.
    pub fn run(&self, run: &Run, source: &Source, target: &mut Target) -> Result<()> {
        if let [stage] = self.stages {
            return run.rows(*stage, source, target);
        }
        let factor = if run.queue().is_some() { GPU_STRIP_FACTOR } else { 1 };
        let mut walk = self.walk(target.region(), factor * run.settings.strip_bytes);
        while let Some(strip) = walk.peek() {
            let mut after = walk.clone();
            after.advance_past(&strip);
            match self.run_strip(&run.part(walk.done()..after.done()), source, &mut target.part(strip)) {
                Ok(()) => walk = after,
                Err(Error::OutOfMemory(_)) if walk.height > 1 => walk.height /= 2,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The same with no further cuts.
    pub fn run_strip(&self, run: &Run, source: &Source, target: &mut Target) -> Result<()> {
        let Region { images, rows, .. } = target.region().clone();
        // From the output backwards, the images and the rows that each stage must give.
        let mut needed = vec![(images, rows)];
        for pair in self.stages.windows(2).rev() {
            let (images, rows) = needed[0].clone();
            let rows = band(pair[1], pair[0].output(), rows);
            needed.insert(0, (pair[1].source_images(images), rows.start as usize..rows.end as usize));
        }
        let mut previous: Option<(Image, Format, [usize; 2])> = None;
        for (index, (&stage, (images, rows))) in self.stages.iter().zip(needed).enumerate() {
            let count = self.stages.len() as f64;
            let run = run.part(index as f64 / count..(index + 1) as f64 / count);
            let source = previous.as_ref().map_or(source.clone(), |(strip, whole, [image, row])| {
                strip.source().placed(*whole, *image, *row as isize)
            });
            if index + 1 == self.stages.len() {
                return run.rows(stage, &source, target);
            }
            let mut result = run.scratch(strip_format(stage.output(), images.len(), rows.len()))?;
            run.rows(stage, &source, &mut result.target()?.placed(stage.output(), images.start, rows.start))?;
            previous = Some((result, stage.output(), [images.start, rows.start]));
        }
        Ok(())
    }
}
