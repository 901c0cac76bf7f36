#include "ir/bytes.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/check.hpp"
#include "ir/routine.hpp"
#include "matfuse/system.hpp"

namespace matfuse::ir {
namespace {

struct Entry {
  Op op;  // whose scope is its rank among the graph's, from 0 for the trace
  DType dtype;
  Shape shape;
  std::vector<std::size_t> inputs;
  bool weak;
};

struct Graph {
  std::size_t scopes;
  std::vector<Entry> entries;
  std::vector<std::size_t> results;
};

struct Anything {
  template <class T>
  operator T() const;
};

template <class T, class... Fields>
constexpr int count_fields() {
  if constexpr (requires { T{Fields{}..., Anything{}}; }) {
    return count_fields<T, Fields..., Anything>();
  }
  return sizeof...(Fields);
}

// So that a new kind of node, or a new field, cannot be left behind.
template <class T, class Visit>
void visit_fields(T& value, Visit& visit) {
  constexpr int kCount = count_fields<T>();
  const auto each = [&](auto&... fields) { (visit(fields), ...); };
  // clang-format off
  if constexpr (kCount == 1) { auto& [a] = value; each(a); }
  else if constexpr (kCount == 2) { auto& [a, b] = value; each(a, b); }
  else if constexpr (kCount == 3) { auto& [a, b, c] = value; each(a, b, c); }
  else if constexpr (kCount == 4) { auto& [a, b, c, d] = value; each(a, b, c, d); }
  else if constexpr (kCount == 5) { auto& [a, b, c, d, e] = value; each(a, b, c, d, e); }
  else if constexpr (kCount > 0) { auto& [a, b, c, d, e, f] = value; each(a, b, c, d, e, f); }
  // clang-format on
}

template <std::size_t... kKinds>
Op blank_op(std::size_t kind, std::index_sequence<kKinds...>) {
  Op op;
  ((kind == kKinds && (op.emplace<kKinds>(), true)) || ...);
  return op;
}

// Reads or writes, so that one walk serves for both.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view bytes) : unread_(bytes), is_reading_(true) {}

  template <class T>
  void operator()(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      static_assert(!std::is_pointer_v<T>, "an address means nothing to another process");
      pass(&value, sizeof value);
    } else if constexpr (requires { value.resize(0); }) {
      std::size_t size = value.size();
      (*this)(size);
      invariant(!is_reading_ || size <= unread_.size(), "a graph's bytes end too soon");
      value.resize(size);
      for (auto& item : value) (*this)(item);
    } else {
      visit_fields(value, *this);
    }
  }

  void operator()(Op& op) {
    std::size_t kind = op.index();
    (*this)(kind);
    if (is_reading_) op = blank_op(kind, std::make_index_sequence<std::variant_size_v<Op>>());
    std::visit(*this, op);
  }

  void operator()(Captured&) { invariant(false, "a graph that is sent holds an array"); }

  void operator()(const Routine*& routine) {
    std::string name(is_reading_ ? "" : routine->name);
    (*this)(name);
    const Routine* found = Routine::last;
    while (found && found->name != name) found = found->earlier;
    invariant(found && (is_reading_ || found == routine), "a routine's name does not find it");
    routine = found;
  }

  std::string written;

 private:
  void pass(void* value, std::size_t size) {
    if (!is_reading_) {
      written.append(static_cast<char*>(value), size);
      return;
    }
    invariant(size <= unread_.size(), "a graph's bytes end too soon");
    unread_.remove_prefix(unread_.copy(static_cast<char*>(value), size));
  }

  std::string_view unread_;
  bool is_reading_ = false;
};

}  // namespace

std::string to_bytes(const Nodes& results, Scope trace) {
  Graph graph{};
  std::unordered_map<const Node*, std::size_t> positions;
  std::map<Scope, Scope> ranks;
  for (const NodePtr& node : in_order(results)) {
    positions[node.get()] = graph.entries.size();
    graph.entries.push_back({node->op, node->dtype, node->shape, {}, node->weak});
    Entry& entry = graph.entries.back();
    for (const NodePtr& input : node->inputs) entry.inputs.push_back(positions.at(input.get()));
    if (const Scope* scope = scope_in(entry.op); scope && *scope != trace) ranks[*scope];
  }
  for (const NodePtr& result : results) graph.results.push_back(positions.at(result.get()));
  for (auto& [scope, rank] : ranks) rank = ++graph.scopes;
  for (Entry& entry : graph.entries) {
    if (Scope* scope = scope_in(entry.op)) *scope = *scope == trace ? 0 : ranks.at(*scope);
  }

  Archive archive;
  std::string sender(version());
  archive(sender);
  archive(graph);
  return std::move(archive.written);
}

Nodes from_bytes(std::string_view bytes, Scope trace) {
  Archive archive(bytes);
  std::string sender;
  archive(sender);
  if (sender != version()) {
    fail(ErrorKind::value,
         "a program from matfuse {} has reached matfuse {}. Install one version on all machines.",
         sender, version());
  }
  Graph graph{};
  archive(graph);
  std::vector<Scope> scopes = {trace};
  while (scopes.size() <= graph.scopes) scopes.push_back(new_scope());

  Nodes nodes;
  const auto at = [&](const std::vector<std::size_t>& positions) {
    Nodes found;
    for (const std::size_t position : positions) found.push_back(nodes.at(position));
    return found;
  };
  for (Entry& entry : graph.entries) {
    if (Scope* scope = scope_in(entry.op)) *scope = scopes.at(*scope);
    nodes.push_back(make_node(entry.op, entry.dtype, entry.shape, at(entry.inputs), entry.weak));
  }
  return at(graph.results);
}

}  // namespace matfuse::ir
