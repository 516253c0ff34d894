//! Copies and fills.

use warpwright_sim::{Call, MemoryKind, Region, Simulator};

use super::failure::{Code, Refusal};
use super::memory::is_simulated;
use super::{Served, Session};
use crate::host::Protection;
use crate::report::wording::{bytes, number};
use crate::report::{Finding, Severity, Verdict};

/// No host buffer is this large: such a size is negative or garbage.
const ABSURD_BYTES: u64 = 1 << 36;
const DIRECTIONS: [&str; 4] = ["HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice"];
const DEFAULT_DIRECTION: u64 = 4;

/// One end of a copy: a box of rows and slices.
#[derive(Clone, Copy)]
struct Side {
    role: &'static str,
    /// The first slice.
    region: Region,
    slices: u64,
    slice_pitch: u64,
}

impl Side {
    /// From a `Side` of `cuda/runtime/memory.h`, and the width in bytes, the rows and the slices of the box.
    fn new(role: &'static str, side: &[u64], size: &[u64]) -> Result<Self, Refusal> {
        let ([base, pitch, slice_rows, x], [width, rows, slices]) =
            ([0, 1, 2, 3].map(|i| side[i]), [0, 1, 2].map(|i| size[i]));
        if x.saturating_add(width) > pitch {
            let reason = format!(
                "rows of {} do not fit the {role}'s pitch of {}",
                bytes(x.saturating_add(width)),
                bytes(pitch)
            );
            let is_plain_2d = x == 0 && rows > 1 && slice_rows == 0;
            let code = if is_plain_2d { Code::INVALID_PITCH } else { Code::INVALID_VALUE };
            return Err(code
                .because(reason)
                .help("give the width and both pitches in bytes, each pitch after its pointer"));
        }
        if slices > 1 && rows > slice_rows {
            let reason =
                format!("it moves {rows} rows of each slice, and the {role}'s slices have {slice_rows}");
            return Err(Code::INVALID_VALUE.because(reason));
        }
        let region = Region { address: base.wrapping_add(x), width, rows, pitch: pitch.max(width) };
        Ok(Side { role, region, slices, slice_pitch: pitch.saturating_mul(slice_rows) })
    }

    fn address(&self) -> u64 {
        self.region.address
    }

    fn slice(&self, index: u64) -> Region {
        Region { address: self.address() + index * self.slice_pitch, ..self.region }
    }

    /// The bytes from the first to the last.
    fn span(&self) -> u64 {
        span_of(self.region).saturating_add(self.slice_pitch.saturating_mul(self.slices - 1))
    }

    fn is_device(&self) -> bool {
        Simulator::DEVICE_ADDRESSES.contains(&self.address())
    }
}

fn span_of(region: Region) -> u64 {
    region.pitch.saturating_mul(region.rows - 1).saturating_add(region.width)
}

impl Session<'_> {
    pub(super) fn copy(&mut self, arguments: &[u64]) -> Served {
        let (size, direction, is_async) = (&arguments[8..11], arguments[11], arguments[13] != 0);
        let stream = self.stream(arguments[12])?;
        if size.contains(&0) {
            return Ok(0);
        }
        let to = Side::new("destination", &arguments[..4], size)?;
        let from = Side::new("source", &arguments[4..8], size)?;
        self.check_direction(direction, &to, &from)?;
        // The device's side first: if CUDA refuses the copy, the host's buffer comes to no harm.
        for side in if to.is_device() { [&to, &from] } else { [&from, &to] } {
            self.check_bounds(side)?;
        }

        let is_pageable = !is_simulated(to.address()) || !is_simulated(from.address());
        let reaches_host = !to.is_device();
        if reaches_host {
            self.stop_before_trusting_results()?;
            self.warn_of_unwritten_results(&from);
        }
        // A kernel's error ends the copy before it starts, if the host waits for the copy.
        let waits = if is_async { is_pageable && reaches_host } else { reaches_host || !from.is_device() };
        if waits && self.unseen_error.is_some() {
            return self.synchronize_stream(stream);
        }
        for index in 0..to.slices {
            self.copy_slice(Call { stream, tag: self.tag }, to.slice(index), from.slice(index))?;
        }
        self.streams.advance(to.span() as f64 / if to.is_device() && from.is_device() { 1e11 } else { 1e10 });
        if waits {
            return self.synchronize_stream(stream);
        }
        for (side, allowed) in [(from, Protection::Read), (to, Protection::None)] {
            if side.span() == size.iter().product::<u64>() {
                self.guard(side.address()..side.address() + side.span(), allowed, stream, None)?;
            }
        }
        Ok(0)
    }

    pub(super) fn fill(&mut self, arguments: &[u64]) -> Served {
        let (size, value, stream) = (&arguments[4..7], arguments[7] as u8, self.stream(arguments[8])?);
        if size.contains(&0) {
            return Ok(0);
        }
        let to = Side::new("destination", &arguments[..4], size)?;
        if !is_simulated(to.address()) && self.live_buffer_at(to.address()).is_none() {
            return Err(self.not_on_device(&to).help("use memset for host memory").into());
        }
        self.check_bounds(&to)?;
        for index in 0..to.slices {
            let call = Call { stream, tag: self.tag };
            self.gpu.fill(call, to.slice(index), value).map_err(|error| self.failure_from(error))?;
        }
        Ok(0)
    }

    fn check_direction(&self, direction: u64, to: &Side, from: &Side) -> Result<(), Refusal> {
        if direction > DEFAULT_DIRECTION {
            return Err(Code::INVALID_DIRECTION.because(format!("{direction} is not a cudaMemcpyKind")));
        }
        if let Some(side) = [to, from].into_iter().find(|side| side.address() == 0) {
            let refusal = Code::INVALID_VALUE.because(format!("the {} is null", side.role));
            return Err(refusal.help(
                "check that its allocation ran and succeeded, and was not made through a copy of the pointer",
            ));
        }
        let actual = DIRECTIONS[usize::from(to.is_device()) + 2 * usize::from(from.is_device())];
        for (side, bit) in [(to, 1), (from, 2)] {
            if direction & bit != 0
                && !is_simulated(side.address())
                && self.live_buffer_at(side.address()).is_none()
            {
                let help = match self.modules.variable_around(side.address()) {
                    Some(_) => {
                        "use cudaMemcpyToSymbol or cudaMemcpyFromSymbol for a device variable".to_owned()
                    }
                    None if to.is_device() || from.is_device() => {
                        format!(
                            "the destination comes first; for these pointers the kind is cudaMemcpy{actual}"
                        )
                    }
                    None => "pass the pointer that cudaMalloc returned, and not its address".to_owned(),
                };
                return Err(self.not_on_device(side).help(help));
            }
        }
        Ok(())
    }

    fn not_on_device(&self, side: &Side) -> Refusal {
        Code::INVALID_VALUE
            .because(format!("the {} should be device memory, and is a host pointer", side.role))
    }

    fn check_bounds(&mut self, side: &Side) -> Served<()> {
        if !is_simulated(side.address()) {
            return self.check_host_bounds(side);
        }
        let role = side.role;
        let Some(buffer) = self.gpu.buffer_near(side.address()) else {
            return Err(Code::INVALID_VALUE.because(format!("the {role} is in no buffer")).into());
        };
        let (name, offset) = (self.buffer_name(&buffer), side.address().wrapping_sub(buffer.address));
        let refusal = if buffer.freed.is_some() {
            Code::INVALID_VALUE
                .because(format!("the {role}, {name}, was freed"))
                .help("free it after its last use")
        } else if offset.saturating_add(side.span()) > buffer.bytes {
            let start = if offset == 0 { String::new() } else { format!(" from offset {}", offset as i64) };
            let reason = format!(
                "it covers {}{start} of {name}, which has {}",
                bytes(side.span()),
                number(buffer.bytes)
            );
            let help = match buffer.kind {
                MemoryKind::Array => "an array is allocated in elements, and copied in bytes",
                _ => "make the size agree with the allocation: both are in bytes",
            };
            Code::INVALID_VALUE.because(reason).help(help)
        } else {
            return Ok(());
        };
        Err(refusal.about(buffer).into())
    }

    /// CUDA cannot see the size of a host buffer, so this copy would succeed and damage the heap.
    fn check_host_bounds(&mut self, side: &Side) -> Served<()> {
        if side.span() > ABSURD_BYTES {
            return Err(Code::INVALID_VALUE
                .because(format!("the {} spans {}", side.role, bytes(side.span())))
                .into());
        }
        let Some(size) = self.process.heap_block_size(side.address())?.filter(|&size| size < side.span())
        else {
            return Ok(());
        };
        let message = format!("`{}` runs past the end of its {} on the host", self.api(self.tag), side.role);
        let finding = Finding::error("out-of-bounds", message)
            .at(&self.callers(self.tag), format!("covers {} of a heap block that has {}", bytes(side.span()), number(size)))
            .help("make the host buffer as large as the copy: malloc counts bytes, and new and std::vector elements");
        self.report.add(finding);
        Err(super::Failure::Stop(None))
    }

    /// Padding may be left unwritten anywhere, but an unwritten end suggests a grid that is too small.
    fn warn_of_unwritten_results(&mut self, from: &Side) {
        let tail = from.region.width.min(16);
        let last_bytes = Region::linear(from.address() + from.span() - tail, tail);
        if !from.is_device() || self.gpu.uninitialized_bytes(last_bytes) != Ok(tail) {
            return;
        }
        let Some(buffer) = self.gpu.buffer_near(from.address()) else { return };
        if self.report.verdict() != Verdict::Clean {
            return;
        }
        let unwritten =
            (0..from.slices).filter_map(|index| self.gpu.uninitialized_bytes(from.slice(index)).ok()).sum();
        let message =
            format!("the end of {} comes back to the host uninitialised", self.buffer_name(&buffer));
        let finding = Finding::error("uninitialized-read", message)
            .at(&self.callers(self.tag), format!("copies {} that nothing wrote", bytes(unwritten)))
            .help("if the host uses them, check that the grid covers every element: (n + threads - 1) / threads blocks");
        self.report.add(self.with_history(finding, &buffer).with_severity(Severity::Warning));
    }

    fn copy_slice(&mut self, call: Call, to: Region, from: Region) -> Served<()> {
        let done = match (is_simulated(to.address), is_simulated(from.address)) {
            (true, true) => self.gpu.copy(call, to, from),
            (true, false) => {
                let host = self.process.read_vec(from.address, span_of(from))?;
                self.gpu.write(call, to, &host, from.pitch as usize)
            }
            (false, true) => {
                let mut host = vec![0; span_of(to) as usize];
                if to.pitch > to.width {
                    self.process.read(to.address, &mut host)?; // to keep what lies between the rows
                }
                let done = self.gpu.read(call, from, &mut host, to.pitch as usize);
                self.process.write(to.address, &host)?;
                done
            }
            (false, false) => return self.copy_within_host(to, from),
        };
        done.map_err(|error| self.failure_from(error))
    }

    fn copy_within_host(&mut self, to: Region, from: Region) -> Served<()> {
        for row in 0..to.rows {
            let host = self.process.read_vec(from.address + row * from.pitch, to.width)?;
            self.process.write(to.address + row * to.pitch, &host)?;
        }
        Ok(())
    }
}
