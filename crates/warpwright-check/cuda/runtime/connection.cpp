// Gives each process of the program a connection of its own, and so its own device.
#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "host.h"

namespace warpwright {

int checker = -1, shared_file = -1;
bool has_used_cuda;

namespace {

// Kept from the start, since the program may clear its environment. The first byte of its path stays 0.
sockaddr_un checker_address = {AF_UNIX};
bool is_introduced;
int socket_for_child = -1;

// What the process has registered, in order, to be told again by a forked child.
struct Registration {
    u64 kind;
    Bytes request;
    Registration* next;
} *first_registration, **end_of_registrations = &first_registration;

int connect_to_checker() {
    const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const socklen_t size = offsetof(sockaddr_un, sun_path) + 1 + strlen(checker_address.sun_path + 1);
    if (connect(connection, (sockaddr*)&checker_address, size) == 0) return connection;
    close(connection);
    return -1;
}

// The parent connects, so that the checker knows of the child even if the parent ends first.
void before_fork() {
    Turn::take();
    unprotect_pages();
    socket_for_child = connect_to_checker();
}

void after_fork_in_parent() {
    close(socket_for_child);
    Turn::give_up();
}

void after_fork_in_child() {
    Turn::reset();
    close(checker);
    close(shared_file);
    checker = socket_for_child, shared_file = -1;
    is_introduced = false;
    // Only its managed variables lie there, and they are registered again.
    if (!has_used_cuda) munmap((void*)shared_addresses().start, size_of(shared_addresses()));
    update_watching({});
    forget_other_threads();
}

// Runs before the constructors that register kernels, so its exit handler runs after all the program's.
__attribute__((constructor(101))) void start_runtime() {
    if (const char* name = getenv(kAddressVariable))
        strncpy(checker_address.sun_path + 1, name, sizeof checker_address.sun_path - 2);
    checker = connect_to_checker();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    on_exit([](int status, void*) { is_introduced ? (void)tell(End{status & 0xff}) : (void)0; }, nullptr);
    introduce();
    watch_for_crashes();
}

}  // namespace

bool is_known_to_checker() { return is_introduced; }

void introduce() {
    const Turn turn;
    if (is_introduced) return;
    is_introduced = true;
    if (checker < 0) {
        fprintf(stderr, "%s belongs to a build for the checker: run it under `warpwright check --` of the same version, "
                "or build it again\n", program_invocation_name);
        _exit(kDismissed);
    }
    const Welcome welcome = tell(Start{.process = (u32)getpid(), .is_forked_late = has_used_cuda});
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/fd/%d", welcome.checker, welcome.shared_file);
    shared_file = open(path, O_RDWR | O_CLOEXEC);
    limit_processor_time(welcome.host_seconds);
    // A new device gives the same answers.
    for (Registration* next = first_registration; next && !has_used_cuda; next = next->next)
        exchange("", next->kind, next->request, {});
}

void remember_registration(u64 kind, Bytes request) {
    const Turn turn;
    void* const copy = memcpy(malloc(request.size), request.start, request.size);
    *end_of_registrations = new Registration{kind, {copy, request.size}};
    end_of_registrations = &(*end_of_registrations)->next;
}

}  // namespace warpwright
