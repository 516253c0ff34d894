// What the channel needs from the parts that watch the host code.
#pragma once

#include "channel.h"

namespace warpwright {

// The status when the checker has gone, or has stopped the program.
constexpr int kDismissed = 125;

// connection.cpp
extern int checker, shared_file;
extern bool has_used_cuda;
// Tells the checker of this process, unless that has been done.
void introduce();
bool is_known_to_checker();

// host.cpp
void watch_for_crashes();
// Whether the program has left the handler of bad accesses in place.
bool hears_of_faults();
void limit_processor_time(u64 seconds);
u32 live_threads();
void forget_other_threads();
// Starts a detached thread that is not counted among the program's.
void start_own_thread(void* (*function)(void*));
// The size of the block that malloc or new returned at exactly this address, or 0 if there is none on record.
size_t heap_block_size(const void* start);

// python.cpp
// Writes the line and the file of each Python frame of this thread, innermost first, and returns their size.
// It takes the interpreter's lock, whose holder may be waiting for the turn: so the caller must not have that.
size_t python_stack(char* text, size_t room);

// accesses.cpp
// Hands over the logged `HostAccess` records. They stay valid for the rest of the turn.
Bytes take_accesses();
void update_watching(const Watching& watching);
// Where managed and pinned buffers lie.
Span shared_addresses();
Watching present_watching();
// For an access that no hook has seen. The caller must not have the turn.
void report_access(Address address, bool is_write);

// pages.cpp. The first three need the turn.
void guard_buffer(Span bytes);
void forget_guarded_buffer(Address start);
void unprotect_pages();
void protect_pages();
void stop_guarding();
// For a fault. Returns whether a guarded buffer caused it, and the access may now be repeated.
bool catch_access(Address address, bool is_write);

// callbacks.cpp
void start_callback(const StartCallback& command);
cudaError_t queue_host_function(const char* api, cudaStream_t stream, cudaHostFn_t function, void* data);
cudaHostNodeParams host_function_of(Address closure);
// For the launch of a graph.
void stand_still_for_host_nodes();
// The number of the callback that this thread runs, or 0.
u64 running_callback();
// Follows what callbacks write, and tells the checker when another thread reads it.
// A result is a store that cannot be a flag.
void listen_for_callbacks(const char* address, bool is_write, bool is_result);
// For a call by which a callback may wake another thread.
void announce_callback();

}  // namespace warpwright
