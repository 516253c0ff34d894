//! The number types that files use, and their exact conversion to the library's.

use warpwright::{DType, f16};

use crate::error::{Parsed, invalid};
use crate::limits;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Unsigned,
    Signed,
    Float,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Stored {
    kind: Kind,
    /// In bytes.
    pub size: usize,
    /// The type that holds its values in memory.
    pub dtype: DType,
}

impl Stored {
    pub fn new(kind: Kind, size: usize) -> Option<Stored> {
        let dtype = match (kind, size) {
            (Kind::Unsigned, 1) => DType::U8,
            (Kind::Unsigned, 2) => DType::U16,
            (Kind::Signed, 1 | 2) => DType::I16,
            (Kind::Unsigned | Kind::Signed, 4 | 8) => DType::I32,
            (Kind::Float, 2) => DType::F16,
            (Kind::Float, 4) => DType::F32,
            (Kind::Float, 8) => DType::F64,
            _ => return None,
        };
        Some(Stored { kind, size, dtype })
    }

    pub fn of(dtype: DType) -> Stored {
        let kind = match dtype {
            DType::U8 | DType::U16 => Kind::Unsigned,
            _ if dtype.is_float() => Kind::Float,
            _ => Kind::Signed,
        };
        Stored { kind, size: dtype.size(), dtype }
    }

    pub fn kind(self) -> Kind {
        self.kind
    }

    /// Fills `out` with the values that `read` gives in this type, straight into it if the types agree.
    pub fn read_into(self, out: &mut [u8], read: impl FnOnce(&mut [u8]) -> Parsed<()>) -> Parsed<()> {
        if self == Stored::of(self.dtype) {
            return read(out);
        }
        let mut stored = limits::zeroed(out.len() / self.dtype.size() * self.size)?;
        read(&mut stored)?;
        for (from, to) in stored.chunks_exact(self.size).zip(out.chunks_exact_mut(self.dtype.size())) {
            let negative = self.kind == Kind::Signed && from[self.size - 1] >= 0x80;
            let mut bytes = [if negative { 0xff } else { 0 }; 16];
            bytes[..self.size].copy_from_slice(from);
            let value = i128::from_le_bytes(bytes);
            i32::try_from(value).map_err(|_| {
                invalid!(
                    "its value {value} does not fit i32, the widest integer type here; save it as float64"
                )
            })?;
            to.copy_from_slice(&bytes[..to.len()]);
        }
        Ok(())
    }

    /// The little-endian bytes of the nearest value.
    pub fn encode(self, value: f64) -> Vec<u8> {
        match (self.kind, self.size) {
            (Kind::Float, 2) => f16::from_f64(value).to_le_bytes().into(),
            (Kind::Float, 4) => (value as f32).to_le_bytes().into(),
            (Kind::Float, _) => value.to_le_bytes().into(),
            _ => (value as i64).to_le_bytes()[..self.size].into(),
        }
    }

    pub fn swap_bytes(self, values: &mut [u8]) {
        values.chunks_exact_mut(self.size).for_each(<[u8]>::reverse);
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "pixels go to and from files without conversion");
