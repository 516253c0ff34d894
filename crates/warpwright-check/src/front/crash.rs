//! Explains the signals that the host code dies of.

use std::cmp::Reverse;

use warpwright_sim::Simulator;

use crate::device::{Device, RAISE_BUDGET, SHARED_ADDRESSES, Served};
use crate::host::{Local, Size, locals_at};
use crate::protocol::Signal;
use crate::report::wording::bytes;
use crate::report::{Finding, Location, Reporter, Verdict};

/// A fault this near to the stack pointer is the stack's own end.
const STACK_SLACK: u64 = 64 << 10;
/// The most variables that a stack overflow names.
const MOST_NAMED: usize = 6;
const NULL_PAGES: u64 = 64 << 10;

pub fn report_signal(device: &mut Device, signal: Signal) -> Served {
    // Drop the handler's frames, and make the faulting instruction look like a return address.
    let outer = device.reporter.frames(device.caller.tag).iter().copied();
    let outer = outer.skip_while(|&frame| frame != signal.instruction).skip(1);
    let frames: Vec<_> = [signal.instruction + 1].into_iter().chain(outer).collect();
    device.caller.tag = device.reporter.tag(String::new(), frames.clone());
    let callers = device.reporter.callers(device.caller.tag);

    device.reporter.report.exit_status = Some(128 + signal.number);
    let finding = match signal.number {
        libc::SIGVTALRM => {
            let seconds = device.host_seconds();
            let message = format!(
                "the run was only partly checked: the host code was still running here after {seconds} s"
            );
            return Err(device.stop(message, Some(RAISE_BUDGET)));
        }
        libc::SIGSEGV if signal.address.abs_diff(signal.stack_pointer) < STACK_SLACK => {
            stack_overflow(device, &signal, &frames, &callers)?
        }
        libc::SIGSEGV | libc::SIGBUS => bad_host_access(device, signal.address, signal.is_write, &callers),
        // The program gives up because of what has been reported.
        libc::SIGABRT if device.reporter.report.verdict() == Verdict::Faulty => return Ok(()),
        libc::SIGABRT => Finding::error("host-crash", "the host code aborts")
            .at(&callers, "a failed assert, an uncaught exception or a damaged heap ends it here")
            .help("the program's own last message says which"),
        libc::SIGFPE => Finding::error("host-crash", "the host code divides an integer by zero")
            .at(&callers, "divides here")
            .help("check the divisor first"),
        _ => Finding::error("host-crash", "the host code runs an illegal instruction")
            .at(&callers, "crashes here"),
    };
    device.reporter.add(finding);
    Ok(())
}

/// For a death that the runtime's handler did not see.
pub fn report_unheard_signal(reporter: &mut Reporter, signal: Option<i32>) {
    if let Some(number) = signal.filter(|_| reporter.report.verdict() != Verdict::Faulty) {
        reporter.add(Finding::error("host-crash", format!("the program was killed by signal {number}")));
    }
}

fn bad_host_access(device: &Device, address: u64, is_write: bool, callers: &[Location]) -> Finding {
    let verb = if is_write { "writes" } else { "reads" };
    let is_device = Simulator::DEVICE_ADDRESSES.contains(&address);
    let buffer = device.gpu.buffer_near(address).filter(|_| is_device || SHARED_ADDRESSES.contains(&address));
    let Some(buffer) = buffer else {
        let (what, help) = match address {
            ..NULL_PAGES => (
                "through a null or invalid pointer",
                "check what set the pointer: a failed allocation or fopen leaves it null",
            ),
            _ => (
                "memory that is not its own",
                "check the index against the buffer's size, and that the buffer has not been freed",
            ),
        };
        return Finding::error("host-crash", format!("the host code {verb} {what}"))
            .at(callers, "segmentation fault")
            .help(help);
    };
    let name = device.reporter.buffer_name(&buffer);
    let (kind, message, help) = if is_device {
        let help = "copy it with cudaMemcpy, or allocate it with cudaMallocManaged; release it with cudaFree";
        ("invalid-pointer", format!("the host code {verb} {name}, which only kernels can reach"), help)
    } else if buffer.freed.is_some() {
        (
            "use-after-free",
            format!("the host code {verb} {name} after it was freed"),
            "free it after its last use",
        )
    } else {
        (
            "out-of-bounds",
            format!("the host code {verb} outside {name}"),
            "check the index against the allocation's size",
        )
    };
    device
        .reporter
        .with_history(Finding::error(kind, message).at(callers, "segmentation fault").help(help), &buffer)
}

fn stack_overflow(
    device: &mut Device,
    signal: &Signal,
    frames: &[u64],
    callers: &[Location],
) -> Served<Finding> {
    let mut large = Vec::new();
    for local in locals_of(&device.reporter, frames).unwrap_or_default() {
        let size = size_of_local(device, &local, signal)?;
        large.extend((size >= signal.stack_limit / 64).then_some((size, local)));
    }
    large.sort_by_key(|(size, _)| Reverse(*size));
    let limit = bytes(signal.stack_limit);
    let names: Vec<_> = large.iter().take(MOST_NAMED).map(|(_, local)| format!("`{}`", local.name)).collect();
    let message = match (large.first(), names.len()) {
        (None, _) => {
            let finding =
                Finding::error("stack-overflow", format!("the host's stack overflows its limit of {limit}"));
            let help = "look for recursion that is endless or too deep, or a large alloca";
            return Ok(finding.at(callers, "overflows here").help(help));
        }
        (Some(&(size, _)), _) if size >= signal.stack_limit => {
            format!("{} is too large for the host's stack", names[0])
        }
        (_, 1) => format!("{}, with what is there already, is too large for the host's stack", names[0]),
        _ => format!("{} together are too large for the host's stack", names.join(", ")),
    };
    let mut finding = Finding::error("stack-overflow", message);
    for (size, local) in large.iter().take(MOST_NAMED) {
        let function = device.reporter.symbols.callers(&frames[local.frame..]);
        let declaration = function.into_iter().next().map(|at| Location { line: local.line, ..at });
        finding = finding.at(declaration.as_slice(), format!("`{}` takes {}", local.name, bytes(*size)));
    }
    let help = "put large data on the heap, with std::vector or std::make_unique";
    Ok(finding.note(format!("the stack's limit is {limit}")).help(help))
}

/// The variables of the frames that are in the same image as the user's innermost line.
fn locals_of(reporter: &Reporter, frames: &[u64]) -> Option<Vec<Local>> {
    let innermost = frames.iter().find(|&&frame| !reporter.symbols.callers(&[frame]).is_empty())?;
    let image = reporter.symbols.images.at(*innermost)?;
    let addresses: Vec<_> = frames.iter().map(|frame| frame.wrapping_sub(1 + image.bias)).collect();
    locals_at(&std::fs::read(&image.path).ok()?, &addresses)
}

fn size_of_local(device: &mut Device, local: &Local, signal: &Signal) -> Served<u64> {
    let Size { bytes, last_indices } = &local.size;
    let mut size = *bytes;
    // Only the innermost frame's base is known.
    for &offset in last_indices.iter().filter(|_| local.frame == 0 && signal.frame_base != 0) {
        let last_index = device.process.read_words(signal.frame_base.wrapping_add_signed(offset), 1)?[0];
        // An array that has not been reached yet has garbage for a length.
        size = size.saturating_mul(u32::try_from(last_index).map_or(0, |index| u64::from(index) + 1));
    }
    Ok(size)
}
