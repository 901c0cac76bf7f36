#include "kernels/items/symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>

#include "codegen/functor.hpp"

namespace matfuse::kernels::items {
namespace {

using fmt::format;
using plan::Instruction;
using Kind = Instruction::Kind;

// Names a key by the order in which it was first seen, and calls `declare` then.
template <class Key, class Declare>
std::string named(std::map<Key, std::string>& names, Key key, std::string_view role,
                  const Declare& declare) {
  const auto [place, is_new] = names.try_emplace(key, format("{}{}", role, names.size()));
  if (is_new) declare(place->second);
  return place->second;
}

// A draw of random bits is one long chain, and the functions that make a variate of it branch. So
// the first few draws come ahead of all else, where they fill each other's waits.
struct Order {
  std::vector<int> positions;
  std::set<int> draws;  // that come early

  static Order of(const plan::Formula& formula) {
    constexpr std::size_t kMostDraws = 4;
    const int count = static_cast<int>(formula.code.size());
    Order order;
    std::vector<bool> is_whole(count);  // made of integers alone
    for (int i = 0; i < count; ++i) {
      const Instruction& it = formula.code[i];
      is_whole[i] = !is_float(it.dtype) &&
                    std::ranges::all_of(it.operands, [&](int at) { return is_whole[at]; });
      const bool draws = it.kind == Kind::apply && it.function == ir::Function::threefry;
      if (draws && is_whole[i] && order.draws.size() < kMostDraws) order.draws.insert(i);
    }
    std::vector<bool> is_early(count);
    for (int i = count; i-- > 0;) {
      if (order.draws.contains(i)) is_early[i] = true;
      for (const int at : formula.code[i].operands) is_early[at] = is_early[at] || is_early[i];
    }
    order.positions.resize(count);
    std::iota(order.positions.begin(), order.positions.end(), 0);
    std::ranges::stable_partition(order.positions, [&](int at) { return is_early[at]; });
    return order;
  }
};

}  // namespace

std::string Symbols::word(i64 value) {
  return named(words_, value, "word", [&](auto& name) { kernel_.value(name, value); });
}

std::string Symbols::scalar(int slot) {
  return named(scalars_, slot, "scalar", [&](auto& name) { kernel_.scalar(name, slot); });
}

std::string Symbols::check(const plan::Failure& failure) {
  std::string name = format("check{}", checks_++);
  kernel_.check(name, failure);
  return name;
}

std::string Symbols::item_index(const Shape& items) {
  std::string text = "i64 rest = team.item;\n";
  for (auto axis = std::ssize(items); axis-- > 1;) {
    text += format("const i64 at{0} = rest % {1};\nrest /= {1};\n", axis, word(items[axis]));
  }
  return items.empty() ? "" : text + "const i64 at0 = rest;\n";
}

std::string Symbols::affine(const ir::Affine& function, bool is_small) {
  constexpr i64 kLargestFixed = 1024;
  const auto number = [&](i64 value) {
    return is_small || std::abs(value) <= kLargestFixed ? std::to_string(value) : word(value);
  };
  std::string sum;
  for (int axis = 0; axis < std::ssize(function.coefficients); ++axis) {
    const i64 coefficient = function.coefficients[axis];
    if (coefficient != 0) sum += format("at{} * {} + ", axis, number(coefficient));
  }
  return sum + number(function.constant);
}

std::string Symbols::all_hold(const ir::Guards& guards) {
  std::string all;
  for (const ir::Affine& guard : guards) {
    all += format("{}({} >= 0)", all.empty() ? "" : " & ", affine(guard));
  }
  return all.empty() ? "true" : all;
}

std::string Symbols::position(const Instruction& load, std::string start) {
  const bool is_near = is_on_chip(load.access);
  if (walks(load)) {
    start += format(" + step{} * {}", load.slot,
                    is_near ? std::to_string(load.stride) : word(load.stride));
  } else if (load.kind == Kind::gather && load.extent == kAlwaysInRange) {
    start += format(" + v{}", load.operands[0]);
  } else if (load.kind == Kind::gather) {
    const int index = load.operands[0];
    start += is_near ? format(" + in_extent(v{}, {}) * {}", index, load.extent, load.stride)
                     : format(" + i64(min(u64(v{}), u64({}))) * {}", index, word(load.extent - 1),
                              word(load.stride));
  }
  return load.guards.empty() ? start : format("{} ? {} : 0", all_hold(load.guards), start);
}

std::string Symbols::code(const plan::Formula& formula, std::string_view is_live,
                          const std::function<std::string(const Instruction&)>& load) {
  const Order order = Order::of(formula);
  std::string text;
  for (const int i : order.positions) {
    const Instruction& it = formula.code[i];
    std::string value;
    switch (it.kind) {
      case Kind::constant: value = codegen::literal(it.constant, it.dtype); break;
      case Kind::scalar: value = scalar(it.slot); break;
      case Kind::argument: value = "answer"; break;
      case Kind::index: value = affine(it.index); break;
      case Kind::inside: value = all_hold(it.guards); break;
      case Kind::apply: value = codegen::application(it); break;
      case Kind::load:
      case Kind::gather: value = load(it); break;
      case Kind::check:
        text += format("verdict.note({} && !v{} && ({}), ", is_live, it.operands[1],
                       all_hold(it.guards));
        text += format("{}, v{});\n", check(formula.failure_of(it)), it.operands[2]);
        value = format("v{} ? v{} : 0", it.operands[1], it.operands[0]);
        break;
    }
    text += format("const {} v{} = {};\n", codegen::type_name(it.dtype), i, value);
    if (order.draws.contains(i)) text += format("make_here(v{});\n", i);
  }
  return text;
}

std::string Symbols::source(plan::BufferId buffer, DType dtype) {
  if (const auto found = slices_.find(buffer); found != slices_.end()) {
    const auto& [slice, step] = found->second;
    const std::string whole = source(slice.source, dtype), offset = word(slice.offset);
    return format("moved_by_bytes({}, {} + {} * {})", whole, offset, step, word(slice.stride));
  }
  return named(sources_, buffer, "in",
               [&](auto& name) { kernel_.reads(name, codegen::type_name(dtype), buffer); });
}

std::string Symbols::destination(plan::BufferId buffer, DType dtype) {
  return named(destinations_, buffer, "out",
               [&](auto& name) { kernel_.writes(name, codegen::type_name(dtype), buffer); });
}

void Symbols::bind(const plan::LoopControl::Slice& slice, std::string step) {
  slices_[slice.alias] = {slice, std::move(step)};
}

}  // namespace matfuse::kernels::items
