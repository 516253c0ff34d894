//! One launch, on buffers of the checker's own process.

use warpwright_sim::Kernel;

use super::{Device, Served};
use crate::kernel::{Argument, Launch};
use crate::protocol::{Dimensions, LaunchKernel, Storage};

/// The kernel has no host stub, so any number will do.
const STUB: u64 = 0;

impl Device<'_> {
    /// The buffers get the kernel's results. What it printed stays in the simulator.
    pub fn launch_alone(&mut self, ptx: &str, entry: &str, launch: &mut Launch) -> Served {
        let module = self.load_module(ptx)?;
        self.register_kernel(module, STUB, entry.to_owned());
        let addresses: Vec<_> =
            (0..launch.buffers.len()).map(|index| self.upload(launch, index)).collect::<Served<_>>()?;

        self.caller.tag = self.reporter.tag_line("the launch", launch.caller.clone());
        let [grid, block] = [launch.grid, launch.block].map(Dimensions::from);
        let asked = LaunchKernel {
            stub: STUB,
            grid,
            block,
            shared_bytes: launch.shared_bytes,
            stream: 0,
            arguments: 0,
            is_cooperative: false,
            is_programmatic: false,
        };
        self.launch_with(asked, |device, kernel| Ok(device.lay_out(kernel, &launch.arguments, &addresses)))?;
        self.abandon_waiting_kernels()?;
        for (buffer, address) in
            launch.buffers.iter_mut().zip(addresses).filter(|(buffer, _)| !buffer.is_empty())
        {
            self.gpu.peek(address, buffer).map_err(|error| self.failure_from(error))?;
        }
        Ok(())
    }

    fn upload(&mut self, launch: &Launch, index: usize) -> Served<u64> {
        let points_to_it =
            |argument: &Argument| matches!(*argument, Argument::Pointer { buffer, .. } if buffer == index);
        let position = launch.arguments.iter().position(points_to_it).unwrap_or_default();
        self.caller.tag = self.reporter.tag_buffer(format!("array `args[{position}]`"));
        let bytes = &launch.buffers[index];
        self.need_memory(bytes.len() as u64)?;
        let address = self.allocate(Storage::Device, bytes.len() as u64)?;
        if !bytes.is_empty() {
            self.gpu.poke(address, bytes).map_err(|error| self.failure_from(error))?;
        }
        Ok(address)
    }

    fn lay_out(&self, kernel: Kernel, arguments: &[Argument], addresses: &[u64]) -> Vec<u8> {
        let info = self.gpu.kernel_info(kernel);
        let mut block = vec![0; info.parameter_bytes];
        for (parameter, argument) in info.parameters.iter().zip(arguments) {
            let place = &mut block[parameter.offset..][..parameter.bytes];
            match *argument {
                Argument::Value(ref bytes) => place.copy_from_slice(bytes),
                Argument::Pointer { buffer, offset } => {
                    place.copy_from_slice(&addresses[buffer].wrapping_add(offset).to_ne_bytes());
                }
            }
        }
        block
    }
}
