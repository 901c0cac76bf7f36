#include "cupy.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace matfuse::python {
namespace {

struct Names {
  nb::handle dtype = interned("dtype"), shape = interned("shape"), strides = interned("strides");
  nb::handle data = interned("data"), ptr = interned("ptr"), device_id = interned("device_id");
  nb::handle is_dense = interned("_c_contiguous");

  // NumPy has one object for each of its own dtypes in native byte order.
  std::vector<std::pair<nb::handle, DType>> dtypes;

  Names() {
    const nb::object make = nb::module_::import_("numpy").attr("dtype");
    for (const DTypeRow& row : kDTypes) {
      if (row.dtype != DType::bfloat16) dtypes.emplace_back(make(row.dtype).release(), row.dtype);
    }
  }
};

std::vector<std::int64_t> integers_in(const nb::tuple& items) {
  std::vector<std::int64_t> integers(items.size());
  for (std::size_t i = 0; i < integers.size(); ++i) integers[i] = nb::cast<std::int64_t>(items[i]);
  return integers;
}

}  // namespace

std::optional<Array> view_of_cupy(nb::handle array) {
  static const Names names;
  const nb::object named = nb::getattr(array, names.dtype);
  const auto known =
      std::ranges::find_if(names.dtypes, [&](const auto& pair) { return pair.first.is(named); });
  if (known == names.dtypes.end()) return {};
  const DType dtype = known->second;

  Strides strides;
  if (!array.attr(names.is_dense).is(Py_True)) strides = integers_in(array.attr(names.strides));
  for (std::int64_t& stride : strides) {
    if (stride % size_of(dtype) != 0) return {};
    stride /= size_of(dtype);
  }
  const nb::object data = nb::getattr(array, names.data);
  return Array::view(reinterpret_cast<void*>(nb::cast<std::uintptr_t>(data.attr(names.ptr))), dtype,
                     integers_in(array.attr(names.shape)), std::move(strides),
                     Device::cuda(nb::cast<int>(data.attr(names.device_id))));
}

}  // namespace matfuse::python
