// Fused element-wise code: a straight-line scalar program that runs at each index of a domain.
// Views are gone by now, folded into the addresses of its loads. The CUDA back end prints a formula
// as a functor, and the CPU back end evaluates it a block at a time.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/affine.hpp"
#include "ir/node.hpp"

namespace matfuse::plan {

using BufferId = int;

bool contains(const std::vector<BufferId>& buffers, BufferId buffer);
bool share_any(const std::vector<BufferId>& a, const std::vector<BufferId>& b);

// Where each index of a domain finds its element.
struct Access {
  BufferId buffer = -1;
  DType dtype = DType::float32;
  ir::Affine element;  // counted from the buffer's address; the coefficients are the strides

  static Access dense(BufferId buffer, DType dtype, const Shape& shape);
  bool operator==(const Access&) const = default;
};

struct Instruction {
  enum class Kind {
    constant,  // `constant`
    scalar,    // the call's float64 argument number `slot`
    argument,  // the value number `slot` that the kernel passes in, such as a product's sum
    index,     // `index` at this point, as int64
    inside,    // whether all `guards` hold
    load,      // from `access` where all `guards` hold; a `where` discards what it gives elsewhere
    gather,    // a load moved by `stride` times operands[0], which is from 0 to `extent` - 1
    apply,     // function(operands...)
    check,     // as ir::Check on its three operands, but only where all `guards` hold
  };

  Kind kind = Kind::constant;
  DType dtype = DType::float32;
  ir::Function function = {};
  std::vector<int> operands;  // positions of earlier instructions
  ir::Constant constant;
  int slot = 0;
  ir::Affine index;
  Access access;
  ir::Guards guards;
  i64 stride = 0;
  i64 extent = 0;
  ir::Check check;

  bool reads_memory() const { return kind == Kind::load || kind == Kind::gather; }
  bool operator==(const Instruction&) const = default;
};

// What it takes to report a check that has failed.
struct Failure {
  ir::Check check;
  DType shown;

  [[noreturn]] void raise(ir::Constant value) const;
  bool operator==(const Failure&) const = default;
};

struct Formula {
  Shape domain;
  std::vector<Instruction> code;
  std::vector<int> results;          // positions in `code`
  std::vector<Access> destinations;  // of the first results; the kernel takes any others

  // Gives the elements of `source`.
  static Formula loading(Shape domain, Access source);
  // Stores argument i in destinations[i].
  static Formula storing(Shape domain, std::vector<Access> destinations);

  int rank() const { return static_cast<int>(domain.size()); }
  DType result_dtype(int result = 0) const { return code[results[result]].dtype; }

  // The same formula, with its results stored.
  Formula into(std::vector<Access> places) const;

  // What it loads, if it is one load with no guard; where it stores, if it only stores argument 0.
  std::optional<Access> as_plain_load() const;
  std::optional<Access> as_plain_store() const;

  // Whether it has a check, and whether the condition of one depends on its arguments. Kernels may
  // pass arguments that mean nothing, for lanes that they discard, so they must not be given those.
  bool can_fail() const;
  bool checks_arguments() const;

  Failure failure_of(const Instruction& check) const {
    return {check.check, code[check.operands[2]].dtype};
  }

  // For each instruction, whether it is made from an argument.
  std::vector<bool> depends_on_arguments() const;

  std::vector<BufferId> reads() const;
  std::vector<BufferId> writes() const;

  // Every function of the index: addresses, guards and index values.
  std::vector<const ir::Affine*> affines() const;

  double flops() const;  // over the whole domain
  double bytes() const;  // over the whole domain, with each element counted once
  int cost() const;      // a rough count of instructions for one index

  bool operator==(const Formula&) const = default;
};

// Builds a formula, sharing equal instructions and settling the guards that the domain decides.
class FormulaBuilder {
 public:
  explicit FormulaBuilder(Shape domain) { formula_.domain = std::move(domain); }

  int add(Instruction instruction);
  int argument(int slot, DType dtype);
  int load(Access source);
  int apply(ir::Function function, DType dtype, std::vector<int> operands);

  // Adds the code of `other`, and returns its results. It must have the same domain. If there are
  // `arguments`, they stand for its own.
  std::vector<int> inline_code(const Formula& other, const std::vector<int>& arguments = {});

  // The same, but `place` is given each instruction, with its operands already renumbered, and
  // returns the position of what stands for it.
  static std::vector<int> replay(const Formula& other,
                                 const std::function<int(Instruction)>& place);

  const Instruction& at(int position) const { return formula_.code[position]; }

  // Drops the code that `results` do not need.
  Formula finish(const std::vector<int>& results, std::vector<Access> destinations = {}) const;

 private:
  Formula formula_;
  std::unordered_multimap<std::uint64_t, int> positions_;  // by a hash of the instruction
};

// The formula over another domain: its value at i is the old one at map(i).
Formula reindex(const Formula& formula, Shape domain, const ir::IndexMap& map);

// The same for one instruction.
Instruction reindex(Instruction instruction, const ir::IndexMap& map);

// New axis i is old axis order[i].
Formula permute(const Formula& formula, const std::vector<int>& order);

// The formula with the same row-major order over `domain`, if its addresses stay affine. They
// always do when axes are only split, or axes of size 1 are added or dropped.
std::optional<Formula> reshape(const Formula& formula, const Shape& domain);

// Whether axis `outer` and axis `inner` can be walked as one, `inner` being the faster.
bool can_merge_axes(const Formula& formula, int outer, int inner);

// Reshapes to the fewest axes, and at least one.
Formula collapse(const Formula& formula);

// `outer` with the results of `inner` as its arguments. Both have one domain.
Formula chain(const Formula& inner, const Formula& outer);

// `first` and then `second` as one formula with the results of both, if `second` reads what `first`
// writes only at the index that writes it.
std::optional<Formula> join(const Formula& first, const Formula& second);

// Drops the results, and their code, whose buffers `needed` refuses.
Formula keep_results(const Formula& formula, const std::function<bool(BufferId)>& needed);

}  // namespace matfuse::plan
