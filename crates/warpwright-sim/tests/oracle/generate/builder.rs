//! Writes PTX, a few lines at a time. In its templates `#` stands for a fresh number, so no register is shared by chance.

use std::ops::Range;

use super::random::Random;

/// The threads that run a statement.
#[derive(Clone)]
pub struct Who {
    pub blocks: Range<u32>,
    pub threads: Range<u32>,
    pub lanes: Range<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Actor {
    pub block: u32,
    pub thread: u32,
}

impl From<Actor> for Who {
    fn from(Actor { block, thread }: Actor) -> Who {
        Who { blocks: block..block + 1, threads: thread..thread + 1, lanes: 0..32 }
    }
}

/// The address `offset + per_block * block + per_thread * (thread ^ partner)`.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub shared: bool,
    pub offset: u32,
    pub per_block: u32,
    pub per_thread: u32,
    pub partner: u32,
}

impl Place {
    pub fn plus(self, bytes: u32) -> Place {
        Place { offset: self.offset + bytes, ..self }
    }
}

/// Where a value that was read goes, unless it has another purpose: into the thread's result.
pub const KEEP: &str = "add.u32 %sum, %sum, %v#;";

/// Ends a thread.
pub const FINISH: &str = "st.global.u32 [%result], %sum;\nret;";

pub struct Builder {
    pub random: Random,
    pub blocks: u32,
    pub threads: u32,
    /// The chance, in percent, of each mistake.
    pub carelessness: u32,
    /// Whether it is still certain that no schedule has a race.
    pub sound: bool,
    pub statements: Vec<String>,
    pub shared_bytes: u32,
    pub global_bytes: u32,
    pub numbers: u32,
    pub named_barriers: u32,
}

impl Builder {
    /// Whether to make a mistake here.
    pub fn slips(&mut self) -> bool {
        let slips = self.random.percent(self.carelessness);
        self.sound &= !slips;
        slips
    }

    pub fn everyone(&self) -> Who {
        Who { blocks: 0..self.blocks, threads: 0..self.threads, lanes: 0..32 }
    }

    /// Any thread of a block, with a liking for the ends of warps.
    pub fn actor_in(&mut self, block: u32) -> Actor {
        let anywhere = self.random.within(0..self.threads);
        Actor {
            block,
            thread: self.random.pick(&[0, 1, 31, 32, anywhere, anywhere, anywhere]) % self.threads,
        }
    }

    pub fn actor(&mut self) -> Actor {
        let block = self.random.within(0..self.blocks);
        self.actor_in(block)
    }

    /// Up to `most` neighbouring threads in each of up to three blocks.
    pub fn crowd(&mut self, most: u32) -> Who {
        let Actor { block, thread } = self.actor();
        let (blocks, threads) = (self.random.within(1..4), self.random.within(1..most + 1));
        let blocks = block.saturating_sub(blocks - 1)..block + 1;
        Who { blocks, threads: thread.saturating_sub(threads - 1)..thread + 1, lanes: 0..32 }
    }

    /// Zeros that nothing else uses, in either memory if one block is all that needs them.
    pub fn reserve(&mut self, bytes: u32, one_block: bool) -> Place {
        let shared = one_block && self.random.percent(50);
        self.reserve_in(bytes, shared)
    }

    pub fn reserve_in(&mut self, bytes: u32, shared: bool) -> Place {
        let used = if shared { &mut self.shared_bytes } else { &mut self.global_bytes };
        let offset = used.next_multiple_of(bytes.next_power_of_two().min(16));
        *used = offset + bytes;
        Place { shared, offset, ..Default::default() }
    }

    pub fn number(&mut self, template: &str) -> String {
        self.numbers += 1;
        template.replace('#', &self.numbers.to_string())
    }

    /// Adds a statement: the unit that is interleaved with others, and dropped when a program is shrunk.
    pub fn run(&mut self, who: impl Into<Who>, code: &str) {
        let (who, everyone) = (who.into(), self.everyone());
        let limits = [
            ("%block", who.blocks, everyone.blocks),
            ("%thread", who.threads, everyone.threads),
            ("%lane", who.lanes, everyone.lanes),
        ];
        let mut test = String::new();
        for (register, range, _) in limits.into_iter().filter(|(_, range, all)| range != all) {
            let (first, count) = (range.start, range.len());
            test +=
                &format!("sub.u32 %i#, {register}, {first}; setp.ge.u32 %p#, %i#, {count}; @%p# bra SKIP#; ");
        }
        let statement = if test.is_empty() { code.to_owned() } else { format!("{test}\n{code}\nSKIP#:") };
        let statement = self.number(&statement);
        self.statements.push(statement);
    }

    /// The code that finds a place, its state space, and the operand.
    pub fn address(&mut self, place: Place, may_be_generic: bool) -> (String, &'static str, String) {
        let Place { shared, offset, per_block, per_thread, partner } = place;
        let (space, base) = match (shared, may_be_generic && self.random.percent(20)) {
            (true, false) => (".shared", "%shared"),
            (true, true) => ("", "%generic"),
            (false, false) => (".global", "%global"),
            (false, true) => ("", "%global"),
        };
        if per_block == 0 && per_thread == 0 {
            return (String::new(), space, format!("[{base}+{offset}]"));
        }
        let setup = self.number(&format!(
            "xor.b32 %i#, %thread, {partner}; mul.lo.u32 %i#, %i#, {per_thread}; \
             mad.lo.u32 %i#, %block, {per_block}, %i#; cvt.u64.u32 %a#, %i#; add.u64 %a#, %a#, {base};\n"
        ));
        (setup, space, format!("[%a{}+{offset}]", self.numbers))
    }

    /// A read whose value is kept. `order` is such as `.relaxed.gpu`, or a cache operator.
    pub fn load(&mut self, place: Place, width: u32, order: &str) -> String {
        let is_cache_operator = matches!(order, ".cg" | ".nc");
        let (setup, space, address) = self.address(place, order != ".nc");
        let qualifiers =
            if is_cache_operator { format!("{space}{order}") } else { format!("{order}{space}") };
        self.number(&match width {
            16 => format!(
                "{setup}ld{qualifiers}.v4.u32 {{%v#, %x#, %y#, %z#}}, {address};\n\
                 xor.b32 %x#, %x#, %y#; xor.b32 %x#, %x#, %z#; add.u32 %sum, %sum, %x#; {KEEP}"
            ),
            8 => format!("{setup}ld{qualifiers}.u64 %d#, {address};\nmov.b64 {{%v#, %x#}}, %d#; add.u32 %sum, %sum, %x#; {KEEP}"),
            _ => format!("{setup}ld{qualifiers}.u{} %v#, {address};\n{KEEP}", 8 * width),
        })
    }

    /// A store of a value that differs by thread, statement and round.
    pub fn store(&mut self, place: Place, width: u32, order: &str) -> String {
        let salt = self.random.within(1..1 << 30);
        let value = format!("add.u32 %v#, %id, %round; mad.lo.u32 %v#, %v#, 0x01010101, {salt};");
        self.store_of(place, width, order, &value)
    }

    /// A store of what `value` leaves in `%v#`, repeated to fill the width.
    pub fn store_of(&mut self, place: Place, width: u32, order: &str, value: &str) -> String {
        let (setup, space, address) = self.address(place, true);
        self.number(&match width {
            16 => format!("{setup}{value}\nst{order}{space}.v4.u32 {address}, {{%v#, %v#, %v#, %v#}};"),
            8 => format!("{setup}{value} mov.b64 %d#, {{%v#, %v#}};\nst{order}{space}.u64 {address}, %d#;"),
            _ => format!("{setup}{value}\nst{order}{space}.u{} {address}, %v#;", 8 * width),
        })
    }

    /// An atomic addition of one, 4 or 8 bytes wide: a `red` where the order allows, or an `atom` whose result is kept.
    pub fn increment(&mut self, place: Place, width: u32, order: &str) -> String {
        let (setup, space, address) = self.address(place, true);
        let is_red = !order.contains("acq") && self.random.percent(50);
        self.number(&match (is_red, width) {
            (true, _) => format!("{setup}red{order}{space}.add.u{} {address}, 1;", 8 * width),
            (false, 8) => {
                format!("{setup}atom{order}{space}.add.u64 %d#, {address}, 1;\ncvt.u32.u64 %v#, %d#; {KEEP}")
            }
            (false, _) => format!("{setup}atom{order}{space}.add.u32 %v#, {address}, 1;\n{KEEP}"),
        })
    }

    /// A scope that is wide enough, unless it slips.
    pub fn scope(&mut self, one_block: bool) -> &'static str {
        if one_block && self.random.percent(60) || !one_block && self.slips() {
            return ".cta";
        }
        self.random.pick(&[".gpu", ".gpu", ".sys"])
    }

    /// Such as `.release.gpu`.
    pub fn order(&mut self, order: &str, one_block: bool) -> String {
        format!("{order}{}", self.scope(one_block))
    }

    /// A fence in one of its spellings, or nothing if it slips.
    pub fn fence(&mut self, one_block: bool) -> String {
        let scope = self.scope(one_block);
        match self.random.within(0..3) {
            _ if self.slips() => String::new(),
            0 => format!("membar{};", scope.replace("gpu", "gl")),
            1 => format!("fence.sc{scope};"),
            _ => format!("fence.acq_rel{scope};"),
        }
    }

    /// A barrier of the whole block, or one of the things that are mistaken for it.
    pub fn barrier(&mut self) -> &'static str {
        match self.slips() {
            true => self.random.pick(&["", "", "bar.warp.sync 0xffffffff;", "membar.cta;"]),
            false => self.random.pick(&["bar.sync 0;", "barrier.sync 0;"]),
        }
    }

    /// A `__syncwarp` of some lanes of the chosen warps.
    pub fn sync_lanes(&mut self, who: Who, lanes: Range<u32>) {
        let mask: u32 = lanes.clone().map(|lane| 1 << lane).sum();
        self.run(Who { lanes, ..who }, &format!("bar.warp.sync {mask:#x};"));
    }

    pub fn warp_of(&self, actor: Actor) -> Who {
        let first = actor.thread / 32 * 32;
        Who { threads: first..first + 32, ..actor.into() }
    }

    pub fn block_of(&self, actor: Actor) -> Who {
        Who { threads: 0..self.threads, ..actor.into() }
    }

    /// Any access to 16 bytes. Most cover the byte at `hot`, so that they conflict.
    pub fn touch(&mut self, cell: Place, hot: u32) -> String {
        let width = self.random.pick(&[1, 2, 4, 4, 4, 8, 16]);
        let byte = if self.random.percent(90) { hot } else { self.random.within(0..16) };
        let place = cell.plus(byte / width * width);
        let strong = self.random.pick(&[".volatile", ".relaxed.cta", ".relaxed.gpu"]);
        let order = if width < 16 && self.random.percent(20) { strong } else { "" };
        match self.random.within(0..10) {
            0 if matches!(width, 4 | 8) => {
                let scope = self.random.pick(&["", ".cta"]);
                self.increment(place, width, scope)
            }
            1 if !cell.shared => self.load(place, width, ".cg"),
            0..5 => self.load(place, width, order),
            _ => self.store(place, width, order),
        }
    }
}
