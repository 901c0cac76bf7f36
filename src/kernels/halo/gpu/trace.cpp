#include "kernels/halo/gpu/trace.hpp"

#include <algorithm>

#include "kernels/halo/stages.hpp"

namespace matfuse::kernels::halo {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Instruction;
using Kind = Instruction::Kind;

constexpr Point kFarthestTap = {0, 16, 16, 512};
constexpr i64 kWidestBorder = 8;  // that repeats or mirrors its neighbours

// A function of an index that is counted from `corner`, as one of the cell.
ir::Affine on_grid(ir::Affine affine, const Point& corner) {
  for (int axis = 0; axis < kAxes; ++axis)
    affine.constant -= affine.coefficients[axis] * corner[axis];
  return affine;
}

// The part of a box where the guards hold, if each is along one axis.
std::optional<Box> guarded(Box box, const ir::Guards& guards, const Point& corner) {
  for (const auto& [constant, slopes] : guards) {
    if (std::ranges::count(slopes, 0) != kAxes - 1) return {};
    const auto axis = std::ranges::find_if(slopes, [](i64 it) { return it != 0; }) - slopes.begin();
    const i64 edge = floor_div(constant, std::abs(slopes[axis]));
    if (slopes[axis] > 0) {
      box.first[axis] = std::max(box.first[axis], corner[axis] - edge);
    } else {
      box.end[axis] = std::min(box.end[axis], corner[axis] + edge + 1);
    }
  }
  return box;
}

class Tracer {
 public:
  explicit Tracer(const Body& body) : body_(body), builder_(body.sizes), wanted_(body.sizes) {
    std::map<BufferId, double> widest;
    for (const std::vector<Assignment>& stage : body.stages) {
      for (const Assignment& assignment : stage) {
        for (const Instruction& load : assignment.value.code) {
          if (load.kind != Kind::load) continue;
          const auto box = guarded(body.box_of(assignment), load.guards, assignment.corner);
          if (!box || box->cells() <= widest[load.access.buffer]) continue;
          widest[load.access.buffer] = box->cells();
          strides_[load.access.buffer] = load.access.element.coefficients;
        }
      }
    }
    for (const auto& [buffer, layout] : body.layouts)
      strides_[buffer] = layout.elements(0).coefficients;
  }

  // A grid of this size would hold all that was read near a cell.
  const Point& wanted_sizes() const { return wanted_; }

  void load_state(BufferId buffer) {
    const Layout& layout = body_.layouts.at(buffer);
    for (const i64 component : layout.components()) {
      values_[{buffer, component}] =
          source({buffer, layout.array.dtype, layout.elements(component)});
    }
    extents_[buffer] = {0, element_count(layout.array.shape) - 1};
  }

  bool run_step(const std::vector<plan::LoopControl::Slice>& slices = {}, i64 step = 0) {
    for (const plan::LoopControl::Slice& slice : slices)
      moved_bytes_[slice.alias] = step * slice.stride;
    for (const std::vector<Assignment>& stage : body_.stages) {
      std::vector<Tap> results;
      for (const Assignment& assignment : stage) {
        const std::optional<Tap> value = evaluate(assignment);
        if (!value) return false;
        results.push_back(*value);
      }
      for (std::size_t i = 0; i < stage.size(); ++i) {
        if (!assign(stage[i], results[i])) return false;
      }
    }
    return true;
  }

  bool hand_on(BufferId next, BufferId current) {
    return std::ranges::all_of(body_.layouts.at(next).components(), [&](i64 component) {
      const auto found = values_.find({next, component});
      if (found != values_.end()) values_[{current, component}] = found->second;
      return found != values_.end();
    });
  }

  void add_total(const Watch& watch, i64 step) {
    const Layout& layout = body_.layouts.at(watch.terms);
    const ir::Function join = *function_of(watch.reduction, watch.dtype);
    std::optional<Tap> all;
    for (const i64 component : layout.components()) {
      const Tap term = values_.at({watch.terms, component});
      all = all ? builder_.add({.kind = Kind::apply, .dtype = watch.dtype, .function = join},
                               {*all, term})
                : term;
    }
    const Tap nothing = builder_.add({.dtype = watch.dtype, .constant = watch.identity()});
    outputs_.push_back({{watch.terms, watch.dtype, ir::Affine::fixed(kAxes, step)},
                        body_.sizes,
                        builder_.choose(builder_.inside({.end = layout.sizes()}), *all, nothing),
                        join,
                        watch.identity()});
  }

  std::optional<Flow> finish(const std::vector<BufferId>& results) && {
    for (const BufferId buffer : results) {
      const Layout& layout = body_.layouts.at(buffer);
      for (const i64 component : layout.components()) {
        const auto found = values_.find({buffer, component});
        if (found == values_.end()) return {};
        outputs_.push_back({{buffer, layout.array.dtype, layout.elements(component)},
                            layout.sizes(),
                            found->second});
      }
    }
    return std::move(builder_).finish(std::move(outputs_), std::move(extents_));
  }

 private:
  bool assign(const Assignment& assignment, Tap value) {
    const Point sizes = body_.layouts.at(assignment.buffer).sizes();
    const Box box = body_.box_of(assignment), whole = {.end = sizes};
    const std::pair name(assignment.buffer, assignment.component);
    if (box.within(whole) != whole) {
      if (!values_.contains(name)) return false;
      value = builder_.choose(builder_.inside(box), value, values_.at(name));
    }
    builder_.mark_result(value);
    values_[name] = value;
    return true;
  }

  std::optional<Tap> evaluate(const Assignment& assignment) {
    const Box box = body_.box_of(assignment);
    std::vector<Tap> values;
    for (Instruction code : assignment.value.code) {
      std::vector<Tap> operands;
      operands.reserve(code.operands.size());
      for (const int operand : code.operands) operands.push_back(values[operand]);
      const std::optional<Box> where =
          guarded(code.kind == Kind::inside ? Box{.end = body_.sizes} : box, code.guards,
                  assignment.corner);
      if (!where) return {};
      if (code.kind == Kind::index) code.index = on_grid(code.index, assignment.corner);
      if (code.reads_memory()) {
        Access& access = code.access;
        access.element = on_grid(access.element, assignment.corner);
        access.element.constant += moved_bytes_[access.buffer] / size_of(access.dtype);
        if (where->cells() == 0) code = {.dtype = code.dtype}, operands.clear();
      }
      // Of gathers, only a look-up in a fixed table.
      if (code.kind == Kind::gather &&
          (!code.access.element.is_fixed() || body_.layouts.contains(code.access.buffer))) {
        return {};
      }
      const std::optional<Tap> value = code.kind == Kind::load     ? load(code.access, *where)
                                       : code.kind == Kind::inside ? builder_.inside(*where)
                                                                   : builder_.add(code, operands);
      if (!value) return {};
      values.push_back(*value);
    }
    return values[assignment.value.results[0]];
  }

  Tap source(const Access& access) {
    return builder_.add({.kind = Kind::load, .dtype = access.dtype, .access = access});
  }

  // What the body never writes can always be a field of its own.
  std::optional<Tap> load(const Access& access, const Box& box) {
    if (body_.layouts.contains(access.buffer)) return taps(access, box);
    const Extent read = Extent::of(access.element, box);
    Extent& known = extents_.try_emplace(access.buffer, read).first->second;
    known = {std::min(known.lowest, read.lowest), std::max(known.highest, read.highest)};
    if (!access.element.is_fixed() || box.cells() < Box{.end = body_.sizes}.cells() / 2) {
      if (const std::optional<Tap> shared = taps(access, box)) return shared;
    }
    if (access.element.coefficients == strides_[access.buffer]) {
      components_[access.buffer].push_back(access.element.constant);
    }
    return source(access);
  }

  // A thin border that does not move in step with the cell has a tap for each of its layers.
  std::optional<Tap> taps(const Access& access, const Box& box) {
    for (int axis = 0; axis < kAxes; ++axis) {
      if (box.size(axis) == 1 || access.element.coefficients[axis] == strides_[access.buffer][axis])
        continue;
      if (box.size(axis) > kWidestBorder) return {};
      const i64 second = box.first[axis] + 1;
      const std::optional<Tap> layer = taps(access, box.with(axis, box.first[axis], second));
      const std::optional<Tap> rest =
          layer ? taps(access, box.with(axis, second, box.end[axis])) : layer;
      if (!rest) return {};
      return builder_.choose(builder_.inside(Box{.end = body_.sizes}.with(axis, 0, second)), *layer,
                             *rest);
    }
    const i64 element =
        Extent::of(access.element, {box.first, box.first + Point{1, 1, 1, 1}}).lowest;
    return body_.layouts.contains(access.buffer) ? tap_of_value(access, element, box)
                                                 : tap_of_memory(access, element, box);
  }

  std::optional<Tap> tap_of_value(const Access& access, i64 element, const Box& box) const {
    const Layout& layout = body_.layouts.at(access.buffer);
    if (access.dtype != layout.array.dtype || element < 0 ||
        element >= element_count(layout.array.shape))
      return {};
    const auto [component, cell] = layout.place_of(element);
    const auto value = values_.find({access.buffer, component});
    const std::optional<Point> offset = offset_to(cell, box, access.buffer, layout.sizes());
    if (value == values_.end() || !offset) return {};
    return Tap{value->second.field, value->second.offset + *offset};
  }

  // The shape of such an array is unknown, so this tries the likely places of its first element.
  std::optional<Tap> tap_of_memory(const Access& access, i64 element, const Box& box) {
    const std::vector<i64>& strides = strides_[access.buffer];
    std::vector<int> axes;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (strides[axis] < 0) return {};
      if (strides[axis] > 0) axes.push_back(axis);
    }
    if (axes.empty() || element < 0) return {};
    std::ranges::sort(axes, std::greater{}, [&](int axis) { return strides[axis]; });
    const i64 inner = element % strides[axes.back()],
              whole = strides[axes[0]] * body_.sizes[axes[0]];
    std::vector<i64> firsts = components_[access.buffer];
    firsts.insert(firsts.end(), {inner, element / whole * whole + inner});

    for (const i64 first : firsts) {
      Point cell = {};
      i64 rest = element - first;
      for (const int axis : axes) cell[axis] = rest / strides[axis], rest %= strides[axis];
      if (element < first || rest != 0) continue;
      if (const std::optional<Point> offset = offset_to(cell, box, access.buffer, body_.sizes)) {
        return Tap{source({access.buffer, access.dtype, {first, strides}}).field, *offset};
      }
      const auto is_near = [&](int axis) {
        return std::abs(cell[axis] - box.first[axis]) <= kFarthestTap[axis];
      };
      if (!std::ranges::all_of(axes, is_near)) continue;
      for (const int axis : axes)
        wanted_[axis] = std::max(wanted_[axis], cell[axis] + box.size(axis));
    }
    return {};
  }

  // From a box to one like it at `cell`, if that is near, and within an array of these sizes.
  std::optional<Point> offset_to(const Point& cell, const Box& box, BufferId buffer,
                                 const Point& sizes) const {
    Point offset = {};
    for (int axis = 0; axis < kAxes; ++axis) {
      if (strides_.at(buffer)[axis] == 0) continue;
      offset[axis] = centred(cell[axis] - box.first[axis], body_.sizes[axis]);
      if (cell[axis] + box.size(axis) > sizes[axis] || std::abs(offset[axis]) > kFarthestTap[axis])
        return {};
    }
    return offset;
  }

  const Body& body_;
  FlowBuilder builder_;
  Point wanted_;
  std::vector<Output> outputs_;
  std::map<std::pair<BufferId, i64>, Tap> values_;   // of each component that has been written
  std::map<BufferId, std::vector<i64>> strides_;     // along the grid's axes
  std::map<BufferId, std::vector<i64>> components_;  // that were found in what is only read
  std::map<BufferId, Extent> extents_;
  std::map<BufferId, i64> moved_bytes_;  // of a slice, since the first step
};

}  // namespace

std::optional<Flow> flow_of_steps(const Body& body, const WatchedLoop& watched, i64 steps) {
  const plan::LoopControl& loop = *watched.grid.as<plan::LoopControl>();
  Tracer tracer(body);
  std::vector<BufferId> results;
  for (const plan::LoopControl::Carried& state : loop.carried) {
    tracer.load_state(state.current);
    results.push_back(state.next);
  }
  for (i64 step = 0; step < steps; ++step) {
    if (!tracer.run_step(loop.slices, step)) return {};
    for (const Watch& watch : watched.watches) tracer.add_total(watch, step);
    for (const plan::LoopControl::Carried& state : loop.carried) {
      if (!tracer.hand_on(state.next, state.current)) return {};
    }
  }
  return std::move(tracer).finish(results);
}

// A filter with no padding reads an array that is larger than any that it writes.
std::optional<Flow> flow_of_chain(Body body, const std::vector<BufferId>& results) {
  Tracer trial(body);
  if (!trial.run_step()) return {};
  if (trial.wanted_sizes() == body.sizes) return std::move(trial).finish(results);
  body.sizes = trial.wanted_sizes();
  Tracer tracer(body);
  if (!tracer.run_step()) return {};
  return std::move(tracer).finish(results);
}

}  // namespace matfuse::kernels::halo
