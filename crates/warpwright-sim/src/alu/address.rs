//! The address of an array's element in one step.

use super::row::Row;
use super::{Alu, File, Flow, Operands, for_this_processor};

/// Adds an index, times two to a power below 32, to an address.
#[inline(always)]
fn add_index([low, high]: [&Row; 2], index: &Row, shift: &Row, is_signed: bool) -> [Row; 2] {
    let shift = shift[0] % 32;
    let sum = Row::from_fn(|lane| low[lane].wrapping_add(index[lane] << shift));
    // In two steps, since one might be by 32.
    let carried = |index: u32| match is_signed {
        true => (index.cast_signed() >> 1 >> (31 - shift)).cast_unsigned(),
        false => index >> 1 >> (31 - shift),
    };
    let carry = |lane: usize| u32::from(sum[lane] < low[lane]);
    [sum, Row::from_fn(|lane| high[lane].wrapping_add(carried(index[lane])).wrapping_add(carry(lane)))]
}

#[inline(always)]
fn one_index<const SIGNED: bool>(file: &mut File, Operands { inputs, outputs }: &Operands<u16>) {
    let input = |number: usize| file.get(inputs[number]);
    let [low, high] = add_index([input(0), input(1)], input(2), input(3), SIGNED);
    file.set(outputs[0], &low);
    file.set(outputs[1], &high);
}

#[inline(always)]
fn two_indices<const ROW: bool, const COLUMN: bool>(
    file: &mut File,
    Operands { inputs, outputs }: &Operands<u16>,
) {
    let input = |number: usize| file.get(inputs[number]);
    let [low, high] = add_index([input(0), input(1)], input(2), input(3), ROW);
    let [low, high] = add_index([&low, &high], input(4), input(5), COLUMN);
    file.set(outputs[0], &low);
    file.set(outputs[1], &high);
}

/// `&base[index]`, or `&base[row][column]`, given whether each index is signed.
/// The inputs are the two words of the base, and then each index with its shift, which is a constant.
#[inline(never)]
pub fn element(first: bool, second: Option<bool>) -> Alu {
    let run = match (first, second) {
        (false, None) => for_this_processor!(one_index::<false>),
        (true, None) => for_this_processor!(one_index::<true>),
        (false, Some(false)) => for_this_processor!(two_indices::<false, false>),
        (false, Some(true)) => for_this_processor!(two_indices::<false, true>),
        (true, Some(false)) => for_this_processor!(two_indices::<true, false>),
        (true, Some(true)) => for_this_processor!(two_indices::<true, true>),
    };
    Alu { run, flow: Flow::Arithmetic, inputs: if second.is_some() { 6 } else { 4 }, outputs: 2 }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_element_is_where_wide_arithmetic_puts_it(
            base: u64, indices: [u32; 2], shifts in [0..32u32, 0..32u32], signs: [bool; 2],
        ) {
            let (mut expected, mut inputs) = (base, vec![base as u32, (base >> 32) as u32]);
            for (term, alu) in [element(signs[0], None), element(signs[0], Some(signs[1]))].into_iter().enumerate() {
                let (index, shift, is_signed) = (indices[term], shifts[term], signs[term]);
                let wide = if is_signed { i64::from(index as i32) as u64 } else { index.into() };
                expected = expected.wrapping_add(wide << shift);
                inputs.extend([index, shift]);
                let mut results = [Row::ZERO; 2];
                alu.evaluate(&Vec::from_iter(inputs.iter().copied().map(Row::splat)), &mut results);
                prop_assert_eq!(u64::from(results[1][7]) << 32 | u64::from(results[0][7]), expected);
            }
        }
    }
}
