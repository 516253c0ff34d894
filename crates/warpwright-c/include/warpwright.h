/* Warpwright: image kernels that give the same bits on every CPU and NVIDIA GPU. C99; see docs/c.md.
 *
 * Errors. A function that can fail returns a ww_status, and ww_last_error() says why. A null pointer is an error,
 * except where a function frees. A handle that could not be made is set to NULL.
 *
 * Threads. Any number of threads may use a handle through a const pointer at once. A function that takes it
 * without const needs it to itself.
 *
 * Later releases with the same soname only add functions, options, figures and enum values.
 */
#ifndef WARPWRIGHT_H
#define WARPWRIGHT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version, such as "0.1.0". */
const char *ww_version(void);

typedef enum ww_status {
    WW_OK = 0,
    WW_MISMATCH = 1,         /* Verification found a difference, or the simulator a fault. */
    WW_INVALID_ARGUMENT = 2, /* Nothing was written. The message starts with the argument's name. */
    WW_UNAVAILABLE = 3,      /* This machine lacks the driver, the card or NVRTC. */
    WW_OUT_OF_MEMORY = 4,
    WW_DRIVER_ERROR = 5,
    WW_UNSETTLED = 6,     /* The results are complete, but a robust filter stopped at its limit of passes. */
    WW_INTERNAL_ERROR = 7 /* A fault in Warpwright. */
} ww_status;

/* Why this thread's last failed call failed, or "". It is valid until the thread's next failure. */
const char *ww_last_error(void);

/* ---- Images ---- */

typedef enum ww_dtype { WW_U8 = 1, WW_U16, WW_I16, WW_I32, WW_F16, WW_F32, WW_F64 } ww_dtype;
typedef enum ww_memory { WW_HOST = 0, WW_DEVICE = 1 } ww_memory;
typedef enum ww_layout {
    WW_HWC = 0, /* Interleaved. */
    WW_CHW = 1, /* Planar. */
    WW_ZYXC = 2 /* Interleaved, and the batch is one volume. Equal sides or sigmas then hold along z too. */
} ww_layout;

/* Describes pixels that somebody else owns. Start from one of the two views, and change any field. */
typedef struct ww_image {
    void *data;
    ww_dtype dtype;
    ww_memory memory;
    ww_layout layout;
    int reserved_flags;
    size_t batch, height, width, channels;
    /* In bytes, between rows, between the planes of WW_CHW, and between the images of a batch.
     * Zero means that they follow on directly. */
    size_t row_pitch, plane_pitch, image_pitch;
    size_t reserved[4];
} ww_image;

/* One packed, interleaved image in host memory. */
ww_image ww_image_view(const void *data, ww_dtype dtype, size_t height, size_t width, size_t channels);

/* One interleaved image in a GPU's memory, with rows as cudaMallocPitch gives them. */
ww_image ww_image_device_view(const void *data, ww_dtype dtype, size_t height, size_t width, size_t channels,
                              size_t row_pitch);

/* ---- Devices ---- */

typedef struct ww_device ww_device;

/* "cpu"; "cuda", the GPU of the thread's current context; "cuda:N"; "auto", which takes host images to whichever
 * finishes sooner; or "sim", which runs the GPU's kernels on the simulator. A GPU starts on the default stream.
 * Its context must outlive the device. */
ww_status ww_device_open(const char *name, ww_device **device);
void ww_device_close(ww_device *device);

/* Puts later calls on a cudaStream_t or CUstream, in that stream's own context. */
ww_status ww_device_set_stream(ww_device *device, void *stream);
/* The most CPU threads for a call. 0, the default, means one for each core. */
ww_status ww_device_set_threads(ww_device *device, size_t threads);
/* Computes each result on the CPU too, and gives WW_MISMATCH if any bit differs. Calls then wait. */
ww_status ww_device_set_verify(ww_device *device, int verify);
/* The most GPU memory that Warpwright allocates. Host images go through in strips that fit. */
ww_status ww_device_set_memory_limit(ww_device *device, size_t bytes);
/* The longest that one kernel launch may run. The default is 0.05. */
ww_status ww_device_set_launch_budget(ww_device *device, double seconds);
/* Waits for the device's stream, and reports any error in its work. */
ww_status ww_device_synchronize(const ww_device *device);

/* Memory for an image, if you have none of your own. */
typedef struct ww_buffer ww_buffer;

/* Allocates zeros of the image's size, type and kind of memory, and makes the image a packed view of them. */
ww_status ww_buffer_create(const ww_device *device, ww_image *image, ww_buffer **buffer);
/* Device memory is freed after the work on the stream that it was created on, which must still exist. */
void ww_buffer_free(ww_buffer *buffer);

/* Copies between images of one size and type. It waits unless both are in device memory. */
ww_status ww_copy(const ww_device *device, const ww_image *in, const ww_image *out);

/* ---- Operations ---- */

/* An operation with its options. It belongs to no device. Each comment lists the further options. */
typedef struct ww_op ww_op;

/* `which` is "max", "min" or "mean". stride, padding, dilation, ceil, indices */
ww_status ww_op_pool(const char *which, size_t height, size_t width, ww_op **op);
/* Taps along x and along y; a count of 0 leaves an axis as it is. slices, correlate, border, constant, dtype */
ww_status ww_op_convolve(const double *rows, size_t row_taps, const double *columns, size_t column_taps,
                         ww_op **op);
/* Any kernel, row by row. A depth over 1 is for a volume. correlate, border, constant, dtype */
ww_status ww_op_convolve_kernel(const double *weights, size_t depth, size_t height, size_t width, ww_op **op);
/* A Gaussian. radius, method ("exact" or "fast"), border, constant, dtype */
ww_status ww_op_blur(double sigma_y, double sigma_x, ww_op **op);
/* The mean of a window. border, constant, dtype */
ww_status ww_op_box(size_t height, size_t width, ww_op **op);
/* The derivative along "x", "y" or "z". correlate, border, constant, dtype */
ww_status ww_op_sobel(const char *axis, ww_op **op);
/* Of a window with odd sides. border, constant */
ww_status ww_op_median(size_t height, size_t width, ww_op **op);
/* `which` is "erode", "dilate", "opening", "closing" or "tophat". The sides are odd. shape ("box" or "disk") */
ww_status ww_op_morph(const char *which, size_t height, size_t width, ww_op **op);
/* Between spaces such as "rgb", "bgra", "gray", "hsv" and "lab", or from "bayer_rggb", "nv12" or "yuyv". dtype */
ww_status ww_op_color(const char *source, const char *target, ww_op **op);
/* For each channel of the result, three weights and an offset. dtype */
ww_status ww_op_color_matrix(const double matrix[12], ww_op **op);
/* One look-up table for all channels, or one after another for each. dtype */
ww_status ww_op_color_tables(const float *tables, size_t count, size_t entries, ww_op **op);
/* To the type "u8", "u16", "i16", "i32", "f16", "f32" or "f64", without scaling. */
ww_status ww_op_convert(const char *dtype, ww_op **op);
/* A copy of a rectangle, which must lie in the image. */
ww_status ww_op_crop(size_t top, size_t left, size_t height, size_t width, ww_op **op);
/* To this size. method: "nearest", "linear", "cubic", "lanczos" or "area" */
ww_status ww_op_resize(size_t height, size_t width, ww_op **op);
/* (linear resize - mean) / std, into a WW_CHW image. mean, std, dtype */
ww_status ww_op_to_tensor(size_t height, size_t width, ww_op **op);
/* The "max", "min", "mean" or "sum" along z. The batch is a volume, or volumes of so many planes: depth, dtype */
ww_status ww_op_project(const char *which, ww_op **op);
/* The Gaussian regression filter, in which NaN is a hole. The cutoff is in the unit of the spacing.
 * spacing (x, then y), order, robust, passes, fill, dtype, residual */
ww_status ww_op_regress(double cutoff, ww_op **op);
/* per_channel, skip_nan */
ww_status ww_op_sum(ww_op **op);
/* per_channel, skip_nan */
ww_status ww_op_stats(ww_op **op);
/* per_channel */
ww_status ww_op_histogram(size_t bins, double low, double high, ww_op **op);
/* The spacing is in the unit of the heights.
 * spacing (x, then y), s_filter, form, l_filter, order, robust, passes, outliers, parameters, profiles, sections */
ww_status ww_op_roughness(ww_op **op);
/* The steps as they are now, in a row, with conversions folded into the filters beside them. */
ww_status ww_op_pipeline(const ww_op *const *steps, size_t count, ww_op **op);
/* An operation by its name above, such as "regress", with no option set. */
ww_status ww_op_create(const char *name, ww_op **op);
void ww_op_free(ww_op *op);

/* Set an option, in any order. A value out of range is refused here, and changes nothing. Options that do not go
 * together are refused when the operation is used. */

/* As it is typed after the command's flag: "reflect", "3x5" or "f32"; a switch is "true" or "false". */
ww_status ww_op_set(ww_op *op, const char *name, const char *value);
/* A number, for all axes if the option has several. A switch is 0 or 1. */
ww_status ww_op_set_number(ww_op *op, const char *name, double value);
/* A list, or a pair. Sizes and sigmas are along y and x, or z, y and x: "window", "size" and "sigma" too. */
ww_status ww_op_set_numbers(ww_op *op, const char *name, const double *values, size_t count);

/* Describes the result for `in`, whose data is not read: packed, in the same kind of memory, with no data yet. */
ww_status ww_op_describe(const ww_op *op, const ww_image *in, ww_image *out);

/* ---- Running ---- */

/* Writes the result into `out`, which has the described size and type, any pitches, and no byte of `in`.
 *
 * With both in device memory, the work is enqueued on the device's stream with no copy and no wait, and can be
 * captured in a CUDA graph. The pixels must then live until it is done; the handles need not. With either on the
 * host, the call waits. So does a robust filter whose passes are not set. */
ww_status ww_apply(const ww_device *device, const ww_op *op, const ww_image *in, const ww_image *out);

/* As ww_apply, with both results of ww_op_regress. `passes` gets the number of fits, unless it is NULL. */
ww_status ww_regress(const ww_device *device, const ww_op *op, const ww_image *in, const ww_image *mean,
                     const ww_image *residual, size_t *passes);

/* Named lists of numbers. With per_channel, each list has the channels one after another.
 *   sum        "sum"
 *   stats      "count", "sum", "mean", "std", "min", "max"; "min_position" and "max_position", each as image, row,
 *              column and channel, or -1 if nothing was counted
 *   histogram  "counts", and once "edges"
 *   roughness  "measured", "non_measured", "outliers", "passes"; and each parameter that was asked for, such as "sa"
 *              or "rz", as NaN if it is undefined */
typedef struct ww_figures ww_figures;

/* Runs one of those four, and waits. To leave a sum or a histogram on the GPU instead, use ww_apply. */
ww_status ww_measure(const ww_device *device, const ww_op *op, const ww_image *in, ww_figures **figures);
ww_status ww_figures_count(const ww_figures *figures, const char *name, size_t *count);
ww_status ww_figures_get(const ww_figures *figures, const char *name, size_t index, double *value);
/* Exactly, for counts, positions and sums of integers. */
ww_status ww_figures_get_integer(const ww_figures *figures, const char *name, size_t index, int64_t *value);
void ww_figures_free(ww_figures *figures);

#ifdef __cplusplus
}
#endif
#endif
