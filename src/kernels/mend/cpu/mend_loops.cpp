// Mending on the CPU. The sums and the operands are judged as wholes.
#include <mutex>

#include "blocks/evaluator.hpp"
#include "kernels/mend/arithmetic.cuh"
#include "kernels/mend/problem.hpp"
#include "kernels/methods.hpp"
#include "runtime/cpu/simd.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels {
namespace {

using blocks::Box;
using blocks::Evaluator;
using mending::Sizes;
using runtime::cpu::Pieces;

constexpr i64 kSide = 32, kCapacity = kSide * kSide;

template <class T>
const T* result_of(Evaluator& evaluator, int number = 0) {
  return reinterpret_cast<const T*>(evaluator.result(number));
}

// A formula's values, a block at a time and in no order.
class Survey {
 public:
  explicit Survey(const plan::Formula& formula)
      : routine_(plan::collapse(formula), blocks::block_capacity(formula)),
        tiling_(routine_.formula().domain,
                blocks::tile_for(routine_.formula(), routine_.capacity())) {}

  // Merges what `look` makes of each block.
  template <class Finding, class T, class Look>
  Finding run(const plan::Bindings& bindings, const Look& look) const {
    Finding all;
    std::mutex merging;
    const double each = blocks::nanoseconds_each(routine_.formula());
    const auto work = [&](Pieces& pieces) {
      Evaluator evaluator(routine_, bindings);
      Finding own;
      for (const i64 piece : pieces) {
        const Box box = tiling_[piece];
        evaluator.run(box);
        own.merge(look(result_of<T>(evaluator), box.count()));
      }
      const std::lock_guard lock(merging);
      all.merge(own);
    };
    runtime::cpu::in_parallel(tiling_.count(), each * static_cast<double>(tiling_.tile_size()),
                              work);
    return all;
  }

 private:
  blocks::Routine routine_;
  blocks::Tiling tiling_;
};

struct Doubt {
  bool is_found = false;
  void merge(Doubt other) { is_found |= other.is_found; }
};

template <class T>
Doubt doubt_in(const T* sums, i64 count, T depth, bool spills) {
  int found = 0;
#pragma omp simd reduction(| : found)
  for (i64 i = 0; i < count; ++i) found |= mending::is_in_doubt(sums[i], depth, spills);
  return {found != 0};
}

template <class T>
Sizes<T> sizes_in(const T* sizes, i64 count) {
  T least = Sizes<T>().least, greatest = 0;
#pragma omp simd reduction(min : least) reduction(max : greatest)
  for (i64 i = 0; i < count; ++i) {
    const T size = sizes[i], nonzero = size > 0 ? size : scalar::kLargestFinite<T>;
    least = nonzero < least ? nonzero : least;
    greatest = size > greatest ? size : greatest;
  }
  return {least, greatest};
}

// A tile's operands fit in a block for a depth of at least 1.
Shape tile_of(const Shape& shape) {
  const i64 rows = std::min(shape.end()[-2], kSide), columns = std::min(shape.back(), kSide);
  Shape limits = shape;
  limits.end()[-2] = limits.back() = 1;
  Shape tile = blocks::leading_tile(limits, kCapacity / (rows * columns));
  tile.end()[-2] = rows;
  tile.back() = columns;
  return tile;
}

template <class T>
class Mender {
 public:
  explicit Mender(const mend::Problem& problem)
      : problem_(problem),
        all_sums_(problem.sums),
        left_sizes_(problem.left.size),
        right_sizes_(problem.right.size),
        sums_(problem.sums, kCapacity),
        left_(problem.left.parts, kCapacity),
        right_(problem.right.parts, kCapacity),
        store_(problem.store, kCapacity),
        tiling_(problem.store.domain, tile_of(problem.store.domain)) {}

  void operator()(const plan::Bindings& bindings) const {
    const auto find_doubt = [&](const T* sums, i64 count) {
      return doubt_in_(sums, count, depth(), problem_.spills);
    };
    const auto sizes_of = [&](const Survey& operand) {
      return operand.run<Sizes<T>, T>(bindings, sizes_in_);
    };
    const bool in_doubt =
        !problem_.looks_at_sums || all_sums_.run<Doubt, T>(bindings, find_doubt).is_found;
    const bool is_lost =
        in_doubt &&
        !sizes_of(left_sizes_).stay_in_range(sizes_of(right_sizes_), depth(), problem_.spills);
    // Even a NaN that is right needs a spill that says so.
    if (is_lost || problem_.always_stores || (in_doubt && problem_.spills))
      store(bindings, is_lost);
  }

 private:
  // One thread's part in one call.
  struct Worker {
    Pieces& pieces;
    Evaluator sums, left, right, store;
  };

  T depth() const { return static_cast<T>(problem_.depth); }

  void store(const plan::Bindings& bindings, bool is_lost) const {
    const auto work = [&](Pieces& pieces) {
      Worker worker = {
          pieces, {sums_, bindings}, {left_, bindings}, {right_, bindings}, {store_, bindings}};
      const i64 bytes = blocks::padded_bytes(kCapacity, sizeof(T));
      const runtime::cpu::Scratch significands(bytes), exponents(bytes);
      const std::byte* const parts[] = {significands.data(), exponents.data()};
      for (const i64 piece : pieces) {
        const Box tile = tiling_[piece];
        worker.sums.run(tile);
        std::copy_n(result_of<T>(worker.sums), tile.count(), significands.data<T>());
        std::fill_n(exponents.data<T>(), tile.count(), 0);
        if (is_lost) compute_again(worker, tile, significands.data<T>(), exponents.data<T>());
        worker.store.run(tile, parts);
      }
    };
    const i64 terms = tiling_.tile_size() * (is_lost ? problem_.depth : 1);
    runtime::cpu::in_parallel(tiling_.count(), 3 * static_cast<double>(terms), work);
  }

  void compute_again(Worker& worker, const Box& tile, T* significands, T* exponents) const {
    const int row_axis = tile.rank - 2, column_axis = tile.rank - 1;
    const i64 rows = tile.size[row_axis], columns = tile.size[column_axis];
    std::vector<std::pair<i64, mending::WideSum>> doubted;
    for (i64 i = 0; i < tile.count(); ++i) {
      if (mending::is_in_doubt(significands[i], depth(), problem_.spills))
        doubted.push_back({i, {}});
    }

    const i64 step = kCapacity / (tile.count(0, row_axis) * std::max(rows, columns));
    for (i64 first = 0; first < problem_.depth && !doubted.empty(); first += step) {
      worker.pieces.checkpoint();
      const i64 size = std::min(step, problem_.depth - first);
      worker.left.run(tile.with(column_axis, {first, size}));
      worker.right.run(tile.with(row_axis, {first, size}));
      const T *x = result_of<T>(worker.left), *x_exponents = result_of<T>(worker.left, 1);
      const T *y = result_of<T>(worker.right), *y_exponents = result_of<T>(worker.right, 1);
      for (auto& [i, sum] : doubted) {
        const i64 line = i / columns, column = i % columns;
        const auto depths =
            mending::Depths::of(problem_.bands, first + size, tile.start[row_axis] + line % rows,
                                tile.start[column_axis] + column);
        for (i64 k = std::max<i64>(depths.first - first, 0); k < depths.end - first; ++k) {
          const i64 at_left = line * size + k,
                    at_right = (line / rows * size + k) * columns + column;
          sum.add_product(x[at_left], x_exponents[at_left], y[at_right], y_exponents[at_right]);
        }
      }
    }
    for (const auto& [i, sum] : doubted) sum.split(significands[i], exponents[i]);
  }

  mend::Problem problem_;
  Survey all_sums_, left_sizes_, right_sizes_;
  blocks::Routine sums_, left_, right_, store_;
  blocks::Tiling tiling_;
  decltype(&doubt_in<T>) doubt_in_ = runtime::cpu::vectorised<&doubt_in<T>>();
  decltype(&sizes_in<T>) sizes_in_ = runtime::cpu::vectorised<&sizes_in<T>>();
};

}  // namespace

bool mend_on_cpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto problem = mend::Problem::of(task, lowering);
  if (!problem) return false;
  lowering.lower(problem->ordinary);
  plan::Step step = problem->describe();
  step.reads = task.reads();
  for (const plan::BufferId buffer : problem->sums.reads()) step.reads.push_back(buffer);
  step.writes = task.store.writes();
  step.action = problem->dtype == DType::float32 ? plan::HostCall{Mender<float>(*problem)}
                                                 : plan::HostCall{Mender<double>(*problem)};
  lowering.emit(std::move(step));
  return true;
}

}  // namespace matfuse::kernels
