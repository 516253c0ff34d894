//! A safe `StripSource` can do more than fill its strip. None of it may reach the unsafe code behind.

use std::cell::Cell;

use warpwright::{Convolve, DType, Device, Error, Format, Image, Operation, Regress, Result, Shape};
use warpwright::{StripSink, StripSource, Sum, Total};

const FORMAT: Format = Format::new(Shape::new(40, 30, 1), DType::F32);

/// Puts an image of its own, of sevens, in the strip's place.
struct Replacing {
    missing_rows: usize,
}

impl StripSource for Replacing {
    fn format(&self) -> Format {
        FORMAT
    }

    fn read(&mut self, _: usize, _: usize, strip: &mut Image) -> Result<()> {
        let shape = Shape::new(strip.shape().height - self.missing_rows, strip.shape().width, 1);
        *strip = Image::from_vec(shape, vec![7f32; shape.values()])?;
        Ok(())
    }
}

/// Has one row fewer each time that it is asked.
struct Shrinking(Cell<usize>);

impl StripSource for Shrinking {
    fn format(&self) -> Format {
        Format::new(Shape::new(self.0.replace(self.0.get() - 1), 30, 1), DType::F32)
    }

    fn read(&mut self, _: usize, _: usize, strip: &mut Image) -> Result<()> {
        strip.as_slice_mut()?.fill(7f32);
        Ok(())
    }
}

#[derive(Default)]
struct Values(Vec<f32>);

impl StripSink for Values {
    fn write(&mut self, _: usize, _: usize, strip: &Image) -> Result<()> {
        self.0.extend(strip.as_slice::<f32>()?);
        Ok(())
    }
}

/// One that works in strips, and one that reads its input whole. Both keep a constant image.
fn operations() -> [Box<dyn Operation>; 2] {
    [Box::new(Convolve::columns([0.5, 0.5])), Box::new(Regress::new(10.0))]
}

fn apply(operation: &dyn Operation, source: &mut dyn StripSource) -> Result<Vec<f32>> {
    let mut values = Values::default();
    Device::cpu().apply_in_strips(operation, source, &mut values).map(|()| values.0)
}

#[test]
fn a_shorter_image_in_place_of_the_strip_is_refused() {
    let is_refusal = |error| matches!(error, Error::InvalidArgument { argument: "source", .. });
    let source = &mut Replacing { missing_rows: 9 };
    for operation in operations() {
        assert!(apply(&*operation, source).is_err_and(is_refusal));
    }
    assert!(Device::cpu().reduce_strips(&Sum::new(), source).is_err_and(is_refusal));
}

#[test]
fn an_image_of_the_strips_format_is_taken() {
    let source = &mut Replacing { missing_rows: 0 };
    for operation in operations() {
        assert_eq!(apply(&*operation, source).unwrap(), [7.0; 1200]);
    }
    assert_eq!(Device::cpu().reduce_strips(&Sum::new(), source).unwrap(), [Total::Float(8400.0)]);
}

#[test]
fn a_call_keeps_the_first_format_that_it_is_told() {
    for operation in operations() {
        assert_eq!(apply(&*operation, &mut Shrinking(Cell::new(40))).unwrap(), [7.0; 1200]);
    }
}
