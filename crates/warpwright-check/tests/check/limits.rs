//! The budget, the choice of kernels, the watchdog and the choice of card.

use std::time::Duration;

use warpwright_check::{Options, Progress, Verdict};

use crate::{check, fixed, options_for, path_of, run, try_check};

fn small_budget(options: &mut Options) {
    options.budget = Some(Duration::from_millis(80));
}

#[test]
fn past_the_budget_a_fault_in_a_corner_is_still_found() {
    check("programs/over_budget", small_budget).assert_names_a_mark_of("programs/over_budget");
}

#[test]
fn past_the_budget_no_value_is_trusted() {
    let run = check("programs/over_budget", |options| {
        small_budget(options);
        fixed(options);
    });
    assert_eq!((run.report.verdict(), run.stdout.as_str()), (Verdict::Incomplete, ""), "{}", run.text);
    assert!(run.text.contains("partly checked"));
}

#[test]
fn the_budget_runs_out_at_the_same_place_on_any_threads() {
    let [one, seven] = [1, 7].map(|threads| {
        check("programs/over_budget", |options| {
            small_budget(options);
            options.threads = threads;
        })
    });
    assert!(one.text.contains("ran out"));
    assert_eq!(one.text, seven.text);
}

#[test]
fn progress_names_the_kernel_and_its_share() {
    let mut options = options_for(&[path_of("programs/over_budget")]);
    small_budget(&mut options);
    let mut shares = Vec::new();
    let mut listen = |progress: Progress| {
        if let Progress::Kernel { name: "number", done, blocks: 65_792, .. } = progress {
            shares.push(done);
        }
    };
    run(&options, |options| warpwright_check::check(options, &mut listen)).unwrap();
    assert!(shares.is_sorted() && shares.first() < shares.last(), "{shares:?}");
}

#[test]
fn kernels_that_are_left_out_run_unchecked_and_are_named() {
    let case = "cases/ordering/overread_hides_later_race";
    let only = |pattern: &str| check(case, |options| options.kernels = vec![pattern.into()]);
    let kinds =
        |run: &crate::Run| run.findings("error").into_iter().map(|(kind, _)| kind).collect::<Vec<_>>();
    assert_eq!(kinds(&only("nextValue")), ["out-of-bounds"]);
    assert_eq!(kinds(&only("rev?rse")), ["race"]);

    let none = check(case, |options| {
        fixed(options);
        options.kernels = vec!["no?such".into()];
    });
    assert_eq!((none.report.verdict(), none.stdout.as_str()), (Verdict::Incomplete, "ok\n"));
    assert!(none.text.contains("`nextValue`") && none.text.contains("matches no kernel"), "{}", none.text);
}

#[test]
fn a_limit_within_the_estimates_error_is_a_warning() {
    let run = check("../benches/watchdog", |options| {
        options.gpu = "h100".into();
        options.arguments = vec!["plane-fit-368".into()];
        // An H100 took 24 ms.
        options.watchdog = Some(Duration::from_millis(24));
        options.budget = Some(Duration::from_millis(400));
    });
    assert_eq!((run.findings("error").len(), run.findings("warning")[0].0.as_str()), (0, "watchdog"));
    assert!(run.text.contains("the time lies between"), "{}", run.text);
}

#[test]
fn an_endless_loop_in_one_block_is_a_watchdog_error() {
    check("programs/endless_loop", |_| {}).assert_names_a_mark_of("programs/endless_loop");
}

#[test]
fn the_card_sets_the_limits() {
    let run = check("cases/color_block_size", |options| {
        fixed(options);
        options.gpu = "GeForce 9800 GX2".into();
    });
    assert!(run.text.contains("900 threads in a block, and the GeForce 9800 GX2 allows 512"), "{}", run.text);
}

#[test]
fn the_estimate_fits_a_plane_fit_that_took_12_seconds_on_a_9800_gx2() {
    let run = check("../benches/watchdog", |options| {
        options.gpu = "9800gx2".into();
        options.arguments = vec!["plane-fit-368".into()];
    });
    let message = run.json["findings"][0]["message"].as_str().unwrap();
    let seconds: f64 = message.split_once("about ").unwrap().1.split_once(" s ").unwrap().0.parse().unwrap();
    assert!((12.3 / 1.5..12.3 * 1.5).contains(&seconds), "{message}");
}

#[test]
fn an_unknown_card_is_refused_with_the_choices() {
    let error =
        try_check(&[path_of("cases/sum_reduction")], |options| options.gpu = "voodoo".into()).err().unwrap();
    assert!(error.to_string().contains("k2000"), "{error}");
}
