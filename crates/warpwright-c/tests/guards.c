/* What the C interface refuses, and what it must not. */
#include "expect.h"

static float frame[8][12], result[8][12];

static void handles(void) {
    ww_device *device = (ww_device *)frame;
    ww_op *op = (ww_op *)frame;
    EXPECT(strcmp(ww_last_error(), "") == 0);
    REFUSED(ww_device_open("abacus", &device), "device: ");
    EXPECT(device == NULL);
    REFUSED(ww_device_open(NULL, &device), "name: is null");
    REFUSED(ww_device_open("cpu", NULL), "device: is null");
    EXPECT(ww_device_open("cuda:99", &device) == WW_UNAVAILABLE);
    REFUSED(ww_device_synchronize(NULL), "device: is null");
    REFUSED(ww_op_blur(-1, 2, &op), "sigma: ");
    EXPECT(op == NULL);
    REFUSED(ww_op_blur(1, 1, NULL), "op: is null");
    REFUSED(ww_op_pool("median", 2, 2, &op), "op: ");
    REFUSED(ww_op_pool("max", 0, 2, &op), "window: ");
    REFUSED(ww_op_pool("max", (size_t)-2, 2, &op), "window: ");
    REFUSED(ww_op_convolve(NULL, 3, NULL, 0, &op), "rows: is null");
    REFUSED(ww_op_convolve(NULL, 0, NULL, 0, &op), "rows: ");
    REFUSED(ww_op_color("rgb", NULL, &op), "target: is null");
    REFUSED(ww_op_color_matrix(NULL, &op), "matrix: is null");
    REFUSED(ww_op_color_tables(frame[0], 1, (size_t)-1, &op), "tables: ");
    REFUSED(ww_op_color_tables(frame[0], 1, 0, &op), "tables: ");
    REFUSED(ww_op_create("blurr", &op), "operation: ");
    REFUSED(ww_op_pipeline((const ww_op *[]){NULL}, 1, &op), "step: is null");
    ww_op_free(NULL);
    ww_device_close(NULL);
    ww_buffer_free(NULL);
    ww_figures_free(NULL);
}

static void options(const ww_device *cpu) {
    const ww_image in = ww_image_view(frame, WW_F32, 8, 12, 1), out = ww_image_view(result, WW_F32, 8, 12, 1);
    ww_op *op;
    SUCCEEDS(ww_op_create("box", &op));
    REFUSED(ww_apply(cpu, op, &in, &out), "size: must be given");
    SUCCEEDS(ww_op_set(op, "size", "1x3"));
    REFUSED(ww_op_set(op, "sigma", "2"), "option: box has no \"sigma\"");
    REFUSED(ww_op_set(op, "border", "nearest"), "border: ");
    REFUSED(ww_op_set(op, "border", NULL), "value: is null");
    REFUSED(ww_op_set_number(op, "size", 2.5), "size: ");
    SUCCEEDS(ww_op_set_number(op, "constant", 3));
    REFUSED(ww_apply(cpu, op, &in, &out), "constant: ");
    SUCCEEDS(ww_op_set(op, "border", "constant"));
    SUCCEEDS(ww_apply(cpu, op, &in, &out));
    EXPECT(result[4][0] == 1 && result[4][1] == 0 && result[4][11] == 1);
    ww_op_free(op);
}

static void images(const ww_device *cpu, const ww_op *blur) {
    const ww_image in = ww_image_view(frame, WW_F32, 8, 12, 1), out = ww_image_view(result, WW_F32, 8, 12, 1);
    ww_image bad;
    REFUSED(ww_apply(NULL, blur, &in, &out), "device: is null");
    REFUSED(ww_apply(cpu, NULL, &in, &out), "op: is null");
    REFUSED(ww_apply(cpu, blur, NULL, &out), "in: is null");
    REFUSED(ww_apply(cpu, blur, &in, NULL), "out: is null");
#define BAD_OUTPUT(change, start) \
    bad = out;                    \
    change;                       \
    REFUSED(ww_apply(cpu, blur, &in, &bad), start)
    BAD_OUTPUT(bad.data = NULL, "out: has a null data pointer");
    BAD_OUTPUT(bad.data = (char *)result + 1, "out: ");
    BAD_OUTPUT(bad.height = 7, "out: is 7");
    BAD_OUTPUT(bad.width = (size_t)-1, "out: ");
    BAD_OUTPUT(bad.channels = 0, "out: ");
    BAD_OUTPUT(bad.dtype = WW_U16, "out: ");
    BAD_OUTPUT(bad.dtype = (ww_dtype)0, "out: has the unknown dtype");
    BAD_OUTPUT(bad.layout = (ww_layout)7, "out: has the unknown layout");
    BAD_OUTPUT(bad.memory = WW_DEVICE, "out: is in device memory");
    BAD_OUTPUT(bad.row_pitch = 12, "out: has a row_pitch of 12");
    BAD_OUTPUT(bad.row_pitch = (size_t)-48, "out: ");
    BAD_OUTPUT(bad.reserved[3] = 1, "out: has reserved fields");
    bad = in;
    bad.height = 0;
    REFUSED(ww_apply(cpu, blur, &bad, &out), "image: ");
}

/* Two crops of the frame are refused exactly when they share a pixel. */
static void overlaps(const ww_device *cpu, const ww_op *blur) {
    ww_image fixed = ww_image_view(&frame[3][4], WW_F32, 2, 3, 1), moved;
    int y, x;
    fixed.row_pitch = sizeof frame[0];
    for (y = 0; y <= 6; ++y) {
        for (x = 0; x <= 9; ++x) {
            moved = fixed;
            moved.data = &frame[y][x];
            if (abs(y - 3) < 2 && abs(x - 4) < 3) {
                REFUSED(ww_apply(cpu, blur, &fixed, &moved), "out: overlaps");
                REFUSED(ww_copy(cpu, &moved, &fixed), "out: overlaps");
            } else {
                SUCCEEDS(ww_apply(cpu, blur, &fixed, &moved));
            }
        }
    }
}

static void figures(const ww_device *cpu, const ww_op *blur) {
    const ww_image in = ww_image_view(frame, WW_F32, 8, 12, 1), out = ww_image_view(result, WW_F32, 8, 12, 1);
    ww_figures *found;
    ww_op *op;
    double value;
    int64_t integer;
    REFUSED(ww_measure(cpu, blur, &in, &found), "op: gives an image");
    REFUSED(ww_regress(cpu, blur, &in, &out, &out, NULL), "op: ");
    SUCCEEDS(ww_op_regress(5, &op));
    REFUSED(ww_regress(cpu, op, &in, &out, &out, NULL), "residual: overlaps");
    ww_op_free(op);
    SUCCEEDS(ww_op_roughness(&op));
    REFUSED(ww_apply(cpu, op, &in, &out), "operation: gives figures");
    SUCCEEDS(ww_measure(cpu, op, &in, &found));
    REFUSED(ww_figures_get(found, "sum", 0, &value), "name: ");
    REFUSED(ww_figures_get(found, "sq", 1, &value), "index: ");
    REFUSED(ww_figures_get_integer(found, "sq", 0, &integer), "name: ");
    SUCCEEDS(ww_figures_get_integer(found, "measured", 0, &integer));
    EXPECT(integer == 96);
    ww_figures_free(found);
    ww_op_free(op);
}

int main(void) {
    ww_device *cpu;
    ww_op *blur;
    handles();
    SUCCEEDS(ww_device_open("cpu", &cpu));
    SUCCEEDS(ww_op_blur(2.0, 2.0, &blur));
    REFUSED(ww_device_set_stream(cpu, NULL), "device: has no streams");
    REFUSED(ww_device_set_launch_budget(cpu, -1), "seconds: ");
    options(cpu);
    images(cpu, blur);
    overlaps(cpu, blur);
    figures(cpu, blur);
    ww_op_free(blur);
    ww_device_close(cpu);
    puts(ww_version());
    return 0;
}
