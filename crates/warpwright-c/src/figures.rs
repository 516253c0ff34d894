//! `ww_figures`: the results that are numbers. They are found by name, so that new ones break no binary.

use std::ffi::c_char;

use warpwright::spec::Built;
use warpwright::{Histogram, Image, Position, Roughness, Statistics, Stats, Sum, Texture, Total};

use crate::apply::check_settled;
use crate::device::Device;
use crate::image::RawImage;
use crate::op::Op;
use crate::status::{Out, Outcome, Status, free, guarded, invalid, required, text};

#[derive(Default)]
pub struct Figures(Vec<(String, Vec<Total>)>);

fn whole(number: impl Into<i128>) -> Total {
    Total::Integer(number.into())
}

impl Figures {
    fn add(&mut self, name: &str, values: impl IntoIterator<Item = Total>) {
        self.0.push((name.to_owned(), values.into_iter().collect()));
    }

    /// Fills these figures. They are complete if the outcome is fine or only unsettled.
    fn measure(&mut self, device: &warpwright::Device, built: &Built, image: &Image) -> Outcome {
        if let Some(sum) = built.typed::<Sum>() {
            self.add("sum", device.reduce(sum, image)?);
        } else if let Some(statistics) = built.typed::<Statistics>() {
            self.add_statistics(&device.reduce(statistics, image)?);
        } else if let Some(histogram) = built.typed::<Histogram>() {
            self.add("counts", device.reduce(histogram, image)?.into_iter().flatten().map(whole));
            self.add("edges", histogram.edges().map(Total::Float));
        } else if let Some(steps) = built.typed::<Roughness>() {
            let texture = device.roughness(steps, image)?;
            self.add_texture(&texture);
            texture.passes.map_or(Ok(()), check_settled)?;
        } else {
            return Err(invalid("op", "gives an image, not figures; use ww_apply"));
        }
        Ok(())
    }

    fn add_statistics(&mut self, channels: &[Stats]) {
        let each = || channels.iter();
        let coordinates = |position: Option<Position>| match position {
            Some(at) => [at.image, at.row, at.column, at.channel].map(|index| whole(index as u64)),
            None => [whole(-1); 4],
        };
        self.add("count", each().map(Stats::count).map(whole));
        self.add("sum", each().map(Stats::sum));
        self.add("mean", each().map(Stats::mean).map(Total::Float));
        self.add("std", each().map(Stats::std).map(Total::Float));
        self.add("min", each().map(Stats::min).map(Total::Float));
        self.add("max", each().map(Stats::max).map(Total::Float));
        self.add("min_position", each().map(Stats::min_position).flat_map(coordinates));
        self.add("max_position", each().map(Stats::max_position).flat_map(coordinates));
    }

    fn add_texture(&mut self, texture: &Texture) {
        let Texture { measured, non_measured, .. } = *texture;
        for figure in &texture.figures {
            self.add(&figure.key(), [Total::Float(figure.value.unwrap_or(f64::NAN))]);
        }
        self.add("outliers", [whole(texture.outliers.unwrap_or(0) as u64)]);
        self.add("measured", [whole(measured as u64)]);
        self.add("non_measured", [whole(non_measured as u64)]);
        self.add("passes", [whole(texture.passes.map_or(0, |passes| passes.count as u64))]);
    }
}

/// # Safety
/// `name` must be null or a string.
unsafe fn named(figures: Option<&Figures>, name: *const c_char) -> Outcome<&[Total]> {
    // SAFETY: passed on to the caller.
    let (Figures(all), name) = (required(figures, "figures")?, unsafe { text(name, "name") }?);
    all.iter().find(|(known, _)| known == name).map(|(_, values)| &values[..]).ok_or_else(|| {
        let names = Vec::from_iter(all.iter().map(|(known, _)| known.as_str()));
        invalid("name", format!("{name:?} is unknown; use one of {}", names.join(", ")))
    })
}

fn at(values: &[Total], index: usize) -> Outcome<Total> {
    let refusal = || invalid("index", format!("is {index}, but the figure has {} values", values.len()));
    values.get(index).copied().ok_or_else(refusal)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_measure(
    device: Option<&Device>,
    op: Option<&Op>,
    input: Option<&RawImage>,
    handle: Out<Option<Box<Figures>>>,
) -> Status {
    guarded(|| {
        let handle = required(handle, "figures")?.write(None);
        let (device, built) = (required(device, "device")?, required(op, "op")?.built(false)?);
        // SAFETY: the header asks for pixels that are as described.
        let input = unsafe { required(input, "in")?.borrow(device, "in") }?;
        let mut figures = Figures::default();
        let outcome = figures.measure(&device.inner, built, &input);
        *handle = (!figures.0.is_empty()).then(|| Box::new(figures));
        outcome
    })
}

#[unsafe(no_mangle)]
extern "C" fn ww_figures_free(figures: Option<Box<Figures>>) {
    free(figures);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_figures_count(
    figures: Option<&Figures>,
    name: *const c_char,
    count: Out<usize>,
) -> Status {
    guarded(|| {
        // SAFETY: the header asks for a string.
        required(count, "count")?.write(unsafe { named(figures, name) }?.len());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_figures_get(
    figures: Option<&Figures>,
    name: *const c_char,
    index: usize,
    value: Out<f64>,
) -> Status {
    guarded(|| {
        // SAFETY: the header asks for a string.
        required(value, "value")?.write(at(unsafe { named(figures, name) }?, index)?.to_f64());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ww_figures_get_integer(
    figures: Option<&Figures>,
    name: *const c_char,
    index: usize,
    value: Out<i64>,
) -> Status {
    guarded(|| {
        // SAFETY: the header asks for a string.
        let found = at(unsafe { named(figures, name) }?, index)?;
        let exact = if let Total::Integer(exact) = found { i64::try_from(exact).ok() } else { None };
        let refusal = || invalid("name", format!("{found} is not held as an int64_t; use ww_figures_get"));
        required(value, "value")?.write(exact.ok_or_else(refusal)?);
        Ok(())
    })
}
