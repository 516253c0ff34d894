//! The boundary: arguments in, statuses and messages out.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use warpwright::Error;

/// `ww_status`.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum Status {
    Ok = 0,
    Mismatch = 1,
    InvalidArgument = 2,
    Unavailable = 3,
    OutOfMemory = 4,
    DriverError = 5,
    Unsettled = 6,
    InternalError = 7,
}

#[derive(Clone)]
pub struct Failure {
    pub status: Status,
    pub message: String,
}

pub type Outcome<T = ()> = Result<T, Failure>;

/// Where C wants a result, which need not be initialised.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::InvalidArgument { .. } => Status::InvalidArgument,
            Error::Unavailable(_) => Status::Unavailable,
            Error::OutOfMemory(_) => Status::OutOfMemory,
            Error::Driver(_) => Status::DriverError,
            Error::Finding(_) | Error::Mismatch(_) => Status::Mismatch,
            _ => Status::InternalError,
        };
        Self { status, message: error.to_string() }
    }
}

pub fn invalid(argument: &str, message: impl Display) -> Failure {
    Failure { status: Status::InvalidArgument, message: format!("{argument}: {message}") }
}

pub fn required<T>(pointer: Option<T>, argument: &str) -> Outcome<T> {
    pointer.ok_or_else(|| invalid(argument, "is null"))
}

/// # Safety
/// `start` must be null or a string that outlives `'a`.
pub unsafe fn text<'a>(start: *const c_char, argument: &str) -> Outcome<&'a str> {
    if start.is_null() {
        return Err(invalid(argument, "is null"));
    }
    // SAFETY: passed on to the caller.
    unsafe { CStr::from_ptr(start) }.to_str().map_err(|_| invalid(argument, "is not UTF-8"))
}

/// # Safety
/// `start` must be null or point to `count` values that outlive `'a`.
pub unsafe fn array<'a, T>(start: *const T, count: usize, argument: &str) -> Outcome<&'a [T]> {
    /// Far above what any option takes, and far below a negative `int` that has become a `size_t`.
    const MOST: usize = 1 << 28;
    match count {
        0 => Ok(&[]),
        _ if start.is_null() => Err(invalid(argument, "is null")),
        // SAFETY: passed on to the caller.
        1..=MOST => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
        _ => Err(invalid(argument, format!("cannot have {count} values"))),
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs the body of a function that C has called.
pub fn guarded(work: impl FnOnce() -> Outcome) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        let message = format!("a fault in Warpwright: {}", cause.unwrap_or("no message"));
        Err(Failure { status: Status::InternalError, message })
    });
    let Err(Failure { status, message }) = outcome else { return Status::Ok };
    // A call from a destructor may come after the thread's own storage has gone.
    let _ =
        LAST_ERROR.try_with(|last| last.replace(CString::new(message.replace('\0', "")).unwrap_or_default()));
    status
}

/// Runs a function that makes a handle. After a failure the handle is null, so that freeing it is harmless.
pub fn create<T>(handle: Out<Option<Box<T>>>, argument: &str, make: impl FnOnce() -> Outcome<T>) -> Status {
    guarded(|| {
        let handle = required(handle, argument)?.write(None);
        *handle = Some(Box::new(make()?));
        Ok(())
    })
}

/// Runs a function that frees a handle, and has no status to return.
pub fn free<T>(handle: Option<Box<T>>) {
    guarded(|| {
        drop(handle);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn ww_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
