// Preloaded into every process of a command, so that `PYTHONPATH=src pytest` does not lose the start-up hook.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Only an interpreter has it.
void Py_Initialize(void) __attribute__((weak));

__attribute__((constructor)) static void keep_path(void) {
    const char *const ours = getenv("WARPWRIGHT_PYTHON_HOOK"), *const theirs = getenv("PYTHONPATH") ?: "";
    if (!Py_Initialize || !ours || strncmp(theirs, ours, strlen(ours)) == 0) return;
    char* both;
    if (asprintf(&both, "%s%s%s", ours, *theirs ? ":" : "", theirs) >= 0) setenv("PYTHONPATH", both, 1);
}
