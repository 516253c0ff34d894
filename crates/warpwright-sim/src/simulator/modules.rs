//! Loading modules and finding what is in them.

use std::sync::Arc;

use super::{Prepared, Simulator};
use crate::lower::{Loaded, lower};
use crate::memory::CODE_ADDRESS;
use crate::ptx::{self, Space, Symbol, Variable};
use crate::{Buffer, Error, HostMemory, Kernel, MemoryKind, Module, Region};

impl Simulator {
    /// Parses a module and allocates its variables. Several files of PTX in one text are linked.
    pub fn load(&mut self, ptx: &str) -> Result<Module, Error> {
        self.add_module(ptx, None)
    }

    /// Loads another build of `original`'s source, which shares the variables of the same name and size.
    pub fn load_twin(&mut self, ptx: &str, original: Module) -> Result<Module, Error> {
        self.add_module(ptx, Some(original))
    }

    /// The mangled names of a module's entry points.
    pub fn kernel_names(&self, module: Module) -> Vec<String> {
        let entries = self.modules[module.0]
            .syntax
            .functions
            .iter()
            .filter(|function| function.entry && function.defined);
        entries.map(|function| function.name.to_string()).collect()
    }

    /// Gives a function's stack frame on the card, as ptxas reports it, for the kernels prepared from now on.
    pub fn set_frame_bytes(&mut self, module: Module, function: &str, bytes: u32) {
        self.modules[module.0].card_frames.insert(function.into(), bytes);
    }

    /// Prepares an entry point. Asking again gives the same handle.
    pub fn kernel(&mut self, module: Module, name: &str) -> Result<Kernel, Error> {
        let loaded = &self.modules[module.0];
        let entry = loaded
            .syntax
            .functions
            .iter()
            .position(|function| function.entry && function.defined && *function.name == *name);
        let entry = entry.ok_or_else(|| Error::NotFound(name.into()))?;
        if let Some(&kernel) = self.handles.get(&(module.0, entry)) {
            return Ok(kernel);
        }
        let program = Arc::new(lower(loaded, entry)?);
        self.kernels.push(Prepared { program, allowed_shared: None, habits: Default::default() });
        let kernel = Kernel(self.kernels.len() - 1);
        self.handles.insert((module.0, entry), kernel);
        Ok(kernel)
    }

    /// A `__device__`, `__constant__` or `__managed__` variable, by its mangled name.
    pub fn symbol(&self, module: Module, name: &str) -> Result<Buffer, Error> {
        let loaded = &self.modules[module.0];
        let address = loaded
            .syntax
            .variables
            .iter()
            .zip(&loaded.addresses)
            .find_map(|(variable, address)| address.filter(|_| variable.name == name));
        address.and_then(|address| self.buffer_near(address)).ok_or_else(|| Error::NotFound(name.into()))
    }

    /// Moves a variable, with its value, into the caller's memory at `address`, as `__managed__` needs.
    /// Call it before preparing any kernel of the module.
    pub fn map_symbol(
        &mut self,
        module: Module,
        name: &str,
        address: u64,
        memory: HostMemory,
    ) -> Result<(), Error> {
        let old = self.symbol(module, name)?;
        if (memory.bytes as u64) < old.bytes {
            return Err(Error::Invalid(format!("`{name}` needs {} bytes, not {}", old.bytes, memory.bytes)));
        }
        let mut value = vec![0; old.bytes as usize];
        self.peek(old.address, &mut value)?;
        self.map(address, HostMemory { bytes: value.len(), ..memory }, MemoryKind::Managed, 0)?;
        self.poke(address, &value)?;
        let index = self.device.memory.holding(Region::linear(address, old.bytes))?;
        self.device.memory.allocations[index].info.name = old.name;
        let known = self.modules.iter_mut().flat_map(|loaded| &mut loaded.addresses);
        known.filter(|known| **known == Some(old.address)).for_each(|known| *known = Some(address));
        Ok(())
    }

    fn add_module(&mut self, ptx: &str, original: Option<Module>) -> Result<Module, Error> {
        let syntax = ptx::parse(ptx)?;
        let (mut addresses, mut fresh) = (vec![None; syntax.variables.len()], Vec::new());
        for (index, variable) in
            syntax.variables.iter().enumerate().filter(|(_, variable)| !variable.external)
        {
            let kind = match variable.space {
                Space::Global => MemoryKind::Global,
                Space::Constant => MemoryKind::Constant,
                _ => continue,
            };
            // Names such as `$str` are made up by the compiler, and mean something else in each build.
            let twin = original
                .filter(|_| !variable.name.starts_with('$'))
                .and_then(|original| self.symbol(original, &variable.name).ok());
            addresses[index] = Some(match twin.filter(|twin| twin.bytes == variable.bytes) {
                Some(twin) => twin.address,
                None if variable.bytes > self.free_bytes() => {
                    return Err(Error::OutOfMemory { asked: variable.bytes, free: self.free_bytes() });
                }
                None => {
                    fresh.push(index);
                    self.device.memory.allocate(variable.bytes, kind, Some(variable.name.clone()), 0)?
                }
            });
        }
        let code_address = CODE_ADDRESS + ((self.modules.len() as u64) << 24);
        let loaded = Loaded { syntax, addresses, code_address, card_frames: Default::default() };
        for index in fresh {
            self.initialize(
                &loaded,
                &loaded.syntax.variables[index],
                loaded.addresses[index].unwrap_or_default(),
            )?;
        }
        self.modules.push(loaded);
        Ok(Module(self.modules.len() - 1))
    }

    fn initialize(&mut self, loaded: &Loaded, variable: &Variable, address: u64) -> Result<(), Error> {
        let index = self.device.memory.holding(Region::linear(address, variable.bytes))?;
        let area = self.device.memory.change(index);
        (area.states, area.uninitialized) = (Vec::new(), 0);
        area.bytes_mut()[..variable.initial.len()].copy_from_slice(&variable.initial);
        for relocation in &variable.relocations {
            let target = match relocation.target {
                Symbol::Variable(index) => loaded.addresses.get(index).copied().flatten().unwrap_or(0),
                Symbol::Function(index) => loaded.function_address(index),
            };
            let value = u128::from(target.wrapping_add_signed(relocation.addend) >> relocation.shift);
            area.bytes_mut()[relocation.offset..][..relocation.bytes]
                .copy_from_slice(&value.to_le_bytes()[..relocation.bytes]);
        }
        Ok(())
    }
}
