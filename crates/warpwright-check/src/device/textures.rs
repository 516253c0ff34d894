//! Texture and surface objects.

use warpwright_sim::{AddressMode, ChannelKind, Texture};

use super::failure::Refusal;
use super::host_memory::is_simulated;
use super::{Device, Served};
use crate::protocol::{Channel, Code, Color, CreateTexture, Edge, Edges, Resource};
use crate::report::wording::bytes;

const ADDRESS_ALIGNMENT: u64 = 512;
const PITCH_ALIGNMENT: u64 = 32;

impl Device<'_> {
    pub fn create_texture(&mut self, asked: CreateTexture) -> Served<u64> {
        let size =
            [asked.width, asked.height, asked.depth].map(|length| length.clamp(1, u32::MAX.into()) as u32);
        let kind = match asked.channel {
            Channel::Signed => ChannelKind::Signed,
            Channel::Unsigned => ChannelKind::Unsigned,
            Channel::Float => ChannelKind::Float,
            Channel::Other => return Err(self.unsupported("this channel format")),
        };
        let mut texture = Texture::new(asked.address, size, kind, asked.channels, asked.channel_bytes);
        let Edges { x, y, z } = asked.edges;
        texture.address_modes = [x, y, z].map(|edge| match edge {
            Edge::Wrap => AddressMode::Wrap,
            Edge::Clamp => AddressMode::Clamp,
            Edge::Mirror => AddressMode::Mirror,
            Edge::Border => AddressMode::Border,
        });
        texture.linear = asked.is_linear;
        texture.normalized_values = asked.reads_normalized && kind != ChannelKind::Float;
        texture.normalized_coordinates = asked.has_normalized_coordinates;
        let Color { red, green, blue, alpha } = asked.border;
        texture.border = [red, green, blue, alpha];
        texture.pitch = asked.pitch;

        check_sampling(&texture, asked.reads_normalized)?;
        if asked.resource == Resource::Pitched && !asked.pitch.is_multiple_of(PITCH_ALIGNMENT) {
            let reason =
                format!("the pitch of {} is not a multiple of {PITCH_ALIGNMENT}", bytes(asked.pitch));
            let help = "allocate the image with cudaMallocPitch, and pass on its pitch";
            return Err(Code::INVALID_VALUE.because(reason).help(help).into());
        }
        self.check_texture_memory(asked.address, asked.resource != Resource::Array)?;
        self.gpu.create_texture(texture).map_err(|error| self.failure_from(error))
    }

    /// CUDA does not check that the texture fits its buffer, so that is left to each fetch.
    fn check_texture_memory(&self, address: u64, is_linear: bool) -> Result<(), Refusal> {
        let Some(buffer) = self.gpu.buffer_near(address).filter(|_| is_simulated(address)) else {
            return Err(Code::INVALID_VALUE.because("the resource is not device memory"));
        };
        let (name, offset) = (self.reporter.buffer_name(&buffer), address.wrapping_sub(buffer.address));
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

    pub fn destroy_texture(&mut self, handle: u64) -> Served {
        if handle != 0 && self.gpu.destroy_texture(handle).is_err() {
            return Err(Code::INVALID_VALUE
                .because("the object was never created, or has been destroyed")
                .into());
        }
        Ok(())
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
