// Larger windows. A block keeps its tile as a plane for each bit of the keys, 32 pixels to a word. A thread then
// finds its median from the top bit down: it counts the candidates whose next bit is clear, a word at a time, and
// keeps those on the side where the median lies.
//
// A block makes TILE_ROWS rows of 32 pixels of one channel. A thread makes OUTPUTS rows at once, from the same
// words. Rows of narrow windows are packed, LINES_PER_WORD to a word.
#include "median_window.cuh"

// The last plane of floats marks the NaNs.
constexpr int PLANES = BITS + is_float<T>;
constexpr int LINES = TILE_ROWS + HEIGHT - 1, SEGMENTS = (WIDTH + 31) / 32;
constexpr int WINDOW_LINES = HEIGHT + OUTPUTS - 1, GROUPS = (WINDOW_LINES + LINES_PER_WORD - 1) / LINES_PER_WORD;
constexpr int WORDS = DEPTH * GROUPS * SEGMENTS;

typedef u32 Plane[DEPTH][LINES][SEGMENTS + 1];

// Where a word of the windows lies.
struct Place {
    int slice, line, segment;
    INLINE Place(int word)
        : slice(word / (GROUPS * SEGMENTS)), line(word / SEGMENTS % GROUPS * LINES_PER_WORD), segment(word % SEGMENTS) {}
};

// One word of the windows whose first line is `top`.
INLINE u32 window_word(const Plane& plane, i32 top, Place place) {
    u32 lines[4];
#pragma unroll
    for (int i = 0; i < LINES_PER_WORD; ++i) {
        const u32* words = plane[place.slice][top + min(place.line + i, WINDOW_LINES - 1)] + place.segment;
        lines[i] = __funnelshift_r(words[0], words[1], threadIdx.x);
    }
    if (LINES_PER_WORD == 1) return lines[0];
    if (LINES_PER_WORD == 2) return __byte_perm(lines[0], lines[1], 0x5410);
    return __byte_perm(__byte_perm(lines[0], lines[1], 0x0040), __byte_perm(lines[2], lines[3], 0x0040), 0x5410);
}

// The bits of that word which belong to one output's window.
INLINE u32 members(int output, Place place) {
    const int columns = min(WIDTH - 32 * place.segment, 32);
    u32 mask = 0;
#pragma unroll
    for (int i = 0; i < LINES_PER_WORD; ++i) {
        if (u32(place.line + i - output) < HEIGHT) mask |= ~0u >> (32 - columns) << (i * 32 / LINES_PER_WORD);
    }
    return mask;
}

INLINE void find_medians(const Plane* planes, i32 top, Key (&medians)[OUTPUTS]) {
    u32 candidates[OUTPUTS][WORDS], ranks[OUTPUTS], nans[OUTPUTS] = {};
#pragma unroll
    for (int output = 0; output < OUTPUTS; ++output) {
        medians[output] = 0, ranks[output] = DEPTH * HEIGHT * WIDTH / 2;
#pragma unroll
        for (int word = 0; word < WORDS; ++word) {
            candidates[output][word] = members(output, word);
            if (is_float<T>) nans[output] |= candidates[output][word] & window_word(planes[PLANES - 1], top, word);
        }
    }
#pragma unroll 1
    for (int bit = BITS - 1; bit >= 0; --bit) {
        u32 words[WORDS];
#pragma unroll
        for (int word = 0; word < WORDS; ++word) words[word] = window_word(planes[bit], top, word);
#pragma unroll
        for (int output = 0; output < OUTPUTS; ++output) {
            u32 clear = 0;
#pragma unroll
            for (int word = 0; word < WORDS; ++word) clear += __popc(candidates[output][word] & ~words[word]);
            const bool is_set = ranks[output] >= clear;
            ranks[output] -= is_set ? clear : 0;
            medians[output] = 2 * medians[output] + is_set;
            const u32 flip = is_set ? 0 : ~0u;
#pragma unroll
            for (int word = 0; word < WORDS; ++word) candidates[output][word] &= words[word] ^ flip;
        }
    }
#pragma unroll
    for (int output = 0; output < OUTPUTS; ++output) medians[output] = nans[output] ? NAN_KEY : medians[output];
}

extern "C" __global__ void __launch_bounds__(32 * WARPS) median_bit_planes(const Median median) {
    __shared__ __align__(8) Plane planes[PLANES];
    await_earlier_launches();
    const Sheet sheet(median);
    const Region& region = median.region;
    const i32 lane = threadIdx.x, channel = blockIdx.x % CHANNELS;
    const i32 x = region.first_column + blockIdx.x / CHANNELS * 32 + lane;
    const i32 top = region.first_row + blockIdx.y * TILE_ROWS;
    const i32 height = min(TILE_ROWS, region.first_row + region.rows - top);
    const i32 lines = (height + OUTPUTS - 1) / OUTPUTS * OUTPUTS + HEIGHT - 1;

#pragma unroll 1
    for (int segment = 0; segment <= SEGMENTS; ++segment) {
        const Index column = sheet.column(x + 32 * segment - WIDTH / 2, channel);
#pragma unroll 2
        for (u32 index = threadIdx.y; index < DEPTH * lines; index += WARPS) {
            const i32 slice = index % DEPTH, line = index / DEPTH;
            const Key key = key_of(sheet.read(sheet.slice(slice), sheet.row(top + line - HEIGHT / 2), column));
#pragma unroll
            for (int plane = 0; plane < PLANES; ++plane) {
                const u32 word = __ballot_sync(~0u, plane < BITS ? key >> plane % BITS & 1 : key == NAN_KEY);
                if (lane == 0) planes[plane][slice][line][segment] = word;
            }
        }
    }
    __syncthreads();  // the planes are complete

    if (x >= region.first_column + region.columns) return;
#pragma unroll 1
    for (i32 y = threadIdx.y * OUTPUTS; y < height; y += WARPS * OUTPUTS) {
        Key medians[OUTPUTS];
        find_medians(planes, y, medians);
#pragma unroll
        for (int i = 0; i < OUTPUTS; ++i) {
            if (y + i < height) sheet.write(top + y + i, x * CHANNELS + channel, value_of<T>(medians[i]));
        }
    }
}
