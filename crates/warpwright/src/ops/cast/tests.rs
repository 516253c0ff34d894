use super::Cast;
use crate::DType::{F16, F32, F64, I16, I32, U8};
use crate::testing::*;
use crate::{DType, Format, Shape};

#[test]
fn casts_round_and_saturate() {
    let values = [0.5, 1.5, -2.5, 254.5, 300.0, -40_000.0, 70_000.0, 3e9, 16_777_217.0, f64::NAN, -0.0, 1e-7];
    for (&from, &to) in DType::ALL.iter().flat_map(|from| DType::ALL.iter().map(move |to| (from, to))) {
        let input =
            image_of(Format::new(Shape::new(2, 16, 3), from), |_, y, x, _| values[(x + y) % values.len()]);
        let expected = image_of(Format::new(input.shape(), to), |i, y, x, c| value_at(&input, i, y, x, c));
        let on_gpu = [(U8, F32), (F32, I16), (F64, I32), (I32, F16)].contains(&(from, to));
        let result = if on_gpu { same_everywhere } else { same_on_cpus }(&Cast::new(to), &input);
        assert_same_bits(&result, &expected, &format!("{from} to {to}"));
    }
}
