// Loading and linking. All code is PTX here, and linking joins its texts.
// A library is a module, and a kernel is a function.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

// Its address is the kernel's stub for the checker, so the runtime's functions take it too. Never deleted.
struct CUfunc_st {
    CUmodule module;
    const char* name;
    CUfunc_st* next;
};

// Never deleted, so that the checker can explain a use after it has been unloaded.
struct CUmod_st {
    warpwright::u64 number;
    CUfunction functions;
};

struct CUlinkState_st {
    unsigned max_registers;
    char* text;
    size_t size;
    // Writes to `text`.
    FILE* writer;
};

namespace warpwright {
namespace {

// The contents of a file, with a zero byte after them.
struct FileContents {
    char* start = nullptr;
    size_t size = 0;

    ~FileContents() { free(start); }

    cudaError_t read(const char* path) {
        FILE* const file = path ? fopen(path, "rb") : nullptr;
        if (!file) return fail(CUDA_ERROR_FILE_NOT_FOUND, "the file cannot be opened");
        FILE* const writer = open_memstream(&start, &size);
        char chunk[4096];
        while (const size_t count = fread(chunk, 1, sizeof chunk, file)) fwrite(chunk, 1, count, writer);
        fclose(writer), fclose(file);
        return cudaSuccess;
    }
};

// `size` is SIZE_MAX if the program has not given it.
cudaError_t find_ptx(Text* result, const void* image, size_t size) {
    if (!image) return fail(CUDA_ERROR_INVALID_VALUE, "the image is null");
    return ask(FindPtx{.image = {image, strnlen((const char*)image, size)}}, result);
}

// Returns the most registers that a thread may have, or 0. The compiler that would write the logs does not run.
u32 apply_options(unsigned count, CUjit_option* options, void** values) {
    u32 max_registers = 0;
    for (unsigned i = 0; i < count; ++i) {
        switch (options[i]) {
        case CU_JIT_MAX_REGISTERS: max_registers = (uintptr_t)values[i]; break;
        case CU_JIT_INFO_LOG_BUFFER:
        case CU_JIT_ERROR_LOG_BUFFER: offer((char*)values[i], 0); break;
        case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES:
        case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: values[i] = nullptr; break;
        default: break;
        }
    }
    return max_registers;
}

cudaError_t load_image(CUmodule* result, const void* image, u32 max_registers = 0) {
    Text ptx;
    u64 number;
    return find_ptx(&ptx, image, SIZE_MAX) ?: ask(LoadModule{ptx, max_registers}, &number) ?: give(result, new CUmod_st{number});
}

cudaError_t load_file(CUmodule* result, const char* path, u32 max_registers = 0) {
    FileContents contents;
    return contents.read(path) ?: load_image(result, contents.start, max_registers);
}

cudaError_t require_module(CUmodule module) {
    return module ? cudaSuccess : fail(CUDA_ERROR_INVALID_HANDLE, "the module is null");
}

cudaError_t unload(CUmodule module) { return require_module(module) ?: ask(UnloadModule{module->number}); }

CUfunction handle_for(CUmodule module, const char* name) {
    const Turn turn;
    for (CUfunction known = module->functions; known; known = known->next)
        if (strcmp(known->name, name) == 0) return known;
    return module->functions = new CUfunc_st{module, strdup(name), module->functions};
}

cudaError_t find_function(CUfunction* result, CUmodule module, const char* name) {
    if (const cudaError_t error = require_module(module)) return error;
    const CUfunction function = handle_for(module, name);
    return ask(FindKernel{.module = module->number, .stub = function, .name = text_at(name)}) ?: give(result, function);
}

cudaError_t find_global(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
    Variable variable;
    if (const cudaError_t error = require_module(module) ?: ask(FindGlobal{module->number, text_at(name)}, &variable))
        return error;
    offer(address, variable.address);
    offer(size, variable.bytes);
    return cudaSuccess;
}

cudaError_t start_link(CUlinkState* result, u32 max_registers) {
    const CUlinkState link = new CUlinkState_st{max_registers};
    link->writer = open_memstream(&link->text, &link->size);
    return give(result, link);
}

cudaError_t add_to_link(CUlinkState link, const void* image, size_t size, const char* name) {
    // What a kernel calls of the device's runtime is named when it is reached.
    if (name && strstr(name, "libcudadevrt.a")) return cudaSuccess;
    Text ptx;
    if (const cudaError_t error = find_ptx(&ptx, image, size)) return error;
    fprintf(link->writer, "%.*s\n", (int)ptx.bytes, (const char*)ptx.start);
    return cudaSuccess;
}

cudaError_t add_file_to_link(CUlinkState link, const char* path) {
    FileContents contents;
    return contents.read(path) ?: add_to_link(link, contents.start, contents.size, path);
}

cudaError_t complete_link(CUlinkState link, void** image, size_t* size) {
    // As in `src/build/appendix.rs`.
    if (link->max_registers) fprintf(link->writer, "//warpwright registers %u\n", link->max_registers);
    fflush(link->writer);
    offer(size, link->size + 1);
    return give(image, link->text);
}

}  // namespace
}  // namespace warpwright

using namespace warpwright;

extern "C" {

CUresult cuModuleLoad(CUmodule* result, const char* path) { return IN_CONTEXT(load_file(result, path)); }
CUresult cuModuleLoadData(CUmodule* result, const void* image) { return IN_CONTEXT(load_image(result, image)); }
CUresult cuModuleLoadFatBinary(CUmodule* result, const void* image) { return IN_CONTEXT(load_image(result, image)); }
CUresult cuModuleLoadDataEx(CUmodule* result, const void* image, unsigned count, CUjit_option* options, void** values) {
    return IN_CONTEXT(load_image(result, image, apply_options(count, options, values)));
}
CUresult cuModuleUnload(CUmodule module) { return AFTER_INIT(unload(module)); }
CUresult cuModuleGetFunction(CUfunction* result, CUmodule module, const char* name) {
    return AFTER_INIT(find_function(result, module, name));
}
CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
    return AFTER_INIT(find_global(address, size, module, name));
}
CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* result) { return AFTER_INIT(give(result, CU_MODULE_LAZY_LOADING)); }

CUresult cuLibraryLoadData(CUlibrary* result, const void* image, CUjit_option* options, void** values, unsigned count,
                           CUlibraryOption*, void**, unsigned) {
    return AFTER_INIT(load_image((CUmodule*)result, image, apply_options(count, options, values)));
}
CUresult cuLibraryLoadFromFile(CUlibrary* result, const char* path, CUjit_option* options, void** values, unsigned count,
                               CUlibraryOption*, void**, unsigned) {
    return AFTER_INIT(load_file((CUmodule*)result, path, apply_options(count, options, values)));
}
CUresult cuLibraryUnload(CUlibrary library) { return AFTER_INIT(unload((CUmodule)library)); }
CUresult cuLibraryGetModule(CUmodule* result, CUlibrary library) { return IN_CONTEXT(give(result, library)); }
CUresult cuLibraryGetKernel(CUkernel* result, CUlibrary library, const char* name) {
    return AFTER_INIT(find_function((CUfunction*)result, (CUmodule)library, name));
}
CUresult cuLibraryGetGlobal(CUdeviceptr* address, size_t* size, CUlibrary library, const char* name) {
    return AFTER_INIT(find_global(address, size, (CUmodule)library, name));
}
CUresult cuLibraryGetManaged(CUdeviceptr* address, size_t* size, CUlibrary library, const char* name) {
    return AFTER_INIT(find_global(address, size, (CUmodule)library, name));
}

CUresult cuKernelGetFunction(CUfunction* result, CUkernel kernel) { return IN_CONTEXT(give(result, kernel)); }
CUresult cuKernelGetLibrary(CUlibrary* result, CUkernel kernel) { return AFTER_INIT(give(result, ((CUfunction)kernel)->module)); }
CUresult cuKernelGetName(const char** result, CUkernel kernel) { return AFTER_INIT(give(result, ((CUfunction)kernel)->name)); }
CUresult cuFuncGetModule(CUmodule* result, CUfunction function) { return AFTER_INIT(give(result, function->module)); }
CUresult cuFuncGetName(const char** result, CUfunction function) { return AFTER_INIT(give(result, function->name)); }

CUresult cuLinkCreate_v2(unsigned count, CUjit_option* options, void** values, CUlinkState* result) {
    return AFTER_INIT(start_link(result, apply_options(count, options, values)));
}
CUresult cuLinkAddData_v2(CUlinkState link, CUjitInputType, void* image, size_t size, const char* name, unsigned,
                          CUjit_option*, void**) {
    return AFTER_INIT(add_to_link(link, image, size, name));
}
CUresult cuLinkAddFile_v2(CUlinkState link, CUjitInputType, const char* path, unsigned, CUjit_option*, void**) {
    return AFTER_INIT(add_file_to_link(link, path));
}
CUresult cuLinkComplete(CUlinkState link, void** image, size_t* size) { return AFTER_INIT(complete_link(link, image, size)); }
CUresult cuLinkDestroy(CUlinkState link) {
    fclose(link->writer);
    free(link->text);
    delete link;
    return CUDA_SUCCESS;
}

ALSO_AS(cuLinkCreate, cuLinkCreate_v2);
ALSO_AS(cuLinkAddData, cuLinkAddData_v2);
ALSO_AS(cuLinkAddFile, cuLinkAddFile_v2);

}
