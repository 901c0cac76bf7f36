#include "plan/formula.hpp"

#include <algorithm>
#include <utility>

#include "base/check.hpp"

namespace matfuse::plan {
namespace {

using Kind = Instruction::Kind;

void add_once(std::vector<BufferId>& buffers, BufferId buffer) {
  if (!contains(buffers, buffer)) buffers.push_back(buffer);
}

double distinct_bytes(const Access& access, const Shape& domain) {
  double bytes = size_of(access.dtype);
  for (std::size_t axis = 0; axis < domain.size(); ++axis) {
    if (access.element.coefficients[axis] != 0) bytes *= static_cast<double>(domain[axis]);
  }
  return bytes;
}

// The elements that a load reads, between the guards that run along axes.
struct Footprint {
  BufferId buffer;
  i64 lowest, highest;
  double bytes;

  static Footprint of(const Instruction& load, Shape sizes) {
    std::vector<i64> first(sizes.size());
    for (const auto& [constant, slopes] : load.guards) {
      if (std::ranges::count(slopes, 0) != std::ssize(slopes) - 1) continue;
      const auto axis =
          std::ranges::find_if(slopes, [](i64 it) { return it != 0; }) - slopes.begin();
      if (slopes[axis] > 0) {
        first[axis] = ceil_div(-constant, slopes[axis]);
      } else {
        sizes[axis] = constant / -slopes[axis] + 1;
      }
    }
    ir::Affine element = load.access.element;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      sizes[axis] = std::max<i64>(sizes[axis] - first[axis], 1);
      element.constant += first[axis] * element.coefficients[axis];
    }
    return {load.access.buffer, element.lowest(sizes), element.highest(sizes),
            distinct_bytes(load.access, sizes)};
  }
};

}  // namespace

bool contains(const std::vector<BufferId>& buffers, BufferId buffer) {
  return std::find(buffers.begin(), buffers.end(), buffer) != buffers.end();
}

bool share_any(const std::vector<BufferId>& a, const std::vector<BufferId>& b) {
  return std::find_first_of(a.begin(), a.end(), b.begin(), b.end()) != a.end();
}

Access Access::dense(BufferId buffer, DType dtype, const Shape& shape) {
  return {buffer, dtype, {0, dense_strides(shape)}};
}

void Failure::raise(ir::Constant value) const {
  fail(check.kind, fmt::runtime(check.message),
       with_type(shown, [&]<class T>(T) { return fmt::format("{}", value.as<T>()); }));
}

Formula Formula::loading(Shape domain, Access source) {
  FormulaBuilder builder(std::move(domain));
  return builder.finish({builder.load(std::move(source))});
}

Formula Formula::storing(Shape domain, std::vector<Access> destinations) {
  FormulaBuilder builder(std::move(domain));
  std::vector<int> values;
  values.reserve(destinations.size());
  for (const Access& place : destinations) {
    values.push_back(builder.argument(static_cast<int>(values.size()), place.dtype));
  }
  return builder.finish(values, std::move(destinations));
}

Formula Formula::into(std::vector<Access> places) const {
  FormulaBuilder builder(domain);
  return builder.finish(builder.inline_code(*this), std::move(places));
}

std::optional<Access> Formula::as_plain_load() const {
  if (results.size() != 1) return {};
  const Instruction& result = code[results[0]];
  if (result.kind != Kind::load || !result.guards.empty()) return {};
  return result.access;
}

std::optional<Access> Formula::as_plain_store() const {
  if (destinations.size() != 1) return {};
  const Instruction& result = code[results[0]];
  if (result.kind != Kind::argument || result.slot != 0) return {};
  return destinations[0];
}

bool Formula::can_fail() const {
  return std::ranges::find(code, Kind::check, &Instruction::kind) != code.end();
}

bool Formula::checks_arguments() const {
  const std::vector<bool> depends = depends_on_arguments();
  return std::ranges::any_of(code, [&](const Instruction& instruction) {
    return instruction.kind == Kind::check && depends[instruction.operands[1]];
  });
}

std::vector<bool> Formula::depends_on_arguments() const {
  std::vector<bool> depends;
  depends.reserve(code.size());
  for (const Instruction& instruction : code) {
    depends.push_back(
        instruction.kind == Kind::argument ||
        std::ranges::any_of(instruction.operands, [&](int operand) { return depends[operand]; }));
  }
  return depends;
}

std::vector<BufferId> Formula::reads() const {
  std::vector<BufferId> buffers;
  for (const Instruction& instruction : code) {
    if (instruction.reads_memory()) add_once(buffers, instruction.access.buffer);
  }
  return buffers;
}

std::vector<BufferId> Formula::writes() const {
  std::vector<BufferId> buffers;
  for (const Access& destination : destinations) add_once(buffers, destination.buffer);
  return buffers;
}

std::vector<const ir::Affine*> Formula::affines() const {
  std::vector<const ir::Affine*> found;
  for (const Instruction& instruction : code) {
    if (instruction.kind == Kind::index) found.push_back(&instruction.index);
    if (instruction.reads_memory()) found.push_back(&instruction.access.element);
    for (const ir::Affine& guard : instruction.guards) found.push_back(&guard);
  }
  for (const Access& destination : destinations) found.push_back(&destination.element);
  return found;
}

double Formula::flops() const {
  const auto counted = std::count_if(code.begin(), code.end(), [](const Instruction& instruction) {
    return instruction.kind == Kind::apply && instruction.function < ir::Function::cast;
  });
  return static_cast<double>(counted) * static_cast<double>(element_count(domain));
}

double Formula::bytes() const {
  if (element_count(domain) == 0) return 0;
  std::vector<Footprint> loads;
  for (const Instruction& instruction : code) {
    if (instruction.reads_memory()) loads.push_back(Footprint::of(instruction, domain));
  }
  std::ranges::sort(loads, {}, [](const Footprint& it) { return std::pair(it.buffer, it.lowest); });
  // Loads whose ranges overlap, as a stencil's do, mostly meet the same elements.
  double total = 0;
  for (auto next = loads.begin(); next != loads.end();) {
    Footprint all = *next;
    for (; next != loads.end() && next->buffer == all.buffer && next->lowest <= all.highest;
         ++next) {
      all.highest = std::max(all.highest, next->highest);
      all.bytes = std::max(all.bytes, next->bytes);
    }
    total += all.bytes;
  }
  for (const Access& destination : destinations) total += distinct_bytes(destination, domain);
  return total;
}

int Formula::cost() const {
  int total = 0;
  for (const Instruction& instruction : code) {
    total += static_cast<int>(instruction.guards.size());
    if (instruction.kind == Kind::apply) total += ir::row_of(instruction.function).cost;
    if (instruction.kind == Kind::check) total += 2;
    if (instruction.kind == Kind::index || instruction.reads_memory()) total += 1;
  }
  return total;
}

}  // namespace matfuse::plan
