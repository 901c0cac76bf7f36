// A program after fusion: tasks that each make one pass over memory, on no particular device.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/node.hpp"
#include "plan/formula.hpp"

namespace matfuse::plan {

// Memory that a plan refers to. What one task writes never overlaps what it reads, until
// `work_in_place` lets it.
struct Buffer {
  enum class Kind {
    input,       // the call's array number `slot`; its address is that of element 0, 0, ...
    output,      // the call's result number `slot`, row-major
    temporary,   // `offset` bytes into the workspace, and undefined until it is written
    persistent,  // the same in memory that starts as zeros, and that a plan keeps for each stream
    alias,       // given its address by a loop, at each step
  };

  Kind kind = Kind::temporary;
  int slot = 0;
  i64 bytes = 0;
  int alignment = 16;  // what its address is sure to be a multiple of, up to 16
  i64 offset = 0;
};

// How a loop points its aliases at memory.
struct LoopControl {
  // The state lives in `result` and `spare` by turns, so that it ends in `result`. One that is
  // updated in place has one buffer for all four.
  struct Carried {
    BufferId current;  // an alias, which the body reads
    BufferId next;     // an alias, which the body writes
    BufferId result;
    BufferId spare;
    // If states hand their values on, as in `before = u`, they go round all these buffers instead,
    // which start with `result`. Only a loop that is lowered to a `Repeat` has them.
    std::vector<BufferId> ring;
  };
  // At step t, `alias` is `offset + t * stride` bytes into `source`.
  struct Slice {
    BufferId alias;
    BufferId source;
    i64 offset;
    i64 stride;
  };

  i64 count = 0;
  std::vector<Carried> carried;
  std::vector<Slice> slices;

  // A conditional loop ends when this bool is true: it is written before the loop and by each step.
  // The count is then only a limit, so `current` is always `result` and `next` always `spare`, and
  // the body ends by copying one to the other.
  BufferId stop = -1;
  bool is_fallback = false;  // as in ir::Loop

  bool is_conditional() const { return stop >= 0; }

  // Where `value` is before step t, and so where step t - 1 writes it.
  BufferId holder(const Carried& value, i64 t) const {
    if (!value.ring.empty()) return value.ring[(count - t) % std::ssize(value.ring)];
    return is_conditional() || (count - t) % 2 == 0 ? value.result : value.spare;
  }
  // Where step t writes it.
  BufferId successor(const Carried& value, i64 t) const {
    if (!value.ring.empty()) return holder(value, t + 1 - std::ssize(value.ring));
    return holder(value, t) == value.result ? value.spare : value.result;
  }
  // After this many steps every state is back in the same buffer.
  i64 period() const;
};

struct Map {};

// What the formulas mean depends on `op`:
//
//   op           operands                      rule                     store's arguments
//   Map          none                          none                     none
//   Product      left, right                   none                     the sum
//   Reduce       the input                     none                     the reduced value
//   Scan         the inputs; the identities    (earlier..., later...)   the scanned values
//   Sweep        x, then the others            (before, here, after, others...)   the new x
//   Update       the target; the values;       none                     the new target
//                any offsets
//   Call         the inputs                    none                     (it only names places)
//   LoopControl  each value's initial state    none                     (no store)
//
// A scan's two operands each have `count` results, and its identities and rule have a domain of no
// axes. A sweep's one operand has a result for x and for each other, and its rule's domain is x's
// shape without the swept axis. The domain of `store` is the shape of the operation's result, and
// is never empty. An operand's may be: a product with k = 0, or a sum of nothing. A product whose
// range is not plain has the two spills as further operands, and may pass its own to the store.
// A strip of a banded product has a rule, which gives its first row, column and term in the whole.
// A call's results differ in shape, so the domain of its store is the batch, and no code joins it.
struct Task {
  std::variant<Map, ir::Product, ir::Reduce, ir::Scan, ir::Sweep, ir::Update, ir::Call, LoopControl>
      op;
  std::vector<Formula> operands;
  Formula rule;
  Formula store;
  std::vector<Task> body;     // of a loop
  std::vector<Task> test;     // of a conditional loop: writes `stop` from the state in `result`
  bool may_reorder = false;   // a rule of fold.hpp may rewrite a reduction's terms
  std::optional<DType> half;  // that a product's operands fit, and that its sums are rounded to

  static Task map(Formula store) { return {.op = Map{}, .store = std::move(store)}; }

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }

  // Whether it starts by copying its first operand to its first result, and then works there.
  bool starts_with_copy() const;

  // Both with a loop's body.
  std::vector<BufferId> reads() const;
  std::vector<BufferId> writes() const;
};

struct TaskList {
  std::vector<Buffer> buffers;
  std::vector<Task> tasks;

  // By BufferId: how many tasks and loops need a buffer's contents.
  std::vector<int> count_readers() const;
};

}  // namespace matfuse::plan
