//! Follows the value of one read forward, through registers, variables at fixed addresses, and branches.

use std::collections::{BTreeMap, BTreeSet};

use crate::alu::CONSTANT;
use crate::ir::{Atomic, Collective, Constant, End, Instruction, Memory, Op, Program, Sampling, Strength};
use crate::memory::layout::{LOCAL_WINDOW, SHARED_WINDOW};

/// How something depends on the read: a set of the bits below.
type Dependence = u8;
/// It is computed from the value.
const VALUE: Dependence = 1;
/// It was set under a branch that the value decided.
const CONTROL: Dependence = 2;
/// It depends on the result of the atomic that the read guards.
const CONFIRMED: Dependence = 4;
/// It was loaded from where something that depends on the read may have been stored.
const PERHAPS: Dependence = 8;
/// It is computed from the guess of the latest `CAS`, and so is right if that succeeds.
const GUESSED: Dependence = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Register(u16),
    /// A word of local or shared memory.
    Word(u64),
    /// Whatever has been stored through a pointer.
    Elsewhere,
    /// Present until a shuffle, a vote or a branch has used the value.
    Unconsumed,
    /// Present from a `CAS` that has the value as its guess, until a branch has tested the result.
    Unconfirmed,
}

type State = BTreeMap<Slot, Dependence>;

/// What comes of a read's value.
#[derive(Default)]
pub struct Fate {
    /// The branches that it may decide.
    pub branches: BTreeSet<u32>,
    /// It reaches a store, an atomic, an address or a call.
    pub escapes: bool,
    /// Its thread may store something before the value has been used.
    pub outlasts_store: bool,
    /// Its thread may come to a shuffle or a vote that does not use it, before anything else has.
    pub outlasts_exchange: bool,
    /// The point of the atomic that it guards, if it does nothing else.
    pub guarded: Option<u32>,
}

/// The words of local or shared memory that an access uses, if its address is a constant.
pub fn fixed_words(program: &Program, step: &Instruction<u16>, memory: Memory) -> Option<Vec<Slot>> {
    let word = |register: u16| match program.constants[usize::from(register.checked_sub(CONSTANT)?)] {
        Constant::Word(word) => Some(u64::from(word)),
        Constant::Parameter(_) => None,
    };
    let high =
        word(step.inputs()[1]).filter(|&high| [LOCAL_WINDOW, SHARED_WINDOW].contains(&(high as u32)))?;
    let address = (high << 32 | word(step.inputs()[0])?).wrapping_add_signed(memory.offset.into());
    Some((address / 4..(address + u64::from(memory.bytes)).div_ceil(4)).map(Slot::Word).collect())
}

fn is_local(words: &[Slot]) -> bool {
    matches!(words, [Slot::Word(word), ..] if word >> 30 == LOCAL_WINDOW.into())
}

struct Walk<'a> {
    program: &'a Program,
    read: u32,
    /// The state at the start of each basic block that it has come to, and at the read.
    entries: BTreeMap<u32, State>,
    /// For each basic block, how the branches that decide whether it runs depend on the read.
    controls: BTreeMap<u32, Dependence>,
    pending: BTreeSet<u32>,
    fate: Fate,
    /// The first atomic that depends on the read.
    atomic: Option<u32>,
    /// Something besides that atomic depends on the read, and is not confirmed.
    leaks: bool,
}

pub fn follow(program: &Program, read: u32) -> Fate {
    let entries = [(read, State::new())].into();
    let (controls, fate) = Default::default();
    let mut walk =
        Walk { program, read, entries, controls, pending: [read].into(), fate, atomic: None, leaks: false };
    while let Some(start) = walk.pending.pop_first() {
        walk.run_block(start);
    }
    // Only now is it known what is confirmed, so the verdict comes from one more pass.
    walk.leaks = false;
    for start in walk.entries.keys().copied().collect::<Vec<_>>() {
        walk.run_block(start);
    }
    Fate { guarded: walk.atomic.filter(|_| !walk.leaks), ..walk.fate }
}

fn of_slots(state: &State, slots: impl IntoIterator<Item = Slot>) -> Dependence {
    slots.into_iter().filter_map(|slot| state.get(&slot)).fold(0, |all, dependence| all | dependence)
}

fn of_registers(state: &State, registers: &[u16]) -> Dependence {
    of_slots(state, registers.iter().copied().map(Slot::Register))
}

fn replace(dependence: Dependence, old: Dependence, new: Dependence) -> Dependence {
    if dependence & old != 0 { dependence & !old | new } else { dependence }
}

fn assign(state: &mut State, slot: Slot, dependence: Dependence) {
    if dependence == 0 {
        state.remove(&slot)
    } else {
        state.insert(slot, dependence)
    };
}

impl Walk<'_> {
    fn run_block(&mut self, start: u32) {
        let mut state = self.entries[&start].clone();
        let control = self.controls.get(&start).copied().unwrap_or(0);
        let end = self.program.block_end(start);
        for pc in start..end {
            let result = self.step(pc, &mut state, control);
            let own = if pc == self.read { VALUE } else { 0 };
            for &register in self.program.code[pc as usize].outputs() {
                assign(&mut state, Slot::Register(register), result | control | own);
            }
            if pc == self.read {
                state.insert(Slot::Unconsumed, VALUE);
            }
        }
        let step = &self.program.code[end as usize];
        let Op::End(ending, _) = step.op else { unreachable!("a basic block has an end") };
        let decided = of_registers(&state, step.inputs());
        if decided != 0 {
            self.branch(end, ending, decided);
        }
        if decided & VALUE != 0 {
            state.remove(&Slot::Unconsumed);
        }
        if decided & CONFIRMED != 0 {
            state.remove(&Slot::Unconfirmed);
        }
        self.leaks |= ending.targets().is_empty() && state.contains_key(&Slot::Unconfirmed);
        // What a routine decides is not followed into its callers.
        self.leaks |= ending == End::Return && control != 0;
        for &target in ending.targets() {
            self.enter(target, &state);
        }
    }

    fn enter(&mut self, start: u32, state: &State) {
        if state.is_empty() && !self.controls.contains_key(&start) {
            return;
        }
        let mut has_grown = !self.entries.contains_key(&start);
        let entry = self.entries.entry(start).or_default();
        for (&slot, &dependence) in state {
            let known = entry.entry(slot).or_insert(0);
            has_grown |= dependence & !*known != 0;
            *known |= dependence;
        }
        if has_grown {
            self.pending.insert(start);
        }
    }

    /// Marks the basic blocks between a branch and the place where its paths meet again.
    fn branch(&mut self, pc: u32, ending: End, decided: Dependence) {
        const EXIT: u32 = u32::MAX;
        self.fate.branches.insert(pc);
        let control = replace(replace(decided, VALUE, CONTROL), GUESSED, CONFIRMED);
        let (mut fronts, mut passed): (BTreeSet<_>, _) =
            (ending.targets().iter().copied().collect(), BTreeSet::new());
        // Code is laid out so that paths meet as early as they can if the one furthest back goes first.
        while fronts.len() > 1 {
            let start = fronts.pop_first().expect("there are two");
            passed.insert(start);
            let known = self.controls.entry(start).or_insert(0);
            if control & !*known != 0 && self.entries.contains_key(&start) {
                self.pending.insert(start);
            }
            *known |= control;
            if let Op::End(end, _) = &self.program.code[self.program.block_end(start) as usize].op {
                let next = if end.targets().is_empty() { &[EXIT] } else { end.targets() };
                fronts.extend(next.iter().filter(|target| !passed.contains(*target)));
            }
        }
    }

    /// Applies an instruction to memory, judges its effects, and returns how its results depend on the read.
    fn step(&mut self, pc: u32, state: &mut State, control: Dependence) -> Dependence {
        let step = &self.program.code[pc as usize];
        let inputs = of_registers(state, step.inputs());
        match step.op {
            Op::Load(memory) => return inputs | self.load(step, memory, state),
            Op::Store(memory) => self.store(step, memory, state, control),
            Op::Atomic(_, atomic) => return self.atomic(pc, atomic, state, inputs | control),
            Op::Collective(_) | Op::Matrix(_) if inputs & VALUE != 0 => drop(state.remove(&Slot::Unconsumed)),
            Op::Collective(Collective::Sync | Collective::WholeWarp) => {}
            Op::Collective(_) => self.fate.outlasts_exchange |= state.contains_key(&Slot::Unconsumed),
            Op::CopyAsync { .. } | Op::Texture(Sampling::Surface { store: true, .. }) => {
                self.fate.outlasts_store |= state.contains_key(&Slot::Unconsumed);
                self.affect(inputs | control);
            }
            Op::Builtin(_) | Op::PutArgument(_) | Op::Call(_) => self.affect(inputs | control),
            Op::Texture(_) => self.affect(inputs & VALUE),
            _ => {}
        }
        inputs
    }

    /// Something that others can see depends on the read in this way.
    fn affect(&mut self, dependence: Dependence) {
        self.fate.escapes |= dependence & VALUE != 0;
        self.leaks |= dependence & VALUE != 0 || dependence & (CONTROL | CONFIRMED | GUESSED) == CONTROL;
    }

    fn load(&mut self, step: &Instruction<u16>, memory: Memory, state: &State) -> Dependence {
        self.affect(of_registers(state, step.inputs()) & VALUE);
        let perhaps = |is_possible: bool| if is_possible { PERHAPS } else { 0 };
        match fixed_words(self.program, step, memory) {
            Some(words) => of_slots(state, words) | perhaps(state.contains_key(&Slot::Elsewhere)),
            None if memory.manner.strength != Strength::Plain => 0,
            None => perhaps(state.range(Slot::Word(0)..=Slot::Elsewhere).next().is_some()),
        }
    }

    fn store(&mut self, step: &Instruction<u16>, memory: Memory, state: &mut State, control: Dependence) {
        let words = fixed_words(self.program, step, memory);
        let dependence = of_registers(state, step.inputs()) | control;
        if !words.as_deref().is_some_and(is_local) {
            self.fate.outlasts_store |= state.contains_key(&Slot::Unconsumed);
            self.affect(dependence);
        }
        let Some(words) = words else {
            // Only `-G` code keeps its variables behind pointers.
            if self.program.debug && dependence != 0 && memory.manner.strength == Strength::Plain {
                state.insert(Slot::Elsewhere, PERHAPS);
            }
            return;
        };
        for (word, &register) in words.into_iter().zip(&step.inputs()[2..]) {
            let rest = if memory.bytes < 4 { of_slots(state, [word]) } else { 0 };
            assign(state, word, of_registers(state, &[register]) | control | rest);
        }
    }

    fn atomic(&mut self, pc: u32, atomic: Atomic, state: &mut State, dependence: Dependence) -> Dependence {
        let (step, point) = (&self.program.code[pc as usize], self.program.first_points[pc as usize]);
        self.fate.outlasts_store |= state.contains_key(&Slot::Unconsumed);
        let original = |point: u32| self.program.points[point as usize].original;
        let is_guarded = dependence & (VALUE | CONTROL) != 0
            && tolerates_stale_guard(atomic)
            && original(*self.atomic.get_or_insert(point)) == original(point);
        let operands = &step.inputs()[2..];
        let guess = &operands[..operands.len() / 2];
        let is_guess =
            is_guarded && atomic == Atomic::CompareAndSwap && of_registers(state, guess) & VALUE != 0;
        let unconfirmed = of_registers(state, if is_guess { &step.inputs()[..2] } else { step.inputs() });
        if atomic == Atomic::CompareAndSwap && self.atomic.map(original) == Some(original(point)) {
            for (_, own) in state.range_mut(..Slot::Unconsumed) {
                // What is left of an earlier guess was wrong, or there would be no other try.
                let stale = if *own & GUESSED != 0 { VALUE } else { 0 };
                *own =
                    stale | if is_guess { replace(*own & !GUESSED, VALUE, GUESSED) } else { *own & !GUESSED };
            }
        }
        if !is_guarded {
            self.affect(dependence);
            return dependence & !VALUE;
        }
        self.fate.escapes |= dependence & VALUE != 0;
        self.affect(unconfirmed & VALUE);
        if is_guess {
            state.insert(Slot::Unconfirmed, CONFIRMED);
        }
        CONFIRMED
    }
}

/// Whether running the atomic needlessly does no harm, or its result shows that.
fn tolerates_stale_guard(atomic: Atomic) -> bool {
    use Atomic::*;
    matches!(atomic, Minimum { .. } | Maximum { .. } | And | Or | Exchange | CompareAndSwap)
}
