// Stands in for NVRTC, and has the real one compile each program twice: for the checker, and as it was asked to.
// Whichever form the program then asks for, it gets PTX with the appendix of `src/build/appendix.rs`.
#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <map>
#include <mutex>
#include <string>
#include <vector>

// The toolkit's NVRTC, or an empty text.
extern "C" const char warpwright_toolkit_nvrtc[];

namespace {

// From `nvrtcResult`.
constexpr int kSuccess = 0, kInternalError = 11;

// The starts of options for the optimiser, for debugging and for machine code, without their hyphens.
const char* const kDroppedOptions[] = {"G", "device-debug", "dopt", "lineinfo", "generate-line-info", "dlto",
                                       "dlink-time-opt", "gen-opt-lto", "Ofc", "Ofast-compile", "pch", "create-pch",
                                       "use-pch"};

struct Program {
    // The handle of the ordinary build. The program has that of the checked one.
    void* twin = nullptr;
    std::string sources, ptx;
};

Program& program_of(void* handle) {
    static std::mutex lock;
    static auto& programs = *new std::map<void*, Program>;
    const std::lock_guard<std::mutex> guard(lock);
    return programs[handle];
}

void* open_real() {
    // A hook names the NVRTC of the Python environment.
    const std::string path = getenv("WARPWRIGHT_NVRTC") ?: warpwright_toolkit_nvrtc;
    glob_t builtins;
    // NVRTC asks the loader for these by name, and a wheel's folder is not among those searched.
    if (glob((path.substr(0, path.rfind('/')) + "/libnvrtc-builtins.so.*").c_str(), 0, nullptr, &builtins) == 0)
        dlopen(builtins.gl_pathv[0], RTLD_LAZY);
    globfree(&builtins);
    void* const library = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY);
    if (!library) fputs("warpwright: NVRTC was not found. Install it with: pip install nvidia-cuda-nvrtc\n", stderr);
    return library;
}

void* find_real(const char* name) {
    static void* const library = open_real();
    return library ? dlsym(library, name) : nullptr;
}

template <typename... Arguments>
int call_real(const char* name, Arguments... arguments) {
    const auto function = (int (*)(Arguments...))find_real(name);
    return function ? function(arguments...) : kInternalError;
}

std::string appendix_part(const std::string& title, const char* text) {
    std::string part = "\n//warpwright " + title + "\n";
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        part.append("//|").append(text, length) += '\n';
    }
    return part;
}

bool has_name(const char* option, const char* name) {
    option += strspn(option, "-");
    return strncmp(option, name, strlen(name)) == 0;
}

// The options of a build that ends in PTX.
std::vector<std::string> options_for_ptx(int count, const char* const* given) {
    std::vector<std::string> options;
    bool is_for_linking = false, is_relocatable = false;
    for (int i = 0; i < count; ++i) {
        std::string option = given[i];
        const bool is_option = option[0] == '-';
        is_for_linking |= has_name(given[i], "dlto") || has_name(given[i], "dlink-time-opt");
        is_relocatable |= has_name(given[i], "rdc") || has_name(given[i], "relocatable-device-code");
        bool is_dropped = false;
        for (const char* name : kDroppedOptions) is_dropped |= is_option && has_name(given[i], name);
        const size_t target = option.find("sm_");
        const bool names_target = target == 0 || has_name(given[i], "arch") || has_name(given[i], "gpu-architecture");
        if (names_target && target != option.npos) option.replace(target, 2, "compute");
        if (!is_dropped) options.push_back(option);
    }
    if (is_for_linking && !is_relocatable) options.push_back("-rdc=true");
    // From 12.9 it would start the driver, to look for a cache.
    int major = 0, minor = 0;
    call_real("nvrtcVersion", &major, &minor);
    if (major * 100 + minor >= 1209) options.push_back("-no-cache");
    return options;
}

int compile(void* handle, const std::vector<std::string>& options, std::string* ptx) {
    std::vector<const char*> words;
    for (const std::string& option : options) words.push_back(option.c_str());
    size_t size = 0;
    if (const int error = call_real("nvrtcCompileProgram", handle, (int)words.size(), words.data())) return error;
    if (const int error = call_real("nvrtcGetPTXSize", handle, &size)) return error;
    std::vector<char> text(size + 1);
    const int error = call_real("nvrtcGetPTX", handle, text.data());
    *ptx = text.data();
    return error;
}

}  // namespace

extern "C" {

int nvrtcCreateProgram(void** result, const char* source, const char* name, int count, const char* const* headers,
                       const char* const* header_names) {
    if (const int error = call_real(__func__, result, source, name, count, headers, header_names)) return error;
    Program& program = program_of(*result);
    program.sources = appendix_part(std::string("source ") + (name && *name ? name : "default_program"), source);
    for (int i = 0; i < count; ++i) program.sources += appendix_part(std::string("source ") + header_names[i], headers[i]);
    return call_real(__func__, &program.twin, source, name, count, headers, header_names);
}

int nvrtcDestroyProgram(void** handle) {
    if (handle && *handle) {
        call_real(__func__, &program_of(*handle).twin);
        program_of(*handle) = {};
    }
    return call_real(__func__, handle);
}

int nvrtcAddNameExpression(void* handle, const char* expression) {
    return call_real(__func__, handle, expression) ?: call_real(__func__, program_of(handle).twin, expression);
}

int nvrtcCompileProgram(void* handle, int count, const char* const* given) {
    const std::vector<std::string> ordinary = options_for_ptx(count, given);
    std::vector<std::string> debug = ordinary;
    debug.push_back("-G");
    Program& program = program_of(handle);
    std::string optimized;
    if (const int error = compile(handle, debug, &program.ptx) ?: compile(program.twin, ordinary, &optimized)) return error;
    program.ptx += appendix_part("optimized", optimized.c_str()) + program.sources;
    for (const std::string& option : ordinary)
        if (has_name(option.c_str(), "maxrregcount=")) program.ptx += appendix_part("registers " + option.substr(option.find('=') + 1), "");
    return kSuccess;
}

#define GIVES_PTX(name)                                                                                     \
    int name##Size(void* handle, size_t* size) { return *size = program_of(handle).ptx.size() + 1, kSuccess; } \
    int name(void* handle, char* text) { return strcpy(text, program_of(handle).ptx.c_str()), kSuccess; }
GIVES_PTX(nvrtcGetPTX)
GIVES_PTX(nvrtcGetCUBIN)
GIVES_PTX(nvrtcGetLTOIR)

const char* nvrtcGetErrorString(int code) {
    const auto function = (const char* (*)(int))find_real(__func__);
    return function ? function(code) : "NVRTC was not found";
}

// The rest have at most three parameters, each a pointer or an integer.
#define PASSES_ON(name) \
    int name(void* first, void* second, void* third) { return call_real(#name, first, second, third); }
PASSES_ON(nvrtcVersion)
PASSES_ON(nvrtcGetNumSupportedArchs)
PASSES_ON(nvrtcGetSupportedArchs)
PASSES_ON(nvrtcGetLoweredName)
PASSES_ON(nvrtcGetProgramLog)
PASSES_ON(nvrtcGetProgramLogSize)
PASSES_ON(nvrtcGetNVVM)
PASSES_ON(nvrtcGetNVVMSize)
PASSES_ON(nvrtcGetOptiXIR)
PASSES_ON(nvrtcGetOptiXIRSize)
PASSES_ON(nvrtcGetPCHCreateStatus)
PASSES_ON(nvrtcGetPCHHeapSize)
PASSES_ON(nvrtcGetPCHHeapSizeRequired)
PASSES_ON(nvrtcSetPCHHeapSize)
PASSES_ON(nvrtcSetFlowCallback)
PASSES_ON(nvrtcGetBundledHeadersInfo)
PASSES_ON(nvrtcInstallBundledHeaders)
PASSES_ON(nvrtcRemoveBundledHeaders)

}
