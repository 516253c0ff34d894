// Included ahead of a program, it skips the wait on the line that the last argument names, and lists the lines of the
// others on standard output.
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

static int dropped_line;

__attribute__((constructor)) static void read_dropped_line(int argc, char** argv) { dropped_line = atoi(argv[argc - 1]); }

#define WAIT(call) (__LINE__ == dropped_line ? cudaSuccess : (printf("wait %d\n", __LINE__), call))
#define cudaDeviceSynchronize() WAIT(cudaDeviceSynchronize())
#define cudaEventQuery(...) WAIT(cudaEventQuery(__VA_ARGS__))
#define cudaEventSynchronize(...) WAIT(cudaEventSynchronize(__VA_ARGS__))
#define cudaStreamQuery(...) WAIT(cudaStreamQuery(__VA_ARGS__))
#define cudaStreamSynchronize(...) WAIT(cudaStreamSynchronize(__VA_ARGS__))
#define cudaStreamWaitEvent(...) WAIT(cudaStreamWaitEvent(__VA_ARGS__))
