// Stands in for PyTorch's headers of CUDA devices, streams, events and errors. The real ones need NVIDIA's runtime
// and the headers of cuSPARSE and cuSOLVER. `torch_build.py` lists the names under which this file is found.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/Event.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/cuda/CUDAMacros.h>
#include <c10/util/Exception.h>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>

#define C10_CUDA_CHECK(call)                                                                      \
    do {                                                                                          \
        const cudaError_t cuda_status = (call);                                                   \
        if (cuda_status != cudaSuccess) (void)cudaGetLastError();                                 \
        TORCH_CHECK(cuda_status == cudaSuccess, "CUDA error: ", cudaGetErrorString(cuda_status)); \
    } while (0)
#define C10_CUDA_CHECK_WARN(call)                                                                      \
    do {                                                                                               \
        const cudaError_t cuda_status = (call);                                                        \
        if (cuda_status != cudaSuccess) TORCH_WARN("CUDA warning: ", cudaGetErrorString(cuda_status)); \
    } while (0)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define C10_CUDA_ERROR_HANDLED(call) call
#define C10_CUDA_IGNORE_ERROR(call) ((void)(call), (void)cudaGetLastError())
#define C10_CUDA_CLEAR_ERROR() ((void)cudaGetLastError())
#define AT_CUDA_CHECK(call) C10_CUDA_CHECK(call)
#define AT_CUDA_DRIVER_CHECK(call) TORCH_CHECK((call) == CUDA_SUCCESS, "CUDA driver error in " #call)
#define TORCH_CUDABLAS_CHECK(call) TORCH_CHECK((call) == CUBLAS_STATUS_SUCCESS, "cuBLAS error in " #call)

namespace c10::cuda {
namespace impl {

// PyTorch sees one device. A stream's id is its handle.
struct CUDAGuardImpl final : c10::impl::DeviceGuardImplInterface {
    static constexpr DeviceType static_type = kCUDA;
    CUDAGuardImpl() = default;
    explicit CUDAGuardImpl(DeviceType type) { TORCH_CHECK(type == kCUDA, "a CUDA guard was given ", type); }

    DeviceType type() const override { return kCUDA; }
    DeviceIndex deviceCount() const noexcept override { return 1; }
    Device getDevice() const override { return {kCUDA, 0}; }
    void setDevice(Device device) const override { TORCH_CHECK(device.index() <= 0, "CUDA error: invalid device ordinal"); }
    void uncheckedSetDevice(Device) const noexcept override {}
    Device exchangeDevice(Device device) const override { return setDevice(device), getDevice(); }
    void synchronizeDevice(DeviceIndex) const;

    Stream getStream(Device) const noexcept override;
    Stream getDefaultStream(Device) const override;
    Stream getNewStream(Device, int priority = 0) const override;
    Stream getStreamFromGlobalPool(Device device, bool = false) const override { return getNewStream(device); }
    Stream exchangeStream(Stream) const noexcept override;
    bool queryStream(const Stream&) const override;
    void synchronizeStream(const Stream&) const override;
    void recordDataPtrOnStream(const DataPtr&, const Stream&) const override;

    void record(void** event, const Stream&, DeviceIndex, EventFlag) const override;
    void block(void* event, const Stream&) const override;
    bool queryEvent(void* event) const override;
    void synchronizeEvent(void* event) const override;
    double elapsedTime(void* start, void* end, DeviceIndex) const override;
    void destroyEvent(void* event, DeviceIndex) const noexcept override;

    // These, and `synchronizeDevice`, override only in newer versions of PyTorch.
    void* getStreamNativeHandle(Stream stream) const { return (void*)stream.id(); }
    void waitStream(const Stream& waiter, const Stream& source) const;
};

}  // namespace impl

class CUDAStream {
public:
    enum Unchecked { UNCHECKED };
    explicit CUDAStream(Stream stream) : stream_(stream) { TORCH_CHECK(stream.device_type() == kCUDA); }
    CUDAStream(Unchecked, Stream stream) : stream_(stream) {}

    bool operator==(const CUDAStream& other) const { return stream_ == other.stream_; }
    bool operator!=(const CUDAStream& other) const { return stream_ != other.stream_; }
    operator cudaStream_t() const { return stream(); }
    operator Stream() const { return stream_; }
    cudaStream_t stream() const { return (cudaStream_t)id(); }
    Stream unwrap() const { return stream_; }
    StreamId id() const { return stream_.id(); }
    Device device() const { return stream_.device(); }
    DeviceType device_type() const { return kCUDA; }
    DeviceIndex device_index() const { return 0; }
    bool query() const { return stream_.query(); }
    void synchronize() const { stream_.synchronize(); }

private:
    Stream stream_;
};

inline CUDAStream getStreamFromExternal(cudaStream_t handle, DeviceIndex) {
    return CUDAStream(Stream(Stream::UNSAFE, {kCUDA, 0}, (StreamId)handle));
}
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return getStreamFromExternal(nullptr, 0); }
inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return CUDAStream(impl::CUDAGuardImpl().getStream(kCUDA)); }
inline CUDAStream getStreamFromPool(int = 0, DeviceIndex = -1) { return CUDAStream(impl::CUDAGuardImpl().getNewStream(kCUDA)); }
inline void setCurrentCUDAStream(CUDAStream stream) { impl::CUDAGuardImpl().exchangeStream(stream); }

inline DeviceIndex device_count() { return 1; }
inline DeviceIndex current_device() { return 0; }
inline void set_device(DeviceIndex index) { impl::CUDAGuardImpl().setDevice({kCUDA, index}); }
inline cudaError_t GetDevice(DeviceIndex* index) { return *index = 0, cudaSuccess; }
inline cudaError_t SetDevice(DeviceIndex index) { return cudaSetDevice(index); }
inline void device_synchronize() { C10_CUDA_CHECK(cudaDeviceSynchronize()); }
inline void stream_synchronize(cudaStream_t stream) { C10_CUDA_CHECK(cudaStreamSynchronize(stream)); }
inline void memcpy_and_sync(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
    C10_CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, kind, stream));
    stream_synchronize(stream);
}

namespace CUDACachingAllocator {
inline Allocator* get() { return GetAllocator(kCUDA); }
inline void* raw_alloc(size_t bytes) { return get()->raw_allocate(bytes); }
inline void raw_delete(void* pointer) { get()->raw_deallocate(pointer); }
inline void emptyCache() {}
inline void recordStream(const DataPtr& data, CUDAStream stream) { impl::CUDAGuardImpl().recordDataPtrOnStream(data, stream); }
}  // namespace CUDACachingAllocator

class CUDAEvent {
public:
    explicit CUDAEvent(unsigned flags = cudaEventDisableTiming) { C10_CUDA_CHECK(cudaEventCreateWithFlags(&event_, flags)); }
    CUDAEvent(CUDAEvent&& other) noexcept : event_(std::exchange(other.event_, nullptr)) {}
    CUDAEvent& operator=(CUDAEvent&& other) noexcept { return std::swap(event_, other.event_), *this; }
    ~CUDAEvent() { impl::CUDAGuardImpl().destroyEvent(event_, 0); }

    operator cudaEvent_t() const { return event_; }
    cudaEvent_t event() const { return event_; }
    void record(const CUDAStream& stream = getCurrentCUDAStream()) { C10_CUDA_CHECK(cudaEventRecord(event_, stream)); }
    void block(const CUDAStream& stream) { impl::CUDAGuardImpl().block(event_, stream); }
    bool query() const { return impl::CUDAGuardImpl().queryEvent(event_); }
    void synchronize() const { impl::CUDAGuardImpl().synchronizeEvent(event_); }
    float elapsed_time(const CUDAEvent& end) const { return impl::CUDAGuardImpl().elapsedTime(event_, end.event_, 0); }

private:
    cudaEvent_t event_ = nullptr;
};

}  // namespace c10::cuda

namespace at::cuda {

using namespace c10::cuda;
cudaDeviceProp* getCurrentDeviceProperties();
cublasHandle_t getCurrentCUDABlasHandle();
inline cudaDeviceProp* getDeviceProperties(c10::DeviceIndex) { return getCurrentDeviceProperties(); }
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }
inline int64_t getNumGPUs() { return 1; }
inline bool is_available() { return true; }
inline c10::Allocator* getCUDADeviceAllocator() { return CUDACachingAllocator::get(); }

}  // namespace at::cuda
