// Tasks as assignments to boxes of one grid. Short axes that are not the grid's, such as the
// components of a vector, are written out, and so are sums along them.
#pragma once

#include <span>

#include "kernels/halo/gpu/flow.hpp"
#include "plan/fold.hpp"

namespace matfuse::kernels::halo {

using plan::function_of;

// This and lower numbers stand for buffers that have not been made.
constexpr plan::BufferId kUnmade = -2;

struct Array {
  DType dtype;
  Shape shape;
};
using Arrays = std::map<plan::BufferId, Array>;

// How a row-major array lies on the grid, with its first element at the origin. It is the same
// all along an axis that it lacks.
struct Layout {
  static constexpr int kComponent = -1;
  struct Place {
    i64 component;  // the position of that component's first element
    Point cell;
  };

  Array array;
  std::vector<int> axes;  // for each of the array's, the grid's or kComponent

  Point sizes() const;
  ir::Affine elements(i64 component) const;
  std::vector<i64> components() const;
  Place place_of(i64 element) const;
};

struct Assignment {
  plan::Formula value;  // over the grid's axes, counted from the corner
  Point corner;
  plan::BufferId buffer;
  i64 component;
};

struct Body {
  Point sizes;
  std::map<plan::BufferId, Layout> layouts;  // of every buffer that is written, and of the states
  std::vector<std::vector<Assignment>> stages;  // each makes all its values before it assigns any

  Box box_of(const Assignment& assignment) const;
};

// Too long to be written out.
bool is_long_reduction(const plan::Task& task);

double flops_in(const plan::Task& task);

// One for each way to tell the grid's axes from the components.
std::vector<Body> bodies_of(std::span<const plan::Task> tasks, Arrays states = {});

}  // namespace matfuse::kernels::halo
