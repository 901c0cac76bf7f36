// A graph's structure, by which a function that is traced again finds its program.
#pragma once

#include <span>
#include <vector>

#include "ir/node.hpp"
#include "matfuse/program.hpp"

namespace matfuse::api {

// The results' nodes. Fails if one depends on the arguments or parameters of anything but `trace`.
ir::Nodes graph_of(const Exprs& results, ir::Scope trace);

// Equal for two runs of the same code, although their loops have other scopes.
class Sketch {
 public:
  // Captured arrays, and floats other than 0, as further arguments after the trace's own.
  struct Values {
    int own_arrays, own_floats;
    std::vector<Array> arrays;
    std::vector<double> floats;
  };

  // With `lifted`, those values are moved from the graph to it.
  Sketch(const Exprs& results, ir::Scope trace, Values* lifted = nullptr);

  std::size_t hash() const { return hash_; }
  bool operator==(const Sketch&) const = default;

  // `home` and `updates` are as for a Trace.
  Program plan(std::span<const ArraySpec> inputs, int scalars, Device home, const Options& options,
               std::vector<int> updates = {}) const;

 private:
  struct Entry {
    ir::Op op;  // whose scope is its rank among the graph's, from 0 for the trace
    DType dtype;
    Shape shape;
    bool weak;
    std::vector<int> inputs;
    bool operator==(const Entry&) const = default;
  };

  int add(Entry entry);
  int add_lifted(const ir::Node& node, Values& values);

  std::size_t hash_ = 0;
  std::vector<int> results_;
  std::vector<Entry> entries_;
  std::size_t scopes_ = 0;
};

}  // namespace matfuse::api
