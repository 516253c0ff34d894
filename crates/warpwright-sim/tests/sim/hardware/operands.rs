//! Seeded operands, and the kernel that applies a form to them.

use super::forms::Form;
use warpwright_sim::{ChannelKind, Texture};

pub const THREADS: usize = 2048;
pub const BLOCK: usize = 64;
/// The first threads take every pair of this many edge values.
const EDGES: usize = 32;
pub const TEXEL_BYTES: usize = 8192;

/// SplitMix64.
pub fn scramble(seed: u64) -> u64 {
    let z = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// The bits of exponent and fraction in each element of a float type.
pub fn float_format(kind: &str) -> Option<(u32, u32)> {
    match kind.trim_end_matches("x2") {
        "f16" => Some((5, 10)),
        "bf16" => Some((8, 7)),
        "f32" => Some((8, 23)),
        "f64" => Some((11, 52)),
        _ => None,
    }
}

fn float((exponent_bits, fraction_bits): (u32, u32), edge: Option<usize>, random: u64) -> u64 {
    let (top, full, half) =
        ((1u64 << exponent_bits) - 1, (1u64 << fraction_bits) - 1, 1u64 << (fraction_bits - 1));
    let (one, other) = (top / 2, scramble(random));
    #[rustfmt::skip]
    let edges = [
        (0, 0), (0, 1), (0, full), (1, 0), (one - 1, 0), (one - 1, full), (one, 0), (one, 1), (one, half),
        (one + 1, half / 2), (one + 7, full), (top.min(one + 31), 0), (top - 1, full), (top, 0), (top, half), (top, 1),
    ];
    let (sign, (exponent, fraction)) = match (edge, other % 4) {
        (Some(edge), _) => (edge as u64 % 2, edges[edge / 2]),
        (None, 0) => (random >> 63, ((other >> 8) & top, random & full)),
        // Few fraction bits make exact results and ties.
        (None, 1) => {
            (random >> 63, (one - 14 + (other >> 8) % 30, random & full & full << ((other >> 16) % 24)))
        }
        (None, 2) => (random >> 63, (top.min((one + (other >> 8) % 96).saturating_sub(30)), random & full)),
        (None, _) => (random >> 63, (one - 2 + (other >> 8) % 5, random & full)),
    };
    (sign << exponent_bits | exponent) << fraction_bits | fraction
}

fn integer(bits: u32, edge: Option<usize>, random: u64) -> u64 {
    let top = 1u64 << (bits - 1);
    #[rustfmt::skip]
    let edges = [
        0, 1, 2, 7, 127, 128, 255, 256, 0x7fff, 0xffff, 0x80_0000, 0x100_0001, 0x7f80_00ff, 0xffff_ffff, top - 2, top - 1,
    ];
    let (value, invert) = match edge {
        Some(edge) => (edges[edge / 2], edge % 2 == 1),
        None if random.is_multiple_of(2) => (scramble(random), false),
        None => (scramble(random) >> (63 - (random >> 8) % u64::from(bits)), random & 2 != 0),
    };
    (if invert { !value } else { value }) & (top - 1 + top)
}

fn value(kind: &str, thread: usize, edge: Option<usize>, random: u64) -> u64 {
    // Steps of 1/1024 and coarser land on texel edges and half way between filter weights.
    let steps = f64::from([4, 1024, 1 << 20][random as usize % 3]);
    let between = |low: f64, high: f64| {
        let value = low + (high - low) * (random >> 11) as f64 / (1u64 << 53) as f64;
        u64::from((((value * steps).round() / steps) as f32).to_bits())
    };
    let rare = random.is_multiple_of([1, 2, 16, 1000][thread / BLOCK % 4]);
    match (kind, float_format(kind)) {
        (_, Some(format)) if kind.ends_with("x2") => {
            float(format, edge, random)
                | float(format, edge.map(|edge| (edge * 7 + 3) % EDGES), !random) << 16
        }
        (_, Some(format)) => float(format, edge, random),
        ("pred", _) => random % 2,
        ("rare", _) => rare.into(),
        ("fewb32" | "fewb64", _) => (u64::from(rare) * (random >> 8 & 3)) << (8 * (random >> 16 & 7)),
        ("count", _) if random.is_multiple_of(8) => integer(32, None, random >> 3),
        ("count", _) => (random >> 3) % 70,
        ("byte", _) => (random >> 3) % if random.is_multiple_of(8) { 256 } else { 70 },
        ("index", _) => (random % 20).wrapping_sub(4),
        ("angle", _) => between(-6.25, 6.25),
        ("texel", _) => between(-3.0, 16.0),
        ("unit", _) => between(-2.5, 2.5),
        _ => integer(kind[1..].parse().unwrap(), edge, random),
    }
}

/// Four operands for each thread.
pub fn operands(form: &Form) -> Vec<[u64; 4]> {
    let mut all = vec![[0; 4]; THREADS];
    for (index, kind) in form.inputs.iter().enumerate() {
        for (thread, operands) in all.iter_mut().enumerate() {
            let random = scramble((4 * thread + index) as u64);
            let edge = [thread, thread / EDGES, random as usize, random as usize][index] % EDGES;
            let edges = if form.inputs.len() == 1 { EDGES } else { EDGES * EDGES };
            operands[index] = value(kind, thread, (thread < edges).then_some(edge), random);
        }
    }
    all
}

/// Random texels; floats lie in 0..1.
pub fn texels(texture: &Texture) -> Vec<u8> {
    let word = |index: usize| match (texture.kind, texture.channel_bytes, scramble(index as u64) as u32) {
        (ChannelKind::Float, 4, random) => ((random >> 8) as f32 / (1 << 24) as f32).to_bits(),
        (ChannelKind::Float, _, random) => random & 0x3bff_3bff,
        (.., random) => random,
    };
    (0..TEXEL_BYTES / 4).flat_map(|index| word(index).to_le_bytes()).collect()
}

/// The register type that holds a kind of operand.
fn register(kind: &str) -> &'static str {
    match kind {
        "pred" | "rare" => "pred",
        _ if kind.ends_with("64") || kind == "f32x2" => "b64",
        _ if kind.ends_with("16") || kind.ends_with('8') => "b16",
        _ => "b32",
    }
}

pub const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

/// A kernel that reads each thread's operands and writes its two results.
pub fn kernel(name: &str, form: &Form) -> String {
    let mut text = format!(
        ".visible .entry {name}(.param .u64 in, .param .u64 out, .param .u64 tex, .param .u64 surf) {{
        .reg .b32 t<4>, team; .reg .b16 h<4>; .reg .pred p0; .reg .b64 global, shared, local, texture, surface, result, at;
        .shared .align 16 .b8 tile[{}]; .local .align 16 .b8 frame[16];
        mov.u32 t0, %tid.x; mov.u32 t1, %ctaid.x; mad.lo.u32 t1, t1, {BLOCK}, t0;
        ld.param.u64 at, [in]; cvta.to.global.u64 at, at; mad.wide.u32 global, t1, 32, at;
        ld.param.u64 at, [out]; cvta.to.global.u64 at, at; mad.wide.u32 result, t1, 16, at;
        mov.u64 at, tile; mad.wide.u32 shared, t0, 16, at; mov.u64 local, frame;
        ld.param.u64 texture, [tex]; ld.param.u64 surface, [surf];
        and.b32 t2, t0, 24; shl.b32 team, 255, t2;\n",
        16 * BLOCK
    );
    for (index, kind) in form.inputs.iter().enumerate() {
        text += &match (register(kind), 8 * index) {
            ("pred", at) => format!(
                ".reg .pred a{index}; ld.global.u32 t0, [global+{at}]; setp.ne.u32 a{index}, t0, 0;\n"
            ),
            (ty, at) => format!(".reg .{ty} a{index}; ld.global.{ty} a{index}, [global+{at}];\n"),
        };
    }
    let mut stores = String::new();
    for (index, kind) in form.outputs.iter().enumerate() {
        text += &format!(".reg .{} d{index};\n", register(kind));
        stores += &match (register(kind), 8 * index) {
            ("pred", at) => format!("selp.u32 t0, 1, 0, d{index}; st.global.u32 [result+{at}], t0;\n"),
            (ty, at) => format!("st.global.{ty} [result+{at}], d{index};\n"),
        };
    }
    format!("{text}{}\n{stores}ret;\n}}\n", form.text)
}
