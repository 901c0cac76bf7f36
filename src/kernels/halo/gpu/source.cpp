// Prints a turn, with a variable for each operation. Sizes, strides and edges are arguments.
#include "kernels/halo/gpu/source.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/functor.hpp"
#include "kernels/items/symbols.hpp"

namespace matfuse::kernels::halo {
namespace {

using codegen::type_name;
using fmt::format;
using Kind = plan::Instruction::Kind;
using Op = Operation::Kind;

constexpr const char* kAxisNames[] = {"item", "plane", "row", "column"};
constexpr const char* kTrafficNames[] = {"vectors", "dealt", "repeated", "total"};

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text += format("{}{}", text.empty() ? "" : separator, part);
  return text;
}

class Printer {
 public:
  Printer(const Pass::Version& version, const Tiling& tiling, const plan::Lowering& lowering,
          items::Symbols& symbols)
      : version_(version),
        flow_(version.flow),
        timing_(version.timing),
        tiling_(tiling),
        lowering_(lowering),
        symbols_(symbols),
        turn_(flow_, timing_, tiling.patch) {}

  std::string print(std::string_view name) && {
    for (std::size_t i = 0; i < turn_.operations.size(); ++i) print(i, turn_.operations[i]);
    if (!totals_.empty()) body_ += format("if (tile.is_last_turn()) {{\n{}}}\n", totals_);
    return format(
        "template <class Tile> MATFUSE_INLINE void {}(Tile& tile) const {{\n"
        "tile.start({}, {});\n{}do {{\n#pragma unroll\nfor (int turn = 0; turn < {}; ++turn) {{\n"
        "{}if (!tile.begins_turn()) return;\n{}{}{}tile.advance();\n}}\n}} while "
        "(tile.goes_on());\n}}\n",
        name, timing_.first_turn, timing_.last_turn, opening_, tiling_.turns, loads_, body_, posts_,
        delays_);
  }

 private:
  std::string offset(i64 value) {
    return value == 0 ? "0" : format("Offset({})", symbols_.word(value));
  }

  static std::string position(int axis, const Point& at) {
    return format("tile.{}({})", kAxisNames[axis], at[axis]);
  }

  static std::string cells(const Operation& it) {
    std::vector<std::string> names;
    names.reserve(it.operands.size());
    for (const int operand : it.operands) names.push_back(format("v{}", operand));
    return format("Vec<{}, {}>{{{{{}}}}}", type_name(it.dtype), names.size(), joined(names, ", "));
  }

  std::string on_grid(std::string_view type, Traffic traffic, std::string_view pointer,
                      const ir::Affine& element) {
    const std::vector<i64>& strides = element.coefficients;
    return format("OnGrid<{}, Traffic::{}, Offset>{{{}, {}, {}, {}, {}, {}}}", type,
                  kTrafficNames[static_cast<int>(traffic)], pointer, offset(element.constant),
                  offset(strides[kItem]), offset(strides[kPlane]), offset(strides[kRow]),
                  strides[kColumn] == 1 ? "1" : offset(strides[kColumn]));
  }

  std::string value(const Field& field, const Operation& it) {
    plan::Instruction code = field.code;
    code.operands = it.operands;
    std::vector<std::string> parts;
    switch (code.kind) {
      case Kind::constant: return codegen::literal(code.constant, code.dtype);
      case Kind::scalar: return symbols_.scalar(code.slot);
      case Kind::load:
      case Kind::gather: {
        const std::string first = format("{} + {}", symbols_.source(code.access.buffer, code.dtype),
                                         offset(code.access.element.constant));
        if (code.kind == Kind::load) return format("*({})", first);
        return format("gather({}, v{}, {}, {})", first, it.operands[0], symbols_.word(code.stride),
                      symbols_.word(code.extent));
      }
      case Kind::index:
        parts.push_back(symbols_.word(code.index.constant));
        for (int axis = 0; axis < kAxes; ++axis) {
          const i64 factor = code.index.coefficients[axis];
          if (factor != 0)
            parts.push_back(format("{} * {}", position(axis, it.at),
                                   factor == 1 ? "1" : symbols_.word(factor)));
        }
        return joined(parts, " + ");
      case Kind::inside:
        for (int axis = 0; axis < kAxes; ++axis) {
          if (field.box.size(axis) == flow_.sizes[axis]) continue;
          parts.push_back(format("is_between({}, {}, {})", position(axis, it.at),
                                 symbols_.word(field.box.first[axis]),
                                 symbols_.word(field.box.size(axis))));
        }
        return joined(parts, " & ");
      default: return codegen::application(code);
    }
  }

  // Each row that is loaded has a queue of those that are on their way.
  void load(std::size_t i, const Operation& it) {
    const Field& field = flow_.fields[it.source];
    const plan::Access& access = field.code.access;
    const int columns = tiling_.patch.columns;
    const Traffic traffic = traffic_of(version_, it.source, columns, lowering_);
    opening_ += format("const auto array{} = {};\n", i,
                       on_grid(format("const {}", type_name(it.dtype)), traffic,
                               symbols_.source(access.buffer, it.dtype), access.element));
    std::string limit = "typename Tile::Unbounded{}";
    if (const std::optional<Extent> bounds = bounds_of(field, flow_)) {
      const auto [lowest, highest] = *bounds;
      const i64 whole = traffic == Traffic::vectors ? -columns : -1;
      limit = format("typename Tile::Bounds{{{}, {}}}", offset(lowest & whole),
                     offset(highest & whole));
    }
    const bool is_window = timing_.windows.contains(it.source);
    const Run run = is_window ? window(it.source) : Run{.count = columns};
    const auto fetch = [&](int ahead) {
      return format("tile.template fetch<{}, {}>(array{}, {}, {}, {})", run.count, run.before, i,
                    limit, it.at[kPlane] + ahead, it.at[kRow]);
    };
    const std::string fetched = tiling_.ahead == 0 ? fetch(0) : format("queue{}[turn % kAhead]", i);
    if (is_window) {
      loads_ += format("tile.lay_out({}, {});\n", places_[i] = table_bytes_, fetched);
      table_bytes_ += run.bytes;
    } else {
      loads_ += format("const auto v{0} = tile.own(array{0}, {1});\n", i, fetched);
    }
    if (tiling_.ahead == 0) return;
    std::vector<std::string> firsts;
    firsts.reserve(tiling_.ahead);
    for (int ahead = 0; ahead < tiling_.ahead; ++ahead) firsts.push_back(fetch(ahead));
    opening_ += format("Vec<{}, {}> queue{}[] = {{{}}};\n", type_name(it.dtype), run.count, i,
                       joined(firsts, ", "));
    loads_ += format("{} = {};\n", fetched, fetch(tiling_.ahead));
  }

  Run window(int field) const {
    return Run::of(timing_.windows.at(field), flow_.fields[field].code.dtype, tiling_.lanes,
                   tiling_.patch.columns);
  }

  void add_to_total(const Output& output, const Operation& it) {
    const std::string total = format("total{}", it.source);
    const bool is_sum = output.is_running_sum();
    const std::string joining = is_sum ? format("{}.add(tile.sum_in_row({}))", total, cells(it))
                                       : format("{0} = scalar::{1}({0}, v{2})", total,
                                                ir::row_of(*output.fold).name, it.operands[0]);
    body_ += format("if (tile.keeps({}, {})) {};\n", it.at[kPlane], it.at[kRow], joining);
    if (it.at[kRow] > 0) return;
    opening_ += is_sum ? format("RunningTotal<SumOf<{}>> {};\n", type_name(it.dtype), total)
                       : format("{} {} = {};\n", type_name(it.dtype), total,
                                codegen::literal(*output.identity, it.dtype));
    totals_ += format("tile.store_own({}, {}, {}{});\n",
                      symbols_.destination(output.place.buffer, it.dtype),
                      output.place.element.constant, total, is_sum ? ".total()" : "");
  }

  void store(const Operation& it) {
    const Output& output = flow_.outputs[it.source];
    if (output.identity) return add_to_total(output, it);
    ir::Affine element = output.place.element;
    for (int axis = 0; output.fold && axis < kColumn; ++axis)
      element.coefficients[axis] /= tiling_.patch.columns;
    std::vector<std::string> sizes;
    for (const i64 size : output.sizes) sizes.push_back(format("int({})", symbols_.word(size)));
    body_ +=
        format("tile.store({}, {{{{{}}}}}, {}, {}, {});\n",
               on_grid(type_name(it.dtype), traffic_of(output, tiling_.patch.columns, lowering_),
                       symbols_.destination(output.place.buffer, it.dtype), element),
               joined(sizes, ", "), it.at[kPlane], it.at[kRow], cells(it));
  }

  void print(std::size_t i, const Operation& it) {
    const std::string_view type = type_name(it.dtype);
    const auto define = [&](std::string_view as, const std::string& text) {
      (i < turn_.opening ? opening_ : body_) += format("const {} v{} = {};\n", as, i, text);
    };
    switch (it.kind) {
      case Op::compute: return define(type, value(flow_.fields[it.source], it));
      case Op::load: return load(i, it);
      case Op::post: posts_ += format("tile.post({}, {});\n", it.source, cells(it)); return;
      case Op::collect:
        return define("auto", format("tile.template collect<{}>({}, {})", type,
                                     turn_.operations[it.operands[0]].source, it.at[kRow]));
      case Op::take:
        return define("auto",
                      format("tile.template take<{}>({}, {})", type, places_.at(it.operands[0]),
                             window(it.source).before + it.at[kColumn]));
      case Op::pick: return define(type, format("v{}[{}]", it.operands[0], it.at[kColumn]));
      case Op::delay:
        opening_ += format("{} v{} = 0;\n", type, i);
        delays_.insert(0, format("v{} = v{};\n", i, it.operands[0]));
        return;
      case Op::shuffle:
        return define(type, format("tile.from_lane(v{}, {})", it.operands[0], it.at[kColumn]));
      case Op::share: return define(type, format("one_for_each_lane({})", cells(it)));
      case Op::borrow:
        return define(type, format("shuffle(v{}, {})", it.operands[0], it.at[kColumn]));
      case Op::fold:
        return define(type, codegen::application({.function = *flow_.outputs[it.source].fold,
                                                  .operands = it.operands}));
      case Op::store: return store(it);
    }
  }

  const Pass::Version& version_;
  const Flow& flow_;
  const Timing& timing_;
  const Tiling& tiling_;
  const plan::Lowering& lowering_;
  items::Symbols& symbols_;
  const Turn turn_;
  std::string opening_, loads_, body_, totals_, posts_, delays_;
  std::map<std::size_t, int> places_;  // on the table, of each load of a window
  int table_bytes_ = tiling_.row_bytes;
};

// That each `inside` has its usual value at every cell on which the block's results depend.
std::string interior_test(const Flow& flow, items::Symbols& symbols) {
  const std::vector<Box> cones = flow.cones();
  std::vector<std::string> tests;
  for (std::size_t i = 0; i < cones.size(); ++i) {
    const Field& field = flow.fields[i];
    if (!field.is(Kind::inside)) continue;
    std::vector<std::string> in, out;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (field.box.size(axis) == flow.sizes[axis]) continue;
      const auto within = [&](i64 first, i64 end) {
        return format("tile.is_within({}, {}, {})", axis,
                      symbols.word(first - cones[i].first[axis]),
                      symbols.word(end - cones[i].end[axis] + 1));
      };
      in.push_back(within(field.box.first[axis], field.box.end[axis]));
      out.insert(out.end(),
                 {within(0, field.box.first[axis]), within(field.box.end[axis], flow.sizes[axis])});
    }
    tests.push_back(
        format("({})", flow.is_usually_true(field) ? joined(in, " & ") : joined(out, " | ")));
  }
  return format(
      "template <class Tile> MATFUSE_INLINE bool is_interior(const Tile& tile) const {{\nreturn "
      "{};\n}}\n",
      joined(tests, " &\n"));
}

// With room for the cells beyond the grid whose addresses a store works out, and does not use.
bool fits_32_bits(const Flow& flow) {
  const auto fits = [&](const ir::Affine& element) {
    const Extent all = Extent::of(element, {.end = flow.sizes});
    return std::max(-all.lowest, all.highest) < 1 << 30;
  };
  return std::ranges::all_of(
             flow.fields,
             [&](auto& it) { return !it.code.reads_memory() || fits(it.code.access.element); }) &&
         std::ranges::all_of(flow.outputs, [&](auto& it) { return fits(it.place.element); });
}

}  // namespace

plan::Step step_for(const Pass& pass, const Tiling& tiling, std::string_view work,
                    const plan::Lowering& lowering) {
  const Flow& flow = pass.flow();
  const Point counts = tiling.counts(flow);
  const int columns = tiling.patch.columns;
  int first_loaded = 0, end_loaded = tiling.lanes * columns;
  for (const Pass::Version& version : pass.versions) {
    for (const auto& [field, window] : version.timing.windows) {
      const Run run = Run::of(window, version.flow.fields[field].code.dtype, tiling.lanes, columns);
      first_loaded = std::min(first_loaded, -run.before * columns);
      end_loaded = std::max(end_loaded, run.count * tiling.lanes - run.before * columns);
    }
  }
  // Whole laps of each axis, which make every position that a thread asks about positive.
  std::vector<i64> laps;
  Box reach = pass.margins();
  for (const Box& cone : flow.cones()) reach = reach.around(cone);
  for (int axis = 0; axis < kAxes; ++axis) {
    const i64 before = axis == kPlane ? flow.sizes[kPlane] : tiling.kept.first[axis] - first_loaded;
    laps.push_back(round_up(before + reach.size(axis), flow.sizes[axis]));
  }

  codegen::KernelBuilder kernel(lowering, "kernels/halo/gpu/halo.cuh", "halo");
  kernel.constant("kLanes", tiling.lanes);
  kernel.constant("kTeams", tiling.teams);
  kernel.constant("kRows", tiling.patch.rows);
  kernel.constant("kColumns", tiling.patch.columns);
  kernel.constant("kAhead", tiling.ahead);
  kernel.constant("kFirstRow", static_cast<int>(tiling.kept.first[kRow]));
  kernel.constant("kEndRow", static_cast<int>(tiling.kept.end[kRow]));
  kernel.constant("kFirstColumn", static_cast<int>(tiling.kept.first[kColumn]));
  kernel.constant("kEndColumn", static_cast<int>(tiling.kept.end[kColumn]));
  kernel.constant("kFirstLoaded", first_loaded);
  kernel.constant("kEndLoaded", end_loaded);
  kernel.constant("kTableBytes", tiling.table_bytes);
  kernel.constant("kPostedBytes", tiling.posted_bytes);
  kernel.flag("kHasEdges", pass.versions.size() > 1);
  kernel.type("Offset", fits_32_bits(flow) ? DType::int32 : DType::int64);
  kernel.value("planes", tiling.planes);
  kernel.values("laps", laps);
  kernel.divisors("sizes", {flow.sizes.begin(), flow.sizes.end()});
  kernel.divisors("counts", {counts.begin(), counts.end()});

  items::Symbols symbols(kernel);
  kernel.code(Printer(pass.versions.front(), tiling, lowering, symbols).print("walk"));
  if (pass.versions.size() > 1) {
    kernel.code(Printer(pass.versions.back(), tiling, lowering, symbols).print("walk_interior"));
    kernel.code(interior_test(flow, symbols));
  }
  const Point sizes = flow.covered().end;
  const Shape tile = {tiling.planes, tiling.kept.size(kRow), tiling.kept.size(kColumn)};
  plan::Step step = {
      .kind = "halo",
      .detail = fmt::format("{}, {}, in tiles of {} with {} cells a thread",
                            shape_text(without_unit_axes({sizes.begin(), sizes.end()})), work,
                            shape_text(without_unit_axes(tile)),
                            tiling.patch.rows * tiling.patch.columns),
      .bytes = tiling.bytes,
      .seconds = tiling.seconds};
  return std::move(kernel).finish(std::move(step),
                                  {.grid = {tiling.block_count(flow), 1, 1},
                                   .threads = tiling.threads(),
                                   .shared_bytes = tiling.shared_bytes()},
                                  tiling.blocks);
}

}  // namespace matfuse::kernels::halo
