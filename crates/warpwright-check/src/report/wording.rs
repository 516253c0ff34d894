//! Numbers and names as people write them.

/// `1,048,576`.
pub fn number(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// `1 block` or `2,048 blocks`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match (count, noun.ends_with("ch")) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{} {noun}{ending}", number(count))
}

/// An exact size, and a rounded one when it is large.
pub fn bytes(count: u64) -> String {
    let exact = counted(count, "byte");
    let mebibytes = count as f64 / f64::from(1 << 20);
    match mebibytes {
        ..1.0 => exact,
        ..1024.0 => format!("{exact} ({mebibytes:.1} MiB)"),
        _ => format!("{exact} ({:.1} GiB)", mebibytes / 1024.0),
    }
}

/// A time to about two digits.
pub fn seconds(time: f64) -> String {
    let (value, unit) = match time {
        ..1e-3 => (time * 1e6, "µs"),
        ..1.0 => (time * 1e3, "ms"),
        ..600.0 => (time, "s"),
        ..7200.0 => (time / 60.0, "minutes"),
        _ => (time / 3600.0, "hours"),
    };
    let digits =
        if value < 10.0 { format!("{value:.1}").replace(".0", "") } else { number(value.round() as u64) };
    format!("{digits} {unit}")
}

/// `16×16`: a grid or a block, without trailing ones.
pub fn shape(size: [u32; 3]) -> String {
    join(size, 1, "×")
}

/// `(3, 1)` or `3`: an index, without trailing zeros.
pub fn index(position: [u32; 3]) -> String {
    let text = join(position, 0, ", ");
    if text.contains(',') { format!("({text})") } else { text }
}

fn join(values: [u32; 3], filler: u32, separator: &str) -> String {
    let used = values.iter().rposition(|&value| value != filler).unwrap_or(0);
    values[..=used].iter().map(u32::to_string).collect::<Vec<_>>().join(separator)
}

/// In separable compilation a static name starts with `__nv_static_`, a length, and so many letters for its file.
fn without_file(mangled: &str) -> &str {
    let own = mangled.strip_prefix("__nv_static_").and_then(|rest| {
        let (length, rest) = rest.split_once('_')?;
        rest.get(length.parse::<usize>().ok()?..)?.strip_prefix('_')
    });
    own.unwrap_or(mangled)
}

/// The name within a mangled one, with its scope and its template arguments.
pub fn full_name(mangled: &str) -> String {
    let mangled = without_file(mangled);
    let options = cpp_demangle::DemangleOptions::new().no_return_type().no_params();
    let symbol = cpp_demangle::Symbol::new(mangled).ok().filter(|_| mangled.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle(&options).ok()).unwrap_or_else(|| mangled.to_owned())
}

/// The unqualified name within a mangled one, without template arguments or parameters.
pub fn plain_name(mangled: &str) -> String {
    let mangled = without_file(mangled);
    if let Some(name) = name_before_tag(mangled) {
        return name.to_owned();
    }
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let symbol = cpp_demangle::Symbol::new(mangled).ok().filter(|_| mangled.starts_with("_Z"));
    let Some(full) = symbol.and_then(|symbol| symbol.demangle(&options).ok()) else {
        return mangled.to_owned();
    };
    let mut depth = 0;
    let outside_brackets = |&c: &char| {
        depth += i32::from("<(".contains(c)) - i32::from(">)".contains(c));
        depth == 0 && !">)".contains(c)
    };
    let bare: String = full.chars().filter(outside_brackets).collect();
    bare.rsplit([':', ' ']).next().unwrap_or(mangled).to_owned()
}

/// The `axpy` of `_ZN8__main__4axpyB2v1B94cw51...`. Numba puts its options in such ABI tags, and what follows them is
/// not always valid C++.
fn name_before_tag(mangled: &str) -> Option<&str> {
    let mut rest = mangled.strip_prefix("_ZN")?;
    loop {
        let (length, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (name, tail) = tail.split_at_checked(length.parse().ok()?)?;
        if tail.starts_with('B') {
            return Some(name);
        }
        rest = tail;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_scope_and_arguments() {
        assert_eq!(plain_name("_Z14totalVariationIdEvPKT_PS0_i"), "totalVariation");
        assert_eq!(plain_name("_ZZ14smoothWithGainPKfS0_PfiE7samples"), "samples");
        assert_eq!(plain_name("_ZN8__main__4axpyB2v1B6cw51_3E5ArrayIfLi1E1C7mutable7alignedE"), "axpy");
        assert_eq!(plain_name("f"), "f");
        assert_eq!(plain_name("__nv_static_30__1ccd91a0_9_smooth_cu_3dc991e0__Z4stepPf"), "step");
    }

    #[test]
    fn quantities_are_rounded_for_reading() {
        assert_eq!(bytes(9_437_184), "9,437,184 bytes (9.0 MiB)");
        assert_eq!([2.0, 12.34, 0.0042, 90_000.0].map(seconds), ["2 s", "12 s", "4.2 ms", "25 hours"]);
    }
}
