//! CUDA's error codes.

/// A `cudaError_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Code(pub u32);

macro_rules! codes {
    ($($constant:ident = $number:literal $name:literal,)*) => {
        impl Code {
            $(pub const $constant: Code = Code($number);)*

            pub fn name(self) -> &'static str {
                match self {
                    $(Code::$constant => $name,)*
                    _ => "an error",
                }
            }
        }
    };
}

codes! {
    SUCCESS = 0 "cudaSuccess",
    INVALID_VALUE = 1 "cudaErrorInvalidValue",
    OUT_OF_MEMORY = 2 "cudaErrorMemoryAllocation",
    NOT_INITIALIZED = 3 "cudaErrorInitializationError",
    INVALID_PITCH = 12 "cudaErrorInvalidPitchValue",
    INVALID_SYMBOL = 13 "cudaErrorInvalidSymbol",
    INVALID_CHANNELS = 20 "cudaErrorInvalidChannelDescriptor",
    INVALID_DIRECTION = 21 "cudaErrorInvalidMemcpyDirection",
    INVALID_FILTER = 26 "cudaErrorInvalidFilterSetting",
    INVALID_NORMALIZATION = 27 "cudaErrorInvalidNormSetting",
    INVALID_DEVICE = 101 "cudaErrorInvalidDevice",
    INVALID_IMAGE = 200 "cudaErrorInvalidKernelImage",
    INVALID_CONTEXT = 201 "cudaErrorDeviceUninitialized",
    FILE_NOT_FOUND = 301 "cudaErrorFileNotFound",
    INVALID_HANDLE = 400 "cudaErrorInvalidResourceHandle",
    NOT_FOUND = 500 "cudaErrorSymbolNotFound",
    NOT_READY = 600 "cudaErrorNotReady",
    ILLEGAL_ADDRESS = 700 "cudaErrorIllegalAddress",
    OUT_OF_RESOURCES = 701 "cudaErrorLaunchOutOfResources",
    TIMEOUT = 702 "cudaErrorLaunchTimeout",
    CONTEXT_DESTROYED = 709 "cudaErrorContextIsDestroyed",
    ASSERT = 710 "cudaErrorAssert",
    ALREADY_REGISTERED = 712 "cudaErrorHostMemoryAlreadyRegistered",
    NOT_REGISTERED = 713 "cudaErrorHostMemoryNotRegistered",
    MISALIGNED = 716 "cudaErrorMisalignedAddress",
    LAUNCH_FAILURE = 719 "cudaErrorLaunchFailure",
    COOPERATIVE_TOO_LARGE = 720 "cudaErrorCooperativeLaunchTooLarge",
    NOT_PERMITTED = 800 "cudaErrorNotPermitted",
    NOT_SUPPORTED = 801 "cudaErrorNotSupported",
}
