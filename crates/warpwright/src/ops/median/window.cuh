// What the median kernels share. Macros: TYPE, CHANNELS (side by side in a plane), CONSTANT (whether that is the
// border), and the window's DEPTH, HEIGHT and WIDTH.
#pragma once
#include "border.cuh"
#include "extreme.cuh"
#include "volume.cuh"

typedef TYPE T;

struct Median {
    Image input, output;
    Region region;
    Rows rows;
    Stack stack;
    u32 planes;
    f64 outside;
};

// Where along an axis a value is read, and whether the constant takes its place.
struct Index {
    i32 at;
    bool is_outside;
};

// The plane of the image that a block works in, and the way to its windows' values.
struct Sheet {
    const Median& median;
    const i32 image, plane, z, first_image;
    const T outside;

    INLINE Sheet(const Median& median)
        : median(median),
          image(median.region.first_image + blockIdx.z / median.planes),
          plane(blockIdx.z % median.planes),
          z(DEPTH > 1 ? median.stack.slice(image) : 0),
          first_image(image - z * median.stack.step),
          outside(convert<T>(median.outside)) {}

    // The image of a window's slice, counted from its first.
    INLINE Index slice(i32 number) const {
        if (DEPTH == 1) return {image, false};
        const i32 wanted = z + number - DEPTH / 2, depth = median.stack.depth;
        return {first_image + resolve(median.rows.border, wanted, depth) * i32(median.stack.step), u32(wanted) >= u32(depth)};
    }

    INLINE Index row(i32 y) const { return {median.rows.stored(y, median.input.height), u32(y) >= u32(median.input.height)}; }

    INLINE Index column(i32 x, i32 channel) const {
        return {resolve(median.rows.border, x, median.input.width) * CHANNELS + channel, u32(x) >= u32(median.input.width)};
    }

    INLINE T read(Index slice, Index row, Index column) const {
        const T value = median.input.row<T>(slice.at, plane, row.at)[column.at];
        return CONSTANT && (slice.is_outside || row.is_outside || column.is_outside) ? outside : value;
    }

    INLINE void write(i32 y, i32 index, T value) const { median.output.row<T>(image, plane, y)[index] = value; }
};

// Values as unsigned integers in the same order, as in `stage/keys.rs`.
typedef Choose<sizeof(T) == 8, u64, u32>::Type Key;
constexpr int BITS = 8 * sizeof(T);
constexpr Key SIGN = Key(1) << (BITS - 1), NAN_KEY = SIGN | (SIGN - 1);

template <class Value> INLINE Key key_of(Value value) {
    if constexpr (is_float<Value>) {
        Key raw, infinity;
        if constexpr (same_type<Value, f16>) raw = value.bits, infinity = 0x7c00;
        else raw = bits(value), infinity = bits(neutral<false, Value>());
        return (raw & ~SIGN) > infinity ? NAN_KEY : raw ^ (raw & SIGN ? NAN_KEY : SIGN);
    } else {
        return same_type<Value, u8> || same_type<Value, u16> ? Key(value) : Key(value) + SIGN;
    }
}

template <class Value> INLINE Value value_of(Key key) {
    const Key raw = is_float<Value> && !(key & SIGN) ? key ^ NAN_KEY : key ^ SIGN;
    if constexpr (same_type<Value, f16>) return {u16(raw)};
    else if constexpr (same_type<Value, f32>) return __int_as_float(raw);
    else if constexpr (same_type<Value, f64>) return __longlong_as_double(raw);
    else return Value(same_type<Value, u8> || same_type<Value, u16> ? key : raw);
}
