//! Puts the simulator's findings in the user's terms: their lines, their names, and what to do.

use warpwright_sim::{self as sim, Access, Action, Buffer, Cause, Frame, MemoryKind};

use super::Session;
use super::memory::is_simulated;
use crate::report::wording::{bytes, counted, index, number, plain_name};
use crate::report::{Finding, Location, Severity};

const NULL_PAGES: u64 = 1 << 22;

impl Session<'_> {
    /// Moves the simulator's findings to the report. `parameters` are those of the launch that made them.
    pub(super) fn collect_findings(&mut self, parameters: &[u8]) {
        for finding in self.gpu.take_findings() {
            self.report.add(self.explain(&finding, parameters));
        }
    }

    pub(super) fn explain(&self, found: &sim::Finding, parameters: &[u8]) -> Finding {
        let mut finding = Finding::error(found.kind.name(), self.headline(found));
        finding.count = found.count;
        for (access, is_other) in [(Some(&found.access), false), (found.other.as_ref(), true)] {
            let Some(access) = access else { continue };
            finding = finding.at(&self.lines_of(access), self.label(found, access, is_other));
            if access.kernel.is_some() && found.cause == Cause::RaceAcrossStreams {
                finding = finding
                    .context(&self.callers(access.tag), format!("launched on {}", stream_name(access)));
            }
        }
        let is_dynamic = found.buffer.as_ref().is_some_and(|buffer| buffer.kind == MemoryKind::DynamicShared);
        let concerns_launch = match found.kind {
            sim::Kind::OutOfBounds => is_dynamic,
            kind => matches!(kind, sim::Kind::InvalidPointer | sim::Kind::UseAfterFree | sim::Kind::Deadlock),
        };
        if concerns_launch {
            finding = finding.context(&self.callers(found.access.tag), "launched here");
        }
        if let Some(buffer) = &found.buffer {
            finding = self.with_history(finding, buffer).note(place_in(found, buffer));
        }
        if found.cause == Cause::WildPointer {
            finding = finding.note(self.origin_of(found, parameters));
        }
        match found.severity {
            sim::Severity::Warning if is_from_absent_lane(found) => finding
                .note("CUDA leaves that value undefined, although cards give zero")
                .help(self.advice(found))
                .with_severity(Severity::Warning),
            sim::Severity::Error => finding.help(self.advice(found)),
            sim::Severity::Warning => finding
                .help("harmless while they all store the same value; an atomic, or a single writer, makes that plain")
                .with_severity(Severity::Warning),
        }
    }

    pub(super) fn device_callers(&self, stack: &[Frame]) -> Vec<Location> {
        let mut lines: Vec<_> =
            stack.iter().filter_map(|frame| self.symbols.location(&frame.file, frame.line)).collect();
        lines.dedup();
        lines
    }

    /// The user's lines in the kernel, or for a copy or a library's kernel, on the host.
    fn lines_of(&self, access: &Access) -> Vec<Location> {
        Some(self.device_callers(&access.stack))
            .filter(|lines| !lines.is_empty())
            .unwrap_or_else(|| self.callers(access.tag))
    }

    /// Marks where a buffer was allocated and freed.
    pub(super) fn with_history(&self, finding: Finding, buffer: &Buffer) -> Finding {
        let allocated =
            finding.context(&self.callers(buffer.tag), format!("{} allocated here", bytes(buffer.bytes)));
        allocated.context(&self.callers(buffer.freed.unwrap_or(0)), "freed here")
    }

    /// Such as "device buffer `dImage`".
    pub(super) fn buffer_name(&self, buffer: &Buffer) -> String {
        let name = buffer.name.as_deref().map(plain_name).or_else(|| {
            let call = self.callers(buffer.tag).into_iter().next()?;
            variable_allocated_in(&call.source_line())
        });
        let noun = match buffer.kind {
            MemoryKind::Array => "CUDA array",
            MemoryKind::Managed => "managed buffer",
            MemoryKind::Pinned => "pinned buffer",
            MemoryKind::Heap => return "a block from malloc in a kernel".into(),
            MemoryKind::Global => "device variable",
            MemoryKind::Constant => "constant variable",
            MemoryKind::Shared => "shared variable",
            MemoryKind::DynamicShared => return "dynamic shared memory".into(),
            MemoryKind::Local => return "a local variable".into(),
            MemoryKind::Parameters => return "the kernel's parameters".into(),
            _ => "device buffer",
        };
        name.map_or(format!("a {noun}"), |name| format!("{noun} `{name}`"))
    }

    fn headline(&self, found: &sim::Finding) -> String {
        let who = self.actor(&found.access);
        let verb = verb(found.access.action);
        let name = found.buffer.as_ref().map(|buffer| self.buffer_name(buffer));
        let memory = name.as_deref().unwrap_or("memory");
        let clash =
            if found.severity == sim::Severity::Warning { "store the same value to" } else { "race on" };
        let value = format!(
            "an uninitialised value{}",
            name.as_ref().map_or(String::new(), |name| format!(" from {name}"))
        );
        match &found.cause {
            _ if is_from_absent_lane(found) => {
                format!("{who} uses a value shuffled from a lane that takes no part")
            }
            Cause::OutOfBounds if found.offset() < Some(0) => {
                format!("{who} {verb} before the start of {memory}")
            }
            Cause::OutOfBounds => format!("{who} {verb} past the end of {memory}"),
            Cause::Misaligned => format!(
                "{who} {verb} {memory} at an address that is not a multiple of {}",
                found.access.bytes
            ),
            Cause::UseAfterFree => format!("{who} {verb} {memory} after it was freed"),
            Cause::WildPointer if found.address < Some(NULL_PAGES) => {
                format!("{who} {verb} through a null pointer")
            }
            Cause::WildPointer => format!("{who} {verb} through a pointer that is not to device memory"),
            Cause::RaceInWarp => format!("lanes of one warp of {who} {clash} {memory}"),
            Cause::RaceInBlock => format!("threads of one block of {who} {clash} {memory}"),
            Cause::RaceInGrid => format!("blocks of {who} {clash} {memory}"),
            Cause::RaceAcrossStreams => {
                let other = found.other.as_ref().map_or("other work".into(), |other| self.actor(other));
                format!("{other} and {who}, on different streams, {clash} {memory}")
            }
            Cause::UninitializedBranch => format!("{value} decides a branch in {who}"),
            Cause::UninitializedAddress => format!("{value} decides an address in {who}"),
            Cause::UninitializedResult => format!("{value} reaches a result of {who}"),
            Cause::Deadlock { .. } => format!("the threads of {who} wait for something that cannot happen"),
            cause => format!("{cause} in {who}"),
        }
    }

    fn actor(&self, access: &Access) -> String {
        format!("`{}`", access.kernel.as_deref().map_or(self.api(access.tag).to_owned(), plain_name))
    }

    fn label(&self, found: &sim::Finding, access: &Access, is_other: bool) -> String {
        let Some(sim::Thread { block, thread }) = access.thread else {
            return format!("{} it on {}", verb(access.action), stream_name(access));
        };
        let deed = match (found.kind, access.action) {
            (sim::Kind::UninitializedRead, Action::Wait) if is_other => {
                "reads from an absent lane".to_owned()
            }
            (sim::Kind::UninitializedRead, _) if is_other => "reads what nothing has written".to_owned(),
            (sim::Kind::UninitializedRead, _) => "uses the value".to_owned(),
            (sim::Kind::Assert | sim::Kind::StackOverflow, _) => "fails here".to_owned(),
            (_, Action::Wait) => "waits here".to_owned(),
            (sim::Kind::BarrierDivergence, _) => "gets here without it".to_owned(),
            (_, action) if access.bytes > 0 => {
                format!("{} {}", verb(action), counted(access.bytes.into(), "byte"))
            }
            _ => "gets here".to_owned(),
        };
        format!("thread {} of block {} {deed}", index(thread), index(block))
    }

    /// Which argument a wild pointer most likely came from.
    fn origin_of(&self, found: &sim::Finding, parameters: &[u8]) -> String {
        let Some(address) = found.address.filter(|&address| address >= NULL_PAGES) else {
            return String::new();
        };
        if let Some(variable) = self.modules.variable_around(address) {
            let name = self.buffer_name(variable);
            return format!(
                "it is the host's stand-in for {name}: get the real address with cudaGetSymbolAddress"
            );
        }
        let words = parameters.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word));
        let mut host_pointers = words.filter(|&word| word >= NULL_PAGES && !is_simulated(word));
        if host_pointers.any(|pointer| address.wrapping_sub(pointer) < 1 << 30) {
            "the launch passes a host pointer as an argument".into()
        } else {
            "no argument is that pointer: copying a struct or an array of pointers does not copy what they point to".into()
        }
    }

    fn advice(&self, found: &sim::Finding) -> &'static str {
        let kind = found.buffer.as_ref().map(|buffer| buffer.kind);
        let is_pitched = found
            .buffer
            .as_ref()
            .is_some_and(|b| ["cudaMallocPitch", "cudaMalloc3D"].contains(&self.api(b.tag)));
        let is_shared = matches!(kind, Some(MemoryKind::Shared | MemoryKind::DynamicShared));
        let is_update =
            found.other.as_ref().is_some_and(|other| self.lines_of(other) == self.lines_of(&found.access));
        match (&found.cause, kind) {
            _ if is_from_absent_lane(found) => {
                "let the whole warp take part, with a neutral value in the spare lanes"
            }
            (Cause::OutOfBounds, _) if is_pitched => {
                "a pitch is in bytes: find a row with (T*)((char*)image + y * pitch), and guard x and y"
            }
            (Cause::OutOfBounds, Some(MemoryKind::DynamicShared)) => {
                "the third launch argument must give the whole size, in bytes"
            }
            (Cause::OutOfBounds, Some(MemoryKind::Shared)) => {
                "size the array for every index, halo included, and for the block that is launched"
            }
            (Cause::OutOfBounds, Some(MemoryKind::Local)) => {
                "size the local array for the largest index that the kernel can reach"
            }
            (Cause::OutOfBounds, _) => {
                "guard the index, as in `if (i < n)`, and check that the size was given in bytes"
            }
            (Cause::Misaligned, _) => {
                "a cast does not align a pointer: access the elements one by one, or pad them to the wider type"
            }
            (Cause::UseAfterFree, _) => "free it after the last launch that uses it",
            (Cause::WildPointer, _) => {
                "allocate what it points to with cudaMalloc or cudaMallocManaged, and give the kernel that pointer"
            }
            (Cause::BadTexture, _) => {
                "create the object before the launch, pass it by value, and destroy it afterwards"
            }
            (Cause::WrongSpace, _) => {
                "kernels cannot write constant memory, and atomics need global or shared memory"
            }
            (Cause::RaceInWarp, _) => {
                "lanes need not run in step: put __syncwarp() between the accesses, or use an atomic or a shuffle"
            }
            (Cause::RaceInBlock, _) if is_update => {
                "let no thread write an element that another uses in the same step: guard or split the step, or use an atomic"
            }
            (Cause::RaceInBlock, _) => {
                "put __syncthreads() between the two accesses, or give each thread an element of its own"
            }
            (Cause::RaceInGrid, _) => {
                "blocks run in any order: write to a separate buffer, use an atomic, or split the work into two launches"
            }
            (Cause::RaceAcrossStreams, _) => {
                "record an event after the first, and make the second's stream wait for it with cudaStreamWaitEvent"
            }
            (Cause::WrongMask { .. }, _) => {
                "name exactly the lanes that get here: take the mask from __ballot_sync before the branch"
            }
            (Cause::DifferentBarriers | Cause::SkippedBarrier, _) => {
                "every thread of the block must reach the same barriers: guard the work, not the barrier"
            }
            (Cause::Deadlock { unstarted_blocks: 1.. }, _) => {
                "blocks that wait for others must all fit on the card: launch fewer, or use two launches"
            }
            (Cause::Deadlock { .. }, _) => {
                "make sure that some thread can still set what is waited for, and that every lock is released"
            }
            (Cause::Assert { .. } | Cause::Trap, _) => {
                "check the inputs of this thread against the condition"
            }
            (Cause::StackOverflow, _) => "bound the recursion, or turn it into a loop",
            _ if is_shared => {
                "shared memory starts with garbage: write every element, then __syncthreads(), before reading"
            }
            (_, None | Some(MemoryKind::Local)) => "give the variable a value on every path",
            _ => "CUDA does not clear new memory: cudaMemset it, or write every element, borders included",
        }
    }
}

fn is_from_absent_lane(found: &sim::Finding) -> bool {
    found.kind == sim::Kind::UninitializedRead
        && found.other.as_ref().is_some_and(|fetch| fetch.action == Action::Wait)
}

fn place_in(found: &sim::Finding, buffer: &Buffer) -> String {
    let Some(offset) = found.offset() else { return String::new() };
    let signed = |value: i64| format!("{}{}", if value < 0 { "-" } else { "" }, number(value.unsigned_abs()));
    let note = format!("at offset {} of {}", signed(offset), bytes(buffer.bytes));
    let fetch = found.other.as_ref().filter(|_| found.kind == sim::Kind::UninitializedRead);
    let size = fetch.unwrap_or(&found.access).bytes;
    if size <= 1 || offset % i64::from(size) != 0 || buffer.bytes <= size.into() {
        return note;
    }
    let (element, length) = (signed(offset / i64::from(size)), number(buffer.bytes / u64::from(size)));
    format!("{note}: index {element} of {length} elements of {size} bytes")
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Read => "reads",
        Action::Write => "writes",
        Action::Atomic => "updates",
        _ => "uses",
    }
}

fn stream_name(access: &Access) -> String {
    match access.stream.number() {
        0 => "the default stream".into(),
        number => format!("stream {number}"),
    }
}

/// The `image` of `cudaMalloc((void**)&image, size)`.
fn variable_allocated_in(line: &str) -> Option<String> {
    let (_, call) = line.split_once("cudaMalloc").or(line.split_once("cudaHostAlloc"))?;
    let (_, argument) = call.split(',').next()?.split_once('&')?;
    let name = argument.trim_matches([' ', '(', ')']);
    (!name.is_empty()).then(|| name.to_owned())
}
