//! One run of the program: serves its CUDA calls from the simulator, and collects the findings.

mod budget;
mod copy;
mod crash;
mod endless;
mod explain;
mod failure;
mod in_flight;
mod launch;
mod memory;
mod modules;
mod refusal;
mod streams;
mod textures;
mod watchdog;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::time::Instant;

use warpwright_sim::{Profile, Simulator};

use crate::build::Program;
use crate::host::{Process, Request, SharedFile, Symbols};
use crate::report::{Finding, Gap, Location, Report};
use crate::{Error, Options, Progress};
use failure::{Code, Failure};

/// The value of a reply, or why there is none.
type Served<T = u64> = Result<T, Failure>;

/// A place from which the program called the runtime. The simulator knows it by its index, as a tag.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Site {
    api: String,
    frames: Vec<u64>,
}

struct Session<'a> {
    /// Declared before `memory`, so that it is dropped before the mappings that it borrows.
    gpu: Simulator,
    memory: memory::Memory,
    card: Profile,
    options: &'a Options,
    program: &'a Program,
    progress: &'a mut dyn FnMut(Progress),
    process: Process,
    symbols: Symbols,
    report: Report,
    modules: modules::Modules,
    streams: streams::Streams,
    in_flight: Vec<in_flight::InFlight>,
    budget: budget::Budget,
    estimates: watchdog::Estimates,
    sites: Vec<Site>,
    tags: HashMap<Site, u64>,
    /// The tag and the host thread of the call being served.
    tag: u64,
    thread: u64,
    /// The error of a kernel that has died. The program learns of it when it next waits.
    unseen_error: Option<Code>,
    /// That error once seen: every call returns it until the device is reset.
    sticky_error: Option<Code>,
    /// Failures that a sound program may meet and handle, such as a full card.
    setbacks: Vec<Finding>,
    /// When to stop a program that has no more to show.
    deadline: Option<Instant>,
}

pub fn run(
    program: &Program,
    options: &Options,
    card: Profile,
    progress: &mut dyn FnMut(Progress),
) -> Result<Report, Error> {
    let shared = SharedFile::new()?;
    let mut session = Session {
        gpu: Simulator::new(card),
        symbols: Symbols::new(program, &options.sources)?,
        process: Process::start(&program.executable, options, &shared.file)?,
        memory: memory::Memory::new(shared),
        card,
        options,
        program,
        progress,
        report: Report { notes: program.notes.clone(), ..Report::default() },
        modules: Default::default(),
        streams: Default::default(),
        in_flight: Vec::new(),
        budget: budget::Budget::new(options.budget),
        estimates: Default::default(),
        sites: vec![Site::default()],
        tags: HashMap::new(),
        tag: 0,
        thread: 0,
        unseen_error: None,
        sticky_error: None,
        setbacks: Vec::new(),
        deadline: None,
    };
    program.remove_files()?;
    session.report.coverage.card = card.title;
    if session.serve_until_exit() {
        let (status, signal) = session.process.wait()?;
        session.report.exit_status = Some(status);
        session.report_unheard_signal(signal);
        session.report_leaks();
    }
    session.report_setbacks();
    session.report.findings.sort_by_key(|finding| finding.severity);
    Ok(session.report)
}

impl Session<'_> {
    /// Returns whether the program ended by itself.
    fn serve_until_exit(&mut self) -> bool {
        loop {
            let request = match self.process.next_request(self.deadline) {
                Ok(request) => request,
                Err(error) => return error.kind() != ErrorKind::WouldBlock,
            };
            self.enter(&request);
            let started = Instant::now();
            let served = self.serve(&request);
            self.budget.spend(started.elapsed());
            self.collect_findings(&[]);
            let (code, value) = match served {
                Ok(value) => (Code::SUCCESS, value),
                Err(Failure::Quiet(code)) => (code, 0),
                Err(Failure::Refused(refusal)) => (self.report_refusal(refusal), 0),
                // The program has crashed or ended, and the next turn finds out which.
                Err(Failure::Disconnected) => continue,
                Err(Failure::Stop(gap)) => {
                    self.report.gaps.extend(gap);
                    let _ = self.flush_output().map(|()| self.process.dismiss());
                    return false;
                }
            };
            let _ = self.process.reply(code.0, value);
        }
    }

    fn enter(&mut self, request: &Request) {
        let site = Site { api: request.api.clone(), frames: request.frames.clone() };
        self.tag = *self.tags.entry(site).or_insert_with_key(|site| {
            self.sites.push(site.clone());
            self.sites.len() as u64 - 1
        });
        self.thread = request.thread;
    }

    /// Serves the requests that work whatever state the device is in.
    fn serve(&mut self, request: &Request) -> Served {
        let [a, b, c, d, e, ..] = request.arguments;
        match request.operation.as_str() {
            "host_seconds" => Ok(self.budget.host_seconds()),
            "module" => self.register_module(a),
            "kernel" => self.register_kernel(a, b, [c, d]),
            "variable" => self.register_variable(a, b, [c, d], e != 0),
            "signal" => self.on_signal(request),
            "exit" => self.flush_output().map(|()| 0),
            "unsupported" => Err(self.unsupported(&format!("`{}`", request.api), None)),
            "reset" => self.reset(),
            "echo" => Ok(a),
            "card" => self.describe_card(a as i32, b),
            _ => {
                self.report.coverage.calls += 1;
                self.fail_if_sticky()?;
                self.stop_if_overdue()?;
                self.serve_on_device(request)
            }
        }
    }

    fn serve_on_device(&mut self, request: &Request) -> Served {
        let [a, b, c, d, ..] = request.arguments;
        match request.operation.as_str() {
            "status" => Ok(0),
            "refuse" => Err(Code(a as u32).because(self.process.read_text(b, c)?).into()),
            "allocate" => self.allocate(a, b),
            "free" => self.free(a, b, (c != 0).then_some(d)),
            "free_memory" => Ok(self.gpu.free_bytes()),
            "pin" => self.pin(a, b),
            "unpin" => self.unpin(a),
            "device_pointer" => self.device_pointer(a),
            "memory_type" => Ok(self.memory_type(a)),
            "symbol" => Ok(self.variable(a)?.address),
            "symbol_size" => Ok(self.variable(a)?.bytes),
            "copy" => self.copy(&request.arguments),
            "fill" => self.fill(&request.arguments),
            "texture" => self.create_texture(&request.arguments),
            "drop_texture" => self.destroy_texture(a),
            "launch" => self.launch(&request.arguments),
            "kernel_facts" => self.describe_kernel(a, b),
            "allow_shared" => self.allow_shared(a, b as i32),
            "occupancy" => self.occupancy(a, b as u32, c),
            "new_stream" => Ok(self.create_stream(a == 0)),
            "drop_stream" => self.destroy_stream(a),
            "stream_flags" => self.stream_flags(a),
            "new_event" => Ok(self.create_event(a == 0)),
            "drop_event" => self.destroy_event(a),
            "record_event" => self.record_event(a, b),
            "wait_event" => self.wait_event(a, b),
            "elapsed" => self.elapsed(a, b),
            "sync_event" => self.synchronize_event(a),
            "sync_stream" => self.stream(a).and_then(|stream| self.synchronize_stream(stream)),
            "sync_device" => self.synchronize_device(),
            _ => Err(self.stop("the program overwrote the state of the stand-in runtime".into(), None)),
        }
    }

    /// Fills the `Card` of `cuda/runtime/device.cpp`.
    fn describe_card(&mut self, device: i32, result: u64) -> Served {
        if device != 0 {
            return Err(Code::INVALID_DEVICE
                .because(format!("it names device {device}, and only 0 is simulated"))
                .into());
        }
        let card = self.card;
        let facts = [
            (card.compute_capability.0 * 10 + card.compute_capability.1).into(),
            card.multiprocessors.into(),
            u64::from(card.clock_mhz) * 1000,
            card.memory_bytes,
            u64::from(card.memory_gb_per_s) * 1_000_000_000,
            crate::timing::cache_bytes(&card),
            card.max_threads.into(),
            card.max_grid[0].into(),
            card.max_grid[1].into(),
            card.max_grid[2].into(),
            card.shared_bytes.into(),
            card.shared_bytes_opt_in.into(),
            card.shared_bytes_per_multiprocessor.into(),
            card.registers_per_block.into(),
            card.threads_per_multiprocessor.into(),
            card.blocks_per_multiprocessor.into(),
            self.options.watchdog.is_some().into(),
        ];
        self.process.write_words(result, &facts)?;
        self.process
            .write(result + size_of_val(&facts) as u64, format!("{} (simulated)\0", card.title).as_bytes())?;
        Ok(0)
    }

    /// The user's lines that led to a call, innermost first.
    fn callers(&self, tag: u64) -> Vec<Location> {
        self.symbols.callers(&self.sites[tag as usize].frames)
    }

    fn api(&self, tag: u64) -> &str {
        &self.sites[tag as usize].api
    }

    fn stop(&self, message: String, help: Option<&'static str>) -> Failure {
        Failure::Stop(Some(Gap { message, location: self.callers(self.tag).into_iter().next(), help }))
    }

    fn unsupported(&self, feature: &str, location: Option<Location>) -> Failure {
        let message = format!("the checker does not support {feature}, so the program was stopped here");
        let location = location.or_else(|| self.callers(self.tag).into_iter().next());
        Failure::Stop(Some(Gap { message, location, help: None }))
    }

    fn flush_output(&mut self) -> Served<()> {
        let text = self.gpu.take_output();
        if !text.is_empty() {
            self.process.print(&text)?;
        }
        Ok(())
    }
}
