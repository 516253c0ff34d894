//! One spelling of each choice for Rust, the command line and Python.

/// An enum whose variants users choose by name.
pub(crate) trait Named {
    fn names() -> Vec<&'static str>;
}

/// Implements [`Named`], `Display` and `FromStr` for an enum that has `ALL` and `name()`.
macro_rules! named {
    ($type:ty, $argument:literal) => {
        impl $crate::names::Named for $type {
            fn names() -> Vec<&'static str> {
                Self::ALL.iter().map(|choice| choice.name()).collect()
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                Self::ALL.iter().copied().find(|choice| choice.name().eq_ignore_ascii_case(text)).ok_or_else(
                    || {
                        let names = <Self as $crate::names::Named>::names();
                        $crate::Error::invalid(
                            $argument,
                            format!("{text:?} is unknown; use one of {}", names.join(", ")),
                        )
                    },
                )
            }
        }
    };
}
pub(crate) use named;
