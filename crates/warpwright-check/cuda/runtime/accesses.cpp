// Logs the host code's accesses to managed, pinned and registered memory while work is in flight.
//
// `hooks.cpp` calls `on_access` before each load and store. Those that could race are merged into runs, which go to
// the checker with the next request of any thread, and so before anything else can change the order.
#include "accesses.h"

#include <pthread.h>
#include <unistd.h>

#include "host.h"

namespace warpwright {

bool is_watching;
thread_local CallStack call_stack;

namespace {

constexpr size_t kMaxRuns = 4096, kMaxWindows = 64, kSiteSlots = 4096;
// The callers that tell one place in the code from another. More would multiply the places in a recursion.
constexpr unsigned kCallersInSite = 8;
constexpr useconds_t kNudgeMicroseconds = 50000;

// The turn guards all of these.
Watching watching;
HostAccess runs[kMaxRuns];
size_t run_count;
Window windows[kMaxWindows];
size_t windows_learnt;
struct {
    u64 site;
    size_t latest_run;
} named_sites[kSiteSlots];

// This thread's latest read of a buffer since its latest request, and the version at that time.
thread_local struct {
    Span bytes;
    u64 version;
    bool is_strong;
} last_read;
// This thread has stored to something that a waiting kernel may be polling.
thread_local bool owes_advance;

bool holds(Span span, Address address) { return span.start <= address && address < span.end; }
bool overlap(Span a, Span b) { return a.start < b.end && b.start < a.end; }

Window window_at(Address address) {
    for (size_t i = 0; i < windows_learnt && i < kMaxWindows; ++i)
        if (holds(windows[i].whole, address)) return windows[i];
    const Window window = tell(Watch{address});
    return windows[windows_learnt++ % kMaxWindows] = window;
}

bool may_be_in_buffer(Address address) { return holds(watching.shared, address) || holds(watching.registered, address); }

bool is_in_buffer(Address address) {
    if (!may_be_in_buffer(address)) return false;
    const Turn turn;
    return window_at(address).is_buffer;
}

u64 site_of(const void* instruction, bool is_write) {
    u64 site = (u64)instruction * 4 + is_write * 2 + (running_callback() != 0);
    for (unsigned up = 0; up < kCallersInSite && up < call_stack.depth; ++up)
        site = (site * 0x9e3779b97f4a7c15) ^ (u64)call_stack.caller(up);
    return site ^ site >> 32;
}

HostAccess run_of(Span bytes) {
    return {.start = bytes.start, .width = size_of(bytes), .rows = 1, .pitch = size_of(bytes), .first = bytes};
}

// Adds an access to a run of the same buffer, if it is the next in the run's pattern or the latest again.
bool extend(HostAccess* run, Span bytes) {
    const char* const start = (const char*)run->start;
    const char* const last_row = start + (run->rows - 1) * run->pitch;
    if (last_row <= bytes.start && bytes.end <= last_row + run->width) return true;
    if (run->rows == 1 && (bytes.start == start + run->width || bytes.end == start)) {
        if (bytes.end == start) run->start = bytes.start;
        run->pitch = run->width += size_of(bytes);
        return true;
    }
    if (size_of(bytes) != run->width || bytes.start < last_row + run->width) return false;
    if (run->rows == 1) run->pitch = (const char*)bytes.start - start;
    if (bytes.start != start + run->rows * run->pitch) return false;
    ++run->rows;
    return true;
}

void log_access(Span bytes, bool is_write, bool is_strong, const void* instruction, Span buffer) {
    const u64 site = site_of(instruction, is_write), callback = running_callback();
    auto& named = named_sites[site % kSiteSlots];
    if (named.site != site) {
        tell(NameSite{site}, callback ? "a callback" : "the host");
        named.site = site;
    }
    if (named.latest_run < run_count) {
        HostAccess* const run = &runs[named.latest_run];
        if (run->site == site && run->callback == callback && holds(buffer, run->start) && extend(run, bytes)) {
            run->is_interleaved |= named.latest_run + 1 < run_count;
            return;
        }
    }
    if (run_count >= kMaxRuns - 2) tell(Advance{});  // that leaves room for an echo
    HostAccess run = run_of(bytes);
    run.site = site, run.callback = callback, run.is_write = is_write, run.is_strong = is_strong;
    named.latest_run = run_count;
    runs[run_count++] = run;
}

// A hook runs before its load. If another thread has run work since, the load may have seen that work's flag.
void echo_last_read() {
    if (last_read.bytes.start && last_read.version != watching.version && run_count < kMaxRuns) {
        HostAccess echo = run_of(last_read.bytes);
        echo.callback = running_callback(), echo.is_strong = last_read.is_strong, echo.is_echo = true;
        runs[run_count++] = echo;
    }
    last_read = {};
}

// The host may store to a flag and then block where no hook runs.
void* nudge_waiting_kernels(void*) {
    for (;;) {
        usleep(kNudgeMicroseconds);
        const Turn turn;
        if (watching.kernel_waits) tell(Advance{});
    }
}

}  // namespace

void inspect_access(const void* start, size_t size, bool is_write, bool is_strong, const void* instruction) {
    if (Turn::is_mine() || size == 0) return;
    // A callback's plain store to such a buffer is a result, whose reader must have waited. Any other may be a flag.
    const bool is_result = is_write && !is_strong && running_callback() && is_in_buffer(start);
    listen_for_callbacks((const char*)start, is_write, is_result);
    if (owes_advance) tell(Advance{});
    if (!may_be_in_buffer(start)) return;

    const Turn turn;
    echo_last_read();
    const Window window = window_at(start);
    if (!window.is_buffer) return;
    const bool is_inside = size <= size_of({start, window.whole.end});
    const Span bytes = {start, is_inside ? (const char*)start + size : window.whole.end};
    // A callback is itself work in flight, which later accesses may race with.
    if (running_callback() || overlap(bytes, is_write ? window.writes : window.reads)) {
        log_access(bytes, is_write, is_strong, instruction, window.whole);
        owes_advance = is_write && watching.kernel_waits;
    }
    if (!is_write) last_read = {bytes, watching.version, is_strong};
}

Bytes take_accesses() {
    echo_last_read();
    const Bytes taken = {runs, run_count * sizeof *runs};
    run_count = 0;
    owes_advance = false;
    return taken;
}

Span shared_addresses() { return watching.shared; }

Watching present_watching() { return watching; }

void report_access(Address address, bool is_write) {
    // One instruction may serve many lines of Python, so the place is named anew. It may be the poll of a flag.
    const u64 site = (u64)pthread_self();
    tell(NameSite{site}, "the host");
    const Turn turn;
    if (run_count >= kMaxRuns - 2) tell(Advance{});
    HostAccess run = run_of({address, (const char*)address + 1});
    run.site = site, run.is_write = is_write, run.is_strong = true;
    runs[run_count++] = run;
    tell(Advance{});
}

void update_watching(const Watching& latest) {
    static bool is_nudging;
    if (latest.kernel_waits && !is_nudging) {
        is_nudging = true;
        start_own_thread(nudge_waiting_kernels);
    }
    if (latest.version != watching.version) windows_learnt = 0;
    watching = latest;
    __atomic_store_n(&is_watching, latest.is_on, __ATOMIC_RELAXED);
}

}  // namespace warpwright
