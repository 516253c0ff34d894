//! Texture and surface objects.

/// How a channel's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelKind {
    /// An unsigned integer.
    Unsigned,
    /// A signed integer.
    Signed,
    /// f16 or f32.
    Float,
}

/// What a coordinate outside the texture reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressMode {
    /// The texture repeats. Without normalised coordinates this clamps, as on a GPU.
    Wrap,
    /// The nearest edge.
    Clamp,
    /// The texture repeats, reflected. Without normalised coordinates this clamps, as on a GPU.
    Mirror,
    /// The border colour.
    Border,
}

/// A view of a buffer for `tex`, `tld4`, `suld` and `sust`. A CUDA array is a buffer of rows like any other.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Texture {
    /// The address of the first texel.
    pub address: u64,
    /// Width, height and depth (or layers) in texels; 1 for an axis that is not there.
    pub size: [u32; 3],
    /// The bytes from one row to the next. Slices and layers are `pitch * size[1]` apart.
    pub pitch: u64,
    /// How the channels are read.
    pub kind: ChannelKind,
    /// 1, 2 or 4.
    pub channels: u32,
    /// 1, 2 or 4.
    pub channel_bytes: u32,
    /// One mode for each axis. Integer coordinates (`tex1Dfetch`) outside the texture read zero.
    pub address_modes: [AddressMode; 3],
    /// The border colour.
    pub border: [f32; 4],
    /// Interpolates between texels, with 8-bit weights.
    pub linear: bool,
    /// Coordinates run from 0 to 1.
    pub normalized_coordinates: bool,
    /// Integer channels read as floats from 0 (or -1) to 1.
    pub normalized_values: bool,
}

impl Texture {
    /// Packed rows, clamped, unfiltered and not normalised.
    pub fn new(address: u64, size: [u32; 3], kind: ChannelKind, channels: u32, channel_bytes: u32) -> Self {
        Texture {
            address,
            size,
            pitch: u64::from(size[0]) * u64::from(channels.saturating_mul(channel_bytes)),
            kind,
            channels,
            channel_bytes,
            address_modes: [AddressMode::Clamp; 3],
            border: [0.0; 4],
            linear: false,
            normalized_coordinates: false,
            normalized_values: false,
        }
    }
}
