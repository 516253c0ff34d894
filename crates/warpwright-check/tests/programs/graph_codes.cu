// Prints what the runtime answers about captures, graphs and pools. graph_codes.txt is its output on an H200.
#include <cstdio>
#include <cstdlib>
#include <thread>

#define SHOW(...) std::printf("%s: %s\n", #__VA_ARGS__, name((__VA_ARGS__)))
#define VALUE(...) std::printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))
#define DURING(...) during(#__VA_ARGS__, [] { return __VA_ARGS__; })

static const char* name(cudaError_t error) {
    cudaGetLastError();
    return cudaGetErrorName(error);
}

__global__ void add(int* to, int value) { to[threadIdx.x] += value; }
__global__ void negate(int* to, int) { to[threadIdx.x] *= -1; }
static void CUDART_CB nothing(void*) {}
static void CUDART_CB oldCallback(cudaStream_t, cudaError_t, void*) {}

static cudaStream_t origin, blocking, loose, other;
static cudaEvent_t inside, before, unused;
static cudaGraph_t graph;
static cudaGraphExec_t exec, ready;
static cudaStreamCaptureStatus status;
static int *data, *pinned, *managed, *pooled, pageable[1024];
static void *spare, *sparePinned, *fresh;
static size_t size;
static float milliseconds;

static cudaError_t launch(cudaStream_t stream, int threads = 4) {
    add<<<1, threads, 0, stream>>>(data, 1);
    return cudaGetLastError();
}

template <typename Call>
static cudaError_t onThread(Call call) {
    cudaError_t error;
    std::thread([&] { error = call(); }).join();
    return error;
}

// The call's answer, and then that of the capture's end, for four ways to capture.
static void during(const char* text, cudaError_t (*call)()) {
    std::printf("%s:", text);
    for (int way = 0; way < 4; ++way) {
        const cudaStreamCaptureMode modes[] = {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeGlobal,
                                               cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed};
        cudaStreamCreateWithFlags(&origin, way == 0 ? cudaStreamDefault : cudaStreamNonBlocking);
        cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
        cudaMalloc(&spare, 16);
        cudaMallocHost(&sparePinned, 16);
        cudaMallocAsync(&pooled, 16, other);
        cudaEventRecord(before, other);
        cudaDeviceSynchronize();
        cudaStreamBeginCapture(origin, modes[way]);
        launch(origin);
        cudaEventRecord(inside, origin);
        const cudaError_t answer = call();
        std::printf(" %d/%d", answer, cudaStreamEndCapture(origin, &graph));
        cudaStreamIsCapturing(other, &status);
        if (status != cudaStreamCaptureStatusNone) std::printf("+%d", cudaStreamEndCapture(other, &graph));
        cudaGetLastError();
    }
    std::puts("");
}

static void calls() {
    DURING(cudaMalloc(&fresh, 16));
    DURING(cudaMallocHost(&fresh, 16));
    DURING(cudaMallocManaged(&fresh, 16));
    DURING(cudaFree(spare));
    DURING(cudaFree(nullptr));
    DURING(cudaFree(pooled));
    DURING(cudaFreeHost(sparePinned));
    DURING(cudaHostRegister(std::malloc(1 << 20), 4096, 0));
    DURING(cudaMemGetInfo(&size, &size));
    DURING(cudaMallocAsync(&fresh, 16, origin));
    DURING(cudaMallocAsync(&fresh, 16, other));
    DURING(cudaFreeAsync(pooled, origin));
    DURING(cudaFreeAsync(pooled, other));
    DURING(cudaDeviceSynchronize());
    DURING(cudaStreamSynchronize(origin));
    DURING(cudaStreamSynchronize(other));
    DURING(cudaStreamSynchronize(0));
    DURING(cudaStreamQuery(origin));
    DURING(cudaStreamQuery(other));
    DURING(cudaEventSynchronize(inside));
    DURING(cudaEventSynchronize(before));
    DURING(cudaEventQuery(inside));
    DURING(cudaEventQuery(before));
    DURING(cudaEventElapsedTime(&milliseconds, before, inside));
    DURING(cudaEventElapsedTime(&milliseconds, before, before));
    DURING(cudaMemcpy(data + 8, pageable, 4, cudaMemcpyHostToDevice));
    DURING(cudaMemcpy(pageable, data + 8, 4, cudaMemcpyDeviceToHost));
    DURING(cudaMemset(data + 8, 0, 4));
    DURING(cudaMemcpyAsync(data, pageable, 4, cudaMemcpyHostToDevice, origin));
    DURING(cudaMemcpyAsync(pageable, data, 4, cudaMemcpyDeviceToHost, origin));
    DURING(cudaMemcpyAsync(pageable, pinned, 4, cudaMemcpyHostToHost, origin));
    DURING(cudaMemcpyAsync(pageable, data + 8, 4, cudaMemcpyDeviceToHost, other));
    DURING(cudaMemcpyAsync(data, pinned, 1 << 30, cudaMemcpyHostToDevice, origin));
    DURING(cudaMemPrefetchAsync(managed, 4, {cudaMemLocationTypeDevice, 0}, 0, origin));
    DURING(launch(0));
    DURING(launch(blocking));
    DURING(launch(origin, 2048));
    DURING(cudaEventRecord(before, 0));
    DURING(cudaStreamIsCapturing(0, &status));
    DURING(cudaLaunchHostFunc(origin, nothing, nullptr));
    DURING(cudaStreamAddCallback(origin, oldCallback, nullptr, 0));
    DURING(cudaGraphLaunch(ready, origin));
    DURING(cudaGraphLaunch(ready, other));
    DURING(cudaStreamWaitEvent(origin, before));
    DURING(cudaStreamWaitEvent(origin, unused));
    DURING(cudaStreamWaitEvent(origin, before, cudaEventWaitExternal));
    DURING(cudaStreamWaitEvent(other, inside));
    DURING(cudaStreamWaitEvent(0, inside));
    DURING(cudaStreamWaitEvent(other, inside), launch(other));
    DURING(cudaStreamWaitEvent(other, inside), cudaStreamEndCapture(other, &graph));
    DURING(cudaStreamBeginCapture(other, cudaStreamCaptureModeRelaxed), cudaStreamWaitEvent(other, inside));
    DURING(cudaStreamBeginCapture(origin, cudaStreamCaptureModeRelaxed));
    DURING(cudaStreamSynchronize(origin), launch(origin));
    DURING(cudaStreamSynchronize(origin), cudaEventRecord(inside, origin));
    DURING(cudaStreamSynchronize(origin), cudaMalloc(&fresh, 16));
    DURING(onThread([] { return cudaMalloc(&fresh, 16); }));
    DURING(onThread([] { return cudaDeviceSynchronize(); }));
    DURING(onThread([] { return launch(origin); }));
    DURING(onThread([] { return cudaStreamEndCapture(origin, &graph); }));
    DURING(onThread([] {
        cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
        cudaThreadExchangeStreamCaptureMode(&mode);
        const cudaError_t error = cudaMalloc(&fresh, 16);
        cudaThreadExchangeStreamCaptureMode(&mode);
        return error;
    }));
    SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    SHOW(cudaStreamEndCapture(loose, &graph));
    SHOW(cudaEventRecordWithFlags(before, loose, cudaEventRecordExternal));
    SHOW(cudaStreamWaitEvent(loose, before, cudaEventWaitExternal));
    SHOW(cudaEventQuery(inside));
    SHOW(cudaEventSynchronize(inside));
    SHOW(cudaEventElapsedTime(&milliseconds, inside, inside));
    SHOW(cudaStreamWaitEvent(loose, inside));
    cudaStreamBeginCapture(loose, cudaStreamCaptureModeGlobal);
    SHOW(cudaStreamWaitEvent(loose, inside));
    SHOW(cudaStreamEndCapture(loose, &graph));
}

static cudaGraph_t capture(void (*work)()) {
    cudaGraph_t captured;
    cudaStreamBeginCapture(loose, cudaStreamCaptureModeGlobal);
    work();
    cudaStreamEndCapture(loose, &captured);
    return captured;
}

static int resultOf(cudaGraphExec_t launched) {
    cudaMemsetAsync(data, 0, 16, loose);
    cudaGraphLaunch(launched, loose);
    cudaMemcpyAsync(pinned, data, 4, cudaMemcpyDeviceToHost, loose);
    cudaStreamSynchronize(loose);
    return *pinned;
}

static void nodes() {
    cudaGraphNode_t first, second, empty, found, list[4];
    cudaGraph_t clone, parent;
    cudaGraphExec_t outer;
    cudaGraphNodeType type;
    int value = 5;
    void* arguments[] = {&data, &value};
    cudaKernelNodeParams kernel = {(void*)add, 1, 2048, 0, arguments}, read;
    cudaMemsetParams fill = {data, 0, 0x01020304, 3, 4, 1}, fillRead;
    SHOW(cudaGraphCreate(&graph, 1));
    SHOW(cudaGraphCreate(&graph, 0));
    SHOW(cudaGraphAddKernelNode(&second, graph, nullptr, 0, &kernel));
    SHOW(cudaGraphAddMemsetNode(&first, graph, nullptr, 0, &fill));
    SHOW(cudaGraphAddMemcpyNode1D(&first, graph, nullptr, 0, data, pinned, 1 << 30, cudaMemcpyDefault));
    kernel.blockDim = 4, fill.elementSize = 4;
    SHOW(cudaGraphAddMemsetNode(&first, graph, nullptr, 0, &fill));
    SHOW(cudaGraphAddKernelNode(&second, graph, nullptr, 1, &kernel));
    list[0] = list[1] = first;
    SHOW(cudaGraphAddKernelNode(&second, graph, list, 2, &kernel));
    SHOW(cudaGraphAddKernelNode(&second, graph, &first, 1, &kernel));
    SHOW(cudaGraphAddEmptyNode(&empty, graph, &second, 1));
    SHOW(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1));
    SHOW(cudaGraphAddDependencies(graph, &first, &first, nullptr, 1));
    SHOW(cudaGraphRemoveDependencies(graph, &first, &empty, nullptr, 1));
    SHOW(cudaGraphAddDependencies(graph, &empty, &first, nullptr, 1));
    SHOW(cudaGraphInstantiate(&exec, graph));
    SHOW(cudaGraphRemoveDependencies(graph, &empty, &first, nullptr, 1));
    SHOW(cudaGraphInstantiate(&exec, graph));
    value = 7;
    VALUE(resultOf(exec));
    VALUE(size = 4, cudaGraphGetNodes(graph, list, &size), size * 100 + (list[1] == second) * 10 + !list[3]);
    VALUE(cudaGraphGetRootNodes(graph, nullptr, &size), size);
    VALUE(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &size), size);
    VALUE(size = 4, cudaGraphNodeGetDependentNodes(first, list, nullptr, &size), list[0] == second);
    VALUE(cudaGraphNodeGetType(first, &type), type);
    VALUE(cudaGraphMemsetNodeGetParams(first, &fillRead), fillRead.value + fillRead.width + fillRead.elementSize);
    VALUE(cudaGraphKernelNodeGetParams(second, &read), *(int*)read.kernelParams[1] * 10 + (read.func == add));
    SHOW(cudaGraphKernelNodeGetParams(first, &read));
    SHOW(cudaGraphKernelNodeSetParams(first, &kernel));
    SHOW(cudaGraphKernelNodeSetParams(second, &kernel));
    VALUE(resultOf(exec));
    SHOW(cudaGraphExecKernelNodeSetParams(exec, second, &kernel));
    VALUE(resultOf(exec));
    SHOW(cudaGraphNodeSetEnabled(exec, first, 0));
    SHOW(cudaGraphNodeSetEnabled(exec, empty, 0));
    VALUE(resultOf(exec));
    SHOW(cudaGraphClone(&clone, graph));
    SHOW(cudaGraphNodeFindInClone(&found, second, clone));
    SHOW(cudaGraphExecKernelNodeSetParams(exec, found, &kernel));
    SHOW(cudaGraphAddEmptyNode(&empty, graph, &found, 1));
    kernel.func = (void*)negate;
    SHOW(cudaGraphKernelNodeSetParams(found, &kernel));
    cudaGraphExecUpdateResultInfo info;
    SHOW(cudaGraphExecUpdate(exec, clone, &info));
    VALUE(resultOf(exec));
    SHOW(cudaGraphExecUpdate(exec, capture([] { launch(loose); }), &info));
    VALUE(info.result);
    SHOW(cudaGraphExecUpdate(ready, capture([] { cudaMemsetAsync(data, 0, 4, loose); }), &info));
    VALUE(info.result);
    cudaGraphCreate(&parent, 0);
    SHOW(cudaGraphAddChildGraphNode(&first, parent, nullptr, 0, graph));
    SHOW(cudaGraphAddChildGraphNode(&second, parent, &first, 1, capture([] { launch(loose); })));
    SHOW(cudaGraphDestroy(graph));
    SHOW(cudaGraphInstantiate(&outer, parent));
    VALUE(resultOf(outer));
    SHOW(cudaGraphExecChildGraphNodeSetParams(outer, first, clone));
    SHOW(cudaGraphExecChildGraphNodeSetParams(outer, second, clone));
    VALUE(resultOf(outer));
    SHOW(cudaGraphLaunch(nullptr, loose));
    SHOW(cudaGraphInstantiate(&exec, nullptr));
    SHOW(cudaGraphDestroy(nullptr));
    SHOW(cudaGraphExecDestroy(nullptr));

    // Pageable memory is read at each launch.
    pageable[0] = 1;
    cudaGraphInstantiate(&exec, capture([] { cudaMemcpyAsync(data, pageable, 4, cudaMemcpyHostToDevice, loose); }));
    VALUE(pageable[0] = 2, resultOf(exec));
}

static void memory() {
    cudaGraph_t clone;
    cudaGraphExec_t second;
    graph = capture([] { cudaMallocAsync(&fresh, 16, loose); });
    SHOW(cudaGraphClone(&clone, graph));
    SHOW(cudaGraphInstantiate(&exec, graph));
    SHOW(cudaGraphInstantiate(&second, graph));
    SHOW(cudaGraphLaunch(exec, loose));
    SHOW(cudaGraphLaunch(exec, loose));
    SHOW(cudaFreeAsync(fresh, loose));
    SHOW(cudaGraphLaunch(exec, loose));
    SHOW(cudaGraphInstantiate(&second, capture([] { cudaFreeAsync(fresh, loose); })));
    SHOW(cudaGraphLaunch(second, loose));
    SHOW(cudaGraphLaunch(second, loose));
    graph = capture([] { cudaMallocAsync(&fresh, 16, loose); });
    SHOW(cudaGraphInstantiate(&exec, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
    SHOW(cudaGraphLaunch(exec, loose));
    SHOW(cudaGraphLaunch(exec, loose));
    SHOW(cudaStreamSynchronize(loose));
    SHOW(cudaFree(fresh));

    cudaMemPool_t pool, usual;
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, 0}};
    unsigned long long amount = 1 << 20;
    int flag;
    cudaMemAccessFlags access;
    SHOW(cudaDeviceGetDefaultMemPool(&usual, 64));
    SHOW(cudaDeviceGetDefaultMemPool(&usual, 0));
    SHOW(cudaMemPoolDestroy(usual));
    SHOW(cudaMemPoolCreate(&pool, &properties));
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &amount));
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &amount));
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &amount));
    VALUE(cudaMemPoolGetAttribute(usual, cudaMemPoolAttrReleaseThreshold, &amount), amount);
    VALUE(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &amount), amount);
    VALUE(cudaMemPoolGetAttribute(pool, cudaMemPoolReuseAllowOpportunistic, &flag), flag);
    VALUE(cudaMemPoolGetAccess(&access, pool, &properties.location), access);
    SHOW(cudaMallocFromPoolAsync(&fresh, 4096, pool, loose));
    SHOW(cudaDeviceSetMemPool(0, pool));
    SHOW(cudaMallocAsync(&spare, 8192, loose));
    SHOW(cudaFreeAsync(fresh, loose));
    SHOW(cudaStreamSynchronize(loose));
    VALUE(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &amount), amount);
    VALUE(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &amount), amount);
    SHOW(cudaMemPoolDestroy(pool));
    SHOW(cudaFreeAsync(spare, loose));
    VALUE(cudaDeviceGetMemPool(&pool, 0), pool == usual);
    SHOW(cudaDeviceEnablePeerAccess(0, 0));
    SHOW(cudaDeviceEnablePeerAccess(64, 0));
    SHOW(cudaDeviceDisablePeerAccess(0));
    SHOW(cudaDeviceCanAccessPeer(&flag, 0, 64));
    VALUE(cudaDeviceCanAccessPeer(&flag, 0, 0), flag);
    SHOW(cudaMemcpyPeer(data, 0, data + 8, 0, 4));
    SHOW(cudaMemcpyPeer(data, 64, data + 8, 0, 4));
    for (int code : {401, 704, 705, 900, 901, 902, 903, 904, 905, 906, 907, 908, 910})
        std::printf("%s: %s\n", cudaGetErrorName((cudaError_t)code), cudaGetErrorString((cudaError_t)code));
}

int main() {
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    cudaStreamCreate(&blocking);
    cudaStreamCreateWithFlags(&loose, cudaStreamNonBlocking);
    for (cudaEvent_t* event : {&inside, &before, &unused}) cudaEventCreate(event);
    cudaMalloc(&data, 64);
    cudaMallocHost(&pinned, 64);
    cudaMallocManaged(&managed, 64);
    cudaMemset(data, 0, 64);
    launch(0);
    cudaDeviceSynchronize();
    cudaGraphInstantiate(&ready, capture([] { launch(loose); }));
    calls(), nodes(), memory();
}
