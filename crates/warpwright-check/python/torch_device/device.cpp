// PyTorch's "cuda" device on the stand-in runtime: its memory, streams and events.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <pthread.h>

#include <mutex>
#include <unordered_map>
#include <vector>

#include "context.h"

namespace warpwright {
namespace {

using c10::cuda::impl::CUDAGuardImpl;

thread_local cudaStream_t current_stream;
// At the interpreter's exit nothing will use freed memory again, and a forked child does not own it.
bool has_stopped_freeing;

cudaStream_t handle_of(const c10::Stream& stream) { return (cudaStream_t)stream.id(); }
c10::Stream stream_of(cudaStream_t handle) { return c10::cuda::getStreamFromExternal(handle, 0); }

bool is_ready(cudaError_t status) {
    if (status != cudaErrorNotReady) C10_CUDA_CHECK(status);
    return status == cudaSuccess;
}

// Errors are left to the caller's next check, since a deleter must not throw.
void order_after(cudaStream_t waiter, cudaStream_t source) {
    cudaEvent_t event;
    if (cudaEventCreateWithFlags(&event, cudaEventDisableTiming) != cudaSuccess) return;
    cudaEventRecord(event, source);
    cudaStreamWaitEvent(waiter, event);
    cudaEventDestroy(event);
}

// It caches nothing, so each tensor has its exact bounds and starts uninitialised. PyTorch's own allocator may reuse
// a freed block on the stream that allocated it, once those named to `record_stream` have passed: so it is freed there.
struct DeviceAllocator final : c10::Allocator {
    static inline std::mutex lock;
    static inline auto& streams_by_block = *new std::unordered_map<void*, std::vector<cudaStream_t>>;

    c10::DataPtr allocate(size_t bytes) override {
        void* block = nullptr;
        const cudaError_t status = bytes > 0 ? cudaMalloc(&block, bytes) : cudaSuccess;
        if (status == cudaErrorMemoryAllocation) cudaGetLastError();
        TORCH_CHECK_WITH(OutOfMemoryError, status != cudaErrorMemoryAllocation, "CUDA out of memory");
        C10_CUDA_CHECK(status);
        note_stream(block, current_stream);
        return {block, block, release, {c10::kCUDA, 0}};
    }

    c10::DeleterFnPtr raw_deleter() const override { return release; }

    void copy_data(void* to, const void* from, size_t bytes) const override {
        C10_CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, current_stream));
    }

    static void note_stream(void* block, cudaStream_t stream) {
        const std::lock_guard guard(lock);
        if (block) streams_by_block[block].push_back(stream);
    }

    static std::vector<cudaStream_t> take_streams(void* block) {
        const std::lock_guard guard(lock);
        return streams_by_block.extract(block).mapped();
    }

    static void release(void* block) {
        if (!block || has_stopped_freeing) return;
        const auto streams = take_streams(block);
        if (streams.size() == 1) return (void)cudaFreeAsync(block, streams[0]);
        // A stream of its own does the waiting, so that it orders none of the program's.
        cudaStream_t waiter;
        if (cudaStreamCreateWithFlags(&waiter, cudaStreamNonBlocking) != cudaSuccess) return;
        for (cudaStream_t stream : streams) order_after(waiter, stream);
        cudaFreeAsync(block, waiter);
        cudaStreamDestroy(waiter);
    }
};

// Only PyTorch's operators read and write these tensors, and they do so unseen.
struct PinnedAllocator final : c10::Allocator {
    c10::DataPtr allocate(size_t bytes) override {
        void* block = nullptr;
        C10_CUDA_CHECK(cudaMallocHost(&block, bytes));
        return {block, block, [](void* block) { has_stopped_freeing || cudaFreeHost(block); }, c10::kCPU};
    }

    void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

struct Hooks final : at::CUDAHooksInterface {
    bool hasCUDA() const override { return true; }
    bool hasCUDART() const override { return true; }
    long versionCUDART() const override { return CUDART_VERSION; }
    int getNumGPUs() const override { return 1; }
    c10::DeviceIndex current_device() const override { return 0; }
    c10::DeviceIndex deviceCount() const override { return 1; }
    c10::DeviceIndex getCurrentDevice() const override { return 0; }
    c10::DeviceIndex exchangeDevice(c10::DeviceIndex) const override { return 0; }
    c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex) const override { return 0; }
    bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
    void deviceSynchronize(c10::DeviceIndex) const override { c10::cuda::device_synchronize(); }
    std::string showConfig() const override { return "  - CUDA is simulated by Warpwright\n"; }

    c10::Device getDeviceFromPtr(void*) const override { return {c10::kCUDA, 0}; }
    c10::Allocator* getCUDADeviceAllocator() const override { return c10::GetAllocator(c10::kCUDA); }
    c10::Allocator* getPinnedMemoryAllocator() const override {
        static auto* const allocator = new PinnedAllocator;
        return allocator;
    }
    bool isPinnedPtr(const void* pointer) const override {
        cudaPointerAttributes attributes;
        return cudaPointerGetAttributes(&attributes, pointer) == cudaSuccess && attributes.type == cudaMemoryTypeHost;
    }

    // These override only in newer versions of PyTorch. Random numbers are drawn on the host.
    void init() const {}
    bool isBuilt() const { return true; }
    bool isAvailable() const { return true; }
    at::Generator getNewGenerator(c10::DeviceIndex) const { return at::detail::createCPUGenerator(); }
    const at::Generator& getDefaultGenerator(c10::DeviceIndex) const { return at::detail::getDefaultCPUGenerator(); }
};

}  // namespace
}  // namespace warpwright

using namespace warpwright;

namespace c10::cuda::impl {

void CUDAGuardImpl::synchronizeDevice(DeviceIndex) const { device_synchronize(); }

Stream CUDAGuardImpl::getStream(Device) const noexcept { return stream_of(current_stream); }
Stream CUDAGuardImpl::getDefaultStream(Device) const { return stream_of(nullptr); }
Stream CUDAGuardImpl::getNewStream(Device, int) const {
    cudaStream_t handle;
    C10_CUDA_CHECK(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking));
    return stream_of(handle);
}
Stream CUDAGuardImpl::exchangeStream(Stream stream) const noexcept {
    return stream_of(std::exchange(current_stream, handle_of(stream)));
}
bool CUDAGuardImpl::queryStream(const Stream& stream) const { return is_ready(cudaStreamQuery(handle_of(stream))); }
void CUDAGuardImpl::synchronizeStream(const Stream& stream) const { stream_synchronize(handle_of(stream)); }
void CUDAGuardImpl::waitStream(const Stream& waiter, const Stream& source) const {
    order_after(handle_of(waiter), handle_of(source));
}
void CUDAGuardImpl::recordDataPtrOnStream(const DataPtr& data, const Stream& stream) const {
    if (data.get_deleter() == warpwright::DeviceAllocator::release)
        warpwright::DeviceAllocator::note_stream(data.get(), handle_of(stream));
}

void CUDAGuardImpl::record(void** event, const Stream& stream, DeviceIndex, EventFlag) const {
    if (!*event) C10_CUDA_CHECK(cudaEventCreate((cudaEvent_t*)event));
    C10_CUDA_CHECK(cudaEventRecord((cudaEvent_t)*event, handle_of(stream)));
}
void CUDAGuardImpl::block(void* event, const Stream& stream) const {
    if (event) C10_CUDA_CHECK(cudaStreamWaitEvent(handle_of(stream), (cudaEvent_t)event));
}
bool CUDAGuardImpl::queryEvent(void* event) const { return !event || is_ready(cudaEventQuery((cudaEvent_t)event)); }
void CUDAGuardImpl::synchronizeEvent(void* event) const {
    if (event) C10_CUDA_CHECK(cudaEventSynchronize((cudaEvent_t)event));
}
double CUDAGuardImpl::elapsedTime(void* start, void* end, DeviceIndex) const {
    float milliseconds;
    C10_CUDA_CHECK(cudaEventElapsedTime(&milliseconds, (cudaEvent_t)start, (cudaEvent_t)end));
    return milliseconds;
}
void CUDAGuardImpl::destroyEvent(void* event, DeviceIndex) const noexcept {
    if (event && !has_stopped_freeing) cudaEventDestroy((cudaEvent_t)event);
}

}  // namespace c10::cuda::impl

cudaDeviceProp* at::cuda::getCurrentDeviceProperties() {
    // No guard of a static is held over the call, which takes the interpreter's lock.
    static cudaDeviceProp properties;
    if (properties.warpSize == 0) C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, 0));
    return &properties;
}

cublasHandle_t at::cuda::getCurrentCUDABlasHandle() {
    static thread_local cublasHandle_t handle;
    if (!handle) TORCH_CUDABLAS_CHECK(cublasCreate(&handle));
    TORCH_CUDABLAS_CHECK(cublasSetStream(handle, current_stream));
    return handle;
}

// For `torch.py`.
extern "C" {

void warpwright_torch_install_device() {
    c10::SetAllocator(c10::kCUDA, new warpwright::DeviceAllocator, UINT8_MAX);
    c10::impl::DeviceGuardImplRegistrar(c10::kCUDA, new CUDAGuardImpl);
    // PyTorch chose its hooks while it was imported, and keeps them for good. They have no state but their type.
    static_assert(sizeof(Hooks) == sizeof(at::CUDAHooksInterface));
    new (const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks())) Hooks;
    pthread_atfork(nullptr, nullptr, [] { has_stopped_freeing |= !warpwright::DeviceAllocator::streams_by_block.empty(); });
}

const char* warpwright_torch_device_name() { return at::cuda::getCurrentDeviceProperties()->name; }
int warpwright_torch_cuda_major() { return CUDART_VERSION / 1000; }
void warpwright_torch_stop_freeing() { has_stopped_freeing = true; }
void* warpwright_torch_current_stream() { return current_stream; }
void warpwright_torch_set_stream(cudaStream_t stream) { current_stream = stream; }

// The functions of PyTorch's stable interface that concern the device. 0 is success.
int32_t aoti_torch_get_current_cuda_stream(int32_t, cudaStream_t* stream) { return *stream = current_stream, 0; }
int32_t torch_set_current_cuda_stream(cudaStream_t stream, int32_t) { return current_stream = stream, 0; }
int32_t torch_get_cuda_stream_from_pool(bool, int32_t, cudaStream_t* stream) {
    return cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
}
int32_t torch_cuda_stream_synchronize(cudaStream_t stream, int32_t) { return cudaStreamSynchronize(stream); }
int32_t torch_c10_cuda_check_msg(int32_t status, const char*, const char*, uint32_t, bool, char** message) {
    return *message = status ? strdup(cudaGetErrorString((cudaError_t)status)) : nullptr, 0;
}
void torch_c10_cuda_free_error_msg(char* message) { free(message); }

}
