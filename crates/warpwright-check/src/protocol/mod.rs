//! What the stand-in runtime and the checker say to each other, defined once.
//!
//! The program sends a request and waits. The checker may then give it commands, and ends with a [`Reply`].
//! `messages.rs` declares them all, and [`header`] writes the same declarations in C++ for the runtime.

mod code;
mod messages;
mod wire;

pub use code::Code;
pub use messages::*;
pub use wire::{Message, Wire};

/// The runtime's `protocol.h`.
pub fn header() -> String {
    let start = "\
#pragma once
#include <stdint.h>
namespace warpwright {
using u64 = uint64_t;
using u32 = uint32_t;
using i32 = int32_t;
using f32 = float;
using Address = const void*;
using StreamHandle = const void*;
using EventHandle = const void*;
using Handle = const void*;
";
    format!(
        "{start}constexpr char kAddressVariable[] = \"{}\";\nconstexpr u64 kDraftStream = {DRAFT_STREAM};\n{}}}\n",
        address_variable(),
        messages::declarations()
    )
}

/// The environment variable that names the checker's socket. A runtime of another protocol looks for another.
pub fn address_variable() -> String {
    format!("WARPWRIGHT_SOCKET_{:X}", xxhash_rust::xxh3::xxh3_64(messages::declarations().as_bytes()))
}
