//! The steps that tensor-core instructions are made of. Each needs all 32 lanes of a warp.
//!
//! Every fragment is a list of tiles of eight rows. Lanes `4r` to `4r + 3` hold row `r` of a tile between them: a
//! register each of a factor, or two elements each of a sum. The right factor is held transposed.

/// What the elements of a fragment are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Half,
    Brain,
    /// tf32: an f32 whose low 13 bits do not count.
    Tensor,
    Single,
    Double,
    Integer {
        bits: u8,
        signed: bool,
    },
    Bit,
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Element::Half | Element::Brain => 16,
            Element::Tensor | Element::Single => 32,
            Element::Double => 64,
            Element::Integer { bits, .. } => bits.into(),
            Element::Bit => 1,
        }
    }

    /// The words of one register.
    pub fn words(self) -> usize {
        self.bits().div_ceil(32) as usize
    }

    pub fn in_register(self) -> u32 {
        (32 / self.bits()).max(1)
    }

    /// The words that a lane holds of one tile of sums.
    pub fn words_of_sums(self) -> usize {
        self.bits() as usize / 16
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product {
    pub factors: [Element; 2],
    pub addend: Element,
    pub result: Element,
    pub saturates: bool,
    /// Bits are multiplied by exclusive or.
    pub is_exclusive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    /// Checks that the rows of a matrix in memory are aligned. The inputs are its address, and its pitch in bytes.
    Rows { are_written: bool },
    /// The lanes exchange these words of a fragment, which a card may have loaded for each other.
    Exchange,
    /// From a row of eight halves in each lane to a tile for each eight lanes, as `ldmatrix` does.
    Distribute { transposes: bool },
    /// The reverse, as `stmatrix` does.
    Collect { transposes: bool },
    /// One tile of sums. The inputs are some tiles of the left factor, as many of the right, and the addend.
    Multiply(Product),
}

/// A card moves a matrix in pieces of this size, so its rows must start at multiples of it.
pub const ROW_ALIGNMENT: u8 = 16;
