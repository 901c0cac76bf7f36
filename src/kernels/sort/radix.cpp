// Long rows, a digit at a time from the least significant.
#include <algorithm>
#include <bit>

#include "base/check.hpp"
#include "kernels/sort/problem.hpp"

namespace matfuse::kernels::sort {
namespace {

using codegen::KernelBuilder;
using plan::Access;
using plan::Formula;

constexpr int kMostBits = 8, kDigits = 1 << kMostBits, kWarpSize = 32;
constexpr int kResidentBlocks = 3;  // on a multiprocessor, which leaves a thread 80 registers

// With more, the last wave of blocks matters less, and the table is longer.
constexpr int kWaves = 8;
constexpr int kPartsForWarp = 8;  // that scans the table, until a block is full

// What a digit's kernels read.
struct Source {
  Formula keys, origins;
};

class RadixSort {
 public:
  RadixSort(const Problem& problem, plan::Lowering& lowering)
      : problem_(problem),
        lowering_(lowering),
        domain_(problem.keys.domain),
        passes_(static_cast<int>(ceil_div(problem.bits, kMostBits))),
        bits_(static_cast<int>(ceil_div(problem.bits, passes_))),
        each_(size_of(problem.key) == 8 ? 12 : 16) {
    const i64 tile = i64{kDigits} * each_, tiles = ceil_div(problem.length, tile);
    const i64 blocks = i64{lowering.target().processors} * kResidentBlocks * kWaves;
    part_length_ = ceil_div(tiles, ceil_div(blocks, problem.rows)) * tile;
    parts_ = ceil_div(problem.length, part_length_);
  }

  void emit() {
    Source source{problem_.keys, columns()};
    if (passes_ == 1 && plan::share_any(source.keys.reads(), problem_.store.writes())) {
      source.keys = Formula::loading(domain_, lowering_.materialize(source.keys));
    }
    for (int pass = 0; pass + 1 < passes_; ++pass) {
      std::vector<Access> places = {new_array(problem_.key)};
      if (problem_.has_origins) places.push_back(new_array(DType::uint32));
      emit_pass(pass, source, Formula::storing(domain_, places));
      source = {Formula::loading(domain_, places[0]), Formula::loading(domain_, places.back())};
    }
    emit_pass(passes_ - 1, source, problem_.store);
  }

 private:
  Formula columns() const {
    plan::FormulaBuilder builder(domain_);
    const int column = builder.add({.kind = plan::Instruction::Kind::index,
                                    .dtype = DType::int64,
                                    .index = ir::Affine::axis(2, 1)});
    return builder.finish({builder.apply(ir::Function::cast, DType::uint32, {column})});
  }

  Access new_array(DType dtype) {
    const i64 bytes = element_count(domain_) * size_of(dtype);
    return Access::dense(lowering_.temporary(bytes), dtype, domain_);
  }

  void emit_pass(int pass, const Source& source, const Formula& store) {
    const i64 table_bytes = problem_.rows * (parts_ + 1) * kDigits * 4;
    const plan::BufferId table = lowering_.temporary(table_bytes);
    const auto describe = [&](std::string_view work, double bytes) {
      return problem_.describe(fmt::format("{} digit {} of {}", work, pass + 1, passes_),
                               bytes + static_cast<double>(table_bytes));
    };
    const auto on_parts = [&](std::string name) {
      KernelBuilder kernel(lowering_, "kernels/sort/radix.cuh", std::move(name));
      kernel.constant("kEach", each_);
      kernel.constant("kBits", bits_);
      kernel.value("shift", problem_.first_bit + pass * bits_);
      kernel.divisor("parts", parts_);
      kernel.value("part_length", part_length_);
      problem_.add_keys(kernel, source.keys);
      return kernel;
    };
    const plan::LaunchShape shape{.grid = {problem_.rows * parts_, 1, 1}, .threads = kDigits};

    KernelBuilder count = on_parts("count_digits");
    count.writes("table", "u32", table);
    lowering_.emit(std::move(count).finish(describe("counting", source.keys.bytes()), shape));

    const int warps = static_cast<int>(
        std::bit_ceil<unsigned>(std::min<i64>(ceil_div(parts_, kPartsForWarp), kWarpSize)));
    KernelBuilder scan(lowering_, "kernels/sort/radix.cuh", "scan_digits");
    scan.constant("kWarps", warps);
    scan.value("parts", parts_);
    scan.updates("table", "u32", table);
    lowering_.emit(std::move(scan).finish(
        describe("scanning", static_cast<double>(table_bytes)),
        {.grid = {problem_.rows * (kDigits / kWarpSize), 1, 1}, .threads = warps * kWarpSize}));

    KernelBuilder deal = on_parts("deal_digits");
    deal.reads("table", "u32", table);
    problem_.add_store(deal, store);
    double bytes = source.keys.bytes() + store.bytes();
    if (problem_.has_origins) {
      deal.functor("origins", source.origins);
      bytes += source.origins.bytes();
    }
    lowering_.emit(std::move(deal).finish(describe("dealing by", bytes), shape, kResidentBlocks));
  }

  const Problem& problem_;
  plan::Lowering& lowering_;
  const Shape domain_;
  const int passes_, bits_;  // of each digit
  const int each_;           // keys for a thread, so that a tile fits in 48 KiB
  i64 part_length_ = 0, parts_ = 0;
};

}  // namespace

void radix_sort(const Problem& problem, plan::Lowering& lowering) {
  RadixSort(problem, lowering).emit();
}

}  // namespace matfuse::kernels::sort
