//! CUDA's error codes.

/// A `cudaError_t`, or a `cublasStatus_t` plus 0x10000.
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
    PEER_UNSUPPORTED = 217 "cudaErrorPeerAccessUnsupported",
    FILE_NOT_FOUND = 301 "cudaErrorFileNotFound",
    INVALID_HANDLE = 400 "cudaErrorInvalidResourceHandle",
    ILLEGAL_STATE = 401 "cudaErrorIllegalState",
    NOT_FOUND = 500 "cudaErrorSymbolNotFound",
    NOT_READY = 600 "cudaErrorNotReady",
    ILLEGAL_ADDRESS = 700 "cudaErrorIllegalAddress",
    OUT_OF_RESOURCES = 701 "cudaErrorLaunchOutOfResources",
    TIMEOUT = 702 "cudaErrorLaunchTimeout",
    PEER_ALREADY_ENABLED = 704 "cudaErrorPeerAccessAlreadyEnabled",
    PEER_NOT_ENABLED = 705 "cudaErrorPeerAccessNotEnabled",
    CONTEXT_DESTROYED = 709 "cudaErrorContextIsDestroyed",
    ASSERT = 710 "cudaErrorAssert",
    ALREADY_REGISTERED = 712 "cudaErrorHostMemoryAlreadyRegistered",
    NOT_REGISTERED = 713 "cudaErrorHostMemoryNotRegistered",
    MISALIGNED = 716 "cudaErrorMisalignedAddress",
    LAUNCH_FAILURE = 719 "cudaErrorLaunchFailure",
    COOPERATIVE_TOO_LARGE = 720 "cudaErrorCooperativeLaunchTooLarge",
    NOT_PERMITTED = 800 "cudaErrorNotPermitted",
    NOT_SUPPORTED = 801 "cudaErrorNotSupported",
    CAPTURE_UNSUPPORTED = 900 "cudaErrorStreamCaptureUnsupported",
    CAPTURE_INVALIDATED = 901 "cudaErrorStreamCaptureInvalidated",
    CAPTURE_MERGE = 902 "cudaErrorStreamCaptureMerge",
    CAPTURE_UNMATCHED = 903 "cudaErrorStreamCaptureUnmatched",
    CAPTURE_UNJOINED = 904 "cudaErrorStreamCaptureUnjoined",
    CAPTURE_ISOLATION = 905 "cudaErrorStreamCaptureIsolation",
    CAPTURE_IMPLICIT = 906 "cudaErrorStreamCaptureImplicit",
    CAPTURED_EVENT = 907 "cudaErrorCapturedEvent",
    CAPTURE_WRONG_THREAD = 908 "cudaErrorStreamCaptureWrongThread",
    UPDATE_FAILURE = 910 "cudaErrorGraphExecUpdateFailure",
    BLAS_NOT_INITIALIZED = 0x1_0001 "CUBLAS_STATUS_NOT_INITIALIZED",
    BLAS_INVALID_VALUE = 0x1_0007 "CUBLAS_STATUS_INVALID_VALUE",
    BLAS_EXECUTION_FAILED = 0x1_000d "CUBLAS_STATUS_EXECUTION_FAILED",
    BLAS_NOT_SUPPORTED = 0x1_000f "CUBLAS_STATUS_NOT_SUPPORTED",
}
