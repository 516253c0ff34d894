// Copies rows of bytes between any two addresses, THREAD_WORDS words a thread. The images start at the launch's first pixel.
#include "span.cuh"

using Part = Span<THREAD_WORDS>;

extern "C" __global__ void __launch_bounds__(32 * WARPS) copy_rows(Image input, Image output, Runs runs, u32 planes) {
    __shared__ Chunk stages[WARPS][Part::STAGE_CHUNKS];
    await_earlier_launches();
    const int bytes = runs.items<Part::BYTES>();
    if (bytes == 0) return;
    const i32 image = blockIdx.z / planes, plane = blockIdx.z % planes;
    const i64 x = Runs::span() * Part::BYTES;

    Part span[1];
    Part::load(span, {input.row<char>(image, plane, Runs::run()) + x}, bytes, stages[Runs::warp()]);
    span[0].store(output.row<char>(image, plane, Runs::run()) + x, bytes, stages[Runs::warp()]);
}
