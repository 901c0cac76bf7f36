#include "kernels/matmul/cpu/product.hpp"

#include <cstring>

#include "blocks/copy.hpp"
#include "kernels/matmul/cpu/loops.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels::matmul::cpu {
namespace {

using blocks::Box;
using runtime::cpu::Pieces;
using runtime::cpu::Scratch;

// How much of the inner axis to multiply at once: little enough to notice an interrupt soon, and
// for operands that are computed or converted to stay in the cache.
i64 panel_depth(const Product& product, const Partition& cut, int blas_threads) {
  const bool in_place =
      product.left.is_in_place() && product.right.is_in_place() && is_float(product.problem.dtype);
  const i64 depth = in_place ? (i64{blas_threads} << 30) / (cut.rows * cut.columns)
                             : (i64{1} << 17) / std::max(cut.rows, cut.columns);
  const i64 slice = std::max<i64>(ceil_div(product.problem.k, cut.slices), 1);
  return ceil_div(slice, ceil_div(slice, std::clamp<i64>(depth, 384, 1 << 16)));
}

blocks::Tiling tiles_of(const Problem& problem, const Partition& cut) {
  Shape tile = blocks::leading_tile(problem.batch, cut.group);
  tile.insert(tile.end(), {cut.rows, cut.columns});
  return {problem.store.domain, tile};
}

void mirror_upper_half(const Matrix& square) {
  constexpr i64 kStrip = 16;
  const auto assign = [&](i64 row, i64 height, i64 column, i64 width) {
    const i64 shape[] = {height, width};
    const i64 across[] = {square.row_stride, 1};
    const i64 down[] = {1, square.row_stride};
    blocks::copy({square.part(row, height, column, width).data, across},
                 {square.part(column, width, row, height).data, down}, shape, 2,
                 size_of(square.dtype));
  };
  for (i64 first = 0; first < square.rows; first += kStrip) {
    const i64 end = std::min(first + kStrip, square.rows);
    for (i64 row = first + 1; row < end; ++row) assign(row, 1, first, row - first);
    if (end < square.rows) assign(end, square.rows - end, first, end - first);
  }
}

ir::Product structure_of(const Product& product, const plan::Bindings& bindings) {
  const auto start = [&](int axis) {
    const std::optional<plan::Access>& place = product.corner[axis];
    return place ? reinterpret_cast<const i64*>(
                       bindings.address(place->buffer))[place->element.constant]
                 : 0;
  };
  const ir::Product& whole = product.problem.structure;
  return {seen_from(whole.left, start(0), start(2)), seen_from(whole.right, start(2), start(1))};
}

// One thread's part in one call.
class Worker {
 public:
  Worker(const Product& product, const Partition& cut, i64 depth, const Blas* blas,
         const plan::Bindings& bindings, Pieces& pieces)
      : product_(product),
        problem_(product.problem),
        depth_(depth),
        row_axis_(static_cast<int>(problem_.batch.size())),
        blas_(blas),
        bindings_(bindings),
        pieces_(pieces),
        left_(product.left, bindings, cut.group * cut.rows * depth),
        right_(product.right, bindings, cut.group * depth * cut.columns),
        writer_(product.store, bindings),
        tile_(blocks::padded_bytes(product.destination ? 0 : cut.group * cut.rows * cut.columns,
                                   size_of(problem_.dtype))) {}

  // Below the diagonal, a symmetric result is written by the tile across from it.
  bool is_mirrored(const Box& box) const {
    return problem_.structure.symmetric && box.start[row_axis_] > box.start[row_axis_ + 1];
  }

  void compute(const Box& box) {
    const Matrix sums = place_for(box);
    sum(box, sums, 0, problem_.k);
    finish(box, sums);
  }

  void compute_slice(const Box& box, i64 slice) {
    const i64 slices = product_.cut.slices;
    sum(box, partial_sums(box, slice), problem_.k * slice / slices,
        problem_.k * (slice + 1) / slices);
  }

  void combine_slices(const Box& box) {
    const Matrix sums = place_for(box);
    clear(sums, 1);
    for (i64 slice = 0; slice < product_.cut.slices; ++slice) {
      add_matrix(partial_sums(box, slice), sums);
    }
    finish(box, sums);
  }

 private:
  i64 matrices_in(const Box& box) const { return box.count(0, row_axis_); }
  bool is_on_diagonal(const Box& box) const {
    return problem_.structure.symmetric && box.start[row_axis_] == box.start[row_axis_ + 1];
  }

  static Matrix nth(Matrix first, i64 number) {
    first.data += number * first.bytes();
    return first;
  }

  static void clear(const Matrix& sums, i64 count) {
    if (sums.row_stride == sums.columns) {
      std::memset(sums.data, 0, count * sums.bytes());
      return;
    }
    for (i64 row = 0; row < sums.rows; ++row) {
      const Matrix line = sums.part(row, 1, 0, sums.columns);
      std::memset(line.data, 0, line.bytes());
    }
  }

  Matrix place_for(const Box& box) const {
    if (product_.destination) return view_of(*product_.destination, bindings_, box);
    return Matrix::dense(tile_.data(), problem_.dtype, box.size[row_axis_],
                         box.size[row_axis_ + 1]);
  }

  Matrix partial_sums(const Box& box, i64 slice) const {
    auto access = plan::Access::dense(product_.partial_sums, problem_.dtype, problem_.store.domain);
    access.element.constant = slice * element_count(problem_.store.domain);
    return view_of(access, bindings_, box);
  }

  // Sums the terms from `first` up to `end` along the inner axis.
  void sum(const Box& box, const Matrix& sums, i64 first, i64 end) {
    const ir::Product structure = structure_of(product_, bindings_);
    const i64 row = box.start[row_axis_];
    const i64 column = box.start[row_axis_ + 1];
    const i64 count = matrices_in(box);
    clear(sums, count);
    first = std::max({first, row + structure.left.lowest, column - structure.right.highest});
    end = std::min({end, row + sums.rows + structure.left.highest,
                    column + sums.columns - structure.right.lowest});

    for (; first < end; first += depth_) {
      pieces_.checkpoint();
      const Box::Span inner = {first, std::min(depth_, end - first)};
      const Matrix a = left_.read(box.with(row_axis_ + 1, inner));
      const Matrix b =
          is_on_diagonal(box) ? a.transposed() : right_.read(box.with(row_axis_, inner));
      if (problem_.is_banded()) {
        for (i64 i = 0; i < count; ++i) {
          add_banded_product({nth(a, i), seen_from(structure.left, row, first)},
                             {nth(b, i), seen_from(structure.right, first, column)}, nth(sums, i),
                             blas_);
        }
      } else if (count > 1) {
        add_plain_products(a, b, sums, count);
      } else if (is_on_diagonal(box)) {
        add_gram_product(a, sums, blas_);
      } else {
        add_product(a, b, sums, blas_);
      }
    }
  }

  void finish(const Box& box, const Matrix& sums) {
    if (is_on_diagonal(box)) {
      for (i64 i = 0; i < matrices_in(box); ++i) mirror_upper_half(nth(sums, i));
    } else if (problem_.structure.symmetric) {
      const Box across = box.with(row_axis_, {box.start[row_axis_ + 1], sums.columns})
                             .with(row_axis_ + 1, {box.start[row_axis_], sums.rows});
      writer_.write(sums.transposed(), across);
    }
    if (!product_.destination) writer_.write(sums, box);
  }

  const Product& product_;
  const Problem& problem_;
  i64 depth_;
  int row_axis_;
  const Blas* blas_;
  const plan::Bindings& bindings_;
  Pieces& pieces_;
  Source::Reader left_;
  Source::Reader right_;
  Writer writer_;
  Scratch tile_;
};

}  // namespace

void Product::operator()(const plan::Bindings& bindings) const {
  const Blas* blas = wants_blas ? Blas::get() : nullptr;
  // Integers need converting between calls, which one thread would do too slowly.
  if (blas && !blas->is_serial() && !is_float(problem.dtype)) blas = nullptr;
  const bool blas_has_threads = blas && !blas->is_serial();
  const Partition pieces_cut = blas_has_threads ? large_tiles(problem) : cut;
  const int threads = blas_has_threads ? 1
                      : blas           ? Blas::kMostCallers
                                       : runtime::cpu::thread_count();
  const i64 depth = panel_depth(*this, pieces_cut, blas_has_threads ? 8 : 1);
  const blocks::Tiling tiles = tiles_of(problem, pieces_cut);

  // Calls `task(worker, box, slice)` for every slice of every tile.
  const auto for_each_tile = [&](i64 slices, i64 terms, const auto& task) {
    const auto area = static_cast<double>(tiles.tile_size());
    const auto edge =
        static_cast<double>(pieces_cut.group * (pieces_cut.rows + pieces_cut.columns));
    const double nanoseconds = area + static_cast<double>(terms) * (0.03 * area + 0.3 * edge);
    const auto work = [&](Pieces& pieces) {
      Worker worker(*this, pieces_cut, depth, blas, bindings, pieces);
      for (const i64 piece : pieces) {
        const Box box = tiles[piece / slices];
        if (!worker.is_mirrored(box)) task(worker, box, piece % slices);
      }
    };
    runtime::cpu::in_parallel(tiles.count() * slices, nanoseconds, work, threads);
  };
  if (pieces_cut.slices == 1) {
    for_each_tile(1, problem.k, [](Worker& worker, const Box& box, i64) { worker.compute(box); });
    return;
  }
  for_each_tile(cut.slices, problem.k / cut.slices, [](Worker& worker, const Box& box, i64 slice) {
    worker.compute_slice(box, slice);
  });
  for_each_tile(1, cut.slices,
                [](Worker& worker, const Box& box, i64) { worker.combine_slices(box); });
}

}  // namespace matfuse::kernels::matmul::cpu
