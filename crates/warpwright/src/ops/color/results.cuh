// The results of CONVERSION for PIXELS neighbouring pixels a thread, and their way to memory. ALIGNED says that
// the spans of both images are whole chunks.
#pragma once
#include "color.cuh"
#include "span.cuh"

using Conversion = CONVERSION;
using In = Conversion::In;
using Out = Conversion::Out;
constexpr int INPUTS = Conversion::INPUTS, OUTPUTS = Conversion::OUTPUTS;

constexpr int OUT_PLANES = PLANAR ? OUTPUTS : 1, OUT_STRIDE = PLANAR ? 1 : OUTPUTS;
constexpr int OUT_BYTES = OUT_STRIDE * sizeof(Out), OUT_WORDS = PIXELS * OUT_BYTES / 4;

struct Results {
    static constexpr int STAGE_CHUNKS = OUT_PLANES * Span<OUT_WORDS>::STAGE_CHUNKS;

    Span<OUT_WORDS, ALIGNED> spans[OUT_PLANES];

    // `value` gives a pixel's channel as `Conversion::unrounded` takes it.
    template <int FIRST = 0, class Value> INLINE void convert_all(const ColorNumbers& numbers, Value value) {
        f32 results[OUT_PLANES][PIXELS * OUT_STRIDE];
#pragma unroll
        for (int i = 0; i < PIXELS; ++i) {
            f32 in[INPUTS], out[OUTPUTS];
            for (int channel = 0; channel < INPUTS; ++channel) in[channel] = value(i, channel);
            Conversion::unrounded<FIRST>(numbers, in, out);
            for (int channel = 0; channel < OUTPUTS; ++channel) {
                results[channel / OUT_STRIDE][i * OUT_STRIDE + channel % OUT_STRIDE] = out[channel];
            }
        }
#pragma unroll
        for (int plane = 0; plane < OUT_PLANES; ++plane) {
#pragma unroll
            for (int i = 0; i < OUT_WORDS; ++i) spans[plane].words[i] = word_of<Out>(results[plane] + i * 4 / sizeof(Out));
        }
    }

    // The warp's `pixels` go to a row, from column x on.
    INLINE void store(const Image& output, i32 image, i32 y, i64 x, int pixels, Chunk* stage) const {
#pragma unroll
        for (int plane = 0; plane < OUT_PLANES; ++plane) {
            char* to = output.row<char>(image, plane, y) + x * OUT_BYTES;
            spans[plane].store(to, pixels * OUT_BYTES, stage + plane * Span<OUT_WORDS>::STAGE_CHUNKS);
        }
    }
};

// A warp's stage serves its loads, and then its results.
template <int LOAD_CHUNKS> using Stage = Chunk[LOAD_CHUNKS > Results::STAGE_CHUNKS ? LOAD_CHUNKS : Results::STAGE_CHUNKS];
