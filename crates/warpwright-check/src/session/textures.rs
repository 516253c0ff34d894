//! Texture and surface objects.

use warpwright_sim::{AddressMode, ChannelKind, Texture};

use super::failure::{Code, Refusal};
use super::memory::is_simulated;
use super::{Served, Session};
use crate::report::wording::bytes;

/// The values of `cudaResourceType`.
const ARRAY: u64 = 0;
const PITCHED: u64 = 3;
const ADDRESS_ALIGNMENT: u64 = 512;
const PITCH_ALIGNMENT: u64 = 32;

impl Session<'_> {
    pub(super) fn create_texture(&mut self, arguments: &[u64; 24]) -> Served {
        let [resource, address, width, height, depth, pitch, kind, channel_bytes, channels, ..] = *arguments;
        let [.., x, y, z, filter, read_mode, normalized, border] =
            *arguments.first_chunk::<16>().expect("24 > 16");
        let size = [width, height, depth].map(|length| length.clamp(1, u32::MAX.into()) as u32);
        let kind = [ChannelKind::Signed, ChannelKind::Unsigned, ChannelKind::Float].get(kind as usize);
        let kind = *kind.ok_or_else(|| self.unsupported("this channel format", None))?;
        let mut texture = Texture::new(address, size, kind, channels as u32, channel_bytes as u32);
        let modes = [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];
        texture.address_modes = [x, y, z].map(|mode| modes[mode as usize % modes.len()]);
        texture.linear = filter != 0;
        texture.normalized_values = read_mode != 0 && kind != ChannelKind::Float;
        texture.normalized_coordinates = normalized != 0;
        let border = self.process.read_vec(border, size_of_val(&texture.border) as u64)?;
        texture.border = std::array::from_fn(|channel| f32::from_ne_bytes(border.as_chunks().0[channel]));

        check_sampling(&texture, read_mode != 0)?;
        if resource == PITCHED && pitch % PITCH_ALIGNMENT != 0 {
            let reason = format!("the pitch of {} is not a multiple of {PITCH_ALIGNMENT}", bytes(pitch));
            let help = "allocate the image with cudaMallocPitch, and pass on its pitch";
            return Err(Code::INVALID_VALUE.because(reason).help(help).into());
        }
        self.check_texture_memory(address, resource != ARRAY)?;
        texture.pitch = pitch;
        self.gpu.create_texture(texture).map_err(|error| self.failure_from(error))
    }

    /// CUDA does not check that the texture fits its buffer, so that is left to each fetch.
    fn check_texture_memory(&self, address: u64, is_linear: bool) -> Result<(), Refusal> {
        let Some(buffer) = self.gpu.buffer_near(address).filter(|_| is_simulated(address)) else {
            return Err(Code::INVALID_VALUE.because("the resource is not device memory"));
        };
        let (name, offset) = (self.buffer_name(&buffer), address.wrapping_sub(buffer.address));
        let refusal = if buffer.freed.is_some() {
            Code::INVALID_VALUE.because(format!("{name} was freed"))
        } else if is_linear && offset % ADDRESS_ALIGNMENT != 0 {
            Code::INVALID_VALUE
                .because(format!("it starts at offset {offset} of {name}, not a multiple of 512"))
        } else {
            return Ok(());
        };
        Err(refusal.about(buffer))
    }

    pub(super) fn destroy_texture(&mut self, handle: u64) -> Served {
        if handle != 0 && self.gpu.destroy_texture(handle).is_err() {
            return Err(Code::INVALID_VALUE
                .because("the object was never created, or has been destroyed")
                .into());
        }
        Ok(0)
    }
}

fn check_sampling(texture: &Texture, reads_normalized: bool) -> Result<(), Refusal> {
    if reads_normalized && texture.channel_bytes == 4 {
        let refusal = Code::INVALID_NORMALIZATION
            .because("only 8-bit and 16-bit integers can be read as normalised floats");
        return Err(refusal.help("set readMode to cudaReadModeElementType"));
    }
    if texture.linear && texture.kind != ChannelKind::Float && !reads_normalized {
        let refusal = Code::INVALID_FILTER.because("linear filtering needs a texture that is read as floats");
        return Err(refusal.help(
            "set readMode to cudaReadModeNormalizedFloat, which gives values from 0 to 1, or store floats",
        ));
    }
    Ok(())
}
