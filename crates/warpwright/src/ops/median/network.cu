// Small windows, by the STEPS of network.rs, whose lines are here the window's rows in all its slices.
// A thread makes RUN rows of one of the tile's columns, with the network's SLOTS in registers.
#include "median_window.cuh"
#include "tile.cuh"

constexpr int LINES = ROWS + HEIGHT - 1;

// The steps are PTX on registers of its own, s0 and on. As C++ they take NVRTC ten times as long at 7×7, and minutes
// at 15×15. A slot's type, its operand in C++, and the instructions that order two:
#if TOGETHER == 2
#define SLOT_TYPE "b32"
#define OPERAND(ACCESS, HELD) ACCESS "r"(HELD.bits)
#elif FLOAT_BYTES == 0
#define SLOT_TYPE "s32"
#define OPERAND(ACCESS, HELD) ACCESS "r"(HELD)
#elif FLOAT_BYTES == 4
#define SLOT_TYPE "f32"
#define OPERAND(ACCESS, HELD) ACCESS "f"(HELD)
#else
#define SLOT_TYPE "f64"
#define OPERAND(ACCESS, HELD) ACCESS "d"(HELD)
#endif

#if TOGETHER == 2 && IS_SIGNED
#define PICK(WHICH, TO, A, B) WHICH ".s16x2 " TO "," A "," B ";"
#elif TOGETHER == 2
#define PICK(WHICH, TO, A, B) WHICH ".u16x2 " TO "," A "," B ";"
#elif FLOAT_BYTES == 0
#define PICK(WHICH, TO, A, B) WHICH ".s32 " TO "," A "," B ";"
#elif FLOAT_BYTES == 4 && __CUDA_ARCH__ >= 800
#define PICK(WHICH, TO, A, B) WHICH ".NaN.f32 " TO "," A "," B ";"
#else
#define PICK(WHICH, TO, A, B) \
    "setp.nan." SLOT_TYPE " is_nan," A "," B ";" WHICH "." SLOT_TYPE " " TO "," A "," B "; selp." SLOT_TYPE " " TO ",a_nan," TO ",is_nan;"
#endif

#define X(A, B, LOW, HIGH) \
    PICK("min", "lesser", "s" #A, "s" #B) PICK("max", "s" #HIGH, "s" #A, "s" #B) "mov." SLOT_TYPE " s" #LOW ",lesser;"
// Minima and maxima are the bottleneck, and multiply-adds run beside them. So these exchanges get their greater value
// as the sum less the lesser one, which holds for pairs too. The compiler must not know that the factors are 1 and -1.
#if ADDS
#define Y(A, B, LOW, HIGH) \
    "mad.lo.s32 sum,s" #A ",one,s" #B ";" PICK("min", "s" #LOW, "s" #A, "s" #B) "mad.lo.s32 s" #HIGH ",s" #LOW ",minus_one,sum;"
#else
#define Y X
#endif
// A load or a store ends one statement and starts the next.
#define L(SLOT, LINE, INPUT) "mov." SLOT_TYPE " s" #SLOT ",%0;" :: OPERAND("", input(LINE, INPUT))); asm volatile(
#define S(SLOT, WINDOW) "mov." SLOT_TYPE " %0,s" #SLOT ";" : OPERAND("=", medians[WINDOW])); asm volatile(
#define QUOTED(TEXT) #TEXT
#define SLOT_NAMES(COUNT) "s<" QUOTED(COUNT) ">"

INLINE void find_medians(Held (&medians)[RUN], const Held* centre) {
    const auto input = [&](int line, int number) {
        return shifted(centre + (number / WIDTH * LINES + line) * PITCH, (number % WIDTH - WIDTH / 2) * CHANNELS);
    };
    asm volatile("{ .reg .pred is_nan; .reg .s32 one, minus_one; .reg ." SLOT_TYPE " a_nan, lesser, sum, " SLOT_NAMES(SLOTS) ";"
                 "mov.s32 one,%0; neg.s32 minus_one,one;" :: "r"(blockDim.z));
#if FLOAT_BYTES
    asm volatile("mov." SLOT_TYPE " a_nan,%0;" :: OPERAND("", Held(__int_as_float(0x7fffffff))));
#endif
    asm volatile(STEPS "}");
}

extern "C" __global__ void __launch_bounds__(THREADS) median_network(const Median median) {
    extern __shared__ __align__(16) Held tile[];
    await_earlier_launches();
    const Sheet sheet(median);
    const Region& region = median.region;
    const i32 top = region.first_row + blockIdx.y * ROWS;
#pragma unroll 1
    for (int z = 0; z < DEPTH; ++z) {
        const Index slice = sheet.slice(z);
        const Surroundings<CONSTANT> plane{median.input, median.rows, slice.at, sheet.plane, sheet.outside, slice.is_outside};
        load_tile<LINES>(tile + z * LINES * PITCH, plane, top - HEIGHT / 2, tile_left(region), Replace());
    }
    __syncthreads();  // the tile is complete

    const Column column(region, threadIdx.x % COLUMNS);
    const i32 first = threadIdx.x / COLUMNS * RUN, count = region.first_row + region.rows - top - first;
    if (column.is_empty() || count <= 0) return;
    Held medians[RUN];
    find_medians(medians, tile + first * PITCH + MARGIN + threadIdx.x % COLUMNS);
    column.store(median.output.row<T>(sheet.image, sheet.plane, top + first), median.output.row_pitch, medians, count);
}
