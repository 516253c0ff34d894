//! The requests of the stand-in toolkit's nvcc.

use std::os::unix::ffi::OsStrExt;

use crate::Error;
use crate::build::{Invocation, beyond_help};
use crate::device::{Device, Served};
use crate::protocol::{Compilation, Text};

pub const BUILD_AGAIN: &str =
    "build it from clean within the check, as in: warpwright check -- sh -c 'make clean all && ./program'";

pub fn compile(device: &mut Device, room: Text) -> Served<Compilation> {
    let (Some(toolkit), Some(process)) = (device.toolkit, device.process.id) else {
        return Err(device.unsupported("a build within a program that was given as sources"));
    };
    let rewritten = Invocation::of_process(process)
        .map_err(Error::from)
        .and_then(|call| toolkit.rewrite(&call, &mut device.reporter.report.notes));
    let has_failed = rewritten.is_err();
    let mut text = match rewritten {
        Ok((words, sources)) => {
            device.reporter.report.coverage.compiled += sources as u64;
            words.iter().flat_map(|word| [word.as_bytes(), &[0]]).collect::<Vec<_>>().concat()
        }
        Err(Error::Build(message)) => {
            let gap = beyond_help(&message).map(|reason| device.reporter.gap(0, reason, None));
            device.reporter.report.failed_builds.extend(gap);
            message.into_bytes()
        }
        Err(error) => format!("nvcc: {error}").into_bytes(),
    };
    text.truncate(room.bytes as usize);
    device.process.write(room.start, &text)?;
    Ok(Compilation { bytes: text.len() as u64, has_failed })
}
