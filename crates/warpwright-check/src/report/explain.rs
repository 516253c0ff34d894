//! Puts the simulator's findings in the user's terms: their lines, their names, and what to do.

use warpwright_sim::{self as sim, Access, Action, Buffer, Cause, MemoryKind, Reason, Stream};

use super::wording::{bytes, counted, index, number, plain_name};
use super::{Finding, Location, NULL_PAGES, Reporter, Severity};

impl Reporter {
    pub fn explain(&self, found: &sim::Finding) -> Finding {
        let mut finding = Finding::error(found.kind.name(), self.headline(found));
        finding.count = found.count;
        for (access, is_other) in [(Some(&found.access), false), (found.other.as_ref(), true)] {
            let Some(access) = access else { continue };
            let label = self.label(found, access, is_other);
            finding = finding.through(&self.lines_of(access), self.library_line(access), label);
            if access.kernel.is_some() && found.cause == Cause::RaceAcrossStreams {
                finding = finding
                    .context(&self.callers(access.tag), format!("launched on {}", self.stream_name(access)));
            }
        }
        let is_dynamic = found.buffer.as_ref().is_some_and(|buffer| buffer.kind == MemoryKind::DynamicShared);
        let concerns_launch = match found.kind {
            sim::Kind::OutOfBounds => is_dynamic,
            kind => matches!(kind, sim::Kind::InvalidPointer | sim::Kind::UseAfterFree | sim::Kind::Deadlock),
        };
        if concerns_launch {
            finding = finding.context(&self.callers(found.access.tag), "launched here");
        }
        // A test suite launches one kernel from many places.
        let python = self.python_callers(found.access.tag);
        let is_shown = finding.labels.iter().any(|label| Some(&label.location) == python.first());
        if found.access.kernel.is_some() && !is_shown {
            finding = finding.context(&python, "launched here");
        }
        if let Some(buffer) = &found.buffer {
            finding = self.with_history(finding, buffer).note(place_in(found, buffer));
        }
        if is_from_absent_lane(found) {
            finding = finding.note("CUDA leaves that value undefined, although cards give zero");
        }
        // The headline says as much as `Unordered` does, and its mend depends on who races.
        finding = match found.reason.filter(|&reason| reason != Reason::Unordered) {
            Some(reason) => finding.note(reason.explanation()).help(reason.mend()),
            None => finding.help(self.advice(found)),
        };
        finding.with_severity(match found.severity {
            sim::Severity::Error => Severity::Error,
            sim::Severity::Warning => Severity::Warning,
        })
    }

    /// The user's lines in the kernel, or for a copy or a library's kernel, on the host.
    pub fn lines_of(&self, access: &Access) -> Vec<Location> {
        let lines = self.device_callers(&access.stack);
        match &self.ptx_file {
            _ if !lines.is_empty() => lines,
            Some(file) if access.ptx_line > 0 => vec![Location { file: file.clone(), line: access.ptx_line }],
            _ => self.callers(access.tag),
        }
    }

    /// The line of a library's header that made the access for the user's code.
    fn library_line(&self, access: &Access) -> Option<Location> {
        let inner =
            access.stack.iter().take_while(|frame| self.symbols.location(&frame.file, frame.line).is_none());
        inner.filter_map(|frame| self.symbols.library_location(&frame.file, frame.line)).next()
    }

    fn headline(&self, found: &sim::Finding) -> String {
        let who = self.actor(&found.access);
        let verb = verb(found.access.action);
        let name = found.buffer.as_ref().map(|buffer| self.buffer_name(buffer));
        let memory = name.as_deref().unwrap_or("memory");
        let clash =
            if found.reason == Some(Reason::SameValue) { "store the same value to" } else { "race on" };
        let value = format!(
            "an uninitialised value{}",
            name.as_ref().map_or(String::new(), |name| format!(" from {name}"))
        );
        match &found.cause {
            _ if is_from_absent_lane(found) => {
                format!("{who} uses a value shuffled from a lane that takes no part")
            }
            Cause::OutOfBounds if found.offset() < Some(0) => {
                format!("{who} {verb} before the start of {memory}")
            }
            Cause::OutOfBounds => format!("{who} {verb} past the end of {memory}"),
            Cause::Misaligned => format!(
                "{who} {verb} {memory} at an address that is not a multiple of {}",
                found.access.bytes
            ),
            Cause::UseAfterFree => format!("{who} {verb} {memory} after it was freed"),
            Cause::WildPointer if found.address < Some(NULL_PAGES) => {
                format!("{who} {verb} through a null pointer")
            }
            Cause::WildPointer => format!("{who} {verb} through a pointer that is not to device memory"),
            Cause::RaceInWarp => format!("lanes of one warp of {who} {clash} {memory}"),
            Cause::RaceInBlock => format!("threads of one block of {who} {clash} {memory}"),
            Cause::RaceInGrid => format!("blocks of {who} {clash} {memory}"),
            Cause::RaceAcrossStreams => match &found.other {
                Some(other) if found.access.stream == Stream::HOST => {
                    let doing = if other.action == Action::Read { "reading" } else { "writing" };
                    format!(
                        "{who} {} {memory} while {} may still be {doing} it",
                        self.deed(&found.access),
                        self.actor(other)
                    )
                }
                Some(other) if self.is_within_graph(found) => {
                    format!(
                        "{} and {who}, which no edge of a graph orders, {clash} {memory}",
                        self.actor(other)
                    )
                }
                Some(other) if ![found.access.stream, Stream::HOST].contains(&other.stream) => {
                    format!("{} and {who}, on different streams, {clash} {memory}", self.actor(other))
                }
                Some(other) => format!("{} and {who} {clash} {memory}", self.actor(other)),
                None => format!("{who} races on {memory}"),
            },
            Cause::UninitializedBranch => format!("{value} decides a branch in {who}"),
            Cause::UninitializedAddress => format!("{value} decides an address in {who}"),
            Cause::UninitializedResult => format!("{value} reaches a result of {who}"),
            Cause::Deadlock { .. } => format!("the threads of {who} wait for something that cannot happen"),
            cause => format!("{cause} in {who}"),
        }
    }

    /// Whether both sides of a race are nodes of a graph.
    pub(super) fn is_within_graph(&self, found: &sim::Finding) -> bool {
        let is_node = |access: &Access| self.graph_branches.contains(&access.stream);
        is_node(&found.access) && found.other.as_ref().is_some_and(is_node)
    }

    fn stream_name(&self, access: &Access) -> String {
        match self.legacy_streams.iter().position(|&legacy| legacy == access.stream) {
            Some(_) if self.legacy_streams.len() == 1 => "the default stream".into(),
            Some(ordinal) => format!("the default stream of device {ordinal}"),
            None if self.graph_branches.contains(&access.stream) => "a branch of a graph".into(),
            None => format!("stream {}", access.stream.number() + 1 - self.legacy_streams.len()),
        }
    }

    fn actor(&self, access: &Access) -> String {
        match (&access.kernel, self.api(access.tag)) {
            (Some(kernel), _) => format!("`{}`", plain_name(kernel)),
            (None, words) if words.contains(' ') => words.to_owned(),
            (None, function) => format!("`{function}`"),
        }
    }

    /// As `verb`, but the simulator takes allocating and freeing in a stream's order for writing.
    pub(super) fn deed(&self, access: &Access) -> &'static str {
        match self.api(access.tag) {
            api if api.contains("Malloc") || api.contains("MemAllocNode") => "allocates",
            api if api.contains("Free") => "frees",
            _ => verb(access.action),
        }
    }

    fn label(&self, found: &sim::Finding, access: &Access, is_other: bool) -> String {
        let Some(sim::Thread { block, thread }) = access.thread else {
            return match (access.stream, &access.kernel) {
                (Stream::HOST, _) => format!("the host {} it here", self.deed(access)),
                (_, Some(_)) => format!("{} {} it here", self.actor(access), verb(access.action)),
                (_, None) => format!("{} it on {}", self.deed(access), self.stream_name(access)),
            };
        };
        let deed = match (found.kind, access.action) {
            (sim::Kind::UninitializedRead, Action::Wait) if is_other => {
                "reads from an absent lane".to_owned()
            }
            (sim::Kind::UninitializedRead, _) if is_other => "reads what nothing has written".to_owned(),
            (sim::Kind::UninitializedRead, _) => "uses the value".to_owned(),
            (sim::Kind::Assert | sim::Kind::StackOverflow, _) => "fails here".to_owned(),
            (_, Action::Wait) => "waits here".to_owned(),
            (sim::Kind::BarrierDivergence, _) => "gets here without it".to_owned(),
            (_, action) if access.bytes > 0 => {
                format!("{} {}", verb(action), counted(access.bytes.into(), "byte"))
            }
            (_, Action::Read) => "reads it".to_owned(),
            _ => "gets here".to_owned(),
        };
        format!("thread {} of block {} {deed}", index(thread), index(block))
    }
}

pub(super) fn is_from_absent_lane(found: &sim::Finding) -> bool {
    found.kind == sim::Kind::UninitializedRead
        && found.other.as_ref().is_some_and(|fetch| fetch.action == Action::Wait)
}

fn place_in(found: &sim::Finding, buffer: &Buffer) -> String {
    let Some(offset) = found.offset() else { return String::new() };
    let signed = |value: i64| format!("{}{}", if value < 0 { "-" } else { "" }, number(value.unsigned_abs()));
    let note = format!("at offset {} of {}", signed(offset), bytes(buffer.bytes));
    let fetch = found.other.as_ref().filter(|_| found.kind == sim::Kind::UninitializedRead);
    let size = fetch.unwrap_or(&found.access).bytes;
    if size <= 1 || offset % i64::from(size) != 0 || buffer.bytes <= size.into() {
        return note;
    }
    let (element, length) = (signed(offset / i64::from(size)), number(buffer.bytes / u64::from(size)));
    format!("{note}: index {element} of {length} elements of {size} bytes")
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Read => "reads",
        Action::Write => "writes",
        Action::Atomic => "updates",
        _ => "uses",
    }
}
