// Looks up VALUES neighbouring values a thread. tables.rs has the same arithmetic.
#include "color.cuh"
#include "span.cuh"

using In = IN_TYPE;
using Out = OUT_TYPE;
using InSpan = Span<VALUES * sizeof(In) / 4>;
using OutSpan = Span<VALUES * sizeof(Out) / 4>;
constexpr int STAGE = sizeof(In) > sizeof(Out) ? InSpan::STAGE_CHUNKS : OutSpan::STAGE_CHUNKS;

struct Entries {
    const ENTRY* values;
    // In each table, and the entries for one unit of the input.
    i32 length;
    f32 density;
    // One, if all channels share a table.
    i32 tables;
};

INLINE Out look_up(const ENTRY* table, const Entries& entries, const u32* words, int index) {
    if constexpr (DIRECT) {
        constexpr int BITS = 8 * sizeof(In);
        return table[words[index * BITS / 32] << (32 - BITS - index * BITS % 32) >> (32 - BITS)];
    } else {
        const f32 value = value_of<In>(words, index), last = entries.length - 1;
        const f32 position = fminf(fmaxf(value * entries.density, 0.0f), last);
        const i32 below = position, above = min(below + 1, entries.length - 1);
        const f32 share = fabsf(position - below), low = table[below];
        return convert<Out>(value == value ? fmaf(share, table[above] - low, low) : value);
    }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS)
look_up_tables(const Image input, const Image output, const Runs runs, const Entries entries, i32 planes) {
    __shared__ Chunk stages[WARPS][STAGE];
    await_earlier_launches();
    const i64 x = Runs::span() * (32 * VALUES);
    const i32 y = Runs::run(), values = runs.items<32 * VALUES>();
    if (values == 0) return;
    const i32 image = blockIdx.z / planes, plane = blockIdx.z % planes;

    InSpan spans[1];
    const char* const from[1] = {input.row<char>(image, plane, y) + x * sizeof(In)};
    InSpan::load(spans, from, values * sizeof(In), stages[Runs::warp()]);

    // INTERLEAVED is the number of tables that neighbouring values take in turn.
    i32 table = entries.tables == 1 ? 0 : plane + (x + threadIdx.x * VALUES) % INTERLEAVED;
    OutSpan span = {};
#pragma unroll
    for (int i = 0; i < VALUES; ++i) {
        const Out result = look_up(entries.values + i64(table) * entries.length, entries, spans[0].words, i);
        constexpr int BITS = 8 * sizeof(Out);
        span.words[i * BITS / 32] |= is_float<Out> ? __float_as_uint(result) : u32(result) << i * BITS % 32;
        if (INTERLEAVED > 1 && ++table == INTERLEAVED) table = 0;
    }
    span.store(output.row<char>(image, plane, y) + x * sizeof(Out), values * sizeof(Out), stages[Runs::warp()]);
}
