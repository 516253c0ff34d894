// Makes the calls that its arguments name, each as "verb stream-or-event first second". `check/ordering.rs` writes them.
#include <cstdio>
#include <string>

constexpr int kSlot = 64;
constexpr size_t kSlotBytes = kSlot * sizeof(int);
// Each buffer has two slots.
enum { kDevice, kPinned, kManaged, kRegistered, kPageable, kBuffers };

__global__ void load(const int* slot) { if (slot[threadIdx.x] == -1) __trap(); }
__global__ void store(int* slot, int value) { slot[threadIdx.x] = value; }

static void loadOnHost(void* slot) { if (static_cast<int*>(slot)[5] == -1) std::puts("wrong"); }
static void storeOnHost(void* slot) { ++static_cast<int*>(slot)[5]; }

int main(int argc, char** argv) {
    static int registered[2 * kSlot], pageable[2 * kSlot];
    int* buffers[kBuffers] = {nullptr, nullptr, nullptr, registered, pageable};
    cudaMalloc(&buffers[kDevice], 2 * kSlotBytes);
    cudaMallocHost(&buffers[kPinned], 2 * kSlotBytes);
    cudaMallocManaged(&buffers[kManaged], 2 * kSlotBytes);
    cudaHostRegister(registered, 2 * kSlotBytes, cudaHostRegisterMapped);
    for (int buffer : {kDevice, kPinned, kManaged}) cudaMemset(buffers[buffer], 0, 2 * kSlotBytes);
    cudaStream_t streams[] = {cudaStreamLegacy, cudaStreamPerThread, nullptr, nullptr, nullptr};
    cudaStreamCreate(&streams[2]);
    for (int index : {3, 4}) cudaStreamCreateWithFlags(&streams[index], cudaStreamNonBlocking);
    cudaEvent_t events[2];
    for (cudaEvent_t& event : events) cudaEventCreate(&event);
    cudaDeviceSynchronize();

    const auto slot = [&](int index) { return buffers[index / 2] + index % 2 * kSlot; };
    for (int step = 1; step < argc; ++step) {
        char word[32];
        int on, first, second;
        std::sscanf(argv[step], "%31s %d %d %d", word, &on, &first, &second);
        const std::string verb = word;
        const cudaStream_t stream = streams[on];
        if (verb == "Load") load<<<1, kSlot, 0, stream>>>(slot(first));
        if (verb == "Store") store<<<1, kSlot, 0, stream>>>(slot(first), step);
        if (verb == "HostLoad") loadOnHost(slot(first));
        if (verb == "HostStore") storeOnHost(slot(first));
        if (verb == "CallbackLoad") cudaLaunchHostFunc(stream, loadOnHost, slot(first));
        if (verb == "CallbackStore") cudaLaunchHostFunc(stream, storeOnHost, slot(first));
        if (verb == "Copy") cudaMemcpy(slot(first), slot(second), kSlotBytes, cudaMemcpyDefault);
        if (verb == "CopyAsync") cudaMemcpyAsync(slot(first), slot(second), kSlotBytes, cudaMemcpyDefault, stream);
        if (verb == "Fill") cudaMemset(slot(first), step, kSlotBytes);
        if (verb == "FillAsync") cudaMemsetAsync(slot(first), step, kSlotBytes, stream);
        if (verb == "Record") cudaEventRecord(events[first], stream);
        if (verb == "WaitEvent") cudaStreamWaitEvent(stream, events[first]);
        if (verb == "SyncDevice") cudaDeviceSynchronize();
        if (verb == "SyncStream") cudaStreamSynchronize(stream);
        if (verb == "SyncEvent") cudaEventSynchronize(events[first]);
        if (verb == "PollStream") while (cudaStreamQuery(stream) == cudaErrorNotReady) {}
        if (verb == "PollEvent") while (cudaEventQuery(events[first]) == cudaErrorNotReady) {}
        if (verb == "AskOnce") cudaStreamQuery(stream);
    }
    cudaDeviceReset();
}
