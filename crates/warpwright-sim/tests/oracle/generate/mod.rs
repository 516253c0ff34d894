//! Small random kernels. Each is made of correct protocols, in which a mistake is now and then made on purpose.
//!
//! A statement waits only for statements before it, so every program ends, however its protocols are interleaved.

mod builder;
mod groups;
mod handover;
mod idioms;
pub mod random;

use std::fmt;

use builder::{Builder, FINISH};
use random::Random;

#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    pub blocks: u32,
    pub threads: u32,
    /// Whether it was built to have no race in any schedule.
    pub sound: bool,
    pub statements: Vec<String>,
    shared_bytes: u32,
    /// The results of the threads come after these.
    data_bytes: u32,
    registers: u32,
}

impl Program {
    pub fn new(seed: u64) -> Program {
        let mut random = Random::new(seed);
        let mut code = Builder {
            blocks: random.pick(&[1, 1, 2, 2, 3, 3, 4, 9]),
            threads: random.pick(&[2, 5, 32, 33, 40, 64, 64, 96]),
            carelessness: random.pick(&[0, 5, 15, 30]),
            random,
            sound: true,
            statements: Vec::new(),
            shared_bytes: 0,
            global_bytes: 0,
            numbers: 0,
            named_barriers: 0,
        };
        let mut statements = Vec::new();
        for _ in 0..code.random.pick(&[1, 1, 2, 3]) {
            protocol(&mut code);
            statements = interleave(statements, std::mem::take(&mut code.statements), &mut code.random);
        }
        if code.random.percent(10) {
            handover::early_exit(&mut code);
            statements.append(&mut code.statements);
        }
        Program {
            seed,
            blocks: code.blocks,
            threads: code.threads,
            sound: code.sound,
            statements,
            shared_bytes: code.shared_bytes.next_multiple_of(16),
            data_bytes: code.global_bytes.next_multiple_of(16),
            registers: code.numbers + 1,
        }
    }

    /// The same with one statement less, which may have been what made it sound.
    pub fn without(&self, statement: usize) -> Program {
        let mut program = Program { sound: false, ..self.clone() };
        program.statements.remove(statement);
        program
    }

    pub fn global_bytes(&self) -> u64 {
        (self.data_bytes + 4 * self.blocks * self.threads).into()
    }

    /// The kernel `generated`, which takes [`Self::global_bytes`] of zeros.
    pub fn ptx(&self) -> String {
        let Program { threads, shared_bytes, data_bytes, registers: n, .. } = *self;
        let clear_shared = match shared_bytes {
            0 => String::new(),
            _ => format!(
                ".shared .align 16 .b8 tile[{shared_bytes}]; mov.u64 %shared, tile; cvta.shared.u64 %generic, %shared;
mul.wide.u32 %a0, %thread, 16; mov.u32 %v0, 0;
CLEAR: setp.ge.u64 %p0, %a0, {shared_bytes}; @%p0 bra CLEARED; add.u64 %d0, %shared, %a0;
st.shared.v4.u32 [%d0], {{%v0, %v0, %v0, %v0}};
add.u64 %a0, %a0, {}; bra CLEAR;
CLEARED:
bar.sync 0;
",
                16 * threads
            ),
        };
        let body = self.statements.join("\n");
        format!(
            ".version 8.0
.target sm_80
.address_size 64
.visible .entry generated(.param .u64 data) {{
.reg .b32 %thread, %block, %lane, %id, %round, %sum, %i<{n}>, %v<{n}>, %x<{n}>, %y<{n}>, %z<{n}>;
.reg .b64 %global, %shared, %generic, %result, %a<{n}>, %d<{n}>; .reg .pred %p<{n}>;
mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; and.b32 %lane, %thread, 31; mad.lo.u32 %id, %block, {threads}, %thread;
mov.u32 %round, 0; mov.u32 %sum, 0; ld.param.u64 %global, [data];
mad.wide.u32 %result, %id, 4, %global; add.u64 %result, %result, {data_bytes};
{clear_shared}{body}
{FINISH}
}}
"
        )
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} blocks of {} threads", self.blocks, self.threads)?;
        self.ptx().lines().zip(1..).try_for_each(|(text, line)| writeln!(f, "{line:3}  {text}"))
    }
}

fn protocol(code: &mut Builder) {
    match code.random.within(0..20) {
        0..7 => handover::handover(code),
        7..9 => groups::tile(code),
        9 => groups::copied_tile(code),
        10..12 => groups::lock(code),
        12 => groups::last_arrival(code),
        13 => groups::sum(code),
        14..17 => idioms::any_idiom(code),
        _ => no_protocol(code),
    }
}

/// Accesses, fences and barriers at random, for the patterns that nobody thought of.
fn no_protocol(code: &mut Builder) {
    code.sound = false;
    let crowds: Vec<_> =
        (0..3).map(|_| if code.random.percent(70) { code.actor().into() } else { code.crowd(2) }).collect();
    let (flags, cell, hot) = (code.reserve(8, true), code.reserve(16, true), code.random.within(0..16));
    for _ in 0..code.random.within(2..6) {
        let crowd = code.random.pick(&crowds);
        for _ in 0..code.random.within(1..5) {
            let flag = flags.plus(code.random.pick(&[0, 0, 0, 4]));
            let scope = code.random.pick(&[".cta", ".gpu", ".gpu", ".gpu", ".sys"]);
            let mut order = |orders: &[&str]| format!("{}{scope}", code.random.pick(orders));
            let (reading, writing) = (order(&[".relaxed", ".acquire"]), order(&[".relaxed", ".release"]));
            let updating = order(&[".relaxed", ".acquire", ".release", ".acq_rel"]);
            let step = match code.random.within(0..9) {
                0..3 => code.touch(cell, hot),
                3 | 4 => format!("fence.acq_rel{scope};"),
                5 => code.load(flag, 4, &reading),
                6 => code.store(flag, 4, &writing),
                _ => code.increment(flag, 4, &updating),
            };
            code.run(crowd.clone(), &step);
        }
        match code.random.within(0..8) {
            0 | 1 => code.run(code.everyone(), "bar.sync 0;"),
            2 => {
                let lanes = code.random.pick(&[0..32, 0..2, 1..32]);
                code.sync_lanes(code.everyone(), lanes);
            }
            _ => {}
        }
    }
}

/// Merges two lists at random. Each keeps its order.
fn interleave(first: Vec<String>, second: Vec<String>, random: &mut Random) -> Vec<String> {
    let (mut first, mut second, mut merged) = (first.into_iter(), second.into_iter(), Vec::new());
    while let left @ 1.. = first.len() + second.len() {
        let from_first = (random.within(0..left as u32) as usize) < first.len();
        merged.extend(if from_first { first.next() } else { second.next() });
    }
    merged
}
