// Applies CONVERSION to PIXELS neighbouring pixels a thread. The images start at the launch's first pixel.
#include "color_results.cuh"

constexpr int IN_PLANES = PLANAR ? INPUTS : 1, IN_STRIDE = PLANAR ? 1 : INPUTS, IN_BYTES = IN_STRIDE * sizeof(In);
using InSpan = Span<PIXELS * IN_BYTES / 4>;

// The entry of a table in shared memory for one byte of a word.
INLINE f32 look_up(const f32* table, u32 word, int byte) {
#if __CUDA_ARCH__ >= 610
    // One dot product picks the byte, scales it and adds the table's address.
    u32 address = __cvta_generic_to_shared(table);
    asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(address) : "r"(word), "r"(u32(sizeof(f32)) << 8 * byte));
    return *static_cast<const f32*>(__cvta_shared_to_generic(address));
#else
    return table[u8(word >> 8 * byte)];
#endif
}

extern "C" __global__ void __launch_bounds__(32 * WARPS)
convert_color(const Image input, const Image output, const Runs runs, const ColorNumbers numbers) {
    __shared__ Stage<IN_PLANES * InSpan::STAGE_CHUNKS> stages[WARPS];
    __shared__ f32 table[GAMMA_TABLE ? 256 : 1];
    await_earlier_launches();
    Chunk* stage = stages[Runs::warp()];
    const i64 x = Runs::span() * (32 * PIXELS);
    const i32 y = Runs::run(), pixels = runs.items<32 * PIXELS>();
    if (!GAMMA_TABLE && pixels == 0) return;

    const char* from[IN_PLANES];
    for (int plane = 0; plane < IN_PLANES; ++plane) from[plane] = input.row<char>(blockIdx.z, plane, y) + x * IN_BYTES;
    InSpan spans[IN_PLANES];
    InSpan::load(spans, from, pixels * IN_BYTES, stage);

    if constexpr (GAMMA_TABLE) {
        for (int value = 32 * Runs::warp() + threadIdx.x; value < 256; value += 32 * WARPS) {
            table[value] = color::remove_gamma(value, numbers.steps[0][0]);
        }
        __syncthreads();
        if (pixels == 0) return;
    }

    Results results;
    results.convert_all<GAMMA_TABLE>(numbers, [&](int pixel, int channel) {
        const u32* words = spans[channel / IN_STRIDE].words;
        const int index = pixel * IN_STRIDE + channel % IN_STRIDE;
        if (GAMMA_TABLE && channel < 3) return look_up(table, words[index / 4], index % 4);
        return value_of<In>(words, index);
    });
    results.store(output, blockIdx.z, y, x, pixels, stage);
}
