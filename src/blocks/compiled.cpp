#include "blocks/compiled.hpp"

#include <algorithm>
#include <cstdlib>

#include "blocks/sources.hpp"

namespace matfuse::blocks {

using native::Motion;
using plan::Access;
using plan::Formula;
using plan::Instruction;
using Kind = Instruction::Kind;

class Splitter {
 public:
  Splitter(const Formula& formula, const std::vector<bool>& fixed, i64 capacity, Order order)
      : formula_(formula), fixed_(fixed), order_(order), interpreted_(formula.code.size()) {
    choose_axes();
    const int lanes = compiled_.lane_axis_;
    code_.domain = {lanes < 0 ? capacity : formula.domain[lanes]};
    for (auto position = formula.code.size(); position-- > 0;) {
      if (!interpreted_[position] && !is_awkward(position)) continue;
      interpreted_[position] = true;
      for (const int operand : formula.code[position].operands) interpreted_[operand] = true;
    }
  }

  // The interpreter takes 64 narrow values at a time, where a kernel would widen them.
  bool is_worthwhile() const {
    for (std::size_t position = 0; position < interpreted_.size(); ++position) {
      const Instruction& it = formula_.code[position];
      if (interpreted_[position] || it.kind != Kind::apply) continue;
      if (std::max(size_of(it.dtype), size_of(operand_type(it))) >= 4) return true;
    }
    return order_ == Order::steps;
  }

  std::optional<Compiled> compile() && {
    std::vector<int> moved(formula_.code.size(), -1);
    const auto place = [&](int position) {
      if (moved[position] < 0) {
        code_.code.push_back(leaf(position));
        moved[position] = static_cast<int>(code_.code.size()) - 1;
      }
      return moved[position];
    };
    for (std::size_t position = 0; position < moved.size(); ++position) {
      if (interpreted_[position] || formula_.code[position].kind != Kind::apply) continue;
      Instruction apply = formula_.code[position];
      for (int& operand : apply.operands) operand = place(operand);
      moved[position] = static_cast<int>(code_.code.size());
      code_.code.push_back(std::move(apply));
    }
    for (int number = 0; number < std::ssize(formula_.results); ++number) {
      code_.results.push_back(place(formula_.results[number]));
      const bool stores = number < std::ssize(formula_.destinations) && compiled_.lane_axis_ >= 0 &&
                          step_of(formula_.destinations[number]) == full_step();
      compiled_.stores_.push_back(stores);
      code_.destinations.push_back(
          stores ? in_memory(formula_.destinations[number])
                 : in_block(Source::Kind::result, number, formula_.result_dtype(number)));
    }
    const std::optional<native::Kernel> kernel = native::Kernel::compile(code_, motions_);
    if (!kernel) return {};
    compiled_.kernel_ = *kernel;
    return std::move(compiled_);
  }

 private:
  using Source = Compiled::Source;

  DType operand_type(const Instruction& apply) const {
    return formula_.code[apply.operands.back()].dtype;
  }

  // Short rows would leave lanes idle, so the interpreter lays them end to end.
  void choose_axes() {
    constexpr int kCheap = 32;
    const i64 shortest_row = formula_.cost() <= kCheap ? 8 : 16;
    const Shape& domain = formula_.domain;
    std::vector<int> axes;
    for (int axis = 0; axis < formula_.rank(); ++axis) {
      if (domain[axis] != 1) axes.push_back(axis);
    }
    const bool moves = !std::ranges::all_of(formula_.affines(), &ir::Affine::is_fixed);
    if (order_ == Order::steps) {
      axes = {0, formula_.rank() - 1};
    } else if (!moves || axes.empty() || (axes.size() > 1 && domain[axes.back()] < shortest_row)) {
      return;
    }
    compiled_.lane_axis_ = axes.back();
    if (axes.size() > 1) compiled_.row_axis_ = axes.end()[-2];
  }

  // From one lane to the next, in elements. In one long row, it is known only if it is 0.
  std::optional<i64> step_of(const Access& access) const {
    if (compiled_.lane_axis_ >= 0) return access.element.coefficients[compiled_.lane_axis_];
    return access.element.is_fixed() ? std::optional<i64>(0) : std::nullopt;
  }
  i64 full_step() const { return code_.domain[0] > 1; }

  // A cheap function's loop is quick on a block and slow on a vector. In steps, though, what is
  // interpreted may hold a kernel to one row at a time.
  bool is_awkward(std::size_t position) const {
    const Instruction& it = formula_.code[position];
    if (it.kind == Kind::constant) return false;
    if (it.kind == Kind::load)
      return !it.guards.empty() || (step_of(it.access) != 0 && step_of(it.access) != 1);
    if (it.kind != Kind::apply || fixed_[position]) return true;
    return order_ == Order::any && is_vectorised(it.function) &&
           !native::is_direct(it, operand_type(it));
  }

  Instruction leaf(int position) {
    const Instruction& it = formula_.code[position];
    if (it.kind == Kind::constant) return it;
    Instruction load{.kind = Kind::load, .dtype = it.dtype};
    if (it.kind == Kind::load && !is_awkward(position)) {
      load.access = in_memory(it.access);
    } else {
      load.access = in_block(fixed_[position] ? Source::Kind::fixed : Source::Kind::block, position,
                             it.dtype);
      compiled_.given_.push_back(position);
      if (!fixed_[position]) compiled_.varying_.push_back(position);
    }
    return load;
  }

  Access in_block(Source::Kind kind, int number, DType dtype) {
    const bool is_fixed = kind == Source::Kind::fixed;
    compiled_.sources_.push_back({kind, number, {.dtype = dtype}});
    motions_.push_back(is_fixed || compiled_.row_axis_ < 0 ? Motion::none : Motion::by_pitch);
    return {static_cast<int>(motions_.size()) - 1, dtype, {0, {is_fixed ? 0 : full_step()}}};
  }

  // Accesses that move together share a stream.
  Access in_memory(const Access& access) {
    constexpr i64 kFarthest = 1 << 27;
    std::vector<Source>& sources = compiled_.sources_;
    auto source = std::ranges::find_if(sources, [&](const Source& it) {
      return it.access.buffer == access.buffer && it.access.dtype == access.dtype &&
             it.access.element.coefficients == access.element.coefficients &&
             std::abs(it.access.element.constant - access.element.constant) < kFarthest;
    });
    if (source == sources.end()) {
      source = sources.insert(source, {Source::Kind::memory, 0, access});
      motions_.push_back(motion_of(access));
    }
    return {static_cast<int>(source - sources.begin()),
            access.dtype,
            {access.element.constant - source->access.element.constant, {*step_of(access)}}};
  }

  Motion motion_of(const Access& access) const {
    const int rows = compiled_.row_axis_;
    if (rows >= 0 && access.element.coefficients[rows] != 0) return Motion::by_pitch;
    const auto is_elsewhere = [&](const Access* other) {
      return other->buffer == access.buffer &&
             other->element.coefficients != access.element.coefficients;
    };
    const bool is_carried = order_ == Order::steps && code_.domain[0] == 1 &&
                            std::ranges::none_of(accesses_of(formula_), is_elsewhere);
    return is_carried ? Motion::carried : Motion::none;
  }

  const Formula& formula_;
  const std::vector<bool>& fixed_;
  const Order order_;
  std::vector<bool> interpreted_;
  Compiled compiled_;
  Formula code_;
  std::vector<Motion> motions_;
};

std::optional<Compiled> Compiled::of(const Formula& formula, const std::vector<bool>& fixed,
                                     i64 capacity, Order order) {
  if (!native::is_available() || element_count(formula.domain) == 0) return {};
  Splitter splitter(formula, fixed, capacity, order);
  return splitter.is_worthwhile() ? std::move(splitter).compile() : std::nullopt;
}

void Compiled::run(std::byte* frame_memory, const Box& box, const plan::Bindings& bindings,
                   std::span<const Operand> values, std::span<std::byte* const> results) const {
  auto& frame = *reinterpret_cast<native::Frame*>(frame_memory);
  const PerAxis dense = box.dense_strides();
  const auto run_rows = [&](const Box& rows, i64 offset) {
    native::Stream* stream = frame.streams();
    for (const auto& [kind, number, access] : sources_) {
      const int size = size_of(access.dtype);
      const i64* strides =
          kind == Source::Kind::memory ? access.element.coefficients.data() : dense.data();
      stream->pitch = row_axis_ < 0 ? 0 : strides[row_axis_] * size;
      switch (kind) {
        case Source::Kind::memory: stream->first = address_of(access, bindings, rows); break;
        case Source::Kind::fixed: stream->first = values[number].data; break;
        case Source::Kind::block: stream->first = values[number].data + offset * size; break;
        case Source::Kind::result: stream->first = results[number] + offset * size; break;
      }
      ++stream;
    }
    kernel_(frame, row_axis_ < 0 ? 1 : rows.size[row_axis_],
            lane_axis_ < 0 ? rows.count() : rows.size[lane_axis_]);
  };
  const auto walk = [&](const auto& self, const Box& part, int axis, i64 offset) -> void {
    while (axis < lane_axis_ && (axis == row_axis_ || part.size[axis] == 1)) ++axis;
    if (axis >= lane_axis_) return run_rows(part, offset);
    for (i64 i = 0; i < part.size[axis]; ++i) {
      self(self, part.with(axis, {part.start[axis] + i, 1}), axis + 1, offset + i * dense[axis]);
    }
  };
  if (box.count() > 0) walk(walk, box, 0, 0);
}

}  // namespace matfuse::blocks
