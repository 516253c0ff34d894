// Correct kernels that tempt a false alarm. `data` starts as zeros, and `fresh` as uninitialised.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cstdio>
namespace cg = cooperative_groups;

#define KERNEL(name) extern "C" __global__ void name(int* data, int* fresh)
#define T threadIdx.x
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

// Each block waits for the running total of the one after it, which has not even started.
KERNEL(chain_of_blocks) {
    __shared__ int before;
    volatile int* ready = data + 64;
    if (T == 0) {
        const bool last = blockIdx.x == gridDim.x - 1;
        while (!last && !ready[blockIdx.x + 1]) {}
        __threadfence();
        before = last ? 0 : data[blockIdx.x + 1];
        data[blockIdx.x] = before + 1;
        __threadfence();
        ready[blockIdx.x] = 1;
    }
    __syncthreads();
    fresh[ID] = before;
}

KERNEL(whole_blocks_poll) {
    __shared__ int turn;
    do {
        __syncthreads();
        if (T == 0) turn = atomicAdd(data, 0);
        __syncthreads();
    } while (turn != gridDim.x - 1 - blockIdx.x);
    if (T == 0) atomicAdd(data, 1);
}

KERNEL(grid_barrier) {
    fresh[ID] = ID;
    cg::this_grid().sync();
    const int other = fresh[gridDim.x * blockDim.x - 1 - ID];
    cg::this_grid().sync();
    fresh[ID] = 0;
    data[ID] = other;
}

KERNEL(tile_sums) {
    __shared__ int partial[64];
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    int sum = T;
    for (int step = 4; step > 0; step /= 2) {
        partial[T] = sum;
        tile.sync();
        sum += partial[T ^ step];
        tile.sync();
    }
    data[T] = sum + tile.shfl(T, 7);
}

KERNEL(tiles_of_two_warps) {
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    data[T] = cg::reduce(tile, int(T), cg::plus<int>());
}

KERNEL(flag_in_shared_memory) {
    __shared__ volatile int ready, value;
    if (T == 0) ready = 0;
    __syncthreads();
    if (T == blockDim.x - 1) {
        value = 7;
        __threadfence_block();
        ready = 1;
    } else if (T < 31) {
        while (!ready) {}
        __threadfence_block();
        data[T] = value;
    }
}

KERNEL(shuffles_in_both_arms) {
    int other;
    if (T % 2) other = __shfl_xor_sync(~0u, T * 2, 1);
    else other = -__shfl_xor_sync(~0u, T * 3, 1);
    data[T] = other;
}

KERNEL(read_shuffle_write) {
    __shared__ int values[32];
    values[T] = T;
    __syncwarp();
    int sum = values[T];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (T == 31) values[0] = sum;
    __syncwarp();
    data[T] = values[0];
}

KERNEL(lanes_meet_again) {
    int steps = 0;
    for (unsigned n = T + 1; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
    data[T] = __popc(__activemask()) + 100 * steps;
}

KERNEL(producer_and_consumer) {
    __shared__ int slot[32];
    for (int round = 0; round < 3; ++round) {
        if (T < 32) {
            if (round > 0) asm volatile("bar.sync 2, 64;" ::: "memory");
            slot[T] = T + round;
            asm volatile("bar.arrive 1, 64;" ::: "memory");
        } else if (T < 64) {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            data[T - 32] += slot[63 - T];
            if (round < 2) asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
}

KERNEL(swap_loop) {
    int seen = *data, assumed;
    do {
        assumed = seen;
        seen = atomicCAS(data, assumed, assumed + 3);
    } while (seen != assumed);
}

KERNEL(test_before_maximum) {
    const int value = ID * 37 % 101;
    if (value > *data) atomicMax(data, value);
}

struct Padded {
    char tag;
    int flags : 3;
    double value;
};

__device__ __noinline__ Padded relay(Padded record) { return record; }

KERNEL(padding_is_only_copied) {
    __shared__ Padded records[32];
    records[T].tag = T;
    records[T].flags = 2;
    records[T].value = 0.5 * T;
    __syncthreads();
    const Padded record = relay(records[31 - T]);
    reinterpret_cast<Padded*>(fresh)[T] = record;
    data[T] = record.tag + record.flags + int(record.value * 2);
}

KERNEL(unused_halo) {
    __shared__ float tile[34], sums[32];
    tile[T + 1] = T;
    __syncthreads();
    sums[T] = tile[T] + tile[T + 2];
    __syncthreads();
    const float sum = sums[T];
    data[T] = T > 0 && T < 31 ? sum : 0;
}

__device__ void fibonacci(int n, int* out) {
    int parts[2] = {n, 0};
    if (n > 1) fibonacci(n - 1, parts), fibonacci(n - 2, parts + 1);
    *out = parts[0] + parts[1];
}

struct Shape {
    __device__ virtual int area(int side) const = 0;
};
struct Square : Shape {
    __device__ int area(int side) const override { return side * side; }
};
struct Triangle : Shape {
    __device__ int area(int side) const override { return side * side / 2; }
};

KERNEL(recursion_and_virtual_calls) {
    const Square square;
    const Triangle triangle;
    const Shape* shapes[] = {&square, &triangle};
    int side;
    fibonacci(T % 10, &side);
    data[T] = shapes[T % 2]->area(side);
}

struct Record {
    int head[3], tail[5];
};

// Pointers into the middle and to the end of local variables.
KERNEL(local_pointers) {
    int values[6], sum = 0;
    Record record;
    for (int* p = values; p != values + 6; ++p) *p = T;
    for (int* p = values + 6; p != &values[2];) sum += *--p;
    int* tail = record.tail;
    record.head[2] = 5;
    tail[4] = 1;
    data[T] = sum + reinterpret_cast<int*>(&record)[2 + 5 * (T % 2)];
}

KERNEL(library_maths) {
    const float x = T + 0.5f;
    float* results = reinterpret_cast<float*>(data) + 4 * T;
    results[0] = sinf(x * 1e6f), results[1] = powf(x, 1.5f), results[2] = exp(double(x)), results[3] = atan2f(x, 3);
}

__device__ const char* kNames[] = {"even", "odd"};
KERNEL(print) {
    printf("%d %5s|%-6.2f|%#llx %c 100%% %*hhu\n", -int(T), kNames[T % 2], T + 0.125, 1ull << 40, 'a' + T, 3, 258);
}

KERNEL(recurse_for_ages) { fibonacci(60, data + T); }
KERNEL(copy) { fresh[ID] = data[ID]; }
KERNEL(count_forever) { for (;;) data[ID] += 1 + (clock() < 0), __threadfence_block(); }
