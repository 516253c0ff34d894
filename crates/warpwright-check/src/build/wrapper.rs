//! Turns a project's call of nvcc into one that builds for the checker.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::compile::{HOST_FLAGS, Recipe, run};
use super::embedded::LEGACY_HEADERS;
use super::flags::{Flags, TAKES_VALUE, split};
use super::toolkit::REAL_NVCC;
use super::{Appendix, Optimized, Toolkit, hooks, is_binary, is_cuda, legacy};
use crate::Error;

/// Flags for the optimiser and for machine code, neither of which the checked build has.
const DROPPED: &[&str] = &[
    "O",
    "G",
    "g",
    "dopt",
    "dlto",
    "lto",
    "lineinfo",
    "generate-line-info",
    "arch",
    "gpu-architecture",
    "code",
    "gpu-code",
    "gencode",
    "generate-code",
    "Xptxas",
    "ptxas-options",
    "Xfatbin",
    "compress-mode",
];
/// Flags that choose what nvcc writes, and where.
const OUTPUTS: &[&str] = &[
    "o",
    "output-file",
    "c",
    "compile",
    "dc",
    "device-c",
    "lib",
    "link",
    "shared",
    "run",
    "MD",
    "MMD",
    "MP",
    "MF",
    "MT",
];
/// With one of these, nvcc makes no host object.
const OTHER_PHASES: &[&str] =
    &["V", "version", "h", "help", "dryrun", "E", "preprocess", "M", "MM", "cuda", "dlink", "device-link"];

/// With one of these, nvcc writes a module for the driver to load. Each is its file's extension too.
const MODULE_PHASES: &[&str] = &["ptx", "cubin", "fatbin"];
/// Runs a command, and adds a file to the end of its output.
const APPEND: &str = r#"appendix=$1 output=$2; shift 2; "$@" && cat "$appendix" >> "$output""#;

/// How the stand-in nvcc was called.
pub struct Invocation {
    arguments: Vec<String>,
    environment: Vec<(OsString, OsString)>,
    folder: PathBuf,
}

/// A flag with its value, or a file.
struct Argument<'a> {
    words: &'a [String],
    /// `None` for a file, or the value of a flag that is not known to take one.
    flag: Option<&'a str>,
}

impl Invocation {
    pub fn of_process(id: u32) -> io::Result<Self> {
        let process = PathBuf::from(format!("/proc/{id}"));
        let list = |name| {
            let bytes = fs::read(process.join(name))?;
            let items = bytes.strip_suffix(&[0]).unwrap_or(&bytes).split(|&byte| byte == 0);
            io::Result::Ok(items.map(<[u8]>::to_vec).collect::<Vec<_>>())
        };
        let variable = |mut name: Vec<u8>| {
            let value = name.split_off(name.iter().position(|&byte| byte == b'=')?);
            Some((OsString::from_vec(name), OsString::from_vec(value[1..].to_vec())))
        };
        let arguments = list("cmdline")?.into_iter().skip(1).map(String::from_utf8);
        Ok(Invocation {
            arguments: arguments
                .collect::<Result<_, _>>()
                .map_err(|_| io::Error::other("an argument is not UTF-8"))?,
            environment: list("environ")?.into_iter().filter_map(variable).collect(),
            folder: fs::read_link(process.join("cwd"))?,
        })
    }
}

impl Argument<'_> {
    fn is_among(&self, flags: &[&str]) -> bool {
        self.flag.is_some_and(|flag| flags.contains(&flag))
    }

    fn input(&self) -> Option<&Path> {
        let path = Path::new(&self.words[0]);
        let is_source = path
            .extension()
            .is_some_and(|end| ["cu", "cpp", "cc", "cxx", "c"].iter().any(|known| end == *known));
        (self.flag.is_none() && (is_source || is_binary(path))).then_some(path)
    }
}

impl Toolkit {
    /// Returns the command to run in nvcc's place, and the number of CUDA sources that it compiles. If they need
    /// what CUDA has dropped, it is supplied, with a note.
    pub fn rewrite(
        &self,
        call: &Invocation,
        notes: &mut Vec<String>,
    ) -> Result<(Vec<OsString>, usize), Error> {
        let message = match self.rewrite_with(call, &[]) {
            Err(Error::Build(message)) if legacy::beyond_help(&message).is_none() => message,
            other => return other,
        };
        let note = legacy::note(&message, "").ok_or(Error::Build(message))?;
        let headers = self.folder.join(LEGACY_HEADERS).display().to_string();
        let flags = ["-include".into(), format!("{headers}/legacy.h"), "-isystem".into(), headers];
        self.rewrite_with(call, &flags).inspect(|_| notes.push(note))
    }

    fn rewrite_with(&self, call: &Invocation, further: &[String]) -> Result<(Vec<OsString>, usize), Error> {
        let words = [&call.arguments[..], &self.flags, further].concat();
        let flags = Flags::parse(&words)?;
        let arguments: Vec<_> = arguments_in(&words).filter(|argument| !argument.is_among(DROPPED)).collect();
        let nvcc = self.folder.join(REAL_NVCC);
        let scratch = tempfile::tempdir_in(self.scratch.path())?.keep();
        let recipe = Recipe::new(&nvcc, &scratch, &flags, &self.card);

        let mut command = vec![nvcc.clone().into_os_string()];
        command.extend(arguments.iter().flat_map(|argument| argument.words).map(OsString::from));
        command.extend(recipe.target_flags().map(OsString::from));
        // Given to the preprocessor, the hooks' flag reaches the compiler, and links no sanitizer.
        let host_flags = format!("{HOST_FLAGS},-Xpreprocessor,{}", self.hook_flags);
        command.extend(["-G", "-g", "--no-compress", "-Xcompiler", &host_flags].map(OsString::from));
        command.extend(["-Xlinker", hooks::LINKER_FLAGS].map(OsString::from));
        if arguments.iter().any(|argument| argument.is_among(OTHER_PHASES)) {
            return Ok((command, 0));
        }

        let is_all_cuda = arguments
            .iter()
            .any(|argument| argument.flag == Some("x") && argument.words.concat().ends_with("cu"));
        let inputs = arguments.iter().filter_map(Argument::input);
        let sources: Vec<_> =
            inputs.filter(|path| is_cuda(path) || (is_all_cuda && !is_binary(path))).collect();
        if let Some(phase) = arguments.iter().find(|argument| argument.is_among(MODULE_PHASES)) {
            let command = match sources[..] {
                [source] => compile_module(&recipe, call, &arguments, phase, source, command)?,
                _ => command,
            };
            return Ok((command, sources.len()));
        }
        let mut section = Vec::new();
        for source in &sources {
            let ptx = optimize(&recipe, call, &arguments, source)?;
            section
                .extend(format!("{}\0{}\0", fs::read_to_string(&ptx)?, recipe.assemble(&ptx)?).into_bytes());
        }
        if !section.is_empty() {
            // The assembler takes further sources among its flags.
            let assembly = write_section(&scratch, &section)?;
            command.extend(["-Xcompiler".into(), format!("-Xassembler,'{}'", assembly.display()).into()]);
        }
        Ok((command, sources.len()))
    }
}

fn arguments_in(mut words: &[String]) -> impl Iterator<Item = Argument<'_>> {
    std::iter::from_fn(move || {
        let flag = words.first()?.starts_with('-').then(|| split(&words[0]));
        let has_next = matches!(flag, Some((name, None)) if TAKES_VALUE.contains(&name));
        let own = words.split_off(..1 + usize::from(has_next))?;
        Some(Argument { words: own, flag: flag.map(|(name, _)| name) })
    })
}

/// Makes a command write PTX with its [`Appendix`], whichever kind of module was asked for.
fn compile_module(
    recipe: &Recipe,
    call: &Invocation,
    arguments: &[Argument],
    phase: &Argument,
    source: &Path,
    mut command: Vec<OsString>,
) -> Result<Vec<OsString>, Error> {
    let optimized = fs::read_to_string(optimize(recipe, call, arguments, source)?)?;
    let name = source.file_name().unwrap_or_default();
    let text = String::from_utf8_lossy(&fs::read(call.folder.join(source))?).into_owned();
    let appendix = Appendix {
        optimized: Some(optimized),
        sources: vec![(name.to_string_lossy().into(), text)],
        max_registers: recipe.flags.max_registers,
    };
    // A program that loads a binary does not add the zero byte that ends a text.
    let end = if phase.flag == Some("ptx") { "" } else { "\0" };
    let appendix_file = recipe.folder.join("appendix");
    fs::write(&appendix_file, appendix.text() + end)?;

    command.retain(|word| *word != *phase.words[0]);
    command.push("-ptx".into());
    let named = arguments.iter().rfind(|argument| argument.is_among(&["o", "output-file"]));
    let output = match named {
        Some(Argument { words: [_, value], .. }) => value.into(),
        Some(Argument { words, .. }) => split(&words[0]).1.unwrap_or_default().into(),
        None => Path::new(name).with_extension(phase.flag.unwrap_or_default()).into_os_string(),
    };
    command.extend(named.is_none().then(|| ["-o".into(), output.clone()]).into_iter().flatten());
    let shell = ["/bin/sh".into(), "-c".into(), APPEND.into(), "nvcc".into(), appendix_file.into(), output];
    Ok(shell.into_iter().chain(command).collect())
}

/// Compiles a source as an ordinary build would, and returns the file of its PTX.
fn optimize(
    recipe: &Recipe,
    call: &Invocation,
    arguments: &[Argument],
    source: &Path,
) -> Result<PathBuf, Error> {
    let ptx = recipe.folder.join("optimized.ptx");
    let is_output = |argument: &Argument| argument.is_among(OUTPUTS) || argument.is_among(MODULE_PHASES);
    let kept = arguments.iter().filter(|argument| argument.input().is_none() && !is_output(argument));
    let mut nvcc = Command::new(recipe.nvcc);
    nvcc.current_dir(&call.folder).env_clear().envs(call.environment.iter().cloned());
    nvcc.args(kept.flat_map(|argument| argument.words)).args(recipe.target_flags());
    nvcc.args(recipe.flags.relocatable.then_some("-rdc=true"))
        .args(["-w", "-ptx", "-o"])
        .arg(&ptx)
        .arg(source);
    run(&mut nvcc).map(|_| ptx)
}

fn write_section(folder: &Path, contents: &[u8]) -> io::Result<PathBuf> {
    let (data, assembly) = (folder.join("section"), folder.join("section.s"));
    fs::write(&data, contents)?;
    let name = Optimized::SECTION;
    fs::write(&assembly, format!(".pushsection {name}, \"\", %progbits\n.incbin {data:?}\n.popsection\n"))?;
    Ok(assembly)
}
