// Merges the leaves' records, a block for each result.
#include "record.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) merge_results(const Record* leaves, i64 count, char* results) {
    __shared__ Records<THREADS> shared;
    await_earlier_launches();
    merge_leaves(shared, leaves + blockIdx.x, count, gridDim.x, results + blockIdx.x * sizeof(Record));
}
