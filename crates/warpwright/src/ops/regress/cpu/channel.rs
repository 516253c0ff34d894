//! Rows of one channel of a host image, to and from f64.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::Shape;
use crate::image::{Convert, Source, Target, with_element};
use crate::ops::regress::model::Place;
use crate::simd::{SimdLevel, load_row, store_row};

/// One surface of an image.
#[derive(Clone, Copy)]
pub(super) struct Channel<'a> {
    source: &'a Source<'a>,
    place: Place,
    pub level: SimdLevel,
}

impl<'a> Channel<'a> {
    pub fn new(source: &'a Source<'a>, place: Place, level: SimdLevel) -> Self {
        Self { source, place, level }
    }

    pub fn shape(&self) -> Shape {
        self.source.format().shape
    }

    pub fn read(&self, row: usize, columns: Range<usize>, values: &mut [f64]) {
        let format = self.source.format();
        let (stride, bytes) = (format.shape.interleaved(), format.pixel_bytes());
        let row = self.source.row_bytes(self.place.image, self.place.plane, row as isize);
        let row = &row[columns.start * bytes..columns.end * bytes];
        if stride == 1 {
            return load_row(self.level, format.dtype, row, values);
        }
        with_element!(format.dtype, T => {
            for (value, pixel) in values.iter_mut().zip(cast_slice::<u8, T>(row).chunks(stride)) {
                *value = Convert::to_f64(pixel[self.place.offset]);
            }
        });
    }

    /// Writes the target's part of a row, in the channel that matches this one.
    pub fn write(&self, target: &mut Target, row: usize, values: &[f64]) {
        let format = target.format();
        let stride = format.shape.interleaved();
        let row = target.row_bytes(self.place.image, self.place.plane, row);
        if stride == 1 {
            return store_row(self.level, values, format.dtype, row);
        }
        with_element!(format.dtype, T => {
            for (&value, pixel) in values.iter().zip(cast_slice_mut::<u8, T>(row).chunks_mut(stride)) {
                pixel[self.place.offset] = <T as Convert>::from_f64(value);
            }
        });
    }
}
