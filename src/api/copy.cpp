#include "api/copy.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>

#include "api/backend.hpp"
#include "base/fork.hpp"
#include "plan/native_types.hpp"

namespace matfuse::api {
namespace {

std::shared_ptr<void> scratch_bytes(i64 bytes, Device device, void* stream) {
  return device.is_cuda() ? runtime::cuda::allocate_on_stream(bytes, device, stream)
                          : runtime::cpu::allocate(bytes);
}

void copy_bytes(void* to, Device to_device, const void* from, Device from_device, i64 bytes,
                void* stream) {
  if (bytes == 0) return;
  if (!to_device.is_cuda() && !from_device.is_cuda()) {
    std::memcpy(to, from, bytes);
    return;
  }
  const Device gpu = from_device.is_cuda() ? from_device : to_device;
  runtime::cuda::copy(to, from, bytes, gpu, stream);
  if (from_device.is_cuda() && to_device != from_device) runtime::cuda::synchronize(gpu, stream);
}

// Elements that are not aligned to their own size can only be moved as bytes.
ArraySpec as_bytes(ArraySpec spec) {
  for (i64& stride : spec.strides) stride *= size_of(spec.dtype);
  spec.shape.push_back(size_of(spec.dtype));
  spec.strides.push_back(1);
  spec.dtype = DType::uint8;
  return spec;
}

std::unique_ptr<runtime::Executable> prepare_copy(ArraySpec from, ArraySpec to) {
  if (std::min(from.alignment, to.alignment) < size_of(from.dtype)) {
    from = as_bytes(from);
    to = as_bytes(to);
  }
  plan::TaskList list;
  list.buffers = {{.kind = plan::Buffer::Kind::input, .alignment = from.alignment},
                  {.kind = plan::Buffer::Kind::output, .alignment = to.alignment}};
  list.tasks.push_back(
      plan::Task::map(plan::Formula::loading(from.shape, {0, from.dtype, {0, from.strides}})
                          .into({{1, to.dtype, {0, to.strides}}})));
  return prepare(list, Precision::automatic, to.device);
}

std::shared_ptr<runtime::Executable> copier(const ArraySpec& from, const ArraySpec& to) {
  struct Entry {
    ArraySpec from;
    ArraySpec to;
    std::shared_ptr<runtime::Executable> executable;
  };
  constexpr std::size_t kMostEntries = 64;
  std::shared_ptr<runtime::Executable> evicted;  // released after the lock: it may wait for a GPU
  auto lock = lock_tables();
  static auto& recent = *new std::deque<Entry>;  // never destroyed: the driver may be gone by then
  for (const Entry& entry : recent) {
    if (entry.from == from && entry.to == to) return entry.executable;
  }
  lock.unlock();
  std::shared_ptr<runtime::Executable> executable =
      prepare_copy(plan::as_stored(from), plan::as_stored(to));
  lock.lock();
  if (recent.size() == kMostEntries) {
    evicted = std::move(recent.back().executable);
    recent.pop_back();
  }
  recent.push_front({from, to, executable});
  return executable;
}

struct Stride {
  i64 bytes, steps;
};

// Whether some steps along `strides`, which are descending, add up to from `low` to `high` bytes.
bool can_reach(std::span<const Stride> strides, i64 low, i64 high, int& patience) {
  if (strides.empty() || --patience < 0) return patience < 0 || (low <= 0 && high >= 0);
  i64 rest = 0;
  for (const Stride& finer : strides.subspan(1)) rest += finer.bytes * finer.steps;
  const auto [bytes, steps] = strides.front();
  for (i64 n = ceil_div(std::max<i64>(low - rest, 0), bytes); n <= steps && n * bytes <= high;
       ++n) {
    if (can_reach(strides.subspan(1), low - n * bytes, high - n * bytes, patience)) return true;
  }
  return false;
}

}  // namespace

bool share_elements(const Array& a, const Array& b) {
  const Extent first = Extent::of(a), second = Extent::of(b);
  if (!first.overlaps(second)) return false;
  // Going up from the start of one and down from the end of the other, the steps must meet.
  std::map<i64, i64, std::greater<>> steps;
  for (const Array* array : {&a, &b}) {
    for (int axis = 0; axis < array->ndim(); ++axis) {
      const i64 bytes = std::abs(array->strides()[axis]) * size_of(array->dtype());
      if (bytes != 0) steps[bytes] += array->shape()[axis] - 1;
    }
  }
  std::vector<Stride> strides;
  strides.reserve(steps.size());
  for (const auto& [bytes, count] : steps) strides.push_back({bytes, count});
  const i64 last = second.end - 1 - first.begin;
  int patience = 100'000;
  return can_reach(strides, last - size_of(a.dtype()) - size_of(b.dtype()) + 2, last, patience);
}

Extent Extent::of(const Array& array) {
  if (array.size() == 0) return {};
  Extent extent{static_cast<std::byte*>(array.data()),
                static_cast<std::byte*>(array.data()) + size_of(array.dtype())};
  for (int axis = 0; axis < array.ndim(); ++axis) {
    const i64 reach = array.strides()[axis] * (array.shape()[axis] - 1) * size_of(array.dtype());
    (reach < 0 ? extent.begin : extent.end) += reach;
  }
  return extent;
}

void Extents::extend(std::span<const Array> arrays) {
  for (int number = static_cast<int>(entries_.size()); number < std::ssize(arrays); ++number) {
    const Extent extent = Extent::of(arrays[number]);
    auto entry = std::ranges::upper_bound(entries_, extent.begin, {}, &Entry::begin);
    std::byte* const before = entry == entries_.begin() ? nullptr : entry[-1].furthest;
    entry = entries_.insert(entry, {extent, std::max(before, extent.end), number});
    for (++entry; entry != entries_.end() && entry->furthest < extent.end; ++entry) {
      entry->furthest = extent.end;
    }
  }
}

Array scratch_array(DType dtype, const Shape& shape, Device device, void* stream) {
  const auto memory = scratch_bytes(element_count(shape) * size_of(dtype), device, stream);
  return Array::view(memory.get(), dtype, shape, {}, device, memory);
}

Array relocate(const Array& array, Device device, void* stream) {
  if (array.size() == 0) return scratch_array(array.dtype(), array.shape(), device, stream);
  const Extent extent = Extent::of(array);
  const i64 before = static_cast<std::byte*>(array.data()) - extent.begin;
  const i64 bytes = extent.end - extent.begin;
  const auto memory = scratch_bytes(bytes + 16, device, stream);
  std::byte* origin = static_cast<std::byte*>(memory.get()) + round_up(before, 16);
  copy_bytes(origin - before, device, extent.begin, array.device(), bytes, stream);
  return Array::view(origin, array.dtype(), array.shape(), array.strides(), device, memory);
}

void copy_array(const Array& from, const Array& to, void* stream) {
  if (from.is_dense() && to.is_dense()) {
    copy_bytes(to.data(), to.device(), from.data(), from.device(),
               from.size() * size_of(from.dtype()), stream);
  } else if (from.device() != to.device()) {
    // Each side is rearranged where it lies, so that only the elements themselves travel.
    const Array packed = scratch_array(from.dtype(), from.shape(),
                                       from.is_dense() ? to.device() : from.device(), stream);
    copy_array(from, packed, stream);
    copy_array(packed, to, stream);
  } else {
    void* const source = from.data();
    void* const destination = to.data();
    copier(from.spec(), to.spec())->run({&source, 1}, {&destination, 1}, {}, stream);
  }
}

}  // namespace matfuse::api
