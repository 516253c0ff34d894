// The host and kernels that wait for each other while they run. The argument chooses one; -DFIXED mends them all.
#include <atomic>
#include <cstdio>
#include <string>
#include <thread>

constexpr int kCount = 64;

__global__ void awaitFrame(volatile int* ready, const int* frame, int* out) {
    while (*ready == 0) {}  // <- forgotten
    __threadfence_system();
    out[threadIdx.x] = frame[threadIdx.x];
}

__global__ void publish(volatile int* ready, int* frame, int* late) {
    frame[threadIdx.x] = 7;
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) *ready = 1;
    late[threadIdx.x] = 7;
}

__global__ void countUntil(volatile int* stop, int* out) {
    long rounds = 0;
    while (*stop == 0 && rounds < 1l << 40) ++rounds;
    out[5] = rounds < 1l << 40 ? 7 : 0;
}

__global__ void fillVolatile(volatile int* frame) { frame[threadIdx.x] = 7; }
__global__ void number(int* frame, int first) { frame[threadIdx.x] = first + threadIdx.x; }  // <- workers
__global__ void fill(int* frame) { frame[threadIdx.x] = 7; }
__global__ void copy(const int* frame, int* out) { out[threadIdx.x] = frame[threadIdx.x]; }

static void CUDART_CB markDone(void* done) { *static_cast<std::atomic<bool>*>(done) = true; }
static void CUDART_CB storeFlag(void* flag) { *static_cast<volatile int*>(flag) = 1; }
static void CUDART_CB storeResult(void* result) { *static_cast<int*>(result) = 1; }

#ifdef FIXED
constexpr bool kFixed = true;
#else
constexpr bool kFixed = false;
#endif

int main(int, char** argv) {
    int *ready, *frame, *out;
    cudaMallocHost(&ready, sizeof(int));
    cudaMallocHost(&frame, kCount * sizeof(int));
    cudaMallocManaged(&out, kCount * sizeof(int));
    *ready = 0;
    cudaStream_t first, second;
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    const auto release = [&] {
        for (int i = 0; i < kCount; ++i) frame[i] = 7;
        __atomic_store_n(ready, 1, __ATOMIC_RELEASE);
    };

    const std::string how = argv[1];
    if (how == "forgotten") {
        awaitFrame<<<1, kCount, 0, first>>>(ready, frame, out);
        if (kFixed) release();
    } else if (how == "thread") {
        awaitFrame<<<1, kCount, 0, first>>>(ready, frame, out);
        std::thread producer(release);
        cudaStreamSynchronize(first);
        producer.join();
    } else if (how == "stream") {
        int* spare;
        cudaMalloc(&spare, kCount * sizeof(int));
        awaitFrame<<<1, kCount, 0, first>>>(ready, frame, out);
        publish<<<1, kCount, 0, second>>>(ready, frame, spare);
        cudaFree(spare);
    } else if (how == "poll") {
        publish<<<1, kCount, 0, first>>>(ready, frame, out);
        while (__atomic_load_n(ready, __ATOMIC_ACQUIRE) == 0) {}
        if ((kFixed ? frame : out)[5] != 7) return 1;  // <- poll
    } else if (how == "callback") {
        std::atomic<bool> done{false};
        if (!kFixed) cudaLaunchHostFunc(first, markDone, &done);
        fill<<<1, kCount, 0, first>>>(frame);
        if (kFixed) cudaLaunchHostFunc(first, markDone, &done);
        while (!done) {}
        if (frame[5] != 7) return 1;  // <- callback
        copy<<<1, kCount, 0, first>>>(frame, out);
    } else if (how == "result") {
        fill<<<1, kCount, 0, first>>>(out);
        cudaLaunchHostFunc(first, kFixed ? storeFlag : storeResult, ready);
        while (*static_cast<volatile int*>(ready) == 0) {}  // <- result
    } else if (how == "stop") {
        countUntil<<<1, 1, 0, first>>>(ready, out);
        release();
    } else if (how == "volatile") {
        fillVolatile<<<1, kCount, 0, first>>>(out);
        if (kFixed) cudaStreamSynchronize(first);
        if (out[5] != 7) return 1;  // <- volatile
    } else if (how == "workers") {
        const auto work = [&](int index) {
            number<<<1, kCount, 0, cudaStreamPerThread>>>(kFixed && index == 1 ? frame : out, 2 + index);
            cudaStreamSynchronize(cudaStreamPerThread);
        };
        std::thread one(work, 0), other(work, 1);
        one.join(), other.join();
    } else if (how == "refill") {
        release();
        copy<<<1, kCount, 0, first>>>(frame, out);
        if (kFixed) cudaStreamSynchronize(first);
        frame[5] = 8;  // <- refill
    }
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    std::puts(out[5] == 7 ? "ok" : "mismatch");
    cudaDeviceReset();
}
