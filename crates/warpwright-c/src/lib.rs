//! The functions of `include/warpwright.h`, which documents them.
//!
//! A pointer that may be null arrives as an `Option` of a reference, and a handle that is given up as an
//! `Option` of a `Box`. Their validity is the header's contract, so only strings, arrays and pixels need `unsafe`.

mod apply;
mod constructors;
mod device;
mod figures;
mod image;
mod op;
mod status;

use std::ffi::c_char;

#[unsafe(no_mangle)]
extern "C" fn ww_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
