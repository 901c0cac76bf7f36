// Along each axis, own<i> counts within what the block does, and at<i> within the whole domain.
// Slots past an end repeat the last element, and the `has_` flags tell them apart.
#include "kernels/resident/passes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/reduce/operators.hpp"

namespace matfuse::kernels::resident {
namespace {

using codegen::type_name;
using fmt::format;
using items::is_on_chip;
using items::value_in;
using plan::Access;
using plan::Instruction;
using Home = Array::Home;

constexpr std::string_view kSlotNames[] = {"outer", "row", "column"};

std::string unrolled(std::string_view slot, int count, std::string_view body) {
  return format("#pragma unroll\nfor (int {0} = 0; {0} < {1}; ++{0}) {{\n{2}}}\n", slot, count,
                body);
}

}  // namespace

std::string PassPrinter::indices(Run run) {
  const std::string_view slot = kSlotNames[run];
  const std::string place =
      run == kOuter ? "first_outer + outer"
      : run == kRows
          ? format("row * {} + threadIdx.x % kThreads / {}", kThreads / pass_.lanes, pass_.lanes)
          : format("column * {0} + threadIdx.x % {0}", pass_.lanes);
  std::string text = format(
      "const u32 {0}_place = {1}, {0}_number = min({0}_place, {2}U - 1);\n"
      "const bool has_{0} = {0}_place < {2}U;\n",
      slot, place, pass_.count(run));
  const auto [first, end] = pass_.axes(run);
  i64 stride = 1;
  for (int axis = end; axis-- > first; stride *= pass_.sizes[axis]) {
    text += format("const int own{} = {}_number / {}{};\n", axis, slot, stride,
                   axis == first ? "" : format(" % {}", pass_.sizes[axis]));
    if (axis != pass_.cut_axis && axis != pass_.item_axis) {
      text += format("const int at{0} = own{0};\n", axis);
      continue;
    }
    // The number of streamed rows is not in the text, so that other numbers need no new kernel.
    const bool is_cut = axis == pass_.cut_axis, is_streamed = is_cut && pass_.is_streamed;
    const i64 extent = pass_.formula.domain[axis];
    const std::string start =
        is_streamed ? format("blockIdx.x * int(share_rows) + round * {}", program_.round_rows)
                    : format("blockIdx.{} * {}", is_cut ? 'x' : 'y', pass_.sizes[axis]);
    text += format(
        "const int {0} = {1} + own{2};\nconst bool has_{0} = {0} < {3};\n"
        "const i64 at{2} = min({0}, {3} - 1);\n",
        is_cut ? "share" : "item", start, axis,
        is_streamed ? "int(streamed_rows)" : std::to_string(extent));
  }
  return text;
}

std::string PassPrinter::each_slot(const std::string& body, int rows, int columns) {
  const std::string inner = unrolled("column", columns, indices(kColumns) + body);
  return unrolled("row", rows, indices(kRows) + inner);
}

std::string PassPrinter::each_slot(const std::string& body) {
  if (!pass_.reduction) return unrolled("column", pass_.slots(kColumns), indices(kColumns) + body);
  return unrolled("outer", pass_.outer_slots,
                  indices(kOuter) + each_slot(body, pass_.slots(kRows), pass_.slots(kColumns)));
}

// Whether a slot is no padding along the axes that are folded, or kept, or both.
std::string PassPrinter::is_inside(bool folded, bool kept) const {
  std::string all = "true";
  const auto add = [&](bool is_folded, std::string_view flag) {
    if (is_folded ? folded : kept) all += format(" && has_{}", flag);
  };
  if (pass_.reduction) add(false, "outer");
  if (pass_.reduction) add(pass_.folds_rows, "row");
  add(pass_.folds_columns, "column");
  if (pass_.cut_axis >= 0) add(pass_.folds(pass_.cut_axis), "share");
  if (pass_.item_axis >= 0) add(false, "item");
  return all;
}

std::string PassPrinter::position(const Access& access) const {
  const Array& array = program_.array(access);
  const ir::Affine position = program_.position(pass_, access);
  std::string sum;
  for (int axis = 0; axis < pass_.formula.rank(); ++axis) {
    if (position.coefficients[axis] == 0) continue;
    std::string index = format("own{}", axis);
    if (axis == pass_.cut_axis && !array.cut) {
      index = format("int(at{})", axis);
    } else if (axis == pass_.cut_axis && pass_.is_streamed && !array.is_brief) {
      index = format("(round * {} + own{})", program_.round_rows, axis);
    }
    sum += format("{} * {} + ", index, position.coefficients[axis]);
  }
  return sum + std::to_string(position.constant);
}

std::string PassPrinter::from_memory(const Instruction& load) {
  const std::string source = symbols_.source(load.access.buffer, load.dtype);
  return format("{}[{}]", source, symbols_.position(load, symbols_.affine(load.access.element)));
}

std::string PassPrinter::load(const Instruction& load) {
  if (const std::optional<int> tile = program_.find_tile(pass_, load)) {
    return format("tile{}.at({}, {})", *tile, pass_.varies(load, kRows) ? "row" : "0",
                  pass_.varies(load, kColumns) ? "column" : "0");
  }
  if (!is_on_chip(load.access)) return from_memory(load);
  const Array& array = program_.array(load.access);
  const std::string name = format("array{}", value_in(load.access));
  if (array.home == Home::registers) {
    return format("{}[{}]", name, array.elements == 1 ? "0" : "column");
  }
  const std::string place = symbols_.position(load, position(load.access));
  if (array.home == Home::exchange) {
    return format("grid.receive<{}>({}, {})", type_name(array.dtype), array.offset, place);
  }
  if (array.parts == 1) return format("{}[{}]", name, place);
  return format("joined<{}, {}>({} + ({}), {})",
                device_operator(array.reduction, array.dtype, 1).type, array.parts, name, place,
                array.own_elements());
}

std::string PassPrinter::store(const Access& to, const std::string& value) {
  const std::string moved = pass_.scatters() ? " + result1[column]" : "";
  if (!is_on_chip(to)) {
    std::string condition = is_inside(false, true);
    if (pass_.cut_axis < 0) condition += " && blockIdx.x == 0";
    if (pass_.item_axis >= 0 && to.element.coefficients[pass_.item_axis] == 0) {
      condition += " && item == 0";
    }
    const std::string base = symbols_.destination(to.buffer, to.dtype);
    return format("if ({}) {}[{}{}] = {};\n", condition, base, symbols_.affine(to.element), moved,
                  value);
  }
  const Array& array = program_.array(to);
  if (array.home == Home::registers) return format("array{}[column] = {};\n", value_in(to), value);
  if (array.home == Home::exchange) {
    return format("if ({}) grid.send({}, {}, {});\n", is_inside(false, true), array.offset,
                  position(to), value);
  }
  // Padding along the cut and among the items has a place on the chip, and is given a value too.
  std::string condition = pass_.folds_columns ? "true" : "has_column", place = position(to) + moved;
  if (pass_.reduction) condition += pass_.folds_rows ? " && has_outer" : " && has_outer && has_row";
  if (array.parts > 1) {
    const auto [first, end] = pass_.folded_threads();
    place +=
        format(" + threadIdx.x % {} / {} * {}", end, std::max(first, kWarp), array.own_elements());
  }
  return format("if ({}) array{}[{}] = {};\n", condition, value_in(to), place, value);
}

std::string PassPrinter::code() {
  return symbols_.code(pass_.formula, is_inside(true, true),
                       [&](const Instruction& it) { return load(it); });
}

// All results are made before any is stored, so a map may overwrite what it reads.
std::string PassPrinter::map() {
  const plan::Formula& formula = pass_.formula;
  std::string text, results = code(), stores;
  for (int i = 0; i < std::ssize(formula.results); ++i) {
    text +=
        format("{} result{}[{}];\n", type_name(formula.result_dtype(i)), i, pass_.slots(kColumns));
    results += format("result{}[column] = v{};\n", i, formula.results[i]);
  }
  bool overwrites = false;
  for (std::size_t i = 0; i < formula.destinations.size(); ++i) {
    const Access& to = formula.destinations[i];
    stores += store(to, format("result{}[column]", i));
    overwrites |= is_on_chip(to) && program_.array(to).home == Home::shared &&
                  plan::contains(formula.reads(), to.buffer);
  }
  return text + each_slot(results) + (overwrites ? "__syncthreads();\n" : "") + each_slot(stores);
}

std::string PassPrinter::operator_type() const {
  const i64 length = pass_.count(kColumns);
  const std::string type =
      device_operator(*pass_.reduction, pass_.formula.result_dtype(), length).type;
  return row_of(*pass_.reduction).gives_position ? format("PositionOf<{}, int>", type) : type;
}

std::string PassPrinter::add_terms(std::string_view totals) {
  const std::vector<int>& results = pass_.formula.results;
  std::string term = format("{}::Value(v{})", operator_type(), results[0]);
  if (pass_.is_product()) term = format("v{}, v{}", results[0], results[1]);
  if (row_of(*pass_.reduction).gives_position) {
    term = format("{}::Value{{v{}, int(column_number)}}", operator_type(), results[0]);
  }
  std::string slot = "outer";
  if (!pass_.folds_rows) slot = format("({}) * {} + row", slot, pass_.slots(kRows));
  if (!pass_.folds_columns) slot = format("({}) * {} + column", slot, pass_.slots(kColumns));
  return each_slot(code() +
                   format("add_if({}, {}[{}], {});\n", is_inside(true, false), totals, slot, term));
}

std::string PassPrinter::own_totals() {
  return format("{}Total<{}> totals[{}];\n{}", pass_.is_long_sum() ? "Long" : "Short",
                operator_type(), pass_.totals(), add_terms("totals"));
}

std::string PassPrinter::deal_out(std::string_view name) {
  const int columns = pass_.folds_columns ? 1 : pass_.slots(kColumns);
  const int rows = pass_.folds_rows ? 1 : pass_.slots(kRows);
  const auto [first, end] = pass_.folded_threads();
  std::string text = format(
      "deal_out<{}, {}, {}>({}, [&](int slot, auto total) {{\n"
      "const int outer = slot / {}, row = slot / {} % {}, column = slot % {};\n",
      operator_type(), first, end, name, rows * columns, columns, rows, columns);
  text += indices(kOuter);
  if (!pass_.folds_rows) text += indices(kRows);
  if (!pass_.folds_columns) text += indices(kColumns);
  return text + store(pass_.formula.destinations[0], "answer_in(total)") + "});\n";
}

std::string PassPrinter::fold() {
  const std::string terms = own_totals();
  return format(
      "#pragma unroll 1\nfor (int first_outer = 0; first_outer < {}; first_outer += {}) "
      "{{\n{}{}}}\n",
      pass_.count(kOuter), pass_.outer_slots, terms, deal_out("totals"));
}

std::string PassPrinter::declare_totals(std::string_view name) const {
  return format("{}Total<{}> {}[{}];\n", pass_.is_long_sum(program_.rounds()) ? "Long" : "Short",
                operator_type(), name, pass_.totals());
}

std::string PassPrinter::fold_round(std::string_view name) {
  if (!pass_.is_long_sum(program_.rounds())) return add_terms(name);
  return own_totals() +
         unrolled("slot", pass_.totals(), format("{}[slot].add(totals[slot].total());\n", name));
}

std::string PassPrinter::fetch(const Tile& tile, std::string_view name) {
  return each_slot(format("{}.at(row, column) = {};\n", name, from_memory(tile.load())), tile.rows,
                   tile.columns);
}

}  // namespace matfuse::kernels::resident
