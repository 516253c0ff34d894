//! Which bits of a warp's registers are uninitialised.

use crate::alu::row::{Row, truth};
use crate::alu::{Alu, CONSTANT, File, Flow, MAX_INPUTS, MAX_OUTPUTS};
use crate::ir::Instruction;

/// The instruction that first fetched an uninitialised value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub pc: u32,
    pub thread: u32,
    pub block: u64,
    /// Zero for a register that was never written.
    pub address: u64,
    /// A shuffle from a lane that its mask leaves out.
    pub outside_mask: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Mark {
    /// The lanes with any uninitialised bit.
    pub lanes: u32,
    /// Those of them whose value has been through arithmetic, and so is more than a copy.
    pub computed: u32,
    pub origin: Origin,
}

impl Mark {
    /// Adds the lanes of `other`, keeping the first origin unless the new one is likelier to be the fault.
    pub fn merge(&mut self, other: Mark) {
        let weight = |mark: &Mark| (mark.lanes != 0, !mark.origin.outside_mask, mark.computed != 0);
        if weight(&other) > weight(self) {
            self.origin = other.origin;
        }
        self.lanes |= other.lanes;
        self.computed |= other.computed;
    }
}

/// The uninitialised bits of up to four words.
#[derive(Clone)]
pub struct Unknown {
    pub bits: [Row; 4],
    pub mark: Mark,
}

impl Default for Unknown {
    fn default() -> Self {
        Unknown { bits: [Row::ZERO; 4], mark: Mark::default() }
    }
}

#[derive(Default)]
pub struct Taint {
    /// Meaningful only in the lanes of the register's mark.
    bits: Vec<Row>,
    marks: Vec<Mark>,
    /// The registers with any marked lane. While it is zero, nothing here is looked at.
    pub count: usize,
}

/// Stand-ins for uninitialised bits: the extremes of integers and floats of every width, and a mixture.
const PROBES: [u32; 6] = [0, !0, 0x7f7f_7f7f, 0x8080_8080, 0xf9f9_f9f9, 0x4d35_53a6];

impl Taint {
    pub fn reset(&mut self) {
        if std::mem::take(&mut self.count) > 0 {
            self.marks.fill(Mark::default());
        }
    }

    /// The register's mark, cut to some lanes.
    #[inline]
    pub fn mark(&self, register: u16, lanes: u32) -> Mark {
        let mark = self.marks.get(usize::from(register)).copied().unwrap_or_default();
        Mark { lanes: mark.lanes & lanes, computed: mark.computed & lanes, ..mark }
    }

    #[inline(always)]
    pub fn touches(&self, registers: &[u16], lanes: u32) -> bool {
        // A constant's number is beyond every mark.
        const { assert!(CONSTANT == 1 << 15) };
        let marked = |&register: &u16| {
            self.marks.get(usize::from(register)).is_some_and(|mark| mark.lanes & lanes != 0)
        };
        self.count > 0 && registers.iter().any(marked)
    }

    pub fn merged(&self, registers: &[u16], lanes: u32) -> Mark {
        let mut merged = Mark::default();
        registers.iter().for_each(|&register| merged.merge(self.mark(register, lanes)));
        merged
    }

    pub fn bits(&self, register: u16, lanes: u32) -> Row {
        let mut bits = Row::ZERO;
        if let marked @ 1.. = self.mark(register, lanes).lanes {
            bits.blend(&self.bits[usize::from(register)], &Row::from_mask(marked));
        }
        bits
    }

    #[inline]
    pub fn unknown(&self, registers: &[u16], lanes: u32) -> Option<Box<Unknown>> {
        self.touches(registers, lanes).then(|| {
            let bits =
                std::array::from_fn(|word| registers.get(word).map_or(Row::ZERO, |&r| self.bits(r, lanes)));
            Box::new(Unknown { bits, mark: self.merged(registers, lanes) })
        })
    }

    #[inline]
    pub fn clear(&mut self, register: u16, lanes: u32) {
        if self.count > 0
            && let Some(mark) =
                self.marks.get_mut(usize::from(register)).filter(|mark| mark.lanes & lanes != 0)
        {
            mark.lanes &= !lanes;
            mark.computed &= !lanes;
            self.count -= usize::from(mark.lanes == 0);
        }
    }

    /// Gives some lanes of a register these uninitialised bits. Only `from`'s history counts, not its lanes.
    pub fn set(&mut self, register: u16, lanes: u32, bits: &Row, from: Mark) {
        self.clear(register, lanes);
        let (index, marked) = (usize::from(register), bits.mask() & lanes);
        if marked == 0 {
            return;
        }
        if self.marks.len() <= index {
            self.marks.resize(index + 1, Mark::default());
            self.bits.resize(index + 1, Row::ZERO);
        }
        let mark = &mut self.marks[index];
        self.count += usize::from(mark.lanes == 0);
        *mark = Mark {
            lanes: mark.lanes | marked,
            computed: mark.computed | from.computed & marked,
            origin: from.origin,
        };
        self.bits[index].blend(bits, &Row::from_mask(marked));
    }

    /// Runs an operation while some register is marked.
    #[inline]
    pub fn run(&mut self, alu: Alu, step: &Instruction<u16>, file: &mut File) {
        if self.touches(step.inputs(), file.active) {
            self.propagate(alu, step, file);
        } else {
            step.outputs().iter().for_each(|&output| self.clear(output, file.active));
        }
        (alu.run)(file, &step.operands);
    }

    /// A bit of the result is uninitialised if it changes when other values stand in for the uninitialised
    /// bits of the inputs. So a masked-off byte or a zero weight needs no rule of its own.
    #[inline(never)]
    fn propagate(&mut self, alu: Alu, step: &Instruction<u16>, file: &File) {
        let (inputs, mut from) = (step.inputs(), self.merged(step.inputs(), file.active));
        if matches!(alu.flow, Flow::Move | Flow::Not) {
            return self.set(step.outputs()[0], file.active, &self.bits(inputs[0], file.active), from);
        }
        let mut unknown = [Row::ZERO; MAX_INPUTS];
        unknown.iter_mut().zip(inputs).for_each(|(bits, &input)| *bits = self.bits(input, file.active));
        let (mut rows, mut changed) = ([Row::ZERO; MAX_INPUTS], [Row::ZERO; MAX_OUTPUTS]);
        let (mut first, mut results) = (changed, changed);
        for (round, &probe) in
            PROBES[..if alu.flow == Flow::Bits { 3 } else { PROBES.len() }].iter().enumerate()
        {
            for (index, &input) in inputs.iter().enumerate() {
                // Two uninitialised inputs must differ in some round, or `a - b` would seem fixed.
                let pattern = if round < 2 { probe } else { probe ^ truth(index.count_ones() % 2 == 1) };
                rows[index] = *file.get(input);
                rows[index].blend(&Row::splat(pattern), &unknown[index]);
            }
            alu.evaluate(&rows, if round == 0 { &mut first } else { &mut results });
            for output in (0..step.outputs().len()).filter(|_| round > 0) {
                changed[output] =
                    Row::from_fn(|lane| changed[output][lane] | first[output][lane] ^ results[output][lane]);
            }
        }
        if alu.flow == Flow::Equality {
            // No probe is likely to hit the one equal value. The answer is open unless known bits differ.
            let half = inputs.len() / 2;
            let differ = |a: usize, b: usize, lane: usize| {
                (rows[a][lane] ^ rows[b][lane]) & !(unknown[a][lane] | unknown[b][lane])
            };
            let open = Row::lanes_where(|lane| (0..half).all(|word| differ(word, half + word, lane) == 0));
            changed[0] = Row::from_mask(open & from.lanes);
        }
        if alu.flow != Flow::Bits {
            from.computed = from.lanes;
        }
        step.outputs()
            .iter()
            .zip(&changed)
            .for_each(|(&output, bits)| self.set(output, file.active, bits, from));
    }
}
