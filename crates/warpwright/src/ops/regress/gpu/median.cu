// The exact median of the residuals' magnitudes, by radix selection. Magnitudes sort as their bits
// do, so three rounds of counting fix the 31 bits of both middle values.
#include "regress.cuh"

constexpr u32 INFINITE_BITS = 0x7f800000;

// The bits below those that a round decides, and the bits from which on earlier rounds have.
__device__ int low_bit(int round) { return 20 - 10 * round; }
__device__ int known_bit(int round) { return round == 0 ? 31 : low_bit(round - 1); }

extern "C" __global__ void __launch_bounds__(MEDIAN_THREADS)
regress_median_count(Slice slice, Planes<const u32> all_residuals, i64 count, int round, Robust* robusts) {
    await_earlier_launches();
    const Surface surface = slice.surface();
    Robust* robust = robusts + surface.number;
    if (robust->settled) return;
    const u32* residuals = &all_residuals.scratch_of(surface).at(0, 0);
    const Span chunks = slice.rows;
    __shared__ u32 counts[2][MEDIAN_BINS];
    for (int bin = threadIdx.x; bin < MEDIAN_BINS; bin += MEDIAN_THREADS) counts[0][bin] = counts[1][bin] = 0;
    __syncthreads();

    const int low = low_bit(round), known = known_bit(round);
    const u32 lower = round == 0 ? 0 : robust->prefix[0], upper = round == 0 ? 0 : robust->prefix[1];
    for (int chunk = chunks.start + blockIdx.x; chunk < chunks.end; chunk += gridDim.x) {
        const i64 first = (i64)chunk * (BATCH * MEDIAN_THREADS) + threadIdx.x;
        u32 batch[BATCH];
        UNROLL for (int i = 0; i < BATCH; i++)
            batch[i] = first + i * MEDIAN_THREADS < count ? residuals[first + i * MEDIAN_THREADS] : ~0u;
        UNROLL for (int i = 0; i < BATCH; i++) {
            const u32 bits = batch[i] & 0x7fffffff, prefix = bits >> known;
            if (bits <= INFINITE_BITS && (prefix == lower || prefix == upper))
                atomicAdd(&counts[prefix != lower][(bits - (prefix << known)) >> low], 1u);
        }
    }
    __syncthreads();

    for (int bin = threadIdx.x; bin < MEDIAN_BINS; bin += MEDIAN_THREADS) {
        UNROLL for (int middle = 0; middle < 2; middle++)
            if (counts[middle][bin]) atomicAdd(&robust->counts[middle][bin], (u64)counts[middle][bin]);
    }
}

// A block for each surface. Finds the bin of each middle value and clears the counts. After the last
// round it sets the next pass's limit and says whether pass `pass` left the surface settled.
extern "C" __global__ void __launch_bounds__(MEDIAN_THREADS)
regress_median_pick(Slice slice, int round, int pass, int stops_early, Robust* robusts) {
    await_earlier_launches();
    Robust* robust = robusts + slice.surface().number;
    if (robust->settled) return;
    constexpr int OWN = MEDIAN_BINS / MEDIAN_THREADS;
    __shared__ u64 totals[2][MEDIAN_THREADS];
    __shared__ u32 found[2];
    const bool apart = round > 0 && robust->prefix[0] != robust->prefix[1];
    u64 counts[2][OWN], rank[2];
    u32 prefix[2];
    UNROLL for (int middle = 0; middle < 2; middle++) {
        u64 total = 0;
        UNROLL for (int i = 0; i < OWN; i++)
            total += counts[middle][i] = robust->counts[middle && apart][threadIdx.x * OWN + i];
        totals[middle][threadIdx.x] = total;
        prefix[middle] = round == 0 ? 0 : robust->prefix[middle];
        rank[middle] = round == 0 ? 0 : robust->rank[middle];
        if (threadIdx.x == 0) found[middle] = 0;
    }
    UNROLL for (int i = 0; i < OWN; i++)
        robust->counts[0][threadIdx.x * OWN + i] = robust->counts[1][threadIdx.x * OWN + i] = 0;
    __syncthreads();

    UNROLL for (int middle = 0; middle < 2; middle++) {
        u64 below = 0, all = 0;
        for (int thread = 0; thread < MEDIAN_THREADS; thread++) {
            all += totals[middle][thread];
            if (thread < threadIdx.x) below = all;
        }
        if (round == 0) {
            rank[middle] = (all - 1 + middle) / 2;
            if (threadIdx.x == 0) robust->measured = all;
        }
        UNROLL for (int i = 0; i < OWN; below += counts[middle][i++]) {
            if (below <= rank[middle] && rank[middle] - below < counts[middle][i]) {
                found[middle] = prefix[middle] << (known_bit(round) - low_bit(round)) | threadIdx.x * OWN + i;
                robust->rank[middle] = rank[middle] - below;
                break;
            }
        }
    }
    __syncthreads();
    if (threadIdx.x != 0) return;

    robust->prefix[0] = found[0];
    robust->prefix[1] = found[1];
    if (low_bit(round) > 0) return;
    // Limits::new of cpu/robust.rs.
    const float lower = __uint_as_float(found[0]), upper = __uint_as_float(found[1]);
    const float resolution =
        fmaxf((float)FIT_RESOLUTION * __uint_as_float(robust->largest_fit), (float)HEIGHT_RESOLUTION);
    const float limit = fmaxf((float)(LIMIT_PER_MEDIAN / 2) * (lower + upper), resolution);
    robust->inverse_limit = 1 / limit;
    robust->least_move = fmaxf((float)LEAST_MOVE * limit, resolution);
    const bool still = pass > 0 && robust->moved <= robust->measured / POINTS_PER_MOVE;
    robust->settled = stops_early && (upper == 0 || still);
    robust->moved = robust->largest_fit = 0;
}
