//! What the stand-in compilers add to the end of a file of PTX, as comments, so that it reaches the checker by way
//! of any cache or linker. The stand-in libraries write the same form, in C++.

const TITLE: &str = "//warpwright ";
const LINE: &str = "//|";
const OPTIMIZED: &str = "optimized";
const SOURCE: &str = "source ";
const REGISTERS: &str = "registers ";

#[derive(Debug, Default, PartialEq)]
pub struct Appendix {
    /// The same code as an ordinary build has it.
    pub optimized: Option<String>,
    /// The name and the text of each source that may have no file by the time that it runs.
    pub sources: Vec<(String, String)>,
    /// The most that each thread may have, as `-maxrregcount` gives it.
    pub max_registers: Option<u32>,
}

impl Appendix {
    /// Returns the PTX itself, and its appendix.
    pub fn split(file: &str) -> (&str, Self) {
        let title = format!("\n{TITLE}");
        let start = file.find(&title).map_or(file.len(), |at| at + 1);
        let mut appendix = Appendix::default();
        for part in file.split(&title).skip(1) {
            let (title, body) = part.split_once('\n').unwrap_or((part, ""));
            let text =
                body.lines().filter_map(|line| Some(line.strip_prefix(LINE)?.to_owned() + "\n")).collect();
            if let Some(name) = title.strip_prefix(SOURCE) {
                appendix.sources.push((name.to_owned(), text));
            } else if let Some(count) = title.strip_prefix(REGISTERS) {
                appendix.max_registers = count.trim().parse().ok();
            } else if title == OPTIMIZED {
                appendix.optimized = Some(text);
            }
        }
        (&file[..start], appendix)
    }

    pub fn text(&self) -> String {
        let optimized = self.optimized.iter().map(|ptx| (OPTIMIZED.to_owned(), ptx));
        let sources = self.sources.iter().map(|(name, text)| (format!("{SOURCE}{name}"), text));
        let mut whole =
            self.max_registers.map(|count| format!("\n{TITLE}{REGISTERS}{count}\n")).unwrap_or_default();
        for (title, text) in optimized.chain(sources) {
            whole += &format!("\n{TITLE}{}\n", title.replace('\n', " "));
            whole.extend(text.lines().flat_map(|line| [LINE, line, "\n"]));
        }
        whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_that_looks_like_an_appendix_stays_text() {
        let source = ("a b.cu".to_owned(), "\n//warpwright optimized\n//|\n.version 9.0\n".to_owned());
        let appendix = Appendix {
            optimized: Some(".version 9.0\n".into()),
            sources: vec![source],
            max_registers: Some(40),
        };
        let file = format!(".version 9.0{}// the next file\n", appendix.text());
        assert_eq!(Appendix::split(&file), (".version 9.0\n", appendix));
    }
}
