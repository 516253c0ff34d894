// The common part of the helpers that came with NVIDIA's old SDK, under each of their header names.
#pragma once

#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum CUTBoolean { CUTFalse, CUTTrue };

namespace warpwright_legacy {

inline void require(bool holds, const char* what, const char* why, const char* file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: %s: %s\n", file, line, what, why);
    exit(EXIT_FAILURE);
}

inline void check(cudaError_t error, const char* what, const char* file, int line) {
    require(error == cudaSuccess, what, cudaGetErrorString(error), file, line);
}

struct Timer {
    double started, total;
    int stops;
    bool running;
};

inline Timer& timer(unsigned name) {
    static Timer timers[256];
    return timers[name % 256];
}

inline double milliseconds() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
}

}  // namespace warpwright_legacy

#define cutilSafeCall(call) warpwright_legacy::check((call), #call, __FILE__, __LINE__)
#define cutilSafeCallNoSync cutilSafeCall
#define CUDA_SAFE_CALL cutilSafeCall
#define CUDA_SAFE_CALL_NO_SYNC cutilSafeCall
#define cutilCheckMsg(message) warpwright_legacy::check(cudaGetLastError(), message, __FILE__, __LINE__)
#define CUT_CHECK_ERROR cutilCheckMsg
#define cutilCheckError(call) warpwright_legacy::require((call), #call, "failed", __FILE__, __LINE__)
#define cutilSafeMalloc cutilCheckError
#define cutilCondition cutilCheckError
#define CUT_SAFE_CALL cutilCheckError
#define CUT_SAFE_MALLOC cutilCheckError
#define cutilDeviceSynchronize cudaDeviceSynchronize
#define cutilDeviceReset cudaDeviceReset
#define cutilSafeThreadSync() cutilSafeCall(cudaDeviceSynchronize())
#define cutilDeviceInit(...) cudaSetDevice(0)
#define CUT_DEVICE_INIT cutilDeviceInit
#define cutGetMaxGflopsDeviceId() 0
#define cutilExit(...) exit(EXIT_SUCCESS)
#define CUT_EXIT cutilExit

inline CUTBoolean cutCheckCmdLineFlag(int argc, const char** argv, const char* flag) {
    const size_t length = __builtin_strlen(flag);
    for (int i = 1; i < argc; ++i) {
        const char* name = argv[i] + __builtin_strspn(argv[i], "-");
        if (__builtin_strcspn(name, "=") == length && !__builtin_strncmp(name, flag, length)) return CUTTrue;
    }
    return CUTFalse;
}

inline CUTBoolean cutResetTimer(unsigned name) {
    warpwright_legacy::Timer& timer = warpwright_legacy::timer(name);
    timer = {warpwright_legacy::milliseconds(), 0, 0, timer.running};
    return CUTTrue;
}
inline CUTBoolean cutCreateTimer(unsigned* name) {
    static unsigned created;
    warpwright_legacy::timer(*name = ++created) = {};
    return CUTTrue;
}
inline CUTBoolean cutDeleteTimer(unsigned) { return CUTTrue; }
inline CUTBoolean cutStartTimer(unsigned name) {
    warpwright_legacy::Timer& timer = warpwright_legacy::timer(name);
    timer.started = warpwright_legacy::milliseconds(), timer.running = true;
    return CUTTrue;
}
inline float cutGetTimerValue(unsigned name) {
    const warpwright_legacy::Timer& timer = warpwright_legacy::timer(name);
    return timer.total + (timer.running ? warpwright_legacy::milliseconds() - timer.started : 0);
}
inline CUTBoolean cutStopTimer(unsigned name) {
    warpwright_legacy::Timer& timer = warpwright_legacy::timer(name);
    timer = {0, cutGetTimerValue(name), timer.stops + 1, false};
    return CUTTrue;
}
inline float cutGetAverageTimerValue(unsigned name) {
    const warpwright_legacy::Timer& timer = warpwright_legacy::timer(name);
    return timer.stops ? timer.total / timer.stops : 0;
}
