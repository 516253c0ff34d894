//! Finds the buffer that each lane addresses, and checks the address.

use super::Exec;
use super::event::{MemoryAccess, Observer, Space};
use super::shapes::{SHAPES, Shape};
use crate::alu::row::{Row, first_lane};
use crate::alu::vectorized;
use crate::ir::{Memory, Program};
use crate::memory::PARAMETER_ADDRESS;
use crate::memory::area::Area;
use crate::memory::layout::{LOCAL_WINDOW, SHARED_WINDOW};
use crate::memory::spread::{Pattern, Spread};
use crate::{Cause, MemoryKind};

/// A generic address for each lane.
#[derive(Clone)]
pub struct Addresses {
    pub low: Row,
    pub high: Row,
    pub offset: i64,
}

impl Addresses {
    #[inline]
    pub fn get(&self, lane: usize) -> u64 {
        (u64::from(self.high[lane]) << 32 | u64::from(self.low[lane])).wrapping_add_signed(self.offset)
    }

    pub fn from_fn(address: impl Fn(usize) -> u64) -> Addresses {
        let (low, high) =
            (Row::from_fn(|lane| address(lane) as u32), Row::from_fn(|lane| (address(lane) >> 32) as u32));
        Addresses { low, high, offset: 0 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// An index into the allocations.
    Global(usize),
    /// Constant memory or parameters.
    ReadOnly(usize),
    Shared(usize),
    Local(usize),
}

/// Lanes whose accesses are valid and in one buffer.
#[derive(Clone, Copy)]
pub struct Span {
    pub target: Target,
    /// The generic address of the buffer.
    pub buffer: u64,
    pub spread: Spread,
    /// The bytes from one word of a lane's access to the next.
    stride: usize,
}

impl Span {
    /// To be filled in.
    pub const NONE: Span = Span {
        target: Target::Shared(0),
        buffer: 0,
        spread: Spread {
            offsets: Row::ZERO,
            base: 0,
            reach: 0,
            lanes: 0,
            bytes: 0,
            pattern: Pattern::Scattered,
        },
        stride: 4,
    };

    /// Where each word of the access starts, and its size.
    #[inline(always)]
    pub fn words(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let Spread { base, bytes, .. } = self.spread;
        (0..bytes.div_ceil(4)).map(move |word| (word, base + word * self.stride, bytes.min(4)))
    }

    /// The part that some lanes have, if any.
    pub fn within(&self, lanes: u32) -> Option<Span> {
        let mut part = *self;
        if self.spread.lanes & !lanes != 0 {
            let spread = &mut part.spread;
            spread.lanes &= lanes;
            let lead = Row::splat(spread.offsets[first_lane(spread.lanes)]);
            spread.offsets.blend(&lead, &Row::from_mask(!spread.lanes));
            spread.pattern = Pattern::Scattered;
        }
        (part.spread.lanes != 0).then_some(part)
    }

    #[inline(always)]
    pub fn access<'a>(
        &'a self,
        program: &'a Program,
        point: u32,
        changes: &'a dyn Fn() -> u32,
    ) -> MemoryAccess<'a> {
        let space = match self.target {
            Target::Global(_) => Space::Global,
            Target::Shared(_) => Space::Shared,
            Target::ReadOnly(_) if self.buffer != PARAMETER_ADDRESS => Space::Constant,
            Target::ReadOnly(_) => Space::Parameters,
            Target::Local(_) => Space::Local,
        };
        MemoryAccess {
            point,
            code: &program.points[point as usize],
            space,
            buffer: self.buffer,
            spread: &self.spread,
            changes,
        }
    }
}

impl<O: Observer> Exec<'_, '_, O> {
    #[inline(always)]
    pub fn addresses(&mut self, registers: &[u16], offset: i32) -> Addresses {
        self.require_initialized(&registers[..2], Cause::UninitializedAddress);
        Addresses {
            low: *self.file.get(registers[0]),
            high: *self.file.get(registers[1]),
            offset: offset.into(),
        }
    }

    #[inline(always)]
    pub fn area(&self, target: Target) -> &Area {
        match target {
            Target::Global(index) | Target::ReadOnly(index) => {
                &self.grid.device.memory.allocations[index].area
            }
            Target::Shared(slot) => &self.block.shared[slot],
            Target::Local(_) => &self.warp.local,
        }
    }

    /// The buffer at or near an address, with its start and size.
    #[inline(always)]
    fn buffer(&self, address: u64, writing: bool) -> Result<(Target, u64, u64), Cause> {
        let (program, window) = (self.grid.program, address & !0xffff_ffff);
        match (address >> 32) as u32 {
            SHARED_WINDOW => {
                let slot = program.shared.near(address as u32).ok_or(Cause::OutOfBounds)?;
                let bytes = self.block.shared[slot].bytes().len() as u64;
                Ok((Target::Shared(slot), window | u64::from(program.shared.slots[slot].address), bytes))
            }
            LOCAL_WINDOW => {
                let index = program.local.near(address as u32).ok_or(Cause::OutOfBounds)?;
                let slot = &program.local.slots[index];
                Ok((Target::Local(index), window | u64::from(slot.address), slot.bytes.into()))
            }
            high if high.abs_diff(SHARED_WINDOW) <= 1 => Err(Cause::OutOfBounds),
            _ => {
                let index = self.grid.device.memory.near(address).ok_or(Cause::WildPointer)?;
                let info = &self.grid.device.memory.allocations[index].info;
                match info.kind == MemoryKind::Constant || info.address == PARAMETER_ADDRESS {
                    _ if info.freed.is_some() => Err(Cause::UseAfterFree),
                    true if writing => Err(Cause::WrongSpace),
                    true => Ok((Target::ReadOnly(index), info.address, info.bytes)),
                    false => Ok((Target::Global(index), info.address, info.bytes)),
                }
            }
        }
    }

    /// The bytes from an address to the end of the buffer that it is in, or 0.
    pub fn room_at(&self, address: u64) -> u64 {
        let room =
            |(_, start, length): (Target, u64, u64)| length.saturating_sub(address.wrapping_sub(start));
        self.buffer(address, false).map_or(0, room)
    }

    /// Takes from `pending` the first lane and all that use the same buffer. A lane with a bad address is
    /// reported and left out.
    #[inline(always)]
    pub fn locate(&mut self, at: &Addresses, pending: &mut u32, bytes: usize, writing: bool) -> Option<Span> {
        let (lead, mut span) = (first_lane(*pending), Span::NONE);
        span.spread.bytes = bytes;
        if let Err(cause) = self.fill_span([&at.low, &at.high], at.offset, *pending, writing, &mut span) {
            *pending &= *pending - 1;
            self.report(cause, 1 << lead, Some(at.get(lead)));
            return None;
        }
        *pending &= !span.spread.lanes;
        Some(span)
    }

    /// The span of the active lanes, if the addresses in these registers are initialised, valid and in one buffer.
    #[inline(always)]
    pub fn locate_all<'s>(
        &self,
        registers: &[u16],
        memory: Memory,
        writing: bool,
        shapes: &'s mut [Shape; SHAPES],
    ) -> Option<&'s Span> {
        let (words, active) = ([self.file.get(registers[0]), self.file.get(registers[1])], self.file.active);
        // An instruction has a shape for each number of lanes, as the steps of a reduction need.
        let shape = &mut shapes[(self.pc + 37 * active.count_zeros()) as usize % SHAPES];
        if self.warp.taint.touches(&registers[..2], active) {
            return None;
        }
        let is_located =
            shape.fits(self.pc, words, memory.offset, active) || self.reshape(words, memory, writing, shape);
        is_located.then_some(&shape.span)
    }

    #[inline(never)]
    fn reshape(&self, words: [&Row; 2], memory: Memory, writing: bool, shape: &mut Shape) -> bool {
        vectorized(
            #[inline(always)]
            || {
                shape.forget();
                shape.span.spread.bytes = memory.bytes.into();
                let length =
                    self.fill_span(words, memory.offset.into(), self.file.active, writing, &mut shape.span);
                let Some(length) = length.ok().filter(|_| shape.span.spread.lanes == self.file.active) else {
                    return false;
                };
                // A kernel that uses the heap makes buffers come and go.
                if !self.grid.program.features.uses_heap {
                    shape.learn(self.pc, length);
                }
                true
            },
        )
    }

    /// Gives a span, whose size of access is set, the first of some lanes and all that use the same buffer.
    /// Returns the length of that.
    #[inline(always)]
    fn fill_span(
        &self,
        [lows, highs]: [&Row; 2],
        offset: i64,
        lanes: u32,
        writing: bool,
        span: &mut Span,
    ) -> Result<u64, Cause> {
        let (low, high) = (lows[first_lane(lanes)], highs[first_lane(lanes)]);
        let (address, size) =
            ((u64::from(high) << 32 | u64::from(low)).wrapping_add_signed(offset), span.spread.bytes as u64);
        let (target, buffer, length) = self.buffer(address, writing)?;
        let before = address.wrapping_sub(buffer);
        if before >= length || length - before < size {
            return Err(Cause::OutOfBounds);
        } else if address & (size - 1) != 0 {
            return Err(Cause::Misaligned);
        }
        // The low words that stay inside the buffer, given the lead's high word.
        let (below, above) =
            (before.min(low.into()) as u32, (length - size - before).min((!low).into()) as u32);
        let (first, last, misaligned) = (low - below, below + above, size as u32 - 1);
        let mut offsets = Row::from_fn(|lane| lows[lane].wrapping_sub(first));
        let is_good = |lane: usize| {
            ((lows[lane] ^ low) & misaligned | highs[lane] ^ high == 0) & (offsets[lane] <= last)
        };
        let lanes = lanes & Row::lanes_where(is_good);
        if lanes != u32::MAX {
            offsets.blend(&Row::splat(below), &Row::from_mask(!lanes));
        }
        let (mut least, mut most) = (u32::MAX, 0);
        for offset in offsets.0 {
            (least, most) = (least.min(offset), most.max(offset));
        }
        let spread = &mut span.spread;
        spread.offsets = Row::from_fn(|lane| offsets[lane] - least);
        (spread.base, spread.reach, spread.lanes) =
            ((before - u64::from(below) + u64::from(least)) as usize, most - least, lanes);
        spread.pattern = Pattern::of(&spread.offsets, spread.bytes);
        (span.target, span.buffer, span.stride) = (target, buffer, 4);
        if let Target::Local(slot) = target {
            self.interleave(span, slot);
        }
        Ok(length)
    }

    /// Turns offsets in a local variable into offsets in the warp's local memory.
    #[inline(always)]
    fn interleave(&self, span: &mut Span, slot: usize) {
        let Spread { offsets, base, bytes, pattern, .. } = &mut span.spread;
        let start = self.grid.program.local.slots[slot].storage + std::mem::take(base) as u32;
        *offsets = Row::from_fn(|lane| {
            (start + offsets[lane]) / 4 * 128 + 4 * lane as u32 + (start + offsets[lane]) % 4
        });
        *pattern = if *pattern == Pattern::Same && *bytes >= 4 { Pattern::Words } else { Pattern::Scattered };
        span.stride = 128;
    }

    /// Where an access lies in the warp's local memory, if it is valid, of whole words, and at the same address
    /// in every lane. Most of the accesses in `-G` code are such, and each word of them is one row.
    #[inline(always)]
    pub fn local_rows(&mut self, address: &[u16], memory: Memory) -> Option<usize> {
        let (low, high, active) = (self.file.get(address[0]), self.file.get(address[1]), self.file.active);
        let (lead, bytes) = (first_lane(active), u32::from(memory.bytes));
        if high[lead] != LOCAL_WINDOW || bytes < 4 || self.warp.taint.touches(&address[..2], active) {
            return None;
        }
        let (at, layout) = (low[lead].checked_add_signed(memory.offset)?, &self.grid.program.local);
        let slot = &layout.slots[layout.near(at)?];
        let inside = at
            .checked_sub(slot.address)
            .filter(|offset| offset + bytes <= slot.bytes && at & (bytes - 1) == 0)?;
        let alike = Row::lanes_where(|lane| (low[lane] == low[lead]) & (high[lane] == LOCAL_WINDOW));
        (active & !alike == 0).then_some((slot.storage + inside) as usize * 32)
    }
}
