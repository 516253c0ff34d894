// What captures, graphs and their nodes have in common.
#pragma once

#include "channel.h"

namespace warpwright {

// As CUDA lists nodes: without an array it counts them, and otherwise `count` is first the array's length.
inline cudaError_t list_nodes(const char* api, Relation relation, Handle of, cudaGraphNode_t* nodes, size_t* count) {
    if (!count) return refuse(api, cudaErrorInvalidValue, "the pointer for the count is null");
    const size_t room = nodes ? *count : 0;
    const cudaError_t error = fetch(count, api, ListNodes{.relation = relation, .of = of, .room = {nodes, room}});
    if (nodes && *count > room) *count = room;
    return error;
}

// Only CUDA 13 describes edges in its usual functions. Here all are of the plain kind, which is all zeros.
#if CUDART_VERSION >= 13000
#define EDGE_DATA(declaration) declaration,
inline void check_plain(const cudaGraphEdgeData* edges, size_t count) {
    for (size_t i = 0; edges && i < count; ++i)
        if (edges[i].type || edges[i].from_port || edges[i].to_port) unsupported("a graph's edge with a port");
}
inline void make_plain(cudaGraphEdgeData* edges, const size_t* count) {
    for (size_t i = 0; edges && count && i < *count; ++i) edges[i] = {};
}
#else
#define EDGE_DATA(declaration)
#define check_plain(edges, count)
#define make_plain(edges, count)
#endif

}  // namespace warpwright
