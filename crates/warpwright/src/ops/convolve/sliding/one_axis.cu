// A window of any length along y or x. One launch stores the totals of the blocks, and the next makes the groups.
// A thread has one block or group of one line.
#include "sliding_sums.cuh"

struct Pass {
    Image input, output;
    Region region;
    Rows rows;
    i32 channels, planes, blocks;
    Window<TAPS> window;
    Real outside;
    // For each plane, `blocks` totals of each line. The first is that of the block with the first group's number.
    Real* totals;
};

// Neighbouring threads take neighbouring values down the columns, and neighbouring groups along the rows.
struct Place {
    i32 first_output, outputs, group;
    bool exists;
    Line line;
    char* target;
    i64 target_pitch;
    Real* totals;
    i64 totals_pitch;

    INLINE Place(const Pass& pass, i32 groups) {
        const Region& region = pass.region;
        const i32 image = region.first_image + blockIdx.z / pass.planes, plane = blockIdx.z % pass.planes;
        const i64 index = i64(blockIdx.x) * blockDim.x + threadIdx.x;
        const i64 lines = i64(DOWN ? region.columns : region.rows) * pass.channels;
        const i64 own = DOWN ? index : i64(blockIdx.y) * pass.channels + index % pass.channels;
        const i32 number = DOWN ? blockIdx.y : index / pass.channels;
        first_output = DOWN ? region.first_row : region.first_column;
        outputs = DOWN ? region.rows : region.columns;
        group = first_output / GROUP + number;
        exists = own < lines && number < groups;

        const i32 y = DOWN ? 0 : region.first_row + blockIdx.y;
        const i64 value = DOWN ? i64(region.first_column) * pass.channels + index : index % pass.channels;
        line = {pass.input.row<char>(image, plane, y) + value * sizeof(IN),
                DOWN ? pass.input.row_pitch : i64(pass.channels * sizeof(IN)),
                DOWN ? pass.input.height : pass.input.width,
                pass.rows, first_output - pass.rows.before, false, pass.outside};
        target = pass.output.row<char>(image, plane, y) + value * sizeof(OUT);
        target_pitch = DOWN ? pass.output.row_pitch : i64(pass.channels * sizeof(OUT));
        totals_pitch = DOWN ? lines : 1;
        totals = pass.totals + blockIdx.z * lines * pass.blocks + (DOWN ? own : own * pass.blocks) + number * totals_pitch;
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) sliding_totals(const Pass pass) {
    const Place place(pass, pass.blocks);
    if (!place.exists) return;
    Real block[GROUP], prefixes[GROUP];
    place.line.load<GROUP>(place.group * GROUP + Window<TAPS>::OFFSET, block);
    *place.totals = pass.window.prefixes(block, prefixes);
}

extern "C" __global__ void __launch_bounds__(THREADS) sliding_groups(const Pass pass) {
    const Place place(pass, pass.blocks - Window<TAPS>::BLOCKS + 1);
    if (!place.exists) return;
    const i32 start = place.group * GROUP;
    Real last[GROUP], near[2 * GROUP], sums[GROUP];
    place.line.load<GROUP>(start + TAPS, last);
    place.line.load<GROUP + Window<TAPS>::OFFSET>(start, near);
    pass.window.prefixes(last, sums);
    const auto total = [&](i32 i) { return place.totals[(1 + i) * place.totals_pitch]; };
    pass.window.finish(pass.window.extended(Window<TAPS>::middle(total), near + GROUP), near, sums);
#pragma unroll
    for (int i = 0; i < GROUP; ++i) {
        OUT* const to = reinterpret_cast<OUT*>(place.target + (start + i) * place.target_pitch);
        if (u32(start + i - place.first_output) < u32(place.outputs)) *to = pass.window.result(sums[i]);
    }
}
