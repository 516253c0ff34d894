// Both axes in one kernel. A block walks down a strip of one channel, a group of rows at a time.
//
// Each thread sums a column into shared memory, and keeps the totals of its latest blocks in registers. Then it takes
// one block of one of those lines, and the group of outputs whose last block that is.
#include "sliding_sums.cuh"

typedef Window<TAPS_Y> Down;
typedef Window<TAPS_X> Across;

// Lines start so far before the strip's first place that their blocks are aligned.
constexpr int LEAD = (GROUP - Across::OFFSET) % GROUP;
constexpr int LINE_BLOCKS = THREADS / GROUP, WIDTH = STRIP_GROUPS * GROUP;
// In a line, the last block of the first group.
constexpr int FIRST_LAST = LINE_BLOCKS - STRIP_GROUPS;

// Whether registers hold all of a column's inputs for a group, so that they can be in flight together.
constexpr bool LOADS_AT_ONCE = Down::OFFSET + Down::BLOCKS <= 11;

// The padding keeps the threads of neighbouring lines in different banks.
struct alignas(16) Lines { Real values[GROUP][THREADS + 16 / sizeof(Real)]; };
struct alignas(16) Block { Real values[GROUP]; };

INLINE void sum_across(const Across& across, Lines& lines) {
    __shared__ Real totals[LINE_BLOCKS][GROUP];
    const i32 line = threadIdx.x % GROUP, own = threadIdx.x / GROUP, group = own - FIRST_LAST;
    Block* const blocks = reinterpret_cast<Block*>(lines.values[line]);
    Block sums;
    if constexpr (Across::BLOCKS > 0) {
        const Block last = blocks[own];
        totals[own][line] = across.prefixes(last.values, sums.values);
        __syncthreads();  // the totals are complete
    }
    if (group >= 0) {
        Real near[2 * GROUP];
#pragma unroll
        for (int i = 0; i < (LEAD ? 2 : 1); ++i) {
            const Block block = blocks[group + i];
#pragma unroll
            for (int j = 0; j < GROUP; ++j) near[i * GROUP + j] = block.values[j];
        }
        if constexpr (Across::BLOCKS > 0) {
            const auto total = [&](i32 i) { return totals[own - Across::BLOCKS + 1 + i][line]; };
            across.finish(across.extended(Across::middle(total), near + LEAD + GROUP), near + LEAD, sums.values);
        } else {
            across.short_sums(near + LEAD, sums.values);
        }
    }
    __syncthreads();  // the lines have been read
    if (group >= 0) blocks[group] = sums;
    __syncthreads();  // the results are complete
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) sliding_tiled(
    Image input, Image output, Region region, Rows rows, i32 before_x, i32 block_groups, i32 channels, i32 planes,
    Down down, Across across, Real outside) {
    __shared__ Lines lines;
    await_earlier_launches();
    const i32 thread = threadIdx.x, channel = blockIdx.x % channels;
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 left = region.first_column / GROUP * GROUP + blockIdx.x / channels * WIDTH;
    const i32 first_group = region.first_row / GROUP + blockIdx.y * block_groups;
    const i32 bottom = min(region.first_row + region.rows, (first_group + block_groups) * GROUP);

    const i32 x = left + thread - LEAD - before_x;
    const IN* origin = input.row<IN>(image, plane, 0) + i64(resolve(rows.border, x, input.width)) * channels + channel;
    const Line column{reinterpret_cast<const char*>(origin), input.row_pitch, input.height, rows,
                      region.first_row - rows.before, u32(x) >= u32(input.width), outside};
    const bool stores = thread < WIDTH && u32(left + thread - region.first_column) < u32(region.columns);
    char* const target = output.row<char>(image, plane, 0) + (i64(left + thread) * channels + channel) * sizeof(OUT);

    Real totals[Down::BLOCKS + 1] = {}, sums[GROUP];
    // The first turns only gather the totals of the first group's middle.
#pragma unroll 1
    for (i32 top = (first_group - max(Down::BLOCKS - 1, 0)) * GROUP; top < bottom; top += GROUP) {
        const bool is_wanted = top >= first_group * GROUP;
        Real last[GROUP], near[2 * GROUP];
        if constexpr (Down::BLOCKS > 0) {
            column.load<GROUP>(top + TAPS_Y, last);
            if (LOADS_AT_ONCE && is_wanted) column.load<GROUP + Down::OFFSET>(top, near);
            if constexpr (!LOADS_AT_ONCE && Down::OFFSET > 0) column.load<Down::OFFSET>(top + GROUP, near + GROUP);
#pragma unroll
            for (int i = 0; i < Down::BLOCKS - 1; ++i) totals[i] = totals[i + 1];
            totals[Down::BLOCKS - 1] = down.prefixes(last, sums);
            if (!is_wanted) continue;
            const Real middle = down.extended(Down::middle([&](i32 i) { return totals[i]; }), near + GROUP);
            if (!LOADS_AT_ONCE) column.load<GROUP>(top, near);
            down.finish(middle, near, sums);
        } else {
            column.load<GROUP + TAPS_Y - 1>(top, near);
            down.short_sums(near, sums);
        }

        // Until the next barrier, each thread touches only its own column.
#pragma unroll
        for (int i = 0; i < GROUP; ++i) lines.values[i][thread] = sums[i];
        __syncthreads();  // the lines are complete
        sum_across(across, lines);
        if (!stores) continue;
        char* address = target + top * output.row_pitch;
#pragma unroll
        for (int i = 0; i < GROUP; ++i, step(address, output.row_pitch)) {
            if (top + i >= region.first_row && top + i < bottom) *reinterpret_cast<OUT*>(address) = across.result(lines.values[i][thread]);
        }
    }
}
