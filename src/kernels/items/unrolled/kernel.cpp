#include "kernels/items/unrolled/kernel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/check.hpp"
#include "kernels/items/unrolled/stages.hpp"
#include "kernels/long_loops.hpp"

namespace matfuse::kernels::items {
namespace {

using fmt::format;
using plan::Access;
using plan::Formula;

constexpr int kWarp = 32, kThreads = 64;
constexpr int kMostRegisters = 208;    // for values; addresses and a division take the rest
constexpr int kDeepestFormula = 1024;  // it is followed by recursion

// A scatter on the chip, or a gather there with no bounds, would need registers to have addresses.
bool can_unroll(const Group& group) {
  const auto is_unbounded = [](const plan::Instruction& it) {
    return is_on_chip(it.access) && it.extent == kAlwaysInRange;
  };
  const auto suits = [&](const Formula& formula) {
    return formula.code.size() <= kDeepestFormula &&
           std::ranges::none_of(formula.code, is_unbounded);
  };
  bool can = true;
  for_each_pass(group.stages, [&](const Stage& stage, double) {
    can = can && suits(stage.store) && (!stage.fold || suits(stage.fold->terms)) &&
          !(stage.scatters() && is_on_chip(stage.store.destinations[0]));
  });
  return can;
}

// How much of an item's own memory a load may read.
i64 bytes_of_item(const Group& group, const plan::Instruction& load, const Shape& domain) {
  const std::vector<i64>& strides = load.access.element.coefficients;
  const std::size_t items = group.items.size();
  if (!load.reads_memory() || is_on_chip(load.access) || items == 0 || strides[items - 1] == 0)
    return 0;
  i64 bytes = size_of(load.dtype) * (load.extent > 0 && load.extent <= kWarp ? load.extent : 1);
  for (std::size_t axis = items; axis < domain.size(); ++axis)
    bytes *= strides[axis] != 0 ? domain[axis] : 1;
  return bytes;
}

// Each function that returns a bool says whether the team has room for what it was given.
class Writer {
 public:
  Writer(const Group& group, int lanes, const plan::Lowering& lowering)
      : group_(group),
        lowering_(lowering),
        kernel_(lowering, "kernels/items/unrolled/team.cuh", "unrolled_items"),
        symbols_(kernel_),
        code_(lanes, lowering.target()),
        formulas_(group, lowering, symbols_, code_),
        stages_(group, lowering, symbols_, code_, formulas_) {}

  std::optional<Unrolled> finish() && {
    if (!run(group_.stages)) return {};
    const Code::Listing listing = code_.finish();
    const int tile_bytes = formulas_.exchange.tile_bytes(),
              shared_bytes = kThreads / kWarp * tile_bytes;
    const plan::Target& target = lowering_.target();
    if (listing.registers > kMostRegisters || listing.length > kLongestUnrolled ||
        shared_bytes > target.shared_bytes) {
      return {};
    }
    constexpr double kOfGuess = 0.5;   // which gives the rates that the other teams bid by
    constexpr double kResident = 256;  // threads of a processor, at the least
    const i64 threads = element_count(group_.items) * code_.lanes();
    const Team team{
        .home = Team::Home::registers,
        .lanes = code_.lanes(),
        .threads = kThreads,
        .seconds = kOfGuess * seconds_for(listing.work, threads, target),
        .waves = std::ceil(static_cast<double>(threads) / (kResident * target.processors))};
    kernel_.constant("kLanes", team.lanes);
    kernel_.constant("kThreads", kThreads);
    kernel_.constant("kTileBytes", tile_bytes);
    kernel_.value("item_count", element_count(group_.items));
    add_functions(listing.text, team);
    return Unrolled{std::move(kernel_), team, shared_bytes, listing.length};
  }

 private:
  void add_functions(std::string body, const Team& team) {
    const bool can_halt = most_turns_ > 0 && team.is_long(), can_fail = formulas_.can_fail();
    body = symbols_.item_index(group_.items) + (most_turns_ > 0 ? "i64 turns = 0;\n" : "") + body;
    if (can_fail) {
      kernel_.latch("latch");
      body = format("Verdict verdict;\n{}verdict.report(latch, intercom);\n", body);
    }
    if (can_halt) kernel_.value("turn_mask", team.steps_between_looks(most_turns_) - 1);
    if (can_fail || can_halt) kernel_.intercom("intercom");
    if (most_turns_ > 0) {
      kernel_.code(
          format("MATFUSE_INLINE bool halts(i64 turn) const {{\nreturn {};\n}}\n",
                 can_halt ? "(turn & turn_mask) == 0 && __any_sync(kAllLanes, must_halt(intercom))"
                          : "false"));
    }
    kernel_.code(
        format("MATFUSE_INLINE void run(const WarpTeam<kLanes, kThreads, kTileBytes>& team) const "
               "{{\n{}}}\n",
               body));
  }

  bool run(const std::vector<Stage>& stages) {
    return std::ranges::all_of(stages, [&](const Stage& stage) {
      poll_interrupt();
      if (!stage.loop) return stages_.write(stage);
      if (!stage.loop->is_along_axis) return repeat(*stage.loop);
      for (i64 step = 0; step < stage.loop->count; ++step) {
        if (!run(stage.loop->body)) return false;
      }
      return true;
    });
  }

  // The values that a loop finds and changes are variables, which keep the spread that they have.
  bool repeat(const Loop& loop) {
    std::map<int, Spread> states;
    for_each_pass(loop.body, [&](const Stage& stage, double) {
      for (const Access& to : stage.store.destinations) {
        if (is_on_chip(to) && !formulas_.values[value_in(to)].slots.empty()) {
          states[value_in(to)] = formulas_.values[value_in(to)];
        }
      }
    });
    const int scope = code_.size();
    const auto each_variable = [&](const auto& visit) {
      for (auto& [value, state] : states) {
        for (int slot = 0; slot < std::ssize(state.slots); ++slot) {
          visit(format("state{}_{}_{}", scope, value, slot), value, state, slot);
        }
      }
    };
    const auto read_variables = [&] {
      each_variable([&](const std::string& name, int, Spread& state, int slot) {
        state.slots[slot] = code_.add({name, {}, state.dtype, 1, state.size > 1});
      });
      for (const auto& [value, state] : states) formulas_.values[value] = state;
    };
    each_variable([&](const std::string& name, int, const Spread& state, int slot) {
      const int line = state.slots[slot];
      code_.statement(format("{} {} = v{};", codegen::type_name(state.dtype), name, line), {line});
    });

    const std::string step = format("step{}", loop.number), count = format("count{}", scope);
    kernel_.value(count, loop.count);
    for (const plan::LoopControl::Slice& slice : loop.slices) symbols_.bind(slice, step);
    const double outer = std::exchange(turns_, turns_ * static_cast<double>(loop.count));
    most_turns_ = std::max(most_turns_, turns_);
    const std::vector<Spread> before = formulas_.values;
    code_.open_loop(format("#pragma unroll 1\nfor (i64 {0} = 0; {0} < {1}; ++{0}) {{\n"
                           "if (halts(turns++)) return;",
                           step, count),
                    loop.count);
    read_variables();
    if (!run(loop.test)) return false;
    if (loop.stop) {
      const int stop = formulas_.exchange.fetch(formulas_.values[value_in(*loop.stop)],
                                                {loop.stop->element.constant});
      code_.statement(format("if (v{}) break;", stop), {stop});
    }
    if (!run(loop.body)) return false;
    each_variable([&](const std::string& name, int value, const Spread& state, int slot) {
      const int line = formulas_.exchange.fetch(formulas_.values[value], state.elements_in(slot));
      code_.statement(format("{} = v{};", name, line), {line});
    });
    code_.close_loop();
    turns_ = outer;
    formulas_.values = before;
    read_variables();
    return true;
  }

  const Group& group_;
  const plan::Lowering& lowering_;
  codegen::KernelBuilder kernel_;
  Symbols symbols_;
  Code code_;
  Formulas formulas_;
  StageWriter stages_;
  double turns_ = 1, most_turns_ = 0;  // of the loops that stay loops
};

}  // namespace

std::optional<Unrolled> unroll(const Group& group, const plan::Lowering& lowering) {
  if (!can_unroll(group)) return {};
  i64 rows = 1;
  bool has_large_input = false;
  const auto note = [&](const Formula& formula) {
    for (const plan::Instruction& load : formula.code) {
      has_large_input =
          has_large_input || bytes_of_item(group, load, formula.domain) > kMostBytesInLane;
    }
  };
  for_each_pass(group.stages, [&](const Stage& stage, double) {
    for (const i64 size : group.own_axes(stage.store))
      rows = size > kWarp ? rows : std::max(rows, size);
    note(stage.store);
    if (stage.fold) note(stage.fold->terms);
  });
  if (rows == 1 || !has_large_input) {
    auto alone = Writer(group, 1, lowering).finish();
    if (alone || rows == 1) return alone;
  }
  return Writer(group, static_cast<int>(std::bit_ceil<std::uint64_t>(rows)), lowering).finish();
}

}  // namespace matfuse::kernels::items
