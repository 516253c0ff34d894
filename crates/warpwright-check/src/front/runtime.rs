//! The runtime API's requests, each as a call on the device.

use super::{crash, driver, graphs, python, toolkit};
use crate::build::Optimized;
use crate::device::{Device, Served};
use crate::host::read_ptx;
use crate::protocol::{Code, Message, Refuse, Request, Wire};

/// Matches requests to their handlers. The compiler checks that each gives the answer that its request declares.
macro_rules! handle {
    ($request:expr, $($name:ident($fields:pat) => $handler:expr,)* _ => $otherwise:expr $(,)?) => {
        match $request {
            $(Request::$name($fields) => Ok($crate::front::runtime::words_of_answer::<$crate::protocol::$name>($handler)),)*
            _ => $otherwise,
        }
    };
}

pub(super) use handle;

pub(super) fn words_of_answer<M: Message>(answer: impl Into<M::Answer>) -> Vec<u64> {
    let mut words = Vec::new();
    answer.into().put(&mut words);
    words
}

/// Serves the requests that work whatever state the device is in, and passes on the rest.
pub fn answer(device: &mut Device, request: Request) -> Served<Vec<u64>> {
    handle! { request,
        Start(start) => device.welcome(start.is_forked_late),
        End(end) => device.shut_down(end.status)?,
        Signal(signal) => crash::report_signal(device, signal)?,

        Compile(compile) => toolkit::compile(device, compile.room)?,
        AskExportTable(_) => driver::refuse_export_table(device),
        CannotCheck(gap) => python::note_unchecked(device, gap.reason)?,
        UseOperand(used) => device.check_operand(used)?,

        RegisterModule(module) => register_module(device, module.wrapper)?,
        RegisterKernel(kernel) => {
            let name = device.process.read_text(kernel.name)?;
            device.register_kernel(kernel.module, kernel.stub, name)
        },
        RegisterVariable(variable) => {
            let name = device.process.read_text(variable.name)?;
            device.register_variable(variable.module, variable.shadow, &name, variable.is_managed)?
        },

        NameSite(name) => device.name_site(name.site),
        Watch(watch) => device.window_at(watch.address),
        Advance(_) => device.advance()?,
        CallbackEnded(ended) => device.end_callback(ended.callback)?,
        HeardFrom(heard) => device.hear_from(heard.callback),

        Ping(_) => device.check_not_forked()?,
        Unsupported(_) => stop_at_call(device)?,
        Reset(_) => device.reset()?,
        DescribeCard(card) => device.describe_card(card.device, card.name)?,
        _ => device.call(|device| answer_call(device, request)),
    }
}

fn answer_call(device: &mut Device, request: Request) -> Served<Vec<u64>> {
    handle! { request,
        Status(_) => (),
        Refuse(refuse) => refuse_call(device, refuse)?,
        SetLimit(set) => device.set_limit(set.limit, set.value)?,
        GetLimit(get) => device.limit(get.limit),

        Allocate(allocate) => device.allocate(allocate.storage, allocate.bytes)?,
        AllocateAsync(allocate) => device.allocate_on_stream(allocate.bytes, allocate.stream, allocate.pool)?,
        Free(free) => device.free(free.storage, free.address)?,
        FreeAsync(free) => device.free_on_stream(free.address, free.stream)?,
        FreeMemory(_) => device.free_bytes(device.caller.ordinal),
        Register(register) => device.register(register.address, register.bytes)?,
        Unregister(unregister) => device.unregister(unregister.address)?,
        DevicePointer(pointer) => device.device_pointer(pointer.address)?,
        TypeOfMemory(pointer) => device.memory_type(pointer.address),
        FindVariable(find) => device.variable(find.shadow)?,
        Advise(advice) => device.advise(advice)?,
        CopyMemory(copy) => device.copy(copy)?,
        FillMemory(fill) => device.fill(fill)?,

        FindPtx(find) => driver::find_ptx(device, find.image)?,
        LoadModule(load) => {
            let ptx = device.process.read_text(load.ptx)?;
            device.load_at_run_time(&ptx, load.max_registers)?
        },
        UnloadModule(unload) => device.unload_module(unload.module)?,
        FindKernel(find) => {
            let name = device.process.read_text(find.name)?;
            device.find_kernel(find.module, find.stub, name)?
        },
        FindGlobal(find) => {
            let name = device.process.read_text(find.name)?;
            device.find_global(find.module, &name)?
        },
        ListParameters(list) => driver::list_parameters(device, list.stub, list.room)?,
        FindBuffer(find) => device.buffer_around(find.address),

        CreateTexture(texture) => device.create_texture(texture)?,
        DestroyTexture(texture) => device.destroy_texture(texture.handle)?,

        LaunchKernel(launch) => device.launch(launch)?,
        DescribeKernel(kernel) => device.describe_kernel(kernel.stub)?,
        AllowShared(allow) => device.allow_shared(allow.stub, allow.bytes)?,
        Occupancy(asked) => device.occupancy(asked.stub, asked.threads as u32, asked.shared_bytes)?,

        CreateStream(create) => device.create_stream(create.is_blocking),
        DestroyStream(destroy) => device.destroy_stream(destroy.stream)?,
        IsBlocking(asked) => device.lane(asked.stream)?.is_blocking,
        CreateEvent(create) => device.create_event(create.has_timing),
        DestroyEvent(destroy) => device.events.destroy(destroy.event)?,
        RecordEvent(record) => device.record_event(record.event, record.stream, record.is_external)?,
        StreamWaitEvent(wait) => device.wait_event(wait.stream, wait.event, wait.is_external)?,
        QueueCallback(callback) => device.queue_callback(callback)?,
        SynchronizeDevice(_) => device.synchronize_device()?,
        SynchronizeStream(wait) => device.wait_for_stream(wait.stream)?,
        SynchronizeEvent(wait) => device.synchronize_event(wait.event)?,
        QueryStream(query) => device.query_stream(query.stream)?,
        QueryEvent(query) => device.query_event(query.event)?,
        ElapsedMilliseconds(between) => device.elapsed_milliseconds(between.start, between.end)?,

        CardOfStream(asked) => device.lane(asked.stream)?.ordinal as u32,
        CardOfMemory(asked) => device.card_of_memory(asked.address) as u32,
        SetPeerAccess(set) => device.set_peer_access(set.peer, set.is_enabled)?,

        CreatePool(create) => device.ordinal(create.device).map(|ordinal| device.pools.create(ordinal, create.storage))?,
        DestroyPool(destroy) => device.pools.destroy(destroy.pool)?,
        PoolOfCard(asked) => device.pools.of_card(device.ordinal(asked.device)?, asked.is_default),
        ChoosePool(choose) => device.pools.choose(device.ordinal(choose.device)?, choose.pool)?,
        GetPoolAttribute(get) => device.pools.attribute(get.pool, get.attribute)?,
        SetPoolAttribute(set) => device.pools.set_attribute(set.pool, set.attribute, set.value)?,
        IsPoolOpen(asked) => device.pools.is_open(asked.pool, device.ordinal(asked.device)?)?,
        SetPoolOpen(set) => device.pools.set_open(set.pool, device.ordinal(set.device)?, set.is_open)?,

        CallBlas(call) => device.call_blas(call)?,
        _ => graphs::answer(device, request),
    }
}

fn register_module(device: &mut Device, wrapper: u64) -> Served<u64> {
    let Some(ptx) = read_ptx(&mut device.process, wrapper)? else {
        let message = "the program has kernels that were compiled outside the checker".into();
        return Err(device.stop(message, Some(toolkit::BUILD_AGAIN)));
    };
    let section = device.reporter.symbols.images.take_section(wrapper, Optimized::SECTION);
    device.add_optimized(Optimized::from_section(&section));
    device.load_module(&ptx)
}

fn stop_at_call(device: &Device) -> Served {
    Err(device.unsupported(&format!("`{}`", device.reporter.api(device.caller.tag))))
}

fn refuse_call(device: &mut Device, Refuse { code, reason }: Refuse) -> Served {
    Err(Code(code).because(device.process.read_text(reason)?).into())
}
