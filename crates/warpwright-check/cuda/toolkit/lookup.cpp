// Finds the driver's functions by name and version. The table is written from NVIDIA's `cudaTypedefs.h`.
#include <string.h>

#include <array>
#include <utility>

#include "../driver/driver.h"

struct DriverEntry {
    const char* name;
    // The version of CUDA that brought this form of the function.
    int version;
    bool uses_default_stream;
    void* function;
};

// The oldest form of a function comes first. A null name ends it.
extern "C" const DriverEntry warpwright_driver_entries[];

namespace warpwright {
namespace {

constexpr size_t kSpareFunctions = 512;
const char* spare_names[kSpareFunctions];

template <size_t index>
int refuse_spare() {
    return unsupported(spare_names[index]);
}

template <size_t... indices>
constexpr auto list_spares(std::index_sequence<indices...>) {
    return std::array{refuse_spare<indices>...};
}

// A function that ends the check, under this name, when it is reached.
void* refusal_of(const char* name, const char* suffix) {
    static constexpr auto spares = list_spares(std::make_index_sequence<kSpareFunctions>());
    char whole[200] = "";
    strncat(strncat(whole, name, sizeof whole / 2), suffix, sizeof whole / 4);
    const Turn turn;
    for (size_t index = 0; index < kSpareFunctions; ++index) {
        if (!spare_names[index]) spare_names[index] = strdup(whole);
        if (strcmp(spare_names[index], whole) == 0) return (void*)spares[index];
    }
    return nullptr;
}

CUdriverProcAddressQueryResult look_up(const char* name, void** result, int version, cuuint64_t flags) {
    const DriverEntry *found = nullptr, *named = nullptr;
    for (const DriverEntry* entry = warpwright_driver_entries; entry->name; ++entry) {
        if (strcmp(entry->name, name) != 0) continue;
        named = entry;
        if (entry->version <= version) found = entry;
    }
    if (found && found->uses_default_stream && (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM))
        *result = refusal_of(name, "_ptsz");
    else if (found) *result = found->function;
    // The driver claims to be newer than the toolkit, whose header cannot tell what later versions have.
    else *result = !named && version > CUDA_VERSION ? refusal_of(name, "") : nullptr;
    if (*result) return CU_GET_PROC_ADDRESS_SUCCESS;
    return named ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

}  // namespace
}  // namespace warpwright

using namespace warpwright;

#undef cuGetProcAddress

extern "C" {

CUresult cuGetProcAddress(const char* name, void** result, int version, cuuint64_t flags) {
    return look_up(name, result, version, flags) == CU_GET_PROC_ADDRESS_SUCCESS ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
CUresult cuGetProcAddress_v2(const char* name, void** result, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* outcome) {
    offer(outcome, look_up(name, result, version, flags));
    return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** result, unsigned version, unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* outcome) {
    offer(outcome, look_up(name, result, version, flags));
    return cudaSuccess;
}

}
