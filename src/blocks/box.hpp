// Boxes of indices, and ways to cover a domain with them. The values at a box's indices, in
// row-major order, are a block.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>

#include "plan/formula.hpp"

namespace matfuse::blocks {

inline constexpr int kMaxAxes = 2 * kMaxRank;
using PerAxis = std::array<i64, kMaxAxes>;

struct Box {
  struct Span {
    i64 start;
    i64 size;
  };

  int rank = 0;
  PerAxis start;
  PerAxis size;

  Box() = default;
  Box(std::initializer_list<Span> spans) {
    for (const Span& span : spans) append(span);
  }

  static Box whole(const Shape& domain) {
    Box box;
    for (const i64 size : domain) box.append({0, size});
    return box;
  }

  void append(Span span) {
    start[rank] = span.start;
    size[rank++] = span.size;
  }

  i64 count(int first_axis, int end_axis) const {
    i64 product = 1;
    for (int axis = first_axis; axis < end_axis; ++axis) product *= size[axis];
    return product;
  }
  i64 count() const { return count(0, rank); }

  // The value of a function at the first index.
  i64 first(const ir::Affine& function) const {
    i64 value = function.constant;
    for (int axis = 0; axis < rank; ++axis) value += function.coefficients[axis] * start[axis];
    return value;
  }

  // Whether they share an index.
  bool meets(const Box& other) const;

  // The same with one axis replaced, and with further axes.
  Box with(int axis, Span span) const;
  Box times(const Box& inner) const;

  PerAxis dense_strides() const;

  // Whether `strides` place the elements as a block does, and whether they place them all alike.
  bool is_contiguous(const i64* strides) const;
  bool is_uniform(const i64* strides) const;
};

// Covers a domain with boxes of one shape, cut short at its edges, in row-major order.
class Tiling {
 public:
  Tiling() = default;
  Tiling(Shape domain, Shape tile);

  i64 count() const { return count_; }
  const Shape& tile() const { return tile_; }
  i64 tile_size() const { return element_count(tile_); }
  Box operator[](i64 number) const;

 private:
  Shape domain_;
  Shape tile_;
  Shape counts_;
  i64 count_ = 1;
};

// Calls `visit` with the boxes of one shape that cover `box`, in row-major order.
template <class Visit>
void for_each_tile(const Box& box, const Shape& tile, const Visit& visit, int axis = 0) {
  while (axis < box.rank && box.size[axis] <= tile[axis]) ++axis;
  if (axis == box.rank) return visit(box);
  for (i64 done = 0; done < box.size[axis]; done += tile[axis]) {
    const Box::Span part = {box.start[axis] + done, std::min(tile[axis], box.size[axis] - done)};
    for_each_tile(box.with(axis, part), tile, visit, axis + 1);
  }
}

// The largest tile of up to `capacity` elements that is one run of the row-major order.
Shape leading_tile(const Shape& domain, i64 capacity);

// A tile of up to `capacity` elements that uses whole cache lines of what a formula touches.
Shape tile_for(const plan::Formula& formula, i64 capacity);

// Its loads, gathers and destinations.
std::vector<const plan::Access*> accesses_of(const plan::Formula& formula);

// For each axis, how far a step along it moves through memory, over all that a formula touches.
// Steps that leave the cache line all count about the same.
std::vector<double> step_costs(const plan::Formula& formula);

// Calls `visit` with boxes that between them hold the indices of `box` where all guards hold.
template <class Visit>
void for_each_inside(Box box, const ir::Guards& guards, const Visit& visit) {
  int slanted_axis = -1;
  for (const ir::Affine& guard : guards) {
    i64 lowest = box.first(guard);
    i64 highest = lowest;
    int axes = 0;
    int outermost = 0;
    for (int axis = box.rank - 1; axis >= 0; --axis) {
      const i64 change = guard.coefficients[axis] * (box.size[axis] - 1);
      (change < 0 ? lowest : highest) += change;
      if (change != 0) ++axes, outermost = axis;
    }
    if (highest < 0) return;
    if (lowest >= 0) continue;
    if (axes > 1) {
      slanted_axis = outermost;
      continue;
    }
    const i64 slope = guard.coefficients[outermost];
    const i64 outside = ceil_div(-lowest, std::abs(slope));
    box.size[outermost] -= outside;
    if (slope > 0) box.start[outermost] += outside;
  }
  if (slanted_axis < 0) return visit(box);
  for (i64 i = 0; i < box.size[slanted_axis]; ++i) {
    for_each_inside(box.with(slanted_axis, {box.start[slanted_axis] + i, 1}), guards, visit);
  }
}

}  // namespace matfuse::blocks
