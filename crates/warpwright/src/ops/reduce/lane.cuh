// The running state of one lane of a twig. Macros: those of record.cuh, and SKIP_NAN.
#pragma once
#include "record.cuh"

// Where a lane's values lie.
struct Indices {
    i64 first;
    i32 step;

    INLINE i64 operator[](i32 line) const { return first + i64(line) * step; }
};

INLINE i64 key_of(i32 value) { return value; }
INLINE i64 key_of(f32 value) { return bits(value) ^ (bits(value) >> 31 & 0x7fffffff); }
INLINE i64 key_of(f64 value) { return bits(value) ^ (bits(value) >> 63 & LAST); }

// The first extreme of a lane, and its line.
template <bool MAX, class Value> struct Leader {
    Value value = neutral<MAX, Value>();
    i32 line = 0;

    INLINE void see(Value next, i32 next_line) {
        const Value best = extreme<MAX>(value, next);
        line = bits(best) != bits(value) ? next_line : line;
        value = best;
    }

    INLINE Extreme record(Indices indices) const {
        return {value != value ? -LAST - 1 : MAX ? ~key_of(value) : key_of(value), indices[line]};
    }
};

// The same for 16 bits or fewer, with the line packed below the value.
template <bool MAX> struct PackedLeader {
    static constexpr i32 LINES = 1 << 15;
    i32 packed = neutral<MAX, i32>();

    INLINE void see(i32 next, i32 line) {
        packed = extreme<MAX>(packed, next * LINES + (MAX ? LINES - 1 - line : line));
    }

    INLINE Extreme record(Indices indices) const {
        return {MAX ? ~(packed >> 15) : packed >> 15, indices[(MAX ? ~packed : packed) & (LINES - 1)]};
    }
};

template <class Stored> struct FloatLane {
    typedef typename Choose<same_type<Stored, f64>, f64, f32>::Type Value;
    f64 sum = 0, shift = 0, deviations = 0, squares = 0;
    i32 counted = 0;
    Leader<false, Value> low;
    Leader<true, Value> high;

    // The shift is the first value that counts.
    INLINE void start(Value value, i32 line) { shift = value, low.line = high.line = line; }

    INLINE void begin(Stored first) {
        if constexpr (!SKIP_NAN) start(convert<Value>(first), 0);
    }

    INLINE void see(Stored stored, i32 line) {
        const Value value = convert<Value>(stored);
        if (SKIP_NAN && value != value) return;
        if (SKIP_NAN && counted++ == 0) start(value, line);
        const f64 wide = value, deviation = wide - shift;
        sum += wide;
        if constexpr (same_type<Stored, f64>) deviations += deviation;
        squares = __fma_rn(deviation, deviation, squares);
        low.see(value, line), high.see(value, line);
    }

    template <class Result> INLINE Result record(i32 lines, Indices indices) const {
        if constexpr (same_type<Result, FloatSum>) {
            return {sum};
        } else {
            const i32 count = SKIP_NAN ? counted : lines;
            if (count == 0) return {};
            // Narrower values sum exactly whenever they lie close enough for this to cancel.
            const f64 total = same_type<Stored, f64> ? deviations : sum - count * shift;
            return {{sum, f64(count), shift, total, squares}, low.record(indices), high.record(indices)};
        }
    }
};

template <class Stored> struct IntegerLane {
    static constexpr bool NARROW = sizeof(Stored) < 4;
    typename Choose<NARROW, i32, i64>::Type sum = 0;
    typename Choose<sizeof(Stored) == 1, u32, u64>::Type squares = 0;
    u32 carries = 0;
    typename Choose<NARROW, PackedLeader<false>, Leader<false, i32>>::Type low;
    typename Choose<NARROW, PackedLeader<true>, Leader<true, i32>>::Type high;

    INLINE void begin(Stored) {}

    INLINE void see(Stored stored, i32 line) {
        const i32 value = convert<i32>(stored);
        const decltype(squares) square = sizeof(Stored) == 1 ? u64(u32(value * value)) : u64(i64(value) * value);
        sum += value, squares += square;
        if constexpr (!NARROW) carries += squares < square;
        low.see(value, line), high.see(value, line);
    }

    template <class Result> INLINE Result record(i32 lines, Indices indices) const {
        if constexpr (same_type<Result, IntegerSum>) {
            return {Wide::of(sum)};
        } else {
            if (lines == 0) return {};
            return {{Wide::of(sum), {squares, carries}, lines}, low.record(indices), high.record(indices)};
        }
    }
};

typedef Choose<is_float<T>, FloatLane<T>, IntegerLane<T>>::Type Lane;
