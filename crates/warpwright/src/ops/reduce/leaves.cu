// A block reduces one slice of one leaf, in the order that `tree.rs` lays down. Further macros:
// SIDE_BY_SIDE (as in `Tree`), PLANAR, and BATCH and BLOCKS (as in `Depth`).
#include "cursor.cuh"
#include "lane.cuh"
#include "last_block.cuh"

constexpr int TWIGS = 8, SLICE = 32 * OWNED, SLICES = (LANES + SLICE - 1) / SLICE;

struct Plan {
    Image input, partials;
    Region region;
    i64 plane_values;
    // Where to merge all leaves to, if this launch makes them all.
    char* results;
    u32* finished;
    i32 row_values, planes, lines, leaves_across, first_job, per_channel;
};

// Sums a thread's lanes downwards. The first of them starts at `index` in its plane.
INLINE void reduce_twig(const Plan& plan, i32 image, i32 plane, i64 index, i32 first_lane, i64 first_index,
                        Record* records) {
    const i32 owned = LANES % SLICE ? min(max(LANES - first_lane, 0), OWNED) : OWNED;
    const i32 left = min(max(plan.plane_values - index, 0ll), i64(plan.lines * LANES - first_lane));
    const auto lines_of = [&](i32 lane) { return lane < owned ? i32(u32(left - lane + LANES - 1) / LANES) : 0; };
    const i32 full_lines = lines_of(max(owned - 1, 0)), lines = lines_of(0);
    Cursor cursor(plan.input.row<T>(image, plane, 0), plan.input.row_pitch, plan.row_values, index, left);
    Lane lanes[OWNED];
    const auto see = [&](const Four& four, i32 line, i32 count) {
#pragma unroll
        for (int i = 0; i < OWNED; ++i) {
            if (i < count) lanes[i].see(four[i], line);
        }
    };
    const auto begin = [&](const Four& four) {
#pragma unroll
        for (int i = 0; i < OWNED; ++i) lanes[i].begin(four[i]);
    };

    i32 line = 0;
    for (; line + BATCH <= full_lines; line += BATCH) {
        Loaded batch[BATCH];
        cursor.load(batch, LANES % OWNED ? owned : OWNED);
        if (line == 0) begin(batch[0].values());
#pragma unroll
        for (int i = 0; i < BATCH; ++i) see(batch[i].values(), line + i, OWNED);
    }
#pragma unroll 1
    for (; line < lines; ++line, cursor.advance()) {
        const i32 count = min(owned, left - line * LANES);
        const Four four = cursor.gather(count);
        if (line == 0) begin(four);
        see(four, line, count);
    }
#pragma unroll
    for (int i = 0; i < OWNED; ++i) {
        records[i] = lanes[i].template record<Record>(lines_of(i), {first_index + index + i, LANES});
    }
}

typedef Records<TWIGS / 2 * SLICE> Shared;

// Gives each of the first SLICE threads one lane, merged over the twigs: in pairs, and then in order.
INLINE Record merge_twigs(Shared& shared, const Record* records) {
    const int thread = threadIdx.x, twig = thread / 32;
    // Lanes lie a thread apart, which spreads them over the banks.
    const auto own = [&](int lane) -> Record& { return shared[twig / 2 * SLICE + lane * 32 + thread % 32]; };
#pragma unroll
    for (int i = 0; i < OWNED; ++i) {
        if (twig % 2 == 1) own(i) = records[i];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < OWNED; ++i) {
        if (twig % 2 == 0) own(i) = records[i].merge(own(i));
    }
    __syncthreads();
    Record lane{};
    if (thread < SLICE) {
        const auto pair = [&](int number) { return shared[number * SLICE + thread % OWNED * 32 + thread / OWNED]; };
        lane = pair(0).merge(pair(1)).merge(pair(2)).merge(pair(3));
    }
    __syncthreads();  // before the records are overwritten
    return lane;
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) reduce_leaves(const Plan plan) {
    __shared__ Shared shared;
    await_earlier_launches();
    const Region& region = plan.region;
    const u32 job = plan.first_job + blockIdx.x, group = job / SLICES, first_lane = job % SLICES * SLICE;
    const i32 image = region.first_image + blockIdx.z, row = region.first_row + blockIdx.y;
    const u32 planes = PLANAR ? plan.planes : 1, plane = group % planes;
    const i64 twig = (i64(row) * plan.leaves_across + group / planes) * TWIGS + threadIdx.x / 32;
    const i32 lane = first_lane + threadIdx.x % 32 * OWNED;
    const i64 first_index = plan.plane_values * (plan.per_channel ? image : i64(image) * planes + plane);

    Record records[OWNED];
    reduce_twig(plan, image, plane, twig * plan.lines * LANES + lane, lane, first_index, records);
    Record leaf = merge_twigs(shared, records);
    if constexpr (SLICES == 1) leaf = halve<LANES, SIDE_BY_SIDE>(shared, leaf);

    const i32 column = group * SIDE_BY_SIDE + first_lane + threadIdx.x;
    if (threadIdx.x < min(SLICE, SIDE_BY_SIDE - first_lane) && u32(column - region.first_column) < region.columns) {
        plan.partials.row<Record>(image, 0, row)[column] = leaf.centred().tidied();
    }
    if (plan.results == nullptr) return;
    if constexpr (SIDE_BY_SIDE > 1) __syncthreads();
    if (!is_last_block(plan.finished)) return;

    const i32 results = plan.per_channel ? planes * SIDE_BY_SIDE : 1;
    const i64 count = i64(region.images) * region.rows * (region.columns / results);
    for (i32 result = 0; result < results; ++result) {
        if (result > 0) __syncthreads();
        const Record* leaves = plan.partials.row<Record>(0, 0, 0) + result;
        merge_leaves(shared, leaves, count, results, plan.results + result * sizeof(Record));
    }
}
