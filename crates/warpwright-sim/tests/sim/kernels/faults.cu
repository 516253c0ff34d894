// Each kernel has one fault, which `mend` removes. Lines that a finding must name end in `// here`.
// `data` is 4096 initialised zeros, and `fresh` 4096 words that nothing has written.
#include <cassert>
#include <cstdio>
#include <cuda_awbarrier_primitives.h>

#define KERNEL(name) extern "C" __global__ void name(int* data, int* fresh, int mend)
#define T threadIdx.x
constexpr unsigned kAll = 0xffffffffu;

KERNEL(past_the_end) {
    data[4064 + T + !mend] = 1;  // here
}

KERNEL(before_the_start) {
    fresh[T] = data[int(T) - !mend];  // here
}

KERNEL(into_the_next_shared_array) {
    __shared__ int first[32], second[32];
    second[T] = T;
    first[T + !mend] = T;  // here
    __syncthreads();
    data[T] = first[1] + second[31 - T];
}

KERNEL(past_dynamic_shared) {
    extern __shared__ int dynamic[];
    dynamic[32 + T + !mend] = T;  // here
    __syncthreads();
    data[T] = dynamic[40];
}

KERNEL(into_the_next_local_array) {
    int first[4], second[4], third[4];
    for (int i = 0; i < 4; ++i) first[i] = second[i] = third[i] = i;
    second[data[0] + 3 + !mend] = 7;  // here
    fresh[T] = first[T % 4] + second[T % 4] + third[T % 4];
}

__constant__ int kTable[32];
KERNEL(past_a_constant) {
    data[T] = kTable[T + !mend];  // here
}

KERNEL(misaligned_vector) {
    fresh[T] = reinterpret_cast<volatile long long*>(data + 1 + mend)[T];  // here
}

KERNEL(null_pointer) {
    int* pointer = reinterpret_cast<int*>(reinterpret_cast<size_t>(data) * mend);
    pointer[T] = 1;  // here
}

KERNEL(freed_heap_block) {
    int* block = static_cast<int*>(malloc(8));
    block[0] = T;
    if (!mend) free(block);
    data[T] = block[0];  // here
}

KERNEL(missing_barrier) {
    __shared__ int tile[64];
    tile[T] = 0;
    __syncthreads();
    tile[T] = T;  // here
    if (mend) __syncthreads();
    data[T] = tile[63 - T];  // here
}

KERNEL(missing_second_barrier) {
    __shared__ int tile[64];
    tile[T] = T;
    __syncthreads();
    data[T] = tile[(T + 32) % 64];  // here
    if (mend) __syncthreads();
    if (T >= 32) tile[T] = 0;  // here
}

KERNEL(arrival_without_wait) {
    __shared__ int tile[64];
    __shared__ __mbarrier_t barrier;
    tile[T] = 0;
    if (T == 0) __mbarrier_init(&barrier, 64);
    __syncthreads();
    tile[T] = T;  // here
    const __mbarrier_token_t token = __mbarrier_arrive(&barrier);
    while (mend && !__mbarrier_test_wait(&barrier, token)) {}
    data[T] = tile[63 - T];  // here
}

KERNEL(missing_syncwarp) {
    __shared__ volatile int tile[32];
    tile[T] = T;  // here
    if (mend) __syncwarp();
    data[T] = tile[T ^ 1];  // here
}

KERNEL(syncwarp_of_the_wrong_half) {
    __shared__ int tile[32];
    tile[T] = T;  // here
    __syncwarp(T < 16 ? 0xffffu : 0xffff0000u);
    data[T] = tile[T ^ (mend ? 1 : 16)];  // here
}

KERNEL(first_reader_writes) {
    const int seen = data[0];  // here
    if (mend) __syncthreads();
    if (T == 0) data[0] = seen + 1;  // here
    fresh[T] = seen;
}

KERNEL(neighbouring_bytes) {
    char* bytes = reinterpret_cast<char*>(data);
    bytes[blockIdx.x * (31 + mend) + T] = T + 1;  // here
}

KERNEL(lost_update) {
    if (mend) atomicAdd(data, 1);
    else if (T == 0) *data += 1;  // here
}

KERNEL(lost_volatile_update) {
    volatile int* total = data;
    if (mend) atomicAdd(data, 1);
    else if (T == 0) *total += 1;  // here
}

KERNEL(volatile_is_no_barrier) {
    __shared__ volatile int tile[64];
    tile[T] = 0;
    __syncthreads();
    tile[T] = T;  // here
    if (mend) __syncthreads();
    data[T] = tile[63 - T];  // here
}

KERNEL(counter_started_without_barrier) {
    __shared__ int total;
    if (T == 0) total = 0;  // here
    if (mend) __syncthreads();
    atomicAdd(&total, T);  // here
    __syncthreads();
    data[T] = total;
}

KERNEL(counter_started_by_one_block) {
    if (!mend && blockIdx.x + T == 0) *data = 0;  // here
    __syncthreads();
    atomicAdd(data, 1);  // here
}

KERNEL(block_scoped_atomic) {
    if (mend) atomicAdd(data, 1);
    else atomicAdd_block(data, 1);  // here
}

__device__ void lastBlockSums(int* data, int* partials, bool fenceBlock, bool fenceDevice) {
    __shared__ bool last;
    partials[blockIdx.x * blockDim.x + T] = T;  // here
    if (fenceBlock) __threadfence_block();
    if (fenceDevice) __threadfence();
    __syncthreads();
    if (T == 0) last = atomicAdd(data, 1) == gridDim.x - 1;
    __syncthreads();
    if (!last) return;
    __threadfence();
    for (int i = 0; i < gridDim.x; ++i) data[1 + T] += partials[i * blockDim.x + T];  // here
    if (T == 0) *data = 0;
}

KERNEL(last_block_without_fence) { lastBlockSums(data, fresh, false, mend); }
KERNEL(last_block_with_block_fence) { lastBlockSums(data, fresh, true, mend); }

KERNEL(lock_without_fence) {
    while (atomicCAS(data, 0, 1) != 0) {}
    __threadfence();
    data[1] += 1;  // here
    if (mend) __threadfence();
    atomicExch(data, 0);
}

KERNEL(store_after_the_fence) {
    volatile int* flag = data;
    if (T != 0) return;
    if (blockIdx.x == 0) {
        while (*flag == 0) {}
        __threadfence();
        data[2] = data[1];  // here
    } else if (blockIdx.x == 3) {
        __threadfence();
        data[1] = 5;  // here
        if (mend) __threadfence();
        *flag = 1;
    }
}

KERNEL(same_value_stores) {
    if (!mend || T + blockIdx.x == 0) *data = 1;  // here
}

KERNEL(branch_on_fresh_memory) {
    const int value = (mend ? data : fresh)[T];  // here
    if (value == 12345) printf("found");
}

KERNEL(index_from_fresh_memory) {
    const int index = (mend ? data : fresh)[T] & 31;  // here
    data[64 + T] = data[index];
}

KERNEL(sum_through_shared) {
    __shared__ float tile[32], doubled[32];
    if (mend || T != 5) tile[T] = T;
    __syncthreads();
    doubled[T] = 2 * tile[T];  // here
    __syncthreads();
    fresh[T] = doubled[31 - T];
}

KERNEL(atomic_on_fresh_memory) {
    atomicAdd(mend ? data : fresh, 1);  // here
}

KERNEL(unwritten_variable) {
    int value;
    if (mend || T < 16) value = T;
    data[T] = value + 1;  // here
}

KERNEL(unwritten_local_element) {
    int values[4];
    for (int i = 0; i < 3 + mend; ++i) values[i] = i;
    data[T] = 3 * values[T % 4];  // here
}

KERNEL(padding_with_a_weight) {
    reinterpret_cast<short*>(fresh)[2 * T] = T;
    __syncthreads();
    const int word = fresh[31 - T];  // here
    data[T] = __dp4a(word, mend ? 0x0101 : 0x010101, 0) + (word & 0xff);
}

KERNEL(copy_not_awaited) {
    __shared__ int tile[32];
    const unsigned to = __cvta_generic_to_shared(tile + T);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(data + T) : "memory");  // here
    asm volatile("cp.async.commit_group;" ::: "memory");
    if (mend) asm volatile("cp.async.wait_group 0;" ::: "memory");
    __syncthreads();
    fresh[T] = tile[31 - T];  // here
}

KERNEL(shuffle_from_an_exited_lane) {
    if (T >= 16) return;
    data[T] = 1 + __shfl_xor_sync(kAll, T, mend ? 1 : 16);  // here
}

KERNEL(shuffle_from_outside_the_mask) {
    if (T < 16) data[T] = 1 + __shfl_xor_sync(0xffffu, T, mend ? 1 : 16);  // here
}

KERNEL(barrier_in_each_arm) {
    if (mend || T < 40) {
        data[T] = 1;
        __syncthreads();  // here
    } else {
        __syncthreads();  // here
        data[T] = 2;
    }
}

KERNEL(barrier_that_some_skip) {
    if (T >= 60) return;
    if (mend || T < 32) __syncthreads();  // here
    data[T] = 1;  // here
}

KERNEL(mask_names_absent_lanes) {
    if (T < 16) data[T] = __ballot_sync(mend ? 0xffffu : kAll, T & 1);  // here
    __syncthreads();
}

KERNEL(flag_that_never_comes) {
    if (mend && blockIdx.x == gridDim.x - 1 && T == 63) atomicExch(data, 1);
    if (T == 0) while (atomicAdd(data, 0) == 0) {}  // here
}

KERNEL(barrier_for_too_many) {
    if (T < 32) asm volatile("bar.sync 1, 64;");  // here
    else if (mend) asm volatile("bar.arrive 1, 64;");
    __syncthreads();  // here
}

KERNEL(failed_assertion) {
    assert(mend || T < 30);  // here
}

__device__ __noinline__ int descend(int depth, int* data) {
    if (depth == 0) return 0;
    const int below = descend(depth - 1, data);  // here
    return data[below % 2] + below * 3;
}

KERNEL(endless_recursion) {
    fresh[T] = descend(mend ? 20 : -1, data);
}
