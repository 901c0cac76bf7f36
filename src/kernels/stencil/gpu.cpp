// Maps that read a buffer at several nearby offsets. stencil.cuh has the method.
#include "kernels/stencil/gpu.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "codegen/kernel_builder.hpp"
#include "codegen/layout.hpp"
#include "ir/box.hpp"
#include "kernels/estimate.hpp"
#include "kernels/map/effort.hpp"
#include "kernels/map/gpu.hpp"
#include "kernels/stencil/interior.hpp"
#include "kernels/stencil/window.hpp"

namespace matfuse::kernels {
namespace {

using namespace stencil;
using ir::holds_at_centre;
using map::Effort;
using plan::Access;
using plan::Formula;
using plan::FormulaBuilder;
using plan::Instruction;
using plan::Lowering;

constexpr int kThreads = 256;
constexpr int kBytesInFlight = 32;     // for each thread
constexpr int kPieceBytes = 512;       // of a row, for each block
constexpr int kMostRegisters = 160;    // beyond these, the window would spill
constexpr i64 kFewestReads = 1 << 21;  // below these, a plain map is done as soon

constexpr std::size_t kManyTaps = 16;
constexpr int kUsualWidth = 4;  // of the vectors of other kernels

struct Tiling {
  int batch;    // steps that are loaded at once
  int stretch;  // steps that a thread takes
  int across;   // threads of a block along the last axis
  int blocks;   // on a multiprocessor; left to itself, the compiler takes too many registers
};

// The loads that most threads make, and that are worth holding as vectors.
std::vector<Access> window_loads(const Formula& interior, const Formula& whole) {
  std::vector<Access> loads;
  for (const Instruction& load : interior.code) {
    if (load.kind != Instruction::Kind::load || load.access.element.coefficients.back() != 1) {
      continue;
    }
    const auto holds = [&](const ir::Affine& g) { return holds_at_centre(g, interior.domain); };
    if (std::all_of(load.guards.begin(), load.guards.end(), holds) &&
        std::count(loads.begin(), loads.end(), load.access) == 0 &&
        extent_read(whole, load.access.buffer)) {
      loads.push_back(load.access);
    }
  }
  return loads;
}

// The widest vector at which every row of every load starts at the same phase.
int widest_vector(const Formula& formula, const std::vector<Access>& loads,
                  const Lowering& lowering) {
  int width = 8;
  for (Access load : loads) {
    load.element.constant = 0;
    const int bytes = codegen::run_alignment(load, formula.domain, formula.rank() - 1, lowering);
    width = std::min(width, std::max(bytes / size_of(load.dtype), 1));
  }
  for (const Access& destination : formula.destinations) {
    width = std::min(width, 16 / size_of(destination.dtype));
  }
  // A part of a vector at the end of each row would hold its whole warp up.
  const bool is_one_row = element_count(formula.domain) == formula.domain.back();
  return is_one_row ? width : std::min(width, alignment_of(formula.domain.back()));
}

// The window with the fewest loads that fits in registers. Ties go to the outermost axis, whose
// neighbours the cache serves worst; if none has neighbours, to the longest.
std::optional<Window> choose_window(const Formula& formula, const std::vector<Access>& loads,
                                    const Lowering& lowering) {
  int widest = widest_vector(formula, loads, lowering);
  // A long filter along rows shares so many loads that it gains even if they are not aligned.
  const auto streams = [&](int width) { return Window(loads, 0, width).streams.size(); };
  if (widest == 1 && formula.domain.back() >= 4 * kThreads && streams(1) >= kManyTaps &&
      3 * streams(4) <= streams(1)) {
    widest = 4;
  }
  for (int width = widest; width >= 1; width /= 2) {
    Window best(loads, 0, width);
    for (int axis = 1; axis < formula.rank() - 1; ++axis) {
      Window other(loads, axis, width);
      const bool is_longer = formula.domain[axis] > formula.domain[best.axis];
      if (other.streams.size() < best.streams.size() || (best.history() == 0 && is_longer)) {
        best = std::move(other);
      }
    }
    if (!best.is_shared()) break;
    if (best.registers(1) <= kMostRegisters) return best;
  }
  return {};
}

// A guess. Dear functions, such as a sine or a power, need room of their own.
int registers_for(const Formula& rule, const Window& window, int batch) {
  const bool is_dear = std::any_of(rule.code.begin(), rule.code.end(), [](const Instruction& i) {
    return i.kind == Instruction::Kind::apply && ir::row_of(i.function).cost >= 8;
  });
  // The compiler does not hold all of a large window at once, so that needs little beside it.
  const int held = window.registers(batch) + map::loaded_bytes(rule) * window.width * batch / 4;
  return std::max(std::min(held * 5 / 4 + 16, 80), held + 4) + (is_dear ? 32 : 0);
}

Tiling choose_tiling(const Formula& rule, const Window& window, const plan::Target& target) {
  const Shape& domain = rule.domain;
  const i64 length = domain[window.axis];
  const i64 vectors = ceil_div(domain.back(), window.width);
  // Longer stretches read less twice, but must leave enough threads to fill the device.
  const i64 spare = element_count(domain) / window.width / (1024 * i64{target.processors});
  const i64 longest = std::max<i64>(std::min(spare, length / 4), 1);

  int vector_bytes = 0;
  for (const Stream& stream : window.streams) {
    vector_bytes = std::max(vector_bytes, window.width * size_of(stream.access.dtype));
  }

  Tiling tiling{.batch = 1, .across = kThreads};
  const auto can_load_at_once = [&](int batch) {
    return batch <= std::min<i64>(longest, 8) && batch * vector_bytes <= kBytesInFlight &&
           registers_for(rule, window, batch) <= 80;
  };
  while (can_load_at_once(2 * tiling.batch)) tiling.batch *= 2;
  // Short stretches keep the blocks close together in memory, which is worth more than the reads
  // that a narrow stencil repeats from the L2 cache.
  const i64 wanted =
      std::min<i64>({window.history() * window.history() / tiling.batch, longest, 16});
  tiling.stretch = tiling.batch * static_cast<int>(std::max<i64>(wanted / tiling.batch, 1));
  tiling.blocks = std::clamp(65536 / (kThreads * registers_for(rule, window, tiling.batch)), 1, 6);

  // Where lines are neighbours, a block takes several, so that they meet in the L1 cache.
  if (window.axis < rule.rank() - 2) tiling.across = std::min(kPieceBytes / vector_bytes, kThreads);
  while (tiling.across > 1 && round_up(vectors, tiling.across) > vectors + vectors / 8) {
    tiling.across /= 2;
  }
  return tiling;
}

// The boundary's many guarded loads must not decide how many registers every thread takes.
int plain_width(const Formula& whole, int width) {
  constexpr int kMostBytes = 128;
  const int bytes = map::loaded_bytes(whole);
  while (width > 1 && (width * bytes > kMostBytes || whole.domain.back() % width != 0)) width /= 2;
  return width;
}

Formula streams_of(const Window& window, const Shape& domain) {
  FormulaBuilder builder(domain);
  std::vector<int> results;
  results.reserve(window.streams.size());
  for (const Stream& stream : window.streams) results.push_back(builder.load(stream.access));
  return builder.finish(results);
}

// The formula with an argument in place of each load that the window has a tap for.
Formula rule_of(const Formula& interior, const Window& window) {
  FormulaBuilder builder(interior.domain);
  const std::vector<int> results = FormulaBuilder::replay(interior, [&](Instruction old) {
    for (int slot = 0; old.kind == Instruction::Kind::load && slot < std::ssize(window.taps);
         ++slot) {
      if (window.taps[slot].access == old.access) return builder.argument(slot, old.dtype);
    }
    return builder.add(std::move(old));
  });
  return builder.finish(results, interior.destinations);
}

Formula test_of(const Shape& domain, ir::Guards conditions) {
  FormulaBuilder builder(domain);
  return builder.finish({builder.add({.kind = Instruction::Kind::inside,
                                      .dtype = DType::boolean,
                                      .guards = std::move(conditions)})});
}

// That the batch which starts at an index is all interior, and its window safe to load.
ir::Guards batch_conditions(const Formula& whole, ir::Guards conditions, const Window& window,
                            int batch) {
  const int last = whole.rank() - 1;
  conditions.push_back(ir::Affine::axis(whole.rank(), last, -1, whole.domain[last] - 1));
  for (const Stream& stream : window.streams) {
    const Extent extent = extent_read(whole, stream.access.buffer).value();
    for (const int age : {0, window.history()}) {
      ir::Affine above = stream.access.element;
      above.constant -= age * above.coefficients[window.axis];
      ir::Affine below = above * -1;
      above.constant -= extent.lowest;
      below.constant += extent.highest;
      conditions.insert(conditions.end(), {above, below});
    }
  }
  for (ir::Affine& condition : conditions) {
    condition.constant += std::min<i64>(condition.coefficients[window.axis], 0) * (batch - 1) +
                          std::min<i64>(condition.coefficients[last], 0) * (window.width - 1);
  }
  return conditions;
}

plan::Step build(const Formula& whole, const Interior& interior, const Window& window,
                 const Lowering& lowering) {
  const Trimmed rule = without_margins(rule_of(interior.formula, window));
  const Tiling tiling = choose_tiling(rule.formula, window, lowering.target());
  const Shape& domain = whole.domain;
  Shape line_shape(domain.begin(), domain.end() - 1);
  line_shape[window.axis] = ceil_div(domain[window.axis], tiling.stretch);
  const i64 lines = element_count(line_shape);
  const i64 blocks_across = ceil_div(domain.back(), i64{tiling.across} * window.width);

  std::string taps;
  std::vector<DType> arguments;
  for (const Tap& tap : window.taps) {
    taps += fmt::format("{}Tap<{}, {}, {}, {}, {}>", taps.empty() ? "" : ", ", tap.shift,
                        tap.low.stream, tap.low.age, tap.high.stream, tap.high.age);
    arguments.push_back(tap.access.dtype);
  }

  const codegen::Vectorization vectors{.width = window.width};
  codegen::KernelBuilder kernel(lowering, "kernels/stencil/stencil.cuh", "stencil");
  kernel.constant("kThreads", kThreads);
  kernel.constant("kAcross", tiling.across);
  kernel.constant("kAxis", window.axis);
  kernel.constant("kWidth", window.width);
  kernel.constant("kHistory", window.history());
  kernel.constant("kBatch", tiling.batch);
  kernel.constant("kStretch", tiling.stretch);
  kernel.constant("kMargin", rule.margin);
  kernel.type("Offset", codegen::fits_32_bits(whole) ? DType::int32 : DType::int64);
  kernel.type("Neighbours", fmt::format("Taps<{}>", taps));
  kernel.value("row_length", domain.back());
  kernel.value("axis_length", domain[window.axis]);
  kernel.value("lines", lines);
  kernel.divisors("line_shape", line_shape);
  kernel.divisor("blocks_across", blocks_across);
  kernel.functor("can_march", test_of(domain, batch_conditions(whole, interior.conditions, window,
                                                               tiling.batch)));
  kernel.functor("streams", streams_of(window, domain), vectors);
  kernel.functor("rule", rule.formula, vectors, arguments);
  kernel.functor("plain", whole, {.width = plain_width(whole, window.width)});
  if (rule.margin > 0) {
    kernel.functor("is_interior", test_of(domain, interior.conditions));
    kernel.functor("interior", interior.formula);
  }
  return std::move(kernel).finish(
      {.kind = "stencil",
       .detail = fmt::format("{}, {} reads from {} loads of {}, marching {} along axis {}",
                             shape_text(domain), window.taps.size(), window.streams.size(),
                             window.width, tiling.stretch, window.axis),
       .flops = whole.flops(),
       .bytes = whole.bytes()},
      {.grid = {blocks_across * ceil_div(lines, kThreads / tiling.across), 1, 1},
       .threads = kThreads},
      tiling.blocks);
}

// A map as the kernel sees it.
struct Stencil {
  Formula whole;
  Interior interior;
  Window window;

  static std::optional<Stencil> of(const Formula& map, const Lowering& lowering) {
    const std::ptrdiff_t loads = count_loads(map);
    if (map.can_fail() || loads < 2 || element_count(map.domain) < kFewestReads / loads) return {};
    Formula whole = collapse(map);
    if (whole.rank() == 1) whole = reshape(whole, {1, whole.domain[0]}).value();

    Interior interior = interior_of(whole);
    if (!discards_unguarded_values(interior.formula)) return {};
    std::optional<Window> window =
        choose_window(whole, window_loads(interior.formula, whole), lowering);
    if (!window) return {};
    return Stencil{std::move(whole), std::move(interior), std::move(*window)};
  }

  Formula rule() const { return without_margins(rule_of(interior.formula, window)).formula; }

  double words_streamed(const Lowering& lowering) const {
    double words = 0;
    for (const Stream& stream : window.streams) {
      const Access& load = stream.access;
      const int bytes = codegen::run_alignment(load, whole.domain, whole.rank() - 1, lowering);
      words += map::words_of(load, window.width, bytes > size_of(load.dtype));
    }
    return words;
  }

  double seconds(const Lowering& lowering) const {
    const plan::Target& target = lowering.target();
    const auto loads = static_cast<double>(window.streams.size()) / window.width;
    const Effort marching = Effort::of(rule(), window.width, target) +
                            Effort{kIndexInstructions * loads, words_streamed(lowering)};
    const Effort plain = Effort::of(whole, plain_width(whole, window.width), target);
    const double share = ir::share_where(interior.conditions, whole.domain);
    return (marching * share + plain * (1 - share)).seconds(whole, target);
  }
};

}  // namespace

double stencil::words_loaded(const Formula& map, const Lowering& lowering) {
  const std::optional<Stencil> stencil = Stencil::of(map, lowering);
  if (!stencil) return map::words_of(map, kUsualWidth);
  return stencil->words_streamed(lowering) + map::words_of(stencil->rule(), stencil->window.width);
}

bool stencil::is_sooner_stored(const Formula& operand, const Lowering& lowering) {
  if (operand.results.size() != 1) return false;
  const Access anywhere = Access::dense(-1, operand.result_dtype(), operand.domain);
  const std::optional<Stencil> stencil = Stencil::of(operand.into({anywhere}), lowering);
  if (!stencil) return false;
  const auto seconds_to_read = [&](const Formula& terms, int width) {
    // However few the terms, each thread of a reduction waits for the loads of several in turn.
    constexpr double kWaitSeconds = 0.1e-6;
    return kWaitSeconds * static_cast<double>(count_loads(terms)) +
           Effort::of(terms, width, lowering.target()).seconds(terms, lowering.target());
  };
  return stencil->seconds(lowering) +
             seconds_to_read(Formula::loading(operand.domain, anywhere), kUsualWidth) <
         seconds_to_read(operand, 1);
}

std::optional<plan::Bid> map::stencil_map(const Formula& formula, const Lowering& lowering) {
  std::optional<Stencil> stencil = Stencil::of(formula, lowering);
  // The kernel writes the margins twice, so it cannot work in place.
  if (!stencil || plan::share_any(formula.reads(), formula.writes())) return {};
  const double seconds = stencil->seconds(lowering);
  return plan::Bid{.seconds = seconds, .emit = [it = std::move(*stencil)](Lowering& into) {
                     into.emit(build(it.whole, it.interior, it.window, into));
                   }};
}

}  // namespace matfuse::kernels
