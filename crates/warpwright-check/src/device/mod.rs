//! One model of a CUDA device and of what it orders, whichever API the program calls.
//!
//! Work runs on the simulator as soon as it is queued, unless its stream is held (`backlog`). That it has run tells
//! the program nothing: the host is ordered after work only where CUDA's documentation says so (`waits`), and the
//! simulator reports the accesses that nothing orders, the host's own included (`host_access`).

mod backlog;
mod blas;
mod callbacks;
mod card;
mod cards;
mod copy;
mod events;
mod failure;
mod graph;
mod host_access;
mod host_memory;
mod launch;
mod loading;
mod lone;
mod memory;
mod modules;
mod pools;
mod streams;
mod textures;
mod waits;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use warpwright_sim::{Profile, Simulator};

use crate::build::{Optimized, Toolkit};
use crate::host::{Headroom, Process, SharedFile, Symbols};
use crate::protocol::{Code, Welcome};
use crate::report::{Report, Reporter};
use crate::{Options, Progress};
pub use failure::Failure;
pub use host_memory::SHARED_ADDRESSES;
pub use launch::RAISE_BUDGET;

/// The result of a call, or why there is none.
pub type Served<T = ()> = Result<T, Failure>;

/// Who makes the call that is being served.
#[derive(Clone, Copy, Default)]
pub struct Caller {
    /// Its place in the program, as the reporter numbers them.
    pub tag: u64,
    pub thread: u64,
    /// The program's live threads.
    pub threads: u32,
    /// The callback that the thread runs, or 0.
    pub callback: u64,
    /// The thread's current card.
    pub ordinal: usize,
}

/// What the devices of a run's processes have in common.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub options: &'a Options,
    pub card: Profile,
    pub progress: &'a (dyn Fn(Progress) + Sync),
    /// Folders whose sources are not the user's.
    pub foreign_folders: &'a [PathBuf],
    pub optimized: &'a [Arc<Optimized>],
    /// The host code's hooks tell volatile accesses from plain ones.
    pub tells_volatile: bool,
    /// What a command builds with.
    pub toolkit: Option<&'a Toolkit>,
}

pub struct Device<'a> {
    /// Declared before `host_memory`, so that it is dropped before the mappings that it borrows.
    pub gpu: Simulator,
    pub process: Process,
    pub reporter: Reporter,
    pub caller: Caller,
    pub streams: streams::Streams,
    pub events: events::Events,
    pub cards: cards::Cards,
    pub graphs: graph::Graphs,
    pub pools: pools::Pools,
    pub toolkit: Option<&'a Toolkit>,

    card: Profile,
    options: &'a Options,
    progress: &'a (dyn Fn(Progress) + Sync),
    tells_volatile: bool,
    /// The process was forked after its parent had used CUDA.
    is_forked_late: bool,

    backlog: backlog::Backlog,
    callbacks: callbacks::Callbacks,
    health: failure::Health,
    host_memory: host_memory::HostMemory,
    host_watch: host_access::HostWatch,
    launches: launch::Launches,
    limits: card::Limits,
    modules: modules::Modules,
    headroom: Headroom,
}

impl<'a> Device<'a> {
    pub fn new(setting: Setting<'a>, process: Process) -> io::Result<Self> {
        let Setting { options, card, progress, foreign_folders, optimized, tells_volatile, toolkit } =
            setting;
        let mut all_cards = card;
        all_cards.memory_bytes *= options.devices as u64;
        let mut gpu = Simulator::new(all_cards);
        gpu.set_threads(options.threads);
        let mut reporter =
            Reporter::new(Report::new(card.title), Symbols::new(foreign_folders, &options.sources));
        let streams = streams::Streams::new(&mut gpu, options.devices);
        reporter.legacy_streams = streams.all().map(|lane| lane.stream).collect();
        Ok(Device {
            limits: card::Limits::reset(&mut gpu),
            gpu,
            process,
            reporter,
            caller: Caller::default(),
            streams,
            events: Default::default(),
            cards: cards::Cards::new(options.devices),
            graphs: Default::default(),
            pools: pools::Pools::new(options.devices),
            toolkit,
            card,
            options,
            tells_volatile,
            is_forked_late: false,
            progress,
            backlog: Default::default(),
            callbacks: Default::default(),
            health: failure::Health::new(options),
            host_memory: host_memory::HostMemory::new(SharedFile::new()?),
            host_watch: Default::default(),
            launches: launch::Launches::new(options),
            modules: modules::Modules::new(optimized),
            headroom: Headroom::new(),
        })
    }

    pub fn welcome(&mut self, is_forked_late: bool) -> Welcome {
        self.is_forked_late = is_forked_late;
        Welcome {
            // A command may be a whole test suite.
            host_seconds: if self.toolkit.is_some() { 0 } else { self.host_seconds() },
            checker: std::process::id(),
            shared_file: self.host_memory.descriptor(),
        }
    }

    pub fn check_not_forked(&self) -> Served {
        if !self.is_forked_late {
            return Ok(());
        }
        let refusal = Code::NOT_INITIALIZED.because("the process was forked after its parent had used CUDA");
        Err(refusal
            .help("fork before the first CUDA call, or let the child start a program with exec")
            .into())
    }

    /// Serves a call that needs a working device.
    pub fn call<T>(&mut self, serve: impl FnOnce(&mut Self) -> Served<T>) -> Served<T> {
        if self.caller.callback != 0 {
            let refusal = Code::NOT_PERMITTED.because("a callback must not call CUDA");
            return Err(refusal.help("let the callback wake another thread, which makes the call").into());
        }
        self.check_not_forked()?;
        self.stop_if_overdue()?;
        self.need_memory(0)?;
        self.advance()?;
        let served = self.health.check().and_then(|()| serve(self));
        // How often a program has to ask depends on the machine.
        if !matches!(served, Err(Failure::Pending | Failure::Quiet(Code::NOT_READY))) {
            self.reporter.report.coverage.calls += 1;
            self.launches.budget.charge_call();
        }
        served
    }

    pub fn reset(&mut self) -> Served {
        self.advance()?;
        self.await_backlog(!self.backlog.is_empty())?;
        self.health = failure::Health::new(self.options);
        self.synchronize_card(self.caller.ordinal)?;
        self.release_card(self.caller.ordinal)?;
        self.cards.forget_peers_of(self.caller.ordinal);
        self.limits = card::Limits::reset(&mut self.gpu);
        Ok(())
    }

    /// For the end of the program, which does not wait for the device.
    pub fn shut_down(&mut self, status: i32) -> Served {
        self.reporter.report.exit_status = Some(status);
        self.advance()?;
        self.abandon_waiting_kernels()?;
        self.flush_output()
    }

    /// When to stop a program that has no more to show.
    pub fn deadline(&self) -> Option<Instant> {
        self.health.deadline
    }

    pub fn finish(mut self) -> Report {
        self.report_unfinished_work();
        self.report_leaks();
        self.report_unchecked_kernels();
        self.reporter.finish()
    }

    pub fn flush_output(&mut self) -> Served {
        let text = self.gpu.take_output();
        if !text.is_empty() {
            self.process.print(&text)?;
        }
        Ok(())
    }

    /// Moves the simulator's findings to the report.
    fn collect_findings(&mut self) {
        for found in self.gpu.take_findings() {
            self.reporter.add(self.reporter.explain(&found));
        }
    }
}
