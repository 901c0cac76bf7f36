// A sort, as its kernels see it: rows of keys that are unsigned integers or floats.
#pragma once

#include <optional>
#include <string>

#include "codegen/kernel_builder.hpp"

namespace matfuse::kernels::sort {

struct Problem {
  // Nothing, if the task is not a sort. It may first put the operand in memory.
  static std::optional<Problem> prepare(const plan::Task& task, plan::Lowering& lowering);

  std::string name;
  i64 rows, length;
  DType key;
  int first_bit, bits;  // of a key's ordinal, which are all that can differ
  bool has_origins;     // whether the store needs to know where each key was
  plan::Formula keys;   // over [rows, length]
  plan::Formula store;  // the same; its arguments are a key, and its origin as uint32

  // Gives a kernel `Key`, `length` and `keys`, and then `kOrigins` and `store`.
  void add_keys(codegen::KernelBuilder& kernel, const plan::Formula& source) const;
  void add_store(codegen::KernelBuilder& kernel, const plan::Formula& destination) const;

  plan::Step describe(const std::string& method, double bytes) const;
};

bool merge_sort(const Problem& problem, plan::Lowering& lowering);  // declines long rows
void radix_sort(const Problem& problem, plan::Lowering& lowering);

}  // namespace matfuse::kernels::sort
