// Access and copies between devices. Any two may be peers.
#include "memory.h"

using namespace warpwright;

namespace {

cudaError_t check_devices(const char* api, int first, int second) {
    if (const cudaError_t error = request(api, DescribeCard{.device = first})) return error;
    return request(api, DescribeCard{.device = second});
}

// As on cards with one address space, the pointers decide where the memory is.
cudaError_t copy_peer(const char* api, void* to, int to_device, const void* from, int from_device, size_t size,
                      Queue queue) {
    if (const cudaError_t error = check_devices(api, to_device, from_device)) return error;
    return copy_bytes(api, to, from, size, cudaMemcpyDeviceToDevice, queue);
}

cudaError_t copy_peer_3d(const char* api, const cudaMemcpy3DPeerParms& p, Queue queue) {
    if (const cudaError_t error = check_devices(api, p.dstDevice, p.srcDevice)) return error;
    return copy_3d(api, {p.srcArray, p.srcPos, p.srcPtr, p.dstArray, p.dstPos, p.dstPtr, p.extent, cudaMemcpyDeviceToDevice},
                   queue);
}

}  // namespace

cudaError_t cudaDeviceCanAccessPeer(int* result, int device, int peer) {
    return store_result(result, __func__, check_devices(__func__, device, peer), device != peer);
}
cudaError_t cudaDeviceGetP2PAttribute(int* result, cudaDeviceP2PAttr attribute, int device, int peer) {
    if (device == peer) return refuse(__func__, cudaErrorInvalidDevice, "it names one device twice");
    const bool is_there = attribute == cudaDevP2PAttrAccessSupported || attribute == cudaDevP2PAttrNativeAtomicSupported;
    return store_result(result, __func__, check_devices(__func__, device, peer), is_there);
}
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    if (flags) return refuse(__func__, cudaErrorInvalidValue, "its flags must be 0");
    return request(__func__, SetPeerAccess{.peer = peer, .is_enabled = true});
}
cudaError_t cudaDeviceDisablePeerAccess(int peer) { return request(__func__, SetPeerAccess{.peer = peer}); }

cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t size) {
    return copy_peer(__func__, to, to_device, from, from_device, size, kBlocking);
}
cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                                cudaStream_t stream) {
    return copy_peer(__func__, to, to_device, from, from_device, size, on(stream));
}
cudaError_t cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* p) { return copy_peer_3d(__func__, *p, kBlocking); }
cudaError_t cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* p, cudaStream_t stream) {
    return copy_peer_3d(__func__, *p, on(stream));
}
