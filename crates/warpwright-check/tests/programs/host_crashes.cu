// Dies in the way that its argument names.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

static int depth(int n) { return 1 + depth(n + 1); }  // <- recursion

static void variableLength(int side) {
    float image[side][side];  // <- variable-length
    image[0][0] = 0;
}

static void inThread() {
    char frame[32 << 20];  // <- thread
    frame[0] = 0;
}

int main(int argc, char** argv) {
    const std::string how = argv[1];
    if (how == "recursion") depth(0);
    if (how == "variable-length") variableLength(2000 * argc);
    if (how == "thread") std::thread(inThread).join();
    if (how == "null") std::fclose(std::fopen("/no/such/file", "rb"));  // <- null
    float* device;
    cudaMalloc(&device, 400);
    cudaMemset(device, 0, 400);
    if (how == "short-buffer") cudaMemcpy(std::malloc(100), device, 400, cudaMemcpyDeviceToHost);  // <- short-buffer
}
