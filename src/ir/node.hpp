// A program is an immutable graph of one node type. What a node computes is told by its `op`.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/affine.hpp"
#include "ir/function.hpp"
#include "matfuse/array.hpp"
#include "matfuse/error.hpp"

namespace matfuse::ir {

// Names one trace, loop, scan or sweep. One that is opened inside another has the greater number.
using Scope = std::uint64_t;
Scope new_scope();

// Leaves

struct Input {  // an array argument
  Scope trace;
  int slot;
  bool operator==(const Input&) const = default;
};

struct Captured {  // an array that is held by reference
  Array array;
  bool operator==(const Captured& other) const {
    return array.data() == other.array.data() && array.spec() == other.array.spec();
  }
};

struct ScalarInput {  // a float64 argument
  Scope trace;
  int slot;
  bool operator==(const ScalarInput&) const = default;
};

struct Constant {  // a scalar of the node's dtype, in the low bytes
  std::uint64_t bits = 0;

  template <class T>
  static Constant of(T value) {
    Constant constant;
    std::memcpy(&constant.bits, &value, sizeof value);
    return constant;
  }
  template <class T>
  T as() const {
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }
  bool operator==(const Constant&) const = default;
};

struct Index {  // value(i), as int64
  Affine value;
  bool operator==(const Index&) const = default;
};

struct Parameter {  // an argument of a loop's body, a scan's operator or a sweep's rule
  Scope scope;
  int slot;
  bool operator==(const Parameter&) const = default;
};

// Light operations, which fuse into their readers

struct Apply {  // function(inputs[0][i], ...); every input has the node's shape
  Function function;
  bool operator==(const Apply&) const = default;
};

// inputs[0][i] where inputs[1][i] is true. To read it elsewhere fails the call, and gives 0 to
// whatever still runs. A "{}" in the message stands for inputs[2][i].
struct Check {
  ErrorKind kind = ErrorKind::value;
  std::string message;
  bool operator==(const Check&) const = default;
};

struct View {  // inputs[0][map(i)]; it may be out of range only where a Splice does not read it
  IndexMap map;
  bool operator==(const View&) const = default;
};

struct Reshape {  // one that no View can express, because it merges axes
  bool operator==(const Reshape&) const = default;
};

// inputs[0][i] where all guards hold, else inputs[1][i]. The first input is not read elsewhere.
// If there is just one guard, the second is not read where it holds.
struct Splice {
  Guards guards;
  bool operator==(const Splice&) const = default;
};

// inputs[0] with the index along `axis` taken from inputs[1], which is int64 and has the node's
// shape. The indices' own axes stand where `axis` stood. Each is from 0 to the size less 1.
struct Take {
  int axis;
  bool operator==(const Take&) const = default;
};

// Heavy operations, which each become a task

// The part of a matrix that takes part in a product: lowest <= column - row <= highest.
struct Band {
  static constexpr i64 kUnbounded = i64{1} << 60;
  i64 lowest = -kUnbounded;
  i64 highest = kUnbounded;

  bool is_full() const { return *this == Band{}; }
  Band transposed() const { return {-highest, -lowest}; }
  bool operator==(const Band&) const = default;
};

// What a float product does about the range of its type, which a reordered chain may leave where
// the written one does not. Such a value is NaN, and has a spill: a significand and an exponent, in
// two more arrays of its type, which mean nothing where the value is not NaN.
enum class Range {
  plain,
  mended,   // four more inputs give the left spill and the right, and no term overflows
  spilled,  // nor does any underflow, and Results 1 and 2 are the product's own spill
};

// [batch..., m, k] by [batch..., k, n], all of one dtype. An operand is zero outside its band,
// and those zeros add no term, even against Inf or NaN. If `symmetric`, the right operand is the
// left one transposed, and the result must be exactly symmetric.
struct Product {
  Band left;
  Band right;
  bool symmetric = false;
  Range range = Range::plain;
  bool is_banded() const { return !left.is_full() || !right.is_full(); }
  bool operator==(const Product&) const = default;
};

// The input has the result's dtype, except for argmax and argmin, which give the int64 row-major
// position among the reduced axes of the first extreme value or NaN.
enum class Reduction { sum, prod, max, min, all, any, argmax, argmin };

struct Reduce {  // the reduced axes stay, with size 1
  Reduction reduction;
  std::vector<int> axes;  // ascending
  bool operator==(const Reduce&) const = default;
};

// Inputs: `count` arrays of one shape, their `count` scalar identities, and the operator's `count`
// results. Its scalar parameters are the `count` earlier values, then the `count` later ones.
struct Scan {
  Scope scope;
  int count;
  int axis;
  bool exclusive;
  bool operator==(const Scan&) const = default;
};

// Inputs: x, the others (of x's shape), and last the rule's result. That and its parameters,
// x[i-1], x[i], x[i+1] and each other[i], have x's shape without `axis`.
struct Sweep {
  Scope scope;
  int axis;
  bool operator==(const Sweep&) const = default;
};

// inputs[0], with inputs[1][i] as its element at the row-major position place(i), or at
// place(i) + inputs[2][i] if there is that int64 input. Every position is in range. If two may be
// equal, the update `repeats`, and the one that is later in row-major order wins.
struct Update {
  Affine place;
  bool repeats = false;
  bool operator==(const Update&) const = default;
};

struct Routine;  // see routine.hpp

struct Core {  // one item's part of an array
  DType dtype;
  Shape shape;
  bool operator==(const Core&) const = default;
};

// A routine, for each index of the first `batch` axes, which all inputs and results share. These
// items are independent. The node has the dtype and shape of its first result.
struct Call {
  const Routine* routine;
  int batch;
  std::vector<Core> operands;
  std::vector<Core> results;
  std::vector<i64> settings;  // which mean what the routine says
  bool operator==(const Call&) const = default;
};

// Inputs: `carried` initial values, `sliced` arrays, `carried` next values and, if `conditional`, a
// scalar bool that ends the loop before a step. Parameters: the state, then each array's slice t.
// A conditional loop has no slices: it carries a counter and uses Take.
struct Loop {
  Scope scope;
  i64 count;
  int carried;
  int sliced;
  bool conditional;
  bool is_fallback = false;  // on ordinary data it takes no step
  bool operator==(const Loop&) const = default;
};

struct Result {  // a product's spill, or a value of a Scan, Call or Loop, which nothing else reads
  int slot;
  bool operator==(const Result&) const = default;
};

using Op =
    std::variant<Input, Captured, ScalarInput, Constant, Index, Parameter, Apply, Check, View,
                 Reshape, Splice, Take, Product, Reduce, Scan, Sweep, Update, Call, Loop, Result>;

struct Node;
using NodePtr = std::shared_ptr<const Node>;
using Nodes = std::vector<NodePtr>;

struct Node {
  Op op;
  DType dtype;
  Shape shape;
  Nodes inputs;
  bool weak;                // it takes the type of the operand that it meets
  std::vector<Scope> open;  // whose arguments or parameters it depends on, ascending

  ~Node();  // without recursion, so that a graph may have any depth

  int rank() const { return static_cast<int>(shape.size()); }

  // Whether its value at an index is made from its inputs' values at that index alone.
  bool is_pointwise() const { return as<Apply>() || as<Check>(); }

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
};

// The scope that an operation belongs to or opens, if any.
Scope* scope_in(Op& op);

NodePtr make_node(Op op, DType dtype, Shape shape, Nodes inputs = {}, bool weak = false);

// The same node on other inputs of the same types.
NodePtr with_inputs(const NodePtr& node, Nodes inputs);

// Every node that `roots` need, each after its inputs.
Nodes in_order(const Nodes& roots);

// Rebuilds a graph from its leaves. `replace` gets each old node and its copy on the new inputs,
// and returns what stands for it.
Nodes rewrite(const Nodes& roots,
              const std::function<NodePtr(const NodePtr& old, const NodePtr& copy)>& replace);

}  // namespace matfuse::ir
