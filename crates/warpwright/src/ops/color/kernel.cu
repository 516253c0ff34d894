// Applies CONVERSION to PIXELS neighbouring pixels a thread. The images start at the launch's first pixel.
#include "color.cuh"
#include "span.cuh"

using Conversion = CONVERSION;
using In = Conversion::In;
using Out = Conversion::Out;
constexpr int INPUTS = Conversion::INPUTS, OUTPUTS = Conversion::OUTPUTS;

// NV12 is read as two planes: one of Y, and one of Cb and Cr in turn.
constexpr int IN_PLANES = NV12 ? 2 : PLANAR ? INPUTS : 1, IN_STRIDE = NV12 || PLANAR ? 1 : INPUTS;
constexpr int OUT_PLANES = PLANAR ? OUTPUTS : 1, OUT_STRIDE = PLANAR ? 1 : OUTPUTS;
constexpr int IN_BYTES = IN_STRIDE * sizeof(In), OUT_BYTES = OUT_STRIDE * sizeof(Out);
using InSpan = Span<PIXELS * IN_BYTES / 4>;
using OutSpan = Span<PIXELS * OUT_BYTES / 4>;
constexpr int IN_STAGE = IN_PLANES * InSpan::STAGE_CHUNKS, OUT_STAGE = OUT_PLANES * OutSpan::STAGE_CHUNKS;

INLINE f32 input_value(const InSpan (&spans)[IN_PLANES], int x, int channel, const f32* table) {
    const u32* words = spans[NV12 ? min(channel, 1) : channel / IN_STRIDE].words;
    const int index = NV12 && channel > 0 ? x / 2 * 2 + channel - 1 : x * IN_STRIDE + channel % IN_STRIDE;
    if (GAMMA_TABLE && channel < 3) return table[__byte_perm(words[index / 4], 0, 0x4440 + index % 4)];
    return value_of<In>(words, index);
}

extern "C" __global__ void __launch_bounds__(32 * WARPS)
convert_color(const Image input, const Image output, const Runs runs, const ColorNumbers numbers) {
    __shared__ Chunk stages[WARPS][IN_STAGE > OUT_STAGE ? IN_STAGE : OUT_STAGE];
    __shared__ f32 table[GAMMA_TABLE ? 256 : 1];
    await_earlier_launches();
    Chunk* stage = stages[Runs::warp()];
    const i64 x = Runs::span() * (32 * PIXELS);
    const i32 y = Runs::run(), pixels = runs.items<32 * PIXELS>();
    if (!GAMMA_TABLE && pixels == 0) return;

    const char* from[IN_PLANES];
    for (int plane = 0; plane < IN_PLANES; ++plane) from[plane] = input.row<char>(blockIdx.z, plane, y) + x * IN_BYTES;
    if constexpr (NV12) {
        const i32 chroma_row = output.height + (runs.first + y) / 2 - runs.first;
        from[IN_PLANES - 1] = input.row<char>(blockIdx.z, 0, chroma_row) + x * IN_BYTES;
    }
    InSpan spans[IN_PLANES];
    InSpan::load(spans, from, pixels * IN_BYTES, stage);

    if constexpr (GAMMA_TABLE) {
        for (int value = 32 * Runs::warp() + threadIdx.x; value < 256; value += 32 * WARPS) {
            table[value] = color::remove_gamma(value, numbers.steps[0][0]);
        }
        __syncthreads();
        if (pixels == 0) return;
    }

    f32 results[OUT_PLANES][PIXELS * OUT_STRIDE];
#pragma unroll
    for (int i = 0; i < PIXELS; ++i) {
        f32 in[INPUTS], out[OUTPUTS];
        for (int channel = 0; channel < INPUTS; ++channel) in[channel] = input_value(spans, i, channel, table);
        Conversion::unrounded<GAMMA_TABLE>(numbers, in, out);
        for (int channel = 0; channel < OUTPUTS; ++channel) {
            results[channel / OUT_STRIDE][i * OUT_STRIDE + channel % OUT_STRIDE] = out[channel];
        }
    }
#pragma unroll
    for (int plane = 0; plane < OUT_PLANES; ++plane) {
        OutSpan span;
#pragma unroll
        for (int i = 0; i < PIXELS * OUT_BYTES / 4; ++i) span.words[i] = word_of<Out>(results[plane] + i * 4 / sizeof(Out));
        char* to = output.row<char>(blockIdx.z, plane, y) + x * OUT_BYTES;
        span.store(to, pixels * OUT_BYTES, stage + plane * OutSpan::STAGE_CHUNKS);
    }
}
