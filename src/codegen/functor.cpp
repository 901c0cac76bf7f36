#include "codegen/functor.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/check.hpp"
#include "codegen/layout.hpp"
#include "codegen/twins.hpp"

namespace matfuse::codegen {
namespace {

using fmt::format;
using plan::Access;
using plan::Instruction;
using plan::Word;
using Kind = Instruction::Kind;

void append(std::string& list, std::string_view separator, std::string_view item) {
  if (!list.empty()) list += separator;
  list += item;
}

class Printer {
 public:
  Printer(const plan::Formula& formula, const plan::Lowering& lowering, Vectorization vectorization,
          const std::vector<DType>& arguments)
      : formula_(formula),
        lowering_(lowering),
        arguments_(arguments),
        axis_(std::max(vectorization.axis + (vectorization.axis < 0 ? formula.rank() : 0), 0)),
        width_(vectorization.width),
        twins_(formula, vectorization.halves) {}

  Functor print(std::string_view type) && {
    for (size_t i = 0; i < formula_.code.size(); ++i) {
      const Instruction& instruction = formula_.code[i];
      const std::optional<std::string> twin = twins_.take(static_cast<int>(i));
      const std::string value = twin ? *twin : expression(instruction);
      body_ += format("      const {} v{} = {};\n", type_name(instruction.dtype), i, value);
    }

    std::string results, stores;
    for (size_t i = 0; i < formula_.results.size(); ++i) {
      append(results, ", ", format("Vec<{}, V>", type_name(formula_.result_dtype(i))));
      body_ += format("      get<{}>(results)[lane] = v{};\n", i, formula_.results[i]);
    }
    for (size_t i = 0; i < formula_.destinations.size(); ++i) {
      const Access& destination = formula_.destinations[i];
      add_pointer(format("{}* out{}", type_name(destination.dtype), i), destination);
      const std::string offset = linear(destination.element).name;
      stores += format("    {}.store(out{} + {}(at), get<{}>(results));\n",
                       layout(destination, /*is_store=*/true), i, offset, i);
    }

    std::string parameters, passed;
    for (size_t i = 0; i < arguments_.size(); ++i) {
      parameters += format(", Vec<{}, V> argument{}", type_name(arguments_[i]), i);
      passed += format(", argument{}", i);
    }
    const bool can_fail = !checks_.empty();
    if (can_fail) {
      add_member("u32* latch", {Word::Kind::latch});
      add_member("Intercom* intercom", {Word::Kind::intercom});
    }
    if (members_.empty()) add_word("unused", 0);

    std::string text = format(
        R"(struct {0} {{
  static constexpr int kRank = {1}, kWidth = {2};
  using Offset = {3};
  using Index = Coord<Offset, kRank>;
  template <int V> using Results = Tuple<{4}>;
  template <int V> struct Loaded {{{5} }};

{6}
{7}
  template <int V> MATFUSE_INLINE Loaded<V> fetch(Index at) const {{
    Loaded<V> loaded;
{8}    return loaded;
  }}

  template <int V> MATFUSE_INLINE Results<V> finish(Index at, const Loaded<V>& loaded{9}) const {{
    Results<V> results;
{13}#pragma unroll
    for (int lane = 0; lane < V; ++lane) {{
{10}    }}
{14}    return results;
  }}

  template <int V> MATFUSE_INLINE Results<V> compute(Index at{9}) const {{
    return finish<V>(at, fetch<V>(at){11});
  }}

  template <int V> MATFUSE_INLINE void store(Index at, const Results<V>& results) const {{
{12}  }}
}};

)",
        type, formula_.rank(), width_, fits_32_bits(formula_) ? "int" : "i64", results, loaded_,
        declarations_, functions_, fetches_, parameters, body_, passed, stores,
        twins_.text() + (can_fail ? "    Verdict verdict;\n" : ""),
        can_fail ? "    verdict.report(latch, intercom);\n" : "");
    return {std::move(text), std::move(members_), std::move(checks_)};
  }

 private:
  // A member function that gives the sum of coefficients times an index. Accesses and guards with
  // the same coefficients share one, and so share its registers.
  struct Linear {
    std::vector<i64> coefficients;
    std::string name;
  };

  void add_member(std::string_view declaration, Word word) {
    declarations_ += format("  {};\n", declaration);
    members_.push_back(word);
  }

  void add_pointer(std::string_view declaration, const Access& access) {
    add_member(declaration, {Word::Kind::address, access.buffer,
                             access.element.constant * size_of(access.dtype)});
  }

  std::string add_word(std::string name, i64 value) {
    add_member("i64 " + name, {.value = value});
    return name;
  }

  std::string new_word(std::string_view role, i64 value) {
    return add_word(format("{}{}", role, members_.size()), value);
  }

  // Coefficients up to `fixed_up_to` go into the text.
  Linear linear(const ir::Affine& affine, i64 fixed_up_to = 1) {
    std::vector<i64> coefficients(formula_.rank());
    for (int axis = 0; axis < formula_.rank(); ++axis) {
      coefficients[axis] = stride_along(affine, formula_.domain, axis);
    }
    for (const Linear& known : linears_) {
      if (known.coefficients == coefficients) return known;
    }

    const std::string name = format("offset{}", linears_.size());
    std::string sum;
    for (int axis = 0; axis < formula_.rank(); ++axis) {
      const i64 coefficient = coefficients[axis];
      if (coefficient == 0) continue;
      const std::string factor = -fixed_up_to <= coefficient && coefficient <= fixed_up_to
                                     ? std::to_string(coefficient)
                                     : format("Offset({})", new_word("stride", coefficient));
      append(sum, " + ", format("at[{}]{}", axis, coefficient == 1 ? "" : " * " + factor));
    }
    functions_ += format("  MATFUSE_INLINE Offset {}(Index at) const {{ return {}; }}\n", name,
                         sum.empty() ? "0" : sum);
    return linears_.emplace_back(Linear{std::move(coefficients), name});
  }

  // The small coefficients of guards and indices come from steps, not from sizes.
  static constexpr i64 kLargestStep = 4;

  std::string value_of(const ir::Affine& affine, std::string_view at) {
    const std::string function = linear(affine, kLargestStep).name;
    return format("{}({}) + Offset({})", function, at, new_word("start", affine.constant));
  }

  // A comparison with a ready-made limit is one instruction, and a range's two ends share a sum.
  std::string holds(const ir::Affine& guard) {
    const auto leading = std::find_if(guard.coefficients.begin(), guard.coefficients.end(),
                                      [](i64 coefficient) { return coefficient != 0; });
    const bool is_upper = leading != guard.coefficients.end() && *leading < 0;
    const ir::Affine rising = is_upper ? guard * -1 : guard;
    const std::string function = linear(rising, kLargestStep).name;
    return format("({}(at) {} Offset({}))", function,
                  is_upper ? "<=" : ">=", new_word("limit", -rising.constant));
  }

  // A member function that tells whether all the guards hold at an index.
  std::string test_of(const ir::Guards& guards) {
    const size_t number = std::find(tests_.begin(), tests_.end(), guards) - tests_.begin();
    if (number == tests_.size()) {
      std::string all;
      for (const ir::Affine& guard : guards) append(all, " & ", holds(guard));
      functions_ += format("  MATFUSE_INLINE bool inside{}(Index at) const {{ return {}; }}\n",
                           number, all.empty() ? "true" : all);
      tests_.push_back(guards);
    }
    return format("inside{}", number);
  }

  i64 lane_stride(const ir::Affine& affine) const {
    return width_ == 1 || formula_.rank() == 0 ? 0 : stride_along(affine, formula_.domain, axis_);
  }

  std::string lane_index() const { return format("moved<{}>(at, lane)", axis_); }

  // One of the types in device/access.cuh.
  std::string layout(const Access& access, bool is_store = false) {
    const i64 stride = lane_stride(access.element);
    if (stride == 0) return is_store ? "Strided<int>{0}" : "Repeated{}";
    if (std::abs(stride) != 1) {
      return format("Strided<Offset>{{{}(moved<{}>(Index{{}}, 1))}}", linear(access.element).name,
                    axis_);
    }
    const int alignment = run_alignment(access, formula_.domain, axis_, lowering_);
    return format("Adjacent<{}, {}>{{}}", stride,
                  std::min(alignment, width_ * size_of(access.dtype)));
  }

  std::string add_source(const Access& access) {
    std::string name = format("in{}", sources_++);
    add_pointer(format("const {}* {}", type_name(access.dtype), name), access);
    return name;
  }

  std::string load(const Instruction& load) {
    const std::string source = add_source(load.access);
    const std::string first = format("{} + {}(at)", source, linear(load.access.element).name);
    const std::string lanes = layout(load.access);
    const bool differs_by_lane = std::any_of(load.guards.begin(), load.guards.end(),
                                             [&](auto& guard) { return lane_stride(guard) != 0; });
    std::string values;
    if (load.guards.empty()) {
      values = format("{}.template load<V>({})", lanes, first);
    } else if (differs_by_lane) {
      values = format("load_where<V>([&](int lane) {{ return {}({}); }}, {}, {})",
                      test_of(load.guards), lane_index(), lanes, first);
    } else {
      values = format("load_if<V>({}(at), {}, {})", test_of(load.guards), lanes, first);
    }
    loaded_ += format(" Vec<{}, V> {};", type_name(load.access.dtype), source);
    fetches_ += format("    loaded.{} = {};\n", source, values);
    twins_.note_load(static_cast<int>(&load - formula_.code.data()), "loaded." + source);
    return format("loaded.{}[lane]", source);
  }

  std::string gather(const Instruction& gather) {
    const std::string source = add_source(gather.access);
    const std::string offset = linear(gather.access.element).name;
    const std::string stride = new_word("stride", gather.stride);
    const std::string extent = new_word("extent", gather.extent);
    std::string value = format("gather({} + {}({}), v{}, {}, {})", source, offset, lane_index(),
                               gather.operands[0], stride, extent);
    if (gather.guards.empty()) return value;
    return format("{}({}) ? {} : 0", test_of(gather.guards), lane_index(), value);
  }

  std::string check(const Instruction& check) {
    const std::string number = format("check{}", checks_.size());
    add_member("u64 " + number, {Word::Kind::check, static_cast<int>(checks_.size())});
    checks_.push_back(formula_.failure_of(check));
    const std::vector<int>& operands = check.operands;
    std::string fails = format("!v{}", operands[1]);
    if (!check.guards.empty()) fails += format(" && {}({})", test_of(check.guards), lane_index());
    body_ += format("      verdict.note({}, {}, v{});\n", fails, number, operands[2]);
    return format("v{} ? v{} : 0", operands[1], operands[0]);
  }

  std::string scalar(int slot) {
    std::string name = format("scalar{}", members_.size());
    add_member("double " + name, {Word::Kind::scalar, slot});
    return name;
  }

  std::string expression(const Instruction& instruction) {
    switch (instruction.kind) {
      case Kind::constant: return literal(instruction.constant, instruction.dtype);
      case Kind::scalar: return scalar(instruction.slot);
      case Kind::argument:
        invariant(instruction.slot < static_cast<int>(arguments_.size()),
                  "a functor uses an argument that its kernel does not pass");
        return format("argument{}[lane]", instruction.slot);
      case Kind::index: return value_of(instruction.index, lane_index());
      case Kind::inside: return format("{}({})", test_of(instruction.guards), lane_index());
      case Kind::load: return load(instruction);
      case Kind::gather: return gather(instruction);
      case Kind::check: return check(instruction);
      default: return application(instruction);
    }
  }

  const plan::Formula& formula_;
  const plan::Lowering& lowering_;
  const std::vector<DType>& arguments_;
  const int axis_;
  const int width_;

  Twins twins_;
  std::vector<Word> members_;
  std::vector<plan::Failure> checks_;
  std::vector<Linear> linears_;
  std::vector<ir::Guards> tests_;
  int sources_ = 0;
  std::string declarations_, functions_, loaded_, fetches_, body_;
};

}  // namespace

std::string literal(ir::Constant constant, DType dtype) {
  if (dtype == DType::boolean) return constant.as<bool>() ? "true" : "false";
  if (is_integer(dtype)) return format("{}({}ULL)", type_name(dtype), constant.bits);
  return with_type(dtype, [&]<class T>(T) {
    return format("bit_cast<{}>({:#x}{}) /* {} */", type_name(dtype), constant.bits,
                  sizeof(T) == 8 ? "ULL" : "U", constant.as<T>());
  });
}

std::string application(const Instruction& call) {
  const std::vector<int>& operands = call.operands;
  if (call.function == ir::Function::where) {
    return format("v{} ? v{} : v{}", operands[0], operands[1], operands[2]);
  }
  if (call.function == ir::Function::cast) {
    return format("scalar::cast<{}>(v{})", type_name(call.dtype), operands[0]);
  }
  if (call.function == ir::Function::pow && is_float(call.dtype)) {
    return format("raised(v{}, v{})", operands[0], operands[1]);
  }
  std::string list;
  for (const int operand : operands) append(list, ", ", format("v{}", operand));
  return format("scalar::{}({})", ir::row_of(call.function).name, list);
}

Functor print_functor(std::string_view type, const plan::Formula& formula,
                      const plan::Lowering& lowering, Vectorization vectorization,
                      const std::vector<DType>& arguments) {
  return Printer(formula, lowering, vectorization, arguments).print(type);
}

}  // namespace matfuse::codegen
