#include "kernels/halo/gpu/turn.hpp"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>
#include <utility>

#include "kernels/halo/stages.hpp"

namespace matfuse::kernels::halo {
namespace {

using Kind = plan::Instruction::Kind;

// If more values than these are the same for every cell, each is kept by only one lane of a warp.
constexpr std::size_t kMostUniforms = 64, kWarpSize = 32;

// One instruction on one field is repeated sooner than it is held.
bool is_cheap(const Field& field, const Flow& flow) {
  const auto varies = [&](const Tap& tap) { return flow.fields[tap.field].varies; };
  return field.is(Kind::apply) && ir::row_of(field.code.function).cost <= 1 &&
         std::ranges::count_if(field.operands, varies) == 1;
}

std::vector<bool> fields_to_hold(const Flow& flow) {
  std::vector<bool> is_held(flow.fields.size()), is_repeated = is_held;
  std::vector<std::set<Tap>> readers(flow.fields.size());
  for (int i = static_cast<int>(flow.fields.size()); i-- > 0;) {
    const Field& field = flow.fields[i];
    if (!field.varies || field.is(Kind::inside) || field.is(Kind::index)) continue;
    const bool is_shared = readers[i].size() > 1;
    is_held[i] = field.is(Kind::load) || field.is_result || is_repeated[i] ||
                 (is_shared && !is_cheap(field, flow));
    for (const Tap& operand : field.operands) {
      readers[operand.field].insert({i, operand.offset});
      if (is_shared && !is_held[i]) is_repeated[operand.field] = true;
    }
  }
  return is_held;
}

std::optional<Box> window_of(const Field& field, const std::vector<Point>& uses) {
  constexpr i64 kNarrowest = 10;
  if (!field.is(Kind::load) || field.code.access.element.coefficients[kColumn] == 0) return {};
  Box box = {.end = {1, 1, 1, 1}};
  for (Point use : uses) {
    use[kPlane] -= uses[0][kPlane];
    box = box.around({use, use + Point{1, 1, 1, 1}});
  }
  if (box.size(kColumn) < kNarrowest || box.size(kPlane) > 1 || box.size(kRow) > 1) return {};
  return box;
}

// Another thread's row takes a turn to arrive.
i64 least_age(const Point& offset) { return offset[kRow] != 0 ? 1 : 0; }

class Builder {
 public:
  Builder(const Flow& flow, const Timing& timing, const Patch& patch, Turn& turn)
      : flow_(flow), timing_(timing), patch_(patch), turn_(turn) {}

  void run() {
    const int count = static_cast<int>(flow_.fields.size());
    open();
    for (int i = 0; i < count; ++i) {
      if (timing_.is_held[i] && flow_.fields[i].is(Kind::load)) load(i);
    }
    for (int i = 0; i < count; ++i) {
      if (!flow_.fields[i].varies || flow_.fields[i].operands.empty()) continue;
      borrowed_.clear();
      if (timing_.is_held[i]) {
        each_cell({0, -timing_.lags[i], 0, 0},
                  [&](const Point& at) { values_[{i, at}] = compute(i, at); });
      } else {
        for (const Point& use : timing_.uses[i])
          each_cell(use, [&](const Point& at) { value(i, at); });
      }
    }
    for (int i = 0; i < std::ssize(flow_.outputs); ++i) store(i, timing_.lags[count + i]);
  }

 private:
  using Op = Operation::Kind;

  template <class Visit>
  void each_cell(const Point& corner, const Visit& visit) const {
    for (int row = 0; row < patch_.rows; ++row) {
      for (int column = 0; column < patch_.columns; ++column)
        visit(corner + Point{0, 0, row, column});
    }
  }

  int add(Operation operation) {
    turn_.operations.push_back(std::move(operation));
    return static_cast<int>(turn_.operations.size()) - 1;
  }

  int compute(int field, const Point& at) {
    std::vector<int> operands;
    for (const Tap& tap : flow_.fields[field].operands)
      operands.push_back(value(tap.field, at + tap.offset));
    return add({Op::compute, flow_.fields[field].code.dtype, field, at, std::move(operands)});
  }

  // Computes what is the same for every cell.
  void open() {
    std::set<int> operands;  // of fields that vary
    for (const Field& field : flow_.fields) {
      for (const Tap& tap : field.operands) {
        const Field& operand = flow_.fields[tap.field];
        if (field.varies && !operand.varies && !operand.is(Kind::constant))
          operands.insert(tap.field);
      }
    }
    if (operands.size() > kMostUniforms) {
      std::map<DType, std::vector<int>> waiting;
      for (const int field : operands) {
        std::vector<int>& fields = waiting[flow_.fields[field].code.dtype];
        fields.push_back(field);
        if (fields.size() == kWarpSize) share(std::exchange(fields, {}));
      }
      for (const auto& [dtype, fields] : waiting) {
        if (!fields.empty()) share(fields);
      }
    }
    for (int i = 0; i < std::ssize(flow_.fields); ++i) {
      if (!flow_.fields[i].varies) uniform(i);
    }
    turn_.opening = turn_.operations.size();
  }

  int uniform(int field) {
    if (const auto known = values_.find({field, {}}); known != values_.end()) return known->second;
    std::vector<int> operands;
    for (const Tap& tap : flow_.fields[field].operands) operands.push_back(uniform(tap.field));
    return values_[{field, {}}] =
               add({Op::compute, flow_.fields[field].code.dtype, field, {}, std::move(operands)});
  }

  void share(const std::vector<int>& fields) {
    const DType dtype = flow_.fields[fields[0]].code.dtype;
    std::vector<int> values(fields.size());
    std::ranges::transform(fields, values.begin(), [&](int field) { return uniform(field); });
    const int all = add({Op::share, dtype, 0, {}, std::move(values)});
    for (int lane = 0; lane < std::ssize(fields); ++lane)
      shared_[fields[lane]] = {Op::borrow, dtype, 0, {0, 0, 0, lane}, {all}};
  }

  void pick_row(int field, const Point& first, int row) {
    for (Point at = {}; at[kColumn] < patch_.columns; ++at[kColumn]) {
      values_[{field, first + at}] = add({Op::pick, flow_.fields[field].code.dtype, 0, at, {row}});
    }
  }

  void load(int field) {
    for (Point at = {0, -timing_.lags[field], 0, 0}; at[kRow] < patch_.rows; ++at[kRow]) {
      const int row = rows_[{field, at}] =
          add({Op::load, flow_.fields[field].code.dtype, field, at});
      if (!timing_.windows.contains(field)) pick_row(field, at, row);
    }
  }

  std::vector<int> row_of(int field, Point at) {
    std::vector<int> cells;
    for (int i = 0; i < patch_.columns; ++i, ++at[kColumn]) cells.push_back(value(field, at));
    return cells;
  }

  int value(int field, const Point& at) {
    if (shared_.contains(field)) {
      if (!borrowed_.contains(field)) borrowed_[field] = add(shared_.at(field));
      return borrowed_.at(field);
    }
    if (!flow_.fields[field].varies) return uniform(field);
    if (const auto known = values_.find({field, at}); known != values_.end()) return known->second;
    return values_[{field, at}] = timing_.is_held[field] ? recall(field, at) : compute(field, at);
  }

  // Whether a later plane of a held field has this cell fetched from another thread.
  bool is_fetched_sooner(int field, const Point& at, bool is_whole_row) const {
    return patch_.holds_neighbours &&
           std::ranges::any_of(timing_.uses[field], [&](const Point& use) {
             const Point cell = at - use;
             return cell[kPlane] < 0 && floor_div(cell[kRow], patch_.rows) == 0 &&
                    (is_whole_row || floor_div(cell[kColumn], patch_.columns) == 0);
           });
  }

  // A held field at a cell that was computed in an earlier turn, or by another thread.
  int recall(int field, const Point& at) {
    const DType dtype = flow_.fields[field].code.dtype;
    const i64 lanes = floor_div(at[kColumn], patch_.columns),
              teams = floor_div(at[kRow], patch_.rows);
    if (timing_.windows.contains(field)) {
      const int row = rows_.at({field, {0, at[kPlane], at[kRow], 0}});
      const Point first = {0, at[kPlane], at[kRow], lanes * patch_.columns};
      pick_row(field, first, add({Op::take, dtype, field, {0, 0, 0, lanes}, {row}}));
      return values_.at({field, at});
    }
    const Point later = at + Point{0, 1, 0, 0};
    if ((lanes == 0 && teams == 0) || is_fetched_sooner(field, at, lanes == 0)) {
      return add({Op::delay, dtype, 0, {}, {value(field, later)}});
    }
    if (lanes != 0) {
      const int own = value(field, at - Point{0, 0, 0, lanes * patch_.columns});
      return add({Op::shuffle, dtype, 0, {0, 0, 0, lanes}, {own}});
    }
    const Point own = later - Point{0, 0, teams * patch_.rows, at[kColumn]};
    if (!posts_.contains({field, own})) {
      posts_[{field, own}] = add({Op::post, dtype, turn_.posted_bytes, {}, row_of(field, own)});
      turn_.posted_bytes += patch_.columns * size_of(dtype);
    }
    pick_row(field, {0, at[kPlane], at[kRow], 0},
             add({Op::collect, dtype, 0, {0, 0, teams, 0}, {posts_.at({field, own})}}));
    return values_.at({field, at});
  }

  void store(int index, i64 lag) {
    const Output& output = flow_.outputs[index];
    for (Point at = {0, -lag, 0, 0}; at[kRow] < patch_.rows; ++at[kRow]) {
      std::vector<int> cells = row_of(output.value.field, at + output.value.offset);
      while (output.fold && !output.is_running_sum() && cells.size() > 1) {
        for (std::size_t i = 0; i < cells.size() / 2; ++i) {
          cells[i] =
              add({Op::fold, output.place.dtype, index, {}, {cells[2 * i], cells[2 * i + 1]}});
        }
        cells.resize(cells.size() / 2);
      }
      add({Op::store, output.place.dtype, index, at, std::move(cells)});
    }
  }

  const Flow& flow_;
  const Timing& timing_;
  const Patch& patch_;
  Turn& turn_;
  std::map<Tap, int> values_, rows_, posts_;
  std::map<int, Operation> shared_;  // how to borrow each field that only one lane keeps
  std::map<int, int> borrowed_;      // for the field in hand
};

}  // namespace

Timing::Timing(const Flow& flow)
    : is_held(fields_to_hold(flow)),
      lags(flow.fields.size() + flow.outputs.size()),
      uses(flow.fields.size()) {
  // For each field, the held fields and outputs that read it. For each of those, the held fields
  // that it reads.
  const int count = static_cast<int>(flow.fields.size());
  std::vector<std::set<Tap>> readers(count);
  std::vector<std::vector<Tap>> reads(lags.size());
  for (int i = 0; i < std::ssize(flow.outputs); ++i) {
    readers[flow.outputs[i].value.field].insert({count + i, flow.outputs[i].value.offset});
  }
  for (int i = count; i-- > 0;) {
    for (const Tap& reader : readers[i]) {
      if (is_held[i]) reads[reader.field].push_back({i, reader.offset});
    }
    for (const Tap& operand : flow.fields[i].operands) {
      if (!flow.fields[operand.field].varies) continue;
      for (const Tap& reader : is_held[i] ? std::set<Tap>{{i, {}}} : readers[i]) {
        readers[operand.field].insert({reader.field, reader.offset + operand.offset});
      }
    }
  }

  // Each is computed as soon as it can be, and then put off as far as that holds nothing longer.
  const auto age = [&](int reader, int field, const Point& offset) {
    return lags[reader] - offset[kPlane] - lags[field];
  };
  std::vector<i64> oldest(count);
  for (int i = 0; i < std::ssize(lags); ++i) {
    if (!reads[i].empty()) lags[i] = std::numeric_limits<i64>::min();
    for (const auto& [field, offset] : reads[i]) {
      lags[i] = std::max(lags[i], lags[field] + offset[kPlane] + least_age(offset));
    }
    for (const auto& [field, offset] : reads[i])
      oldest[field] = std::max(oldest[field], age(i, field, offset));
  }
  for (int i = count; i-- > 0;) {
    if (!is_held[i]) continue;
    i64 slack = std::numeric_limits<i64>::max();
    for (const auto& [reader, offset] : readers[i])
      slack = std::min(slack, age(reader, i, offset) - least_age(offset));
    for (const auto& [field, offset] : reads[i])
      slack = std::min(slack, oldest[field] - age(i, field, offset));
    lags[i] += slack;
  }

  const std::vector<Box> cones = flow.cones();
  margins.end = {1, 1, 1, 1};
  first_turn = std::ranges::min(lags | std::views::drop(count));
  last_turn = std::ranges::max(lags | std::views::drop(count));
  for (int i = 0; i < count; ++i) {
    for (const auto& [reader, offset] : readers[i]) {
      uses[i].push_back(offset - Point{0, lags[reader], 0, 0});
      farthest = std::max(farthest, std::abs(uses[i].back()[kPlane]));
    }
    if (!is_held[i]) continue;
    const std::optional<Box> window = window_of(flow.fields[i], uses[i]);
    if (window) windows[i] = *window;
    margins = margins.around(window ? cones[i].with(kColumn, 0, 1) : cones[i]);
    first_turn = std::min(first_turn, cones[i].first[kPlane] + lags[i]);
    farthest = std::max(farthest, std::abs(lags[i]));
  }
}

Turn::Turn(const Flow& flow, const Timing& timing, const Patch& patch) {
  Builder(flow, timing, patch, *this).run();
}

}  // namespace matfuse::kernels::halo
