#include "dlpack.hpp"

#include <nanobind/ndarray.h>

#include <bit>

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

const dl::dltensor& tensor_in(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, "dltensor")) {
    return *static_cast<dl::dltensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
  }
  const auto* managed =
      static_cast<VersionedTensor*>(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
  if (!managed) throw nb::python_error();
  if (managed->major != 1) {
    fail(ErrorKind::type, "an array uses DLPack {}, but matfuse reads version 1. Upgrade matfuse.",
         managed->major);
  }
  return managed->tensor;
}

std::string_view family_of(dl::dtype type) {
  switch (dl::dtype_code{type.code}) {
    case Int: return "int";
    case UInt: return "uint";
    case Bfloat: return "bfloat";
    case Complex: return "complex";
    default: return "float";
  }
}

DType dtype_from(dl::dtype type) {
  const auto sized = [&](DType smallest) {
    return static_cast<DType>(static_cast<int>(smallest) + std::countr_zero(type.bits / 8U));
  };
  const dl::dtype_code code{type.code};
  if (type.lanes == 1 && type.bits >= 8 && type.bits <= 64 && std::has_single_bit(type.bits)) {
    if (code == Float && type.bits == 32) return DType::float32;
    if (code == Float && type.bits == 64) return DType::float64;
    if (code == Int) return sized(DType::int8);
    if (code == UInt) return sized(DType::uint8);
    if (code == Bool && type.bits == 8) return DType::boolean;
  }
  fail(ErrorKind::type,
       "unsupported dtype {}{}: arrays hold bool, integers, float32 or float64. Convert it first.",
       family_of(type), type.bits);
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
