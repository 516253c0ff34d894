//! The mend for each of the simulator's findings.

use warpwright_sim::{self as sim, Access, Cause, MemoryKind, Stream};

use super::Reporter;
use super::explain::is_from_absent_lane;

impl Reporter {
    pub(super) fn advice(&self, found: &sim::Finding) -> &'static str {
        let kind = found.buffer.as_ref().map(|buffer| buffer.kind);
        let is_pitched = found
            .buffer
            .as_ref()
            .is_some_and(|b| ["cudaMallocPitch", "cudaMalloc3D"].contains(&self.api(b.tag)));
        let is_shared = matches!(kind, Some(MemoryKind::Shared | MemoryKind::DynamicShared));
        let is_of_matrix = found.access.stack.iter().any(|frame| frame.function.contains("nvcuda4wmma"));
        let is_update =
            found.other.as_ref().is_some_and(|other| self.lines_of(other) == self.lines_of(&found.access));
        let is_staged = |other: &Access| {
            let api = self.api(other.tag);
            api.starts_with("cudaMem") && !api.ends_with("Async")
        };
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
            (Cause::Misaligned, _) if is_of_matrix => {
                "align the matrix to 32 bytes, and make its leading dimension a multiple of 16 bytes"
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
            (Cause::RaceAcrossStreams, _) if found.access.stream == Stream::HOST => {
                "wait for that work first, with cudaDeviceSynchronize, or cudaStreamSynchronize on its own stream"
            }
            (Cause::RaceAcrossStreams, _) if self.is_within_graph(found) => {
                "make one node depend on the other; in a capture, record an event after the first, and wait for it before the second"
            }
            (Cause::RaceAcrossStreams, _) if found.other.as_ref().is_some_and(is_staged) => {
                "a fill, or a copy that is not to the host, may return before it ends: give it the same stream, with its Async form"
            }
            (Cause::RaceAcrossStreams, _) if self.deed(&found.access) == "frees" => {
                "free it on the stream that used it last, or make this stream wait for that one with cudaStreamWaitEvent"
            }
            (Cause::RaceAcrossStreams, _) => {
                "record an event after the first, and make the second's stream wait for it with cudaStreamWaitEvent"
            }
            (Cause::WrongMask { .. }, _) => {
                "name exactly the lanes that get here: take the mask from __ballot_sync before the branch"
            }
            (Cause::PartOfWarp { .. }, _) => {
                "guard it with a condition that is the same in the whole warp, and launch whole warps"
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
            (Cause::StackOverflow, _) => {
                "turn the recursion into a loop, or enlarge the stack with cudaDeviceSetLimit(cudaLimitStackSize, bytes)"
            }
            _ if is_shared => {
                "shared memory starts with garbage: write every element, then __syncthreads(), before reading"
            }
            (_, None | Some(MemoryKind::Local)) => "give the variable a value on every path",
            _ => "CUDA does not clear new memory: cudaMemset it, or write every element, borders included",
        }
    }
}
