#include "kernels/items/symbols.hpp"

#include <fmt/core.h>

#include <cstdlib>

namespace matfuse::kernels::items {
namespace {

using fmt::format;

// Names a key by the order in which it was first seen, and calls `declare` then.
template <class Key, class Declare>
std::string named(std::map<Key, std::string>& names, Key key, std::string_view role,
                  const Declare& declare) {
  const auto [place, is_new] = names.try_emplace(key, format("{}{}", role, names.size()));
  if (is_new) declare(place->second);
  return place->second;
}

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
