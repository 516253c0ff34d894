// Stream capture and graphs. The forms from CUDA 13 need a runtime of that version.
#include "driver.h"

struct CUuserObject_st {
    void* pointer;
    CUhostFn destroy;
    long references;
};

namespace warpwright {
namespace {

// Calls `use` with the runtime's description of a kernel's node.
template <typename Use>
cudaError_t with_kernel_node(const CUDA_KERNEL_NODE_PARAMS& given, Use use) {
    const CUfunction function = given.func ?: (CUfunction)given.kern;
    Arguments arguments = {given.kernelParams};
    if (const cudaError_t error = arguments.unpack(function, given.extra)) return error;
    const cudaKernelNodeParams node = {
        .func = function,
        .gridDim = {given.gridDimX, given.gridDimY, given.gridDimZ},
        .blockDim = {given.blockDimX, given.blockDimY, given.blockDimZ},
        .sharedMemBytes = given.sharedMemBytes,
        .kernelParams = arguments.pointers,
    };
    return use(&node);
}

cudaError_t add_copy_node(CUgraphNode* result, CUgraph graph, const CUgraphNode* after, size_t count, const CUDA_MEMCPY3D& box) {
    if (box.srcMemoryType == CU_MEMORYTYPE_ARRAY || box.dstMemoryType == CU_MEMORYTYPE_ARRAY)
        return unsupported("a graph's node from the driver API that copies a CUDA array");
    const auto side = [&](CUmemorytype type, const void* host, CUdeviceptr device, size_t pitch, size_t height) {
        void* const start = type == CU_MEMORYTYPE_HOST ? (void*)host : (void*)device;
        return cudaPitchedPtr{start, pitch ?: box.WidthInBytes, box.WidthInBytes, height ?: box.Height};
    };
    const cudaMemcpy3DParms node = {
        .srcPos = {box.srcXInBytes, box.srcY, box.srcZ},
        .srcPtr = side(box.srcMemoryType, box.srcHost, box.srcDevice, box.srcPitch, box.srcHeight),
        .dstPos = {box.dstXInBytes, box.dstY, box.dstZ},
        .dstPtr = side(box.dstMemoryType, box.dstHost, box.dstDevice, box.dstPitch, box.dstHeight),
        .extent = {box.WidthInBytes, box.Height, box.Depth},
        .kind = cudaMemcpyDefault,
    };
    return cudaGraphAddMemcpyNode(result, graph, after, count, &node);
}

cudaError_t add_references(CUuserObject object, long count) {
    if (!object) return fail(CUDA_ERROR_INVALID_VALUE, "the object is null");
    if (__atomic_add_fetch(&object->references, count, __ATOMIC_ACQ_REL) > 0) return cudaSuccess;
    object->destroy(object->pointer);
    delete object;
    return cudaSuccess;
}

}  // namespace
}  // namespace warpwright

using namespace warpwright;

extern "C" {

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
    return ON_STREAM(stream, cudaStreamBeginCapture(stream, (cudaStreamCaptureMode)mode));
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* result) { return ON_STREAM(stream, cudaStreamEndCapture(stream, result)); }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* result) {
    return ON_STREAM(stream, cudaStreamIsCapturing(stream, (cudaStreamCaptureStatus*)result));
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    return AFTER_INIT(cudaThreadExchangeStreamCaptureMode((cudaStreamCaptureMode*)mode));
}

CUresult cuGraphCreate(CUgraph* result, unsigned flags) { return AFTER_INIT(cudaGraphCreate(result, flags)); }
CUresult cuGraphClone(CUgraph* result, CUgraph graph) { return AFTER_INIT(cudaGraphClone(result, graph)); }
CUresult cuGraphDestroy(CUgraph graph) { return AFTER_INIT(cudaGraphDestroy(graph)); }
CUresult cuGraphDestroyNode(CUgraphNode node) { return AFTER_INIT(cudaGraphDestroyNode(node)); }
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
    return AFTER_INIT(cudaGraphGetNodes(graph, nodes, count));
}
CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
    return AFTER_INIT(cudaGraphGetRootNodes(graph, nodes, count));
}
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* result) {
    return AFTER_INIT(cudaGraphNodeGetType(node, (cudaGraphNodeType*)result));
}
CUresult cuGraphNodeFindInClone(CUgraphNode* result, CUgraphNode node, CUgraph clone) {
    return AFTER_INIT(cudaGraphNodeFindInClone(result, node, clone));
}
CUresult cuGraphDebugDotPrint(CUgraph graph, const char* path, unsigned flags) {
    return AFTER_INIT(cudaGraphDebugDotPrint(graph, path, flags));
}

CUresult cuGraphAddEmptyNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* after, size_t count) {
    return AFTER_INIT(cudaGraphAddEmptyNode(result, graph, after, count));
}
CUresult cuGraphAddChildGraphNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* after, size_t count, CUgraph child) {
    return AFTER_INIT(cudaGraphAddChildGraphNode(result, graph, after, count, child));
}
CUresult cuGraphAddHostNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* after, size_t count,
                            const CUDA_HOST_NODE_PARAMS* node) {
    return AFTER_INIT(cudaGraphAddHostNode(result, graph, after, count, (const cudaHostNodeParams*)node));
}
CUresult cuGraphAddMemsetNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* after, size_t count,
                              const CUDA_MEMSET_NODE_PARAMS* node, CUcontext) {
    return AFTER_INIT(cudaGraphAddMemsetNode(result, graph, after, count, (const cudaMemsetParams*)node));
}
CUresult cuGraphAddMemcpyNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* after, size_t count,
                              const CUDA_MEMCPY3D* box, CUcontext) {
    return AFTER_INIT(add_copy_node(result, graph, after, count, *box));
}
CUresult cuGraphAddKernelNode_v2(CUgraphNode* result, CUgraph graph, const CUgraphNode* after, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS* given) {
    const auto add = [&](auto node) { return cudaGraphAddKernelNode(result, graph, after, count, node); };
    return AFTER_INIT(with_kernel_node(*given, add));
}
CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode old, const CUDA_KERNEL_NODE_PARAMS* given) {
    return AFTER_INIT(with_kernel_node(*given, [&](auto node) { return cudaGraphKernelNodeSetParams(old, node); }));
}
CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode old, const CUDA_KERNEL_NODE_PARAMS* given) {
    const auto set = [&](auto node) { return cudaGraphExecKernelNodeSetParams(executable, old, node); };
    return AFTER_INIT(with_kernel_node(*given, set));
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* result, CUgraph graph, unsigned long long flags) {
    return AFTER_INIT(cudaGraphInstantiateWithFlags(result, graph, flags));
}
CUresult cuGraphInstantiateWithParams(CUgraphExec* result, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
    return AFTER_INIT(cudaGraphInstantiateWithParams(result, graph, (cudaGraphInstantiateParams*)parameters));
}
CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo* outcome) {
    return AFTER_INIT(cudaGraphExecUpdate(executable, graph, (cudaGraphExecUpdateResultInfo*)outcome));
}
CUresult cuGraphExecDestroy(CUgraphExec executable) { return AFTER_INIT(cudaGraphExecDestroy(executable)); }
CUresult cuGraphUpload(CUgraphExec executable, CUstream stream) { return ON_STREAM(stream, cudaGraphUpload(executable, stream)); }
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) { return ON_STREAM(stream, cudaGraphLaunch(executable, stream)); }

CUresult cuUserObjectCreate(CUuserObject* result, void* pointer, CUhostFn destroy, unsigned count, unsigned) {
    return AFTER_INIT(give(result, new CUuserObject_st{pointer, destroy, count}));
}
CUresult cuUserObjectRetain(CUuserObject object, unsigned count) { return AFTER_INIT(add_references(object, count)); }
CUresult cuUserObjectRelease(CUuserObject object, unsigned count) { return AFTER_INIT(add_references(object, -(long)count)); }
// A graph's references pass to its clones and launches, and CUDA does not say how soon they end. Here they never do.
CUresult cuGraphRetainUserObject(CUgraph, CUuserObject object, unsigned count, unsigned flags) {
    return AFTER_INIT(add_references(object, flags & CU_GRAPH_USER_OBJECT_MOVE ? 0 : count));
}
CUresult cuGraphReleaseUserObject(CUgraph, CUuserObject object, unsigned) { return AFTER_INIT(add_references(object, 0)); }

#if CUDART_VERSION >= 13000
CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* after, const CUgraphEdgeData* edges,
                                     size_t count, CUstreamCaptureMode mode) {
    return ON_STREAM(stream, cudaStreamBeginCaptureToGraph(stream, graph, after, (const cudaGraphEdgeData*)edges, count,
                                                           (cudaStreamCaptureMode)mode));
}
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus* state, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** ends, const CUgraphEdgeData** edges, size_t* count) {
    return ON_STREAM(stream, cudaStreamGetCaptureInfo(stream, (cudaStreamCaptureStatus*)state, (unsigned long long*)id, graph,
                                                      ends, (const cudaGraphEdgeData**)edges, count));
}
CUresult cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode* nodes, const CUgraphEdgeData* edges, size_t count,
                                              unsigned flags) {
    return ON_STREAM(stream, cudaStreamUpdateCaptureDependencies(stream, nodes, (const cudaGraphEdgeData*)edges, count, flags));
}
CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode* starts, const CUgraphNode* ends,
                                   const CUgraphEdgeData* edges, size_t count) {
    return AFTER_INIT(cudaGraphAddDependencies(graph, starts, ends, (const cudaGraphEdgeData*)edges, count));
}
CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode* starts, CUgraphNode* ends, CUgraphEdgeData* edges, size_t* count) {
    return AFTER_INIT(cudaGraphGetEdges(graph, starts, ends, (cudaGraphEdgeData*)edges, count));
}
#endif

}
