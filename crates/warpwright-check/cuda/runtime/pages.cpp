// Catches an interpreter's accesses to pinned and managed memory that work in flight is using.
//
// Its code has no hooks, so between its calls of the driver such pages are protected, and the first fault is
// reported as an access. Only pages that are wholly in use are, since a system call on one would fail.
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host.h"

namespace warpwright {
namespace {

// Each costs a request whenever work is queued, so only the newest are followed.
constexpr size_t kMostGuarded = 32;

// The turn guards these.
struct Guarded {
    Span bytes;
    // Its window, as of this version.
    Window window;
    u64 version;
    bool is_protected;
} guarded[kMostGuarded];
size_t buffers_guarded;
// A callback may tell another thread of its stream's progress in ways that cannot be seen here.
bool has_given_up;

// The last page counts as wholly in use if the part reaches the buffer's end.
void protect_part(Guarded* buffer, Span part, int protection) {
    const u64 page = getpagesize(), spare = part.end == buffer->bytes.end ? page - 1 : 0;
    const u64 start = ((u64)part.start + page - 1) / page * page, end = ((u64)part.end + spare) / page * page;
    if (start < end) buffer->is_protected |= mprotect((void*)start, end - start, protection) == 0;
}

}  // namespace

void guard_buffer(Span bytes) { guarded[buffers_guarded++ % kMostGuarded] = {.bytes = bytes, .version = UINT64_MAX}; }

void forget_guarded_buffer(Address start) {
    for (Guarded& buffer : guarded)
        if (buffer.bytes.start == start) buffer = {};
}

void stop_guarding() { has_given_up = true; }

void protect_pages() {
    const Turn turn;
    const Watching watching = present_watching();
    if (!buffers_guarded || has_given_up || !watching.is_on || watching.kernel_waits || !hears_of_faults()) return;
    for (Guarded& buffer : guarded) {
        if (!buffer.bytes.start || buffer.version == watching.version) continue;
        buffer.window = tell(Watch{buffer.bytes.start});
        buffer.version = watching.version;
    }
    for (Guarded& buffer : guarded) {
        protect_part(&buffer, buffer.window.writes, PROT_READ);
        protect_part(&buffer, buffer.window.reads, PROT_NONE);
    }
}

void unprotect_pages() {
    for (Guarded& buffer : guarded) {
        if (buffer.is_protected) mprotect((void*)buffer.bytes.start, size_of(buffer.bytes), PROT_READ | PROT_WRITE);
        buffer.is_protected = false;
    }
}

bool catch_access(Address address, bool is_write) {
    {
        const Turn turn;
        const u64 page = getpagesize();
        Guarded* holder = nullptr;
        for (Guarded& buffer : guarded)
            if (buffer.bytes.start <= address && (u64)address < ((u64)buffer.bytes.end + page - 1) / page * page) holder = &buffer;
        if (!holder) return false;
        holder->is_protected = true;  // whoever did that
        unprotect_pages();
        if (address >= holder->bytes.end) return true;
    }
    report_access(address, is_write);
    return true;
}

}  // namespace warpwright
