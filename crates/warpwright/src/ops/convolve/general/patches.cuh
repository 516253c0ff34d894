// Where the patches of a kernel lie.
#pragma once
#include "border.cuh"
#include "volume.cuh"

constexpr int PATCH_WEIGHTS = PATCH_HEIGHT * PATCH_WIDTH;

// The input under a patch's first weight: its image, whether that slice lies in the volume, and its offset from the
// output's row and column.
struct Placed {
    i32 image;
    bool inside;
    i32 y, x;
};

struct Patches {
    Stack stack;
    // How many there are along each axis.
    u32 along_z, along_y, along_x;
    // As `Rows::before`.
    i32 before_z, before_x;

    INLINE i32 count() const { return along_z * along_y * along_x; }

    INLINE Placed place(u32 index, i32 image, const Rows& rows) const {
        const i32 z = stack.slice(image) + i32(index / (along_y * along_x)) - before_z;
        return {
            stack.image_in(stack.depth, image, resolve(rows.border, z, stack.depth)),
            u32(z) < stack.depth,
            i32(index / along_x % along_y) * PATCH_HEIGHT - rows.before,
            i32(index % along_x) * PATCH_WIDTH - before_x,
        };
    }
};
