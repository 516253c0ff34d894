// One mistake with several cards in each function, which the argument chooses. With a second argument, it is mended.
// flags: --devices 3
#include <cstdio>
#include <cstring>
#include <thread>

constexpr int kLength = 64;
constexpr size_t kBytes = kLength * sizeof(int);
static bool mended;
static int *on[3], *pinned;
static cudaStream_t streams[3];

__constant__ int offset;
__managed__ int launches;

__global__ void ramp(int* to) { to[threadIdx.x] = threadIdx.x; }
__global__ void count() { atomicAdd_system(&launches, 1); }
__global__ void twice(const int* from, int* to) { to[threadIdx.x] = 2 * from[threadIdx.x]; }  // <- peer invalid-pointer
__global__ void pick(const int* from, int* to) { *to = from[offset - 1]; }                    // <- symbol out-of-bounds

static int last(const int* values) {
    int value = -1;
    cudaMemcpy(&value, values + kLength - 1, sizeof value, cudaMemcpyDefault);
    return value;
}

// Access goes one way, and a pool has its own.
static bool peer() {
    int* pooled;
    cudaMemPool_t pool;
    const cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
    cudaDeviceEnablePeerAccess(1, 0);
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaMemPoolSetAccess(pool, &access, 1);
    cudaMallocAsync(&pooled, kBytes, 0);
    ramp<<<1, kLength>>>(on[0]);
    cudaDeviceSynchronize();
    cudaSetDevice(1);
    if (mended) cudaDeviceEnablePeerAccess(0, 0);
    twice<<<1, kLength>>>(on[0], pooled);
    return last(pooled) == 2 * (kLength - 1);
}

static bool stream() {
    if (mended) cudaSetDevice(1);
    ramp<<<1, kLength, 0, streams[1]>>>(pinned);  // <- stream invalid-launch
    cudaStreamSynchronize(streams[1]);
    return pinned[kLength - 1] == kLength - 1;
}

static bool event() {
    cudaEvent_t done;
    if (mended) cudaSetDevice(2);
    cudaEventCreate(&done);
    return cudaEventRecord(done, streams[2]) == cudaSuccess;  // <- event api-error
}

// A wait for the device, or for its default stream, covers one card.
static bool wait(cudaError_t (*synchronize)()) {
    cudaSetDevice(2);
    ramp<<<1, kLength, 0, streams[2]>>>(pinned);
    if (!mended) cudaSetDevice(0);
    synchronize();
    return pinned[kLength - 1] == kLength - 1;  // <- wait race
}

// A copy without a stream is ordered with both cards, and one with a stream is not.
static bool copy() {
    cudaSetDevice(1);
    ramp<<<1, kLength, 0, streams[1]>>>(on[1]);
    cudaSetDevice(0);
    if (mended) cudaMemcpyPeer(on[2], 2, on[1], 1, kBytes);
    else cudaMemcpyPeerAsync(on[2], 2, on[1], 1, kBytes, streams[0]);  // <- copy race
    cudaSetDevice(2);
    twice<<<1, kLength, 0, streams[2]>>>(on[2], on[2]);
    return last(on[2]) == 2 * (kLength - 1);
}

static bool symbol() {
    const int length = kLength;
    cudaMemcpyToSymbol(offset, &length, sizeof length);
    cudaSetDevice(1);
    if (mended) cudaMemcpyToSymbol(offset, &length, sizeof length);
    ramp<<<1, kLength>>>(on[1]);
    pick<<<1, 1>>>(on[1], pinned);
    cudaDeviceSynchronize();
    return *pinned == kLength - 1;
}

// Each card has its own memory and each thread its own current card. A managed variable is one for all.
static bool apart() {
    int devices, of_thread = -1;
    size_t free[3], total;
    void* large;
    cudaPointerAttributes attributes;
    cudaGetDeviceCount(&devices);
    cudaMalloc(&large, 1 << 20);
    for (int device = 0; device < devices; ++device) {
        cudaSetDevice(device);
        cudaMemGetInfo(&free[device], &total);
        count<<<1, 1>>>();
        cudaDeviceSynchronize();
    }
    std::thread([&] { cudaGetDevice(&of_thread); }).join();
    cudaDeviceReset();
    cudaPointerGetAttributes(&attributes, on[1]);
    cudaMemset(on[mended ? 1 : 2], 0, kBytes);  // <- apart api-error
    return devices == 3 && launches == 3 && of_thread == 0 && attributes.device == 1 && free[1] == total - kBytes &&
           free[0] == free[1] - (1 << 20);
}

int main(int argc, char** argv) {
    mended = argc > 2;
    for (int device = 2; device >= 0; --device) {
        cudaSetDevice(device);
        cudaMalloc(&on[device], kBytes);
        cudaStreamCreate(&streams[device]);
    }
    cudaMallocHost(&pinned, kBytes);
    const auto is = [&](const char* name) { return std::strcmp(argv[1], name) == 0; };
    const bool ok = is("peer") ? peer() : is("stream") ? stream() : is("event") ? event()
                  : is("wait") ? wait(cudaDeviceSynchronize) && wait([] { return cudaStreamSynchronize(0); })
                  : is("copy") ? copy() : is("symbol") ? symbol() : apart();
    std::puts(ok ? "ok" : "mismatch");
}
