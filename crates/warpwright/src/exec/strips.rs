//! Images that are never in memory whole, such as files larger than RAM.

use super::chain::Chain;
use super::walk::{strip_format, unwrapped};
use super::{Input, Output, Run};
use crate::image::{Region, Source, StripBuffer};
use crate::{Error, Format, Image, Result, Shape};

/// An image that is read a few rows at a time. Wrap your own errors in [`Error::Storage`](crate::Error::Storage).
pub trait StripSource {
    /// Of the whole image.
    fn format(&self) -> Format;

    /// Fills `strip`, a packed host image of the full width, from `first_row` on in each image from
    /// `first_image` on. Calls mostly move forward, but overlap by a filter's halo, and a wrapping border jumps.
    fn read(&mut self, first_image: usize, first_row: usize, strip: &mut Image) -> Result<()>;
}

/// An image that is written a few rows at a time. Its format is the operation's
/// [`output_format`](crate::Operation::output_format).
pub trait StripSink {
    /// Takes the next `strip`, a packed host image of the full width. Strips come in order and do not
    /// overlap. One with several images has all their rows.
    fn write(&mut self, first_image: usize, first_row: usize, strip: &Image) -> Result<()>;
}

/// A caller's source, held to its promises: views of what it reads are trusted by unsafe code.
pub(crate) struct CheckedSource<'a> {
    source: &'a mut dyn StripSource,
    /// Asked for once, so that every part of a call sees the same.
    format: Format,
}

impl<'a> CheckedSource<'a> {
    pub fn new(source: &'a mut dyn StripSource) -> Self {
        Self { format: source.format(), source }
    }
}

impl StripSource for CheckedSource<'_> {
    fn format(&self) -> Format {
        self.format
    }

    fn read(&mut self, first_image: usize, first_row: usize, strip: &mut Image) -> Result<()> {
        let placement = |image: &Image| (image.as_ptr(), image.format(), image.pitch());
        let (expected, wanted) = (placement(strip), strip.format());
        // The source may assign another image to what it is given, so it gets only an alias.
        let mut alias = strip.reborrow_mut();
        self.source.read(first_image, first_row, &mut alias)?;
        if placement(&alias) == expected {
            return Ok(());
        }
        if alias.check_holds(wanted).is_err() {
            let message = format!("replaced a strip of {wanted} with {}; fill the strip", alias.format());
            return Err(Error::invalid("source", message));
        }
        let replacement = alias.to_host()?;
        strip.copy_from(&replacement)
    }
}

pub(super) fn run(run: &Run, chain: Chain, mut input: Input, mut output: Output) -> Result<()> {
    let output_format = chain.output();
    let mut walk = chain.walk(&Region::whole(output_format.shape), 2 * run.settings.strip_bytes);
    let (mut input_buffer, mut output_buffer) = (StripBuffer::default(), StripBuffer::default());

    while let Some(strip) = walk.peek() {
        let before = walk.done();
        walk.advance_past(&strip);
        let run = run.part(before..walk.done());
        let (first_image, first_row) = (strip.images.start, strip.rows.start);

        let rows_read;
        let source: Source = match &mut input {
            Input::Image(image) => image.source(),
            Input::Strips(file) => {
                rows_read = Band::read(*file, chain, &strip, &mut input_buffer)?;
                rows_read.source()
            }
        };
        match &mut output {
            Output::Image(image) => chain.run(&run, &source, &mut image.target()?.part(strip))?,
            Output::Strips(file) => {
                let mut rows = output_buffer
                    .image(strip_format(output_format, strip.images.len(), strip.rows.len()), Image::zeros)?;
                chain.run(
                    &run,
                    &source,
                    &mut rows.target()?.placed(output_format, first_image, first_row),
                )?;
                file.write(first_image, first_row, &rows)?;
            }
        }
    }
    Ok(())
}

/// The part of a file that some of a chain's output is made from.
pub(super) struct Band<'a> {
    rows: Image<'a>,
    whole: Format,
    first_image: usize,
    first_row: isize,
}

impl<'a> Band<'a> {
    pub fn read(
        file: &mut dyn StripSource,
        chain: Chain,
        output: &Region,
        buffer: &'a mut StripBuffer,
    ) -> Result<Self> {
        let (images, band) = (chain.images(output.images.clone()), chain.band(output.rows.clone()));
        let mut rows = buffer.image(strip_format(chain.input, images.len(), band.len()), Image::zeros)?;
        read_band(file, images.start, band.clone(), &mut rows)?;
        Ok(Self { rows, whole: chain.input, first_image: images.start, first_row: band.start })
    }

    pub fn source(&self) -> Source<'_> {
        self.rows.source().placed(self.whole, self.first_image, self.first_row)
    }
}

fn read_band(
    file: &mut dyn StripSource,
    first_image: usize,
    band: std::ops::Range<isize>,
    into: &mut Image,
) -> Result<()> {
    let Shape { batch, height, width, .. } = into.shape();
    for (from, to) in unwrapped(band, file.format().shape.height) {
        if to.len() == height {
            return file.read(first_image, from.start as usize, into);
        }
        // A source is promised a packed image, which some rows of several planes are not.
        let mut piece = Image::zeros(strip_format(into.format(), batch, to.len()))?;
        file.read(first_image, from.start as usize, &mut piece)?;
        into.crop_mut(to, 0..width)?.copy_from(&piece)?;
    }
    Ok(())
}

impl Run<'_> {
    /// For an operation that cannot work in strips: calls `work` with its input and its output as whole images.
    pub(crate) fn in_memory(
        &self,
        input: Input,
        output: Output,
        result: Format,
        work: impl FnOnce(&Image, &mut Image) -> Result<()>,
    ) -> Result<()> {
        let input = match input {
            Input::Image(image) => image,
            Input::Strips(file) => {
                let mut image = Image::zeros(file.format())?;
                file.read(0, 0, &mut image)?;
                image
            }
        };
        match output {
            Output::Image(mut image) => work(&input, &mut image),
            Output::Strips(file) => {
                let mut image = Image::zeros(result)?;
                work(&input, &mut image)?;
                file.write(0, 0, &image)
            }
        }
    }
}
