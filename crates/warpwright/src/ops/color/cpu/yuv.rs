//! Finds the luma and the chroma for each row of a picture.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::super::conversion::Conversion;
use super::super::sampling::{Packing, i420_chroma};
use super::RowConverter;
use super::video::VideoLoop;
use crate::DType;
use crate::image::{Region, Source, Target};
use crate::simd::{SimdLevel, with_simd};

pub(super) fn run(
    packing: Packing,
    conversion: &Conversion,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) {
    let (Region { images, rows, columns }, picture) = (target.region().clone(), target.format().shape);
    let frame = source.format();
    let span = columns.start * frame.pixel_bytes()..columns.end * frame.pixel_bytes();
    // Any luma and chroma that lie apart are brought into the order of NV12.
    let is_like_nv12 = packing == Packing::I420 || frame.shape.planes() == 2;
    let order = if is_like_nv12 { Packing::Nv12 } else { packing };
    let mut converter = RowConverter::new(conversion, level).reading(order);
    let video = VideoLoop::new(conversion, order).filter(|_| picture.planes() == 1);
    // It is of f32 to suit any type's alignment.
    let mut room = vec![0f32; if packing == Packing::I420 { span.len().div_ceil(4) } else { 0 }];

    for (image, y) in images.flat_map(|image| rows.clone().map(move |y| (image, y))) {
        let row = |plane, y: usize| &source.row_bytes(image, plane, y as isize)[span.clone()];
        let from: &[&[u8]] = match packing {
            Packing::Nv12 | Packing::Nv21 => &[row(0, y), row(0, picture.height + y / 2)],
            Packing::Yuyv if is_like_nv12 => &[row(0, y), row(1, y)],
            Packing::Uyvy if is_like_nv12 => &[row(1, y), row(0, y)],
            Packing::Yuyv | Packing::Uyvy => &[row(0, y)],
            Packing::I420 => {
                let chroma = &mut cast_slice_mut(&mut room)[..span.len()];
                if y == rows.start || y % 2 == 0 {
                    let halves = i420_chroma(y, picture.height).map(|(y, half)| {
                        &source.row_bytes(image, 0, y as isize)[(half * frame.row_bytes() + span.start) / 2..]
                    });
                    match frame.dtype {
                        DType::U8 => alternate::<u8>(level, halves, chroma),
                        DType::U16 => alternate::<u16>(level, halves, chroma),
                        _ => alternate::<f32>(level, halves, chroma),
                    }
                }
                &[row(0, y), chroma]
            }
        };
        let mut to = target.planes_bytes::<4>(image, y..y + 1);
        if !video.as_ref().is_some_and(|video| with_simd!(level, simd => video.convert(simd, from, to[0]))) {
            converter.convert(from, &mut to[..picture.planes()]);
        }
    }
}

fn alternate<T: Pod>(level: SimdLevel, planes: [&[u8]; 2], both: &mut [u8]) {
    let ([cb, cr], pairs) =
        (planes.map(cast_slice::<u8, T>), cast_slice_mut::<u8, T>(both).as_chunks_mut().0);
    with_simd!(level, _simd => for ((pair, &cb), &cr) in pairs.iter_mut().zip(cb).zip(cr) {
        *pair = [cb, cr];
    });
}
