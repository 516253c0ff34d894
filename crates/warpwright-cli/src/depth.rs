//! Which axis of a stack is z, for operations that work along it.

use crate::outcome::{Failure, Outcome};
use crate::views::Stack;

/// The place of Z; or else that of the last axis that has no meaning, or of T.
fn axis(stack: &Stack) -> Option<usize> {
    let last_of = |letters: &str| stack.iter().rposition(|axis| letters.contains(axis.0));
    last_of("Z").or(last_of("IQ")).or(last_of("T"))
}

/// How many volumes the stack holds. Without a z, each plane is one.
pub fn volumes(stack: &Stack) -> usize {
    let depth = axis(stack);
    stack.iter().enumerate().filter(|&(place, _)| Some(place) != depth).map(|(_, axis)| axis.1).product()
}

/// A stack with z as its fastest axis, so that the planes of each volume follow each other.
pub struct ByVolume {
    pub stack: Vec<(char, usize)>,
    /// Where each of its planes lies in the file.
    pub images: Vec<usize>,
}

impl ByVolume {
    pub fn new(stored: &Stack) -> Outcome<ByVolume> {
        let place = axis(stored).ok_or_else(missing)?;
        let mut stack = stored.to_vec();
        stack[place..].rotate_left(1);
        let depth = stored[place].1;
        let inner: usize = stored[place + 1..].iter().map(|axis| axis.1).product();
        let planes =
            |volume: usize| (0..depth).map(move |z| (volume / inner * depth + z) * inner + volume % inner);
        Ok(ByVolume { stack, images: (0..volumes(stored)).flat_map(planes).collect() })
    }

    /// Whether time stands in for z.
    pub fn is_along_time(&self) -> bool {
        self.stack.last().is_some_and(|axis| axis.0 == 'T')
    }
}

pub fn missing() -> Failure {
    Failure::bad_input("the input has only one plane along z; an array is a volume with --layout zyx")
}
