#include "kernels/items/cpu/strip.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "kernels/items/layouts.hpp"
#include "kernels/items/passes.hpp"
#include "kernels/reduce/overflow.hpp"

namespace matfuse::kernels::items {
namespace {

using plan::Access;
using plan::BufferId;
using plan::Formula;
using plan::Instruction;
using plan::Task;
using Kind = Instruction::Kind;

constexpr int kAbsent = -1;
constexpr i64 kUncut = -1;

// The indices of a task's work, and the axis that stands for each in its operands and its store.
struct Space {
  Shape domain;  // kUncut along an axis that must stay whole
  std::vector<std::vector<int>> axes;
};

std::vector<int> in_order(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

bool is_banded(const Task& task) {
  const auto* product = task.as<ir::Product>();
  return product && product->is_banded();
}

// Any other kind of task stays out of strips, which is always right.
std::optional<Space> space_of(const Task& task) {
  const int rank = task.store.rank();
  const std::vector<int> same = in_order(rank);
  if (task.as<plan::Map>()) return Space{task.store.domain, {same}};
  if (const auto* scan = task.as<ir::Scan>()) {
    Space space = {task.store.domain, {same, std::vector(rank, kAbsent), same}};
    space.domain[scan->axis] = kUncut;
    return space;
  }
  if (const auto* reduce = task.as<ir::Reduce>()) {
    using enum ir::Reduction;
    const bool joins =
        reduce->reduction != prod && reduce->reduction != argmax && reduce->reduction != argmin;
    Space space = {task.operands[0].domain, {same, same}};
    for (const int axis : reduce->axes) {
      space.axes[1][axis] = kAbsent;
      if (!joins) space.domain[axis] = kUncut;
    }
    return space;
  }
  const auto* product = task.as<ir::Product>();
  if (!product) return {};
  const int m = rank - 2, n = rank - 1, k = rank;
  Space space = {task.store.domain, std::vector(3, in_order(rank + 1))};
  space.domain.push_back(task.operands[0].domain.back());
  space.axes[0][k] = n, space.axes[1][k] = m;
  space.axes[0][n] = space.axes[1][m] = space.axes[2][k] = kAbsent;
  // The cost of strips takes no account of a band, so it is cut only for the sake of memory.
  constexpr i64 kFewestInBand = 1 << 26;
  const bool is_mended = product->range != ir::Range::plain;
  const i64 largest =
      std::max(element_count(task.operands[0].domain), element_count(task.operands[1].domain));
  const bool stays_whole = is_banded(task) && (is_mended || largest < kFewestInBand);
  if (stays_whole || product->symmetric) space.domain[m] = space.domain[n] = kUncut;
  if (stays_whole || is_mended) space.domain[k] = kUncut;
  if (is_mended)
    space.axes = {space.axes[0], space.axes[1], space.axes[0], space.axes[1], space.axes[2]};
  return space;
}

template <class Tasks>
auto& formula_of(Tasks& task, std::size_t number) {
  return number < task.operands.size() ? task.operands[number] : task.store;
}

bool depends_on(const ir::Affine& affine, const std::vector<int>& axes) {
  return std::ranges::any_of(
      axes, [&](int axis) { return axis != kAbsent && affine.coefficients[axis] != 0; });
}

// A strip does not know where it is until it runs, so it can't guard memory by that.
bool has_own_guards(const Instruction& it, const std::vector<int>& axes) {
  return it.kind != Kind::inside && std::ranges::any_of(it.guards, [&](const ir::Affine& guard) {
           return depends_on(guard, axes);
         });
}

// Has `localize` work on a formula with the items' axes first.
template <class Localize>
bool by_items(Formula& formula, std::vector<int> order, const Localize& localize) {
  for (const int axis : in_order(formula.rank())) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  Formula moved = plan::permute(formula, order);
  if (!localize(moved)) return false;
  std::vector<int> back(order.size());
  for (int i = 0; i < std::ssize(order); ++i) back[order[i]] = i;
  formula = plan::permute(moved, back);
  return true;
}

bool localize_loads(Formula& formula, const std::vector<int>& axes, const Layouts& layouts) {
  const bool has_items = std::ranges::count(axes, kAbsent) == 0;
  for (const Instruction& it : formula.code) {
    const bool is_ours = it.reads_memory() && layouts.knows(it.access.buffer);
    if (is_ours && (!has_items || it.kind == Kind::gather)) return false;
    if (has_own_guards(it, axes) && !(is_ours && layouts.stays_inside(it.access, formula.domain)))
      return false;
  }
  return !has_items ||
         by_items(formula, axes, [&](Formula& moved) { return layouts.localize_loads(moved); });
}

// Turns one formula into its form for a strip.
class Cutter {
 public:
  Cutter(const Strips& strips, const Shape& strip, std::vector<Strips::Window>& windows,
         const plan::Lowering& lowering)
      : strip_(strip), windows_(windows), lowering_(lowering) {
    for (const Value& value : strips.values()) {
      list.buffers.push_back(
          {.bytes = element_count(strip) * value.elements * size_of(value.dtype)});
      elements_.push_back(value.elements);
    }
  }

  Formula cut(const Formula& formula, const std::vector<int>& axes) {
    Shape domain = formula.domain;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (axes[i] != kAbsent) domain[axes[i]] = strip_[i];
    }
    plan::FormulaBuilder code(domain);
    const auto index = [&](const ir::Affine& affine) {
      int value = code.add({.kind = Kind::index, .dtype = DType::int64, .index = affine});
      for (int i = 0; i < std::ssize(axes); ++i) {
        if (!depends_on(affine, {axes[i]})) continue;
        const int first = code.load({input({Strips::Window::Kind::first}, 8), DType::int64,
                                     ir::Affine::fixed(formula.rank(), i)});
        const int slope = code.add(
            {.dtype = DType::int64, .constant = ir::Constant::of(affine.coefficients[axes[i]])});
        value =
            code.apply(ir::Function::add, DType::int64,
                       {value, code.apply(ir::Function::multiply, DType::int64, {first, slope})});
      }
      return value;
    };
    const std::vector<int> results = plan::FormulaBuilder::replay(formula, [&](Instruction it) {
      if (it.kind == Kind::index) return index(it.index);
      const auto own =
          std::ranges::partition(it.guards, [&](auto& guard) { return !depends_on(guard, axes); });
      const ir::Guards moving(own.begin(), own.end());
      it.guards.erase(own.begin(), own.end());
      if (it.reads_memory()) it.access = place(it.access, axes);
      const bool is_test = it.kind == Kind::inside;
      int value = code.add(std::move(it));
      // A load of the group's own has been shown to stay in its item without them.
      for (const ir::Affine& guard : is_test ? moving : ir::Guards{}) {
        const int holds = code.apply(ir::Function::greater_equal, DType::boolean,
                                     {index(guard), code.add({.dtype = DType::int64})});
        value = code.apply(ir::Function::logical_and, DType::boolean, {value, holds});
      }
      return value;
    });
    std::vector<Access> places = formula.destinations;
    for (Access& to : places) to = place(to, axes);
    return code.finish(results, std::move(places));
  }

  // The rule of a banded product, whose operands have these axes for those of the items.
  Formula corner(const std::vector<int>& left, const std::vector<int>& right, int rank) {
    plan::FormulaBuilder code({});
    const auto start = [&](const std::vector<int>& axes, int axis) {
      const auto found = std::ranges::find(axes, axis);
      if (found == axes.end()) return code.add({.dtype = DType::int64});
      return code.load({input({Strips::Window::Kind::first}, 8), DType::int64,
                        ir::Affine::fixed(0, found - axes.begin())});
    };
    return code.finish({start(left, rank - 2), start(right, rank - 1), start(left, rank - 1)});
  }

  BufferId input(const Strips::Window& window, int alignment) {
    if (std::ranges::count(windows_, window) == 0) windows_.push_back(window);
    const auto slot = static_cast<int>(std::ranges::find(windows_, window) - windows_.begin());
    const auto [buffer, is_new] =
        inputs_.try_emplace(slot, static_cast<BufferId>(list.buffers.size()));
    if (is_new)
      list.buffers.push_back(
          {.kind = plan::Buffer::Kind::input, .slot = slot, .alignment = alignment});
    return buffer->second;
  }

  plan::TaskList list;

 private:
  Access place(Access access, const std::vector<int>& axes) {
    std::vector<i64>& slopes = access.element.coefficients;
    if (is_on_chip(access)) {
      access.buffer = value_in(access);
      const Strides steps = dense_strides(strip_);
      for (std::size_t i = 0; i < axes.size(); ++i)
        slopes[axes[i]] = steps[i] * elements_[access.buffer];
      return access;
    }
    const int size = size_of(access.dtype);
    Strips::Window window = {Strips::Window::Kind::buffer, access.buffer};
    for (const int axis : axes) window.strides.push_back(axis == kAbsent ? 0 : slopes[axis] * size);
    access.buffer = input(window, std::min(lowering_.buffer(access.buffer).alignment, size));
    return access;
  }

  const Shape& strip_;
  std::vector<Strips::Window>& windows_;
  const plan::Lowering& lowering_;
  std::vector<i64> elements_;       // by value
  std::map<int, BufferId> inputs_;  // by slot
};

}  // namespace

Total total_of(const Task& task) {
  const auto* reduce = task.as<ir::Reduce>();
  const DType dtype = task.operands[0].result_dtype();
  return {reduce ? reduce->reduction : ir::Reduction::sum, dtype,
          element_count(task.store.domain) * size_of(dtype),
          reduce != nullptr && shares_may_overflow(reduce->reduction, task.operands[0])};
}

Strips::Strips(std::span<const Task> tasks, Shape items, const plan::Lowering& lowering)
    : items_(std::move(items)) {
  const auto take = [&](std::span<const Task> offered) {
    gather(offered, [](BufferId) { return false; });
    const std::span<const Task> taken = offered.first(members_.size());
    if (taken.size() > 1)
      gather(taken, [&](BufferId id) { return lowering.is_needed_beyond(taken, id); });
  };
  // The pairs of many points with themselves are a symmetric product. Its rows can be made apart,
  // at twice the work, so long as nothing as large is left in which to see that they were.
  constexpr i64 kFewestPairs = 1 << 22;
  const auto* product = tasks[0].as<ir::Product>();
  const Shape& pairs = tasks[0].store.domain;
  if (product && product->symmetric && pairs.back() * pairs.back() >= kFewestPairs) {
    std::vector<Task> general(tasks.begin(), tasks.end());
    std::get<ir::Product>(general[0].op).symmetric = false;
    take(general);
    const auto leaves_pairs = [&](const Member& it) {
      return element_count(it.task.store.domain) >= element_count(pairs) &&
             !std::ranges::all_of(it.task.store.destinations, is_on_chip);
    };
    if (members_.size() > 1 && std::ranges::none_of(members_, leaves_pairs)) return;
  }
  take(tasks);
}

void Strips::gather(std::span<const Task> tasks, const std::function<bool(BufferId)>& is_needed) {
  Layouts layouts(items_);
  const auto localize_stores = [&](Formula& store) {
    for (const Access& to : store.destinations) {
      if (is_needed(to.buffer))
        layouts.leave_in_memory({.domain = store.domain, .destinations = {to}});
    }
    return layouts.localize_stores(store);
  };
  const auto add = [&](const Task& task, const Space& space, const std::vector<int>& run) {
    Member member = {task};
    for (std::size_t i = 0; i < space.axes.size(); ++i) {
      std::vector<int>& axes = member.axes.emplace_back();
      for (const int axis : run) axes.push_back(space.axes[i][axis]);
      if (!localize_loads(formula_of(member.task, i), axes, layouts)) return false;
    }
    const auto folded = std::ranges::count(member.axes.back(), kAbsent);
    member.is_total = folded == std::ssize(run);
    if (!member.is_total &&
        (folded > 0 || !by_items(member.task.store, member.axes.back(), localize_stores)))
      return false;
    members_.push_back(std::move(member));
    return true;
  };

  members_.clear();
  std::vector<BufferId> touched, totals;
  for (const Task& task : tasks) {
    const std::optional<Space> space = space_of(task);
    const std::vector<BufferId> reads = task.reads(), writes = task.writes();
    touched.insert(touched.end(), reads.begin(), reads.end());
    if (!space || std::ranges::count(space->domain, 0) > 0 || !task.rule.reads().empty() ||
        plan::share_any(writes, touched) || plan::share_any(reads, totals))
      break;
    const auto fits = [&](const std::vector<int>& run) { return add(task, *space, run); };
    if (std::ranges::none_of(runs_like(items_, space->domain), fits)) break;
    touched.insert(touched.end(), writes.begin(), writes.end());
    if (members_.back().is_total) totals.insert(totals.end(), writes.begin(), writes.end());
  }
  values_ = layouts.values();
}

plan::TaskList Strips::tasks_for(const Shape& strip, std::vector<Window>& windows,
                                 const plan::Lowering& lowering) const {
  Cutter cutter(*this, strip, windows, lowering);
  for (int number = 0; number < std::ssize(members_); ++number) {
    const Member& member = members_[number];
    Task task = member.task;
    for (std::size_t i = 0; i < member.axes.size() - member.is_total; ++i) {
      formula_of(task, i) = cutter.cut(formula_of(member.task, i), member.axes[i]);
    }
    if (is_banded(task))
      task.rule = cutter.corner(member.axes[0], member.axes[1], task.store.rank());
    if (member.is_total) {
      const Total total = total_of(member.task);
      const auto storing = [&, shape = task.store.domain](Window::Kind kind) {
        const BufferId part = cutter.input({kind, number}, size_of(total.dtype));
        return Formula::storing(shape, {Access::dense(part, total.dtype, shape)});
      };
      task.store = storing(Window::Kind::total);
      if (total.has_scaled) {
        cutter.list.tasks.push_back({.op = task.op,
                                     .operands = {scaled_down(task.operands[0])},
                                     .store = storing(Window::Kind::scaled)});
      }
    }
    cutter.list.tasks.push_back(std::move(task));
  }
  return std::move(cutter.list);
}

}  // namespace matfuse::kernels::items
