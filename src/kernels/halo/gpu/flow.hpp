// All that one pass computes, as a graph of fields over a grid. A field is a function of others at
// fixed offsets. Every axis is a ring, so a periodic edge is no special case, and any other edge is
// a choice between two fields by the cell's position.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "plan/formula.hpp"

namespace matfuse::kernels::halo {

// Items are independent. A block walks through planes, and holds a tile of rows and columns. So a
// grid of two axes has planes of one row.
enum Axis : std::uint8_t { kItem, kPlane, kRow, kColumn, kAxes };

using Point = std::array<i64, kAxes>;
Point operator+(Point a, const Point& b);
Point operator-(Point a, const Point& b);

struct Box {
  Point first = {}, end = {};

  i64 size(int axis) const { return end[axis] - first[axis]; }
  double cells() const;
  Box with(int axis, i64 from, i64 to) const;
  Box within(const Box& other) const;
  Box around(const Box& other) const;  // the least that holds both
  Box moved(const Point& by) const { return {first + by, end + by}; }
  bool operator==(const Box&) const = default;
};

// The least and greatest elements of a buffer that are known to exist.
struct Extent {
  i64 lowest, highest;

  static Extent of(const ir::Affine& element, const Box& box);
};

struct Tap {
  int field = -1;
  Point offset = {};
  auto operator<=>(const Tap&) const = default;
};

struct Field {
  plan::Instruction code;  // with no guards, and no operands of its own
  std::vector<Tap> operands;
  Box box;                 // where an `inside` is true
  bool varies = false;     // from cell to cell
  bool is_result = false;  // of a stage

  bool is(plan::Instruction::Kind kind) const { return code.kind == kind; }
};

struct Output {
  plan::Access place;
  Point sizes;
  Tap value;
  // If there is one, each thread joins its cells of a row with it, and stores only their total.
  std::optional<ir::Function> fold;
  // With this, a thread joins all its cells, from this value on. `place` counts threads, from a
  // multiple of their number.
  std::optional<ir::Constant> identity;

  bool is_running_sum() const { return identity && fold == ir::Function::add; }
};

struct Flow {
  Point sizes;
  std::vector<Field> fields;  // each after its operands
  std::vector<Output> outputs;
  std::map<plan::BufferId, Extent> extents;  // of what it loads

  Box covered() const;          // by the outputs
  bool has_neighbours() const;  // whether any tap has an offset
  bool is_usually_true(const Field& inside) const;

  void store_in(plan::BufferId old, plan::BufferId now);

  // For each field, the offsets from an output's cell at which it is needed.
  std::vector<Box> cones() const;

  // The same where every `inside` has its usual value.
  Flow interior() const;
};

// Fields that differ only by an offset become one, so what fusion repeats is computed once.
class FlowBuilder {
 public:
  explicit FlowBuilder(const Point& sizes) : flow_{.sizes = sizes} {}

  Tap add(plan::Instruction code, std::vector<Tap> operands = {});
  Tap inside(const Box& box);
  Tap choose(Tap condition, Tap yes, Tap no);
  void mark_result(const Tap& value) { flow_.fields[value.field].is_result = true; }

  // Drops the fields that the outputs do not need.
  Flow finish(std::vector<Output> outputs, std::map<plan::BufferId, Extent> extents) &&;

 private:
  Tap intern(Field field);
  const Field& at(const Tap& tap) const { return flow_.fields[tap.field]; }
  std::optional<Box> box_of(const Tap& condition) const;

  Flow flow_;
  std::map<std::vector<i64>, Tap> known_;  // as seen from the first operand that varies
};

}  // namespace matfuse::kernels::halo
