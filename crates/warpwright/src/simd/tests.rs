//! Each level's vectors against scalar arithmetic.

use super::{BLOCK, NO_BYTE, Simd, SimdLevel, Vector, nearest_bytes, with_simd};
use crate::testing::Random;

/// Enough for four of the widest vectors.
const COUNT: usize = 64;

fn awkward(random: &mut Random) -> [f32; COUNT] {
    let specials =
        [0.0, -0.0, 0.5, 2.5, -1.0, 254.5, 255.5, 3e9, -3e9, 1e-40, f32::INFINITY, f32::NAN, -f32::NAN];
    std::array::from_fn(|_| match random.within(0..2) {
        0 => random.pick(&specials),
        _ => (300.0 * random.signed()) as f32,
    })
}

#[inline(always)]
fn check_floats<S: Simd>(simd: S, [a, b, c]: &[[f32; COUNT]; 3]) {
    let (x, y, z) = (Vector::load(simd, a), Vector::load(simd, b), Vector::load(simd, c));
    type Scalar = fn(f32, f32, f32) -> f32;
    let cases: [(&str, _, Scalar); 8] = [
        ("fma", x.fma(y, z), f32::mul_add),
        ("quotient", (x - y) / (z * x + y), |a, b, c| (a - b) / (c * a + b)),
        ("floor", (-x).floor(), |a, _, _| (-a).floor()),
        ("abs", x.abs(), |a, _, _| a.abs()),
        ("less", x.if_less(y, z, 7.0), |a, b, c| if a < b { c } else { 7.0 }),
        ("at most", x.if_at_most(y, z, 7.0), |a, b, c| if a <= b { c } else { 7.0 }),
        ("equal", x.if_equal(y, z, 7.0), |a, b, c| if a == b { c } else { 7.0 }),
        ("NaN", x.if_nan(y, z), |a, b, c| if a.is_nan() { b } else { c }),
    ];
    for (name, vector, scalar) in cases {
        let mut lanes = [0.0; COUNT];
        vector.store(&mut lanes);
        for (i, lane) in lanes.iter().enumerate().take(Vector::<S, f32>::LEN) {
            let operands = (a[i], b[i], c[i]);
            assert_eq!(
                format!("{lane:?}"),
                format!("{:?}", scalar(a[i], b[i], c[i])),
                "{name} of {operands:?}"
            );
        }
    }
}

#[inline(always)]
fn check_bytes<S: Simd>(simd: S, floats: &[f32; COUNT], picks: &[u8; BLOCK]) {
    let (lanes, mut actual) = (Vector::<S, f32>::LEN, [0; COUNT]);
    let expected = floats.map(|value| value.round_ties_even() as u8);
    let bytes = nearest_bytes([0, 1, 2, 3].map(|index| Vector::load(simd, &floats[index * lanes..])));
    bytes.store_bytes(&mut actual);
    assert_eq!(actual[..S::BYTES], expected[..S::BYTES], "{floats:?}");

    bytes.shuffle(picks).split_blocks(|index, block| {
        let from = &expected[index * BLOCK..][..BLOCK];
        assert_eq!(block, picks.map(|pick| from.get(usize::from(pick)).map_or(0, |&byte| byte)));
    });

    let (places, mut picked) = (picks.map(|pick| usize::from(pick) % lanes), [0.0; COUNT]);
    Vector::load(simd, floats)
        .permute(Vector::convert(simd, &places, |place| place as i32))
        .store(&mut picked);
    assert_eq!(picked.map(f32::to_bits)[..lanes], places.map(|place| floats[place].to_bits())[..lanes]);

    let (table, mut found) = (std::array::from_fn(|index| 0.25 - index as f32), [0.0; COUNT]);
    Vector::convert(simd, &expected, i32::from).look_up(&table).store(&mut found);
    assert_eq!(found[..lanes], expected.map(|byte| table[usize::from(byte)])[..lanes]);
}

#[test]
fn vectors_agree_with_scalars() {
    let mut random = Random::new(1);
    for level in SimdLevel::available().flat_map(|level| [level; 200]) {
        let operands = [awkward(&mut random), awkward(&mut random), awkward(&mut random)];
        let picks = std::array::from_fn(|_| match random.within(0..20) {
            pick @ ..BLOCK => pick as u8,
            _ => NO_BYTE,
        });
        with_simd!(level, simd => {
            check_floats(simd, &operands);
            check_bytes(simd, &operands[0], &picks);
        });
    }
}
