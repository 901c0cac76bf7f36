#include "matfuse/fuse.hpp"

#include <algorithm>
#include <list>
#include <optional>

#include "api/sketch.hpp"
#include "base/fork.hpp"

namespace matfuse::detail {
namespace {

// All that a program depends on.
struct Key {
  api::Sketch graph;
  std::vector<ArraySpec> inputs;
  std::size_t scalars;
  Precision precision;
  bool reorder;
  Placement device;
  bool operator==(const Key&) const = default;
};

}  // namespace

// Most recently used first, so that a call in a loop finds its program with one comparison.
class ProgramCache {
 public:
  std::optional<Program> find(const Key& key) {
    const auto lock = lock_tables();
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return {};
    entries_.splice(entries_.begin(), entries_, found);
    return found->program;
  }

  // Returns the program that another thread has added meanwhile, if there is one.
  Program add(Key key, const Program& program) {
    if (auto known = find(key)) return *std::move(known);
    std::list<Entry> evicted;  // released after the lock, since that may wait for a GPU
    const auto lock = lock_tables();
    entries_.push_front({std::move(key), program});
    if (entries_.size() > kCapacity) evicted.splice(evicted.end(), entries_, --entries_.end());
    return program;
  }

 private:
  static constexpr std::size_t kCapacity = 64;  // each program holds its workspace

  struct Entry {
    Key key;
    Program program;
  };

  std::list<Entry> entries_;
};

std::shared_ptr<ProgramCache> new_program_cache() { return std::make_shared<ProgramCache>(); }

Call::Call(const Options& options) : options_(options), scope_(ir::new_scope()) {}
Call::Call(Call&&) noexcept = default;
Call::~Call() = default;

Expr Call::add(const Array& array) {
  arrays_.push_back(array);
  return add(array.spec());
}

Expr Call::add(const ArraySpec& spec) {
  const ir::Input input{scope_, static_cast<int>(specs_.size())};
  specs_.push_back(spec);
  return Expr(ir::make_node(input, spec.dtype, spec.shape));
}

Expr Call::add(double number) {
  const ir::ScalarInput input{scope_, static_cast<int>(scalars_.size())};
  scalars_.push_back(number);
  return Expr(ir::make_node(input, DType::float64, {}, {}, true));
}

void Call::find_program(ProgramCache& cache, const Exprs& results) {
  api::Sketch::Values lifted{static_cast<int>(specs_.size()), static_cast<int>(scalars_.size())};
  api::Sketch graph(results, scope_, &lifted);
  for (const Array& array : lifted.arrays) {
    arrays_.push_back(array);
    specs_.push_back(array.spec());
  }
  scalars_.insert(scalars_.end(), lifted.floats.begin(), lifted.floats.end());

  Key key{std::move(graph),   std::move(specs_), scalars_.size(),
          options_.precision, options_.reorder,  options_.device};
  if (auto known = cache.find(key)) {
    program_ = *std::move(known);
    return;
  }
  const Program made =
      key.graph.plan(key.inputs, static_cast<int>(key.scalars), Device::cpu(), options_);
  program_ = cache.add(std::move(key), made);
}

std::vector<Array> Call::run() const { return program_(arrays_, scalars_, options_.stream); }

void Call::run(std::span<const Array> out) const {
  program_.run(arrays_, scalars_, out, options_.stream);
}

Plan Call::explain(std::string_view target) const { return program_.explain(target); }

}  // namespace matfuse::detail
