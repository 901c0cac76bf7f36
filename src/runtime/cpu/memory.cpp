#include "runtime/cpu/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>

#include "base/check.hpp"
#include "base/limits.hpp"
#include "runtime/executable.hpp"

namespace matfuse::runtime::cpu {
namespace {

constexpr i64 kMiB = 1 << 20;
constexpr i64 kAlignment = 256;
constexpr i64 kHugePage = 2 * kMiB;
constexpr i64 kSmallestShelved = kMiB / 16;  // malloc reuses smaller ones well

Allocation from_system(i64 bytes) {
  const bool is_huge = bytes >= 2 * kHugePage;
  void* data = nullptr;
  // The system would promise more than the limit, and kill the process when it came to use it.
  if ((is_huge && bytes > memory_limit()) ||
      posix_memalign(&data, is_huge ? kHugePage : kAlignment, std::max<i64>(bytes, 1)) != 0) {
    fail(ErrorKind::memory,
         "out of memory: the host cannot give {} more. Use smaller arrays, or free some first.",
         bytes_text(static_cast<double>(bytes)));
  }
  if (is_huge) madvise(data, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(data), bytes};
}

// Freed memory, kept because faulting pages in again costs more than most passes over them.
class Shelf {
 public:
  explicit constexpr Shelf(i64 limit) : limit_(limit) {}
  ~Shelf() { clear(); }

  void clear() {
    while (count_ > 0) std::free(remove(0).data);
  }

  // The newest that fits without much waste, if any.
  Allocation take(i64 bytes) {
    for (int i = count_ - 1; i >= 0; --i) {
      if (kept_[i].bytes >= bytes && kept_[i].bytes - bytes <= bytes / 4) return remove(i);
    }
    return {};
  }

  void put(Allocation memory) {
    if (memory.bytes > limit_) return std::free(memory.data);
    while (count_ == kPlaces || bytes_ + memory.bytes > limit_) std::free(remove(0).data);
    kept_[count_++] = memory;
    bytes_ += memory.bytes;
  }

 private:
  static constexpr int kPlaces = 24;

  Allocation remove(int place) {
    const Allocation memory = kept_[place];
    std::copy(kept_.begin() + place + 1, kept_.begin() + count_--, kept_.begin() + place);
    bytes_ -= memory.bytes;
    return memory;
  }

  std::array<Allocation, kPlaces> kept_ = {};
  int count_ = 0;
  i64 bytes_ = 0;
  const i64 limit_;
};

// Nobody waits for this lock, so a fork while it is held cannot hang the child.
struct CommonShelf {
  std::mutex mutex;
  Shelf shelf{256 * kMiB};

  static CommonShelf& instance() {
    static auto* common = new CommonShelf;  // arrays may be freed after static destructors run
    return *common;
  }
};

thread_local Shelf own_shelf(8 * kMiB);

}  // namespace

std::shared_ptr<void> allocate(i64 bytes) {
  if (bytes < kSmallestShelved) return {from_system(bytes).data, std::free};
  CommonShelf& common = CommonShelf::instance();
  Allocation memory;
  if (const std::unique_lock lock{common.mutex, std::try_to_lock}) {
    memory = common.shelf.take(bytes);
  }
  if (!memory.data) memory = from_system(bytes);
  return {memory.data, [memory, &common](void*) {
            const std::unique_lock lock{common.mutex, std::try_to_lock};
            lock ? common.shelf.put(memory) : std::free(memory.data);
          }};
}

void release_memory() {
  CommonShelf& common = CommonShelf::instance();
  if (const std::unique_lock lock{common.mutex, std::try_to_lock}) common.shelf.clear();
}

Scratch::Scratch(i64 bytes) : memory_(own_shelf.take(bytes)) {
  if (!memory_.data) memory_ = from_system(bytes);
}

Scratch::~Scratch() {
  if (memory_.data) own_shelf.put(memory_);
}

}  // namespace matfuse::runtime::cpu
