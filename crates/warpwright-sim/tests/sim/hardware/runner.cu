// Runs the kernels of 0.cubin, 1.cubin, ... on a GPU. Jobs come on standard input, and results go to standard output.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#define CHECK(call) \
    if (cudaError_t error = (call)) std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)), std::exit(1)

struct Job {
    uint32_t module, kernel;
    // A texture, if `channels` is not zero.
    uint32_t channels, channelBytes, kind, size[3], layered, inLinearMemory, mode, linear, unitCoordinates, unitValues;
    float border[4];
    unsigned char texels[TEXEL_BYTES];
    uint64_t operands[THREADS][4];
};

static void makeTexture(Job& job, cudaTextureObject_t* texture, cudaSurfaceObject_t* surface) {
    const int bits = 8 * job.channelBytes, more = job.channels > 1 ? bits : 0, most = job.channels > 2 ? bits : 0;
    const cudaChannelFormatKind kinds[] = {cudaChannelFormatKindUnsigned, cudaChannelFormatKindSigned, cudaChannelFormatKindFloat};
    const cudaChannelFormatDesc format = cudaCreateChannelDesc(bits, more, most, most, kinds[job.kind]);
    const size_t rowBytes = job.size[0] * job.channels * job.channelBytes;
    cudaResourceDesc resource{};
    if (job.inLinearMemory) {
        resource.resType = cudaResourceTypeLinear;
        resource.res.linear = {nullptr, format, rowBytes};
        CHECK(cudaMalloc(&resource.res.linear.devPtr, rowBytes));
        CHECK(cudaMemcpy(resource.res.linear.devPtr, job.texels, rowBytes, cudaMemcpyHostToDevice));
    } else {
        const cudaExtent extent{job.size[0], job.size[1] > 1 ? job.size[1] : 0, job.size[2] > 1 ? job.size[2] : 0};
        const unsigned flags = cudaArraySurfaceLoadStore | (job.layered ? cudaArrayLayered : 0);
        CHECK(cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags));
        cudaMemcpy3DParms copy{};
        copy.srcPtr = {job.texels, rowBytes, job.size[0], job.size[1]};
        copy.dstArray = resource.res.array.array;
        copy.extent = {job.size[0], job.size[1], job.size[2]};
        copy.kind = cudaMemcpyHostToDevice;
        CHECK(cudaMemcpy3D(&copy));
        CHECK(cudaCreateSurfaceObject(surface, &resource));
    }
    cudaTextureDesc sampling{};
    for (auto& mode : sampling.addressMode) mode = cudaTextureAddressMode(job.mode);
    for (int i = 0; i < 4; ++i) sampling.borderColor[i] = job.border[i];
    sampling.filterMode = cudaTextureFilterMode(job.linear);
    sampling.readMode = cudaTextureReadMode(job.unitValues);
    sampling.normalizedCoords = job.unitCoordinates;
    CHECK(cudaCreateTextureObject(texture, &resource, &sampling, nullptr));
}

int main() {
    static Job job;
    static uint64_t results[THREADS][2];
    void *in, *out;
    CHECK(cudaMalloc(&in, sizeof job.operands));
    CHECK(cudaMalloc(&out, sizeof results));
    cudaLibrary_t library;
    for (uint32_t loaded = ~0u; std::fread(&job, sizeof job, 1, stdin) == 1; loaded = job.module) {
        const std::string file = std::to_string(job.module) + ".cubin", name = "form" + std::to_string(job.kernel);
        if (loaded != job.module) {
            CHECK(cudaLibraryLoadFromFile(&library, file.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
        }
        cudaKernel_t kernel;
        CHECK(cudaLibraryGetKernel(&kernel, library, name.c_str()));
        cudaTextureObject_t texture = 0;
        cudaSurfaceObject_t surface = 0;
        if (job.channels) makeTexture(job, &texture, &surface);
        CHECK(cudaMemcpyAsync(in, job.operands, sizeof job.operands, cudaMemcpyHostToDevice));
        CHECK(cudaMemsetAsync(out, 0, sizeof results));
        void* arguments[] = {&in, &out, &texture, &surface};
        CHECK(cudaLaunchKernel(reinterpret_cast<void*>(kernel), THREADS / BLOCK, BLOCK, arguments));
        CHECK(cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost));
        std::fwrite(results, sizeof results, 1, stdout);
    }
}
