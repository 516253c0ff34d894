// Pillow's pass along x for pixels of up to four u8 CHANNELS. A block copies its part of some rows to shared memory,
// as quads: four pixels with a word for each channel. SHARERS neighbouring lanes then make one output column. Each
// keeps the weights of its QUADS in registers, cut into three bytes, so that `dp4a` takes four taps at a time.
#include "resize_axis.cuh"
#include "words.cuh"

constexpr int WEIGHT_BYTES = 3;
// A thread copies runs of PIXELS, and loads AHEAD of them before it stores any.
constexpr int RUN_BYTES = PIXELS * CHANNELS;
typedef Words<u8, RUN_BYTES> Run;

struct alignas(widest(4 * CHANNELS)) Quad { u32 channels[CHANNELS]; };

template <bool SIGNED_WEIGHTS> INLINE i32 add_four_products(i32 sum, u32 values, u32 weights) {
#if __CUDA_ARCH__ >= 610
    if constexpr (SIGNED_WEIGHTS) asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(values), "r"(weights));
    else asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(values), "r"(weights));
#else
    for (int shift = 0; shift < 32; shift += 8) {
        const i32 weight = SIGNED_WEIGHTS ? i32(weights << (24 - shift)) >> 24 : i32(u8(weights >> shift));
        sum += u8(values >> shift) * weight;
    }
#endif
    return sum;
}

// Byte `which` of each of the four items, of SIZE bytes, in `words`.
template <int SIZE> INLINE u32 bytes_of(const u32* words, int which) {
    u32 picked = words[0];
#pragma unroll
    for (int word = 1; word < SIZE; ++word) {
        u32 selector = 0;
#pragma unroll
        for (int item = 0; item < 4; ++item) {
            const int byte = item * SIZE + which;
            selector |= (byte / 4 == word ? 4 + byte % 4 : word == 1 ? byte % 4 : item) << 4 * item;
        }
        picked = __byte_perm(picked, words[word], selector);
    }
    return picked;
}

// The run at `first` in a row of `length` bytes. Past the end it is zero.
INLINE Run load_run(const u8* row, i32 first, i32 length) {
    constexpr int SLACK = Run::shifts<ROW_ALIGNMENT> ? Run::SLACK : 0;
    Run run = {};
    if (first >= SLACK && first + RUN_BYTES + SLACK <= length) {
        run.load<ROW_ALIGNMENT>(reinterpret_cast<const char*>(row + first));
    } else if (first < length) {
#pragma unroll
        for (int i = 0; i < RUN_BYTES; ++i) {
            if (first + i < length) run.words[i / 4] |= u32(row[first + i]) << i % 4 * 8;
        }
    }
    return run;
}

// The blocks of all rows follow each other in x. A row takes `runs` of shared memory, and `reciprocal` is of that
// number, in units of 2^-32 and rounded up.
extern "C" __global__ void __launch_bounds__(THREADS) resize_bytes(
    Image input, Image output, Axis along_x, u32 planes, u32 blocks_in_row, i32 most_rows, u32 runs, u32 reciprocal
) {
    extern __shared__ uint4 staged[];
    await_earlier_launches();
    const i32 image = planes == 1 ? blockIdx.z : blockIdx.z / planes, plane = blockIdx.z - image * planes;
    const i32 top = blockIdx.x / blocks_in_row * most_rows, rows = min(most_rows, output.height - top);
    const i32 left = blockIdx.x % blocks_in_row * (THREADS / SHARERS), x = left + threadIdx.x / SHARERS;
    const i32 first_pixel = u32(along_x.taps(left).first) / PIXELS * PIXELS;
    Axis::Taps taps = along_x.taps(min(x, output.width - 1));
    const u8* const first_row = input.row<u8>(image, plane, top);

#pragma unroll 1
    for (u32 done = threadIdx.x; done < rows * runs; done += AHEAD * THREADS) {
        Run loaded[AHEAD];
#pragma unroll
        for (int i = 0; i < AHEAD; ++i) {
            const u32 index = done + i * THREADS, row = __umulhi(index, reciprocal);
            if (index >= rows * runs) break;
            const i32 first = first_pixel * CHANNELS + (index - row * runs) * RUN_BYTES;
            loaded[i] = load_run(first_row + row * input.row_pitch, first, input.width * CHANNELS);
        }
#pragma unroll
        for (int i = 0; i < AHEAD; ++i) {
            if (done + i * THREADS >= rows * runs) break;
            Run quads;
#pragma unroll
            for (int word = 0; word < Run::COUNT; ++word) {
                quads.words[word] = bytes_of<CHANNELS>(loaded[i].words + word - word % CHANNELS, word % CHANNELS);
            }
            quads.store(reinterpret_cast<char*>(staged) + done * RUN_BYTES + i * THREADS * RUN_BYTES);
        }
    }

    const i32 first_quad = u32(taps.first) / 4 + threadIdx.x % SHARERS * QUADS, first_tap = 4 * first_quad - taps.first;
    taps.advance(first_tap);
    u32 weights[QUADS][WEIGHT_BYTES];
#pragma unroll
    for (int quad = 0; quad < QUADS; ++quad) {
        u32 whole[4];
#pragma unroll
        for (int i = 0; i < 4; ++i, taps.advance()) {
            whole[i] = u32(first_tap + 4 * quad + i) < u32(taps.count) ? taps.weight() : 0;
        }
        const u32 low[] = {__byte_perm(whole[0], whole[1], 0x5410), __byte_perm(whole[2], whole[3], 0x5410)};
        const u32 high[] = {__byte_perm(whole[0], whole[1], 0x7632), __byte_perm(whole[2], whole[3], 0x7632)};
        weights[quad][0] = bytes_of<2>(low, 0), weights[quad][1] = bytes_of<2>(low, 1);
        weights[quad][2] = bytes_of<2>(high, 0);
    }
    __syncthreads();

    const Quad* from = reinterpret_cast<const Quad*>(staged) + (first_quad - first_pixel / 4);
    u8* to = output.row<u8>(image, plane, top) + x * CHANNELS;
    const bool stores = threadIdx.x % SHARERS == 0 && x < output.width;
#pragma unroll 2
    for (i32 row = 0; row < rows; ++row, from += runs * (PIXELS / 4), to += output.row_pitch) {
        i32 sums[CHANNELS][WEIGHT_BYTES] = {};
#pragma unroll
        for (int channel = 0; channel < CHANNELS; ++channel) sums[channel][0] = stores ? empty_sum() : 0;
#pragma unroll
        for (int quad = 0; quad < QUADS; ++quad) {
            const Quad values = from[quad];
#pragma unroll
            for (int channel = 0; channel < CHANNELS; ++channel) {
                i32 (&sum)[WEIGHT_BYTES] = sums[channel];
                sum[0] = add_four_products<false>(sum[0], values.channels[channel], weights[quad][0]);
                sum[1] = add_four_products<false>(sum[1], values.channels[channel], weights[quad][1]);
                sum[2] = add_four_products<true>(sum[2], values.channels[channel], weights[quad][2]);
            }
        }
#pragma unroll
        for (int channel = 0; channel < CHANNELS; ++channel) {
            u32 sum = u32(sums[channel][0]) + (u32(sums[channel][1]) << 8) + (u32(sums[channel][2]) << 16);
#pragma unroll
            for (int lanes = SHARERS / 2; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
            if (stores) to[channel] = byte_of(sum);
        }
    }
}
