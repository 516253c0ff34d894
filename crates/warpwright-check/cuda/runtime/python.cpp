// What an interpreter's process adds: the Python lines that led to a call, and the functions for the hooks.
// Only CPython's public interface is used.
#include <dlfcn.h>
#include <stdio.h>

#include "host.h"
#include "memory.h"

namespace warpwright {
namespace {

struct PyObject;

#define FIND(name, result, ...) result (*name)(__VA_ARGS__) = (result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name)
struct Interpreter {
    FIND(Py_IsInitialized, int);
    FIND(Py_DecRef, void, PyObject*);
    FIND(Py_IncRef, void, PyObject*);
    FIND(PyGILState_GetThisThreadState, void*);
    FIND(PyGILState_Ensure, int);
    FIND(PyGILState_Release, void, int);
    FIND(PyErr_Fetch, void, PyObject**, PyObject**, PyObject**);
    FIND(PyErr_Restore, void, PyObject*, PyObject*, PyObject*);
    FIND(PyEval_GetFrame, PyObject*);
    FIND(PyFrame_GetBack, PyObject*, PyObject*);
    FIND(PyFrame_GetCode, PyObject*, PyObject*);
    FIND(PyFrame_GetLineNumber, int, PyObject*);
    FIND(PyObject_GetAttrString, PyObject*, PyObject*, const char*);
    FIND(PyUnicode_AsUTF8AndSize, const char*, PyObject*, ssize_t*);
};
#undef FIND

}  // namespace

size_t python_stack(char* text, size_t room) {
    static const Interpreter python;
    // `PyFrame_GetBack` is the newest of them, from Python 3.9.
    if (!python.PyFrame_GetBack || !python.Py_IsInitialized() || !python.PyGILState_GetThisThreadState()) return 0;
    const int lock = python.PyGILState_Ensure();
    // A buffer may be freed while an exception is on its way.
    PyObject *type, *value, *traceback;
    python.PyErr_Fetch(&type, &value, &traceback);

    size_t used = 0;
    PyObject* frame = python.PyEval_GetFrame();
    python.Py_IncRef(frame);
    while (frame) {
        PyObject* const code = python.PyFrame_GetCode(frame);
        PyObject* const file = python.PyObject_GetAttrString(code, "co_filename");
        const char* const name = file ? python.PyUnicode_AsUTF8AndSize(file, nullptr) : nullptr;
        const size_t size = snprintf(text + used, room - used, "%d %s", python.PyFrame_GetLineNumber(frame), name ? name : "");
        const bool fits = size < room - used;
        if (fits) used += size + 1;
        PyObject* const caller = fits ? python.PyFrame_GetBack(frame) : nullptr;
        for (PyObject* object : {file, code, frame}) python.Py_DecRef(object);
        frame = caller;
    }

    python.PyErr_Restore(type, value, traceback);
    python.PyGILState_Release(lock);
    return used;
}

}  // namespace warpwright

// For the hooks, in `python/_warpwright_hooks/checker.py`.
extern "C" void warpwright_cannot_check(const char* reason) {
    warpwright::tell(warpwright::CannotCheck{warpwright::text_at(reason)}, "a hook");
}

// For a framework's operator, which the host computes on a packed copy. It does not make the host wait for the stream.
extern "C" cudaError_t warpwright_move_operand(const char* operation, const void* device, size_t pitch, void* host,
                                               size_t width, size_t rows, cudaMemcpyKind kind, bool is_used,
                                               cudaStream_t stream) {
    using namespace warpwright;
    const Side operand = {device, pitch}, packed = {host, width};
    if (kind == cudaMemcpyHostToDevice) return copy(operation, operand, packed, {width, rows, 1}, kind, on(stream));
    const cudaError_t error = copy(operation, packed, operand, {width, rows, 1}, kind, on(stream));
    if (!error && is_used) tell(UseOperand{operand, {width, rows, 1}}, operation);
    return error;
}
