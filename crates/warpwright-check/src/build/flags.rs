//! Sorts the user's nvcc flags by the step that needs them, and drops those that would hide faults.

use std::path::PathBuf;

use crate::Error;

#[derive(Debug, Default, PartialEq)]
pub struct Flags {
    /// For every call of nvcc.
    pub everywhere: Vec<String>,
    /// For the user's sources.
    pub compile: Vec<String>,
    pub link: Vec<String>,
    /// The targets that the flags name, such as 86.
    architectures: Vec<u32>,
    pub max_registers: Option<u32>,
    pub relocatable: bool,
    pub host_compiler: Option<PathBuf>,
    /// Folders of headers that are not the user's.
    pub system_folders: Vec<PathBuf>,
}

/// Flags whose value may be the next argument.
pub const TAKES_VALUE: &[&str] = &[
    "D",
    "U",
    "I",
    "L",
    "l",
    "o",
    "std",
    "arch",
    "code",
    "gencode",
    "gpu-architecture",
    "gpu-code",
    "generate-code",
    "rdc",
    "relocatable-device-code",
    "maxrregcount",
    "ccbin",
    "compiler-bindir",
    "cudart",
    "include",
    "isystem",
    "Xcompiler",
    "compiler-options",
    "Xlinker",
    "Xptxas",
    "default-stream",
    "x",
    "MF",
    "MT",
    "output-file",
    "ptxas-options",
    "dopt",
    "compress-mode",
    "Xfatbin",
];

/// The stand-in runtime takes the place of the first ones. Calls into the others are named as unsupported.
const NVIDIA_LIBRARIES: &[&str] =
    &["cuda", "cublas", "cufft", "curand", "cusparse", "cusolver", "cudnn", "npp", "nccl", "cutil"];

impl Flags {
    pub fn parse(arguments: &[String]) -> Result<Self, Error> {
        let mut flags = Flags::default();
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let (name, mut value) = split(argument);
            if value.is_none() && TAKES_VALUE.contains(&name) {
                let missing = || Error::Usage(format!("the nvcc flag `{argument}` needs a value"));
                value = Some(arguments.next().ok_or_else(missing)?);
            }
            flags.add(argument, name, value)?;
        }
        Ok(flags)
    }

    /// Of the targets named, the one that a card of this architecture would run, or else the oldest.
    pub fn architecture_for(&self, card: u32) -> u32 {
        let named = self.architectures.iter().copied();
        named.clone().filter(|&target| target <= card).max().or(named.min()).unwrap_or(card)
    }

    fn add(&mut self, argument: &str, name: &str, value: Option<&str>) -> Result<(), Error> {
        let text = value.unwrap_or_default();
        let whole = match value {
            Some(value) if TAKES_VALUE.contains(&name) => {
                vec![argument[..argument.find(name).unwrap_or(0) + name.len()].to_owned(), value.to_owned()]
            }
            _ => vec![argument.to_owned()],
        };
        match name {
            "O" | "G" | "g" | "o" | "c" | "lineinfo" | "cudart" | "Xptxas" | "code" | "gpu-code" => {}
            // The cache asks for the list of headers itself.
            "MD" | "MMD" | "MP" | "MF" | "MT" => {}
            "arch" | "gpu-architecture" | "gencode" | "generate-code" => {
                let numbers = text.split(|c: char| !c.is_ascii_digit());
                self.architectures.extend(numbers.filter_map(|digits| digits.parse::<u32>().ok()));
            }
            "rdc" | "relocatable-device-code" => self.relocatable = text == "true",
            "dc" | "device-c" => self.relocatable = true,
            "maxrregcount" => {
                let bad = |_| Error::Usage(format!("-maxrregcount needs a number, not `{text}`"));
                self.max_registers = Some(text.parse().map_err(bad)?);
            }
            "l" if NVIDIA_LIBRARIES.iter().any(|library| text.starts_with(library)) => {}
            "l" | "L" | "Xlinker" => self.link.extend(whole),
            "ccbin" | "compiler-bindir" => {
                self.host_compiler = Some(text.into());
                self.everywhere.extend(whole);
            }
            "allow-unsupported-compiler" => self.everywhere.extend(whole),
            "isystem" => {
                self.system_folders.push(text.into());
                self.compile.extend(whole);
            }
            "Xcompiler" | "compiler-options" => {
                self.link.extend(whole.clone());
                self.compile.extend(whole);
            }
            _ => self.compile.extend(whole),
        }
        Ok(())
    }
}

/// A flag's name without hyphens, and its value if that is attached.
pub fn split(argument: &str) -> (&str, Option<&str>) {
    let bare = argument.trim_start_matches('-');
    let is_word = argument.starts_with("--") || ["lineinfo", "lib", "link", "lto"].contains(&bare);
    let is_short = !is_word && bare.starts_with(['D', 'U', 'I', 'L', 'l', 'O']);
    if is_short && bare.len() > 1 {
        return (&bare[..1], Some(&bare[1..]));
    }
    bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Flags, Error> {
        Flags::parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn flags_reach_their_steps_and_optimisation_is_dropped() {
        let flags = parse(
            "-O3 -DN=4 -I inc -std=c++20 -gencode arch=compute_70,code=sm_86 -lcudart -lm -lineinfo -o app \
             --use_fast_math -rdc=true --maxrregcount 32",
        )
        .unwrap();
        assert_eq!(flags.compile, ["-D", "N=4", "-I", "inc", "-std", "c++20", "--use_fast_math"]);
        assert_eq!(flags.link, ["-l", "m"]);
        assert_eq!((flags.max_registers, flags.relocatable), (Some(32), true));
        assert_eq!([61, 75, 90].map(|card| flags.architecture_for(card)), [70, 70, 86]);
    }

    #[test]
    fn a_missing_value_is_a_usage_error() {
        assert!(matches!(parse("-arch"), Err(Error::Usage(_))));
    }
}
