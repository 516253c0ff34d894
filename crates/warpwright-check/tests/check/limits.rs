//! The budget, the watchdog and the choice of card.

use std::time::Duration;

use warpwright_check::{Options, Verdict};

use crate::{check, fixed, path_of, try_check};

fn small_budget(options: &mut Options) {
    options.budget = Some(Duration::from_millis(200));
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
