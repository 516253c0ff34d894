//! `warpwright._native`, the compiled part of the Python package.
//!
//! It borrows arrays, checks them, and runs the library on them. Allocating, copying and finding the current
//! stream differ from one array library to the next, and are done in Python.

mod axes;
mod call;
mod check;
mod declared;
mod errors;
mod height_maps;
mod image_files;
mod operation;
mod options;
mod reduction;
mod roughness;
mod surfaces;
mod view;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        call::Device,
        check::CheckedKernel,
        declared::{declarations, lengths_in_pixels},
        errors::{MismatchError, UnavailableError},
        height_maps::{read_height_map, write_height_map},
        image_files::{Pixels, read_image, write_image},
        operation::Operation,
        reduction::Reduction,
        roughness::{crop_ranges, roughness},
        surfaces::{Heights, parse_length, parse_spacing},
        view::{View, device_view, dlpack_view, numpy_view},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const USUAL_OUTLIERS: f64 = warpwright::Roughness::USUAL_OUTLIERS;

    /// Runs the `warpwright` command, and returns its exit status.
    #[pyfunction]
    fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| warpwright_cli::run(arguments))
    }

    /// Lets NVIDIA's compilers be found in a folder of Python packages.
    #[pyfunction]
    fn add_package_folder(folder: PathBuf) {
        warpwright_toolkit::add_package_folder(folder);
    }
}
