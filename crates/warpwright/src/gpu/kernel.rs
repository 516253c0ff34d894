//! Which kernel to run, and with what.

use std::fmt::{Display, Write};

use bytemuck::Pod;

use crate::image::{Grid, Region};

/// A `.cu` or `.cuh` file built into the library.
pub(crate) struct KernelFile {
    /// As `#include` and the simulator's reports spell it. No two files share a name.
    pub name: &'static str,
    pub text: &'static str,
    /// Every header that it needs, directly or not, besides `pixel.cuh`.
    pub headers: &'static [&'static KernelFile],
}

/// Builds in a file that lies beside the caller: `kernel_file!("kernel.cu" as "pool.cu", [&HEADER])`.
macro_rules! kernel_file {
    ($path:literal as $name:literal $(, $headers:expr)?) => {
        $crate::gpu::KernelFile {
            name: $name,
            text: include_str!($path),
            headers: $crate::gpu::kernel_file!(@headers $($headers)?),
        }
    };
    ($path:literal $(, $headers:expr)?) => { $crate::gpu::kernel_file!($path as $path $(, $headers)?) };
    (@headers) => { &[] };
    (@headers $headers:expr) => { &$headers };
}
pub(crate) use kernel_file;

pub(super) static PIXEL_HEADER: KernelFile = kernel_file!("pixel.cuh");

/// An `extern "C"` entry point, specialised by macros. Each distinct one is compiled once.
pub(crate) struct Kernel {
    pub(super) file: &'static KernelFile,
    pub(super) entry: &'static str,
    /// A line for each `NAME=value`.
    pub(super) defines: String,
    /// More such lines, which are written only when the kernel is compiled.
    pub(super) derived: Option<Box<dyn Fn() -> String>>,
    pub(super) starts_early: bool,
}

impl Kernel {
    pub fn new(file: &'static KernelFile, entry: &'static str) -> Self {
        Self { file, entry, defines: String::with_capacity(256), derived: None, starts_early: false }
    }

    /// Lets a card of compute capability 9.0 or later set this launch up while the one before it runs. Every
    /// thread must call `await_earlier_launches` before it touches memory or returns.
    #[must_use]
    pub fn starting_early(self) -> Self {
        Self { starts_early: true, ..self }
    }

    /// A `DType` gives its type's name, and a `bool` works in `if constexpr` and in `#if`.
    #[must_use]
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        writeln!(self.defines, "{name}={value}").expect("a String takes any write");
        self
    }

    /// For macros that follow from the others, and are too long to look the kernel up by at every launch.
    #[must_use]
    pub fn deriving(self, lines: impl Fn() -> String + 'static) -> Self {
        Self { derived: Some(Box::new(lines)), ..self }
    }
}

/// A kernel's arguments, laid out in order as C lays out a struct.
#[derive(Default)]
pub(crate) struct Parameters(pub(super) Vec<u8>);

impl Parameters {
    /// What every card takes.
    pub const MAX_BYTES: usize = 4096;

    /// A scalar or a `#[repr(C)]` struct. A device address is a `usize`.
    #[must_use]
    pub fn value<T: Pod>(self, value: T) -> Self {
        self.array(&[value])
    }

    /// A struct that holds one array of exactly this length.
    #[must_use]
    pub fn array<T: Pod>(mut self, values: &[T]) -> Self {
        self.0.resize(self.0.len().next_multiple_of(align_of::<T>()), 0);
        self.0.extend_from_slice(bytemuck::cast_slice(values));
        self
    }

    /// An `Image` of `pixel.cuh`.
    #[must_use]
    pub fn image(self, grid: &Grid) -> Self {
        let (pitch, shape) = (grid.pitch, grid.format.shape);
        self.value([grid.origin, pitch.image, pitch.plane, pitch.row])
            .value([shape.height as i32, shape.width as i32])
    }

    /// A `Region` of `pixel.cuh`.
    #[must_use]
    pub fn region(self, region: &Region) -> Self {
        self.value(
            [&region.images, &region.rows, &region.columns]
                .map(|range| [range.start as i32, range.len() as i32]),
        )
    }
}
