//! The kernels and variables that the program registers before `main`.

use std::collections::{BTreeMap, HashMap};

use warpwright_sim::{Buffer, Kernel, Module};

use super::failure::Code;
use super::{Served, Session};
use crate::build::Resources;
use crate::host::read_ptx;
use crate::report::wording::{bytes, plain_name};

#[derive(Default)]
pub struct Modules {
    /// A module's handle in the program is its index.
    modules: Vec<Module>,
    /// By the address of its host stub.
    kernels: HashMap<u64, (Module, String)>,
    /// By the address of its shadow on the host.
    variables: BTreeMap<u64, Buffer>,
    pub managed_variables: Vec<u64>,
    /// The optimised builds that have been loaded, by their index in the program.
    twins: HashMap<usize, Option<Module>>,
    /// The dynamic shared memory that kernels have opted in to.
    pub shared_opt_in: HashMap<Kernel, u32>,
}

/// A kernel that the program has named.
pub struct Entry {
    pub kernel: Kernel,
    /// For people.
    pub name: String,
    pub resources: Resources,
    module: Module,
    /// The index of its optimised build.
    optimized: Option<usize>,
}

impl Modules {
    /// The device variable whose host shadow holds an address.
    pub fn variable_around(&self, address: u64) -> Option<&Buffer> {
        let (shadow, buffer) = self.variables.range(..=address).next_back()?;
        (address - shadow < buffer.bytes).then_some(buffer)
    }
}

impl Session<'_> {
    pub(super) fn register_module(&mut self, fatbin: u64) -> Served {
        let ptx = read_ptx(&mut self.process, fatbin)?;
        let ptx = ptx.ok_or_else(|| self.unsupported("kernels that were compiled beforehand", None))?;
        let module = self.gpu.load(&ptx).map_err(|error| self.failure_from(error))?;
        self.modules.modules.push(module);
        Ok(self.modules.modules.len() as u64 - 1)
    }

    pub(super) fn register_kernel(&mut self, module: u64, stub: u64, [name, length]: [u64; 2]) -> Served {
        let name = self.process.read_text(name, length)?;
        self.modules.kernels.insert(stub, (self.modules.modules[module as usize], name));
        Ok(0)
    }

    /// Returns the variable's address.
    pub(super) fn register_variable(
        &mut self,
        module: u64,
        shadow: u64,
        [name, length]: [u64; 2],
        managed: bool,
    ) -> Served {
        let (module, name) = (self.modules.modules[module as usize], self.process.read_text(name, length)?);
        // nvcc registers variables that it has dropped from the PTX.
        let Ok(buffer) = self.gpu.symbol(module, &name) else { return Ok(0) };
        if !managed {
            self.modules.variables.insert(shadow, buffer);
            return Ok(0);
        }
        let (address, mapping) = self.share(buffer.bytes)?;
        // SAFETY: a variable's mapping is never removed, and the simulator is dropped first.
        let memory = unsafe { mapping.lend() };
        self.memory.mappings.insert(address, mapping);
        self.modules.managed_variables.push(address);
        self.gpu.map_symbol(module, &name, address, memory).map_err(|error| self.failure_from(error))?;
        Ok(address)
    }

    pub(super) fn variable(&self, shadow: u64) -> Served<Buffer> {
        let managed =
            || self.live_buffer_at(shadow).filter(|_| self.modules.managed_variables.contains(&shadow));
        self.modules.variables.get(&shadow).cloned().or_else(managed).ok_or_else(|| {
            let refusal = Code::INVALID_SYMBOL.because("the symbol is not a __device__ or __constant__ variable");
            refusal.help("pass the variable itself: not its name in quotes, its address or a pointer from cudaMalloc").into()
        })
    }

    /// The module and the mangled name of the kernel with this host stub.
    pub(super) fn registered_kernel(&self, stub: u64) -> Served<(Module, String)> {
        let known = self.modules.kernels.get(&stub).cloned();
        Ok(known.ok_or(Code::INVALID_HANDLE.because("the function is not a __global__ one"))?)
    }

    /// The index of a kernel's optimised build, and what it needs there.
    pub(super) fn resources_of(&self, mangled: &str) -> (Option<usize>, Resources) {
        let builds = &self.program.optimized;
        let optimized = builds.iter().position(|build| build.kernels.contains_key(mangled));
        let mut resources = optimized.map(|index| builds[index].kernels[mangled]).unwrap_or_default();
        resources.registers = resources.registers.min(self.card.registers_per_thread);
        (optimized, resources)
    }

    pub(super) fn entry(&mut self, stub: u64) -> Served<Entry> {
        let (module, mangled) = self.registered_kernel(stub)?;
        let kernel = self.gpu.kernel(module, &mangled).map_err(|error| self.failure_from(error))?;
        let (optimized, resources) = self.resources_of(&mangled);
        Ok(Entry { kernel, name: plain_name(&mangled), resources, module, optimized })
    }

    /// The same kernel as an ordinary build has it.
    pub(super) fn optimized_twin(&mut self, entry: &Entry) -> Option<Kernel> {
        let index = entry.optimized?;
        let load = || self.gpu.load_twin(&self.program.optimized[index].ptx, entry.module).ok();
        let module = (*self.modules.twins.entry(index).or_insert_with(load))?;
        let mangled = self.gpu.kernel_info(entry.kernel).name.clone();
        let twin = self.gpu.kernel(module, &mangled).ok()?;
        if let Some(&bytes) = self.modules.shared_opt_in.get(&entry.kernel) {
            self.gpu.allow_shared_bytes(twin, bytes).ok()?;
        }
        Some(twin)
    }

    pub(super) fn describe_kernel(&mut self, stub: u64, result: u64) -> Served {
        let entry = self.entry(stub)?;
        let shared = self.gpu.kernel_info(entry.kernel).static_shared_bytes;
        let opt_in = self.modules.shared_opt_in.get(&entry.kernel).copied();
        let facts = [
            shared,
            entry.resources.stack_bytes,
            self.most_threads(&entry),
            entry.resources.registers,
            self.program.architecture,
            opt_in.unwrap_or(self.card.shared_bytes.saturating_sub(shared)),
        ];
        self.process.write_words(result, &facts.map(u64::from))?;
        Ok(0)
    }

    /// The largest block that the card accepts for a kernel.
    pub(super) fn most_threads(&self, entry: &Entry) -> u32 {
        let fits =
            |&threads: &u32| self.card.admit([1; 3], [threads, 1, 1], entry.resources.registers).is_ok();
        let by_card = (32..=self.card.max_threads).rev().step_by(32).find(fits).unwrap_or(32);
        by_card.min(self.gpu.kernel_info(entry.kernel).max_threads.unwrap_or(u32::MAX))
    }

    pub(super) fn allow_shared(&mut self, stub: u64, asked: i32) -> Served {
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
                .into());
        }
        self.modules.shared_opt_in.insert(entry.kernel, asked as u32);
        Ok(0)
    }

    pub(super) fn occupancy(&mut self, stub: u64, threads: u32, dynamic_shared: u64) -> Served {
        let entry = self.entry(stub)?;
        if threads > self.most_threads(&entry) {
            return Ok(0);
        }
        Ok(self.resident_blocks(&entry, threads, dynamic_shared.try_into().unwrap_or(u32::MAX)).into())
    }

    /// How many blocks of a kernel one multiprocessor holds at a time.
    pub(super) fn resident_blocks(&self, entry: &Entry, threads: u32, dynamic_shared: u32) -> u32 {
        let shared = self.gpu.kernel_info(entry.kernel).static_shared_bytes.saturating_add(dynamic_shared);
        self.card.resident_blocks(threads, shared, entry.resources.registers)
    }
}
