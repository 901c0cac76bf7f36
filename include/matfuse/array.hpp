#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "matfuse/dtype.hpp"

namespace matfuse {

using Shape = std::vector<std::int64_t>;
using Strides = std::vector<std::int64_t>;  // in elements; zero and negative are valid

inline constexpr int kMaxRank = 6;

struct Device {
  int ordinal = -1;  // CUDA's number for a GPU, or -1 for the host

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int ordinal = 0) { return {ordinal}; }
  constexpr bool is_cuda() const { return ordinal >= 0; }
  bool operator==(const Device&) const = default;
};

// All that a plan knows about an array.
struct ArraySpec {
  DType dtype = DType::float32;
  Shape shape;
  Strides strides;
  int alignment = 16;  // the largest power of two, up to 16, that divides the address
  Device device = {};

  // Row-major, with no gaps.
  static ArraySpec dense(DType dtype, Shape shape, Device device = {});
  bool operator==(const ArraySpec&) const = default;
};

// A handle to strided elements on the host or a GPU. Copies of a handle share the elements.
class Array {
 public:
  Array() = default;

  // Owns new row-major memory, which is not initialised.
  static Array empty(DType dtype, Shape shape, Device device = {});

  // Views memory that the caller keeps alive, or that `owner` does. No strides means row-major.
  static Array view(const void* data, DType dtype, Shape shape, Strides strides = {},
                    Device device = {}, std::shared_ptr<void> owner = {});

  template <class T>
  static Array view(const T* data, Shape shape, Device device = {}) {
    return view(data, dtype_of<T>(), std::move(shape), {}, device);
  }

  // Owns a host copy of row-major `values`.
  template <class T>
  static Array of(const std::vector<T>& values, Shape shape) {
    Array array = empty(dtype_of<T>(), std::move(shape));
    array.require_size(static_cast<std::int64_t>(values.size()));
    T* next = array.data<T>();
    for (const T value : values) *next++ = value;
    return array;
  }

  DType dtype() const { return spec_.dtype; }
  const Shape& shape() const { return spec_.shape; }
  const Strides& strides() const { return spec_.strides; }
  Device device() const { return spec_.device; }
  const ArraySpec& spec() const { return spec_; }
  int ndim() const { return static_cast<int>(spec_.shape.size()); }
  std::int64_t size() const;
  bool is_dense() const;  // row-major, with no gaps

  // The element at index 0, 0, ...
  void* data() const { return data_; }

  template <class T>
  T* data() const {
    require_dtype(dtype_of<T>());
    return static_cast<T*>(data_);
  }

  // A row-major copy on `device`. It follows earlier work on `stream`, and is complete on return.
  Array to(Device device, void* stream = nullptr) const;

  // The elements in row-major order.
  template <class T>
  std::vector<T> to_vector(void* stream = nullptr) const {
    const Array host = to(Device::cpu(), stream);
    return std::vector<T>(host.data<T>(), host.data<T>() + host.size());
  }

 private:
  Array(void* data, ArraySpec spec, std::shared_ptr<void> owner)
      : data_(data), spec_(std::move(spec)), owner_(std::move(owner)) {}

  void require_dtype(DType wanted) const;
  void require_size(std::int64_t count) const;

  void* data_ = nullptr;
  ArraySpec spec_{.shape = {0}, .strides = {1}};
  std::shared_ptr<void> owner_;
};

}  // namespace matfuse
