//! Builds the stand-ins for NVRTC and nvJitLink.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use super::compile::{Recipe, in_parallel, run};
use super::toolkit::{DRIVER_FOLDER, linker};
use crate::Error;

/// nvJitLink's header calls each of these by a name with its own version, such as `__nvJitLinkCreate_13_0`.
const LINKER_FUNCTIONS: [&str; 15] = [
    "Create",
    "Destroy",
    "AddData",
    "AddFile",
    "Complete",
    "GetLinkedCubin",
    "GetLinkedCubinSize",
    "GetLinkedPtx",
    "GetLinkedPtxSize",
    "GetLinkedLTOIR",
    "GetLinkedLTOIRSize",
    "GetErrorLog",
    "GetErrorLogSize",
    "GetInfoLog",
    "GetInfoLogSize",
];

/// Whether the stand-in toolkit has a library of its own under such a name.
pub fn is_replaced(library: &str) -> bool {
    ["libnvrtc.so", "libnvJitLink.so"].iter().any(|start| library.starts_with(start))
}

pub fn build(recipe: &Recipe, draft: &Path) -> Result<(), Error> {
    let nvrtc = warpwright_toolkit::nvrtc_libraries().next().unwrap_or_default();
    let bytes: Vec<_> = nvrtc.as_os_str().as_encoded_bytes().iter().map(|byte| format!("{byte},")).collect();
    let path = recipe.folder.join("nvrtc_path.c");
    fs::write(&path, format!("const unsigned char warpwright_toolkit_nvrtc[] = {{{}0}};\n", bytes.concat()))?;

    let versions = || (0..10).flat_map(|minor| [format!("12_{minor}"), format!("13_{minor}")]);
    let names = LINKER_FUNCTIONS.iter().flat_map(|name| {
        versions().map(move |version| format!("__nvJitLink{name}_{version} = nvJitLink{name};\n"))
    });
    let script = recipe.folder.join("versions.ld");
    fs::write(&script, names.collect::<String>())?;

    in_parallel(
        &[("nvrtc", "libnvrtc.so", &path), ("nvjitlink", "libnvJitLink.so", &script)],
        |&(source, name, extra)| {
            let mut nvcc = library(recipe, draft, name)?;
            nvcc.arg(recipe.folder.join(format!("toolkit/{source}.cpp")));
            run(nvcc.args((*extra == script).then_some("-Xlinker")).arg(extra))
        },
    )
    .map(drop)
}

/// Starts the command that links a library, and gives that the names by which programs look for it.
fn library(recipe: &Recipe, draft: &Path, name: &str) -> Result<Command, Error> {
    let soname = format!("{name}.13");
    symlink(Path::new("..").join(DRIVER_FOLDER).join(&soname), draft.join("lib64").join(name))?;
    for other in [name, &format!("{name}.12")] {
        symlink(&soname, draft.join(DRIVER_FOLDER).join(other))?;
    }
    let mut nvcc = linker(recipe, &draft.join(DRIVER_FOLDER).join(&soname));
    nvcc.args(["-shared", "-ldl", "-Xlinker", &format!("-soname={soname},--default-symver")]);
    Ok(nvcc)
}
