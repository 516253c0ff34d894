// One mistake with graphs in each function, which the argument chooses. With a second argument, it is mended.
#include <cstdio>
#include <cstring>
#include <vector>

constexpr int kLength = 64;
constexpr size_t kBytes = kLength * sizeof(int);
static bool mended;
static cudaStream_t stream, side;
static cudaEvent_t forked, joined;
static cudaGraph_t graph;
static cudaGraphExec_t exec;
static int *first, *second, *pinned, total;

__global__ void ramp(int* to) { to[threadIdx.x] = threadIdx.x; }
__global__ void twice(const int* from, int* to) { to[threadIdx.x] = 2 * from[threadIdx.x]; }
static void CUDART_CB takeLast(void*) { total += pinned[kLength - 1]; }

static void endCapture() {
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphInstantiate(&exec, graph);  // <- unjoined api-error
}

static bool isDoubled() {
    cudaMemcpyAsync(pinned, second, kBytes, cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    return pinned[kLength - 1] == 2 * (kLength - 1);
}

static cudaGraphNode_t addKernel(void* kernel, void** arguments, cudaGraphNode_t* after, size_t count) {
    cudaGraphNode_t node;
    const cudaKernelNodeParams parameters = {kernel, 1, kLength, 0, arguments};
    cudaGraphAddKernelNode(&node, graph, after, count, &parameters);  // <- edge race
    return node;
}

static bool edge() {
    void* arguments[] = {&first, &second};
    cudaGraphCreate(&graph, 0);
    cudaGraphNode_t producer = addKernel((void*)ramp, arguments, nullptr, 0);
    addKernel((void*)twice, arguments, &producer, mended);
    cudaGraphInstantiate(&exec, graph);
    cudaGraphLaunch(exec, stream);
    return isDoubled();
}

static bool fork(bool isEarly, bool joins) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaEventRecord(forked, stream);
    ramp<<<1, kLength, 0, stream>>>(first);
    if (!isEarly) cudaEventRecord(forked, stream);
    cudaStreamWaitEvent(side, forked);
    twice<<<1, kLength, 0, side>>>(first, second);  // <- fork race
    cudaEventRecord(joined, side);
    if (joins) cudaStreamWaitEvent(stream, joined);
    endCapture();
    for (int repeat = 0; exec && repeat < 3; ++repeat) cudaGraphLaunch(exec, repeat == 1 ? side : stream);
    return exec && isDoubled();
}

static bool host() {
    cudaGraphNode_t copy, sum;
    const cudaHostNodeParams function = {takeLast, nullptr};
    cudaGraphCreate(&graph, 0);
    void* arguments[] = {&first};
    cudaGraphNode_t producer = addKernel((void*)ramp, arguments, nullptr, 0);
    cudaGraphAddMemcpyNode1D(&copy, graph, &producer, 1, pinned, first, kBytes, cudaMemcpyDeviceToHost);  // <- host race
    cudaGraphAddHostNode(&sum, graph, mended ? &copy : &producer, 1, &function);
    cudaGraphInstantiate(&exec, graph);
    for (int repeat = 0; repeat < 3; ++repeat) cudaGraphLaunch(exec, stream);
    cudaStreamSynchronize(stream);
    return total == 3 * (kLength - 1);
}

static bool allocation() {
    int* scratch = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    if (mended) cudaMallocAsync(&scratch, kBytes, stream);
    else if (cudaMalloc(&scratch, kBytes) != cudaSuccess) return false;  // <- allocation api-error
    cudaMemsetAsync(scratch, 0, kBytes, stream);
    ramp<<<1, kLength, 0, stream>>>(scratch);
    twice<<<1, kLength, 0, stream>>>(scratch, second);
    cudaFreeAsync(scratch, stream);
    endCapture();
    for (int repeat = 0; repeat < 3; ++repeat) cudaGraphLaunch(exec, stream);
    return isDoubled();
}

static bool freed() {
    int* scratch;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMallocAsync(&scratch, kBytes, stream);
    ramp<<<1, kLength, 0, stream>>>(scratch);
    if (!mended) cudaFreeAsync(scratch, stream);
    endCapture();
    cudaGraphLaunch(exec, stream);
    twice<<<1, kLength, 0, stream>>>(scratch, second);  // <- freed use-after-free
    if (mended) cudaFreeAsync(scratch, stream);
    return isDoubled();
}

static bool stale() {
    int* staging;
    cudaMalloc(&staging, kBytes);
    ramp<<<1, kLength, 0, stream>>>(staging);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemcpyAsync(first, staging, kBytes, cudaMemcpyDeviceToDevice, stream);  // <- stale use-after-free
    twice<<<1, kLength, 0, stream>>>(first, second);
    endCapture();
    if (!mended) cudaFree(staging);
    cudaGraphLaunch(exec, stream);
    if (mended) cudaFree(staging);
    return isDoubled();
}

static bool external() {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    if (!mended) cudaEventRecordWithFlags(forked, stream, cudaEventRecordExternal);
    ramp<<<1, kLength, 0, stream>>>(first);
    if (mended) cudaEventRecordWithFlags(forked, stream, cudaEventRecordExternal);
    endCapture();
    cudaGraphLaunch(exec, side);
    cudaStreamWaitEvent(stream, forked);
    twice<<<1, kLength, 0, stream>>>(first, second);  // <- external race
    return isDoubled();
}

static bool early() {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    ramp<<<1, kLength, 0, stream>>>(pinned);
    endCapture();
    cudaGraphLaunch(exec, stream);
    if (mended) cudaStreamSynchronize(stream);
    return pinned[kLength - 1] == kLength - 1;  // <- early race
}

// A failed update and a refused opt-in are no errors if the program has another way.
static bool fallback() {
    cudaGraphExecUpdateResultInfo info;
    edge();
    cudaGraphCreate(&graph, 0);
    cudaGraphExecUpdate(exec, graph, &info);
    const cudaError_t refusal = cudaFuncSetAttribute(ramp, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20);
    return info.result != cudaGraphExecUpdateSuccess && refusal != cudaSuccess;
}

// Each word is a node: a letter, and the digits of the nodes that it depends on. `w` writes what `r` reads, `k` is
// another kernel and `e` is empty. A capital is a child graph with that node beside another kernel.
static bool script(char** words) {
    std::vector<cudaGraphNode_t> nodes;
    const auto add = [](char letter, std::vector<cudaGraphNode_t> after) {
        int* own;
        cudaMalloc(&own, kBytes);
        void *writing[] = {letter == 'w' ? &first : &own}, *reading[] = {&first, &own};
        cudaGraphNode_t empty;
        if (letter == 'e') return cudaGraphAddEmptyNode(&empty, graph, after.data(), after.size()), empty;
        return addKernel(letter == 'r' ? (void*)twice : (void*)ramp, letter == 'r' ? reading : writing, after.data(), after.size());
    };
    cudaGraph_t whole;
    cudaGraphCreate(&whole, 0);
    for (const char* word; (word = *words++);) {
        std::vector<cudaGraphNode_t> after;
        for (const char* digit = word + 1; *digit; ++digit) after.push_back(nodes[*digit - '0']);
        graph = whole;
        nodes.push_back(*word >= 'a' ? add(*word, after) : nullptr);
        if (*word >= 'a') continue;
        cudaGraphCreate(&graph, 0);
        add('k', {}), add(*word - 'A' + 'a', {});
        cudaGraphAddChildGraphNode(&nodes.back(), whole, after.data(), after.size(), graph);
    }
    cudaGraphInstantiate(&exec, whole);
    cudaMemsetAsync(first, 0, kBytes, stream);
    cudaGraphLaunch(exec, stream);
    cudaGraphLaunch(exec, side);
    return cudaMemsetAsync(first, 0, kBytes, side) == cudaSuccess;
}

int main(int argc, char** argv) {
    mended = argc > 2;
    for (cudaStream_t* made : {&stream, &side}) cudaStreamCreateWithFlags(made, cudaStreamNonBlocking);
    for (cudaEvent_t* made : {&forked, &joined}) cudaEventCreate(made);
    for (int** made : {&first, &second}) cudaMalloc(made, kBytes);
    cudaMallocHost(&pinned, kBytes);
    const auto is = [&](const char* name) { return std::strcmp(argv[1], name) == 0; };
    const bool ok = is("edge") ? edge() : is("fork") ? fork(!mended, true) : is("unjoined") ? fork(false, mended)
                  : is("host") ? host() : is("allocation") ? allocation() : is("freed") ? freed()
                  : is("stale") ? stale() : is("external") ? external() : is("early") ? early()
                  : is("fallback") ? fallback() : script(argv + 1);
    std::puts(ok ? "ok" : "mismatch");
}
