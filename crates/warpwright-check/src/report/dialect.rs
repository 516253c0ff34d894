//! Findings are worded for the runtime API. This words them for a program that calls only the driver.

use super::Finding;

/// Functions and attributes, which only advice names.
const FUNCTIONS: &[(&str, &str)] = &[
    ("cudaDeviceSetLimit", "cuCtxSetLimit"),
    ("cudaDeviceSynchronize", "cuCtxSynchronize"),
    ("cudaEventRecord", "cuEventRecord"),
    ("cudaEventSynchronize", "cuEventSynchronize"),
    ("cudaFree", "cuMemFree"),
    ("cudaFreeArray", "cuArrayDestroy"),
    ("cudaFreeAsync", "cuMemFreeAsync"),
    ("cudaFreeHost", "cuMemFreeHost"),
    ("cudaFuncAttributeMaxDynamicSharedMemorySize", "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES"),
    ("cudaFuncSetAttribute", "cuFuncSetAttribute"),
    ("cudaHostAlloc", "cuMemHostAlloc"),
    ("cudaHostRegister", "cuMemHostRegister"),
    ("cudaMalloc", "cuMemAlloc"),
    ("cudaMallocHost", "cuMemAllocHost"),
    ("cudaMallocManaged", "cuMemAllocManaged"),
    ("cudaMemcpy", "cuMemcpy"),
    ("cudaMemset", "cuMemsetD8"),
    ("cudaStreamSynchronize", "cuStreamSynchronize"),
    ("cudaStreamWaitEvent", "cuStreamWaitEvent"),
];

/// The errors whose names differ by more than their style.
const ERRORS: &[(&str, &str)] = &[
    ("cudaErrorDeviceUninitialized", "INVALID_CONTEXT"),
    ("cudaErrorInitializationError", "NOT_INITIALIZED"),
    ("cudaErrorInvalidChannelDescriptor", "INVALID_VALUE"),
    ("cudaErrorInvalidFilterSetting", "INVALID_VALUE"),
    ("cudaErrorInvalidKernelImage", "INVALID_IMAGE"),
    ("cudaErrorInvalidPitchValue", "INVALID_VALUE"),
    ("cudaErrorInvalidResourceHandle", "INVALID_HANDLE"),
    ("cudaErrorMemoryAllocation", "OUT_OF_MEMORY"),
    ("cudaErrorSymbolNotFound", "NOT_FOUND"),
];

/// Such as `cuMemAlloc`, and not `cudaMalloc` or `cublasSgemm`.
pub fn is_drivers(function: &str) -> bool {
    function.strip_prefix("cu").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
}

pub fn word_for_driver(finding: &mut Finding) {
    if let Some(help) = &mut finding.help {
        *help = replace_words(help, |word| find(FUNCTIONS, word).map(str::to_owned));
    }
    // Other findings may quote the program.
    if ["api-error", "invalid-launch"].contains(&finding.kind) {
        for text in finding.labels.iter_mut().map(|label| &mut label.text).chain(&mut finding.notes) {
            *text =
                replace_words(text, error_name).replace("only cudaGetLastError", "only the call's result");
        }
    }
}

fn find(table: &[(&str, &'static str)], word: &str) -> Option<&'static str> {
    table.iter().find(|(runtimes, _)| *runtimes == word).map(|(_, drivers)| *drivers)
}

fn error_name(word: &str) -> Option<String> {
    let letters = word.strip_prefix("cudaError")?.chars();
    let shouted = letters.flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_uppercase()));
    Some(
        find(ERRORS, word).map_or_else(
            || "CUDA_ERROR".chars().chain(shouted).collect(),
            |name| format!("CUDA_ERROR_{name}"),
        ),
    )
}

fn replace_words(text: &str, replacement: impl Fn(&str) -> Option<String>) -> String {
    let is_gap = |c: char| !c.is_ascii_alphanumeric();
    let replaced = text.split_inclusive(is_gap).map(|piece| {
        let word = piece.trim_end_matches(is_gap);
        replacement(word).map_or(piece.to_owned(), |new| new + &piece[word.len()..])
    });
    replaced.collect()
}
