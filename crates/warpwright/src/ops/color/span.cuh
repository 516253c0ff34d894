// Moves a span of a row between global memory and one warp's registers, WORDS words to a lane.
//
// Whatever the span's address and length, global memory is accessed in aligned chunks of 16 bytes, and byte
// by byte only at the two ends. Nothing outside the span is touched. The warp's stage in shared memory
// makes up for the misalignment, and lets each store instruction write whole sectors.
#pragma once
#include "pixel.cuh"

using Chunk = Pack<u32, 4>;

// WHOLE_CHUNKS promises aligned spans of whole chunks and whole lanes, which need far fewer registers.
template <int WORDS, bool WHOLE_CHUNKS = false> struct Span {
    // In a whole span.
    static constexpr int BYTES = 128 * WORDS, CHUNKS = 8 * WORDS, ROUNDS = (CHUNKS + 31) / 32;
    // A span that starts inside a chunk ends in one more.
    static constexpr int STAGE_CHUNKS = CHUNKS + 1;
    static constexpr int UNIT_WORDS = WORDS % 4 == 0 ? 4 : WORDS % 2 == 0 ? 2 : 1;
    using Unit = Pack<u32, UNIT_WORDS>;

    u32 words[WORDS];

    static INLINE u32 misalignment(const char* address) { return reinterpret_cast<u64>(address) & 15; }

    // Each side has room for `bytes`, and `stage` for PLANES × STAGE_CHUNKS.
    template <int PLANES>
    static INLINE void load(Span (&spans)[PLANES], const char* const (&from)[PLANES], int bytes, Chunk* stage) {
        if constexpr (WHOLE_CHUNKS) {
            for (int plane = 0; plane < PLANES; ++plane) {
                spans[plane] = {};
                if (4 * WORDS * threadIdx.x < bytes) spans[plane].read(from[plane]);
            }
            return;
        }
        bool direct = bytes == BYTES;
        for (const char* start : from) direct &= misalignment(start) == 0;
        if (direct) {
            for (int plane = 0; plane < PLANES; ++plane) spans[plane].read(from[plane]);
            return;
        }
        // All loads are under way before the first is needed.
        Chunk chunks[PLANES][ROUNDS] = {};
        u32 edges[PLANES] = {};
        for (int plane = 0; plane < PLANES; ++plane) {
            for (int round = 0; round < ROUNDS; ++round) {
                const int offset = 16 * (32 * round + threadIdx.x) - misalignment(from[plane]);
                if (offset >= 0 && offset + 16 <= bytes) {
                    chunks[plane][round] = *reinterpret_cast<const Chunk*>(from[plane] + offset);
                }
            }
            const int edge = edge_byte(from[plane], bytes);
            if (edge < bytes) edges[plane] = u8(from[plane][edge]);
        }
        for (int plane = 0; plane < PLANES; ++plane) {
            for (int round = 0; round <= CHUNKS / 32; ++round) {
                const int index = 32 * round + threadIdx.x;
                if (index <= CHUNKS) stage[plane * STAGE_CHUNKS + index] = round < ROUNDS ? chunks[plane][round] : Chunk{};
            }
        }
        __syncwarp();
        for (int plane = 0; plane < PLANES; ++plane) {
            const int edge = edge_byte(from[plane], bytes);
            if (edge < bytes) bytes_of(stage + plane * STAGE_CHUNKS)[misalignment(from[plane]) + edge] = edges[plane];
        }
        __syncwarp();
        for (int plane = 0; plane < PLANES; ++plane) {
            spans[plane].read_shifted(stage + plane * STAGE_CHUNKS, threadIdx.x, misalignment(from[plane]));
        }
        __syncwarp();
    }

    // `stage` has room for STAGE_CHUNKS, which nothing else may use afterwards.
    INLINE void store(char* to, int bytes, Chunk* stage) const {
        const bool aligned = WHOLE_CHUNKS || (bytes == BYTES && misalignment(to) == 0);
        if (aligned && WORDS == UNIT_WORDS) {
            if (!WHOLE_CHUNKS || 4 * WORDS * threadIdx.x < bytes) write(to);
            return;
        }
        write(stage);
        __syncwarp();  // Lanes store what other lanes staged.
        const int head = -misalignment(to) & 15;
        for (int round = 0; round < ROUNDS; ++round) {
            const int index = 32 * round + threadIdx.x;
            if (aligned) {
                const bool exists = WHOLE_CHUNKS ? 16 * index < bytes : CHUNKS % 32 == 0 || index < CHUNKS;
                if (exists) reinterpret_cast<Chunk*>(to)[index] = stage[index];
            } else if (head + 16 * index + 16 <= bytes) {
                Span<4> chunk;
                chunk.read_shifted(stage, index, head);
                chunk.write(to + head + 512 * round);
            }
        }
        if (aligned) return;
        const int edge = edge_byte(to, bytes);
        if (edge < bytes) to[edge] = bytes_of(stage)[edge];
    }

    static INLINE u8* bytes_of(Chunk* stage) { return reinterpret_cast<u8*>(stage); }

    // Lanes 0 to 15 take the bytes before the first whole chunk, and the others those after the last.
    // A lane that has none gets `bytes` or more.
    static INLINE int edge_byte(const char* start, int bytes) {
        const int lane = threadIdx.x, head = min(int(-misalignment(start) & 15), bytes);
        return lane < 16 ? (lane < head ? lane : bytes) : head + ((bytes - head) & ~15) + lane - 16;
    }

    INLINE void read(const void* span) {
        for (int i = 0; i < WORDS / UNIT_WORDS; ++i) {
            const Unit unit = static_cast<const Unit*>(span)[threadIdx.x * (WORDS / UNIT_WORDS) + i];
            for (int j = 0; j < UNIT_WORDS; ++j) words[i * UNIT_WORDS + j] = unit[j];
        }
    }

    INLINE void write(void* span) const {
        for (int i = 0; i < WORDS / UNIT_WORDS; ++i) {
            Unit unit;
            for (int j = 0; j < UNIT_WORDS; ++j) unit[j] = words[i * UNIT_WORDS + j];
            static_cast<Unit*>(span)[threadIdx.x * (WORDS / UNIT_WORDS) + i] = unit;
        }
    }

    // Reads share number `index` of a span that starts `shift` bytes into the stage. It reads whole units
    // and picks from them, since single words at this stride would fight over banks.
    INLINE void read_shifted(const Chunk* stage, int index, u32 shift) {
        constexpr int UNITS = WORDS / UNIT_WORDS, UNIT_BYTES = 4 * UNIT_WORDS;
        const Unit* from = reinterpret_cast<const Unit*>(stage) + index * UNITS + shift / UNIT_BYTES;
        u32 near[WORDS + UNIT_WORDS];
        for (int i = 0; i <= UNITS; ++i) {
            const Unit unit = from[i < UNITS || shift % UNIT_BYTES ? i : i - 1];
            for (int j = 0; j < UNIT_WORDS; ++j) near[i * UNIT_WORDS + j] = unit[j];
        }
        for (int skipped = 0; skipped < UNIT_WORDS; ++skipped) {
            if (skipped != shift % UNIT_BYTES / 4) continue;
            for (int i = 0; i < WORDS; ++i) words[i] = __funnelshift_r(near[skipped + i], near[skipped + i + 1], 8 * shift);
        }
    }
};

// `Runs` in Rust: rows that are cut into spans, a warp to each. Rows that follow on in memory are one run.
struct Runs {
    i64 length;
    i32 count, first;

    // The spans of a run lie along a block's y, and the runs along its z.
    static INLINE i64 span() { return i64(blockIdx.x) * blockDim.y + threadIdx.y; }
    static INLINE i32 run() { return blockIdx.y * blockDim.z + threadIdx.z; }
    static INLINE i32 warp() { return threadIdx.z * blockDim.y + threadIdx.y; }

    // How many of this warp's SIZE items exist.
    template <int SIZE> INLINE int items() const {
        return run() < count ? max(min(length - span() * SIZE, i64(SIZE)), 0ll) : 0;
    }
};
