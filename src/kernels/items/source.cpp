// Each stage is printed as loops over a lane's slots, which the compiler unrolls. A stage makes all
// its results before it stores any, so it may overwrite what it reads.
#include "kernels/items/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "kernels/items/symbols.hpp"
#include "kernels/items/totals.hpp"

namespace matfuse::kernels::items {
namespace {

using codegen::type_name;
using fmt::format;
using plan::Access;
using plan::Formula;
using plan::Instruction;
using Kind = Instruction::Kind;

// Declares at<first>, ... as the row-major index of `position` in those axes of a domain.
std::string unravel(std::string_view position, const Shape& domain, int first, int end) {
  std::string text;
  i64 stride = 1;
  for (int axis = end; axis-- > first; stride *= domain[axis]) {
    text += format("const int at{} = {} / {}{};\n", axis, position, stride,
                   axis == first ? "" : format(" % {}", domain[axis]));
  }
  return text;
}

bool loads_slice(const Instruction& load, const Loop& loop) {
  return load.kind == Kind::load &&
         std::ranges::count(loop.slices, load.access.buffer, &plan::LoopControl::Slice::alias) > 0;
}

class Printer {
 public:
  Printer(codegen::KernelBuilder& kernel, const Group& group, const Team& team)
      : kernel_(kernel), symbols_(kernel), group_(group), team_(team) {}

  void print() {
    can_halt_ = team_.is_long();
    if (can_halt_) {
      kernel_.value("turn_mask", team_.steps_between_looks(most_steps()) - 1);
      held_ = "i64 turns = 0;\n";
    }
    const std::string stages = print(group_.stages);
    if (can_fail_) kernel_.latch("latch");
    if (can_fail_ || can_halt_) kernel_.intercom("intercom");
    const std::string start = symbols_.item_index(group_.items) + values();
    kernel_.code(
        format("MATFUSE_INLINE void run(const Team<kLanes, kThreads>& team) const {{\n"
               "{}{}{}}}\n",
               start, held_, stages));
  }

 private:
  int item_rank() const { return static_cast<int>(group_.items.size()); }

  double most_steps() const {
    double steps = 0;
    for_each_pass(group_.stages, [&](const Stage&, double runs) { steps = std::max(steps, runs); });
    return steps;
  }

  // Whether a step loads for the next. The compiler moves no load above a branch, such as a
  // division's, and a long step leaves room for too few warps to hide the wait.
  bool loads_ahead() const { return team_.has_registers() && team_.steps_ahead(most_steps()) == 1; }

  std::string values() const {
    std::string text;
    if (!team_.has_registers()) {
      text = format("char* const chip = &dynamic_shared<char>() + team.place * {};\n",
                    team_.item_bytes);
    }
    i64 offset = 0;
    for (std::size_t i = 0; i < group_.values.size(); ++i) {
      const auto [dtype, elements] = group_.values[i];
      text += team_.has_registers()
                  ? format("{} value{}[{}] = {{}};\n", type_name(dtype), i,
                           team_.lanes == 1 ? elements : team_.chunk)
                  : format("auto* const value{} = reinterpret_cast<{}*>(chip + {});\n", i,
                           type_name(dtype), offset);
      offset += round_up(elements * size_of(dtype), 16);
    }
    return text;
  }

  std::string print(const std::vector<Stage>& stages) {
    std::string text;
    for (const Stage& stage : stages) text += stage.loop ? loop(*stage.loop) : pass(stage);
    return text;
  }

  std::string loop(const Loop& loop) {
    const std::string step = format("step{}", loop.number);
    const std::string count = format("count{}", loop.number);
    const bool was_repeated = std::exchange(is_repeated_, is_repeated_ || loop.count > 1);
    kernel_.value(count, loop.count);
    std::string top = prefetches(loop, step, count);
    for (const plan::LoopControl::Slice& slice : loop.slices) symbols_.bind(slice, step);
    if (can_halt_) top += "if ((turns++ & turn_mask) == 0 && team.halts(intercom)) return;\n";
    const Step outer = std::exchange(step_, {});
    top += print(loop.test);
    if (loop.stop) top += format("if ({}) break;\n", stop(*loop.stop));
    if (loop.count > 0) step_.loop = &loop;
    const std::string body = print(loop.body);
    const Step own = std::exchange(step_, outer);
    is_repeated_ = was_repeated;
    const bool is_short = top.size() + body.size() < 4000 && team_.chunk <= 20;
    const char* const type = loop.count >> 30 ? "i64" : "int";
    std::string before;
    if (own.words > 0) {
      before = format(
          "const auto fetch{0} = [&]({1} {2}) {{\nstruct {{\n{3}}} taken{0};\n{4}"
          "return taken{0};\n}};\nauto ahead{0} = fetch{0}(0);\n",
          loop.number, type, step, own.declarations, own.loads);
      top.insert(0, format("const auto taken{0} = ahead{0};\n"
                           "ahead{0} = fetch{0}(min({2} + 1, {1}({3}) - 1));\n",
                           loop.number, type, step, count));
    }
    return format("{6}#pragma unroll {0}\nfor ({1} {2} = 0; {2} < {1}({3}); ++{2}) {{\n{4}{5}}}\n",
                  is_short ? 2 : 1, type, step, count, top, body, before);
  }

  // Asks for the start of what the item will read from each slice, a few steps ahead.
  std::string prefetches(const Loop& loop, const std::string& step, const std::string& count) {
    const int ahead = team_.steps_ahead(most_steps()) + loads_ahead();
    for (const plan::LoopControl::Slice& slice : loop.slices) {
      symbols_.bind(slice, format("({} + {})", step, ahead));
    }
    std::set<std::string> addresses;
    const auto note = [&](const Formula& formula) {
      for (const Instruction& load : formula.code) {
        const auto holds_at_origin = [](const ir::Affine& guard) { return guard.constant >= 0; };
        if (!loads_slice(load, loop) || !std::ranges::all_of(load.guards, holds_at_origin))
          continue;
        ir::Affine first = load.access.element;
        first.coefficients.resize(item_rank());
        const std::string slice = symbols_.source(load.access.buffer, load.dtype);
        addresses.insert(format("prefetch({} + ({}));\n", slice, symbols_.affine(first)));
      }
    };
    for (const Stage& stage : loop.body) {
      note(stage.store);
      if (stage.fold) note(stage.fold->terms);
    }
    std::string text;
    for (const std::string& address : addresses) text += address;
    return text.empty() ? ""
                        : format("if ({} + {} < int({})) {{\n{}}}\n", step, ahead, count, text);
  }

  // Runs `body` for each of a lane's elements. Slots past the end repeat the last one.
  std::string each_slot(const Stage& stage, std::string_view body, bool for_terms = false) const {
    const int slots = team_.slots(group_, stage), parts = team_.parts(group_, stage);
    const bool has_all = team_.lanes == 1 || (shuffles() && for_terms && parts > 1);
    const std::string place = has_all ? "slot"
                              : team_.has_registers()
                                  ? format("team.lane * {} + slot", team_.chunk)
                                  : format("slot * kLanes + team.lane / {}", parts);
    return format(
        "#pragma unroll\nfor (int slot = 0; slot < {0}; ++slot) {{\n"
        "const u32 place = {1}, element = min(place, {2}U - 1);\n"
        "const bool is_live = place < {2}U;\n{3}{4}}}\n",
        slots, place, group_.elements(stage),
        unravel("element", stage.store.domain, item_rank(), stage.store.rank()), body);
  }

  // Runs `body` for each of a lane's terms. Turns past the end repeat the last one.
  std::string each_term(const Stage& stage, std::string_view body) const {
    const int parts = team_.parts(group_, stage);
    const i64 count = group_.terms(stage), turns = team_.turns(group_, stage);
    const Formula& terms = stage.fold->terms;
    const char* unrolled = team_.unrolls_terms()            ? ""
                           : team_.slots(group_, stage) > 8 ? " 2"
                                                            : " 4";
    const std::string number = parts == 1 ? "turn"
                               : team_.has_registers()
                                   ? format("team.lane * {} + turn", turns)
                                   : format("turn * {0} + team.lane % {0}", parts);
    return format(
        "#pragma unroll{0}\nfor (u32 turn = 0; turn < {1}; ++turn) {{\n"
        "const bool has_term = {2} || {3} < {4}U;\nconst u32 term = has_term ? {3} : {4}U - 1;\n"
        "{5}{6}}}\n",
        unrolled, turns, turns * parts == count, number, count,
        unravel("term", terms.domain, stage.store.rank(), terms.rank()), body);
  }

  bool shuffles() const { return team_.has_registers() && team_.lanes > 1; }

  std::string stop(const Access& flag) const {
    return shuffles() ? format("team.element(value{}, 0, 0)", value_in(flag))
                      : format("value{}[0]", value_in(flag));
  }

  // One that all the slots need is made once, in `before`.
  std::string shuffled(const Access& access, const Formula& formula, const Stage& stage,
                       std::string& before) {
    using From = Team::Shuffle::From;
    const auto [from, offset] = team_.shuffle_for(group_, stage, formula, access).value();
    const std::string position = symbols_.affine(offset, true);
    std::string text = from == From::start
                           ? format("team.element(value{}, 0, {})", value_in(access), position)
                           : format("team.neighbour(value{}, int({}) + {})", value_in(access),
                                    from == From::turn ? "turn" : "slot", position);
    if (varies_by_slot(group_, stage, access)) return text;
    before += format("const auto shuffled{} = {};\n", names_, text);
    return format("shuffled{}", names_++);
  }

  std::string load(const Instruction& load) {
    const bool is_near = is_on_chip(load.access);
    const std::string position =
        symbols_.position(load, symbols_.affine(load.access.element, is_near));
    return is_near ? format("value{}[{}]", value_in(load.access), position)
                   : format("{}[{}]", symbols_.source(load.access.buffer, load.dtype), position);
  }

  // Makes a load earlier, into an array that is a member of `owner` if that is given. The compiler
  // drops the copies of equal elements.
  std::string held(const Instruction& instruction, const Formula& formula, const Stage& stage,
                   std::string& declarations, std::string& loads, std::string_view owner = "") {
    const bool is_term = stage.folds(formula);
    const std::string name = format("held{}", names_++);
    std::string element = format("{}{}[{}][slot]", owner, name, is_term ? "turn" : "0");
    const std::string take = format("{} = {};\n", element, load(instruction));
    declarations += format("{} {}[{}][{}];\n", type_name(instruction.dtype), name,
                           is_term ? team_.turns(group_, stage) : 1, team_.slots(group_, stage));
    loads += is_term ? each_term(stage, each_slot(stage, take, true)) : each_slot(stage, take);
    return element;
  }

  // For one slot. What is the same for all of them may go to `before`.
  std::string code(const Formula& formula, const Stage& stage, std::string& before) {
    const std::string is_wanted =
        format("team.is_real && is_live{}", stage.folds(formula) ? " && has_term" : "");
    return symbols_.code(formula, is_wanted, [&](const Instruction& it) {
      if (is_on_chip(it.access) && shuffles()) return shuffled(it.access, formula, stage, before);
      if (team_.holds_invariants && is_repeated_ && is_invariant(group_, it)) {
        return held(it, formula, stage, held_, held_);
      }
      if (!goes_ahead(it, formula, stage)) return load(it);
      return held(it, formula, stage, step_.declarations, step_.loads,
                  format("taken{}.", step_.loop->number));
    });
  }

  // The first few from the loop's slices do.
  bool goes_ahead(const Instruction& load, const Formula& formula, const Stage& stage) {
    constexpr i64 kMostWords = 8;
    if (!step_.loop || !loads_ahead() || !loads_slice(load, *step_.loop)) return false;
    const i64 copies =
        team_.slots(group_, stage) * (stage.folds(formula) ? team_.turns(group_, stage) : 1);
    const i64 words =
        words_in(load.dtype) * std::min(copies, reach(group_, load.access, formula.domain));
    if (step_.words + words > kMostWords) return false;
    step_.words += words;
    return true;
  }

  // The code that folds the terms, and that which then gives a slot its answer.
  std::pair<std::string, std::string> fold(const Stage& stage) {
    const Formula& terms = stage.fold->terms;
    const int parts = team_.parts(group_, stage);
    // The longest share decides how the terms are added, and the last lanes may have none.
    const i64 count = group_.terms(stage);
    const i64 shares = parts > 1 ? ceil_div(count, team_.turns(group_, stage)) : 1;
    const Total total = Total::of(*stage.fold, count, static_cast<int>(shares));
    const std::string term = total.term("Op", terms.results, "term");
    std::string before;
    const std::string add =
        format("{}if (has_term) totals[slot].add({});\n", code(terms, stage, before), term);
    return {
        format("using Op = {};\n{}<Op> totals[{}];\n{}", total.op, total.kind,
               team_.slots(group_, stage), each_term(stage, before + each_slot(stage, add, true))),
        format("const auto answer = answer_in(combine_lanes<Op, 1, {}>(totals[slot].total()));\n",
               parts)};
  }

  std::string store(const Stage& stage, std::size_t i) {
    const Access& to = stage.store.destinations[i];
    const bool is_near = is_on_chip(to);
    if (is_near && shuffles()) {
      return format("value{}[slot] = result{}[slot];\n", value_in(to), i);
    }
    std::string condition = "is_live";
    const int parts = team_.parts(group_, stage);
    if (parts > 1) condition += format(" && team.lane % {} == 0", parts);
    if (!is_near)
      condition += stage.is_common ? " && team.is_real && team.item == 0" : " && team.is_real";
    const std::string base =
        is_near ? format("value{}", value_in(to)) : symbols_.destination(to.buffer, to.dtype);
    std::string position = symbols_.affine(to.element, is_near);
    if (stage.scatters()) position += " + result1[slot]";
    return format("if ({}) {}[{}] = result{}[slot];\n", condition, base, position, i);
  }

  std::string pass(const Stage& stage) {
    const Formula& formula = stage.store;
    auto [text, results] = stage.fold ? fold(stage) : std::pair<std::string, std::string>{};
    results += code(formula, stage, text);
    for (int i = 0; i < std::ssize(formula.results); ++i) {
      text += format("{} result{}[{}];\n", type_name(formula.result_dtype(i)), i,
                     team_.slots(group_, stage));
      results += format("result{}[slot] = v{};\n", i, formula.results[i]);
    }
    text += each_slot(stage, results);

    std::string stores;
    for (std::size_t i = 0; i < formula.destinations.size(); ++i) stores += store(stage, i);
    const bool is_seen =
        !team_.has_registers() || plan::share_any(formula.writes(), group_.updated);
    const auto reads_any = [&](const std::vector<plan::BufferId>& buffers) {
      return plan::share_any(formula.reads(), buffers) ||
             (stage.fold && plan::share_any(stage.fold->terms.reads(), buffers));
    };
    if (is_seen && reads_any(formula.writes())) text += "team.meet();\n";
    text += each_slot(stage, stores);
    // Nor may a later stage overwrite what a slow lane has yet to read.
    if (is_seen || reads_any(group_.updated)) text += "team.meet();\n";
    if (formula.can_fail() || (stage.fold && stage.fold->terms.can_fail())) {
      can_fail_ = true;
      text = format("Verdict verdict;\n{}verdict.report(latch, intercom);\n", text);
    }
    return format("{{\n{}}}\n", text);
  }

  // The innermost loop's body, while that is being printed.
  struct Step {
    const Loop* loop = nullptr;
    std::string declarations, loads;  // of what is loaded a step ahead
    i64 words = 0;
  };

  codegen::KernelBuilder& kernel_;
  Symbols symbols_;
  const Group& group_;
  const Team& team_;
  std::string held_;
  Step step_;
  int names_ = 0;
  bool is_repeated_ = false, can_halt_ = false, can_fail_ = false;
};

}  // namespace

void add_item_code(codegen::KernelBuilder& kernel, const Group& group, const Team& team) {
  Printer(kernel, group, team).print();
}

}  // namespace matfuse::kernels::items
