// A tile of an image in shared memory, for kernels that only compare values. `tile.rs` has its geometry.
//
// A block of THREADS makes ROWS rows of COLUMNS `Held`, and holds MARGIN more on each side. Other macros: TYPE,
// CHANNELS (side by side in a plane), TOGETHER (values in a `Held`), INPUT_ALIGNMENT and OUTPUT_ALIGNMENT (of all rows).
#pragma once
#include "border.cuh"
#include "extreme.cuh"
#include "words.cuh"

typedef TYPE T;

// Two neighbouring values of up to 16 bits, which Hopper orders in one instruction.
struct Pair {
    u32 bits;
};

template <bool MAX> INLINE Pair extreme(Pair a, Pair b) {
    Pair both;
    if constexpr (same_type<T, i16> && MAX) asm("max.s16x2 %0, %1, %2;" : "=r"(both.bits) : "r"(a.bits), "r"(b.bits));
    else if constexpr (same_type<T, i16>) asm("min.s16x2 %0, %1, %2;" : "=r"(both.bits) : "r"(a.bits), "r"(b.bits));
    else if constexpr (MAX) asm("max.u16x2 %0, %1, %2;" : "=r"(both.bits) : "r"(a.bits), "r"(b.bits));
    else asm("min.u16x2 %0, %1, %2;" : "=r"(both.bits) : "r"(a.bits), "r"(b.bits));
    return both;
}

typedef Choose<is_float<T>, Exact<T>, i32>::Type Single;
typedef Choose<TOGETHER == 2, Pair, Single>::Type Held;

constexpr int PITCH = COLUMNS + 2 * MARGIN;
// A thread loads a chunk at a time.
constexpr int HELD_IN_CHUNK = 16 / sizeof(Held), VALUES_IN_CHUNK = HELD_IN_CHUNK * TOGETHER;
typedef Pack<Held, HELD_IN_CHUNK> Chunk;
typedef Words<T, VALUES_IN_CHUNK> StoredChunk;
constexpr int MOST_IN_FLIGHT = 8;

INLINE Held hold(const T (&values)[TOGETHER]) {
#if TOGETHER == 2
    return {__byte_perm(values[0], values[1], 0x5410)};
#else
    return convert<Single>(values[0]);
#endif
}

template <class Value = T, class From> INLINE Value release(From held, int which) {
    if constexpr (same_type<From, Pair>) return Value(held.bits >> 16 * which);
    else if constexpr (is_float<Value>) return convert<Value>(held);
    else return Value(held);
}

template <class Value> INLINE Held held_in(const Words<Value, VALUES_IN_CHUNK>& stored, int index) {
#if TOGETHER == 2
    return {sizeof(T) == 2 ? stored.words[index * sizeof(T) / 2] : __byte_perm(stored.words[index / 2], 0, index % 2 ? 0x4342 : 0x4140)};
#else
    if constexpr (is_float<Value>) return stored.get(index);
    else return Value(stored.words[index * sizeof(T) / 4] >> index * sizeof(T) % 4 * 8);
#endif
}

// What lies so many values further along a line of the tile.
INLINE Held shifted(const Held* at, int values) {
#if TOGETHER == 2
    if (values & 1) return {__byte_perm(at[values >> 1].bits, at[(values >> 1) + 1].bits, 0x5432)};
#endif
    return at[values / TOGETHER];
}

// The index in a row of this block's first output. Tiles start on a chunk, even where the region does not.
INLINE i32 tile_left(const Region& region) {
    return u32(region.first_column * CHANNELS) / VALUES_IN_CHUNK * VALUES_IN_CHUNK + blockIdx.x * COLUMNS * TOGETHER;
}

// One plane of an image and what lies around it.
template <bool CONSTANT_BORDER> struct Surroundings {
    const Image& input;
    const Rows& rows;
    i32 image, plane;
    // For the constant border, whose place a whole slice may take.
    T constant;
    bool is_outside;

    INLINE const T* row(i32 y) const { return input.row<T>(image, plane, rows.stored(y, input.height)); }
    INLINE bool is_constant(i32 y) const { return CONSTANT_BORDER && (is_outside || u32(y) >= u32(input.height)); }

    // From any index on, inside the row or not.
    INLINE Held read(i32 y, i32 index) const {
        const T* stored = row(y);
        T values[TOGETHER];
#pragma unroll
        for (int i = 0; i < TOGETHER; ++i) {
            const i32 x = (index + i - (index + i < 0 ? CHANNELS - 1 : 0)) / CHANNELS, channel = index + i - x * CHANNELS;
            const T value = stored[resolve(rows.border, x, input.width) * CHANNELS + channel];
            values[i] = is_constant(y) || (CONSTANT_BORDER && u32(x) >= u32(input.width)) ? constant : value;
        }
        return hold(values);
    }
};

// Makes each place of the tile `combine(place, value)`, for the rows from `top` on and the outputs from `left` on. A
// place belongs to the same thread in every call. Those that no output needs may be left alone.
template <int LINES, class Plane, class Combine>
INLINE void load_tile(Held* tile, const Plane& plane, i32 top, i32 left, Combine combine) {
    constexpr int ALIGNED = INPUT_ALIGNMENT < StoredChunk::BYTES ? INPUT_ALIGNMENT : StoredChunk::BYTES;
    constexpr int SLACK = StoredChunk::shifts<ALIGNED> ? StoredChunk::SLACK / sizeof(T) : 0;
    // A thread takes the same chunk of every STEPth line, with a BATCH of loads in flight.
    constexpr int CHUNKS = PITCH / HELD_IN_CHUNK, STEP = THREADS / CHUNKS, TURNS = (LINES + STEP - 1) / STEP;
    constexpr int BATCHES = (TURNS + MOST_IN_FLIGHT - 1) / MOST_IN_FLIGHT, BATCH = (TURNS + BATCHES - 1) / BATCHES;
    const i32 chunk = threadIdx.x % CHUNKS, first_line = threadIdx.x / CHUNKS;

    // The lines that are needed, those of them that lie inside the image, and the chunks that do.
    const i32 lines = min(LINES, plane.rows.last + 1 - top);
    const i32 top_inside = max(-top, 0), bottom_inside = min(lines, plane.input.height - top);
    const i32 start = left - MARGIN * TOGETHER, remaining = plane.input.width * CHANNELS - start;
    const i32 first_inside = min(max(SLACK - start + VALUES_IN_CHUNK - 1, 0) / VALUES_IN_CHUNK, CHUNKS);
    const i32 end_inside = min(max((remaining - SLACK) / VALUES_IN_CHUNK, first_inside), CHUNKS);

    const auto is_inside = [&](i32 line) { return u32(line - top_inside) < u32(bottom_inside - top_inside); };
    const auto in_row = [&](const T* row) { return reinterpret_cast<const char*>(row + (start + chunk * VALUES_IN_CHUNK)); };
    const auto put = [&](i32 line, const StoredChunk& stored, bool is_constant) {
        T constants[TOGETHER];
        constants[0] = constants[TOGETHER - 1] = plane.constant;
        Chunk& place = reinterpret_cast<Chunk*>(tile)[line * CHUNKS + chunk];
        Chunk held = place;
#pragma unroll
        for (int i = 0; i < HELD_IN_CHUNK; ++i) held[i] = combine(held[i], is_constant ? hold(constants) : held_in(stored, i));
        place = held;
    };

    if (first_line < STEP && first_inside <= chunk && chunk < end_inside) {
        const char* from = in_row(plane.input.template row<T>(plane.image, plane.plane, top + first_line));
#pragma unroll 1
        for (int batch = 0; batch < BATCHES; ++batch) {
            const i32 line = first_line + batch * BATCH * STEP;
            StoredChunk stored[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; ++i, from += STEP * plane.input.row_pitch) {
                if (is_inside(line + i * STEP)) stored[i].template load<ALIGNED>(from);
            }
#pragma unroll
            for (int i = 0; i < BATCH; ++i) {
                if (is_inside(line + i * STEP)) put(line + i * STEP, stored[i], plane.is_constant(0));
            }
        }
        if (top_inside > 0 || bottom_inside < lines) {
#pragma unroll 1
            for (i32 line = first_line; line < lines; line += STEP) {
                if (is_inside(line)) continue;
                StoredChunk stored;
                stored.template load<ALIGNED>(in_row(plane.row(top + line)));
                put(line, stored, plane.is_constant(top + line));
            }
        }
    }

    const u32 before = first_inside * HELD_IN_CHUNK, resume = end_inside * HELD_IN_CHUNK;
    const u32 at_the_edges = before + max(min((remaining + TOGETHER - 1) / TOGETHER + MARGIN, PITCH) - i32(resume), 0);
#pragma unroll 1
    for (u32 index = threadIdx.x; index < lines * at_the_edges; index += THREADS) {
        const u32 line = index / at_the_edges, number = index % at_the_edges;
        const i32 column = number < before ? number : number - before + resume;
        Held& place = tile[line * PITCH + column];
        place = combine(place, plane.read(top + line, start + column * TOGETHER));
    }
}

struct Replace {
    INLINE Held operator()(Held, Held value) const { return value; }
};

// The outputs that one of a tile's columns stands for.
struct Column {
    i32 index;
    bool is_wanted[TOGETHER];

    INLINE Column(const Region& region, i32 column) : index(tile_left(region) + column * TOGETHER) {
#pragma unroll
        for (int i = 0; i < TOGETHER; ++i) is_wanted[i] = u32(index + i - region.first_column * CHANNELS) < region.columns * CHANNELS;
    }

    INLINE bool is_empty() const { return !is_wanted[0] && !is_wanted[TOGETHER - 1]; }

    // The first `count` results, to rows that lie `pitch` bytes apart.
    template <int N> INLINE void store(T* row, i64 pitch, const Held (&results)[N], i32 count) const {
        char* const first = reinterpret_cast<char*>(row + index);
#if TOGETHER == 2
        if (OUTPUT_ALIGNMENT >= 2 * sizeof(T) && is_wanted[0] && is_wanted[1]) {
            typedef Choose<sizeof(T) == 1, u16, u32>::Type Both;
#pragma unroll
            for (int y = 0; y < N; ++y) {
                const Both both = sizeof(T) == 1 ? __byte_perm(results[y].bits, 0, 0x20) : results[y].bits;
                if (y < count) *reinterpret_cast<Both*>(first + y * pitch) = both;
            }
            return;
        }
#endif
#pragma unroll
        for (int i = 0; i < N * TOGETHER; ++i) {
            const int y = i / TOGETHER, which = i % TOGETHER;
            if (y < count && is_wanted[which]) reinterpret_cast<T*>(first + y * pitch)[which] = release(results[y], which);
        }
    }
};
