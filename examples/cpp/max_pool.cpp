// Max pooling of an H x W x C image. Usage: max_pool [cpu|cuda|sim]
#include <cstdio>
#include <numeric>
#include <vector>

#include <warpwright.hpp>

int main(int argc, char** argv) try {
    const std::size_t height = 45, width = 61, channels = 5;
    std::vector<float> features(height * width * channels);
    std::iota(features.begin(), features.end(), 0.0f);

    const ww::Device device(argc > 1 ? argv[1] : "cpu");
    // The last window of an odd side is kept, and holds only the pixels that exist.
    const ww::Op pool = ww::Op::pool("max", 2, 2).set("ceil", true);
    const ww::Image pooled = device.apply(pool, ww::view(features.data(), height, width, channels));

    const float* values = pooled.data<float>();
    std::printf("%zu x %zu x %zu, from %g to %g\n", pooled->height, pooled->width, pooled->channels, values[0],
                values[pooled.size() - 1]);
} catch (const ww::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return error.status();
}
