//! A window as a few passes that each take the extreme of a few taps.
//!
//! The extreme of a long run of pixels is that of a few shorter, overlapping runs, and a disk is a stack of such
//! runs (Urbach and Wilkinson, 2008). A tap that leaves the image reads the nearest pixel inside. That pixel is in
//! the window already, since all these shapes are convex and symmetric, so it changes nothing.

/// Taps in a pass of a box. More passes would each cost a trip through memory.
const BOX_TAPS: usize = 9;

/// A pixel of a level, by its offset along y and x. Level 0 is the input, and level n the result of pass n.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Tap {
    pub level: u32,
    pub offset: [i32; 2],
}

/// The same flat shape in some slices, of which the extreme is taken first.
#[derive(Clone)]
pub(super) struct Layer {
    /// Offsets along z.
    pub slices: Vec<isize>,
    /// The radius of each chord from the middle row on.
    pub chords: Vec<usize>,
    /// The last gives the result.
    pub passes: Vec<Vec<Tap>>,
}

impl Layer {
    /// For each level, how many rows and columns around the results it is needed for.
    pub fn margins(&self) -> Vec<[usize; 2]> {
        let mut margins = vec![[0; 2]; self.passes.len() + 1];
        for (index, taps) in self.passes.iter().enumerate().rev() {
            let around = margins[index + 1];
            for Tap { level, offset } in taps {
                let margin = &mut margins[*level as usize];
                *margin =
                    [0, 1].map(|axis| margin[axis].max(around[axis] + offset[axis].unsigned_abs() as usize));
            }
        }
        margins
    }
}

/// The union of some layers.
#[derive(Clone)]
pub(super) struct Element {
    /// Along z, y and x.
    pub radii: [usize; 3],
    pub is_box: bool,
    pub layers: Vec<Layer>,
}

/// The centres of the fewest runs of radius `short` that cover one of radius `long`.
fn covering(short: usize, long: usize) -> impl Iterator<Item = i32> {
    let (length, slack) = (2 * short + 1, (long - short) as i32);
    (0..(2 * long + 1).div_ceil(length)).map(move |run| ((run * length) as i32 - slack).min(slack))
}

impl Element {
    pub fn of_box(radii: [usize; 3]) -> Self {
        let [depth, height, width] = radii;
        let mut passes: Vec<Vec<Tap>> = Vec::new();
        if height == 0 && width == 0 {
            passes.push(vec![Tap { level: 0, offset: [0, 0] }]);
        } else {
            for (radius, [down, across]) in [(height, [1, 0]), (width, [0, 1])] {
                // The fewest passes, with about as many taps in each.
                let count = (2 * radius).checked_ilog(BOX_TAPS).map_or(0, |log| log + 1);
                let taps =
                    (3..BOX_TAPS).step_by(2).find(|taps| taps.pow(count) > 2 * radius).unwrap_or(BOX_TAPS);
                let mut reached = 0;
                while reached < radius {
                    let (next, level) = (radius.min((2 * reached + 1) * taps / 2), passes.len() as u32);
                    let tap = |step| Tap { level, offset: [step * down, step * across] };
                    passes.push(covering(reached, next).map(tap).collect());
                    reached = next;
                }
            }
        }
        let slices = (-(depth as isize)..=depth as isize).collect();
        Self { radii, is_box: true, layers: vec![Layer { slices, chords: vec![width; height + 1], passes }] }
    }

    /// The part of a ball that lies within `reach`.
    pub fn of_ball(radii: [usize; 3], reach: [usize; 3]) -> Self {
        let layer = |z: usize| {
            let chords =
                Vec::from_iter((0..=reach[1]).map_while(|y| Some(half_chord(radii, z, y)?.min(reach[2]))));
            let rows = covering(0, chords.len() - 1).map(|y| (y, chords[y.unsigned_abs() as usize]));
            let mut slices = vec![-(z as isize), z as isize];
            slices.dedup();
            Layer { slices, passes: chord_passes(&Vec::from_iter(rows)), chords }
        };
        Self { radii: reach, is_box: false, layers: (0..=reach[0]).map(layer).collect() }
    }

    /// Reads for one value.
    pub fn taps(&self) -> usize {
        let in_layer = |layer: &Layer| layer.slices.len() + layer.passes.iter().map(Vec::len).sum::<usize>();
        self.layers.iter().map(in_layer).sum()
    }
}

/// The greatest x with (z / rz)² + (y / ry)² + (x / rx)² ≤ 1, if there is one.
fn half_chord(radii: [usize; 3], z: usize, y: usize) -> Option<usize> {
    let square = |length: usize| (length as u128).pow(2);
    let (depth, height) = (square(radii[0].max(1)), square(radii[1].max(1)));
    let rest = (depth * height).checked_sub(square(z) * height + square(y) * depth)?;
    Some((rest * square(radii[2]) / (depth * height)).isqrt() as usize)
}

/// From each chord's row and radius. Every level triples the run of the one before, and the last pass covers each
/// chord with up to three runs.
fn chord_passes(chords: &[(i32, usize)]) -> Vec<Vec<Tap>> {
    let longest = chords.iter().map(|&(_, radius)| radius).max().unwrap_or(0);
    let tripled = |&radius: &usize| Some(3 * radius + 1).filter(|&next| next < longest);
    let runs = Vec::from_iter(std::iter::successors(Some(0), tripled));
    let taps = |y: i32, radius: usize, level: usize| {
        covering(runs[level], radius).map(move |x| Tap { level: level as u32, offset: [y, x] })
    };
    let mut passes = Vec::from_iter((1..runs.len()).map(|level| taps(0, runs[level], level - 1).collect()));
    let chord = |&(y, radius): &(i32, usize)| taps(y, radius, runs.partition_point(|&run| run <= radius) - 1);
    passes.push(chords.iter().flat_map(chord).collect());
    passes
}
