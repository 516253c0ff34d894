//! The forms of tensor-core instructions.
//!
//! PTX leaves their rounding open, so the floats have two bits of fraction, and every sum is exact.

use super::forms::{Form, expand};

/// The words that each lane writes of a matrix in shared memory.
const WORDS: usize = 16;
const MATRIX_BYTES: usize = 32 * 4 * WORDS;

fn bits(element: &str) -> usize {
    element.trim_start_matches(char::is_alphabetic).parse().unwrap()
}

/// PTX that draws its words from the four operands, and folds its results into the two outputs.
struct Text {
    body: String,
    registers: usize,
}

impl Text {
    fn new() -> Text {
        let unpacked =
            (0..4).map(|index| format!("mov.b64 {{x{}, x{}}}, a{index};\n", 2 * index, 2 * index + 1));
        let zeroed = (0..4).map(|index| format!("mov.b32 t{index}, 0;\n"));
        Text { body: unpacked.chain(zeroed).collect(), registers: 0 }
    }

    fn add(&mut self, line: String) {
        self.body += &(line + ";\n");
    }

    fn fresh(&mut self, element: &str, count: usize) -> Vec<String> {
        let kind = if element == "f64" { "wide" } else { "w" };
        self.registers += count;
        (self.registers - count..self.registers).map(|index| format!("{kind}{index}")).collect()
    }

    fn drawn(&mut self, element: &str, count: usize) -> Vec<String> {
        let (kept, set): (u32, u32) = match element {
            "f16" => (0x8300_8300, 0x3c00_3c00),
            "bf16" => (0x8060_8060, 0x3f80_3f80),
            "tf32" => (0x8060_1fff, 0x3f80_0000),
            "f32" => (0x8060_0000, 0x3f80_0000),
            "f64" => (0x800c_0000, 0x3ff0_0000),
            _ => (u32::MAX, 0),
        };
        let registers = self.fresh(element, count);
        for (index, register) in (self.registers - count..).zip(&registers) {
            self.add(format!("mad.lo.u32 y, x{}, {}, lane", index % 8, 0x1e37_79b9 + 2 * index));
            self.add(format!("mul.lo.u32 y, y, 0x5bd1e995; and.b32 y, y, {kept}; or.b32 y, y, {set}"));
            self.add(match element {
                "f64" => format!("mov.b32 z, 0; mov.b64 {register}, {{z, y}}"),
                _ => format!("mov.b32 {register}, y"),
            });
        }
        registers
    }

    fn fold(&mut self, registers: &[String]) {
        for (index, register) in registers.iter().enumerate() {
            self.add(match register.starts_with("wide") {
                true => format!("mov.b64 {{z, y}}, {register}; xor.b32 y, y, z"),
                false => format!("mov.b32 y, {register}"),
            });
            let total = format!("t{}", index % 4);
            self.add(format!("shf.l.wrap.b32 {total}, {total}, {total}, 7; add.u32 {total}, {total}, y"));
        }
    }

    /// Fills one of the warp's three matrices, and leaves its address in `start`.
    fn fill(&mut self, matrix: usize, element: &str) {
        self.add(format!("add.u32 start, own, {}", matrix * MATRIX_BYTES));
        self.add(format!("mad.lo.u32 row, lane, {}, start", 4 * WORDS));
        let size = bits(element).max(32);
        for (index, register) in self.drawn(element, 32 * WORDS / size).iter().enumerate() {
            self.add(format!("st.shared.b{size} [row+{}], {register}", index * size / 8));
        }
        self.add("bar.warp.sync -1".into());
    }

    /// Folds the lane's part of the matrix that was filled last.
    fn read_back(&mut self) {
        self.add("bar.warp.sync -1".into());
        let registers = self.fresh("b32", WORDS);
        for (index, register) in registers.iter().enumerate() {
            self.add(format!("ld.shared.b32 {register}, [row+{}]", 4 * index));
        }
        self.fold(&registers);
    }

    fn into_form(self, name: &str) -> Form {
        let Text { body, registers } = self;
        let text = format!(
            "{{ .reg .b32 x<8>, w<{registers}>, y, z, lane, own, start, row; .reg .f64 wide<{registers}>;
            .shared .align 32 .b8 matrices[{}];
            mov.u32 lane, %laneid; mov.u32 y, %tid.x; shr.u32 y, y, 5; mov.u32 own, matrices; mad.lo.u32 own, y, {}, own;
            {body}mov.b64 d0, {{t0, t1}}; mov.b64 d1, {{t2, t3}}; }}",
            6 * MATRIX_BYTES,
            3 * MATRIX_BYTES
        );
        let kinds = |count| vec!["b64".to_owned(); count];
        Form { name: name.into(), text, outputs: kinds(2), inputs: kinds(4), bounds: None, texture: None }
    }
}

fn list(registers: &[String]) -> String {
    format!("{{{}}}", registers.join(", "))
}

/// The shape, and the elements of D, A, B and C, that an opcode names.
fn parts(opcode: &str) -> (&str, [usize; 3], [&str; 4]) {
    let numbered = || opcode.split('.').filter(|part| part.ends_with(|last: char| last.is_ascii_digit()));
    let shape = numbered().next().unwrap();
    let sides: Vec<_> = shape[1..].split(['n', 'k']).map(|side| side.parse().unwrap()).collect();
    let elements = match numbered().skip(1).collect::<Vec<_>>()[..] {
        [result, addend] => [result, "f16", "f16", addend],
        ref all => all.try_into().unwrap(),
    };
    (shape, sides.try_into().unwrap(), elements)
}

fn registers_for(values: usize, element: &str) -> usize {
    values * bits(element) / bits(element).max(32) / 32
}

fn in_registers(opcode: &str) -> Form {
    let ((_, [m, n, k], [result, elements @ ..]), mut text) = (parts(opcode), Text::new());
    let sources: Vec<_> = (elements.into_iter().zip([m * k, n * k, m * n]))
        .map(|(element, values)| list(&text.drawn(element, registers_for(values, element))))
        .collect();
    let results = text.fresh(result, registers_for(m * n, result));
    text.add(format!("{opcode} {}, {}", list(&results), sources.join(", ")));
    text.fold(&results);
    text.into_form(opcode)
}

fn through_memory(opcode: &str) -> Form {
    let ((shape, [m, n, k], [result, a, b, c]), mut text) = (parts(opcode), Text::new());
    let layouts: Vec<_> = opcode.split('.').filter(|part| ["row", "col"].contains(part)).collect();
    let stride = |layout: &str, [rows, columns]: [usize; 2], element: &str| {
        let (line, piece) = (if layout == "row" { columns } else { rows }, 128 / bits(element));
        line.next_multiple_of(piece) + piece
    };
    let matrices = [("a", a, layouts[0], [m, k]), ("b", b, layouts[1], [k, n]), ("c", c, layouts[0], [m, n])];
    let mut sources = Vec::new();
    for (index, (role, element, layout, size)) in matrices.into_iter().enumerate() {
        text.fill(index, element);
        let count =
            if element == "f16" && role != "c" { 8 } else { registers_for(size[0] * size[1], element) };
        let (fragment, stride) = (list(&text.fresh(element, count)), stride(layout, size, element));
        text.add(format!(
            "wmma.load.{role}.sync.aligned.{layout}.{shape}.shared.{element} {fragment}, [start], {stride}"
        ));
        sources.push(fragment);
    }
    let results = text.fresh(result, registers_for(m * n, result));
    text.add(format!("{opcode} {}, {}; bar.warp.sync -1", list(&results), sources.join(", ")));
    // Programs rely on this one layout, though it is not promised.
    if (m, n) == (16, 16) {
        text.fold(&results);
    }
    let (layout, fragment) = (layouts[1], list(&results));
    let stride = stride(layout, [m, n], result);
    text.add(format!(
        "wmma.store.d.sync.aligned.{layout}.{shape}.shared.{result} [start], {fragment}, {stride}"
    ));
    text.read_back();
    text.into_form(opcode)
}

fn of_tiles(opcode: &str) -> Form {
    let mut text = Text::new();
    let count = opcode.split('.').find_map(|part| part.strip_prefix('x')?.parse().ok()).unwrap_or(1);
    let (given, taken) = (text.drawn("b32", count), text.fresh("b32", count));
    text.fill(0, "b32");
    text.add("xor.b32 y, lane, 5; mad.lo.u32 y, y, 48, start".into());
    text.add(match &opcode[..2] {
        "ld" => format!("{opcode} {}, [y+16]", list(&taken)),
        "st" => format!("{opcode} [y+16], {}", list(&given)),
        _ => format!("{opcode} {}, {}", taken[0], given[0]),
    });
    if opcode.starts_with("st") {
        text.read_back()
    } else {
        text.fold(&taken)
    }
    text.into_form(opcode)
}

pub fn all() -> Vec<Form> {
    let patterns = [
        "mma.sync.aligned.m16n8k<8 16>.row.col.<f16 f32>.f16.f16.$2",
        "mma.sync.aligned.m16n8k<8 16>.row.col.f32.bf16.bf16.f32",
        "mma.sync.aligned.m16n8k<4 8>.row.col.f32.tf32.tf32.f32",
        "mma.sync.aligned.<m8n8k4 m16n8k4 m16n8k8>.row.col.f64.f64.f64.f64",
        "mma.sync.aligned.<m8n8k16 m16n8k16 m16n8k32>.row.col<- .satfinite>.s32.<s8 u8>.<s8 u8>.s32",
        "mma.sync.aligned.<m8n8k32 m16n8k32 m16n8k64>.row.col.s32.<s4 u4>.<s4 u4>.s32",
        "mma.sync.aligned.<m8n8k128 m16n8k128 m16n8k256>.row.col.s32.b1.b1.s32.<xor and>.popc",
        "wmma.mma.sync.aligned.<row col>.<row col>.<m16n16k16 m8n32k16 m32n8k16>.<f16.f16 f32.f32 f32.bf16.bf16.f32>",
        "wmma.mma.sync.aligned.row.row.m16n16k16.<f16.f32 f32.f16>",
        "wmma.mma.sync.aligned.<row col>.$1.<m16n16k16 m8n32k16 m32n8k16>.s32.<s8 u8>.$3.s32",
        "wmma.mma.sync.aligned.<row col>.<row col>.<m16n16k8.f32.tf32.tf32.f32 m8n8k4.f64.f64.f64.f64>",
        "wmma.mma.sync.aligned.row.col.m8n8k32.s32.<s4 u4>.$1.s32",
        "wmma.mma.<xor and>.popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32",
        "<ld st>matrix.sync.aligned.m8n8.<x1 x2 x4><- .trans>.shared.b16",
        "movmatrix.sync.aligned.m8n8.trans.b16",
    ];
    let form = |opcode: String| match opcode.split('.').next() {
        Some("mma") => in_registers(&opcode),
        Some("wmma") => through_memory(&opcode),
        _ => of_tiles(&opcode),
    };
    patterns.iter().flat_map(|pattern| expand(pattern, 0)).map(form).collect()
}
