//! The profile parameters against their closed forms.

use super::*;

fn profile(length: usize, mut z: impl FnMut(f64) -> f64) -> Image<'static> {
    surface(1, length, |x, _| z(x))
}

#[test]
fn roughness_and_waviness_part_at_the_cutoff() {
    // 4.8 mm in steps of 0.5 µm, in µm. The Gaussian passes 2^-(cutoff / wavelength)² as waviness.
    let wave = |wavelength: f64, x: f64| (TAU * (x - 800.0) * 0.5 / wavelength).sin();
    let image = profile(9600, |x| wave(80.0, x) + 0.02 * x);
    let steps = ALL.with_spacing(0.5, 7.0).with_form(1).with_l_filter(800.0);
    let texture = measure(steps, &image);
    let expected = [
        ("Ra", FRAC_2_PI),
        ("Rq", FRAC_1_SQRT_2),
        ("Rz", 2.0),
        ("Rt", 2.0),
        ("Rp", 1.0),
        ("Rv", 1.0),
        ("Rku", 1.5),
        ("RSm", 80.0),
        ("Rdq", TAU / 80.0 * FRAC_1_SQRT_2),
        ("Pa", FRAC_2_PI),
    ];
    assert_figures(&texture, 0.002, &expected);
    assert_eq!((texture.sections, texture.notes.len(), texture.value("Sdq")), (Some(5), 0, None));

    let texture = measure(steps.with_form(0), &profile(9600, |x| 4.0 * wave(800.0, x)));
    let expected = [("Ra", 2.0 * FRAC_2_PI), ("Rz", 4.0), ("Wa", 2.0 * FRAC_2_PI), ("Wt", 4.0), ("Pt", 8.0)];
    assert_figures(&texture, 0.003, &expected);
}

#[test]
fn the_ends_are_discarded_and_each_section_counts_once() {
    // Sections of 1,000 points start at 700. In section k the amplitude is k, and in the ends it is 9.
    let amplitude = |x: f64| if (700.0..5700.0).contains(&x) { ((x + 300.0) / 1000.0).floor() } else { 9.0 };
    let image = profile(6400, |x| amplitude(x) * (TAU * x / 20.0).sin());
    let steps = ALL.with_l_filter(1000.0);
    assert_figures(&measure(steps, &image), 0.01, &[("Rz", 6.0), ("Rt", 10.0), ("Rp", 3.0), ("Pt", 18.0)]);
    assert_figures(&measure(steps.with_sections(3), &image), 0.01, &[("Rz", 6.0), ("Rt", 8.0)]);

    let few = measure(ALL.with_l_filter(2000.0), &image);
    assert!(few.sections == Some(2) && few.notes[0].contains("2 of the usual 5"));
    let none = measure(ALL.with_l_filter(3300.0), &image);
    assert_undefined(&none, &["Ra", "Rz", "Wt"], "shorter than two cutoffs");
    assert_figures(&none, 1e-9, &[("Pt", 18.0)]);
}

#[test]
fn a_square_wave_with_no_filter() {
    let texture = measure(ALL, &profile(1000, |x| if x % 40.0 < 10.0 { 4.0 } else { 0.0 }));
    let expected = [
        ("Ra", 1.5),
        ("Rq", 3f64.sqrt()),
        ("Rp", 3.0),
        ("Rv", 1.0),
        ("Rsk", 2.0 / 3f64.sqrt()),
        ("Rku", 7.0 / 3.0),
        ("RSm", 40.0),
        ("Rk", 0.0),
        ("Rvk", 0.0),
    ];
    assert_figures(&texture, 1e-12, &expected);
    assert_figures(&texture, 3e-3, &[("Rpk", 8.0)]);
    assert_undefined(&texture, &["Wa", "Wt"], "no L-filter");
}

#[test]
fn neither_ripple_nor_holes_change_the_width_of_the_elements() {
    let mut random = Random::new(6);
    let image = profile(8000, |x| match random.unit() < 0.05 || (3000.0..3700.0).contains(&x) {
        true => f64::NAN,
        false => (TAU * x / 400.0).sin() + 0.08 * (TAU * x / 7.0).sin(),
    });
    assert_figures(&measure(ALL, &image), 0.005, &[("RSm", 400.0)]);
    assert_undefined(&measure(ALL, &profile(100, |x| x)), &["RSm"], "no whole peak");
}

#[test]
fn a_surface_gives_the_mean_of_its_lines_measured_alone() {
    let mut random = Random::new(7);
    let z = |x: f64, y: f64| {
        if x == 2.0 || random.unit() < 0.03 {
            f64::NAN
        } else {
            x * y / 9.0 + x * (y / 3.0).sin() + random.signed()
        }
    };
    let image = surface(301, 6, z);
    let steps = Roughness::new().with_spacing(5.0, 2.0).with_s_filter(12.0).with_form(1).with_l_filter(90.0);
    let texture = measure(steps.with_profiles(Lines::Columns), &image);
    let alone = [0, 1, 3, 4, 5].map(|column| {
        measure(steps.with_parameters(Parameters::All), &image.crop(0..301, column..column + 1).unwrap())
    });
    for figure in &texture.figures[7..] {
        let mean = alone.iter().map(|line| line.value(figure.symbol).unwrap()).sum::<f64>() / 5.0;
        assert_figures(&texture, 1e-12, &[(figure.symbol, mean)]);
    }
    assert_eq!((texture.figures.len(), texture.sa), (24, measure(steps, &image).sa));
    assert!(texture.notes[0].starts_with("1 of the 6 columns have no Ra, Rq"), "{:?}", texture.notes);
    let across = Device::cpu().roughness(&steps.with_profiles(Lines::Columns), &profile(50, |x| x));
    assert_eq!(refused_argument(across), "profiles");
}
