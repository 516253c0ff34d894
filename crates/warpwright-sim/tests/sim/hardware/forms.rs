//! The instruction forms that are compared with a GPU.

use warpwright_sim::{AddressMode, ChannelKind, Texture};

/// PTX that reads `a0` to `a3` and writes `d0` and `d1`.
pub struct Form {
    pub name: String,
    pub text: String,
    /// Each is a PTX type, or a kind of operand that `operands::value` knows.
    pub outputs: Vec<String>,
    pub inputs: Vec<String>,
    /// The ISA's absolute and relative error, for an approximate instruction.
    pub bounds: Option<[f64; 2]>,
    /// With an address of 0 for a CUDA array, and of 1 for linear memory.
    pub texture: Option<Texture>,
}

/// Expands every `<a b c>` into its choices, where `-` is nothing. `$1` repeats the first choice.
pub fn expand(pattern: &str, made: usize) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('<') else { return vec![pattern.into()] };
    let (choices, after) = rest.split_once('>').unwrap();
    let one = |choice: &str| {
        let choice = if choice == "-" { "" } else { choice };
        expand(&format!("{before}{choice}{after}").replace(&format!("${}", made + 1), choice), made + 1)
    };
    choices.split(' ').flat_map(one).collect()
}

/// A line of the table is `code : outputs = inputs`, then any `~ absolute relative` as powers of two.
/// Code without operands takes them in order.
fn parse(line: &str) -> Form {
    let (code, signature) = line.split_once(" : ").unwrap();
    let (signature, bounds) = signature.split_once('~').unwrap_or((signature, ""));
    let (outputs, inputs) = signature.split_once('=').unwrap();
    let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
    let (outputs, inputs) = (words(outputs), words(inputs));
    let operands: String = (0..inputs.len()).map(|index| format!(", a{index}")).collect();
    let text = if code.contains(' ') { format!("{code};") } else { format!("{code} d0{operands};") };
    let bounds: Vec<f64> =
        bounds.split_whitespace().map(|power| power.parse::<f64>().unwrap().exp2()).collect();
    Form { name: code.into(), text, outputs, inputs, bounds: bounds.try_into().ok(), texture: None }
}

pub fn all() -> Vec<Form> {
    let lines = include_str!("forms.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut forms: Vec<_> = lines.flat_map(|line| expand(line, 0)).map(|line| parse(&line)).collect();
    add_textures(&mut forms);
    forms.extend(super::matrices::all());
    forms
}

pub const TEXTURE_SIZE: [u32; 3] = [13, 7, 5];

fn add_textures(forms: &mut Vec<Form>) {
    let mut add = |code: &str, axes: usize, adjust: &dyn Fn(&mut Texture)| {
        let size = [0, 1, 2].map(|axis| if axis < axes { TEXTURE_SIZE[axis] } else { 1 });
        let mut texture = Texture::new(0, size, ChannelKind::Float, 1, 4);
        texture.border = [0.25, 0.5, 0.75, 1.0];
        adjust(&mut texture);
        let Texture { kind, channels, channel_bytes, address_modes: [mode, ..], .. } = texture;
        texture.pitch = (size[0] * channels * channel_bytes).into();
        let switches = [
            (texture.linear, " linear"),
            (texture.normalized_coordinates, " unit-coordinates"),
            (texture.normalized_values, " unit-values"),
        ];
        let switches: String = switches.iter().filter(|switch| switch.0).map(|switch| switch.1).collect();
        let (opcode, coordinates) = code.split_once(' ').unwrap();
        let coordinates =
            if coordinates.contains(']') { coordinates.into() } else { format!("{coordinates}]") };
        let at = if texture.normalized_coordinates { "unit" } else { "texel" };
        let mut form = match &opcode[..4] {
            "suld" => parse(&format!(
                "shl.b32 t0, a0, 2; {opcode} d0, [surface, {coordinates} : b32 = index index index"
            )),
            _ => parse(&format!(
                "{opcode} {{t0, t1, t2, t3}}, [texture, {coordinates}; mov.b64 d0, {{t0, t1}}; mov.b64 d1, {{t2, t3}} \
                 : f32x2 f32x2 = {at} {at} {at} index"
            )),
        };
        form.name = format!("{opcode} {kind:?}{}x{channels} {mode:?}{switches}", 8 * channel_bytes);
        // The ISA states no error. A weight may be off by its last place where the GPU rounds in ways unknown.
        let imitated =
            !opcode.contains("3d") && !texture.normalized_coordinates && !texture.normalized_values;
        form.bounds = texture.linear.then_some([if imitated { 1e-7 } else { 0.01 }, 0.0]);
        if forms.iter().all(|known| known.name != form.name) {
            forms.push(Form { texture: Some(texture), ..form });
        }
    };
    let shapes = [
        ("tex.1d.v4.f32.f32 {a0}", 1),
        ("tex.2d.v4.f32.f32 {a0, a1}", 2),
        ("tex.3d.v4.f32.f32 {a0, a1, a2, a2}", 3),
        ("tex.a2d.v4.f32.f32 {a3, a0, a1, a1}", 3),
    ];
    for (code, axes) in shapes {
        for mode in [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border] {
            for [linear, unit] in [[false, false], [false, true], [true, false], [true, true]] {
                add(code, axes, &|t| {
                    (t.address_modes, t.linear, t.normalized_coordinates) = ([mode; 3], linear, unit)
                });
            }
        }
    }
    for (kind, ty) in
        [(ChannelKind::Unsigned, "u32"), (ChannelKind::Signed, "s32"), (ChannelKind::Float, "f32")]
    {
        for (channels, bytes) in
            [1, 2, 4].into_iter().flat_map(|channels| [1, 2, 4].map(|bytes| (channels, bytes)))
        {
            let format = |t: &mut Texture| (t.kind, t.channels, t.channel_bytes) = (kind, channels, bytes);
            if kind != ChannelKind::Float || bytes > 1 {
                add(&format!("tex.2d.v4.{ty}.f32 {{a0, a1}}"), 2, &format);
                add(&format!("tex.1d.v4.{ty}.s32 {{a3}}"), 1, &|t| (_, t.address) = (format(t), 1));
            }
            for linear in [false, true].into_iter().filter(|_| kind != ChannelKind::Float && bytes < 4) {
                add(shapes[1].0, 2, &|t| (_, t.normalized_values, t.linear) = (format(t), true, linear));
            }
        }
    }
    add("tex.level.2d.v4.f32.f32 {a0, a1}], a2", 2, &|_| {});
    add("tex.grad.2d.v4.f32.f32 {a0, a1}], {a2, a2}, {a2, a2}", 2, &|_| {});
    for code in expand("tld4.<r g b a>.2d.v4.f32.f32 {a0, a1}", 0) {
        add(&code, 2, &|t| t.channels = 4);
    }
    for (shape, axes) in [
        ("1d.b32.<clamp zero> {t0}", 1),
        ("2d.b32.<clamp zero> {t0, a1}", 2),
        ("3d.b32.<clamp zero> {t0, a1, a2, a2}", 3),
    ] {
        expand(&format!("suld.b.{shape}"), 0).iter().for_each(|code| add(code, axes, &|_| {}));
    }
}
