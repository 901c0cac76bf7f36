#include "matfuse/array.hpp"

#include "api/copy.hpp"
#include "base/check.hpp"
#include "runtime/executable.hpp"

namespace matfuse {

ArraySpec ArraySpec::dense(DType dtype, Shape shape, Device device) {
  element_count(shape);
  Strides strides = dense_strides(shape);
  return {
      .dtype = dtype, .shape = std::move(shape), .strides = std::move(strides), .device = device};
}

Array Array::empty(DType dtype, Shape shape, Device device) {
  const i64 bytes = element_count(shape) * size_of(dtype);
  const auto memory =
      device.is_cuda() ? runtime::cuda::allocate(bytes, device) : runtime::cpu::allocate(bytes);
  return view(memory.get(), dtype, std::move(shape), {}, device, memory);
}

Array Array::view(const void* data, DType dtype, Shape shape, Strides strides, Device device,
                  std::shared_ptr<void> owner) {
  if (element_count(shape) > 0 && data == nullptr) {
    fail(ErrorKind::value, "array: the pointer to {} elements is null. Pass their address.",
         shape_text(shape));
  }
  if (strides.empty()) strides = dense_strides(shape);
  if (strides.size() != shape.size()) {
    fail(ErrorKind::value, "array: shape {} needs {} strides, one for each axis, but got {}.",
         shape_text(shape), shape.size(), strides.size());
  }
  const int alignment = alignment_of(reinterpret_cast<std::uintptr_t>(data));
  return {const_cast<void*>(data),
          {dtype, std::move(shape), std::move(strides), alignment, device},
          std::move(owner)};
}

i64 Array::size() const { return element_count(spec_.shape); }

bool Array::is_dense() const { return matfuse::is_dense(spec_.shape, spec_.strides); }

Array Array::to(Device device, void* stream) const {
  Array copy = empty(dtype(), shape(), device);
  api::copy_array(*this, copy, stream);
  if (device.is_cuda()) runtime::cuda::synchronize(device, stream);
  return copy;
}

void Array::require_dtype(DType wanted) const {
  if (wanted == dtype()) return;
  fail(ErrorKind::type, "array: the elements are {}, not {}. Convert them with astype.",
       name_of(dtype()), name_of(wanted));
}

void Array::require_size(i64 count) const {
  if (count == size()) return;
  fail(ErrorKind::value, "array: shape {} holds {} values, but got {}.", shape_text(shape()),
       size(), count);
}

}  // namespace matfuse
