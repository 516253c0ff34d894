//! Every instruction form against a real GPU, and against the recording of that comparison.

mod forms;
mod matrices;
mod operands;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Card, report};
use forms::Form;
use operands::{BLOCK, HEADER, TEXEL_BYTES, THREADS, float_format, kernel, operands, scramble, texels};

type Results = [[u64; 2]];

const FORMS_IN_A_MODULE: usize = 100;
/// Of an approximate form, the recording keeps every result this far apart.
const STRIDE: usize = 89;

/// Each form's module, as the text before its instructions, those, and the rest.
pub fn sample_modules() -> Vec<[String; 3]> {
    let parts = |form: Form| {
        let text = format!("{HEADER}{}", kernel("form", &form));
        let (before, after) = text.rsplit_once(&form.text).unwrap();
        [before.into(), form.text.clone(), after.into()]
    };
    forms::all().into_iter().map(parts).collect()
}

fn simulate(form: &Form) -> Vec<[u64; 2]> {
    let mut card = Card::from_ptx(&format!("{HEADER}{}", kernel("form", form)));
    let (input, output) = (card.upload(&operands(form)), card.upload(&[[0u64; 2]; THREADS]));
    let texture = form.texture.map_or(0, |mut texture| {
        texture.address = card.upload(&texels(&texture));
        card.gpu.create_texture(texture).unwrap()
    });
    card.launch("form", [(THREADS / BLOCK) as u32, BLOCK as u32], &[input, output, texture, texture]);
    let findings = card.gpu.take_findings();
    assert!(findings.is_empty(), "{}\n{}", form.name, report(&findings));
    card.download(output, THREADS)
}

/// The simulator does not imitate the payload of an f64 NaN.
fn canonical(form: &Form, mut result: [u64; 2]) -> [u64; 2] {
    for (bits, _) in result
        .iter_mut()
        .zip(&form.outputs)
        .filter(|(bits, kind)| *kind == "f64" && f64::from_bits(**bits).is_nan())
    {
        *bits = u64::MAX;
    }
    result
}

/// The floats in a result of this type.
fn floats(kind: &str, bits: u64) -> impl Iterator<Item = f64> {
    let (exponent_bits, fraction_bits) = float_format(kind).unwrap();
    (0..1 + u32::from(kind.ends_with("x2"))).map(move |index| {
        let bits = bits >> (index * (1 + exponent_bits + fraction_bits));
        let (top, fraction) =
            ((1 << exponent_bits) - 1, (bits % (1 << fraction_bits)) as f64 / (1u64 << fraction_bits) as f64);
        let magnitude = match (bits >> fraction_bits) as i32 & top {
            exponent if exponent == top => {
                if fraction == 0.0 {
                    f64::INFINITY
                } else {
                    f64::NAN
                }
            }
            exponent => (fraction + f64::from(exponent.min(1))) * f64::from(exponent.max(1) - top / 2).exp2(),
        };
        if bits >> (exponent_bits + fraction_bits) & 1 == 1 { -magnitude } else { magnitude }
    })
}

fn agrees(form: &Form, ours: [u64; 2], theirs: [u64; 2]) -> bool {
    let Some([absolute, relative]) = form.bounds else {
        return canonical(form, ours) == canonical(form, theirs);
    };
    let close = |(a, b): (f64, f64)| {
        a == b
            || a.is_nan() && b.is_nan()
            || a.is_finite() && (a - b).abs() <= absolute.max(relative * a.abs())
    };
    form.outputs
        .iter()
        .enumerate()
        .all(|(index, kind)| floats(kind, ours[index]).zip(floats(kind, theirs[index])).all(close))
}

/// A digest of all the results of an exact form, or a sample of those of an approximate one.
fn summary(form: &Form, results: &Results) -> Vec<u64> {
    match form.bounds {
        None => vec![
            results
                .iter()
                .flat_map(|&result| canonical(form, result))
                .fold(0, |digest, word| scramble(digest ^ word)),
        ],
        Some(_) => {
            results.iter().step_by(STRIDE).flat_map(|result| &result[..form.outputs.len()]).copied().collect()
        }
    }
}

#[test]
fn every_form_gives_what_a_gpu_gave() {
    let line = |line: &'static str| {
        let (words, name) = line.split_once(' ').unwrap();
        (name, words.split(',').map(|word| u64::from_str_radix(word, 16).unwrap()).collect())
    };
    let recording: HashMap<_, Vec<_>> = include_str!("recording.txt").lines().skip(1).map(line).collect();
    let forms = forms::all();
    assert_eq!(forms.len(), recording.len(), "the recording is out of date");
    let differs = |form: &&Form| {
        let (ours, theirs) = (summary(form, &simulate(form)), &recording[form.name.as_str()]);
        let pairs = |words: &[u64]| {
            words.chunks(form.outputs.len()).map(|pair| [pair[0], pair[pair.len() - 1]]).collect::<Vec<_>>()
        };
        let close =
            || pairs(&ours).into_iter().zip(pairs(theirs)).all(|(ours, theirs)| agrees(form, ours, theirs));
        ours != *theirs && !(form.bounds.is_some() && close())
    };
    let failures: Vec<_> = forms.iter().filter(differs).map(|form| &form.name).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

fn write_jobs(forms: &[Form], path: &Path) {
    let mut jobs = BufWriter::new(File::create(path).unwrap());
    for (index, form) in forms.iter().enumerate() {
        let mut header = vec![(index / FORMS_IN_A_MODULE) as u32, (index % FORMS_IN_A_MODULE) as u32];
        if let Some(t) = form.texture {
            header.extend([t.channels, t.channel_bytes, t.kind as u32].into_iter().chain(t.size));
            header.extend([form.name.contains(".a2d").into(), t.address as u32, t.address_modes[0] as u32]);
            header.extend([t.linear, t.normalized_coordinates, t.normalized_values].map(u32::from));
            header.extend(t.border.map(f32::to_bits));
        }
        header.resize(18, 0);
        jobs.write_all(bytemuck::cast_slice(&header)).unwrap();
        jobs.write_all(&form.texture.as_ref().map_or(vec![0; TEXEL_BYTES], texels)).unwrap();
        jobs.write_all(bytemuck::cast_slice(&operands(form))).unwrap();
    }
}

fn run_on_gpu(forms: &[Form], results: &Path) {
    let (folder, nvcc) = (tempfile::tempdir().unwrap(), warpwright_toolkit::nvcc().unwrap());
    let folder = folder.path();
    std::thread::scope(|scope| {
        for (module, forms) in forms.chunks(FORMS_IN_A_MODULE).enumerate() {
            let kernels: String =
                forms.iter().enumerate().map(|(index, form)| kernel(&format!("form{index}"), form)).collect();
            fs::write(folder.join(format!("{module}.ptx")), format!("{HEADER}{kernels}")).unwrap();
            let mut ptxas = Command::new(nvcc.with_file_name("ptxas"));
            ptxas.current_dir(folder).args([
                "-arch=sm_90",
                &format!("{module}.ptx"),
                "-o",
                &format!("{module}.cubin"),
            ]);
            scope.spawn(move || run(&mut ptxas));
        }
        fs::write(folder.join("runner.cu"), include_str!("runner.cu")).unwrap();
        let sizes = [("THREADS", THREADS), ("BLOCK", BLOCK), ("TEXEL_BYTES", TEXEL_BYTES)]
            .map(|(name, size)| format!("-D{name}={size}"));
        run(Command::new(&nvcc)
            .current_dir(folder)
            .args(sizes)
            .args(["runner.cu", "-o", "runner", "-L"])
            .arg(nvcc.with_file_name("../lib")));
        write_jobs(forms, &folder.join("jobs"));
    });
    let (jobs, partial) = (File::open(folder.join("jobs")).unwrap(), folder.join("results"));
    run(Command::new(folder.join("runner"))
        .current_dir(folder)
        .stdin(jobs)
        .stdout(File::create(&partial).unwrap()));
    fs::copy(partial, results).unwrap();
}

/// Keeps the GPU's results in the folder `WARPWRIGHT_GPU_RESULTS`, and uses them again if they are there.
/// It leaves a new `recording.txt` beside them.
#[test]
#[ignore = "needs a GPU of compute capability 9.0"]
fn every_form_gives_what_this_gpu_gives() {
    let folder = std::env::var_os("WARPWRIGHT_GPU_RESULTS").map_or_else(std::env::temp_dir, PathBuf::from);
    let (forms, path) = (forms::all(), folder.join("results.bin"));
    if !path.exists() {
        run_on_gpu(&forms, &path);
    }
    let all: Vec<[u64; 2]> = bytemuck::pod_collect_to_vec(&fs::read(path).unwrap());
    assert_eq!(all.len(), forms.len() * THREADS, "results.bin is of other forms");
    let mut recording = String::from(
        "# Results of a Hopper GPU: a digest for each exact form, and a sample for each approximate one.\n",
    );
    let mut failures = 0;
    for (form, theirs) in forms.iter().zip(all.chunks(THREADS)) {
        let words: Vec<_> = summary(form, theirs).iter().map(|word| format!("{word:x}")).collect();
        recording += &format!("{} {}\n", words.join(","), form.name);
        let (ours, operands) = (simulate(form), operands(form));
        let wrong: Vec<_> =
            (0..THREADS).filter(|&thread| !agrees(form, ours[thread], theirs[thread])).collect();
        failures += usize::from(!wrong.is_empty());
        for &thread in wrong.iter().step_by(wrong.len().div_ceil(4).max(1)) {
            let (name, count, inputs) = (&form.name, wrong.len(), &operands[thread][..form.inputs.len()]);
            println!(
                "{name} ({count} differ): {inputs:x?} gives {:x?}, on the GPU {:x?}",
                ours[thread], theirs[thread]
            );
        }
    }
    fs::write(folder.join("recording.txt"), recording).unwrap();
    assert_eq!(failures, 0, "of {} forms", forms.len());
}
