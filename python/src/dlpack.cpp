#include "dlpack.hpp"

#include <nanobind/ndarray.h>

#include <optional>

#include "base/check.hpp"

namespace matfuse::python {
namespace {

namespace dl = nb::dlpack;
using enum dl::dtype_code;

// What a versioned capsule holds. An unversioned one starts with its tensor.
struct VersionedTensor {
  std::uint32_t major, minor;
  void* owner;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  dl::dltensor tensor;
};

dl::dltensor& tensor_in(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, "dltensor")) {
    return *static_cast<dl::dltensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
  }
  auto* managed =
      static_cast<VersionedTensor*>(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
  if (!managed) throw nb::python_error();
  if (managed->major != 1) {
    fail(ErrorKind::type, "an array uses DLPack {}, but matfuse reads version 1. Upgrade matfuse.",
         managed->major);
  }
  return managed->tensor;
}

std::optional<DType> dtype_like(dl::dtype type) {
  if (type.lanes != 1 || type.bits % 8 != 0) return {};
  const int bytes = type.bits / 8;
  switch (dl::dtype_code{type.code}) {
    case Bool: return dtype_with(NumberKind::boolean, bytes);
    case UInt: return dtype_with(NumberKind::natural, bytes);
    case Int: return dtype_with(NumberKind::integer, bytes);
    case Float: return dtype_with(NumberKind::real, bytes);
    case Complex: return dtype_with(NumberKind::complex, bytes);
    case Bfloat: return bytes == 2 ? std::optional(DType::bfloat16) : std::nullopt;
    default: return {};  // DLPack's list is open
  }
}

DType dtype_from(dl::dtype type) {
  if (const std::optional<DType> dtype = dtype_like(type)) return *dtype;
  fail(
      ErrorKind::type,
      "unsupported dtype, with DLPack's code {} and {} bits: arrays hold bool, integers, floats of "
      "16 to 64 bits, complex64 or complex128. Convert it first.",
      type.code, type.bits);
}

Device device_from(dl::device device) {
  switch (device.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value: return Device::cpu();
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value: return Device::cuda(device.device_id);
    default:
      fail(ErrorKind::type,
           "an array is on DLPack device type {}, but only the host and CUDA are supported. Move "
           "it to one of them.",
           device.device_type);
  }
}

}  // namespace

nb::object as_bfloat16(nb::object capsule) {
  tensor_in(capsule.ptr()).dtype.code = static_cast<std::uint8_t>(Bfloat);
  return capsule;
}

Array view_of_capsule(nb::handle capsule) {
  const dl::dltensor& tensor = tensor_in(capsule.ptr());
  const DType dtype = dtype_from(tensor.dtype);

  Strides strides;
  if (tensor.strides) strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  // CuPy divides byte strides as unsigned numbers, so that -1 arrives as 2^62 - 1.
  for (std::int64_t& stride : strides) {
    stride = static_cast<std::int64_t>(static_cast<std::uint64_t>(stride) * size_of(dtype)) /
             size_of(dtype);
  }

  const auto address = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
  return Array::view(reinterpret_cast<void*>(address), dtype,
                     Shape(tensor.shape, tensor.shape + tensor.ndim), std::move(strides),
                     device_from(tensor.device));
}

}  // namespace matfuse::python
