// Runs every operation on frames.bin, 2 x 21 x 34 x 3 bytes, and writes each result for Python to compare.
// Usage: bits DEVICE. On a GPU or the simulator, the images are in device memory.
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include <warpwright.hpp>

#include "expect.h"

using ww::Op;

// The members by which the header tells OpenCV's two types.
struct Mat {
    int dims, rows, cols;
    unsigned char* data;
    std::size_t step;
    int depth() const { return 0; }
    int channels() const { return 3; }
};

struct GpuMat {
    int rows, cols;
    unsigned char* data;
    std::size_t step;
    int depth() const { return 0; }
    int channels() const { return 3; }
    static void* defaultAllocator() { return nullptr; }
};

void write(const std::string& name, const void* data, std::size_t bytes) {
    std::ofstream(name + ".bin", std::ios::binary).write(static_cast<const char*>(data), bytes);
}

void write(const std::string& name, const ww::Image& image) {
    const std::size_t sizes[] = {0, 1, 2, 2, 4, 2, 4, 8};
    write(name, image->data, image.size() * sizes[image->dtype]);
}

void write(const std::string& name, const ww::Figures& figures, std::initializer_list<const char*> keys) {
    std::vector<double> values;
    for (const char* key : keys) {
        for (std::size_t index = 0; index < figures.count(key); ++index) values.push_back(figures.get(key, index));
    }
    write(name, values.data(), values.size() * sizeof(double));
}

int main(int, char** argv) {
    std::vector<std::uint8_t> bytes(2 * 21 * 34 * 3);
    std::ifstream("frames.bin", std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), bytes.size());
    ww_image host = ww::view(bytes.data(), 21, 34, 3);
    host.batch = 2;

    const ww::Device device(argv[1]);
    const bool on_cpu = std::string(argv[1]) == "cpu";
    const ww::Image frames = on_cpu ? device.download(host) : device.upload(host);
    const auto apply = [&](const char* name, const Op& op, const ww_image& in) {
        write(name, device.download(device.apply(op, in)));
    };

    apply("pool", Op::pool("mean", 3, 2).set("stride", {2, 1}).set("padding", "1x0").set("ceil", true), frames);
    apply("convolve", Op::convolve({1, 0, -2}, {}).set("border", "wrap"), frames);
    apply("blur", Op::blur(2.0, 0.5).set("dtype", "f32").set("constant", 9).set("border", "constant"), frames);
    apply("kernel", Op::convolve_kernel({1, 0, -2, 3, 0.5, 1}, 2, 3).set("border", "mirror"), frames);
    apply("fast", Op::blur(15).set("method", "fast"), frames);
    apply("box", Op::box(2, 5), frames);
    apply("sobel", Op::sobel("y"), frames);
    apply("median", Op::median(3, 5).set("border", "mirror"), frames);
    apply("morph", Op::morph("tophat", 5, 5).set("shape", "disk"), frames);
    apply("color", Op::color("bgr", "hsv"), frames);
    apply("color_matrix", Op::color_matrix({0, 1, 0, 5, 0.5, 0, 0.5, 0, 0, 0, -1, 255}), frames);
    apply("color_tables", Op::color_tables({0, 255, 255, 0, 10, 20}, 3), frames);
    apply("convert", Op::convert("f16"), frames);
    apply("crop", Op::crop(3, 5, 7, 11), frames);
    apply("resize", Op::resize(9, 50).set("method", "cubic"), frames);
    apply("to_tensor", Op::to_tensor(8, 6).set("mean", {1, 2, 3}).set("std", 4), frames);
    apply("project", Op::project("mean").set("depth", 2), frames);
    apply("regress", Op::regress(20).set("spacing", {1, 2}).set("residual", true), frames);
    apply("pipeline", Op::pipeline(Op::color("rgb", "gray"), Op::convert("f32"), Op::blur(1)), frames);
    apply("record", Op::histogram(4, 0, 256), frames);
    write("sum", device.measure(Op::sum().set("per_channel", true), frames), {"sum"});
    write("stats", device.measure(Op::stats(), frames), {"count", "mean", "std", "min", "max_position"});
    write("histogram", device.measure(Op::histogram(5, 0, 200), frames), {"counts", "edges"});

    ww_image planar = frames, plane = frames;
    planar.layout = WW_CHW;
    apply("planar", Op::color("rgb", "gray"), planar);
    ww_image volume = frames;
    volume.layout = WW_ZYXC;
    apply("volume", Op::pipeline(Op::blur(0.5), Op::pool("min", 2, 2).set("window", {2, 1, 3})), volume);
    plane.batch = plane.channels = 1;
    const Op roughness = Op::roughness().set("form", 1).set("l_filter", 9).set("parameters", "all");
    write("roughness", device.measure(roughness, plane), {"sq", "sz", "sk"});

    unsigned char* corner = frames.data<std::uint8_t>() + (2 * 34 + 5) * 3;
    const Op halve = Op::pool("max", 2, 2);
    apply("mat", halve, on_cpu ? ww::view(Mat{2, 10, 12, corner, 34 * 3}) : ww::view(GpuMat{10, 12, corner, 34 * 3}));

    std::vector<std::thread> threads;
    for (const char* name : {"thread0", "thread1", "thread2"}) {
        threads.emplace_back([&, name] { apply(name, halve, frames); });
    }
    for (std::thread& thread : threads) thread.join();

    try {
        device.apply(halve, frames, frames);
        EXPECT(!"an exception");
    } catch (const ww::Error& error) {
        EXPECT(error.status() == WW_INVALID_ARGUMENT);
    }
}
