#include "kernels/halo/gpu/cost.hpp"

#include <algorithm>

#include "kernels/estimate.hpp"
#include "kernels/items/team.hpp"

namespace matfuse::kernels::halo {
namespace {

using Kind = plan::Instruction::Kind;
using Op = Operation::Kind;

constexpr double kRegisterSlack = 1.3;  // the compiler overlaps operations, and so holds more
constexpr int kSpareRegisters = 34;     // for addresses, and the compiler's own use
constexpr int kDearRegisters = 20;      // more, for a function such as a division
constexpr int kEdgeRegisters = 12;      // more, to tell where a patch of several rows lies
constexpr int kSpotRegisters = 1;  // more for each test of a spot, which the compiler makes early
constexpr double kUncachedCode = 1.15;  // how much slower a turn beyond kLongestTrip is

using items::words_in;

// A box that is small both ways, such as a point source.
bool is_spot(const Field& field, const Flow& flow) {
  const auto is_narrow = [&](int axis) { return 2 * field.box.size(axis) < flow.sizes[axis]; };
  return field.is(Kind::inside) && is_narrow(kPlane) && is_narrow(kColumn);
}

// The most words that are needed at once. What the next turn takes over is needed to the end.
int peak_registers(const Flow& flow, const Turn& turn) {
  const std::vector<Operation>& operations = turn.operations;
  const std::size_t end = operations.size();
  std::vector<std::size_t> last(end);
  for (std::size_t i = 0; i < end; ++i) {
    const bool lasts = operations[i].kind == Op::delay || operations[i].kind == Op::post;
    for (const std::size_t operand : operations[i].operands) {
      const bool is_fixed = operand < turn.opening && i >= turn.opening;
      last[operand] = std::max(last[operand], lasts || is_fixed ? end : i);
    }
  }
  std::vector<int> change(end + 1);
  for (std::size_t i = 0; i < end; ++i) {
    const Operation& it = operations[i];
    const bool is_row =
        it.kind == Op::load || it.kind == Op::post || it.kind == Op::collect || it.kind == Op::take;
    if (is_row || last[i] == 0 ||
        (it.kind == Op::compute && flow.fields[it.source].is(Kind::constant)))
      continue;
    change[it.kind == Op::delay ? turn.opening : i] += words_in(it.dtype);
    change[last[i]] -= words_in(it.dtype);
  }
  int live = 0, peak = 0;
  for (std::size_t i = 0; i < end; ++i) {
    live += change[i];
    if (i >= turn.opening) peak = std::max(peak, live);
  }
  return peak;
}

}  // namespace

Cost cost_of(const Pass::Version& version, const Patch& patch, const plan::Lowering& lowering) {
  const Flow& flow = version.flow;
  const Turn turn(flow, version.timing, patch);
  Cost cost = {.instructions = 4, .posted_bytes = turn.posted_bytes};
  double exchanged_words = 0, weighted = 0;
  int dear = 0;
  const auto move = [&](Traffic traffic, DType dtype) {
    cost.instructions += 6;
    if (traffic != Traffic::dealt) return;
    cost.instructions += 3 * patch.columns;
    exchanged_words += 3 * patch.columns * words_in(dtype);
    cost.dealt_size = std::max(cost.dealt_size, size_of(dtype));
  };
  for (std::size_t i = turn.opening; i < turn.operations.size(); ++i) {
    const Operation& it = turn.operations[i];
    const int words = words_in(it.dtype);
    switch (it.kind) {
      case Op::compute: {
        const Field& field = flow.fields[it.source];
        const int count = field.is(Kind::apply)      ? ir::row_of(field.code.function).cost
                          : field.is(Kind::constant) ? 0
                                                     : 2;
        if (count >= 8) dear = std::max(dear, kDearRegisters * words);
        if (is_spot(field, flow)) cost.registers += kSpotRegisters;
        cost.instructions += count;
        weighted += count * (weight_of(it.dtype, lowering.target()) - 1);
        break;
      }
      case Op::load:
        move(traffic_of(version, it.source, patch.columns, lowering), it.dtype);
        cost.loaded_words += patch.columns * words;
        if (const auto& windows = version.timing.windows; windows.contains(it.source)) {
          cost.loaded_words +=
              static_cast<int>(ceil_div(windows.at(it.source).size(kColumn), 32)) * words;
        }
        break;
      case Op::store:
        move(traffic_of(flow.outputs[it.source], patch.columns, lowering), it.dtype);
        if (flow.outputs[it.source].identity && it.at[kRow] == 0) cost.registers += words;
        if (flow.outputs[it.source].is_running_sum()) {
          cost.instructions += patch.columns;
          cost.registers += words;
        }
        break;
      case Op::take:
      case Op::post:
      case Op::collect: cost.instructions += 1, exchanged_words += patch.columns * words; break;
      case Op::borrow:
      case Op::shuffle: cost.instructions += words, exchanged_words += words; break;
      case Op::fold: cost.instructions += ir::row_of(*flow.outputs[it.source].fold).cost; break;
      case Op::delay: cost.copies += words; break;
      case Op::share:
      case Op::pick: break;
    }
  }
  cost.length = cost.instructions;
  cost.instructions =
      std::max(cost.instructions + weighted, kSchedulers * kIssueRate * exchanged_words);
  if (cost.length > kLongestTrip) cost.instructions *= kUncachedCode;
  cost.registers += static_cast<int>(kRegisterSlack * peak_registers(flow, turn)) +
                    kSpareRegisters + dear + (cost.dealt_size > 0 ? 2 * patch.columns : 0);
  const auto is_edge = [](const Field& field) { return field.is(Kind::inside); };
  if (patch.rows > 1 && std::ranges::any_of(flow.fields, is_edge)) cost.registers += kEdgeRegisters;
  return cost;
}

}  // namespace matfuse::kernels::halo
