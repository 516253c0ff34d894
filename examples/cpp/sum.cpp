// A sum that passes 32 bits, of a length that is no power of two. Usage: sum [cpu|cuda|sim]
#include <cinttypes>
#include <cstdio>
#include <numeric>
#include <vector>

#include <warpwright.hpp>

int main(int argc, char** argv) try {
    std::vector<std::int32_t> values(100003);
    std::iota(values.begin(), values.end(), 1);

    const ww::Device device(argc > 1 ? argv[1] : "cpu");
    const ww::Figures figures = device.measure(ww::Op::sum(), ww::view(values.data(), 1, values.size()));

    std::printf("the sum is %" PRId64 "\n", figures.integer("sum"));
} catch (const ww::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return error.status();
}
