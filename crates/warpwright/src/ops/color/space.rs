//! The colour spaces, and how each stores its channels.

use super::sampling::Sampling;
use crate::DType;

/// What the channels of an image mean.
///
/// Float channels run from 0 to 1 and integer ones over their whole type, unless a variant says otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColorSpace {
    /// Red, green and blue, with the sRGB gamma.
    #[default]
    Rgb,
    /// Blue, green and red.
    Bgr,
    /// Red, green, blue and alpha.
    Rgba,
    /// Blue, green, red and alpha.
    Bgra,
    /// The luma of BT.601.
    Gray,
    /// Hue, saturation and value. A turn of hue is 360 in f32, 256 in u8 and 65,536 in u16.
    Hsv,
    /// Hue, lightness and saturation, with the hue of [`Hsv`](Self::Hsv).
    Hls,
    /// Y, Cb and Cr of BT.601 in full range, as in JPEG.
    YCbCr,
    /// BT.601 in video range: in u8, Y runs from 16 to 235, and Cb and Cr from 16 to 240.
    YCbCrVideo,
    /// BT.709 in full range.
    YCbCr709,
    /// BT.709 in video range.
    YCbCr709Video,
    /// CIE XYZ for D65, to and from [`Linear`](Self::Linear) and [`Lab`](Self::Lab). To and from the other
    /// spaces it is the same matrix on the RGB values as they are, gamma included, as in OpenCV.
    Xyz,
    /// CIE L\*a\*b\* for D65. In f32, L runs from 0 to 100, and a and b from −128 to 127.
    Lab,
    /// Red, green and blue in proportion to light.
    Linear,
    /// [`YCbCrVideo`](Self::YCbCrVideo) in one channel: the rows of Y, then half as many rows with one Cb
    /// and one Cr for each 2×2 pixels. It can only be a source.
    Nv12,
    /// As [`Nv12`](Self::Nv12), holding [`YCbCr709Video`](Self::YCbCr709Video).
    Nv12Bt709,
    /// As [`Nv12`](Self::Nv12), holding [`YCbCr`](Self::YCbCr).
    Nv12Full,
    /// As [`Nv12`](Self::Nv12), with Cr before Cb.
    Nv21,
    /// As [`Nv12`](Self::Nv12), with all of Cb and then all of Cr, each two rows of which fill one of the image.
    I420,
    /// [`YCbCrVideo`](Self::YCbCrVideo) in two channels: Y, and Cb and Cr in turn for each two pixels. It can
    /// only be a source.
    Yuyv,
    /// As [`Yuyv`](Self::Yuyv), with Y in the second channel.
    Uyvy,
    /// A sensor's mosaic of [`Rgb`](Self::Rgb) in one channel, whose top left 2×2 pixels are red and green above
    /// green and blue. It is interpolated bilinearly in its own type, and can only be a source.
    BayerRggb,
    /// As [`BayerRggb`](Self::BayerRggb), with blue and green above green and red.
    BayerBggr,
    /// As [`BayerRggb`](Self::BayerRggb), with green and red above blue and green.
    BayerGrbg,
    /// As [`BayerRggb`](Self::BayerRggb), with green and blue above red and green.
    BayerGbrg,
}

/// A stored value is `scale` times the channel's natural value, plus `zero`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Coding {
    pub scale: [f64; 3],
    pub zero: [f64; 3],
}

impl ColorSpace {
    /// Every space.
    pub const ALL: &[Self] = &[
        Self::Rgb,
        Self::Bgr,
        Self::Rgba,
        Self::Bgra,
        Self::Gray,
        Self::Hsv,
        Self::Hls,
        Self::YCbCr,
        Self::YCbCrVideo,
        Self::YCbCr709,
        Self::YCbCr709Video,
        Self::Xyz,
        Self::Lab,
        Self::Linear,
        Self::Nv12,
        Self::Nv12Bt709,
        Self::Nv12Full,
        Self::Nv21,
        Self::I420,
        Self::Yuyv,
        Self::Uyvy,
        Self::BayerRggb,
        Self::BayerBggr,
        Self::BayerGrbg,
        Self::BayerGbrg,
    ];

    /// The name on the command line and in Python, such as `rgb` or `ycbcr709-video`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Rgb => "rgb",
            Self::Bgr => "bgr",
            Self::Rgba => "rgba",
            Self::Bgra => "bgra",
            Self::Gray => "gray",
            Self::Hsv => "hsv",
            Self::Hls => "hls",
            Self::YCbCr => "ycbcr",
            Self::YCbCrVideo => "ycbcr-video",
            Self::YCbCr709 => "ycbcr709",
            Self::YCbCr709Video => "ycbcr709-video",
            Self::Xyz => "xyz",
            Self::Lab => "lab",
            Self::Linear => "linear",
            Self::Nv12 => "nv12",
            Self::Nv12Bt709 => "nv12-709",
            Self::Nv12Full => "nv12-full",
            Self::Nv21 => "nv21",
            Self::I420 => "i420",
            Self::Yuyv => "yuyv",
            Self::Uyvy => "uyvy",
            Self::BayerRggb => "bayer_rggb",
            Self::BayerBggr => "bayer_bggr",
            Self::BayerGrbg => "bayer_grbg",
            Self::BayerGbrg => "bayer_gbrg",
        }
    }

    /// The channels of an image in this space.
    pub const fn channels(self) -> usize {
        match self {
            Self::Gray | Self::Nv12 | Self::Nv12Bt709 | Self::Nv12Full | Self::Nv21 | Self::I420 => 1,
            Self::BayerRggb | Self::BayerBggr | Self::BayerGrbg | Self::BayerGbrg => 1,
            Self::Yuyv | Self::Uyvy => 2,
            Self::Rgba | Self::Bgra => 4,
            _ => 3,
        }
    }

    /// Whether it lacks some values of each pixel, and so can only be a source.
    pub(super) fn is_sampled(self) -> bool {
        Sampling::of(self) != Sampling::Full
    }

    /// Whether the CIE defines the space by light, so that no gamma lies between it and another such.
    pub(super) fn is_colorimetric(self) -> bool {
        matches!(self, Self::Linear | Self::Xyz | Self::Lab)
    }

    pub(super) fn is_blue_first(self) -> bool {
        matches!(self, Self::Bgr | Self::Bgra)
    }

    /// The space with the same values in three channels of the usual order.
    pub(super) fn unpacked(self) -> Self {
        match self {
            Self::Bgr | Self::Rgba | Self::Bgra => Self::Rgb,
            Self::BayerRggb | Self::BayerBggr | Self::BayerGrbg | Self::BayerGbrg => Self::Rgb,
            Self::Nv12 | Self::Nv21 | Self::I420 | Self::Yuyv | Self::Uyvy => Self::YCbCrVideo,
            Self::Nv12Bt709 => Self::YCbCr709Video,
            Self::Nv12Full => Self::YCbCr,
            other => other,
        }
    }

    /// Natural values are 0 to 1, with hue in turns and chroma about zero. Those of Lab are its f32 values.
    pub(super) fn coding(self, dtype: DType) -> Coding {
        let (top, float) = (white(dtype), dtype.is_float());
        let (scale, zero) = match self.unpacked() {
            Self::Hsv | Self::Hls => ([if float { 360.0 } else { top + 1.0 }, top, top], [0.0; 3]),
            Self::YCbCr | Self::YCbCr709 => {
                let middle = if float { 0.5 } else { (top + 1.0) / 2.0 };
                ([top; 3], [0.0, middle, middle])
            }
            Self::YCbCrVideo | Self::YCbCr709Video => {
                let level = if float { 1.0 / 255.0 } else { (top + 1.0) / 256.0 };
                ([219.0, 224.0, 224.0].map(|n| n * level), [16.0, 128.0, 128.0].map(|n| n * level))
            }
            Self::Lab if !float => {
                let level = top / 255.0;
                ([top / 100.0, level, level], [0.0, 128.0 * level, 128.0 * level])
            }
            _ => ([top; 3], [0.0; 3]),
        };
        Coding { scale, zero }
    }
}

crate::names::named!(ColorSpace, "color space");

/// The value of a full channel.
pub(super) fn white(dtype: DType) -> f64 {
    match dtype {
        DType::U8 => 255.0,
        DType::U16 => 65_535.0,
        _ => 1.0,
    }
}
