// The order of mod.rs, for one group of outputs in a thread's registers.
#pragma once
#include "border.cuh"

typedef REAL Real;
constexpr bool WHOLE = same_type<Real, i32>;
constexpr Real NOTHING = Real(-0.0);

template <int LENGTH> struct Window {
    static constexpr int BLOCKS = LENGTH / GROUP, OFFSET = LENGTH % GROUP;
    // Of each value, or for whole sums that of both axes, which comes last.
    decltype(Real() * 1.0f) weight;

    INLINE Real add(Real value, Real sum) const {
        if constexpr (WHOLE) return sum + value;
        else return fma(value, weight, sum);
    }

    INLINE OUT result(Real sum) const {
        if constexpr (WHOLE && !same_type<OUT, i32>) return convert<OUT>(f32(sum) * weight);
        else return convert<OUT>(sum);
    }

    // Leaves in `sums` what comes before each value of a block, and returns its total.
    INLINE Real prefixes(const Real* block, Real (&sums)[GROUP]) const {
        Real sum = NOTHING;
#pragma unroll
        for (int i = 0; i < GROUP; ++i) {
            sums[i] = sum;
            sum = add(block[i], sum);
        }
        return sum;
    }

    // `total(0)` is that of the first block in the middle.
    template <class Total> static INLINE Real middle(Total total) {
        Real sum = NOTHING;
#pragma unroll 1
        for (i32 first = 0; first < BLOCKS - 1; first += CHAIN) {
            Real chain = NOTHING;
#pragma unroll
            for (int i = 0; i < CHAIN; ++i) {
                if (first + i < BLOCKS - 1) chain += total(BLOCKS > CHAIN ? first + i : i);
            }
            sum += chain;
        }
        return sum;
    }

    // Adds to the middle's sum the OFFSET inputs that lie before its blocks.
    INLINE Real extended(Real sum, const Real* values) const {
#pragma unroll
        for (int i = OFFSET - 1; i >= 0; --i) sum = add(values[i], sum);
        return sum;
    }

    // Turns the prefixes of the group's last block into its results, from the inputs at the group's own places.
    INLINE void finish(Real sum, const Real* own, Real (&sums)[GROUP]) const {
#pragma unroll
        for (int i = GROUP - 1; i >= 0; --i) {
            sum = add(own[i], sum);
            sums[i] = sum + sums[i];
        }
    }

    // For a window with no whole block.
    INLINE void short_sums(const Real* near, Real (&sums)[GROUP]) const {
#pragma unroll
        for (int i = 0; i < GROUP; ++i) {
            sums[i] = NOTHING;
#pragma unroll
            for (int k = 0; k < LENGTH; ++k) sums[i] = add(near[i + k], sums[i]);
        }
    }
};

// The compiler would otherwise keep every multiple of the pitch in registers.
template <class Byte> INLINE void step(Byte*& address, i64 pitch) { asm volatile("add.s64 %0, %0, %1;" : "+l"(address) : "l"(pitch)); }

// One thread's inputs along an axis.
struct Line {
    const char* origin;
    i64 pitch;
    i32 size;
    Rows rows;
    // The first input that any output needs. Earlier ones may not be in memory.
    i32 first;
    bool is_outside;
    Real outside;

    template <int COUNT> INLINE void load(i32 place, Real* values) const {
        const i32 start = place - rows.before;
        const auto at = [&](const char* address) { return convert<Real>(*reinterpret_cast<const IN*>(address)); };
        if (start >= max(first, 0) && start + COUNT <= min(rows.last + 1, size)) {
            const char* address = origin + start * pitch;
#pragma unroll
            for (int i = 0; i < COUNT; ++i, step(address, pitch)) values[i] = at(address);
        } else {
            // Unrolling the border would swell the code.
            Real near_an_edge[COUNT];
#pragma unroll 4
            for (i32 i = 0; i < COUNT; ++i) {
                near_an_edge[i] = at(origin + rows.stored(max(start + i, first), size) * pitch);
                if (CONSTANT && u32(start + i) >= u32(size)) near_an_edge[i] = outside;
            }
#pragma unroll
            for (int i = 0; i < COUNT; ++i) values[i] = near_an_edge[i];
        }
#pragma unroll
        for (int i = 0; i < COUNT; ++i) values[i] = CONSTANT && is_outside ? outside : values[i];
    }
};
