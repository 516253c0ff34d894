//! Parsers for the values of flags.

use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// One of the library's named choices, listed in the help.
pub fn choice<T>(all: &[T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + FromStr<Err = warpwright::Error> + Send + Sync + 'static,
{
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(|text| text.parse())
}

/// Numbers with commas between them.
#[derive(Debug, Clone, PartialEq)]
pub struct Numbers(pub Vec<f64>);

impl FromStr for Numbers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        warpwright::spec::parse_numbers(text).map(Numbers)
    }
}

/// A positive number, times the factor of the unit that follows it.
fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = text.trim()[number.len()..].to_lowercase();
    let (_, factor) = units.iter().find(|(names, _)| names.split('|').any(|name| name == unit))?;
    Some(number.trim().parse::<f64>().ok()? * factor).filter(|&value| value > 0.0 && value.is_finite())
}

pub fn bytes(text: &str) -> Result<usize, String> {
    const KIB: f64 = 1024.0;
    let decimal = [("|b", 1.0), ("kb", 1e3), ("mb", 1e6), ("gb", 1e9), ("tb", 1e12)];
    let binary = [("k|kib", KIB), ("m|mib", KIB.powi(2)), ("g|gib", KIB.powi(3)), ("t|tib", KIB.powi(4))];
    let bytes = quantity(text, &[&decimal[..], &binary].concat()).filter(|&bytes| bytes >= 1.0);
    bytes.map(|bytes| bytes as usize).ok_or_else(|| "write a size such as 512MB or 2GiB".into())
}

/// A bare number is milliseconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = quantity(text, &[("|ms", 1e-3), ("s", 1.0), ("us|µs|μs", 1e-6)]);
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or_else(|| "write a time such as 5ms or 0.5s".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_with_their_units() {
        assert_eq!(
            ["4096", "1.5 MB", "64M", "2GiB"].map(bytes),
            [4096, 1_500_000, 64 << 20, 2 << 30].map(Ok)
        );
        assert_eq!(
            ["5", "5ms", "5000µs", "0.005s"].map(duration).to_vec(),
            vec![Ok(Duration::from_millis(5)); 4]
        );
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "-1", "0x", "nan", "1,,2", "1/0", "5 parsecs", "1e999"] {
            assert!(bytes(text).is_err() && duration(text).is_err(), "{text}");
        }
    }
}
