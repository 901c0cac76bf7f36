// Puts the passes in their loops, with a block's barrier wherever one needs what another thread
// did.
#include "kernels/resident/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <set>

#include "kernels/resident/passes.hpp"

namespace matfuse::kernels::resident {
namespace {

using codegen::type_name;
using fmt::format;
using plan::BufferId;

class Printer {
 public:
  Printer(codegen::KernelBuilder& kernel, const Program& program)
      : kernel_(kernel), program_(program), symbols_(kernel) {}

  void print(double seconds) {
    for (const plan::LoopControl::Slice& slice : program_.slices) symbols_.bind(slice, "step");
    if (program_.streamed_extent > 0) {
      kernel_.value("streamed_rows", program_.streamed_extent);
      kernel_.value("share_rows", program_.rows_of(program_.streamed_extent));
      kernel_.value("rounds", program_.rounds());
    }
    std::string text = declarations();
    text += fetches(Tile::Life::kernel);
    text += print(program_.opening);
    if (program_.steps > 0) text += loop(seconds);
    text += print(program_.closing);
    if (can_fail_) kernel_.latch("latch");
    if (can_fail_ || program_.steps > 0) kernel_.intercom("intercom");
    kernel_.code(format("MATFUSE_INLINE void run(Grid grid) const {{\n{}}}\n", text));
  }

 private:
  std::string declarations() const {
    std::string text = "constexpr int first_outer = 0, round = 0;\n";
    for (std::size_t i = 0; i < program_.arrays.size(); ++i) {
      const Array& array = program_.arrays[i];
      if (array.home == Array::Home::registers) {
        text += format("{} array{}[{}] = {{}};\n", type_name(array.dtype), i,
                       ceil_div(array.own_elements(), kThreads));
      } else if (array.home == Array::Home::shared) {
        text += format("auto* const array{} = in_shared<{}>({});\n", i, type_name(array.dtype),
                       array.offset);
      }
    }
    for (std::size_t i = 0; i < program_.tiles.size(); ++i) {
      const Tile& tile = program_.tiles[i];
      text += format("OwnTile<{}, {}, {}, {}, kThreads, {}> tile{}{};\n",
                     type_name(tile.load().dtype), tile.rows, tile.columns, tile.held_rows,
                     tile.offset, i, tile.life == Tile::Life::round ? format(", next{}", i) : "");
    }
    return text;
  }

  std::string fetch(int number, std::string_view role) {
    const Tile& tile = program_.tiles[number];
    return PassPrinter(program_, tile.pass, symbols_).fetch(tile, format("{}{}", role, number));
  }

  std::string fetches(Tile::Life life) {
    std::string text;
    for (int i = 0; i < std::ssize(program_.tiles); ++i) {
      if (program_.tiles[i].life == life) text += fetch(i, "tile");
    }
    return text;
  }

  std::string loop(double seconds) {
    constexpr double kSecondsBetweenLooks = 0.01;
    const double between = static_cast<double>(program_.steps) * kSecondsBetweenLooks / seconds;
    kernel_.value("steps", program_.steps);
    kernel_.value(
        "step_mask",
        static_cast<i64>(std::bit_floor(static_cast<std::uint64_t>(std::max(between, 1.0))) - 1));
    const std::string before = barrier();
    std::string body =
        "if ((step & step_mask) == step_mask && grid.halts(intercom, kBoxBytes)) return;\n";
    body += fetches(Tile::Life::step);
    body += print(program_.step);
    body += barrier();
    return format("{}#pragma unroll 1\nfor (i64 step = 0; step < steps; ++step) {{\n{}}}\n{}",
                  before, body, "__syncthreads();\n");
  }

  std::string barrier() {
    const bool is_needed = !read_.empty() || !written_.empty();
    read_.clear();
    written_.clear();
    return is_needed ? "__syncthreads();\n" : "";
  }

  std::vector<BufferId> in_shared(std::vector<BufferId> buffers) const {
    std::erase_if(buffers, [&](BufferId buffer) {
      const plan::Access access{buffer};
      return !items::is_on_chip(access) || program_.array(access).home != Array::Home::shared;
    });
    return buffers;
  }

  // Returns a barrier if these accesses need one after those since the last.
  std::string touch(const std::vector<BufferId>& reads, const std::vector<BufferId>& writes) {
    const bool must_wait = plan::share_any(reads, written_) || plan::share_any(writes, written_) ||
                           plan::share_any(writes, read_);
    std::string text = must_wait ? barrier() : "";
    std::ranges::copy(in_shared(reads), std::back_inserter(read_));
    std::ranges::copy(in_shared(writes), std::back_inserter(written_));
    return text;
  }

  std::string scoped(const Pass& pass, const std::string& text) {
    if (!pass.formula.can_fail()) return format("{{\n{}}}\n", text);
    can_fail_ = true;
    return format("{{\nVerdict verdict;\n{}verdict.report(latch, intercom);\n}}\n", text);
  }

  std::string print(const Action& action) {
    if (action.kind == Action::Kind::meeting) {
      barrier();  // it has its own
      return "grid.meet();\n";
    }
    const Pass& pass = action.pass;
    PassPrinter printer(program_, pass, symbols_);
    const std::string wait = touch(pass.formula.reads(), pass.formula.writes());
    if (action.kind == Action::Kind::stop)
      return wait + format("if ({}) break;\n", printer.first_load());
    return wait + scoped(pass, pass.reduction ? printer.fold() : printer.map());
  }

  std::string print_rounds(std::span<const Action> batch) {
    std::string before = barrier(), body, after;
    std::set<int> tiles;
    std::vector<BufferId> totals;
    for (const Action& action : batch) {
      const Pass& pass = action.pass;
      for (const plan::Instruction& load : pass.formula.code) {
        const std::optional<int> tile = program_.find_tile(pass, load);
        if (tile && program_.tiles[*tile].life == Tile::Life::round) tiles.insert(*tile);
      }
      if (!pass.spans_rounds()) {
        body += print(action);
        continue;
      }
      PassPrinter printer(program_, pass, symbols_);
      const std::string name = format("running{}", totals.size());
      totals.push_back(pass.formula.destinations[0].buffer);
      before += printer.declare_totals(name);
      body += touch(pass.formula.reads(), {});
      body += scoped(pass, printer.fold_round(name));
      after += printer.deal_out(name);
    }
    body += barrier();
    touch({}, totals);

    std::string ask, take;
    for (const int tile : tiles) {
      ask += fetch(tile, "next");
      take += format("tile{0} = next{0};\n", tile);
    }
    return format(
        "{{\n{}const auto ask_for = [&](int round) {{\n{}}};\nask_for(0);\n"
        "#pragma unroll 1\nfor (int round = 0; round < int(rounds); ++round) {{\n"
        "{}if (round + 1 < int(rounds)) ask_for(round + 1);\n{}}}\n{}}}\n",
        before, ask, take, body, after);
  }

  std::string print(const std::vector<Action>& actions) {
    std::string text;
    for (const std::span<const Action> batch : in_batches(actions)) {
      text += batch[0].pass.is_streamed ? print_rounds(batch) : print(batch[0]);
    }
    return text;
  }

  codegen::KernelBuilder& kernel_;
  const Program& program_;
  items::Symbols symbols_;
  std::vector<BufferId> read_, written_;  // in shared memory, since the last barrier
  bool can_fail_ = false;
};

}  // namespace

void add_code(codegen::KernelBuilder& kernel, const Program& program, double seconds) {
  Printer(kernel, program).print(seconds);
}

}  // namespace matfuse::kernels::resident
