//! One spelling of each choice for Rust, the command line and Python.

/// Implements `Display` and `FromStr` for an enum that has `ALL` and `name()`.
macro_rules! named {
    ($type:ty, $argument:literal) => {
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
                        let names: Vec<&str> = Self::ALL.iter().map(|choice| choice.name()).collect();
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
