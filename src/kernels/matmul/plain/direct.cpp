// The range and the time of direct.cuh, and how a block's threads are spread over a product.
// The figures in the comments were measured on an H100.
#include <algorithm>

#include "base/check.hpp"
#include "kernels/matmul/plain/common.hpp"

namespace matfuse::kernels::matmul {
namespace {

// A product is within these limits if it is within any one of them.
struct Limits {
  i64 thin;     // the lesser of m and n
  i64 shallow;  // k
  i64 narrow;   // m and n
  i64 tiny;     // m, n and k
  double work;  // multiply-adds in all

  bool cover(const Problem& problem, const plan::Lowering& lowering) const;
};

// Tiles would be mostly padding, or too few for the device. float64 tensor cores have smaller ones.
constexpr Limits kThin = {.thin = 8, .shallow = 16, .narrow = 24, .tiny = 24, .work = 1 << 24};
constexpr Limits kThinFloat64 = {.thin = 4, .shallow = 8, .narrow = 8, .tiny = 16, .work = 1 << 20};

// Threads share no loads, so an operand must be read only a few times, or from the cache.
constexpr Limits kRange = {.thin = 8, .shallow = 16, .narrow = 24, .tiny = 32, .work = 1 << 24};

// Up to this much work only latency counts, so threads take less each: 2.0 us for 2.6 at 128 cubed.
constexpr double kLittleWork = 1 << 21;

constexpr int kWarpSize = 32;
constexpr int kBlockThreads = 256;
constexpr int kChainLength = 64;  // as in common.cuh

// The bytes that neighbouring threads read together: a sector, a cache line, or so many that the
// ragged ends cost little.
constexpr int kShortRun = 32, kRun = 128, kLongRun = 512;

// What a thread loads before it first waits, and how many such threads keep memory busy.
constexpr int kStepBytes = 160;
constexpr int kThreadsPerProcessor = 768;

// A block that takes fewer steps and reads fewer bytes is done before slices could be added up.
constexpr i64 kStepsToSlice = 8;
constexpr i64 kBytesToSlice = 256 << 10;

// Blocks that stream from places a multiple of this apart lose a tenth of the bandwidth, probably
// because they keep meeting in the same one of the five memory stacks.
constexpr i64 kCollidingStride = 320 << 10;

double work_of(const Problem& problem) {
  return static_cast<double>(problem.batch_count() * problem.m * problem.n) *
         static_cast<double>(problem.k);
}

// The kernel is arranged to stream the left operand, or to store whole rows if the result is
// larger.
bool is_best_transposed(const Problem& problem, const plan::Lowering& lowering) {
  const bool is_result_largest = problem.k <= std::min(problem.m, problem.n);
  return is_result_largest ? !Matrix(problem.store, problem.dtype, lowering).along_last
                           : problem.m < problem.n;
}

Problem oriented(const Problem& problem, const plan::Lowering& lowering) {
  return is_best_transposed(problem, lowering) ? problem.transposed() : problem;
}

bool Limits::cover(const Problem& problem, const plan::Lowering& lowering) const {
  const auto [lesser, greater] = std::minmax(problem.m, problem.n);
  if (lesser <= thin || greater <= narrow || std::max(greater, problem.k) <= tiny) return true;
  // Threads with neighbouring columns read a column-major right operand at a stride.
  const Matrix right(oriented(problem, lowering).right, problem.dtype, lowering);
  const int penalty = right.along_last ? 1 : 4;
  return problem.k * penalty <= shallow || work_of(problem) * penalty <= work;
}

class DirectKernel : public PlainKernel {
 public:
  DirectKernel(const Problem& given, plan::Lowering& lowering)
      : PlainKernel(oriented(given, lowering), lowering),
        processors_(lowering.target().processors),
        bytes_(sum_bytes(given.dtype)),
        is_little_(work_of(given) <= kLittleWork) {
    choose_thread_tile();
    share_depth(is_little_ ? kShortRun : kRun);
    // Runs of one cache line give enough blocks without slices. Where slices are needed anyway, or
    // runs would straddle lines in device memory, longer ones are faster.
    const bool is_ragged =
        problem.m * bytes_ % (kRun / 2) != 0 && 4 * problem.bytes() > lowering.target().l2_bytes;
    if (!left.along_last && !is_little_ && (slices() > 1 || is_ragged)) share_depth(kLongRun);
    fill_block();
  }

  codegen::KernelBuilder builder(std::string header, std::string name) {
    codegen::KernelBuilder kernel = begin(std::move(header), std::move(name));
    kernel.constant("kDepth", depths.count);
    kernel.constant("kDepthWidth", depths.width);
    kernel.constant("kDepthThreads", depths.threads);
    kernel.flag("kManyChains", slice_depth > kChainLength * depths.threads);
    return kernel;
  }

  std::string method() const {
    return fmt::format("direct, {}x{}x{} threads of {}x{}x{}", rows.threads, depths.threads,
                       columns.threads, rows.count, depths.count, columns.count);
  }

  Share depths;

 private:
  i64 row_tiles() const { return ceil_div(problem.m, rows.count); }
  i64 column_tiles() const { return ceil_div(problem.n, columns.count); }
  i64 tiles() const { return problem.batch_count() * row_tiles() * column_tiles(); }
  int product_threads() const { return rows.threads * columns.threads * depths.threads; }

  // A thread's lines are neighbours only if that widens its loads, or widens its stores without
  // spreading a warp's loads over many cache lines.
  void choose_thread_tile() {
    const auto share = [&](const Matrix& operand, i64 lines, int most, bool is_stored_along) {
      const int count = static_cast<int>(std::min<i64>(lines, most));
      const int width = !operand.along_last ? operand.width : is_stored_along ? store.width : 1;
      return Share{count, std::min(count, width)};
    };
    const int most = is_little_ ? 2 : 4;
    // A thread for each whole tiny matrix would scatter its accesses: 70 us for 42 on 3x3 ones.
    const bool is_tiny_batch = problem.batch_count() > 1 && problem.k <= kThin.shallow;
    const int most_rows = is_tiny_batch ? power_of_two_for(ceil_div(problem.m, 4), most) : most;
    rows = share(left, problem.m, most_rows, !store.along_last);
    columns = share(right, problem.n, most, store.along_last && problem.k <= 4);
    depths.width = left.along_last ? left.width : right.along_last ? right.width : 1;
    left.width = (left.along_last ? depths : rows).width;
    right.width = (right.along_last ? depths : columns).width;
  }

  // Takes enough threads to read the left operand in runs of `run_bytes`, and to share the right.
  void cover_runs(int run_bytes) {
    const auto threads_for = [&](i64 pieces, int piece) {
      return power_of_two_for(pieces, std::clamp(run_bytes / (piece * bytes_), 1, kWarpSize));
    };
    columns.threads = power_of_two_for(column_tiles(), 8);
    depths.threads = 1;
    if (!left.along_last) {
      rows.threads = threads_for(row_tiles(), rows.count);
      return;
    }
    rows.threads = power_of_two_for(row_tiles(), std::max(1, columns.threads / 2));
    if (columns.threads == 1 && problem.k * bytes_ > kShortRun) {
      depths.threads = threads_for(ceil_div(problem.k, depths.width), depths.width);
    }
  }

  // Shares out k until the device is full: within a block, and if need be between blocks.
  void share_depth(int run_bytes) {
    cover_runs(run_bytes);
    const int tile_bytes = rows.count * columns.count * bytes_;
    const int busy = tile_bytes > 32 ? kThreadsPerProcessor / 2 : kThreadsPerProcessor;
    const i64 wanted = ceil_div(processors_ * busy, tiles());
    const auto room = [&](int block) { return block / (rows.threads * columns.threads); };
    const int largest_block = tile_bytes <= 16 ? 1024 : tile_bytes <= 64 ? 512 : kBlockThreads;
    // Exchanging a tile of sums must not cost a thread more than its terms do.
    const i64 useful = ceil_div(problem.k, std::max(4, tile_bytes / 8));
    depths.threads =
        std::max(depths.threads, power_of_two_for(std::min(wanted, useful), room(largest_block)));

    const unsigned step = kStepBytes / bytes_ / (rows.count + columns.count);
    const int most = static_cast<int>(std::bit_floor(step));
    depths.count =
        std::max(depths.width, power_of_two_for(ceil_div(problem.k, depths.threads), most));

    slice_depth = problem.k;
    const bool is_slow = problem.k >= kStepsToSlice * depths.span() ||
                         problem.k * (rows.span() + columns.span()) * bytes_ >= kBytesToSlice;
    if (is_slow && wanted >= 2 * depths.threads) {
      depths.threads = std::min(depths.threads, room(kBlockThreads));
      // As many blocks for every multiprocessor.
      const i64 threads_in_all = processors_ * round_up(busy, kBlockThreads);
      const i64 count = threads_in_all / (tiles() * depths.threads);
      slice_depth = round_up(ceil_div(problem.k, count), depths.span());
      if (slice_depth * bytes_ % kCollidingStride == 0) slice_depth += depths.span();
    }
  }

  // Gives the rest of a block more columns, rows and products. Small problems get small blocks,
  // which reach more multiprocessors.
  void fill_block() {
    const i64 all_threads = tiles() * depths.threads * slices();
    threads = std::max({product_threads(), 2 * kWarpSize,
                        power_of_two_for(all_threads / (2 * processors_), kBlockThreads)});
    const auto grow = [&](Share& share, i64 wanted) {
      const int most = share.threads * threads / product_threads();
      share.threads = std::max(share.threads, power_of_two_for(wanted, most));
    };
    grow(columns, std::min<i64>(column_tiles(), kWarpSize));
    grow(rows, row_tiles());
    grow(columns, column_tiles());
    if (problem.batch_count() == 1) threads = std::max(kWarpSize, product_threads());
    products_per_block = threads / product_threads();
  }

  const i64 processors_;
  const int bytes_;
  const bool is_little_;
};

void emit(const Problem& problem, plan::Lowering& lowering) {
  DirectKernel direct(problem, lowering);
  direct.emit(direct.builder("kernels/matmul/plain/direct.cuh", "direct_product"),
              problem.describe(direct.method()));
}

}  // namespace

bool is_thin(const Problem& problem, const plan::Lowering& lowering) {
  return (problem.dtype == DType::float64 ? kThinFloat64 : kThin).cover(problem, lowering);
}

std::optional<plan::Bid> direct_product(const Problem& problem, const plan::Lowering& lowering) {
  if (!kRange.cover(problem, lowering)) return {};
  // As ProductRates counts. A batch's matrices are read too briefly to stay in the nearest cache.
  const double flops = problem.batch.empty() ? 1.5 : 0.6;
  constexpr i64 kSide = 16;        // a narrower block uses each load less often
  constexpr double kLaunches = 2;  // unless it is thin, threads take many steps or slices follow
  const plan::Rates rates = lowering.target().rates();
  const double summing = rates.seconds_to_compute(problem.padded_flops(kSide) / flops) *
                         multiply_add_weight(problem.dtype, lowering.target());
  return plan::Bid{.seconds = kLaunches * rates.step_seconds +
                              seconds_overlapping(rates.seconds_to_move(problem.bytes()), summing),
                   .emit = std::bind_front(emit, problem)};
}

std::optional<ThinKernel> ThinKernel::of(const Problem& problem, plan::Lowering& lowering,
                                         std::string header, std::string name) {
  if (!problem.batch.empty() || problem.k == 0 || !is_thin(problem, lowering)) return {};
  DirectKernel direct(problem, lowering);
  i64 rows = direct.rows.span(), columns = direct.columns.span();
  const bool is_transposed = is_best_transposed(problem, lowering);
  if (is_transposed) std::swap(rows, columns);
  const bool is_row_major = !is_transposed || rows >= problem.m || columns >= problem.n;
  if (direct.slices() > 1 || !is_row_major) return {};
  return ThinKernel{direct.builder(std::move(header), std::move(name)),
                    problem.describe(direct.method()),
                    {.grid = {direct.blocks(), 1, 1}, .threads = direct.threads},
                    rows,
                    columns};
}

}  // namespace matfuse::kernels::matmul
