//! The names that the stand-in driver exports, from NVIDIA's public headers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

/// Each has a type for every form of its functions, such as `PFN_cuMemAlloc_v3020` or `PFN_cuLaunchKernel_v7000_ptsz`.
const HEADERS: [&str; 5] = [
    "cudaTypedefs.h",
    "cudaProfilerTypedefs.h",
    "cudaGLTypedefs.h",
    "cudaEGLTypedefs.h",
    "cudaVDPAUTypedefs.h",
];

#[derive(Default)]
struct Function {
    /// The versions of CUDA that gave it a new form.
    versions: BTreeSet<u32>,
    /// That of its names for per-thread default streams.
    suffix: Option<String>,
}

pub struct DriverFunctions(BTreeMap<String, Function>);

impl DriverFunctions {
    pub fn read(include: &Path) -> Self {
        let text = HEADERS.map(|name| fs::read_to_string(include.join(name)).unwrap_or_default()).concat();
        let mut functions = BTreeMap::<_, Function>::new();
        let types = text.split("*PFN_").skip(1).filter_map(|rest| rest.split_once(')')?.0.split_once("_v"));
        for (name, form) in types {
            let function = functions.entry(name.to_owned()).or_default();
            match form.split_once('_') {
                Some((_, suffix)) => function.suffix = Some(suffix.to_owned()),
                None => function.versions.extend(form.parse::<u32>()),
            }
        }
        DriverFunctions(functions)
    }

    /// Each form's symbol, with its function's name and its version.
    fn forms(&self) -> impl Iterator<Item = (String, &str, u32, &Function)> {
        self.0.iter().flat_map(|(name, function)| {
            function.versions.iter().zip(1..).map(move |(&version, number)| {
                let symbol = if number == 1 { name.clone() } else { format!("{name}_v{number}") };
                (symbol, name.as_str(), version, function)
            })
        })
    }

    pub fn symbols(&self) -> impl Iterator<Item = String> {
        self.forms().map(|(symbol, ..)| symbol)
    }

    pub fn per_thread_symbols(&self) -> impl Iterator<Item = String> {
        self.forms()
            .filter_map(|(symbol, _, _, function)| Some(format!("{symbol}_{}", function.suffix.as_ref()?)))
    }

    /// The table of `cuda/toolkit/lookup.cpp`, in C. The functions must have been declared.
    pub fn table(&self) -> String {
        let mut text =
            "const struct { const char* name; int version; _Bool uses_default_stream; void* function; }\n\
                        warpwright_driver_entries[] = {\n"
                .to_owned();
        for (symbol, name, version, function) in self.forms() {
            let uses_default_stream = u8::from(function.suffix.is_some());
            let _ = writeln!(text, "{{\"{name}\", {version}, {uses_default_stream}, {symbol}}},");
        }
        text + "{0}};\n"
    }
}
