// Applies CONVERSION to a frame whose neighbouring pixels share their chroma, in one PACKING. The images start at
// the launch's first pixel, which is in an even column.
#include "color_results.cuh"
#include "extreme.cuh"

// `Packing` in Rust.
enum Packing { Nv12, Nv21, I420, Yuyv, Uyvy };

constexpr int SIZE = sizeof(In), WORDS = PIXELS * SIZE / 4;
constexpr bool HAS_TWO_CHANNELS = PACKING == Yuyv || PACKING == Uyvy;
constexpr int LUMA_CHANNEL = PACKING == Uyvy;

template <int N> using RowSpan = Span<N, ALIGNED>;

// Where a warp's pixels are.
struct Place {
    // From the launch's first pixel.
    i64 x;
    i32 y, pixels;
    // Of that pixel, in a picture of `height` rows.
    i32 first_column, first_row, height;

    INLINE const char* in(const Image& frame, i32 plane, i32 row) const { return frame.row<char>(blockIdx.z, plane, row); }
    INLINE i32 below_luma(i32 row) const { return height + row - first_row; }
    INLINE i32 chroma_row() const { return (first_row + y) / 2; }
};

// Luma and chroma in turn.
template <int N> struct OneRow {
    static constexpr int STAGE_CHUNKS = RowSpan<2 * N>::STAGE_CHUNKS;
    RowSpan<2 * N> both[1];

    INLINE void load(const Image& frame, const Place& at, Chunk* stage) {
        RowSpan<2 * N>::load(both, {at.in(frame, 0, at.y) + at.x * 2 * SIZE}, at.pixels * 2 * SIZE, stage);
    }

    INLINE f32 value(int pixel, int channel) const {
        const int index = channel == 0 ? 2 * pixel + LUMA_CHANNEL : pixel / 2 * 4 + 2 * channel - 1 - LUMA_CHANNEL;
        return value_of<In>(both[0].words, index);
    }
};

// A row of luma, and one of Cb and Cr in turn.
template <int N> struct TwoRows {
    static constexpr int STAGE_CHUNKS = 2 * RowSpan<N>::STAGE_CHUNKS;
    RowSpan<N> rows[2];

    INLINE void load(const Image& frame, const Place& at, Chunk* stage) {
        const char* luma = at.in(frame, LUMA_CHANNEL, at.y);
        const char* chroma =
            HAS_TWO_CHANNELS ? at.in(frame, 1 - LUMA_CHANNEL, at.y) : at.in(frame, 0, at.below_luma(at.chroma_row()));
        RowSpan<N>::load(rows, {luma + at.x * SIZE, chroma + at.x * SIZE}, at.pixels * SIZE, stage);
    }

    INLINE f32 value(int pixel, int channel) const {
        if (channel == 0) return value_of<In>(rows[0].words, pixel);
        return value_of<In>(rows[1].words, pixel / 2 * 2 + (PACKING == Nv21 ? 2 - channel : channel - 1));
    }
};

// A row of luma, and half a row each of Cb and Cr.
template <int N> struct ThreeRows {
    static constexpr int STAGE_CHUNKS = 2 * RowSpan<N / 2>::STAGE_CHUNKS;
    RowSpan<N> luma[1];
    RowSpan<N / 2> chroma[2];

    INLINE void load(const Image& frame, const Place& at, Chunk* stage) {
        const char* from[2];
        for (int i = 0; i < 2; ++i) {
            const i32 half_row = i * at.height / 2 + at.chroma_row();
            const i64 x = (half_row % 2 * frame.width + at.x - at.first_column) / 2;
            from[i] = at.in(frame, 0, at.below_luma(half_row / 2)) + x * SIZE;
        }
        RowSpan<N>::load(luma, {at.in(frame, 0, at.y) + at.x * SIZE}, at.pixels * SIZE, stage);
        RowSpan<N / 2>::load(chroma, from, at.pixels / 2 * SIZE, stage);
    }

    INLINE f32 value(int pixel, int channel) const {
        return channel == 0 ? value_of<In>(luma[0].words, pixel) : value_of<In>(chroma[channel - 1].words, pixel / 2);
    }
};

using Samples = Choose<PACKING == I420, ThreeRows<WORDS>,
                       Choose<HAS_TWO_CHANNELS && !PLANAR, OneRow<WORDS>, TwoRows<WORDS>>::Type>::Type;

extern "C" __global__ void __launch_bounds__(32 * WARPS)
convert_yuv(const Image input, const Image output, const Runs runs, const ColorNumbers numbers, i32 first_column) {
    __shared__ Stage<Samples::STAGE_CHUNKS> stages[WARPS];
    await_earlier_launches();
    const Place at{Runs::span() * (32 * PIXELS), Runs::run(), runs.items<32 * PIXELS>(), first_column, runs.first, output.height};
    if (at.pixels == 0) return;

    Samples samples;
    samples.load(input, at, stages[Runs::warp()]);
    Results results;
    results.convert_all(numbers, [&](int pixel, int channel) { return samples.value(pixel, channel); });
    results.store(output, blockIdx.z, at.y, at.x, at.pixels, stages[Runs::warp()]);
}
