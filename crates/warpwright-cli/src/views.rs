//! Some of an input's images or channels, as a source of their own; and planes as a file takes them.

use warpwright::{Format, Image, Layout, Result, Shape, StripSink, StripSource};

/// Images of a batch, in any order.
pub struct Planes<'a> {
    source: &'a mut dyn StripSource,
    images: &'a [usize],
}

impl<'a> Planes<'a> {
    pub fn new(source: &'a mut dyn StripSource, images: &'a [usize]) -> Self {
        Planes { source, images }
    }
}

impl StripSource for Planes<'_> {
    fn format(&self) -> Format {
        let whole = self.source.format();
        Format::new(whole.shape.with_batch(self.images.len()), whole.dtype)
    }

    fn read(&mut self, first_image: usize, first_row: usize, strip: &mut Image) -> Result<()> {
        let images = &self.images[first_image..][..strip.shape().batch];
        if images.is_sorted_by(|a, b| a + 1 == *b) {
            return self.source.read(images[0], first_row, strip);
        }
        let mut one = Image::zeros(Format::new(strip.shape().with_batch(1), strip.dtype()))?;
        for (out, &image) in strip.as_slice_mut::<u8>()?.chunks_exact_mut(one.format().bytes()).zip(images) {
            self.source.read(image, first_row, &mut one)?;
            out.copy_from_slice(one.as_slice()?);
        }
        Ok(())
    }
}

/// Interleaved channels, in any order and any number of times.
pub struct Channels<'a> {
    source: &'a mut dyn StripSource,
    picked: Option<&'static [usize]>,
}

impl<'a> Channels<'a> {
    pub fn all(source: &'a mut dyn StripSource) -> Self {
        Channels { source, picked: None }
    }

    pub fn pick(&mut self, channels: &'static [usize]) {
        self.picked = Some(channels);
    }
}

fn with_channels(format: Format, channels: usize) -> Format {
    let Shape { batch, height, width, .. } = format.shape;
    Format::new(Shape::new(height, width, channels).with_batch(batch), format.dtype)
}

impl StripSource for Channels<'_> {
    fn format(&self) -> Format {
        let whole = self.source.format();
        self.picked.map_or(whole, |picked| with_channels(whole, picked.len()))
    }

    fn read(&mut self, first_image: usize, first_row: usize, strip: &mut Image) -> Result<()> {
        let Some(picked) = self.picked else { return self.source.read(first_image, first_row, strip) };
        let (channels, size) = (self.source.format().shape.channels, strip.dtype().size());
        let mut stored = Image::zeros(with_channels(strip.format(), channels))?;
        self.source.read(first_image, first_row, &mut stored)?;
        let pixels = stored.as_slice::<u8>()?.chunks_exact(channels * size);
        let values =
            pixels.flat_map(|pixel| picked.iter().map(move |channel| &pixel[channel * size..][..size]));
        strip
            .as_slice_mut::<u8>()?
            .chunks_exact_mut(size)
            .zip(values)
            .for_each(|(to, from)| to.copy_from_slice(from));
        Ok(())
    }
}

/// Takes planar strips too, for a sink that takes only interleaved ones.
pub struct Interleaving<'a>(pub &'a mut dyn StripSink);

impl StripSink for Interleaving<'_> {
    fn write(&mut self, first_image: usize, first_row: usize, strip: &Image) -> Result<()> {
        let Shape { height, width, channels, layout, .. } = strip.shape();
        if layout == Layout::Interleaved {
            return self.0.write(first_image, first_row, strip);
        }
        let (mut pixels, size) =
            (Image::zeros(with_channels(strip.format(), channels))?, strip.dtype().size());
        let (plane_bytes, bytes) = (height * width * size, pixels.as_slice_mut::<u8>()?);
        for (index, plane) in strip.as_slice::<u8>()?.chunks_exact(plane_bytes).enumerate() {
            let first = index / channels * channels * plane_bytes + index % channels * size;
            let places = bytes[first..].chunks_exact_mut(size).step_by(channels);
            places.zip(plane.chunks_exact(size)).for_each(|(to, from)| to.copy_from_slice(from));
        }
        self.0.write(first_image, first_row, &pixels)
    }
}

/// The letter and length of each axis of a batch, slowest first.
pub type Stack = [(char, usize)];

fn size(stack: &Stack) -> usize {
    stack.iter().map(|&(_, length)| length).product()
}

/// An image's index along an axis; zero if the stack lacks the axis.
fn index_along(stack: &Stack, letter: char, image: usize) -> usize {
    let place = stack.iter().position(|axis| axis.0 == letter);
    place.map_or(0, |place| image / size(&stack[place + 1..]) % stack[place].1)
}

/// The images of each index along C; without that axis, all images together.
pub fn images_by_channel(stack: &Stack) -> Vec<Vec<usize>> {
    let channels = stack.iter().find(|axis| axis.0 == 'C').map_or(1, |axis| axis.1);
    let mut images = vec![Vec::new(); channels];
    (0..size(stack)).for_each(|image| images[index_along(stack, 'C', image)].push(image));
    images
}

/// For each image of `a` the same one of `b`, if they have the same named axes in different orders.
pub fn same_order(a: &Stack, b: &Stack) -> Option<Vec<usize>> {
    let named =
        |stack: &Stack| ['T', 'Z', 'C'].map(|letter| stack.iter().find(|axis| axis.0 == letter).copied());
    let is_all_named = named(a).iter().flatten().count() == a.len() && a.len() == b.len();
    let in_b =
        |image| b.iter().fold(0, |index, &(letter, length)| index * length + index_along(a, letter, image));
    (a != b && is_all_named && named(a) == named(b)).then(|| (0..size(a)).map(in_b).collect())
}
