// A graph's nodes. Each is drafted by the request that puts the same work on a stream, and then added or set.
#include "graphs.h"
#include "host.h"
#include "memory.h"

using namespace warpwright;

namespace {

const cudaStream_t kDraft = (cudaStream_t)kDraftStream;

cudaError_t no_parameters(const char* api) { return refuse(api, cudaErrorInvalidValue, "the node's parameters are null"); }

// CUDA has two forms of each struct of parameters, with the same fields.
template <typename Parameters>
cudaError_t draft_kernel(const char* api, const Parameters* p) {
    if (!p) return no_parameters(api);
    if (p->extra) return unsupported("a kernel node with its arguments in `extra`");
    return request(api, LaunchKernel{.stub = p->func,
                                     .grid = {p->gridDim.x, p->gridDim.y, p->gridDim.z},
                                     .block = {p->blockDim.x, p->blockDim.y, p->blockDim.z},
                                     .shared_bytes = p->sharedMemBytes,
                                     .stream = kDraft,
                                     .arguments = p->kernelParams});
}

template <typename Parameters>
cudaError_t draft_fill(const char* api, const Parameters* p) {
    if (!p) return no_parameters(api);
    if (p->elementSize != 1 && p->elementSize != 2 && p->elementSize != 4)
        return refuse(api, cudaErrorInvalidValue, "elementSize must be 1, 2 or 4");
    const size_t width = saturating_product(p->width, p->elementSize);
    return request(api, FillMemory{.to = {p->dst, p->height == 1 ? width : p->pitch, p->height},
                                   .size = {width, p->height, 1},
                                   .value = (i32)p->value,
                                   .queue = on(kDraft),
                                   .value_bytes = p->elementSize});
}

template <typename Parameters>
cudaError_t draft_host(const char* api, const Parameters* p) {
    return p ? queue_host_function(api, kDraft, p->fn, p->userData) : no_parameters(api);
}

template <typename Parameters>
cudaError_t draft_allocation(const char* api, Parameters* p) {
    if (!p) return no_parameters(api);
    const int device = p->poolProps.location.id;
    for (size_t i = 0; i < p->accessDescCount; ++i)
        if (p->accessDescs[i].location.id != device) return unsupported("a graph's allocation for several devices");
    Handle pool = nullptr;
    if (const cudaError_t error = request(api, PoolOfCard{.device = device, .is_default = true}, &pool)) return error;
    return fetch(&p->dptr, api, AllocateAsync{.bytes = p->bytesize, .stream = kDraft, .pool = pool});
}

cudaError_t draft_copy(const char* api, const cudaMemcpy3DParms* p) {
    return p ? copy_3d(api, *p, on(kDraft)) : no_parameters(api);
}
cudaError_t draft_release(const char* api, void* pointer) {
    return request(api, FreeAsync{.address = pointer, .stream = kDraft});
}
cudaError_t draft_record(const char* api, cudaEvent_t event) {
    return request(api, RecordEvent{.event = event, .stream = kDraft, .is_external = true});
}
cudaError_t draft_wait(const char* api, cudaEvent_t event) {
    return request(api, StreamWaitEvent{.stream = kDraft, .event = event, .is_external = true});
}

// The function that is named first has the parameters that come last, and its work is drafted by `draft`.
#define ADD(function, draft, ...)                                                                               \
    cudaError_t function(cudaGraphNode_t* result, cudaGraph_t graph, const cudaGraphNode_t* after, __VA_ARGS__) { \
        const char* const api = __func__;                                                                       \
        return (draft) ?: fetch(result, api, AddNode{.graph = graph, .after = {after, count}});                 \
    }
#define SET(function, draft, ...)                              \
    cudaError_t function(cudaGraphNode_t node, __VA_ARGS__) {  \
        const char* const api = __func__;                      \
        return (draft) ?: request(api, SetNode{.node = node}); \
    }
#define SET_EXECUTABLE(function, draft, ...)                                                       \
    cudaError_t function(cudaGraphExec_t executable, cudaGraphNode_t node, __VA_ARGS__) {          \
        const char* const api = __func__;                                                          \
        if (!executable) return refuse(api, cudaErrorInvalidValue, "the executable graph is null"); \
        return (draft) ?: request(api, SetNode{.executable = executable, .node = node});           \
    }
#define ADD_AND_SET(added, set, ...)                    \
    ADD(cudaGraphAdd##added, FIRST(__VA_ARGS__), size_t count, REST(__VA_ARGS__)) \
    SET(cudaGraph##set, __VA_ARGS__)                    \
    SET_EXECUTABLE(cudaGraphExec##set, __VA_ARGS__)
#define FIRST(first, ...) first
#define REST(first, ...) __VA_ARGS__

cudaError_t describe_node(const char* api, cudaGraphNode_t node, NodeKind kind, NodeFacts* facts) {
    if (const cudaError_t error = request(api, DescribeNode{node}, facts)) return error;
    return facts->kind == kind ? cudaSuccess : refuse(api, cudaErrorInvalidValue, "the node is of another type");
}

template <typename T>
cudaError_t object_of_node(T* result, const char* api, cudaGraphNode_t node, NodeKind kind) {
    NodeFacts facts = {};
    const cudaError_t error = describe_node(api, node, kind, &facts);
    return store_result(result, api, error, facts.object);
}

cudaError_t describe_transfer(const char* api, cudaGraphNode_t node, NodeKind kind, TransferFacts* transfer) {
    NodeFacts facts;
    return describe_node(api, node, kind, &facts) ?: request(api, DescribeTransferNode{node}, transfer);
}

#if CUDART_VERSION >= 12020
cudaError_t draft_any(const char* api, cudaGraphNodeParams* p) {
    if (!p) return no_parameters(api);
    switch (p->type) {
    case cudaGraphNodeTypeKernel: return draft_kernel(api, &p->kernel);
    case cudaGraphNodeTypeMemcpy: return draft_copy(api, &p->memcpy.copyParams);
    case cudaGraphNodeTypeMemset: return draft_fill(api, &p->memset);
    case cudaGraphNodeTypeHost: return draft_host(api, &p->host);
    case cudaGraphNodeTypeEmpty: return request(api, DraftEmpty{});
    case cudaGraphNodeTypeWaitEvent: return draft_wait(api, p->eventWait.event);
    case cudaGraphNodeTypeEventRecord: return draft_record(api, p->eventRecord.event);
    case cudaGraphNodeTypeMemAlloc: return draft_allocation(api, &p->alloc);
    case cudaGraphNodeTypeMemFree: return draft_release(api, p->free.dptr);
    case cudaGraphNodeTypeGraph:
#if CUDART_VERSION >= 12090
        if (p->graph.ownership != cudaGraphChildGraphOwnershipClone) return unsupported("a child graph that is moved");
#endif
        return request(api, DraftChild{p->graph.graph});
    default: return unsupported("a conditional or a semaphore in a graph");
    }
}
#endif

}  // namespace

ADD_AND_SET(KernelNode, KernelNodeSetParams, draft_kernel(api, p), const cudaKernelNodeParams* p)
ADD_AND_SET(MemsetNode, MemsetNodeSetParams, draft_fill(api, p), const cudaMemsetParams* p)
ADD_AND_SET(HostNode, HostNodeSetParams, draft_host(api, p), const cudaHostNodeParams* p)
ADD_AND_SET(EventRecordNode, EventRecordNodeSetEvent, draft_record(api, event), cudaEvent_t event)
ADD_AND_SET(EventWaitNode, EventWaitNodeSetEvent, draft_wait(api, event), cudaEvent_t event)
ADD_AND_SET(MemcpyNode, MemcpyNodeSetParams, draft_copy(api, p), const cudaMemcpy3DParms* p)
ADD_AND_SET(MemcpyNode1D, MemcpyNodeSetParams1D, copy_bytes(api, to, from, size, kind, on(kDraft)), void* to,
            const void* from, size_t size, cudaMemcpyKind kind)
ADD_AND_SET(MemcpyNodeToSymbol, MemcpyNodeSetParamsToSymbol, copy_symbol(api, true, symbol, from, size, offset, kind, on(kDraft)),
            const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind)
ADD_AND_SET(MemcpyNodeFromSymbol, MemcpyNodeSetParamsFromSymbol, copy_symbol(api, false, symbol, to, size, offset, kind, on(kDraft)),
            void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind)
ADD(cudaGraphAddEmptyNode, request(api, DraftEmpty{}), size_t count)
ADD(cudaGraphAddMemAllocNode, draft_allocation(api, p), size_t count, cudaMemAllocNodeParams* p)
ADD(cudaGraphAddMemFreeNode, draft_release(api, pointer), size_t count, void* pointer)
ADD(cudaGraphAddChildGraphNode, request(api, DraftChild{child}), size_t count, cudaGraph_t child)
SET_EXECUTABLE(cudaGraphExecChildGraphNodeSetParams, request(api, DraftChild{child}), cudaGraph_t child)
#if CUDART_VERSION >= 13000
ADD(cudaGraphAddNode, (check_plain(edges, count), draft_any(api, p)), const cudaGraphEdgeData* edges, size_t count,
    cudaGraphNodeParams* p)
#elif CUDART_VERSION >= 12020
ADD(cudaGraphAddNode, draft_any(api, p), size_t count, cudaGraphNodeParams* p)
#endif
#if CUDART_VERSION >= 12020
SET(cudaGraphNodeSetParams, draft_any(api, p), cudaGraphNodeParams* p)
SET_EXECUTABLE(cudaGraphExecNodeSetParams, draft_any(api, p), cudaGraphNodeParams* p)
#endif
#undef ADD
#undef SET
#undef SET_EXECUTABLE
#undef ADD_AND_SET
#undef FIRST
#undef REST

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* result) {
    NodeFacts facts = {};
    const cudaError_t error = request(__func__, DescribeNode{node}, &facts);
    const int type = facts.kind == NodeKind::Allocation ? cudaGraphNodeTypeMemAlloc
                     : facts.kind == NodeKind::Release  ? cudaGraphNodeTypeMemFree
                                                        : (int)facts.kind;
    return store_result(result, __func__, error, type);
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* result) {
    KernelNodeFacts facts;
    if (const cudaError_t error = request(__func__, DescribeKernelNode{.node = node}, &facts)) return error;
    // The program may keep these pointers as long as the node.
    void** const arguments = (void**)new char[facts.room_bytes];
    const Dimensions grid = facts.grid, block = facts.block;
    *result = {(void*)facts.stub, {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, facts.shared_bytes, arguments};
    return request(__func__, DescribeKernelNode{.node = node, .room = arguments});
}
cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t node, cudaKernelNodeAttrID attribute,
                                            const cudaKernelNodeAttrValue*) {
    if (attribute != cudaLaunchAttributePriority && attribute != cudaLaunchAttributeAccessPolicyWindow)
        return unsupported("this attribute of a kernel node");
    NodeFacts facts;  // those two only tune it
    return describe_node(__func__, node, NodeKind::Kernel, &facts);
}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms* result) {
    TransferFacts copy;
    if (const cudaError_t error = describe_transfer(__func__, node, NodeKind::Copy, &copy)) return error;
    *result = {};
    result->dstPtr = {(void*)copy.to.base, copy.to.pitch, copy.size.width, copy.to.slice_rows ?: copy.size.rows};
    result->srcPtr = {(void*)copy.from.base, copy.from.pitch, copy.size.width, copy.from.slice_rows ?: copy.size.rows};
    result->extent = {copy.size.width, copy.size.rows, copy.size.slices};
    result->kind = (cudaMemcpyKind)copy.direction;
    return cudaSuccess;
}
cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams* result) {
    TransferFacts fill;
    if (const cudaError_t error = describe_transfer(__func__, node, NodeKind::Fill, &fill)) return error;
    *result = {(void*)fill.to.base, fill.to.pitch, fill.value, fill.value_bytes, fill.size.width / fill.value_bytes, fill.size.rows};
    return cudaSuccess;
}
cudaError_t cudaGraphHostNodeGetParams(cudaGraphNode_t node, cudaHostNodeParams* result) {
    Address closure = nullptr;
    if (const cudaError_t error = object_of_node(&closure, __func__, node, NodeKind::Host)) return error;
    *result = host_function_of(closure);
    return cudaSuccess;
}
cudaError_t cudaGraphMemAllocNodeGetParams(cudaGraphNode_t node, cudaMemAllocNodeParams* result) {
    NodeFacts facts;
    if (const cudaError_t error = describe_node(__func__, node, NodeKind::Allocation, &facts)) return error;
    *result = {{cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, current_device}}, nullptr, 0, facts.bytes, (void*)facts.object};
    return cudaSuccess;
}
cudaError_t cudaGraphMemFreeNodeGetParams(cudaGraphNode_t node, void* result) {
    return object_of_node((void**)result, __func__, node, NodeKind::Release);
}
cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t* result) {
    return object_of_node(result, __func__, node, NodeKind::Child);
}
cudaError_t cudaGraphEventRecordNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* result) {
    return object_of_node(result, __func__, node, NodeKind::Record);
}
cudaError_t cudaGraphEventWaitNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* result) {
    return object_of_node(result, __func__, node, NodeKind::Wait);
}
