//! Textures and surfaces. Texels are read like any other global memory, so every checker sees them.

use super::Exec;
use super::access::Data;
use super::event::Observer;
use super::locate::Addresses;
use super::taint::Mark;
use crate::alu::float::half_to_single;
use crate::alu::row::{Row, first_lane, lanes, truth};
use crate::ir::{Instruction, Outside, Sampling, Strength};
use crate::{AddressMode, Cause, ChannelKind, Texture};

/// The index of a texel that is outside the texture.
const BORDER: u32 = u32::MAX;
/// Filter weights are multiples of 1/256.
const ONE: u32 = 256;

/// The two neighbouring texels on one axis, and the weight of the second.
struct Taps {
    texels: [Row; 2],
    weight: Row,
}

impl Taps {
    fn at(texels: Row) -> Taps {
        Taps { texels: [texels; 2], weight: Row::ZERO }
    }

    fn new(texture: &Texture, axis: usize, coordinates: &Row, linear: bool) -> Taps {
        let size = texture.size[axis] as i32;
        let mode = match texture.address_modes[axis] {
            AddressMode::Wrap | AddressMode::Mirror if !texture.normalized_coordinates => AddressMode::Clamp,
            mode => mode,
        };
        let resolve = |texel: i32| match mode {
            _ if (0..size).contains(&texel) => texel as u32,
            AddressMode::Clamp => texel.clamp(0, size - 1) as u32,
            AddressMode::Border => BORDER,
            AddressMode::Wrap => texel.rem_euclid(size) as u32,
            AddressMode::Mirror => texel.rem_euclid(2 * size).min((!texel).rem_euclid(2 * size)) as u32,
        };
        let scale = f64::from(ONE) * if texture.normalized_coordinates { size.into() } else { 1.0 };
        // Filtering is between texel centres, and rounds the position; a point sample truncates it.
        let shift = if linear { 0.5 - f64::from(ONE / 2) } else { 0.0 };
        let mut taps = Taps::at(Row::ZERO);
        for lane in 0..32 {
            let position = (f64::from(f32::from_bits(coordinates[lane])) * scale + shift).clamp(-2e11, 2e11);
            let fixed = position as i64 - i64::from((position as i64) as f64 > position);
            taps.texels[0][lane] = resolve((fixed >> 8) as i32);
            if linear {
                (taps.texels[1][lane], taps.weight[lane]) =
                    (resolve((fixed >> 8) as i32 + 1), fixed as u32 % ONE);
            }
        }
        taps
    }
}

fn returns_floats(texture: &Texture) -> bool {
    texture.kind == ChannelKind::Float || texture.normalized_values
}

/// One channel of packed texels, zero-extended.
fn channel_bits(texture: &Texture, words: &[Row; 4], channel: u32) -> Row {
    let (bits, first) = (8 * texture.channel_bytes, 8 * texture.channel_bytes * channel);
    Row::from_fn(|lane| words[first as usize / 32][lane] >> (first % 32) & u32::MAX >> (32 - bits))
}

/// A channel as the kernel receives it.
fn decode(texture: &Texture, raw: Row) -> Row {
    let spare = 32 - 8 * texture.channel_bytes;
    let signed = |lane: usize| (raw[lane] << spare) as i32 >> spare;
    let (unsigned_one, signed_one) = ((u32::MAX >> spare) as f32, (i32::MAX >> spare) as f32);
    match (texture.kind, texture.normalized_values) {
        (ChannelKind::Float, _) if spare > 0 => Row::from_fn(|lane| half_to_single(raw[lane]).to_bits()),
        (ChannelKind::Float, _) | (ChannelKind::Unsigned, false) => raw,
        (ChannelKind::Signed, false) => Row::from_fn(|lane| signed(lane) as u32),
        (ChannelKind::Unsigned, true) => Row::from_fn(|lane| (raw[lane] as f32 / unsigned_one).to_bits()),
        (ChannelKind::Signed, true) => {
            Row::from_fn(|lane| (signed(lane) as f32 / signed_one).max(-1.0).to_bits())
        }
    }
}

fn addresses(texture: &Texture, [x, y, z]: [&Row; 3], x_bytes: u32) -> Addresses {
    Addresses::from_fn(|lane| {
        let row = u64::from(z[lane]) * u64::from(texture.size[1]) + u64::from(y[lane]);
        (texture.address + u64::from(x[lane]) * u64::from(x_bytes))
            .wrapping_add(row.wrapping_mul(texture.pitch))
    })
}

impl<O: Observer> Exec<'_, '_, O> {
    pub fn texture(&mut self, step: &Instruction<u16>, sampling: Sampling) {
        self.require_initialized(&step.inputs()[..4], Cause::UninitializedAddress);
        let [handles, x, y, z] = self.collect(&step.inputs()[..4]).words;
        let (all, mut pending) = (self.file.active, self.file.active);
        while pending != 0 {
            let handle = handles[first_lane(pending)];
            let lanes = Row::lanes_where(|lane| handles[lane] == handle) & pending;
            pending &= !lanes;
            self.activate(lanes);
            let data = match self.grid.device.textures.get((handle as usize).wrapping_sub(1)) {
                Some(&Some(texture)) => self.sample(step, &texture, sampling, [x, y, z]),
                _ => {
                    self.report(Cause::BadTexture, lanes, Some(handle.into()));
                    Data::default()
                }
            };
            self.deliver(step.outputs(), &data);
        }
        self.activate(all);
    }

    fn sample(
        &mut self,
        step: &Instruction<u16>,
        texture: &Texture,
        sampling: Sampling,
        position: [Row; 3],
    ) -> Data {
        let active = self.file.active;
        match sampling {
            Sampling::Size { axis } => {
                Data { words: [Row::splat(texture.size[axis as usize]); 4], unknown: None }
            }
            Sampling::Surface { store, bytes, outside } => {
                self.surface(texture, position, bytes.into(), outside, store.then(|| &step.inputs()[4..]))
            }
            Sampling::Fetch => {
                let inside = |axis: usize| {
                    Row::from_fn(|lane| {
                        position[axis][lane] | truth(position[axis][lane] >= texture.size[axis])
                    })
                };
                self.texels(
                    &Texture { border: [0.0; 4], ..*texture },
                    [&inside(0), &inside(1), &inside(2)],
                    active,
                )
            }
            Sampling::Gather { channel } => {
                let ([x, y], mut result) =
                    ([0, 1].map(|axis| Taps::new(texture, axis, &position[axis], true)), Data::default());
                for (index, (i, j)) in [(0, 1), (1, 1), (1, 0), (0, 0)].into_iter().enumerate() {
                    let corner = self.texels(texture, [&x.texels[i], &y.texels[j], &Row::ZERO], active);
                    result.words[index] = corner.words[channel as usize];
                    if let Some(unknown) = corner.unknown {
                        let all = result.unknown.get_or_insert_default();
                        all.bits[index] = unknown.bits[channel as usize];
                        all.mark.merge(unknown.mark);
                    }
                }
                result
            }
            Sampling::Sample { axes, layered } => {
                let linear = texture.linear && returns_floats(texture);
                let taps = [0, 1, 2].map(|axis| match axis {
                    _ if axis < axes.into() => Taps::new(texture, axis, &position[axis], linear),
                    // A GPU samples a row as an image, at y = 0, where filtering can reach the border.
                    1 => Taps::new(
                        texture,
                        axis,
                        &Row::ZERO,
                        linear && texture.address_modes[1] == AddressMode::Border,
                    ),
                    2 if layered => Taps::at(Row::from_fn(|lane| position[2][lane].min(texture.size[2] - 1))),
                    _ => Taps::at(Row::ZERO),
                });
                match taps.iter().any(|taps| taps.weight.mask() & active != 0) {
                    true => self.filter(texture, &taps),
                    false => self.texels(texture, taps.each_ref().map(|taps| &taps.texels[0]), active),
                }
            }
        }
    }

    /// The four channels of one texel for each of some lanes.
    fn texels(&mut self, texture: &Texture, at: [&Row; 3], wanted: u32) -> Data {
        let border =
            Row::lanes_where(|lane| at[0][lane].max(at[1][lane]).max(at[2][lane]) == BORDER) & wanted;
        let (bytes, mut raw) = (texture.channels * texture.channel_bytes, Data::default());
        self.read(
            &addresses(texture, at, bytes),
            wanted & !border,
            bytes as usize,
            Strength::Plain,
            &mut raw,
        );
        let mut texels = Data { unknown: raw.unknown.clone(), ..Data::default() };
        for channel in 0..texture.channels as usize {
            texels.words[channel] = decode(texture, channel_bits(texture, &raw.words, channel as u32));
            if border != 0 {
                let colour = texture.border[channel];
                let colour = if returns_floats(texture) { colour.to_bits() } else { colour as i64 as u32 };
                texels.words[channel].blend(&Row::splat(colour), &Row::from_mask(border));
            }
            if let Some((unknown, raw)) = texels.unknown.as_mut().zip(raw.unknown.as_ref()) {
                unknown.bits[channel] =
                    Row::from_mask(channel_bits(texture, &raw.bits, channel as u32).mask());
            }
        }
        texels
    }

    /// Texels with no weight are not read.
    fn filter(&mut self, texture: &Texture, taps: &[Taps; 3]) -> Data {
        let (mut sums, mut result) = ([[0f64; 32]; 4], Data::default());
        for corner in 0..8 {
            let weights = Row::from_fn(|lane| {
                let [x, y, z] = taps.each_ref().map(|taps| taps.weight[lane]);
                // A GPU rounds the product of two weights to eight bits too.
                let both = (x * y + ONE / 2) / ONE;
                [ONE + both - x - y, x - both, y - both, both][corner % 4] * [ONE - z, z][corner / 4]
            });
            let weighted = weights.mask() & self.file.active;
            if weighted == 0 {
                continue;
            }
            let texels =
                self.texels(texture, [0, 1, 2].map(|axis| &taps[axis].texels[corner >> axis & 1]), weighted);
            for (sums, values) in sums.iter_mut().zip(&texels.words).take(texture.channels as usize) {
                lanes(weighted).for_each(|lane| {
                    sums[lane] += f64::from(f32::from_bits(values[lane])) * f64::from(weights[lane])
                });
            }
            if let Some(unknown) = texels.unknown {
                let all = result.unknown.get_or_insert_default();
                all.bits.iter_mut().zip(&unknown.bits).for_each(|(all, own)| all.blend(own, own));
                all.mark.merge(Mark { computed: unknown.mark.lanes, ..unknown.mark });
            }
        }
        result.words =
            sums.map(|sums| Row::from_fn(|lane| ((sums[lane] / f64::from(ONE * ONE)) as f32).to_bits()));
        result
    }

    fn surface(
        &mut self,
        texture: &Texture,
        mut at: [Row; 3],
        bytes: u32,
        outside: Outside,
        stored: Option<&[u16]>,
    ) -> Data {
        let row_bytes = texture.size[0] * texture.channels * texture.channel_bytes;
        let last = [row_bytes.saturating_sub(bytes), texture.size[1] - 1, texture.size[2] - 1];
        if outside == Outside::Clamp {
            at = [0, 1, 2]
                .map(|axis| Row::from_fn(|lane| ((at[axis][lane] as i32).max(0) as u32).min(last[axis])));
        }
        let stray =
            Row::lanes_where(|lane| (0..3).any(|axis| at[axis][lane] > last[axis])) & self.file.active;
        let (addresses, inside) = (addresses(texture, at.each_ref(), 1), self.file.active & !stray);
        if stray != 0 && outside == Outside::Trap {
            self.report(Cause::OutOfBounds, stray, Some(addresses.get(first_lane(stray))));
        }
        let mut data = self.collect(stored.unwrap_or_default());
        match stored {
            Some(_) => self.write(&addresses, inside, bytes as usize, Strength::Plain, &mut data),
            None => self.read(&addresses, inside, bytes as usize, Strength::Plain, &mut data),
        }
        data.words.iter_mut().for_each(|word| word.blend(&Row::ZERO, &Row::from_mask(stray)));
        data
    }
}
