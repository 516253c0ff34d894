// Sums, scans and sorts with Thrust and CUB, large enough to take several blocks.
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <vector>
#include <cub/device/device_reduce.cuh>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

struct Twice {
    __device__ int operator()(int value) const { return 2 * value; }
};
struct ByLastDigit {
    __host__ __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; }
};

static bool same(const thrust::device_vector<int>& device, const std::vector<int>& want) {
    std::vector<int> got(device.size());
    thrust::copy(device.begin(), device.end(), got.begin());
    return got == want;
}

int main() {
    std::vector<int> values(20011), want(values.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = i * 7919 % 10007;
    thrust::device_vector<int> in(values.begin(), values.end()), out(in.size());
    const int sum = std::accumulate(values.begin(), values.end(), 0);

    thrust::transform(in.begin(), in.end(), out.begin(), Twice());
    bool ok = thrust::reduce(out.begin(), out.end()) == 2 * sum;

    thrust::inclusive_scan(in.begin(), in.end(), out.begin());
    std::partial_sum(values.begin(), values.end(), want.begin());
    ok &= same(out, want);

    out = in, want = values;
    thrust::stable_sort(out.begin(), out.end(), ByLastDigit());
    std::stable_sort(want.begin(), want.end(), ByLastDigit());
    ok &= same(out, want);

    thrust::sort(out.begin(), out.end());
    std::sort(want.begin(), want.end());
    ok &= same(out, want);

    size_t bytes = 0;
    cub::DeviceReduce::Max(nullptr, bytes, in.data().get(), out.data().get(), in.size());
    thrust::device_vector<char> scratch(bytes);
    cub::DeviceReduce::Max(scratch.data().get(), bytes, in.data().get(), out.data().get(), in.size());
    ok &= out[0] == want.back();
    std::puts(ok ? "ok" : "mismatch");
}
