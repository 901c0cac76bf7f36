#include "kernels/sweep/cpu/sweeper.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/cpu/threads.hpp"

namespace matfuse::kernels::sweep {
namespace {

using blocks::Box;
using runtime::cpu::Pieces;
using runtime::cpu::Scratch;

// The row that each level has of one array, at the last three times. Level 0 is the input.
class Wavefront {
 public:
  Wavefront(i64 capacity, DType dtype)
      : bytes_(size_of(dtype)), room_(blocks::padded_bytes(capacity, bytes_)), memory_(3 * room_) {
    for (int age = 0; age < 3; ++age) by_age_[age] = memory_.data() + age * room_;
  }

  void set_width(i64 lanes) { row_bytes = lanes * bytes_; }
  void advance() { by_age_ = {by_age_[2], by_age_[0], by_age_[1]}; }
  std::byte* row(int age, i64 level) const { return by_age_[age] + level * row_bytes; }

  // Levels from `first` to `last` take their rows unchanged from the levels before them.
  void hand_down(i64 first, i64 last) const {
    if (first <= last)
      std::memcpy(row(0, first), row(2, first - 1), (last - first + 1) * row_bytes);
  }

  i64 row_bytes = 0;

 private:
  int bytes_;
  i64 room_;
  Scratch memory_;
  std::array<std::byte*, 3> by_age_;
};

// One thread's part in one call.
class Worker {
 public:
  Worker(const Sweeper& plan, const plan::Bindings& bindings, Pieces& pieces)
      : plan_(plan),
        pieces_(pieces),
        rows_(plan.store.formula().domain[0]),
        first_input_(plan.first_input, bindings),
        later_input_(plan.later_input, bindings),
        rule_(plan.rule, bindings),
        masked_rule_(plan.masked_rule, bindings),
        lane_values_(plan.lane_values, bindings),
        store_(plan.store, bindings),
        finished_(blocks::padded_bytes(plan.store.capacity(), sizeof(double))) {
    const plan::Formula& input = plan.first_input.formula();
    for (const int result : input.results) {
      arrays_.emplace_back((plan.most_levels() + 1) * plan.strips.tile_size(),
                           input.code[result].dtype);
    }
    loaded_.resize(arrays_.size());
  }

  void sweep_strip(const Box& strip) {
    for (Wavefront& array : arrays_) array.set_width(strip.count());
    lane_values_.run(strip.with(0, {0, plan_.most_levels()}));
    arguments_.resize(2 + arrays_.size());
    for (int i = 1; i < std::ssize(plan_.lane_values.formula().results); ++i) {
      arguments_.push_back(lane_values_.result(i));
    }
    const std::byte* changes = arguments_.emplace_back(lane_values_.result(0));
    every_lane_changes_ = std::count(changes, changes + strip.count(), std::byte{0}) == 0;
    for (i64 pass = 0; pass < plan_.passes; ++pass) {
      const i64 levels = plan_.sweeps / plan_.passes + (pass < plan_.sweeps % plan_.passes);
      run_pass(strip, levels, pass == 0 ? first_input_ : later_input_);
    }
  }

 private:
  // Rows are stored only after they were loaded, so a pass can work in place.
  void run_pass(const Box& strip, i64 levels, blocks::Evaluator& input) {
    for (i64 time = 0; time < rows_ + 2 * levels; ++time) {
      if (time % 256 == 0) pieces_.checkpoint();
      for (Wavefront& array : arrays_) array.advance();
      update_levels(strip, time, levels);
      if (time < rows_) load_row(strip, time, input);
      if (time >= 2 * levels) store_row(strip, time - 2 * levels, arrays_[0].row(0, levels));
    }
  }

  void update_levels(const Box& strip, i64 time, i64 levels) {
    // The levels that are on some row, and of those the ones that are on neither end.
    const i64 first = std::max<i64>(1, (time - rows_ + 2) / 2);
    const i64 last = std::min(levels, time / 2);
    const i64 first_inside = first + (time - 2 * first == rows_ - 1);
    const i64 last_inside = last - (time == 2 * last);
    if (first > last) return;

    const Wavefront& x = arrays_[0];
    if (first_inside <= last_inside) {
      arguments_[0] = x.row(1, first_inside);
      arguments_[1] = x.row(2, first_inside - 1);
      arguments_[2] = x.row(1, first_inside - 1);
      for (std::size_t i = 1; i < arrays_.size(); ++i) {
        arguments_[2 + i] = arrays_[i].row(2, first_inside - 1);
      }
      std::byte* const result[] = {x.row(0, first_inside)};
      blocks::Evaluator& rule = every_lane_changes_ ? rule_ : masked_rule_;
      rule.run_into(result, strip.with(0, {0, last_inside - first_inside + 1}), arguments_);
    }
    x.hand_down(first, first_inside - 1);
    x.hand_down(last_inside + 1, last);
    for (std::size_t i = 1; i < arrays_.size(); ++i) {
      arrays_[i].hand_down(first, std::min(last, levels - 1));
    }
  }

  // Counts up to `row % block_rows`, since dividing would take a twentieth of a cheap rule's time.
  i64 next_in_block(i64& counter, i64 row) const {
    if (row == 0 || ++counter == plan_.block_rows) counter = 0;
    return counter;
  }

  void load_row(const Box& strip, i64 row, blocks::Evaluator& input) {
    const i64 in_block = next_in_block(loading_, row);
    if (in_block == 0) input.run(strip.with(0, {row, std::min(plan_.block_rows, rows_ - row)}));
    for (int i = 0; i < std::ssize(arrays_); ++i) {
      if (in_block == 0) loaded_[i] = input.result(i);
      const i64 bytes = arrays_[i].row_bytes;
      std::memcpy(arrays_[i].row(0, 0), loaded_[i] + in_block * bytes, bytes);
    }
  }

  void store_row(const Box& strip, i64 row, const std::byte* values) {
    const i64 in_block = next_in_block(storing_, row);
    std::memcpy(finished_.data() + in_block * arrays_[0].row_bytes, values, arrays_[0].row_bytes);
    if (in_block < plan_.block_rows - 1 && row < rows_ - 1) return;
    const std::byte* block = finished_.data();
    store_.run(strip.with(0, {row - in_block, in_block + 1}), {&block, 1});
  }

  const Sweeper& plan_;
  Pieces& pieces_;
  i64 rows_;
  blocks::Evaluator first_input_;
  blocks::Evaluator later_input_;
  blocks::Evaluator rule_;
  blocks::Evaluator masked_rule_;
  blocks::Evaluator lane_values_;
  blocks::Evaluator store_;
  Scratch finished_;
  std::vector<Wavefront> arrays_;  // x, then the others
  std::vector<const std::byte*> loaded_;
  std::vector<const std::byte*> arguments_;
  i64 loading_ = 0, storing_ = 0;    // the current rows of their blocks
  bool every_lane_changes_ = false;  // in this strip
};

}  // namespace

void Sweeper::operator()(const plan::Bindings& bindings) const {
  const auto elements = static_cast<double>(strips.tile_size() * store.formula().domain[0]);
  const double each = 1 + static_cast<double>(sweeps) * blocks::nanoseconds_each(rule.formula());
  runtime::cpu::in_parallel(strips.count(), elements * each, [&](Pieces& pieces) {
    Worker worker(*this, bindings, pieces);
    for (const i64 strip : pieces) worker.sweep_strip(strips[strip]);
  });
}

}  // namespace matfuse::kernels::sweep
