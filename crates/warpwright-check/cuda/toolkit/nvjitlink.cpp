// Stands in for nvJitLink. It joins files of PTX, which the checker links when they are loaded.
#include <stdint.h>
#include <string.h>

#include <fstream>
#include <iterator>
#include <string>

namespace {

// From `nvJitLinkResult`.
constexpr int kSuccess = 0, kInvalidInput = 3;

struct Link {
    std::string ptx;
    // As in `src/build/appendix.rs`.
    std::string appendix;
    bool has_machine_code = false;

    // The checker names what it cannot run when that is loaded, and knows it by these bytes.
    const char* result() const { return has_machine_code ? "\177ELF" : ptx.c_str(); }
};

}  // namespace

extern "C" {

int nvJitLinkVersion(unsigned* major, unsigned* minor) {
    // As new as the driver claims to be.
    return *major = 13, *minor = 9, kSuccess;
}

int nvJitLinkCreate(Link** result, uint32_t count, const char** options) {
    Link* const link = *result = new Link;
    for (uint32_t i = 0; i < count; ++i)
        if (strstr(options[i], "-maxrregcount=") == options[i])
            link->appendix = std::string("\n//warpwright registers ") + (strchr(options[i], '=') + 1) + "\n";
    return kSuccess;
}

int nvJitLinkComplete(Link* link) { return link->ptx += link->appendix, kSuccess; }
int nvJitLinkDestroy(Link** link) { return delete *link, *link = nullptr, kSuccess; }

int nvJitLinkAddData(Link* link, int, const char* data, size_t size, const char* name) {
    if (!data) return kInvalidInput;
    // What a kernel calls of the device's runtime is named when it is reached.
    if (name && strstr(name, "libcudadevrt.a")) return kSuccess;
    const std::string text(data, strnlen(data, size));
    if (text.find(".version") == text.npos) link->has_machine_code = true;
    else link->ptx += text + "\n";
    return kSuccess;
}

int nvJitLinkAddFile(Link* link, int type, const char* path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) return kInvalidInput;
    const std::string data(std::istreambuf_iterator<char>(file), {});
    return nvJitLinkAddData(link, type, data.data(), data.size(), path);
}

#define GIVES(name, value)                                                                  \
    int name##Size(Link* link, size_t* size) { return *size = strlen(value) + 1, kSuccess; } \
    int name(Link* link, char* text) { return strcpy(text, value), kSuccess; }
GIVES(nvJitLinkGetLinkedCubin, link->result())
GIVES(nvJitLinkGetLinkedPtx, link->result())
GIVES(nvJitLinkGetLinkedLTOIR, link->result())
GIVES(nvJitLinkGetErrorLog, "")
GIVES(nvJitLinkGetInfoLog, "")

}
