//! What every reduction does around its stages: placing the record, joining small images, and verifying.

use super::Scope;
use super::tree::plane_values;
use crate::exec::{Input, Output, Run, first_difference};
use crate::image::Region;
use crate::{Error, Format, Image, Result, Shape, StripSource};

/// Fills a record of one row, which is on the device if and only if the input is.
type Reduce<'a> = &'a dyn Fn(&Run, Input, &mut Image) -> Result<()>;

/// A plane with fewer values costs more to start and to merge than to read.
const SMALL_PLANE: usize = 8192;
/// With fewer pixels, the records of a plane's channels would rival its size.
const FEW_PIXELS: usize = 256;
const MANY_PLANES: usize = 16;

pub(super) fn reduce(
    run: &Run,
    scope: Scope,
    format: Format,
    input: Input,
    output: Output,
    stages: Reduce,
) -> Result<()> {
    let resident = matches!(&input, Input::Image(image) if image.is_on_device());
    let mut output = match output {
        Output::Image(mut record) if record.is_on_device() == resident => {
            return verified(run, scope, input, &mut record, stages);
        }
        output => output,
    };
    let mut record = if resident { run.scratch(format) } else { Image::zeros(format) }?;
    verified(run, scope, input, &mut record, stages)?;
    match &mut output {
        Output::Image(image) => image.copy_from(&record),
        Output::Strips(sink) => sink.write(0, 0, &record.to_host()?),
    }
}

/// Stages on host images verify themselves. On device images, the finished record is compared.
fn verified(run: &Run, scope: Scope, input: Input, record: &mut Image, stages: Reduce) -> Result<()> {
    let copy = match &input {
        Input::Image(image) if image.is_on_device() && run.settings.verify => Some(image.to_host()?),
        _ => None,
    };
    joined(run, scope, input, record, stages)?;
    let Some(copy) = copy else { return Ok(()) };
    let mut expected = Image::zeros(record.format())?;
    run.for_verifying(|cpu| joined(cpu, scope, Input::Image(copy), &mut expected, stages))?;
    match first_difference(&record.to_host()?.source(), &expected.source(), &Region::whole(record.shape())) {
        None => Ok(()),
        Some(difference) => Err(Error::Mismatch(format!(
            "the record differs from the CPU's {difference}; run `warpwright doctor` to test the hardware"
        ))),
    }
}

/// Takes many small images as the rows of one. That keeps each result's values in the same order.
fn joined(run: &Run, scope: Scope, input: Input, record: &mut Image, stages: Reduce) -> Result<()> {
    let (shape, keep_planes) = (input.format().shape, scope.per_channel);
    let planes = shape.batch * if keep_planes { 1 } else { shape.planes() };
    if planes <= MANY_PLANES || plane_values(shape) >= SMALL_PLANE.max(FEW_PIXELS * scope.side_by_side(shape))
    {
        return stages(run, input, record);
    }
    match input {
        Input::Strips(source) => stages(run, Input::Strips(&mut Joined { source, keep_planes }), record),
        Input::Image(image) => {
            if let Some(rows) = image.images_as_rows(keep_planes) {
                return stages(run, Input::Image(rows), record);
            }
            if !image.is_on_device() {
                return joined(run, scope, Input::Strips(&mut Padded(image)), record, stages);
            }
            let mut packed = run.scratch(image.format())?;
            packed.copy_from(&image)?;
            joined(run, scope, Input::Image(packed), record, stages)
        }
    }
}

/// Host images with gaps, which are packed a strip at a time.
struct Padded<'a>(Image<'a>);

impl StripSource for Padded<'_> {
    fn format(&self) -> Format {
        self.0.format()
    }

    fn read(&mut self, image: usize, row: usize, strip: &mut Image) -> Result<()> {
        let Shape { batch, height, width, .. } = strip.shape();
        let region = Region { images: image..image + batch, rows: row..row + height, columns: 0..width };
        strip.copy_from(&self.0.part_mut(region)?)
    }
}

struct Joined<'a> {
    source: &'a mut dyn StripSource,
    keep_planes: bool,
}

impl StripSource for Joined<'_> {
    fn format(&self) -> Format {
        let format = self.source.format();
        Format::new(format.shape.images_as_rows(self.keep_planes), format.dtype)
    }

    fn read(&mut self, _: usize, first_row: usize, strip: &mut Image) -> Result<()> {
        let format = self.source.format();
        let mut images =
            Image::zeros(Format::new(Shape { batch: strip.shape().height, ..format.shape }, format.dtype))?;
        self.source.read(first_row, 0, &mut images)?;
        strip.copy_from(&images.images_as_rows(self.keep_planes).expect("a new image is packed"))
    }
}
