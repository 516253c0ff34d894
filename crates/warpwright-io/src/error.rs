use std::io;
use std::path::{Path, PathBuf};

/// A file that could not be read or written, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
#[non_exhaustive]
pub struct Error {
    /// The file at fault.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: Cause,
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The system refused: no such file, no permission, a full disk.
    #[error("{0}")]
    System(io::Error),
    /// The content is cut, damaged, ambiguous or past a limit, or the format cannot hold the data.
    #[error("{0}")]
    Content(String),
}

/// The result of reading or writing a file.
pub type Result<T> = std::result::Result<T, Error>;

/// The result of a parser or an encoder, which does not know its file's name.
pub(crate) type Parsed<T> = std::result::Result<T, Cause>;

impl Cause {
    pub(crate) fn at(self, path: &Path) -> Error {
        Error { path: path.to_owned(), cause: self }
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => invalid!("the file is cut short"),
            _ if error.raw_os_error().is_some() => Cause::System(error),
            _ => invalid!("the file is damaged: {error}"),
        }
    }
}

/// For callers that decode a TIFF with the `tiff` crate themselves.
impl From<tiff::TiffError> for Cause {
    fn from(error: tiff::TiffError) -> Self {
        match error {
            tiff::TiffError::IoError(error) => error.into(),
            tiff::TiffError::UnsupportedError(why) => {
                invalid!("this kind of TIFF is not read ({why}); save it as plain gray or RGB")
            }
            error => invalid!("the file is damaged: {error}"),
        }
    }
}

impl From<warpwright::Error> for Cause {
    fn from(error: warpwright::Error) -> Self {
        invalid!("{error}")
    }
}

impl From<Error> for warpwright::Error {
    fn from(error: Error) -> Self {
        Self::Storage(Box::new(error))
    }
}

/// A [`Cause::Content`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::error::Cause::Content(format!($($message)*)) };
}

/// Returns a [`Cause::Content`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)*));
        }
    };
}

pub(crate) use {ensure, invalid};

/// A file's own text, made short and harmless enough for a message.
pub(crate) fn quoted(text: &str) -> String {
    const SHOWN: usize = 40;
    let start: String = text.chars().take(SHOWN).collect();
    let ellipsis = if start.len() < text.len() { "…" } else { "" };
    format!("{start:?}{ellipsis}")
}
