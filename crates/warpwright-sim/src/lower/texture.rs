//! Texture and surface instructions. A texture has one level, so a level of detail changes nothing.

use super::operand::elements;
use super::{Lowered, Lowering, Reject, UNSUPPORTED};
use crate::ir::{Op, Outside, Sampling, Virtual};
use crate::ptx::{Operand, Type};

impl Lowering<'_> {
    /// The number of axes, and whether a layer comes before them.
    fn geometry(&mut self) -> Lowered<(u8, bool)> {
        let shapes = [
            ("1d", (1, false)),
            ("2d", (2, false)),
            ("3d", (3, false)),
            ("a1d", (1, true)),
            ("a2d", (2, true)),
        ];
        self.choice(&shapes).ok_or(UNSUPPORTED)
    }

    /// The handle and three coordinates, with any layer last.
    fn position(&mut self, index: usize, (axes, layered): (u8, bool), ty: Type) -> Lowered<Vec<Virtual>> {
        let Operand::Address(parts, 0) = self.operand(index)? else { return Err(UNSUPPORTED) };
        let [handle, coordinates] = &parts[..] else { return Err(UNSUPPORTED) };
        let given = elements(coordinates).get(..usize::from(axes) + usize::from(layered));
        let (layer, along) = given.ok_or(Reject::Malformed("too few coordinates"))?.split_at(layered.into());
        let mut inputs = vec![self.word(0); 4];
        inputs[0] = self.read(handle, Type::U64)?[0];
        for (input, coordinate) in inputs[1..].iter_mut().zip(along) {
            *input = self.read(coordinate, ty)?[0];
        }
        if let [layer] = layer {
            inputs[3] = self.read(layer, Type::U32)?[0];
        }
        Ok(inputs)
    }

    pub fn texture(&mut self, gather: bool) -> Lowered {
        let (geometry, texel, coordinate) = (self.geometry()?, self.ty()?, self.ty()?);
        let channel = self.choice(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)]);
        self.flag("base");
        if let Some(last) = self.choice(&[("level", 2), ("grad", 3)]) {
            self.operand(last)?;
        }
        let sampling = match (channel, coordinate.is_float()) {
            (Some(channel), true) if gather && geometry == (2, false) => Sampling::Gather { channel },
            (None, true) if !gather => Sampling::Sample { axes: geometry.0, layered: geometry.1 },
            (None, false) if !gather => Sampling::Fetch,
            _ => return Err(UNSUPPORTED),
        };
        let channels = elements(self.operand(0)?);
        if !self.flag("v4") || texel.width() != 32 || texel.count != 1 || channels.len() != 4 {
            return Err(UNSUPPORTED);
        }
        let inputs = self.position(1, geometry, coordinate)?;
        let words = self.produce(Op::Texture(sampling), 4, &inputs);
        self.unpack(channels, texel, &words, 0)
    }

    pub fn surface(&mut self, store: bool) -> Lowered {
        let outside =
            self.choice(&[("trap", Outside::Trap), ("clamp", Outside::Clamp), ("zero", Outside::Zero)]);
        let (outside, geometry) = (outside.filter(|_| self.flag("b")).ok_or(UNSUPPORTED)?, self.geometry()?);
        let (ty, data, bytes) = self.data(store.into())?;
        let mut inputs = self.position((!store).into(), geometry, Type::U32)?;
        let op = Op::Texture(Sampling::Surface { store, bytes, outside });
        if store {
            inputs.extend(self.pack(data, ty)?);
            self.emit(op, &[], &inputs);
            return Ok(());
        }
        let words = self.produce(op, bytes.div_ceil(4).into(), &inputs);
        self.unpack(data, ty, &words, 0)
    }

    pub fn texture_size(&mut self) -> Lowered {
        let axis = self.choice(&[("width", 0), ("height", 1), ("depth", 2)]).ok_or(UNSUPPORTED)?;
        let (_, Operand::Address(handle, 0)) = (self.ty()?, self.operand(1)?) else {
            return Err(UNSUPPORTED);
        };
        let [handle, _] = self.read(&handle[0], Type::U64)?;
        let [size, zero, ..] = self.produce(Op::Texture(Sampling::Size { axis }), 1, &[handle; 4]);
        self.result([size, zero])
    }
}
