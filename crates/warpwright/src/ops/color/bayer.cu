// Bilinear demosaicing, followed by CONVERSION. Red lies at RED_ROW and RED_COLUMN of each 2×2 pixels.
//
// A warp makes a span of ROWS rows. Each run is such a band, and starts at an even row and column, so that the
// colour of each pixel is known when the kernel is compiled. cpu/bayer.rs has the same sums in the same order.
#include "color_results.cuh"

constexpr int SIZE = sizeof(In), PER_WORD = 4 / SIZE, WORDS = PIXELS / PER_WORD;
using InSpan = Span<WORDS, ALIGNED>;

// Values are summed in words. Such a word holds two of u8, in its bytes 0 and 2, from columns of the same colour.
constexpr u32 ONES = SIZE == 1 ? 0x00010001 : 1, MASK = SIZE == 1 ? 0x00ff00ff : SIZE == 2 ? 0xffff : ~0u;

INLINE int first_in_word(int pixel) { return SIZE == 1 ? pixel & ~2 : pixel; }
INLINE int place_in_word(int pixel) { return pixel - first_in_word(pixel); }

INLINE u32 sum(u32 a, u32 b) {
    return is_float<In> ? __float_as_uint(__uint_as_float(a) + __uint_as_float(b)) : a + b;
}

// Integers round halves up, and leave stray bits above each value.
template <u32 COUNT> INLINE u32 mean(u32 total) {
    return is_float<In> ? __float_as_uint(__uint_as_float(total) * (1.0f / COUNT)) : (total + ONES * COUNT / 2) / COUNT;
}

// Red, green and blue at (y, x), where `at` gives the word for a row and a column.
template <class At> INLINE Pack<u32, 4> colors_at(At at, i32 y, i32 x) {
    const bool is_red_row = (y & 1) == RED_ROW, is_green = ((x & 1) == RED_COLUMN) != is_red_row;
    const auto down = [&](i32 column) { return sum(at(y - 1, column), at(y + 1, column)); };
    const u32 across = sum(at(y, x - 1), at(y, x + 1));
    const u32 own = is_green ? mean<2>(across) : at(y, x);
    const u32 green = is_green ? at(y, x) : mean<4>(sum(across, down(x)));
    const u32 other = is_green ? mean<2>(down(x)) : mean<4>(sum(down(x - 1), down(x + 1)));
    return {is_red_row ? own : other, green, is_red_row ? other : own, MASK};
}

// Integers that are only put in order need not pass through floats.
template <class Colors> INLINE void arrange(Results& results, Colors colors) {
#pragma unroll
    for (int plane = 0; plane < OUT_PLANES; ++plane) {
        const auto word = [&](int index) {
            return colors(index / OUT_STRIDE)[Conversion::output_place(plane + index % OUT_STRIDE)];
        };
        const auto two_bytes = [&](int index) {
            const u32 selector = place_in_word(index / OUT_STRIDE) | (4 + place_in_word((index + 1) / OUT_STRIDE)) << 4;
            return SIZE == 2 ? word(index) : __byte_perm(word(index), word(index + 1), selector);
        };
#pragma unroll
        for (int i = 0; i < OUT_WORDS; ++i) {
            results.spans[plane].words[i] = __byte_perm(two_bytes(i * PER_WORD), two_bytes(i * PER_WORD + PER_WORD / 2), 0x5410);
        }
    }
}

// The pixels at an image's edges lack neighbours, and repeat the next ones inward.
INLINE i32 inward(i32 position, i32 size) { return min(max(position, 1), size - 2); }

INLINE u32 word_at(const Image& input, i32 image, i32 y, i32 x) {
    const In value = input.row<In>(image, 0, y)[x];
    return is_float<In> ? __float_as_uint(value) : u32(value);
}

INLINE void make_one_pixel(const Image& input, const Image& output, i32 image, i32 y, i32 x, const ColorNumbers& numbers) {
    const auto at = [&](i32 row, i32 column) { return word_at(input, image, row, column); };
    const Pack<u32, 4> colors = colors_at(at, inward(y, input.height), inward(x, input.width));
    f32 in[INPUTS], out[OUTPUTS];
    for (int i = 0; i < INPUTS; ++i) in[i] = value_of<In>(&colors[i], 0);
    Conversion::unrounded(numbers, in, out);
    for (int i = 0; i < OUTPUTS; ++i) {
        output.row<Out>(image, i / OUT_STRIDE, y)[i64(x) * OUT_STRIDE + i % OUT_STRIDE] = convert<Out>(out[i]);
    }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS)
demosaic(const Image input, const Image output, const Runs runs, const ColorNumbers numbers, const Region region) {
    __shared__ Stage<(ROWS + 2) * InSpan::STAGE_CHUNKS> stages[WARPS];
    await_earlier_launches();
    const i32 pixels = runs.items<32 * PIXELS>(), lane = threadIdx.x;
    if (pixels == 0) return;
    Chunk* stage = stages[Runs::warp()];
    const i32 image = region.first_image + blockIdx.z, last_row = region.first_row + region.rows - 1;
    const i32 top = runs.first + Runs::run() * ROWS, left = region.first_column + Runs::span() * (32 * PIXELS);

    // Row i is the image's row top + i - 1. One that no result needs may not be in memory.
    const i32 first_held = inward(region.first_row, input.height) - 1, last_held = inward(last_row, input.height) + 1;
    const i32 outside = lane == 0 ? left - 1 : lane == 31 ? left + 32 * PIXELS : -1;
    const char* from[ROWS + 2];
    u32 margins[ROWS + 2];
#pragma unroll
    for (int i = 0; i < ROWS + 2; ++i) {
        const i32 y = min(max(top + i - 1, first_held), last_held);
        from[i] = reinterpret_cast<const char*>(input.row<In>(image, 0, y) + left);
        margins[i] = u32(outside) < u32(input.width) ? word_at(input, image, y, outside) : 0;
    }
    InSpan spans[ROWS + 2];
    InSpan::load(spans, from, min(input.width - left, 32 * PIXELS) * SIZE, stage);

    // Each lane's words, between one from each of its neighbours.
    u32 words[ROWS + 2][WORDS + 2];
#pragma unroll
    for (int i = 0; i < ROWS + 2; ++i) {
        const u32 before = __shfl_up_sync(~0u, spans[i].words[WORDS - 1], 1), after = __shfl_down_sync(~0u, spans[i].words[0], 1);
        words[i][0] = lane == 0 ? margins[i] << (32 - 8 * SIZE) : before;
        words[i][WORDS + 1] = lane == 31 ? margins[i] : after;
        for (int j = 0; j < WORDS; ++j) words[i][j + 1] = spans[i].words[j];
    }
    const auto at = [&](int y, int x) {
        const u32* word = &words[y + 1][(x + PER_WORD) / PER_WORD];
        const int place = (x + PER_WORD) % PER_WORD;
        if constexpr (SIZE > 1) return word[0] >> place * 8 * SIZE & MASK;
        const auto alternate = [&](int i) { return __byte_perm(word[i], 0, place % 2 ? 0x4341 : 0x4240); };
        return place < 2 ? alternate(0) : __byte_perm(alternate(0), alternate(1), 0x5432);
    };

    // The region's rows that are, or repeat, rows `first` to `last`.
    const auto first_of = [&](i32 first) { return max(first <= 1 ? 0 : first, region.first_row); };
    const auto last_of = [&](i32 last) { return min(last >= input.height - 2 ? input.height - 1 : last, last_row); };
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
        const auto colors = [&](int pixel) { return colors_at(at, row, first_in_word(pixel)); };
        Results results;
        if constexpr (Conversion::ONLY_MOVES && !is_float<In>) {
            arrange(results, colors);
        } else {
            results.convert_all(numbers, [&](int pixel, int channel) {
                const u32 word = colors(pixel)[channel];
                return value_of<In>(&word, place_in_word(pixel));
            });
        }
        // Leaving out the work above for such a row would keep the rows from sharing theirs.
        if (top + row <= first_held || top + row >= last_held) continue;
#pragma unroll 1
        for (i32 y = first_of(top + row); y <= last_of(top + row); ++y) {
            results.store(output, image, y, left, pixels, stage);
            __syncwarp();  // The stage is used again, and the edges are written again.
        }
    }

    // The first and the last column were made from pixels that do not exist. A lane mends each.
    const i32 y = first_of(top) + lane / 2, x = lane % 2 ? input.width - 1 : 0;
    if (x >= left && x < left + pixels && y <= last_of(top + ROWS - 1)) make_one_pixel(input, output, image, y, x, numbers);
}
