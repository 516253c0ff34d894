// Host time of a warm call from C on small device images, beside NPP's. docs/performance.md builds it.
#include <npp.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include <warpwright.hpp>

using ww::Op;

// Few enough that the driver's queue of launches never fills, which would make the host wait for the GPU.
constexpr int CALLS = 100, RUNS = 101;
constexpr int SIDE = 64;

template <class Call> double microseconds(cudaStream_t stream, Call call) {
    std::vector<double> times;
    for (int run = 0; run < RUNS; ++run) {
        if (cudaStreamSynchronize(stream) != cudaSuccess) throw std::runtime_error("a kernel failed");
        const auto start = std::chrono::steady_clock::now();
        for (int index = 0; index < CALLS; ++index) {
            if (call() != 0) throw std::runtime_error("a call failed");
        }
        const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
        times.push_back(elapsed.count() / CALLS);
    }
    std::nth_element(times.begin(), times.begin() + RUNS / 2, times.end());
    return times[RUNS / 2];
}

NppStreamContext npp_context(cudaStream_t stream, const cudaDeviceProp& card) {
    NppStreamContext context{};
    context.hStream = stream;
    context.nMultiProcessorCount = card.multiProcessorCount;
    context.nMaxThreadsPerMultiProcessor = card.maxThreadsPerMultiProcessor;
    context.nMaxThreadsPerBlock = card.maxThreadsPerBlock;
    context.nSharedMemPerBlock = card.sharedMemPerBlock;
    context.nCudaDevAttrComputeCapabilityMajor = card.major;
    context.nCudaDevAttrComputeCapabilityMinor = card.minor;
    context.nStreamFlags = cudaStreamNonBlocking;
    return context;
}

int main() {
    cudaStream_t stream;
    cudaDeviceProp card;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaGetDeviceProperties(&card, 0);
    const NppStreamContext npp = npp_context(stream, card);
    ww::Device device("cuda");
    device.set_stream(stream);

    const auto zeros = [&](ww_dtype dtype, size_t channels) {
        return device.zeros(ww_image_device_view(nullptr, dtype, SIDE, SIDE, channels, 0));
    };
    const ww::Image rgb = zeros(WW_U8, 3), field = zeros(WW_F32, 1), result = zeros(WW_F64, 1);
    const ww::Image scratch = zeros(WW_F64, 4);
    const auto ours = [&](const Op& op, const ww_image& in) {
        const ww::Image out = device.zeros(op.describe(in));
        const ww_image& view = out;
        return microseconds(stream, [&] { return ww_apply(device.get(), op.get(), &in, &view); });
    };
    const auto row = [&](const char* name, double time, auto peer) {
        std::printf("| %s | %.1f | %.1f |\n", name, time, microseconds(stream, peer));
    };

    const Npp8u* bytes = rgb.data<Npp8u>();
    const Npp32f* floats = field.data<float>();
    void *out = result->data, *between = scratch->data;
    const NppiSize size{SIDE, SIDE};
    const int step = SIDE * sizeof(float);
    std::printf("%s\n\n| Call | Ours, µs | NPP, µs |\n|---|---|---|\n", card.name);
    row("RGB to gray", ours(Op::color("rgb", "gray"), rgb),
        [&] { return nppiRGBToGray_8u_C3C1R_Ctx(bytes, 3 * SIDE, (Npp8u*)out, SIDE, size, npp); });
    row("u8 to f32", ours(Op::convert("f32"), rgb),
        [&] { return nppiConvert_8u32f_C3R_Ctx(bytes, 3 * SIDE, (Npp32f*)between, 3 * step, size, npp); });
    row("3×3 maximum", ours(Op::pool("max", 3, 3).set("stride", 1).set("padding", 1), field), [&] {
        return nppiFilterMaxBorder_32f_C1R_Ctx(floats, step, size, {0, 0}, (Npp32f*)out, step, size, {3, 3}, {1, 1},
                                               NPP_BORDER_REPLICATE, npp);
    });
    row("5×5 Gaussian", ours(Op::blur(1).set("radius", 2), field), [&] {
        return nppiFilterGaussBorder_32f_C1R_Ctx(floats, step, size, {0, 0}, (Npp32f*)out, step, size,
                                                 NPP_MASK_SIZE_5_X_5, NPP_BORDER_REPLICATE, npp);
    });
    row("sum", ours(Op::sum(), field),
        [&] { return nppiSum_32f_C1R_Ctx(floats, step, size, (Npp8u*)between, (Npp64f*)out, npp); });
    const Op fused = Op::pipeline(Op::color("rgb", "gray"), Op::convert("f32"), Op::blur(2));
    std::printf("| pipeline of gray, f32, blur | %.1f | |\n", ours(fused, rgb));
    std::printf("| regress | %.1f | |\n", ours(Op::regress(8), field));
}
