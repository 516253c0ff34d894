//! Programs with one mistake each, their mended twins, and clean programs that tempt a false alarm.

use warpwright_check::{Options, Program};

use crate::{Run, check, fixed, options_for, path_of, run};

/// Checks a case on 1, 2 and 7 threads, which must not differ in anything.
fn check_on_any_threads(case: &str, adjust: impl FnOnce(&mut Options)) -> Run {
    let mut options = options_for(&[path_of(case)]);
    adjust(&mut options);
    let program = Program::build(&options).unwrap();
    let [one, others @ ..] = [1, 2, 7].map(|threads| {
        options.threads = threads;
        run(&options, |options| program.check(options, &mut |_| {})).unwrap()
    });
    for other in others {
        assert_eq!((&other.text, &other.stdout), (&one.text, &one.stdout));
    }
    one
}

/// The headers' place differs from one machine to the next.
fn without_toolkit(text: &str) -> String {
    let nvcc = warpwright_toolkit::nvcc().unwrap().canonicalize().unwrap();
    let toolkit = nvcc.ancestors().nth(2).unwrap();
    text.replace(toolkit.to_str().unwrap(), "CUDA")
}

macro_rules! faulty {
    ($folder:literal: $($name:ident),* $(,)?) => {$(
        mod $name {
            use super::*;

            const CASE: &str = concat!($folder, "/", stringify!($name));

            #[test]
            fn is_reported() {
                let run = check_on_any_threads(CASE, |_| {});
                run.assert_names_a_mark_of(CASE);
                insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
                    insta::assert_snapshot!(stringify!($name), without_toolkit(&run.text));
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
    ($folder:literal: $($name:ident),* $(,)?) => {$(
        #[test]
        fn $name() {
            check_on_any_threads(concat!($folder, "/", stringify!($name)), |_| {}).assert_clean("ok\n");
        }
    )*};
}

faulty![
    "cases":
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

clean!["cases": clean_keypoint_records, clean_last_block_sum, clean_saturation_flag, clean_vertical_difference];

faulty![
    "cases/ordering":
    async_tile_transpose,
    dependent_launch,
    device_heap_scratch,
    digit_block_registers,
    distinct_labels,
    flood_fill_recursion,
    forgotten_stream_argument,
    histogram_two_streams,
    logged_stages_streams,
    managed_image_struct,
    normalize_by_peak,
    overread_hides_later_race,
    per_stream_totals,
    pool_alloc_other_stream,
    prefetch_device_memory,
    query_as_wait,
    queue_reader_no_fence,
    registered_readback,
    rows_then_readback,
    running_total_chunks,
    scratch_freed_early,
    scroll_in_place,
    texture_written_in_kernel,
    timing_not_ready,
    upload_then_nonblocking,
    volatile_tree_sum,
];

clean!["cases/ordering": clean_callback_gate, clean_host_does_border, clean_memset_pinned, clean_progress_flag];

faulty!["cases/reach": forked_worker, wmma_tile_readback];

clean!["cases/reach": clean_graph_replay, clean_idle_blas_handle, clean_launch_ex, clean_timing_loop, clean_two_devices];

#[test]
fn clean_curand_state() {
    if !warpwright_toolkit::nvcc().unwrap().with_file_name("../include/curand_kernel.h").exists() {
        return eprintln!("skipped: cuRAND's headers are not installed");
    }
    check("cases/reach/clean_curand_state", |_| {}).assert_clean("ok\n");
}

/// CUDA does not promise what a stale read gives, and a card's clock is its own.
#[test]
fn the_probe_gets_an_h100s_answers() {
    let probe = || check("cases/card/probe", |options| options.gpu = "h100".into());
    let run = probe();
    let recorded = include_str!("../cases/card/h100.txt");
    assert_eq!(run.stdout.lines().count(), recorded.lines().count(), "{}", run.text);
    for (index, (ours, real)) in run.stdout.lines().zip(recorded.lines()).enumerate() {
        if real.starts_with("stale reads") {
            assert!(
                run.text.contains("`cudaMemcpy` and `lastWord`, on different streams, race"),
                "{}",
                run.text
            );
        } else if let Some(limits) = real.strip_prefix("NVIDIA H100 80GB HBM3") {
            assert!(ours.ends_with(limits), "{ours}");
        } else if ours.ends_with(" ms)") {
            // The probe tells a wait by the clock, so a busy machine can spoil an answer. A wrong one stays wrong.
            let is_right = |line: &str| line.rsplit_once(" (").is_some_and(|(answer, _)| answer == real);
            let is_right_again = |_| probe().stdout.lines().nth(index).is_some_and(is_right);
            assert!(is_right(ours) || (0..5).any(is_right_again), "{ours}");
        } else {
            assert_eq!(ours, real);
        }
    }
}

#[test]
fn the_manual_shows_real_reports() {
    let page = include_str!("../../../../docs/check-examples.md");
    for case in ["max_pool_stack", "regression_watchdog", "color_block_size", "sum_reduction", "texture_rows"]
    {
        let snapshot = std::fs::read_to_string(format!("tests/check/snapshots/{case}.snap")).unwrap();
        assert!(page.contains(snapshot.splitn(3, "---\n").last().unwrap().trim()), "{case}");
    }
}
