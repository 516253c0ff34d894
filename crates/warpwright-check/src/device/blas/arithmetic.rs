//! BLAS in f64, whatever the elements. A result is rounded once.

use half::{bf16, f16};

use crate::protocol::{Element, Routine};

impl Element {
    pub fn bytes(self) -> u64 {
        match self {
            Element::Byte => 1,
            Element::Half | Element::Brain => 2,
            Element::Single | Element::Integer => 4,
            Element::Double => 8,
        }
    }

    pub fn decode(self, bytes: &[u8]) -> f64 {
        fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect("they hold an element")
        }
        match self {
            Element::Byte => i8::from_ne_bytes(first(bytes)).into(),
            Element::Half => f16::from_ne_bytes(first(bytes)).into(),
            Element::Brain => bf16::from_ne_bytes(first(bytes)).into(),
            Element::Single => f32::from_ne_bytes(first(bytes)).into(),
            Element::Integer => i32::from_ne_bytes(first(bytes)).into(),
            Element::Double => f64::from_ne_bytes(first(bytes)),
        }
    }

    pub fn encode(self, value: f64, bytes: &mut [u8]) {
        match self {
            Element::Byte => bytes.copy_from_slice(&(value as i8).to_ne_bytes()),
            Element::Half => bytes.copy_from_slice(&f16::from_f64(value).to_ne_bytes()),
            Element::Brain => bytes.copy_from_slice(&bf16::from_f64(value).to_ne_bytes()),
            Element::Single => bytes.copy_from_slice(&(value as f32).to_ne_bytes()),
            Element::Integer => bytes.copy_from_slice(&(value as i64 as i32).to_ne_bytes()),
            Element::Double => bytes.copy_from_slice(&value.to_ne_bytes()),
        }
    }
}

/// A matrix whose columns follow each other.
pub struct Dense {
    rows: usize,
    columns: usize,
    pub values: Vec<f64>,
}

impl Dense {
    pub fn zeros([rows, columns]: [usize; 2]) -> Self {
        Dense { rows, columns, values: vec![0.0; rows * columns] }
    }

    pub fn add(&mut self, factor: f64, other: &Dense) {
        add_multiple(&mut self.values, factor, &other.values);
    }

    pub fn times(&self, right: &Dense) -> Dense {
        /// The columns of the result that share each pass over the left matrix, and stay in the cache.
        const PANEL: usize = 8;
        let mut product = Dense::zeros([self.rows, right.columns]);
        for (panel, sums) in product.values.chunks_mut(self.rows * PANEL).enumerate() {
            for (inner, left) in self.values.chunks(self.rows).enumerate() {
                for (column, sum) in (panel * PANEL..).zip(sums.chunks_mut(self.rows)) {
                    add_multiple(sum, right.values[column * right.rows + inner], left);
                }
            }
        }
        product
    }

    /// An index counts from 1, is the first among equals, and is 0 if there are no values.
    pub fn reduce(&self, routine: Routine) -> f64 {
        let magnitudes = self.values.iter().map(|value| value.abs());
        let index_of = |is_better: fn(&f64, &f64) -> bool| {
            let best = magnitudes
                .clone()
                .zip(1..)
                .reduce(|best, next| if is_better(&next.0, &best.0) { next } else { best });
            best.map_or(0, |(_, index)| index).into()
        };
        match routine {
            Routine::Largest => index_of(f64::gt),
            Routine::Smallest => index_of(f64::lt),
            Routine::Norm => magnitudes.fold(0.0, f64::hypot),
            _ => magnitudes.fold(0.0, |sum, magnitude| sum + magnitude),
        }
    }
}

fn add_multiple(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
