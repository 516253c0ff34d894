//! Programs with one mistake each, their mended twins, and clean programs that tempt a false alarm.

use crate::{check, fixed};

macro_rules! faulty {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use super::*;

            const CASE: &str = concat!("cases/", stringify!($name));

            #[test]
            fn is_reported() {
                let run = check(CASE, |_| {});
                run.assert_names_a_mark_of(CASE);
                insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
                    insta::assert_snapshot!(stringify!($name), run.text);
                });
            }

            #[test]
            fn is_clean_when_mended() {
                check(CASE, fixed).assert_clean("ok\n");
            }
        }
    )*};
}

macro_rules! clean {
    ($($name:ident),* $(,)?) => {$(
        #[test]
        fn $name() {
            check(concat!("cases/", stringify!($name)), |_| {}).assert_clean("ok\n");
        }
    )*};
}

faulty![
    brightness_pitched,
    color_block_size,
    compact_bright_pixels,
    decimate_signal,
    edge_mask,
    half_gradient_streams,
    image_energy,
    image_pyramid,
    luma_histogram,
    mandelbrot_escape,
    max_pool_stack,
    median_filter,
    regression_watchdog,
    rgb_to_rgba,
    row_variation,
    smooth_with_gain,
    sum_reduction,
    texture_rows,
    threshold_image_struct,
    transpose_large_tiles,
    volume_projection,
    zoom_bilinear,
];

clean![clean_keypoint_records, clean_last_block_sum, clean_saturation_flag, clean_vertical_difference];

#[test]
fn the_manual_shows_real_reports() {
    let page = include_str!("../../../../docs/check-examples.md");
    for case in ["max_pool_stack", "regression_watchdog", "color_block_size", "sum_reduction", "texture_rows"]
    {
        let snapshot = std::fs::read_to_string(format!("tests/check/snapshots/{case}.snap")).unwrap();
        assert!(page.contains(snapshot.splitn(3, "---\n").last().unwrap().trim()), "{case}");
    }
}
