//! A tile walks through the slices. Each is filtered into a slab of a ring, and a few results at a time are summed
//! from the slabs.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::Volume;
use crate::Result;
use crate::image::{Region, Source, Target};
use crate::ops::convolve::cpu::Sweep;
use crate::ops::convolve::strip::{Place, Ring, Rows, Strip};
use crate::ops::convolve::weigh::{ROWS, SHORTEST, weigh_rows};
use crate::simd::{SimdLevel, store_row};

/// A lower tile converts its halo too often, and a larger one's slabs leave the cache.
const TILE_ROWS: usize = 4 * ROWS;
const TILE_VALUES: usize = 1024;

pub(super) fn run(stage: &Volume, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
    let (Region { images, rows, columns }, stack) = (target.region().clone(), stage.stack);
    let mut walk = Walk::new(stage, level, columns.len())?;
    let width = walk.sweep.width;
    for first in stack.first_images(&images).filter(|&first| !stack.slices_among(first, &images).is_empty()) {
        for plane in 0..stage.output.shape.planes() {
            for left in columns.clone().step_by(width) {
                let strip = Strip::new(&stage.planes, left..columns.end.min(left + width));
                for top in rows.clone().step_by(TILE_ROWS) {
                    let rows = top..rows.end.min(top + TILE_ROWS);
                    let tile = Region { images: images.clone(), rows, columns: strip.columns.clone() };
                    walk.through_slices(
                        &Place { source, image: first, plane, strip: &strip },
                        &mut target.part(tile),
                    );
                }
            }
        }
    }
    Ok(())
}

struct Walk<'a> {
    stage: &'a Volume,
    level: SimdLevel,
    sweep: Sweep<'a, f32>,
    ring: Ring<'a, f32>,
    taps: Vec<f32>,
    /// From one row of a slab to the next, and from one slab to the next.
    row_pitch: usize,
    slab_pitch: usize,
    slabs: Rows<f32>,
    /// The slice that each slab holds.
    held: Vec<Option<isize>>,
    sums: Rows<f32>,
}

impl<'a> Walk<'a> {
    fn new(stage: &'a Volume, level: SimdLevel, columns: usize) -> Result<Self> {
        let channels = stage.output.shape.interleaved();
        let strips = (columns * channels).div_ceil(TILE_VALUES);
        let sweep = Sweep::new(&stage.planes, level, columns.div_ceil(strips))?;
        let row_pitch = Rows::<f32>::pitch((sweep.width * channels).max(SHORTEST));
        let (slab_pitch, slabs) = (Rows::<f32>::pitch(TILE_ROWS * row_pitch), stage.along_z.halo() + ROWS);
        Ok(Self {
            ring: sweep.rings(1)?.swap_remove(0),
            taps: stage.along_z.rounded(),
            slabs: Rows::new(slabs, slab_pitch)?,
            held: vec![None; slabs],
            sums: Rows::new(ROWS, row_pitch)?,
            stage,
            level,
            sweep,
            row_pitch,
            slab_pitch,
        })
    }

    /// Makes the target's part of the volume whose first slice is at `front`.
    fn through_slices(&mut self, front: &Place, target: &mut Target) {
        let (Region { images, rows, columns }, stage) = (target.region().clone(), self.stage);
        let (slices, length) = (
            stage.stack.slices_among(front.image, &images),
            columns.len() * stage.output.shape.interleaved(),
        );
        let first_input = slices.start as isize - stage.along_z.before as isize;
        let (count, mut filtered) = (self.held.len(), 0);
        self.held.fill(None);
        for done in (0..slices.len()).step_by(ROWS) {
            let outputs = ROWS.min(slices.len() - done);
            while filtered < done + outputs + stage.along_z.halo() {
                self.fill_slab(filtered % count, front, first_input + filtered as isize, rows.clone());
                filtered += 1;
            }
            for (line, y) in rows.clone().enumerate() {
                // Sums past the last slice take stale slabs, and are then ignored.
                let slabs = &*self.slabs.at(line * self.row_pitch);
                let inputs =
                    Vec::from_iter((done..done + count).map(|at| &slabs[at % count * self.slab_pitch..]));
                weigh_rows(
                    self.level,
                    &self.taps,
                    &inputs,
                    self.sums.at(0),
                    self.row_pitch,
                    length.max(SHORTEST),
                );
                for (z, sums) in
                    (slices.start + done..).zip(self.sums.at(0).chunks(self.row_pitch)).take(outputs)
                {
                    let output = target.row_bytes(front.image + z * stage.stack.step, front.plane, y);
                    store_row(self.level, &sums[..length], stage.output.dtype, output);
                }
            }
        }
    }

    fn fill_slab(&mut self, slab: usize, front: &Place, z: isize, rows: Range<usize>) {
        let (stage, pitch) = (self.stage, self.slab_pitch);
        let slice = stage.planes.border.resolve(z, stage.stack.depth);
        let twin = self.held.iter().position(|&held| held == slice);
        self.held[slab] = slice;
        match (slice, twin) {
            (None, _) => self.slabs.at(slab * pitch)[..pitch].fill(stage.outside_slice as f32),
            (_, Some(twin)) => self.slabs.at(0).copy_within(twin * pitch..(twin + 1) * pitch, slab * pitch),
            (Some(slice), None) => {
                let place = Place { image: front.image + slice as usize * stage.stack.step, ..*front };
                let length = place.strip.columns.len() * stage.output.shape.interleaved();
                self.ring.clear();
                for first in rows.clone().step_by(self.sweep.batch) {
                    let batch = first..rows.end.min(first + self.sweep.batch);
                    self.sweep.filter_columns(&mut self.ring, &place, batch.clone());
                    for y in batch {
                        let line =
                            &mut self.slabs.at(slab * pitch + (y - rows.start) * self.row_pitch)[..length];
                        self.sweep.filter_line(place.strip, y - first, cast_slice_mut(line));
                    }
                }
            }
        }
    }
}
