#include "codegen/kernel_builder.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <sstream>

#include "base/check.hpp"
#include "codegen/functor.hpp"

namespace matfuse::codegen {
namespace {

using fmt::format;
using plan::BufferId;
using plan::Word;

// "left_operand" gives "LeftOperand".
std::string type_for_member(std::string_view name) {
  std::string type;
  bool starts_word = true;
  for (const char c : name) {
    if (c != '_') type += starts_word ? static_cast<char>(std::toupper(c)) : c;
    starts_word = c == '_';
  }
  return type;
}

// The three words of a device::Divisor.
void append_divisor(std::vector<Word>& words, i64 size) {
  const std::uint64_t divisor = std::max<i64>(size, 1);
  const std::uint64_t shift = std::bit_width(divisor - 1);
  const __uint128_t excess = (std::uint64_t{1} << shift) - divisor;
  const auto fraction = static_cast<std::uint64_t>((excess << 64) / divisor);
  const auto narrow = static_cast<std::uint32_t>((fraction >> 32) + 1);
  words.push_back({.value = size});
  words.push_back({.value = static_cast<i64>(fraction + 1)});
  words.push_back({.value = static_cast<i64>(shift << 32 | narrow)});
}

void merge(std::vector<BufferId>& into, const std::vector<BufferId>& more) {
  for (const BufferId buffer : more) {
    if (std::find(into.begin(), into.end(), buffer) == into.end()) into.push_back(buffer);
  }
}

}  // namespace

std::string_view type_name(DType dtype) {
  return with_type(dtype, []<class T>(T) -> std::string_view {
    constexpr std::string_view kIntegers[][4] = {{"u8", "u16", "u32", "u64"},
                                                 {"i8", "i16", "i32", "i64"}};
    if (std::is_same_v<T, bool>) return "bool";
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float" : "double";
    return kIntegers[std::is_signed_v<T>][std::countr_zero(sizeof(T))];
  });
}

KernelBuilder::KernelBuilder(const plan::Lowering& lowering, std::string header, std::string name)
    : lowering_(lowering), header_(std::move(header)), name_(std::move(name)) {}

void KernelBuilder::constant(std::string_view name, int value) {
  members_ += format("  static constexpr int {} = {};\n", name, value);
}

void KernelBuilder::flag(std::string_view name, bool value) {
  members_ += format("  static constexpr bool {} = {};\n", name, value);
}

void KernelBuilder::type(std::string_view name, DType dtype) { type(name, type_name(dtype)); }

void KernelBuilder::type(std::string_view name, std::string_view device_type) {
  members_ += format("  using {} = {};\n", name, device_type);
}

void KernelBuilder::value(std::string_view name, i64 value) {
  members_ += format("  i64 {};\n", name);
  parameter_.push_back({.value = value});
}

// C++ has no empty arrays, so an empty list gets one element, here and in `divisors`.
void KernelBuilder::values(std::string_view name, const std::vector<i64>& values) {
  if (values.empty()) return this->values(name, {0});
  members_ += format("  i64 {}[{}];\n", name, values.size());
  for (const i64 value : values) parameter_.push_back({.value = value});
}

void KernelBuilder::divisor(std::string_view name, i64 size) {
  members_ += format("  Divisor {};\n", name);
  append_divisor(parameter_, size);
}

void KernelBuilder::divisors(std::string_view name, const std::vector<i64>& sizes) {
  if (sizes.empty()) return divisors(name, {1});
  members_ += format("  Divisor {}[{}];\n", name, sizes.size());
  for (const i64 size : sizes) append_divisor(parameter_, size);
}

void KernelBuilder::pointer(std::string_view name, std::string_view type, BufferId buffer,
                            i64 offset) {
  members_ += format("  {}* {};\n", type, name);
  parameter_.push_back({Word::Kind::address, buffer, offset});
}

void KernelBuilder::reads(std::string_view name, std::string_view element_type, BufferId buffer,
                          i64 offset) {
  pointer(name, format("const {}", element_type), buffer, offset);
  merge(reads_, {buffer});
}

void KernelBuilder::writes(std::string_view name, std::string_view element_type, BufferId buffer,
                           i64 offset) {
  pointer(name, element_type, buffer, offset);
  merge(writes_, {buffer});
}

void KernelBuilder::updates(std::string_view name, std::string_view element_type, BufferId buffer,
                            i64 offset) {
  writes(name, element_type, buffer, offset);
  merge(reads_, {buffer});
}

void KernelBuilder::intercom(std::string_view name) {
  members_ += format("  Intercom* {};\n", name);
  parameter_.push_back({Word::Kind::intercom});
}

void KernelBuilder::code(const std::string& member_function) {
  std::istringstream lines(member_function);
  std::size_t depth = 1;
  members_ += '\n';
  for (std::string line; std::getline(lines, line);) {
    depth -= line.starts_with('}');
    members_ += std::string(line.starts_with('#') ? 0 : 2 * depth, ' ') + line + '\n';
    depth += line.ends_with('{');
  }
}

void KernelBuilder::scalar(std::string_view name, int slot) {
  members_ += format("  double {};\n", name);
  parameter_.push_back({Word::Kind::scalar, slot});
}

void KernelBuilder::check(std::string_view name, const plan::Failure& failure) {
  members_ += format("  u64 {};\n", name);
  parameter_.push_back({Word::Kind::check, static_cast<int>(checks_.size())});
  checks_.push_back(failure);
}

void KernelBuilder::latch(std::string_view name) {
  members_ += format("  u32* {};\n", name);
  parameter_.push_back({Word::Kind::latch});
}

void KernelBuilder::functor(std::string_view name, const plan::Formula& formula,
                            Vectorization vectorization, const std::vector<DType>& arguments) {
  const std::string type = type_for_member(name);
  const Functor functor =
      print_functor(type + "Functor", formula, lowering_, vectorization, arguments);
  functors_ += functor.text;
  members_ += format("  using {0} = {0}Functor;\n  {0} {1};\n", type, name);
  for (Word word : functor.members) {
    if (word.kind == Word::Kind::check) word.source += static_cast<int>(checks_.size());
    parameter_.push_back(word);
  }
  checks_.insert(checks_.end(), functor.checks.begin(), functor.checks.end());
  merge(reads_, formula.reads());
  merge(writes_, formula.writes());
}

plan::Step KernelBuilder::finish(plan::Step step, const plan::LaunchShape& shape,
                                 int min_blocks_per_processor) && {
  if (parameter_.empty()) value("unused", 0);
  const bool is_passed = parameter_.size() <= plan::KernelLaunch::kMostWords;
  const bool waits = lowering_.target().is_hopper() && !(kernel_waits_ && is_passed);
  std::string source = format(
      R"(#include "device/access.cuh"
#include "device/index.cuh"
{0}#include "{1}"

namespace matfuse::device::generated {{

{2}struct Params {{
{3}}};
static_assert(sizeof(Params) == {4});

}}  // namespace matfuse::device::generated

using matfuse::device::generated::Params;

extern "C" __global__ void {11}__launch_bounds__({5}, {6})
matfuse_{7}({9}) {{
{8}  matfuse::device::{7}({10});
}}
)",
      waits ? "#include \"device/dependent_launch.cuh\"\n" : "", header_, functors_, members_,
      parameter_.size() * sizeof(i64), shape.threads, min_blocks_per_processor, name_,
      waits ? "  matfuse::device::follow_previous_kernel();\n" : "",
      is_passed ? "const __grid_constant__ Params p" : "const Params* __restrict__ p",
      is_passed ? "p" : "*p",
      shape.cluster > 1 ? format("__cluster_dims__({}, 1, 1) ", shape.cluster) : "");

  merge(step.reads, reads_);
  merge(step.writes, writes_);
  step.action = plan::KernelLaunch{"matfuse_" + name_, std::move(source), std::move(parameter_),
                                   shape, std::move(checks_)};
  return step;
}

}  // namespace matfuse::codegen
