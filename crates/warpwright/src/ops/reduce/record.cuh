// What is known about some of the values, and how two such records merge. `record.rs` explains the fields.
// Macros: INPUT (the input's type) and STATISTICS (false for a sum).
#pragma once
#include "extreme.cuh"

typedef INPUT T;

// A 128-bit integer, in two's complement.
struct Wide {
    u64 low, high;

    INLINE static Wide of(i64 value) { return {u64(value), u64(value >> 63)}; }
    INLINE Wide operator+(Wide other) const { return {low + other.low, high + other.high + (low + other.low < low)}; }
};

INLINE f64 tidy(f64 value) { return value == value ? value : __longlong_as_double(0x7ff8000000000000); }

struct FloatSum {
    f64 sum;

    INLINE FloatSum merge(FloatSum other) const { return {sum + other.sum}; }
    INLINE FloatSum centred() const { return *this; }
    INLINE FloatSum tidied() const { return {tidy(sum)}; }
};

struct IntegerSum {
    Wide sum;

    INLINE IntegerSum merge(IntegerSum other) const { return {sum + other.sum}; }
    INLINE IntegerSum centred() const { return *this; }
    INLINE IntegerSum tidied() const { return *this; }
};

struct Moments {
    f64 sum, count, shift, deviations, squares;

    INLINE Moments shifted(f64 to) const {
        const f64 step = shift - to, moved = deviations + count * step;
        return {sum, count, to, moved, squares + step * (deviations + moved)};
    }

    INLINE Moments merge(Moments other) const {
        const bool swap = other.count > count;
        const Moments large = swap ? other : *this, small = (swap ? *this : other).shifted(large.shift);
        return {sum + other.sum, count + other.count, large.shift,
                large.deviations + small.deviations, large.squares + small.squares};
    }

    INLINE Moments centred() const { return count == 0 ? *this : shifted(shift + deviations / count); }
    INLINE Moments tidied() const { return {tidy(sum), count, tidy(shift), tidy(deviations), tidy(squares)}; }
};

struct Powers {
    Wide sum, squares;
    i64 count;

    INLINE Powers merge(Powers other) const { return {sum + other.sum, squares + other.squares, count + other.count}; }
    INLINE Powers centred() const { return *this; }
    INLINE Powers tidied() const { return *this; }
};

constexpr i64 LAST = 0x7fffffffffffffff;

struct Extreme {
    i64 key = LAST, index = LAST;

    INLINE Extreme merge(Extreme other) const {
        return other.key < key || (other.key == key && other.index < index) ? other : *this;
    }
};

template <class Sums> struct Summary {
    Sums sums;
    Extreme low, high;

    INLINE Summary merge(const Summary& other) const {
        return {sums.merge(other.sums), low.merge(other.low), high.merge(other.high)};
    }

    INLINE Summary centred() const { return {sums.centred(), low, high}; }
    INLINE Summary tidied() const { return {sums.tidied(), low, high}; }
};

// `Record{}` is that of no values.
typedef Choose<STATISTICS, Summary<Choose<is_float<T>, Moments, Powers>::Type>,
               Choose<is_float<T>, FloatSum, IntegerSum>::Type>::Type Record;

constexpr int THREADS = 256;

// Room for records in shared memory, which cannot run their initialisers.
template <int COUNT> struct Records {
    u64 words[COUNT * sizeof(Record) / 8];

    INLINE Record& operator[](int index) { return reinterpret_cast<Record*>(words)[index]; }
};

// `halving` in Rust, by the whole block. The last rounds need only one warp, and no barrier between warps.
template <int ITEMS, int KEPT, class Shared> INLINE Record halve(Shared& shared, Record own) {
    const int thread = threadIdx.x;
    if constexpr (ITEMS == KEPT) {
        return own;
    } else {
        constexpr int STEP = (ITEMS / KEPT + 1) / 2 * KEPT;
        if (STEP <= thread && thread < ITEMS) shared[thread] = own;
        if constexpr (ITEMS > 32) __syncthreads();
        else __syncwarp();
        if (thread < ITEMS - STEP) own = own.merge(shared[thread + STEP]);
        return halve<STEP, KEPT>(shared, own);
    }
}

// Merges every `results`th of `count` records, and stores the outcome, which may be aligned to only 4 bytes.
template <class Shared>
INLINE void merge_leaves(Shared& shared, const Record* leaves, i64 count, i32 results, char* to) {
    constexpr int WORDS = sizeof(Record) / 8, IN_FLIGHT = STATISTICS ? 4 : 16 / WORDS;
    // Long records are read a word a thread, so that loads coalesce, and are put together in shared memory.
    const auto word_of = [](int load) -> u32 {
        return STATISTICS ? load * THREADS + threadIdx.x : threadIdx.x * WORDS + load;
    };
    Record chain{};
    for (i64 first = 0; first < count; first += IN_FLIGHT * THREADS) {
        const i32 left = min(count - first, i64(IN_FLIGHT * THREADS));
        const u64* words = reinterpret_cast<const u64*>(leaves + first * results);
        u64 loaded[IN_FLIGHT][WORDS];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT * WORDS; ++i) {
            const u32 word = word_of(i % WORDS), leaf = i / WORDS * THREADS + word / WORDS;
            // Past the L1 cache, since other blocks of this launch may have written them.
            loaded[i / WORDS][i % WORDS] = leaf < left ? __ldcg(words + (leaf * results * WORDS + word % WORDS)) : 0;
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT && i * THREADS < left; ++i) {
            Record leaf;
            if constexpr (STATISTICS) {
#pragma unroll
                for (int load = 0; load < WORDS; ++load) shared.words[word_of(load)] = loaded[i][load];
                __syncthreads();
                leaf = shared[threadIdx.x];
                __syncthreads();
            } else {
                memcpy(&leaf, loaded[i], sizeof leaf);
            }
            if (i * THREADS + threadIdx.x < left) chain = chain.merge(leaf);
        }
    }
    const Record result = halve<THREADS, 1>(shared, chain).tidied();
    if (threadIdx.x != 0) return;
    u32 narrow[2 * WORDS];
    memcpy(narrow, &result, sizeof result);
#pragma unroll
    for (int word = 0; word < 2 * WORDS; ++word) reinterpret_cast<u32*>(to)[word] = narrow[word];
}
