// A colour transform of a 1080p frame whose rows are padded, as a camera's are. Usage: color [cpu|cuda]
#include <cstdint>
#include <cstdio>
#include <vector>

#include <warpwright.hpp>

int main(int argc, char** argv) try {
    const std::size_t height = 1080, width = 1920, pitch = 6144;
    std::vector<std::uint8_t> frame(height * pitch);
    for (std::size_t y = 0; y < height; ++y) {
        for (std::size_t x = 0; x < width; ++x) frame[y * pitch + 3 * x + 2] = 255;
    }

    const ww::Device device(argc > 1 ? argv[1] : "cpu");
    const ww::Op to_ycbcr = ww::Op::color("bgr", "ycbcr");
    const ww::Image result = device.apply(to_ycbcr, ww::view(frame.data(), height, width, 3, pitch));

    const std::uint8_t* last = result.data<std::uint8_t>() + result.size() - 3;
    std::printf("red is Y %d, Cb %d, Cr %d\n", last[0], last[1], last[2]);
} catch (const ww::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return error.status();
}
