//! Which axis of a stack is z, for operations that work along it.

use warpwright::Volumes;
use warpwright_io::Description;

use crate::outcome::{Failure, Outcome};
use crate::views::Stack;

/// How many volumes the stack holds. Without a z, each plane is one.
pub fn volumes(stack: &Stack) -> usize {
    let depth = Description::depth_axis(stack);
    stack.iter().enumerate().filter(|&(place, _)| Some(place) != depth).map(|(_, axis)| axis.1).product()
}

/// How the stack divides into volumes. A single plane is one.
pub fn division(stack: &Stack) -> Outcome<Volumes> {
    let planes = |axes: &Stack| axes.iter().map(|axis| axis.1).product();
    match Description::depth_axis(stack) {
        Some(place) => Ok(Volumes::new(planes(&stack[..place]), planes(&stack[place + 1..]))),
        None if stack.is_empty() => Ok(Volumes::ONE),
        None => Err(Failure::bad_input("the stack has channels but no Z axis; leave --layout out")),
    }
}

/// Whether time stands in for z.
pub fn is_along_time(stack: &Stack) -> bool {
    Description::depth_axis(stack).is_some_and(|place| stack[place].0 == 'T')
}

/// A stack with z as its fastest axis, so that the planes of each volume follow each other.
pub struct ByVolume {
    pub stack: Vec<(char, usize)>,
    /// Where each of its planes lies in the file.
    pub images: Vec<usize>,
}

impl ByVolume {
    pub fn new(stored: &Stack) -> Outcome<ByVolume> {
        let place = Description::depth_axis(stored).ok_or_else(missing)?;
        let mut stack = stored.to_vec();
        stack[place..].rotate_left(1);
        let depth = stored[place].1;
        let inner: usize = stored[place + 1..].iter().map(|axis| axis.1).product();
        let planes =
            |volume: usize| (0..depth).map(move |z| (volume / inner * depth + z) * inner + volume % inner);
        Ok(ByVolume { stack, images: (0..volumes(stored)).flat_map(planes).collect() })
    }
}

pub fn missing() -> Failure {
    Failure::bad_input("the input has only one plane along z; an array is a volume with --layout zyx")
}
