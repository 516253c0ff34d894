use std::io::Write;

use proptest::prelude::*;
use warpwright::{DType, Format, Image, Layout, Shape, StripSink, StripSource};
use warpwright_io::{ArrayAxes, ImageReader, ImageWriter, write_image};

use crate::samples::{npy, tiff};
use crate::*;

pub fn open(name: &str, bytes: impl AsRef<[u8]>, layout: Layout) -> Result<Image<'static>> {
    let (_folder, path) = saved(name, bytes);
    ImageReader::open(path, layout)?.read_all()
}

pub fn pattern(shape: Shape, dtype: DType) -> Image<'static> {
    let mut image = Image::zeros(Format::new(shape, dtype)).unwrap();
    image
        .as_slice_mut::<u8>()
        .unwrap()
        .iter_mut()
        .zip(0u32..)
        .for_each(|(byte, index)| *byte = (index * 7 % 251) as u8);
    image
}

pub fn encoded(name: &str, image: &Image, axes: ArrayAxes) -> Result<Vec<u8>> {
    let (_folder, path) = saved(name, "");
    write_image(&path, image, axes)?.commit()?;
    Ok(std::fs::read(path).unwrap())
}

/// Checks every strip of two rows against `value(image, row, column, channel)`.
fn assert_strips(bytes: &[u8], layout: Layout, shape: Shape, value: impl Fn([usize; 4]) -> u16) {
    let (_folder, path) = saved("image", bytes);
    let mut reader = ImageReader::open(path, layout).unwrap();
    assert_eq!(reader.format(), Format::new(shape, DType::U16));
    let rows = shape.height.min(2);
    for (image, top) in
        (0..shape.batch).flat_map(|image| (0..=shape.height - rows).map(move |top| (image, top)))
    {
        let mut strip = pattern(Shape::new(rows, shape.width, shape.channels), DType::U16);
        reader.read(image, top, &mut strip).unwrap();
        for (index, &found) in strip.as_slice::<u16>().unwrap().iter().enumerate() {
            let pixel = index / shape.channels;
            assert_eq!(
                found,
                value([image, top + pixel / shape.width, pixel % shape.width, index % shape.channels])
            );
        }
    }
}

fn label([image, row, column, channel]: [usize; 4]) -> u16 {
    (((image * 40 + row) * 40 + column) * 5 + channel) as u16
}

fn shapes() -> impl Strategy<Value = Shape> {
    (1usize..3, 1usize..5, 1usize..5, 1usize..6).prop_map(|(n, h, w, c)| Shape::new(h, w, c).with_batch(n))
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn npy_in_any_order_of_axes_and_bytes(shape in shapes(), planar: bool, fortran: bool, big_endian: bool) {
        let sizes = [shape.batch, shape.height, shape.width, shape.channels];
        let axes = if planar { [0, 3, 1, 2] } else { [0, 1, 2, 3] };
        let fastest_first = if fortran { axes } else { [axes[3], axes[2], axes[1], axes[0]] };
        let data: Vec<u8> = (0..shape.values()).flat_map(|mut index| {
            let mut position = [0; 4];
            for axis in fastest_first {
                (position[axis], index) = (index % sizes[axis], index / sizes[axis]);
            }
            if big_endian { label(position).to_be_bytes() } else { label(position).to_le_bytes() }
        }).collect();
        let [a, b, c, d] = axes.map(|axis| sizes[axis]);
        let bytes = npy(if big_endian { ">u2" } else { "<u2" }, fortran, &format!("{:?}", (a, b, c, d)), &data);
        assert_strips(&bytes, if planar { Layout::Planar } else { Layout::Interleaved }, shape, label);
    }

    #[test]
    fn tiff_in_strips_or_tiles(height in 1usize..36, width in 1usize..36, [tiled, planar, big_endian]: [bool; 3], compression in proptest::sample::select(&[1, 5, 8][..])) {
        let (chunk_rows, chunk_columns) = if tiled { (16, 16) } else { (5, width) };
        let mut tags = vec![(256, width as u32), (257, height as u32), (258, 16), (262, 2), (277, 3)];
        tags.extend([(259, compression), (284, 1 + u32::from(planar))]);
        tags.extend(if tiled { vec![(322, 16), (323, 16)] } else { vec![(278, 5)] });
        let mut chunks = Vec::new();
        for channels in if planar { vec![0..1, 1..2, 2..3] } else { Vec::from_iter(std::iter::once(0..3)) } {
            for top in (0..height).step_by(chunk_rows) {
                for left in (0..width).step_by(chunk_columns) {
                    let rows = top..if tiled { top + 16 } else { height.min(top + 5) };
                    let pixels = rows.flat_map(|row| (left..left + chunk_columns).map(move |column| (row, column)));
                    let values = pixels.flat_map(|(row, column)| channels.clone().map(move |c| label([0, row, column, c])));
                    let raw: Vec<u8> = values.flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect();
                    let mut packed = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
                    packed.write_all(&raw).unwrap();
                    chunks.push(match compression {
                        5 => weezl::encode::Encoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8).encode(&raw).unwrap(),
                        8 => packed.finish().unwrap(),
                        _ => raw,
                    });
                }
            }
        }
        assert_strips(&tiff(big_endian, &tags, &chunks), Layout::Interleaved, Shape::new(height, width, 3), label);
    }

    #[test]
    fn what_is_written_reads_back_exactly(
        shape in shapes(),
        dtype in proptest::sample::select(DType::ALL),
        layout in proptest::sample::select(Layout::ALL),
        name in proptest::sample::select(&["a.npy", "a.tif", "a.png"][..]),
    ) {
        let image = pattern(shape, dtype);
        let written = encoded(name, &image, ArrayAxes::new(layout));
        if name == "a.png" && (shape.batch > 1 || shape.channels > 4 || !matches!(dtype, DType::U8 | DType::U16)) {
            assert_refused(written, ".tif or .npy");
        } else {
            let read = open(name, written.unwrap(), layout).unwrap();
            prop_assert_eq!((read.format(), read.as_slice::<u8>().unwrap()), (image.format(), image.as_slice().unwrap()));
        }
    }
}

#[test]
fn strips_are_written_in_any_order() {
    let image = pattern(Shape::new(5, 4, 3), DType::U16);
    for name in ["a.npy", "a.tif", "a.png"] {
        let (_folder, path) = saved(name, "");
        let axes = ArrayAxes::new(Layout::Planar);
        let mut writer = ImageWriter::create(&path, image.format(), axes).unwrap();
        for rows in [2..5, 0..2] {
            writer.write(0, rows.start, &image.crop(rows, 0..4).unwrap().to_host().unwrap()).unwrap();
        }
        writer.finish().unwrap().commit().unwrap();
        assert_eq!(std::fs::read(path).unwrap(), encoded(name, &image, axes).unwrap());
    }
}

#[test]
fn an_output_keeps_the_rank_of_its_input() {
    for shape in ["(6,)", "(2, 3)", "(2, 3, 1)", "(1, 2, 3, 1)"] {
        let (_folder, path) = saved("a.npy", npy("|u1", false, shape, &[0; 6]));
        let mut reader = ImageReader::open(path, Layout::Interleaved).unwrap();
        let bytes = encoded("b.npy", &reader.read_all().unwrap(), reader.axes()).unwrap();
        let rank = shape.split(',').filter(|size| *size != ")").count();
        assert_eq!(npyz::NpyHeader::from_reader(&bytes[..]).unwrap().shape().len(), rank);
    }
}

#[test]
fn other_integers_convert_exactly_or_not_at_all() {
    let wide =
        |value: i64| open("a.npy", npy("<i8", false, "(1,)", &value.to_le_bytes()), Layout::Interleaved);
    assert_eq!(wide(-5).unwrap().as_slice::<i32>().unwrap(), [-5]);
    assert_refused(wide(1 << 31), "2147483648 does not fit");
    let narrow = open("a.npy", npy("|i1", false, "(2,)", &[0x80, 0x7f]), Layout::Interleaved);
    assert_eq!(narrow.unwrap().as_slice::<i16>().unwrap(), [-128, 127]);
    assert_refused(open("a.npy", npy("<c8", false, "(1,)", &[0; 8]), Layout::Interleaved), "<c8");
}

#[test]
fn jpeg_holds_eight_bits_only() {
    let flat = Image::from_vec(Shape::new(9, 9, 3), [200u8, 100, 50].repeat(81)).unwrap();
    let read =
        open("a.jpg", encoded("a.jpg", &flat, ArrayAxes::default()).unwrap(), Layout::Interleaved).unwrap();
    assert!(
        read.as_slice::<u8>().unwrap().iter().zip(flat.as_slice().unwrap()).all(|(a, b)| a.abs_diff(*b) <= 2)
    );
    assert_refused(encoded("a.jpg", &pattern(Shape::new(2, 2, 3), DType::U16), ArrayAxes::default()), ".png");
    assert_refused(encoded("a.jpg", &pattern(Shape::new(2, 2, 4), DType::U8), ArrayAxes::default()), ".png");
}
