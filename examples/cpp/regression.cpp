// The Gaussian regression filter on a height map with holes. Usage: regression [cpu|cuda|sim]
#include <cmath>
#include <cstdio>
#include <vector>

#include <warpwright.hpp>

int main(int argc, char** argv) try {
    // A tilted plane in micrometres, sampled every 2 um. NaN marks the points that were not measured.
    const std::size_t height = 60, width = 80;
    std::vector<float> heights(height * width), mean(heights.size()), residual(heights.size());
    for (std::size_t y = 0; y < height; ++y) {
        for (std::size_t x = 0; x < width; ++x) {
            const bool in_hole = y >= 28 && y < 33 && x >= 37 && x < 44;
            heights[y * width + x] = in_hole ? NAN : 0.5f * x - 0.25f * y;
        }
    }

    const ww::Device device(argc > 1 ? argv[1] : "cpu");
    const ww::Op filter = ww::Op::regress(80.0).set("spacing", 2.0).set("order", 1).set("fill", true);
    device.regress(filter, ww::view(heights.data(), height, width), ww::view(mean.data(), height, width),
                   ww::view(residual.data(), height, width));

    std::printf("the mean surface in the hole is at %.3f um\n", mean[30 * width + 40]);
} catch (const ww::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return error.status();
}
