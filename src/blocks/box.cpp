#include "blocks/box.hpp"

#include <cmath>
#include <numeric>

#include "base/check.hpp"
#include "blocks/loops.hpp"

namespace matfuse::blocks {
namespace {

// The axis along which an access moves least, or -1 if it never moves.
int fastest_axis(const plan::Access& access, const Shape& domain) {
  const Strides& strides = access.element.coefficients;
  int fastest = -1;
  for (int axis = 0; axis < static_cast<int>(domain.size()); ++axis) {
    if (domain[axis] == 1 || strides[axis] == 0) continue;
    if (fastest < 0 || std::abs(strides[axis]) <= std::abs(strides[fastest])) fastest = axis;
  }
  return fastest;
}

// Widens a tile from its last axis to its first, as far as `capacity` allows.
Shape grown(Shape tile, const Shape& domain, i64 capacity) {
  for (int axis = static_cast<int>(domain.size()) - 1; axis >= 0; --axis) {
    const i64 others = element_count(tile) / tile[axis];
    const i64 room = capacity / others;
    // A block of whole chunks can be used where it lies.
    const i64 step = kChunk / std::gcd(others, kChunk);
    const i64 rounded = room >= step ? room - room % step : room;
    tile[axis] = std::max(tile[axis], domain[axis] <= room ? domain[axis] : rounded);
  }
  return tile;
}

}  // namespace

std::vector<const plan::Access*> accesses_of(const plan::Formula& formula) {
  std::vector<const plan::Access*> accesses;
  for (const plan::Instruction& instruction : formula.code) {
    if (instruction.reads_memory()) accesses.push_back(&instruction.access);
  }
  for (const plan::Access& destination : formula.destinations) accesses.push_back(&destination);
  return accesses;
}

bool Box::meets(const Box& other) const {
  for (int axis = 0; axis < rank; ++axis) {
    const i64 end = std::min(start[axis] + size[axis], other.start[axis] + other.size[axis]);
    if (std::max(start[axis], other.start[axis]) >= end) return false;
  }
  return true;
}

Box Box::with(int axis, Span span) const {
  Box box = *this;
  box.start[axis] = span.start;
  box.size[axis] = span.size;
  return box;
}

Box Box::times(const Box& inner) const {
  Box box = *this;
  for (int axis = 0; axis < inner.rank; ++axis) box.append({inner.start[axis], inner.size[axis]});
  return box;
}

PerAxis Box::dense_strides() const {
  PerAxis strides;
  i64 stride = 1;
  for (int axis = rank - 1; axis >= 0; stride *= size[axis--]) strides[axis] = stride;
  return strides;
}

bool Box::is_contiguous(const i64* strides) const {
  i64 stride = 1;
  for (int axis = rank - 1; axis >= 0; stride *= size[axis--]) {
    if (size[axis] > 1 && strides[axis] != stride) return false;
  }
  return true;
}

bool Box::is_uniform(const i64* strides) const {
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (size[axis] > 1 && strides[axis] != 0) return false;
  }
  return true;
}

Tiling::Tiling(Shape domain, Shape tile) : domain_(std::move(domain)), tile_(std::move(tile)) {
  invariant(domain_.size() <= kMaxAxes, "a domain has too many axes");
  for (std::size_t axis = 0; axis < domain_.size(); ++axis) {
    counts_.push_back(ceil_div(domain_[axis], tile_[axis]));
    count_ *= counts_.back();
  }
}

Box Tiling::operator[](i64 number) const {
  Box box;
  box.rank = static_cast<int>(domain_.size());
  for (int axis = box.rank - 1; axis >= 0; --axis) {
    i64 position = number;
    if (number >= counts_[axis]) position %= counts_[axis];
    number = position == number ? 0 : number / counts_[axis];
    box.start[axis] = position * tile_[axis];
    box.size[axis] = std::min(tile_[axis], domain_[axis] - box.start[axis]);
  }
  return box;
}

Shape leading_tile(const Shape& domain, i64 capacity) {
  return grown(Shape(domain.size(), 1), domain, capacity);
}

Shape tile_for(const plan::Formula& formula, i64 capacity) {
  constexpr i64 kSide = 32;
  Shape tile(formula.domain.size(), 1);
  for (const plan::Access* access : accesses_of(formula)) {
    const int axis = fastest_axis(*access, formula.domain);
    if (axis < 0 || tile[axis] > 1) continue;
    // One that is fixed along the later axes, such as a broadcast column, is not transposed.
    const Strides& strides = access->element.coefficients;
    if (std::all_of(strides.begin() + axis + 1, strides.end(), [](i64 s) { return s == 0; }))
      continue;
    const i64 room = capacity / element_count(tile) / 8;
    tile[axis] = std::max<i64>(1, std::min({kSide, formula.domain[axis], room}));
  }
  return grown(std::move(tile), formula.domain, capacity);
}

std::vector<double> step_costs(const plan::Formula& formula) {
  std::vector<double> costs(formula.domain.size());
  for (const plan::Access* access : accesses_of(formula)) {
    const Strides& strides = access->element.coefficients;
    double touched = size_of(access->dtype);
    for (int axis = 0; axis < formula.rank(); ++axis) {
      if (strides[axis] != 0) touched *= static_cast<double>(formula.domain[axis]);
    }
    for (int axis = 0; axis < formula.rank(); ++axis) {
      const double bytes = std::abs(static_cast<double>(strides[axis])) * size_of(access->dtype);
      costs[axis] += touched * (std::min<double>(bytes, kCacheLine) + std::log1p(bytes));
    }
  }
  return costs;
}

}  // namespace matfuse::blocks
