// Graphs as wholes: their edges, and their executable forms.
#include "graphs.h"

#include <stdio.h>

#include "host.h"

using namespace warpwright;

namespace {

cudaError_t instantiate(const char* api, cudaGraphExec_t* result, cudaGraph_t graph, u64 flags) {
    return fetch(result, api, Instantiate{.graph = graph, .flags = flags});
}

cudaError_t list_edges(const char* api, cudaGraph_t graph, cudaGraphNode_t* starts, cudaGraphNode_t* ends, size_t* count) {
    if (const cudaError_t error = list_nodes(api, Relation::EdgeStarts, graph, starts, count)) return error;
    return ends ? list_nodes(api, Relation::EdgeEnds, graph, ends, count) : cudaSuccess;
}

}  // namespace

cudaError_t cudaGraphCreate(cudaGraph_t* result, unsigned flags) {
    if (flags) return refuse(__func__, cudaErrorInvalidValue, "its flags must be 0");
    return fetch(result, __func__, CreateGraph{});
}
cudaError_t cudaGraphClone(cudaGraph_t* result, cudaGraph_t graph) { return fetch(result, __func__, CloneGraph{graph}); }
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return request(__func__, DestroyGraph{graph}); }
cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node) { return request(__func__, DestroyNode{node}); }
cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t* result, cudaGraphNode_t node, cudaGraph_t clone) {
    return fetch(result, __func__, FindInClone{.node = node, .clone = clone});
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* starts, const cudaGraphNode_t* ends,
                                     EDGE_DATA(const cudaGraphEdgeData* edges) size_t count) {
    check_plain(edges, count);
    return request(__func__, ChangeEdges{.graph = graph, .starts = {starts, count}, .ends = {ends, count}, .adds = true});
}
cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* starts, const cudaGraphNode_t* ends,
                                        EDGE_DATA(const cudaGraphEdgeData* edges) size_t count) {
    check_plain(edges, count);
    return request(__func__, ChangeEdges{.graph = graph, .starts = {starts, count}, .ends = {ends, count}});
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
    return list_nodes(__func__, Relation::Members, graph, nodes, count);
}
cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
    return list_nodes(__func__, Relation::Roots, graph, nodes, count);
}
cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* starts, cudaGraphNode_t* ends,
                              EDGE_DATA(cudaGraphEdgeData* edges) size_t* count) {
    make_plain(edges, count);
    return list_edges(__func__, graph, starts, ends, count);
}
cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                         EDGE_DATA(cudaGraphEdgeData* edges) size_t* count) {
    make_plain(edges, count);
    return list_nodes(__func__, Relation::Dependencies, node, nodes, count);
}
cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                           EDGE_DATA(cudaGraphEdgeData* edges) size_t* count) {
    make_plain(edges, count);
    return list_nodes(__func__, Relation::Dependents, node, nodes, count);
}

// Only the edges, between the nodes' handles.
cudaError_t cudaGraphDebugDotPrint(cudaGraph_t graph, const char* path, unsigned) {
    size_t count = 0;
    if (const cudaError_t error = list_edges(__func__, graph, nullptr, nullptr, &count)) return error;
    FILE* const file = fopen(path, "w");
    if (!file) return refuse(__func__, cudaErrorOperatingSystem, "the file cannot be written");
    cudaGraphNode_t* const nodes = new cudaGraphNode_t[2 * count];
    const cudaError_t error = list_edges(__func__, graph, nodes, nodes + count, &count);
    fputs("digraph {\n", file);
    for (size_t i = 0; i < count; ++i) fprintf(file, "  \"%p\" -> \"%p\";\n", nodes[i], nodes[count + i]);
    fputs("}\n", file);
    fclose(file);
    delete[] nodes;
    return error;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* result, cudaGraph_t graph, unsigned long long flags) {
    return instantiate(__func__, result, graph, flags);
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* result, cudaGraph_t graph, unsigned long long flags) {
    return instantiate(__func__, result, graph, flags);
}
cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t* result, cudaGraph_t graph, cudaGraphInstantiateParams* p) {
    const cudaError_t error = instantiate(__func__, result, graph, p->flags);
    p->errNode_out = nullptr;
    p->result_out = error ? cudaGraphInstantiateError : cudaGraphInstantiateSuccess;
    return error;
}
cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t executable, unsigned long long* result) {
    return fetch(result, __func__, ExecutableFlags{executable});
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return request(__func__, DestroyExecutable{executable}); }

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* info) {
    Update update = {};
    const cudaError_t error = request(__func__, UpdateExecutable{.executable = executable, .graph = graph}, &update);
    const auto result = update.result == UpdateResult::ShapeChanged  ? cudaGraphExecUpdateErrorTopologyChanged
                        : update.result == UpdateResult::KindChanged ? cudaGraphExecUpdateErrorNodeTypeChanged
                        : error                                      ? cudaGraphExecUpdateError
                                                                     : cudaGraphExecUpdateSuccess;
    if (info) *info = {result, (cudaGraphNode_t)update.node, nullptr};
    if (update.result == UpdateResult::Success) return error;
    return refuse(__func__, cudaErrorGraphExecUpdateFailure,
                  "the new graph has other nodes or edges, so the executable one stays as it was");
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned is_enabled) {
    return request(__func__, EnableNode{.executable = executable, .node = node, .is_enabled = is_enabled != 0});
}
cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned* result) {
    return fetch(result, __func__, IsNodeEnabled{.executable = executable, .node = node});
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    const cudaError_t error = request(__func__, LaunchGraph{.executable = executable, .stream = stream});
    stand_still_for_host_nodes();
    return error;
}

// These two change only how long a launch takes.
cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t) { return request(__func__, ExecutableFlags{executable}); }
cudaError_t cudaDeviceGraphMemTrim(int device) { return request(__func__, DescribeCard{.device = device}); }
