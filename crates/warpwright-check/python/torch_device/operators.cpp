// PyTorch's own operators on "cuda" tensors. They are not under test, so the CPU's kernels compute them on copies.
// The checker sees each as reads and writes on the current stream.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "tensors.h"

extern "C" void warpwright_cannot_check(const char* reason);

namespace warpwright {
namespace {

using at::Tensor;
using c10::DispatchKey;
using c10::IValue;
using c10::OperatorHandle;
using torch::jit::Stack;

constexpr c10::DispatchKeySet kOnCpu(DispatchKey::CPU), kOnCuda(DispatchKey::CUDA);

bool name_has(const OperatorHandle& op, std::initializer_list<const char*> parts) {
    const std::string& name = op.operator_name().name;
    return std::any_of(parts.begin(), parts.end(), [&](const char* part) { return name.find(part) != name.npos; });
}

// The others choose among an operand's elements or may ignore it, so it need not be initialised throughout.
bool uses_every_element(const OperatorHandle& op) {
    return !name_has(op, {"index", "gather", "scatter", "mask", "where", "take", "put", "embedding", "tril", "triu",
                          "::cat", "addmm", "addbmm", "addmv", "nan_to_num", "_foreach_copy"});
}

bool is_written(const c10::Argument& argument) {
    // Batch normalisation does not declare that it updates its statistics.
    return (argument.alias_info() && argument.alias_info()->isWrite()) || argument.name().rfind("running_", 0) == 0;
}

template <typename Change>
IValue map_tensors(const IValue& value, Change change) {
    if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
    if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
    auto list = value.toList().copy();
    for (size_t i = 0; i < list.size(); ++i) list.set(i, map_tensors(list.get(i), change));
    return list;
}

Tensor empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> type, std::optional<c10::Layout>,
             std::optional<c10::Device> device, std::optional<bool>, std::optional<c10::MemoryFormat> format) {
    const c10::OptionalDeviceGuard guard(device);
    return at::detail::empty_generic(sizes, c10::GetAllocator(c10::kCUDA), kOnCuda, c10::dtype_or_default(type), format);
}

Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides, std::optional<c10::ScalarType> type,
                     std::optional<c10::Layout> = {}, std::optional<c10::Device> device = {}, std::optional<bool> = {}) {
    const c10::OptionalDeviceGuard guard(device);
    return at::detail::empty_strided_generic(sizes, strides, c10::GetAllocator(c10::kCUDA), kOnCuda,
                                             c10::dtype_or_default(type));
}

// The CPU's kernel does all but grow the storage.
void resize(const OperatorHandle& op, Stack* stack) {
    const auto arguments = torch::jit::last(*stack, op.schema().arguments().size());
    const Tensor tensor = arguments[0].toTensor();
    const size_t bytes =
        at::detail::computeStorageNbytesContiguous(arguments[1].toIntVector(), tensor.itemsize(), tensor.storage_offset());
    if (const c10::Storage& storage = tensor.storage(); bytes > storage.nbytes() && storage.resizable()) {
        c10::DataPtr larger = storage.allocator()->allocate(bytes);
        if (storage.nbytes() > 0) storage.allocator()->copy_data(larger.get(), storage.data(), storage.nbytes());
        storage.set_data_ptr_noswap(std::move(larger));
        storage.set_nbytes(bytes);
    }
    op.redispatchBoxed(kOnCpu, stack);
}

Tensor& copy(Tensor& to, const Tensor& from, bool is_async) {
    const char* const name = "aten::copy_";
    if (to.is_same(from)) return to;
    const bool is_on_device = to.is_cuda() && from.is_cuda(), is_same_type = to.dtype() == from.dtype();
    const bool is_plain = is_on_device && is_same_type && to.sizes() == from.sizes() && to.strides() == from.strides() &&
                          to.is_non_overlapping_and_dense() && to.is_conj() == from.is_conj() && to.is_neg() == from.is_neg();
    if (is_plain) {
        // This keeps unwritten elements so.
        c10::GetAllocator(c10::kCUDA)->copy_data(to.data_ptr(), from.const_data_ptr(), to.nbytes());
        return to;
    }
    const Tensor values = from.is_cuda() ? download(name, from, !(is_on_device && is_same_type)) : from;
    if (to.is_cuda()) upload(name, to, values);
    else to.copy_(values);
    if (!is_on_device && !is_async) c10::cuda::getCurrentCUDAStream().synchronize();
    return to;
}

void record_stream(Tensor& tensor, c10::Stream stream) {
    c10::cuda::impl::CUDAGuardImpl().recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
}

// One call of an operator, computed on the host.
class HostCall {
public:
    explicit HostCall(const OperatorHandle& op) : op_(op), name_(op.operator_name().name.c_str()) {}

    IValue argument(const IValue& value, const c10::Argument& declared) {
        if (value.isDevice()) return c10::Device(c10::kCPU);
        return map_tensors(value, [&](const Tensor& tensor) { return operand(tensor, declared); });
    }

    void write_back() const {
        for (const auto& [tensor, copy] : written_) {
            if (tensor.sizes() != copy.sizes()) tensor.resize_(copy.sizes());
            upload(name_, tensor, copy);
        }
    }

    Tensor result(const Tensor& values) const {
        for (const auto& [tensor, copy] : written_)
            if (values.is_same(copy)) return tensor;
        const Tensor dense = values.is_non_overlapping_and_dense() ? values : values.contiguous();
        const Tensor tensor = empty_strided(dense.sizes(), dense.strides(), dense.scalar_type());
        upload(name_, tensor, dense);
        return tensor;
    }

    bool has_mask() const { return has_mask_; }

private:
    Tensor operand(const Tensor& tensor, const c10::Argument& declared) {
        const bool is_pointwise = op_.hasTag(at::Tag::pointwise);
        if (!tensor.is_cuda()) {
            TORCH_CHECK(tensor.dim() == 0 || !(is_pointwise || name_has(op_, {"mm", "::cat", "::equal"})),
                        "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!");
            return tensor;
        }
        has_mask_ |= declared.name() == "indices" && tensor.scalar_type() == c10::kBool;
        // Of the operators that work in place, only the pointwise ones surely read what they replace.
        const bool is_used = uses_every_element(op_) && (is_pointwise || !is_written(declared));
        const Tensor copy = declared.is_out() ? packed_like(tensor) : download(name_, tensor, is_used);
        if (is_written(declared)) written_.emplace_back(tensor, copy);
        return copy;
    }

    const OperatorHandle& op_;
    const char* name_;
    // It is indexed by a mask, whose count the host has to learn.
    bool has_mask_ = false;
    // Each with its copy on the host.
    std::vector<std::pair<Tensor, Tensor>> written_;
};

void compute_on_host(const OperatorHandle& op, Stack* stack) {
    HostCall call(op);
    const auto& arguments = op.schema().arguments();
    const size_t base = stack->size() - arguments.size();
    for (size_t i = 0; i < arguments.size(); ++i) (*stack)[base + i] = call.argument((*stack)[base + i], arguments[i]);
    op.redispatchBoxed(kOnCpu, stack);
    call.write_back();

    // A card makes the host wait when it has to learn a value or a size.
    bool waits = op.hasTag(at::Tag::dynamic_output_shape) && !name_has(op, {"::index"});
    for (size_t i = base; i < stack->size(); ++i) {
        waits |= (*stack)[i].isScalar();
        (*stack)[i] = map_tensors((*stack)[i], [&](const Tensor& values) { return call.result(values); });
    }
    if (waits || call.has_mask()) c10::cuda::getCurrentCUDAStream().synchronize();
}

// For a kernel that never looks at the elements.
void share_cpus_kernel(const OperatorHandle& op, Stack* stack) { op.redispatchBoxed(kOnCpu, stack); }

void decompose(const OperatorHandle& op, Stack* stack) {
    op.callBoxedForDispatchKey(DispatchKey::CompositeImplicitAutograd, *stack);
}

void refuse(const OperatorHandle& op, Stack*) {
    const std::string reason = "the checker lacks `" + op.operator_name().name + "`, which PyTorch has only for a card";
    warpwright_cannot_check(reason.c_str());
    TORCH_CHECK_NOT_IMPLEMENTED(false, reason);
}

bool changes_only_metadata(const OperatorHandle& op) {
    const auto& returns = op.schema().returns();
    const bool is_view = !returns.empty() && returns[0].alias_info() && !returns[0].alias_info()->isWrite();
    return is_view || (name_has(op, {"::set_"}) && op.schema().arguments().size() > 1) ||
           name_has(op, {"::is_set_to", "::_efficientzerotensor"});
}

void register_operator(const OperatorHandle& op, torch::Library& kernels, torch::Library& gradients) {
    const auto& [name, overload] = op.operator_name();
    const std::string full_name = overload.empty() ? name : name + "." + overload;
    const auto has = [&](DispatchKey key) { return op.hasKernelForDispatchKey(key); };
    const auto use = [&](auto&& kernel) { kernels.impl(full_name.c_str(), std::move(kernel)); };
    using Function = torch::CppFunction;

    if (full_name == "aten::empty.memory_format") use(TORCH_FN(empty));
    else if (full_name == "aten::empty_strided") use(TORCH_FN(empty_strided));
    else if (full_name == "aten::copy_") use(TORCH_FN(copy));
    else if (full_name == "aten::record_stream") use(TORCH_FN(record_stream));
    else if (full_name == "aten::resize_") use(Function::makeFromBoxedFunction<resize>());
    // These are the same for all devices, but choose among kernels that only a card has.
    else if (full_name == "aten::convolution" || full_name == "aten::convolution_backward")
        use(Function::makeFromBoxedFunction<compute_on_host>());
    else if (!has(DispatchKey::CPU) && !has(DispatchKey::CUDA) && op.hasComputedKernelForDispatchKey(DispatchKey::CUDA))
        return;
    else if (!has(DispatchKey::CPU) && has(DispatchKey::CompositeImplicitAutograd)) {
        use(Function::makeFromBoxedFunction<decompose>());
        gradients.impl(full_name.c_str(), Function::makeFromBoxedFunction<decompose>());
    } else if (!op.hasComputedKernelForDispatchKey(DispatchKey::CPU)) use(Function::makeFromBoxedFunction<refuse>());
    else if (changes_only_metadata(op)) use(Function::makeFromBoxedFunction<share_cpus_kernel>());
    else use(Function::makeFromBoxedFunction<compute_on_host>());
}

struct NoWarnings final : c10::WarningHandler {
    void process(const c10::Warning&) override {}
};

}  // namespace
}  // namespace warpwright

// For `torch.py`. It replaces the kernels of a build for CUDA, and adds them to one for the CPU.
extern "C" void warpwright_torch_install_operators() {
    using namespace warpwright;
    NoWarnings about_replacing;
    const c10::WarningUtils::WarningHandlerGuard guard(&about_replacing);
    const auto library = [](DispatchKey key) { return new torch::Library(torch::Library::IMPL, "aten", key, __FILE__, __LINE__); };
    torch::Library &kernels = *library(DispatchKey::CUDA), &gradients = *library(DispatchKey::AutogradCUDA);
    auto& dispatcher = c10::Dispatcher::singleton();
    for (const c10::OperatorName& name : dispatcher.getAllOpNames())
        if (const auto op = dispatcher.findSchema(name); op && name.getNamespace() == "aten")
            register_operator(*op, kernels, gradients);
}
