// Stream capture.
#include "graphs.h"

using namespace warpwright;

namespace {

cudaError_t check_mode(const char* api, cudaStreamCaptureMode mode) {
    if ((unsigned)mode <= cudaStreamCaptureModeRelaxed) return cudaSuccess;
    return refuse(api, cudaErrorInvalidValue, "the mode is not a cudaStreamCaptureMode");
}

cudaError_t begin_capture(const char* api, cudaStream_t stream, cudaStreamCaptureMode mode, cudaGraph_t graph,
                          Handles after) {
    if (const cudaError_t error = check_mode(api, mode)) return error;
    return request(api, BeginCapture{.stream = stream, .mode = (CaptureMode)mode, .graph = graph, .after = after});
}

}  // namespace

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    return begin_capture(__func__, stream, mode, nullptr, {});
}
#if CUDART_VERSION >= 12030
cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t* after,
                                          const cudaGraphEdgeData* edges, size_t count, cudaStreamCaptureMode mode) {
    if (!graph) return refuse(__func__, cudaErrorInvalidValue, "the graph is null");
    check_plain(edges, count);
    return begin_capture(__func__, stream, mode, graph, {after, count});
}
#endif
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* result) {
    Handle graph = nullptr;
    const cudaError_t error = request(__func__, EndCapture{stream}, &graph);
    if (result) *result = (cudaGraph_t)graph;
    return error;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
    if (const cudaError_t error = check_mode(__func__, *mode)) return error;
    return fetch(mode, __func__, ExchangeCaptureMode{(CaptureMode)*mode});
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* result) {
    CaptureFacts facts = {};
    const cudaError_t error = request(__func__, DescribeCapture{stream}, &facts);
    return store_result(result, __func__, error, facts.state);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* state, unsigned long long* id,
                                     cudaGraph_t* graph, const cudaGraphNode_t** ends,
                                     EDGE_DATA(const cudaGraphEdgeData** edges) size_t* count) {
    CaptureFacts facts = {};
    cudaError_t error = request(__func__, DescribeCapture{stream}, &facts);
    error = store_result(state, __func__, error, facts.state);
    if (error != cudaSuccess || facts.state != CaptureState::Active) return error;
    if (id) *id = facts.id;
    if (graph) *graph = (cudaGraph_t)facts.graph;

    size_t length = 0;
    if ((error = list_nodes(__func__, Relation::CaptureEnds, stream, nullptr, &length))) return error;
    if (count) *count = length;
    if (!ends) return cudaSuccess;
    // CUDA keeps the arrays until the stream's next call, which may come after any number of calls on others.
    cudaGraphNode_t* const nodes = new cudaGraphNode_t[length];
    *ends = nodes;
#if CUDART_VERSION >= 13000
    if (edges) *edges = new cudaGraphEdgeData[length]();
#endif
    return list_nodes(__func__, Relation::CaptureEnds, stream, nodes, &length);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes,
                                                EDGE_DATA(const cudaGraphEdgeData* edges) size_t count, unsigned flags) {
    check_plain(edges, count);
    const bool replaces = flags == cudaStreamSetCaptureDependencies;
    return request(__func__, SetCaptureEnds{.stream = stream, .nodes = {nodes, count}, .replaces = replaces});
}
