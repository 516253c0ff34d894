//! The program's kernels and variables.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use warpwright_sim::{Buffer, Kernel, MemoryKind, Module};

use super::{Device, Served};
use crate::build::{Optimized, Resources};
use crate::protocol::{Code, KernelFacts, Variable};
use crate::report::wording::{bytes, plain_name};

#[derive(Default)]
pub struct Modules {
    /// A module's handle in the program is its index.
    modules: Vec<Module>,
    /// Each card after the first has a copy of each module, with variables of its own.
    copies: HashMap<Module, Vec<Module>>,
    /// By the address of its host stub.
    kernels: HashMap<u64, (Module, String)>,
    /// By the address of its shadow on the host, and then by card.
    variables: BTreeMap<u64, Vec<Buffer>>,
    /// The target of each module's PTX, such as 75.
    architectures: HashMap<Module, u32>,
    optimized: Vec<Arc<Optimized>>,
    /// The index of the build of each module that was loaded at run time. Its kernels' names may be another's too.
    own_builds: HashMap<Module, usize>,
    unloaded: HashSet<Module>,
    /// The optimised builds that have been loaded, by index and card.
    twins: HashMap<(usize, usize), Option<Module>>,
    /// The dynamic shared memory that kernels have opted in to.
    pub shared_opt_in: HashMap<Kernel, u32>,
}

/// A kernel that the program has named.
#[derive(Clone)]
pub struct Entry {
    pub kernel: Kernel,
    /// For people.
    pub name: String,
    pub resources: Resources,
    module: Module,
    /// Its card.
    pub ordinal: usize,
    /// The index of its optimised build.
    optimized: Option<usize>,
}

impl Modules {
    pub fn new(optimized: &[Arc<Optimized>]) -> Self {
        Modules { optimized: optimized.to_vec(), ..Modules::default() }
    }

    /// The device variable whose host shadow holds an address.
    pub fn variable_around(&self, address: u64) -> Option<&Buffer> {
        let (shadow, buffers) = self.variables.range(..=address).next_back()?;
        buffers.first().filter(|buffer| address - shadow < buffer.bytes)
    }

    /// A card's copy of one of the first card's modules.
    pub fn on_card(&self, module: Module, ordinal: usize) -> Module {
        ordinal.checked_sub(1).map_or(module, |index| self.copies[&module][index])
    }
}

impl Device<'_> {
    pub fn add_optimized(&mut self, builds: Vec<Optimized>) {
        self.modules.optimized.extend(builds.into_iter().map(Arc::new));
    }

    /// Returns the module's handle.
    pub fn load_module(&mut self, ptx: &str) -> Served<u64> {
        let module = self.load_for_one_card(ptx)?;
        let copies = (1..self.cards.count()).map(|_| self.load_for_one_card(ptx)).collect::<Served<_>>()?;
        self.modules.copies.insert(module, copies);
        self.modules.modules.push(module);
        Ok(self.modules.modules.len() as u64 - 1)
    }

    fn load_for_one_card(&mut self, ptx: &str) -> Served<Module> {
        let module = self.gpu.load(ptx).map_err(|error| self.failure_from(error))?;
        for (function, &bytes) in self.modules.optimized.iter().flat_map(|build| &build.frame_bytes) {
            self.gpu.set_frame_bytes(module, function, bytes);
        }
        self.modules.architectures.insert(module, architecture_of(ptx).unwrap_or_default());
        Ok(module)
    }

    pub(super) fn load_with_own_build(&mut self, ptx: &str, optimized: Optimized) -> Served<u64> {
        self.add_optimized(vec![optimized]);
        let handle = self.load_module(ptx)?;
        self.modules
            .own_builds
            .insert(self.modules.modules[handle as usize], self.modules.optimized.len() - 1);
        Ok(handle)
    }

    pub(super) fn loaded_module(&self, handle: u64) -> Served<Module> {
        let module = self.modules.modules.get(handle as usize).copied();
        let module = module.filter(|module| !self.modules.unloaded.contains(module));
        Ok(module.ok_or(Code::INVALID_HANDLE.because("the module was never loaded, or has been unloaded"))?)
    }

    pub fn unload_module(&mut self, handle: u64) -> Served {
        self.modules.unloaded.insert(self.loaded_module(handle)?);
        Ok(())
    }

    pub fn register_kernel(&mut self, module: u64, stub: u64, name: String) {
        self.modules.kernels.insert(stub, (self.modules.modules[module as usize], name));
    }

    /// Returns the address of a managed variable.
    pub fn register_variable(
        &mut self,
        module: u64,
        shadow: u64,
        name: &str,
        is_managed: bool,
    ) -> Served<u64> {
        let module = self.modules.modules[module as usize];
        // nvcc registers variables that it has dropped from the PTX.
        let Ok(buffer) = self.gpu.symbol(module, name) else { return Ok(0) };
        if !is_managed {
            let cards = (0..self.cards.count()).map(|ordinal| self.modules.on_card(module, ordinal));
            let buffers: Vec<_> = cards.flat_map(|copy| self.gpu.symbol(copy, name)).collect();
            buffers
                .iter()
                .enumerate()
                .for_each(|(ordinal, buffer)| self.cards.adopt(ordinal, buffer.address, 0));
            self.modules.variables.insert(shadow, buffers);
            return Ok(0);
        }
        let (address, loan) = self.share(buffer.bytes)?;
        self.gpu.map_symbol(module, name, address, loan).map_err(|error| self.failure_from(error))?;
        for copy in self.modules.copies[&module].clone() {
            self.gpu.share_symbol(copy, module, name).map_err(|error| self.failure_from(error))?;
        }
        Ok(address)
    }

    pub fn variable(&self, shadow: u64) -> Served<Variable> {
        let is_variable = |buffer: &Buffer| buffer.address == shadow && buffer.name.is_some();
        let managed = || self.live_buffer_at(shadow).filter(|buffer| buffer.kind == MemoryKind::Managed);
        let own = self.modules.variables.get(&shadow).map(|buffers| buffers[self.caller.ordinal].clone());
        let buffer = own.or_else(|| managed().filter(is_variable));
        let buffer = buffer.ok_or_else(|| {
            let refusal =
                Code::INVALID_SYMBOL.because("the symbol is not a __device__ or __constant__ variable");
            refusal.help(
                "pass the variable itself: not its name in quotes, its address or a pointer from cudaMalloc",
            )
        })?;
        Ok(Variable { address: buffer.address, bytes: buffer.bytes })
    }

    /// The module and the mangled name of the kernel with this host stub.
    pub(super) fn registered_kernel(&self, stub: u64) -> Served<(Module, String)> {
        let known = self.modules.kernels.get(&stub).cloned();
        if known.as_ref().is_some_and(|(module, _)| self.modules.unloaded.contains(module)) {
            let refusal = Code::INVALID_HANDLE.because("the kernel's module has been unloaded");
            return Err(refusal.help("keep the module until the last launch of its kernels").into());
        }
        Ok(known.ok_or(Code::INVALID_HANDLE.because("the function is not a __global__ one"))?)
    }

    /// The index of a kernel's optimised build, and what it needs there.
    pub(super) fn resources_of(&self, module: Module, mangled: &str) -> (Option<usize>, Resources) {
        let builds = &self.modules.optimized;
        let by_name = || builds.iter().position(|build| build.kernels.contains_key(mangled));
        let optimized = self.modules.own_builds.get(&module).copied().or_else(by_name);
        let known = optimized.and_then(|index| builds[index].kernels.get(mangled));
        let mut resources = known.copied().unwrap_or_default();
        resources.registers = resources.registers.min(self.card.registers_per_thread);
        (optimized, resources)
    }

    pub(super) fn entry(&mut self, stub: u64) -> Served<Entry> {
        let (module, mangled) = self.registered_kernel(stub)?;
        let (optimized, resources) = self.resources_of(module, &mangled);
        let (module, ordinal) = (self.modules.on_card(module, self.caller.ordinal), self.caller.ordinal);
        let kernel = self.gpu.kernel(module, &mangled).map_err(|error| self.failure_from(error))?;
        Ok(Entry { kernel, name: plain_name(&mangled), resources, module, ordinal, optimized })
    }

    /// The same kernel as an ordinary build has it.
    pub(super) fn optimized_twin(&mut self, entry: &Entry) -> Option<Kernel> {
        let index = entry.optimized?;
        let load = || self.gpu.load_twin(&self.modules.optimized[index].ptx, entry.module).ok();
        let module = (*self.modules.twins.entry((index, entry.ordinal)).or_insert_with(load))?;
        let mangled = self.gpu.kernel_info(entry.kernel).name.clone();
        let twin = self.gpu.kernel(module, &mangled).ok()?;
        if let Some(&bytes) = self.modules.shared_opt_in.get(&entry.kernel) {
            self.gpu.allow_shared_bytes(twin, bytes).ok()?;
        }
        Some(twin)
    }

    pub fn describe_kernel(&mut self, stub: u64) -> Served<KernelFacts> {
        let entry = self.entry(stub)?;
        let shared = self.gpu.kernel_info(entry.kernel).static_shared_bytes;
        let opt_in = self.modules.shared_opt_in.get(&entry.kernel).copied();
        Ok(KernelFacts {
            shared,
            local: entry.resources.stack_bytes,
            max_threads: self.most_threads(&entry),
            registers: entry.resources.registers,
            architecture: self.modules.architectures[&entry.module],
            max_dynamic_shared: opt_in.unwrap_or(self.card.shared_bytes.saturating_sub(shared)),
        })
    }

    /// Older cards ignore a request for a programmatic launch. Code for a newer card implies one.
    pub(super) fn may_start_early(&self, entry: &Entry) -> bool {
        self.card.compute_capability.0 >= 9 || self.modules.architectures[&entry.module] >= 90
    }

    /// The largest block that the card accepts for a kernel.
    pub(super) fn most_threads(&self, entry: &Entry) -> u32 {
        let fits =
            |&threads: &u32| self.card.admit([1; 3], [threads, 1, 1], entry.resources.registers).is_ok();
        let by_card = (32..=self.card.max_threads).rev().step_by(32).find(fits).unwrap_or(32);
        by_card.min(self.gpu.kernel_info(entry.kernel).max_threads.unwrap_or(u32::MAX))
    }

    pub fn allow_shared(&mut self, stub: u64, asked: i32) -> Served {
        let entry = self.entry(stub)?;
        if asked < 0 || self.gpu.allow_shared_bytes(entry.kernel, asked as u32).is_err() {
            let fixed = self.gpu.kernel_info(entry.kernel).static_shared_bytes;
            let most = bytes(self.card.shared_bytes_opt_in.saturating_sub(fixed).into());
            let reason = format!(
                "it asks for {asked} bytes of shared memory, and the {} allows {most}",
                self.card.title
            );
            return Err(Code::INVALID_VALUE
                .because(reason)
                .help("use smaller tiles, or name a larger card with --gpu")
                .into_setback()
                .into());
        }
        self.modules.shared_opt_in.insert(entry.kernel, asked as u32);
        Ok(())
    }

    pub fn occupancy(&mut self, stub: u64, threads: u32, dynamic_shared: u64) -> Served<u32> {
        let entry = self.entry(stub)?;
        if threads > self.most_threads(&entry) {
            return Ok(0);
        }
        Ok(self.resident_blocks(&entry, threads, dynamic_shared.try_into().unwrap_or(u32::MAX)))
    }

    /// How many blocks of a kernel one multiprocessor holds at a time.
    pub(super) fn resident_blocks(&self, entry: &Entry, threads: u32, dynamic_shared: u32) -> u32 {
        let shared = self.gpu.kernel_info(entry.kernel).static_shared_bytes.saturating_add(dynamic_shared);
        self.card.resident_blocks(threads, shared, entry.resources.registers)
    }
}

/// The number in `.target sm_86`.
fn architecture_of(ptx: &str) -> Option<u32> {
    ptx.split_once(".target sm_")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
