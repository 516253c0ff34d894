//! The requests that only the driver API makes.

use super::python;
use super::toolkit::BUILD_AGAIN;
use crate::device::{Device, Served};
use crate::host::{is_fatbin, locate_ptx};
use crate::protocol::{Code, Place, Text};

/// NVIDIA's compilers ask for a table, and carry on without it.
const COMPILERS: [&str; 3] = ["`libnvrtc", "`libnvJitLink", "`libnvvm"];
/// The first bytes of a cubin or an object file, an archive, LTO-IR, and LLVM's bitcode.
const BINARIES: [&[u8]; 4] = [b"\x7fELF", b"!<arch>", b"\xed\x43\x4e\x7f", b"BC\xc0\xde"];

pub fn refuse_export_table(device: &mut Device) {
    let reporter = &mut device.reporter;
    let caller = reporter.symbols.images.caller_name(reporter.frames(device.caller.tag));
    if COMPILERS.iter().any(|compiler| caller.starts_with(compiler)) {
        return;
    }
    let message = format!(
        "{caller} was not checked: it has NVIDIA's own runtime, which calls the undocumented `cuGetExportTable`"
    );
    let gap = python::framework_gap(reporter, device.caller.tag);
    let gap = gap.unwrap_or_else(|| reporter.gap(0, message, Some(BUILD_AGAIN)));
    if reporter.report.gaps.iter().all(|earlier| earlier.message != gap.message) {
        reporter.report.gaps.push(gap);
    }
}

/// `image` ends at its first zero byte, which is its true end only if it is text.
pub fn find_ptx(device: &mut Device, image: Text) -> Served<Text> {
    let start = device.process.read_vec(image.start, image.bytes)?;
    let found = if is_fatbin(&start) {
        locate_ptx(&mut device.process, image.start)?
    } else if BINARIES.iter().any(|magic| start.starts_with(magic)) {
        None
    } else if String::from_utf8_lossy(&start).contains(".version") {
        Some(image)
    } else {
        return Err(Code::INVALID_IMAGE.because("the image is not PTX, a cubin or a fat binary").into());
    };
    found.ok_or_else(|| {
        let message = "the program loads kernels that were compiled outside the checker".into();
        let help = "compile them within the check, with the nvcc that is on PATH, or load their PTX";
        device.stop(message, Some(help))
    })
}

/// Writes as many as fit, and returns their number.
pub fn list_parameters(device: &mut Device, stub: u64, room: Text) -> Served<u64> {
    let mut places = device.parameter_places(stub)?;
    places.truncate(room.bytes as usize / size_of::<Place>());
    let bytes: Vec<u8> =
        places.iter().flat_map(|place| [place.offset, place.bytes]).flat_map(u64::to_ne_bytes).collect();
    device.process.write(room.start, &bytes)?;
    Ok(places.len() as u64)
}
