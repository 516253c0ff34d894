// What the kernels of the regression filter share. Their arithmetic is that of the CPU path, step
// for step. The host defines:
//   INPUT                the pixels' type
//   REAL                 f32 or f64, for the moments
//   ORDER, ROBUST        the polynomial's degree; whether there is more than one pass
// and the constants that kernels.rs lists for each file, under their own names.
#pragma once
#include "pixel.cuh"

#define UNROLL _Pragma("unroll")

typedef INPUT Input;
typedef REAL Real;

// Monomials are numbered 1, x, y, x², xy, y², x³ and so on.
__device__ constexpr int terms(int degree) { return (degree + 1) * (degree + 2) / 2; }
__device__ constexpr int term(int x, int y) { return (x + y) * (x + y + 1) / 2 + y; }
__device__ constexpr int power_x(int i) { return i == 3 ? 2 : i == 1 || i == 4; }
__device__ constexpr int power_y(int i) { return i == 5 ? 2 : i == 2 || i == 4; }

// The moments of the weights come first, then those of weight times height.
constexpr int TERMS = terms(ORDER);
constexpr int WEIGHT_MOMENTS = terms(2 * ORDER);
constexpr int MOMENTS = WEIGHT_MOMENTS + TERMS;
// The same after the pass along y alone.
constexpr int POWERS = 2 * ORDER + 1;
constexpr int HALF_MOMENTS = POWERS + ORDER + 1;

__device__ float fused(float a, float b, float c) { return fmaf(a, b, c); }
__device__ double fused(double a, double b, double c) { return fma(a, b, c); }
__device__ float larger(float a, float b) { return fmaxf(a, b); }
__device__ double larger(double a, double b) { return fmax(a, b); }

// The correctly rounded 1 / a for a normal a and result: the compiler's own steps, without its branch.
__device__ float reciprocal(float a) {
    float guess;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(a));
    return fmaf(guess, -fmaf(a, guess, -1), guess);
}
__device__ double reciprocal(double a) { return 1 / a; }

constexpr double LARGEST_DOUBLE = 1.7976931348623157e308;

__device__ bool is_measured(Input z) {
    if constexpr (same_type<Input, f64>) return fabs(convert<f64>(z)) <= LARGEST_DOUBLE;
    return !is_float<Input> || fabsf(convert<f32>(z)) <= 3.4028234e38f;
}

struct alignas(2 * sizeof(Real)) Pair {
    Real weight, height;
    __device__ void add(Real factor, Pair other) {
        weight = fused(factor, other.weight, weight);
        height = fused(factor, other.height, height);
    }
};

__device__ constexpr int quads(int values) { return (values + 3) / 4; }
template <int N> struct alignas(16) Reals { Real v[4 * quads(N)]; };
typedef Reals<4> Quad;
// The weights of a pixel's nodes.
typedef Reals<8> Spline;
// The taps of each power from -radius on, and zeros after them.
struct Taps { Quad of_power[POWERS][TAP_ROW / 4]; };

// Starts a line on its way to the cache.
__device__ void prefetch(const void* address) { asm volatile("prefetch.global.L1 [%0];" : : "l"(address)); }

// Steps down a column.
template <class T> struct Walk {
    char* address;
    i64 step;
    __device__ T& operator*() const { return *reinterpret_cast<T*>(address); }
    __device__ T& operator[](int rows) const { return *reinterpret_cast<T*>(address + rows * step); }
    __device__ void next() { address += step; }

    // Takes the next N values, of which only those from `first` to `end` exist. The others are zeros.
    template <class Value, int N> __device__ void read(Value (&values)[N], int first, int end) {
        if (first <= 0 && end >= N) {
            UNROLL for (int i = 0; i < N; i++) {
                values[i] = **this;
                // Unless the step is hidden, the compiler multiplies it in 64 bits for each address.
                i64 hidden = step;
                asm volatile("" : "+l"(hidden));
                address += hidden;
            }
        } else {
            UNROLL for (int i = 0; i < N; i++, next()) values[i] = i >= first && i < end ? **this : Value{};
        }
    }
};

// Part of one channel, with distances in bytes. `origin` is where pixel (0, 0) of the whole would be.
template <class T> struct Plane {
    char* origin;
    i64 row, column;
    __device__ Walk<T> walk(int y, int x) const { return {origin + y * row + x * column, row}; }
    __device__ T& at(int y, int x) const { return *reinterpret_cast<T*>(origin + y * row + x * column); }
};

struct Span {
    int start, end;
    __device__ int size() const { return end - start; }
};

// One channel of one image, and its number in the group that is filtered together.
struct Surface {
    int number, image, channel;
};

// What one launch works on. The grid has a row of blocks for each surface.
struct Slice {
    int first_surface, channels;
    Span rows, columns;
    __device__ Surface surface() const {
        const u32 number = first_surface + blockIdx.y;
        return {(int)number, (int)(number / channels), (int)(number % channels)};
    }
};

// The planes of a group of surfaces.
template <class T> struct Planes {
    Plane<T> first;
    i64 channel, image;
    __device__ Plane<T> of(Surface surface) const {
        return {first.origin + surface.image * image + surface.channel * channel, first.row, first.column};
    }
    // Scratch memory has an image for each surface.
    __device__ Plane<T> scratch_of(Surface surface) const { return of({0, surface.number, 0}); }
};

// As in axis.rs, with its tables.
struct Axis {
    // For each phase; the same weights along one node's eight cells, for each tick.
    Spline* splines;
    Real* bell;
    Taps* taps;
    int pixels, step, nodes, radius;
    __device__ int cell(int pixel) const { return (i64)pixel * TICKS / step; }
    __device__ int cell_start(int cell) const {
        i64 pixel = ((i64)cell * step + TICKS - 1) / TICKS;
        return pixel < pixels ? (int)pixel : pixels;
    }
    __device__ int phase(int pixel, int cell) const { return (i64)pixel * TICKS - (i64)cell * step; }
    __device__ Span pixels_of(int first_node, int end_node) const {
        return {cell_start(max(first_node - 7, 0)), cell_start(end_node)};
    }
};

__device__ char* shared_memory() {
    extern __shared__ __align__(16) char shared[];
    return shared;
}

// As in fences.rs. Only a robust filter has any.
struct Fences {
    double low, high;
    __device__ bool admit(Input z) const {
        return ROBUST ? convert<f64>(z) >= low && convert<f64>(z) <= high : is_measured(z);
    }
};

// The image's own polynomial, in coordinates that run from -1 to 1, the power of two that
// brings the heights near 1, and the heights that both come from.
struct Form {
    double coefficients[6], scale, unscale;
    double x_step, y_step;
    Fences fences;
};

__device__ Fences fences_of(const Form* form) { return ROBUST ? form->fences : Fences{}; }

// `middle` is a pixel's index plus a half.
__device__ double coordinate(double middle, double step) { return fma(middle, step, -1.0); }

// The form down one column.
struct FormColumn {
    double constant, linear, square, y_step, middle;
    __device__ FormColumn(const Form& form, int row, int column) {
        const double x = coordinate(column + 0.5, form.x_step), *c = form.coefficients;
        constant = ORDER == 0 ? c[0] : fma(ORDER == 1 ? c[1] : fma(c[3], x, c[1]), x, c[0]);
        linear = ORDER == 1 ? c[2] : fma(c[4], x, c[2]);
        square = c[5];
        y_step = form.y_step;
        middle = row + 0.5;
    }
    __device__ double next() {
        if (ORDER == 0) return constant;
        const double y = coordinate(middle++, y_step);
        return fma(ORDER == 1 ? linear : fma(square, y, linear), y, constant);
    }
};

// What the robust passes hand to each other.
struct Robust {
    // Under the stop rule. Such a surface keeps its weights until the last pass of its group.
    u32 settled;
    float inverse_limit, least_move;
    // The bits of the largest magnitude that was fitted at a point with weight.
    u32 largest_fit;
    u32 prefix[2];
    u64 moved, measured, rank[2];
    u64 counts[2][MEDIAN_BINS];
};

// Solves the normal equations by elimination. A term whose pivot is under `least_pivot` times the
// largest diagonal entry (or `solid`, if that is larger) fades out.
template <class T>
__device__ void solve(const T (&moments)[MOMENTS], T least_pivot, T solid, T (&b)[TERMS]) {
    T a[TERMS][TERMS], inverse[TERMS], largest = solid;
    UNROLL for (int i = 0; i < TERMS; i++) {
        UNROLL for (int j = i; j < TERMS; j++)
            a[i][j] = moments[term(power_x(i) + power_x(j), power_y(i) + power_y(j))];
        b[i] = moments[WEIGHT_MOMENTS + i];
        largest = larger(largest, a[i][i]);
    }
    UNROLL for (int i = 0; i < TERMS; i++) {
        const T r = reciprocal(larger(a[i][i], i == 0 ? (T)LEAST_WEIGHT : largest * least_pivot));
        inverse[i] = i == 0 ? r : larger(a[i][i], (T)0) * r * r;
        UNROLL for (int j = i + 1; j < TERMS; j++) {
            const T factor = -(a[i][j] * inverse[i]);
            b[j] = fused(factor, b[i], b[j]);
            UNROLL for (int k = j; k < TERMS; k++) a[j][k] = fused(factor, a[i][k], a[j][k]);
        }
    }
    UNROLL for (int i = TERMS - 1; i >= 0; i--) {
        UNROLL for (int j = i + 1; j < TERMS; j++) b[i] = fused(-a[i][j], b[j], b[i]);
        b[i] *= inverse[i];
    }
}
