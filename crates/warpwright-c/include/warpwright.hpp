// Warpwright for C++17: owning types and exceptions over warpwright.h, which documents each call.
#ifndef WARPWRIGHT_HPP
#define WARPWRIGHT_HPP

#include <array>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "warpwright.h"

namespace ww {

class Error : public std::runtime_error {
public:
    Error(ww_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
    ww_status status() const noexcept { return status_; }

private:
    ww_status status_;
};

inline void check(ww_status status) {
    if (status != WW_OK) throw Error(status, ww_last_error());
}

namespace detail {

struct Free {
    void operator()(ww_device* device) const noexcept { ww_device_close(device); }
    void operator()(ww_op* op) const noexcept { ww_op_free(op); }
    void operator()(ww_buffer* buffer) const noexcept { ww_buffer_free(buffer); }
    void operator()(ww_figures* figures) const noexcept { ww_figures_free(figures); }
};

template <class T> using Owned = std::unique_ptr<T, Free>;

// Calls a C function whose last parameter receives a new handle.
template <class T, class Function, class... Arguments> Owned<T> create(Function function, Arguments... arguments) {
    T* handle = nullptr;
    const ww_status status = function(arguments..., &handle);
    Owned<T> owned(handle);
    check(status);
    return owned;
}

template <class T> constexpr ww_dtype dtype_of() {
    if constexpr (std::is_same_v<T, std::uint8_t>) return WW_U8;
    else if constexpr (std::is_same_v<T, std::uint16_t>) return WW_U16;
    else if constexpr (std::is_same_v<T, std::int16_t>) return WW_I16;
    else if constexpr (std::is_same_v<T, std::int32_t>) return WW_I32;
    else if constexpr (std::is_same_v<T, float>) return WW_F32;
    else {
        static_assert(std::is_same_v<T, double>, "no such type of pixel; for halves, use ww_image_view with WW_F16");
        return WW_F64;
    }
}

// From CV_8U, CV_8S, CV_16U, CV_16S, CV_32S, CV_32F, CV_64F and CV_16F, which count from 0.
inline ww_dtype dtype_of_depth(int depth) {
    switch (depth) {
        case 0: return WW_U8;
        case 2: return WW_U16;
        case 3: return WW_I16;
        case 4: return WW_I32;
        case 5: return WW_F32;
        case 6: return WW_F64;
        case 7: return WW_F16;
        default: throw Error(WW_INVALID_ARGUMENT, "mat: has the depth " + std::to_string(depth) + "; convert it");
    }
}

template <class Mat> ww_image view_of_mat(const Mat& mat, ww_memory memory) {
    ww_image image = ww_image_view(mat.data, dtype_of_depth(mat.depth()), static_cast<std::size_t>(mat.rows),
                                   static_cast<std::size_t>(mat.cols), static_cast<std::size_t>(mat.channels()));
    image.row_pitch = static_cast<std::size_t>(mat.step);
    image.memory = memory;
    return image;
}

}  // namespace detail

// Interleaved pixels on the host. A row pitch of 0 means packed rows.
template <class T>
ww_image view(const T* data, std::size_t height, std::size_t width, std::size_t channels = 1,
              std::size_t row_pitch = 0) {
    ww_image image = ww_image_view(data, detail::dtype_of<T>(), height, width, channels);
    image.row_pitch = row_pitch;
    return image;
}

// The same in a GPU's memory.
template <class T>
ww_image device_view(const T* data, std::size_t height, std::size_t width, std::size_t channels = 1,
                     std::size_t row_pitch = 0) {
    return ww_image_device_view(data, detail::dtype_of<T>(), height, width, channels, row_pitch);
}

// A cv::Mat, or a region of one. The two OpenCV types are told by their members, so no OpenCV header is needed.
template <class Mat> auto view(const Mat& mat) -> decltype(static_cast<void>(mat.dims), ww_image{}) {
    if (mat.dims > 2) throw Error(WW_INVALID_ARGUMENT, "mat: has more than two dimensions; reshape it");
    return detail::view_of_mat(mat, WW_HOST);
}

// A cv::cuda::GpuMat, or a region of one.
template <class GpuMat>
auto view(const GpuMat& mat) -> decltype(static_cast<void>(&GpuMat::defaultAllocator), ww_image{}) {
    return detail::view_of_mat(mat, WW_DEVICE);
}

class Op {
public:
    // By name, with no option set.
    explicit Op(const char* name) : handle_(detail::create<ww_op>(ww_op_create, name)) {}

    static Op pool(const char* which, std::size_t height, std::size_t width) {
        return make(ww_op_pool, which, height, width);
    }
    static Op convolve(const std::vector<double>& rows, const std::vector<double>& columns) {
        return make(ww_op_convolve, rows.data(), rows.size(), columns.data(), columns.size());
    }
    // The weights fill rows of `width`, and those fill slices of `height`.
    static Op convolve_kernel(const std::vector<double>& weights, std::size_t height, std::size_t width) {
        const std::size_t depth = height && width ? weights.size() / height / width : 0;
        if (depth * height * width != weights.size()) throw Error(WW_INVALID_ARGUMENT, "weights: must fill whole slices");
        return make(ww_op_convolve_kernel, weights.data(), depth, height, width);
    }
    static Op blur(double sigma) { return blur(sigma, sigma); }
    static Op blur(double sigma_y, double sigma_x) { return make(ww_op_blur, sigma_y, sigma_x); }
    static Op box(std::size_t height, std::size_t width) { return make(ww_op_box, height, width); }
    static Op sobel(const char* axis) { return make(ww_op_sobel, axis); }
    static Op median(std::size_t height, std::size_t width) { return make(ww_op_median, height, width); }
    static Op morph(const char* which, std::size_t height, std::size_t width) {
        return make(ww_op_morph, which, height, width);
    }
    static Op color(const char* source, const char* target) { return make(ww_op_color, source, target); }
    static Op color_matrix(const std::array<double, 12>& matrix) { return make(ww_op_color_matrix, matrix.data()); }
    static Op color_tables(const std::vector<float>& tables, std::size_t count = 1) {
        if (count == 0 || tables.size() % count != 0) throw Error(WW_INVALID_ARGUMENT, "tables: differ in length");
        return make(ww_op_color_tables, tables.data(), count, tables.size() / count);
    }
    static Op convert(const char* dtype) { return make(ww_op_convert, dtype); }
    static Op crop(std::size_t top, std::size_t left, std::size_t height, std::size_t width) {
        return make(ww_op_crop, top, left, height, width);
    }
    static Op resize(std::size_t height, std::size_t width) { return make(ww_op_resize, height, width); }
    static Op to_tensor(std::size_t height, std::size_t width) { return make(ww_op_to_tensor, height, width); }
    static Op project(const char* which) { return make(ww_op_project, which); }
    static Op regress(double cutoff) { return make(ww_op_regress, cutoff); }
    static Op sum() { return make(ww_op_sum); }
    static Op stats() { return make(ww_op_stats); }
    static Op histogram(std::size_t bins, double low, double high) { return make(ww_op_histogram, bins, low, high); }
    static Op roughness() { return make(ww_op_roughness); }
    template <class... Ops> static Op pipeline(const Ops&... steps) {
        const std::array<const ww_op*, sizeof...(Ops)> handles{steps.get()...};
        return make(ww_op_pipeline, handles.data(), handles.size());
    }

    // The value is a name, a number, a bool or a list of numbers. Calls chain: Op::blur(2).set("border", "wrap").
    template <class Value = std::vector<double>> Op& set(const char* name, const Value& value) & {
        if constexpr (std::is_arithmetic_v<Value>) check(ww_op_set_number(get(), name, static_cast<double>(value)));
        else if constexpr (std::is_convertible_v<Value, const char*>) check(ww_op_set(get(), name, value));
        else if constexpr (std::is_same_v<Value, std::string>) check(ww_op_set(get(), name, value.c_str()));
        else check(ww_op_set_numbers(get(), name, value.data(), value.size()));
        return *this;
    }
    template <class Value = std::vector<double>> Op set(const char* name, const Value& value) && {
        return std::move(set(name, value));
    }

    // The result's size and type, with no data.
    ww_image describe(const ww_image& in) const {
        ww_image out{};
        check(ww_op_describe(get(), &in, &out));
        return out;
    }

    ww_op* get() noexcept { return handle_.get(); }
    const ww_op* get() const noexcept { return handle_.get(); }

private:
    explicit Op(detail::Owned<ww_op> handle) : handle_(std::move(handle)) {}
    template <class Function, class... Arguments> static Op make(Function function, Arguments... arguments) {
        return Op(detail::create<ww_op>(function, arguments...));
    }

    detail::Owned<ww_op> handle_;
};

// Packed pixels that it owns, on the host or on a GPU. It goes wherever a ww_image does.
class Image {
public:
    operator const ww_image&() const noexcept { return image_; }
    const ww_image* operator->() const noexcept { return &image_; }
    std::size_t size() const noexcept { return image_.batch * image_.height * image_.width * image_.channels; }

    template <class T> T* data() const {
        if (image_.dtype != detail::dtype_of<T>()) throw Error(WW_INVALID_ARGUMENT, "T: is not the image's type");
        return static_cast<T*>(image_.data);
    }

private:
    friend class Device;
    Image(const ww_device* device, const ww_image& like)
        : image_(like), buffer_(detail::create<ww_buffer>(ww_buffer_create, device, &image_)) {}

    ww_image image_;
    detail::Owned<ww_buffer> buffer_;
};

class Figures {
public:
    double operator[](const char* name) const { return get(name); }
    double get(const char* name, std::size_t index = 0) const {
        double value = 0;
        check(ww_figures_get(handle_.get(), name, index, &value));
        return value;
    }
    std::int64_t integer(const char* name, std::size_t index = 0) const {
        std::int64_t value = 0;
        check(ww_figures_get_integer(handle_.get(), name, index, &value));
        return value;
    }
    std::size_t count(const char* name) const {
        std::size_t values = 0;
        check(ww_figures_count(handle_.get(), name, &values));
        return values;
    }

private:
    friend class Device;
    explicit Figures(detail::Owned<ww_figures> handle) : handle_(std::move(handle)) {}

    detail::Owned<ww_figures> handle_;
};

class Device {
public:
    explicit Device(const char* name = "cpu") : handle_(detail::create<ww_device>(ww_device_open, name)) {}

    void set_stream(void* stream) { check(ww_device_set_stream(get(), stream)); }
    void set_threads(std::size_t threads) { check(ww_device_set_threads(get(), threads)); }
    void set_verify(bool verify) { check(ww_device_set_verify(get(), verify)); }
    void set_memory_limit(std::size_t bytes) { check(ww_device_set_memory_limit(get(), bytes)); }
    void set_launch_budget(double seconds) { check(ww_device_set_launch_budget(get(), seconds)); }
    void synchronize() const { check(ww_device_synchronize(get())); }

    void apply(const Op& op, const ww_image& in, const ww_image& out) const {
        check(ww_apply(get(), op.get(), &in, &out));
    }
    // Into a new image, where the input is.
    Image apply(const Op& op, const ww_image& in) const {
        Image out = zeros(op.describe(in));
        apply(op, in, out);
        return out;
    }
    // Returns the number of fits.
    std::size_t regress(const Op& op, const ww_image& in, const ww_image& mean, const ww_image& residual) const {
        std::size_t passes = 0;
        check(ww_regress(get(), op.get(), &in, &mean, &residual, &passes));
        return passes;
    }
    Figures measure(const Op& op, const ww_image& in) const {
        return Figures(detail::create<ww_figures>(ww_measure, get(), op.get(), &in));
    }

    // Of the size, type and kind of memory of `like`.
    Image zeros(const ww_image& like) const { return Image(get(), like); }
    void copy(const ww_image& in, const ww_image& out) const { check(ww_copy(get(), &in, &out)); }
    Image upload(const ww_image& in) const { return copied(in, WW_DEVICE); }
    Image download(const ww_image& in) const { return copied(in, WW_HOST); }

    ww_device* get() noexcept { return handle_.get(); }
    const ww_device* get() const noexcept { return handle_.get(); }

private:
    Image copied(const ww_image& in, ww_memory memory) const {
        ww_image like = in;
        like.memory = memory;
        Image out = zeros(like);
        copy(in, out);
        return out;
    }

    detail::Owned<ww_device> handle_;
};

}  // namespace ww
#endif
