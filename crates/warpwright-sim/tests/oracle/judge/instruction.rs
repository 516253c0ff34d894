//! What one line of PTX says about its place in the memory model.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Load,
    Store,
    Atom,
    Red,
    Fence,
    /// `cp.async`.
    Copy,
    /// A texture fetch, a surface read or `ld.global.nc`.
    IncoherentLoad,
    /// A barrier of the whole block.
    Barrier,
    /// A barrier that names a number of threads.
    CountedBarrier,
    /// `__syncwarp` with this mask; `None` if a register holds it.
    WarpBarrier(Option<u32>),
    /// `griddepcontrol.wait`.
    AwaitLaunch,
    Other,
}

/// What becomes of a value that is read. The oracle follows no data: whoever wrote the line says so in a comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// `// polled`: it decides whether a loop on this address goes on.
    Polled,
    /// `// tested`: it only decides branches.
    Tested,
    /// `// guard`: it only decides whether one atomic runs, or is the guess of a `CAS`.
    Guard,
    /// `// shuffled`: it goes straight into a shuffle or a vote.
    Shuffled,
    Data,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub operation: Operation,
    pub purpose: Purpose,
    pub strong: bool,
    pub volatile: bool,
    pub acquires: bool,
    pub releases: bool,
    /// A launch lies within one device, so all wider scopes are alike.
    pub block_scope: bool,
    /// `ld.cg`.
    pub uncached: bool,
    /// What an atomic does, such as `add`.
    pub update: Option<&'static str>,
}

/// The opcode of a line with all its qualifiers, and its operands.
pub fn split(line: &str) -> (&str, &str) {
    let code = line.split("//").next().unwrap_or_default();
    let is_opcode = |word: &&str| word.starts_with(|c: char| c.is_ascii_lowercase()) && !word.ends_with(':');
    let opcode = code.split([' ', '\t', '{', ';']).find(is_opcode).unwrap_or_default();
    let rest = code.split_once(opcode).map_or("", |(_, rest)| rest);
    (opcode, rest.split(';').next().unwrap_or_default().trim())
}

fn literal(operand: &str) -> Option<u32> {
    match operand.trim().strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => operand.trim().parse::<i64>().ok().map(|value| value as u32),
    }
}

fn operation(words: &[&str], operands: &str) -> Operation {
    let has = |word| words.contains(&word);
    match words[0] {
        "ld" if has("nc") => Operation::IncoherentLoad,
        "tex" | "tld4" | "suld" => Operation::IncoherentLoad,
        "ld" | "ldu" => Operation::Load,
        "st" | "sust" => Operation::Store,
        "atom" => Operation::Atom,
        "red" => Operation::Red,
        "fence" | "membar" => Operation::Fence,
        "cp" => Operation::Copy,
        "griddepcontrol" if has("wait") => Operation::AwaitLaunch,
        "bar" if has("warp") => Operation::WarpBarrier(literal(operands)),
        "bar" | "barrier" => {
            // `bar.red` has a result before the barrier's number, and a predicate after the count.
            let operands: Vec<_> = operands.split(',').collect();
            let number_and_count = if has("red") { &operands[1..operands.len() - 1] } else { &operands[..] };
            if number_and_count.len() > 1 { Operation::CountedBarrier } else { Operation::Barrier }
        }
        _ => Operation::Other,
    }
}

impl Instruction {
    pub fn parse(line: &str) -> Instruction {
        let (opcode, operands) = split(line);
        let words: Vec<_> = opcode.split('.').collect();
        let has = |word| words.contains(&word);
        let operation = operation(&words, operands);
        let both_ways = has("acq_rel") || has("sc") || words[0] == "membar";
        let (acquires, releases) = (both_ways || has("acquire"), both_ways || has("release"));
        let atomic = matches!(operation, Operation::Atom | Operation::Red);
        Instruction {
            operation,
            purpose: match line.rsplit("// ").next().unwrap_or_default() {
                "polled" => Purpose::Polled,
                "tested" => Purpose::Tested,
                "guard" => Purpose::Guard,
                "shuffled" => Purpose::Shuffled,
                _ => Purpose::Data,
            },
            strong: atomic || acquires || releases || has("relaxed") || has("volatile"),
            volatile: has("volatile"),
            acquires,
            releases,
            block_scope: has("cta"),
            uncached: operation == Operation::Load && has("cg"),
            update: ["add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"]
                .into_iter()
                .find(|&word| atomic && has(word)),
        }
    }

    pub fn is_atomic(self) -> bool {
        matches!(self.operation, Operation::Atom | Operation::Red)
    }

    /// A `red` is no read: its thread learns nothing.
    pub fn is_strong_read(self) -> bool {
        self.strong && matches!(self.operation, Operation::Load | Operation::Atom)
    }

    pub fn is_strong_write(self) -> bool {
        self.strong && matches!(self.operation, Operation::Store | Operation::Atom | Operation::Red)
    }
}
