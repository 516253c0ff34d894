//! The interpreter's loop. A warp's lanes are in groups, each at one instruction; the one furthest back runs.

use super::call::CallStack;
use super::copy::AsyncCopies;
use super::event::Observer;
use super::job::{Job, coordinates};
use super::shapes::{SHAPES, Shape};
use super::taint::{Mark, Origin, Taint};
use super::{Exec, Halt};
use crate::alu::File;
use crate::alu::row::{Row, first_lane, lanes};
use crate::hash::{Map, mix};
use crate::ir::{Cost, End, Instruction, Memory, Op, Program, Strength};
use crate::memory::area::Area;
use crate::{Cause, Error};

pub struct Warp {
    pub registers: Vec<Row>,
    pub state: WarpState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Ready,
    /// Polling, and standing aside until the warp's next turn.
    Yielded,
    Barrier {
        number: u32,
        threads: u32,
    },
    Collective,
}

#[derive(Clone, Copy)]
pub struct Group {
    pub pc: u32,
    pub lanes: u32,
    pub wait: Wait,
}

pub enum Pause {
    /// Every lane has exited or is at a barrier.
    Waiting,
    TurnOver,
    Polling,
}

pub struct WarpState {
    pub index: u32,
    /// The lanes that have a thread, and those of them that have not exited.
    present: u32,
    pub live: u32,
    pub groups: Vec<Group>,
    /// For each barrier, the lanes that have passed a `bar.arrive` ahead of the others.
    pub arrived: [u32; 16],
    pub thread: [Row; 3],
    pub taint: Taint,
    /// Local memory, with the 32 lanes' copies of each word side by side.
    pub local: Area,
    /// Where the uninitialised value that was last stored in each local slot came from.
    pub local_origins: Map<usize, Origin>,
    pub calls: CallStack,
    pub copies: AsyncCopies,
    /// Hashes of the latest strong reads.
    polls: [u64; 8],
    poll_count: usize,
    /// The instruction and address of the latest.
    pub last_poll: Option<(u32, u32)>,
    /// The running group has read the same thing twice, and should stand aside at its next backward jump.
    pub spinning: bool,
    pub clock_reads: u64,
    /// The nanoseconds that it has asked to sleep.
    pub slept: u64,
    instructions: u64,
}

impl Warp {
    pub fn new(index: u32, job: &Job) -> Option<Warp> {
        let (program, threads) = (&job.program, job.threads());
        let position = |lane: usize| coordinates(u64::from(index * 32) + lane as u64, job.block);
        let local_bytes = program.local.slots.iter().map(|slot| slot.storage + slot.bytes).max().unwrap_or(0);
        let mut local =
            Area::new(local_bytes.max(program.info.local_bytes).next_multiple_of(4) as usize * 32)?;
        // Frames come and go too often to count their uninitialised bytes, so there always seem to be some.
        local.uninitialized = usize::MAX / 2;
        let state = WarpState {
            index,
            present: u32::MAX >> (32 - (threads - index * 32).min(32)),
            live: 0,
            groups: Vec::new(),
            arrived: [0; 16],
            thread: [0, 1, 2].map(|axis| Row::from_fn(|lane| position(lane)[axis])),
            taint: Taint::default(),
            local,
            local_origins: Map::default(),
            calls: CallStack::default(),
            copies: AsyncCopies::default(),
            polls: [0; 8],
            poll_count: 0,
            last_poll: None,
            spinning: false,
            clock_reads: 0,
            slept: 0,
            instructions: 0,
        };
        Some(Warp { registers: vec![Row::ZERO; program.registers as usize], state })
    }
}

impl WarpState {
    pub fn start(&mut self, program: &Program) {
        self.live = self.present;
        self.groups.clear();
        self.park(program.start, self.present, Wait::Ready);
        self.taint.reset();
        self.slept = 0;
        (self.calls, self.copies, self.arrived) = Default::default();
        (self.polls, self.last_poll, self.instructions) = ([0; 8], None, 0);
    }

    #[inline]
    pub fn park(&mut self, pc: u32, lanes: u32, wait: Wait) {
        match self.groups.iter_mut().find(|group| group.pc == pc && group.wait == wait) {
            Some(group) => group.lanes |= lanes,
            None => self.groups.push(Group { pc, lanes, wait }),
        }
    }

    /// Moves some lanes of waiting groups on to their next instruction.
    #[inline]
    pub fn release(&mut self, lanes: u32) {
        if let [only] = &mut self.groups[..]
            && only.lanes == lanes
        {
            (only.pc, only.wait) = (only.pc + 1, Wait::Ready);
            return;
        }
        while let Some(index) =
            self.groups.iter().position(|group| group.lanes & lanes != 0 && group.wait != Wait::Ready)
        {
            let group = self.groups.remove(index);
            if group.lanes & !lanes != 0 {
                self.groups.push(Group { lanes: group.lanes & !lanes, ..group });
            }
            self.park(group.pc + 1, group.lanes & lanes, Wait::Ready);
        }
    }

    #[inline(always)]
    fn earliest(&self) -> Option<usize> {
        let mut earliest = None::<usize>;
        for (index, group) in self.groups.iter().enumerate() {
            if group.wait == Wait::Ready && earliest.is_none_or(|known| group.pc < self.groups[known].pc) {
                earliest = Some(index);
            }
        }
        earliest
    }

    #[inline(always)]
    fn take_group(&mut self, index: usize) -> Group {
        if index + 1 == self.groups.len() {
            self.groups.swap_remove(index)
        } else {
            self.groups.remove(index)
        }
    }

    fn has(&self, wait: Wait) -> bool {
        self.groups.iter().any(|group| group.wait == wait)
    }
}

/// Runs arithmetic that nobody follows, up to the next step of another kind.
#[inline(always)]
fn compute(code: &[Instruction<u16>], mut pc: u32, file: &mut File) -> u32 {
    for step in &code[pc as usize..] {
        let Op::Alu(alu) = &step.op else { break };
        (alu.run)(file, &step.operands);
        pc += 1;
    }
    pc
}

impl<O: Observer> Exec<'_, '_, O> {
    /// Runs for about `turn` instructions at most.
    #[inline(always)]
    pub fn run(&mut self, turn: u64, shapes: &mut [Shape; SHAPES]) -> Pause {
        let (deadline, polls) = (self.warp.instructions + turn, self.warp.poll_count);
        while let Some(index) = self.warp.groups.iter().position(|group| group.wait == Wait::Yielded) {
            let group = self.warp.groups.remove(index);
            self.warp.park(group.pc, group.lanes, Wait::Ready);
        }
        let actor = self.actor();
        let is_watched = self.grid.run.observer.turn_began(&actor, self.warp.instructions);
        let mut pause = Pause::Waiting;
        while self.grid.run.halt.is_none() {
            let Some(index) = self.warp.earliest() else {
                let polling = self.warp.has(Wait::Yielded);
                if self.warp.has(Wait::Collective) && self.resolve_collectives(!polling) {
                    continue;
                }
                pause = if polling { Pause::Polling } else { Pause::Waiting };
                break;
            };
            let group = self.warp.take_group(index);
            self.activate(group.lanes);
            self.warp.spinning = false;
            let paused_at = self.run_group(group.pc, deadline, is_watched, shapes);
            if let [Group { wait: Wait::Barrier { .. }, .. }] | [] = self.warp.groups[..]
                && paused_at.is_none()
            {
                break;
            } else if let Some(pc) = paused_at {
                // A long loop with strong reads in it may be waiting for the other lanes.
                let polled = self.warp.poll_count != polls;
                let wait = if self.warp.spinning || polled && self.warp.has(Wait::Ready) {
                    Wait::Yielded
                } else {
                    Wait::Ready
                };
                self.warp.park(pc, self.file.active, wait);
                if wait == Wait::Ready {
                    pause = if polled { Pause::Polling } else { Pause::TurnOver };
                    break;
                }
            } else if self.warp.instructions >= deadline && self.warp.calls.is_in_use() {
                // Recursion can take as long as a loop, without a backward jump.
                pause = Pause::TurnOver;
                break;
            }
        }
        self.grid.run.counts.longest_warp = self.grid.run.counts.longest_warp.max(self.warp.instructions);
        if is_watched {
            let has_polled = self.warp.poll_count != polls;
            self.grid.run.observer.turn_ended(self.warp.instructions, self.warp.live != 0, has_polled);
        }
        pause
    }

    /// Runs the active lanes until they exit, wait or catch up with others. If instead they should pause at
    /// the top of a loop, it returns where.
    #[inline(always)]
    fn run_group(
        &mut self,
        mut pc: u32,
        deadline: u64,
        is_watched: bool,
        shapes: &mut [Shape; SHAPES],
    ) -> Option<u32> {
        let code = &self.grid.program.code[..];
        let mut meeting = self.warp.earliest().map_or(u32::MAX, |index| self.warp.groups[index].pc);
        loop {
            if !is_watched && self.warp.taint.count == 0 {
                pc = compute(code, pc, &mut self.file);
            }
            let step = &code[pc as usize];
            if let Op::Alu(alu) = step.op {
                if is_watched {
                    self.grid.run.observer.computing(
                        pc,
                        alu,
                        step.inputs(),
                        &self.file,
                        self.warp.instructions,
                    );
                }
                self.warp.taint.run(alu, step, &mut self.file);
                pc += 1;
                continue;
            }
            self.pc = pc;
            let Op::End(end, cost) = step.op else {
                match step.op {
                    Op::Load(memory) | Op::Store(memory) | Op::Atomic(memory, _)
                        if self.is_held_back(memory) =>
                    {
                        return None;
                    }
                    Op::Load(memory) => self.load(step, memory, shapes),
                    Op::Store(memory) => self.store(step, memory, shapes),
                    Op::Barrier(barrier) => self.barrier(step, barrier)?,
                    _ => self.step(step)?,
                }
                pc += 1;
                continue;
            };
            self.charge(cost);
            let target = match end {
                End::Jump(target) => target,
                End::Branch(targets) => self.branch(step, targets, &mut meeting),
                End::Return => return self.return_from_routine(),
                End::Exit => return self.exit(),
            };
            if target >= meeting {
                self.warp.park(target, self.file.active, Wait::Ready);
                return None;
            }
            if target <= pc
                && (self.warp.spinning || self.warp.instructions >= deadline || self.grid.run.halt.is_some())
            {
                return Some(target);
            }
            pc = target;
        }
    }

    /// Parks the lanes, if the schedule lets others go before their access.
    #[inline(always)]
    fn is_held_back(&mut self, memory: Memory) -> bool {
        let (actor, active) = (self.actor(), self.file.active);
        let is_held = memory.manner.strength != Strength::Plain
            && self.grid.run.holds_back(actor.block, actor.thread(first_lane(active)), actor.pc);
        if is_held {
            self.warp.park(self.pc, active, Wait::Yielded);
        }
        is_held
    }

    #[inline(always)]
    fn charge(&mut self, cost: Cost) {
        let (counts, all) = (&mut self.grid.run.counts, u64::from(cost.all));
        counts.warp_instructions += all;
        counts.thread_instructions += all * u64::from(self.file.active.count_ones());
        if cost.f64 | cost.special != 0 {
            counts.f64_instructions += u64::from(cost.f64);
            counts.special_instructions += u64::from(cost.special);
        }
        self.warp.instructions += all.max(1);
    }

    /// Returns where to go. If the lanes part, those with the later target wait there.
    #[inline(always)]
    fn branch(&mut self, step: &Instruction<u16>, [yes, no]: [u32; 2], meeting: &mut u32) -> u32 {
        let active = self.file.active;
        self.require_initialized(step.inputs(), Cause::UninitializedBranch);
        let taken = self.file.get(step.operands.inputs[0]).mask() & active;
        if taken == 0 {
            return no;
        }
        if taken == active || yes == no {
            return yes;
        }
        let (first, lanes) = if yes < no { (yes, taken) } else { (no, active & !taken) };
        self.warp.park(yes.max(no), active & !lanes, Wait::Ready);
        *meeting = yes.max(no).min(*meeting);
        self.activate(lanes);
        first
    }

    fn exit(&mut self) -> Option<u32> {
        let active = self.file.active;
        self.warp.live &= !active;
        self.tell(|observer, actor| observer.exited(actor, active));
        None
    }

    /// Runs any other step. `None` means that the lanes have been parked.
    #[inline(never)]
    fn step(&mut self, step: &Instruction<u16>) -> Option<()> {
        let active = self.file.active;
        match step.op {
            Op::Special(special) => self.special(step, special),
            Op::Atomic(memory, atomic) => self.atomic(step, memory, atomic),
            Op::Texture(sampling) => self.texture(step, sampling),
            Op::Fence(fence) => self.tell(|observer, actor| observer.fenced(actor, active, fence)),
            Op::AwaitLaunch => self.tell(|observer, actor| observer.awaited_launch(actor, active)),
            Op::TriggerLaunch => self.tell(|observer, actor| observer.triggered_launch(actor, active)),
            Op::Collective(collective) => self.collective(step, collective)?,
            Op::Matrix(matrix) => self.matrix(step, matrix),
            Op::FreshLocals { first, words } => self.fresh_locals(first, words, self.file.active),
            Op::Undefine => {
                let from = Mark { origin: self.origin(first_lane(self.file.active), 0), ..Mark::default() };
                self.file.set(step.operands.outputs[0], &Row::ZERO);
                if O::WANTS_DEFINEDNESS {
                    self.warp.taint.set(step.operands.outputs[0], active, &Row::splat(!0), from);
                }
            }
            Op::PutArgument(index) => self.put_argument(index as usize, step.operands.inputs[0]),
            Op::GetArgument(index) => self.get_argument(index as usize, step.operands.outputs[0]),
            Op::Call(routine) => self.call(routine)?,
            Op::StackFrame(bytes) => self.stack_frame(step, bytes),
            Op::CopyAsync { bytes } => self.copy_async(step, bytes.into()),
            Op::CommitCopies => self.warp.copies.commit(active),
            Op::AwaitCopies => self.await_copies(self.file.get(step.operands.inputs[0])[first_lane(active)]),
            Op::Builtin(builtin) => self.builtin(step, builtin),
            Op::Unsupported(feature) => {
                let program = self.grid.program;
                let (line, stack) = (program.site(self.pc).ptx_line, program.stack_at(self.pc));
                let feature = program.unsupported[feature as usize].clone();
                self.grid.run.stop(Halt::Failed(Error::Unsupported { line, feature, stack }));
            }
            Op::Alu(_) | Op::Load(_) | Op::Store(_) | Op::Barrier(_) | Op::End(..) => {
                unreachable!("the loop runs these itself")
            }
        }
        self.grid.run.halt.is_none().then_some(())
    }

    pub fn fresh_locals(&mut self, first: u32, words: u32, active: u32) {
        let states = &mut self.warp.local.states[first as usize * 128..][..words as usize * 128];
        if active == self.warp.live {
            return states.fill(0);
        }
        for row in states.chunks_exact_mut(128) {
            lanes(active).for_each(|lane| row[4 * lane..][..4].fill(0));
        }
    }

    /// Notes a strong read. Reading one address twice with no change to memory between is a sign of waiting.
    /// Returns whether it repeats the warp's last one.
    pub fn note_poll(&mut self, address: u32) -> bool {
        let signature = mix(self.grid.run.changes << 21 | u64::from(self.pc), u64::from(address) << 32);
        let warp = &mut *self.warp;
        warp.spinning |= warp.polls.contains(&signature);
        warp.polls[warp.poll_count % 8] = signature;
        warp.poll_count += 1;
        let is_repeat = warp.last_poll.replace((self.pc, address)) == Some((self.pc, address));
        self.grid.run.rereads += u64::from(is_repeat);
        is_repeat
    }
}
