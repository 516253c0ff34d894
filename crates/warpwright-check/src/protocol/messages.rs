//! Every message between the stand-in runtime and the checker.

use super::wire::{Message, Wire, protocol, record};

/// An address in the program.
pub type Address = u64;
/// A `cudaStream_t`.
pub type StreamHandle = u64;
/// A `cudaEvent_t`.
pub type EventHandle = u64;
/// A graph, a node, an executable graph or a pool.
pub type Handle = u64;

/// Work on this stream does not run, but becomes the calling thread's draft of a graph's node.
pub const DRAFT_STREAM: StreamHandle = 3 << 32;

protocol! {
    enums {
        Storage { Device, Managed, Pinned, Array }
        /// In the order of `cudaMemcpyKind`, with one for any other number.
        Direction { HostToHost, HostToDevice, DeviceToHost, DeviceToDevice, Default, Invalid }
        /// In the order of `cudaMemoryType`.
        MemoryType { Unregistered, Host, Device, Managed }
        /// In the order of `cudaLimit`, with one for the rest.
        DeviceLimit { Stack, PrintfBuffer, Heap, Other }
        /// In the order of `cudaResourceType`.
        Resource { Array, Mipmapped, Linear, Pitched }
        /// In the order of `cudaChannelFormatKind`, with one for the rest.
        Channel { Signed, Unsigned, Float, Other }
        /// In the order of `cudaTextureAddressMode`.
        Edge { Wrap, Clamp, Mirror, Border }
        /// What has become of a callback.
        Queued { Waiting, Started, Recorded }
        /// In the order of `cudaMemPoolAttr`, which starts at 1.
        PoolAttribute {
            FollowsEvents, IsOpportunistic, AddsDependencies, ReleaseThreshold, Reserved, MostReserved, Used, MostUsed
        }
        /// In the order of `cudaStreamCaptureMode`.
        CaptureMode { Global, ThreadLocal, Relaxed }
        /// In the order of `cudaStreamCaptureStatus`.
        CaptureState { Off, Active, Invalidated }
        /// In the order of `cudaGraphNodeType`, without the two for semaphores.
        NodeKind { Kernel, Copy, Fill, Host, Child, Empty, Wait, Record, Allocation, Release }
        /// The nodes of a graph, those next to a node, and those that a captured stream's next one follows.
        Relation { Members, Roots, EdgeStarts, EdgeEnds, Dependencies, Dependents, CaptureEnds }
        UpdateResult { Success, ShapeChanged, KindChanged }
        Element { Half, Brain, Single, Double, Byte, Integer }
        /// C = αAB + βC; C = αA + βB; C = A; an exchange of A and C; and four reductions of A's magnitudes.
        Routine { Product, Sum, Copy, Swap, Norm, Total, Largest, Smallest }
    }

    records {
        Nothing {}
        Text { start: Address, bytes: u64 }
        Dimensions { x: u32, y: u32, z: u32 }
        /// A box of memory. Its width is in bytes.
        Extent { width: u64, rows: u64, slices: u64 }
        /// One side of a copy: its first row, the bytes from row to row, the rows in a slice and the offset in a row.
        Side { base: Address, pitch: u64, slice_rows: u64, x: u64 }
        /// Where a copy or a fill goes. A call without `Async` in its name is on stream 0.
        Queue { stream: StreamHandle, is_async: bool }
        Span { start: Address, end: Address }
        Edges { x: Edge, y: Edge, z: Edge }
        Color { red: f32, green: f32, blue: f32, alpha: f32 }
        Variable { address: Address, bytes: u64 }
        /// Of a parameter among a kernel's.
        Place { offset: u64, bytes: u64 }

        /// An array in the program.
        Handles { start: Address, count: u64 }
        CaptureFacts { state: CaptureState, id: u64, graph: Handle }
        /// The object is its event, child graph, closure or buffer.
        NodeFacts { kind: NodeKind, object: Handle, bytes: u64 }
        KernelNodeFacts { stub: Address, grid: Dimensions, block: Dimensions, shared_bytes: u32, room_bytes: u64 }
        TransferFacts { to: Side, from: Side, size: Extent, direction: Direction, value: u32, value_bytes: u32 }
        /// With the new graph's node that differs, if there is one.
        Update { result: UpdateResult, node: Handle }

        /// An operand of cuBLAS, as it is stored. A vector is one row, with its increment for `leading`.
        Matrix {
            /// Its letter in the manual.
            name: u32,
            address: Address,
            element: Element,
            rows: i32,
            columns: i32,
            leading: i32,
            is_vector: bool,
            is_transposed: bool,
            /// The elements from one member of a batch to the next.
            stride: u64,
        }
        /// With a null address, it is `otherwise`.
        Scalar { address: Address, otherwise: f32 }

        Welcome {
            /// The processor time that the host code may use; 0 is no limit.
            host_seconds: u64,
            /// The checker's process, and its descriptor of the file that `Map` maps.
            checker: u32,
            shared_file: i32,
        }

        /// Words that each end in a zero byte, or else a message.
        Compilation { bytes: u64, has_failed: bool }

        Card {
            major: u32,
            minor: u32,
            multiprocessors: u32,
            kilohertz: u32,
            memory: u64,
            bytes_per_second: u64,
            l2_size: u64,
            threads_per_block: u32,
            grid: Dimensions,
            shared_per_block: u32,
            shared_opt_in: u32,
            shared_reserved: u32,
            shared_per_multiprocessor: u32,
            registers: u32,
            threads_per_multiprocessor: u32,
            blocks_per_multiprocessor: u32,
            has_watchdog: bool,
            /// The cards in the machine.
            count: u32,
        }

        KernelFacts {
            shared: u32,
            local: u32,
            max_threads: u32,
            registers: u32,
            architecture: u32,
            max_dynamic_shared: u32,
        }

        /// Starts what the program sends. The request follows, then the function's name, the frames, Python's
        /// stack and the accesses.
        Envelope {
            kind: u64,
            request_bytes: u64,
            api_bytes: u64,
            frames: u64,
            python_bytes: u64,
            accesses: u64,
            thread: u64,
            /// The program's live threads, those of callbacks included.
            threads: u32,
            /// The callback that this thread runs, or 0.
            callback: u64,
            /// This thread's current device.
            ordinal: u32,
        }

        /// Equally spaced accesses to one managed, pinned or registered buffer, from one place in the host code.
        HostAccess {
            /// As given in `NameSite`.
            site: u64,
            callback: u64,
            is_write: bool,
            /// It is atomic or volatile.
            is_strong: bool,
            start: Address,
            width: u64,
            rows: u64,
            pitch: u64,
            /// The access that came first.
            first: Span,
            /// Some of them came after accesses that are listed later.
            is_interleaved: bool,
            /// It repeats a thread's last read, whose value may come from work that another thread ran meanwhile.
            is_echo: bool,
        }

        /// A buffer or the gap between two, and the parts of it where a read or a write could race.
        Window { whole: Span, is_buffer: bool, reads: Span, writes: Span }

        /// What the host code's hooks need to know.
        Watching {
            /// Work is in flight that the host could race with, or learn of from a callback.
            is_on: bool,
            /// It changes whenever a `Window` may have.
            version: u64,
            /// A kernel waits for memory to change.
            kernel_waits: bool,
            shared: Span,
            registered: Span,
        }
    }

    Request as RequestKind {
        /// Answers a command.
        Acknowledge { value: u64 } -> Nothing;
        /// A process's first request. CUDA does not work in one that was forked after its parent had used it.
        Start { process: u32, is_forked_late: bool } -> Welcome;
        End { status: i32 } -> Nothing;
        Signal {
            number: i32,
            address: Address,
            is_write: bool,
            instruction: Address,
            stack_pointer: Address,
            frame_base: Address,
            stack_limit: u64,
        } -> Nothing;

        /// From the stand-in nvcc. The command to run in its place is written to `room`.
        Compile { room: Text } -> Compilation;
        /// The program has called `cuGetExportTable`.
        AskExportTable {} -> Nothing;

        /// From a hook in Python.
        CannotCheck { reason: Text } -> Nothing;
        /// A framework's operator uses every one of these bytes.
        UseOperand { operand: Side, size: Extent } -> Nothing;

        RegisterModule { wrapper: Address } -> u64;
        RegisterKernel { module: u64, stub: Address, name: Text } -> Nothing;
        RegisterVariable { module: u64, shadow: Address, name: Text, is_managed: bool } -> Address;

        /// The PTX within an image, which is given as far as its first zero byte.
        FindPtx { image: Text } -> Text;
        LoadModule { ptx: Text, max_registers: u32 } -> u64;
        UnloadModule { module: u64 } -> Nothing;
        /// As `RegisterKernel`, if the module has the kernel.
        FindKernel { module: u64, stub: Address, name: Text } -> Nothing;
        FindGlobal { module: u64, name: Text } -> Variable;
        /// Writes a `Place` for each to `room`, and answers their number.
        ListParameters { stub: Address, room: Text } -> u64;
        /// The buffer that holds an address, or one at 0.
        FindBuffer { address: Address } -> Variable;

        /// Gives the backtrace of this request a number, for `HostAccess`.
        NameSite { site: u64 } -> Nothing;
        Watch { address: Address } -> Window;
        /// Hands over the accesses so far, and lets waiting kernels look again.
        Advance {} -> Nothing;
        CallbackEnded { callback: u64 } -> Nothing;
        /// The host has seen something that this callback did.
        HeardFrom { callback: u64 } -> Nothing;

        /// A call that the runtime answers itself, and that works after a kernel has died.
        Ping {} -> Nothing;
        /// A call that does nothing, and fails after a kernel has died.
        Status {} -> Nothing;
        Refuse { code: u32, reason: Text } -> Nothing;
        Unsupported {} -> Nothing;
        Reset {} -> Nothing;
        /// Writes the card's name to `name`, unless that is null.
        DescribeCard { device: i32, name: Address } -> Card;
        SetLimit { limit: DeviceLimit, value: u64 } -> Nothing;
        GetLimit { limit: DeviceLimit } -> u64;

        Allocate { storage: Storage, bytes: u64 } -> Address;
        /// A null pool is the present one of the stream's device.
        AllocateAsync { bytes: u64, stream: StreamHandle, pool: Handle } -> Address;
        Free { storage: Storage, address: Address } -> Nothing;
        FreeAsync { address: Address, stream: StreamHandle } -> Nothing;
        FreeMemory {} -> u64;
        Register { address: Address, bytes: u64 } -> Nothing;
        Unregister { address: Address } -> Nothing;
        DevicePointer { address: Address } -> Address;
        TypeOfMemory { address: Address } -> MemoryType;
        FindVariable { shadow: Address } -> Variable;
        /// Advice on where managed memory should live. A prefetch takes its place in a stream.
        Advise { address: Address, bytes: u64, queue: Queue } -> Nothing;
        CopyMemory { to: Side, from: Side, size: Extent, direction: Direction, queue: Queue } -> Nothing;
        /// The value has one byte, unless `value_bytes` is 2 or 4.
        FillMemory { to: Side, size: Extent, value: i32, queue: Queue, value_bytes: u32 } -> Nothing;

        CreateTexture {
            resource: Resource,
            address: Address,
            width: u64,
            height: u64,
            depth: u64,
            pitch: u64,
            channel: Channel,
            channel_bytes: u32,
            channels: u32,
            edges: Edges,
            is_linear: bool,
            reads_normalized: bool,
            has_normalized_coordinates: bool,
            border: Color,
        } -> u64;
        DestroyTexture { handle: u64 } -> Nothing;

        LaunchKernel {
            stub: Address,
            grid: Dimensions,
            block: Dimensions,
            shared_bytes: u64,
            stream: StreamHandle,
            /// A pointer to each argument.
            arguments: Address,
            is_cooperative: bool,
            is_programmatic: bool,
        } -> Nothing;
        DescribeKernel { stub: Address } -> KernelFacts;
        AllowShared { stub: Address, bytes: i32 } -> Nothing;
        Occupancy { stub: Address, threads: i32, shared_bytes: u64 } -> u32;

        CreateStream { is_blocking: bool } -> StreamHandle;
        DestroyStream { stream: StreamHandle } -> Nothing;
        IsBlocking { stream: StreamHandle } -> bool;
        CreateEvent { has_timing: bool } -> EventHandle;
        DestroyEvent { event: EventHandle } -> Nothing;
        /// An external record or wait is a node of the graph that is being captured, and not one of its edges.
        RecordEvent { event: EventHandle, stream: StreamHandle, is_external: bool } -> Nothing;
        StreamWaitEvent { stream: StreamHandle, event: EventHandle, is_external: bool } -> Nothing;
        /// A callback that takes the stream's status cannot be captured.
        QueueCallback { stream: StreamHandle, closure: Address, takes_status: bool } -> Queued;
        SynchronizeDevice {} -> Nothing;
        SynchronizeStream { stream: StreamHandle } -> Nothing;
        SynchronizeEvent { event: EventHandle } -> Nothing;
        QueryStream { stream: StreamHandle } -> Nothing;
        QueryEvent { event: EventHandle } -> Nothing;
        ElapsedMilliseconds { start: EventHandle, end: EventHandle } -> f32;

        CardOfStream { stream: StreamHandle } -> u32;
        CardOfMemory { address: Address } -> u32;
        SetPeerAccess { peer: i32, is_enabled: bool } -> Nothing;

        CreatePool { device: i32, storage: Storage } -> Handle;
        DestroyPool { pool: Handle } -> Nothing;
        PoolOfCard { device: i32, is_default: bool } -> Handle;
        ChoosePool { device: i32, pool: Handle } -> Nothing;
        GetPoolAttribute { pool: Handle, attribute: PoolAttribute } -> u64;
        SetPoolAttribute { pool: Handle, attribute: PoolAttribute, value: u64 } -> Nothing;
        IsPoolOpen { pool: Handle, device: i32 } -> bool;
        SetPoolOpen { pool: Handle, device: i32, is_open: bool } -> Nothing;

        /// A null graph asks for a new one.
        BeginCapture { stream: StreamHandle, mode: CaptureMode, graph: Handle, after: Handles } -> Nothing;
        EndCapture { stream: StreamHandle } -> Handle;
        DescribeCapture { stream: StreamHandle } -> CaptureFacts;
        SetCaptureEnds { stream: StreamHandle, nodes: Handles, replaces: bool } -> Nothing;
        ExchangeCaptureMode { mode: CaptureMode } -> CaptureMode;
        CreateGraph {} -> Handle;
        CloneGraph { graph: Handle } -> Handle;
        DestroyGraph { graph: Handle } -> Nothing;
        /// A node is first drafted, by one of these two or by work on `DRAFT_STREAM`, and then added or set.
        DraftEmpty {} -> Nothing;
        DraftChild { graph: Handle } -> Nothing;
        AddNode { graph: Handle, after: Handles } -> Handle;
        /// With a null executable, the node changes in its graph.
        SetNode { executable: Handle, node: Handle } -> Nothing;
        DestroyNode { node: Handle } -> Nothing;
        ChangeEdges { graph: Handle, starts: Handles, ends: Handles, adds: bool } -> Nothing;
        /// Writes as many as fit, and nulls after them. The answer is how many there are.
        ListNodes { relation: Relation, of: Handle, room: Handles } -> u64;
        DescribeNode { node: Handle } -> NodeFacts;
        /// Unless it is null, the room gets a pointer to each argument, and then the arguments.
        DescribeKernelNode { node: Handle, room: Address } -> KernelNodeFacts;
        DescribeTransferNode { node: Handle } -> TransferFacts;
        FindInClone { node: Handle, clone: Handle } -> Handle;
        Instantiate { graph: Handle, flags: u64 } -> Handle;
        ExecutableFlags { executable: Handle } -> u64;
        UpdateExecutable { executable: Handle, graph: Handle } -> Update;
        EnableNode { executable: Handle, node: Handle, is_enabled: bool } -> Nothing;
        IsNodeEnabled { executable: Handle, node: Handle } -> bool;
        LaunchGraph { executable: Handle, stream: StreamHandle } -> Nothing;
        DestroyExecutable { executable: Handle } -> Nothing;

        CallBlas {
            routine: Routine,
            a: Matrix,
            b: Matrix,
            c: Matrix,
            alpha: Scalar,
            beta: Scalar,
            scalars: Element,
            batches: i32,
            /// Each matrix's address is that of an array of pointers.
            is_indirect: bool,
            has_device_scalars: bool,
            /// C is one value in the host's memory, which the call waits for.
            returns_to_host: bool,
            stream: StreamHandle,
            /// The device of cuBLAS's handle.
            ordinal: u32,
        } -> Nothing;
    }

    Command as CommandKind {
        /// Ends a request. Its answer follows. If it is pending, nothing was done, and the program asks again.
        Reply { status: u32, is_pending: bool, answer_bytes: u64, watching: Watching } -> Nothing;
        /// The bytes follow the acknowledgement.
        Read { start: Address, bytes: u64 } -> Nothing;
        /// The bytes follow the acknowledgement.
        Write { start: Address, bytes: u64 } -> Nothing;
        /// As `Write`, but with the bits to flip. A byte with none is left alone, since a thread may be using it.
        Flip { start: Address, bytes: u64 } -> Nothing;
        /// Maps part of the shared file. The answer is whether the address was free.
        Map { start: Address, bytes: u64, offset: u64 } -> bool;
        /// The size of the block from `malloc` or `new` that starts at an address, or 0 if none is on record.
        HeapBlockSize { start: Address } -> u64;

        /// This one and those below are not acknowledged.
        Unmap { start: Address, bytes: u64 } -> Nothing;
        /// The text follows. It goes through the program's own `stdout`, to keep its place among the host's.
        Print { bytes: u64 } -> Nothing;
        StartCallback { closure: Address, callback: u64, status: u32 } -> Nothing;
        Quit {} -> Nothing;
    }
}

impl From<()> for Nothing {
    fn from((): ()) -> Self {
        Nothing {}
    }
}

impl From<std::ops::Range<u64>> for Span {
    fn from(range: std::ops::Range<u64>) -> Self {
        Span { start: range.start, end: range.end }
    }
}

impl From<[u32; 3]> for Dimensions {
    fn from([x, y, z]: [u32; 3]) -> Self {
        Dimensions { x, y, z }
    }
}

impl From<Dimensions> for [u32; 3] {
    fn from(Dimensions { x, y, z }: Dimensions) -> Self {
        [x, y, z]
    }
}
