//! The PTX simulator as a driver. Any finding fails the call that caused it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use warpwright_sim::{self as sim, ChannelKind, Fault, MemoryKind, Profile, Simulator};

use super::driver::{Driver, EventHandle, Function, Launch, Limits, Rows, Stream, Transfer};
use super::{Card, lock};
use crate::{Error, Format, Image, Result, Shape};

impl Card {
    /// A new simulated card with a named profile's limits, sound or faulty.
    pub fn simulated(profile: &str, fault: Option<Fault>) -> Result<Arc<Self>> {
        // NVRTC 13 compiles for nothing older.
        let cards = || Profile::all().iter().filter(|card| card.compute_capability >= (7, 5));
        let Some(profile) = Profile::named(profile).filter(|profile| cards().any(|card| card == profile))
        else {
            let names: Vec<_> = cards().map(|card| card.name).collect();
            return Err(Error::invalid(
                "device",
                format!("the library runs on no simulated {profile:?}; use one of {}", names.join(", ")),
            ));
        };
        let mut simulator = Simulator::new(profile);
        simulator.set_fault(fault);
        let state = State {
            simulator,
            kernels: Vec::new(),
            #[cfg(test)]
            sources: Vec::new(),
            streams: vec![sim::Stream::DEFAULT],
            events: Vec::new(),
            pinned: HashMap::new(),
        };
        Self::new(
            Arc::new(Simulated { limits: limits(&profile), state: Mutex::new(state) }),
            "sim".into(),
            i32::MAX,
        )
    }
}

struct Simulated {
    limits: Limits,
    state: Mutex<State>,
}

/// Our handles are indices into these lists.
struct State {
    simulator: Simulator,
    kernels: Vec<sim::Kernel>,
    /// The PTX of each kernel, for its mutants.
    #[cfg(test)]
    sources: Vec<String>,
    streams: Vec<sim::Stream>,
    events: Vec<sim::Event>,
    pinned: HashMap<usize, Image<'static>>,
}

fn limits(profile: &Profile) -> Limits {
    let per_second =
        |lanes: u32| f64::from(profile.multiprocessors * lanes) * f64::from(profile.clock_mhz) * 1e6;
    Limits {
        name: profile.title.to_owned(),
        architecture: 10 * profile.compute_capability.0 + profile.compute_capability.1,
        multiprocessors: profile.multiprocessors as usize,
        threads_per_block: profile.max_threads as usize,
        block: profile.max_block.map(|size| size as usize),
        grid: profile.max_grid.map(|size| size as usize),
        shared_bytes_per_block: profile.shared_bytes_opt_in as usize,
        memory_bytes: profile.memory_bytes as usize,
        cache_bytes: 0,
        bytes_per_second: f64::from(profile.memory_gb_per_s) * 1e9,
        operations_per_second: per_second(profile.f32_lanes),
        f64_operations_per_second: per_second(profile.f64_lanes),
        has_watchdog: false,
    }
}

impl Simulated {
    fn call<T>(&self, call: impl FnOnce(&mut State) -> Result<T, sim::Error>) -> Result<T> {
        let mut state = lock(&self.state);
        let outcome = call(&mut state);
        let findings: Vec<String> = state.simulator.take_findings().iter().map(ToString::to_string).collect();
        if !findings.is_empty() {
            return Err(Error::Finding(findings.join("\n")));
        }
        outcome.map_err(|error| match error {
            sim::Error::Unsupported { .. } => Error::Unavailable(error.to_string()),
            sim::Error::OutOfMemory { .. } => Error::OutOfMemory(error.to_string()),
            _ => Error::Driver(error.to_string()),
        })
    }
}

impl Driver for Simulated {
    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn runs_machine_code(&self) -> bool {
        false
    }

    fn load(&self, code: &[u8], entry: &str) -> Result<Function> {
        let ptx = String::from_utf8_lossy(code);
        let ptx = ptx.trim_end_matches('\0');
        self.call(|state| {
            let simulator = &mut state.simulator;
            let module = simulator.load(ptx)?;
            let kernel = simulator.kernel(module, entry)?;
            let info = simulator.kernel_info(kernel).clone();
            let dynamic_bytes =
                simulator.profile().shared_bytes_opt_in.saturating_sub(info.static_shared_bytes);
            simulator.allow_shared_bytes(kernel, dynamic_bytes)?;
            state.kernels.push(kernel);
            #[cfg(test)]
            state.sources.push(ptx.to_owned());
            Ok(Function {
                starts_early: false,
                handle: state.kernels.len() - 1,
                threads_per_block: info
                    .max_threads
                    .map_or(self.limits.threads_per_block, |threads| threads as usize),
                static_shared_bytes: info.static_shared_bytes as usize,
            })
        })
    }

    fn launch(&self, stream: Stream, function: &Function, launch: &Launch, parameters: &[u8]) -> Result<()> {
        let (kernel, expected) = self.call(|state| {
            let kernel = state.kernels[function.handle];
            Ok((kernel, state.simulator.kernel_info(kernel).clone()))
        })?;
        if parameters.len() != expected.parameter_bytes {
            let (name, expected, given) = (expected.name, expected.parameter_bytes, parameters.len());
            return Err(Error::Finding(format!(
                "{name} takes {expected} bytes of parameters, but was given {given}"
            )));
        }
        self.call(|state| {
            let [grid, block] = [launch.grid, launch.block].map(|sizes| sizes.map(|size| size as u32));
            let mut simulated = sim::Launch::new(kernel, grid, block, parameters);
            simulated.shared_bytes = launch.shared_bytes as u32;
            simulated.call = state.streams[stream.0].into();
            simulated.programmatic = function.starts_early;
            #[cfg(test)]
            super::mutation::before_launch(&mut state.simulator, &state.sources[function.handle], &simulated);
            state.simulator.launch(simulated).map(drop)
        })
    }

    fn allocate(&self, _: Stream, bytes: usize) -> Result<usize> {
        self.call(|state| Ok(state.simulator.allocate(bytes as u64, MemoryKind::Device, 0)? as usize))
    }

    fn free(&self, _: Stream, address: usize) {
        let _ = lock(&self.state).simulator.free(address as u64, 0);
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<usize> {
        let memory = Image::zeros(Format::new(Shape::new(bytes.div_ceil(4096), 4096, 1), crate::DType::U8))?;
        let address = memory.as_ptr() as usize;
        lock(&self.state).pinned.insert(address, memory);
        Ok(address)
    }

    fn free_pinned(&self, address: usize) {
        lock(&self.state).pinned.remove(&address);
    }

    fn fill(&self, stream: Stream, address: usize, byte: u8, bytes: usize) -> Result<()> {
        self.call(|state| {
            state.simulator.fill(
                state.streams[stream.0],
                sim::Region::linear(address as u64, bytes as u64),
                byte,
            )
        })
    }

    unsafe fn copy(&self, stream: Stream, transfer: &Transfer) -> Result<()> {
        let Transfer { from, to, row_bytes, rows } = *transfer;
        let mut unwritten = 0;
        self.call(|State { simulator, streams, .. }| {
            // Row by row, so that no slice covers padding, which is not ours.
            (0..rows).try_for_each(|row| {
                let [source, target] = [from, to].map(|side| side.address + row * side.pitch);
                let (stream, region) =
                    (streams[stream.0], |address| sim::Region::linear(address as u64, row_bytes as u64));
                if !from.on_device {
                    // SAFETY: the caller vouches for host rows.
                    let host = unsafe { std::slice::from_raw_parts(source as *const u8, row_bytes) };
                    simulator.write(stream, region(target), host, row_bytes)
                } else if !to.on_device {
                    unwritten += simulator.uninitialized_bytes(region(source))?;
                    // SAFETY: the caller vouches for host rows.
                    let host = unsafe { std::slice::from_raw_parts_mut(target as *mut u8, row_bytes) };
                    simulator.read(stream, region(source), host, row_bytes)
                } else {
                    simulator.copy(stream, region(target), region(source))
                }
            })
        })?;
        match unwritten {
            0 => Ok(()),
            _ => Err(Error::Finding(format!("{unwritten} bytes of a result hold no initialised value"))),
        }
    }

    fn create_stream(&self) -> Result<Stream> {
        self.call(|State { simulator, streams, .. }| {
            streams.push(simulator.create_stream(false));
            Ok(Stream(streams.len() - 1))
        })
    }

    fn synchronize(&self, stream: Stream) -> Result<()> {
        self.call(|state| {
            state.simulator.synchronize_stream(state.streams[stream.0]);
            Ok(())
        })
    }

    fn stream_identity(&self, stream: Stream) -> Result<Option<u64>> {
        Ok(Some(stream.0 as u64))
    }

    fn record_event(&self, stream: Stream) -> Result<EventHandle> {
        self.call(|State { simulator, streams, events, .. }| {
            let event = simulator.create_event();
            simulator.record_event(event, streams[stream.0]);
            events.push(event);
            Ok(EventHandle(events.len() - 1))
        })
    }

    fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        self.call(|state| {
            state.simulator.synchronize_event(state.events[event.0]);
            Ok(())
        })
    }

    fn order_after(&self, stream: Stream, event: EventHandle) -> Result<()> {
        self.call(|state| {
            state.simulator.wait_event(state.streams[stream.0], state.events[event.0]);
            Ok(())
        })
    }

    /// Simulated work takes no device time.
    fn time_between(&self, _: EventHandle, _: EventHandle) -> Result<Option<Duration>> {
        Ok(Some(Duration::ZERO))
    }

    fn destroy_event(&self, _: EventHandle) {}

    fn create_texture(&self, rows: Rows, height: usize, width: usize) -> Result<u64> {
        let mut texture = sim::Texture::new(
            rows.address as u64,
            [width as u32, height as u32, 1],
            ChannelKind::Float,
            1,
            4,
        );
        texture.pitch = rows.pitch as u64;
        self.call(|state| state.simulator.create_texture(texture))
    }

    fn destroy_texture(&self, texture: u64) {
        let _ = lock(&self.state).simulator.destroy_texture(texture);
    }
}
