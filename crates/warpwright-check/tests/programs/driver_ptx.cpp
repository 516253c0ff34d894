#include <cuda.h>
#include <stdio.h>

const char kPtx[] = R"(.version 7.0
.target sm_75
.address_size 64
.global .u32 answer;
.visible .entry think() {
    st.global.u32 [answer], 42;
    ret;
})";

int main() {
    CUcontext context;
    CUmodule module;
    CUfunction think;
    CUdeviceptr answer;
    int value = 0;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuModuleLoadData(&module, kPtx);
    cuModuleGetFunction(&think, module, "think");
    cuModuleGetGlobal(&answer, nullptr, module, "answer");
    cuLaunchKernel(think, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
    cuMemcpyDtoH(&value, answer, sizeof value);
    printf("%d\n", value);
    return cuDevicePrimaryCtxRelease(0);
}
