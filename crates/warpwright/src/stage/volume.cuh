// `Stack` in Rust: where the slices of a batch's volumes lie.
#pragma once
#include "pixel.cuh"

struct Stack {
    u32 depth, step;

    INLINE i32 slice(u32 image) const { return image / step % depth; }

    // The image of slice z in the same volume as `image`, in a batch of another depth.
    INLINE i32 image_in(u32 other_depth, u32 image, i32 z) const {
        return (image / (step * depth) * other_depth + z) * step + image % step;
    }
};
